use super::Rule;
use super::common::{batch, has_simulator, is_dominant, percent, request_phrase, share_that_fits, span_of};
use super::verdict::{Aim, Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{Activity, Bytes, Producer, Shortage, Space, Trouble, Value};
use crate::incident::Incident;
use crate::report::{Basis, Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::AllocatorLimit,
    page: include_str!("allocator_limit.md"),
    settle: "Search the job's code and environment for a memory fraction or limit, and print `nvidia-smi` at the failure: free memory there settles it.",
    resembles: &[Cause::OtherProcess, Cause::BatchSize],
    weigh,
};

/// Free memory must exceed the request by this much before rounding and races are ruled out.
const CLEARLY_ROOM: Bytes = Bytes::mib(256);
const HIGHEST_FRACTION: f64 = 0.95;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let shortage = incident
        .shortage()
        .filter(|shortage| shortage.space == Space::Device || shortage.trouble == Trouble::Capped)?;
    match shortage.trouble {
        Trouble::KernelHeap => Some(
            Verdict::new(
                Weight::Settled,
                "The heap for allocations inside GPU kernels is full; the card itself need not be",
            )
            .switch(&[Lever::KernelHeap])
            .act(
                "Do not allocate inside the kernel",
                "# use static arrays, or launch fewer threads at once",
                Effect::None,
            ),
        ),
        Trouble::ShareTooLarge => {
            let share = share_that_fits(shortage)?;
            let is_alone = shortage
                .figures
                .free
                .and_then(|free| free.bytes.share_of(incident.capacity()?))
                .is_some_and(|free| free >= 0.85);
            let verdict = Verdict::new(
                if is_alone { Weight::Settled } else { Weight::Likely },
                "The server asks for a larger share of the GPU than is free",
            );
            Some(verdict.clue(span_of(shortage.figures.free), "free at start-up").aim(Lever::ServerShare, share))
        }
        Trouble::ShareTooSmall => Some(Verdict::new(Weight::Likely, "The server's share of the GPU is too small")),
        Trouble::Capped if incident.is_on_host() => {
            Some(Verdict::new(Weight::Strong, "XLA's pool of pinned host memory is full").act(
                "Raise the pool's limit, which is 64 GB by default",
                "export XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB=128",
                Effect::None,
            ))
        }
        _ => under_cap(incident, shortage).or_else(|| outside_pool(incident, shortage)),
    }
}

/// The job's own allocator was refused, with room left on the device.
fn under_cap<'a>(incident: &Incident<'a>, shortage: &Shortage) -> Option<Verdict<'a>> {
    let figures = &shortage.figures;
    let request = incident.requested();
    if shortage.producer == Producer::Metal {
        let verdict = Verdict::new(
            if is_dominant(incident) { Weight::Possible } else { Weight::Likely },
            format!("PyTorch's MPS watermark is reached: {}", request_phrase(incident)),
        );
        return Some(
            verdict
                .clue(figures.limit?.span, "the watermark, not the hardware")
                .switch(&[Lever::Watermark, Lever::HalfWeights]),
        );
    }
    if matches!(shortage.producer, Producer::Xla | Producer::Bfc | Producer::TensorFlow) {
        return larger_pool(incident, shortage);
    }
    let has_room = figures.free.zip(request).is_some_and(|(free, request)| free.bytes >= request + CLEARLY_ROOM);
    let held = figures.own.filter(|_| shortage.producer == Producer::Julia).map(|own| own.bytes).or(figures.reserved());
    let is_at_limit = figures
        .limit
        .zip(held)
        .is_some_and(|(limit, held)| held + request.unwrap_or_default() >= limit.bytes.times(0.98));
    let weight = match () {
        () if shortage.trouble == Trouble::Capped || (is_at_limit && has_room) => Weight::Settled,
        () if is_at_limit => Weight::Likely,
        // PyTorch printed no cap before 1.9, and prints none in some later releases.
        () if has_room && shortage.producer == Producer::PyTorch && incident.refusal().is_some() => Weight::Strong,
        () => return None,
    };
    let summary = match (request, figures.free) {
        (Some(request), Some(free)) => format!("A cap refused {request}, though {} of the device is free", free.bytes),
        _ => "A cap on the allocator refused the request, not the hardware".to_owned(),
    };
    let most = figures
        .total
        .and_then(|total| i64::try_from(total.bytes.times(HIGHEST_FRACTION).0).ok())
        .filter(|most| *most > 0);
    Some(
        Verdict::new(weight, summary)
            .clue(span_of(figures.limit), "the cap")
            .clue(span_of(figures.free).filter(|_| has_room), "room enough")
            .aim(
                Lever::MemoryCap,
                most.map(|bytes| {
                    Aim::Exactly(Value::Integer(bytes), Basis::Computed, "95% of the device, in bytes".into())
                }),
            )
            .aim(Lever::MemoryFraction, Aim::Exactly(Value::Float(1.0), Basis::Default, "no cap".into()))
            .aim(Lever::BatchSize, batch(incident).map(|_| Aim::Scale(0.5, "to stay under the cap")))
            .useless(&[Lever::ExpandableSegments]),
    )
}

