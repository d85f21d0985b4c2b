//! New values for the levers that are switches, precision among them.

use super::spelling::Spelling;
use super::{Edit, Plan};
use crate::config::Precision;
use crate::config::Setting;
use crate::facts::{Claim, Lever, Style, Value, is_plain_name};
use crate::job::Incident;
use crate::report::{Basis, ChangeKind};

/// `None` if the switch is already so, or this job has no such switch.
pub fn plan<'a>(incident: &Incident<'a>, lever: Lever, setting: Option<Setting<'a>>) -> Option<Plan<'a>> {
    let has_bf16 = incident.job.has_bf16();
    if lever == Lever::Bf16 && (has_bf16 == Some(false) || incident.job.lacks(lever)) {
        return None;
    }
    let mut plan = match precision_setting(incident, lever) {
        // `--set dtype=fp16` gives the precision, and not the job's spelling of it.
        Some((claim, precision)) if claim.is_given() && claim.style == Style::Phrase => setting
            .and_then(|setting| preset(incident, lever, &setting, true))
            .or_else(|| in_users_words(incident, lever, claim, precision))?,
        Some((claim, precision)) => {
            in_users_words(incident, lever, claim, precision).or_else(|| preset(incident, lever, &setting?, true))?
        }
        None => preset(incident, lever, &setting?, false)?,
    };
    if lever == Lever::Bf16 && has_bf16.is_none() && !incident.is_on_host() {
        plan.notes.push("On NVIDIA it needs compute capability 8.0 or more (A100, RTX 30 and later).".into());
    }
    Some(plan)
}

/// The setting that gives the weights' type, in a half precision that the device has.
pub fn half_weights<'a>(incident: &Incident<'a>, claim: &'a Claim) -> Option<Plan<'a>> {
    let lever = if incident.job.has_bf16() == Some(false) { Lever::HalfWeights } else { Lever::Bf16 };
    in_users_words(incident, lever, claim, Precision::Fp16)
}

fn precision_setting<'a>(incident: &Incident<'a>, lever: Lever) -> Option<(&'a Claim, Precision)> {
    let is_precision = matches!(lever, Lever::Bf16 | Lever::MixedFp16 | Lever::Fp32 | Lever::HalfWeights);
    let stated = incident.precision().filter(|_| is_precision)?;
    Some((stated.claim?, stated.precision))
}

/// The new precision in the vocabulary of the setting that names the old one.
fn in_users_words<'a>(
    incident: &Incident<'a>,
    lever: Lever,
    claim: &'a Claim,
    precision: Precision,
) -> Option<Plan<'a>> {
    let old = claim.value.to_string();
    let (module, word) =
        old.rsplit_once('.').map_or((String::new(), old.as_str()), |(module, word)| (format!("{module}."), word));
    // What stands before the type's name is copied into the line to paste.
    if !module.is_empty() && !is_plain_name(&module) {
        return None;
    }
    let is_mode = Precision::is_mode(&claim.key);
    let new = match (&claim.value, lever) {
        (Value::Bool(true), Lever::Fp32) => "false",
        (Value::Bool(_), _) => return None,
        (_, Lever::HalfWeights) if is_mode => return None,
        (Value::Integer(_), Lever::Bf16) => "bf16",
        (Value::Integer(_), Lever::MixedFp16) => "16",
        (Value::Integer(_), _) => "32",
        (_, Lever::Bf16) if word.contains('-') => {
            if precision == Precision::Fp16 {
                "bf16-true"
            } else {
                "bf16-mixed"
            }
        }
        (_, Lever::MixedFp16) if word.contains('-') => "16-mixed",
        (_, _) if word.contains('-') => "32-true",
        (_, Lever::MixedFp16) if !is_mode => return None,
        (_, Lever::Fp32) if claim.leaf() == "mixed_precision" => "no",
        (_, lever) => {
            let is_long = word.contains("float") || word == "half";
            let [short, long] = match lever {
                Lever::Bf16 => ["bf16", "bfloat16"],
                Lever::Fp32 => ["fp32", "float32"],
                _ => ["fp16", "float16"],
            };
            if is_long { long } else { short }
        }
    };
    let own = incident.config.around(claim);
    // The catalog knows where a framework's own claim goes, whatever dump printed it.
    let of_framework =
        incident.setting(lever).filter(|setting| setting.value_from.is_some_and(|from| from.key == claim.key));
    let mut spelling = Spelling::of(incident, &of_framework.unwrap_or(own))?;
    // A line that holds the catalog's own value cannot take this one.
    spelling.template = spelling.template.filter(|line| line.contains("{value}") || line.contains("{changes}"));
    let proposed = Some(Value::read(&format!("{module}{new}"))).filter(|value| *value != claim.value)?;
    Some(Plan::of(
        Edit { spelling, current: own.current(), proposed: Some(proposed), factor: None, lever: Some(lever) },
        Basis::Default,
        None,
    ))
}

