//! What else in the job's files reads a setting, and so would change with it.

use fnv::FnvHashSet;

use crate::catalog::names::{self, Fit};
use crate::facts::{Claim, Facts, Flow, Flows, Lever, Param, Route, Site, Use, carrier_name, normalise_name};

/// Every use of one setting, under any of the names that it is passed on by.
#[derive(Default)]
pub struct Readers<'a> {
    /// Another setting that has the very same value, and must keep it.
    pub sharer: Option<Reader<'a>>,
    /// What is worked out from it, and is meant to follow it.
    pub followers: Vec<Reader<'a>>,
    pub other_caller: Option<&'a Site>,
    pub is_overwritten: bool,
    pub is_recomputed: bool,
    /// Its name is one of the lever's.
    pub is_named_so: bool,
    /// The uses that are the setting's own purpose.
    pub own: Vec<&'a Use>,
}

#[derive(Clone)]
pub struct Reader<'a> {
    pub name: Option<String>,
    pub at: Option<&'a Site>,
}

enum Purpose {
    Own,
    Follows,
    Shares,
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
    pub fn of(facts: &'a Facts, source: &Claim, lever: Option<Lever>, parameters: &[&str]) -> Self {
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
        let is_named_so = search.names_this_lever(&source.name);
        search.found.is_named_so = is_named_so;
        if let Route::Argument(name) | Route::Variable(name) | Route::Make(name) = source.route() {
            search.follow(name, is_named_so);
        }
        search.follow(&source.name, is_named_so);
        if let Some(site) = source.site() {
            search.at_site(facts, source, site);
        }
        while let Some((name, is_sure)) = search.open.pop() {
            for flow in facts.flows.of_name(&name) {
                search.take(flow, is_sure, source.site());
            }
        }
        search.add_settings_that_follow();
        search.found
    }

    /// How many calls of this name take it for something other than evaluation.
    pub fn calls_of(&self, wanted: &str) -> usize {
        self.own
            .iter()
            .filter(|to| matches!(to, Use::Keyword { call, is_evaluation: false, .. } if call == wanted))
            .count()
    }

    /// The learning rate, if it is worked out from this setting.
    pub fn rate(&self) -> Option<&Reader<'a>> {
        let is_a_rate = |name: &String| is(Lever::LearningRate.into(), name);
        self.followers.iter().find(|reader| reader.name.as_ref().is_some_and(is_a_rate))
    }

    pub fn others(&self) -> impl Iterator<Item = &Reader<'a>> {
        self.sharer.iter().chain(&self.followers)
    }
}

impl<'a> Search<'a> {
    fn follow(&mut self, name: &str, is_sure: bool) {
        let name = carrier_name(name);
        if self.seen.insert(name.clone()) {
            self.open.push((name, is_sure));
        }
    }

    /// Goes on from what is worked out, to the settings that a library then takes. They are named first.
    fn add_settings_that_follow(&mut self) {
        let mut open: Vec<_> = self.found.followers.iter().filter_map(|reader| reader.name.clone()).collect();
        while let Some(name) = open.pop().map(|name| carrier_name(&name)) {
            let is_new = self.seen.insert(name.clone());
            for flow in self.flows.of_name(&name).iter().filter(|_| is_new) {
                match &flow.to {
                    Use::Keyword { name, call, .. } if !call.is_empty() && self.names_another_setting(name) => {
                        self.found.followers.insert(0, Reader { name: Some(name.clone()), at: Some(&flow.at) });
                    }
                    Use::Alias(name) | Use::Parameter(name) | Use::Keyword { name, .. } | Use::Derived(Some(name)) => {
                        open.push(name.clone());
                    }
                    _ => {}
                }
            }
        }
    }

    fn at_site(&mut self, facts: &'a Facts, source: &Claim, site: &Site) {
        for (_, flow) in facts.flows.of_places().filter(|(place, _)| place.holds(site)) {
            self.take(flow, false, Some(site));
        }
        // `f(**config)` reads by names that stand nowhere in the code.
        for keyword in facts.claims.iter().filter(|other| other.owner.is_some() && other.site() == Some(site)) {
            if keyword.leaf() != plain(&source.name) && self.names_another_setting(keyword.leaf()) && !self.is_switch()
            {
                self.found.sharer.get_or_insert(Reader { name: Some(keyword.key.clone()), at: None });
            }
        }
    }

