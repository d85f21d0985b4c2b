//! How surely the log shows the job's end, which decides a report's headline.

use super::source::Source;
use crate::facts::{Sign, Span};
use crate::job::{Fate, Job, OtherDeath, Story};
use crate::report::Ending;

/// Words of memory further above a death than this are not about it.
const LINES_TO_DEATH: u64 = 32;

/// The ending, and a notice that explains it where it is in doubt.
pub fn of(job: &Job<'_>, story: &Story<'_>, sources: &[Source]) -> (Ending, Option<String>) {
    if story.incidents.first().is_some_and(|first| first.fate == Fate::Fatal) {
        return (Ending::Failed, None);
    }
    let is_explained = story.incidents.iter().any(|incident| incident.shortage().is_some());
    let mut words = job.facts.signs.iter().rev().filter(|sign| sign.value == Sign::MemoryWords).map(|sign| sign.span);
    let is_relevant = |span: &Span| match &story.other_death {
        Some(death) => span.source == death.span.source && span.line.abs_diff(death.span.line) <= LINES_TO_DEATH,
        None => !is_explained && job.given.exit_code != Some(0),
    };
    if let Some(span) = words.find(is_relevant) {
        let name = sources.get(span.source).map_or("the log", |source| &source.name);
        return (
            Ending::Unexplained,
            Some(format!("Line {} of {name} speaks of memory, and no finding explains it.", span.line)),
        );
    }
    match story.other_death {
        Some(OtherDeath { trace: Some(trace), span, .. }) if !trace.raised && trace.end == span => {
            (Ending::CutOff, None)
        }
        Some(OtherDeath { gives_reason: true, .. }) => (Ending::Failed, None),
        Some(death) if hints_at_memory(sources, death.span) => (Ending::Unexplained, None),
        Some(_) => (Ending::NoReason, None),
        None if job.ends_well() => (Ending::Completed, None),
        None => {
            let stops_at_a_step = job.facts.progress.last().is_some_and(|last| job.lines_after(last.span) == 0);
            let notice =
                "The log shows no ending: it stops at a line of progress. The job may still run, or have been killed.";
            (Ending::Unknown, (stops_at_a_step && story.incidents.is_empty()).then(|| notice.to_owned()))
        }
    }
}

/// Most kills are for memory.
fn hints_at_memory(sources: &[Source], span: Span) -> bool {
    let line = sources.get(span.source).map_or("", |source| source.document.line_at(span.start).text);
    ["emory", "illed"].iter().any(|word| line.contains(word))
}
