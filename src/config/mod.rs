//! Claims, resolved once into what the job's settings were. Needs no failure, and knows nothing of causes.
//!
//! Past this module no code compares a setting's name: it asks for a [`Param`], or for a name that the catalog or a
//! message gives.

mod knobs;
mod misnamed;
mod order;
mod precision;
mod readers;
mod setting;
mod technique;

use fnv::FnvHashMap;
use itertools::Itertools;

pub use knobs::{Offer, Program};
pub use misnamed::{meant_by, spell_out_opposites};
pub use order::Scope;
pub use precision::Precision;
pub use readers::{Reader, Readers};
pub use setting::Setting;

use crate::catalog::names::{self, Fit, Match};
use crate::facts::{Authority, Claim, Lever, Param, Route, Style, Value, carrier_name, normalise_name};

#[derive(Clone)]
pub struct Config<'a> {
    /// Those in scope that are no free text, the surest first. The other fields index it.
    claims: Vec<&'a Claim>,
    by_last_word: FnvHashMap<&'a str, Vec<usize>>,
    by_param: FnvHashMap<Param, Vec<usize>>,
    offers: Vec<Offer<'a>>,
}

pub fn resolve<'a>(claims: &'a [Claim], programs: &[Program<'a>], scope: &impl Scope) -> Config<'a> {
    let mut claims = order::surest_first(claims, scope);
    claims.retain(|claim| !names::is_free_text(&claim.key, &claim.value));
    let mut config =
        Config { claims, by_last_word: FnvHashMap::default(), by_param: FnvHashMap::default(), offers: Vec::new() };
    let mut matched: FnvHashMap<Param, Vec<(usize, Match)>> = FnvHashMap::default();
    for (index, claim) in config.claims.iter().enumerate() {
        config.by_last_word.entry(last_word(&claim.key)).or_default().push(index);
        for found in names::matches(&claim.key).into_iter().filter(|found| can_be(claim, found)) {
            matched.entry(found.param).or_default().push((index, found));
        }
    }
    for (param, found) in matched {
        let indices = match param {
            Param::Lever(lever) => config.with_its_other_names(lever, config.under_the_surest_name(&found)),
            _ => found.iter().map(|(index, _)| *index).dedup().collect(),
        };
        config.by_param.insert(param, indices);
    }
    config.offers = knobs::offers(&config, programs);
    config
}

fn last_word(key: &str) -> &str {
    key.rsplit(['_', '.']).next().unwrap_or_default()
}

/// Whether a claim whose name fits is that setting, by its value and by where it stands.
fn can_be(claim: &Claim, found: &Match) -> bool {
    let is_a_lone_word = !found.name.contains('_') && found.name != "lr";
    let is_in_a_sentence = claim.style == Style::Phrase && !claim.is_given() && claim.origin.is_none();
    let is_named = match found.fit {
        Fit::Whole if matches!(found.param, Param::Lever(_)) => !(is_a_lone_word && is_in_a_sentence),
        // Of a project's settings only those that the job reads are known, so a looser match is safe there.
        Fit::Suffixed => claim.origin.is_some(),
        Fit::Inside => misnamed::opposite_of(claim).is_none(),
        _ => true,
    };
    is_named && has_a_value_for(claim, found.param)
}

fn has_a_value_for(claim: &Claim, param: Param) -> bool {
    let is_recorded =
        matches!(claim.authority, Authority::RunRecord | Authority::Printed) && claim.style != Style::Flag;
    let is_a_sweep = matches!(param, Param::Lever(_)) && claim.style == Style::Override && claim.value.list().is_some();
    (is_a_sweep || param.value_type().takes(&claim.value))
        && !(is_recorded && param.is_unset(claim.leaf(), &claim.value))
}

impl<'a> Config<'a> {
    /// A job can have `batch_size` and `micro_batch_size`, and they are two settings.
    fn under_the_surest_name(&self, found: &[(usize, Match)]) -> Vec<usize> {
        let is_variant = |(index, found): &(usize, Match)| match found.fit {
            Fit::Prefixed => self.claims[*index].style != Style::Phrase,
            fit => fit != Fit::Whole,
        };
        let doubt = |one: &&(usize, Match)| {
            let claim = self.claims[one.0];
            // A line that surely ran is as telling as the log, and then the more exact name wins.
            let is_loose = claim.origin.is_some() && (claim.doubt().is_some() || claim.authority != Authority::Source);
            (
                is_variant(one),
                claim.authority != Authority::User,
                is_loose,
                claim.authority == Authority::Guess,
                one.1.place,
            )
        };
        let Some(best) = found.iter().min_by_key(doubt) else { return Vec::new() };
        let same = found.iter().filter(|one| one.1.name == best.1.name && is_variant(one) == is_variant(best));
        // What a library's call takes as this lever is it, whatever the log calls it.
        let taken = found.iter().filter(|one| self.claims[one.0].role.map(Param::from) == Some(one.1.param));
        let is_in_source = same.clone().any(|(index, _)| self.claims[*index].is_in_source());
        let taken = taken.filter(|one| !is_in_source && self.claims[one.0].value == self.claims[best.0].value);
        same.chain(taken).map(|(index, _)| *index).sorted().dedup().collect()
    }

    /// The source shows under which names of its own the job has a lever, and the log or the record may use those.
    fn with_its_other_names(&self, lever: Lever, mut indices: Vec<usize>) -> Vec<usize> {
        let Some(source) = self.at(&indices).into_iter().find(|claim| claim.is_in_source()) else { return indices };
        let names = self.names_of(source, lever);
        for name in &names {
            indices.extend(self.find(name, |claim| {
                let is_in_another_section = claim.key != *name && Param::from(lever).is_foreign(&claim.key);
                let is_it = claim.leaf() == name && !claim.is_in_source() && !is_in_another_section;
                is_it && has_a_value_for(claim, lever.into())
            }));
        }
        // The script's other options are not the lever, whatever they are called.
        let is_an_option = matches!(source.route(), Route::Argument(_)) && source.doubt().is_none();
        if source.role == Some(lever) && is_an_option && !names.is_empty() {
            indices.retain(|index| {
                let claim = self.claims[*index];
                let is_typed = matches!(claim.style, Style::Flag | Style::Parsed) && claim.authority != Authority::User;
                let is_own = names.iter().any(|name| claim.leaf() == name) || claim.name == source.name;
                !is_typed || is_own || claim.role.is_some()
            });
        }
        indices.into_iter().sorted().dedup().collect()
    }

    /// The names that one line's value goes by on its way, but for those of other settings.
    fn names_of(&self, source: &Claim, lever: Lever) -> Vec<String> {
        const SHORTEST_TELLING_NAME: usize = 4;
        let option = if let Route::Argument(option) = source.route() { option } else { &source.name };
        let is_same_line =
            |claim: &&&Claim| claim.is_in_source() && source.site().is_some() && claim.site() == source.site();
        let on_its_way = self.claims.iter().filter(is_same_line).map(|claim| claim.leaf().to_owned());
        let names_this_lever = |name: &str| {
            Param::from(lever).is_named(name)
                || (lever == Lever::EvalBatchSize && Param::from(Lever::BatchSize).is_named(name))
        };
        let names = [normalise_name(&carrier_name(option))].into_iter().chain(on_its_way).unique();
        names
            .filter(|name| {
                name.len() >= SHORTEST_TELLING_NAME && (names_this_lever(name) || !names::takes_number(name))
            })
            .collect()
    }

    /// The claims that pass `test`, of those that end in the same word as `key`.
    fn find(&self, key: &str, test: impl Fn(&Claim) -> bool) -> Vec<usize> {
        let near = self.by_last_word.get(last_word(key)).into_iter().flatten();
        near.copied().filter(|index| test(self.claims[*index])).collect()
    }

    fn at(&self, indices: &[usize]) -> Vec<&'a Claim> {
        indices.iter().map(|index| self.claims[*index]).collect()
    }

    /// The surest first.
    pub fn all(&self, param: impl Into<Param>) -> impl Iterator<Item = &'a Claim> + Clone + '_ {
        self.by_param.get(&param.into()).into_iter().flatten().map(|index| self.claims[*index])
    }

    pub fn get(&self, param: impl Into<Param>) -> Option<&'a Claim> {
        self.all(param).find(|claim| claim.value != Value::Unset)
    }

    /// The same, if it is the user's own word.
    pub fn given(&self, param: impl Into<Param>) -> Option<&'a Claim> {
        self.get(param).filter(|claim| claim.is_given())
    }

    pub fn count(&self, param: impl Into<Param>) -> Option<u64> {
        self.get(param)?.value.count()
    }

    /// Every claim of a count, whatever it is for.
    pub fn counts(&self) -> impl Iterator<Item = &'a Claim> + '_ {
        self.claims.iter().copied().filter(|claim| claim.style != Style::Phrase && claim.value.count().is_some())
    }

    /// The surest claim of each name that is not turned off.
    pub fn in_force(&self) -> impl Iterator<Item = &'a Claim> + '_ {
        let set = self.claims.iter().copied().filter(|claim| !matches!(claim.value, Value::Unset | Value::Bool(false)));
        set.unique_by(|claim| claim.leaf())
    }

    /// The setting of a name that the catalog or a message gives.
    pub fn named(&self, name: &str) -> Option<Setting<'a>> {
        let key = normalise_name(name);
        let is_it = |claim: &Claim| (claim.key == key || claim.leaf() == key) && claim.value != Value::Unset;
        self.find(&key, is_it).first().map(|index| self.around(self.claims[*index]))
    }

    /// The setting that a claim is about.
    pub fn around(&self, claim: &Claim) -> Setting<'a> {
        Setting::of(&self.at(&self.find(&claim.key, |other| other.key == claim.key)))
    }

    /// Whether the job's command has `name=value` words, as Hydra takes them.
    pub fn takes_overrides(&self) -> bool {
        self.claims.iter().any(|claim| claim.style == Style::Override)
    }
}
