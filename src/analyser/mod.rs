//! The pipeline, from bytes to a report.

pub mod observed;
pub mod options;
#[cfg(feature = "project")]
mod project;
pub mod typed;

use std::io::{self, Read};

use crate::analyser::observed::Observed;
use crate::analyser::options::Options;
use crate::assemble::{self, Source};
use crate::catalog::Lever;
use crate::clean::clean;
use crate::facts::{Bytes, Death, Facts, Setting, Style};
use crate::input::{self, CellTexts, Content, MAX_NOTEBOOK, MAX_WINDOW};
use crate::job::{self, Job};
use crate::parse::{self, STEMS};
use crate::report::Report;
use crate::rules::{self, Weighing};
use crate::scan::{Kept, Scanner};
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
    facts: Facts,
    notices: Vec<String>,
    /// The source of a notebook's outputs, and its code.
    cells: Option<(usize, String)>,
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
    /// Not one byte of it could be read or decompressed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Analyser {
    /// An analyser that has read nothing yet.
    pub fn new(options: Options) -> Self {
        let (open, sources, facts, notices) = Default::default();
        Self { options, observed: None, open, sources, facts, notices, cells: None, kept_bytes: 0, passed_over: 0 }
    }

    /// Adds the next bytes of the log called `name`: uncompressed UTF-8, cut anywhere.
    pub fn feed(&mut self, name: &str, chunk: &[u8]) {
        let index = self.open.iter().position(|(open, _)| open == name).unwrap_or_else(|| {
            self.open.push((name.to_owned(), Scanner::new(&STEMS)));
            self.open.len() - 1
        });
        self.open[index].1.feed(chunk);
    }

    /// Reads a whole log in any form: compressed, UTF-16, or a notebook.
    ///
    /// # Errors
    ///
    /// If it is not a log, or none of it can be read. A stream that fails part of the way gives a notice instead.
    pub fn read(&mut self, name: &str, stream: impl Read + Send) -> Result<(), ReadError> {
        let text = match input::open(Box::new(stream))? {
            Content::Binary => return Err(ReadError::Binary),
            Content::Zip => return Err(ReadError::Zip),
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

    /// How each cause weighs for the first failure.
    pub(crate) fn weigh(self) -> Vec<Weighing> {
        self.conclude(|job, _, _| job::tell(job).incidents.first().map(rules::weigh).unwrap_or_default())
    }

    pub(crate) fn conclude<T>(mut self, conclusion: impl FnOnce(&Job<'_>, &[Source], Vec<String>) -> T) -> T {
        for (name, scanner) in std::mem::take(&mut self.open) {
            self.add_log(&name, scanner.finish());
        }
        if self.passed_over > 0 {
            self.notices.push(format!(
                "The job has too much log to hold: {} of its files were read and then left out.",
                self.passed_over
            ));
        }
        #[cfg(feature = "project")]
        let disk = self.options.project.take();
        #[cfg(feature = "project")]
        let mut reader = project::reader(disk.as_ref());
        for (name, text) in std::mem::take(&mut self.options.contexts) {
            let first_setting = self.facts.settings.len();
            self.add_context(&name, Kept::whole(text.clone().into_bytes()));
            #[cfg(feature = "project")]
            if crate::project::read_context(&mut reader, &name, &text) {
                self.facts.settings.truncate(first_setting);
            }
            self.facts.settings[first_setting..].iter_mut().for_each(|setting| setting.from_user = true);
        }
        let is_printed = |given: &&Setting| self.facts.settings.iter().any(|own| own.leaf() == given.leaf());
        let mistyped = self
            .options
            .settings
            .iter()
            .filter(|given| !is_printed(given))
            .filter_map(|given| Some((&given.name, Lever::near_miss(given.leaf())?)));
        self.notices.extend(
            mistyped.map(|(name, near)| format!("Nothing here uses a setting named {name}. Did you mean {near}?")),
        );
        self.facts.settings.append(&mut self.options.settings);
        let observed = self.observed.take().unwrap_or_default();
        let markers = self.options.catalog.markers();
        let source = observed.into_facts(self.options.given.exit_code, self.sources.len(), &markers, &mut self.facts);
        self.sources.push(source);

        self.facts.sort();
        self.facts.events.extend(timeline::quiet_events(&self.facts));
        self.facts.events.sort_by_key(|event| event.span);
        #[cfg(feature = "project")]
        self.add_project(reader);
        self.add_model_config();
        let job = Job::new(&self.facts, self.options.given, &self.options.catalog);
        conclusion(&job, &self.sources, self.notices)
    }

    /// Only the dimensions are taken: a config's `torch_dtype` is how the weights were saved, not how they were loaded.
    fn add_model_config(&mut self) {
        const MAX_NAMES: usize = 8;
        let Some(config_of) = self.options.config_of.filter(|_| !self.facts.events.is_empty()) else { return };
        let names = self.facts.settings.iter().rev().filter(|setting| job::names_a_model(setting)).take(MAX_NAMES);
        let Some(config) = names.map(|setting| setting.value.to_string()).find_map(|name| config_of(&name)) else {
            return;
        };
        let document = clean(self.sources.len(), Kept::whole(config.into_bytes()).windows);
        let mut found = Facts::default();
        parse::context(&document, &[], &mut found);
        self.facts.settings.extend(found.settings.into_iter().filter(job::is_a_dimension));
        self.sources.push(Source::new("config.json", document));
    }

    pub(crate) fn observe(&mut self, observed: Observed) {
        self.observed = Some(observed);
    }

    pub(crate) fn add_log(&mut self, name: &str, kept: Kept) {
        let (size, total) = (kept.kept_bytes(), kept.total_bytes);
        let document = clean(self.sources.len(), kept.windows);
        if self.kept_bytes >= ROOM_FOR_ALL {
            let mut own = Facts::default();
            parse::log(&document, &[], &mut own);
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
        parse::log(&document, &self.options.catalog.markers(), &mut self.facts);
        self.sources.push(Source { repeats: kept.repeats, is_log: true, ..Source::new(name, document) });
    }

    fn add_context(&mut self, name: &str, kept: Kept) {
        let document = clean(self.sources.len(), kept.windows);
        parse::context(&document, &self.options.catalog.markers(), &mut self.facts);
        self.sources.push(Source::new(name, document));
    }

    fn add_cells(&mut self, name: &str, cells: CellTexts, is_source_code: bool) {
        let mut scanner = Scanner::new(&STEMS);
        scanner.feed(cells.text.as_bytes());
        drop(cells.text);
        let index = self.sources.len();
        if is_source_code {
            // Only its shell commands are taken here; its Python is parsed.
            let first = self.facts.settings.len();
            self.add_context(name, scanner.finish());
            let scraped = self.facts.settings.split_off(first).into_iter();
            self.facts
                .settings
                .extend(scraped.filter(|setting| matches!(setting.style, Style::Flag | Style::Override | Style::Env)));
        } else {
            self.add_log(name, scanner.finish())
        }
        if let Some(source) = self.sources.get_mut(index) {
            source.cell_lines = cells.first_lines;
        }
    }
}
