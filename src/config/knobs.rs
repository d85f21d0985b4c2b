//! Each knob of the job's programs, with the claims that are about it.

use itertools::Itertools;

use super::{Config, Setting, has_a_value_for};
use crate::catalog::{Catalog, Framework, Knob, Layer, release};
use crate::facts::{Claim, Lever, Param, Style, Value, normalise_name};

#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub framework: &'a Framework,
    pub version: Option<&'a str>,
}

/// A knob that this job's programs have, in their versions.
#[derive(Clone)]
pub struct Offer<'a> {
    pub framework: &'a Framework,
    pub knob: &'a Knob,
    /// The job's command gives it as a flag.
    pub is_typed: bool,
    is_version_known: bool,
    claims: Vec<usize>,
}

pub(super) fn offers<'a>(config: &Config<'a>, programs: &[Program<'a>]) -> Vec<Offer<'a>> {
    let generic = Catalog::generic().iter().map(|framework| Program { framework, version: None });
    let mut offers = Vec::new();
    for Program { framework, version } in programs.iter().copied().chain(generic) {
        let knobs = framework.knobs().filter(|knob| knob.exists_in(version));
        let own: Vec<_> = knobs.map(|knob| offer(config, framework, knob, version.is_some())).collect();
        // A flag that only later versions have shows that this is one.
        let least = own.iter().filter(|offer| offer.is_typed).filter_map(|offer| offer.knob.since.as_deref());
        let least = least.map(release).max();
        let is_gone =
            |offer: &Offer<'_>| offer.knob.before.as_deref().is_some_and(|before| Some(release(before)) <= least);
        offers.extend(own.into_iter().filter(|offer| !is_gone(offer)));
    }
    offers
}

fn offer<'a>(config: &Config<'a>, framework: &'a Framework, knob: &'a Knob, is_version_known: bool) -> Offer<'a> {
    let param = Param::from(knob.lever);
    let (name, alias_keys) = knob.keys();
    let suits = |claim: &Claim| has_a_value_for(claim, param) && (claim.key == *name || !param.is_foreign(&claim.key));
    let mut claims = config.find(name, |claim| suits(claim) && is_knob(claim, knob, name));
    for (alias, key) in knob.aliases.iter().zip(alias_keys) {
        let is_alias = |claim: &Claim| match alias.starts_with('-') {
            // `-b` and `-B` are two options.
            true => claim.name == *alias,
            false => !knob.qualified && is_named(claim, key),
        };
        claims.extend(config.find(key, |claim| suits(claim) && is_alias(claim)));
    }
    claims.sort_unstable();
    claims.extend(config.line_that_gave(knob.lever, &claims));
    claims.sort_unstable();
    claims.dedup();
    let is_spelled_so = |claim: &Claim| claim.key == *name || knob.aliases.contains(&claim.name);
    let is_typed = config.at(&claims).iter().any(|claim| claim.style == Style::Flag && is_spelled_so(claim));
    Offer { framework, knob, is_typed, is_version_known, claims: config.with_its_other_names(knob.lever, claims) }
}