/// XLA's pool refused what the card could hold.
fn larger_pool<'a>(incident: &Incident<'a>, shortage: &Shortage) -> Option<Verdict<'a>> {
    const SMALL_FRACTION: f64 = 0.5;
    let raise = |basis, why| Aim::Exactly(Value::Float(HIGHEST_FRACTION), basis, why);
    let (pool, total) = (shortage.figures.limit, shortage.figures.total.map(|total| total.bytes));
    if let Some(fraction) =
        incident.value(Lever::MemoryFraction).filter(|fraction| fraction.value > 0.0 && fraction.value < SMALL_FRACTION)
    {
        let card = total.or(pool.map(|pool| pool.bytes.times(1.0 / fraction.value)));
        if incident.requested().zip(card).is_none_or(|(request, card)| request < card.times(SMALL_FRACTION)) {
            let verdict = Verdict::new(
                Weight::Strong,
                format!("The pool is held to {} of the card: {}", percent(fraction.value), request_phrase(incident)),
            );
            return Some(
                verdict
                    .clue(fraction.span, "the cap")
                    .aim(Lever::MemoryFraction, raise(Basis::Default, "nearly all of the card".into())),
            );
        }
    }
    let (pool, total, need) = (pool?, total?, incident.program?.total?);
    let share = need.value.share_of(total).filter(|share| need.value > pool.bytes && *share < HIGHEST_FRACTION)?;
    let why = format!("the program needs {} of {total}, which is {}", need.value, percent(share));
    Some(
        Verdict::new(
            Weight::Strong,
            format!("The program needs {}: more than the pool's {}, but less than the card", need.value, pool.bytes),
        )
        .clue(need.span, "all that the program needs")
        .aim(Lever::MemoryFraction, raise(Basis::Computed, why)),
    )
}

/// Something that allocates beside a pool found nothing left.
fn outside_pool<'a>(incident: &Incident<'a>, shortage: &Shortage) -> Option<Verdict<'a>> {
    const LODGER_SHARE: f64 = 0.6;
    let preallocates =
        incident.job.in_use().any(|seen| matches!(seen.framework.id.as_str(), "jax" | "tensorflow" | "reactant"));
    let is_start = matches!(shortage.trouble, Trouble::LibraryStart | Trouble::LibraryFault { at_start: true })
        || incident.failed_in(Activity::DeviceStart).is_some();
    // PyTorch's own process holds far more than its allocator does: another runtime lives in it.
    let lodger = shortage.figures.own.zip(shortage.figures.reserved()).map(|(own, reserved)| own.bytes - reserved);
    let lodger = lodger.filter(|held| {
        shortage.producer == Producer::PyTorch
            && incident.capacity().is_some_and(|all| *held >= all.times(LODGER_SHARE))
    });
    let has_lodger = lodger.is_some();
    let is_pool_full = shortage
        .figures
        .reserved()
        .zip(incident.capacity())
        .is_some_and(|(reserved, all)| reserved >= all.times(LODGER_SHARE));
    let weight = match shortage.producer {
        Producer::Driver if preallocates && shortage.trouble != Trouble::Workspace => Weight::Strong,
        _ if has_lodger && preallocates => Weight::Strong,
        _ if has_lodger && !has_simulator(incident) => Weight::Likely,
        Producer::Driver if is_start && (incident.progress.is_some() || is_pool_full) => Weight::Strong,
        Producer::Driver if is_start => Weight::Likely,
        Producer::Driver if matches!(shortage.trouble, Trouble::LibraryFault { .. }) => Weight::Possible,
        _ => return None,
    };
    let lower =
        Aim::Exactly(Value::Float(0.5), Basis::Estimated, "half of the card then stays outside the pool".into());
    let summary = match lodger {
        Some(held) => format!("Another library in this process holds {held} of the GPU, outside PyTorch's allocator"),
        None => "No memory is left outside the framework's pool for a library that allocates there".to_owned(),
    };
    Some(
        Verdict::new(weight, summary)
            .clue(span_of(shortage.figures.own).filter(|_| has_lodger), "mostly outside PyTorch's allocator")
            .switch(&[Lever::Preallocation])
            .when(has_lodger && !preallocates, |verdict| verdict.switch(&[Lever::GuestPreallocation]))
            .when(preallocates, |verdict| verdict.aim(Lever::MemoryFraction, lower))
            .aim(Lever::BatchSize, (!preallocates).then_some(Aim::Scale(0.5, "to leave room outside the pool"))),
    )
}
