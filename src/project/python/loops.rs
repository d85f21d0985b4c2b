//! Loops and comprehensions. One that copies a config is run for each of its entries, and any other once.

use ruff_python_ast::{self as ast, Expr, Stmt};

use super::expressions::truth;
use super::{Follower, Scope};
use crate::facts::{Doubt, Value};
use crate::project::values::Held;

const MAX_TURNS: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Jump {
    Continue,
    Break,
}

impl<'a> Follower<'a, '_> {
    pub(super) fn for_each(&mut self, each: &'a ast::StmtFor, holds_a_frame: bool, scope: Scope) {
        let over = self.expression(&each.iter, scope);
        let items = self.turns(&over);
        let outer = (self.reader.uses.is_copying, self.is_conditional);
        let has_a_turn = items.as_ref().is_some_and(|items| !items.is_empty());
        let is_where_it_failed = holds_a_frame && !self.has_a_frame_in(&each.orelse, scope);
        let jumps = self.unsure_jumps;
        match items {
            Some(items) if items.len() == 1 || !(holds_a_frame || is_a_sweep(&items)) => {
                self.reader.uses.is_copying |= items.len() > 1;
                self.unless_sure(|this| {
                    for item in items {
                        this.assign(&each.target, item, scope);
                        this.block(&each.body, scope);
                        this.is_conditional = outer.1;
                        if this.jump.take() == Some(Jump::Break) {
                            break;
                        }
                    }
                    // A loop that copies has doubted what follows a jump already.
                    is_where_it_failed || this.unsure_jumps == jumps || this.reader.uses.is_copying
                });
                // Entries that were not seen would have been copied too.
                if self.may_have_more(&over) {
                    self.doubt_what_is_set_in(&each.body, scope);
                }
            }
            _ => {
                self.assign(&each.target, Held::Unknown, scope);
                self.any_turn(&each.body, has_a_turn, is_where_it_failed, scope);
            }
        }
        (self.reader.uses.is_copying, self.is_conditional) = outer;
        (self.jump, self.unsure_jumps) = (None, jumps);
        self.after_loop(&each.body, &each.orelse, scope);
    }

    pub(super) fn repeat(&mut self, repeat: &'a ast::StmtWhile, scope: Scope) {
        // Any other test may change from turn to turn.
        let passes = if repeat.test.is_literal_expr() { truth(&self.expression(&repeat.test, scope)) } else { None };
        let outer = (self.is_conditional, self.unsure_jumps);
        if passes == Some(false) {
            self.note_that_it_did_not_run(&repeat.body, scope);
        } else {
            self.any_turn(&repeat.body, passes == Some(true), self.has_a_frame_in(&repeat.body, scope), scope);
        }
        (self.is_conditional, self.unsure_jumps) = outer;
        self.jump = None;
        self.after_loop(&repeat.body, &repeat.orelse, scope);
    }

    /// Runs a loop's body once, for a turn that may be the first or a later one.
    fn any_turn(&mut self, body: &'a [Stmt], has_a_turn: bool, is_where_it_failed: bool, scope: Scope) {
        let jumps = self.unsure_jumps;
        self.doubt_numbers_set_in(body, scope);
        self.unless_sure(|this| {
            this.block(body, scope);
            is_where_it_failed || (has_a_turn && this.unsure_jumps == jumps)
        });
    }

    /// A loop's `else` runs unless a `break` did.
    fn after_loop(&mut self, body: &'a [Stmt], orelse: &'a [Stmt], scope: Scope) {
        if orelse.is_empty() {
            return;
        }
        let all = self.statements_in(body);
        let is_sure = self.has_a_frame_in(orelse, scope) || !all.into_iter().any(Stmt::is_break_stmt);
        self.unless_sure(|this| {
            this.block(orelse, scope);
            is_sure
        });
    }

    fn may_have_more(&self, over: &Held) -> bool {
        over.table().is_some_and(|table| self.reader.heap.doubt_of(table) >= Some(Doubt::Branch))
    }

    /// What a loop over this goes through: a list's items, or a dict's keys.
    fn turns(&self, over: &Held) -> Option<Vec<Held>> {
        let items = match over {
            Held::List(items) => items.to_vec(),
            Held::Table(table) if self.reader.heap.get(*table, "__class__").is_none() => {
                let keys = self.reader.heap.entries(*table).into_iter().map(|(key, _)| key);
                keys.filter(|key| !key.starts_with("__")).map(|key| Value::Text(key).into()).collect()
            }
            _ => return None,
        };
        // An empty list may have been filled by `append`, which is not followed.
        (items.len() <= MAX_TURNS && (!items.is_empty() || self.arguments.is_whole())).then_some(items)
    }

    /// `[item for … in … if …]`. Over what is not known it stands for one item, such as a layer.
    pub(super) fn list_of_each(&mut self, item: &'a Expr, loops: &'a [ast::Comprehension], scope: Scope) -> Held {
        let scope = Scope { table: self.reader.heap.table(Some(scope.table)), ..scope };
        let over = loops.first().map(|first| self.expression(&first.iter, scope)).unwrap_or_default();
        let (Some(turns), [only]) = (self.turns(&over).filter(|turns| !is_a_sweep(turns)), loops) else {
            loops.iter().for_each(|each| self.assign(&each.target, Held::Unknown, scope));
            return Some(self.expression(item, scope)).filter(|held| held.table().is_some()).unwrap_or_default();
        };
        let mut items = Vec::new();
        for turn in turns {
            self.assign(&only.target, turn, scope);
            let tests: Option<Vec<_>> = only.ifs.iter().map(|test| truth(&self.expression(test, scope))).collect();
            match tests {
                Some(tests) if tests.contains(&false) => {}
                Some(_) => items.push(self.expression(item, scope)),
                None => return Held::Unknown,
            }
        }
        Held::list(items)
    }

    /// `{key: value for … in … if …}`.
    pub(super) fn dict_of_each(
        &mut self,
        key: &'a Expr,
        value: &'a Expr,
        loops: &'a [ast::Comprehension],
        scope: Scope,
    ) -> Held {
        let [only] = loops else { return Held::Unknown };
        let over = self.expression(&only.iter, scope);
        let Some(items) = self.turns(&over) else { return Held::Unknown };
        let scope = Scope { table: self.reader.heap.table(Some(scope.table)), ..scope };
        let table = self.reader.heap.table(None);
        let was_copying = std::mem::replace(&mut self.reader.uses.is_copying, true);
        let mut left_out = None;
        for item in items {
            self.assign(&only.target, item, scope);
            let tests: Vec<_> = only.ifs.iter().map(|test| self.expression(test, scope)).collect();
            if tests.iter().any(|test| truth(test) == Some(false)) {
                left_out = left_out.max(tests.iter().filter_map(Held::doubt).max());
                continue;
            }
            let (key, held) = (self.expression(key, scope), self.expression(value, scope));
            let doubt = tests.iter().any(|test| truth(test).is_none()).then_some(Doubt::Branch);
            key.text().into_iter().for_each(|key| self.reader.heap.set(table, key, held.clone().doubted(doubt)));
        }
        self.reader.uses.is_copying = was_copying;
        self.doubted(Held::Table(table), left_out)
    }
}

/// Which turn of a sweep over numbers or configs gave the failure its value is not known.
fn is_a_sweep(items: &[Held]) -> bool {
    items.iter().any(|item| item.value().is_some_and(|value| value.number().is_some()))
}
