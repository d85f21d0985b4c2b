use super::Rule;
use super::common::{count, has_done_rounds, is_dominant, request_phrase};
use super::verdict::{Aim, Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{Activity, Bytes, Metric, Producer, Quantity, Span, Trouble, grouped};
use crate::incident::Incident;
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::MemoryGrowth,
    page: include_str!("memory_growth.md"),
    settle: "Log torch.cuda.memory_allocated() (or the process's resident memory) every few steps, or rerun under `oomdoc run`: a steady rise settles it.",
    resembles: &[Cause::InputSize, Cause::Fragmentation],
    weigh,
};

/// A batch that does not fit fails long before this.
const MANY_STEPS: u64 = 1000;
const SOME_STEPS: u64 = 100;
/// No model has this many arrays of one size.
const MANY_CHUNKS: u64 = 2000;
/// A program this much smaller than the pool cannot have filled it.
const SMALL_PROGRAM: f64 = 0.6;
/// A step makes a few thousand allocations.
const MANY_ALLOCATIONS: u64 = 5_000_000;
const LOST_SHARE: f64 = 0.4;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let shortage = incident.shortage()?;
    let is_kill = matches!(shortage.trouble, Trouble::Killed | Trouble::KilledForMemory | Trouble::WorkerKilled);
    if incident.refusal().is_none() && !is_kill {
        return None;
    }
    let has_steps = incident.job.facts.progress.len() >= 3;
    let rising =
        incident.series_of(Metric::Memory).find_map(|series| Some((series, series.growth().filter(|_| has_steps)?)));
    let is_flat = rising.is_none()
        && incident.series_of(Metric::Memory).any(|series| series.points.len() >= 3 && series.is_level());
    let step = incident.step().map_or(0, |step| step.value);
    let is_late = step >= MANY_STEPS || has_done_rounds(incident);
    let leftovers = leftovers(incident);
    let is_new_phase = [Activity::Evaluation, Activity::CheckpointSave, Activity::Buffer]
        .into_iter()
        .any(|activity| incident.doing(activity).is_some());
    let weight = match &leftovers {
        _ if rising.is_some() && !is_dominant(incident) && !is_kill => Weight::Settled,
        _ if rising.is_some() => Weight::Strong,
        Some((weight, ..)) if !is_new_phase => *weight,
        _ if is_flat => return None,
        _ if is_late && !is_dominant(incident) && !is_new_phase && !is_kill => Weight::Strong,
        _ if is_late && is_kill => Weight::Likely,
        _ if is_late || step >= SOME_STEPS || leftovers.is_some() || is_tiny_in_pool(incident) => Weight::Plausible,
        _ => return None,
    };
    let summary = match rising {
        Some((_, (first, last))) if last.value >= Bytes::mib(1).0 as f64 => {
            format!("Memory kept growing: from {} to {}", Bytes(first.value as u64), Bytes(last.value as u64))
        }
        Some((series, (first, last))) => {
            format!("Memory kept growing: {} went from {} to {}", series.name, first.value, last.value)
        }
        None => format!("Memory probably grew from step to step: {}", request_phrase(incident)),
    };
    Some(
        Verdict::new(weight, summary)
            .clue(rising.map(|(_, (first, _))| first.span), "at first")
            .clue(rising.map(|(_, (_, last))| last.span), "at last")
            .clue(
                incident.progress.filter(|_| rising.is_none() && (is_late || step >= SOME_STEPS)).map(|mark| mark.span),
                "the same work fitted until here",
            )
            .clue(leftovers.as_ref().map(|(_, span, _)| *span), leftovers.map(|(.., note)| note).unwrap_or_default())
            .trend(rising.map(|(series, _)| series))
            .switch(&[Lever::Detach])
            .aim(
                Lever::Environments,
                count(incident, Lever::Environments)
                    .map(|_| Aim::Scale(0.5, "each environment holds memory outside the allocator")),
            )
            .act(
                "Find what is kept",
                "# look for a list, a cache or a running sum that each step adds to",
                Effect::None,
            )
            .when(rising.is_some(), |verdict| verdict.useless(&[Lever::BatchSize])),
    )
}

/// XLA asks for a whole step's scratch space at once. So a tiny request is no step, and older arrays fill the pool.
fn is_tiny_in_pool(incident: &Incident<'_>) -> bool {
    let is_xla = incident.shortage().is_some_and(|shortage| shortage.producer == Producer::Xla);
    is_xla && !incident.is_on_host() && incident.requested().is_some_and(|request| request < Bytes::mib(64))
}

/// Signs that the memory is full of what earlier work left behind.
fn leftovers(incident: &Incident<'_>) -> Option<(Weight, Span, String)> {
    let capacity = incident.capacity();
    let measures = incident.job.facts.measures.iter();
    let chunks = measures
        .filter(|measure| measure.quantity == Quantity::EqualChunks && measure.value >= MANY_CHUNKS)
        .max_by_key(|chunks| chunks.value);
    if let Some(chunks) = chunks {
        return Some((Weight::Strong, chunks.span, format!("{} live chunks of one size", grouped(chunks.value))));
    }
    if let Some(count) = incident
        .measure(Quantity::Allocations)
        .filter(|count| count.value >= MANY_ALLOCATIONS && !is_dominant(incident))
    {
        return Some((Weight::Likely, count.span, "so many allocations mean many steps that fitted".to_owned()));
    }
    let lost = incident.measure(Quantity::LostByPool).filter(|lost| {
        capacity.and_then(|all| Bytes(lost.value).share_of(all)).is_some_and(|share| share >= LOST_SHARE)
    });
    if let Some(lost) = lost {
        return Some((Weight::Likely, lost.span, format!("{} of this is unknown to the pool", Bytes(lost.value))));
    }
    let need = incident.program?.total?;
    let is_small = capacity.map_or(need.value < Bytes::mib(512), |capacity| need.value < capacity.times(SMALL_PROGRAM));
    is_small.then(|| (Weight::Likely, need.span, "all that this program needs: older arrays fill the rest".to_owned()))
}
