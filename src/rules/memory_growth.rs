use super::Rule;
use super::remedy::{Aim, Remedies, Remedy};
use super::signal::Fact::{Course, Holders, Place, Probe, Request};
use super::signal::{Prior, Signal, at, excludes, holds, proves};
use super::sizing::if_shown;
use super::wording::{holding, request_phrase};
use crate::facts::Lever;
use crate::facts::{Activity, Bytes, Holder, Located, Piling, Quantity, Trouble, grouped};
use crate::job::{Incident, Measured};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::MemoryGrowth,
    page: include_str!("memory_growth.md"),
    applies: |it| it.refusal().is_some() || it.was_killed() || it.trouble() == Some(Trouble::WorkerKilled),
    prior: Prior::even(0),
    signals: SIGNALS,
    cured_by: &[],
    summary,
    condition: |it| {
        if it.under_way().is_some() {
            "If its memory rose from step to step"
        } else {
            "If it failed only after many steps, or in a session that had run before"
        }
    },
    settle: "Log the memory in use every few steps: a steady rise settles it.",
    resembles: &[Cause::InputSize, Cause::Fragmentation],
    remedies,
};

const SOME_STEPS: u64 = 100;
/// No model has this many arrays of one size.
const MANY_CHUNKS: u64 = 2000;
/// A program this much smaller than the pool cannot have filled it.
const SMALL_PROGRAM: f64 = 0.6;
/// Graphs that outlive this many updates are of no more use.
const SOME_UPDATES: u64 = 3;
const LOST_SHARE: f64 = 0.4;

const SIGNALS: &[Signal] = &[
    Course.favours(-6, "readings-are-level", |it| holds(it.level_memory().is_some())),
    // A batch that does not fit fails in the first few steps.
    Course.favours(3, "after-some-steps", |it| {
        at(it.after_steps(SOME_STEPS).or_else(|| it.after_rounds()), "the same work fitted until here")
    }),
    Request.favours(1, "last-straw-after-many-steps", |it| holds(it.under_way().is_some() && it.is_request_small())),
    Holders.hints(6, "many-equal-chunks", |it| {
        let chunks = it
            .job
            .facts
            .measures
            .iter()
            .filter(|measure| measure.quantity == Quantity::EqualChunks && measure.value >= MANY_CHUNKS)
            .max_by_key(|chunks| chunks.value)?;
        at(chunks.span, format!("{} live chunks of one size", grouped(chunks.value)))
    }),
    Holders.hints(6, "lost-by-the-pool", |it| {
        let lost =
            it.measure(Quantity::LostByPool).filter(|lost| it.ledger.share(Bytes(lost.value)) >= Some(LOST_SHARE))?;
        at(lost.span, format!("{} of this is unknown to the pool", Bytes(lost.value)))
    }),
    Holders.favours(4, "small-program-in-a-full-pool", |it| {
        let need = it
            .program?
            .total
            .filter(|need| need.value < it.capacity().map_or(Bytes::mib(512), |all| all.times(SMALL_PROGRAM)))?;
        at(need.span, "all that this program needs: older arrays fill the rest")
    }),
    // A compiled step asks for its scratch space at once, so a tiny request is no step.
    Request.hints(3, "tiny-compiled-request", |it| {
        holds(
            it.may_be_scratch()
                && it.is_on_device()
                && it.program.is_none()
                && it.requested().is_some_and(|request| request < Bytes::mib(64)),
        )
    }),
    proves("holder-keeps-graphs", |it| {
        let pile = leak(it)
            .filter(|pile| pile.value.passes > 1 && pile.value.piling.is_none() && updates(it) >= SOME_UPDATES)?;
        at(pile.span, "it keeps each step's activations")
    }),
    proves("line-piles-up-over-steps", |it| {
        at(leak(it).filter(|pile| matches!(pile.value.piling, Some(Piling::Steps(_))))?.span, "each step adds to them")
    }),
    // Results that are gathered, or a data set that is uploaded in parts, look the same.
    Probe.hints(6, "line-piles-up", |it| {
        at(
            leak(it)
                .filter(|pile| {
                    matches!(pile.value.piling, Some(Piling::Passes(_) | Piling::FirstPasses(_) | Piling::Blocks))
                })?
                .span,
            "none is freed",
        )
    }),
    Probe.hints(4, "may-be-many-passes", |it| {
        at(it.adding_up().filter(|own| own.value.purpose.is_none())?.span, "of many passes, or of one pass's layers")
    }),
    // A data set can be a long list too, but not one as long as the run.
    Probe.hints(6, "holder-grew-with-the-steps", |it| {
        let steps = updates(it).max(it.step().map_or(0, |step| step.value));
        let is_in_step = |count: u64| (steps / 16..=steps.saturating_mul(16)).contains(&count);
        at(
            leak(it).filter(|pile| pile.value.passes <= 1 && is_in_step(pile.value.count))?.span,
            "it grows with each step",
        )
    }),
    Probe.hints(5, "holder-keeps-many-passes", |it| {
        at(leak(it).filter(|pile| pile.value.passes > 1)?.span, "it keeps each pass's activations")
    }),
    excludes("nothing-piles-up", |it| {
        let is_explained = |own: Measured| own.seen > 0.7 && own.share(own.other) < 0.2;
        holds(
            it.measured.is_some_and(is_explained)
                && it.pile(0.1).or(it.adding_up()).is_none()
                && it.memory_growth().is_none(),
        )
    }),
    Request.favours(-4, "large-request", |it| holds(it.is_request_large())),
    Place.favours(-5, "a-new-phase", |it| {
        holds(
            it.evaluation().or(it.doing(Activity::CheckpointSave)).or(it.doing(Activity::Buffer)).is_some()
                && it.after_rounds().is_none(),
        )
    }),
    proves("readings-rise", |it| {
        at(it.memory_growth().filter(|_| !it.is_request_large() && it.others_share() < Some(0.35))?.to.span, "at last")
    }),
    Course.favours(6, "readings-rise-to-a-large-request", |it| at(it.memory_growth()?.from.span, "at first")),
];

