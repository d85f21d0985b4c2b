use super::Rule;
use super::common::{batch, is_dominant, is_training, is_under_way, request_phrase, weight_of_frames};
use super::verdict::{Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{Activity, Bytes};
use crate::incident::{Hint, Incident};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::OptimizerState,
    page: include_str!("optimizer_state.md"),
    settle: "Print torch.cuda.memory_allocated() after loading the model and again after the first backward pass; Adam then needs twice the weights on top.",
    resembles: &[Cause::BatchSize, Cause::ModelSize],
    weigh,
};

/// Weights, gradients and Adam's two moments, in fp32.
const BYTES_PER_TRAINED_WEIGHT: u64 = 16;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    incident.refusal()?;
    let step = incident.failed_in(Activity::OptimizerStep);
    let parameters = incident.parameters().filter(|_| !incident.has_adapter());
    let need = parameters.map(|count| Bytes(count.value.saturating_mul(BYTES_PER_TRAINED_WEIGHT)));
    let cannot_fit = !incident.is_model_spread()
        && incident.doing(Activity::Training).is_some()
        && need.zip(incident.capacity()).is_some_and(|(need, capacity)| need > capacity);
    let is_single = batch(incident).is_some_and(|batch| batch.value == 1);
    let weight = match step {
        // The state is made at the first step, so it has fitted since.
        Some(_) if is_under_way(incident) => Weight::Plausible,
        Some(step) => weight_of_frames(incident, step.is_announced),
        None if cannot_fit => Weight::Strong,
        None if is_single && incident.failed_in(Activity::Backward).is_some() && !is_dominant(incident) => {
            Weight::Likely
        }
        None if is_single && is_training(incident) => Weight::Possible,
        None => return None,
    };
    let is_temporary = incident.shows(Hint::MultiTensorUpdate);
    Some(
        Verdict::new(weight, format!("Gradients and optimizer state do not fit: {}", request_phrase(incident)))
            .clue(step.map(|step| step.span), "the optimizer's own code")
            .clue(
                parameters.map(|count| count.span),
                format!("with Adam in fp32 these need {}", need.unwrap_or_default()),
            )
            .note(
                need.filter(|_| cannot_fit)
                    .map(|need| format!("Training all these weights with Adam needs at least {need}.")),
            )
            .when(is_temporary, |verdict| verdict.switch(&[Lever::OptimizerTemporaries]))
            .switch(&[Lever::OptimizerOffload, Lever::LeanOptimizer, Lever::Sharding])
            .act("Train fewer weights", "# freeze layers, or use LoRA", Effect::Experiment)
            .when(step.is_some() || is_single, |verdict| verdict.useless(&[Lever::BatchSize])),
    )
}
