//! What else in the job's files reads a setting, and so would change with it.

use fnv::FnvHashSet;

use crate::catalog::Lever;
use crate::facts::{Facts, Flow, Flows, Route, Setting, Site, Use, carrier_name, normalise_name};

/// Every use of one setting, under any of the names that it is passed on by.
#[derive(Default)]
pub struct Readers<'a> {
    /// A use for something else: the name of that, if it has one, and its place.
    pub other: Option<(Option<String>, Option<&'a Site>)>,
    pub other_caller: Option<&'a Site>,
    pub is_overwritten: bool,
    /// Its name is one of the lever's.
    pub is_named_so: bool,
    /// The uses that are the setting's own purpose.
    pub own: Vec<&'a Use>,
}

struct Search<'a> {
    lever: Option<Lever>,
    /// The names under which the fix changes something.
    fixed: Vec<String>,
    flows: &'a Flows,
    /// The names still to follow, each with whether it is known to mean this lever.
    open: Vec<(String, bool)>,
    seen: FnvHashSet<String>,
    found: Readers<'a>,
}

impl<'a> Readers<'a> {
    /// `parameters` are all those that the fix names.
    pub fn of(facts: &'a Facts, source: &Setting, lever: Option<Lever>, parameters: &[&str]) -> Self {
        let origin = source.origin.clone().unwrap_or_default();
        // A constant's own name may say nothing; the name that it was recognised by does.
        let fixed = parameters.iter().filter(|name| **name != source.name).copied().chain([source.leaf()]);
        let mut search = Search {
            lever,
            fixed: fixed.map(plain).collect(),
            flows: &facts.flows,
            open: Vec::new(),
            seen: FnvHashSet::default(),
            found: Self::default(),
        };
        let route = match &origin.route {
            Route::Argument(name) | Route::Variable(name) | Route::Make(name) => Some(name),
            Route::None => None,
        };
        let is_named_so = search.is_levers(&source.name);
        search.found.is_named_so = is_named_so;
        route.into_iter().chain([&source.name]).for_each(|name| search.follow(name, is_named_so));
        if let Some(site) = &origin.site {
            search.at_site(facts, source, site);
        }
        while let Some((name, is_sure)) = search.open.pop() {
            for flow in facts.flows.of_name(&name) {
                search.take(flow, is_sure, origin.site.as_ref());
            }
        }
        search.found
    }

    /// How many calls of this name take it for something other than evaluation.
    pub fn calls_of(&self, wanted: &str) -> usize {
        self.own
            .iter()
            .filter(|to| matches!(to, Use::Keyword { call, is_evaluation: false, .. } if call == wanted))
            .count()
    }
}

impl<'a> Search<'a> {
    fn follow(&mut self, name: &str, is_sure: bool) {
        let name = carrier_name(name);
        if self.seen.insert(name.clone()) {
            self.open.push((name, is_sure));
        }
    }

    fn at_site(&mut self, facts: &'a Facts, source: &Setting, site: &Site) {
        for (_, flow) in facts.flows.of_places().filter(|(place, _)| holds(place, site)) {
            self.take(flow, false, Some(site));
        }
        // `f(**config)` reads by names that stand nowhere in the code.
        let is_here = |other: &&Setting| other.origin.as_ref().is_some_and(|origin| origin.site.as_ref() == Some(site));
        let mut keywords = facts.settings.iter().filter(is_here).filter(|other| other.owner.is_some());
        let is_foreign = |other: &&Setting| {
            other.leaf() != plain(&source.name) && other.key != "eval_batch_size" && !self.is_levers(other.leaf())
        };
        if let Some(other) = keywords.find(is_foreign).filter(|_| !self.is_switch()) {
            self.found.other.get_or_insert((Some(other.key.clone()), None));
        }
    }

    fn take(&mut self, flow: &'a Flow, is_sure: bool, site: Option<&Site>) {
        let is_own = match &flow.to {
            Use::Caller => return self.found.other_caller = self.found.other_caller.or(Some(&flow.at)),
            Use::Overwrite => return self.found.is_overwritten |= !site.is_some_and(|site| holds(&flow.at, site)),
            Use::Alias(name) | Use::Parameter(name) => {
                let is_levers = self.is_levers(name);
                let is_parameter = matches!(flow.to, Use::Parameter(_));
                // A name that nothing is seen to read is some library's, and is not known to be this lever.
                let is_read = !self.flows.of_name(&carrier_name(name)).is_empty();
                let is_passed_on = is_levers || (is_read && !self.is_anothers(name));
                if is_passed_on {
                    return self.follow(name, is_levers || (is_sure && is_parameter));
                }
                false
            }
            // A command's option goes on into the script.
            Use::Keyword { name, call, .. }
                if call.is_empty() && !self.is_anothers(name) && !self.flows.of_name(name).is_empty() =>
            {
                return self.follow(name, self.is_levers(name));
            }
            // Code does a switch's work in many ways.
            Use::Keyword { .. } | Use::Derived(_) if self.is_switch() && is_sure => true,
            Use::Keyword { name, is_evaluation, .. } => {
                let trains_with_it = !is_evaluation && Lever::BatchSize.common_names().contains(&plain(name).as_str());
                self.is_levers(name) && !(self.lever == Some(Lever::EvalBatchSize) && trains_with_it)
            }
            Use::Axis { is_first } => is_sure && (*is_first || self.lever != Some(Lever::BatchSize)),
            Use::Period | Use::LossShare | Use::Bound => is_sure,
            Use::Derived(_) => false,
        };
        if is_own {
            return self.found.own.push(&flow.to);
        }
        let name = match &flow.to {
            Use::Alias(name) | Use::Parameter(name) | Use::Keyword { name, .. } | Use::Derived(Some(name)) => {
                Some(name.clone())
            }
            _ => None,
        };
        self.found.other.get_or_insert((name, Some(&flow.at)));
    }

    fn is_switch(&self) -> bool {
        self.lever.is_none_or(Lever::is_switch)
    }

    fn is_levers(&self, name: &str) -> bool {
        let leaf = plain(name);
        let is_among = |lever: Lever| {
            let is_variant =
                |common: &&str| leaf == *common || (common.contains('_') && leaf.ends_with(&format!("_{common}")));
            lever.common_names().iter().any(is_variant)
        };
        let is_common = self
            .lever
            .is_some_and(|lever| is_among(lever) || (lever == Lever::EvalBatchSize && is_among(Lever::BatchSize)));
        !self.has_foreign_word(name) && (is_common || self.fixed.contains(&leaf))
    }

    fn is_anothers(&self, name: &str) -> bool {
        !self.is_levers(name) && (self.has_foreign_word(name) || Lever::takes_number(&plain(name)))
    }

    fn has_foreign_word(&self, name: &str) -> bool {
        let foreign = self.lever.map_or(&[][..], Lever::foreign_words);
        let name = normalise_name(name);
        name.split(['.', '_'])
            .any(|word| foreign.contains(&word) || (word == "train" && self.lever == Some(Lever::EvalBatchSize)))
    }
}

fn plain(name: &str) -> String {
    carrier_name(name).to_ascii_lowercase()
}

fn holds(outer: &Site, inner: &Site) -> bool {
    outer.file == inner.file && outer.range.start <= inner.range.start && inner.range.end <= outer.range.end
}