    fn take(&mut self, flow: &'a Flow, is_sure: bool, site: Option<&Site>) {
        let (purpose, name) = match &flow.to {
            Use::Caller => return self.found.other_caller = self.found.other_caller.or(Some(&flow.at)),
            Use::Overwrite => return self.found.is_overwritten |= !site.is_some_and(|site| flow.at.holds(site)),
            Use::Recompute => return self.found.is_recomputed |= !site.is_some_and(|site| flow.at.holds(site)),
            Use::Alias(name) if self.goes_on_as(name) => return self.follow(name, self.names_this_lever(name)),
            Use::Parameter(name) if self.goes_on_as(name) => {
                return self.follow(name, is_sure || self.names_this_lever(name));
            }
            // A command's option goes on into the script.
            Use::Keyword { name, call, .. } if call.is_empty() && self.is_read(name) && self.goes_on_as(name) => {
                return self.follow(name, self.names_this_lever(name));
            }
            // Code does a switch's work in many ways.
            Use::Keyword { .. } | Use::Derived(_) if self.is_switch() && is_sure => (Purpose::Own, None),
            Use::Keyword { name, is_evaluation: false, .. }
                if self.lever == Some(Lever::EvalBatchSize) && Param::from(Lever::BatchSize).is_named(name) =>
            {
                (Purpose::Shares, Some(name))
            }
            Use::Alias(name) | Use::Parameter(name) | Use::Keyword { name, .. } => (self.purpose_of(name), Some(name)),
            Use::Axis { is_first: false } if self.lever == Some(Lever::BatchSize) => (Purpose::Follows, None),
            Use::Axis { .. } | Use::Period | Use::LossShare | Use::Bound if is_sure => (Purpose::Own, None),
            Use::Derived(Some(name)) if is(Param::InputPath, name) => (Purpose::Shares, Some(name)),
            Use::Derived(name) => (Purpose::Follows, name.as_ref()),
            Use::Axis { .. } | Use::Period | Use::LossShare | Use::Bound => (Purpose::Follows, None),
        };
        let reader = Reader { name: name.cloned(), at: Some(&flow.at) };
        match purpose {
            Purpose::Own => self.found.own.push(&flow.to),
            Purpose::Follows => self.found.followers.push(reader),
            Purpose::Shares => drop(self.found.sharer.get_or_insert(reader)),
        }
    }

    /// A name that nothing is seen to read is some library's, and is not known to be this lever.
    fn goes_on_as(&self, name: &str) -> bool {
        self.names_this_lever(name) || (self.is_read(name) && !self.names_another_setting(name))
    }

    fn is_read(&self, name: &str) -> bool {
        !self.flows.of_name(&carrier_name(name)).is_empty()
    }

    /// Of a name that takes the value whole, and passes it no further.
    fn purpose_of(&self, name: &str) -> Purpose {
        if self.names_this_lever(name) || self.is_harmless_twin(name) {
            Purpose::Own
        } else if self.names_another_setting(name) {
            Purpose::Shares
        } else {
            Purpose::Follows
        }
    }

    fn is_switch(&self) -> bool {
        self.lever.is_none_or(Lever::is_switch)
    }

    fn names_this_lever(&self, name: &str) -> bool {
        let key = normalise_name(name);
        let Some(lever) = self.lever else { return self.fixed.contains(&plain(name)) };
        let is_for_training = key.split(['.', '_']).any(|word| word == "train");
        if Param::from(lever).is_foreign(&key) || (lever == Lever::EvalBatchSize && is_for_training) {
            return false;
        }
        let is_a_batch = lever == Lever::EvalBatchSize && is(Lever::BatchSize.into(), name);
        is_a_batch || is(lever.into(), name) || self.fixed.contains(&plain(name))
    }

    /// A smaller batch for evaluation gives the same results.
    fn is_harmless_twin(&self, name: &str) -> bool {
        self.lever == Some(Lever::BatchSize) && is(Lever::EvalBatchSize.into(), name)
    }

    fn names_another_setting(&self, name: &str) -> bool {
        let is_known = names::takes_number(&plain(name)) || is(Param::Quantity, name);
        let is_the_trainings = self.lever == Some(Lever::EvalBatchSize) && is(Lever::BatchSize.into(), name);
        (is_known || is_the_trainings) && !self.names_this_lever(name) && !self.is_harmless_twin(name)
    }
}

fn is(param: Param, name: &str) -> bool {
    let matches = names::matches(&plain(name));
    matches.iter().any(|found| found.param == param && (found.fit != Fit::Inside || !matches!(param, Param::Lever(_))))
}

fn plain(name: &str) -> String {
    carrier_name(name).to_ascii_lowercase()
}
