//! What `oomdoc run` does while the job runs, and which card it takes for the job's.

use oomdoc::report::{Cause, Finding, Outcome, Report, Severity};

use crate::support::{Folder, Output, crash};

/// Its loss climbs and turns NaN, unless its rate is lowered. It then waits for the file `told`, or to be stopped.
const DIVERGING: &str = r#"
[ "$2" = 0.5 ] || exit 0
step=0
for loss in 2.0 1.8 1.7 1.6 30 900 80000 nan nan nan nan nan nan nan nan nan nan nan nan; do
  step=$((step + 1)); echo "step $step loss $loss"
done
for wait in $(seq 300); do [ -s told ] && exit 0; sleep 0.1; done
echo never stopped
"#;

fn run(folder: &Folder, options: &[&str], command: &[&str]) -> (Output, Report) {
    let output = folder.oomdoc(&[&["run", "--output", "json=report.json"], options, &["--"], command].concat());
    (output, serde_json::from_str(&folder.read("report.json")).unwrap())
}

#[test]
fn stop_on_nan_ends_all_of_the_job_and_counts_as_its_failure() {
    let script = format!("trap 'exit 0' TERM\n(echo worker; sleep 30; echo never stopped) &\n{DIVERGING}");
    let folder = Folder::with(&[("job.sh", &script)]);
    let (output, report) = run(&folder, &["--stop-on-nan"], &["sh", "job.sh", "--lr", "0.5"]);
    assert_eq!((output.status, report.outcome, report.other_failure), (143, Outcome::Diagnosed, None));
    assert_eq!((report.findings[0].cause, report.findings[0].severity), (Cause::Divergence, Severity::Error));
    assert!(output.stdout.contains("worker") && !output.stdout.contains("never stopped"), "{}", output.stdout);
}

#[test]
fn a_job_that_was_stopped_for_nan_is_retried() {
    let options = ["--stop-on-nan", "--retry", "1", "--allow-effect", "experiment"];
    let (output, report) = run(&Folder::with(&[("job.sh", DIVERGING)]), &options, &["sh", "job.sh", "--lr", "0.5"]);
    assert_eq!((output.status, report.attempts.len()), (0, 2), "{}", output.stderr);
}

#[test]
fn without_the_flag_it_says_so_once_while_the_job_runs_on() {
    let folder = Folder::with(&[("job.sh", DIVERGING)]);
    let output = folder.shell("$OOMDOC run -- sh job.sh --lr 0.5 2> told");
    assert_eq!((output.status, folder.read("told").matches("--stop-on-nan").count()), (0, 1));
    assert!(!output.stdout.contains("never stopped"));
}

/// A small card that is busy on the first bus, and a large idle one on the second.
const MIXED_CARDS: &str = r#"#!/bin/sh
case $1 in
  --query-gpu*) printf 'index, uuid, name, memory.total [MiB], memory.used [MiB]\n0, GPU-aa, NVIDIA T400 4GB, 4096 MiB, 3600 MiB\n1, GPU-bb, NVIDIA GeForce RTX 4090, 24564 MiB, 2 MiB\n' ;;
  *) printf 'gpu_uuid, pid, used_gpu_memory [MiB]\nGPU-aa, 7001, 3500 MiB\n' ;;
esac
"#;

#[test]
fn a_display_cards_process_is_not_blamed_for_a_job_on_another_card() {
    let without_figures = "jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 2147483648 bytes.";
    let finding = |log: &str, order: &str| {
        let folder = Folder::with(&[("crash.log", log), ("job.sh", "cat crash.log; exit 1")]);
        folder.write_program("nvidia-smi", MIXED_CARDS);
        let variables = format!("unset CUDA_VISIBLE_DEVICES; PATH=$PWD:$PATH CUDA_DEVICE_ORDER={order}");
        folder.shell(&format!("{variables} $OOMDOC run --output json=report.json -- sh job.sh"));
        serde_json::from_str::<Report>(&folder.read("report.json")).unwrap().findings.remove(0)
    };
    let blames = |finding: &Finding| finding.fixes.iter().any(|fix| fix.apply.contains("7001"));
    for log in [&crash(""), without_figures] {
        let finding = finding(log, "FASTEST_FIRST");
        assert!(!blames(&finding) && finding.cause != Cause::OtherProcess);
        assert!(finding.memory.unwrap().total_bytes > Some(20 << 30));
    }
    assert!(blames(&finding(without_figures, "PCI_BUS_ID")), "by the bus, the small card is the job's");
}
