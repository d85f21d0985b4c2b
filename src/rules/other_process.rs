use super::Rule;
use super::common::{has_simulator, is_dominant, share_that_fits, span_of};
use super::verdict::{Aim, Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{Activity, Bytes, Device, Figure, Producer, Quantity, Shortage, Sign, Space, Trouble, Value};
use crate::incident::Incident;
use crate::report::{Basis, Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::OtherProcess,
    page: include_str!("other_process.md"),
    settle: "Run `nvidia-smi` just before the job starts, and pass its output with `--context`: it lists who holds the device.",
    resembles: &[Cause::AllocatorLimit, Cause::BatchSize],
    weigh,
};

/// Others holding this share of the card decide the matter. In public reports it was 74% or more.
const CROWDED: f64 = 0.4;
const SHARED: f64 = 0.2;
/// Where the job's own context cannot be told from other processes, more is needed for the same weight.
const CROWDED_UNLISTED: f64 = 0.65;
const SHARED_UNLISTED: f64 = 0.45;
/// A CUDA context and its libraries took up to this much.
const OWN_OVERHEAD: Bytes = Bytes::gib(3);
/// A server that finds this much of the card free asked for too large a share; nobody else is there.
const NEARLY_EMPTY: f64 = 0.85;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let shortage = incident.shortage().filter(|shortage| shortage.space == Space::Device)?;
    let (weight, held) = if shortage.trouble == Trouble::ShareTooLarge {
        let held = shortage
            .figures
            .total
            .zip(shortage.figures.free)
            .map(|(total, free)| Figure { bytes: total.bytes - free.bytes, ..free });
        let is_empty = held
            .and_then(|held| held.bytes.share_of(incident.capacity()?))
            .is_some_and(|share| share < 1.0 - NEARLY_EMPTY);
        (if is_empty { Weight::Possible } else { Weight::Settled }, held)
    } else {
        from_message(incident, shortage).or_else(|| from_surroundings(incident, shortage))?
    };
    let summary = match (held, shortage.figures.total) {
        (Some(held), Some(total)) => {
            format!("Something else holds the GPU: {} of {} is not this job's", held.bytes, total.bytes)
        }
        _ => "The GPU was probably full before this job could use it".to_owned(),
    };
    let others = &shortage.figures.others;
    let largest = others.iter().max_by_key(|(_, held)| held.bytes);
    let are_ranks = are_ranks(others);
    let mut verdict = Verdict::new(weight, summary).useless(&[Lever::ExpandableSegments]);
    verdict = match largest {
        Some((_, figure)) if are_ranks => verdict
            .clue(figure.span, format!("{} processes with near ids and equal shares: ranks on one GPU", others.len())),
        Some((pid, figure)) => verdict.clue(figure.span, format!("process {pid} holds the most")),
        None => verdict.clue(held.and_then(|held| held.span), "too little is free for what this job holds"),
    };
    let stop = largest
        .map_or("nvidia-smi  # find who holds the memory, and stop what you no longer need".to_owned(), |(pid, _)| {
            format!("ps -o user,etime,cmd -p {pid}  # stop it if it is yours and idle")
        });
    Some(
        verdict
            .clue(span_of(shortage.figures.allocated), "all that this job has live")
            .when(are_ranks, |verdict| verdict.switch(&[Lever::BindRank]))
            .aim(Lever::VisibleDevices, free_device(incident))
            .aim(Lever::ServerShare, share_that_fits(shortage))
            .switch(&[Lever::Preallocation])
            .act("Stop the other process", stop, Effect::None)
            .when(incident.doing(Activity::CheckpointLoad).is_some(), |verdict| verdict.switch(&[Lever::MapLocation])),
    )
}

/// From the message's own figures.
fn from_message(incident: &Incident<'_>, shortage: &Shortage) -> Option<(Weight, Option<Figure>)> {
    let figures = &shortage.figures;
    let (total, free, request) = (figures.total?.bytes, figures.free?, incident.requested().unwrap_or_default());
    let is_exact = figures.own.is_some();
    let foreign = total - free.bytes - figures.own.map(|own| own.bytes).or(figures.reserved())?;
    let share = foreign.share_of(total)?;
    let would_fit = figures.allocated.is_none_or(|live| live.bytes + request <= total)
        && free.bytes < request.times(2.0).max(Bytes::mib(512));
    let has_lodger = has_simulator(incident);
    let weight = match () {
        () if !would_fit => return None,
        () if is_exact && share >= CROWDED => Weight::Settled,
        () if is_exact && share >= SHARED => Weight::Strong,
        () if is_exact => return (share >= SHARED / 2.0).then_some((Weight::Possible, None)),
        () if has_lodger && share < 0.9 => Weight::Possible,
        () if share >= CROWDED_UNLISTED && foreign > OWN_OVERHEAD => Weight::Settled,
        () if share >= CROWDED_UNLISTED || (share >= SHARED_UNLISTED && foreign > OWN_OVERHEAD) => Weight::Strong,
        () if share >= SHARED && foreign > OWN_OVERHEAD => Weight::Plausible,
        () => return None,
    };
    Some((weight, Some(Figure { bytes: foreign, ..free })))
}

