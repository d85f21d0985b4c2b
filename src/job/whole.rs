//! What holds for a whole job: its frameworks, its devices, and what the user said of it.

use fnv::FnvHashSet;
use itertools::Itertools;

use crate::catalog::{Accelerator, Catalog, Framework, Layer, Mark, Model};
use crate::facts::Lever;
use crate::facts::{
    Bytes, Command, Facts, Language, Located, Measure, Quantity, Shell, Span, Trace, Value, Work, starts_word,
};
use crate::timeline::Runs;

/// A multi-line message, or the lines that pytest puts between, can separate an error from its frames this far.
const MAX_LINES_TO_TRACE: u64 = 12;

/// What the log cannot say.
#[derive(Debug, Clone, Copy, Default)]
pub struct Given {
    pub device_memory: Option<Bytes>,
    pub host_memory: Option<Bytes>,
    pub exit_code: Option<i32>,
    pub work: Option<Work>,
    /// The step at which it failed.
    pub step: Option<u64>,
    /// It was run with the probe.
    pub is_inspected: bool,
    /// oomdoc ran the job itself, and so has seen all of its output.
    pub is_watched: bool,
    /// Slurm was asked for its logs, and there may be none.
    pub is_from_slurm: bool,
    /// It has not run, and the question is whether it will fit.
    pub is_planned: bool,
}

pub struct Job<'a> {
    pub facts: &'a Facts,
    pub given: Given,
    /// A team's own first, then from the application down.
    pub frameworks: Vec<Recognised<'a>>,
    /// What its checkpoint's own files show of its model.
    pub checkpoint: Option<&'a Model>,
    pub(super) runs: Runs,
}

pub struct Recognised<'a> {
    pub framework: &'a Framework,
    pub version: Option<&'a str>,
    /// False if it is only listed as installed.
    pub is_in_use: bool,
    /// Where it shows.
    pub span: Option<Span>,
}

