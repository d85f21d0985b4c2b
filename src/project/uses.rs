//! The values that a job reads, under the names that it reads them by.

use itertools::Itertools;

use super::allowance::Allowance;
use super::values::{Held, Traced};
use crate::catalog::Lever;
use crate::facts::{Origin, Setting, Style, Value, normalise_name};

const EVALUATION_WORDS: [&str; 10] =
    ["eval", "evaluate", "evaluation", "val", "valid", "validate", "validation", "test", "testing", "predict"];

pub struct Uses {
    allowance: Allowance,
    settings: Vec<(Rank, Setting)>,
    /// The code that reads values now is for evaluation.
    pub is_evaluating: bool,
    pub rank: Rank,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Rank {
    Given,
    Recorded,
    /// A library takes it by this name, so what it is for is certain.
    Keyword,
    #[default]
    Read,
    /// It is in a config that was handed on whole.
    Passed,
}

impl Rank {
    fn doubt(self) -> u8 {
        match self {
            Self::Given => 0,
            Self::Recorded => 1,
            Self::Keyword => 2,
            Self::Read => 3,
            Self::Passed => 4,
        }
    }
}

pub fn names_evaluation(name: &str) -> bool {
    let name = normalise_name(name);
    let mut words = name.split(['.', '_']);
    words.clone().any(|word| EVALUATION_WORDS.contains(&word)) && !words.any(|word| word == "train")
}

impl Uses {
    pub fn new(allowance: Allowance) -> Self {
        Self { allowance, settings: Vec::new(), is_evaluating: false, rank: Rank::default() }
    }

    pub fn of_name(&mut self, key: &str, held: &Held) {
        self.add(self.rank, key, None, held);
    }

    pub fn of_keyword(&mut self, key: &str, call: &str, held: &Held) {
        self.add(std::cmp::min_by_key(self.rank, Rank::Keyword, |rank| rank.doubt()), key, Some(call), held);
    }

    pub fn of_argument(&mut self, name: &str, given: &Traced) {
        self.add(self.rank, name, None, &given.clone().into());
    }

    /// Only sizes count: the rest of a config may be for a feature that is off.
    pub fn of_passed(&mut self, path: &str, held: &Held) {
        if Lever::takes_number(path.rsplit('.').next().unwrap_or(path)) {
            self.add(Rank::Passed, path, None, held);
        }
    }

    fn add(&mut self, rank: Rank, key: &str, call: Option<&str>, held: &Held) {
        // The rules go through the settings many times, so each is dear.
        const STEPS_OF_A_SETTING: usize = 24;
        let Some(traced) = held.traced() else { return };
        if !self.allowance.spend_steps(STEPS_OF_A_SETTING) || !self.allowance.spend(8 * (key.len() + held.size())) {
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
        for key in keys.into_iter().dedup().flat_map(|key| if is_evaluation { for_evaluation(key) } else { vec![key] })
        {
            let origin = Origin {
                site: traced.site.clone(),
                route: traced.route.clone(),
                is_recorded: rank == Rank::Recorded,
                is_passed: rank == Rank::Passed,
                doubt: traced.doubt,
            };
            let is_variable = traced.style == Style::Env && !crate::parse::is_variable(name);
            let setting = Setting {
                key,
                owner: call.map(str::to_owned),
                form: is_variable.then(|| format!("{name}={{value}}")),
                from_user: rank == Rank::Given,
                origin: Some(origin),
                ..Setting::new(name, traced.value.clone(), if is_variable { Style::Config } else { traced.style }, None)
            };
            self.settings.push((rank, setting));
        }
    }

    /// For something that the code does, and that has no name.
    pub fn of_fact(&mut self, key: &str, value: Value) {
        self.add(
            self.rank,
            key,
            None,
            &Traced { name: key.to_owned(), style: Style::Phrase, ..Traced::new(value, None) }.into(),
        );
    }

    pub fn count(&self) -> usize {
        self.settings.len()
    }

    pub fn since(&self, start: usize) -> impl Iterator<Item = &Setting> {
        self.settings[start..].iter().map(|(_, setting)| setting)
    }

    /// Puts the uses since `start` before the earlier ones: in a notebook, the last cell's word stands.
    pub fn put_first(&mut self, start: usize, before: usize) {
        if self.settings.len() > start && self.allowance.spend_steps(start - before) {
            self.settings[before..].rotate_left(start - before);
        }
    }

    pub fn into_settings(self) -> Vec<Setting> {
        let ranked = self.settings.into_iter().sorted_by_key(|(rank, _)| rank.doubt()).map(|(_, setting)| setting);
        let identity = |setting: &Setting| {
            let site = setting
                .origin
                .as_ref()
                .and_then(|origin| origin.site.as_ref())
                .map(|site| (site.file, site.range.start));
            (setting.key.clone(), setting.owner.clone(), setting.value.to_string(), site)
        };
        ranked.unique_by(identity).collect()
    }
}

/// A batch that evaluation reads is the evaluation batch, whatever it is called.
fn for_evaluation(key: String) -> Vec<String> {
    let leaf = key.rsplit('.').next().unwrap_or_default();
    let bare = leaf.split('_').filter(|word| !EVALUATION_WORDS.contains(word)).join("_");
    let own = match [Lever::BatchSize, Lever::Environments].map(|lever| lever.common_names().contains(&bare.as_str())) {
        [true, _] => "eval_batch_size",
        [_, true] => "num_eval_envs",
        _ => return vec![key],
    };
    let is_marked = names_evaluation(&key) && key != own;
    [own.to_owned()].into_iter().chain(is_marked.then_some(key)).collect()
}
