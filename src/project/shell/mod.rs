//! A shell script's commands, as bash would run them, with the place of each value.

mod arrays;
mod branches;
mod builtins;
mod letters;
mod words;

use std::rc::Rc;

use fnv::{FnvHashMap, FnvHashSet};
use tree_sitter::Node;

pub use letters::{Letter, Source, UNKNOWN, doubt, text_of, typed, unknown};

use super::Reader;
use super::allowance::Allowance;
use super::arguments::Word;
use super::known::Known;
use super::launcher::is_launcher;
use super::store::{Store, folder_of, joined};
use super::values::MAX_DEPTH;
use crate::facts::{Command, Doubt, Route, Site, file_name};

type Variables = FnvHashMap<String, Vec<Letter>>;

pub struct Invocation {
    pub words: Vec<Word>,
    /// The variables that are set for it, each as `NAME=value`.
    pub variables: Vec<Word>,
    /// From its first word to its last. An editor's launch has none.
    pub place: Option<Site>,
    /// The files that its output is sent to.
    pub outputs: Vec<String>,
    /// It may have had further options, from a caller's arguments or a variable that is not known.
    pub is_open: bool,
}

pub struct Shell {
    allowance: Allowance,
    known: Rc<Known>,
    /// `$1` and the rest, where they are known.
    positional: Option<Vec<Vec<Letter>>>,
    variables: Variables,
    exported: FnvHashSet<String>,
    /// `set -a` is in force.
    exports_all: bool,
    /// For each function that is running, what its `local` variables hide.
    hidden: Vec<Vec<(String, Option<Vec<Letter>>)>>,
    functions: FnvHashMap<String, Function>,
    assignments: Vec<(String, Route)>,
    jump: Option<Jump>,
    /// The variables at each `break`, `continue` or `return` that may have run.
    left_early: Vec<Variables>,
    /// How often the loops around it run the statement at hand.
    turns: usize,
    /// For the command that is being expanded.
    is_open: bool,
    /// A test's words are being expanded.
    is_testing: bool,
    /// What the test at hand takes for granted.
    assumed: Option<Doubt>,
    /// The files that have been started and have not ended.
    running: Vec<usize>,
    /// The script, and those that it includes.
    pub files: Vec<usize>,
    pub invocations: Vec<Invocation>,
}

#[derive(Clone)]
struct Function {
    body: Rc<str>,
    file: usize,
    shift: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Jump {
    Continue,
    Break,
    Return,
    Exit,
}

/// A script or a function that is called counts as this many levels, so that one that calls itself soon stops.
const DEPTH_OF_A_CALL: usize = MAX_DEPTH / 8;

impl Shell {
    pub fn new(reader: &Reader<'_>) -> Self {
        let mut shell = Self {
            allowance: reader.store.allowance.clone(),
            known: reader.known.clone(),
            positional: None,
            variables: Variables::default(),
            exported: FnvHashSet::default(),
            exports_all: false,
            hidden: Vec::new(),
            functions: FnvHashMap::default(),
            assignments: Vec::new(),
            jump: None,
            left_early: Vec::new(),
            turns: 1,
            is_open: false,
            is_testing: false,
            assumed: None,
            running: Vec::new(),
            files: Vec::new(),
            invocations: Vec::new(),
        };
        for (name, value) in &reader.known.variables {
            shell.assign(name, typed(value), Route::Variable(name.clone()));
            shell.exported.insert(name.clone());
        }
        shell
    }

    /// Takes the words that the script was started with.
    pub fn set_arguments(&mut self, words: &[String]) {
        let mut positional = Vec::new();
        for (index, word) in words.iter().enumerate() {
            let mut letters = typed(word);
            // An option that is passed on keeps its own name.
            if !words.iter().any(|word| word.starts_with('-') || word.contains('=')) {
                self.name(&mut letters, "", Route::Positional(index + 1));
            }
            positional.push(letters);
        }
        self.positional = Some(positional);
    }

    fn pays_for(&self, letters: usize) -> bool {
        self.allowance.spend(letters.saturating_mul(size_of::<Letter>()))
    }

    pub fn run_file(&mut self, store: &mut Store<'_>, file: usize, depth: usize) {
        if !self.allowance.spend(4 * store.text(file).len()) {
            return;
        }
        self.files.push(file);
        // To a shell a carriage return is part of a word, but whoever saved one meant none.
        let text = store.text(file).replace("\\\r\n", " \\\n").replace('\r', " ");
        self.running.push(file);
        self.run(store, Source { text: &text, file, shift: 0 }, depth);
        self.running.pop();
    }

