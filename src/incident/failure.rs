//! One failure, with everything that the log says of it.

use itertools::Itertools;

use super::activity::{self, Doing};
use super::fate::Fate;
use super::figures;
use super::group::Group;
use super::job::Job;
use super::trend::Series;
use crate::facts::{
    Activity, BadValue, Buffer, Bytes, Event, EventKind, Frame, Idleness, Located, Measure, Metric, Producer, Program,
    Progress, Quantity, Shape, Shortage, Sign, Space, Span, Trace, Trouble,
};

/// A message that was logged apart from its traceback, or pasted in another order, is still this near to it.
const MAX_LINES_TO_LOOSE_TRACE: u64 = 60;

pub struct Incident<'a> {
    pub job: &'a Job<'a>,
    /// The message that says most.
    pub span: Span,
    pub subject: Subject,
    pub fate: Fate,
    pub events: Vec<&'a Event>,
    /// How often that message is repeated.
    pub occurrences: u64,
    pub(super) frames: &'a [Frame],
    pub program: Option<&'a Program>,
    /// The largest first.
    pub buffers: Vec<&'a Buffer>,
    /// The last one before the failure.
    pub progress: Option<&'a Progress>,
    pub series: Vec<Series<'a>>,
    doings: Vec<Doing<'a>>,
}

pub enum Subject {
    Memory(Box<Shortage>),
    Numeric(BadValue),
    Idle(Idleness),
}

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
        let frames = trace(job, lead, &group.events).map_or(&[][..], |trace| &trace.frames);
        let subject = match &lead.kind {
            EventKind::Shortage(shortage) => {
                let mut shortage = figures::merge(shortage, &group.events);
                figures::complete(&mut shortage, job, span, program);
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
                .rfind(|mark| mark.span.source != onset.source && in_run(mark.span))
        };
        Some(Self {
            job,
            span,
            subject,
            fate: group.fate,
            occurrences: group.events.iter().filter(|event| is_same_wording(event, lead)).count() as u64,
            events: group.events.clone(),
            frames,
            program,
            progress: facts.progress.iter().filter(is_numbered).rfind(is_before).or_else(elsewhere),
            series: Series::all(facts.readings.iter().filter(|reading| in_run(reading.span))),
            doings: activity::read(job, span, frames, &buffers),
            buffers,
        })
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

    pub fn requested(&self) -> Option<Bytes> {
        Some(self.shortage()?.figures.requested?.bytes)
    }

    pub fn capacity(&self) -> Option<Bytes> {
        Some(self.shortage()?.figures.capacity()?.bytes)
    }

    pub fn request_share(&self) -> Option<f64> {
        self.requested()?.share_of(self.capacity()?)
    }

    /// The share of the capacity that the job's live arrays fill.
    pub fn live_share(&self) -> Option<f64> {
        self.shortage()?.figures.allocated?.bytes.share_of(self.capacity()?)
    }

    /// The array that was refused or, in a dump, the largest.
    pub fn shape(&self) -> Option<Located<&Shape>> {
        let own = self.shortage()?.shape.as_ref().map(|shape| Located::new(&shape.value, shape.span));
        own.or_else(|| self.buffers.iter().find_map(|buffer| Some(Located::new(buffer.shape.as_ref()?, buffer.span))))
    }

    /// The innermost sign of this activity, at any depth.
    pub fn doing(&self, activity: Activity) -> Option<Doing<'a>> {
        self.doings.iter().find(|doing| doing.activity == activity).copied()
    }

    /// The sign of this activity, if it is the innermost phase. A closure runs the forward pass inside
    /// `optimizer.step`, so an outer frame alone proves little.
    pub fn failed_in(&self, activity: Activity) -> Option<Doing<'a>> {
        let is_phase = |doing: &&Doing<'_>| doing.activity.phase().is_some();
        // A function called `train` holds every other phase.
        let mut phases = self.doings.iter().filter(is_phase);
        let innermost = phases.clone().find(|doing| doing.activity != Activity::Training).or_else(|| phases.next());
        innermost.filter(|doing| doing.activity == activity).copied()
    }

    /// The phase, in the words that tell the user most.
    pub fn phase(&self) -> Option<&'a str> {
        let is_telling = |doing: &&Doing<'_>| !matches!(doing.activity, Activity::Training | Activity::Forward);
        let named = self.doings.iter().find_map(|doing| doing.name);
        let words = |doing: &Doing<'_>| doing.activity.phase();
        named
            .or_else(|| self.doings.iter().filter(is_telling).find_map(words))
            .or_else(|| self.doings.iter().find_map(words))
    }

    pub fn users_frame(&self) -> Option<&'a Frame> {
        let is_frameworks = |frame: &Frame| {
            self.job
                .in_use()
                .flat_map(|seen| &seen.framework.recognise)
                .any(|word| word.ends_with('/') && frame.file.contains(word))
        };
        let own = || self.frames.iter().rev().filter(|frame| frame.is_users());
        own().find(|frame| !is_frameworks(frame)).or_else(|| own().next())
    }

    pub fn step(&self) -> Option<Located<u64>> {
        self.progress.and_then(|mark| Some(Located::new(mark.step?, mark.span)))
    }

    /// The progress that this run had made before the failure, in the same log.
    pub fn earlier_progress(&self) -> impl Iterator<Item = &'a Progress> {
        let is_earlier =
            |mark: &&Progress| self.span.follows(mark.span) && self.job.runs.are_same(self.span, mark.span);
        self.job.facts.progress.iter().filter(is_earlier)
    }

    pub fn ranks(&self) -> Vec<u32> {
        self.events.iter().filter_map(|event| event.rank).sorted().dedup().collect()
    }

    pub fn measure(&self, quantity: Quantity) -> Option<&'a Measure> {
        self.job.measure(quantity, self.span)
    }

    pub fn sign(&self, sign: Sign) -> Option<Span> {
        self.job.facts.sign(sign)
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
        .filter(|trace| !trace.raised && distance(trace).is_some_and(|lines| lines <= MAX_LINES_TO_LOOSE_TRACE));
    attached.or_else(|| loose.min_by_key(distance))
}
