//! The pipeline, from bytes to a report.

mod checkpoint;
pub mod fit;
pub mod observed;
pub mod options;
#[cfg(feature = "project")]
mod project;
mod snapshots;
#[cfg(feature = "markup")]
pub mod typed;
mod writer;

use std::io::{self, Read};

use crate::analyser::observed::Observed;
use crate::analyser::options::Options;
use crate::assemble::{self, Source};
use crate::catalog::Model;
use crate::clean::clean;
use crate::config::{self, Precision};
use crate::facts::{Bytes, Death, Facts};
use crate::input::{self, CellTexts, Content, MAX_NOTEBOOK, MAX_WINDOW};
use crate::job::Job;
use crate::parse::{self, STEMS};
use crate::report::Report;
use crate::scan::{Kept, Scanner};
use crate::snapshot::{self, Snapshot};
use crate::timeline;

/// Once this much text of one job is held, as from hundreds of ranks, a further log is held only if it fails.
const ROOM_FOR_ALL: u64 = 4 << 20;
const ROOM_FOR_FAILURES: u64 = 8 << 20;

/// Diagnoses one job from its logs, in one pass and bounded memory.
///
/// ```
/// use oomdoc::{Analyser, Options};
///
/// let mut analyser = Analyser::new(Options::default().exit_code(1));
/// analyser.feed("stderr", b"RuntimeError: DataLoader worker (pid 7) is kil");
/// analyser.feed("stderr", b"led by signal: Bus error.\n");
/// assert_eq!(analyser.finish().findings[0].cause, oomdoc::report::Cause::SharedMemory);
/// ```
pub struct Analyser {
    options: Options,
    observed: Option<Observed>,
    /// The logs that are still being fed, by name.
    open: Vec<(String, Scanner)>,
    sources: Vec<Source>,
    snapshots: Vec<Snapshot>,
    facts: Facts,
    notices: Vec<String>,
    /// The source of a notebook's outputs, and its code.
    cells: Option<(usize, String)>,
    /// The folder that the job was seen to run in.
    folder: Option<String>,
    checkpoint: Option<Model>,
    kept_bytes: u64,
    passed_over: usize,
}

/// Why a stream could not be read as a log.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// It holds no text.
    #[error("it is a binary file, not a log")]
    Binary,
    /// It is a zip archive, which may hold many jobs.
    #[error("it is a zip archive")]
    Zip,
    /// It is a pickle or a profile that is no snapshot of a device's memory, or not a whole one.
    #[error("{0}")]
    Snapshot(String),
    /// Not one byte of it could be read or decompressed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<snapshot::Refusal> for ReadError {
    fn from(refusal: snapshot::Refusal) -> Self {
        Self::Snapshot(refusal.to_string())
    }
}

impl Analyser {
    /// An analyser that has read nothing yet.
    pub fn new(options: Options) -> Self {
        let (open, sources, facts, notices) = Default::default();
        Self {
            options,
            observed: None,
            open,
            sources,
            snapshots: Vec::new(),
            facts,
            notices,
            cells: None,
            folder: None,
            checkpoint: None,
            kept_bytes: 0,
            passed_over: 0,
        }
    }

    /// Adds the next bytes of the log called `name`: uncompressed UTF-8, cut anywhere.
    pub fn feed(&mut self, name: &str, chunk: &[u8]) {
        let index = self.open.iter().position(|(open, _)| open == name).unwrap_or_else(|| {
            self.open.push((name.to_owned(), Scanner::new(&STEMS)));
            self.open.len() - 1
        });
        self.open[index].1.feed(chunk);
    }

    /// Reads a whole log in any form: compressed, UTF-16, or a notebook. It may also be an allocator snapshot, or
    /// a device memory profile.
    ///
    /// # Errors
    ///
    /// If it is not a log, or none of it can be read. A stream that fails part of the way gives a notice instead.
    pub fn read(&mut self, name: &str, stream: impl Read + Send) -> Result<(), ReadError> {
        let text = match input::open(Box::new(stream))? {
            Content::Binary => return Err(ReadError::Binary),
            Content::Zip => return Err(ReadError::Zip),
            Content::Dump(form, mut dump) => {
                self.snapshots.push(snapshot::read(name, form, &mut dump)?);
                return Ok(());
            }
            Content::Text(text) => text,
            Content::BrokenNotebook(text) => {
                self.notices.push(format!(
                    "{name} is a notebook that is damaged or over {}, so it was read as plain text.",
                    Bytes(MAX_NOTEBOOK)
                ));
                text
            }
            Content::Notebook(notebook) => {
                self.cells = Some((self.sources.len(), notebook.sources.text.clone()));
                self.add_cells(name, notebook.outputs, false);
                self.add_cells(&format!("{name} (source)"), notebook.sources, true);
                return Ok(());
            }
        };
        let (kept, outcome) = Scanner::read(&STEMS, text);
        if let Err(error) = outcome {
            let window = Bytes(MAX_WINDOW);
            self.notices.push(format!("{name} is cut short or damaged, or needs a window over {window} ({error}). This is the diagnosis of what came before; the crash may be missing."));
        }
        self.add_log(name, kept);
        Ok(())
    }

    /// The report on all that was read, with its secrets masked.
    pub fn finish(self) -> Report {
        crate::secrets::masked(&self.finish_unmasked())
    }

    /// For a caller that adds to the report or acts on it, and then masks it itself.
    pub(crate) fn finish_unmasked(self) -> Report {
        self.conclude(assemble::report)
    }

    /// The stages that come after reading, in order.
    pub(crate) fn conclude<T>(
        mut self,
        conclusion: impl for<'j> FnOnce(&'j Job<'j>, &[Source], Vec<String>) -> T,
    ) -> T {
        let damage = self.gather();
        let mut notices = std::mem::take(&mut self.notices);
        notices.extend(damage.map(|why| format!("{why}.")));
        conclusion(&self.job(), &self.sources, notices)
    }

