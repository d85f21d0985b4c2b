use super::Rule;
use super::remedy::{Aim, Growth, Remedies};
use super::signal::Fact::{Budget, Course, Holders, Kind, Message, Place, Probe, Request, Setting, Shape};
use super::signal::{Prior, Signal, at, excludes, holds, shown};
use super::sizing::{
    filled_by_activations, has_simulator, measured_batch, measured_step, one_sample_fits, quarter, shrink,
    smaller_share,
};
use super::wording::{percent, request_phrase};
use crate::catalog::Trait;
use crate::config::Precision;
use crate::facts::{Activity, Bytes, Lever, Sign, Trouble, Work};
use crate::job::{Data, Incident, Measured};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::BatchSize,
    page: include_str!("batch_size.md"),
    applies: |it| it.refusal().is_some(),
    prior: Prior { training: 3, inference: 1, serving: 1, arrays: -1, unknown: 2 },
    signals: SIGNALS,
    cured_by: &[Lever::BatchSize, Lever::Environments],
    summary,
    condition: |it| match it.work() {
        Some(Work::Serving) => "If many requests or a long prompt were in flight",
        _ if has_simulator(it) => "If it runs many environments",
        None => "If it trains on batches",
        Some(_) if it.under_way().is_some() => "If it was close to the limit from the first step",
        Some(_) if it.batch().is_some() => "If it passes with a batch of 1",
        Some(_) => "If its batch is above 1",
    },
    settle: "Rerun with a batch of 1: if that fails too, the batch is not the cause.",
    resembles: &[Cause::InputSize, Cause::ModelSize],
    remedies,
};

const SIGNALS: &[Signal] = &[
    excludes("one-sample", |it| holds(it.single_sample().is_some() && !it.has_trait(Trait::Server))),
    Kind.favours(-4, "program-has-no-batch", |it| holds(it.shows(Sign::OneSample) && it.batch().is_none())),
    Place.favours(2, "in-a-pass", |it| {
        let pass = it.pass().filter(|_| !it.infers() && (it.has_batch() || it.trains()))?;
        at(pass.span, pass.name.or(pass.activity.phase()).unwrap_or("in a layer"))
    }),
    Setting.favours(2, "batch-is-given", |it| {
        let is_telling = it.is_stated(Lever::BatchSize) && (!it.is_on_host() || it.pass().is_some());
        at(it.batch().filter(|batch| batch.value > 1 && is_telling)?.span, "the batch")
    }),
    Setting.favours(1, "code-names-a-batch", |it| {
        holds(it.shows(Sign::Batched) || it.setting(Lever::BatchSize).is_some_and(|own| own.source.is_some()))
    }),
    Shape.favours(3, "request-is-batch-times-sample", |it| {
        let batch = it.batch().filter(|batch| {
            it.factors_into(batch.value)
                && ((it.is_request_large() && it.is_stated(Lever::BatchSize)) || it.pass().is_some())
                && it.weight_shape().is_none()
                // So is the last straw of a leak.
                && !(it.under_way().is_some() && it.is_request_small())
        })?;
        at(batch.span, format!("the request is {} samples × {}", batch.value, Bytes(it.requested()?.0 / batch.value)))
    }),
    Shape.favours(4, "activation-shape", |it| {
        let axis = it.leading_axis().filter(|axis| {
            (!it.is_on_host() || it.pass().is_some()) && (axis.value > 4 || it.squared_axis().is_none())
        })?;
        at(axis.span, format!("{} is the leading axis of the activations", axis.value))
    }),
    Shape.hints(6, "leading-axis-is-the-batch", |it| {
        let axis = it.shape()?.value.axes().next()?;
        holds([it.batch(), it.count(Lever::Environments)].into_iter().flatten().any(|count| count.value == axis))
    }),
    Holders.favours(1, "own-arrays-fill-it", |it| {
        let live = it.ledger.live.filter(|_| it.fills_memory() && !it.is_on_host())?;
        shown(live.span, format!("live arrays fill {}", percent(it.live_share()?)))
    }),
    Request.favours(3, "compiled-training-step", |it| {
        holds(it.trains() && (it.is_scratch() || it.may_be_scratch()) && !it.is_request_small())
    }),
    Budget.favours(3, "one-sample-would-fit", |it| {
        holds(it.trains() && it.evaluation().is_none() && one_sample_fits(it) == Some(true))
    }),
    Probe.favours(6, "measured-activations", |it| {
        let counted = measured_step(it).filter(|(_, one_fits)| *one_fits).map(|(measured, _)| measured);
        let measured = counted
            .or_else(|| of_an_uncounted_batch(it))
            .filter(|_| it.evaluation().is_none() && !it.is_a_new_call())?;
        at(
            measured.span,
            format!("activations take {}, and the model's state {}", measured.activations, measured.state()),
        )
    }),
    Probe.favours(-6, "measured-few-activations", |it| {
        holds(
            it.measured.is_some_and(|own| own.seen > 0.5 && own.share(own.activations) < 0.1) || it.pile(0.5).is_some(),
        )
    }),
    Probe.favours(-3, "may-be-many-passes", |it| holds(it.adding_up().is_some())),
    Holders.favours(-6, "free-blocks-would-hold-it", |it| holds(it.fragments().is_some())),
    Message.favours(5, "scratch-for-a-batch", |it| holds(it.trouble() == Some(Trouble::BatchScratch))),
    Place.favours(5, "trial-at-the-largest-batch", |it| {
        at(it.doing(Activity::WarmUp)?.span, "a trial run at the largest batch")
    }),
    Setting.favours(4, "many-environments", |it| {
        let place = it.count(Lever::Environments).map(|count| count.span).or(it.sign(Sign::Simulator));
        at(place.filter(|_| has_simulator(it) && it.is_on_device()), "each environment takes its share of the card")
    }),
    // Activations that are several times the device would need a batch that no one sets by mistake.
    Request.favours(-3, "one-array-far-beyond-memory", |it| {
        holds(it.request_share() >= Some(2.0) && !it.may_be_scratch() && it.shape().is_none())
    }),
    Kind.favours(-3, "ram-outside-a-pass", |it| holds(it.is_on_host() && !it.is_on_cpu())),
    Shape.favours(-6, "one-sample-is-too-much", |it| holds(it.oversized_sample().is_some())),
    Budget.favours(-4, "state-alone-does-not-fit", |it| holds(it.oversized_state().is_some())),
    Holders.hints(-6, "one-array-holds-the-pool", |it| holds(it.resident_array().is_some())),
    Course.favours(-6, "the-batch-had-fitted", |it| at(it.after_training().or(it.outlier()), "")),
    Course.favours(-6, "the-batch-had-fitted-elsewhere", |it| holds(it.is_a_new_call())),
    Course.favours(-2, "fitted-for-many-steps", |it| holds(it.under_way().is_some() && it.is_request_small())),
    Course.favours(-4, "fitted-for-whole-epochs", |it| holds(it.after_rounds().is_some() && it.is_request_small())),
];

