//! Takes the branch that bash took. Where that cannot be told, every branch is run, and what differs is doubted.

use itertools::Itertools;
use tree_sitter::Node;

use super::letters::{Letter, Source, UNKNOWN, doubt, doubt_of, text_of, typed, unknown};
use super::{Jump, Shell, Variables, children, is_launcher, open_beside};
use crate::facts::{Doubt, Route};
use crate::project::store::Store;
use crate::project::values::MAX_DEPTH;

const MAX_TURNS: usize = 64;
const MAX_LAUNCHES_OF_A_SWEEP: usize = 32;

struct Arm<'t> {
    is_taken: Option<bool>,
    /// What `is_taken` rests on, such as that a variable was not set.
    assumed: Option<Doubt>,
    body: Vec<Node<'t>>,
}

impl Shell {
    /// `if`, `case`, `&&` and `||`.
    pub(super) fn choose(&mut self, store: &mut Store<'_>, source: Source<'_>, node: Node<'_>, depth: usize) {
        let arms = match node.kind() {
            "if_statement" => self.arms_of_if(store, source, node, depth),
            "case_statement" => self.arms_of_case(source, node),
            _ => {
                let Some((left, right)) = children(node).collect_tuple() else { return };
                let runs_on_success = !source.text[left.end_byte()..right.start_byte()].contains("||");
                let mut arm = self.arm(store, source, left, vec![right], depth);
                // A job that got as far as its failure had its `cd` and its `mkdir` succeed.
                let is_a_test = ["[", "test ", "! ", "(("].iter().any(|start| source.of(left).starts_with(start));
                arm.is_taken = arm.is_taken.or((!is_a_test).then_some(true)).map(|passed| passed == runs_on_success);
                vec![arm]
            }
        };
        self.run_arms(store, source, arms, depth);
    }

