//! A shell script's commands, with its variables expanded and the place of each value.

use fnv::{FnvHashMap, FnvHashSet};
use tree_sitter::Node;

use super::Reader;
use super::allowance::Allowance;
use super::arguments::Word;
use super::store::{Store, folder_of, joined};
use super::values::MAX_DEPTH;
use crate::facts::{Doubt, Route, Site};

/// Stands for text that only running the script could give.
const UNKNOWN: char = '\u{fffd}';

/// One character of a value, and where it was written.
#[derive(Clone, Copy)]
pub struct Letter {
    letter: char,
    file: usize,
    offset: usize,
    /// The first assignment that it went through.
    assignment: Option<usize>,
    /// A space that ends a word.
    splits: bool,
    doubt: Option<Doubt>,
}

pub struct Invocation {
    pub words: Vec<Word>,
    /// Just after its last word.
    pub end: Site,
    /// It may have had further options, from a caller's arguments or a variable that is not known.
    pub is_open: bool,
}

pub struct Shell {
    allowance: Allowance,
    /// The variables that the script was started with, where they are known.
    inherited: Option<FnvHashSet<String>>,
    /// The script is known to have been given no arguments.
    pub has_no_arguments: bool,
    /// The script, and those that it includes.
    pub files: Vec<usize>,
    variables: FnvHashMap<String, Vec<Letter>>,
    assignments: Vec<(String, Route)>,
    pub invocations: Vec<Invocation>,
    /// The variable whose default is being expanded.
    route: Route,
    /// Inside a branch, a loop or a function, which may not have run.
    pub is_conditional: bool,
    /// Inside a loop or a function, which sees what is assigned below it too.
    runs_later: bool,
    /// The variables that were last assigned where that may not have happened.
    unsure: FnvHashSet<String>,
    /// For the command that is being expanded.
    is_open: bool,
}

/// The text that is being parsed, and where it lies.
#[derive(Clone, Copy)]
pub struct Source<'t> {
    pub text: &'t str,
    pub file: usize,
    pub shift: usize,
}

impl Source<'_> {
    pub fn letters(self, range: std::ops::Range<usize>, splits: bool) -> Vec<Letter> {
        let letter = |(at, letter): (usize, char)| Letter {
            letter,
            file: self.file,
            offset: self.shift + range.start + at,
            assignment: None,
            splits: splits && letter.is_whitespace(),
            doubt: None,
        };
        self.text[range.clone()].char_indices().map(letter).collect()
    }

    pub fn unknown(self) -> Vec<Letter> {
        vec![Letter { letter: UNKNOWN, file: self.file, offset: 0, assignment: None, splits: false, doubt: None }]
    }
}

impl Shell {
    pub fn new(reader: &Reader<'_>) -> Self {
        let (variables, assignments, invocations, files, unsure, route) = Default::default();
        let [has_no_arguments, is_conditional, runs_later, is_open] = [false; 4];
        let (allowance, inherited) = (reader.store.allowance.clone(), reader.inherited.clone());
        allowance.spend_steps(inherited.as_ref().map_or(0, FnvHashSet::len));
        Self {
            allowance,
            inherited,
            has_no_arguments,
            files,
            variables,
            assignments,
            invocations,
            route,
            is_conditional,
            runs_later,
            unsure,
            is_open,
        }
    }

    /// Why a variable's default may not have been the job's value.
    pub fn doubt_of_default(&self, name: &str) -> Option<Doubt> {
        if name.starts_with(char::is_numeric) {
            return (!self.has_no_arguments).then_some(Doubt::Command);
        }
        self.inherited.as_ref().is_none_or(|names| names.contains(name)).then_some(Doubt::Environment)
    }

    pub fn doubt_variables(&mut self, reason: Doubt) {
        for letters in self.variables.values_mut().take_while(|letters| self.allowance.spend(8 * letters.len() + 8)) {
            doubt(letters, Some(reason));
        }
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
        let text = store.text(file).replace("\\\r\n", " \\\n").replace('\r', " ").replace('\u{feff}', "   ");
        self.run(store, Source { text: &text, file, shift: 0 }, depth);
    }

    pub fn run(&mut self, store: &mut Store<'_>, source: Source<'_>, depth: usize) {
        const STEPS_OF_A_NEW_PARSER: usize = 64;
        self.allowance.spend_steps(STEPS_OF_A_NEW_PARSER);
        if let Some(tree) = self.allowance.parse(&tree_sitter_bash::LANGUAGE.into(), source.text) {
            self.statement(store, source, tree.root_node(), depth);
        }
    }

