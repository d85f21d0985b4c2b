//! Arrays, `read` and arithmetic, with which a script picks one run out of several.

use itertools::Itertools;
use tree_sitter::Node;

use super::builtins::is_decimal;
use super::letters::{Letter, Source, UNKNOWN, doubt, doubt_of, text_of, typed, unknown};
use super::{Shell, children};
use crate::facts::Route;
use crate::project::values::MAX_DEPTH;

impl Shell {
    /// Keeps each item as a variable of its own, `NAME[key]`.
    pub(super) fn assign_items(&mut self, source: Source<'_>, name: &str, array: Node<'_>) {
        for (index, item) in children(array).enumerate() {
            let letters = self.expand(source, item, 0);
            let text = text_of(&letters);
            let (key, value) = match text.strip_prefix('[').and_then(|rest| rest.split_once("]=")) {
                Some((key, _)) => (key.to_owned(), &letters[key.chars().count() + "[]=".len()..]),
                None => (index.to_string(), &letters[..]),
            };
            self.variables.insert(format!("{name}[{key}]"), value.to_vec());
        }
    }

    /// `${NAME[index]}`.
    pub(super) fn item(&mut self, source: Source<'_>, subscript: Node<'_>, depth: usize) -> Option<Vec<Letter>> {
        let (name, index) = (subscript.child_by_field_name("name")?, subscript.child_by_field_name("index")?);
        let key = self.expand(source, index, depth + 1);
        let at = |shell: &Self, key: &[Letter]| shell.letters_of(&format!("{}[{}]", source.of(name), text_of(key)));
        let key = if at(self, &key).is_some() { key } else { self.arithmetic(source, index, depth + 1) };
        let mut letters = at(self, &key)?;
        doubt(&mut letters, doubt_of(&key));
        Some(letters.into_iter().map(|letter| letter.splitting(letter.letter.is_whitespace())).collect())
    }

    /// `read a b <<< "$row"`. The last name takes the rest, which is known only if that is one word.
    pub(super) fn read_into(&mut self, names: &[String], row: &[Letter]) {
        let words: Vec<_> = row.split(|letter| letter.letter.is_whitespace()).filter(|word| !word.is_empty()).collect();
        let is_known = words.len() == names.len() && !text_of(row).contains(UNKNOWN);
        for (index, name) in names.iter().enumerate() {
            self.assign(name, if is_known { words[index].to_vec() } else { unknown() }, Route::None);
        }
    }

    pub(super) fn arithmetic(&mut self, source: Source<'_>, node: Node<'_>, depth: usize) -> Vec<Letter> {
        let mut read = Vec::new();
        let mut letters =
            self.whole_number(source, node, &mut read, depth).map_or_else(unknown, |own| typed(&own.to_string()));
        doubt(&mut letters, doubt_of(&read));
        letters
    }

    /// `(( … ))`. One assignment is worked out, and the names of any others become unknown.
    pub(super) fn calculate(&mut self, source: Source<'_>, node: Node<'_>, depth: usize) {
        let assignment = self.sole_assignment(source, node, depth);
        self.forget_assigned_in(source.of(node));
        if let Some((name, letters)) = assignment {
            self.assign(name, letters, Route::None);
        }
    }

    fn sole_assignment<'t>(
        &mut self,
        source: Source<'t>,
        node: Node<'_>,
        depth: usize,
    ) -> Option<(&'t str, Vec<Letter>)> {
        let (sole,) = children(node).collect_tuple()?;
        let (left, right) = children(sole).collect_tuple()?;
        let operator = source.text[left.end_byte()..right.start_byte()].trim().strip_suffix('=')?;
        if left.kind() != "variable_name" {
            return None;
        }
        if operator.is_empty() && is_decimal(source.of(right)) {
            return Some((source.of(left), source.letters(right.byte_range(), false)));
        }
        let mut read = Vec::new();
        let mut number = self.whole_number(source, right, &mut read, depth)?;
        if !operator.is_empty() {
            number = operate(self.whole_number(source, left, &mut read, depth)?, operator, number)?;
        }
        let mut letters = typed(&number.to_string());
        doubt(&mut letters, doubt_of(&read));
        Some((source.of(left), letters))
    }

    /// `read` gathers the values that it is worked out from.
    fn whole_number(
        &mut self,
        source: Source<'_>,
        node: Node<'_>,
        read: &mut Vec<Letter>,
        depth: usize,
    ) -> Option<i64> {
        let parts: Vec<_> = children(node).collect();
        let letters = match (node.kind(), &parts[..]) {
            _ if depth > MAX_DEPTH => return None,
            ("arithmetic_expansion" | "parenthesized_expression", [inner]) => {
                return self.whole_number(source, *inner, read, depth + 1);
            }
            ("binary_expression", [left, right]) => {
                let a = self.whole_number(source, *left, read, depth + 1)?;
                let b = self.whole_number(source, *right, read, depth + 1)?;
                return operate(a, source.text[left.end_byte()..right.start_byte()].trim(), b);
            }
            ("variable_name" | "word", _) => self.letters_of(source.of(node))?,
            _ => self.expand(source, node, depth + 1),
        };
        read.extend(&letters);
        text_of(&letters).parse().ok()
    }
}

fn operate(a: i64, operator: &str, b: i64) -> Option<i64> {
    match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "/" => a.checked_div(b),
        "%" => a.checked_rem(b),
        _ => None,
    }
}
