//! What a job was doing when it failed, and the signs of its kind, from the lexicon's words.

use itertools::Itertools;

use super::whole::Job;
use crate::catalog::lexicon::{self, FrameText, Meaning, Place, Term};
use crate::catalog::{Phase, Trait};
use crate::config::Config;
use crate::facts::{Activity, Buffer, Command, Frame, Located, Metric, Sign, Span};

/// An operation's own frame and its caller's: `softmax` under an attention function.
const OPERATION_DEPTH: usize = 2;
/// The first few buffers of a dump are the ones that matter.
pub(super) const BUFFERS_READ: usize = 3;

/// One sign of an activity.
#[derive(Debug, Clone, Copy)]
pub struct Doing<'a> {
    pub activity: Activity,
    pub span: Span,
    /// The framework's own words for this phase.
    pub name: Option<&'a str>,
    pub source: Source,
}

/// Where a word was found. Only a frame shows the moment of the failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Frame,
    /// The line that the job announced last.
    Banner,
    Script,
    Setting,
}

/// All that the words around a failure mean, the nearest to it first.
#[derive(Clone, Default)]
pub struct Words<'a> {
    pub doings: Vec<Doing<'a>>,
    pub signs: Vec<Located<Sign>>,
    /// The activities that count only if the job proves to show a sign.
    conditions: Vec<Option<Sign>>,
}

pub fn read<'a>(
    job: &Job<'a>,
    config: &Config<'_>,
    failure: Span,
    frames: &[&Frame],
    buffers: &[&Buffer],
) -> Words<'a> {
    let phases: Vec<&Phase> = job.in_use().flat_map(|seen| &seen.framework.phases).collect();
    let mut words = Words::default();
    for buffer in buffers.iter().take(BUFFERS_READ) {
        words.read_frames(operator_frames(buffer).iter(), &phases, usize::MAX);
    }
    words.read_frames(
        executable_frame(job, failure).iter().filter(|_| buffers.iter().all(|own| own.ordinal.is_some())),
        &phases,
        0,
    );
    words.read_frames(callees(frames).iter(), &phases, 1);
    words.read_frames(frames.iter().copied(), &phases, OPERATION_DEPTH);
    words.read_surroundings(job, config, failure, frames);
    words.settle_conditions();
    words.read_banners(job, &phases, failure, frames, buffers);
    words
}

impl<'a> Words<'a> {
    fn add(&mut self, term: &Term, span: Span, source: Source) {
        match term.meaning {
            Meaning::Sign(sign) => self.signs.push(Located::new(sign, span)),
            Meaning::Activity(activity) => {
                self.doings.push(Doing { activity, span, name: None, source });
                self.conditions.push(term.needs);
            }
        }
    }

    /// `frames` are the outermost first.
    fn read_frames<'f>(
        &mut self,
        frames: impl DoubleEndedIterator<Item = &'f Frame>,
        phases: &[&'a Phase],
        operation_depth: usize,
    ) {
        let mut depth = 0;
        for frame in frames.rev() {
            let is_here = |marker: &String| {
                frame.function == *marker || (marker.contains(['/', '.']) && frame.file.contains(marker))
            };
            for phase in phases.iter().filter(|phase| phase.frames.iter().any(is_here)) {
                self.doings.push(Doing {
                    activity: phase.activity,
                    span: frame.span,
                    name: phase.name.as_deref(),
                    source: Source::Frame,
                });
                self.conditions.push(None);
            }
            // An outer line's arguments are only passed on: `fit(model, replay_buffer)` is no buffer's code.
            let code =
                if depth < operation_depth { &frame.code } else { frame.code.split('(').next().unwrap_or_default() };
            let terms = lexicon::terms_of_frame(FrameText {
                path: &frame.file,
                function: &frame.function,
                code,
                is_own: frame.is_users(),
            });
            let means = |meaning| terms.iter().any(|term| term.meaning == meaning);
            // `train_and_evaluate` holds both, and says nothing of which was running.
            let is_void = |term: &Term| {
                (term.is_operation && depth >= operation_depth)
                    || (term.meaning == Meaning::Activity(Activity::Evaluation) && frame.function.contains("train"))
            };
            terms.iter().filter(|term| !is_void(term)).for_each(|term| self.add(term, frame.span, Source::Frame));
            depth += usize::from(!means(Meaning::Sign(Sign::Plumbing)));
        }
    }

