//! Adds up each cause's signals, and tells how sure the heaviest is.

use std::cmp::Reverse;

use itertools::Itertools;

use super::signal::{Bearing, Evidence, Fact};
use super::{RULES, Rule};
use crate::job::{Fate, Incident};
use crate::report::{Cause, Confidence};

/// A proof outweighs any likely sum of reasons, so those only choose between two proofs.
const PROOF: i32 = 12;
/// The change may only have been too small, so it does not rule its cause out.
const TRIED_IN_VAIN: i8 = -4;
/// For `high`, the well backed evidence alone must weigh this much, and put the next cause this far behind.
const SURE_EVIDENCE: i32 = 5;
const SURE_MARGIN: i32 = 5;
/// For `medium`, the evidence and the lead must reach one of these pairs. Otherwise the cause is open.
const LIKELY: [(i32, i32); 3] = [(1, 3), (5, 2), (PROOF, 1)];
/// A cause this near to the heaviest is worth a try of its fix.
const RIVALS_MARGIN: i32 = 3;
const MAX_ALTERNATIVES: usize = 3;

pub struct Fired {
    #[cfg_attr(
        not(any(feature = "stages", all(test, feature = "cli"))),
        expect(dead_code, reason = "only the signals' records read it")
    )]
    pub id: &'static str,
    pub bearing: Bearing,
    pub evidence: Evidence,
}

/// One cause, with the signals that fired for or against it.
pub struct Weighing {
    pub rule: &'static Rule,
    pub prior: i32,
    pub fired: Vec<Fired>,
}

pub struct Diagnosis {
    pub best: Weighing,
    pub confidence: Confidence,
    /// The causes that are not ruled out, the heaviest first.
    pub others: Vec<Weighing>,
}

impl Weighing {
    pub fn is_excluded(&self) -> bool {
        self.fired.iter().any(|fired| fired.bearing == Bearing::Excludes)
    }

    fn sum(&self, with_hints: bool) -> i32 {
        let weights = self.fired.iter().filter_map(|fired| match fired.bearing {
            Bearing::Favours(fact, weight) => Some((fact, weight)),
            Bearing::Hints(fact, weight) if with_hints || weight < 0 => Some((fact, weight)),
            _ => None,
        });
        let mut counted: Vec<(Fact, i8)> = Vec::new();
        for (fact, weight) in weights {
            match counted.iter_mut().find(|(own, known)| *own == fact && known.signum() == weight.signum()) {
                Some((_, known)) if weight.abs() > known.abs() => *known = weight,
                Some(_) => {}
                None => counted.push((fact, weight)),
            }
        }
        let is_proved = self.fired.iter().any(|fired| fired.bearing == Bearing::Proves);
        counted.iter().map(|(_, weight)| i32::from(*weight)).sum::<i32>() + if is_proved { PROOF } else { 0 }
    }

    fn evidence(&self) -> i32 {
        self.sum(true)
    }

    pub fn score(&self) -> i32 {
        self.prior + self.evidence()
    }

    /// What tells for the cause, the weightiest first.
    pub fn support(&self) -> impl Iterator<Item = &Evidence> {
        let weighed = self.fired.iter().filter_map(|fired| match fired.bearing {
            Bearing::Proves => Some((PROOF, &fired.evidence)),
            Bearing::Favours(_, weight @ 1..) | Bearing::Hints(_, weight @ 1..) => {
                Some((weight.into(), &fired.evidence))
            }
            _ => None,
        });
        weighed.sorted_by_key(|(weight, _)| Reverse(*weight)).map(|(_, evidence)| evidence)
    }
}

impl Diagnosis {
    pub fn alternatives(&self) -> Vec<Cause> {
        let likely = self.others.iter().filter(|other| other.score() > 0).take(MAX_ALTERNATIVES);
        match likely.map(|other| other.rule.cause).collect_vec() {
            _ if self.confidence == Confidence::High => Vec::new(),
            none if none.is_empty() => self.best.rule.resembles.to_vec(),
            likely => likely,
        }
    }

    pub fn rival(&self) -> Option<&'static Rule> {
        let is_near = |next: &&Weighing| next.score() > 0 && self.best.score() - next.score() <= RIVALS_MARGIN;
        self.others.first().filter(is_near).map(|next| next.rule)
    }

    /// Whether to ask, and not to answer.
    pub fn is_open(&self, it: &Incident<'_>) -> bool {
        self.confidence == Confidence::Low && it.fate != Fate::NoCrash && !self.others.is_empty()
    }
}

