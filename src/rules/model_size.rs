use super::Rule;
use super::remedy::{Aim, Fit, Growth, Remedies};
use super::signal::Fact::{Budget, Course, Holders, Kind, Message, Place, Probe, Request, Shape};
use super::signal::{Evidence, Prior, Signal, announced, at, excludes, holds, in_frame, proves};
use super::sizing::{more_ram, smaller_weights};
use super::wording::request_phrase;
use crate::facts::Lever;
use crate::facts::{Activity, Bytes, Located, Producer, Quantity, Sign, Trouble, Work};
use crate::job::{Data, Doing, Incident, LONG_AXIS, Measured};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::ModelSize,
    page: include_str!("model_size.md"),
    applies: |it| it.refusal().is_some() || matches!(it.trouble(), Some(Trouble::Weights | Trouble::ShareTooSmall)),
    prior: Prior { training: 0, inference: 2, serving: 2, arrays: -3, unknown: 1 },
    signals: SIGNALS,
    cured_by: &[Lever::Quantize, Lever::Offload],
    summary,
    condition: |it| {
        if it.pass().is_some() { "If the weights alone nearly fill the memory" } else { "If it was loading a model" }
    },
    settle: "Compare the parameter count × the bytes of one weight with the device; `nvidia-smi` just before loading shows whether it starts empty.",
    resembles: &[Cause::OtherProcess, Cause::InputSize],
    remedies,
};

/// Weights that take this much of the memory leave none for a context, let alone for work.
const NEARLY_ALL: f64 = 0.8;
/// Counted in half precision, so that these fit twice over in full precision too.
const SMALL: f64 = 0.25;

const SIGNALS: &[Signal] = &[
    proves("message-names-the-weights", |it| holds(it.trouble() == Some(Trouble::Weights))),
    Place.favours(6, "loading", |it| in_frame(loading(it), "the model is being loaded")),
    Place.favours(4, "announced-loading", |it| announced(loading(it)).filter(|_| it.request_share() < Some(2.0))),
    Budget.favours(6, "weights-take-nearly-all", |it| {
        weights_over(it, NEARLY_ALL).filter(|_| it.after_steps(1).is_none())
    }),
    Budget.favours(-6, "named-model-is-small", |it| {
        let is_named = it.job.facts.named_model.is_some();
        holds(
            is_named
                && it.weight_bytes().is_some_and(|own| it.ledger.share(own.value).is_some_and(|share| share < SMALL)),
        )
    }),
    // An input large enough to fill a card asks for large arrays.
    Request.favours(3, "small-request-in-inference", |it| {
        let has_large_weights = it.pass().is_none()
            || it.data() == Some(Data::Text)
            || it.main_framework().is_some_and(|own| own.runtime.is_none());
        let is_alone = it.others_share() < Some(1.0 - NEARLY_ALL);
        holds(
            it.infers()
                && it.is_request_small()
                && it.is_on_device()
                && it.after_steps(2).is_none()
                && has_large_weights
                && is_alone,
        )
    }),
    Shape.favours(5, "weight-shaped-array", |it| {
        at(
            it.weight_shape()
                .filter(|_| !it.is_request_large() && it.is_on_device() && it.work() != Some(Work::Arrays))
                // Any small array can be the last straw.
                .filter(|_| it.largest_array() >= Some(Bytes::mib(32))),
            "the shape of a layer's weights",
        )
    }),
    Place.favours(5, "only-copying-one-array", |it| {
        at(it.eager_operation().filter(|_| is_only_copying(it)), "this only copies or casts one array")
    }),
    // A compiled step asks for its scratch space at once, so a lone array is a weight or its state.
    Message.hints(4, "lone-array-on-a-tpu", |it| {
        holds(it.shortage().is_some_and(|own| {
            own.producer == Producer::Tpu && own.trouble == Trouble::Refused && own.figures.free.is_some()
        }))
    }),
    Probe.hints(6, "measured-weights", |it| {
        let measured = it.measured.filter(|own| own.room.is_some_and(|room| own.weights > room.times(NEARLY_ALL)))?;
        at(measured.span, format!("{} of weights", measured.weights))
    }),
    excludes("measured-small-weights", |it| {
        let is_seen = |own: Measured| own.weights.0 > 0 || own.share(own.activations) > 0.6;
        let is_small = |own: Measured| is_seen(own) && own.share(own.weights) < 0.4;
        holds(it.pass().is_some() && it.measured.is_some_and(is_small))
    }),
    Shape.favours(-6, "too-many-axes-for-a-weight", |it| {
        let is_data =
            it.shape().is_some_and(|shape| shape.value.axes().count() >= 4 && shape.value.dims[0] >= LONG_AXIS);
        holds(is_data && it.weight_shape().is_none())
    }),
    Course.favours(-6, "under-way", |it| holds(it.under_way().is_some())),
    Kind.favours(-4, "ram", |it| holds(it.is_on_host() && !it.is_request_large())),
    // An activation of many rows has the same shape.
    Shape.hints(6, "dense-kernel", |it| at(it.dense_kernel(), "a dense layer's weights, with one row for each input")),
    // A pass frees arrays as it goes and leaves gaps; loading only adds.
    Holders
        .favours(4, "pool-has-no-gaps", |it| holds(it.has_only_added() && it.pass().is_none() && it.step().is_none())),
    Place.favours(-4, "already-serving", |it| holds(it.doing(Activity::Answering).is_some())),
    // A program's arguments are its weights and their state, and one batch.
    Holders.hints(4, "arguments-fill-the-program", |it| {
        let (arguments, total) = it.program.and_then(|program| program.parameters.zip(program.total))?;
        at(
            (arguments.value >= total.value.times(0.6) && it.buffers.len() > 3).then_some(arguments.span),
            "mostly weights and their state",
        )
    }),
    Holders.hints(3, "spilled-outside-a-pass", |it| holds(it.has_spilled() && it.pass().is_none() && !it.trains())),
    Shape.hints(5, "made-from-nothing", |it| {
        at(
            it.made_from_nothing().filter(|_| !it.shows(Sign::Reinforcement)),
            "bytes in and gigabytes out: it initialises",
        )
    }),
];