    fn statement(&mut self, store: &mut Store<'_>, source: Source<'_>, node: Node<'_>, depth: usize) {
        if depth > MAX_DEPTH || !self.allowance.spend_steps(1) {
            return store.is_too_complex(source.file);
        }
        let outer = (self.is_conditional, self.runs_later);
        self.runs_later |= matches!(
            node.kind(),
            "function_definition" | "for_statement" | "c_style_for_statement" | "while_statement"
        );
        self.is_conditional |= self.runs_later
            || matches!(node.kind(), "if_statement" | "case_statement" | "list" | "subshell" | "pipeline");
        match node.kind() {
            "variable_assignment" => self.assignment(source, node),
            "command" => self.command(store, source, node, depth),
            "for_statement" => {
                // Which turn of a sweep failed is not known.
                let name = node.child_by_field_name("variable").map_or("", |name| &source.text[name.byte_range()]);
                self.variables.insert(name.to_owned(), source.unknown());
                node.child_by_field_name("body")
                    .into_iter()
                    .for_each(|body| self.statement(store, source, body, depth + 1));
            }
            _ => {
                node.named_children(&mut node.walk()).for_each(|child| self.statement(store, source, child, depth + 1))
            }
        }
        (self.is_conditional, self.runs_later) = outer;
    }

    fn assignment(&mut self, source: Source<'_>, node: Node<'_>) {
        let Some(name) = node.child_by_field_name("name").map(|name| &source.text[name.byte_range()]) else { return };
        self.route = Route::None;
        let mut letters =
            node.child_by_field_name("value").map(|value| self.expand(source, value, 0)).unwrap_or_default();
        if source.text[node.start_byte() + name.len()..].starts_with("+=") {
            letters.splice(0..0, self.letters_of(name).unwrap_or_default());
        }
        let route = std::mem::take(&mut self.route);
        self.assign(name, letters, route);
    }

    pub fn assign(&mut self, name: &str, mut letters: Vec<Letter>, route: Route) {
        if !self.pays_for(letters.len()) {
            return;
        }
        if self.is_conditional {
            doubt(&mut letters, Some(Doubt::Branch));
            self.unsure.insert(name.to_owned());
        } else if letters.iter().all(|letter| letter.doubt.is_none()) {
            self.unsure.remove(name);
        }
        // A variable that gathers several options is not the name of any.
        if !letters.iter().any(|letter| letter.letter.is_whitespace()) {
            letters
                .iter_mut()
                .for_each(|letter| letter.assignment = letter.assignment.or(Some(self.assignments.len())));
        }
        self.assignments.push((name.to_owned(), route));
        self.variables.insert(name.to_owned(), letters);
    }

    pub fn has(&self, name: &str) -> bool {
        self.variables.contains_key(name)
    }

    pub fn letters_of(&self, name: &str) -> Option<Vec<Letter>> {
        self.variables.get(name).filter(|letters| self.pays_for(letters.len())).cloned()
    }

    /// Each variable as `NAME=value`.
    pub fn variables(&self) -> Vec<Word> {
        let counts = itertools::Itertools::counts(self.assignments.iter().map(|(name, _)| name));
        let as_word = |(name, _): &(String, Route)| {
            let word = self.word(&self.letters_of(name)?);
            // These are the values at the script's end, and may not have been exported.
            let doubt = word.doubt.max(Some(if counts[name] > 1 { Doubt::Branch } else { Doubt::Untied }));
            Some(Word { text: format!("{name}={}", word.text), doubt, ..word })
        };
        self.assignments.iter().filter_map(as_word).filter(|word| !word.text.contains(UNKNOWN)).collect()
    }

    fn command(&mut self, store: &mut Store<'_>, source: Source<'_>, node: Node<'_>, depth: usize) {
        let mut words = Vec::new();
        let mut end = node.start_byte();
        self.is_open = false;
        for child in node.named_children(&mut node.walk()) {
            match child.kind() {
                // It holds for this command alone, and not for that command's own words.
                "variable_assignment" => {
                    let outer = std::mem::replace(&mut self.is_conditional, true);
                    self.assignment(source, child);
                    self.is_conditional = outer;
                }
                "file_redirect" | "herestring_redirect" => {}
                _ => {
                    let letters = self.expand(source, child, 0);
                    if !self.pays_for(2 * letters.len()) {
                        return;
                    }
                    words.extend(
                        letters
                            .split(|letter| letter.splits)
                            .filter(|word| !word.is_empty())
                            .map(|word| self.word(word)),
                    );
                    end = child.end_byte();
                }
            }
        }
        if let [first, path, ..] = &words[..]
            && matches!(first.text.as_str(), "source" | ".")
        {
            let beside = joined(folder_of(store.path(source.file)), crate::facts::file_name(&path.text));
            if let Some(file) = store.open(&path.text).or_else(|| store.open(&beside)) {
                self.run_file(store, file, depth + MAX_DEPTH / 4);
            } else if !path.text.contains("activate") && !path.text.contains("conda") {
                // A file that cannot be read may set any of them anew.
                self.doubt_variables(Doubt::Untied);
            }
        }
        let end = Site { file: source.file, range: source.shift + end..source.shift + end };
        let mut pairs = words.windows(2).skip_while(|pair| !crate::facts::Command::is_script(&pair[0].text));
        let is_open =
            self.is_open || pairs.any(|pair| pair[1].text.starts_with(UNKNOWN) && !pair[0].text.starts_with('-'));
        self.invocations.push(Invocation { words, end, is_open });
    }

