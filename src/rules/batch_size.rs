use super::Rule;
use super::common::{
    batch, count, factors_into, has_simulator, is_dominant, is_plain_array_code, is_training, percent, request_phrase,
    shrink, single_sample, span_of,
};
use super::verdict::{Aim, Growth, Verdict, Weight};
use crate::catalog::{Lever, Trait};
use crate::facts::{Activity, Bytes, Located, Shape, Trouble};
use crate::incident::{Hint, Incident, Precision};
use crate::report::Cause;

pub const RULE: Rule = Rule {
    cause: Cause::BatchSize,
    page: include_str!("batch_size.md"),
    settle: "Rerun with a batch of 1 (or under `oomdoc run`): if that fails too, the batch is not the cause.",
    resembles: &[Cause::InputSize, Cause::ModelSize],
    weigh,
};

/// Live arrays fill the card: nothing else is to blame for a small request's failure.
const FULL: f64 = 0.7;
/// This many of a dump's buffers with one leading axis are the activations of successive layers.
const LAYERS_THAT_AGREE: usize = 3;
/// Longer leading axes are rows or tokens, not samples.
const LARGEST_BATCH_AXIS: u64 = 8192;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let shortage = incident.refusal()?;
    let batch = batch(incident);
    let environments = count(incident, Lever::Environments);
    let is_server = incident.job.has_trait(Trait::Server);
    if (batch.is_some_and(|batch| batch.value == 1) && environments.is_none() && !is_server)
        || incident.job.has_trait(Trait::OneSample)
    {
        return None;
    }
    let pass = incident.failed_in(Activity::Backward).or_else(|| incident.failed_in(Activity::Forward));
    let axis = leading_axis(incident);
    let is_multiple = batch.is_some_and(|batch| factors_into(incident, batch.value)) && is_dominant(incident);
    let is_full = incident.live_share().is_some_and(|share| share >= FULL);
    let is_at_work =
        pass.is_some() || incident.doing(Activity::Training).is_some() || incident.doing(Activity::WarmUp).is_some();
    let weight = match pass {
        _ if shortage.trouble == Trouble::BatchScratch && is_server => Weight::Strong,
        Some(_) if is_multiple => Weight::Settled,
        _ if axis.is_some_and(|axis| batch.is_some_and(|batch| batch.value == axis.value)) => Weight::Settled,
        _ if axis.is_some() && incident.buffers.len() >= LAYERS_THAT_AGREE => Weight::Strong,
        Some(_) if is_full && batch.is_some() => Weight::Strong,
        // A network that runs on the CPU fills RAM with its activations, as it would a card.
        Some(_) if incident.is_on_host() && batch.is_some_and(|batch| factors_into(incident, batch.value)) => {
            Weight::Strong
        }
        _ if incident.is_on_host() && !is_dominant(incident) && !is_multiple => Weight::Possible,
        _ if is_at_work
            || axis.is_some()
            || is_multiple
            || (batch.or(environments).is_some() && !incident.is_on_host()) =>
        {
            Weight::Likely
        }
        _ if incident.is_on_host() || is_plain_array_code(incident) => Weight::Possible,
        _ => Weight::Plausible,
    };
    let per_sample = batch.zip(incident.requested()).filter(|_| is_multiple);
    let verdict = Verdict::new(weight, format!("The batch does not fit: {}", request_phrase(incident)))
        .clue(
            batch.map(|batch| batch.span),
            per_sample.map_or("the batch".to_owned(), |(batch, request)| {
                format!("the request is {} samples × {}", batch.value, Bytes(request.0 / batch.value))
            }),
        )
        .clue(
            axis.map(|axis| axis.span),
            format!("{} is the leading axis of the activations", axis.map_or(0, |axis| axis.value)),
        )
        .clue(pass.map(|pass| pass.span), pass.and_then(|pass| pass.name.or(pass.activity.phase())).unwrap_or_default())
        .clue(
            span_of(shortage.figures.allocated).filter(|_| is_full),
            format!("live arrays fill {}", percent(incident.live_share().unwrap_or(0.0))),
        );
    Some(remedies(incident, verdict, axis.map(|axis| axis.value)))
}

/// The first axis of the refused array, or the one that a dump's largest buffers share.
fn leading_axis(incident: &Incident<'_>) -> Option<Located<u64>> {
    let batch_of =
        |shape: &Shape| shape.axes().next().filter(|axis| shape.axes().count() >= 3 && *axis <= LARGEST_BATCH_AXIS);
    let shape = incident.shape().filter(|_| single_sample(incident).is_none())?;
    let axis = batch_of(shape.value)?;
    if incident.buffers.is_empty() {
        return Some(Located::new(axis, shape.span)).filter(|_| !incident.is_on_host());
    }
    let activations =
        incident.buffers.iter().filter(|buffer| !buffer.is_parameter).filter_map(|buffer| buffer.shape.as_ref());
    let agreeing = activations.filter(|shape| batch_of(shape) == Some(axis)).count();
    (agreeing >= LAYERS_THAT_AGREE.min(incident.buffers.len())).then(|| Located::new(axis, shape.span))
}

fn remedies<'a>(incident: &Incident<'a>, verdict: Verdict<'a>, axis: Option<u64>) -> Verdict<'a> {
    let aim = shrink(incident, Growth::Linear, None);
    if incident.job.has_trait(Trait::Server) {
        let cut = || Aim::Scale(0.25, "the log does not show the need");
        return verdict.aim(Lever::BatchTokens, cut()).aim(Lever::MaxSequences, cut()).switch(&[Lever::EagerMode]);
    }
    let is_simulated = has_simulator(incident);
    let is_by_environment = is_simulated
        || count(incident, Lever::Environments).is_some_and(|count| count.value > 1)
        || is_on_policy(incident);
    let is_half = incident.precision().is_some_and(|stated| stated.precision != Precision::Fp32);
    verdict
        .when(is_by_environment, |verdict| verdict.aim(Lever::Environments, aim.clone()))
        .aim(Lever::BatchSize, shrink(incident, Growth::Linear, axis))
        .when(is_by_environment, |verdict| {
            verdict.aim(Lever::MiniBatches, Aim::Scale(4.0, "each mini-batch is then a quarter"))
        })
        .when(incident.job.has_trait(Trait::BufferOnDevice), |verdict| {
            verdict
                .aim(Lever::BufferSize, Aim::Scale(0.25, "the buffer shares the card with the batch"))
                .aim(Lever::ModelWidth, Aim::Scale(0.5, "activations grow in proportion to the width"))
        })
        .when(is_training(incident) && !is_by_environment, |verdict| verdict.switch(&[Lever::Checkpointing]))
        .when(!is_half && !incident.is_on_host(), |verdict| verdict.switch(&[Lever::MixedFp16]))
        .when(incident.live_share().is_some_and(|share| share >= FULL), |verdict| {
            verdict.useless(&[Lever::ExpandableSegments])
        })
}

/// PPO's update works on all that its environments collected.
fn is_on_policy(incident: &Incident<'_>) -> bool {
    !incident.job.in_use().any(|seen| seen.framework.id == "transformers") && incident.shows(Hint::Ppo)
}
