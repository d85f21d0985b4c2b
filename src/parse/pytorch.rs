//! PyTorch's allocators: CUDA, HIP and XPU in every generation of wording, cudaMallocAsync, MPS and the CPU.

use super::Passage;
use super::dialect::{Action, Dialect, on};
use crate::facts::{Bytes, Claim, Facts, Figure, Figures, Producer, Shortage, Sign, Style, Trouble, Value};

pub const DIALECTS: &[Dialect] = &[
    // A handler that swallows PyTorch's error prints these words.
    on(&["out of memory, skipping"], Action::Shortage(|_| Some(Shortage::device(Producer::PyTorch)))),
    on(&["Tried to allocate"], Action::Shortage(caching_allocator)),
    on(&["CUDA out of memory", "HIP out of memory", "XPU out of memory"], Action::Shortage(without_request)),
    on(&["Allocation on device"], Action::Shortage(async_allocator)),
    on(&["MPS backend out of memory"], Action::Shortage(metal)),
    on(&["Invalid buffer size:"], Action::Shortage(metal_buffer)),
    // On a MIG slice or a Jetson, wording the error fails as it asks NVML who else is on the device.
    on(&["NVML_SUCCESS == r INTERNAL ASSERT FAILED"], Action::Shortage(|_| Some(Shortage::device(Producer::PyTorch)))),
    on(
        &["Storage size calculation overflowed"],
        Action::Shortage(|_| Some(Shortage::device(Producer::PyTorch).because(Trouble::AbsurdSize))),
    ),
    on(&["DefaultCPUAllocator:"], Action::Shortage(cpu)),
    on(&["failed with OOM on device"], Action::Advisory(retry_warning)),
    on(&["expandable_segments is enabled"], Action::Read(expandable_is_on)),
    on(
        &["[ExpandableSegmentVA] Failed to reserve"],
        Action::Shortage(|_| Some(Shortage::device(Producer::PyTorch).because(Trouble::Capped))),
    ),
    on(
        &["exceeds the expandable-segment reserve", "(VSZ) exhaustion from expandable segments"],
        Action::Sign(Sign::SegmentReserve),
    ),
    on(&["backing this MemPool returned nullptr"], Action::Sign(Sign::CustomPool)),
    on(&["expandable_segments not supported"], Action::Sign(Sign::ExpandableSegmentsUnsupported)),
    on(&[" total capacity; "], Action::Sign(Sign::OldAllocator)),
];

/// The message lists every process on the device, at some fifty bytes each.
const MAX_MESSAGE: usize = 16 << 10;
/// NVML's "not available" is -1, which prints as 2^34 GiB; so does a size that wrapped around.
const WRAPPED_AROUND: Bytes = Bytes(1 << 62);

fn caching_allocator(at: Passage<'_>) -> Option<Shortage> {
    let rest = at.following(40);
    if rest.text().starts_with(" more than 1EB") {
        return Some(Shortage::device(Producer::PyTorch).because(Trouble::AbsurdSize));
    }
    let requested = rest.size()?;
    if at.preceding(160).has("max allowed") {
        return None;
    }
    let message = at.following(MAX_MESSAGE).until("Tried to allocate").until("Traceback").until("unallocated");
    let figures = if rest.has("(GPU") { parenthesised_figures(message.until(")")) } else { sentence_figures(message) };
    let trouble = if requested.value >= WRAPPED_AROUND { Trouble::AbsurdSize } else { Trouble::Refused };
    Some(Shortage::device(Producer::PyTorch).with(figures).asking(Some(requested)).because(trouble))
}

/// Up to 2.0: `(GPU 0; 8.00 GiB total capacity; ...)`.
fn parenthesised_figures(message: Passage<'_>) -> Figures {
    let allocated = message.figure_before(" already");
    // "reserved" includes what is allocated and "cached" does not. Pastes often stop inside that last word.
    let reserved_and_idle = message
        .size_before(" res")
        .zip(allocated)
        .map(|(reserved, allocated)| Figure::derived(reserved.value - allocated.bytes, Some(reserved.span)));
    Figures {
        total: message.figure_before(" total capacity"),
        free: message.figure_before(" free"),
        limit: message.figure_before(" allowed"),
        idle: reserved_and_idle.or_else(|| message.figure_before(" cached")),
        allocated,
        ..Figures::default()
    }
}

