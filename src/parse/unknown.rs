//! The last resort, for wordings that no other dialect knows: errors read by their words.
//!
//! Every library words its own checks. An error that names memory together with a lack of it is a shortage, and
//! a line that names a missing GPU together with the CPU is a fallback.

use itertools::Itertools;

use super::Passage;
use super::dialect::{Action, Dialect, on};
use super::prose::{is_advice, is_prose};
use crate::facts::{Bytes, EventKind, Facts, Idleness, Located, Producer, Quantity, Shortage, Space, Span, Trouble};

pub const DIALECTS: &[Dialect] = &[
    on(&["emory", "VRAM", "GPU RAM", "annot allocate"], Action::Read(shortage)),
    on(
        &["ailed to allocate ", "ould not allocate ", "nable to allocate ", "an't allocate "],
        Action::Read(sized_refusal),
    ),
    on(&["o CPU", "o cpu", "n CPU", "n cpu", "g CPU", "g cpu", "e CPU"], Action::Read(cpu_fallback)),
];

/// A message's class and its text, or its wrapper's summary, stand this close together.
pub(super) const SAME_MESSAGE_LINES: u64 = 3;

const ERROR_WORDS: [&str; 11] =
    ["error", "fatal", "exception", "failed", "failure", "what():", " fail ", "killed", "abort", "panic", "assert"];
const SHORTAGES: [&str; 26] = [
    "out of memory",
    "out-of-memory",
    "outofmemory",
    "outofgpumemory",
    "memoryerror",
    "out of gpu memory",
    "out of device memory",
    "out of host memory",
    "out of vram",
    "insufficient memory",
    "insufficient gpu",
    "insufficient device memory",
    "insufficient vram",
    "not enough memory",
    "not enough gpu",
    "not enough host memory",
    "not enough cpu memory",
    "less than requested memory",
    "not enough free",
    "not enough vram",
    "cannot allocate",
    "allocate memory",
    "memory allocation fail",
    "with more memory",
    "memory exhausted",
    "enough gpu memory",
];
const OVER_A_LIMIT: [&str; 6] = [
    "exceeding memory",
    "exceeded memory",
    "memory limit",
    "memory limits",
    "beyond physical memory",
    "exceeds available memory",
];
/// Errors that name memory and are no shortage of it.
const OTHER_FAULTS: [&str; 10] = [
    "maximum shared memory size",
    "memory access",
    "static tls",
    "out of resource",
    "no memory limit",
    "ibv_",
    "mlock",
    "pinned memory (",
    "ooms: 0",
    "many open files",
];
const DEVICE_WORDS: [&str; 13] = [
    "rocm",
    "npu ",
    "xpu ",
    "cuda",
    "gpu",
    "device",
    "hip ",
    "vram",
    "torch.",
    "resource_exhausted",
    "resourceexhausted",
    "vulkan",
    "metal",
];

pub(super) fn has_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}

pub(super) fn is_told_already(here: Span, lines: u64, facts: &Facts, is_same_kind: fn(&EventKind) -> bool) -> bool {
    let is_near = |span: Span| span.source == here.source && span.line.abs_diff(here.line) <= lines;
    facts.events.iter().any(|event| is_near(event.span) && is_same_kind(&event.kind))
}