/// Every cause that such a failure can have, the heaviest first and the excluded last.
pub fn weigh(it: &Incident<'_>) -> Vec<Weighing> {
    let weigh_one = |rule: &'static Rule| {
        let own = rule
            .signals
            .iter()
            .filter_map(|signal| Some(Fired { id: signal.id, bearing: signal.bearing, evidence: (signal.test)(it)? }));
        let bearing = Bearing::Favours(Fact::Tried, TRIED_IN_VAIN);
        let tried = it.has_tried(rule.cured_by).then(|| Fired { id: "tried", bearing, evidence: Evidence::default() });
        let fired = own.chain(tried).chain(leanings(it, rule.cause)).collect();
        Weighing { rule, prior: rule.prior.of(it.work()).into(), fired }
    };
    let mut all: Vec<_> = RULES.iter().filter(|rule| (rule.applies)(it)).map(weigh_one).collect();
    let open = all.iter().filter(|weighing| !weighing.is_excluded() && weighing.evidence() > 0);
    let scores = open.map(|weighing| (weighing.rule.cause, weighing.score())).collect_vec();
    // Between equal sums, a cause that says more comes first, and evidence beats a prior. The id only makes the order repeatable, and the confidence is low.
    all.sort_by_cached_key(|weighing| {
        let (cause, score) = (weighing.rule.cause, weighing.score());
        let says_less = scores.iter().any(|(other, own)| *own == score && *other != cause && other.is_a_kind_of(cause));
        (weighing.is_excluded(), Reverse(score), says_less, Reverse(weighing.evidence()), cause.to_string())
    });
    all
}

/// What the catalog knows of the job's programs.
fn leanings(it: &Incident<'_>, cause: Cause) -> impl Iterator<Item = Fired> {
    let all = it.frameworks().flat_map(|seen| &seen.framework.leanings).filter(move |leaning| leaning.cause == cause);
    all.filter(|leaning| leaning.with.is_empty() || leaning.with.iter().any(|text| it.mentions(text))).map(|leaning| {
        let span = it.job.facts.markers.iter().find(|seen| leaning.with.contains(&seen.value)).map(|seen| seen.span);
        let evidence = Evidence { span, note: leaning.why.clone() };
        Fired { id: "catalog", bearing: Bearing::Hints(Fact::Program, leaning.weight), evidence }
    })
}

pub fn diagnose(it: &Incident<'_>) -> Option<Diagnosis> {
    let mut open = weigh(it).into_iter().filter(|weighing| !weighing.is_excluded());
    let (best, others) = (open.next()?, open.collect_vec());
    let lead_over =
        |rivals: &mut dyn Iterator<Item = &Weighing>| best.score() - rivals.map(Weighing::score).fold(0, i32::max);
    let (evidence, well_backed) = (best.evidence(), best.sum(false));
    let from_hints = evidence - well_backed;
    let is_sure = well_backed >= SURE_EVIDENCE && lead_over(&mut others.iter()) - from_hints >= SURE_MARGIN;
    // That RAM ran out is true whatever took it, so only evidence for more than that casts doubt on it.
    let is_rival = |other: &&Weighing| match best.rule.cause {
        Cause::HostMemory => other.evidence() > 0,
        cause => !cause.is_a_kind_of(other.rule.cause),
    };
    let lead = lead_over(&mut others.iter().filter(is_rival));
    let is_likely = LIKELY.iter().any(|(least, least_lead)| evidence >= *least && lead >= *least_lead);
    let confidence = match (is_sure, is_likely) {
        _ if rests_on_a_guess(best.rule.cause, it) => Confidence::Low,
        (true, _) => Confidence::High,
        (_, true) => Confidence::Medium,
        _ => Confidence::Low,
    };
    Some(Diagnosis { best, confidence, others })
}

/// However the signals add up, nothing shows the one thing that the cause needs.
fn rests_on_a_guess(cause: Cause, it: &Incident<'_>) -> bool {
    match cause {
        Cause::BatchSize => !it.has_batch(),
        // A call from a new place may also be a part of training that runs less often.
        Cause::EvaluationMemory => it.is_a_new_call() && it.evaluation().is_none() && !it.infers(),
        _ => false,
    }
}
