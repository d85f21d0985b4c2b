//! Gathers what the log says of one failure.

use itertools::Itertools;

use super::activity::{self, Doing, Source};
use super::figures;
use super::group::Group;
use super::kind::Kind;
use super::ledger::Ledger;
use super::measured::{self, Measured};
use super::model;
use super::need::Need;
use super::whole::{Job, Recognised};
use super::{Incident, Subject};
use crate::catalog::{Framework, Layer};
use crate::facts::{
    Activity, BadValue, Buffer, Event, EventKind, Frame, Idleness, Located, Measure, Metric, Pool, Producer, Progress,
    Quantity, Shape, Shortage, Sign, Space, Span, Trace, Trouble,
};
use crate::timeline::Series;

/// A message that was logged apart from its traceback, or pasted in another order, is still this near to it.
const MAX_LINES_TO_LOOSE_TRACE: u64 = 60;
const MAX_LINES_TO_PIECE: u64 = 12;

impl<'a> Incident<'a> {
    pub(super) fn new(job: &'a Job<'a>, group: &Group<'a>) -> Option<Self> {
        let lead = *group
            .events
            .iter()
            .min_by_key(|event| (!job.runs.is_last(event.span), event.advisory, vagueness(event)))?;
        let (facts, span) = (job.facts, lead.span);
        let in_run = |other: Span| job.runs.are_same(span, other);

        let is_compiled = lead.shortage().is_some_and(|shortage| {
            matches!(shortage.producer, Producer::Xla | Producer::Bfc | Producer::Tpu | Producer::TensorFlow)
        });
        let program = facts.programs.iter().find(|program| is_compiled && in_run(program.span));
        let buffers = distinct_buffers(facts.buffers.iter().filter(|buffer| is_compiled && in_run(buffer.span)));
        let frames = frames(job, lead, &group.events);
        let config = job.config_at(span);
        let subject = match &lead.kind {
            EventKind::Shortage(shortage) => {
                let mut shortage = figures::merge(shortage, &group.events);
                figures::complete(&mut shortage, job, &config, span, program);
                Subject::Memory(Box::new(shortage))
            }
            EventKind::BadValue(value) => Subject::Numeric(*value),
            EventKind::Idle(idleness) => Subject::Idle(*idleness),
        };
        // A NaN is dated from when it first showed, not from the error that it caused many steps later.
        let onset = if lead.bad_value().is_some() {
            group.events.iter().map(|event| event.span).find(|&span| in_run(span))?
        } else {
            span
        };
        let is_before =
            |mark: &&Progress| mark.span.source == onset.source && mark.span.line <= onset.line && in_run(mark.span);
        let is_numbered = |mark: &&Progress| mark.step.is_some() || mark.epoch.is_some();
        let elsewhere = || {
            facts
                .progress
                .iter()
                .filter(is_numbered)
                .rfind(|mark| mark.span.source != onset.source && in_run(mark.span) && !job.has_outlived(span))
        };
        // A bar is drawn once more as its process ends.
        let redrawn = || facts.progress.iter().filter(is_numbered).find(|mark| mark.span.lines_after(span) == Some(1));
        let printed = facts.progress.iter().filter(is_numbered).rfind(is_before).or_else(elsewhere).or_else(redrawn);
        let mut incident = Self {
            job,
            span,
            subject,
            fate: group.fate,
            occurrences: group.events.iter().filter(|event| is_same_wording(event, lead)).count() as u64,
            events: group.events.clone(),
            program,
            progress: job.given.step.map(|step| Progress::at_step(step, span)).or(printed.copied()),
            series: Series::all(facts.readings.iter().filter(|reading| in_run(reading.span))),
            words: activity::read(job, &config, span, &frames, &buffers),
            config,
            frames,
            buffers,
            kind: Kind::default(),
            ledger: Ledger::default(),
            model: None,
            need: None,
            inspection: measured::inspection_of(job, lead).filter(|_| !lead.advisory),
            measured: None,
            supposed: Vec::new(),
        };
        // Each of these asks the incident for those above it, so their order matters.
        incident.kind = Kind::of(&incident);
        incident.ledger = incident.shortage().map(|shortage| Ledger::of(&incident, shortage)).unwrap_or_default();
        incident.measured = Measured::of(&incident);
        incident.model = incident.shortage().and_then(|_| model::identify(&incident));
        incident.kind.data = incident.kind.data.or_else(|| incident.model.as_ref()?.data());
        incident.need = Need::of(&incident);
        Some(incident)
    }

    pub fn shortage(&self) -> Option<&Shortage> {
        match &self.subject {
            Subject::Memory(shortage) => Some(shortage),
            _ => None,
        }
    }

    /// The shortage, if it is an allocation of the job's own that was refused, for a reason still to be found.
    pub fn refusal(&self) -> Option<&Shortage> {
        let is_open = |trouble| {
            matches!(trouble, Trouble::Refused | Trouble::BatchScratch | Trouble::LibraryFault { at_start: false })
        };
        self.shortage().filter(|shortage| shortage.space != Space::Shared && is_open(shortage.trouble))
    }