fn shortage(at: Passage<'_>, facts: &mut Facts) {
    let line = at.line().text().to_ascii_lowercase();
    let is_shared = line.contains("shared memory") && has_any(&line, &["unable to", "failed to", "no space"]);
    let is_over = has_any(&line, &OVER_A_LIMIT) && has_any(&line, &["exceed", " over ", "beyond", "reach"]);
    if !(is_shared || is_over || has_any(&line, &SHORTAGES)) || has_any(&line, &OTHER_FAULTS) {
        return;
    }
    let opening = &line[..line.floor_char_boundary(at.line_before().text().len() + at.text().len() + "Error".len())];
    let is_error = (has_any(opening, &ERROR_WORDS) && (!opening.contains("warn") || is_over))
        || line.trim_start().starts_with("cuda out of memory");
    // A test's or an option's name holds no spaces, and a class's name stands before its message.
    let word = at.line_before().text().rsplit(' ').next().unwrap_or_default();
    let is_only_a_name = word.contains("test") || word.starts_with('-') || word.contains('`') || is_prose(at);
    // IPython names the class above the traceback too, far from the message.
    let is_heading = at.line_after().has("Traceback");
    // A wrapper or a handler names the class alone, which does not say what memory it was.
    let is_bare_class = line.contains("outofmemoryerror") && !has_any(&line, &["out of memory", "allocat"]);
    let reach = if is_heading || is_bare_class { u64::MAX } else { SAME_MESSAGE_LINES };
    if !is_error
        || is_only_a_name
        || is_advice(at)
        || is_told_already(at.span(), reach, facts, |kind| matches!(kind, EventKind::Shortage(_)))
    {
        return;
    }
    // In Python only PyTorch has a class of this name.
    let is_from_pytorch = is_heading && is_bare_class && !line.contains("ray.");
    // Words that name no memory are of the one that the lines around them speak of.
    let is_near_a_devices =
        || has_any(&at.line().through(600).text().to_ascii_lowercase(), &["gpu memory", "cuda out of"]);
    let space = if is_shared {
        Space::Shared
    } else if (has_any(&line, &DEVICE_WORDS) || is_from_pytorch || is_near_a_devices()) && !is_over {
        Space::Device
    } else {
        Space::Host
    };
    let mut shortage = Shortage::new(space, Producer::Unknown);
    if is_over && space == Space::Host {
        shortage.figures.limit = ["limit of", " of "].into_iter().find_map(|label| at.line().figure_after(label));
        shortage = Shortage { producer: Producer::System, ..shortage.because(Trouble::KilledForMemory) };
    } else if has_any(&line, &["for model", "model weight", "load the model", "loading model"]) {
        shortage = shortage.because(Trouble::Weights);
    } else {
        let one_array =
            ["allocate", "llocating", "llocation of"].into_iter().find_map(|label| at.line().size_after(label));
        let one_array = one_array.or_else(|| at.line().bytes_after(" size"));
        let whole_need = need(at.line()).filter(|_| one_array.is_none());
        facts.add_size(Quantity::ProgramNeed, whole_need);
        shortage = shortage.asking(one_array.or(whole_need));
    }
    facts.events.push(at.shortage(shortage));
}

/// The size after a word of asking or, failing that, the only size in the line. It need not be one array's.
fn need(line: Passage<'_>) -> Option<Located<Bytes>> {
    const ASKING: [&str; 6] = ["equested", "equesting", "equired", "equires", "eeded", "need"];
    let only = || {
        let digits = line.text().match_indices(' ').filter_map(|(at, _)| line.part(&line.text()[at + 1..]).size());
        digits.exactly_one().ok().filter(|_| !line.has_any(&["free", "vailable", "total", "limit", "used"]))
    };
    ASKING.into_iter().find_map(|label| line.size_after(label)).or_else(only)
}

/// A refusal that names a size or a buffer, and not memory, such as `Failed to allocate 3.7 GiB`.
fn sized_refusal(at: Passage<'_>, facts: &mut Facts) {
    let opening = at.line_before().text().to_ascii_lowercase();
    let is_error = has_any(&opening, &ERROR_WORDS) && !opening.contains("warn") && !is_advice(at) && !is_prose(at);
    let size = at.following(40).size();
    let reach = if size.is_some() { 0 } else { u64::MAX };
    let is_of_memory = size.is_some() || at.line_after().text().starts_with("buffer");
    if is_error
        && is_of_memory
        && !is_told_already(at.span(), reach, facts, |kind| matches!(kind, EventKind::Shortage(_)))
    {
        let is_device = has_any(&at.line().through(400).text().to_ascii_lowercase(), &DEVICE_WORDS);
        let space = if is_device { Space::Device } else { Space::Host };
        facts.events.push(at.shortage(Shortage::new(space, Producer::Unknown).asking(size)));
    }
}

fn cpu_fallback(at: Passage<'_>, facts: &mut Facts) {
    const MISSING: [&str; 10] = [
        "no gpu",
        "no visible gpu",
        "no cuda",
        "not available",
        "unavailable",
        "not found",
        "not detected",
        "isn't available",
        "cannot find",
        "could not find",
    ];
    let line = at.line().text().to_ascii_lowercase();
    let is_missing = has_any(&line, &["gpu", "cuda"]) && has_any(&line, &MISSING);
    if is_missing
        && !is_advice(at)
        && !line.contains("error:")
        && !is_told_already(at.span(), 0, facts, |kind| matches!(kind, EventKind::Idle(_)))
    {
        facts.events.push(at.event(EventKind::Idle(Idleness::NoGpuSupport)));
    }
}
