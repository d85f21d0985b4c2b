use super::Rule;
use super::common::{has_simulator, is_dominant, request_phrase, shrink, weight_of_frames};
use super::verdict::{Growth, Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::Activity;
use crate::incident::{Hint, Incident};
use crate::report::Cause;

pub const RULE: Rule = Rule {
    cause: Cause::EvaluationMemory,
    page: include_str!("evaluation_memory.md"),
    settle: "Print torch.is_grad_enabled() and torch.cuda.memory_allocated() at each evaluation batch: True, or a rising figure, settles it.",
    resembles: &[Cause::BatchSize, Cause::MemoryGrowth],
    weigh,
};

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    incident.refusal()?;
    let is_other_work = [Activity::ModelLoad, Activity::CheckpointLoad, Activity::Backward, Activity::Buffer]
        .into_iter()
        .any(|activity| incident.failed_in(activity).is_some());
    let evaluation = incident.doing(Activity::Evaluation).filter(|_| !is_other_work);
    let gathering = incident.doing(Activity::Gathering);
    let inference = incident.doing(Activity::Inference).filter(|_| !is_other_work);
    let is_without_gradients = incident.shows(Hint::GradientsOff);
    let weight = match (evaluation, inference) {
        // Evaluating a policy steps the same simulator as training does.
        (Some(_), _) if has_simulator(incident) => Weight::Plausible,
        (Some(_), _) if gathering.is_some() => weight_of_frames(incident, false),
        // A script that only evaluates, and asks for much at once, has too large an input.
        (Some(_), _)
            if is_dominant(incident) && incident.doing(Activity::Training).is_none() && incident.progress.is_none() =>
        {
            Weight::Likely
        }
        (Some(evaluation), _) => weight_of_frames(incident, evaluation.is_announced).min(Weight::Strong),
        (None, Some(_))
            if !is_without_gradients
                && !is_dominant(incident)
                && incident.live_share().is_some_and(|share| share > 0.8) =>
        {
            Weight::Likely
        }
        _ => return None,
    };
    Some(
        Verdict::new(weight, format!("Evaluation runs out of memory: {}", request_phrase(incident)))
            .clue(evaluation.or(inference).map(|doing| doing.span), "evaluation")
            .clue(gathering.map(|doing| doing.span), "predictions pile up here")
            .when(gathering.is_some(), |verdict| verdict.switch(&[Lever::EvalOffload]))
            .when(!is_without_gradients, |verdict| verdict.switch(&[Lever::NoGrad]))
            .aim(Lever::EvalBatchSize, shrink(incident, Growth::Linear, None))
            .when(gathering.is_none(), |verdict| verdict.switch(&[Lever::EvalOffload])),
    )
}
