use super::Rule;
use super::remedy::{Growth, Remedies};
use super::signal::Fact::{Budget, Course, Kind, Place, Probe, Request, Setting, Shape};
use super::signal::{Prior, Signal, at, holds};
use super::sizing::{if_shown, measured_step, one_sample_fits, shrink, smaller_sample, smaller_share};
use super::wording::request_phrase;
use crate::catalog::Trait;
use crate::facts::Lever;
use crate::facts::{Activity, Bytes, Located, Pool, Sign, Span, Work};
use crate::job::{Data, Incident, LONG_AXIS};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::InputSize,
    page: include_str!("input_size.md"),
    applies: |it| it.refusal().is_some(),
    prior: Prior { training: 1, inference: 3, serving: 1, arrays: 1, unknown: 1 },
    signals: SIGNALS,
    cured_by: &[Lever::SequenceLength, Lever::Resolution, Lever::Frames, Lever::Pixels],
    summary,
    condition: |it| match (it.data(), it.under_way()) {
        (_, Some(_)) => "If one input is much larger than the rest",
        (Some(Data::Text), _) => "If one text is long",
        (Some(Data::Images), _) => "If one image is large",
        (Some(Data::Video), _) => "If one clip is long or large",
        (Some(Data::Audio), _) => "If one recording is long",
        (Some(Data::Graphs), _) => "If it takes a whole graph at once",
        (None, _) => "If it works on one large image, clip, text or grid",
    },
    settle: "Rerun with an input of half the length or resolution: if it then fits, the size of one sample is the cause.",
    resembles: &[Cause::BatchSize, Cause::GiantTensor],
    remedies,
};

/// One array of this share of the memory is more than the last straw.
const NOTABLE: f64 = 0.08;

const SIGNALS: &[Signal] = &[
    Setting.favours(4, "batch-is-one", |it| {
        at(
            it.single_sample().filter(|_| !it.has_trait(Trait::Server) || it.is_array_over(NOTABLE)),
            "the batch is already 1",
        )
    }),
    Kind.favours(3, "program-has-no-batch", |it| {
        let is_last_straw = it.infers() && it.is_request_small() && it.pass().is_none();
        holds(it.shows(Sign::OneSample) && it.batch().is_none() && !it.is_on_host() && !is_last_straw)
    }),
    Request.favours(3, "large-activation", |it| {
        let is_one_input = it.infers() || it.single_sample().is_some() || it.shows(Sign::OneSample);
        let may_be_one = it.work().is_none() && it.pool() == Pool::Caching && !it.has_batch();
        holds(it.is_array_over(NOTABLE) && !it.is_on_host() && (is_one_input || may_be_one))
    }),
    Place.favours(5, "large-attention", |it| {
        at(
            it.doing(Activity::Attention).filter(|_| it.is_array_over(NOTABLE))?.span,
            "attention, which grows with the square of the length",
        )
    }),
    Shape.favours(6, "axis-occurs-twice", |it| {
        let axis = it.squared_axis().filter(|_| !has_wide_batch(it))?;
        at(axis.span, format!("{} occurs twice, so memory grows with its square", axis.value))
    }),
    Shape.hints(6, "steps-kept-along-a-sample", |it| {
        at(it.time_axis()?.span, "one copy for each step along the sample")
    }),
    Place.favours(4, "making-pixels", |it| {
        at(
            making_pixels(it).filter(|_| it.batch().is_none_or(|batch| batch.value == 1)),
            "this works at the image's full size",
        )
    }),
    Place.hints(6, "whole-graph", |it| {
        at(
            it.doing(Activity::Propagation).filter(|_| it.is_array_over(NOTABLE))?.span,
            "one row for each edge of the graph",
        )
    }),
    Budget.favours(3, "one-sample-would-not-fit", |it| holds(one_sample_fits(it) == Some(false))),
    Probe.favours(6, "measured-one-sample", |it| {
        let (measured, _) = measured_step(it).filter(|(_, one_fits)| !one_fits && it.evaluation().is_none())?;
        let each = Bytes(measured.activations.0 / it.samples()?.max(1));
        at(measured.span, format!("the activations of one sample take {each} already"))
    }),
    Kind.favours(2, "frames-or-recording", |it| {
        let data =
            it.kind.data.filter(|data| matches!(data.value, Data::Video | Data::Audio) && !it.is_request_small())?;
        at(data.span, format!("{}, whose memory grows with its length", data.value))
    }),
    Course.hints(4, "outlier-after-many-steps", |it| {
        at(it.under_way().filter(|_| it.is_array_over(NOTABLE) && it.is_on_device()), "the inputs until here fitted")
    }),
    Kind.favours(-3, "ram-outside-a-pass", |it| {
        holds(it.is_on_host() && !it.is_on_cpu() && !it.is_array_over(NOTABLE))
    }),
    Setting.favours(3, "large-sample", |it| {
        at(sample_size(it).filter(|size| size.value >= 1.0)?.span, "a very large sample")
    }),
    Setting.favours(-2, "small-sample", |it| holds(sample_size(it).is_some_and(|size| size.value <= 1.0 / 16.0))),
    Shape.hints(6, "one-sample-is-too-much", |it| {
        let sample = it.oversized_sample()?;
        at(sample.span, format!("one sample's part of this is {} already", sample.value))
    }),
    // No batch is set so far out by mistake.
    Request.favours(6, "beyond-the-card-with-no-training", |it| {
        /// With no card given: more than nearly any has.
        const BEYOND_ANY: Bytes = Bytes::gib(80);
        let is_a_network = it.work() != Some(Work::Arrays) && it.pool() == Pool::Caching && it.is_on_device();
        let is_beyond = it.requested() > Some(it.capacity().unwrap_or(BEYOND_ANY));
        holds(is_a_network && is_beyond && !it.trains() && it.batch().is_none())
    }),
    // Steps of one shape would all have failed, so this one was larger.
    Course.hints(6, "leap-after-several-steps", |it| at(it.outlier(), "the inputs until here fitted")),
    Shape.hints(6, "one-very-long-axis", |it| at(it.long_axis()?.span, "a few samples, each very long")),
    Place.favours(2, "pass-with-no-batch", |it| {
        let is_one_input = if it.infers() { !it.is_request_small() } else { it.work().is_none() && !it.has_batch() };
        at(it.pass().filter(|_| is_one_input)?.span, "the weights are in place, and an input is running")
    }),
];

