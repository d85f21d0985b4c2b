use super::Rule;
use super::common::{
    LONG_AXIS, batch, count, factors_into, is_array_over, is_eager, is_in_a_pass, is_plain_array_code, is_training,
    request_phrase, shrink, single_sample,
};
use super::verdict::{Aim, Growth, Verdict, Weight};
use crate::catalog::{Lever, Trait};
use crate::facts::{Activity, Located};
use crate::incident::{Hint, Incident};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::InputSize,
    page: include_str!("input_size.md"),
    settle: "Print the shape of each input before the step that fails, and pass its length with `--set max_length=N`: an outlier, or a request near length² × heads × 4 bytes, settles it.",
    resembles: &[Cause::BatchSize, Cause::GiantTensor],
    weigh,
};

/// Attention or upsampling that asks for this share of the memory at once is more than the last straw.
const NOTABLE_SHARE: f64 = 0.08;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    incident.refusal()?;
    let batch = batch(incident);
    let is_single = batch.is_some_and(|batch| batch.value == 1)
        || single_sample(incident).is_some()
        || incident.job.has_trait(Trait::OneSample);
    let attention = incident.doing(Activity::Attention);
    let upsampling = incident.doing(Activity::Upsampling);
    let is_notable = is_array_over(incident, NOTABLE_SHARE);
    let length = count(incident, Lever::SequenceLength).filter(|length| length.value >= LONG_AXIS);
    let squared_setting = length
        .filter(|length| attention.is_some() && factors_into(incident, length.value.saturating_mul(length.value)));
    let squared_axis = squared_axis(incident).filter(|_| is_notable || !incident.buffers.is_empty());
    let time_axis = time_axis(incident).or_else(|| long_inner_axis(incident));
    let is_passing = is_in_a_pass(incident);
    let is_inference = incident.doing(Activity::Inference).is_some() || incident.doing(Activity::Generation).is_some();

    let weight = match () {
        () if squared_setting.is_some() && is_single => Weight::Settled,
        () if squared_axis.is_some() && has_wide_batch(incident) => Weight::Plausible,
        () if squared_axis.is_some() && (is_single || attention.is_some()) => Weight::Settled,
        () if attention.is_some() && is_notable && is_single => Weight::Settled,
        () if squared_axis.is_some() || time_axis.is_some() || single_sample(incident).is_some() => Weight::Strong,
        () if incident.job.has_trait(Trait::OneSample)
            && incident.failed_in(Activity::ModelLoad).is_none()
            && is_notable =>
        {
            Weight::Strong
        }
        () if (attention.is_some() || upsampling.is_some()) && is_notable && batch.is_none() => Weight::Strong,
        () if upsampling.is_some() && batch.is_none() => Weight::Likely,
        () if (attention.is_some() && is_notable) || (is_single && (is_passing || is_notable)) => Weight::Likely,
        () if is_inference && is_notable && batch.is_none() && !incident.is_on_host() => Weight::Likely,
        () if incident.is_on_host() && !is_notable => return None,
        () if is_single || is_inference || is_plain_array_code(incident) => Weight::Plausible,
        () => Weight::Possible,
    };
    let axis = squared_axis.or(time_axis);
    let is_quadratic = attention.is_some() || squared_axis.is_some();
    let aim =
        shrink(incident, if is_quadratic { Growth::Quadratic } else { Growth::Linear }, axis.map(|axis| axis.value));
    let verdict = Verdict::new(weight, format!("One sample is too large: {}", request_phrase(incident)))
        .clue(squared_setting.map(|length| length.span), "the request is a multiple of this length squared")
        .clue(
            squared_axis.map(|axis| axis.span),
            format!("{} occurs twice, so memory grows with its square", axis.map_or(0, |axis| axis.value)),
        )
        .clue(time_axis.map(|axis| axis.span), "one copy for each step along the sample")
        .clue(
            attention.or(upsampling).map(|doing| doing.span),
            if attention.is_some() { "attention" } else { "the image is upsampled here" },
        )
        .clue(batch.filter(|_| is_single).map(|batch| batch.span), "the batch is already 1")
        .when(is_single, |verdict| verdict.useless(&[Lever::BatchSize]));
    Some(remedies(incident, verdict, aim, attention.is_some(), upsampling.is_some()))
}

