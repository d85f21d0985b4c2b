//! A run of pytest in which several tests fail.

use crate::strict::Edit;
use crate::support::{FORMATS, changes, piped};

const LOG: &str = include_str!("../../fixtures/pytest-five-failures.log");

#[test]
fn every_format_names_each_test_and_counts_those_that_are_not_ours() {
    let tests = ["forward_backward", "replay_buffer", "half_precision_sampling", "tokenizer_roundtrip", "shapes"];
    for format in FORMATS {
        let output = piped(LOG, &["--format", format]).stdout;
        assert!(tests.iter().all(|test| output.contains(&format!("test_{test}"))), "{output}");
        assert!(format == "json" || output.contains("2 tests failed of something else"), "{output}");
    }
}

#[test]
fn each_failure_has_its_own_error_and_settings() {
    let report = oomdoc::diagnose(LOG);
    let errors: Vec<_> = report.other_tests.iter().map(|test| test.text.split(':').next().unwrap()).collect();
    assert_eq!(errors, ["AssertionError", "RuntimeError"]);
    let places = report.findings.iter().map(|finding| finding.location.as_ref().unwrap().line.unwrap());
    assert_eq!(places.collect::<Vec<_>>(), [10, 15, 21]);
    assert_eq!(report.findings[2].cause, oomdoc::report::Cause::Fp16Overflow);
    assert!(report.findings[2].fixes[0].apply.contains("dtype=torch.bfloat16"));
    let with_batch =
        report.findings.iter().filter(|finding| changes(finding).any(|change| change.parameter == "batch_size"));
    assert_eq!(
        with_batch.map(|finding| finding.test.as_deref().unwrap()).collect::<Vec<_>>(),
        ["test_forward_backward[8192]"]
    );
}

#[test]
fn two_tests_with_one_error_are_two_failures() {
    let section = &LOG[LOG.find("_ test_half").unwrap() - 24..LOG.find("__ test_tokenizer").unwrap() - 25];
    let report = oomdoc::diagnose(&format!("{section}{}", section.edit("half", "low")));
    let tests: Vec<_> = report.findings.iter().filter_map(|finding| finding.test.as_deref()).collect();
    assert_eq!(tests, ["test_half_precision_sampling", "test_low_precision_sampling"]);
}
