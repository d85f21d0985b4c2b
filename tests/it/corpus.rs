//! The labelled corpus. docs/accuracy.md describes its labels.

use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use itertools::Itertools;
use oomdoc::report::{Cause, Change, Confidence, Finding, Memory, Report, Severity};
use regex::Regex;
use serde::Deserialize;

use crate::support::{Output, files, in_repository, oomdoc};

/// Runtimes print two or three decimals.
const TOLERANCE: f64 = 0.005;
const FIXES_SHOWN: usize = 3;
const MEASURES: [&str; 10] =
    ["Cause", "Covered", "Misled", "Asks", "Figures", "Fix", "First fix", "High", "Wrong when high", "False alarms"];

#[derive(Deserialize)]
struct Label {
    #[serde(default)]
    args: Vec<String>,
    causes: Vec<Cause>,
    #[serde(default)]
    facts: BTreeMap<String, u64>,
    #[serde(default)]
    fix: Vec<String>,
    #[serde(default)]
    not_fix: Vec<String>,
    fix_range: Option<(f64, f64)>,
    fix_text: Option<String>,
}

/// One verdict for each of `MEASURES` that applies.
type Verdicts = [Option<bool>; MEASURES.len()];

type Bounds = [RangeInclusive<f64>; MEASURES.len()];

impl Label {
    fn judge(&self, report: &Report) -> Verdicts {
        if self.causes.is_empty() {
            let is_alarm = report.findings.iter().any(|finding| finding.severity == Severity::Error);
            return [None, None, None, None, None, None, None, None, None, Some(is_alarm)];
        }
        let first = report.findings.first();
        let is_right = first.is_some_and(|finding| self.accepts_cause(finding));
        let is_sure = first.is_some_and(|finding| finding.confidence == Confidence::High);
        let memory = first.and_then(|finding| finding.memory.as_ref());
        let is_among = |count| {
            let fixes = first.into_iter().flat_map(|finding| &finding.fixes).take(count);
            (!self.fix.is_empty()).then(|| fixes.flat_map(|fix| &fix.changes).any(|change| self.accepts_change(change)))
        };
        let asks = first.is_some_and(|finding| finding.question.is_some());
        let fixes = first.map_or(&[][..], |finding| &finding.fixes);
        let has_branch = asks && fixes.iter().filter_map(|fix| fix.cause).any(|cause| self.causes.contains(&cause));
        let is_wasted = |change: &Change| {
            !is_right || self.not_fix.iter().any(|word| change.parameter.to_lowercase().contains(word))
        };
        [
            Some(is_right),
            Some(is_right || has_branch),
            Some(fixes.first().is_some_and(|fix| fix.when.is_none() && fix.changes.iter().any(is_wasted))),
            Some(asks),
            (!self.facts.is_empty()).then(|| memory.is_some_and(|memory| self.accepts_figures(memory))),
            is_among(FIXES_SHOWN),
            is_among(1),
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
fn judge(log: &Path) -> Verdicts {
    let label: Label = serde_json::from_slice(&fs::read(log.with_extension("json")).unwrap()).unwrap();
    let output = Output::of(oomdoc().args(["--format", "json"]).args(&label.args).pipe_stdin(log).unwrap());
    label.judge(&output.report())
}

/// How many of the cases that a measure applies to pass it, and how many those are.
fn tally(cases: &[Verdicts], measure: usize) -> (usize, usize) {
    let verdicts = cases.iter().filter_map(|case| case[measure]);
    (verdicts.clone().filter(|verdict| *verdict).count(), verdicts.count())
}

fn row(name: &str, cases: &[Verdicts]) -> String {
    let mut cells =
        (0..MEASURES.len()).map(|measure| tally(cases, measure)).map(|(count, all)| format!("{count}/{all}"));
    format!("| {name} | {} | {} |", cases.len(), cells.join(" | "))
}

#[track_caller]
fn assert_in_manual(row: &str) {
    let manual = fs::read_to_string(in_repository("docs/accuracy.md")).unwrap();
    assert!(manual.contains(row), "docs/accuracy.md should hold:\n\n{row}");
}

/// Each measure's share, if it is out of its bounds or applies to no case.
fn out_of_bounds(cases: &[Verdicts], bounds: &Bounds) -> Vec<String> {
    let check = |(measure, bounds): (usize, &RangeInclusive<f64>)| {
        let (count, all) = tally(cases, measure);
        (all == 0 || !bounds.contains(&(count as f64 / all as f64)))
            .then(|| format!("{}: {count}/{all}", MEASURES[measure]))
    };
    bounds.iter().enumerate().filter_map(check).collect()
}

fn judge_all(folder: &str) -> Vec<Verdicts> {
    files(folder, "log").iter().map(|log| judge(log)).collect()
}

/// A miss is allowed, so that none becomes a rule for one log.
#[test]
fn the_corpus_stays_above_its_floors() {
    const BOUNDS: Bounds = [
        0.88..=1.0,
        0.93..=1.0,
        0.0..=0.03,
        0.0..=0.3,
        0.97..=1.0,
        0.8..=1.0,
        0.72..=1.0,
        0.35..=1.0,
        0.0..=0.01,
        0.0..=0.1,
    ];
    let cases = judge_all("fixtures/corpus");
    assert_eq!(out_of_bounds(&cases, &BOUNDS), [""; 0]);
    assert_in_manual(&row("Corpus", &cases));
}

/// It names no case, so that no rule can be tuned to one.
#[test]
fn the_sealed_set_stays_above_its_floors() {
    const BOUNDS: Bounds = [
        0.72..=1.0,
        0.8..=1.0,
        0.0..=0.1,
        0.0..=0.4,
        0.95..=1.0,
        0.58..=1.0,
        0.5..=1.0,
        0.24..=1.0,
        0.0..=0.04,
        0.0..=0.3,
    ];
    let (excerpts, shortened) = (judge_all("fixtures/sealed/excerpts"), judge_all("fixtures/sealed/shortened"));
    assert_eq!(out_of_bounds(&[&excerpts[..], &shortened].concat(), &BOUNDS), [""; 0]);
    assert_in_manual(&row("Sealed excerpts", &excerpts));
    assert_in_manual(&row("Sealed logs, shortened", &shortened));
}

#[test]
fn a_finding_that_is_not_settled_says_what_else_fits_and_what_would_settle_it() {
    let (mut open, mut settled) = (0, 0);
    for log in files("fixtures/corpus", "log") {
        for finding in crate::support::read(fs::read(&log).unwrap(), oomdoc::Options::default()).findings {
            let is_open = finding.confidence < Confidence::High;
            *(if is_open { &mut open } else { &mut settled }) += 1;
            assert_eq!((!finding.alternatives.is_empty(), finding.next_step.is_some()), (is_open, is_open), "{log:?}");
            assert!(!finding.evidence.is_empty(), "{log:?}");
            assert!(finding.severity != Severity::Error || !finding.fixes.is_empty(), "{log:?}");
            assert!(finding.fixes.iter().all(|fix| fix.changes.len() <= 3 && !fix.apply.is_empty()), "{log:?}");
        }
    }
    assert!(open > 50 && settled > 50, "{open} {settled}");
}
