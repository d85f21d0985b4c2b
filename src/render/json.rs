use serde::Serialize;

use super::defuse;
use crate::report::Report;

pub fn pretty(value: &impl Serialize) -> String {
    finish(serde_json::to_string_pretty(value))
}

/// One line of JSON Lines.
#[cfg(feature = "cli")]
pub fn line(report: &Report) -> String {
    finish(serde_json::to_string(report))
}

#[cfg(feature = "cli")]
pub fn schema() -> String {
    pretty(&schemars::schema_for!(Report))
}

/// Serialising cannot fail: every key is a string, and a float that is not finite becomes null.
fn finish(json: serde_json::Result<String>) -> String {
    defuse::hashes(&json.unwrap_or_default(), "#\\u0023") + "\n"
}
