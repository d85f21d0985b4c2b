//! A change that did not help is not offered again. A size may still go further than it was taken.

use super::{Edit, Plan};
use crate::facts::Lever;
use crate::facts::{Tried, Value};
use crate::job::Incident;
use crate::rules::Aim;

/// Where a count that is to be lowered must go, to be below every value that was tried.
pub fn past_all(it: &Incident<'_>, lever: Lever, plan: &Plan<'_>) -> Option<Aim> {
    let least = it.tries(lever).iter().filter_map(|tried| tried.value.as_ref()?.count()).min()?;
    let edit = plan.edits.first()?;
    let (current, proposed) = (edit.current.as_ref()?.0.count()?, edit.proposed.as_ref()?.count()?);
    (proposed < current && least <= proposed && least > 1)
        .then(|| Aim::AtMost(least / 2, format!("half of the {least} that did not help is {}", least / 2)))
}

/// `false` if nothing new is left of the plan.
pub fn go_further(it: &Incident<'_>, plan: &mut Plan<'_>) -> bool {
    let Some(edit) = plan.edits.first_mut() else { return true };
    let mut tries = edit.lever.map(|lever| it.tries(lever)).unwrap_or_default();
    let is_this = |tried: &&Tried| {
        tried.is_named(&edit.spelling.parameter) && (edit.lever.is_none() || tried.value == edit.proposed)
    };
    tries.extend(it.job.facts.tried.iter().filter(is_this).cloned());
    tries.iter().all(|tried| tried.value.as_ref().is_some_and(|value| goes_past(edit, value)))
}

fn goes_past(edit: &mut Edit<'_>, tried: &Value) -> bool {
    let Some(tried_number) = tried.number().filter(|_| !edit.lever.is_some_and(|lever| lever.is_switch())) else {
        return false;
    };
    // A ratio with no value to start from starts from the one that was tried.
    if let (None, Some(factor)) = (&edit.proposed, edit.factor) {
        let further = match tried {
            Value::Integer(count) => Value::Integer(((*count as f64 * factor) as i64).max(1)),
            _ => Value::read(&format!("{:.0e}", tried_number * factor)),
        };
        (edit.proposed, edit.factor) = (Some(further), None);
        return edit.proposed.as_ref() != Some(tried);
    }
    let current = edit.current.as_ref().and_then(|(value, _)| value.number());
    match (current, edit.proposed.as_ref().and_then(Value::number)) {
        (Some(current), Some(proposed)) if proposed > current => proposed > tried_number,
        (Some(_), Some(proposed)) => proposed < tried_number,
        _ => false,
    }
}
