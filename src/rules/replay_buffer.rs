use super::Rule;
use super::remedy::{Aim, Fit, Growth, Remedies};
use super::signal::Fact::{Kind, Message, Place, Request, Setting, Shape};
use super::signal::{Prior, Signal, announced, at, holds, in_frame, proves, shown};
use super::sizing::PARTS_OTHERWISE;
use super::wording::{capacity_name, request_phrase};
use crate::facts::Lever;
use crate::facts::{Activity, Bytes, Quantity, Sign, Span, grouped};
use crate::job::{Incident, JAX_DEFAULT_FRACTION};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::ReplayBuffer,
    page: include_str!("replay_buffer.md"),
    applies: |it| {
        (it.refusal().is_some() || it.was_killed())
            && (it.shows(Sign::Reinforcement)
                || it.doing(Activity::Buffer).is_some()
                || it.requested().is_some()
                || it.measure(Quantity::BufferNeed).is_some())
    },
    prior: Prior::even(0),
    signals: SIGNALS,
    cured_by: &[Lever::BufferSize],
    summary,
    condition: |_| "If it keeps a large buffer of experience",
    settle: "Pass the buffer's capacity and the memory, as in `--set buffer_size=1000000 --host-memory 32G`, to check rows × row size against it.",
    resembles: &[Cause::HostMemory, Cause::BatchSize],
    remedies,
};

/// A smaller capacity divides too many sizes by chance.
const LEAST_TELLING_ROWS: u64 = 10_000;

const SIGNALS: &[Signal] = &[
    Place.favours(6, "in-the-buffers-code", |it| in_frame(it.failed_in(Activity::Buffer), "the buffer's code")),
    Place.hints(5, "announced-a-buffer", |it| announced(it.failed_in(Activity::Buffer))),
    Request.favours(3, "large-buffer-array", |it| {
        holds(it.failed_in(Activity::Buffer).is_some() && it.is_array_over(0.1))
            .and_then(|_| shown(layout_place(it), layout(it).unwrap_or_default()))
    }),
    proves("request-is-capacity-times-row", |it| {
        holds(it.requested().zip(configured_rows(it)).is_some_and(|(request, rows)| is_rows(request, rows)))
            .and_then(|_| shown(layout_place(it), layout(it)?))
    }),
    proves("measured-buffer", |it| {
        let (holder, bytes) = it.held_for(Activity::Buffer, 0.4)?;
        at(holder.span, format!("the buffer holds {bytes}"))
    }),
    Message.hints(6, "foretold", |it| {
        at(it.measure(Quantity::BufferNeed).filter(|_| it.is_on_host())?.span, "what the buffer takes")
    }),
    // People choose a round capacity, and a data set seldom has a round number of rows.
    Shape.favours(6, "round-count-of-observations", |it| {
        let shape =
            it.shape().filter(|shape| shape.value.axes().next().is_some_and(is_round) && it.is_array_over(0.1))?;
        at((it.shows(Sign::Reinforcement) || shape.value.axes().count() >= 3).then_some(shape.span), layout(it)?)
    }),
    Request.favours(5, "large-request-of-a-learner", |it| {
        holds(it.shows(Sign::Reinforcement) && it.is_request_large() && it.pass().is_none() && !it.may_be_scratch())
    }),
    Setting.favours(6, "large-request-for-a-capacity", |it| {
        let rows = it.count(Lever::BufferSize).filter(|rows| rows.value >= LEAST_TELLING_ROWS)?;
        let is_early = it.progress.is_none() && it.pass().is_none() && it.doing(Activity::Expansion).is_none();
        at((is_early && it.is_request_large() && !it.may_be_scratch()).then_some(rows.span), "the buffer's capacity")
    }),
    Kind.favours(6, "ram-of-a-learner", |it| {
        holds(it.shows(Sign::Reinforcement) && it.is_on_host() && !it.shows(Sign::OnPolicy) && it.pass().is_none())
    }),
    Setting.hints(3, "killed-with-a-capacity", |it| {
        at(
            it.count(Lever::BufferSize).filter(|rows| it.was_killed() && rows.value >= LEAST_TELLING_ROWS)?.span,
            "RAM is taken as this fills",
        )
    }),
    Shape.hints(6, "made-from-nothing", |it| {
        at(
            it.made_from_nothing().filter(|_| it.shows(Sign::Reinforcement)),
            "bytes in and gigabytes out: it only allocates",
        )
    }),
    // Small, it means that RAM was already gone; in a whole training program, it is one array among many.
    Request.favours(-3, "not-what-fills-it", |it| {
        holds(
            (it.is_on_host() && it.is_request_small())
                || (it.doing(Activity::Forward).is_some() && !it.buffers.is_empty()),
        )
    }),
];

