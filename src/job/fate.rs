//! Whether a failure ended the job.

use super::whole::Job;
use crate::facts::{BadValue, Death, Event, EventKind, Metric, Producer, Sign, Span, Trace, Trouble};
use crate::timeline::script;

/// One more redraw of a progress bar follows most crashes, so it takes more than that to show a job going on.
const STEPS_THAT_SHOW_LIFE: usize = 3;
/// With no progress lines to go by, this much later output shows that the job went on.
const LINES_THAT_SHOW_LIFE: u64 = 100;
const MAX_LINES_TO_RECOVERY: u64 = 3;

/// What a failure did to the job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Fatal,
    Survived,
    /// It ended a run, and a later run follows in the same log.
    EarlierRun,
    NoCrash,
}

impl Fate {
    pub fn mildness(self) -> u8 {
        match self {
            Self::Fatal => 0,
            Self::Survived => 1,
            Self::EarlierRun => 2,
            Self::NoCrash => 3,
        }
    }
}

pub fn of_event(job: &Job<'_>, event: &Event) -> Fate {
    match &event.kind {
        EventKind::Idle(_) => Fate::NoCrash,
        _ if !job.runs.is_last(event.span) => Fate::EarlierRun,
        _ if event.advisory => Fate::Survived,
        EventKind::BadValue(BadValue::Loss) if job.trace_of(event.span).is_none() => {
            let last_loss = job.facts.readings.iter().rfind(|reading| reading.metric == Metric::Loss);
            let has_healed = last_loss.is_some_and(|loss| {
                loss.value.is_finite() && loss.value != 0.0 && loss.span.line > event.span.line + 1
            });
            if has_healed && goes_on(job, event.span) { Fate::Survived } else { Fate::Fatal }
        }
        EventKind::BadValue(BadValue::Pixels | BadValue::ScaleFloor) => Fate::Fatal,
        _ if job.given.exit_code == Some(0) || job.has_outlived(event.span) => Fate::Survived,
        // A bare `Killed` may be a word of the job's own output, or the end of one of its children.
        EventKind::Shortage(shortage)
            if shortage.trouble == Trouble::Killed
                && (completes_after(job, event.span) || job.completes_around(event.span)) =>
        {
            Fate::Survived
        }
        EventKind::Shortage(shortage)
            if shortage.producer == Producer::System && shortage.trouble != Trouble::WorkerKilled =>
        {
            Fate::Fatal
        }
        _ if is_survived(job, event) => Fate::Survived,
        _ => Fate::Fatal,
    }
}

fn says_it_recovers(job: &Job<'_>, error: Span) -> bool {
    let is_beside = |span: Span| {
        span.source == error.source && (error.line..=error.line + MAX_LINES_TO_RECOVERY).contains(&span.line)
    };
    job.facts.signs.iter().any(|sign| sign.value == Sign::Recovery && is_beside(sign.span))
}

fn is_survived(job: &Job<'_>, event: &Event) -> bool {
    let says_so = says_it_recovers(job, event.span);
    match job.trace_of(event.span).filter(|trace| trace.raised) {
        // A handler at the top of a script prints the same trace as a crash, so it takes both signs.
        Some(trace) if is_uncaught(trace) => (says_so && goes_on(job, event.span)) || completes_after(job, event.span),
        // Where several processes write, the lines that follow may be the others'.
        Some(_) => {
            let has_lived = goes_on(job, event.span) || is_killed_much_later(job, event.span);
            says_so || (has_lived && job.facts.sign(Sign::ManyProcesses).is_none())
        }
        None => {
            let is_one_task = event.shortage().is_some_and(|shortage| shortage.producer == Producer::Ray);
            says_so || goes_on(job, event.span) || (is_one_task && job.lines_after(event.span) > LINES_THAT_SHOW_LIFE)
        }
    }
}

/// Whether the job made steps before and after, and then said that it was done. Buffered output, which follows a
/// crash, would hold the first steps too.
fn completes_after(job: &Job<'_>, span: Span) -> bool {
    let has_completed = job.facts.signs.iter().any(|sign| sign.value == Sign::Completed && sign.span.follows(span));
    has_completed && goes_on(job, span) && job.facts.progress.first().is_some_and(|first| span.follows(first.span))
}