/// From 2.1: `GPU 0 has a total capacity of ...`, at first spelled "capacty".
fn sentence_figures(message: Passage<'_>) -> Figures {
    let opening = message.until(" of which");
    let mut figures = Figures {
        total: opening.figure_after("total capacity of").or_else(|| opening.figure_after("total capacty of")),
        free: message.figure_before(" is free"),
        limit: message.figure_before(" allowed"),
        allocated: message.figure_before(" is allocated by PyTorch"),
        idle: message.figure_before(" is reserved by PyTorch"),
        own: message.figure_after("this process has").filter(|own| own.bytes.0 > 0 && own.bytes < WRAPPED_AROUND),
        others: message.find_all("Process ").filter_map(listed_process).collect(),
        requested: None,
    };
    // In a container the job's own pid is not the one that the driver reports, so it is listed with the others.
    if let (None, Some(reserved)) = (figures.own, figures.reserved()) {
        let could_be_own = |bytes: Bytes| bytes >= reserved || bytes.is_about(reserved);
        let candidates = figures.others.iter().enumerate().filter(|(_, (_, held))| could_be_own(held.bytes));
        let nearest = candidates.min_by_key(|(_, (_, held))| held.bytes).map(|(index, _)| index);
        figures.own = nearest.map(|index| figures.others.remove(index).1);
    }
    figures
}

fn listed_process(at: Passage<'_>) -> Option<(u64, Figure)> {
    let entry = at.following(48).until("memory in use");
    let held = entry.figure_after(" has ").filter(|held| held.bytes < WRAPPED_AROUND)?;
    Some((entry.count()?.value, held))
}

/// The message cut off before its request, or one of the forms that have none.
fn without_request(at: Passage<'_>) -> Option<Shortage> {
    let rest = at.following(200);
    let opening = at.following(60);
    if opening.size_after("Tried to allocate").is_some() || opening.has("more than 1EB") {
        return None;
    }
    let shortage = Shortage::device(Producer::PyTorch);
    if opening.has("preemptively rejected") {
        return Some(shortage.asking(rest.size_after("Requested size")).because(Trouble::Capped));
    }
    let is_raised = at.line_before().has_any(&["Error", "ERROR", "Exception"]) || opening.text().starts_with(". Tr");
    (is_raised && !opening.has("occurred when")).then_some(shortage)
}

fn async_allocator(at: Passage<'_>) -> Option<Shortage> {
    let message = at.following(420).until("Allocation on device");
    // ComfyUI prints the message with no class before it.
    let is_whole_message =
        at.line_after().text().is_empty() && (at.line_before().text().is_empty() || at.line_before().has("Exception"));
    if !message.has("would exceed allowed memory") && !at.line_before().has("Error") && !is_whole_message {
        return None;
    }
    let total = message.figure_after("Device limit");
    // With no fraction set, this prints the whole device or a size that wrapped around.
    let limit = message.after("memory fraction)").and_then(|rest| rest.figure_after(":"));
    let figures = Figures {
        requested: message.figure_after("Requested"),
        allocated: message.figure_after("Currently allocated"),
        free: message.figure_after("Free (according to CUDA)"),
        limit: limit.filter(|limit| total.is_some_and(|total| limit.bytes < total.bytes)),
        total,
        ..Figures::default()
    };
    Some(Shortage::device(Producer::PyTorch).with(figures))
}

fn expandable_is_on(at: Passage<'_>, facts: &mut Facts) {
    let value = Value::Text("expandable_segments:True".into());
    facts.claims.push(Claim::new("PYTORCH_CUDA_ALLOC_CONF", value, Style::Env, Some(at.span())));
}

fn metal(at: Passage<'_>) -> Option<Shortage> {
    let message = at.following(200);
    let other = message.figure_after("other allocations");
    let allocated = message.figure_after("MPS allocated");
    let figures = Figures {
        requested: message.figure_after("Tried to allocate"),
        limit: message.figure_after("max allowed"),
        own: allocated.zip(other).map(|(allocated, other)| Figure::derived(allocated.bytes + other.bytes, other.span)),
        allocated,
        ..Figures::default()
    };
    Some(Shortage::device(Producer::Metal).with(figures))
}

fn metal_buffer(at: Passage<'_>) -> Option<Shortage> {
    Some(Shortage::device(Producer::Metal).asking(Some(at.following(24).size()?)))
}

fn cpu(at: Passage<'_>) -> Option<Shortage> {
    // Releases before 1.2 print whole gigabytes, so a smaller request shows as `0GB`.
    let requested = at.following(90).size_after("you tried to allocate").filter(|size| size.value.0 > 0);
    Some(Shortage::host(Producer::PyTorch).asking(requested))
}

fn retry_warning(at: Passage<'_>) -> Option<Shortage> {
    let message = at.line_after();
    let figures = Figures {
        requested: message.figure_after("trying to allocate").or_else(|| message.figure_after("trying to map")),
        free: message.bytes_after("free:").map(Figure::from),
        total: message.bytes_after("total:").map(Figure::from),
        ..Figures::default()
    };
    Some(Shortage::device(Producer::PyTorch).with(figures))
}
