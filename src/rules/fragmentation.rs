use super::Rule;
use super::common::{capacity_name, percent};
use super::verdict::{Aim, Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{Bytes, Figure, Producer, Sign, Trouble};
use crate::incident::Incident;
use crate::report::Cause;

pub const RULE: Rule = Rule {
    cause: Cause::Fragmentation,
    page: include_str!("fragmentation.md"),
    settle: "Print torch.cuda.memory_summary() at the failure: a large 'Non-releasable memory' settles it.",
    resembles: &[Cause::BatchSize],
    weigh,
};

/// Less idle memory than this share of the card is what any job has.
const MUCH_IDLE: f64 = 0.15;
const SOME_IDLE: f64 = 0.04;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let shortage = incident.refusal().filter(|_| !incident.is_on_host())?;
    let (figures, request) = (&shortage.figures, incident.requested()?);
    // XLA's pool and a TPU's memory are one region, so whatever is not in use is idle.
    let idle = match shortage.producer {
        Producer::Tpu => figures.free.filter(|_| shortage.trouble == Trouble::Refused),
        Producer::Xla | Producer::Bfc | Producer::TensorFlow => {
            figures.allocated.zip(figures.limit).map(|(live, limit)| Figure { bytes: limit.bytes - live.bytes, ..live })
        }
        _ => figures.idle,
    }?;
    let share = incident.capacity().and_then(|capacity| idle.bytes.share_of(capacity));
    let free = figures.free.map_or(Bytes(0), |free| free.bytes);
    let weight = match share {
        Some(share) if idle.bytes >= request && share >= MUCH_IDLE => {
            if shortage.producer == Producer::PyTorch {
                Weight::Settled
            } else {
                Weight::Likely
            }
        }
        Some(share) if idle.bytes + free >= request && share >= MUCH_IDLE => Weight::Likely,
        None if idle.bytes >= request => Weight::Strong,
        Some(share) if idle.bytes + free >= request && share >= 2.0 * SOME_IDLE => Weight::Plausible,
        Some(share) if idle.bytes + free >= request && share >= SOME_IDLE => Weight::Possible,
        _ => return None,
    };
    // CUDA's own pool, which Julia uses, remaps its pages, and counts as reserved what is waiting to be freed.
    let weight = if shortage.producer == Producer::Julia { weight.min(Weight::Possible) } else { weight };
    let of_card = share.map(|share| format!(", {} of {}", percent(share), capacity_name(incident))).unwrap_or_default();
    let can_expand = incident.sign(Sign::ExpandableSegmentsUnsupported).is_none()
        && incident.sign(Sign::OldAllocator).is_none()
        && !incident.job.is_on_windows();
    Some(
        Verdict::new(
            weight,
            format!("Fragmented memory: {request} refused while {} is reserved and unused", idle.bytes),
        )
        .clue(idle.span, format!("{} idle{of_card}", idle.bytes))
        .clue(incident.sign(Sign::ExpandableSegmentsUnsupported), "the usual remedy does not work here")
        .when(can_expand, |verdict| verdict.switch(&[Lever::ExpandableSegments]))
        .switch(&[Lever::SplitSize])
        .aim(Lever::BatchSize, Aim::Scale(0.5, "smaller blocks leave smaller gaps")),
    )
}
