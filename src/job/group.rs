//! Gathers the events that tell of one failure, however many ranks and wrappers repeat it.

use super::fate::{self, Fate};
use super::whole::Job;
use crate::facts::{Bytes, Death, Event, EventKind, Frame, Idleness, Producer, Sign, Space, Trouble};

/// With this much free, a library's failure to start is not for lack of memory: a handle needs far less.
const PLENTY_FREE: Bytes = Bytes::gib(2);

pub struct Group<'a> {
    pub fate: Fate,
    /// In the order of the log.
    pub events: Vec<&'a Event>,
    family: Family,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Family {
    Memory(Space),
    Numeric,
    Gpu,
    Precision,
}

fn family(event: &Event) -> Family {
    match &event.kind {
        EventKind::Shortage(shortage) => Family::Memory(shortage.space),
        EventKind::BadValue(_) => Family::Numeric,
        EventKind::Idle(Idleness::MixedPrecisionOff | Idleness::PeaksByPrecision) => Family::Precision,
        EventKind::Idle(_) => Family::Gpu,
    }
}

/// `death` is the error that the job died of, ours or not.
pub fn gather<'a>(job: &Job<'a>, death: Option<&Death>) -> Vec<Group<'a>> {
    let mut fated: Vec<_> = job.facts.events.iter().map(|event| (fate::of_event(job, event), event)).collect();
    // The fatal ones go first, so that a warning of the same request finds the failure that it led to.
    fated.sort_by_key(|(fate, _)| fate.mildness());
    let mut groups: Vec<Group<'a>> = Vec::new();
    for (fate, event) in fated {
        let is_home = |group: &&mut Group<'a>| group.family == family(event) && belongs(job, group, event, fate);
        match groups.iter_mut().find(is_home) {
            Some(group) => group.events.push(event),
            None => groups.push(Group { fate, events: vec![event], family: family(event) }),
        }
    }
    groups.iter_mut().for_each(|group| group.events.sort_by_key(|event| event.span));

    // After a kernel's assert the context is dead, and every library call fails, in whatever words.
    let broken_at = job.facts.sign(Sign::BrokenContext);
    groups.retain(|group| {
        !group.events.iter().all(|event| is_from_a_library(event) && broken_at.is_some_and(|at| event.span.follows(at)))
    });
    let is_explained = groups.iter().any(|group| group.fate == Fate::Fatal && !group.is_circumstantial());
    groups.retain(|group| !group.is_circumstantial() || !(is_explained || has_other_reason(job, group, death)));
    // A device table is worth a note only when it is all that there is to say.
    let has_failure = death.is_some() || groups.iter().any(|group| group.fate != Fate::NoCrash);
    let is_table = |event: &&Event| matches!(event.kind, EventKind::Idle(Idleness::DeviceTable));
    groups.retain(|group| !(has_failure && group.events.iter().all(is_table)));
    groups
}

fn belongs(job: &Job<'_>, group: &Group<'_>, event: &Event, fate: Fate) -> bool {
    let Some(first) = group.events.first() else { return false };
    let test = |event: &Event| job.test_at(event.span).map(|test| test.span);
    match (group.fate, fate) {
        _ if test(first).zip(test(event)).is_some_and(|(a, b)| a != b) => false,
        (Fate::Fatal, Fate::Fatal) => !is_separate_crash(job, first, event),
        (Fate::Fatal, Fate::Survived) => {
            let is_same_request =
                |other: &&Event| request(other).zip(request(event)).is_none_or(|(a, b)| a.is_about(b));
            event.advisory || group.events.iter().take(16).any(is_same_request)
        }
        // The same crash in an earlier run is a retry of this one.
        (Fate::Fatal, Fate::EarlierRun) => request(first) == request(event),
        (group_fate, fate) => group_fate == fate,
    }
}

fn is_from_a_library(event: &Event) -> bool {
    event.shortage().is_some_and(|shortage| shortage.producer == Producer::Driver)
}

fn request(event: &Event) -> Option<Bytes> {
    Some(event.shortage()?.figures.requested?.bytes)
}

/// A test runner or a notebook goes on after one crash, and can meet another. Ranks that fail together differ in
/// request and frame too, but they are one failure.
fn is_separate_crash(job: &Job<'_>, first: &Event, event: &Event) -> bool {
    let differs = request(first).zip(request(event)).is_some_and(|(a, b)| !a.is_about(b));
    if !differs || first.rank != event.rank || job.facts.sign(Sign::ManyProcesses).is_some() {
        return false;
    }
    let (Some(earlier), Some(later)) = (job.trace_of(first.span), job.trace_of(event.span)) else { return false };
    fn top(frames: &[Frame]) -> Option<(&str, Option<u64>)> {
        frames.first().map(|frame| (frame.file.as_str(), frame.line))
    }
    !later.chained && top(&earlier.frames) != top(&later.frames)
}

impl Group<'_> {
    /// Whether memory is only one of the things that can cause all of its messages.
    fn is_circumstantial(&self) -> bool {
        let is_open = |trouble| matches!(trouble, Trouble::Killed | Trouble::WorkerLost | Trouble::LibraryFault { .. });
        self.events.iter().all(|event| event.shortage().is_some_and(|shortage| is_open(shortage.trouble)))
    }
}

fn has_other_reason(job: &Job<'_>, group: &Group<'_>, death: Option<&Death>) -> bool {
    let shortages = || group.events.iter().filter_map(|event| event.shortage());
    if shortages().any(|shortage| shortage.producer == Producer::Driver) {
        let has_plenty = shortages().any(|shortage| shortage.figures.free.is_some_and(|free| free.bytes > PLENTY_FREE));
        return has_plenty || job.facts.sign(Sign::BrokenContext).is_some();
    }
    // A launcher kills the other ranks after one has failed, and a scheduler kills a job that is out of time.
    let is_its_own_line = |death: &Death| group.events.iter().any(|event| event.span.line == death.span.line);
    job.facts.sign(Sign::KilledOnPurpose).is_some()
        || death.is_some_and(|death| !death.is_echo && !death.is_at_start && !is_its_own_line(death))
}
