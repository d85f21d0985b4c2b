use super::Rule;
use super::remedy::{Aim, Remedies};
use super::signal::Fact::{Budget, Holders, Message, Setting};
use super::signal::{Prior, Signal, at, holds, proves, shown};
use super::sizing::{
    HIGHEST_SHARE, has_simulator, if_shown, larger_share, server_share, share_that_fits, smaller_share, smaller_weights,
};
use super::wording::request_phrase;
use crate::catalog::Trait;
use crate::facts::Lever;
use crate::facts::{Activity, Bytes, Located, Pool, Sign, Span, Trouble, Value};
use crate::job::Incident;
use crate::report::{Basis, Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::AllocatorLimit,
    page: include_str!("allocator_limit.md"),
    applies: |it| it.is_on_device() || it.trouble() == Some(Trouble::Capped),
    prior: Prior::even(0),
    signals: SIGNALS,
    cured_by: &[Lever::MemoryFraction, Lever::Preallocation, Lever::ServerShare, Lever::Watermark],
    summary,
    condition: |it| match kind_of_limit(it) {
        Limit::Outside | Limit::GuestRuntime(_) => "If the job's own pool has taken the whole card",
        _ => "If a share or a cap keeps it from memory that is free",
    },
    settle: "Search the job's code and environment for a memory fraction or limit, and print `nvidia-smi` at the failure: free memory there settles it.",
    resembles: &[Cause::OtherProcess, Cause::BatchSize],
    remedies,
};

const SMALL_FRACTION: f64 = 0.5;

const SIGNALS: &[Signal] = &[
    proves("message-names-a-cap", |it| holds(matches!(it.trouble(), Some(Trouble::Capped | Trouble::KernelHeap)))),
    proves("at-its-cap-with-room-left", |it| {
        holds(is_at_cap(it) && room(it).is_some()).and_then(|_| shown(it.shortage()?.figures.limit?.span, "the cap"))
    }),
    Holders.favours(5, "at-its-cap", |it| holds(is_at_cap(it))),
    Holders.favours(-3, "the-card-is-full", |it| {
        let free = it.shortage()?.figures.free.filter(|_| it.pool() == Pool::Caching && !is_at_cap(it))?;
        holds(it.requested().is_some_and(|request| free.bytes < request) && guest_runtime(it).is_none())
    }),
    // Some releases print no cap.
    Holders.favours(6, "refused-with-room-left", |it| {
        shown(room(it).filter(|_| it.pool() == Pool::Caching && it.refusal().is_some())?, "room enough")
    }),
    Message.favours(6, "share-is-more-than-is-free", |it| {
        shown(it.shortage().filter(|own| own.trouble == Trouble::ShareTooLarge)?.figures.free?.span, "free at start-up")
    }),
    Setting.hints(6, "share-is-small", |it| {
        holds(
            it.trouble() == Some(Trouble::ShareTooSmall)
                && server_share(it).is_some_and(|share| share <= SMALL_FRACTION),
        )
    }),
    Message.favours(5, "watermark", |it| {
        shown(
            it.shortage()?
                .figures
                .limit
                .filter(|_| it.pool() == Pool::Watermark && !it.is_request_large() && it.pass().is_none())?
                .span,
            "the watermark, not the hardware",
        )
    }),
    Setting.hints(6, "pool-is-held-small", |it| at(small_fraction(it)?.span, "the cap")),
    Budget.hints(6, "program-fits-the-card", |it| at(need_within_card(it)?.span, "all that the program needs")),
    Message.favours(6, "nothing-left-beside-a-pool", |it| {
        holds(it.pool() == Pool::Outside && preallocates(it) && it.trouble() != Some(Trouble::Workspace))
    }),
    Holders
        .hints(6, "another-runtime-in-the-process", |it| shown(guest_runtime(it)?.1, "mostly outside the allocator")),
    Message.favours(4, "library-cannot-start", |it| holds(is_library_start(it))),
    Message.favours(3, "library-fault", |it| holds(it.trouble() == Some(Trouble::LibraryFault { at_start: false }))),
];

