//! Calls: into the project's own functions and classes, or out to a library.

use ruff_python_ast::{self as ast, Expr};
use ruff_text_size::Ranged;

use super::doubts::writes_into;
use super::name_of;
use super::{Follower, Scope};
use crate::facts::{Doubt, Opening, Site, Style};
use crate::project::values::Held;

/// A layer's constructor runs for every layer, and says nothing new after the first few.
const MAX_CALLS_OF_ONE: usize = 6;
/// What a trainer calls on the objects that it is given.
const HOOKS: [&str; 5] = ["setup", "train_dataloader", "val_dataloader", "configure_optimizers", "training_step"];
const PRINTERS: [&str; 8] = ["print", "pprint", "info", "debug", "warning", "echo", "log", "write"];

#[derive(Default)]
pub(super) struct Given {
    pub positional: Vec<Held>,
    pub keywords: Vec<(String, Held)>,
    /// Why the call may have had more arguments, which would replace their defaults.
    pub doubt: Option<Doubt>,
}

impl Given {
    /// For a call that a library makes.
    pub fn unknown() -> Self {
        Self { doubt: Some(Doubt::Overwritten), ..Self::default() }
    }

    pub fn keyword(&self, name: &str) -> Option<&Held> {
        self.keywords.iter().rfind(|(own, _)| own == name).map(|(_, held)| held)
    }

    /// An argument that can be given either way.
    pub fn get(&self, index: usize, name: &str) -> Held {
        self.positional.get(index).or_else(|| self.keyword(name)).cloned().unwrap_or_default()
    }
}

