//! The job's own files to settings with their sites. Nothing in them is run, and only `Disk` opens one.
//!
//! docs/project.md describes what is found, and the limits.

mod allowance;
mod arguments;
mod config;
mod context;
mod disk;
mod entry;
mod hydra;
mod julia;
mod launcher;
mod make;
mod mentions;
mod neighbours;
mod python;
mod record;
mod shell;
mod store;
mod uses;
mod values;

pub use config::is_config;
pub use context::{read as read_context, syntax_error_in};
pub use disk::Disk;
pub use store::{Files, SyntaxError};

use fnv::FnvHashSet;

use crate::facts::{Facts, Flow, Opening, ProjectFile, Setting};
use arguments::Arguments;
use store::Store;
use uses::Uses;
use values::Heap;

/// What ties files to one run.
pub struct Leads<'a> {
    pub facts: &'a Facts,
    /// The logs' paths, as they were given.
    pub logs: &'a [&'a str],
    /// The logs' text.
    pub texts: &'a [&'a str],
    /// A notebook's cells, up to the one that failed.
    pub cells: Option<&'a str>,
}

/// What has been found so far.
pub struct Reader<'f> {
    store: Store<'f>,
    heap: Heap,
    uses: Uses,
    openings: Vec<Opening>,
    choices: Vec<(String, Vec<String>)>,
    /// The classes that parse the script's arguments.
    parsers: Vec<String>,
    flows: Vec<Flow>,
    /// The files that are this job's own, as opposed to those that were only looked at.
    in_job: FnvHashSet<usize>,
    /// The launchers that start this very job, though they did not start this run.
    same_job: FnvHashSet<usize>,
    /// The variables that the job was started with, where they are known.
    inherited: Option<FnvHashSet<String>>,
    /// The configs that have been loaded.
    loaded: Vec<usize>,
    /// The variables that the launcher sets.
    environment: Arguments,
}

pub struct Found {
    pub settings: Vec<Setting>,
    pub files: Vec<ProjectFile>,
    pub openings: Vec<Opening>,
    pub choices: Vec<(String, Vec<String>)>,
    pub parsers: Vec<String>,
    pub flows: Vec<Flow>,
    pub is_cut_short: bool,
    pub notices: Vec<String>,
}

impl<'f> Reader<'f> {
    pub fn new(files: Option<&'f dyn Files>) -> Self {
        let store = Store::new(files);
        let (heap, uses) = (Heap::new(store.allowance.clone()), Uses::new(store.allowance.clone()));
        let (openings, choices, parsers, flows, in_job, same_job, inherited, loaded, environment) = Default::default();
        Self { store, heap, uses, openings, choices, parsers, flows, in_job, same_job, inherited, loaded, environment }
    }

    /// Follows what the log and the command name.
    pub fn follow(&mut self, leads: &Leads<'_>) {
        // `env NAME=1 …` and `make NAME=1` set variables too.
        let typed = leads.facts.commands.iter().flat_map(|command| &command.argv);
        let typed =
            typed.flat_map(|word| word.split_whitespace()).filter_map(|word| Some(word.split_once('=')?.0.to_owned()));
        self.inherited = leads.facts.variable_names.clone().map(|names| names.into_iter().chain(typed).collect());
        let recorded = record::read(self, leads);
        let frames = entry::frames(self, leads);
        let logged = recorded.or_else(|| entry::logged_arguments(leads));
        let script = entry::script(self, logged.as_ref(), &frames);
        let mut arguments = launcher::arguments(self, leads, script, logged);
        arguments.configs.extend(entry::named_configs(self, leads));
        let script = script.or_else(|| entry::script(self, Some(&arguments), &[]));
        arguments.options().for_each(|(name, given)| self.uses.of_argument(name, given));
        if let Some(cells) = leads.cells {
            python::run_cells(self, cells);
        } else if let Some(script) = script.filter(|script| self.store.path(*script).ends_with(".py")) {
            python::run(self, script, &arguments, &frames);
        }
        julia::read(self, script, &frames, leads);
        config::read_unopened(self, &arguments);
        self.in_job.extend(&self.loaded);
        neighbours::find(self);
    }

    pub fn finish(self) -> Found {
        let Self { store, uses, openings, choices, parsers, flows, .. } = self;
        let (files, notices, is_cut_short) = store.finish();
        Found { settings: uses.into_settings(), files, openings, choices, parsers, flows, is_cut_short, notices }
    }
}
