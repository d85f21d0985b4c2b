//! The job's own files to claims with their sites. Nothing in them is run, and only `Disk` opens one.
//!
//! docs/project.md describes what is found, and the limits.

mod allowance;
mod arguments;
mod config;
mod context;
mod copies;
mod disk;
mod entry;
mod flat;
mod hydra;
mod julia;
mod known;
mod launcher;
mod make;
mod mentions;
mod neighbours;
mod notebook;
mod python;
mod record;
mod remembered;
mod shell;
mod store;
mod uses;
mod values;

pub use config::is_config;
#[cfg(feature = "cli")]
pub use context::syntax_error_in;
pub use context::{ENDINGS as CONTEXT_ENDINGS, can_read as can_read_context, read as read_context};
pub use disk::Disk;
#[cfg(feature = "cli")]
pub use launcher::sbatch_option;
pub use shell::UNKNOWN;
pub use store::Files;
#[cfg(feature = "cli")]
pub use store::SyntaxError;

use std::rc::Rc;

use fnv::{FnvHashMap, FnvHashSet};

use crate::facts::{Claim, Evaluation, Facts, Flow, Keeping, Opening, Param, ProjectFile, Style};
use arguments::Arguments;
use known::Known;
use store::Store;
use uses::Uses;
use values::{Heap, Held};

/// What ties files to one run.
pub struct Leads<'a> {
    pub facts: &'a Facts,
    /// The logs' paths, as they were given.
    pub logs: &'a [&'a str],
    /// The logs' text.
    pub texts: &'a [&'a str],
    /// A notebook's cells up to the one that failed, and where that one starts.
    pub cells: Option<(&'a str, usize)>,
    /// The folder that the job ran in, on this machine.
    pub folder: Option<&'a str>,
    /// The job has not run, so no log can choose among a launcher's commands.
    pub is_planned: bool,
}

/// What has been found so far.
pub struct Reader<'f> {
    store: Store<'f>,
    heap: Heap,
    uses: Uses,
    known: Rc<Known>,
    /// The folder that the job ran in.
    folder: String,
    /// The variables that the launcher sets.
    environment: Arguments,
    /// Those that the script has set itself.
    set_variables: FnvHashMap<String, Held>,
    /// The configs that have been loaded.
    loaded: Vec<usize>,
    /// Those that the script has put in Hydra's store, by group and name.
    stored_configs: FnvHashMap<String, usize>,
    /// The files that are this job's own, as opposed to those that were only looked at.
    in_job: FnvHashSet<usize>,
    /// The launchers that start this very job, though they did not start this run.
    same_job: FnvHashSet<usize>,

    openings: Vec<Opening>,
    choices: Vec<(String, Vec<String>)>,
    markers: Vec<String>,
    launched: Vec<String>,
    other_launch: Option<String>,
    flags: Vec<(String, Flag)>,
    flows: Vec<Flow>,
    copies: Vec<(Param, Claim)>,
    keepings: Vec<Keeping>,
    evaluation: Option<Evaluation>,
}

/// What the script's own parser made of a flag in its command.
pub enum Flag {
    /// It gave the option of this long name its value.
    Sets(String),
    /// It turned a switch on by being there.
    TurnsOn,
    /// A later spelling of the same option replaced it, or it only looks like one of the options.
    Ignored,
}

pub struct Found {
    pub claims: Vec<Claim>,
    pub files: Vec<ProjectFile>,
    pub openings: Vec<Opening>,
    pub choices: Vec<(String, Vec<String>)>,
    /// The catalog's words that the files show: a parser's class, or a scheduler's mark.
    pub markers: Vec<String>,
    /// The words of the launcher's command that starts the job.
    pub launched: Vec<String>,
    /// One that starts it with other settings, in a job that has not run.
    pub other_launch: Option<String>,
    pub flags: Vec<(String, Flag)>,
    pub flows: Vec<Flow>,
    pub copies: Vec<(Param, Claim)>,
    pub keepings: Vec<Keeping>,
    pub evaluation: Option<Evaluation>,
    pub is_cut_short: bool,
    pub notices: Vec<String>,
}

impl<'f> Reader<'f> {
    pub fn new(files: Option<&'f dyn Files>) -> Self {
        let store = Store::new(files);
        Self {
            heap: Heap::new(store.allowance.clone()),
            uses: Uses::new(store.allowance.clone()),
            store,
            known: Rc::default(),
            folder: String::new(),
            environment: Arguments::default(),
            set_variables: FnvHashMap::default(),
            loaded: Vec::new(),
            stored_configs: FnvHashMap::default(),
            in_job: FnvHashSet::default(),
            same_job: FnvHashSet::default(),
            openings: Vec::new(),
            choices: Vec::new(),
            markers: Vec::new(),
            launched: Vec::new(),
            other_launch: None,
            flags: Vec::new(),
            flows: Vec::new(),
            copies: Vec::new(),
            keepings: Vec::new(),
            evaluation: None,
        }
    }

    /// Follows what the log and the command name.
    pub fn follow(&mut self, leads: &Leads<'_>) {
        self.known = Rc::new(Known::of(leads.facts));
        self.folder = leads.folder.and_then(|folder| self.store.source?.locate(folder)).unwrap_or_default();
        let recorded = record::read(self, leads);
        let frames = entry::frames(self, leads);
        let cells = leads.cells.map(|(code, start)| (notebook::open(self, leads.logs, code), start));
        let in_cell = cells.and_then(|(file, start)| notebook::command(self, file, start));
        if let Some((file, _)) = cells.filter(|_| in_cell.is_none()) {
            return python::run_cells(self, file);
        }
        let logged = recorded.or_else(|| entry::logged_arguments(leads));
        let script = entry::script(self, in_cell.as_ref().or(logged.as_ref()), &frames);
        let mut arguments = in_cell.unwrap_or_else(|| launcher::arguments(self, leads, script, logged));
        arguments.configs.extend(entry::named_configs(self, leads, script));
        let script = script.or_else(|| entry::script(self, Some(&arguments), &[]));
        arguments.options().for_each(|(name, given)| self.uses.of_argument(name, given));
        if let Some(script) = script.filter(|script| self.store.path(*script).ends_with(".py")) {
            python::run(self, script, &arguments, &frames);
        }
        julia::read(self, script, &frames, leads);
        config::read_unopened(self, &arguments);
        self.in_job.extend(&self.loaded);
        neighbours::find(self);
    }

    /// A path in the job's command, which may have been given on another machine.
    fn open_typed(&mut self, path: &str) -> Option<usize> {
        let in_its_folder = self.store.open(&store::joined(&self.folder, path)).filter(|_| !path.starts_with('/'));
        let found = in_its_folder.or_else(|| self.store.open_local(path));
        found.or_else(|| self.store.open_by_ending(path, &["", "src"], |_| true))
    }

    pub fn finish(self) -> Found {
        let (files, notices, is_cut_short) = self.store.finish();
        let mut claims = self.uses.into_claims();
        for claim in claims.iter_mut().filter(|claim| claim.style == Style::Config && claim.form.is_none()) {
            claim.form = claim.site().and_then(|site| config::form(&files[site.file].path, claim));
        }
        Found {
            claims,
            files,
            openings: self.openings,
            choices: self.choices,
            markers: self.markers,
            launched: self.launched,
            other_launch: self.other_launch,
            flags: self.flags,
            flows: self.flows,
            copies: self.copies,
            keepings: self.keepings,
            evaluation: self.evaluation,
            is_cut_short,
            notices,
        }
    }
}
