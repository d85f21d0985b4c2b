use super::Rule;
use super::remedy::{Aim, Remedies};
use super::signal::Fact::{Message, Place, Probe, Setting};
use super::signal::{Prior, Signal, at, excludes, holds, proves};
use crate::facts::Lever;
use crate::facts::{Activity, BadValue, Sign, Span, Value};
use crate::job::{FirstBad, Incident};
use crate::report::{Basis, Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::SamplingParameters,
    page: include_str!("sampling_parameters.md"),
    applies: |it| {
        matches!(it.bad_value(), Some(BadValue::Probabilities | BadValue::NothingToSample))
            || (it.bad_value().is_some() && it.shows(Sign::MaskedChoice))
    },
    prior: Prior { training: 0, inference: 3, serving: 4, arrays: 0, unknown: 2 },
    signals: SIGNALS,
    cured_by: &[Lever::Temperature, Lever::Beams],
    summary,
    condition: |_| "If it samples with beams, a mask or a temperature near 0",
    settle: "Check that the logits are finite before the temperature and the filters are applied: if they are, the sampling settings are at fault.",
    resembles: &[Cause::Fp16Overflow, Cause::InvalidValues],
    remedies,
};

const SIGNALS: &[Signal] = &[
    excludes("nan-came-earlier", |it| holds(it.series.iter().any(|series| series.lasting_nan().is_some()))),
    proves("temperature-near-zero", |it| at(cold(it), "the logits are divided by this")),
    Probe.hints(6, "logits-are-finite", |it| {
        at(it.first_bad_in(&[FirstBad::AfterLogits]), "so what follows them made it")
    }),
    excludes("nan-came-before-the-logits", |it| {
        let first = it.first_bad()?.value;
        let may_be_scaled =
            cold(it).is_some() || it.shows(Sign::MaskedChoice) || it.value(Lever::Temperature).is_none();
        holds(
            !matches!(first, FirstBad::AfterLogits | FirstBad::AfterWeights)
                && (first != FirstBad::Logits || !may_be_scaled),
        )
    }),
    Setting.hints(5, "sampling-with-beams", |it| at(beams(it), "sampling with beams")),
    Message.favours(6, "every-probability-is-zero", |it| holds(it.bad_value() == Some(BadValue::NothingToSample))),
    Setting.hints(3, "filter-on-probabilities", |it| at(filter(it), "removes every candidate below it")),
    Place.hints(5, "mask-allows-nothing", |it| at(it.sign(Sign::MaskedChoice), "a mask may allow no choice")),
    Setting.favours(-2, "ordinary-temperature", |it| {
        holds(it.value(Lever::Temperature).is_some() && cold(it).or(filter(it)).is_none())
    }),
];

fn summary(it: &Incident<'_>) -> String {
    match (cold(it), beams(it), it.bad_value()) {
        (Some(_), ..) => "A temperature near 0 leaves no valid probability",
        (_, Some(_), _) => "Beam sampling drove the scores out of range",
        (.., Some(BadValue::NothingToSample)) => "Every candidate has probability zero, so there is nothing to sample",
        _ => "A filter or a mask probably leaves no valid probability",
    }
    .to_owned()
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let may_be_cold = cold(it).is_some()
        || (it.bad_value() == Some(BadValue::Probabilities)
            && it.value(Lever::Temperature).is_none()
            && !it.shows(Sign::MaskedChoice));
    Remedies::default()
        .aim(
            Lever::MinProbability,
            filter(it).map(|_| Aim::Exactly(Value::Float(0.0), Basis::Default, "no filter".into())),
        )
        .aim(Lever::Beams, beams(it).map(|_| Aim::Exactly(Value::Integer(1), Basis::Default, "plain sampling".into())))
        .when(may_be_cold, |remedies| remedies.switch(&[Lever::Temperature]))
        .edit(
            "Leave one candidate in every row",
            "weights = weights + 1e-8  # or check the mask before sampling",
            Effect::Numerics,
        )
        .act(
            "Go back to the default sampling settings",
            "# temperature, top-k, top-p and the penalties",
            Effect::Experiment,
        )
}

pub fn cold(it: &Incident<'_>) -> Option<Span> {
    /// Dividing a logit by less than this leaves fp16's range, and soon fp32's once it is exponentiated.
    const COLD: f64 = 0.05;
    it.value(Lever::Temperature).filter(|temperature| temperature.value < COLD).map(|temperature| temperature.span)
}

fn beams(it: &Incident<'_>) -> Option<Span> {
    it.doing(Activity::BeamSearch)
        .map(|doing| doing.span)
        .or(it.count(Lever::Beams).filter(|beams| beams.value > 1).map(|beams| beams.span))
}

fn filter(it: &Incident<'_>) -> Option<Span> {
    it.value(Lever::MinProbability).filter(|least| least.value > 0.0).map(|least| least.span)
}
