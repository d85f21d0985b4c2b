//! A Makefile's variables, and the commands of its recipes.

use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::Reader;
use super::known::Known;
use super::shell::{Invocation, Letter, Shell, Source, UNKNOWN, doubt, text_of, typed, unknown};
use super::store::Store;
use crate::facts::{Doubt, Route};

const MAX_INCLUDE_DEPTH: usize = 4;
const MAX_REFERENCE_DEPTH: usize = 8;

/// One target's commands, with those of its prerequisites.
pub struct Goal {
    pub name: String,
    /// It is what `make` alone makes.
    pub is_default: bool,
    pub invocations: Vec<Invocation>,
}

/// A stretch of a Makefile, whose references have not been expanded.
#[derive(Clone)]
struct Text {
    whole: Rc<str>,
    file: usize,
    range: Range<usize>,
}

#[derive(Clone)]
enum Part {
    /// `=` is expanded when it is used.
    Late(Text),
    Expanded(Vec<Letter>),
}

#[derive(Clone, Default)]
struct Variable {
    parts: Vec<Part>,
    doubt: Option<Doubt>,
}

#[derive(Default)]
struct Rule {
    prerequisites: Vec<String>,
    /// Each name, operator and value that holds for this target alone.
    variables: Vec<(String, String, Text)>,
    recipe: Vec<Text>,
}

struct Make<'s, 'f> {
    store: &'s mut Store<'f>,
    known: Rc<Known>,
    /// `NAME=value` on make's own command, where that is known. It beats every line of the file.
    given: Option<Vec<(String, String)>>,
    variables: IndexMap<String, Variable>,
    rules: IndexMap<String, Rule>,
    files: Vec<usize>,
}