/// A process that is killed was alive until then.
fn is_killed_much_later(job: &Job<'_>, error: Span) -> bool {
    let last =
        job.facts.events.last().filter(|last| last.shortage().is_some_and(|own| own.producer == Producer::System));
    last.is_some_and(|kill| kill.span.lines_after(error) > Some(MAX_LINES_TO_RECOVERY))
}

/// A trace that a handler prints starts at that handler. One that reaches the top of the program was fatal,
/// whatever follows it: buffered output is written after it. Hydra cuts the frames above `main`.
fn is_uncaught(trace: &Trace) -> bool {
    script(trace).is_some()
        || trace.frames.first().is_some_and(|top| matches!(top.function.as_str(), "main" | "_start"))
}

fn goes_on(job: &Job<'_>, span: Span) -> bool {
    let progress = &job.facts.progress;
    let later = progress[progress.partition_point(|mark| mark.span <= span)..].iter();
    later.take(STEPS_THAT_SHOW_LIFE).filter(|mark| mark.span.follows(span)).count() == STEPS_THAT_SHOW_LIFE
}

/// The last error that the job did not outlive. An echo counts only when there is nothing else.
pub fn fatal_death<'a>(job: &Job<'a>) -> Option<&'a Death> {
    if job.given.exit_code == Some(0) {
        return None;
    }
    let is_outlived = |death: &Death| {
        if job.has_outlived(death.span) {
            return true;
        }
        if death.is_at_start {
            // Libraries print the traceback of an optional import, and go on.
            return goes_on(job, death.span) || (job.lines_after(death.span) > LINES_THAT_SHOW_LIFE && !has_echo(job));
        }
        let (says_so, goes_on) = (says_it_recovers(job, death.span), goes_on(job, death.span));
        if job.trace_of(death.span).is_some_and(is_uncaught) {
            (says_so && goes_on) || completes_after(job, death.span)
        } else {
            says_so
                || (goes_on && (!has_echo(job) || resumes_after(job, death.span)))
                || is_followed_by_work(job, death)
        }
    };
    let is_fatal = |death: &&Death| job.runs.is_last(death.span) && !is_outlived(death);
    let deaths = || job.facts.deaths.iter();
    deaths()
        .rev()
        .filter(|death| !death.is_echo)
        .take(64)
        .find(is_fatal)
        .or_else(|| deaths().filter(|death| death.is_echo).take(64).find(is_fatal))
}

/// Whether the log's last lines show the job alive after an error. A job that is being stopped still takes steps.
fn is_followed_by_work(job: &Job<'_>, death: &Death) -> bool {
    let last = job.facts.deaths.last().filter(|last| last.span.source == death.span.source).unwrap_or(death);
    let is_told_again = last.is_echo && last.span.line != death.span.line;
    let starts_again = resumes_after(job, last.span) || job.ends_well();
    match job.trace_of(death.span).and_then(|trace| Some((trace, trace.frames.first()?))) {
        Some((_, top)) if top.function == "<module>" => false,
        _ if starts_again && job.works_after(last.span) => true,
        // The top of a pasted trace may be missing, and then nothing shows that a handler printed it.
        Some((trace, top)) => top.span.line > trace.span.line && !is_told_again && job.works_after(death.span),
        None => !has_echo(job) && job.works_after(death.span),
    }
}

fn resumes_after(job: &Job<'_>, span: Span) -> bool {
    job.facts.signs.iter().any(|sign| sign.value == Sign::Resuming && sign.span.follows(span))
}

/// Whether the last word of a death is a launcher's or a scheduler's.
fn has_echo(job: &Job<'_>) -> bool {
    let last_line = job.facts.deaths.last().map(|last| last.span.line);
    job.facts.deaths.iter().rev().take_while(|death| Some(death.span.line) == last_line).any(|death| death.is_echo)
}
