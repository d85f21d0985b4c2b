//! How a log ends: the tone of its last lines, and the failures that its own words show it to have outlived.

mod tone;

use std::ops::RangeInclusive;

use super::Passage;
use super::prose::is_prose;
use super::trace::Code;
use crate::clean::{Document, Line};
use crate::facts::{Facts, Located, Span, Tone, Trace};
use tone::Words;

/// Clean-up and a scheduler's summary put this many lines after a job's last words.
const LAST_LINES: usize = 32;
const MAX_TRACES: usize = 64;
const LINES_TO_NEXT_TASK: usize = 200;

pub fn read(document: &Document, code: &Code, facts: &mut Facts) {
    let source = document.span(0..0).source;
    let traces = facts.traces.iter().rev().filter(|trace| trace.span.source == source).take(MAX_TRACES);
    let traces: Vec<_> = traces.collect();
    facts.outlived.extend(traces.iter().filter_map(|trace| failure_of_one_task(document, trace)));

    let is_worded = |line: &Line<'_>| line.text.contains(char::is_alphanumeric) && !code.contains(line.offset);
    let is_in_a_trace =
        |line: &Line<'_>| traces.iter().any(|trace| line.range().end > trace.span.start && line.offset < trace.end.end);
    let mut lines: Vec<_> = document.lines().rev().take(8 * LAST_LINES).filter(is_worded).take(LAST_LINES).collect();
    lines.reverse();
    let (mut has_ended, mut is_in_sample, mut is_in_summary) = (false, false, false);
    for line in lines.into_iter().filter(|line| !is_in_a_trace(line)) {
        let span = document.span(line.range());
        let is_progress = facts.progress.iter().rev().take(LAST_LINES).any(|step| step.span == span);
        let is_a_helpers = has_ended && ends_a_helper(line.text);
        if is_a_helpers {
            facts.outlived.push(span..=span);
        }
        let tone = match tone::of(line, is_progress) {
            _ if is_a_helpers || is_prose(Passage::new(document, line.range())) => Tone::Plain,
            // Clean-up may grumble, and an indented line only goes on from the one above it.
            Tone::Complaint if has_ended || line.indent() > 0 => Tone::Plain,
            Tone::Complaint | Tone::Fatal if is_in_sample || opens_a_sample(line.text) => Tone::Plain,
            Tone::Work | Tone::Result if is_in_summary => Tone::Plain,
            tone => tone,
        };
        is_in_sample = opens_a_sample(line.text) || (is_in_sample && tone == Tone::Plain);
        // A tracker prints the run's last figures again, however it ended.
        is_in_summary |= matches!(line.text, "Run summary:" | "Run history:");
        has_ended = matches!(tone, Tone::Completed | Tone::Done | Tone::Farewell) || (has_ended && tone != Tone::Work);
        if tone != Tone::Plain || line.indent() == 0 {
            facts.last_lines.push(Located::new(tone, span));
        }
    }
}

/// A traceback under `could not read x, skipping`; or under `Trial 3 failed`, in a log that goes on to a `Trial 4`.
fn failure_of_one_task(document: &Document, trace: &Trace) -> Option<RangeInclusive<Span>> {
    /// One of these failing is the job failing, whatever the others then print.
    const NO_TASKS: [&str; 10] = ["rank", "worker", "process", "node", "gpu", "device", "line", "step", "epoch", "job"];
    let heading = document.line_at(document.line_at(trace.span.start).offset.checked_sub(1)?);
    let words = Words::of(clipped(heading.text));
    let mut later = document.lines_from(trace.end.start).skip(1).take(LINES_TO_NEXT_TASK);
    let is_of_one_task = match numbered(&words).find(|(task, _)| !NO_TASKS.contains(task)) {
        Some((task, number)) if words.reports_a_failure() => later.any(|line| {
            let words = Words::of(clipped(line.text));
            numbered(&words).any(|(own, later)| own == task && later > number) && !words.reports_a_failure()
        }),
        _ => {
            let is_from_a_handler = trace.frames.first().is_some_and(|top| top.function != "<module>");
            let is_skipped = words.0.iter().any(|word| word.starts_with("skipp"));
            is_from_a_handler && is_skipped && later.any(|line| tone::of(line, false).shows_life())
        }
    };
    is_of_one_task.then(|| document.span(heading.range())..=document.span(document.line_at(trace.end.start).range()))
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}

fn numbered(words: &Words) -> impl Iterator<Item = (&str, u64)> {
    let named = words.0.windows(2).filter(|pair| pair[0].starts_with(char::is_alphabetic));
    named.filter_map(|pair| Some((pair[0].as_str(), pair[1].split('/').next()?.parse().ok()?)))
}

/// A shell's notice of a background command that is no Python or Julia job, such as a monitor.
fn ends_a_helper(text: &str) -> bool {
    let Some((_, command)) = text.split_once("Killed  ").or_else(|| text.split_once("Terminated  ")) else {
        return false;
    };
    !["python", ".py", "julia", "run ", "launch", "$", "./"].iter().any(|word| command.contains(word))
}

/// What a model wrote can say anything.
fn opens_a_sample(text: &str) -> bool {
    let label = Words::of(text.split_once(':').map_or("", |(label, _)| clipped(label)));
    let kinds = ["sample", "generated", "prompt", "response", "completion", "answer"];
    label.0.first().is_some_and(|first| kinds.contains(&first.as_str())) && !label.reports_a_failure()
}
