use super::Rule;
use super::remedy::{Growth, Remedies, Remedy};
use super::signal::Fact::{Course, Kind, Place, Probe};
use super::signal::{Prior, Signal, announced, at, holds, in_frame};
use super::sizing::{has_simulator, if_shown, shrink};
use super::wording::{holding, request_phrase};
use crate::catalog::Trait;
use crate::facts::Lever;
use crate::facts::{Activity, Pool, Sign};
use crate::job::Incident;
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::EvaluationMemory,
    page: include_str!("evaluation_memory.md"),
    applies: |it| it.refusal().is_some() && (it.evaluation().is_some() || it.infers() || it.is_a_new_call()),
    prior: Prior::even(0),
    signals: SIGNALS,
    cured_by: &[Lever::EvalBatchSize],
    summary,
    condition: |it| {
        if it.trains() {
            "If training fitted, and only evaluation fails"
        } else {
            "If it predicts with gradients on, or keeps every result"
        }
    },
    settle: "Print the memory in use at each evaluation batch, and whether gradients are on: a rising figure, or gradients, settles it.",
    resembles: &[Cause::BatchSize, Cause::MemoryGrowth],
    remedies,
};

const SIGNALS: &[Signal] = &[
    Place.favours(6, "evaluating", |it| in_frame(it.evaluation(), "evaluation")),
    Place.hints(5, "announced-evaluation", |it| announced(it.evaluation())),
    Course.hints(6, "called-from-a-new-place", |it| holds(it.is_a_new_call())),
    Course.favours(4, "training-had-fitted", |it| holds(it.evaluation().is_some() && it.trains())),
    Kind.favours(2, "gradients-may-be-on", |it| {
        holds(
            it.pool() == Pool::Caching
                && it.pass().is_some()
                && !it.shows(Sign::GradientsOff)
                && !it.is_request_large()
                && it.kind.application.is_none()
                && !it.has_trait(Trait::Server),
        )
    }),
    Probe.hints(6, "holder-keeps-each-batch", |it| {
        let pile = it.pile(0.3).filter(|pile| pile.value.passes > 1 || it.evaluation().is_some())?;
        at(pile.span, "it keeps what each batch gave")
    }),
    // Evaluating a policy steps the same simulator as training does.
    Kind.favours(-5, "same-simulator", |it| holds(has_simulator(it))),
    Kind.favours(-4, "ram-outside-a-pass", |it| {
        holds(it.is_on_host() && it.pass().is_none() && it.doing(Activity::Gathering).is_none())
    }),
];

fn summary(it: &Incident<'_>) -> String {
    format!(
        "Evaluation runs out of memory: {}",
        it.pile(0.3).map_or_else(|| request_phrase(it), |pile| holding(&pile.value))
    )
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    // Graphs of several passes are kept however small each pass is.
    if let Some(pile) = it.pile(0.3).filter(|pile| pile.value.passes > 1) {
        let remedies = Remedies::default().with(Remedy::StopGradients).with(Remedy::LetGo(&pile.value));
        return remedies.useless(&[Lever::EvalBatchSize, Lever::BatchSize]);
    }
    let is_gathering = it.doing(Activity::Gathering).is_some() && it.pass().is_none();
    Remedies::default()
        .when(is_gathering, |remedies| remedies.switch(&[Lever::ReducePredictions, Lever::EvalOffload]))
        .when(it.pass().is_none(), |remedies| remedies.switch(&[Lever::HostDevice]))
        .when(!it.shows(Sign::GradientsOff), |remedies| remedies.switch(&[Lever::NoGrad]))
        .aim(Lever::EvalBatchSize, shrink(it, Growth::Linear))
        .aim(
            Lever::BatchSize,
            if_shown(it, Lever::BatchSize, shrink(it, Growth::Linear))
                .filter(|_| it.count(Lever::EvalBatchSize).is_none()),
        )
        .switch(&[Lever::EvalOffload])
        .otherwise("Evaluate on less at a time", "# a smaller evaluation batch, or fewer samples", Effect::Slower)
}