impl<'a> Config<'a> {
    /// A lever as this job has it, by the knobs that `applies` lets through. `None` if nothing knows of it here.
    pub fn setting(&self, lever: Lever, applies: impl Fn(&Offer<'a>) -> bool) -> Option<Setting<'a>> {
        let offers: Vec<_> = self.offers.iter().filter(|offer| offer.knob.lever == lever && applies(offer)).collect();
        let common = self.by_param.get(&lever.into()).map_or(&[][..], Vec::as_slice);
        // With `--set`, a lever's common name beats a program's own.
        let is_told = |index: &usize| self.claims[*index].is_given() && self.claims[*index].style == Style::Phrase;
        let with_told = |own: &[usize]| {
            common.iter().copied().filter(is_told).chain(own.iter().copied()).sorted().dedup().collect_vec()
        };
        let Some(first) = offers.first() else {
            return (!common.is_empty()).then(|| Setting::of(&self.at(common)));
        };
        // Where a framework has several settings of one name, a bare one in the log could be any of them.
        if first.knob.qualified && first.knob.name.contains('.') {
            return Some(self.of_knob(first, &with_told(&first.claims), !first.claims.is_empty()));
        }
        // A runtime's `batch_size` is any script's word, and the script may have a more exact one beside it.
        let is_outdone = |offer: &Offer<'a>| {
            let is_plain = matches!(offer.framework.layer, Layer::Runtime | Layer::Fallback);
            let has_a_line = self.at(common).iter().any(|claim| claim.is_in_source());
            let is_taken = self.at(&offer.claims).iter().any(|claim| claim.role.is_some());
            is_plain && has_a_line && !is_taken && !offer.claims.iter().any(|index| common.binary_search(index).is_ok())
        };
        Some(match offers.iter().find(|offer| !offer.claims.is_empty() && !is_outdone(offer)) {
            Some(own) if own.framework.id == first.framework.id => self.of_knob(own, &with_told(&own.claims), true),
            // A script's plain `batch_size` reaches the framework above, whose constraints then hold.
            Some(lower) if self.is_of_one_type(first, &lower.claims) => {
                self.of_knob(first, &with_told(&lower.claims), false)
            }
            _ => self.of_knob(first, common, false),
        })
    }

    /// A script can print a trainer's words for a lever that it passes to a library under a name of its own.
    fn line_that_gave(&self, lever: Lever, known: &[usize]) -> Option<usize> {
        let printed = self.claims[*known.first()?];
        let is_it =
            |index: &usize| self.claims[*index].role == Some(lever) && self.claims[*index].value == printed.value;
        let has_no_line = !self.at(known).iter().any(|claim| claim.is_in_source());
        self.by_param.get(&lever.into())?.iter().copied().find(is_it).filter(|_| has_no_line)
    }

    /// Every spelling of a lever that the job's programs have.
    pub fn knobs(&self, lever: Lever) -> impl Iterator<Item = &'a Knob> + '_ {
        self.offers.iter().map(|offer| offer.knob).filter(move |knob| knob.lever == lever)
    }

    /// Whether one program has both names for one lever.
    pub fn are_twins(&self, one: &str, other: &str) -> bool {
        let named = |name: &str| self.offers.iter().filter(|offer| offer.knob.name == name).collect::<Vec<_>>();
        itertools::iproduct!(named(one), named(other))
            .any(|(one, other)| one.framework.id == other.framework.id && one.knob.lever == other.knob.lever)
    }

    /// A library's `dtype` is not the trainer's switch `bf16`.
    fn is_of_one_type(&self, offer: &Offer<'a>, claims: &[usize]) -> bool {
        let is_a_switch = offer.knob.value.as_ref().is_some_and(|value| matches!(value.value(), Value::Bool(_)));
        !is_a_switch || self.at(claims).iter().all(|claim| !matches!(claim.value, Value::Text(_)))
    }

    fn of_knob(&self, offer: &Offer<'a>, claims: &[usize], is_knobs_own: bool) -> Setting<'a> {
        Setting {
            knob: Some((offer.framework, offer.knob)),
            is_version_known: offer.is_version_known,
            is_knobs_own,
            default_from: offer.knob.default_from.as_ref().and_then(|name| self.named(name)?.value_from),
            ..Setting::of(&self.at(claims))
        }
    }
}

/// `name` is the knob's, normalised.
fn is_knob(claim: &Claim, knob: &Knob, name: &str) -> bool {
    let leaf = name.rsplit('.').next().unwrap_or_default();
    if knob.name.len() == "-M".len() && knob.name.starts_with('-') {
        return claim.name == knob.name;
    }
    if knob.qualified {
        let is_its_call =
            |owner: &String| knob.call.as_ref() == Some(owner) || name.starts_with(&normalise_name(owner));
        let is_in_its_call = claim.leaf() == leaf && claim.owner.as_ref().is_some_and(is_its_call);
        // With `--set`, the user answers the question that was asked, by whatever name.
        let is_answer = claim.is_given() && claim.style == Style::Phrase && claim.key == leaf;
        return is_in_its_call || (name.contains('.') && (is_answer || is_named(claim, name)));
    }
    // The last part of `buffer.size` is too plain to go by; that of `fabric.precision` is not.
    let is_distinctive = leaf.contains('_') || leaf.len() > "capacity".len();
    is_named(claim, name) || (is_distinctive && is_named(claim, leaf))
}

fn is_named(claim: &Claim, name: &str) -> bool {
    let Some(before) = claim.key.strip_suffix(name) else { return false };
    match claim.style {
        // A one-word name in a sentence is no setting.
        Style::Phrase if before.is_empty() => name.contains('_') || name == "lr" || claim.is_given(),
        Style::Phrase => before.ends_with('_') && name.contains('_'),
        _ => before.is_empty() || before.ends_with('.'),
    }
}
