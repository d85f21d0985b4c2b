//! What a job was doing when it failed, from its frames, its compiled operators and its banners.

use super::job::Job;
use super::markers::{Lowered, MARKERS};
use crate::catalog::Phase;
use crate::facts::{Activity, Buffer, Frame, Metric, Span};

/// An operation's own frame and its caller's: `softmax` under an attention function.
const OPERATION_DEPTH: usize = 2;
/// The first few buffers of a dump are the ones that matter.
const BUFFERS_READ: usize = 3;

/// One sign of an activity.
#[derive(Debug, Clone, Copy)]
pub struct Doing<'a> {
    pub activity: Activity,
    pub span: Span,
    /// The framework's own words for this phase.
    pub name: Option<&'a str>,
    /// A banner says only what the job announced last, which is weaker than a frame.
    pub is_announced: bool,
}

/// Innermost first.
pub fn read<'a>(job: &Job<'a>, failure: Span, frames: &[Frame], buffers: &[&Buffer]) -> Vec<Doing<'a>> {
    let phases: Vec<&Phase> = job.in_use().flat_map(|seen| &seen.framework.phases).collect();
    let mut doings = Vec::new();
    for buffer in buffers.iter().take(BUFFERS_READ) {
        from_frames(&operator_frames(buffer), &phases, usize::MAX, &mut doings);
    }
    from_frames(executable_frame(job, failure).as_slice(), &phases, 0, &mut doings);
    from_frames(&callees(frames), &phases, 0, &mut doings);
    from_frames(frames, &phases, OPERATION_DEPTH, &mut doings);
    let has_phase = doings.iter().any(|doing| doing.activity.phase().is_some());
    let has_named_phase = doings.iter().any(|doing| doing.name.is_some());
    doings.extend(framework_banner(job, &phases, failure).filter(|_| !has_named_phase));
    let is_training = doings.iter().any(|doing| matches!(doing.activity, Activity::Training | Activity::Backward));
    let is_unopposed = |banner: &Doing<'_>| match banner.activity {
        Activity::Evaluation => !is_training,
        Activity::Training => !has_phase,
        _ => !has_phase && buffers.is_empty(),
    };
    // The trace stands between a banner and the message.
    let start = frames
        .iter()
        .map(|frame| frame.span)
        .chain([failure])
        .filter(|span| span.source == failure.source)
        .min()
        .unwrap_or(failure);
    doings.extend(banner(job, start).filter(is_unopposed));
    doings.extend(inference_script(job, failure, frames).filter(|_| !is_training));
    doings
}

fn from_frames<'a>(frames: &[Frame], phases: &[&'a Phase], operation_depth: usize, doings: &mut Vec<Doing<'a>>) {
    let mut depth = 0;
    for frame in frames.iter().rev() {
        let doing = |activity, name| Doing { activity, span: frame.span, name, is_announced: false };
        let is_here =
            |marker: &String| frame.function == *marker || (marker.contains(['/', '.']) && frame.file.contains(marker));
        let own = phases.iter().filter(|phase| phase.frames.iter().any(is_here));
        doings.extend(own.map(|phase| doing(phase.activity, phase.name.as_deref())));

        let lowered = Lowered::new(frame);
        let applicable = MARKERS.iter().filter(|marker| !marker.is_operation || depth < operation_depth);
        doings.extend(applicable.filter(|marker| marker.matches(&lowered)).map(|marker| doing(marker.activity, None)));
        depth += usize::from(!lowered.is_plumbing());
    }
}

/// The functions that the innermost line calls. JAX hides their frames, and a paste often stops before them.
fn callees(frames: &[Frame]) -> Vec<Frame> {
    let Some(last) = frames.last().filter(|last| last.is_users() && !last.file.ends_with(".jl")) else {
        return Vec::new();
    };
    let calls = last
        .code
        .match_indices('(')
        .filter_map(|(at, _)| last.code[..at].rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next());
    // One word is too often a method of anything: `eval`, `save`, `test`.
    calls
        .filter(|name| name.contains('_'))
        .map(|name| Frame { function: name.to_owned(), code: String::new(), ..last.clone() })
        .collect()
}

/// An operator's name, `jit(train_step)/jvp(Model)/attention/dot_general[...]`, is a trace in small.
fn operator_frames(buffer: &Buffer) -> Vec<Frame> {
    const MAX_PARTS: usize = 48;
    let mut frames = Vec::new();
    if let Some(operator) = &buffer.operator {
        let path = operator.value.split(['[', ';']).next().unwrap_or_default();
        let parts = path.split(['/', '(', ')']).filter(|part| !part.is_empty()).take(MAX_PARTS);
        frames.extend(parts.map(|part| Frame {
            span: operator.span,
            file: "operator".into(),
            function: part.into(),
            ..Frame::default()
        }));
    }
    frames.extend(buffer.source_file.iter().map(|file| Frame {
        span: file.span,
        file: file.value.clone(),
        ..Frame::default()
    }));
    frames
}

/// JAX runs ahead of Python, so its trace ends wherever a result was first read. The program named is nearer.
fn executable_frame(job: &Job<'_>, failure: Span) -> Option<Frame> {
    let name = job.facts.executables.iter().find(|name| name.span.lines_after(failure) == Some(0))?;
    Some(Frame { span: name.span, file: "executable".into(), function: name.value.clone(), ..Frame::default() })
}

fn framework_banner<'a>(job: &Job<'_>, phases: &[&'a Phase], failure: Span) -> Option<Doing<'a>> {
    job.facts.mentions.iter().rev().filter(|mention| failure.follows(mention.span)).find_map(|mention| {
        let phase = phases.iter().find(|phase| phase.banners.contains(&mention.value))?;
        Some(Doing { activity: phase.activity, span: mention.span, name: phase.name.as_deref(), is_announced: true })
    })
}

/// A script called `inference.py` or `predict_video.py` says what it is for.
fn inference_script(job: &Job<'_>, failure: Span, frames: &[Frame]) -> Option<Doing<'static>> {
    const WORDS: [&str; 7] = ["inference", "infer", "predict", "demo", "generate", "txt2img", "upscale"];
    let is_inference = |path: &str| {
        let name = path.rsplit(['/', '\\']).next().and_then(|name| name.strip_suffix(".py"));
        name.is_some_and(|name| name.split(['_', '-']).any(|word| WORDS.contains(&word)))
    };
    let command = job.command_at(failure).filter(|command| command.argv.iter().any(|word| is_inference(word)));
    let span = frames
        .first()
        .filter(|top| is_inference(&top.file))
        .map(|top| top.span)
        .or(command.and_then(|command| command.span))?;
    Some(Doing { activity: Activity::Inference, span, name: None, is_announced: true })
}

/// The last banner, if it is recent enough to still hold.
fn banner(job: &Job<'_>, failure: Span) -> Option<Doing<'static>> {
    let banner = job.facts.banners.iter().rfind(|banner| failure.follows(banner.span))?;
    let reach = match banner.value {
        Activity::Training => u64::MAX,
        Activity::Buffer | Activity::Evaluation => 16,
        _ => 4,
    };
    let mut losses = job.facts.readings.iter().filter(|reading| reading.metric == Metric::Loss);
    let is_overtaken = banner.value != Activity::Training
        && losses.any(|loss| loss.span.line > banner.span.line && failure.follows(loss.span));
    (failure.line - banner.span.line <= reach && !is_overtaken).then_some(Doing {
        activity: banner.value,
        span: banner.span,
        name: None,
        is_announced: true,
    })
}
