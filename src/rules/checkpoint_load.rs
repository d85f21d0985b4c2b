use super::Rule;
use super::remedy::Remedies;
use super::signal::Fact::{Course, Holders, Kind, Place};
use super::signal::{Prior, Signal, announced, at, holds, in_frame};
use super::wording::request_phrase;
use crate::facts::Lever;
use crate::facts::{Activity, Sign};
use crate::job::{Doing, Incident};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::CheckpointLoad,
    page: include_str!("checkpoint_load.md"),
    applies: |it| {
        it.refusal().is_some()
            && (it.doing(Activity::CheckpointLoad).or(it.doing(Activity::CheckpointSave)).is_some()
                || it.shows(Sign::Resuming)
                || it.after_training().is_some())
    },
    prior: Prior::even(0),
    signals: SIGNALS,
    cured_by: &[Lever::MapLocation, Lever::CheckpointOffload],
    summary,
    condition: |it| {
        if is_saving(it) {
            "If it was saving the model"
        } else {
            "If the model was on the device before the checkpoint was read"
        }
    },
    settle: "Run the same job without resuming or saving: if it then fits, the checkpoint's copy is the cause.",
    resembles: &[Cause::ModelSize, Cause::OtherProcess],
    remedies,
};

const SIGNALS: &[Signal] = &[
    Place.favours(6, "in-the-checkpoints-code", |it| in_frame(handling(it), "the checkpoint's code")),
    Place.hints(5, "announced-a-checkpoint", |it| announced(handling(it))),
    Holders.favours(3, "filled-by-the-copy", |it| holds(handling(it).is_some() && it.fills_memory())),
    Course.hints(2, "resumed", |it| {
        at(it.sign(Sign::Resuming).filter(|_| it.under_way().is_none()), "the run before this one fitted")
    }),
    // A first load has no other copy beside it.
    Kind.favours(-3, "first-load", |it| {
        holds(it.doing(Activity::ModelLoad).is_some() && !it.shows(Sign::Resuming) && !is_saving(it))
    }),
    Kind.favours(-5, "ram", |it| holds(it.is_on_host())),
    Course.hints(5, "training-had-ended", |it| {
        at(it.after_training().filter(|_| it.evaluation().is_none()), "training had ended, so the batch fitted")
    }),
];

fn summary(it: &Incident<'_>) -> String {
    let verb = if is_saving(it) { "Saving" } else { "Loading" };
    format!("{verb} a checkpoint needs a second copy of the model: {}", request_phrase(it))
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    Remedies::default()
        .switch(&[if is_saving(it) { Lever::CheckpointOffload } else { Lever::MapLocation }])
        .act(
            "Free the device first",
            "# drop the old copy, or any state that is no longer needed, before this step",
            Effect::None,
        )
        .useless(&[Lever::BatchSize])
}

fn is_saving(it: &Incident<'_>) -> bool {
    it.doing(Activity::CheckpointSave).is_some()
        || (it.after_training().is_some() && it.doing(Activity::CheckpointLoad).is_none())
}

fn handling<'a>(it: &Incident<'a>) -> Option<Doing<'a>> {
    // Moving the loaded state onto the device looks like loading a model.
    let around_a_move = || {
        it.failed_in(Activity::ModelLoad).and(it.doing(Activity::CheckpointLoad).or(it.doing(Activity::CheckpointSave)))
    };
    it.failed_in(Activity::CheckpointSave).or_else(|| it.failed_in(Activity::CheckpointLoad)).or_else(around_a_move)
}