    /// The frameworks' traits, the script's name, the printed signs and the settings' names.
    fn read_surroundings(&mut self, job: &Job<'_>, config: &Config<'_>, failure: Span, frames: &[&Frame]) {
        for seen in job.in_use() {
            let signs = seen.framework.traits.iter().filter_map(|own| sign_of_trait(*own));
            self.signs.extend(signs.map(|sign| Located::new(sign, seen.span.unwrap_or(failure))));
        }
        let top = frames.iter().find(|frame| frame.is_users() && frame.function == "<module>");
        let typed = job.command_at(failure).map(|command| (program_words(command), command.span.unwrap_or(failure)));
        for (name, span) in top.map(|top| (top.file_name().to_owned(), top.span)).into_iter().chain(typed) {
            lexicon::terms_of_name(&name, Place::Script).iter().for_each(|term| self.add(term, span, Source::Script));
        }
        let printed = job.facts.signs.iter().filter(|sign| job.runs.are_same(failure, sign.span));
        self.signs.extend(printed.unique_by(|sign| sign.value));
        for claim in config.in_force() {
            for term in lexicon::terms_of_name(claim.leaf(), Place::Setting) {
                self.add(term, claim.span.unwrap_or(failure), Source::Setting);
            }
        }
    }

    fn settle_conditions(&mut self) {
        let mut conditions = std::mem::take(&mut self.conditions).into_iter();
        let signs = &self.signs;
        self.doings
            .retain(|_| conditions.next().flatten().is_none_or(|needed| signs.iter().any(|sign| sign.value == needed)));
    }

    fn read_banners(
        &mut self,
        job: &Job<'_>,
        phases: &[&'a Phase],
        failure: Span,
        frames: &[&Frame],
        buffers: &[&Buffer],
    ) {
        let in_frames = || self.doings.iter().filter(|doing| doing.source == Source::Frame);
        let has_phase =
            in_frames().any(|doing| doing.activity.phase().is_some() && !doing.activity.holds_other_phases());
        let is_training = in_frames().any(|doing| matches!(doing.activity, Activity::Training | Activity::Backward));
        let is_unopposed = |banner: &Doing<'_>| match banner.activity {
            Activity::Evaluation => !is_training,
            Activity::Training | Activity::Inference => true,
            _ => !has_phase && buffers.is_empty(),
        };
        // The trace stands between a banner and the message.
        let places = frames.iter().map(|frame| frame.span).chain([failure]);
        let start = places.filter(|span| span.source == failure.source).min().unwrap_or(failure);
        let own =
            framework_banner(job, phases, failure).filter(|_| self.doings.iter().all(|doing| doing.name.is_none()));
        let general = banner(job, start, failure).filter(is_unopposed);
        let at = self.doings.partition_point(|doing| doing.source == Source::Frame);
        self.doings.splice(at..at, own.into_iter().chain(general));
    }
}

fn sign_of_trait(own: Trait) -> Option<Sign> {
    Some(match own {
        Trait::Reinforcement => Sign::Reinforcement,
        Trait::OnPolicy => Sign::OnPolicy,
        Trait::Simulator => Sign::Simulator,
        Trait::OneSample => Sign::OneSample,
        Trait::Text => Sign::Text,
        Trait::Images => Sign::Images,
        Trait::Video => Sign::Video,
        Trait::Audio => Sign::Audio,
        Trait::Arrays => Sign::ArrayCode,
        _ => return None,
    })
}

/// The file name of the script or module, or a tool's name and subcommand.
fn program_words(command: &Command) -> String {
    let module =
        command.argv.iter().tuple_windows().find(|(option, _)| *option == "-m").map(|(_, module)| module.as_str());
    let tool = || {
        command
            .argv
            .iter()
            .take(2)
            .filter(|word| !word.starts_with('-'))
            .filter_map(|word| word.rsplit('/').next())
            .join(" ")
    };
    command.script().or(module).map_or_else(tool, str::to_owned)
}

