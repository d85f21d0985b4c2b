//! The library functions that carry a config from one place to another. The catalog says which does what.

use super::calls::Given;
use super::{Follower, Scope};
use crate::catalog::calls::{Call, Does};
use crate::facts::{Doubt, Value};
use crate::project::arguments::{Arguments, Extent};
use crate::project::config;
use crate::project::store::joined;
use crate::project::values::Held;

/// The key that marks a table as a library's object.
const KIND: &str = "__kind";

impl Follower<'_, '_> {
    /// `None` if the call carries nothing that is followed.
    pub(super) fn library(
        &mut self,
        name: &str,
        receiver: &Held,
        callee: &Held,
        given: &Given,
        scope: Scope,
    ) -> Option<Held> {
        let dotted = if let Held::Outside(dotted) = callee { dotted } else { "" };
        if let Some(does) = Call::named(dotted).and_then(|call| call.does) {
            return self.carry(does, name, given, scope);
        }
        let kind = receiver.table().and_then(|table| self.reader.heap.get(table, KIND)?.text().map(str::to_owned));
        match (kind.as_deref(), name) {
            (Some("loader"), "load") => self.config_at(&given.get(0, "")),
            (Some("ini"), _) => self.ini_method(name, receiver.table()?, given),
            _ => self
                .builtin(name, dotted, given, scope)
                .or_else(|| self.method(name, receiver, given))
                .or_else(|| self.config_method(name, receiver, given, scope))
                .or_else(|| self.option_method(name, receiver, given)),
        }
    }

    fn carry(&mut self, does: Does, name: &str, given: &Given, scope: Scope) -> Option<Held> {
        let first =
            given.positional.first().or(given.keywords.first().map(|(_, held)| held)).cloned().unwrap_or_default();
        Some(match does {
            Does::LoadConfig => {
                self.config_at(&first).or_else(|| self.python_config_at(&first)).or_else(|| typed(&first))?
            }
            Does::MakeLoader => self.object("loader"),
            Does::MakeIni => self.object("ini"),
            Does::PassOn if name == "open" => self.opened(first),
            Does::PassOn => first,
            Does::Copy => self.copy_of(&first),
            Does::MakeTable => self.table_of(given),
            Does::Merge => {
                let merged = self.reader.heap.table(None);
                given
                    .positional
                    .iter()
                    .flat_map(Held::items_or_unknown)
                    .fold(Held::Unknown, |_, over| self.lay_over(merged, &over))
            }
            Does::Structure => Held::Table(self.structured(&first)?),
            Does::ReadOverrides => {
                let table = self.reader.heap.table(None);
                let own = || self.arguments.own_words().iter().map(|word| self.held_of(word)).collect();
                let words = if let Held::List(items) = &first { items.to_vec() } else { own() };
                self.lay_overrides(table, &words);
                self.doubted(Held::Table(table), (self.arguments.extent != Extent::Whole).then_some(Doubt::Command))
            }
            Does::Replace => {
                let (copy, over) =
                    (self.copy_of(&first).table()?, self.table_of(&Given { positional: Vec::new(), ..given.clone() }));
                self.lay_over(copy, &over)
            }
            Does::Instantiate => self.instantiate_target(first.table()?, given)?,
            Does::Import => self.imported_with_doubt(&first)?,
            Does::RunFile => self.python_config_at(&first)?,
            Does::ImportFile => {
                let path = given.positional.get(1)?;
                let module = self.file_at(path.text()?).and_then(|file| self.load(file, ""))?;
                self.doubted(Held::Table(module), path.doubt())
            }
            Does::MakeParser => self.make_parser(given),
            Does::ParseDataclasses => self.parse_dataclasses(name, given),
            Does::CallWithOptions => match first {
                Held::Class(_) => self.filled_as_given(&first, given),
                Held::Function(function, _) => self.call_with_options(function, given),
                _ => return None,
            },
            Does::LightningCli => self.lightning_cli(given),
            Does::BindGin => self.bind_gin(given),
            Does::FindHydra => {
                self.reader.heap.set(self.shared, "__hydra", given.get(0, "config_path"));
                Held::Unknown
            }
            Does::ComposeHydra => {
                let path = self.reader.heap.get(self.shared, "__hydra")?.clone();
                let listed = given.positional.get(1).or(given.keyword("overrides"));
                let words = match listed {
                    Some(Held::List(items)) => self.words_of(items),
                    other => other.is_none().then(Vec::new),
                };
                let overrides = words.map(|words| Arguments::new(words).with_extent(Extent::Whole));
                self.compose(&path, &given.get(0, "config_name"), overrides.as_ref(), scope)?
            }
            Does::HasDevice => Some(Value::Bool(true).into()).filter(|_| self.reader.known.has_device)?,
            Does::StartWandb => {
                // A sweep replaces these.
                let config = self.lay_over(self.shared, given.keyword("config")?);
                let config = self.doubted(config, Some(Doubt::Untied));
                self.table_of(&Given { keywords: vec![("config".into(), config)], ..Given::default() })
            }
            Does::ReadVariables => self.read_variables(first.text().unwrap_or(".env")),
            Does::Dynaconf => self.dynaconf(given)?,
            Does::Field => given.keyword("default_factory").cloned().unwrap_or_else(|| given.get(0, "default")),
        })
    }