fn summary(it: &Incident<'_>) -> String {
    let name = if is_rollout(it) { "Rollout" } else { "Replay" };
    match (array(it).filter(|_| !it.is_request_small()), it.capacity()) {
        (Some(array), Some(capacity)) if it.is_request_large() => {
            format!("{name} buffer too large: one {array} array, and {} is {capacity}", capacity_name(it))
        }
        (Some(array), None) => format!("{name} buffer too large: one {array} array was refused"),
        _ => format!("{name} buffer too large: {}", request_phrase(it)),
    }
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let aim = match array(it) {
        Some(array) if it.is_request_large() || (it.capacity().is_none() && !it.is_request_small()) => {
            Aim::Fit(Fit { array, parts: PARTS_OTHERWISE, growth: Growth::Linear })
        }
        _ => Aim::Scale(0.25, "the log does not show the buffer's whole size"),
    };
    let dim = |index: usize| it.shape().and_then(|shape| shape.value.dims.get(index).copied());
    if is_rollout(it) {
        return Remedies::default()
            .aim_from(Lever::RolloutLength, dim(0), aim.clone())
            .aim_from(Lever::Environments, dim(1), aim)
            .useless(&[Lever::BatchSize]);
    }
    // Many libraries store `(rows / environments, environments, ...)`.
    let by_environment = dim(0)
        .zip(dim(1))
        .and_then(|(rows, environments)| rows.checked_mul(environments))
        .filter(|product| Some(*product) == configured_rows(it));
    Remedies::default()
        .aim_from(
            Lever::BufferSize,
            by_environment.or(rows(it)).filter(|_| !it.is_request_small()),
            rows_in_free_ram(it).unwrap_or(aim),
        )
        .switch(&[Lever::BufferLayout])
        .act("Store less for each step", "# smaller observations, or uint8 in place of floats", Effect::Experiment)
        .useless(&[Lever::BatchSize, Lever::Environments])
        .when(it.request_share() > Some(1.0 / JAX_DEFAULT_FRACTION) && it.is_on_device(), |remedies| {
            remedies.useless(&[Lever::MemoryFraction])
        })
}

fn is_rollout(it: &Incident<'_>) -> bool {
    it.shows(Sign::RolloutBuffer) || (it.shows(Sign::OnPolicy) && it.count(Lever::BufferSize).is_none())
}

fn configured_rows(it: &Incident<'_>) -> Option<u64> {
    it.setting(Lever::BufferSize)?.current()?.0.count()
}

fn is_round(rows: u64) -> bool {
    rows >= 5 * LEAST_TELLING_ROWS && rows.is_multiple_of(5 * LEAST_TELLING_ROWS)
}

fn is_rows(request: Bytes, rows: u64) -> bool {
    const LEAST_ROW: u64 = 16;
    /// A compiled program's own scratch space can ride on the request for a buffer's copy.
    const MAX_EXTRA: u64 = 1 << 16;
    // A power of two divides too many sizes by chance.
    rows >= LEAST_TELLING_ROWS
        && !rows.is_power_of_two()
        && request.0 / rows >= LEAST_ROW
        && request.0 % rows < MAX_EXTRA.min(rows / 100)
}

fn array(it: &Incident<'_>) -> Option<Bytes> {
    it.shape().map(|shape| shape.value.bytes()).or(it.requested())
}

/// Vectorised seeds add a leading axis; the rows are the longest of the first two.
fn rows(it: &Incident<'_>) -> Option<u64> {
    let configured =
        || configured_rows(it).filter(|rows| it.requested().is_some_and(|request| is_rows(request, *rows)));
    it.shape().and_then(|shape| shape.value.axes().take(2).max()).or_else(configured)
}

fn layout(it: &Incident<'_>) -> Option<String> {
    let rows = rows(it)?;
    Some(format!("{} rows × {} B", grouped(rows), grouped(array(it)?.0 / rows)))
}

fn layout_place(it: &Incident<'_>) -> Option<Span> {
    it.shape().map(|shape| shape.span).or(it.ledger.request?.span)
}

/// For a job that died as its buffer filled, from the warning that foretold it.
fn rows_in_free_ram(it: &Incident<'_>) -> Option<Aim> {
    let size = |quantity| it.measure(quantity).map(|measure| Bytes(measure.value));
    let (need, free) = (size(Quantity::BufferNeed)?, size(Quantity::HostFreeAtStart)?);
    let rows = configured_rows(it).filter(|_| it.is_on_host() && it.requested().is_none())?;
    let most = (rows as f64 * free.share_of(need)? / 2.0) as u64;
    Some(Aim::AtMost(most, format!("{} × ({free} free / 2) / {need} = {}", grouped(rows), grouped(most))))
}