fn summary(it: &Incident<'_>) -> String {
    let what = if it.outlier().is_some() { "far larger than those before it" } else { "too large" };
    format!("One sample is {what}: {}", request_phrase(it))
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let remedies = Remedies::default();
    if it.work() == Some(Work::Serving) {
        let aim = shrink(it, Growth::Linear);
        return remedies
            .aim(Lever::BatchTokens, aim.clone())
            .aim(Lever::ServerShare, smaller_share(it))
            .aim(Lever::ContextLength, aim);
    }
    let has_plain_attention = it.doing(Activity::Attention).is_some() && !it.shows(Sign::FusedAttention);
    let is_single = it.single_sample().is_some();
    let remedies = remedies
        .when(has_plain_attention, |remedies| remedies.switch(&[Lever::Attention]))
        .when(making_pixels(it).is_some(), |remedies| remedies.switch(&[Lever::Tiling]))
        .when(it.shows(Sign::OneSample), |remedies| remedies.switch(&[Lever::UnifiedMemory, Lever::HostDevice]))
        .when(it.kind.application.is_some() && it.infers() && !it.is_request_large(), |remedies| {
            remedies.switch(&[Lever::Offload])
        })
        .when(it.outlier().is_some(), |remedies| {
            let how = "# one long sample pads its whole batch: truncate or drop the longest";
            remedies.edit("Cap the size of one sample", how, Effect::Experiment)
        })
        .when(!is_single && it.doing(Activity::Propagation).is_none() && it.oversized_sample().is_none(), |remedies| {
            remedies.aim(Lever::BatchSize, if_shown(it, Lever::BatchSize, shrink(it, Growth::Linear)))
        });
    smaller_sample(it, remedies)
        .switch(&[Lever::Checkpointing, Lever::Offload])
        .aim(Lever::ChunkSize, shrink(it, Growth::Linear))
        .when(is_single, |remedies| remedies.useless(&[Lever::BatchSize]))
}

/// One sample's size, where 1 is as large as a usual card takes.
fn sample_size(it: &Incident<'_>) -> Option<Located<f64>> {
    let sizes = [(Lever::SequenceLength, 8192.0, 1), (Lever::Resolution, 1536.0, 2), (Lever::Frames, 100.0, 1)];
    let known = sizes.into_iter().filter_map(|(lever, large, power)| {
        it.count(lever).map(|size| Located::new((size.value as f64 / large).powi(power), size.span))
    });
    known.max_by(|a, b| a.value.total_cmp(&b.value))
}

fn making_pixels(it: &Incident<'_>) -> Option<Span> {
    it.doing(Activity::Upsampling).map(|doing| doing.span).or(it
        .sign(Sign::Autoencoder)
        .filter(|_| it.pass().is_some() || it.infers() && it.doing(Activity::ModelLoad).is_none()))
}

/// Attention scores are `[batch, heads, length, length]`: a large first axis is the easier one to cut.
fn has_wide_batch(it: &Incident<'_>) -> bool {
    const WIDE: u64 = 8;
    it.shape().is_some_and(|shape| matches!(shape.value.dims[..], [batch, _, rows, columns] if batch >= WIDE && rows == columns && rows < 4 * LONG_AXIS))
}