/// From the rest of the log, for a message that has too few figures.
fn from_surroundings(incident: &Incident<'_>, shortage: &Shortage) -> Option<(Weight, Option<Figure>)> {
    if shortage.figures.reserved().is_some() && shortage.figures.free.is_some() {
        return None;
    }
    let total = shortage.figures.total.map(|total| total.bytes);
    let at_start = incident
        .measure(Quantity::DeviceFreeAtStart)
        .zip(total)
        .map(|(free, total)| Figure::derived(total - Bytes(free.value), Some(free.span)));
    let share = |held: &Figure| total.and_then(|total| held.bytes.share_of(total)).unwrap_or(0.0);
    // TensorFlow's pool is what was free when it started, unless a setting caps it.
    let pool = shortage.figures.limit.filter(|_| {
        incident.job.in_use().all(|seen| seen.framework.id != "jax") && incident.value(Lever::MemoryFraction).is_none()
    });
    let beside_pool = pool.zip(total).map(|(pool, total)| Figure { bytes: total - pool.bytes, ..pool });
    if let Some(held) = beside_pool
        .filter(|held| at_start.is_none() && share(held) >= CROWDED_UNLISTED && shortage.producer != Producer::PyTorch)
    {
        return Some((Weight::Strong, Some(held)));
    }
    if let Some(held) = at_start.filter(|held| share(held) >= CROWDED) {
        return Some((if share(&held) >= CROWDED_UNLISTED { Weight::Settled } else { Weight::Strong }, Some(held)));
    }
    // A table is from another moment, and what it shows may be the job itself.
    let in_table = incident
        .job
        .facts
        .devices
        .iter()
        .filter_map(|device| Some(Figure::derived(device.used?, device.span)))
        .max_by_key(|held| held.bytes);
    let is_before =
        |held: &Figure| held.span.is_some_and(|span| incident.span.follows(span) && incident.progress.is_none());
    let is_opening = incident.failed_in(Activity::DeviceStart).is_some()
        || matches!(shortage.trouble, Trouble::LibraryStart | Trouble::LibraryFault { at_start: true });
    let is_first_copy = shortage.producer == Producer::Driver
        && incident.failed_in(Activity::ModelLoad).or(incident.failed_in(Activity::CheckpointLoad)).is_some();
    // Ranks can crowd each other on a card that started empty.
    let was_alone = at_start.is_some_and(|held| share(&held) < 1.0 - NEARLY_EMPTY) && incident.ranks().is_empty();
    match in_table.filter(|held| share(held) >= CROWDED) {
        // Only the first card was measured, and the job may have chosen another.
        None if was_alone => (shortage.producer == Producer::Driver).then_some((Weight::Possible, None)),
        Some(held) if is_before(&held) => Some((Weight::Likely, Some(held))),
        _ if is_first_copy => Some((Weight::Strong, None)),
        _ if incident.sign(Sign::PoolBackedOff).is_some() && !is_dominant(incident) && incident.buffers.is_empty() => {
            Some((Weight::Likely, None))
        }
        _ if is_opening => Some((Weight::Likely, None)),
        held => (shortage.producer == Producer::Driver || held.is_some()).then_some((Weight::Possible, held)),
    }
}

fn are_ranks(others: &[(u64, Figure)]) -> bool {
    const LEAST_RANKS: usize = 3;
    const PID_SPREAD: u64 = 200;
    others.iter().any(|(pid, held)| {
        let is_sibling = |(other, its): &&(u64, Figure)| {
            other.abs_diff(*pid) <= PID_SPREAD && its.bytes.0.abs_diff(held.bytes.0) <= held.bytes.0 / 20
        };
        let siblings = others.iter().filter(is_sibling).count();
        siblings >= LEAST_RANKS && siblings * 4 >= others.len() * 3
    })
}

/// The emptiest GPU in a table, if it is nearly empty. With no table, the log cannot say which is free.
fn free_device(incident: &Incident<'_>) -> Aim {
    let load = |device: &Device| device.used?.share_of(device.total?);
    let devices = &incident.job.facts.devices;
    let free =
        devices.iter().filter(|device| devices.len() > 1 && load(device).is_some_and(|load| load < 1.0 - NEARLY_EMPTY));
    match free.min_by_key(|device| device.used).and_then(|device| device.index) {
        Some(index) => {
            Aim::Exactly(Value::Integer(index as i64), Basis::Computed, format!("GPU {index} is nearly empty"))
        }
        None => Aim::Switch,
    }
}
