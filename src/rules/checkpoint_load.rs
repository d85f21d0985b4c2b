use super::Rule;
use super::common::{is_resuming, request_phrase, weight_of_frames};
use super::verdict::{Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::Activity;
use crate::incident::Incident;
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::CheckpointLoad,
    page: include_str!("checkpoint_load.md"),
    settle: "Run the same job without resuming or saving: if it then fits, the checkpoint's copy is the cause.",
    resembles: &[Cause::ModelSize, Cause::OtherProcess],
    weigh,
};

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    incident.refusal()?;
    let saving = incident.failed_in(Activity::CheckpointSave);
    let doing = saving.or_else(|| incident.failed_in(Activity::CheckpointLoad)).or_else(|| {
        // Moving the loaded state onto the device looks like loading a model.
        incident.doing(Activity::CheckpointLoad).filter(|_| incident.failed_in(Activity::ModelLoad).is_some())
    })?;
    // A first load has no other copy beside it.
    let is_first_load =
        (incident.doing(Activity::ModelLoad).is_some() && !is_resuming(incident)) || incident.is_on_host();
    let weight = weight_of_frames(incident, doing.is_announced).min(if is_first_load {
        Weight::Likely
    } else {
        Weight::Settled
    });
    let verb = if saving.is_some() { "Saving" } else { "Loading" };
    Some(
        Verdict::new(
            weight,
            format!("{verb} a checkpoint needs a second copy of the model: {}", request_phrase(incident)),
        )
        .clue(doing.span, "the checkpoint's code")
        .when(!incident.is_on_host(), |verdict| {
            verdict.switch(&[if saving.is_some() { Lever::CheckpointOffload } else { Lever::MapLocation }])
        })
        .act("Free the device first", "# drop the optimizer's state or the old copy before this call", Effect::None)
        .useless(&[Lever::BatchSize]),
    )
}
