//! Names that are not the catalog's, and stand for one of them: a switch's opposite, and a slip of the finger.

use std::collections::BTreeSet;

use crate::catalog::names;
use crate::facts::{Claim, Origin, Style, Value};

/// `lora`, for `no_lora`. A name that the catalog has whole, such as `no_kv_offload`, is no opposite.
pub(super) fn opposite_of(claim: &Claim) -> Option<&str> {
    const NEGATIONS: [&str; 5] = ["no_", "not_", "dont_", "disable_", "without_"];
    let name = NEGATIONS.iter().find_map(|negation| claim.leaf().strip_prefix(negation))?;
    (matches!(claim.value, Value::Bool(_)) && names::params_named(&claim.key).next().is_none()).then_some(name)
}

/// Puts `lora=false` after each `--no-lora`. It gives a value, and no way to write another.
pub fn spell_out_opposites(claims: &mut Vec<Claim>) {
    let mut overruled = BTreeSet::new();
    for claim in std::mem::take(claims).into_iter().rev() {
        let is_typed = claim.style == Style::Flag && claim.origin.is_none();
        let place = (claim.authority, claim.span.map(|span| (span.source, span.line)));
        // Of `--lora --no-lora` the last counts.
        if is_typed && overruled.contains(&(claim.key.clone(), place)) {
            continue;
        }
        if let Some(off) = turned_off(&claim) {
            overruled.extend(is_typed.then(|| (off.key.clone(), place)));
            claims.push(off);
        }
        claims.push(claim);
    }
    claims.reverse();
}

fn turned_off(claim: &Claim) -> Option<Claim> {
    let name = opposite_of(claim)?;
    (claim.value == Value::Bool(true) && !names::matches(name).is_empty()).then(|| Claim {
        key: format!("{}{name}", &claim.key[..claim.key.len() - claim.leaf().len()]),
        authority: claim.authority,
        origin: claim.origin.as_ref().map(|origin| Origin { doubt: origin.doubt, ..Origin::default() }),
        ..Claim::new(name, Value::Bool(false), Style::Phrase, claim.span)
    })
}

/// The setting that a name which is not known was meant for.
pub fn meant_by(name: &str) -> Option<String> {
    // Short names differ by one letter on purpose, as `lora_r` and `lora_lr` do.
    const LENGTHS: std::ops::Range<usize> = 8..64;
    let is_known = |name: &str| names::params_named(name).next().is_some();
    if let Some(lever) = names::near_miss(name) {
        return Some(lever.to_owned());
    }
    if is_known(name) || !name.is_ascii() || !LENGTHS.contains(&name.len()) {
        return None;
    }
    one_slip_from(name).find(|other| is_known(other))
}

/// Each name with two letters swapped, or one left out, changed or added.
fn one_slip_from(name: &str) -> impl Iterator<Item = String> {
    (0..=name.len()).flat_map(move |at| {
        let (before, rest) = name.split_at(at);
        let after = rest.get(1..).unwrap_or_default();
        let swapped = rest.get(2..).map(|end| format!("{before}{}{}{end}", &rest[1..2], &rest[..1]));
        let with = move |letter: char| [format!("{before}{letter}{after}"), format!("{before}{letter}{rest}")];
        swapped.into_iter().chain([format!("{before}{after}")]).chain(('a'..='z').chain(['_']).flat_map(with))
    })
}