/// A snapshot has no shapes. The many arrays of a pass that trains are taken for a batch's, unless the data is of a
/// kind of which one sample often fills a card.
fn of_an_uncounted_batch(it: &Incident<'_>) -> Option<Measured> {
    let may_be_one = it.data().is_some_and(|data| data != Data::Images)
        || it.is_request_large()
        || it.doing(Activity::Attention).or(it.doing(Activity::Logits)).is_some();
    let is_batched = it.samples().is_none() && it.trains() && it.has_batch() && !may_be_one;
    filled_by_activations(it).filter(|own| it.snapshot().is_some() && is_batched && own.share(own.activations) >= 0.5)
}

fn summary(it: &Incident<'_>) -> String {
    format!("The batch does not fit: {}", request_phrase(it))
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let remedies = Remedies::default();
    if it.work() == Some(Work::Serving) {
        return remedies
            .aim(Lever::BatchTokens, quarter())
            .aim(Lever::MaxSequences, quarter())
            .aim(Lever::ServerShare, smaller_share(it))
            .switch(&[Lever::EagerMode])
            .aim(Lever::ContextLength, quarter());
    }
    let axis = it.leading_axis().map(|axis| axis.value);
    let is_on_policy = it.shows(Sign::OnPolicy) && it.data() != Some(Data::Text);
    let is_by_environment =
        has_simulator(it) || is_on_policy || it.count(Lever::Environments).is_some_and(|count| count.value > 1);
    let is_half = it.precision().is_some_and(|stated| stated.precision != Precision::Fp32)
        || it.config.weights_precision().is_some_and(|(precision, _)| precision != Precision::Fp32);
    remedies
        .when(is_by_environment, |remedies| {
            remedies.aim_from(Lever::Environments, axis.filter(|_| it.pass().is_none()), shrink(it, Growth::Linear))
        })
        .aim_from(Lever::BatchSize, axis, measured_batch(it).unwrap_or_else(|| shrink(it, Growth::Linear)))
        .when(is_by_environment, |remedies| {
            remedies.aim(Lever::MiniBatches, Aim::Scale(4.0, "each mini-batch is then a quarter"))
        })
        .when(has_simulator(it), |remedies| remedies.switch(&[Lever::Headless]))
        .when(it.has_trait(Trait::BufferOnDevice), |remedies| {
            remedies
                .aim(Lever::BufferSize, Aim::Scale(0.25, "the buffer shares the card with the batch"))
                .aim(Lever::ModelWidth, Aim::Scale(0.5, "activations grow in proportion to the width"))
        })
        .aim(Lever::ChunkSize, shrink(it, Growth::Linear))
        .when(!is_by_environment, |remedies| remedies.switch(&[Lever::Checkpointing]))
        .when(!is_half, |remedies| remedies.switch(&[Lever::MixedFp16]))
        .aim(
            Lever::SequenceLength,
            (it.data() == Some(Data::Text)).then_some(Aim::Scale(0.5, "a batch grows with its length")),
        )
        .otherwise("Put less into one step", "# fewer or smaller samples at once", Effect::Experiment)
        .when(it.fills_memory() && it.pieces().is_none(), |remedies| remedies.useless(&[Lever::ExpandableSegments]))
}