/// A long axis that occurs twice in an array that has other axes too. A bare matrix is a giant tensor.
fn squared_axis(incident: &Incident<'_>) -> Option<Located<u64>> {
    const BUFFERS_READ: usize = 3;
    let own = incident.shape().into_iter();
    let listed = incident
        .buffers
        .iter()
        .take(BUFFERS_READ)
        .filter_map(|buffer| Some(Located::new(buffer.shape.as_ref()?, buffer.span)));
    let is_model = incident.doing(Activity::Expansion).is_none()
        && (!is_eager(incident) || incident.doing(Activity::Attention).is_some())
        && incident.buffers.iter().all(|buffer| buffer.ordinal.is_some());
    let mut shapes = own.chain(listed).filter(|shape| is_model && shape.value.axes().count() >= 3);
    shapes.find_map(|shape| {
        Some(Located::new(shape.value.repeated_axis().filter(|axis| *axis >= LONG_AXIS)?, shape.span))
    })
}

/// Attention scores are `[batch, heads, length, length]`: a large first axis is the easier one to cut.
fn has_wide_batch(incident: &Incident<'_>) -> bool {
    const WIDE: u64 = 8;
    incident.shape().is_some_and(|shape| matches!(shape.value.dims[..], [batch, _, rows, columns] if batch >= WIDE && rows == columns && rows < 4 * LONG_AXIS))
}

/// The length of a loop whose every turn is kept for the backward pass.
fn time_axis(incident: &Incident<'_>) -> Option<Located<u64>> {
    let largest = incident.buffers.first()?;
    let is_recurrent = largest.operator.as_ref().is_some_and(|name| {
        name.value.contains("while")
            && ["rnn", "lstm", "gru"].iter().any(|cell| name.value.to_ascii_lowercase().contains(cell))
    });
    Some(Located::new(largest.shape.as_ref()?.axes().next()?, largest.span)).filter(|_| is_recurrent)
}

/// In `[batch, length, features]`, a length that dwarfs a small batch. A last axis as long is a vocabulary.
fn long_inner_axis(incident: &Incident<'_>) -> Option<Located<u64>> {
    const FEW: u64 = 4;
    let shape = incident.shape().filter(|_| !incident.is_on_host() && is_array_over(incident, NOTABLE_SHARE))?;
    let [batch, length, _] = shape.value.dims[..] else { return None };
    ((2..=FEW).contains(&batch) && length >= 32 * LONG_AXIS).then(|| Located::new(length, shape.span))
}

fn remedies<'a>(
    incident: &Incident<'a>,
    verdict: Verdict<'a>,
    aim: Aim,
    is_attention: bool,
    is_upsampling: bool,
) -> Verdict<'a> {
    if incident.job.has_trait(Trait::OneSample) {
        return verdict
            .when(is_attention, |verdict| verdict.switch(&[Lever::Attention]))
            .when(is_upsampling, |verdict| verdict.switch(&[Lever::Tiling]))
            .switch(&[Lever::UnifiedMemory, Lever::Chunking, Lever::Offload])
            .act(
                "Use a smaller input",
                "# a shorter sequence, a lower resolution or fewer frames; or a GPU with more memory",
                Effect::Experiment,
            );
    }
    if incident.job.has_trait(Trait::Server) {
        return verdict.aim(Lever::BatchTokens, aim.clone()).aim(Lever::ContextLength, aim);
    }
    let is_fused = incident.shows(Hint::FusedAttention);
    let is_image = is_upsampling || (incident.doing(Activity::Convolution).is_some() && !is_attention);
    verdict
        .when(is_attention && !is_fused, |verdict| verdict.switch(&[Lever::Attention]))
        .when(is_upsampling, |verdict| verdict.switch(&[Lever::Tiling]))
        .when(!is_image, |verdict| verdict.aim(Lever::SequenceLength, aim))
        .aim(Lever::Resolution, shrink(incident, Growth::Quadratic, None))
        .when(is_image && incident.dial(Lever::Resolution).is_none(), |verdict| {
            verdict.act(
                "Lower the resolution",
                "# halve the width and the height, or process the image in tiles",
                Effect::Experiment,
            )
        })
        .aim(Lever::BatchSize, batch(incident).map(|_| shrink(incident, Growth::Linear, None)))
        .when(is_training(incident), |verdict| verdict.switch(&[Lever::Checkpointing]))
}