/// The functions that the innermost line calls. JAX hides their frames, and a paste often stops before them.
fn callees(frames: &[&Frame]) -> Vec<Frame> {
    let Some(&last) =
        frames.last().filter(|last| (last.is_users() || last.file.is_empty()) && !last.file.ends_with(".jl"))
    else {
        return Vec::new();
    };
    let calls = last
        .code
        .match_indices('(')
        .filter_map(|(at, _)| last.code[..at].rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next());
    // One word is too often a method of anything: `eval`, `save`, `test`.
    let frame =
        |name: &str| Frame { span: last.span, file: "callee".into(), function: name.to_owned(), ..Frame::default() };
    calls.filter(|name| name.contains('_')).map(frame).collect()
}

/// An operator's name, `jit(train_step)/jvp(Model)/attention/dot_general[...]`, is a trace in small.
fn operator_frames(buffer: &Buffer) -> Vec<Frame> {
    const MAX_PARTS: usize = 48;
    // The file is that of the caller, since JAX leaves its own out.
    let in_file = |file: &Located<String>| Frame { span: file.span, file: file.value.clone(), ..Frame::default() };
    let mut frames: Vec<_> = buffer.source_file.iter().map(in_file).collect();
    if let Some(operator) = &buffer.operator {
        let path = operator.value.split(['[', ';']).next().unwrap_or_default().replace("transpose(jvp(", "backward(");
        let parts = path.split(['/', '(', ')']).filter(|part| !part.is_empty()).take(MAX_PARTS);
        frames.extend(parts.map(|part| Frame {
            span: operator.span,
            file: "operator".into(),
            function: part.into(),
            ..Frame::default()
        }));
    }
    frames
}

/// JAX runs ahead of Python, so its trace ends wherever a result was first read. The program named is nearer.
fn executable_frame(job: &Job<'_>, failure: Span) -> Option<Frame> {
    let name = job.facts.executables.iter().find(|name| matches!(name.span.lines_after(failure), Some(0 | 1)))?;
    Some(Frame { span: name.span, file: "executable".into(), function: name.value.clone(), ..Frame::default() })
}

fn framework_banner<'a>(job: &Job<'_>, phases: &[&'a Phase], failure: Span) -> Option<Doing<'a>> {
    job.facts.markers.iter().rev().filter(|seen| failure.follows(seen.span)).find_map(|seen| {
        let phase = phases.iter().find(|phase| phase.banners.contains(&seen.value))?;
        Some(Doing { activity: phase.activity, span: seen.span, name: phase.name.as_deref(), source: Source::Banner })
    })
}

/// The last banner above the trace's `start` or on the message's own line, if it is recent enough to still hold.
fn banner(job: &Job<'_>, start: Span, failure: Span) -> Option<Doing<'static>> {
    let is_before = |span: Span| start.follows(span) || (span.source == failure.source && span.line == failure.line);
    let banner =
        job.facts.banners.iter().rfind(|banner| is_before(banner.span) && job.runs.are_same(failure, banner.span))?;
    let reach = match banner.value {
        Activity::Training | Activity::Inference => u64::MAX,
        Activity::Buffer | Activity::Evaluation => 16,
        _ => 6,
    };
    let is_since = |span: Span| span.line > banner.span.line && start.follows(span);
    let has_trained = job.facts.readings.iter().any(|reading| reading.metric == Metric::Loss && is_since(reading.span));
    let has_moved_on = job
        .facts
        .signs
        .iter()
        .any(|sign| sign.value == Sign::PhaseOver && sign.span >= banner.span && start.follows(sign.span))
        || (banner.value != Activity::Evaluation && job.facts.progress.iter().any(|mark| is_since(mark.span)));
    let is_over = reach != u64::MAX && (has_trained || has_moved_on);
    (start.line.saturating_sub(banner.span.line) <= reach && !is_over).then_some(Doing {
        activity: banner.value,
        span: banner.span,
        name: None,
        source: Source::Banner,
    })
}
