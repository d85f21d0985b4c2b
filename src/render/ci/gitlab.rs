//! GitLab's Code Quality report.

use std::path::{Component, Path};

use itertools::Itertools;
use serde_json::json;

use super::annotation;
use crate::render::{Setup, json};
use crate::report::{Report, Severity};

pub fn render(report: &Report, setup: Setup<'_>) -> String {
    let annotations = annotation::all(report);
    let items = annotations.iter().enumerate().map(|(index, annotation)| {
        let in_checkout = annotation.place(setup.in_checkout);
        // An item needs a relative path, so without a frame in the checkout it points at the log.
        let (log, line) = annotation.log_place.unwrap_or(("log", 1));
        let (path, line) = in_checkout.unwrap_or_else(|| (without_root(log), line));
        // Items with equal fingerprints are shown once.
        let twins = annotations[..index].iter().filter(|earlier| earlier.fingerprint == annotation.fingerprint).count();
        let suffix = if twins > 0 { format!("-{twins}") } else { String::new() };
        json!({
            "description": format!("{}\n{}", annotation.title, annotation.body),
            "check_name": format!("oomdoc/{}", annotation.kind),
            "fingerprint": format!("{}{suffix}", annotation.fingerprint),
            "severity": match annotation.severity {
                Severity::Error => "critical",
                Severity::Warning => "minor",
                Severity::Note => "info",
            },
            "location": { "path": path, "lines": { "begin": line.max(1) } },
        })
    });
    json::pretty(&items.collect::<Vec<_>>())
}

fn without_root(path: &str) -> String {
    let parts = Path::new(path).components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    parts.map(|part| part.as_os_str().to_string_lossy()).join("/")
}
