//! The libraries that bind a config to a script's functions and classes: LightningCLI, Sacred and gin.

use itertools::Itertools;
use ruff_python_ast::StmtFunctionDef;

use super::calls::Given;
use super::{Follower, Scope, name_of};
use crate::facts::{Doubt, Style};
use crate::project::arguments::{Arguments, Extent};
use crate::project::config;
use crate::project::values::Held;

/// Keys of the table that libraries share.
const SACRED: &str = "__sacred";
const GIN: &str = "__gin";

impl<'a> Follower<'a, '_> {
    /// Its config files in order, then the command's flags, give each class its keywords.
    pub(super) fn lightning_cli(&mut self, given: &Given) -> Held {
        let whole = self.reader.heap.table(None);
        let own = Arguments::new(self.arguments.own_words().to_vec());
        let default_files =
            given.keyword("parser_kwargs").and_then(Held::table).map(|own| self.reader.heap.leaves(own).0);
        let mut files = default_files.into_iter().flatten().flat_map(|(_, held)| held.items()).collect_vec();
        files.extend(
            own.options()
                .rev()
                .filter(|(name, _)| ["--config", "-c"].contains(name))
                .map(|(_, path)| path.clone().into()),
        );
        if files.is_empty() && self.arguments.extent != Extent::Whole {
            files.push(self.config_path(&Held::Unknown));
        }
        for file in files {
            let over = self.config_at(&file).as_ref().and_then(Held::table);
            over.into_iter().for_each(|over| self.lay_out_keywords(whole, over));
        }
        for (path, held) in self.reader.heap.leaves(whole).0.into_iter().filter(|(_, held)| held.traced().is_some()) {
            self.reader.heap.set_path(whole, &path, held.as_option(&format!("--{path}"), Style::Flag));
        }
        for (name, typed) in own.options().rev().filter(|(name, _)| name.contains('.')) {
            self.reader.heap.set_path(
                whole,
                &name.trim_start_matches('-').replace(".init_args", ""),
                typed.clone().into(),
            );
        }
        let doubt = (self.arguments.extent != Extent::Whole).then_some(Doubt::Command);
        self.doubted(Held::Table(whole), doubt);
        for (section, class) in [("data", given.get(1, "datamodule_class")), ("model", given.get(0, "model_class"))] {
            let keywords = self.section(whole, section);
            let named = keywords.iter().find(|(key, _)| key == "class_path").and_then(|(_, path)| path.text());
            let class = named.map_or(class, |path| self.imported(Held::Import(path.into())));
            if let Held::Class(class) = class {
                let instance = self.instantiate(class, Given { keywords, doubt, ..Given::default() });
                self.call_hooks(instance.table().as_slice());
            }
        }
        for (key, held) in self.section(whole, "trainer") {
            self.reader.uses.of_keyword(&key, "Trainer", None, &held);
        }
        Held::Unknown
    }

    /// `init_args` only groups a class's keywords.
    fn lay_out_keywords(&mut self, whole: usize, over: usize) {
        for (path, held) in self.reader.heap.leaves(over).0 {
            self.reader.heap.set_path(whole, &path.replace(".init_args", ""), held);
        }
    }

    fn section(&self, whole: usize, name: &str) -> Vec<(String, Held)> {
        let table = self.reader.heap.get(whole, name).and_then(Held::table);
        table.map(|table| self.reader.heap.entries(table)).unwrap_or_default()
    }

    /// Sacred runs a `config` function as it is defined, and then an `automain` one.
    pub(super) fn run_if_sacred_config(&mut self, function: usize, definition: &'a StmtFunctionDef, scope: Scope) {
        let mut decorators = definition.decorator_list.iter().filter(|own| own.expression.is_attribute_expr());
        match decorators.next().map(|own| name_of(&own.expression)) {
            Some("config") => {
                let config = self.shared_table(SACRED);
                let locals = self.reader.heap.table(Some(scope.table));
                self.block(&definition.body, Scope { table: locals, ..scope });
                self.reader.heap.set_parent(locals, None);
                self.reader.heap.merge(config, locals);
                for (path, held) in
                    self.reader.heap.leaves(config).0.into_iter().filter(|(_, held)| held.traced().is_some())
                {
                    let typed = self.arguments.get(&path).cloned().map(Held::from);
                    let doubt = self.arguments.doubt_of_default(&[&path]);
                    self.reader.heap.set_path(config, &path, typed.unwrap_or_else(|| held.doubted(doubt)));
                }
                self.configs.push(config);
            }
            Some("automain") => drop(self.call_function(function, None, Given::default())),
            _ => {}
        }
    }

    pub(super) fn fill_from_sacred(&mut self, given: &mut Given) {
        let Some(config) = self.reader.heap.get(self.shared, SACRED).and_then(Held::table) else { return };
        given.keywords.splice(
            0..0,
            self.reader.heap.entries(config).into_iter().chain([("_config".into(), Held::Table(config))]),
        );
    }

    pub(super) fn bind_gin(&mut self, given: &Given) -> Held {
        let bindings = self.shared_table(GIN);
        for path in given
            .positional
            .first()
            .or(given.keywords.first().map(|(_, held)| held))
            .map(Held::items)
            .unwrap_or_default()
        {
            let file = path.text().and_then(|path| self.file_at(path));
            if let Some(table) = file.and_then(|file| config::load(self.reader, file)) {
                self.doubted(Held::Table(table), path.doubt());
                self.reader.heap.merge(bindings, table);
            }
        }
        self.lay_overrides(bindings, &given.get(1, "bindings").items());
        self.configs.push(bindings);
        Held::Unknown
    }

    /// What gin has bound to the parameters of the function or class of this name.
    pub(super) fn fill_from_gin(&mut self, name: &str, given: &mut Given) {
        if let Some(bindings) = self.reader.heap.get(self.shared, GIN).and_then(Held::table) {
            given.keywords.splice(0..0, self.section(bindings, name));
        }
    }

    fn shared_table(&mut self, key: &str) -> usize {
        let table = self
            .reader
            .heap
            .get(self.shared, key)
            .and_then(Held::table)
            .unwrap_or_else(|| self.reader.heap.table(None));
        self.reader.heap.set(self.shared, key, Held::Table(table));
        table
    }
}