    pub fn bad_value(&self) -> Option<BadValue> {
        match self.subject {
            Subject::Numeric(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_on_host(&self) -> bool {
        self.shortage().is_some_and(|shortage| shortage.space == Space::Host)
    }

    pub fn is_on_device(&self) -> bool {
        self.shortage().is_some_and(|shortage| shortage.space == Space::Device)
    }

    pub fn trouble(&self) -> Option<Trouble> {
        self.shortage().map(|shortage| shortage.trouble)
    }

    pub fn pool(&self) -> Pool {
        self.shortage().map_or(Pool::None, |shortage| shortage.producer.pool())
    }

    /// Whether the process was ended from outside, with no request refused.
    pub fn was_killed(&self) -> bool {
        self.is_on_host() && matches!(self.trouble(), Some(Trouble::Killed | Trouble::KilledForMemory))
    }

    /// Reinforcement learning of anything but a language model.
    pub fn has_small_policy(&self) -> bool {
        self.shows(Sign::Reinforcement) && !self.shows(Sign::Text)
    }

    pub fn lost_a_worker(&self) -> bool {
        matches!(self.trouble(), Some(Trouble::WorkerKilled | Trouble::WorkerLost))
    }

    /// The frameworks in use, less those of a runtime that is not the one that failed.
    pub fn frameworks(&self) -> impl Iterator<Item = &'a Recognised<'a>> {
        let failed = self.kind.runtime.map(|runtime| runtime.value);
        self.job
            .in_use()
            .filter(move |seen| seen.framework.runtime.zip(failed).is_none_or(|(own, failed)| own == failed))
    }

    /// The framework to name in a diagnosis.
    pub fn main_framework(&self) -> Option<&'a Framework> {
        self.frameworks().map(|seen| seen.framework).find(|framework| framework.layer < Layer::Platform)
    }

    /// What shows the moment of the failure, the innermost first: frames, then what the job announced last.
    fn moments(&self) -> impl Iterator<Item = Doing<'a>> + Clone {
        self.words.doings.iter().copied().filter(|doing| matches!(doing.source, Source::Frame | Source::Banner))
    }

    /// The innermost sign of this activity, at any depth.
    pub fn doing(&self, activity: Activity) -> Option<Doing<'a>> {
        self.moments().find(|doing| doing.activity == activity)
    }

    /// The sign of this activity, if it is the innermost phase. A closure runs the forward pass inside
    /// `optimizer.step`, so an outer frame alone proves little.
    pub fn failed_in(&self, activity: Activity) -> Option<Doing<'a>> {
        let mut phases = self.moments().filter(|doing| doing.activity.phase().is_some());
        let innermost = phases.clone().find(|doing| !doing.activity.holds_other_phases()).or_else(|| phases.next());
        innermost.filter(|doing| doing.activity == activity)
    }

    /// The network's forward or backward pass, if it failed there.
    pub fn pass(&self) -> Option<Doing<'a>> {
        let layer = || {
            let is_own_phase =
                |doing: Doing<'_>| doing.source == Source::Frame && doing.activity.is_apart_from_passes();
            let operations = [Activity::Attention, Activity::Convolution, Activity::Logits, Activity::Upsampling];
            operations
                .into_iter()
                .find_map(|activity| self.doing(activity))
                .filter(|_| !self.moments().any(is_own_phase))
        };
        self.failed_in(Activity::Backward).or_else(|| self.failed_in(Activity::Forward)).or_else(layer)
    }

    /// The sign of an evaluation, unless training runs inside it.
    pub fn evaluation(&self) -> Option<Doing<'a>> {
        let is_telling = |doing: &Doing<'_>| match doing.activity {
            Activity::Evaluation | Activity::Backward => true,
            Activity::Training => doing.source == Source::Frame,
            other => other.is_apart_from_passes() && doing.source == Source::Frame,
        };
        self.moments().find(is_telling).filter(|doing| doing.activity == Activity::Evaluation)
    }

    /// The phase, in the words that tell the user most.
    pub fn phase(&self) -> Option<Located<&'a str>> {
        let is_telling = |doing: &Doing<'_>| match doing.activity {
            Activity::Evaluation => self.evaluation().is_some(),
            Activity::Forward => false,
            activity if activity.is_apart_from_passes() => self.failed_in(activity).is_some(),
            activity => !activity.holds_other_phases(),
        };
        let words = |doing: Doing<'_>| Some(Located::new(doing.activity.phase()?, doing.span));
        let named = self.moments().find_map(|doing| Some(Located::new(doing.name?, doing.span)));
        named.or_else(|| self.moments().filter(is_telling).find_map(words)).or_else(|| self.moments().find_map(words))
    }

    /// Whether it failed inside a library's training loop.
    pub fn has_trainer_frames(&self) -> bool {
        let is_a_loop = |frame: &&Frame| ["train", "fit"].iter().any(|word| frame.function.contains(word));
        self.frames.iter().copied().filter(is_a_loop).any(|frame| !frame.is_users())
    }

    pub fn users_frame(&self) -> Option<&'a Frame> {
        let is_frameworks = |frame: &Frame| {
            self.job
                .in_use()
                .flat_map(|seen| &seen.framework.recognise)
                .any(|word| word.ends_with('/') && frame.file.contains(word))
        };
        let own = || self.frames.iter().copied().rev().filter(|frame| frame.is_users());
        own().find(|frame| !is_frameworks(frame)).or_else(|| own().next())
    }

    pub fn step(&self) -> Option<Located<u64>> {
        self.progress.and_then(|mark| Some(Located::new(mark.step?, mark.span)))
    }

    pub fn ranks(&self) -> Vec<u32> {
        self.events.iter().filter_map(|event| event.rank).sorted().dedup().collect()
    }

    pub fn measure(&self, quantity: Quantity) -> Option<&'a Measure> {
        self.job.measure(quantity, self.span)
    }

    /// Where the frames, the frameworks or this run's lines show the sign.
    pub fn sign(&self, wanted: Sign) -> Option<Span> {
        self.words.signs.iter().find(|sign| sign.value == wanted).map(|sign| sign.span)
    }

    pub fn shows(&self, sign: Sign) -> bool {
        self.sign(sign).is_some()
    }

    pub fn series_of(&self, metric: Metric) -> impl Iterator<Item = &Series<'a>> {
        self.series
            .iter()
            .filter(move |series| series.metric == metric && (metric != Metric::Loss || series.is_training_loss()))
    }

    /// Whether an event of this failure, not only the leading one, reports `value`.
    pub fn reports(&self, value: BadValue) -> Option<Span> {
        self.events.iter().find(|event| event.bad_value() == Some(value)).map(|event| event.span)
    }
}

