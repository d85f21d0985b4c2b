use super::Rule;
use super::remedy::{Aim, Remedies};
use super::signal::Fact::{Holders, Kind, Message, Request};
use super::signal::{Prior, Signal, at, excludes, holds, proves, shown};
use super::wording::{capacity_name, percent};
use crate::facts::Lever;
use crate::facts::{Bytes, Pool, PoolTable, Producer, Sign, Trouble};
use crate::job::{Incident, MUCH_IDLE};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::Fragmentation,
    page: include_str!("fragmentation.md"),
    applies: |it| {
        it.refusal().is_some()
            && it.is_on_device()
            && it.ledger.idle.is_some()
            && (it.requested().is_some() || split(it).is_some())
    },
    prior: Prior::even(0),
    signals: SIGNALS,
    cured_by: &[Lever::ExpandableSegments],
    summary,
    condition: |_| "If its inputs vary in size",
    settle: "Print the allocator's summary at the failure: much memory that is reserved and cannot be released settles it.",
    resembles: &[Cause::BatchSize],
    remedies,
};

const SIGNALS: &[Signal] = &[
    excludes("too-little-idle", |it| holds(idle_share(it).is_none() && it.requested().is_some())),
    proves("free-blocks-would-hold-it", |it| at(it.fragments()?.span, "enough in all, and no piece large enough")),
    // What is idle in another stream or pool could not serve the request in one piece either.
    excludes("too-few-free-blocks", |it| {
        let (gaps, free) = (it.inspection?.gaps?, it.shortage()?.figures.free?);
        holds(gaps.value.bytes + free.bytes < it.requested()?)
    }),
    Holders.hints(6, "much-cannot-be-released", |it| {
        at(split(it).filter(|_| it.requested().is_none())?.span, "free inside segments that are in use")
    }),
    Holders.favours(6, "much-is-idle", |it| {
        let (idle, share) = it
            .ledger
            .idle
            .zip(idle_share(it))
            .filter(|(idle, share)| *share >= MUCH_IDLE && Some(idle.bytes) >= it.requested())?;
        shown(idle.span, format!("{} idle, {} of {}", idle.bytes, percent(share), capacity_name(it)))
    }),
    // A remapping pool counts as reserved what is waiting to be freed, and a region's figures may be of another moment.
    Kind.favours(-6, "pool-seldom-fragments", |it| holds(it.pool() != Pool::Caching && !is_tpu(it))),
    // What is idle cannot be a batch's or a weight's.
    Request.favours(4, "idle-dwarfs-the-request", |it| {
        let share = idle_share(it).filter(|_| it.pool() == Pool::Caching || is_tpu(it))?;
        let least = if share >= 2.0 * MUCH_IDLE { it.request_share()? } else { 2.0 * it.request_share()? };
        holds(share >= least.max(MUCH_IDLE))
    }),
    // Scratch space must be one piece, and the message says that enough is free.
    Message.hints(4, "tpu-has-the-room", |it| holds(is_tpu(it) && it.trouble() == Some(Trouble::BatchScratch))),
];

fn summary(it: &Incident<'_>) -> String {
    let idle = it.ledger.idle.map(|idle| idle.bytes).unwrap_or_default();
    let request = it.requested().map_or("a request was".into(), |request| request.to_string());
    format!("Fragmented memory: {request} refused while {idle} is reserved and unused")
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    // Blocks that can grow are never split, so a limit on splitting does nothing beside them.
    let setting = it.setting(Lever::ExpandableSegments).and_then(|setting| setting.value_from);
    let is_expandable = setting.is_some_and(|own| own.value.to_string().contains("expandable_segments:True"));
    let can_expand =
        !it.shows(Sign::ExpandableSegmentsUnsupported) && !it.shows(Sign::OldAllocator) && !it.job.is_on_windows();
    Remedies::default()
        .when(can_expand, |remedies| remedies.switch(&[Lever::ExpandableSegments]))
        .when(!is_expandable, |remedies| remedies.switch(&[Lever::SplitSize]))
        .when(!it.shows(Sign::OneSample), |remedies| {
            remedies.aim(Lever::BatchSize, Aim::Scale(0.5, "smaller blocks leave smaller gaps"))
        })
        .otherwise("Start the process afresh", "# a new process has no gaps", Effect::None)
}

/// The idle share of the memory, if the idle and the free together would hold the request.
fn idle_share(it: &Incident<'_>) -> Option<f64> {
    let (idle, free) = (
        it.ledger.idle?.bytes,
        it.shortage()?.figures.free.filter(|_| it.pool() != Pool::Region).map_or(Bytes(0), |free| free.bytes),
    );
    // What has spilled into RAM, or the pool itself with no card given, is the whole that it is a share of.
    let whole = it.capacity().max(it.ledger.live.map(|live| live.bytes + idle));
    (idle + free >= it.requested()?).then(|| whole.and_then(|whole| idle.share_of(whole)).unwrap_or(MUCH_IDLE))
}

/// The allocator's table, if it shows much of the pool to lie free in segments that cannot be given back.
fn split<'a>(it: &Incident<'a>) -> Option<&'a PoolTable> {
    let table = it.job.facts.tables.iter().rfind(|table| table.refusals > 0)?;
    // A table that is printed after the error has unwound shows all that was freed.
    let is_still_full = table.allocated >= table.peak.times(1.0 - MUCH_IDLE);
    Some(table).filter(|_| is_still_full && table.split >= Some(table.reserved.times(MUCH_IDLE)))
}

/// Its message gives what is free at the moment of the refusal.
fn is_tpu(it: &Incident<'_>) -> bool {
    it.shortage().is_some_and(|shortage| shortage.producer == Producer::Tpu)
}
