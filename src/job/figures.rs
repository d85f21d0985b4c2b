//! One failure's figures, put together from all its messages, the rest of the log and what the user gave.

use super::whole::Job;
use crate::budget::CONTEXT;
use crate::catalog::{Accelerator, Runtime};
use crate::config::Config;
use crate::facts::{
    Bytes, Event, Figure, Figures, Located, Param, Producer, Program, Quantity, Rematerialization, Shortage, Space,
    Span, Trouble, Work,
};

/// XLA budgets this share of what its pool has left after arguments and outputs (`xla_gpu_memory_limit_slop_factor`).
const XLA_SLOP: f64 = 0.95;
/// JAX's pool, as a share of the card, unless a variable says otherwise.
pub const JAX_DEFAULT_FRACTION: f64 = 0.75;
/// A "24 GB" card offers a few percent less; figures this close do not disagree.
const SAME_CARD: f64 = 0.1;

/// The message that says most, with the blanks filled from the others.
pub fn merge(lead: &Shortage, events: &[&Event]) -> Shortage {
    let mut merged = lead.clone();
    let others = events.iter().filter(|event| !event.advisory).filter_map(|event| event.shortage());
    for other in others {
        let requests = merged.figures.requested.zip(other.figures.requested);
        if requests.is_none_or(|(a, b)| a.bytes.is_about(b.bytes)) {
            merged.figures.fill_from(&other.figures);
            merged.shape = merged.shape.or_else(|| other.shape.clone());
        }
        if specificity(other.trouble) > specificity(merged.trouble) {
            merged.trouble = other.trouble;
        }
    }
    merged
}

fn specificity(trouble: Trouble) -> u8 {
    match trouble {
        Trouble::LibraryFault { .. } | Trouble::Killed => 0,
        Trouble::WorkerLost => 1,
        Trouble::Refused => 2,
        Trouble::KilledForMemory | Trouble::LibraryStart => 3,
        _ => 4,
    }
}

pub fn complete(shortage: &mut Shortage, job: &Job<'_>, config: &Config<'_>, at: Span, program: Option<&Program>) {
    let measure = |quantity| {
        job.measure(quantity, at).map(|measure| Figure {
            bytes: Bytes(measure.value),
            span: Some(measure.span),
            derived: false,
        })
    };
    let figures = &mut shortage.figures;
    match shortage.space {
        Space::Shared => {}
        Space::Host => {
            figures.limit =
                job.given.host_memory.map(Figure::given).or(figures.limit).or_else(|| measure(Quantity::HostLimit));
            figures.total = figures.total.or_else(|| measure(Quantity::HostTotal));
            figures.allocated = figures.allocated.or_else(|| measure(Quantity::HostUsed));
        }
        Space::Device => {
            figures.total = figures.total.or_else(|| measure(Quantity::DeviceTotal)).or_else(|| listed_total(job));
            // A library allocates outside the pool, so the pool's figures say nothing of what it was refused.
            if shortage.trouble != Trouble::Workspace {
                figures.allocated = figures.allocated.or_else(|| measure(Quantity::PoolInUse));
                figures.idle = figures.idle.or_else(|| measure(Quantity::PoolIdle));
            }
            let has_pool = matches!(shortage.producer, Producer::Xla | Producer::Bfc | Producer::TensorFlow);
            if has_pool {
                let budget = job.facts.rematerializations.iter().rfind(|warning| job.runs.are_same(at, warning.span));
                let from_budget = || pool_from_budget(budget?, program, figures.requested);
                figures.limit = figures.limit.or_else(|| measure(Quantity::PoolLimit)).or_else(from_budget);
                // A pool takes what is free as it starts, so on a crowded card that is all that it ever had.
                let is_scarce = |free: &Figure| figures.total.is_some_and(|total| free.bytes < total.bytes.times(0.5));
                figures.free = figures.free.or(measure(Quantity::DeviceFreeAtStart).filter(is_scarce));
            }
            if figures.others.is_empty() {
                figures.others = listed_processes(job);
            }
            if let Some(given) = job.given.device_memory {
                override_total(figures, given);
            }
            let share = config.given(Param::MemoryShare).and_then(|claim| claim.value.number());
            let is_capped = job.given.is_planned && job.given.work != Some(Work::Serving);
            if let (true, Some(share), Some(total)) = (is_capped, share, figures.total) {
                figures.limit = Some(Figure::derived(total.bytes.times(share).min(total.bytes - CONTEXT), None));
            }
            let is_jax = shortage.producer == Producer::Xla
                && job.in_use().any(|seen| seen.framework.runtime == Some(Runtime::Jax));
            if let (true, None, Some(total)) = (is_jax, figures.limit, figures.total) {
                figures.limit = Some(Figure::derived(total.bytes.times(jax_fraction(config)), None));
            }
        }
    }
}

