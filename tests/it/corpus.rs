//! The labelled corpus. docs/accuracy.md describes its labels.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use itertools::Itertools;
use oomdoc::report::{Cause, Change, Confidence, Finding, Memory, Report, Severity};
use regex::Regex;
use serde::Deserialize;

use crate::support::{Output, files, in_repository, oomdoc};

/// Runtimes print two or three decimals.
const TOLERANCE: f64 = 0.005;
const FIXES_SHOWN: usize = 3;
const MEASURES: [&str; 6] = ["Cause", "Figures", "Fix", "High confidence", "Wrong when high", "False alarms"];

#[derive(Deserialize)]
struct Label {
    #[serde(default)]
    args: Vec<String>,
    causes: Vec<Cause>,
    #[serde(default)]
    facts: BTreeMap<String, u64>,
    #[serde(default)]
    fix: Vec<String>,
    fix_range: Option<(f64, f64)>,
    fix_text: Option<String>,
    /// Why oomdoc does not give the labelled fix.
    known_miss: Option<String>,
}

/// One verdict for each of `MEASURES` that applies.
type Verdicts = [Option<bool>; 6];

impl Label {
    fn judge(&self, report: &Report) -> Verdicts {
        if self.causes.is_empty() {
            let is_alarm = report.findings.iter().any(|finding| finding.severity == Severity::Error);
            return [None, None, None, None, None, Some(is_alarm)];
        }
        let first = report.findings.first();
        let is_right = first.is_some_and(|finding| self.accepts_cause(finding));
        let is_sure = first.is_some_and(|finding| finding.confidence == Confidence::High);
        let memory = first.and_then(|finding| finding.memory.as_ref());
        let mut offered =
            first.into_iter().flat_map(|finding| &finding.fixes).take(FIXES_SHOWN).flat_map(|fix| &fix.changes);
        [
            Some(is_right),
            (!self.facts.is_empty()).then(|| memory.is_some_and(|memory| self.accepts_figures(memory))),
            (!self.fix.is_empty()).then(|| offered.any(|change| self.accepts_change(change))),
            Some(is_sure),
            is_sure.then_some(!is_right),
            None,
        ]
    }

    fn accepts_cause(&self, finding: &Finding) -> bool {
        let needs_no_crash = matches!(finding.cause, Cause::GpuUnderused | Cause::PrecisionIneffective);
        self.causes.contains(&finding.cause) && (finding.severity != Severity::Note || needs_no_crash)
    }

    fn accepts_figures(&self, memory: &Memory) -> bool {
        let read = serde_json::to_value(memory).unwrap();
        self.facts.iter().all(|(name, want)| {
            let fields =
                if name == "capacity_bytes" { vec!["total_bytes", "limit_bytes"] } else { vec![name.as_str()] };
            let mut figures = fields.into_iter().filter_map(|field| read[field].as_u64());
            figures.any(|figure| figure.abs_diff(*want) as f64 <= TOLERANCE * *want as f64)
        })
    }

    fn accepts_change(&self, change: &Change) -> bool {
        let plain = |name: &str| name.to_lowercase().replace(['-', ' '], "_").trim_matches(['_', '(', ')']).to_owned();
        let name = format!(".{}", plain(&change.parameter));
        let value = change.proposed.as_ref().map(ToString::to_string).unwrap_or_default();
        let is_in_range = |(low, high)| value.parse::<f64>().is_ok_and(|value| (low..=high).contains(&value));
        self.fix.iter().any(|wanted| name.ends_with(&format!(".{}", plain(wanted))))
            && self.fix_range.is_none_or(is_in_range)
            && self.fix_text.as_ref().is_none_or(|pattern| Regex::new(pattern).unwrap().is_match(&value))
    }
}

/// The log goes in on standard input, so that its name cannot help.
fn judge(log: &Path) -> (Label, Verdicts) {
    let label: Label = serde_json::from_slice(&fs::read(log.with_extension("json")).unwrap()).unwrap();
    let output = Output::of(oomdoc().args(["--format", "json"]).args(&label.args).pipe_stdin(log).unwrap());
    let verdicts = label.judge(&output.report());
    (label, verdicts)
}

fn table(by_family: &BTreeMap<String, Vec<Verdicts>>) -> String {
    let row = |name: &str, cases: &[Verdicts]| {
        let cell = |measure: usize| {
            let verdicts: Vec<bool> = cases.iter().filter_map(|case| case[measure]).collect();
            let count = verdicts.iter().filter(|verdict| **verdict).count();
            if verdicts.is_empty() { "–".to_owned() } else { format!("{count}/{}", verdicts.len()) }
        };
        format!("| {name} | {} | {} |\n", cases.len(), (0..MEASURES.len()).map(cell).join(" | "))
    };
    let header = format!("| Family | Logs | {} |\n{}|\n", MEASURES.join(" | "), "|---".repeat(MEASURES.len() + 2));
    let rows: String = by_family.iter().map(|(family, cases)| row(family, cases)).collect();
    header + &rows + &row("all", &by_family.values().flatten().copied().collect_vec())
}

#[test]
fn no_right_answer_is_lost_and_the_manual_has_the_figures() {
    let mut by_family: BTreeMap<String, Vec<Verdicts>> = BTreeMap::new();
    let mut surprises = Vec::new();
    for log in files("fixtures/corpus", "log") {
        let (label, verdicts) = judge(&log);
        let expected = [Some(true), Some(true), Some(label.known_miss.is_none()), None, Some(false), Some(false)];
        for ((measure, verdict), expected) in MEASURES.iter().zip(verdicts).zip(expected) {
            if verdict.zip(expected).is_some_and(|(verdict, expected)| verdict != expected) {
                surprises.push(format!("{}: {measure}", log.display()));
            }
        }
        let family = log.parent().unwrap().file_name().unwrap().to_string_lossy().into_owned();
        by_family.entry(family).or_default().push(verdicts);
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
    let table = table(&by_family);
    let manual = fs::read_to_string(in_repository("docs/accuracy.md")).unwrap();
    assert!(manual.contains(&table), "docs/accuracy.md should hold:\n\n{table}");
}

#[test]
fn a_finding_that_is_not_settled_says_what_else_fits_and_what_would_settle_it() {
    for log in files("fixtures/corpus", "log") {
        for finding in crate::support::read(fs::read(&log).unwrap(), oomdoc::Options::default()).findings {
            let is_open = finding.confidence < Confidence::High;
            assert_eq!((!finding.alternatives.is_empty(), finding.next_step.is_some()), (is_open, is_open), "{log:?}");
            assert!(!finding.evidence.is_empty(), "{log:?}");
            assert!(finding.severity != Severity::Error || !finding.fixes.is_empty(), "{log:?}");
            assert!(finding.fixes.iter().all(|fix| fix.changes.len() <= 3 && !fix.apply.is_empty()), "{log:?}");
        }
    }
}
