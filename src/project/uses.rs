//! The values that a job reads, under the names that it reads them by.

use itertools::Itertools;

use super::allowance::Allowance;
use super::shell::UNKNOWN;
use super::values::{Held, Traced};
use crate::catalog::names;
use crate::facts::Lever;
use crate::facts::{Authority, Claim, Doubt, Origin, Param, Style, Value, normalise_name};

const EVALUATION_WORDS: [&str; 10] =
    ["eval", "evaluate", "evaluation", "val", "valid", "validate", "validation", "test", "testing", "predict"];

pub struct Uses {
    allowance: Allowance,
    claims: Vec<(Rank, Claim)>,
    /// The code that reads values now is for evaluation.
    pub is_evaluating: bool,
    /// The code only moves a config's values from one table to another, which is no use of them.
    pub is_copying: bool,
    pub rank: Rank,
}

/// The surest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Given,
    Recorded,
    /// A call that the catalog knows takes it, so what it is for is certain.
    Role,
    /// A library takes it by this name.
    Keyword,
    #[default]
    Read,
    /// It is in a config that was handed on whole.
    Passed,
}

pub fn names_evaluation(name: &str) -> bool {
    let name = normalise_name(name);
    let mut words = name.split(['.', '_']);
    words.clone().any(|word| EVALUATION_WORDS.contains(&word)) && !words.any(|word| word == "train")
}

impl Uses {
    pub fn new(allowance: Allowance) -> Self {
        Self { allowance, claims: Vec::new(), is_evaluating: false, is_copying: false, rank: Rank::default() }
    }

    pub fn of_name(&mut self, key: &str, held: &Held) {
        if !self.is_copying {
            self.add(self.rank, key, None, None, held);
        }
    }

    pub fn of_keyword(&mut self, key: &str, call: &str, role: Option<Lever>, held: &Held) {
        let rank = if role.is_some() { Rank::Role } else { Rank::Keyword };
        self.add(self.rank.min(rank), key, Some(call), role, held);
    }

    pub fn of_argument(&mut self, name: &str, given: &Traced) {
        self.add(self.rank, name, None, None, &given.clone().into());
    }

    /// Only sizes count: the rest of a config may be for a feature that is off.
    pub fn of_passed(&mut self, path: &str, held: &Held) {
        if names::takes_number(path.rsplit('.').next().unwrap_or(path)) {
            self.add(Rank::Passed, path, None, None, held);
        }
    }

    fn add(&mut self, rank: Rank, key: &str, call: Option<&str>, role: Option<Lever>, held: &Held) {
        const STEPS_OF_A_CLAIM: usize = 8;
        if let (Held::List(items), true) = (held, names::takes_modules(key)) {
            let names: Option<Vec<_>> = items.iter().map(Held::text).collect();
            return names.into_iter().for_each(|names| self.of_fact(key, Value::Text(names.join(","))));
        }
        let Some(traced) = held.traced() else { return };
        if !self.allowance.spend_steps(STEPS_OF_A_CLAIM) || !self.allowance.spend(8 * (key.len() + held.size())) {
            return;
        }
        // A value that was worked out on the way, such as a counter's, is no setting.
        if traced.name.is_empty() && traced.site.is_none() && call.is_none() {
            return;
        }
        let name = if traced.name.is_empty() { key } else { &traced.name };
        let (key, own) = (normalise_name(key), normalise_name(name));
        // The longer path tells more: `loaders.val.batch_size`, for `spec["batch_size"]`.
        let keys = if own.ends_with(&format!(".{key}")) { vec![own] } else { vec![key, own] };
        let is_evaluation = self.is_evaluating || keys.iter().any(|key| names_evaluation(key));
        let role = role.map(|role| if is_evaluation && role == Lever::BatchSize { Lever::EvalBatchSize } else { role });
        let is_variable = traced.style == Style::Env && !crate::parse::is_variable(name);
        // The launcher gave it a value, so no default holds, though which value is not known.
        let is_unknown = matches!(&traced.value, Value::Text(text) if text.strip_prefix(UNKNOWN) == Some(""));
        let value = if is_unknown { Value::Unset } else { traced.value.clone() };
        let origin = Origin {
            site: traced.site.clone(),
            route: traced.route.clone(),
            handover: traced.handover.clone(),
            doubt: traced.doubt.max(is_unknown.then_some(Doubt::Undecided)),
        };
        let claim = Claim {
            authority: match rank {
                Rank::Given => Authority::User,
                Rank::Recorded => Authority::RunRecord,
                Rank::Role | Rank::Keyword | Rank::Read => Authority::Source,
                Rank::Passed => Authority::Guess,
            },
            role,
            owner: call.map(str::to_owned),
            is_bare: traced.is_bare,
            form: is_variable.then(|| format!("{name}={{value}}")),
            origin: Some(origin),
            ..Claim::new(name, value, if is_variable { Style::Config } else { traced.style }, None)
        };
        for key in keys.into_iter().dedup() {
            for key in if is_evaluation { for_evaluation(key) } else { vec![key] } {
                self.claims.push((rank, Claim { key, ..claim.clone() }));
            }
        }
    }

    /// For something that the code does, and that has no name.
    pub fn of_fact(&mut self, key: &str, value: Value) {
        let traced = Traced { name: key.to_owned(), style: Style::Phrase, ..Traced::new(value, None) };
        self.add(self.rank, key, None, None, &traced.into());
    }

    pub fn count(&self) -> usize {
        self.claims.len()
    }

    pub fn since(&self, start: usize) -> impl Iterator<Item = &Claim> {
        self.claims[start..].iter().map(|(_, claim)| claim)
    }

    /// Drops the readings of a name since `start`, but for those that a call took and may have kept.
    pub fn forget_readings(&mut self, name: &str, start: usize) {
        if self.allowance.spend_steps(self.claims.len() - start) {
            self.claims.extract_if(start.., |(rank, claim)| *rank == Rank::Read && claim.name == name).for_each(drop);
        }
    }

    /// Puts the uses since `start` before the earlier ones: in a notebook, the last cell's word stands.
    pub fn put_first(&mut self, start: usize, before: usize) {
        if self.claims.len() > start && self.allowance.spend_steps(start - before) {
            self.claims[before..].rotate_left(start - before);
        }
    }

    pub fn into_claims(self) -> Vec<Claim> {
        let ranked = self.claims.into_iter().sorted_by_key(|(rank, _)| *rank).map(|(_, claim)| claim);
        let identity = |claim: &Claim| {
            let site = claim.site().map(|site| (site.file, site.range.start));
            (
                claim.key.clone(),
                claim.owner.clone(),
                claim.value.to_string(),
                site,
                claim.authority == Authority::RunRecord,
            )
        };
        ranked.unique_by(identity).collect()
    }
}

/// A batch that evaluation reads is the evaluation batch, whatever it is called.
fn for_evaluation(key: String) -> Vec<String> {
    let leaf = key.rsplit('.').next().unwrap_or_default();
    let bare = leaf.split('_').filter(|word| !EVALUATION_WORDS.contains(word)).join("_");
    let own = match [Lever::BatchSize, Lever::Environments].map(|lever| Param::from(lever).is_named(&bare)) {
        [true, _] => "eval_batch_size",
        [_, true] => "num_eval_envs",
        _ => return vec![key],
    };
    let is_marked = names_evaluation(&key) && key != own;
    [own.to_owned()].into_iter().chain(is_marked.then_some(key)).collect()
}
