//! The probe's line, as recorded in `fixtures/inspected`. `python/tests` runs the probe itself.

use std::fs;

use itertools::Itertools;
use oomdoc::Options;
use oomdoc::report::{Cause, Confidence};
use serde::Deserialize;

use crate::strict::Edit;
use crate::support::{FORMATS, crash, files, finding, in_repository, piped, proposed_count, read};

const OPENING: &str = "oomdoc-probe/";

#[derive(Deserialize)]
struct Label {
    causes: Vec<Cause>,
}

fn recorded(name: &str) -> String {
    fs::read_to_string(in_repository(&format!("fixtures/inspected/{name}.log"))).unwrap()
}

#[test]
fn the_recorded_jobs_score_what_the_manual_says() {
    let manual = fs::read_to_string(in_repository("docs/accuracy.md")).unwrap();
    let logs = files("fixtures/inspected", "log");
    for (name, keeps_line) in [("With the probe's line", true), ("Without it", false)] {
        let (mut right, mut sure, mut with_a_line) = (0, 0, 0);
        for path in &logs {
            let label: Label = serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
            let log = fs::read_to_string(path).unwrap();
            with_a_line += usize::from(log.contains(OPENING));
            let log = log.split('\n').filter(|line| keeps_line || !line.contains(OPENING)).join("\n");
            let findings = read(log, Options::default()).findings;
            let first = findings.first().filter(|first| label.causes.contains(&first.cause));
            right += usize::from(first.is_some());
            sure += usize::from(first.is_some_and(|first| first.confidence == Confidence::High));
        }
        assert!(2 * with_a_line > logs.len());
        let row = format!("| {name} | {right}/{all} | {sure}/{all} |", all = logs.len());
        assert!(manual.contains(&row), "docs/accuracy.md should hold:\n\n{row}");
        assert!(!keeps_line || (100 * right >= 95 * logs.len() && 100 * sure >= 80 * logs.len()), "{row}");
    }
}

#[test]
fn a_leak_is_named_by_its_holder() {
    let summary = finding(&recorded("ram-leak-make")).summary;
    assert!(summary.contains("`history` holds") && summary.contains("tensors with their graphs"), "{summary}");
}

#[test]
fn measures_give_an_unknown_network_a_budget_and_a_batch_that_passed() {
    let network = finding(&recorded("ram-cnn-constants"));
    assert!(network.budget.as_ref().unwrap().parts.iter().any(|part| part.name == "activations"));
    // 128 is at the very edge of its cap.
    assert_eq!(proposed_count(&network, "BATCH_SIZE"), Some(112));
    // It failed before its logits, which take most of its memory. 38 is the most that passes.
    let batch = proposed_count(&finding(&recorded("hf-trainer-cpu-forward")), "--per_device_train_batch_size");
    assert!(matches!(batch, Some(16..=38)), "{batch:?}");
}

#[test]
fn an_open_diagnosis_of_a_python_job_asks_for_the_flag_once() {
    let log = recorded("multinomial-fp16");
    let bare = log.lines().filter(|line| !line.contains(OPENING)).join("\n");
    assert!(log.contains(OPENING) && finding(&bare).next_step.unwrap().contains("oomdoc run --inspect"));
    let empty = format!("{bare}\n{OPENING}1 {{\"failure\":\"numeric\"}}\n");
    assert!(!finding(&empty).next_step.unwrap().contains("--inspect"));
}

#[test]
fn a_damaged_or_later_line_changes_only_the_notices() {
    let plain = read(crash(""), Options::default());
    assert_eq!((plain.findings.len(), plain.notices.len()), (1, 0));
    for line in [r#"1 {"failure":"memory","roles":{"weights":"#, r#"2 {"failure":"memory"}"#, r#"1 {"updates":-1}"#] {
        let report = read(format!("{}{OPENING}{line}\n", crash("")), Options::default());
        assert_eq!((&report.findings, report.notices.len()), (&plain.findings, 1), "{line}");
    }
}

#[test]
fn a_forged_line_gives_no_name_that_could_run_and_no_figure_overflows() {
    let most = u64::MAX;
    let forged = |name: &str| {
        let array = format!(r#"{{"name":"{name}","dtype":"float32","shape":[{most},{most}]}}"#);
        format!(
            r#"{}{OPENING}1 {{"failure":"memory","updates":{most},"head":{most},"reached":1e-300,"process":{most},"cap":1,
            "has_optimizer":true,"settings":[["{name}.batch_size",{most},"{name}"],["batch_size","{name}","dict"]],
            "roles":{{"weights":{most},"graph":{most},"rest":{most}}},"input":{array},"largest":[{array}],
            "holders":[{{"name":"{name}","types":["{name}"],"count":{most},"passes":{most},"bytes":{most},"in_pass":false}}]}}"#,
            crash("")
        )
        .edit("\n            ", "")
    };
    assert_eq!(piped(forged("history"), &[]).status, 1);
    for format in FORMATS {
        assert_eq!(piped(forged("$(id>PWN)"), &["--format", format]).status, 1);
    }
    let is_shown = |name: &str| {
        let first = finding(&forged(name));
        format!("{} {:?} {:?}", first.summary, first.fixes, first.buffers).contains("PWN")
    };
    assert!(is_shown("PWN") && !is_shown("$(id>PWN)"));
}