    pub fn run(&mut self, store: &mut Store<'_>, source: Source<'_>, depth: usize) {
        const STEPS_OF_A_NEW_PARSER: usize = 64;
        self.allowance.spend_steps(STEPS_OF_A_NEW_PARSER);
        let first = self.left_early.len();
        if let Some(tree) = self.allowance.parse(&tree_sitter_bash::LANGUAGE.into(), source.text) {
            self.statement(store, source, tree.root_node(), depth);
        }
        self.join_early_ends(first);
        self.left_early.truncate(first);
        self.jump = self.jump.filter(|jump| *jump == Jump::Exit && depth > 0);
    }

    fn statement(&mut self, store: &mut Store<'_>, source: Source<'_>, node: Node<'_>, depth: usize) {
        if depth > MAX_DEPTH || !self.allowance.spend_steps(1) {
            return store.note_too_complex(source.file);
        }
        match node.kind() {
            _ if self.jump.is_some() => {}
            "variable_assignment" => self.assignment(source, node),
            "declaration_command" => self.declaration(source, node),
            "unset_command" => children(node).for_each(|name| drop(self.variables.remove(source.of(name)))),
            "command" => self.command(store, source, node, depth),
            "function_definition" => self.define(source, node),
            "if_statement" | "case_statement" | "list" => self.choose(store, source, node, depth + 1),
            "for_statement" | "c_style_for_statement" | "while_statement" => {
                let first = self.left_early.len();
                self.repeat(store, source, node, depth + 1);
                self.join_early_ends(first);
            }
            "redirected_statement" | "pipeline" => self.redirected(store, source, node, depth + 1),
            "subshell" => self.in_subshell(|shell| {
                children(node).for_each(|child| shell.statement(store, source, child, depth + 1));
            }),
            "compound_statement" if source.of(node).starts_with("((") => self.calculate(source, node, depth),
            _ => children(node).for_each(|child| self.statement(store, source, child, depth + 1)),
        }
    }

    fn in_subshell(&mut self, work: impl FnOnce(&mut Self)) {
        let (outer, first) = ((self.snapshot(), self.positional.clone()), self.left_early.len());
        self.pays_for(self.positional.iter().flatten().map(Vec::len).sum());
        work(self);
        (self.variables, self.positional) = outer;
        self.jump = None;
        self.left_early.truncate(first);
    }

    fn snapshot(&self) -> Variables {
        self.pays_for(self.variables.values().map(|letters| letters.len() + 2).sum());
        if self.allowance.is_spent() { Variables::default() } else { self.variables.clone() }
    }

    /// Notes where `>` and `| tee` send a command's output.
    fn redirected(&mut self, store: &mut Store<'_>, source: Source<'_>, node: Node<'_>, depth: usize) {
        let first = self.invocations.len();
        let mut outputs = Vec::new();
        for child in children(node) {
            match child.child_by_field_name("destination") {
                Some(file) => outputs.push(text_of(&self.expand(source, file, 0))),
                // The grammar takes all of `a && b` as the start of `a && b | c`.
                None if node.kind() == "pipeline" && child.kind() != "list" => {
                    self.in_subshell(|shell| shell.statement(store, source, child, depth));
                }
                None => self.statement(store, source, child, depth),
            }
        }
        let tees =
            self.invocations[first..].iter().filter(|own| own.words.first().is_some_and(|word| word.text == "tee"));
        outputs.extend(tees.filter_map(|tee| Some(tee.words.last()?.text.clone())));
        for invocation in &mut self.invocations[first..] {
            self.allowance.spend_steps(outputs.len());
            invocation.outputs.extend(outputs.iter().take(4).cloned());
        }
    }

    fn define(&mut self, source: Source<'_>, node: Node<'_>) {
        let Some((name, body)) = node.child_by_field_name("name").zip(node.child_by_field_name("body")) else { return };
        if self.allowance.spend(body.byte_range().len()) {
            let shift = source.shift + body.start_byte();
            let function = Function { body: source.of(body).into(), file: source.file, shift };
            self.functions.insert(source.of(name).to_owned(), function);
        }
    }

    fn assignment(&mut self, source: Source<'_>, node: Node<'_>) {
        let Some(name) = node.child_by_field_name("name").map(|name| source.of(name)) else { return };
        let mut letters =
            node.child_by_field_name("value").map(|value| self.expand(source, value, 0)).unwrap_or_default();
        if source.text[node.start_byte() + name.len()..].starts_with("+=") {
            letters.splice(0..0, self.letters_of(name).unwrap_or_default());
        } else if let Some(array) = node.child_by_field_name("value").filter(|value| value.kind() == "array") {
            self.assign_items(source, name, array);
        }
        self.assign(name, letters, Route::None);
        if let Some((array, _)) = name.split_once('[') {
            self.forget(array);
        }
    }

