//! Exit statuses.

use super::args::FailOn;
use crate::report::{Outcome, Report, Severity};

pub const NO_FAILURE: u8 = 0;
pub const DIAGNOSED: u8 = 1;
pub const COULD_NOT_WORK: u8 = 2;
pub const OTHER_FAILURE: u8 = 3;

pub fn of(report: &Report, fail_on: FailOn) -> u8 {
    let has_warning = report.findings.iter().any(|finding| finding.severity == Severity::Warning);
    match (fail_on, report.outcome) {
        (FailOn::Never, _) => NO_FAILURE,
        (_, Outcome::Diagnosed) => DIAGNOSED,
        (FailOn::Warning, _) if has_warning => DIAGNOSED,
        (_, Outcome::OtherFailure) => OTHER_FAILURE,
        (_, Outcome::NoFailure) => NO_FAILURE,
    }
}

/// For many jobs: 1 if any has it, else 2, else 3.
pub fn combine(a: u8, b: u8) -> u8 {
    if a == NO_FAILURE || b == NO_FAILURE { a.max(b) } else { a.min(b) }
}