    fn arms_of_if<'t>(
        &mut self,
        store: &mut Store<'_>,
        source: Source<'_>,
        node: Node<'t>,
        depth: usize,
    ) -> Vec<Arm<'t>> {
        let is_a_clause = |child: &Node<'_>| child.kind().ends_with("_clause");
        let mut arms = Vec::new();
        for clause in [node].into_iter().chain(children(node).filter(is_a_clause)) {
            let mut body = children(clause).filter(|child| !is_a_clause(child));
            let test = if clause.kind() == "else_clause" { None } else { body.next() };
            arms.push(match test {
                Some(test) => self.arm(store, source, test, body.collect(), depth),
                None => Arm { is_taken: Some(true), assumed: None, body: body.collect() },
            });
        }
        arms
    }

    fn arms_of_case<'t>(&mut self, source: Source<'_>, node: Node<'t>) -> Vec<Arm<'t>> {
        self.assumed = None;
        let value = node.child_by_field_name("value").and_then(|value| self.operand(source, value));
        let assumed = self.assumed;
        let mut arms = Vec::new();
        for item in children(node).filter(|child| child.kind() == "case_item") {
            let patterns = item.children_by_field_name("value", &mut item.walk()).collect_vec();
            let fits = |pattern: &Node<'_>| match source.of(*pattern).trim_matches(['"', '\'']) {
                "*" => Some(true),
                pattern => matches_pattern(value.as_deref()?, pattern),
            };
            let is_taken = patterns.iter().map(fits).fold(Some(false), either);
            arms.push(Arm { is_taken, assumed, body: children(item).skip(patterns.len()).collect() });
        }
        arms
    }

    fn arm<'t>(
        &mut self,
        store: &mut Store<'_>,
        source: Source<'_>,
        test: Node<'t>,
        body: Vec<Node<'t>>,
        depth: usize,
    ) -> Arm<'t> {
        self.assumed = None;
        let is_taken = self.test(store, source, test, depth);
        Arm { is_taken, assumed: self.assumed, body }
    }

    fn run_arms(&mut self, store: &mut Store<'_>, source: Source<'_>, arms: Vec<Arm<'_>>, depth: usize) {
        let all = arms.into_iter().chain([Arm { is_taken: Some(true), assumed: None, body: Vec::new() }]);
        let reached = all.take_while_inclusive(|arm| arm.is_taken != Some(true) || arm.assumed.is_some());
        let possible = reached.filter(|arm| arm.is_taken != Some(false) || arm.assumed.is_some()).collect_vec();
        if let [only] = &possible[..] {
            return only.body.iter().for_each(|node| self.statement(store, source, *node, depth));
        }
        let likely = possible.iter().position(|arm| arm.is_taken != Some(false));
        let likely = likely.filter(|at| possible[*at].is_taken.is_some());
        let (before, positional) = (self.snapshot(), self.positional.clone());
        let (mut outcomes, mut arguments) = (Vec::new(), Vec::new());
        let mut likely_jump = None;
        for (index, arm) in possible.iter().enumerate() {
            (self.variables, self.positional) = (before.clone(), positional.clone());
            let invocations = self.invocations.len();
            arm.body.iter().for_each(|node| self.statement(store, source, *node, depth));
            let jump = self.jump.take();
            if likely == Some(index) {
                likely_jump = jump.filter(|jump| *jump != Jump::Exit);
            } else if likely.is_some() {
                self.invocations.truncate(invocations);
            } else if jump.is_some_and(|jump| jump != Jump::Exit) {
                self.left_early.push(self.snapshot());
            }
            if jump != Some(Jump::Exit) {
                arguments.push(self.positional.take());
                outcomes.insert(if likely == Some(index) { 0 } else { outcomes.len() }, self.snapshot());
            }
        }
        let assumed = likely.and(possible.iter().filter_map(|arm| arm.assumed).max());
        self.variables = if outcomes.is_empty() { before } else { self.merge(&outcomes, assumed) };
        self.positional = if arguments.iter().all_equal() { arguments.pop().unwrap_or(positional) } else { None };
        self.jump = likely_jump;
    }

    /// A loop or a function may have ended at any of the jumps since `first`, and not have set what follows them.
    pub(super) fn join_early_ends(&mut self, first: usize) {
        for at in first..self.left_early.len() {
            let mut then = self.snapshot();
            if !self.pays_for(self.left_early[at].values().map(|letters| letters.len() + 2).sum()) {
                return;
            }
            // A name that only the rest sets has no other value to be mistaken for.
            then.extend(self.left_early[at].clone());
            self.variables = self.merge(&[self.snapshot(), then], None);
        }
    }

    /// With `assumed`, the first outcome is the likely one.
    fn merge(&self, outcomes: &[Variables], assumed: Option<Doubt>) -> Variables {
        let mut merged = Variables::default();
        for name in outcomes.iter().flat_map(Variables::keys).unique() {
            let versions = outcomes.iter().map(|outcome| outcome.get(name)).collect_vec();
            if !self.pays_for(versions.iter().flatten().map(|letters| letters.len() + 2).sum()) {
                break;
            }
            let (letters, reason) = match assumed {
                _ if versions.iter().all_equal() => (versions[0], None),
                Some(_) => (versions[0], assumed),
                None => self.one_of(&versions),
            };
            let Some(mut letters) = letters.cloned() else { continue };
            // Where one branch only adds to a list of options, what they share is sure.
            let shares =
                |at: &usize| versions.iter().all(|other| other.and_then(|other| other.get(*at)) == letters.get(*at));
            let shared = (0..letters.len()).take_while(shares).count();
            doubt(&mut letters[shared..], reason);
            merged.insert(name.clone(), letters);
        }
        merged
    }

    /// The version that the log confirms, or else the first that is known, and why it may be another.
    fn one_of<'v>(&self, versions: &[Option<&'v Vec<Letter>>]) -> (Option<&'v Vec<Letter>>, Option<Doubt>) {
        let known = versions.iter().flatten().map(|letters| (*letters, text_of(letters)));
        let known = known.filter(|(_, text)| !text.is_empty() && !text.contains(UNKNOWN)).collect_vec();
        let chosen = known.iter().find(|(_, text)| self.known.printed.contains(text)).or(known.first());
        let Some((letters, text)) = chosen else { return (versions.iter().flatten().next().copied(), None) };
        let is_a_twin = |(other, its): &(&Vec<Letter>, String)| its == text && other != letters;
        let reason = if known.iter().any(is_a_twin) {
            Doubt::Branch
        } else if known.iter().any(|(_, other)| other != text) {
            Doubt::Undecided
        } else {
            Doubt::Command
        };
        (Some(letters), Some(reason))
    }

    /// `for` and `while`.
    pub(super) fn repeat(&mut self, store: &mut Store<'_>, source: Source<'_>, node: Node<'_>, depth: usize) {
        let Some(body) = node.child_by_field_name("body") else { return };
        if let Some(name) = node.child_by_field_name("variable") {
            let values = node.children_by_field_name("value", &mut node.walk()).collect_vec();
            let values = values.into_iter().flat_map(|value| self.split(source, value)).collect_vec();
            // Each turn is a launch of its own, and the log may show which one failed.
            if !values.is_empty() && values.len() * self.turns <= MAX_LAUNCHES_OF_A_SWEEP {
                // What is not known may be no words at all.
                let before = values.iter().all(|value| *value == unknown()).then(|| self.snapshot());
                self.for_each(store, source, (source.of(name), values), body, depth);
                return before.into_iter().for_each(|before| self.may_still_be(before));
            }
            self.forget(source.of(name));
        } else if node.kind() == "c_style_for_statement" {
            self.forget_assigned_in(&source.text[node.start_byte()..body.start_byte()]);
        }
        let test = node.child_by_field_name("condition").filter(|_| source.of(node).starts_with("while"));
        for _ in 0..MAX_TURNS {
            match test.and_then(|test| self.test(store, source, test, depth)) {
                Some(true) if source.of(body).contains("shift") || source.of(node).contains("getopts") => {}
                Some(false) => return,
                _ => break,
            }
            self.statement(store, source, body, depth);
            match self.jump.take_if(|jump| matches!(jump, Jump::Break | Jump::Continue)) {
                Some(Jump::Break) => return,
                _ if self.jump.is_some() => return,
                _ => {}
            }
        }
        // The second turn sees what the first one set, so only its commands count.
        let (before, invocations) = (self.snapshot(), self.invocations.len());
        for turn in 0..2 {
            self.invocations.truncate(invocations);
            self.statement(store, source, body, depth);
            self.jump = self.jump.filter(|jump| *jump == Jump::Exit);
            if turn == 0 {
                let changed =
                    self.variables.iter_mut().filter(|(name, now)| before.get(*name).is_some_and(|then| then != *now));
                let changed = changed.map(|(name, _)| name.clone()).collect_vec();
                if changed.is_empty() {
                    break;
                }
                self.may_still_be(before.clone());
            }
        }
        if !test.is_some_and(|test| ["true", ":"].contains(&source.of(test))) {
            self.may_still_be(before);
        }
    }

    /// For a loop that may have had no turn.
    fn may_still_be(&mut self, before: Variables) {
        self.variables = self.merge(&[before, self.snapshot()], None);
    }

    fn for_each(
        &mut self,
        store: &mut Store<'_>,
        source: Source<'_>,
        (name, values): (&str, Vec<Vec<Letter>>),
        body: Node<'_>,
        depth: usize,
    ) {
        let outer = self.turns;
        self.turns *= values.len();
        for value in values {
            self.assign(name, value, Route::None);
            self.statement(store, source, body, depth);
            if self.jump.take_if(|jump| matches!(jump, Jump::Break | Jump::Continue)) == Some(Jump::Break) {
                break;
            }
        }
        self.turns = outer;
    }

    /// A script or a config is there if the project has it. Of any other file only the job's machine knows.
    fn has_file(&mut self, store: &mut Store<'_>, source: Source<'_>, path: Node<'_>) -> Option<bool> {
        let path = text_of(&self.expand(source, path, 0));
        let is_the_projects = (is_launcher(&path) || path.ends_with(".env")) && !path.starts_with(['/', '~']);
        let is_there = is_the_projects.then(|| open_beside(store, &path, source.file).is_some())?;
        if !is_there {
            // A checkout can lack a file that the job's own folder had.
            self.assumed = self.assumed.max(self.known.doubt_of_unset(&path));
        }
        Some(is_there)
    }

    /// `None` where the answer depends on the machine.
    fn test(&mut self, store: &mut Store<'_>, source: Source<'_>, node: Node<'_>, depth: usize) -> Option<bool> {
        if depth > MAX_DEPTH {
            return None;
        }
        let parts = children(node).collect_vec();
        let mut test = |shell: &mut Self, part: &Node<'_>| shell.test(store, source, *part, depth + 1);
        match (node.kind(), &parts[..]) {
            ("test_command" | "parenthesized_expression", [inner]) => test(self, inner),
            ("negated_command" | "unary_expression", [inner]) => test(self, inner).map(|passed| !passed),
            ("unary_expression", [operator, operand]) => match source.of(*operator) {
                "-z" => Some(self.operand(source, *operand)?.is_empty()),
                "-n" => Some(!self.operand(source, *operand)?.is_empty()),
                "-f" | "-e" => self.has_file(store, source, *operand),
                _ => None,
            },
            ("binary_expression" | "list", [left, .., right]) => {
                match source.text[left.end_byte()..right.start_byte()].trim() {
                    "||" | "-o" => either(test(self, left), test(self, right)),
                    "&&" | "-a" => {
                        let failures = [test(self, left), test(self, right)].map(|passed| passed.map(|passed| !passed));
                        either(failures[0], failures[1]).map(|failed| !failed)
                    }
                    operator @ ("<" | ">") => {
                        let (left, right) = (self.operand(source, *left)?, self.operand(source, *right)?);
                        // Only digits are in the same order in every locale. In `[ ]` these two redirect.
                        let is_digits = left.bytes().chain(right.bytes()).all(|byte| byte.is_ascii_digit());
                        let passes = if operator == "<" { left < right } else { left > right };
                        (is_digits && is_in_double_brackets(source, node)).then_some(passes)
                    }
                    operator => compare(&self.operand(source, *left)?, operator, &self.operand(source, *right)?),
                }
            }
            ("string" | "simple_expansion" | "expansion" | "word", _) => Some(!self.operand(source, node)?.is_empty()),
            ("command", [name, letters, variable]) if source.of(*name) == "getopts" => {
                self.next_option(source.of(*letters), source.of(*variable))
            }
            ("command", [name]) if let Ok(passes) = self.operand(source, *name)?.parse() => Some(passes),
            _ => {
                self.statement(store, source, node, depth + 1);
                None
            }
        }
    }

    fn operand(&mut self, source: Source<'_>, node: Node<'_>) -> Option<String> {
        let was_testing = std::mem::replace(&mut self.is_testing, true);
        let letters = self.expand(source, node, 0);
        self.is_testing = was_testing;
        self.assumed = self.assumed.max(doubt_of(&letters));
        Some(text_of(&letters)).filter(|text| !text.contains(UNKNOWN) && doubt_of(&letters) < Some(Doubt::Branch))
    }

    /// One turn of `getopts`. It takes its words off the front, as the `shift` after such a loop does.
    fn next_option(&mut self, known: &str, variable: &str) -> Option<bool> {
        let words = self.positional.as_mut()?;
        let first = words.first().map(|word| text_of(word)).unwrap_or_default();
        let Some(letter) = first.strip_prefix('-').filter(|letter| letter.len() == 1) else { return Some(false) };
        let takes_value = known.contains(&format!("{letter}:")) && words.len() > 1;
        let value = words.drain(..=usize::from(takes_value)).nth(1).unwrap_or_default();
        self.assign(variable, typed(letter), Route::None);
        self.variables.insert("OPTARG".to_owned(), value);
        Some(true)
    }
}