fn listed_total(job: &Job<'_>) -> Option<Figure> {
    let devices = || job.facts.devices.iter();
    let printed = devices().find_map(|device| Some(Figure { bytes: device.total?, span: device.span, derived: false }));
    printed.or_else(|| {
        devices().find_map(|device| Some(Figure::derived(Accelerator::named(&device.name).memory?, device.span)))
    })
}

/// Who held the job's GPU when `oomdoc run` looked, before the job started. A table in the log may show the job itself.
fn listed_processes(job: &Job<'_>) -> Vec<(u64, Figure)> {
    let before_start = job.facts.devices.first().filter(|device| device.span.is_none());
    let processes = before_start.into_iter().flat_map(|device| device.processes.iter());
    processes.filter_map(|process| Some((process.pid, Figure::given(process.used?)))).collect()
}

/// The budget is (pool - arguments - outputs) × 0.95, so the pool follows from it.
fn pool_from_budget(
    warning: &Rematerialization,
    program: Option<&Program>,
    requested: Option<Figure>,
) -> Option<Figure> {
    let size = |figure: Option<Located<Bytes>>| figure.map_or(Bytes(0), |figure| figure.value);
    // The total counts a donated argument once, as the budget does.
    let from_dump = program
        .filter(|program| program.total.is_some())
        .map(|program| size(program.total) - size(program.temp) - size(program.constants));
    // With no dump, a request as large as the program's peak is its output. Any arguments would add to the pool.
    let output =
        requested.map(|request| request.bytes).filter(|request| request.is_about(warning.peak) && warning.budget < 0);
    let in_and_out = match (from_dump, output) {
        (Some(rounded), Some(exact)) if rounded.is_about(exact) => exact,
        _ => from_dump.or(output).or((warning.budget > 0).then_some(Bytes(0)))?,
    };
    // XLA truncates toward zero, so rounding away from it recovers the figure.
    let left = (warning.budget.unsigned_abs() as f64 / XLA_SLOP).ceil().copysign(warning.budget as f64);
    let pool = left + in_and_out.0 as f64;
    (warning.budget != 0 && pool > 0.0).then(|| Figure::derived(Bytes(pool as u64), Some(warning.span)))
}

fn jax_fraction(config: &Config<'_>) -> f64 {
    let set = config.get(Param::JaxFraction).and_then(|claim| claim.value.number());
    set.filter(|fraction| *fraction > 0.0).unwrap_or(JAX_DEFAULT_FRACTION)
}

/// The user's figure beats the log's. Those of the log's figures that belong to another card go with it.
fn override_total(figures: &mut Figures, given: Bytes) {
    let agrees = |printed: Bytes, expected: Bytes| {
        printed.share_of(expected).is_some_and(|ratio| (ratio - 1.0).abs() <= SAME_CARD)
    };
    if figures.total.is_some_and(|total| !total.derived && agrees(total.bytes, given)) {
        return;
    }
    if figures.total.is_some() {
        figures.free = None;
    }
    figures.total = Some(Figure::given(given));
    let is_of_this_card = |limit: &Figure| {
        if limit.derived { agrees(limit.bytes, given.times(JAX_DEFAULT_FRACTION)) } else { limit.bytes < given }
    };
    figures.limit = figures.limit.filter(is_of_this_card);
}
