use super::Rule;
use super::remedy::{Aim, Remedies};
use super::signal::Fact::{Course, Message, Place, Probe, Setting};
use super::signal::{Prior, Signal, at, excludes, holds, proves};
use super::wording::figure;
use crate::config::Precision;
use crate::facts::{BadValue, Lever, Located, Metric, Sign, Span, Work};
use crate::job::{FirstBad, Incident};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::Divergence,
    page: include_str!("divergence.md"),
    applies: |it| {
        it.bad_value().is_some_and(|value| !matches!(value, BadValue::HalfCast | BadValue::Pixels | BadValue::Latents))
    },
    prior: Prior { training: 3, inference: 0, serving: 0, arrays: 1, unknown: 2 },
    signals: SIGNALS,
    cured_by: &[Lever::LearningRate, Lever::TimeStep],
    summary,
    condition: |it| match it.work() {
        Some(Work::Arrays) => "If its values grew before the NaN",
        Some(Work::Training) => "If the loss climbed first",
        _ => "If it trains, and the loss climbed first",
    },
    settle: "Log the loss and the size of the gradient at every step: if they climb before the NaN, it is divergence; if NaN comes at once, look at the batch of that step.",
    resembles: &[Cause::InvalidValues, Cause::Fp16Overflow],
    remedies,
};

const SIGNALS: &[Signal] = &[
    // Weights that nothing updates cannot diverge.
    excludes("nothing-is-trained", |it| {
        holds(it.infers() || it.job.lacks(Lever::LearningRate) && it.bad_value() != Some(BadValue::Unstable))
    }),
    Course.favours(-6, "first-step", |it| holds(it.first_step().is_some())),
    proves("figures-climbed", |it| {
        // With no update, or in pure fp16, a climb is not the rate's doing.
        let is_by_updates = it.skipped_steps().is_none() && it.bad_value() != Some(BadValue::Climbed);
        at(it.climb().filter(|_| is_by_updates)?.to.span, "far too high")
    }),
    Course.favours(1, "was-sound-before", |it| at(it.climb()?.from.span, "before")),
    proves("figures-exploded", |it| holds(it.reports(BadValue::Exploded).is_some())),
    Probe.hints(6, "updates-broke-the-weights", |it| {
        // An update in fp16 breaks them at any rate.
        let is_half = it.measured_precision().is_some_and(|own| own.value == Precision::Fp16);
        at(it.first_bad_in(&[FirstBad::TrainedWeights]).filter(|_| !is_half), "the inputs show no NaN")
    }),
    Probe.favours(-6, "no-optimizer-was-found", |it| {
        holds(it.inspection.is_some_and(|own| own.dtype.is_some() && !own.has_optimizer))
    }),
    Course.favours(6, "policy-leapt", |it| at(policy_shift(it)?.1.span, "far too high")),
    Setting.favours(6, "wild-rate", |it| at(wild_rate(it), "far above any usual rate")),
    Message.hints(5, "simulation-unstable", |it| holds(it.bad_value() == Some(BadValue::Unstable))),
    Course.hints(4, "loss-is-infinite", |it| {
        at(
            it.series_of(Metric::Loss)
                .filter_map(|series| series.lasting_nan())
                .find(|loss| loss.value.is_infinite())?
                .span,
            "infinite, which NaN data would not give",
        )
    }),
    // Weights that gave a sound loss for this long were sound, and an update broke them.
    Course.favours(2, "worked-for-a-while", |it| {
        let has_history = it.series_of(Metric::Loss).any(|loss| loss.sound_points().len() >= 10);
        let far = it.after_steps(10).or(it.progress.filter(|mark| mark.epoch >= Some(2)).map(|mark| mark.span));
        at(
            far.filter(|_| {
                (has_history || it.precision().is_some()) && it.climb().is_none() && it.abrupt_nan().is_none()
            }),
            "it got this far",
        )
    }),
    Place.hints(2, "predictions-are-nan", |it| {
        at(it.sign(Sign::Matcher), "the first to notice that the predictions are NaN")
    }),
    Course.favours(-6, "no-update-is-made", |it| holds(it.skipped_steps().is_some())),
    // Tokens are sampled from a model that has been trained already.
    Message.favours(-3, "sampling-tokens", |it| {
        holds(it.bad_value() == Some(BadValue::Probabilities) && !it.trains() && !it.is_on_cpu())
    }),
];

fn summary(it: &Incident<'_>) -> String {
    match (it.climb(), policy_shift(it)) {
        _ if it.bad_value() == Some(BadValue::Unstable) => {
            "The simulation became unstable, and its state is NaN".to_owned()
        }
        (Some(rise), _) => format!(
            "Training diverged: {} climbed from {} to {}",
            rise.series.name,
            figure(rise.from.value),
            figure(rise.to.value)
        ),
        (None, Some((name, last))) => format!("Training diverged: {name} reached {}", figure(last.value)),
        (None, None) => "Training probably diverged: an update made the weights NaN".to_owned(),
    }
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let remedies = Remedies::default();
    if it.bad_value() == Some(BadValue::Unstable) || it.work() == Some(Work::Arrays) {
        return remedies.aim(Lever::TimeStep, Aim::Scale(0.5, "the log cannot show which step is stable")).act(
            "Take smaller steps",
            "# a shorter time step or a tighter tolerance; and check the initial and boundary values",
            Effect::Numerics,
        );
    }
    remedies
        .aim(
            Lever::LearningRate,
            Aim::Scale(if wild_rate(it).is_some() { 0.001 } else { 0.1 }, "the log cannot show which rate is stable"),
        )
        .switch(&[Lever::GradientClip, Lever::StableLoss, Lever::Normalise])
        .otherwise(
            "Take smaller updates",
            "# look for a rate or a clipping norm among the program's options",
            Effect::Experiment,
        )
}

fn wild_rate(it: &Incident<'_>) -> Option<Span> {
    /// No optimizer's usual rate is this high.
    const WILD: f64 = 0.5;
    it.value(Lever::LearningRate).filter(|rate| rate.value >= WILD).map(|rate| rate.span)
}

fn policy_shift<'a>(it: &Incident<'a>) -> Option<(&'a str, Located<f64>)> {
    it.series_of(Metric::PolicyShift).find_map(|series| {
        let last = series.points.last().filter(|last| last.value > 1.0)?;
        Some((series.name, Located::new(last.value, last.span)))
    })
}