fn summary(it: &Incident<'_>) -> String {
    if let Some(pile) = leak(it) {
        return format!("Memory kept growing: {}", holding(&pile.value));
    }
    match it.memory_growth() {
        Some(rise) if rise.to.value >= Bytes::mib(1).0 as f64 => {
            format!("Memory kept growing: from {} to {}", Bytes(rise.from.value as u64), Bytes(rise.to.value as u64))
        }
        Some(rise) => {
            format!("Memory kept growing: {} went from {} to {}", rise.series.name, rise.from.value, rise.to.value)
        }
        None => format!("Memory probably grew from step to step: {}", request_phrase(it)),
    }
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let remedies = Remedies::default();
    if let Some(pile) = leak(it) {
        return remedies.with(Remedy::LetGo(&pile.value)).useless(&[Lever::BatchSize]);
    }
    remedies
        .switch(&[if it.infers() { Lever::NoGrad } else { Lever::Detach }])
        .aim(
            Lever::Environments,
            if_shown(it, Lever::Environments, Aim::Scale(0.5, "each environment holds memory outside the allocator")),
        )
        .edit("Find what is kept", "# look for a list, a cache or a running sum that each step adds to", Effect::None)
        .when(it.memory_growth().is_none() && it.after_rounds().is_none(), |remedies| {
            remedies.aim(
                Lever::BatchSize,
                if_shown(it, Lever::BatchSize, Aim::Scale(0.5, "a job at the edge of memory fails on any small rise")),
            )
        })
        .act("Restart it before it fills", "# save checkpoints, and resume from the last", Effect::Slower)
        .when(it.memory_growth().is_some(), |remedies| remedies.useless(&[Lever::BatchSize]))
}

/// In an evaluation, a pile is that cause's evidence.
fn leak<'a>(it: &Incident<'a>) -> Option<&'a Located<Holder>> {
    let is_from_training = |pile: &Holder| {
        matches!(pile.piling, Some(Piling::Steps(_))) || (pile.passes > 1 && it.after_rounds().is_some())
    };
    it.pile(0.3).filter(|pile| it.evaluation().is_none() || is_from_training(&pile.value))
}

fn updates(it: &Incident<'_>) -> u64 {
    it.inspection.map_or(0, |inspection| inspection.updates)
}
