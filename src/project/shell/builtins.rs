//! The ways to set a variable or an argument other than `NAME=value`. What is not followed becomes unknown.

use tree_sitter::Node;

use super::letters::{Letter, Source, UNKNOWN, doubt, text_of, unknown};
use super::{Shell, children};
use crate::facts::{Doubt, Route};

const DECLARERS: [&str; 6] = ["export", "declare", "typeset", "readonly", "local", "let"];

impl Shell {
    pub(super) fn declaration(&mut self, source: Source<'_>, node: Node<'_>) {
        let verb = node.child(0).map_or("", |verb| source.of(verb));
        let has_option = |option: char| {
            children(node).map(|child| source.of(child)).any(|word| word.starts_with('-') && word.contains(option))
        };
        let is_local = verb == "local" || (matches!(verb, "declare" | "typeset") && !has_option('g'));
        let is_exported = verb == "export" || has_option('x');
        for child in children(node) {
            if child.kind() == "variable_assignment" {
                let name = source.of(child.child_by_field_name("name").unwrap_or(child));
                self.declare(name, is_local, is_exported);
                self.assignment(source, child);
                continue;
            }
            let words = match child.kind() {
                "variable_name" => vec![source.letters(child.byte_range(), false)],
                _ => self.split(source, child),
            };
            for word in words {
                let text = text_of(&word);
                if let Some((name, value)) = as_assignment(&word) {
                    self.declare(&name, is_local, is_exported);
                    self.assign(&name, value.to_vec(), Route::None);
                } else if text.contains(UNKNOWN) {
                    self.doubt_all();
                } else if is_name(&text) && self.declare(&text, is_local, is_exported) {
                    self.variables.remove(&text);
                }
            }
        }
    }

    /// Whether this makes it a new variable of the function that is running.
    fn declare(&mut self, name: &str, is_local: bool, is_exported: bool) -> bool {
        if is_exported {
            self.export(name);
        }
        let Some(hidden) = self.hidden.last_mut() else { return false };
        let is_new = is_local && self.allowance.spend(hidden.len()) && hidden.iter().all(|(other, _)| other != name);
        if is_new {
            hidden.push((name.to_owned(), self.variables.get(name).cloned()));
        }
        is_new
    }

    /// `set`: its options, and then the new arguments.
    pub(super) fn set(&mut self, words: &[Vec<Letter>]) {
        let mut rest = words.iter();
        let arguments = loop {
            let from_here = rest.as_slice();
            let Some(text) = rest.next().map(|word| text_of(word)) else { return };
            if text == "--" {
                break rest.as_slice();
            }
            if !text.starts_with(['-', '+']) {
                break from_here;
            }
            let long = if text.contains('o') { rest.next().map(|word| text_of(word)) } else { None };
            if text.contains('a') || long.as_deref() == Some("allexport") {
                self.exports_all = text.starts_with('-');
            }
        };
        // What is not known may be any number of words.
        let is_known = arguments.iter().flatten().all(|letter| letter.letter != UNKNOWN);
        self.positional = is_known.then(|| arguments.to_vec());
    }

    /// One word of `let`.
    pub(super) fn let_be(&mut self, word: &[Letter]) {
        match as_assignment(word) {
            Some((name, value)) if is_decimal(&text_of(value)) => self.assign(&name, value.to_vec(), Route::None),
            _ => self.forget_assigned_in(&text_of(word)),
        }
    }

    /// What `eval` sets. `written` is the command as the script has it.
    pub(super) fn evaluate(&mut self, words: &[Vec<Letter>], written: &str) {
        let line = words.join(&Letter::space());
        let is_plain = !text_of(&line).contains(['$', '`', '"', '\'', '\\', '(', ';', '&', '|']);
        for command in line.split(|letter| matches!(letter.letter, ';' | '&' | '|' | '\n')) {
            let words = command.split(|letter| letter.letter.is_whitespace()).filter(|word| !word.is_empty());
            let is_a_keyword = |word: &&[Letter]| {
                let text = text_of(word);
                DECLARERS.contains(&text.as_str()) || ["then", "else", "do", "{", "-g", "-x"].contains(&text.as_str())
            };
            let words: Vec<_> = words.skip_while(is_a_keyword).map(<[Letter]>::to_vec).collect();
            let Some(first) = words.first().map(|first| text_of(first)) else { continue };
            let assignments: Vec<_> = words.iter().map_while(|word| as_assignment(word)).collect();
            let is_exact = is_plain && assignments.len() == words.len();
            for (name, value) in &assignments {
                self.assign(name, if is_exact { value.to_vec() } else { unknown() }, Route::None);
                if text_of(command).trim_start().starts_with("export ") {
                    self.export(name);
                }
            }
            match first.as_str() {
                _ if !assignments.is_empty() => {}
                "set" if is_plain => self.set(&words[1..]),
                "set" => self.positional = None,
                _ if first.contains(UNKNOWN) && (words.len() == 1 || first.contains('=')) => self.run_unread(written),
                _ if first.starts_with("((") || first.contains("+=") => self.forget_assigned_in(&text_of(command)),
                _ => {}
            }
        }
    }

    /// Code that cannot be read may set any variable anew, unless `name` shows that it only sets up the tools.
    pub(super) fn run_unread(&mut self, name: &str) {
        const OF_TOOLS: [&str; 10] =
            ["activate", "conda", "mamba", "bashrc", "profile", "module", "spack", "pyenv", "shellenv", "shell-hook"];
        if !OF_TOOLS.iter().any(|word| name.contains(word)) {
            self.doubt_all();
        }
    }

    fn doubt_all(&mut self) {
        if self.pays_for(self.variables.values().map(|letters| letters.len() + 1).sum()) {
            self.variables.values_mut().for_each(|letters| doubt(letters, Some(Doubt::Untied)));
        }
    }

    pub(super) fn forget(&mut self, name: &str) {
        self.assign(name, unknown(), Route::None);
    }

    /// Makes unknown each name that arithmetic assigns: `a = 1`, `a *= 2`, `a++` and `--a`.
    pub(super) fn forget_assigned_in(&mut self, text: &str) {
        const AFTER: [&str; 13] = ["++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "**="];
        let mut rest = text;
        while let Some(start) = rest.find(is_of_a_name) {
            let end = rest[start..].find(|letter| !is_of_a_name(letter)).map_or(rest.len(), |length| start + length);
            let (before, name, after) = (rest[..start].trim_end(), &rest[start..end], rest[end..].trim_start());
            let is_assigned = (after.starts_with('=') && !after.starts_with("=="))
                || AFTER.iter().any(|operator| after.starts_with(operator))
                || before.ends_with("++")
                || before.ends_with("--");
            if is_assigned && is_name(name) {
                self.forget(name);
            }
            rest = &rest[end..];
        }
    }
}

/// To bash a number with a zero in front is octal.
pub fn is_decimal(text: &str) -> bool {
    text.parse::<u64>().is_ok_and(|number| number.to_string() == text)
}

fn as_assignment(word: &[Letter]) -> Option<(String, &[Letter])> {
    let at = word.iter().position(|letter| letter.letter == '=')?;
    let name = text_of(&word[..at]);
    is_name(&name).then(|| (name, &word[at + 1..]))
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_of_a_name)
}

fn is_of_a_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}
