use super::Rule;
use super::remedy::Remedies;
use super::signal::Fact::{Course, Kind, Message, Place, Setting};
use super::signal::{Prior, Signal, at, holds, proves};
use crate::facts::Lever;
use crate::facts::{BadValue, Finiteness, Metric, Sign, Span};
use crate::job::{FirstBad, Incident};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::InvalidValues,
    page: include_str!("invalid_values.md"),
    applies: |it| it.bad_value().is_some_and(|value| value != BadValue::HalfCast),
    prior: Prior { training: 2, inference: 2, serving: 2, arrays: 4, unknown: 2 },
    signals: SIGNALS,
    cured_by: &[],
    summary,
    condition: |it| match it.shows(Sign::Reinforcement) {
        true => "If the environment is your own, or was changed",
        false if it.infers() => "If it fails on every input, in any precision",
        false if it.after_steps(2).is_some() => "If the loss was steady until one batch",
        false => "If it went wrong at once, or with one batch",
    },
    settle: "Check each input batch, and the loaded weights, for NaN and infinity: the first one that fails is the source.",
    resembles: &[Cause::Divergence, Cause::Fp16Overflow],
    remedies,
};

const SIGNALS: &[Signal] = &[
    proves("input-check-failed", |it| holds(it.reports(BadValue::Input).is_some())),
    proves("inputs-are-not-finite", |it| at(it.first_bad_in(&[FirstBad::Inputs]), "before the network has run")),
    proves("loaded-weights-are-not-finite", |it| at(broken_weights(it), "and nothing has updated them")),
    Setting.hints(6, "spread-of-one", |it| at(lone_completion(it), "no spread to divide by")),
    Message.hints(6, "program-says-so", |it| at(it.sign(Sign::BadInput), "it came from outside the model")),
    Message
        .hints(6, "only-some-rows", |it| holds(it.bad_value() == Some(BadValue::Parameter { all_nan: Some(false) }))),
    Course.favours(4, "first-step", |it| at(it.first_step(), "no update has been made yet")),
    Course.hints(4, "reward-is-nan", |it| {
        at(it.series_of(Metric::Reward).find_map(|series| series.lasting_nan())?.span, "NaN from outside the model")
    }),
    Message.hints(4, "one-operation-made-it", |it| holds(it.bad_value() == Some(BadValue::Trapped))),
    Place.hints(5, "bad-arithmetic-before", |it| at(it.sign(Sign::BadArithmetic), "this made a NaN")),
    Setting.hints(2, "precision-has-ample-range", |it| {
        holds(
            it.precision().is_some_and(|stated| !stated.precision.is_fp16())
                && (it.progress.is_none() || it.abrupt_nan().is_some()),
        )
    }),
    Course.hints(2, "nan-at-a-low", |it| at(it.nan_at_a_low(), "still falling, so no update had gone astray")),
    Kind.favours(1, "has-an-environment", |it| holds(it.has_small_policy())),
    // Broken weights stay broken.
    Course.hints(5, "sound-again-afterwards", |it| at(it.sound_again(), "the next batches are sound")),
];

fn summary(it: &Incident<'_>) -> String {
    match (it.bad_value(), lone_completion(it), it.first_step()) {
        (_, Some(_), _) => "One completion for each prompt makes the reward's standard deviation NaN",
        _ if broken_weights(it).is_some() => "The weights that were loaded hold NaN or infinity",
        _ if it.first_bad_in(&[FirstBad::Inputs]).is_some() => "The network's input holds NaN or infinity",
        (Some(BadValue::Input), ..) => "The input data, or a simulation's state, holds NaN",
        (Some(BadValue::Parameter { all_nan: Some(false) }), ..) => {
            "Only some values are invalid, which points at particular samples"
        }
        (Some(BadValue::Trapped), ..) => "One operation makes NaN",
        (.., Some(_)) => "NaN is there at the first step, before training could have made it",
        _ => "NaN came from the inputs, the weights or one operation on them",
    }
    .to_owned()
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let is_trapped = it.bad_value() == Some(BadValue::Trapped);
    let check = if it.shows(Sign::Reinforcement) {
        "Check the environment's observations and rewards"
    } else {
        "Check each input before it is used"
    };
    let remedies = Remedies::default();
    if broken_weights(it).is_some() {
        let line = "# download them again, or go back to the last checkpoint that was saved before the NaN";
        return remedies.act("Replace the weights", line, Effect::None).useless(&[Lever::Temperature]);
    }
    remedies
        .when(lone_completion(it).is_some(), |remedies| remedies.switch(&[Lever::Generations]))
        .when(is_trapped || it.shows(Sign::BadArithmetic), |remedies| {
            remedies.edit(
                "Guard the operation that makes it",
                "# keep a division, logarithm or root away from 0, as with max(x, 1e-8)",
                Effect::Numerics,
            )
        })
        .when(it.infers() && it.first_bad().is_none(), |remedies| {
            remedies.act("Check the weights", "# download them again, and try them on one device", Effect::None)
        })
        .edit(check, "# assert that every value is finite, and print the first sample that is not", Effect::None)
        .when(it.first_step().is_some() && it.precision().is_none(), |remedies| remedies.switch(&[Lever::Fp32]))
        .when(!is_trapped && !it.infers(), |remedies| remedies.switch(&[Lever::NanCheck]))
        .otherwise("Check the data", "# look for empty, constant or damaged samples", Effect::None)
        .when(it.first_step().is_some(), |remedies| remedies.useless(&[Lever::LearningRate]))
}

/// A standard deviation over one completion is NaN.
fn lone_completion(it: &Incident<'_>) -> Option<Span> {
    it.count(Lever::Generations).filter(|generations| generations.value == 1).map(|generations| generations.span)
}

/// Infinity in fp16 weights comes of casting them.
fn broken_weights(it: &Incident<'_>) -> Option<Span> {
    let is_fp16 = it.precision().is_some_and(|stated| stated.precision.is_fp16());
    let infinite = it.first_bad_in(&[FirstBad::LoadedWeights(Finiteness::Inf)]).filter(|_| !is_fp16);
    it.first_bad_in(&[FirstBad::LoadedWeights(Finiteness::Nan)]).or(infinite)
}
