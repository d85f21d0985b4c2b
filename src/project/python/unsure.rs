//! Bodies that may not have run to their end: a loop's, whose turns are not known, and one whose errors are caught.
//!
//! What such a body both sets and uses is sure. Only the code after it may have had the value from before it.

use fnv::FnvHashSet;
use ruff_python_ast::{self as ast, Expr, Stmt};

use super::{Follower, Scope, name_of};
use crate::facts::{Doubt, Value};
use crate::project::values::Held;

/// An entry that such a body set.
#[derive(Clone)]
pub struct Change {
    table: usize,
    key: String,
    old: Option<Held>,
    /// How many statements were running.
    depth: usize,
}

impl<'a> Follower<'a, '_> {
    pub(super) fn attempt(&mut self, attempt: &'a ast::StmtTry, scope: Scope) {
        let handlers = || attempt.handlers.iter().map(|ast::ExceptHandler::ExceptHandler(handler)| &handler.body);
        let is_sure = handlers().all(|body| ends_the_job(body))
            || [&attempt.body, &attempt.orelse].into_iter().any(|body| self.has_a_frame_in(body, scope));
        self.unless_sure(|this| {
            this.block(&attempt.body, scope);
            is_sure
        });
        for body in handlers().chain([&attempt.orelse, &attempt.finalbody]) {
            self.doubt_what_is_set_in(body, scope);
        }
    }

    pub(super) fn with(&mut self, with: &'a ast::StmtWith, scope: Scope) {
        for item in &with.items {
            let held = self.expression(&item.context_expr, scope);
            item.optional_vars.iter().for_each(|target| self.assign(target, held.clone(), scope));
        }
        if with.items.iter().all(|item| name_of(&item.context_expr) != "suppress") {
            return self.block(&with.body, scope);
        }
        self.unless_sure(|this| {
            this.block(&with.body, scope);
            this.has_a_frame_in(&with.body, scope)
        });
    }

    /// Runs a body, which says whether it surely ran whole. If not, what it replaced is doubted from here on.
    pub(super) fn unless_sure(&mut self, body: impl FnOnce(&mut Self) -> bool) {
        let is_outermost = self.changes.is_none();
        let start = self.changes.get_or_insert_default().len();
        let first_new_table = self.reader.heap.table(None);
        let is_sure = body(self);
        let changes = match &self.changes {
            Some(changes) if !is_sure => changes[start..].to_vec(),
            _ => Vec::new(),
        };
        if is_outermost {
            self.changes = None;
        }
        self.is_return_unsure |= !is_sure && self.returned.is_some();
        if !self.reader.store.allowance.spend_steps(changes.len()) {
            return;
        }
        let mut seen = FnvHashSet::default();
        for change in &changes {
            // What a call builds is given back whole, or not at all.
            let is_inside_a_call = change.table > first_new_table && change.depth > self.stack.len() + 1;
            let is_first = seen.insert((change.table, change.key.as_str()));
            if !is_inside_a_call && (is_first || change.old.as_ref().is_some_and(|old| old.value().is_some())) {
                self.doubt_change(change, first_new_table);
            }
        }
    }

    fn doubt_change(&mut self, Change { table, key, old, .. }: &Change, first_new_table: usize) {
        let heap = &self.reader.heap;
        let Some(new) = heap.get(*table, key).cloned() else { return };
        let is_set = |held: &Held| held.value().is_some_and(|value| *value != Value::Unset);
        let is_a_placeholder = |held: &Held| match held {
            Held::Table(table) => heap.entries(*table).is_empty(),
            other => other.value() == Some(&Value::Unset),
        };
        let is_a_dict = heap.parent(*table).is_none() && heap.get(*table, "__file__").is_none();
        let held = match old {
            Some(old) if is_set(old) && is_set(&new) => self.one_of(new, old.clone()),
            Some(old) if new.table().is_some() && (is_a_placeholder(old) || old.table() == new.table()) => return,
            Some(_) => self.doubted(new, Some(Doubt::Branch)),
            // A name that is not bound cannot be read, but a key that is missing may have a default.
            None if is_a_dict && *table < first_new_table => new.doubted(Some(Doubt::Branch)),
            None => return,
        };
        self.reader.heap.set(*table, key, held);
    }

    /// To be called before an entry is set.
    pub(super) fn note_change(&mut self, table: usize, key: &str) {
        if let Some(changes) = &mut self.changes
            && self.reader.store.allowance.spend(size_of::<Change>() + key.len())
        {
            let old = self.reader.heap.get(table, key).cloned();
            changes.push(Change { table, key: key.to_owned(), old, depth: self.stack.len() });
        }
    }

    /// To be called before one table is laid over another.
    pub(super) fn note_merge(&mut self, base: usize, over: usize) {
        if self.changes.is_none() {
            return;
        }
        for (path, _) in self.reader.heap.leaves(over).0 {
            let (owner, key) = match path.rsplit_once('.') {
                Some((section, key)) => (self.reader.heap.at_path(base, section).and_then(|held| held.table()), key),
                None => (Some(base), path.as_str()),
            };
            if let Some(owner) = owner.filter(|owner| self.reader.heap.get(*owner, key).is_some()) {
                self.note_change(owner, key);
            }
        }
    }
}

/// A job that went on did not go through such a handler.
fn ends_the_job(handler: &[Stmt]) -> bool {
    match handler.last() {
        Some(Stmt::Raise(_)) => true,
        Some(Stmt::Expr(last)) if let Expr::Call(call) = &*last.value => {
            ["exit", "_exit", "quit"].contains(&name_of(&call.func))
        }
        _ => false,
    }
}
