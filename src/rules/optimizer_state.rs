use super::Rule;
use super::remedy::{Aim, Remedies};
use super::signal::Fact::{Budget, Course, Holders, Place, Probe, Setting};
use super::signal::{Prior, Signal, at, excludes, holds, proves};
use super::wording::request_phrase;
use crate::facts::Lever;
use crate::facts::{Activity, Sign};
use crate::job::Incident;
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::OptimizerState,
    page: include_str!("optimizer_state.md"),
    applies: |it| it.refusal().is_some() && it.may_train(),
    prior: Prior { training: 1, inference: 0, serving: 0, arrays: 0, unknown: 0 },
    signals: SIGNALS,
    cured_by: &[Lever::Adapters, Lever::LeanOptimizer, Lever::OptimizerOffload],
    summary,
    condition: |_| "If it trains all the weights of a large model",
    settle: "Print the memory in use after loading the model and again after the first backward pass; Adam then needs twice the weights on top.",
    resembles: &[Cause::BatchSize, Cause::ModelSize],
    remedies,
};

const SIGNALS: &[Signal] = &[
    Place.favours(6, "in-the-update", |it| at(it.failed_in(Activity::OptimizerStep)?.span, "the optimizer's own code")),
    Holders.favours(3, "filled-by-the-update", |it| {
        holds(it.failed_in(Activity::OptimizerStep).is_some() && it.fills_memory())
    }),
    Place.hints(6, "building-the-train-state", |it| {
        at(
            it.sign(Sign::TrainState).filter(|_| it.failed_in(Activity::ModelLoad).is_some()),
            "the weights and their state are built together",
        )
    }),
    Budget.favours(6, "state-exceeds-the-device", |it| {
        let state = it.oversized_state()?;
        at(state.span, format!("to train this takes {} before any batch", state.value))
    }),
    Setting.favours(5, "every-weight-at-a-batch-of-one", |it| {
        holds(
            it.trains()
                && it.single_sample().is_some()
                && !it.has_adapter()
                && !it.is_a_feature_map()
                && it.failed_in(Activity::Forward).is_none(),
        )
    }),
    proves("measured-state-exceeds-the-memory", |it| {
        let measured = it.measured.filter(|own| own.gradients > own.weights.times(0.25))?;
        let room = measured.room.filter(|room| measured.state() > room.times(0.85) && measured.weights < *room)?;
        at(
            measured.span,
            format!("with gradients and optimizer state the weights take {}, of {room}", measured.state()),
        )
    }),
    Probe.favours(-6, "traced-pile", |it| holds(it.pile(0.5).is_some_and(|pile| pile.value.piling.is_some()))),
    excludes("measured-small-state", |it| {
        holds(it.measured.is_some_and(|own| own.gradients.0 > 0 && own.share(own.state()) < 0.4))
    }),
    // The state is made at the first step, so it has fitted since.
    excludes("traced-updates-fitted", |it| holds(it.has_traced_updates() && it.pile(0.3).is_some())),
    Course.favours(-6, "under-way", |it| holds(it.under_way().or(it.outlier()).is_some())),
];

fn summary(it: &Incident<'_>) -> String {
    format!("Gradients and optimizer state do not fit: {}", request_phrase(it))
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    Remedies::default()
        .when(it.shows(Sign::MultiTensorUpdate), |remedies| remedies.switch(&[Lever::OptimizerTemporaries]))
        .switch(&[Lever::OptimizerOffload])
        .aim(Lever::TensorParallel, Aim::Scale(2.0, "each device then holds half of the state"))
        .when(!it.has_adapter(), |remedies| remedies.switch(&[Lever::Adapters]))
        .switch(&[Lever::LeanOptimizer, Lever::Sharding])
        .act("Train fewer weights", "# freeze layers, or use LoRA", Effect::Experiment)
        .when(it.failed_in(Activity::OptimizerStep).is_some() || it.single_sample().is_some(), |remedies| {
            remedies.useless(&[Lever::BatchSize])
        })
}
