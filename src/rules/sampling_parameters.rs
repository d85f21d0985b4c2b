use super::Rule;
use super::common::count;
use super::verdict::{Aim, Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{Activity, BadValue, Value};
use crate::incident::Incident;
use crate::report::{Basis, Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::SamplingParameters,
    page: include_str!("sampling_parameters.md"),
    settle: "Print torch.isfinite(logits).all() before the temperature and the filters are applied: True means that the sampling settings are at fault.",
    resembles: &[Cause::Fp16Overflow, Cause::InvalidValues],
    weigh,
};

/// Dividing a logit by less than this leaves fp16's range, and soon fp32's once it is exponentiated.
const COLD: f64 = 0.05;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let value =
        incident.bad_value().filter(|value| matches!(value, BadValue::Probabilities | BadValue::NothingToSample))?;
    if incident.series.iter().any(|series| series.lasting_nan().is_some()) {
        return None;
    }
    let cold = incident.value(Lever::Temperature).filter(|temperature| temperature.value < COLD);
    let beams = incident
        .doing(Activity::BeamSearch)
        .map(|doing| doing.span)
        .or(count(incident, Lever::Beams).filter(|beams| beams.value > 1).map(|beams| beams.span));
    let filter = incident.value(Lever::MinProbability).filter(|least| least.value > 0.0);
    let (weight, summary) = match value {
        _ if cold.is_some() => (Weight::Settled, "A temperature near 0 leaves no valid probability"),
        _ if beams.is_some() => (Weight::Strong, "Beam sampling drove the scores out of range"),
        BadValue::NothingToSample => {
            (Weight::Strong, "Every candidate has probability zero, so there is nothing to sample")
        }
        _ if filter.is_some() => (Weight::Likely, "A filter on the probabilities may leave none that is valid"),
        _ if incident.value(Lever::Temperature).is_some() || incident.progress.is_some() => {
            (Weight::Possible, "The sampling settings may leave no valid probability")
        }
        _ => (Weight::Plausible, "The sampling settings may leave no valid probability"),
    };
    Some(
        Verdict::new(weight, summary)
            .clue(cold.map(|cold| cold.span), "the logits are divided by this")
            .clue(beams, "sampling with beams")
            .clue(filter.map(|filter| filter.span), "removes every candidate below it")
            .aim(
                Lever::MinProbability,
                filter.map(|_| Aim::Exactly(Value::Float(0.0), Basis::Default, "no filter".into())),
            )
            .when(beams.is_some(), |verdict| {
                verdict.aim(Lever::Beams, Aim::Exactly(Value::Integer(1), Basis::Default, "plain sampling".into()))
            })
            .when(
                cold.is_some() || (value == BadValue::Probabilities && incident.value(Lever::Temperature).is_none()),
                |verdict| verdict.switch(&[Lever::Temperature]),
            )
            .act(
                "Leave one candidate in every row",
                "weights = weights + 1e-8  # or check the mask before sampling",
                Effect::Numerics,
            ),
    )
}