fn summary(it: &Incident<'_>) -> String {
    let place = if it.is_on_host() { "in RAM" } else { "on the device" };
    format!("The model's weights do not fit {place}: {}", request_phrase(it))
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let need = least_need(it).map(|need| format!("The model needs at least {need}."));
    let remedies = Remedies::default().note(need).useless(&[Lever::BatchSize, Lever::ExpandableSegments]);
    if it.is_on_host() {
        return remedies
            .switch(&[Lever::HalfWeights, Lever::LeanLoad, Lever::Offload])
            .aim(Lever::HostMemory, more_ram(it))
            .act(
                "Use a smaller or more strongly quantised model, or more RAM",
                "# the weights must fit in RAM while they load",
                Effect::Experiment,
            );
    }
    if it.dense_kernel().is_some() {
        let how = "# pool before flattening, as with global average pooling; or take smaller images, or fewer units";
        return remedies.edit("Give the dense layer fewer inputs", how, Effect::Experiment);
    }
    let remedies = remedies.when(it.is_upcasting(), |remedies| {
        let how = "model.enable_input_require_grads()  # in place of prepare_model_for_kbit_training";
        remedies.edit("Leave the unquantised weights in half precision", how, Effect::Numerics)
    });
    let layers = it.measure(Quantity::GpuLayers).map(|layers| layers.value);
    let fewer_layers = match (it.requested().zip(it.capacity()), layers) {
        (Some((array, _)), _) => Aim::Fit(Fit { array, parts: 2, growth: Growth::Linear }),
        (None, Some(layers)) => Aim::AtMost(layers / 2, format!("half of the {layers} layers is {}", layers / 2)),
        (None, None) => Aim::Scale(0.5, "the log does not show the free memory"),
    };
    smaller_weights(it, remedies.aim_from(Lever::GpuLayers, layers, fewer_layers)).switch(&[Lever::HostDevice]).act(
        "Use a smaller model, or a device with more memory",
        "# the weights alone do not fit",
        Effect::Experiment,
    )
}

fn loading<'a>(it: &Incident<'a>) -> Option<Doing<'a>> {
    it.failed_in(Activity::ModelLoad)
        .or(it.doing(Activity::ModelLoad))
        .filter(|_| it.is_loading())
        .filter(|_| it.doing(Activity::Buffer).is_none() && it.doing(Activity::OptimizerStep).is_none())
        .filter(|_| it.work() != Some(Work::Arrays))
}

fn weights(it: &Incident<'_>) -> Option<Located<Bytes>> {
    it.measure(Quantity::Weights).map(|size| Located::new(Bytes(size.value), size.span)).or_else(|| it.weight_bytes())
}

fn weights_over(it: &Incident<'_>, share: f64) -> Option<Evidence> {
    let weights = weights(it).filter(|weights| it.ledger.share(weights.value).is_some_and(|own| own >= share))?;
    at(weights.span, format!("about {} of weights", weights.value))
}

fn is_only_copying(it: &Incident<'_>) -> bool {
    /// A pool that filled up in so few allocations has not run a model yet.
    const FEW_ALLOCATIONS: u64 = 3000;
    let is_early =
        it.measure(Quantity::Allocations).is_none_or(|count| count.value <= FEW_ALLOCATIONS) && it.progress.is_none();
    is_early && it.shape().is_none_or(|shape| shape.value.axes().count() <= 2) && !it.is_request_large()
}

fn least_need(it: &Incident<'_>) -> Option<Bytes> {
    let program = it.program.and_then(|program| Some(program.total?.value));
    let named = it.requested().filter(|_| it.trouble() == Some(Trouble::Weights));
    [program, named, weights(it).map(|weights| weights.value)].into_iter().flatten().max()
}
