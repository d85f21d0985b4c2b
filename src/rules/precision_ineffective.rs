use super::Rule;
use super::verdict::{Verdict, Weight};
use crate::facts::{Bytes, Idleness, Quantity};
use crate::incident::{Incident, Subject};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::PrecisionIneffective,
    page: include_str!("precision_ineffective.md"),
    settle: "Inside the training process, print a layer output's dtype and torch.cuda.max_memory_allocated() after two steps, once in each precision, and give both logs to `oomdoc compare`.",
    resembles: &[Cause::GpuUnderused],
    weigh,
};

/// A smaller saving than this is within the noise of the allocator's rounding.
pub const LEAST_SAVING: f64 = 0.05;

pub const REASONS: [&str; 2] = [
    "Mixed precision halves only activations: weights, gradients and optimizer state stay in fp32, and half-precision copies come on top. Some operations stay in fp32 too.",
    "Measure with torch.cuda.max_memory_allocated() inside the training process. nvidia-smi also counts the allocator's cache and the CUDA context, and a second process reads zeros.",
];

const CHECK_THE_BUILD: &str =
    "python -c 'import torch; print(torch.version.cuda, torch.cuda.get_device_capability())'  # 7.0 or more";

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    match incident.subject {
        Subject::Idle(Idleness::MixedPrecisionOff) => {
            let summary = "Mixed precision was asked for, and the framework has turned it off or finds it useless here";
            Some(Verdict::new(Weight::Settled, summary).act(
                "Check the GPU and the build",
                CHECK_THE_BUILD,
                Effect::None,
            ))
        }
        Subject::Idle(Idleness::PeaksByPrecision) => saved_nothing(incident),
        _ => None,
    }
}

fn saved_nothing<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let full = incident.measure(Quantity::FullPrecisionPeak)?;
    let mixed = incident.measure(Quantity::MixedPrecisionPeak)?;
    let (in_full, in_mixed) = (Bytes(full.value), Bytes(mixed.value));
    let summary = format!("Mixed precision saved no memory: its peak is {in_mixed}, against {in_full} in fp32");
    let verdict = Verdict::new(Weight::Settled, summary).clue(full.span, "fp32").clue(mixed.span, "mixed");
    let verdict = REASONS.into_iter().fold(verdict, |verdict, reason| verdict.note(reason.to_owned()));
    (in_mixed > in_full.times(1.0 - LEAST_SAVING)).then_some(verdict)
}
