use super::Rule;
use super::common::{count, is_abrupt, is_at_first_step};
use super::verdict::{Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{BadValue, Metric};
use crate::incident::Incident;
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::InvalidValues,
    page: include_str!("invalid_values.md"),
    settle: "Assert torch.isfinite(x).all() on each input batch and on the loaded weights: the first one that fails is the source.",
    resembles: &[Cause::Divergence, Cause::Fp16Overflow],
    weigh,
};

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let value = incident.bad_value().filter(|value| !matches!(value, BadValue::HalfCast | BadValue::Exploded))?;
    let reward = incident.series_of(Metric::Reward).find_map(|series| series.lasting_nan());
    // A standard deviation over one completion is NaN.
    let lone = count(incident, Lever::Generations).filter(|generations| generations.value == 1);
    let is_first = is_at_first_step(incident);
    let is_wide = incident.precision().is_some_and(|stated| !stated.precision.is_fp16());
    let (weight, summary) = match value {
        _ if lone.is_some() => {
            (Weight::Settled, "One completion for each prompt makes the reward's standard deviation NaN")
        }
        BadValue::Input => (Weight::Settled, "The input data, or a simulation's state, holds NaN"),
        BadValue::Parameter { all_nan: Some(false) } => {
            (Weight::Strong, "Only some values are invalid, which points at particular samples")
        }
        _ if is_first => (Weight::Strong, "NaN is there at the first step, before training could have made it"),
        _ if reward.is_some() => (Weight::Likely, "A reward is NaN, and it poisons the update"),
        BadValue::Trapped => (Weight::Likely, "One operation makes NaN of finite inputs"),
        _ if is_wide && (incident.progress.is_none() || is_abrupt(incident)) => {
            (Weight::Likely, "NaN came from the inputs or the weights; this precision has ample range")
        }
        _ => (Weight::Plausible, "NaN appeared, and the log does not show from where"),
    };
    Some(
        Verdict::new(weight, summary)
            .clue(lone.map(|lone| lone.span), "no spread to divide by")
            .clue(reward.map(|reward| reward.span), "NaN from outside the model")
            .clue(incident.progress.filter(|_| is_first).map(|mark| mark.span), "no update has been made yet")
            .when(lone.is_some(), |verdict| verdict.switch(&[Lever::Generations]))
            .act(
                "Check each input before it is used",
                "assert torch.isfinite(batch).all()  # or np.isfinite, jnp.isfinite",
                Effect::None,
            )
            .when(value != BadValue::Trapped, |verdict| verdict.switch(&[Lever::NanCheck]))
            .when(weight >= Weight::Strong, |verdict| verdict.useless(&[Lever::LearningRate])),
    )
}