impl<'a> Follower<'a, '_> {
    pub(super) fn call(&mut self, call: &'a ast::ExprCall, scope: Scope) -> Held {
        let name = name_of(&call.func);
        if PRINTERS.contains(&name) {
            return Held::Unknown;
        }
        let (receiver, callee) = match &*call.func {
            Expr::Attribute(attribute) => {
                let receiver = self.expression(&attribute.value, scope);
                (receiver.clone(), self.member(receiver, name).unwrap_or_default())
            }
            function => (Held::Unknown, self.expression(function, scope)),
        };
        // `DataLoader(val_set, ...)` is for evaluation, whatever its result is called.
        let role = format!("{name}.{}", call.arguments.args.first().map_or("", name_of));
        let given = self.in_role_of(&role, |this| this.given(call, scope));
        match callee {
            Held::Function(function, _) => {
                let is_module = |table: &usize| self.reader.heap.get(*table, "__file__").is_some();
                self.call_function(function, receiver.table().filter(|table| !is_module(table)), given)
            }
            Held::Class(class) => self.instantiate(class, given),
            callee => self.library(name, &receiver, &callee, &given, scope).unwrap_or_else(|| {
                let written = match name {
                    "exec" => Some(scope.table),
                    _ if writes_into(name) => receiver.table().or(given.get(0, "").table()),
                    _ => None,
                };
                written.into_iter().for_each(|table| self.reader.heap.doubt(table, Doubt::Overwritten));
                self.in_role_of(&role, |this| this.call_outside(call, &callee, given, scope))
            }),
        }
    }

    pub(super) fn given(&mut self, call: &'a ast::ExprCall, scope: Scope) -> Given {
        let positional = call.arguments.args.iter().map(|argument| self.expression(argument, scope)).collect();
        let mut keywords = Vec::new();
        let mut doubt = call.arguments.args.iter().any(Expr::is_starred_expr).then_some(Doubt::Overwritten);
        for keyword in &call.arguments.keywords {
            let name = keyword.arg.as_deref();
            let held = self.in_role_of(name.unwrap_or_default(), |this| this.expression(&keyword.value, scope));
            match (name, held.table()) {
                (Some(name), _) => keywords
                    .push((name.to_owned(), if name == "default" { held } else { held.named(name, Style::Keyword) })),
                (None, Some(table)) => {
                    keywords.extend(self.reader.heap.entries(table));
                    doubt = doubt.max(self.reader.heap.doubt_of(table));
                }
                (None, None) => doubt = Some(Doubt::Overwritten),
            }
        }
        Given { positional, keywords, doubt }
    }

    pub(super) fn call_function(&mut self, function: usize, receiver: Option<usize>, mut given: Given) -> Held {
        self.functions[function].calls += 1;
        let super::Function { definition, scope: outer, calls } = self.functions[function];
        if calls > MAX_CALLS_OF_ONE {
            return Held::Unknown;
        }
        let is_static = definition.decorator_list.iter().any(|own| name_of(&own.expression) == "staticmethod");
        given.positional.splice(0..0, receiver.filter(|_| !is_static).map(Held::Table));
        self.fill_from_decorators(definition, outer, &mut given);
        let scope = Scope { table: self.reader.heap.table(Some(outer.table)), ..outer };
        let parameters = &definition.parameters;
        if !self.reader.store.allowance.spend(8 * parameters.len().saturating_mul(given.keywords.len())) {
            return Held::Unknown;
        }
        for (index, parameter) in parameters.iter_non_variadic_params().enumerate() {
            let name = parameter.name().as_str();
            let default = |this: &mut Self| {
                parameter.default().map(|default| this.expression(default, outer).doubted(given.doubt))
            };
            let held = given.positional.get(index).or_else(|| given.keyword(name)).cloned().or_else(|| default(self));
            self.reader.heap.set(scope.table, name, held.unwrap_or_default().named(name, Style::Keyword));
        }
        if let Some(rest) = &parameters.kwarg {
            given.keywords.retain(|(name, _)| !parameters.includes(name));
            let table = self.table_of(&given);
            self.reader.heap.set(scope.table, &rest.name, table);
        }
        let before = (self.returned.take(), std::mem::take(&mut self.is_unsure));
        let outer_may_have_returned = std::mem::take(&mut self.may_have_returned);
        self.in_role_of(&definition.name, |this| this.block(&definition.body, scope));
        self.is_unsure = before.1;
        let returned = std::mem::replace(&mut self.returned, before.0).unwrap_or_default();
        let is_one_of_several = std::mem::replace(&mut self.may_have_returned, outer_may_have_returned);
        self.doubted(returned, is_one_of_several.then_some(Doubt::Branch))
    }

    /// A class with no `__init__` of its own is taken for a dataclass.
    pub(super) fn instantiate(&mut self, class: usize, given: Given) -> Held {
        let instance = self.reader.heap.table(Some(class));
        if let Some(Held::Function(function, _)) = self.reader.heap.get(class, "__init__").cloned() {
            self.call_function(function, Some(instance), given);
            return Held::Table(instance);
        }
        let fields =
            self.reader.heap.entries(class).into_iter().filter(|(_, held)| !matches!(held, Held::Function(..)));
        for (index, (name, default)) in fields.enumerate() {
            let held = match (given.positional.get(index), default) {
                (Some(held), _) => held.clone().named(&name, Style::Keyword),
                (None, Held::Class(inner)) => self.deeper(|this| this.instantiate(inner, Given::default())),
                (None, default) => default.doubted(given.doubt),
            };
            self.reader.heap.set(instance, &name, held);
        }
        given.keywords.into_iter().for_each(|(name, held)| self.reader.heap.set(instance, &name, held));
        self.fill_from_environment(instance);
        self.configs.push(instance);
        Held::Table(instance)
    }

    pub(super) fn table_of(&mut self, given: &Given) -> Held {
        let table = self.reader.heap.table(given.positional.first().and_then(Held::table));
        let base = given.positional.first().map(Held::table);
        let doubt = base.and_then(|base| base.map_or(Some(Doubt::Overwritten), |base| self.reader.heap.doubt_of(base)));
        doubt.max(given.doubt).into_iter().for_each(|doubt| self.reader.heap.doubt(table, doubt));
        given.keywords.iter().for_each(|(name, held)| self.reader.heap.set(table, name, held.clone()));
        Held::Table(table)
    }

    fn call_outside(&mut self, call: &'a ast::ExprCall, callee: &Held, given: Given, scope: Scope) -> Held {
        let is_partial = name_of(&call.func) == "partial";
        let target = if is_partial { &given.get(0, "") } else { callee };
        if let Held::Function(function, _) = target {
            return self.call_function(
                *function,
                None,
                Given { positional: given.positional[1..].to_vec(), doubt: Given::unknown().doubt, ..given },
            );
        }
        let dotted = if let Held::Outside(dotted) = target { dotted } else { name_of(&call.func) };
        let name = dotted.rsplit('.').next().unwrap_or_default();
        given.keywords.iter().for_each(|(keyword, held)| self.reader.uses.of_keyword(keyword, name, held));
        // A library reads a config that it is given the path of.
        given.keywords.iter().for_each(|(_, held)| drop(self.config_at(held)));
        self.note_meaning(name, &given);
        self.note_opening(call, dotted, scope);
        let objects =
            given.positional.iter().chain(given.keywords.iter().map(|(_, held)| held)).filter_map(Held::table);
        for (hook, object) in itertools::iproduct!(HOOKS, objects) {
            if let Some(Held::Function(function, _)) = self.reader.heap.get(object, hook).cloned() {
                self.call_function(function, Some(object), Given::default());
            }
        }
        Held::Unknown
    }

    /// A new keyword goes after the last, on a line of its own if that one is.
    fn note_opening(&mut self, call: &ast::ExprCall, dotted: &str, scope: Scope) {
        let last = call
            .arguments
            .keywords
            .last()
            .filter(|_| call.arguments.keywords.iter().all(|keyword| keyword.arg.is_some()));
        let text = self.reader.store.text(scope.file);
        if !self.reader.store.allowance.spend(size_of::<Opening>() + 4 * call.range().len().to_usize()) {
            return;
        }
        // An operand in brackets of its own ends before them.
        let Some(last) =
            last.filter(|last| text[last.range()].matches('(').count() == text[last.range()].matches(')').count())
        else {
            return;
        };
        let before = &text[..last.start().into()];
        let indent = &before[before.trim_end().len()..];
        let line_start = indent.rfind("\r\n").filter(|at| !indent[at + 2..].contains('\n')).or(indent.rfind('\n'));
        let separator = format!(",{}", line_start.map_or(" ", |at| &indent[at..]));
        let site = Site { file: scope.file, range: last.end().into()..last.end().into() };
        self.reader.openings.push(Opening {
            call: Some(dotted.to_owned()),
            keywords: call
                .arguments
                .keywords
                .iter()
                .filter_map(|keyword| Some(keyword.arg.as_ref()?.to_string()))
                .collect(),
            site,
            separator,
            doubt: self.is_conditional.then_some(Doubt::Branch),
        });
    }
}
