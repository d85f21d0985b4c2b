//! Calls: into the project's own functions and classes, or out to a library.

use ruff_python_ast::{self as ast, Expr};
use ruff_text_size::Ranged;

use super::doubts::writes_into;
use super::name_of;
use super::{Follower, Scope};
use crate::catalog::calls::Call;
use crate::facts::{Doubt, Opening, Site, Style, Value};
use crate::project::values::Held;

/// A layer's constructor runs for every layer, and says nothing new after the first few.
const MAX_CALLS_OF_ONE: usize = 6;
/// A function that copies a config is called for each of its sections.
const MAX_CALLS_TO_COPY: usize = 256;
/// What a trainer calls on the objects that it is given.
const HOOKS: [&str; 5] = ["setup", "train_dataloader", "val_dataloader", "configure_optimizers", "training_step"];
const PRINTERS: [&str; 8] = ["print", "pprint", "info", "debug", "warning", "echo", "log", "write"];

#[derive(Clone, Default)]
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
        // What is only printed is no setting, but a job can fail while it works out what to print.
        if PRINTERS.contains(&name) && self.stack.last().is_none_or(Option::is_none) {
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
            Held::Function(function, _) => self.call_function(function, self.object_of(call, &receiver, scope), given),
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

    /// What a method is called on. A module's function has nothing.
    fn object_of(&self, call: &ast::ExprCall, receiver: &Held, scope: Scope) -> Option<usize> {
        let is_of_super = call.func.as_attribute_expr().is_some_and(|method| name_of(&method.value) == "super");
        let object = if is_of_super { self.reader.heap.get(scope.table, "self")? } else { receiver };
        let is_a_namespace = |table: usize| {
            self.reader.heap.get(table, "__file__").is_some() || self.reader.heap.parent(table).is_none()
        };
        match object {
            Held::Class(class) => Some(*class),
            other => other.table().filter(|table| !is_a_namespace(*table)),
        }
    }

    pub(super) fn given(&mut self, call: &'a ast::ExprCall, scope: Scope) -> Given {
        let (mut positional, mut keywords, mut doubt) = (Vec::new(), Vec::new(), None);
        for argument in &call.arguments.args {
            match argument.as_starred_expr().map(|starred| self.expression(&starred.value, scope)) {
                None => positional.push(self.expression(argument, scope)),
                Some(Held::List(items)) => positional.extend(items.iter().cloned()),
                Some(_) => doubt = Some(Doubt::Overwritten),
            }
        }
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
        let super::Function { definition, scope: outer, calls, .. } = self.functions[function];
        let may_merge = given.positional.iter().filter(|held| held.table().is_some()).count() > 1;
        if calls > if self.reader.uses.is_copying || may_merge { MAX_CALLS_TO_COPY } else { MAX_CALLS_OF_ONE } {
            return Held::Unknown;
        }
        let has_decorator = |name| definition.decorator_list.iter().any(|own| name_of(&own.expression) == name);
        let object = match receiver {
            _ if has_decorator("staticmethod") => None,
            Some(class) if has_decorator("classmethod") => Some(Held::Class(class)),
            // `Base.__init__(self)` passes its object itself.
            Some(class) if self.reader.heap.is_class(class) => None,
            other => other.map(Held::Table),
        };
        given.positional.splice(0..0, object);
        self.fill_from_gin(&definition.name, &mut given);
        self.fill_from_decorators(definition, outer, &mut given);
        let scope = Scope { table: self.reader.heap.table(Some(outer.table)), ..outer };
        self.functions[function]
            .class
            .into_iter()
            .for_each(|class| self.reader.heap.set(scope.table, "__class__", Held::Class(class)));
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
        if let Some(rest) = &parameters.vararg {
            let named = parameters.posonlyargs.len() + parameters.args.len();
            self.reader.heap.set(scope.table, &rest.name, Held::list(given.positional.iter().skip(named).cloned()));
        }
        if let Some(rest) = &parameters.kwarg {
            given.positional.clear();
            given.keywords.retain(|(name, _)| !parameters.includes(name));
            let table = self.table_of(&given);
            self.reader.heap.set(scope.table, &rest.name, table);
        }
        let before = (self.returned.take(), std::mem::take(&mut self.is_unsure));
        let outer_may_have_returned = std::mem::take(&mut self.may_have_returned);
        let was_return_unsure = std::mem::take(&mut self.is_return_unsure);
        self.in_role_of(&definition.name, |this| this.block(&definition.body, scope));
        (self.is_unsure, self.is_return_unsure) = (before.1, was_return_unsure);
        let returned = std::mem::replace(&mut self.returned, before.0).unwrap_or_default();
        let is_one_of_several = std::mem::replace(&mut self.may_have_returned, outer_may_have_returned);
        self.doubted(returned, is_one_of_several.then_some(Doubt::Branch))
    }

    /// A class with no `__init__` of its own is taken for a dataclass.
    pub(super) fn instantiate(&mut self, class: usize, mut given: Given) -> Held {
        let instance = self.reader.heap.table(Some(class));
        let name = self.reader.heap.get(class, "__qualname__").and_then(Held::text).unwrap_or_default().to_owned();
        self.fill_from_gin(&name, &mut given);
        if self.reader.heap.get(class, "__is_a_dict").is_some() {
            let entries = self.table_of(&given);
            self.lay_over(instance, &entries);
            given = Given { keywords: Vec::new(), ..given };
            if self.reader.heap.get(class, "__init__").is_none() {
                return Held::Table(instance);
            }
        }
        if let Some(Held::Function(function, _)) = self.reader.heap.get(class, "__init__").cloned() {
            self.call_function(function, Some(instance), given);
            return Held::Table(instance);
        }
        let fields = self
            .reader
            .heap
            .entries(class)
            .into_iter()
            .filter(|(key, held)| !key.starts_with("__") && !matches!(held, Held::Function(..)));
        for (index, (name, default)) in fields.enumerate() {
            let held = match (given.positional.get(index), default) {
                (Some(held), _) => held.clone().named(&name, Style::Keyword),
                (None, Held::Class(inner)) => self.deeper(|this| this.instantiate(inner, Given::default())),
                (None, default) => default.doubted(given.doubt),
            };
            self.reader.heap.set(instance, &name, held);
        }
        self.fill_from_environment(instance);
        for (name, held) in given.keywords {
            // pydantic makes a section's dict into its class, whose defaults fill the rest.
            match (self.reader.heap.get(instance, &name).and_then(Held::table), held.table()) {
                (Some(section), Some(over)) if self.reader.heap.parent(over).is_none() => {
                    self.reader.heap.merge(section, over)
                }
                _ => self.reader.heap.set(instance, &name, held),
            }
        }
        if let Some(Held::Function(function, _)) = self.reader.heap.get(class, "__post_init__").cloned() {
            self.call_function(function, Some(instance), Given::default());
        }
        self.configs.push(instance);
        Held::Table(instance)
    }

    pub(super) fn table_of(&mut self, given: &Given) -> Held {
        let base = given.positional.first().map(Held::table);
        let table = self.reader.heap.table(None);
        for (name, held) in base.flatten().map(|base| self.reader.heap.entries(base)).unwrap_or_default() {
            self.reader.heap.set(table, &name, held);
        }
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
        let method = format!(".{}", name_of(&call.func));
        let dotted = if let Held::Outside(dotted) = target { dotted } else { method.as_str() };
        self.note_arguments(call, dotted, &given, scope);
        self.note_opening(call, dotted.trim_start_matches('.'), scope);
        let objects = given.positional.iter().chain(given.keywords.iter().map(|(_, held)| held));
        self.call_hooks(&objects.filter_map(Held::table).collect::<Vec<_>>());
        Held::Unknown
    }

    pub(super) fn call_hooks(&mut self, objects: &[usize]) {
        for (hook, &object) in itertools::iproduct!(HOOKS, objects) {
            if let Some(Held::Function(function, _)) = self.reader.heap.get(object, hook).cloned() {
                self.call_function(function, Some(object), Given::default());
            }
        }
    }

    /// Takes what a library is given as settings, by its keywords and by what the catalog knows of the call.
    fn note_arguments(&mut self, call: &ast::ExprCall, dotted: &str, given: &Given, scope: Scope) {
        let name = dotted.rsplit('.').next().unwrap_or_default();
        let known = Call::named(dotted);
        let by_place = known.into_iter().flat_map(|known| known.parameters).copied().zip(&given.positional);
        let by_place = by_place.enumerate().map(|(index, (key, held))| (key, held, call.arguments.args.get(index)));
        let by_name = given
            .keywords
            .iter()
            .map(|(key, held)| (key.as_str(), held, call.arguments.find_keyword(key).map(|keyword| &keyword.value)));
        for (key, held, written) in by_place.chain(by_name) {
            let is_handed_over = held.traced().is_some_and(|traced| traced.handover.is_some());
            let site = written
                .filter(|_| !is_handed_over)
                .map(|written| Site { file: scope.file, range: written.range().into() });
            let role = known.and_then(|known| known.role_of(key));
            self.reader.uses.of_keyword(key, name, role, &held.clone().handed_over_at(site));
            // A library reads a config that it is given, or given the path of.
            let config = self.config_at(held).as_ref().and_then(Held::table).or(held.table());
            config.into_iter().for_each(|config| crate::project::copies::note(self.reader, config));
        }
        let uses = &mut self.reader.uses;
        for (key, value) in known.into_iter().flat_map(|known| known.sets) {
            uses.of_fact(key, Value::read(value));
        }
        if let ("range", [_, _, step]) = (dotted, &given.positional[..]) {
            uses.of_passed("batch_size", &step.clone().doubted(Some(Doubt::Role)));
        }
        if name.ends_with("Config") && given.keyword("hidden_size").is_some() {
            uses.of_fact("model_type", Value::Text(name.trim_end_matches("Config").to_lowercase()));
        }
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