impl<'a> Job<'a> {
    pub fn new(facts: &'a Facts, given: Given, catalog: &'a Catalog) -> Self {
        // A Windows path holds no marker until its backslashes have been turned, as a frame's have.
        let frames = facts.traces.iter().flat_map(|trace| &trace.frames);
        let files = frames.map(|frame| frame.file.as_str()).unique().join("\n");
        let version = |name: &str| {
            facts.versions.iter().find(|(package, _)| package == name).map(|(_, version)| version.as_str())
        };
        let mentioned = |word: &str| facts.markers.iter().find(|seen| seen.value == word).map(|seen| seen.span);
        let typed = |words: &str| facts.commands.iter().find(|command| command.holds(words));
        let mut words: FnvHashSet<&str> = facts.markers.iter().map(|seen| seen.value.as_str()).collect();
        let markers = &catalog.vocabulary().markers;
        markers.for_each_match(&files, |index, at| words.extend(starts_word(&files, at).then(|| markers.text(index))));
        let lengths = words.iter().fold(0u64, |lengths, word| lengths | 1 << (word.len() % 64));
        let is_shown = |mark: Mark<'_>| match mark {
            // Nearly all of the catalog's words are absent, and their lengths show that sooner than their hashes.
            Mark::Word(word) => lengths >> (word.len() % 64) & 1 == 1 && words.contains(word),
            Mark::Command(words) => typed(words).is_some(),
            Mark::Package(name) => version(name).is_some(),
            Mark::Id(id) => facts.named_programs.iter().chain(&facts.assumed_programs).any(|named| named == id),
        };
        let matching = catalog.matching(is_shown);
        let command_of = |framework: &Framework| framework.commands.iter().find_map(|words| typed(words));
        let recognise = |framework: &'a Framework| {
            let word = framework
                .recognise
                .iter()
                .find(|word| is_shown(Mark::Word(word)) && !names_an_environment(word, framework.layer, &files));
            let command = command_of(framework);
            Recognised {
                framework,
                version: framework.packages.iter().find_map(|name| version(name)),
                is_in_use: word.is_some() || command.is_some() || is_shown(Mark::Id(&framework.id)),
                span: command.and_then(|command| command.span).or_else(|| mentioned(word?)),
            }
        };
        let is_there = |seen: &Recognised<'_>| seen.is_in_use || seen.version.is_some();
        let mut frameworks: Vec<_> = matching.into_iter().map(recognise).filter(is_there).collect();
        // Within a layer, the user configures the one whose command was typed, or else the one nearest their code.
        let depth =
            |framework: &Framework| framework.recognise.iter().filter_map(|word| files.find(word.as_str())).min();
        frameworks.sort_by_cached_key(|&Recognised { framework, .. }| {
            let is_typed = command_of(framework).is_some();
            let is_named = is_shown(Mark::Id(&framework.id));
            (!catalog.is_own(framework), framework.layer, !is_named, !is_typed, depth(framework).unwrap_or(usize::MAX))
        });
        Self { facts, given, frameworks, checkpoint: None, runs: Runs::of(facts) }
    }

    pub fn with_checkpoint(self, checkpoint: Option<&'a Model>) -> Self {
        Self { checkpoint, ..self }
    }

    pub fn in_use(&self) -> impl Iterator<Item = &Recognised<'a>> {
        self.frameworks.iter().filter(|seen| seen.is_in_use)
    }

    /// Whether it only stands in for a program that nothing names.
    pub fn assumes(&self, framework: &Framework) -> bool {
        self.facts.assumed_programs.contains(&framework.id)
    }

    pub fn names_no_program(&self) -> bool {
        !self.facts.assumed_programs.is_empty() && self.in_use().all(|seen| self.assumes(seen.framework))
    }

    /// Whether the job's own Python has been read.
    pub fn has_script(&self) -> bool {
        self.facts.files.iter().any(|file| file.path.ends_with(".py") || file.path.ends_with(".ipynb"))
    }

    pub fn lacks(&self, lever: Lever) -> bool {
        self.in_use().any(|seen| seen.framework.lacks.contains(&lever))
    }

    /// The command that is known from outside, or else the one typed last before `at`, or else the only one.
    pub fn command_at(&self, at: Span) -> Option<&'a Command> {
        let commands =
            || self.facts.commands.iter().filter(|command| !command.argv.first().is_none_or(String::is_empty));
        let typed = || {
            commands()
                .rfind(|command| command.span.is_some_and(|span| at.follows(span) && self.runs.are_same(at, span)))
        };
        commands().find(|command| command.span.is_none()).or_else(typed).or_else(|| commands().exactly_one().ok())
    }

    /// The job's command, and the one inside it where that is only a launcher.
    pub fn commands_at(&self, at: Span) -> impl Iterator<Item = &'a Command> {
        self.command_at(at).into_iter().chain(self.facts.commands.iter().filter(|command| command.span.is_none()))
    }

    /// False if the script lists the words that this option takes, and this is not one.
    pub fn accepts(&self, option: &str, value: &Value) -> bool {
        let is_listed = |choices: &[String]| choices.contains(&value.to_string());
        self.facts.choices.iter().all(|(flag, choices)| flag != option || is_listed(choices))
    }

    pub fn has_any_marker(&self, words: &[String]) -> bool {
        self.facts.markers.iter().any(|seen| words.contains(&seen.value))
    }

    /// Whether the job's device has native bfloat16; `None` if the log does not name it, or names both kinds.
    pub fn has_bf16(&self) -> Option<bool> {
        let known = self.facts.devices.iter().filter_map(|device| Accelerator::named(&device.name).bf16);
        known.dedup().exactly_one().ok()
    }

    pub fn shell(&self) -> Shell {
        let files = || self.facts.traces.iter().flat_map(|trace| &trace.frames).map(|frame| frame.file.as_str());
        match self.facts.commands.iter().rfind(|command| command.shell != Shell::Posix) {
            Some(command) => command.shell,
            None if files().any(|file| file.starts_with("Cell In") || file.starts_with("<ipython")) => Shell::Notebook,
            None if self.is_on_windows() => Shell::Power,
            None => Shell::Posix,
        }
    }

    pub fn is_on_windows(&self) -> bool {
        let mut frames = self.facts.traces.iter().flat_map(|trace| &trace.frames);
        frames.any(|frame| frame.file.get(1..3) == Some(":/"))
            || self.facts.commands.iter().any(|command| matches!(command.shell, Shell::Cmd | Shell::Power))
    }

    /// The trace that belongs to the message at `span`: above it in Python, below it in Julia.
    pub fn trace_of(&self, span: Span) -> Option<&'a Trace> {
        let traces = &self.facts.traces;
        let next = traces.partition_point(|trace| trace.span <= span);
        let is_near =
            |later: Span, earlier: Span| later.lines_after(earlier).is_some_and(|lines| lines <= MAX_LINES_TO_TRACE);
        let holds =
            |trace: &&Trace| trace.span.source == span.source && (span <= trace.end || is_near(span, trace.end));
        // Interleaved ranks' traces overlap in the file, so it is the message's own place in the text that counts.
        let above = traces[..next].iter().rev().take(64).filter(|trace| trace.span.start <= span.start);
        let above = above
            .filter(|trace| trace.language == Language::Python && holds(trace))
            .max_by_key(|trace| trace.span.start);
        let below = traces.get(next).filter(|trace| trace.language == Language::Julia && is_near(trace.span, span));
        let around = traces[..next].last().filter(|trace| trace.language == Language::Julia && span <= trace.end);
        below.or(above).or(around).filter(|trace| self.runs.are_same(span, trace.span))
    }

    /// The figure printed nearest before `at` in the same run or, failing that, nearest after it.
    pub fn measure(&self, quantity: Quantity, at: Span) -> Option<&'a Measure> {
        let all = || self.measures(quantity, at);
        all().rfind(|measure| at.follows(measure.span)).or_else(|| all().next())
    }

    /// All those of the run that `at` is in.
    pub fn measures(&self, quantity: Quantity, at: Span) -> impl DoubleEndedIterator<Item = &'a Measure> {
        let all = self.facts.measures.iter();
        all.filter(move |measure| measure.quantity == quantity && self.runs.are_same(at, measure.span))
    }

    /// The failed test in whose section a place lies.
    pub fn test_at(&self, span: Span) -> Option<&'a Located<String>> {
        let tests = &self.facts.tests;
        tests[..tests.partition_point(|test| test.span <= span)].last().filter(|test| test.span.source == span.source)
    }

    /// How many lines of its log come after `span`.
    pub fn lines_after(&self, span: Span) -> u64 {
        self.facts.ends.iter().find_map(|end| end.lines_after(span)).unwrap_or(0)
    }
}

/// Whether a folder is in these paths only as the name of a Python environment: `envs/pytorch/lib/…/jax/api.py`.
fn names_an_environment(folder: &str, layer: Layer, files: &str) -> bool {
    let is_environment = |below: &str| {
        let is_its_root = ["lib/", "lib64/", "Lib/"].iter().any(|library| below.starts_with(library));
        // An application keeps its environment in its own folder, so that folder still names it.
        (below.contains("-packages/") || below.contains("lib/python")) && (is_its_root || layer != Layer::Application)
    };
    let mut places = files.lines().filter_map(|file| Some(file.rsplit_once(folder)?.1)).peekable();
    folder.ends_with('/') && places.peek().is_some() && places.all(is_environment)
}
