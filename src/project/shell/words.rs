//! Expands a word's quotes and variables.

use tree_sitter::Node;

use super::letters::{Letter, Source, UNKNOWN, doubt, doubt_of, site_of, text_of, typed, unknown};
use super::{Shell, children};
use crate::facts::{Doubt, Route};
use crate::project::arguments::Word;
use crate::project::values::MAX_DEPTH;

impl Shell {
    pub(super) fn word(&self, letters: &[Letter]) -> Word {
        let value = letters.iter().position(|letter| letter.letter == '=').map_or(letters, |at| &letters[at + 1..]);
        let assignment = value.first().and_then(|first| first.assignment);
        let is_one_value = value.iter().all(|letter| letter.assignment == assignment && letter.letter != UNKNOWN);
        Word {
            text: text_of(letters),
            site: site_of(value),
            whole: site_of(letters),
            doubt: doubt_of(letters),
            variable: assignment.filter(|_| is_one_value).map(|index| self.assignments[index].clone()),
        }
    }

    /// The words that one node gives.
    pub(super) fn split(&mut self, source: Source<'_>, node: Node<'_>) -> Vec<Vec<Letter>> {
        let letters = self.expand(source, node, 0);
        if !self.pays_for(2 * letters.len()) {
            return Vec::new();
        }
        letters.split(|letter| letter.splits).filter(|word| !word.is_empty()).map(<[Letter]>::to_vec).collect()
    }

    pub(super) fn expand(&mut self, source: Source<'_>, node: Node<'_>, depth: usize) -> Vec<Letter> {
        let range = node.byte_range();
        match node.kind() {
            _ if depth > MAX_DEPTH || !self.pays_for(1 + range.len()) => unknown(),
            "string_content" => without_continuations(source.letters(range, false)),
            "word" | "number" | "extglob_pattern" => source.letters(range, false),
            "raw_string" if range.len() >= 2 => source.letters(range.start + 1..range.end - 1, false),
            "simple_expansion" | "expansion" => self.variable(source, node, depth),
            "arithmetic_expansion" => {
                let letters = self.arithmetic(source, node, depth);
                self.forget_assigned_in(source.of(node));
                letters
            }
            "string" | "concatenation" | "command_name" | "array" => self.join_parts(source, node, depth),
            _ => unknown(),
        }
    }

    fn join_parts(&mut self, source: Source<'_>, node: Node<'_>, depth: usize) -> Vec<Letter> {
        let mut letters = Vec::new();
        let mut end = node.start_byte() + 1;
        for child in children(node) {
            // The spaces between the parts of a string are in no node, or in that of the next variable.
            let lead = source.of(child).len() - source.of(child).trim_start().len();
            let start = child.start_byte() + if child.kind().ends_with("expansion") { lead } else { 0 };
            match node.kind() {
                "array" => letters.push(Letter::space()),
                _ => letters.extend(
                    source.letters(end.min(start)..start, false).iter().filter(|gap| gap.letter.is_whitespace()),
                ),
            }
            let is_quoted = node.kind() == "string" && !source.of(child).contains('@');
            let part = self.expand(source, child, depth + 1);
            letters.extend(part.into_iter().map(|letter| letter.splitting(letter.splits && !is_quoted)));
            end = child.end_byte();
        }
        letters
    }

    fn variable(&mut self, source: Source<'_>, node: Node<'_>, depth: usize) -> Vec<Letter> {
        let Some(first) = node.named_child(0) else { return unknown() };
        let (name, index) = source.of(first).split_once('[').unwrap_or((source.of(first), "@]"));
        let operator = source.text[first.end_byte()..node.end_byte()].trim_start_matches(':');
        let has_default = operator.starts_with(['-', '=']);
        let is_changed = !has_default && !operator.starts_with('?') && operator.len() > "}".len();
        let is_an_item = !matches!(index, "@]" | "*]");
        if is_changed
            || (is_an_item && has_default)
            || source.of(node).trim_start().starts_with(['#', '!'])
            || source.of(node).contains("{#")
        {
            return unknown();
        }
        if is_an_item {
            return self.item(source, first, depth).unwrap_or_else(unknown);
        }
        match self.value_of(name) {
            Some(letters) if !letters.is_empty() || !has_default => {
                let may_hold_options = letters.first().is_some_and(|first| matches!(first.letter, '-' | ' '));
                self.is_open |= may_hold_options && doubt_of(&letters).is_some();
                letters.iter().map(|letter| letter.splitting(letter.letter.is_whitespace())).collect()
            }
            set if has_default => {
                let start = (node.end_byte() - operator.len() + 1).min(node.end_byte() - 1);
                let mut letters = match node.named_child(1).filter(|own| !matches!(own.kind(), "word" | "number")) {
                    Some(default) => self.expand(source, default, depth + 1),
                    None => source.letters(start..node.end_byte() - 1, true),
                };
                let may_be_set = if set.is_some() { None } else { self.doubt_of_default(name) };
                if letters.is_empty() && may_be_set.is_some() && !self.is_testing {
                    return unknown();
                }
                self.assumed = self.assumed.max(may_be_set);
                doubt(&mut letters, may_be_set);
                if name.starts_with(char::is_alphabetic) {
                    self.name(&mut letters, name, Route::Variable(name.to_owned()));
                }
                if operator.starts_with('=') {
                    self.assign(name, letters.clone(), Route::None);
                }
                letters
            }
            _ => self.unset(name),
        }
    }

    /// `None` if it is not known to be set.
    fn value_of(&self, name: &str) -> Option<Vec<Letter>> {
        let all = self.positional.as_ref();
        match (name, name.parse::<usize>()) {
            ("@" | "*", _) => Some(all?.join(&Letter::space())).filter(|letters| self.pays_for(letters.len())),
            ("#", _) => Some(typed(&all?.len().to_string())),
            (_, Ok(place @ 1..)) => Some(all?.get(place - 1).cloned().unwrap_or_default()),
            _ => self.letters_of(name),
        }
    }

    /// Why a variable's default may not have been the job's value.
    fn doubt_of_default(&self, name: &str) -> Option<Doubt> {
        if name.starts_with(char::is_alphabetic) { self.known.doubt_of_unset(name) } else { Some(Doubt::Command) }
    }

    /// A script that tests a variable of its own, such as `DEBUG`, is most often run without it.
    fn unset(&mut self, name: &str) -> Vec<Letter> {
        const OF_THE_SYSTEM: [&str; 10] =
            ["SLURM_", "PBS_", "LSB_", "SGE_", "HOST", "USER", "HOME", "PWD", "RANDOM", "BASH"];
        let is_the_users =
            name.starts_with(char::is_alphabetic) && !OF_THE_SYSTEM.iter().any(|own| name.starts_with(own));
        match self.doubt_of_default(name) {
            None if is_the_users => Vec::new(),
            doubt if is_the_users && self.is_testing => {
                self.assumed = self.assumed.max(doubt);
                Vec::new()
            }
            _ => unknown(),
        }
    }
}

/// Inside double quotes, a backslash before a line's end joins the lines.
fn without_continuations(mut letters: Vec<Letter>) -> Vec<Letter> {
    for at in 1..letters.len() {
        if (letters[at - 1].letter, letters[at].letter) == ('\\', '\n') {
            letters[at - 1].letter = ' ';
        }
    }
    letters
}