fn summary(it: &Incident<'_>) -> String {
    let free = it.shortage().and_then(|shortage| shortage.figures.free);
    match (kind_of_limit(it), it.requested().zip(free)) {
        (Limit::SegmentReserve, _) => {
            "The address space for expandable segments ran out; the card itself is not full".into()
        }
        (Limit::CustomPool, _) => "The allocator behind a custom memory pool refused the request".into(),
        (Limit::KernelHeap, _) => {
            "The heap for allocations inside GPU kernels is full; the card itself need not be".into()
        }
        (Limit::ShareTooLarge, _) => "The server asks for a larger share of the GPU than is free".into(),
        (Limit::ShareTooSmall, _) => "The server's share of the GPU is too small".into(),
        (Limit::PinnedPool, _) => "The pool of pinned host memory is full".into(),
        (Limit::Watermark, _) => format!("The MPS watermark is reached: {}", request_phrase(it)),
        (Limit::SmallPool, _) => format!("The pool is smaller than the card, and too small: {}", request_phrase(it)),
        (Limit::GuestRuntime(held), _) => {
            format!("Another library in this process holds {held} of the GPU, outside the allocator")
        }
        (Limit::Outside, _) => {
            "No memory is left outside the framework's pool for a library that allocates there".into()
        }
        (Limit::Cap, Some((request, free))) => {
            format!("A cap refused {request}, though {} of the device is free", free.bytes)
        }
        (Limit::Cap, None) => "A cap on the allocator refused the request, not the hardware".into(),
    }
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let remedies = Remedies::default();
    let fraction = |share, basis, why: &str| Aim::Exactly(Value::Float(share), basis, why.to_owned());
    match kind_of_limit(it) {
        Limit::SegmentReserve => remedies.act(
            "Change the reserve as the message says, or do without expandable segments",
            "# the options are named in the message",
            Effect::None,
        ),
        Limit::CustomPool => {
            remedies.act("Look at the pool's own allocator", "# its warnings stand before this message", Effect::None)
        }
        Limit::KernelHeap => remedies.switch(&[Lever::KernelHeap]).edit(
            "Do not allocate inside the kernel",
            "# use static arrays, or launch fewer threads at once",
            Effect::None,
        ),
        Limit::ShareTooLarge => remedies.aim(Lever::ServerShare, share_that_fits(it).or_else(|| smaller_share(it))),
        Limit::ShareTooSmall => remedies.aim(Lever::ServerShare, larger_share(it)),
        Limit::PinnedPool => remedies.aim(Lever::MemoryCap, Aim::Scale(2.0, "the log does not show the need")),
        Limit::Watermark => smaller_weights(it, remedies.switch(&[Lever::Watermark])),
        Limit::SmallPool => remedies.aim(Lever::MemoryFraction, whole_card()),
        Limit::GuestRuntime(_) | Limit::Outside if preallocates(it) => {
            remedies.switch(&[Lever::Preallocation]).aim(Lever::ServerShare, smaller_share(it)).aim(
                Lever::MemoryFraction,
                (it.pool() == Pool::Outside)
                    .then(|| fraction(0.5, Basis::Estimated, "half of the card then stays outside the pool")),
            )
        }
        Limit::GuestRuntime(_) => remedies.switch(&[Lever::GuestPreallocation]),
        Limit::Outside => remedies
            .switch(&[Lever::Preallocation])
            .aim(Lever::BatchSize, Aim::Scale(0.5, "to leave room outside the pool")),
        Limit::Cap => {
            let total = it.shortage().and_then(|shortage| shortage.figures.total);
            let most =
                total.and_then(|total| i64::try_from(total.bytes.times(HIGHEST_SHARE).0).ok()).filter(|most| *most > 0);
            remedies
                .aim(
                    Lever::MemoryCap,
                    most.map(|bytes| {
                        Aim::Exactly(Value::Integer(bytes), Basis::Computed, "95% of the device, in bytes".into())
                    }),
                )
                .aim(Lever::MemoryFraction, fraction(1.0, Basis::Default, "no cap"))
                .aim(Lever::BatchSize, if_shown(it, Lever::BatchSize, Aim::Scale(0.5, "to stay under the cap")))
                .useless(&[Lever::ExpandableSegments])
        }
    }
    .otherwise("Look for the limit among the program's options", "# a memory fraction, share or cap", Effect::None)
}

pub fn whole_card() -> Aim {
    Aim::Exactly(Value::Float(HIGHEST_SHARE), Basis::Default, "nearly all of the card".into())
}

enum Limit {
    SegmentReserve,
    CustomPool,
    KernelHeap,
    ShareTooLarge,
    ShareTooSmall,
    PinnedPool,
    Watermark,
    SmallPool,
    /// Another runtime in the same process holds this much.
    GuestRuntime(Bytes),
    /// A library that allocates beside the pool found nothing left.
    Outside,
    Cap,
}