    fn word(&self, letters: &[Letter]) -> Word {
        let value = letters.iter().position(|letter| letter.letter == '=').map_or(letters, |at| &letters[at + 1..]);
        let is_whole = value
            .windows(2)
            .all(|pair| (pair[0].file, pair[0].offset + pair[0].letter.len_utf8()) == (pair[1].file, pair[1].offset));
        let ends = value.first().zip(value.last()).filter(|(first, _)| is_whole && first.letter != UNKNOWN);
        Word {
            text: letters.iter().map(|letter| letter.letter).collect(),
            site: ends.map(|(first, last)| Site {
                file: first.file,
                range: first.offset..last.offset + last.letter.len_utf8(),
            }),
            doubt: letters.iter().filter_map(|letter| letter.doubt).max(),
            variable: ends.and_then(|(first, _)| Some(self.assignments[first.assignment?].clone())),
        }
    }

    fn expand(&mut self, source: Source<'_>, node: Node<'_>, depth: usize) -> Vec<Letter> {
        let range = node.byte_range();
        let mut letters = Vec::new();
        match node.kind() {
            _ if depth > MAX_DEPTH || !self.pays_for(1 + range.len()) => return source.unknown(),
            "word" | "number" | "string_content" => return source.letters(range, false),
            "raw_string" if range.len() >= 2 => return source.letters(range.start + 1..range.end - 1, false),
            "simple_expansion" | "expansion" => return self.variable(source, node, depth),
            "string" | "concatenation" | "command_name" | "array" => {}
            _ => return source.unknown(),
        }
        let mut end = range.start + 1;
        for child in node.named_children(&mut node.walk()) {
            // The spaces between the parts of a string or an array are in no node.
            let gap = source.letters(end.min(child.start_byte())..child.start_byte(), node.kind() == "array");
            let lead = source.text[child.byte_range()]
                .find(|letter: char| !letter.is_whitespace())
                .filter(|_| child.kind().ends_with("expansion"));
            letters.extend(gap.into_iter().filter(|letter| letter.letter.is_whitespace()));
            letters.extend(source.letters(child.start_byte()..child.start_byte() + lead.unwrap_or(0), false));
            let part = if child.kind() == "comment" { Vec::new() } else { self.expand(source, child, depth + 1) };
            let is_quoted = node.kind() == "string" && !source.text[child.byte_range()].contains('@');
            letters.extend(part.into_iter().map(|letter| Letter { splits: letter.splits && !is_quoted, ..letter }));
            end = child.end_byte();
        }
        letters
    }

    fn variable(&mut self, source: Source<'_>, node: Node<'_>, depth: usize) -> Vec<Letter> {
        let Some(first) = node.named_child(0) else { return source.unknown() };
        let name = source.text[first.byte_range()].split('[').next().unwrap_or_default();
        let operator = source.text[first.end_byte()..node.end_byte()].trim_start_matches(':');
        let has_default = operator.starts_with(['-', '=']);
        match self.letters_of(name) {
            _ if !has_default && operator.len() > "}".len() => source.unknown(),
            _ if first.kind() == "subscript" && !source.text[first.byte_range()].ends_with("[@]") => source.unknown(),
            Some(mut letters) => {
                let may_hold_options = letters.first().is_none_or(|first| first.letter == '-' || first.letter == ' ');
                self.is_open |= may_hold_options
                    && (self.unsure.contains(name) || letters.iter().any(|letter| letter.doubt.is_some()));
                doubt(&mut letters, self.runs_later.then_some(Doubt::Branch));
                letters.iter().map(|letter| Letter { splits: letter.letter.is_whitespace(), ..*letter }).collect()
            }
            None if has_default => {
                let range = node.end_byte() - operator.len() + 1..node.end_byte() - 1;
                let mut letters = match node
                    .named_child(1)
                    .filter(|default| default.kind() != "word" && default.kind() != "number")
                {
                    Some(default) => self.expand(source, default, depth + 1),
                    None => source.letters(range.start.min(range.end)..range.end, true),
                };
                doubt(&mut letters, self.doubt_of_default(name));
                if letters.is_empty() && self.doubt_of_default(name).is_some() {
                    return source.unknown();
                }
                if name.starts_with(char::is_alphabetic) {
                    self.route = Route::Variable(name.to_owned());
                    self.assign(name, letters, self.route.clone());
                    return self.letters_of(name).unwrap_or_default();
                }
                letters
            }
            None if name == "@" && self.has_no_arguments && !self.runs_later => Vec::new(),
            None => source.unknown(),
        }
    }
}

pub fn doubt(letters: &mut [Letter], doubt: Option<Doubt>) {
    letters.iter_mut().for_each(|letter| letter.doubt = letter.doubt.max(doubt));
}