    /// Methods of configs, which are known by their names alone since what they are called on has no known class.
    fn config_method(&mut self, name: &str, receiver: &Held, given: &Given, scope: Scope) -> Option<Held> {
        let first = given.get(0, "");
        Some(match name {
            "save_hyperparameters" => {
                let own = if first.table().is_some() { first } else { Held::Table(scope.table) };
                self.reader.heap.set(receiver.table()?, "hparams", own);
                Held::Unknown
            }
            "load_module" => Held::Table(receiver.table()?),
            "merge_from_file" => {
                let over = self.config_at(&first)?;
                self.lay_over(receiver.table()?, &over)
            }
            "merge_from_other_cfg" | "merge_from_dict" | "merge_with" => self.lay_over(receiver.table()?, &first),
            "merge_from_list" | "merge_with_dotlist" => {
                let Held::List(words) = &first else { return None };
                self.lay_overrides(receiver.table()?, words);
                Held::Unknown
            }
            "model_validate" | "parse_obj" | "from_dict" => {
                let Held::Class(class) = receiver else { return None };
                let keywords = self.reader.heap.entries(first.table()?);
                self.instantiate(
                    *class,
                    Given { keywords, doubt: self.reader.heap.doubt_of(first.table()?), ..Given::default() },
                )
            }
            _ => return None,
        })
    }

    fn object(&mut self, kind: &str) -> Held {
        let table = self.reader.heap.table(None);
        self.reader.heap.set(table, KIND, Value::Text(kind.to_owned()).into());
        Held::Table(table)
    }

    fn ini_method(&mut self, name: &str, parser: usize, given: &Given) -> Option<Held> {
        let first = given.get(0, "section");
        match name {
            "read" | "read_file" => {
                for path in first.items_or_unknown() {
                    // configparser passes over a file that is not there.
                    let over = self.config_at(&path).or(path.text().is_none().then_some(Held::Unknown));
                    over.into_iter().for_each(|over| drop(self.lay_over(parser, &over)));
                }
                Some(Held::Unknown)
            }
            "items" => self.method(name, &self.reader.heap.get(parser, first.text()?)?.clone(), &Given::default()),
            _ if name.starts_with("get") => {
                let section = self.reader.heap.get(parser, first.text()?)?.clone();
                self.item(section, &given.get(1, "option")).or_else(|| given.keyword("fallback").cloned())
            }
            _ => None,
        }
    }

    /// Hydra's `instantiate`.
    fn instantiate_target(&mut self, config: usize, given: &Given) -> Option<Held> {
        let target = self.reader.heap.get(config, "_target_")?.text()?.to_owned();
        let mut keywords = self.reader.heap.entries(config);
        keywords.extend(given.keywords.iter().cloned());
        let call = Call::named(&target);
        for (key, held) in &keywords {
            self.reader.uses.of_keyword(key, "instantiate", call.and_then(|call| call.role_of(key)), held);
        }
        let given = Given { keywords, ..Given::default() };
        match self.imported(Held::Import(target.into())) {
            Held::Class(class) => Some(self.instantiate(class, given)),
            Held::Function(function, _) => Some(self.call_function(function, None, given)),
            _ => None,
        }
    }

