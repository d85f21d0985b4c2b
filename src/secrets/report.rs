//! Masks every string of a finished report, so that a new field is covered without being named here.

use itertools::Itertools;
use serde_json::{Map, Value};

use super::{mask, mask_variable, mask_words};
use crate::report::{Fix, Report};

const HOLDS_A_SECRET: &str = "a line of it may hold a secret. --apply can still make it";

/// The report as it may be shown. What is never serialised, such as the text of the files to edit, is left behind.
pub fn masked(report: &Report) -> Report {
    let through_json = serde_json::to_value(report).and_then(|mut json| {
        mask_value(&mut json);
        serde_json::from_value(json)
    });
    through_json.unwrap_or_else(|_| Report {
        outcome: report.outcome,
        notices: vec!["The report is withheld, since its secrets could not be masked.".into()],
        ..Report::default()
    })
}

fn mask_value(value: &mut Value) {
    match value {
        Value::String(text) => *text = mask(text),
        Value::Array(items) => items.iter_mut().for_each(mask_value),
        Value::Object(fields) => mask_object(fields),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn mask_object(fields: &mut Map<String, Value>) {
    let mut has_lost_patch = false;
    for (name, value) in fields.iter_mut() {
        match (name.as_str(), &mut *value) {
            // A masked line would not apply, so a patch is whole or absent.
            ("patch", Value::String(patch)) => {
                if !patch.lines().all(is_safe_in_a_patch) {
                    (*value, has_lost_patch) = (Value::Null, true);
                }
            }
            ("apply", Value::String(lines)) => *lines = lines.lines().map(mask).join("\n"),
            ("argv", Value::Array(words)) => {
                let texts = words.iter().map(|word| word.as_str().unwrap_or_default().to_owned()).collect_vec();
                *words = mask_words(&texts).into_iter().map(Value::String).collect();
            }
            ("env", Value::Object(variables)) => {
                for (name, value) in variables {
                    *value = mask_variable(name, value.as_str().unwrap_or_default()).into();
                }
            }
            _ => mask_value(value),
        }
    }
    if has_lost_patch && let Some(Value::Array(notes)) = fields.get_mut("notes") {
        notes.push(Fix::withholding_note(HOLDS_A_SECRET).into());
    }
}

fn is_safe_in_a_patch(line: &str) -> bool {
    let line = line.strip_prefix(['+', '-']).unwrap_or(line).replace('\t', " ");
    mask(&line) == line
}
