//! Statements: assignments, definitions, imports and branches.

use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::loops::Jump;
use super::{Follower, Function, Scope, name_of};
use crate::catalog::calls::{Call, Does};
use crate::facts::{Doubt, Site, Style, Value};
use crate::project::values::Held;

impl<'a> Follower<'a, '_> {
    pub(super) fn block(&mut self, statements: &'a [Stmt], scope: Scope) {
        for (index, statement) in statements.iter().enumerate() {
            if (self.returned.is_some() && !self.is_unsure) || self.jump.is_some() {
                if self.is_return_unsure {
                    self.doubt_what_is_set_in(&statements[index..], scope);
                }
                return;
            }
            self.deeper(|this| this.statement(statement, scope));
        }
    }

    fn statement(&mut self, statement: &'a Stmt, scope: Scope) {
        match statement {
            Stmt::FunctionDef(definition) => self.define(definition, scope, scope.table),
            Stmt::ClassDef(class) => self.define_class(class, scope),
            Stmt::Import(import) => import.names.iter().for_each(|alias| self.import(alias, None, scope)),
            Stmt::ImportFrom(import) => {
                let module =
                    self.absolute(scope.file, import.level, import.module.as_ref().map(ast::Identifier::as_str));
                import.names.iter().for_each(|alias| self.import(alias, Some(&module), scope));
            }
            Stmt::If(branch) => self.branch(branch, scope),
            Stmt::For(each) => self.for_each(each, self.holds_a_frame(statement, scope.file), scope),
            Stmt::While(repeat) => self.repeat(repeat, scope),
            Stmt::Continue(_) | Stmt::Break(_) if self.is_unsure => {
                self.may_have_jumped = true;
                self.unsure_jumps += 1;
            }
            Stmt::Continue(_) => self.jump = Some(Jump::Continue),
            Stmt::Break(_) => self.jump = Some(Jump::Break),
            Stmt::Try(attempt) => self.attempt(attempt, scope),
            Stmt::Match(choice) => choice.cases.iter().for_each(|case| self.doubt_what_is_set_in(&case.body, scope)),
            Stmt::With(with) => self.with(with, scope),
            _ => {
                let frame = self.frames_in(statement, scope.file).position(|is_here| is_here);
                self.stack.push(frame);
                self.simple(statement, scope);
                // What the job would have read after its failure is for another phase.
                self.has_failed |= self.is_on_the_way() && self.is_innermost(statement, scope.file);
                self.stack.pop();
            }
        }
    }

    /// Whether every call that is under way is one of the failure's frames. Hydra leaves out those above `main`.
    fn is_on_the_way(&self) -> bool {
        let is_cut = self.frames.first().is_some_and(|top| top.function != "<module>");
        let top = self.stack.iter().position(|frame| is_cut && *frame == Some(0));
        self.stack[top.unwrap_or(0)..].iter().all(Option::is_some)
    }

    fn frames_in(&self, statement: &Stmt, file: usize) -> impl Iterator<Item = bool> {
        let (start, end): (usize, usize) = (statement.start().into(), statement.end().into());
        self.frames.iter().map(move |place| {
            place.file == file && place.line.as_ref().is_some_and(|line| line.start < end && start <= line.end)
        })
    }

    fn holds_a_frame(&self, statement: &Stmt, file: usize) -> bool {
        self.frames_in(statement, file).any(|is_here| is_here)
    }

    pub(super) fn has_a_frame_in(&self, body: &[Stmt], scope: Scope) -> bool {
        body.iter().any(|statement| self.holds_a_frame(statement, scope.file))
    }

    /// Whether no function that a later frame is in is still to be entered.
    fn is_innermost(&self, statement: &Stmt, file: usize) -> bool {
        let later = self.frames_in(statement, file).zip(self.frames).skip_while(|(is_here, _)| !is_here).skip(1);
        let is_waiting = |name: &str| {
            let function = self.modules.values().filter_map(|module| self.reader.heap.get(*module, name));
            { function }.any(|held| matches!(held, Held::Function(own, _) if self.functions[*own].calls == 0))
        };
        !{ later }.any(|(_, place)| is_waiting(&place.function))
    }

    fn simple(&mut self, statement: &'a Stmt, scope: Scope) {
        match statement {
            Stmt::Assign(assignment) if self.is_an_unused_config(assignment, scope) => {}
            Stmt::Assign(ast::StmtAssign { targets, value, .. }) => {
                let held = self.in_role_of(targets.first().map_or("", name_of), |this| this.expression(value, scope));
                targets.iter().for_each(|target| self.assign(target, held.clone(), scope));
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value, annotation, .. }) => {
                // A field with no default is filled with an instance of its class.
                let held = match value {
                    Some(value) => self.expression(value, scope),
                    None => Some(self.expression(annotation, scope))
                        .filter(|held| matches!(held, Held::Class(_)))
                        .unwrap_or_default(),
                };
                self.assign(target, held, scope);
            }
            Stmt::AugAssign(ast::StmtAugAssign { target, value, .. }) => {
                self.expression(value, scope);
                self.expression(target, scope);
                self.assign(target, Held::Unknown, scope);
            }
            Stmt::Return(ast::StmtReturn { value, .. }) => {
                let held = value.as_ref().map(|value| self.expression(value, scope)).unwrap_or_default();
                self.may_have_returned |= value.is_some() && self.is_conditional;
                self.returned.get_or_insert(held);
            }
            Stmt::Expr(statement) => drop(self.expression(&statement.value, scope)),
            _ => {}
        }
    }

    /// Where a test is unknown, every branch is read, and none overwrites a value that is known.
    fn branch(&mut self, branch: &'a ast::StmtIf, scope: Scope) {
        let others = branch.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body[..]));
        let clauses: Vec<_> = [(Some(&*branch.test), &branch.body[..])].into_iter().chain(others).collect();
        let (was_unsure, was_conditional) = (self.is_unsure, self.is_conditional);
        // The failure's own frames show which branch was taken.
        let taken = clauses.iter().position(|(_, body)| self.has_a_frame_in(body, scope));
        let (mut is_decided, mut is_open, mut passed_over) = (false, false, Vec::new());
        for (index, (test, body)) in clauses.into_iter().enumerate() {
            let tested = test.filter(|_| !is_decided).map(|test| self.expression(test, scope));
            let is_true = match (taken, &tested) {
                _ if is_decided => Some(false),
                (Some(taken), _) => Some(index == taken),
                (None, Some(tested)) => super::expressions::truth(tested),
                (None, None) => Some(true),
            };
            is_open |= taken.is_none() && (is_true.is_none() || tested.is_some_and(|tested| tested.doubt().is_some()));
            self.is_unsure |= is_true.is_none();
            self.is_conditional = was_conditional || is_open;
            if is_true == Some(false) {
                if is_open { passed_over.push(body) } else { self.note_that_it_did_not_run(body, scope) }
            } else {
                self.block(body, scope);
            }
            is_decided |= is_true == Some(true);
        }
        passed_over.into_iter().for_each(|body| self.doubt_what_is_set_in(body, scope));
        // What follows a `continue` that may have run, in a loop that copies, may have been passed over.
        self.is_conditional =
            was_conditional || (std::mem::take(&mut self.may_have_jumped) && self.reader.uses.is_copying);
        // An early return that may not have happened does not end the function.
        if self.is_unsure && !was_unsure && self.returned.as_ref().and_then(Held::table).is_none() {
            self.returned = None;
        }
        self.is_unsure = was_unsure;
    }

    /// `lora = LoraConfig(...)`, in a script whose line that passed it on is gone. Another module's may be imported.
    fn is_an_unused_config(&self, assignment: &ast::StmtAssign, scope: Scope) -> bool {
        let ([Expr::Name(name)], Expr::Call(call)) = (&assignment.targets[..], &*assignment.value) else {
            return false;
        };
        let is_the_script = self.bodies.first().is_some_and(|(file, _)| *file == scope.file);
        if !is_the_script || !["LoraConfig", "BitsAndBytesConfig"].contains(&name_of(&call.func)) {
            return false;
        }
        let text = self.reader.store.text(scope.file);
        let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let words = code.flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
        self.reader.store.allowance.spend(text.len() / 16)
            && words.filter(|word| *word == name.id.as_str()).count() == 1
    }

    pub(super) fn assign(&mut self, target: &'a Expr, held: Held, scope: Scope) {
        let (table, key) = match target {
            Expr::Name(name) => (Some(scope.table), name.id.to_string()),
            Expr::Attribute(attribute) => {
                (self.expression(&attribute.value, scope).table(), attribute.attr.to_string())
            }
            Expr::Subscript(subscript) => {
                let key = self.expression(&subscript.slice, scope).text().unwrap_or_default().to_owned();
                match self.expression(&subscript.value, scope) {
                    Held::Outside(name) if &*name == "os.environ" => return drop(self.set_variable(&key, held)),
                    owner => (owner.table(), key),
                }
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                for (index, target) in elts.iter().enumerate() {
                    let items = if let Held::List(items) = &held { &items[..] } else { &[] };
                    let item = match elts.iter().position(Expr::is_starred_expr) {
                        Some(star) if index == star => items
                            .get(star..(items.len() + star + 1).saturating_sub(elts.len()))
                            .map(|rest| Held::list(rest.to_vec())),
                        Some(star) if index > star => {
                            (items.len() + index).checked_sub(elts.len()).and_then(|at| items.get(at)).cloned()
                        }
                        _ => items.get(index).cloned(),
                    };
                    let target = target.as_starred_expr().map_or(target, |starred| &starred.value);
                    self.deeper(|this| this.assign(target, item.unwrap_or_default(), scope));
                }
                return;
            }
            _ => return,
        };
        match table {
            Some(table) if key.is_empty() => self.reader.heap.doubt(table, Doubt::Overwritten),
            Some(table) => {
                self.followed.insert(Site { file: scope.file, range: target.range().into() });
                self.store(table, &key, held);
            }
            None => self.reader.uses.of_name(&key, &held.named(&key, Style::Keyword)),
        }
    }

    pub(super) fn store(&mut self, table: usize, key: &str, held: Held) {
        // A loop's own variables are no names for what it copies.
        let is_a_variable = self.reader.uses.is_copying
            && key.len() <= "value".len()
            && self.reader.heap.get(table, "__name__").is_some();
        let held = if is_a_variable { held } else { held.named(key, Style::Keyword) };
        self.note_change(table, key);
        let old = self.reader.heap.get(table, key).cloned();
        // A name that only this branch binds has no other value to be mistaken for.
        let held = self.doubted(held, (self.is_conditional && old.is_some()).then_some(Doubt::Branch));
        match old {
            Some(old) if self.is_unsure && old.value().is_some_and(|value| *value != Value::Unset) => {
                self.reader.heap.set(table, key, self.one_of(old, held));
            }
            Some(old) if self.is_unsure && old.table().is_some() => self.doubt_entry(table, key),
            _ => self.reader.heap.set(table, key, held),
        }
    }

    /// Of two values that the job may have had, the one that the log confirms, or else the first.
    pub(super) fn one_of(&self, first: Held, second: Held) -> Held {
        let is_printed =
            |held: &Held| held.value().is_some_and(|value| self.reader.known.printed.contains(&value.to_string()));
        match first.value().zip(second.value()) {
            Some((a, b)) if a == b => first.doubted(Some(Doubt::Branch)),
            Some(_) if is_printed(&second) && !is_printed(&first) => second.doubted(Some(Doubt::Undecided)),
            Some(_) => first.doubted(Some(Doubt::Undecided)),
            None => first.doubted(Some(Doubt::Branch)),
        }
    }

    fn import(&mut self, alias: &ast::Alias, module: Option<&str>, scope: Scope) {
        let name = alias.name.as_str();
        let (bound, dotted) = match (module, &alias.asname) {
            (Some(module), _) if name == "*" => {
                let entries =
                    self.imported(Held::Import(module.into())).table().map(|module| self.reader.heap.entries(module));
                let public = entries.into_iter().flatten().filter(|(key, _)| !key.starts_with('_'));
                return public.for_each(|(key, held)| self.reader.heap.set(scope.table, &key, held));
            }
            (Some(module), own) => {
                (own.as_deref().unwrap_or(name), format!("{module}.{name}").trim_start_matches('.').to_owned())
            }
            (None, Some(own)) => (own.as_str(), name.to_owned()),
            (None, None) => name.split('.').next().map(|top| (top, top.to_owned())).unwrap_or_default(),
        };
        // `if large: from big import SIZE`
        let may_be_replaced = self.is_conditional && self.reader.heap.get(scope.table, bound).is_some();
        // `import a.b` binds `a`, and runs both.
        let whole = if module.is_none() { name } else { &dotted };
        self.imports.insert(whole.into());
        let held = Held::Import(dotted.into());
        let held = if may_be_replaced || (self.is_conditional && !self.is_unsure) { self.imported(held) } else { held };
        let held = self.doubted(held, self.is_conditional.then_some(Doubt::Branch));
        self.reader.heap.set(scope.table, bound, held);
    }

    /// `scope` is what its body sees, and `table` is where its name goes.
    fn define(&mut self, definition: &'a ast::StmtFunctionDef, scope: Scope, table: usize) {
        let function = self.functions.len();
        self.functions.push(Function {
            definition,
            scope,
            class: Some(table).filter(|own| *own != scope.table),
            calls: 0,
        });
        self.reader.heap.set(table, &definition.name, Held::Function(function, None));
        self.run_if_sacred_config(function, definition, scope);
        if table == scope.table {
            self.decorate(&definition.decorator_list, &Held::Function(function, None), scope);
        }
    }

    fn define_class(&mut self, class: &'a ast::StmtClassDef, scope: Scope) {
        let table = self.reader.heap.table(Some(scope.table));
        for statement in &class.body {
            match statement {
                Stmt::FunctionDef(definition) => self.define(definition, scope, table),
                _ => self.block(std::slice::from_ref(statement), Scope { table, ..scope }),
            }
        }
        let bases: Vec<_> = class.bases().iter().map(|base| self.expression(base, scope)).collect();
        self.reader.heap.set_parent(table, bases.iter().find_map(Held::table));
        self.reader.heap.set(table, "__qualname__", Value::Text(class.name.to_string()).into());
        for base in &bases {
            let Held::Outside(name) = base else { continue };
            let is_a_dict = Call::named(name).is_some_and(|call| call.does == Some(Does::MakeTable));
            self.reader.heap.set(table, if is_a_dict { "__is_a_dict" } else { "__has_unseen_base" }, Held::Unknown);
        }
        self.reader.heap.set(scope.table, &class.name, Held::Class(table));
        self.decorate(&class.decorator_list, &Held::Class(table), scope);
    }
}