/// Every goal, and the files that were read. `words` are those after `make`, where they are known.
pub fn run(reader: &mut Reader<'_>, file: usize, words: Option<&[String]>) -> (Vec<Goal>, Vec<usize>) {
    let mut shell = Shell::new(reader);
    let pairs = |words: &[String]| {
        let pairs = words.iter().filter_map(|word| word.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    };
    let mut make = Make {
        known: reader.known.clone(),
        store: &mut reader.store,
        given: words.map(pairs),
        variables: IndexMap::new(),
        rules: IndexMap::new(),
        files: Vec::new(),
    };
    make.read(file, 0);
    let mut goals = Vec::new();
    for name in make.rules.keys().filter(|name| !name.starts_with('.')).cloned().collect_vec() {
        make.build(&mut shell, &name, &mut Vec::new());
        goals.push(Goal { name, is_default: goals.is_empty(), invocations: std::mem::take(&mut shell.invocations) });
    }
    (goals, [make.files, shell.files].concat())
}

impl Text {
    fn as_str(&self) -> &str {
        &self.whole[self.range.clone()]
    }

    fn part(&self, part: &str) -> Self {
        Self { range: crate::facts::range_in(&self.whole, part), ..self.clone() }
    }
}

impl Make<'_, '_> {
    fn read(&mut self, file: usize, depth: usize) {
        if !self.store.allowance.spend(64 * self.store.text(file).len() + 1024) {
            return;
        }
        self.files.push(file);
        let whole: Rc<str> =
            self.store.text(file).replace("\\\r\n", "   ").replace("\\\n", "  ").replace('\r', " ").into();
        let all = Text { range: 0..whole.len(), whole, file };
        // For each open conditional, whether its lines count.
        let mut conditions: Vec<Option<bool>> = Vec::new();
        let mut targets = Vec::new();
        for line in all.as_str().lines() {
            let code = line.split('#').next().unwrap_or_default().trim();
            let (verb, rest) = code.split_once([' ', '\t']).unwrap_or((code, ""));
            match verb {
                _ if !self.store.allowance.spend_steps(1 + conditions.len() + targets.len()) => return,
                "ifeq" | "ifneq" | "ifdef" | "ifndef" => conditions.push(self.condition(verb, &all.part(rest.trim()))),
                "else" if let Some(last) = conditions.last_mut() => {
                    *last = last.filter(|_| rest.is_empty()).map(|was| !was)
                }
                "endif" => drop(conditions.pop()),
                _ if conditions.contains(&Some(false)) => {}
                _ if line.starts_with('\t') => {
                    for target in &targets {
                        self.rules.entry(String::clone(target)).or_default().recipe.push(all.part(line));
                    }
                }
                "include" | "-include" => self.include(&all.part(rest.trim()), depth),
                _ if let Some((name, operator, value)) = assignment(code) => {
                    self.assign(name, operator, all.part(value), conditions.contains(&None));
                }
                _ if let Some((names, rest)) = code.split_once(':') => targets = self.add_rule(names, &all.part(rest)),
                _ => {}
            }
        }
    }

    fn include(&mut self, path: &Text, depth: usize) {
        match self.store.open(&text_of(&self.expand(path, 0))) {
            Some(file) if depth < MAX_INCLUDE_DEPTH => self.read(file, depth + 1),
            Some(_) => self.store.note_too_complex(path.file),
            None => {}
        }
    }

    fn add_rule(&mut self, names: &str, rest: &Text) -> Vec<String> {
        let targets = names.split_whitespace().map(str::to_owned).collect_vec();
        for target in targets.iter().take_while(|_| self.store.allowance.spend(8 * rest.range.len())) {
            let rule = self.rules.entry(target.clone()).or_default();
            match assignment(rest.as_str().trim()) {
                Some((name, operator, value)) => rule.variables.push((name.into(), operator.into(), rest.part(value))),
                None => rule.prerequisites.extend(rest.as_str().split_whitespace().map(str::to_owned)),
            }
        }
        targets
    }

    fn condition(&self, verb: &str, rest: &Text) -> Option<bool> {
        let known =
            |letters: Vec<Letter>| Some(text_of(&letters).trim().to_owned()).filter(|text| !text.contains(UNKNOWN));
        let holds = if verb.ends_with("def") {
            !known(self.value_of(rest.as_str(), 0))?.is_empty()
        } else {
            let (left, right) = rest.as_str().strip_prefix('(')?.strip_suffix(')')?.split_once(',')?;
            known(self.expand(&rest.part(left), 0))? == known(self.expand(&rest.part(right), 0))?
        };
        Some(holds != verb.starts_with("ifn"))
    }

    fn assign(&mut self, name: &str, operator: &str, value: Text, is_unsure: bool) {
        let old = self.variables.get(name).cloned();
        if operator == "?=" && (old.is_some() || self.known.value_of(name).is_some()) {
            return;
        }
        let part = if operator == ":=" { Part::Expanded(self.expand(&value, 0)) } else { Part::Late(value) };
        let doubts = [
            self.given.is_none().then_some(Doubt::Command),
            if operator == "?=" { self.known.doubt_of_unset(name) } else { None },
            is_unsure.then_some(if old.is_some() { Doubt::Undecided } else { Doubt::Branch }),
        ];
        let mut variable = old.filter(|_| operator == "+=").unwrap_or_default();
        self.store.allowance.spend_steps(variable.parts.len());
        variable.parts.push(part);
        variable.doubt = doubts.into_iter().fold(variable.doubt, Option::max);
        self.variables.insert(name.to_owned(), variable);
    }

    fn value_of(&self, name: &str, depth: usize) -> Vec<Letter> {
        if let Some((_, value)) = self.given.iter().flatten().rfind(|(own, _)| own == name) {
            return typed(value);
        }
        let Some(variable) = self.variables.get(name) else {
            return match self.known.value_of(name) {
                Some(value) => typed(value),
                None if self.given.is_some() && !name.contains([' ', '@', '<']) => Vec::new(),
                None => unknown(),
            };
        };
        let parts = variable.parts.iter().map(|part| match part {
            Part::Late(text) => self.expand(text, depth + 1),
            Part::Expanded(letters) => letters.clone(),
        });
        let mut letters = parts.collect_vec().join(&typed(" ")[..]);
        doubt(&mut letters, variable.doubt);
        letters
    }

    fn expand(&self, text: &Text, depth: usize) -> Vec<Letter> {
        let source = Source { text: &text.whole, file: text.file, shift: 0 };
        let (mut letters, mut start) = (Vec::new(), text.range.start);
        loop {
            if depth > MAX_REFERENCE_DEPTH
                || !self.store.allowance.spend(size_of::<Letter>() * (letters.len() + text.range.len()))
            {
                return unknown();
            }
            let rest = &text.whole[start..text.range.end];
            let Some((open, close)) =
                rest.find('$').and_then(|open| Some((open, open + rest[open..].find([')', '}'])?)))
            else {
                letters.extend(source.letters(start..text.range.end, true));
                return letters;
            };
            letters.extend(source.letters(start..start + open, true));
            letters.extend(self.value_of(rest.get(open + 2..close).unwrap_or_default(), depth));
            start += close + 1;
        }
    }

    /// A target's own variables hold for its prerequisites too.
    fn build(&mut self, shell: &mut Shell, target: &str, built: &mut Vec<String>) {
        const MAX_TARGETS: usize = 32;
        let Some(rule) = self.rules.get(target) else { return };
        if built.len() >= MAX_TARGETS || built.iter().any(|own| own == target) {
            return;
        }
        built.push(target.to_owned());
        let (prerequisites, own, recipe) = (rule.prerequisites.clone(), rule.variables.clone(), rule.recipe.clone());
        if !self.store.allowance.spend_steps(4 * self.variables.len() + prerequisites.len() + own.len() + recipe.len())
        {
            return;
        }
        let outer = self.variables.clone();
        own.into_iter().for_each(|(name, operator, value)| self.assign(&name, &operator, value, false));
        prerequisites.iter().for_each(|prerequisite| self.build(shell, prerequisite, built));
        for line in &recipe {
            let text = as_shell(line.as_str());
            for name in text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
                shell.assign(name, self.value_of(name, 0), Route::Make(name.to_owned()));
            }
            self.export(shell);
            shell.run(self.store, Source { text: &text, file: line.file, shift: line.range.start }, 0);
        }
        self.variables = outer;
    }

    /// Any of its variables may be exported, and the job reads only those that are.
    fn export(&self, shell: &mut Shell) {
        let exported = self.files.iter().flat_map(|file| self.store.text(*file).lines());
        let lines = exported.take_while(|line| self.store.allowance.spend(line.len()));
        let names = lines.filter_map(|line| line.strip_prefix("export ")?.split(['=', ':', '?', '+', '#']).next());
        for name in names.flat_map(str::split_whitespace) {
            shell.assign(name, self.value_of(name, 0), Route::Make(name.to_owned()));
            shell.export(name);
        }
    }
}

/// The name, the operator and the value of `export NAME ?= value`.
fn assignment(code: &str) -> Option<(&str, &str, &str)> {
    let (head, value) = code.split_once('=')?;
    let name = head.trim_end_matches(['?', ':', '+']);
    let operator = code[name.len()..=head.len()].trim_start_matches("::").trim();
    (!name.contains(':')).then_some((name.split_whitespace().last()?, operator, value.trim()))
}

/// `@$(PYTHON) x` as ` ${PYTHON} x`, with every character in its place.
fn as_shell(recipe: &str) -> String {
    let command = recipe.trim_start_matches(['\t', ' ', '@', '-']);
    let mut parts = command.split("$(");
    let first = " ".repeat(recipe.len() - command.len()) + parts.next().unwrap_or_default();
    parts.fold(first, |text, part| text + "${" + &part.replacen(')', "}", 1))
}
