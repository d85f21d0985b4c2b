use super::Rule;
use super::common::{PARTS_OTHERWISE, capacity_name, count, is_dominant, request_phrase, span_of};
use super::verdict::{Aim, Fit, Growth, Verdict, Weight};
use crate::catalog::{Lever, Trait};
use crate::facts::{Activity, Bytes, Quantity, Trouble, grouped};
use crate::incident::{Hint, Incident};
use crate::report::Cause;

pub const RULE: Rule = Rule {
    cause: Cause::ReplayBuffer,
    page: include_str!("replay_buffer.md"),
    settle: "Pass the buffer's capacity and the memory, as in `--set buffer_size=1000000 --host-memory 32G`, to check rows × row size against it.",
    resembles: &[Cause::HostMemory, Cause::BatchSize],
    weigh,
};

/// A buffer array smaller than this, refused on the host, means that RAM was already gone.
const SMALL_FOR_A_BUFFER: Bytes = Bytes::mib(256);
/// A smaller capacity divides too many sizes by chance.
const LEAST_TELLING_ROWS: u64 = 10_000;
/// A compiled program's own scratch space can ride on the request for a buffer's copy.
const MAX_EXTRA: u64 = 1 << 16;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let shortage = incident.shortage()?;
    let is_kill = matches!(shortage.trouble, Trouble::Killed | Trouble::KilledForMemory);
    if incident.refusal().is_none() && !is_kill {
        return None;
    }
    let frame = incident.failed_in(Activity::Buffer);
    let capacity = configured_rows(incident);
    let row_bytes = capacity.and_then(|rows| row_bytes(incident.requested()?, rows));
    let foretold = incident.measure(Quantity::BufferNeed).filter(|_| incident.is_on_host());
    let weight = match frame {
        Some(frame) if frame.is_announced => Weight::Strong,
        Some(_)
            if incident.is_on_host() && incident.requested().is_some_and(|request| request < SMALL_FOR_A_BUFFER) =>
        {
            Weight::Strong
        }
        // One buffer among the many arrays of a whole training program need not be what overfills it.
        Some(_) if incident.doing(Activity::Forward).is_some() && !incident.buffers.is_empty() => Weight::Strong,
        Some(_) => Weight::Settled,
        None if row_bytes.is_some() => Weight::Settled,
        None if foretold.is_some() => Weight::Strong,
        None if is_made_from_nothing(incident) && incident.job.has_trait(Trait::Reinforcement) => Weight::Likely,
        None if is_kill && count(incident, Lever::BufferSize).is_some() => Weight::Likely,
        None if incident.is_on_host() && incident.job.has_trait(Trait::Reinforcement) => Weight::Plausible,
        None => return None,
    };

    let shape = incident.shape();
    // Vectorised seeds add a leading axis; the rows are the longest of the first two.
    let rows = shape.and_then(|shape| shape.value.axes().take(2).max()).or(capacity.filter(|_| row_bytes.is_some()));
    let array = shape.map(|shape| shape.value.bytes()).or(incident.requested());
    let summary = match (array, incident.capacity()) {
        (Some(array), Some(capacity)) if is_dominant(incident) => {
            format!("Replay buffer too large: one {array} array, and {} is {capacity}", capacity_name(incident))
        }
        (Some(array), None) => format!("Replay buffer too large: one {array} array was refused"),
        _ => format!("Replay buffer too large: {}", request_phrase(incident)),
    };
    let layout = rows.zip(array).map(|(rows, array)| format!("{} rows × {} B", grouped(rows), grouped(array.0 / rows)));
    let place = shape.map(|shape| shape.span).or(span_of(shortage.figures.requested));
    let verdict = Verdict::new(weight, summary)
        .clue(foretold.map(|need| need.span), "more than was free at the start")
        .clue(frame.map(|frame| frame.span), "the buffer's code")
        .clue(place.filter(|_| layout.is_some()), layout.unwrap_or_default());
    Some(remedies(incident, verdict, array, rows))
}

/// Bytes in and gigabytes out: the program only allocates.
fn is_made_from_nothing(incident: &Incident<'_>) -> bool {
    let sizes = incident.program.and_then(|program| program.parameters.zip(program.outputs));
    sizes.is_some_and(|(parameters, outputs)| parameters.value < Bytes::mib(1) && outputs.value > Bytes::gib(1))
}

fn configured_rows(incident: &Incident<'_>) -> Option<u64> {
    incident.dial(Lever::BufferSize)?.current(incident)?.0.count()
}

/// The size of a row, if the request is `rows` of them.
fn row_bytes(request: Bytes, rows: u64) -> Option<u64> {
    const LEAST_ROW: u64 = 16;
    let row = request.0 / rows;
    (rows >= LEAST_TELLING_ROWS && row >= LEAST_ROW && request.0 % rows < MAX_EXTRA.min(rows / 100)).then_some(row)
}

/// For a job that died as its buffer filled, from the warning that foretold it.
fn rows_in_free_ram(incident: &Incident<'_>) -> Option<Aim> {
    let size = |quantity| incident.measure(quantity).map(|measure| Bytes(measure.value));
    let (need, free) = (size(Quantity::BufferNeed)?, size(Quantity::HostFreeAtStart)?);
    let rows = configured_rows(incident).filter(|_| incident.is_on_host() && incident.requested().is_none())?;
    let arithmetic = format!("{} × ({free} free / 2) / {need}", grouped(rows));
    Some(Aim::AtMost((rows as f64 * free.share_of(need)? / 2.0) as u64, arithmetic))
}

fn remedies<'a>(incident: &Incident<'a>, verdict: Verdict<'a>, array: Option<Bytes>, rows: Option<u64>) -> Verdict<'a> {
    let aim = |seen| match array {
        Some(array) if is_dominant(incident) || incident.capacity().is_none() => {
            Aim::Fit(Fit { array, parts: PARTS_OTHERWISE, growth: Growth::Linear, seen })
        }
        _ => Aim::Scale(0.25, "the log does not show the buffer's whole size"),
    };
    if incident.shows(Hint::RolloutBuffer) {
        let steps = incident.shape().and_then(|shape| shape.value.dims.first().copied());
        let environments = incident.shape().and_then(|shape| shape.value.dims.get(1).copied());
        return verdict
            .aim(Lever::RolloutLength, aim(steps))
            .aim(Lever::Environments, aim(environments))
            .useless(&[Lever::BatchSize]);
    }
    // Stable-Baselines3 and its copies store `(rows / environments, environments, ...)`.
    let by_environment =
        incident.shape().filter(|_| incident.is_on_host() && incident.job.has_trait(Trait::Reinforcement));
    let product = by_environment.and_then(|shape| shape.value.dims.first()?.checked_mul(*shape.value.dims.get(1)?));
    let rows = product.filter(|product| Some(*product) == configured_rows(incident)).or(rows);
    let is_beyond_card = incident.request_share().is_some_and(|share| share > 1.0 / 0.75);
    verdict
        .aim(Lever::BufferSize, rows_in_free_ram(incident).unwrap_or_else(|| aim(rows)))
        .switch(&[Lever::BufferLayout])
        .useless(&[Lever::BatchSize, Lever::Environments])
        .when(is_beyond_card && !incident.is_on_host(), |verdict| verdict.useless(&[Lever::MemoryFraction]))
}
