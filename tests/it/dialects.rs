//! One message in each producer's wording, and the figures that it must give.

use std::collections::BTreeMap;
use std::fs;

use oomdoc::report::{Cause, Finding, MemorySpace, Outcome, Report, Severity};
use serde::Deserialize;

use crate::strict::NonEmpty;
use crate::support::files;

/// One table of a file in `fixtures/dialects`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Message {
    log: String,
    cause: Option<Cause>,
    not_cause: Option<Cause>,
    /// Of the first finding; `error` unless the outcome is given.
    severity: Option<Severity>,
    outcome: Option<Outcome>,
    not_outcome: Option<Outcome>,
    device: Option<BTreeMap<String, Size>>,
    host: Option<BTreeMap<String, Size>>,
    /// Each one's shape and origin.
    buffers: Option<Vec<String>>,
    location: Option<String>,
    /// The first value of the first fix.
    proposes: Option<toml::Value>,
    /// Some text of the JSON report.
    says: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Size {
    Bytes(u64),
    /// `1.5 GiB`, or `unknown`.
    Text(String),
}

impl Size {
    fn matches(&self, read: Option<u64>) -> bool {
        let Self::Text(text) = self else { return matches!(self, Self::Bytes(bytes) if read == Some(*bytes)) };
        let Some((number, unit)) = text.split_once(' ') else { return text == "unknown" && read.is_none() };
        let power = ["KiB", "MiB", "GiB", "TiB"].iter().position(|known| *known == unit).unwrap() + 1;
        let bytes = number.parse::<f64>().unwrap() * 1024f64.powi(power as i32);
        read.is_some_and(|read| (read as f64 - bytes).abs() <= bytes * 0.005)
    }
}

#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn equal<T: PartialEq + std::fmt::Debug>(&mut self, want: Option<T>, got: Option<T>) {
        if want.is_some() && want != got {
            self.0.push(format!("want {want:?}, got {got:?}"));
        }
    }

    fn unequal<T: PartialEq + std::fmt::Debug>(&mut self, unwanted: Option<T>, got: Option<T>) {
        if unwanted.is_some() && unwanted == got {
            self.0.push(format!("got {got:?}"));
        }
    }

    fn figures(&mut self, space: MemorySpace, want: Option<&BTreeMap<String, Size>>, finding: Option<&Finding>) {
        let memory = finding.and_then(|finding| finding.memory.as_ref());
        self.equal(want.map(|_| space), memory.map(|memory| memory.space));
        let read = serde_json::to_value(memory).unwrap();
        for (name, size) in want.into_iter().flatten() {
            // A mistyped name must not pass for a figure that is unknown.
            let figure = read.get(format!("{name}_bytes"));
            if !figure.is_some_and(|figure| size.matches(figure.as_u64())) {
                self.0.push(format!("{name}: want {size:?}, got {figure:?}"));
            }
        }
    }
}

impl Message {
    fn faults(self, report: &Report) -> Vec<String> {
        let first = report.findings.first();
        let mut faults = Faults::default();
        let is_a_failure = self.outcome.is_none() && self.not_outcome.is_none();
        faults.equal(self.severity.or(is_a_failure.then_some(Severity::Error)), first.map(|finding| finding.severity));
        faults.equal(self.cause, first.map(|finding| finding.cause));
        faults.unequal(self.not_cause, first.map(|finding| finding.cause));
        faults.equal(self.outcome, Some(report.outcome));
        faults.unequal(self.not_outcome, Some(report.outcome));
        faults.figures(MemorySpace::Device, self.device.as_ref(), first);
        faults.figures(MemorySpace::Host, self.host.as_ref(), first);

        let buffers = first.map_or(&report.buffers, |finding| &finding.buffers).iter();
        let buffers =
            buffers.map(|buffer| format!("{} {}", buffer.shape, buffer.origin.as_deref().unwrap_or_default()));
        faults.equal(self.buffers, Some(buffers.map(|row| row.trim().to_owned()).collect()));
        let location = first.and_then(|finding| finding.location.as_ref());
        faults.equal(self.location, location.and_then(|at| Some(format!("{}:{}", at.file, at.line?))));
        let value = first.and_then(|finding| finding.fixes.first()?.changes.first()?.proposed.as_ref());
        faults.equal(self.proposes, value.map(|value| toml::Value::try_from(value).unwrap()));
        let json = serde_json::to_string(report).unwrap();
        faults.equal(self.says.as_ref(), self.says.as_ref().filter(|text| json.contains(*text)));
        faults.0
    }
}

#[test]
fn each_message_gives_its_figures() {
    let mut faults = Vec::new();
    for path in files("fixtures/dialects", "toml") {
        let messages: BTreeMap<String, Message> = toml::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
        for (name, message) in messages.into_iter().non_empty() {
            let report = oomdoc::diagnose(&message.log);
            faults.extend(message.faults(&report).iter().map(|fault| format!("{name}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
