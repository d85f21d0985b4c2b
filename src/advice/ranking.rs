//! Which fixes a finding gets, and in which order: one cause's, or one branch for each cause that is open.

use itertools::Itertools;

use super::spelling::Spelling;
use super::{Adviser, is_a_launcher_option, printed};
use crate::catalog::Layer;
use crate::config::Setting;
use crate::facts::{Lever, normalise_name};
use crate::job::{Incident, Supposed};
use crate::report::{Cause, Change, CurrentSource, Effect, Fix, Scalar};
use crate::rules::{Diagnosis, Remedies, Remedy, Rule, Weighing};

/// The text report shows three; the others are there for `oomdoc run --retry` and for scripts.
const MAX_FIXES: usize = 5;
const MAX_BRANCHES: usize = 3;
/// The last place that the text report shows.
pub(super) const RIVALS_PLACE: usize = 2;

/// The fixes for a diagnosis, and the parameters that will not help.
#[derive(Default)]
pub struct Advice {
    pub fixes: Vec<Fix>,
    pub will_not_help: Vec<String>,
    pub notes: Vec<String>,
}

pub fn advise(it: &Incident<'_>, diagnosis: &Diagnosis) -> Advice {
    if diagnosis.is_open(it) {
        return Advice { fixes: branches(it, diagnosis), ..Advice::default() };
    }
    let rule = diagnosis.best.rule;
    let (mut fixes, remedies) = for_cause(it, rule, false);
    if let Some(rival) = diagnosis.rival() {
        add_rivals_fix(it, rival, &mut fixes);
    }
    let mut fixes: Vec<Fix> = fixes.into_iter().unique_by(|fix| fix.apply.clone()).take(MAX_FIXES).collect();
    put_a_safe_fix_first(&mut fixes, rule.cause);
    drop_lesser_patches(&mut fixes);
    if let Some(first) = fixes.iter_mut().find(|fix| !fix.changes.is_empty()) {
        let follow_up = it.frameworks().find_map(|seen| seen.framework.after_change.clone());
        first.notes.extend(follow_up.filter(|_| !is_a_launcher_option(&first.changes[0])));
    }
    Advice { will_not_help: will_not_help(it, &remedies, &fixes), fixes, notes: remedies.notes }
}

/// For a job that has not run there are no guesses: only what the budget shows to fit.
pub fn for_plan(it: &Incident<'_>, cause: Cause) -> Advice {
    let adviser = Adviser { incident: it, suggestions: Vec::new(), cause, is_branch: false };
    let mut fixes = adviser.planned_fixes();
    let notes = adviser.larger_device().filter(|_| fixes.iter().all(|fix| fix.effect == Effect::Experiment));
    if fixes.is_empty() {
        let summary = "Use a smaller or quantised model, or more memory".into();
        fixes.push(Fix::action(summary, "# no three changes of its settings make it fit".into(), Effect::Experiment));
    }
    fixes.truncate(MAX_FIXES);
    fixes.iter_mut().for_each(|fix| fix.cause = Some(cause));
    drop_lesser_patches(&mut fixes);
    Advice { fixes, notes: notes.into_iter().collect(), ..Advice::default() }
}

/// Each is the fix that the job would get if its condition were known to hold.
fn branches(it: &Incident<'_>, diagnosis: &Diagnosis) -> Vec<Fix> {
    let mut branches: Vec<Fix> = Vec::new();
    // The next cause is always one, or nothing would be open.
    let is_plausible = |(place, other): &(usize, &Weighing)| *place == 0 || other.score() >= 0;
    let others = diagnosis.others.iter().enumerate().filter(is_plausible).map(|(_, other)| other.rule);
    for rule in [diagnosis.best.rule].into_iter().chain(others) {
        let work = rule.usual_work().filter(|_| it.work().is_none()).map(Supposed::Work);
        let (fixes, _) = for_cause(&it.supposing(work.as_slice()), rule, true);
        // A cause's second fix does not follow from its condition, so two branches may share a first.
        if let Some(fix) = fixes.into_iter().find(|fix| !fix.can_hurt) {
            branches.push(Fix { when: Some((rule.condition)(it).to_owned()), ..fix });
        }
        if branches.len() == MAX_BRANCHES {
            break;
        }
    }
    branches
}

fn for_cause<'a>(it: &Incident<'a>, rule: &Rule, is_branch: bool) -> (Vec<Fix>, Remedies<'a>) {
    let adviser = Adviser { incident: it, suggestions: printed::suggestions(it), cause: rule.cause, is_branch };
    let mut remedies = (rule.remedies)(it);
    let planned = rule.cause.is_lack_of_memory().then(|| adviser.planned_fixes());
    if planned.as_ref().is_some_and(|planned| !planned.is_empty())
        && it.need.as_ref().is_some_and(|need| need.is_computed)
    {
        remedies.list.retain(|remedy| !matches!(remedy, Remedy::Move { lever, .. } if adviser.falls_short(*lever)));
    }
    if planned.as_ref().is_some_and(|planned| planned.iter().all(|fix| fix.effect == Effect::Experiment)) {
        remedies.notes.extend(adviser.larger_device());
    }
    let fixes = adviser.with_printed_advice(after_planned(planned.unwrap_or_default(), adviser.fixes(&remedies)));
    (fixes.into_iter().map(|fix| Fix { cause: Some(rule.cause), ..fix }).collect(), remedies)
}