fn is_in_double_brackets(source: Source<'_>, node: Node<'_>) -> bool {
    let mut around = std::iter::successors(Some(node), Node::parent).take(MAX_DEPTH);
    around.find(|node| node.kind() == "test_command").is_some_and(|test| source.of(test).starts_with("[["))
}

fn either(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    if a == Some(true) || b == Some(true) { Some(true) } else { a.and(b) }
}

fn compare(left: &str, operator: &str, right: &str) -> Option<bool> {
    let order = || Some(left.parse::<i64>().ok()?.cmp(&right.parse().ok()?));
    Some(match operator {
        "=" | "==" => matches_pattern(left, right)?,
        "!=" => !matches_pattern(left, right)?,
        "-eq" => order()?.is_eq(),
        "-ne" => order()?.is_ne(),
        "-lt" => order()?.is_lt(),
        "-le" => order()?.is_le(),
        "-gt" => order()?.is_gt(),
        "-ge" => order()?.is_ge(),
        _ => return None,
    })
}

/// For a pattern with a `*` at either end, or none.
fn matches_pattern(text: &str, pattern: &str) -> Option<bool> {
    let middle = pattern.trim_matches('*');
    if middle.contains(['*', '?', '[', '$']) {
        return None;
    }
    Some(match (pattern.starts_with('*'), pattern.ends_with('*')) {
        (true, true) => text.contains(middle),
        (true, false) => text.ends_with(middle),
        (false, true) => text.starts_with(middle),
        (false, false) => text == middle,
    })
}