/// Lower for a message that says more. Among equals the first is the real failure, and the rest are echoes.
fn vagueness(event: &Event) -> (bool, bool) {
    match &event.kind {
        EventKind::Shortage(shortage) => (
            shortage.figures.requested.is_none() && shortage.figures.allocated.is_none(),
            matches!(shortage.producer, Producer::Bfc | Producer::Unknown),
        ),
        EventKind::BadValue(value) => (matches!(value, BadValue::Loss | BadValue::Other), *value == BadValue::Other),
        EventKind::Idle(idleness) => (*idleness == Idleness::DeviceTable, false),
    }
}

fn is_same_wording(a: &Event, b: &Event) -> bool {
    let wording = |event: &Event| {
        (event.span.end - event.span.start, event.shortage().map(|shortage| shortage.producer), event.bad_value())
    };
    wording(a) == wording(b)
}

/// The arrays of a dump, once however often it is printed, and once though several dump files list them.
pub fn distinct_buffers<'a>(buffers: impl Iterator<Item = &'a Buffer>) -> Vec<&'a Buffer> {
    let identity = |buffer: &&Buffer| (buffer.ordinal, buffer.size, buffer.shape.as_ref().map(Shape::to_string));
    buffers.unique_by(identity).sorted_by_key(|buffer| std::cmp::Reverse(buffer.size)).collect()
}

/// The failure's own trace, inside the pieces of it that a paste or interleaved ranks have set apart.
fn frames<'a>(job: &Job<'a>, lead: &Event, events: &[&Event]) -> Vec<&'a Frame> {
    const MAX_PIECES: usize = 4;
    let Some(own) = trace(job, lead, events) else { return Vec::new() };
    let is_piece = |trace: &&Trace| {
        let distance = trace.span.lines_after(lead.span).or_else(|| own.span.lines_after(trace.end));
        !trace.raised
            && trace.span != own.span
            && job.runs.are_same(lead.span, trace.span)
            && distance.is_some_and(|lines| lines <= MAX_LINES_TO_PIECE)
    };
    let pieces = job.facts.traces.iter().filter(is_piece).take(MAX_PIECES);
    pieces.chain([own]).flat_map(|trace| &trace.frames).collect()
}

fn trace<'a>(job: &Job<'a>, lead: &Event, events: &[&Event]) -> Option<&'a Trace> {
    let has_frames = |trace: &&Trace| !trace.frames.is_empty();
    let same_run = events.iter().copied().filter(|event| job.runs.are_same(lead.span, event.span));
    let attached =
        std::iter::once(lead).chain(same_run.take(64)).find_map(|event| job.trace_of(event.span).filter(has_frames));
    // A trace that ends in some other exception is not this failure's.
    let distance = |trace: &&Trace| trace.span.lines_after(lead.span).or_else(|| lead.span.lines_after(trace.end));
    let loose = job
        .facts
        .traces
        .iter()
        .filter(|trace| job.runs.are_same(lead.span, trace.span))
        .filter(|trace| !trace.raised && distance(trace).is_some_and(|lines| lines <= MAX_LINES_TO_LOOSE_TRACE));
    attached.or_else(|| loose.min_by_key(distance))
}