    pub fn assign(&mut self, name: &str, mut letters: Vec<Letter>, route: Route) {
        if self.pays_for(letters.len() + 2) {
            self.name(&mut letters, name, route);
            self.variables.insert(name.to_owned(), letters);
            if self.exports_all {
                self.export(name);
            }
        }
    }

    /// A value keeps the first variable that it goes through. One that gathers several options is the name of none.
    fn name(&mut self, letters: &mut [Letter], name: &str, route: Route) {
        if !letters.iter().any(|letter| letter.letter.is_whitespace()) {
            let index = self.assignments.len();
            letters.iter_mut().for_each(|letter| letter.assignment = letter.assignment.or(Some(index)));
            self.assignments.push((name.to_owned(), route));
        }
    }

    pub fn export(&mut self, name: &str) {
        self.exported.insert(name.to_owned());
    }

    pub fn letters_of(&self, name: &str) -> Option<Vec<Letter>> {
        self.variables.get(name).filter(|letters| self.pays_for(letters.len())).cloned()
    }

    /// Each variable as `NAME=value`, whether or not it is exported.
    pub fn variables(&self) -> Vec<Word> {
        self.as_words(self.variables.keys())
    }

    fn as_words<'n>(&self, names: impl Iterator<Item = &'n String>) -> Vec<Word> {
        let as_word = |name: &String| {
            let word = self.word(&self.letters_of(name)?);
            self.allowance.spend_steps(2);
            Some(Word { text: format!("{name}={}", word.text), ..word })
        };
        let mut words: Vec<_> = names.filter_map(as_word).collect();
        words.sort_by(|a, b| a.text.cmp(&b.text));
        words
    }

    fn command(&mut self, store: &mut Store<'_>, source: Source<'_>, node: Node<'_>, depth: usize) {
        let (prefixes, rest): (Vec<_>, Vec<_>) =
            children(node).partition(|child| child.kind() == "variable_assignment");
        let row = rest.iter().find(|child| child.kind() == "herestring_redirect").and_then(|own| own.named_child(0));
        let rest: Vec<_> = rest.into_iter().filter(|child| !child.kind().ends_with("_redirect")).collect();
        self.is_open = false;
        let words: Vec<_> = rest.iter().flat_map(|child| self.split(source, *child)).collect();
        let Some((first, last)) = rest.first().zip(rest.last()) else { return };
        let place =
            Site { file: source.file, range: source.shift + first.start_byte()..source.shift + last.end_byte() };
        if source.of(*first) == "read" {
            let names: Vec<_> =
                words.iter().skip(1).map(|word| text_of(word)).filter(|word| !word.starts_with('-')).collect();
            let row = row.filter(|_| prefixes.is_empty()).map_or_else(unknown, |row| self.expand(source, row, 0));
            return self.read_into(&names, &row);
        }
        if prefixes.is_empty() {
            return self.execute(store, words, place, depth);
        }
        // They hold for this command alone, and not for that command's own words.
        let outer = (self.snapshot(), self.exported.clone());
        for prefix in prefixes {
            self.assignment(source, prefix);
            self.exported.extend(prefix.child_by_field_name("name").map(|name| source.of(name).to_owned()));
        }
        self.execute(store, words, place, depth);
        (self.variables, self.exported) = outer;
    }

