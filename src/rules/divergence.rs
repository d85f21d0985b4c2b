use super::Rule;
use super::common::{climb, is_abrupt, is_at_first_step};
use super::verdict::{Aim, Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{Activity, BadValue, Metric};
use crate::incident::Incident;
use crate::report::Cause;

pub const RULE: Rule = Rule {
    cause: Cause::Divergence,
    page: include_str!("divergence.md"),
    settle: "Log the loss and the gradient norm at every step: if they climb before the NaN, it is divergence; if NaN comes at once, look at the batch of that step.",
    resembles: &[Cause::InvalidValues, Cause::Fp16Overflow],
    weigh,
};

/// No optimizer's usual rate is this high.
const WILD_RATE: f64 = 0.5;
/// Weights that worked for this many steps were sound, and an update broke them.
const SOUND_STEPS: u64 = 10;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let value = incident.bad_value().filter(|value| !matches!(value, BadValue::HalfCast | BadValue::Input))?;
    let climb = climb(incident);
    let rate = incident.value(Lever::LearningRate);
    let is_wild = rate.is_some_and(|rate| rate.value >= WILD_RATE);
    let shift = incident
        .series_of(Metric::PolicyShift)
        .find_map(|series| Some((series, *series.points.last().filter(|last| last.value > 1.0)?)));
    let infinite = incident
        .series_of(Metric::Loss)
        .filter_map(|series| series.lasting_nan())
        .find(|loss| loss.value.is_infinite());
    let has_trained =
        incident.progress.is_some_and(|mark| mark.step.unwrap_or(0) >= SOUND_STEPS || mark.epoch.unwrap_or(0) >= 2);
    let is_policy = matches!(value, BadValue::Parameter { all_nan: Some(true) | None });
    let weight = match () {
        () if climb.is_some() || (shift.is_some() && is_wild) || value == BadValue::Exploded => Weight::Settled,
        () if is_wild || shift.is_some() => Weight::Strong,
        () if matches!(value, BadValue::Parameter { all_nan: Some(false) })
            || is_at_first_step(incident)
            || is_only_inference(incident) =>
        {
            return None;
        }
        // The climb may lie between two printed steps.
        () if is_abrupt(incident) => Weight::Plausible,
        () if has_trained || infinite.is_some() || (is_policy && incident.doing(Activity::Training).is_some()) => {
            Weight::Likely
        }
        () if is_policy || value == BadValue::Loss => Weight::Plausible,
        () if incident.doing(Activity::Training).is_some() => Weight::Possible,
        () => return None,
    };
    let summary = match (climb, shift) {
        (Some((series, from, to)), _) => {
            format!("Training diverged: {} climbed from {} to {}", series.name, figure(from.value), figure(to.value))
        }
        (None, Some((series, last))) => format!("Training diverged: {} reached {}", series.name, figure(last.value)),
        (None, None) => "Training probably diverged: an update made the weights NaN".to_owned(),
    };
    Some(
        Verdict::new(weight, summary)
            .clue(climb.map(|(_, from, _)| from.span), "before")
            .clue(
                climb.map(|(.., to)| to.span).or(shift.map(|(_, last)| last.span)).or(infinite.map(|loss| loss.span)),
                "far too high",
            )
            .clue(rate.filter(|_| is_wild).map(|rate| rate.span), "far above any usual rate")
            .clue(
                incident.progress.filter(|_| has_trained && climb.is_none()).map(|mark| mark.span),
                "the weights were sound until here",
            )
            .trend(
                climb
                    .map(|(series, ..)| series)
                    .or(shift.map(|(series, _)| series))
                    .or_else(|| incident.series_of(Metric::Loss).next()),
            )
            .aim(
                Lever::LearningRate,
                Aim::Scale(if is_wild { 0.001 } else { 0.1 }, "the log cannot show which rate is stable"),
            )
            .switch(&[Lever::GradientClip]),
    )
}

fn figure(value: f64) -> String {
    if (0.01..1e6).contains(&value.abs()) { format!("{value:.2}") } else { format!("{value:.1e}") }
}

/// Weights that nothing updates cannot diverge.
fn is_only_inference(incident: &Incident<'_>) -> bool {
    let is_doing = |activity| incident.doing(activity).is_some();
    (is_doing(Activity::Inference) || is_doing(Activity::Generation) || incident.job.lacks(Lever::LearningRate))
        && !is_doing(Activity::Training)
        && incident.progress.is_none()
}