fn kind_of_limit(it: &Incident<'_>) -> Limit {
    match (it.trouble(), it.pool(), guest_runtime(it)) {
        _ if it.shows(Sign::SegmentReserve) => Limit::SegmentReserve,
        _ if it.shows(Sign::CustomPool) => Limit::CustomPool,
        (Some(Trouble::KernelHeap), ..) => Limit::KernelHeap,
        (Some(Trouble::ShareTooLarge), ..) => Limit::ShareTooLarge,
        (Some(Trouble::ShareTooSmall), ..) => Limit::ShareTooSmall,
        _ if it.is_on_host() => Limit::PinnedPool,
        (Some(Trouble::Capped), ..) => Limit::Cap,
        (_, Pool::Watermark, _) => Limit::Watermark,
        (_, Pool::Region, _) => Limit::SmallPool,
        (_, Pool::Outside, _) => Limit::Outside,
        (.., Some((held, _))) => Limit::GuestRuntime(held),
        _ => Limit::Cap,
    }
}

/// The place of the free figure, if that would have held the request.
fn room(it: &Incident<'_>) -> Option<Option<Span>> {
    /// Free memory must exceed the request by this much before rounding and races are ruled out.
    const CLEARLY: Bytes = Bytes::mib(256);
    let request = it.requested()?;
    it.shortage()?.figures.free.filter(|free| free.bytes >= request + CLEARLY).map(|free| free.span)
}

fn is_at_cap(it: &Incident<'_>) -> bool {
    let Some(figures) = it.shortage().map(|shortage| &shortage.figures) else { return false };
    let held = figures
        .own
        .filter(|_| it.pool() == Pool::Remapping)
        .map(|own| own.bytes)
        .or(figures.reserved())
        // With no pool, all that is in use may be the job's.
        .or_else(|| Some(figures.total?.bytes - figures.free?.bytes))
        .unwrap_or_default();
    // With no card known, a limit that was worked out is only what the job could reach.
    let is_printed = figures.limit.is_some_and(|limit| !limit.derived);
    let is_a_cap = |limit: Bytes| figures.total.map_or(is_printed, |total| limit < total.bytes.times(HIGHEST_SHARE));
    !matches!(it.pool(), Pool::Region | Pool::Watermark)
        && figures.limit.is_some_and(|limit| {
            is_a_cap(limit.bytes) && held + it.requested().unwrap_or_default() >= limit.bytes.times(0.98)
        })
}

/// A setting that holds the pool to less than half of a card, of which the request would not need half.
pub fn small_fraction(it: &Incident<'_>) -> Option<Located<f64>> {
    let fraction = it
        .value(Lever::MemoryFraction)
        .filter(|fraction| it.pool() == Pool::Region && fraction.value > 0.0 && fraction.value < SMALL_FRACTION)?;
    let figures = &it.shortage()?.figures;
    let card =
        figures.total.map(|total| total.bytes).or(figures.limit.map(|pool| pool.bytes.times(1.0 / fraction.value)));
    it.requested().zip(card).is_none_or(|(request, card)| request < card.times(SMALL_FRACTION)).then_some(fraction)
}

/// A compiled program's need, if that is more than its pool and less than the card.
fn need_within_card(it: &Incident<'_>) -> Option<Located<Bytes>> {
    let figures = &it.shortage()?.figures;
    let (pool, total) = (figures.limit?.bytes, figures.total?.bytes);
    it.program?.total.filter(|need| need.value > pool && need.value < total.times(HIGHEST_SHARE))
}

fn preallocates(it: &Incident<'_>) -> bool {
    it.job.in_use().any(|seen| seen.framework.traits.contains(&Trait::Preallocates))
}

/// What the job's process holds outside a caching pool, where that is most of the card.
fn guest_runtime(it: &Incident<'_>) -> Option<(Bytes, Option<Span>)> {
    const MOST: f64 = 0.5;
    let beside =
        it.ledger.beside.filter(|beside| it.pool() == Pool::Caching && it.ledger.share(beside.bytes) >= Some(MOST))?;
    (preallocates(it) || !has_simulator(it)).then_some((beside.bytes, beside.span))
}

fn is_library_start(it: &Incident<'_>) -> bool {
    let is_beside_arrays =
        it.failed_in(Activity::DeviceStart).is_some() && it.ledger.live.is_some() && it.requested().is_none();
    is_beside_arrays || matches!(it.trouble(), Some(Trouble::LibraryStart | Trouble::LibraryFault { at_start: true }))
}