    fn execute(&mut self, store: &mut Store<'_>, words: Vec<Vec<Letter>>, place: Site, depth: usize) {
        let texts: Vec<_> = words.iter().map(|word| text_of(word)).collect();
        let Some(program) = texts.first() else { return };
        match program.as_str() {
            "exit" => self.jump = Some(Jump::Exit),
            "return" => self.jump = Some(Jump::Return),
            "break" => self.jump = Some(Jump::Break),
            "continue" => self.jump = Some(Jump::Continue),
            "shift" => {
                let count = texts.get(1).map_or(Some(1), |count| count.parse().ok());
                self.positional = self.positional.take().and_then(|all| Some(all.into_iter().skip(count?).collect()));
            }
            "source" | "." if texts.len() > 2 => {
                let outer = self.positional.replace(words[2..].to_vec());
                self.include(store, &texts[1], place.file, depth);
                self.positional = outer;
            }
            "source" | "." if texts.len() > 1 => self.include(store, &texts[1], place.file, depth),
            "set" => self.set(&words[1..]),
            "let" => words[1..].iter().for_each(|word| self.let_be(word)),
            "printf" if texts.len() > 2 && texts[1] == "-v" => self.forget(&texts[2]),
            "mapfile" | "readarray" => self.forget(&texts[texts.len() - 1]),
            // `eval set -- "$(getopt …)"` only puts the arguments in order.
            "eval" if texts.get(1).is_some_and(|word| word == "set") && self.uses_getopt(store, place.file) => {}
            "eval" => {
                let parts = words[1..].iter().flat_map(|word| word.split(|letter| letter.letter.is_whitespace()));
                let parts: Vec<_> = parts.filter(|word| !word.is_empty()).map(<[Letter]>::to_vec).collect();
                self.record(&parts, place.clone());
                self.evaluate(&words[1..], store.text(place.file).get(place.range).unwrap_or_default());
            }
            name if let Some(function) = self.functions.get(name).cloned() => self.call(store, &function, words, depth),
            _ => match script_in(&texts).and_then(|at| Some((at, open_beside(store, &texts[at], place.file)?))) {
                Some((at, file)) if !self.running.contains(&file) => {
                    let exports_all = std::mem::take(&mut self.exports_all);
                    self.in_subshell(|shell| {
                        shell.positional = Some(words[at + 1..].to_vec());
                        shell.variables.retain(|name, _| shell.exported.contains(name));
                        shell.run_file(store, file, depth + DEPTH_OF_A_CALL);
                    });
                    self.exports_all = exports_all;
                }
                _ => self.record(&words, place),
            },
        }
    }

    fn uses_getopt(&self, store: &Store<'_>, file: usize) -> bool {
        self.allowance.spend(store.text(file).len()) && store.text(file).contains("getopt ")
    }

    fn record(&mut self, words: &[Vec<Letter>], place: Site) {
        let words: Vec<_> = words.iter().map(|word| self.word(word)).collect();
        let mut pairs = words.windows(2).skip_while(|pair| !Command::is_script(&pair[0].text));
        let is_open =
            self.is_open || pairs.any(|pair| pair[1].text.starts_with(UNKNOWN) && !pair[0].text.starts_with('-'));
        let variables = self.as_words(self.exported.iter());
        self.invocations.push(Invocation { words, variables, place: Some(place), outputs: Vec::new(), is_open });
    }

    fn call(&mut self, store: &mut Store<'_>, function: &Function, words: Vec<Vec<Letter>>, depth: usize) {
        // A function that calls itself is followed once.
        const MOST_CALLS_DEEP: usize = 3;
        if self.hidden.len() >= MOST_CALLS_DEEP {
            return;
        }
        let outer = self.positional.replace(words.into_iter().skip(1).collect());
        self.hidden.push(Vec::new());
        let Function { body, file, shift } = function;
        self.run(store, Source { text: body, file: *file, shift: *shift }, depth + 1);
        for (name, letters) in self.hidden.pop().into_iter().flatten().rev() {
            match letters {
                Some(letters) => self.variables.insert(name, letters),
                None => self.variables.remove(&name),
            };
        }
        self.positional = outer;
    }

    fn include(&mut self, store: &mut Store<'_>, path: &str, from: usize, depth: usize) {
        match open_beside(store, path, from) {
            Some(file) => self.run_file(store, file, depth + 2 * DEPTH_OF_A_CALL),
            None => self.run_unread(path),
        }
    }
}

fn children(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let all: Vec<_> = node.named_children(&mut node.walk()).collect();
    all.into_iter().filter(|child| child.kind() != "comment")
}

/// The word that is another shell script, if the command runs one.
fn script_in(words: &[String]) -> Option<usize> {
    const STARTERS: [&str; 9] = ["bash", "sh", "zsh", "sbatch", "srun", "qsub", "nohup", "exec", "time"];
    let at = words.iter().position(|word| !word.starts_with('-') && !STARTERS.contains(&word.as_str()))?;
    is_launcher(&words[at]).then_some(at)
}

fn open_beside(store: &mut Store<'_>, path: &str, from: usize) -> Option<usize> {
    let folder = folder_of(store.path(from)).to_owned();
    let rest = path.rsplit(UNKNOWN).next().unwrap_or_default().trim_start_matches('/');
    let paths = [rest.to_owned(), joined(&folder, rest), joined(&folder, file_name(path))];
    paths.iter().find_map(|path| store.open(path))
}
