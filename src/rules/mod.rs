//! One file for each cause: the signals that tell for and against it, its summary, and its remedies.
//! A rule never sees raw text, a framework's name or the spelling of a flag.

mod allocator_limit;
mod batch_size;
mod checkpoint_load;
pub mod circumstances;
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
pub mod question;
#[cfg(any(feature = "stages", all(test, feature = "cli")))]
pub mod record;
mod remedy;
mod replay_buffer;
mod sampling_parameters;
mod shared_memory;
mod signal;
mod sizing;
mod weighing;
mod wording;

pub use kv_cache::LEAST_USEFUL_CONTEXT;
#[cfg(feature = "cli")]
pub use precision_ineffective::{LEAST_SAVING, REASONS as MIXED_PRECISION_REASONS};
pub use remedy::{Aim, Fit, Growth, Remedies, Remedy};
pub use signal::Evidence;
pub use sizing::{ASSUMED_MEMORY, HIGHEST_SHARE};
pub use weighing::{Diagnosis, Weighing, diagnose};

use itertools::Itertools;

use crate::facts::{Lever, Work};
use crate::job::Incident;
use crate::report::Cause;
use signal::{Prior, Signal};

pub struct Rule {
    pub cause: Cause,
    /// What `oomdoc explain` shows. Its first line is the title.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only `oomdoc explain` shows it"))]
    pub page: &'static str,
    /// Whether such a failure can have this cause at all.
    applies: fn(&Incident<'_>) -> bool,
    prior: Prior,
    pub signals: &'static [Signal],
    /// The levers whose moving in vain tells against it.
    cured_by: &'static [Lever],
    summary: fn(&Incident<'_>) -> String,
    /// What its owner can see to be so, if this is the cause. It heads the cause's branch.
    pub condition: fn(&Incident<'_>) -> &'static str,
    /// What to record or pass, to settle whether this is the cause.
    pub settle: &'static str,
    /// The causes to name as alternatives when no other has any weight.
    resembles: &'static [Cause],
    pub remedies: for<'a> fn(&Incident<'a>) -> Remedies<'a>,
}

/// Their order means nothing.
pub static RULES: &[Rule] = &[
    allocator_limit::RULE,
    batch_size::RULE,
    checkpoint_load::RULE,
    dataloader_workers::RULE,
    divergence::RULE,
    evaluation_memory::RULE,
    fp16_overflow::RULE,
    fragmentation::RULE,
    giant_tensor::RULE,
    gpu_underused::RULE,
    host_memory::RULE,
    input_size::RULE,
    invalid_values::RULE,
    kv_cache::RULE,
    library_workspace::RULE,
    memory_growth::RULE,
    model_size::RULE,
    optimizer_state::RULE,
    other_process::RULE,
    precision_ineffective::RULE,
    replay_buffer::RULE,
    sampling_parameters::RULE,
    shared_memory::RULE,
];

impl Rule {
    /// The work in which it is most usual, if there is one.
    pub fn usual_work(&self) -> Option<Work> {
        let most = Work::ALL.into_iter().max_set_by_key(|work| self.prior.of(Some(*work)));
        most.first().copied().filter(|_| most.len() < Work::ALL.len())
    }

    #[cfg(feature = "cli")]
    pub fn title(&self) -> &'static str {
        self.page.lines().next().unwrap_or_default().trim_start_matches("# ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_rule_has_two_signals_of_one_name() {
        for rule in RULES {
            assert!(rule.signals.iter().map(|signal| signal.id).all_unique(), "{}", rule.cause);
        }
    }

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
