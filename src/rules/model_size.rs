use super::Rule;
use super::common::{
    SMALLER_WEIGHTS, has_done_rounds, is_dominant, is_eager, is_resuming, more_ram, request_phrase, weight_of_frames,
};
use super::verdict::{Aim, Fit, Growth, Verdict, Weight};
use crate::catalog::{Lever, Trait};
use crate::facts::{Activity, Bytes, Located, Producer, Program, Quantity, Trouble};
use crate::incident::{Incident, Precision};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::ModelSize,
    page: include_str!("model_size.md"),
    settle: "Print the parameter count, and compare count × bytes per weight with the device; `nvidia-smi` just before loading shows whether it starts empty.",
    resembles: &[Cause::OtherProcess, Cause::HostMemory],
    weigh,
};

/// A pool that filled up in so few allocations has not run a model yet.
const FEW_ALLOCATIONS: u64 = 3000;
const FULL: f64 = 0.8;
/// Weights that take this much of the memory leave none for a context, let alone for work.
const NEARLY_ALL: f64 = 0.9;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let shortage = incident.shortage()?;
    let is_kill = matches!(shortage.trouble, Trouble::Killed | Trouble::KilledForMemory);
    let loading = incident.failed_in(Activity::ModelLoad).or_else(|| {
        // A loader reads its checkpoint with the same functions that a resume uses.
        incident
            .failed_in(Activity::CheckpointLoad)
            .and(incident.doing(Activity::ModelLoad))
            .filter(|_| !is_resuming(incident))
    });
    let weights = incident
        .measure(Quantity::Weights)
        .map(|size| Located::new(Bytes(size.value), size.span))
        .or_else(|| incident.weight_bytes());
    let weights_share = weights.and_then(|weights| weights.value.share_of(incident.capacity()?));
    let weight = match (shortage.trouble, loading) {
        (Trouble::Weights, _) => Weight::Settled,
        (Trouble::ShareTooSmall, _) if weights_share.is_some_and(|share| share >= FULL) => Weight::Strong,
        (Trouble::ShareTooSmall, _) => Weight::Possible,
        (_, Some(_)) if is_kill => Weight::Strong,
        _ if incident.refusal().is_none() || incident.doing(Activity::Buffer).is_some() => return None,
        // A search builds a model for each trial, and the earlier ones fitted.
        (_, Some(_)) if has_done_rounds(incident) && !is_dominant(incident) => Weight::Likely,
        (_, Some(loading)) if incident.is_on_host() || incident.doing(Activity::CheckpointLoad).is_some() => {
            weight_of_frames(incident, loading.is_announced).min(Weight::Strong)
        }
        (_, Some(loading)) => weight_of_frames(incident, loading.is_announced),
        _ if weights_share.is_some_and(|share| share >= NEARLY_ALL) && incident.progress.is_none() => Weight::Strong,
        _ if is_only_copying(incident) || arguments_fill_it(incident) => Weight::Likely,
        // On a TPU, a small array that is not a program's scratch space is a weight or its optimizer state.
        _ if shortage.producer == Producer::Tpu
            && shortage.trouble == Trouble::Refused
            && shortage.figures.free.is_some()
            && !is_dominant(incident) =>
        {
            Weight::Plausible
        }
        _ if incident.is_on_host() || incident.progress.is_some() => return None,
        _ => Weight::Possible,
    };
    let place = if incident.is_on_host() { "RAM" } else { "the device" };
    let detail = if is_kill { "the job was killed while loading them".to_owned() } else { request_phrase(incident) };
    let verdict = Verdict::new(weight, format!("The model's weights do not fit in {place}: {detail}"))
        .clue(loading.map(|loading| loading.span), "the model is being loaded")
        .clue(
            weights.map(|weights| weights.span),
            format!("about {} of weights", weights.map_or(Bytes(0), |weights| weights.value)),
        )
        .note(
            least_need(incident)
                .max(weights.map(|weights| weights.value))
                .map(|need| format!("The model needs at least {need}.")),
        )
        .useless(&[Lever::BatchSize, Lever::ExpandableSegments]);
    Some(remedies(incident, verdict))
}

/// A program that only copies or casts one modest array, before any step: weights on their way in.
fn is_only_copying(incident: &Incident<'_>) -> bool {
    let is_early = incident.measure(Quantity::Allocations).is_none_or(|count| count.value <= FEW_ALLOCATIONS);
    let is_weight = incident.shape().is_none_or(|shape| shape.value.axes().count() <= 2);
    is_early && is_weight && is_eager(incident) && !is_dominant(incident) && incident.progress.is_none()
}

fn arguments_fill_it(incident: &Incident<'_>) -> bool {
    let share = |program: &Program| program.parameters?.value.share_of(program.total?.value);
    incident.program.and_then(share).is_some_and(|share| share >= FULL) && incident.buffers.len() > 3
}

fn least_need(incident: &Incident<'_>) -> Option<Bytes> {
    let figures = &incident.shortage()?.figures;
    let so_far = figures.allocated.map(|live| live.bytes + incident.requested().unwrap_or_default());
    let program = incident.program.and_then(|program| Some(program.total?.value));
    let named = incident
        .requested()
        .filter(|_| incident.shortage().is_some_and(|shortage| shortage.trouble == Trouble::Weights));
    // What was loaded so far is a bound only if it beats the trivial one, the capacity that it overflowed.
    [so_far, program, named, incident.capacity().filter(|_| so_far.is_some())].into_iter().flatten().max()
}

fn remedies<'a>(incident: &Incident<'a>, verdict: Verdict<'a>) -> Verdict<'a> {
    let is_half =
        incident.precision().is_some_and(|stated| matches!(stated.precision, Precision::Fp16 | Precision::Bf16));
    if incident.is_on_host() {
        return verdict
            .when(!is_half, |verdict| verdict.switch(&[Lever::HalfWeights]))
            .switch(&[Lever::Offload])
            .aim(Lever::HostMemory, more_ram(incident))
            .act(
                "Use a smaller or more strongly quantised model, or more RAM",
                "# the weights must fit in RAM while they load",
                Effect::Experiment,
            );
    }
    let layers = incident.measure(Quantity::GpuLayers).map(|layers| layers.value);
    let fewer_layers = match (incident.requested(), incident.capacity()) {
        (Some(array), Some(_)) => Aim::Fit(Fit { array, parts: 2, growth: Growth::Linear, seen: layers }),
        _ => layers.map_or(Aim::Scale(0.5, "the log does not show the free memory"), |layers| {
            Aim::AtMost(layers / 2, format!("half of the {layers} layers"))
        }),
    };
    verdict
        .aim(Lever::GpuLayers, fewer_layers)
        .when(incident.job.has_trait(Trait::Server), |verdict| {
            verdict.aim(Lever::TensorParallel, Aim::Scale(2.0, "each GPU then holds half"))
        })
        .switch(&SMALLER_WEIGHTS[usize::from(is_half)..])
        .switch(&[Lever::Sharding])
        .act("Use a smaller model, or a device with more memory", "# the weights alone do not fit", Effect::Experiment)
}
