//! Marks the values that code which is not followed may have replaced.

use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::destination::target_name;
use super::{Follower, Scope, name_of};
use crate::facts::{Doubt, Site};
use crate::project::values::Held;

/// Whether a function of this name writes into the config that it is called on or given.
pub fn writes_into(name: &str) -> bool {
    ["merge", "update", "setattr", "override", "from_dict", "read_dict"].iter().any(|verb| name.starts_with(verb))
}

impl<'a> Follower<'a, '_> {
    pub(super) fn doubted(&mut self, held: Held, doubt: Option<Doubt>) -> Held {
        if let (Some(table), Some(doubt)) = (held.table(), doubt) {
            self.reader.heap.doubt(table, doubt);
        }
        held.doubted(doubt)
    }

    /// With those nested in them, but for the bodies of functions and classes. Each costs a step.
    pub(super) fn statements_in(&self, body: &'a [Stmt]) -> Vec<&'a Stmt> {
        let mut all = Statements(Vec::new());
        all.visit_body(body);
        self.reader.store.allowance.spend_steps(all.0.len());
        all.0
    }

    /// For statements that are passed over, and may have run.
    pub(super) fn doubt_what_is_set_in(&mut self, body: &'a [Stmt], scope: Scope) {
        let all = self.statements_in(body);
        for statement in all {
            match statement {
                Stmt::Assign(ast::StmtAssign { targets, .. }) => {
                    targets.iter().for_each(|target| self.doubt_target(target, scope))
                }
                Stmt::AugAssign(ast::StmtAugAssign { target, .. })
                | Stmt::AnnAssign(ast::StmtAnnAssign { target, .. }) => {
                    self.doubt_target(target, scope);
                }
                Stmt::Expr(statement) if let Expr::Call(call) = &*statement.value => self.doubt_call(call, scope),
                Stmt::Import(ast::StmtImport { names, .. }) | Stmt::ImportFrom(ast::StmtImportFrom { names, .. }) => {
                    names
                        .iter()
                        .for_each(|alias| self.doubt_entry(scope.table, alias.asname.as_ref().unwrap_or(&alias.name)));
                }
                Stmt::Return(ast::StmtReturn { value: Some(_), .. }) => self.may_have_returned = true,
                _ => {}
            }
        }
    }

    /// An earlier turn of a loop may have got as far as any line that gives a name another number.
    pub(super) fn doubt_numbers_set_in(&mut self, body: &'a [Stmt], scope: Scope) {
        let all = self.statements_in(body);
        let assignments = all.into_iter().filter_map(Stmt::as_assign_stmt);
        let of_numbers = assignments.filter(|assignment| assignment.value.is_number_literal_expr());
        for name in of_numbers.flat_map(|assignment| &assignment.targets).filter_map(Expr::as_name_expr) {
            self.doubt_entry(scope.table, &name.id);
        }
    }

    pub(super) fn note_that_it_did_not_run(&mut self, body: &'a [Stmt], scope: Scope) {
        let all = self.statements_in(body);
        let targets = all.into_iter().filter_map(Stmt::as_assign_stmt).flat_map(|assignment| &assignment.targets);
        self.followed.extend(targets.map(|target| Site { file: scope.file, range: target.range().into() }));
    }

    fn doubt_target(&mut self, target: &'a Expr, scope: Scope) {
        let owner = match target {
            Expr::Attribute(ast::ExprAttribute { value, .. }) | Expr::Subscript(ast::ExprSubscript { value, .. }) => {
                self.expression(value, scope).table()
            }
            Expr::Tuple(targets) => return targets.iter().for_each(|target| self.doubt_target(target, scope)),
            _ => Some(scope.table),
        };
        let Some(owner) = owner else { return };
        match target_name(target) {
            "" => self.reader.heap.doubt(owner, Doubt::Branch),
            name => self.doubt_entry(owner, name),
        }
    }

    pub(super) fn doubt_entry(&mut self, table: usize, name: &str) {
        if let Some(old) = self.reader.heap.get(table, name).cloned() {
            let old = self.imported(old);
            let old = self.doubted(old, Some(Doubt::Branch));
            self.reader.heap.set(table, name, old);
        }
    }

    fn doubt_call(&mut self, call: &'a ast::ExprCall, scope: Scope) {
        let name = name_of(&call.func);
        let is_own = matches!(self.reader.heap.get(scope.table, name), Some(Held::Function(..) | Held::Import(_)));
        if name == "exec" {
            self.reader.heap.doubt(scope.table, Doubt::Overwritten);
        } else if is_own || writes_into(name) {
            let receiver = call.func.as_attribute_expr().map(|method| &*method.value);
            for given in receiver.into_iter().chain(&call.arguments.args).filter(|given| !given.is_call_expr()) {
                let table = self.expression(given, scope).table();
                table.into_iter().for_each(|table| self.reader.heap.doubt(table, Doubt::Branch));
            }
        }
    }
}

struct Statements<'a>(Vec<&'a Stmt>);

impl<'a> StatementVisitor<'a> for Statements<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        if !statement.is_function_def_stmt() && !statement.is_class_def_stmt() {
            self.0.push(statement);
            walk_stmt(self, statement);
        }
    }
}
