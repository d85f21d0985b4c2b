//! Julia: the pools of CUDA.jl, CuArrays.jl and AMDGPU.jl, and the language's own error for RAM.

use super::Passage;
use super::dialect::{Action, Dialect, on};
use crate::facts::{Facts, Figure, Figures, Located, Producer, Quantity, Shortage, Trouble};

pub const DIALECTS: &[Dialect] = &[
    on(&["Out of GPU memory"], Action::Shortage(pool_error)),
    on(&["Effective GPU memory usage:"], Action::Read(status_alone)),
    on(&["Out of dynamic GPU memory"], Action::Shortage(kernel_heap)),
    on(&["Failed to successfully execute function and free resources"], Action::Shortage(amd_pool)),
    on(&["OutOfGPUMemoryError"], Action::Shortage(error_being_built)),
    on(
        &["invalid GenericMemory size", "invalid Array size"],
        Action::Shortage(|_| Some(Shortage::host(Producer::Julia).because(Trouble::AbsurdSize))),
    ),
    on(&["OutOfMemoryError()"], Action::Shortage(|_| Some(Shortage::host(Producer::Julia)))),
];

fn pool_error(at: Passage<'_>) -> Option<Shortage> {
    let message = at.following(460).until("Stacktrace").until("Out of GPU memory");
    let opening = at.following(48);
    // Other programs use these words too, but go on differently.
    let is_from_julia =
        opening.has_any(&["trying to allocate", "Effective", "Stacktrace"]) || at.line_after().text().is_empty();
    is_from_julia.then(|| {
        Shortage::device(Producer::Julia).with(status(message)).asking(opening.size_after("trying to allocate"))
    })
}

/// With no room for a context, building this error asks the device for its figures, fails, and builds it again.
fn error_being_built(at: Passage<'_>) -> Option<Shortage> {
    at.preceding(16 << 10).has("StackOverflowError").then(|| Shortage::device(Producer::Julia))
}

fn status(message: Passage<'_>) -> Figures {
    let effective = message.after("% (").map(|rest| rest.until(")"));
    let (used, total) = (effective.and_then(Passage::size), effective.and_then(|rest| rest.figure_after("/")));
    let (allocated, idle) = pool_usage(message);
    Figures {
        free: used.zip(total).map(|(used, total)| Figure::derived(total.bytes - used.value, Some(used.span))),
        limit: message.figure_after("capped at").or_else(|| message.figure_after("hard =")),
        own: allocator_usage(message),
        total,
        allocated,
        idle,
        ..Figures::default()
    }
}

/// Live and idle bytes. Until CUDA.jl 3.4 the headline figure was their sum; since then it is the live part.
fn pool_usage(message: Passage<'_>) -> (Option<Figure>, Option<Figure>) {
    if let Some(cached) = message.figure_before(" cached)") {
        return (message.figure_before(" allocated,"), Some(cached));
    }
    let live = message.figure_after("Memory pool usage");
    let reserved = message.size_before(" reserved)").zip(live);
    (live, reserved.map(|(reserved, live)| Figure::derived(reserved.value - live.bytes, Some(reserved.span))))
}

fn allocator_usage(message: Passage<'_>) -> Option<Figure> {
    message.figure_after("allocator usage").or_else(|| message.figure_after("CuArrays GPU memory usage"))
}

/// The same status is printed in healthy runs, and beside library errors that hide an exhausted card.
fn status_alone(at: Passage<'_>, facts: &mut Facts) {
    let figures = status(at.following(300).until("Stacktrace"));
    let located = |figure: Option<Figure>| figure.and_then(|figure| Some(Located::new(figure.bytes, figure.span?)));
    facts.add_size(Quantity::DeviceTotal, located(figures.total));
    facts.add_size(Quantity::PoolInUse, located(figures.allocated));
    facts.add_size(Quantity::PoolIdle, located(figures.idle));
    let lost = figures.own.zip(figures.reserved()).map(|(own, pool)| Figure { bytes: own.bytes - pool, ..own });
    facts.add_size(Quantity::LostByPool, located(lost));
}

fn kernel_heap(at: Passage<'_>) -> Option<Shortage> {
    let requested = at.following(48).size_after("trying to allocate");
    Some(Shortage::device(Producer::Julia).asking(requested).because(Trouble::KernelHeap))
}

fn amd_pool(at: Passage<'_>) -> Option<Shortage> {
    let message = at.following(260);
    let allocated = message.figure_after("HIP pool used");
    let reserved = message.size_after("HIP pool reserved").zip(allocated);
    let figures = Figures {
        idle: reserved.map(|(reserved, used)| Figure::derived(reserved.value - used.bytes, Some(reserved.span))),
        limit: message.figure_after("Hard memory limit"),
        allocated,
        ..Figures::default()
    };
    Some(Shortage::device(Producer::Julia).with(figures))
}