    fn imported_with_doubt(&mut self, name: &Held) -> Option<Held> {
        let module = self.imported(Held::Import(name.text()?.into()));
        Some(self.doubted(module, name.doubt()))
    }

    /// Words of a command, as `a.b=1` or as `A.B 1`.
    pub(super) fn lay_overrides(&mut self, table: usize, items: &[Held]) {
        let Some(words) = self.words_of(items) else { return self.reader.heap.doubt(table, Doubt::Overwritten) };
        let mut rest = words.iter();
        while let Some(word) = rest.next() {
            let (name, given) = match word.text.split_once('=') {
                Some((name, value)) => (name.trim(), word.as_value(name.trim(), value)),
                None if let Some(next) = rest.next() => (word.text.as_str(), next.as_value(&word.text, &next.text)),
                None => break,
            };
            self.reader.heap.set_path(table, name.trim_start_matches('-'), given.into());
        }
    }

    pub(super) fn python_config_at(&mut self, path: &Held) -> Option<Held> {
        let config = self.python_config(path.text().filter(|path| path.ends_with(".py"))?)?;
        self.configs.push(config);
        Some(self.doubted(Held::Table(config), path.doubt()))
    }

    /// A config that is a Python module, with the modules that its `_base_` names.
    fn python_config(&mut self, path: &str) -> Option<usize> {
        let file = self.file_at(path)?;
        let (module, whole) = (self.load(file, "")?, self.reader.heap.table(None));
        let bases = self.reader.heap.get(module, "_base_").map(Held::items).unwrap_or_default();
        for base in bases.iter().filter_map(Held::text) {
            let path = joined(crate::project::store::folder_of(self.reader.store.path(file)), base);
            let base = self.deeper(|this| this.python_config(&path));
            base.into_iter().for_each(|base| self.reader.heap.merge(whole, base));
        }
        self.reader.heap.merge(whole, module);
        Some(whole)
    }

    /// `exec` of a file. nanoGPT's configurator lays the command's further scripts, then its flags, on the globals.
    pub(super) fn execute(&mut self, path: &Held, table: usize) -> Option<Held> {
        if !path.text()?.contains("configurator") {
            let over = self.python_config_at(path)?;
            return Some(self.lay_over(table, &over));
        }
        for path in self.arguments.script_paths().iter().skip(1) {
            self.python_config(path).into_iter().for_each(|config| self.reader.heap.merge(table, config));
        }
        self.offer_as_flags(table, "");
        Some(Held::Unknown)
    }

    pub(super) fn config_at(&mut self, path: &Held) -> Option<Held> {
        let file = self.file_at(path.text().filter(|path| config::is_config(path))?)?;
        let table = config::load(self.reader, file)?;
        self.configs.push(table);
        Some(self.doubted(Held::Table(table), path.doubt()))
    }

    pub(super) fn lay_over(&mut self, base: usize, over: &Held) -> Held {
        match over.table() {
            Some(over) => {
                self.doubted(Held::Table(over), self.is_conditional.then_some(Doubt::Branch));
                self.note_merge(base, over);
                self.reader.heap.merge(base, over);
            }
            None => self.reader.heap.doubt(base, Doubt::Overwritten),
        }
        Held::Table(base)
    }

    pub(super) fn copy_of(&mut self, held: &Held) -> Held {
        let Held::Table(table) = held else { return held.clone() };
        let copy = self.reader.heap.copy(*table, 0);
        // The copy is what the job goes on with.
        self.configs.iter_mut().filter(|config| **config == *table).for_each(|config| *config = copy);
        Held::Table(copy)
    }
}

/// `yaml.safe_load("64")` gives an override its type.
fn typed(text: &Held) -> Option<Held> {
    Some(super::builtins::as_number(text.clone())).filter(|held| held.text().is_none() && held.traced().is_some())
}
