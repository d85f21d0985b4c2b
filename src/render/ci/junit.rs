//! JUnit XML: one test case for each finding.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::annotation;
use crate::render::{defuse, words};
use crate::report::{Report, Severity};

pub fn render(report: &Report) -> String {
    let mut suite = TestSuite::new("oomdoc");
    for (annotation, number) in annotation::all(report).iter().zip(1..) {
        // GitLab shows only an element's text, and keeps only the first of equal names.
        let text = format!("{}\n{}", annotation.title, annotation.body);
        let name = annotation.test.map_or_else(|| format!("{number}. {}", annotation.kind), str::to_owned);
        let mut case = TestCase::new(name, TestCaseStatus::success());
        if annotation.severity == Severity::Error {
            case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            case.status.set_message(&annotation.title).set_type(&annotation.kind).set_description(text);
        } else {
            case.set_system_out(text);
        }
        case.set_classname("oomdoc");
        suite.add_test_case(case);
    }
    if suite.test_cases.is_empty() {
        let mut case = TestCase::new(words::no_finding(report).unwrap_or("No failure"), TestCaseStatus::success());
        case.set_classname("oomdoc").set_system_out(report.notices.join("\n"));
        suite.add_test_case(case);
    }
    let mut document = quick_junit::Report::new("oomdoc");
    document.add_test_suite(suite);
    // Writing to a string cannot fail.
    defuse::markup(&document.to_string().unwrap_or_default())
}
