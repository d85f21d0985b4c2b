//! The report of all attempts: the last one's, with what the earlier ones died of.

use crate::render::words;
use crate::report::{Attempt, Finding, Outcome, Report, Severity};

/// `failures` are the findings of each attempt before the last, in order.
pub fn add(report: &mut Report, attempts: &[Attempt], mut failures: Vec<Vec<Finding>>) {
    if attempts.last().is_some_and(Attempt::has_passed) {
        let effect = attempts.iter().filter_map(|attempt| attempt.effect).max().map_or("", words::effect);
        let note = format!("The job as given failed. It passed only after oomdoc changed it ({effect}).");
        let mut earlier = failures.pop().unwrap_or_default();
        add_first(&mut earlier, failures);
        // It is not the job that was asked for, and must not pass unnoticed.
        for finding in earlier.iter_mut().filter(|finding| finding.severity == Severity::Error) {
            finding.severity = Severity::Warning;
            finding.notes.insert(0, note.clone());
        }
        report.findings.splice(0..0, earlier);
    } else if report.outcome == Outcome::Diagnosed {
        add_first(&mut report.findings, failures);
    } else {
        let mut first = Vec::new();
        add_first(&mut first, failures);
        report.findings.splice(0..0, first);
    }
    report.settle_outcome();
}

/// Adds what the job as given died of, unless `findings` have that cause.
fn add_first(findings: &mut Vec<Finding>, failures: Vec<Vec<Finding>>) {
    let first = failures.into_iter().flatten().next();
    let is_new =
        |first: &Finding| !findings.iter().any(|own| (own.cause, own.severity) == (first.cause, first.severity));
    if let Some(mut first) = first.filter(is_new) {
        first.notes.insert(0, "The first attempt died of this, before oomdoc changed anything.".into());
        findings.push(first);
    }
}

/// The last attempt ran on files that are now put back or gone, so its patches no longer fit.
pub fn withhold_patches(report: &mut Report) {
    let fixes = report.findings.iter_mut().flat_map(|finding| &mut finding.fixes);
    fixes.filter(|fix| fix.patch.is_some()).for_each(|fix| fix.withhold("it would go on top of edits that are undone"));
}
