//! The libraries that parse a command: argparse, click, absl, Hydra, and those that fill dataclasses.

use ruff_python_ast::{Expr, StmtFunctionDef};

use super::calls::Given;
use super::name_of;
use super::{Follower, Scope};
use crate::facts::{Doubt, Style, Value};
use crate::project::arguments::Extent;
use crate::project::store::{folder_of, joined};
use crate::project::values::Held;
use crate::project::{config, hydra};

impl<'a> Follower<'a, '_> {
    pub(super) fn option_parser(&mut self, name: &str, receiver: &Held, given: &Given) -> Option<Held> {
        let first = given.get(0, "");
        Some(match name {
            "ArgumentParser" | "OptionParser" => {
                let parents =
                    if let Some(Held::List(parents)) = given.keyword("parents") { parents.first() } else { None };
                Held::Table(self.reader.heap.table(parents.and_then(Held::table)))
            }
            "add_argument" | "add_option" => {
                let (dest, held) = self.option(given)?;
                self.reader.heap.set(receiver.table()?, &dest, held);
                Held::Unknown
            }
            "add_parser" if !self.arguments.words.is_empty() && !self.arguments.has(first.text()?) => Held::Unknown,
            "add_argument_group" | "add_mutually_exclusive_group" | "add_subparsers" | "add_parser" => receiver.clone(),
            "set_defaults" => {
                for (dest, default) in given.keywords.iter().filter(|(dest, _)| self.arguments.get(dest).is_none()) {
                    let flags = [format!("--{dest}"), format!("--{}", dest.replace('_', "-"))];
                    let doubt = self.doubt_of_default(&[&flags[0], &flags[1]]);
                    // The option may have been given by another of its names.
                    let was_typed = self
                        .arguments
                        .own_words()
                        .iter()
                        .any(|word| word.text.len() == 2 && word.text.starts_with('-'));
                    self.reader.heap.set(
                        receiver.table()?,
                        dest,
                        default.clone().doubted(doubt.max(was_typed.then_some(Doubt::Command))),
                    );
                }
                self.doubted(receiver.clone(), given.doubt);
                Held::Unknown
            }
            "parse_args" | "parse_known_args" if receiver.table().is_some() => {
                self.configs.extend(receiver.table());
                let is_given_words = given
                    .positional
                    .iter()
                    .chain(given.keywords.iter().map(|(_, held)| held))
                    .any(|held| held.value() != Some(&Value::Unset));
                self.doubted(receiver.clone(), is_given_words.then_some(Doubt::Overwritten));
                if name == "parse_args" { receiver.clone() } else { Held::List([receiver.clone()].into()) }
            }
            "HfArgumentParser" | "TrlParser" => {
                self.reader.parsers.push(name.to_owned());
                let classes = if let Held::List(classes) = &first { classes.to_vec() } else { vec![first] };
                Held::List(classes.iter().map(|class| self.filled(class)).collect())
            }
            "parse_args_into_dataclasses" | "parse_args_and_config" => receiver.clone(),
            "cli" | "parse" | "Fire" | "CLI" | "run" | "spawn" => match first {
                Held::Class(_) => self.filled(&first),
                Held::Function(function, _) => self.call_with_options(function, name, given),
                _ => return None,
            },
            "store" => {
                self.reader.heap.set(self.shared, "__node", given.keyword("node")?.clone());
                Held::Unknown
            }
            "from_cli" => self.filled(&Held::Unknown),
            _ if name.starts_with("DEFINE_") => self.define_flag(name, given)?,
            _ => return None,
        })
    }

    /// One declared option's name in the code, and its value in this run.
    fn option(&mut self, given: &Given) -> Option<(String, Held)> {
        let names: Vec<_> =
            given.positional.iter().filter_map(Held::text).flat_map(|name| name.split('/').next()).collect();
        let flag = names.iter().find(|name| name.starts_with("--")).or(names.first())?;
        let own =
            given.keyword("dest").and_then(Held::text).or(names.iter().copied().find(|name| !name.starts_with('-')));
        let dest = own.unwrap_or(flag).trim_start_matches('-').replace('-', "_");
        if let Some(Held::List(choices)) = given.keyword("choices") {
            let words: Option<_> = choices.iter().map(|choice| choice.value().map(Value::to_string)).collect();
            self.reader.choices.extend(words.map(|words| ((*flag).to_owned(), words)));
        }
        // argparse takes the start of a name for the whole.
        let shortened = || {
            self.arguments.options().find(|(own, _)| {
                own.len() > 4 && flag.strip_prefix(own).is_some_and(|rest| rest == "-size" || rest == "_size")
            })
        };
        let typed = names
            .iter()
            .find_map(|name| self.arguments.get(name))
            .or_else(|| Some(shortened()?.1))
            .cloned()
            .map(Held::from);
        let is_given_twice = names.iter().filter(|name| self.arguments.get(name).is_some()).count() > 1;
        let typed = typed.map(|typed| typed.doubted(is_given_twice.then_some(Doubt::Overwritten)));
        let doubt = self.doubt_of_default(&names).max(given.keyword("envvar").map(|_| Doubt::Environment));
        let default = given.keyword("default").cloned().unwrap_or_default().doubted(doubt);
        let held = match (given.keyword("action").and_then(Held::text), typed) {
            (Some("store_false"), typed) => Held::from(Value::Bool(typed.is_none())).doubted(doubt),
            (_, Some(typed)) => typed,
            (Some("store_true"), None) if default.value().is_none() => {
                Held::from(Value::Bool(false)).as_option(flag, Style::Flag).doubted(doubt)
            }
            _ if is_config_option(&dest) => self.config_path(&default),
            _ if default.traced().is_none() && given.keyword("default").is_some() => default,
            _ if !flag.starts_with('-') => Held::Unknown,
            _ => default.as_option(flag, Style::Flag).doubted(doubt),
        };
        Some((dest, held))
    }

    fn doubt_of_default(&self, names: &[&str]) -> Option<Doubt> {
        let is_paid = self.reader.store.allowance.spend_steps(self.arguments.words.len().saturating_mul(names.len()));
        if is_paid { self.arguments.doubt_of_default(names) } else { Some(Doubt::Command) }
    }

    /// The config that the log names, or the default, or the only one that the project has.
    fn config_path(&mut self, default: &Held) -> Held {
        let named = self.arguments.configs.first().map(|file| self.reader.store.path(*file).to_owned());
        let only = || {
            let listed = ["configs", "config", "conf"]
                .into_iter()
                .flat_map(|folder| self.reader.store.list(folder).into_iter().map(move |name| joined(folder, &name)));
            itertools::Itertools::exactly_one(listed.filter(|path| config::is_config(path))).ok()
        };
        let doubt = match (&named, default.text()) {
            (Some(_), _) if self.arguments.configs.len() == 1 => Some(Doubt::Untied),
            (None, Some(_)) if !self.arguments.names_a_config() => default.doubt(),
            _ => Some(Doubt::Command),
        };
        let path = named.or_else(|| default.text().map(str::to_owned)).or_else(only);
        path.map(|path| Held::from(Value::Text(path)).doubted(doubt)).unwrap_or_default()
    }

    fn define_flag(&mut self, function: &str, given: &Given) -> Option<Held> {
        let name = given.get(0, "name").text()?.to_owned();
        let typed = self.arguments.get(&name).cloned().map(Held::from);
        let flag = format!("--{name}");
        let doubt = self.doubt_of_default(&[&flag]).max(self.arguments.get("--flagfile").map(|_| Doubt::Command));
        let mut held = typed.unwrap_or_else(|| given.get(1, "default").as_option(&flag, Style::Flag).doubted(doubt));
        if function == "DEFINE_config_file" {
            let file = self.file_at(held.text()?.split(':').next()?)?;
            let module = self.load(file, "")?;
            let Some(Held::Function(function, _)) = self.reader.heap.get(module, "get_config").cloned() else {
                return None;
            };
            let config = self.call_function(function, None, Given::unknown());
            held = self.doubted(config, held.doubt());
            self.offer_as_flags(held.table()?, &format!("{name}."));
        }
        self.reader.heap.set(self.shared, &name, held.clone());
        Some(self.table_of(&Given { keywords: vec![("value".into(), held)], ..Given::default() }))
    }

    /// An instance whose fields are flags. A library's class has just the fields that the command gives.
    fn filled(&mut self, class: &Held) -> Held {
        let instance = match class {
            Held::Class(class) => self.instantiate(*class, Given::default()).table(),
            _ => None,
        };
        let table = instance.unwrap_or_else(|| self.reader.heap.table(None));
        self.offer_as_flags(table, "");
        // A library's class has no fields here, so it is only as sure as the command.
        if instance.is_none() && self.arguments.extent != Extent::Whole {
            self.reader.heap.doubt(table, Doubt::Command);
        }
        for (name, given) in self.arguments.options().rev().filter(|_| instance.is_none()) {
            self.reader.heap.set_path(table, &name.trim_start_matches('-').replace('-', "_"), given.clone().into());
        }
        Held::Table(table)
    }

    pub(super) fn offer_as_flags(&mut self, table: usize, prefix: &str) {
        for (path, default) in self.reader.heap.leaves(table).0.into_iter().filter(|(_, held)| held.traced().is_some())
        {
            let flag = format!("--{prefix}{path}");
            let doubt = self.doubt_of_default(&[&flag]).max(self.arguments.names_a_config().then_some(Doubt::Command));
            let held = self
                .arguments
                .get(&flag)
                .cloned()
                .map_or_else(|| default.as_option(&flag, Style::Flag).doubted(doubt), Held::from);
            self.reader.heap.set_path(table, &path, held);
        }
    }

    /// A function whose parameters are flags, or that a launcher passes its `args` on to.
    pub(super) fn call_with_options(&mut self, function: usize, launcher: &str, given: &Given) -> Held {
        let super::Function { definition, scope, .. } = self.functions[function];
        let mut filled = Given::default();
        if let (Some(Held::List(passed)), "spawn") = (given.keyword("args"), launcher) {
            filled.positional = [Held::Unknown].into_iter().chain(passed.iter().cloned()).collect();
        }
        for parameter in definition.parameters.iter_non_variadic_params() {
            let flag = format!("--{}", parameter.name());
            // Fire takes a parameter by its place too.
            let has_positional = self.arguments.own_words().first().is_some_and(|first| !first.text.starts_with('-'));
            let doubt = self.doubt_of_default(&[&flag]).max(has_positional.then_some(Doubt::Command));
            let default = parameter
                .default()
                .map(|default| self.expression(default, scope).as_option(&flag, Style::Flag).doubted(doubt));
            let held = self.arguments.get(&flag).cloned().map(Held::from).or(default);
            filled.keywords.extend(held.map(|held| (parameter.name().to_string(), held)));
        }
        self.call_function(function, None, filled)
    }

    /// The arguments that a function's decorators supply.
    pub(super) fn fill_from_decorators(&mut self, definition: &'a StmtFunctionDef, scope: Scope, given: &mut Given) {
        for decorator in &definition.decorator_list {
            let Expr::Call(call) = &decorator.expression else { continue };
            match name_of(&call.func) {
                "option" => {
                    let declared = self.given(call, scope);
                    given.keywords.splice(0..0, self.option(&declared));
                }
                "main" if given.positional.is_empty() => {
                    let declared = self.given(call, scope);
                    let (folder, name) = (declared.get(0, "config_path"), declared.get(1, "config_name"));
                    let folder =
                        joined(folder_of(self.reader.store.path(scope.file)), folder.text().unwrap_or_default());
                    let config = hydra::compose(self.reader, &folder, name.text().unwrap_or("config"), self.arguments);
                    // A config may be only a dataclass in Hydra's store.
                    let node = self.reader.heap.get(self.shared, "__node").cloned();
                    let config = config.or_else(|| {
                        match node? {
                            Held::Class(class) => self.instantiate(class, Given::default()).table(),
                            instance => instance.table(),
                        }
                        .inspect(|stored| self.reader.heap.doubt(*stored, Doubt::Command))
                    });
                    self.configs.extend(config);
                    given.positional.extend(config.map(Held::Table));
                }
                "wrap" if given.positional.is_empty() => {
                    let annotation = definition.parameters.args.first().and_then(|first| first.annotation());
                    let class = annotation.map(|class| self.expression(class, scope));
                    given.positional.extend(class.map(|class| self.filled(&class)));
                }
                _ => {}
            }
        }
    }
}

fn is_config_option(dest: &str) -> bool {
    dest.split('_').any(|word| ["config", "cfg", "conf", "fname", "yaml", "hparams"].contains(&word))
}