/// It has no patch, since it is not for the cause that was named.
fn add_rivals_fix(it: &Incident<'_>, rival: &Rule, fixes: &mut Vec<Fix>) {
    let is_new = |change: &Change| {
        fixes.iter().take(RIVALS_PLACE + 1).flat_map(|fix| &fix.changes).all(|own| own.parameter != change.parameter)
    };
    let first = for_cause(it, rival, false).0.into_iter().find(|fix| !fix.changes.is_empty());
    let Some(fix) = first.filter(|fix| fix.changes.iter().all(is_new)) else { return };
    // A line to paste for a near rival is worth more than a remark about the likeliest.
    let first_remark = fixes.iter().position(|fix| fix.changes.is_empty()).unwrap_or(fixes.len());
    let summary = format!("If it is {} instead: {}", rival.cause, lower_first(&fix.summary));
    fixes.insert(
        first_remark.clamp(1, RIVALS_PLACE).min(fixes.len()),
        Fix { summary, patch: None, rewrites: Vec::new(), ..fix },
    );
}

/// A patch for a later fix is not what to make in place of a known value's, whose line is unproved or not found.
fn drop_lesser_patches(fixes: &mut [Fix]) {
    let is_known = |change: &Change| {
        let is_a_number = matches!(change.current, Some(Scalar::Integer(_) | Scalar::Float(_)));
        is_a_number && change.current_source != Some(CurrentSource::Default)
    };
    let counts = |fix: &Fix| fix.patch.is_some() || fix.why_withheld().is_some() || fix.changes.iter().any(is_known);
    let Some(first) = fixes.iter().position(counts) else { return };
    if fixes[first].patch.is_none() {
        fixes.iter_mut().for_each(|fix| (fix.patch, fix.rewrites) = (None, Vec::new()));
    }
}

fn put_a_safe_fix_first(fixes: &mut Vec<Fix>, cause: Cause) {
    match fixes.iter().position(|fix| !fix.can_hurt) {
        Some(safe) => fixes[..=safe].rotate_right(1),
        None if fixes.is_empty() => {}
        None => {
            let line = "# close other programs, or use a smaller model or input".to_owned();
            let fix =
                Fix::action("Leave the job more memory, or give it less to hold".into(), line, Effect::Experiment);
            fixes.insert(0, Fix { cause: Some(cause), ..fix });
        }
    }
}

/// The budget has weighed the levers that it knows, so only a rule's other fixes follow.
fn after_planned(mut planned: Vec<Fix>, others: Vec<Fix>) -> Vec<Fix> {
    let weighed: Vec<_> =
        planned.iter().flat_map(|fix| &fix.changes).map(|change| normalise_name(&change.parameter)).collect();
    let is_new =
        |fix: &Fix| fix.changes.first().is_none_or(|change| !weighed.contains(&normalise_name(&change.parameter)));
    planned.extend(others.into_iter().filter(is_new));
    planned
}

pub(super) fn lower_first(text: &str) -> String {
    text.split_at_checked(1).map_or_else(String::new, |(first, rest)| first.to_lowercase() + rest)
}

/// The names of the useless levers that this job has.
fn will_not_help(incident: &Incident<'_>, remedies: &Remedies<'_>, fixes: &[Fix]) -> Vec<String> {
    let is_real = |setting: &Setting<'_>| {
        setting.spelling_from.is_some() || setting.knob.is_some_and(|(framework, _)| framework.layer != Layer::Fallback)
    };
    let name = |lever: &Lever| {
        let setting = incident
            .setting(*lever)
            .filter(|setting| is_real(setting) && (incident.may_train() || !lever.is_for_training()))?;
        // The variable has other uses; it is this one option that is useless.
        let option = setting
            .knob
            .and_then(|(_, knob)| knob.value.as_ref())
            .map(|value| value.value().to_string())
            .filter(|value| value.contains(':'));
        option.or_else(|| Some(Spelling::of(incident, &setting)?.parameter))
    };
    let is_offered = |name: &String| {
        let holds = |change: &Change| {
            change.parameter == *name || change.proposed.as_ref().is_some_and(|value| value.to_string().contains(name))
        };
        fixes.iter().flat_map(|fix| &fix.changes).any(holds)
    };
    remedies.useless.iter().filter_map(name).filter(|name| !is_offered(name)).unique().collect()
}
