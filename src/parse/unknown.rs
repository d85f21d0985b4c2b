//! The last resort: an error that says "out of memory" in a wording that no other dialect knows.

use super::Passage;
use super::dialect::{Action, Dialect, on};
use crate::facts::{Facts, Producer, Shortage, Space};

pub const DIALECTS: &[Dialect] = &[on(
    &[
        "out of memory",
        "Out of memory",
        "Out Of Memory",
        "Out of GPU memory",
        "Out of gpu memory",
        "out of GPU memory",
        "nsufficient memory",
        "nsufficient device memory",
        "OutOfMemoryError",
        "OutOfGPUMemoryError",
        "ResourceExhaustedError: OOM",
        "ot enough memory",
    ],
    Action::Read(error_line),
)];

/// A message's class and its text, or its wrapper's summary, stand this close together.
const SAME_MESSAGE_LINES: u64 = 3;

fn error_line(at: Passage<'_>, facts: &mut Facts) {
    let line = at.line().text().to_ascii_lowercase();
    let before = at.line_before().text().to_ascii_lowercase();
    let is_class =
        at.has("Error") && (at.line_after().text().starts_with([':', '(']) || at.line_after().has("Traceback"));
    let is_error = is_class
        || ["error:", "error]", "error ", "fatal", "exception:", "failed:", "error=", " fail ", "what():"]
            .iter()
            .any(|word| before.contains(word));
    if !is_error || is_advice(at) || before.contains("warn") || line.contains("shared memory, required") {
        return;
    }
    let here = at.span();
    // IPython names the class above the traceback too, far from the message.
    let is_heading = at.line_after().has("Traceback");
    let is_near = |line: u64| is_heading || line.abs_diff(here.line) <= SAME_MESSAGE_LINES;
    if facts
        .events
        .iter()
        .any(|event| event.span.source == here.source && is_near(event.span.line) && event.shortage().is_some())
    {
        return;
    }
    let is_device = [
        "cuda",
        "gpu",
        "device",
        "hip",
        "vram",
        "torch.",
        "resource_exhausted",
        "resourceexhausted",
        "vulkan",
        "metal",
    ]
    .iter()
    .any(|word| line.contains(word));
    let requested = ["allocate", "allocating"].into_iter().find_map(|label| at.line().size_after(label));
    let space = if is_device { Space::Device } else { Space::Host };
    facts.events.push(at.shortage(Shortage::new(space, Producer::Unknown).asking(requested)));
}

/// Whether the words at hand are part of a hint, a guess or a person's account, and not a report.
pub fn is_advice(at: Passage<'_>) -> bool {
    const HEDGES: [&str; 16] = [
        " if ",
        " may ",
        " might ",
        " could ",
        " avoid",
        " prevent",
        " consider",
        " try ",
        " use ",
        " in case",
        " risk",
        " reasons",
        " i ",
        " how to",
        " possible",
        " whether",
    ];
    let before = at.line_before().text();
    let sentence = format!(" {}", before.rsplit(". ").next().unwrap_or(before).to_ascii_lowercase());
    HEDGES.iter().any(|hedge| sentence.contains(hedge))
}