    /// Puts all the facts together. It gives back why the model's checkpoint cannot be read, if it cannot.
    fn gather(&mut self) -> Option<String> {
        self.close_logs();
        self.add_contexts();
        self.add_what_the_user_set();
        self.add_what_was_observed();
        self.add_snapshots();
        self.facts.sort();
        self.facts.events.extend(timeline::quiet_events(&self.facts));
        self.facts.events.sort_by_key(|event| event.span);
        #[cfg(feature = "project")]
        self.add_project();
        config::spell_out_opposites(&mut self.facts.claims);
        self.add_checkpoint().err()
    }

    fn close_logs(&mut self) {
        for (name, scanner) in std::mem::take(&mut self.open) {
            self.add_log(&name, scanner.finish());
        }
        if self.passed_over > 0 {
            self.notices.push(format!(
                "The job has too much log to hold: {} of its files were read and then left out.",
                self.passed_over
            ));
        }
    }

    /// Their settings are read with the project's, each file by the parser of its language.
    fn add_contexts(&mut self) {
        for (name, text) in &self.options.contexts {
            let document = clean(self.sources.len(), Kept::whole(text.clone().into_bytes()).windows);
            parse::surroundings(&document, self.options.catalog.vocabulary(), &mut self.facts);
            self.sources.push(Source::new(name, document));
            self.notices.extend(options::why_unread(name, text));
        }
    }

    fn add_what_the_user_set(&mut self) {
        let mistyped = |name: &str, leaf: &str| {
            config::meant_by(leaf).map(|near| format!("Nothing here uses a setting named {name}. Did you mean {near}?"))
        };
        for given in &self.options.claims {
            let is_printed = self.facts.claims.iter().any(|own| own.leaf() == given.leaf());
            self.notices.extend(mistyped(&given.name, given.leaf()).filter(|_| !is_printed));
            if given.leaf() == "dtype" && Precision::of("dtype", &given.value).or(Precision::of_double(given)).is_none()
            {
                self.notices.push(format!("dtype={} is none of fp16, bf16, fp32 and fp64.", given.value));
            }
        }
        self.facts.claims.append(&mut self.options.claims);
        self.facts.versions.splice(0..0, self.options.versions.drain(..));
        self.facts.named_model.clone_from(&self.options.model);
        self.facts.named_programs.append(&mut self.options.programs);
        self.notices.extend(self.options.tried.iter().filter_map(|tried| mistyped(&tried.name, &tried.name)));
        self.facts.tried.append(&mut self.options.tried);
    }

    fn add_what_was_observed(&mut self) {
        let is_surely_its = self.options.given.is_watched || self.options.given.is_from_slurm;
        let seen = self.observed.take().filter(|seen| is_surely_its || seen.is_of(&self.facts));
        let mut observed = seen.unwrap_or_default();
        if let Some(command) = self.options.command.take() {
            (observed.command, observed.scripts) = (Some(command), Vec::new());
        }
        observed.devices.splice(0..0, self.options.device.take());
        self.folder = observed.folder.clone();
        let vocabulary = self.options.catalog.vocabulary();
        let source = observed.into_facts(self.options.given, self.sources.len(), vocabulary, &mut self.facts);
        self.sources.push(source);
    }

    #[cfg(feature = "cli")]
    pub(crate) fn observe(&mut self, observed: Observed) {
        self.observed = Some(observed);
    }

    #[cfg(feature = "cli")]
    pub(crate) fn set_project(&mut self, project: Option<crate::project::Disk>) {
        self.options.project = project;
    }

    pub(crate) fn add_log(&mut self, name: &str, kept: Kept) {
        let (size, total) = (kept.kept_bytes(), kept.total_bytes);
        let document = clean(self.sources.len(), kept.windows);
        if self.kept_bytes >= ROOM_FOR_ALL {
            let mut own = Facts::default();
            parse::log(&document, self.options.catalog.vocabulary(), &mut own);
            // The one rank that ran out of memory may come after many that only echo it.
            let is_first_of_ours = !own.events.is_empty() && self.facts.events.iter().all(|event| event.advisory);
            let is_first_death = |death: &Death| !death.is_echo || self.facts.deaths.is_empty();
            let has_news = !own.events.is_empty() || own.deaths.iter().any(is_first_death);
            if !is_first_of_ours && (self.kept_bytes >= ROOM_FOR_FAILURES || !has_news) {
                self.passed_over += 1;
                return;
            }
        }
        if kept.has_lost_blocks {
            self.notices.push(format!(
                "{name} is {}. All of it was searched, and {} was read closely: its start, its end, each distinct error, and samples.",
                Bytes(total),
                Bytes(size)
            ));
        }
        self.kept_bytes += size;
        parse::log(&document, self.options.catalog.vocabulary(), &mut self.facts);
        self.sources.push(Source { repeats: kept.repeats, is_log: true, ..Source::new(name, document) });
    }

    fn add_cells(&mut self, name: &str, cells: CellTexts, is_source_code: bool) {
        let mut scanner = Scanner::new(&STEMS);
        scanner.feed(cells.text.as_bytes());
        drop(cells.text);
        let index = self.sources.len();
        if is_source_code {
            let document = clean(index, scanner.finish().windows);
            parse::cells(&document, self.options.catalog.vocabulary(), &mut self.facts);
            self.sources.push(Source::new(name, document));
        } else {
            self.add_log(name, scanner.finish());
        }
        if let Some(source) = self.sources.get_mut(index) {
            source.cell_lines = cells.first_lines;
        }
    }
}