/// The catalog's value. `is_beside_setting`: the log's setting for this lever cannot express it.
fn preset<'a>(
    incident: &Incident<'a>,
    lever: Lever,
    setting: &Setting<'a>,
    is_beside_setting: bool,
) -> Option<Plan<'a>> {
    let knob = setting.knob.map(|(_, knob)| knob);
    let value = knob.and_then(|knob| knob.value.as_ref()).map(|value| value.value());
    let seen_value = setting.value_from.map(|claim| &claim.value);
    let is_switchable = match (seen_value, &value) {
        (None | Some(Value::Bool(_)), _) => true,
        // A setting that takes a word does not take `true`.
        (Some(Value::Text(_)), Some(Value::Bool(_))) => false,
        (Some(_), _) => !is_beside_setting,
    };
    let mut value = value.or_else(|| matches!(seen_value, Some(Value::Bool(_))).then_some(Value::Bool(true)));
    // A type that the code names as `torch.float16` cannot be given as a bare word.
    if let (Some(Value::Text(seen)), Some(Value::Text(word))) = (seen_value, &mut value)
        && seen.starts_with("torch.")
        && !word.contains('.')
    {
        word.insert_str(0, "torch.");
    }
    let spelling = match setting.knob {
        Some((framework, knob)) if value.is_none() || !is_switchable => Spelling::of_knob(incident, framework, knob),
        _ => Spelling::of(incident, setting)?,
    };
    let current = if spelling.kind == ChangeKind::Code || !is_switchable { None } else { setting.current() };
    if let (Some((current, _)), Some(wanted)) = (setting.current(), &value) {
        let is_set =
            current.to_string().to_ascii_lowercase().contains(option_name(&wanted.to_string().to_ascii_lowercase()));
        if is_set || (lever == Lever::GradientClip && current.number().is_some_and(|norm| norm > 0.0)) {
            return None;
        }
        if spelling.kind == ChangeKind::Env {
            value = Some(added_to_list(&current, wanted));
        }
    }
    let edit = Edit { spelling, current, proposed: value, factor: None, lever: Some(lever) };
    Some(Plan::of(edit, Basis::Default, None))
}

/// `max_split_size_mb:512` is set already if that option is, to any size; `expandable_segments:False` is not.
fn option_name(value: &str) -> &str {
    value.split_once(':').filter(|(_, claim)| claim.parse::<u64>().is_ok()).map_or(value, |(name, _)| name)
}

/// Some variables hold a list, whose other entries must stay.
fn added_to_list(current: &Value, wanted: &Value) -> Value {
    let (Value::Text(current), Value::Text(entry)) = (current, wanted) else { return wanted.clone() };
    let separator = match entry {
        _ if entry.starts_with('/') => ":",
        _ if entry.starts_with("--") => " ",
        _ if entry.contains(':') => ",",
        _ => return wanted.clone(),
    };
    let name = entry.split([':', '=']).next().unwrap_or_default();
    let kept = current.split(separator).filter(|old| !old.is_empty() && !old.starts_with(name));
    Value::Text(kept.chain([entry.as_str()]).collect::<Vec<_>>().join(separator))
}
