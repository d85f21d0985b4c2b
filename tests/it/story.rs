//! Which failure ended the job, which are echoes, and which were survived.

use oomdoc::report::{Cause, Confidence, Outcome, Severity};
use oomdoc::{Options, diagnose};

use crate::strict::Edit;
use crate::support::{FORWARD, FULL_CARD, crash, finding, finding_with, read};

const KEY_ERROR: &str = "Traceback (most recent call last):\n  File \"/home/ada/project/train.py\", line 9, in <module>\n    \
    labels = row['label']\nKeyError: 'label'\n";

fn steps(range: std::ops::Range<u32>, loss: impl Fn(u32) -> f64) -> String {
    range.map(|step| format!("step {step} | loss {:.3}\n", loss(step)).to_lowercase()).collect()
}

#[test]
fn ranks_and_wrappers_make_one_finding_of_the_first_failure() {
    let ranks: String = [0, 1, 2, 5]
        .iter()
        .flat_map(|rank| crash("").lines().map(|line| format!("[rank{rank}]: {line}\n")).collect::<Vec<_>>())
        .collect();
    let echoes = "[rank3]:[E101 10:00:00.1 ProcessGroupNCCL.cpp:616] Watchdog caught collective operation timeout\n\
        torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n";
    let report = diagnose(&(ranks + echoes));
    assert_eq!((report.findings.len(), &report.other_failure), (1, &None));
    assert_eq!((report.findings[0].occurrences, &report.findings[0].ranks), (4, &vec![0, 1, 2, 5]));
}

#[test]
fn the_phase_the_step_and_the_users_own_frame_are_named() {
    let finding = finding(&crash(&steps(1..8, |_| 2.0)));
    assert_eq!((finding.phase.as_deref(), finding.step), (Some("in the forward pass"), Some(7)));
    let location = finding.location.unwrap();
    assert_eq!((location.file.as_str(), location.line), ("/home/ada/project/model.py", Some(31)));
}

#[test]
fn a_caught_failure_is_a_warning() {
    let report = diagnose(&format!("{}WARNING: {FULL_CARD}\n{}", steps(1..4, |_| 2.0), steps(4..12, |_| 2.0)));
    assert_eq!((report.outcome, report.findings[0].severity), (Outcome::NoFailure, Severity::Warning));
}

#[test]
fn the_last_of_several_runs_decides() {
    let prompt = "$ python train.py --batch-size 64\n";
    let report = diagnose(&format!("{}{prompt}{KEY_ERROR}", crash(prompt)));
    assert_eq!((report.outcome, report.findings[0].severity), (Outcome::OtherFailure, Severity::Warning));
    assert_eq!(diagnose(&format!("{prompt}{KEY_ERROR}{}", crash(prompt))).outcome, Outcome::Diagnosed);
}

#[test]
fn a_crash_that_is_not_ours_is_quoted() {
    let failure = diagnose(KEY_ERROR).other_failure.unwrap();
    assert_eq!((failure.text.as_str(), failure.line), ("KeyError: 'label'", 4));
}

#[test]
fn the_exit_code_supplies_what_a_pipe_cannot_see() {
    let killed = finding_with(&steps(1..5, |_| 2.0), Options::default().exit_code(137));
    assert_eq!((killed.cause, killed.confidence), (Cause::HostMemory, Confidence::Medium));
    assert_eq!(read(crash(""), Options::default().exit_code(0)).outcome, Outcome::NoFailure);
    assert_eq!(read("all is well", Options::default().exit_code(2)).outcome, Outcome::OtherFailure);
}

#[test]
fn a_climb_tells_divergence_from_overflow() {
    let log = |loss: fn(u32) -> f64| {
        format!("Namespace(precision='16-mixed', lr=0.003)\n{}{}", steps(1..30, loss), steps(30..34, |_| f64::NAN))
    };
    let climbing = finding(&log(|step| 2.0 + 1.5f64.powi(step as i32 - 15)));
    assert_eq!((climbing.cause, climbing.step), (Cause::Divergence, Some(30)));
    assert_eq!(climbing.trend.unwrap().values.last(), Some(&None));
    assert_eq!(finding(&log(|_| 2.0)).cause, Cause::Fp16Overflow);
}

#[test]
fn a_rise_in_memory_tells_a_leak_from_a_batch() {
    let log = |growth: u32| {
        let lines =
            (1..20).map(|step| format!("step {step} | loss 2.0 | gpu_mem: {} MiB\n", 22_000 - growth * (20 - step)));
        format!("{}{FORWARD}{FULL_CARD}", lines.collect::<String>())
    };
    let leak = finding(&log(1000));
    assert_eq!(
        (leak.cause, leak.confidence, leak.trend.unwrap().is_bytes),
        (Cause::MemoryGrowth, Confidence::High, true)
    );
    assert_eq!(finding(&log(0)).cause, Cause::BatchSize);
}

#[test]
fn a_fingerprint_ignores_times_ranks_and_home_folders() {
    let stamped = crash("").edit("/home/ada", "/Users/grace").replace('\n', "\n2026-01-02T03:04:05Z [rank3]: ");
    let fingerprint = |log: &str| finding(log).fingerprint;
    assert_eq!(fingerprint(&stamped), fingerprint(&crash("")));
    assert_ne!(fingerprint(&crash("").edit("model.py", "decoder.py")), fingerprint(&crash("")));
}

#[test]
fn a_survived_failure_is_not_blamed_for_a_later_crash() {
    let survived = format!("{}Retrying with a smaller batch\n{}", crash(""), steps(1..50, |_| 2.0));
    assert_eq!(diagnose(&survived).outcome, Outcome::NoFailure);
    let report = diagnose(&(survived + KEY_ERROR));
    assert_eq!((report.outcome, report.findings[0].severity), (Outcome::OtherFailure, Severity::Warning));
}

#[test]
fn a_word_in_a_folders_name_is_no_evidence() {
    let log = crash("").edit("/project/", "/replay_detection/");
    assert_eq!(finding(&log).cause, Cause::BatchSize);
}

#[test]
fn one_leap_in_memory_is_not_growth() {
    let log = |readings: [u32; 6]| {
        let lines = readings.iter().zip(1..).map(|(gib, step)| format!("step {step} loss 0.5 memory: {gib} GiB\n"));
        crash(&lines.collect::<String>())
    };
    assert_eq!(finding(&log([7, 10, 13, 16, 19, 22])).cause, Cause::MemoryGrowth);
    assert_eq!(finding(&log([6, 7, 8, 9, 10, 22])).cause, Cause::BatchSize);
}

#[test]
fn a_launch_that_completes_outdates_the_crash_before_it() {
    let first = crash("").edit("in forward\n    return self.layers", "in train\n    return self.layers");
    assert_eq!(finding(&first).severity, Severity::Error);
    let log = first + "{'loss': 0.9, 'epoch': 1.0}\n{'train_runtime': 9.0, 'train_loss': 0.8, 'epoch': 2.0}\n";
    assert_eq!(finding(&log).severity, Severity::Warning);
}

#[test]
fn a_traceback_in_an_indented_json_file_is_read() {
    let lines: Vec<_> = crash("").split_inclusive('\n').map(str::to_owned).collect();
    let record = serde_json::to_string_pretty(&serde_json::json!({ "fail_trace": lines })).unwrap();
    assert_eq!(finding(&record).location.unwrap().line, Some(31));
}

#[test]
fn a_log_that_is_cut_off_in_a_traceback_shows_a_failure() {
    assert_eq!(oomdoc::diagnose(crate::support::FORWARD).outcome, oomdoc::report::Outcome::OtherFailure);
}
