//! One file for each cause: it weighs an incident's facts, gives the evidence, and names the levers that help
//! and those that do not. A rule never sees raw text or the spelling of a flag.

mod allocator_limit;
mod batch_size;
mod checkpoint_load;
mod common;
mod dataloader_workers;
mod divergence;
mod evaluation_memory;
mod fp16_overflow;
mod fragmentation;
mod giant_tensor;
mod gpu_underused;
mod host_memory;
mod input_size;
mod invalid_values;
mod kv_cache;
mod library_workspace;
mod memory_growth;
mod model_size;
mod optimizer_state;
mod other_process;
mod precision_ineffective;
mod replay_buffer;
mod sampling_parameters;
mod shared_memory;
mod verdict;

pub use common::ASSUMED_MEMORY;
pub use precision_ineffective::{LEAST_SAVING, REASONS as MIXED_PRECISION_REASONS};
pub use verdict::{Aim, Clue, Fit, Growth, Remedy, Verdict};

use crate::incident::Incident;
use crate::report::{Cause, Confidence};
use verdict::Weight;

pub struct Rule {
    pub cause: Cause,
    /// What `oomdoc explain` shows. Its first line is the title.
    pub page: &'static str,
    /// What to record or pass, to settle whether this is the cause.
    pub settle: &'static str,
    /// The causes to name as alternatives when no other rule speaks up.
    pub resembles: &'static [Cause],
    weigh: for<'a> fn(&Incident<'a>) -> Option<Verdict<'a>>,
}

/// Between equal weights the earlier rule wins, so figures come before frames, and frames before priors.
pub static RULES: &[Rule] = &[
    shared_memory::RULE,
    dataloader_workers::RULE,
    replay_buffer::RULE,
    other_process::RULE,
    allocator_limit::RULE,
    kv_cache::RULE,
    fragmentation::RULE,
    library_workspace::RULE,
    checkpoint_load::RULE,
    model_size::RULE,
    optimizer_state::RULE,
    memory_growth::RULE,
    evaluation_memory::RULE,
    input_size::RULE,
    giant_tensor::RULE,
    batch_size::RULE,
    host_memory::RULE,
    fp16_overflow::RULE,
    sampling_parameters::RULE,
    divergence::RULE,
    invalid_values::RULE,
    gpu_underused::RULE,
    precision_ineffective::RULE,
];

const MAX_ALTERNATIVES: usize = 3;

pub struct Diagnosis<'a> {
    pub rule: &'static Rule,
    pub verdict: Verdict<'a>,
    pub confidence: Confidence,
    pub alternatives: Vec<Cause>,
    /// The next likeliest cause, where it is close enough for its fix to be worth a try.
    pub rival: Option<(Cause, Verdict<'a>)>,
}

pub fn diagnose<'a>(incident: &Incident<'a>) -> Option<Diagnosis<'a>> {
    let mut verdicts: Vec<_> = RULES.iter().filter_map(|rule| Some((rule, (rule.weigh)(incident)?))).collect();
    verdicts.sort_by_key(|(_, verdict)| std::cmp::Reverse(verdict.weight));
    let mut verdicts = verdicts.into_iter().peekable();
    let (rule, verdict) = verdicts.next()?;
    let rival = verdicts.peek().map(|(_, verdict)| verdict.weight);
    let confidence = match verdict.weight {
        Weight::Settled if rival.is_none_or(|rival| rival < Weight::Strong) => Confidence::High,
        Weight::Settled | Weight::Strong | Weight::Likely => Confidence::Medium,
        Weight::Plausible | Weight::Possible => Confidence::Low,
    };
    let others: Vec<_> = verdicts.filter(|_| confidence < Confidence::High).take(MAX_ALTERNATIVES).collect();
    let alternatives = match &others[..] {
        [] if confidence < Confidence::High => rule.resembles.to_vec(),
        others => others.iter().map(|(rule, _)| rule.cause).collect(),
    };
    let rival = others.into_iter().find(|(_, other)| other.weight >= Weight::Plausible && !other.remedies.is_empty());
    Some(Diagnosis {
        rule,
        verdict,
        confidence,
        alternatives,
        rival: rival.map(|(rule, verdict)| (rule.cause, verdict)),
    })
}

impl Rule {
    pub fn title(&self) -> &'static str {
        self.page.lines().next().unwrap_or_default().trim_start_matches("# ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cause_has_one_rule_with_a_whole_page() {
        let causes: std::collections::HashSet<_> = RULES.iter().map(|rule| rule.cause).collect();
        assert_eq!((causes.len(), RULES.len()), (23, 23));
        for rule in RULES {
            let headings: Vec<_> = rule.page.lines().filter_map(|line| line.strip_prefix("## ")).collect();
            assert_eq!(
                headings,
                ["What the log shows", "Why it happens", "What to change", "When this diagnosis is wrong"],
                "{}",
                rule.cause
            );
        }
    }
}
