//! When `oomdoc run` retries, and when it says that an attempt has passed.

use std::process::Stdio;

use oomdoc::report::{Cause, Ending, Outcome, Report, Severity};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Folder, wait_for_line};
use crate::trainer::{PLAIN, job, script};

const RETRY: [&str; 8] = ["run", "--retry", "2", "--apply", "--output=json=report.json", "--", "./python", "train.py"];

fn report(folder: &Folder) -> Report {
    crate::formats::check_json(&folder.read("report.json"));
    serde_json::from_str(&folder.read("report.json")).unwrap()
}

/// Elsewhere `/dev/fd` holds no links, and `wc` pads its count.
#[cfg(target_os = "linux")]
#[test]
fn a_job_is_retried_only_on_input_that_it_can_have_again() {
    use crate::strict::Edit;
    use crate::trainer::BY_OPTIONS;

    let attempts = |body: &str, line: &str| {
        let folder = job(&format!("{body}\n{BY_OPTIONS}"), "wc -l");
        folder.write(
            "python",
            folder.read("python").edit("\necho", "\n[ $3 = 128 ] && { read row; read row <&3; } 2>/dev/null\necho"),
        );
        let job = "\"$OOMDOC\" run --retry 1 --output=json=report.json -- ./python train.py --batch_size 128";
        let output = folder.shell(&format!("seq 3 >rows; mkfifo named; {}", line.edit("JOB", job)));
        (report(&folder).attempts.len(), output.stdout)
    };
    for line in [
        "seq 3 | JOB",
        "(sleep 1; seq 3) | JOB",
        "JOB --data <(seq 3)",
        "JOB --data=named",
        "DATA=named JOB",
        "JOB 3<rows",
        "JOB 3< <(seq 3)",
    ] {
        assert_eq!(attempts("", line).0, 1, "{line}");
    }
    assert_eq!(attempts("open('named')", "JOB").0, 1);
    assert_eq!(attempts("", "JOB <rows"), (2, "3\n".into()));
    assert_eq!(attempts("", "JOB --log >(cat) --to /dev/stdout </dev/null"), (2, "0\n".into()));
}

#[test]
fn an_attempt_that_ends_well_has_passed() {
    let folder = job(PLAIN, "exit 0");
    let said = folder.oomdoc(&RETRY).with_status(0).stderr;
    assert!(said.contains("Worked") && report(&folder).attempts[1].has_passed(), "{said}");
}

#[test]
fn an_attempt_that_a_signal_cut_short_has_not_passed() {
    let folder = job(PLAIN, "trap 'exit 0' TERM; echo ready; for i in $(seq 600); do sleep 0.1; done");
    let mut child = folder.process(&RETRY).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_for_line(&mut child);
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    let output = child.wait_with_output().unwrap();
    let (said, report) = (String::from_utf8_lossy(&output.stderr), report(&folder));
    assert_eq!((output.status.code(), folder.read("train.py")), (Some(143), script(PLAIN)));
    assert!(said.contains("stopped by signal 15") && !said.contains("Worked") && !said.contains('✓'), "{said}");
    assert_eq!(
        (report.outcome, report.ending, report.attempts[1].has_passed()),
        (Outcome::Diagnosed, Ending::Unknown, false)
    );
}

#[test]
fn the_first_finding_outlives_a_retry_that_dies_of_something_else() {
    let folder = job(PLAIN, "echo 'KeyError: 1' >&2; exit 5");
    let output = folder.oomdoc(&RETRY);
    assert!(output.status == 5 && output.stderr.contains("The retry died of something else"), "{}", output.stderr);
    let Report { findings, other_failure, .. } = report(&folder);
    assert_eq!((findings[0].cause, findings[0].severity), (Cause::BatchSize, Severity::Error));
    assert!(other_failure.is_some_and(|failure| failure.text.contains("KeyError")));

    let folder = job(PLAIN, "echo 'RuntimeError: DataLoader worker (pid 7) is killed by signal: Bus error.'; exit 1");
    folder.oomdoc(&RETRY);
    let causes: Vec<_> = report(&folder).findings.iter().map(|finding| finding.cause).collect();
    assert_eq!(causes, [Cause::SharedMemory, Cause::BatchSize]);
}
