//! The library functions that carry a value from one place to another.

use super::calls::Given;
use super::{Follower, Scope};
use crate::facts::{Doubt, Route, Style, Value};
use crate::project::arguments::{Arguments, Word};
use crate::project::config;
use crate::project::shell::Shell;
use crate::project::store::{folder_of, joined};
use crate::project::values::{Held, Traced};

impl Follower<'_, '_> {
    /// `None` if `name` is none of them.
    pub(super) fn library(
        &mut self,
        name: &str,
        receiver: &Held,
        callee: &Held,
        given: &Given,
        scope: Scope,
    ) -> Option<Held> {
        let first = given.get(0, "");
        let dotted = if let Held::Outside(dotted) = callee { dotted } else { "" };
        Some(match name {
            "int" | "float" | "str" | "bool" => as_number(first),
            "load_dotenv" => self.read_variables(first.text().unwrap_or(".env")),
            "exec" if first.text().is_some_and(|path| path.ends_with(".py")) => {
                self.run_configurator(first.text()?, scope)
            }
            "open" | "Path" | "vars" | "asdict" | "deepcopy" | "to_container" | "structured" | "abspath"
            | "realpath" | "expanduser" | "jit" | "vmap" | "pmap"
                if !given.positional.is_empty() =>
            {
                first
            }
            "open" | "read" | "read_text" | "resolve" | "copy" | "clone" | "to_dict" => receiver.clone(),
            "globals" | "locals" => Held::Table(scope.table),
            "dirname" => Value::Text(folder_of(first.text()?).to_owned()).into(),
            "join" if dotted.contains("path") => {
                let parts = given.positional.iter().map(Held::text).collect::<Option<Vec<_>>>()?;
                Value::Text(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")).into()
            }
            "getattr" => match (first, given.get(1, "")) {
                (Held::Outside(_), name) => name,
                (owner, name) => {
                    let doubt =
                        owner.table().map_or(Some(Doubt::Overwritten), |table| self.reader.heap.doubt_of(table));
                    let held = self.member(owner, name.text()?).unwrap_or_else(|| given.get(2, "").doubted(doubt));
                    self.doubted(held, name.doubt())
                }
            },
            "getenv" => self.variable(first.text()?, &given.get(1, "default"))?,
            "get" if dotted.contains("environ") => self.variable(first.text()?, &given.get(1, "default"))?,
            "get" | "pop" if let Some(table) = receiver.table() => {
                let doubt = self.reader.heap.doubt_of(table).max(first.value().is_none().then_some(Doubt::Branch));
                let default =
                    || given.get(1, "default").named(first.text().unwrap_or_default(), Style::Keyword).doubted(doubt);
                let held = self.item(receiver.clone(), &first).unwrap_or_else(default);
                self.doubted(held, first.doubt())
            }
            "dict" | "Namespace" | "SimpleNamespace" | "ConfigDict" | "EasyDict" | "edict" | "CfgNode" | "CN"
            | "AttrDict" | "Munch" | "munchify" | "Box" | "SettingsConfigDict" => self.table_of(given),
            "create" if dotted.contains("OmegaConf") => self.table_of(given),
            "field" | "Field" | "Option" => {
                given.keyword("default_factory").cloned().unwrap_or_else(|| given.get(0, "default"))
            }
            "save_hyperparameters" => {
                self.reader.heap.set(receiver.table()?, "hparams", Held::Table(scope.table));
                Held::Unknown
            }
            "init" if dotted.starts_with("wandb") => {
                // A sweep replaces these.
                let config = self.lay_over(self.shared, given.keyword("config")?);
                self.doubted(config, Some(Doubt::Untied))
            }
            "update" => {
                let over = self.table_of(given);
                self.lay_over(receiver.table()?, &over)
            }
            "merge" if dotted.contains("OmegaConf") => {
                let merged = self.reader.heap.table(None);
                given.positional.iter().fold(Held::Unknown, |_, over| self.lay_over(merged, over))
            }
            "merge_from_file" => {
                let over = self.config_at(&first)?;
                self.lay_over(receiver.table()?, &over)
            }
            "fromfile" if first.text()?.ends_with(".py") => {
                let config = self.python_config(first.text()?)?;
                self.doubted(Held::Table(config), first.doubt());
                self.configs.push(config);
                Held::Table(config)
            }
            "load" | "safe_load" | "full_load" | "loads" | "fromfile" | "load_config" => self.config_at(&first)?,
            "instantiate" => {
                let own = self.reader.heap.entries(first.table()?);
                let keywords = own.into_iter().chain(given.keywords.iter().cloned()).collect::<Vec<_>>();
                keywords.iter().for_each(|(key, held)| self.reader.uses.of_keyword(key, name, held));
                let target = self.reader.heap.get(first.table()?, "_target_")?.text()?.into();
                let Held::Class(class) = self.imported(Held::Import(target)) else { return None };
                self.instantiate(class, Given { keywords, ..Given::default() })
            }
            _ => return self.option_parser(name, receiver, given),
        })
    }

    /// What a call tells by its name alone.
    pub(super) fn note_meaning(&mut self, name: &str, given: &Given) {
        let uses = &mut self.reader.uses;
        match name {
            "from_pretrained" => {
                uses.of_keyword("model_name_or_path", name, &given.get(0, "pretrained_model_name_or_path"))
            }
            "DataLoader" => uses.of_keyword("batch_size", name, &given.positional.get(1).cloned().unwrap_or_default()),
            "range" if given.positional.len() == 3 => {
                uses.of_passed("batch_size", &given.positional[2].clone().doubted(Some(Doubt::Role)));
            }
            "LoraConfig" | "get_peft_model" => uses.of_fact("lora", Value::Bool(true)),
            "gradient_checkpointing_enable" => uses.of_fact("gradient_checkpointing", Value::Bool(true)),
            "SGD" | "Adafactor" | "AdamW8bit" | "Adam8bit" | "Lion" => {
                uses.of_fact("optimizer", Value::Text(name.to_owned()))
            }
            _ if name.ends_with("Config") && given.keyword("hidden_size").is_some() => {
                uses.of_fact("model_type", Value::Text(name.trim_end_matches("Config").to_lowercase()));
            }
            _ => {}
        }
        if name.starts_with("Adam") || ["SGD", "RMSprop", "adam", "adamw", "sgd"].contains(&name) {
            uses.of_keyword("lr", name, &given.positional.last().cloned().unwrap_or_default());
        }
    }

    /// An environment variable: as the launcher sets it, or else its default.
    pub(super) fn variable(&mut self, name: &str, default: &Held) -> Option<Held> {
        let may_be_set = self.reader.inherited.as_ref().is_none_or(|names| names.contains(name));
        let default = default.traced().map(|own| Traced {
            doubt: own.doubt.max(may_be_set.then_some(Doubt::Environment)),
            name: name.to_owned(),
            style: Style::Env,
            route: Route::Variable(name.to_owned()),
            ..own.clone()
        });
        Some(self.reader.environment.get(name).cloned().or(default)?.into())
    }

    fn read_variables(&mut self, path: &str) -> Held {
        if let Some(file) = self.file_at(path) {
            let mut shell = Shell::new(self.reader);
            shell.run_file(&mut self.reader.store, file, 0);
            self.reader.in_job.insert(file);
            // What is set already wins.
            let own = shell.variables().into_iter().map(|word| {
                let doubt = shell.doubt_of_default(word.text.split('=').next().unwrap_or_default());
                Word { doubt: doubt.max(word.doubt.filter(|own| *own > Doubt::Untied)), ..word }
            });
            let launchers = std::mem::take(&mut self.reader.environment.words);
            self.reader.store.allowance.spend(launchers.iter().map(|word| 4 * word.text.len() + 512).sum());
            self.reader.environment = Arguments::new(own.chain(launchers).collect());
        }
        Held::Unknown
    }

    /// The fields of pydantic's settings are variables.
    pub(super) fn fill_from_environment(&mut self, instance: usize) {
        let option = |name: &str| {
            self.reader
                .heap
                .at_path(instance, &format!("model_config.{name}"))
                .or_else(|| self.reader.heap.at_path(instance, &format!("Config.{name}")))
        };
        let (Some(file), prefix) = (option("env_file"), option("env_prefix").unwrap_or_default()) else { return };
        self.read_variables(file.text().unwrap_or_default());
        for (name, _) in self.reader.heap.entries(instance) {
            if let Some(given) =
                self.reader.environment.get(&format!("{}{name}", prefix.text().unwrap_or_default())).cloned()
            {
                self.reader.heap.set(instance, &name, given.into());
            }
        }
    }

    /// A config that is a Python module, with the modules that its `_base_` names.
    fn python_config(&mut self, path: &str) -> Option<usize> {
        let file = self.file_at(path)?;
        let (module, whole) = (self.load(file, "")?, self.reader.heap.table(None));
        let bases = match self.reader.heap.get(module, "_base_").cloned() {
            Some(Held::List(bases)) => bases.to_vec(),
            single => single.into_iter().collect(),
        };
        for base in bases.iter().filter_map(Held::text) {
            let path = joined(folder_of(self.reader.store.path(file)), base);
            self.deeper(|this| this.python_config(&path))
                .into_iter()
                .for_each(|base| self.reader.heap.merge(whole, base));
        }
        self.reader.heap.merge(whole, module);
        Some(whole)
    }

    /// nanoGPT's way: the command's further scripts, and then its flags, overwrite the globals.
    fn run_configurator(&mut self, path: &str, scope: Scope) -> Held {
        for path in self.arguments.script_paths().iter().skip(1) {
            self.python_config(path).into_iter().for_each(|config| self.reader.heap.merge(scope.table, config));
        }
        self.offer_as_flags(scope.table, "");
        // Only a file of that name is known to work so.
        if !path.contains("configurator") {
            self.reader.heap.doubt(scope.table, Doubt::Overwritten);
        }
        Held::Unknown
    }

    pub(super) fn config_at(&mut self, path: &Held) -> Option<Held> {
        let file = self.file_at(path.text().filter(|path| config::is_config(path))?)?;
        let table = config::load(self.reader, file)?;
        self.configs.push(table);
        Some(self.doubted(Held::Table(table), path.doubt()))
    }

    fn lay_over(&mut self, base: usize, over: &Held) -> Held {
        match over.table() {
            Some(over) => self.reader.heap.merge(base, over),
            None => self.reader.heap.doubt(base, Doubt::Overwritten),
        }
        self.doubted(Held::Table(base), self.is_conditional.then_some(Doubt::Branch))
    }
}

/// `int("64")` and `int(1e6)`.
fn as_number(held: Held) -> Held {
    let Some(traced) = held.traced() else { return held };
    let value = held.text().map_or_else(|| traced.value.clone(), Value::read);
    let value = value.count().and_then(|count| i64::try_from(count).ok()).map_or(value, Value::Integer);
    Traced { value, ..traced.clone() }.into()
}
