//! `oomdoc run`, with real child processes. The jobs are shell scripts, so that the tests need no Python.

use std::fs::File;
use std::io::Read;
use std::process::{Child, Stdio};

use oomdoc::report::{Cause, Confidence, Effect, Outcome, Report, Severity};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};

use crate::formats::check_json;
use crate::support::{FRAGMENTED, Folder, Output, crash, in_repository, process, wait_for_line};

/// Takes `--batch-size N`, and fails above `$LARGEST` with a request in proportion.
const BATCH_JOB: &str = r#"
[ "${2:-64}" -le "$LARGEST" ] && exit 0
sed "s/512.00 MiB/$(( ${2:-64} * 8 )).00 MiB/" crash.log >&2
exit 1
"#;

struct Ran {
    output: Output,
    report: Report,
}

/// Runs `sh job.py ARGS`. The name makes oomdoc read the script for the options that it declares.
fn run(script: &str, options: &[&str], args: &[&str], variables: &[(&str, &str)]) -> Ran {
    let folder = Folder::with(&[("job.py", script), ("crash.log", &crash(""))]);
    let mut command = folder.command(&["run", "--output", "json=report.json"]);
    let output =
        Output::of(command.args(options).args(["--", "sh", "job.py"]).args(args).envs(variables.iter().copied()));
    check_json(&folder.read("report.json"));
    Ran { output, report: serde_json::from_str(&folder.read("report.json")).unwrap() }
}

/// A script that `sh` runs as `shell`, and that declares these options to whoever reads it as Python.
fn declaring(shell: &str, options: &[&str]) -> String {
    let calls: String = options.iter().map(|option| format!("p.add_argument({option})\n")).collect();
    format!("\"\"\":\"\n{shell}\n\":\"\"\"\np = ArgumentParser()\n{calls}p.parse_args()\n")
}

fn arguments(report: &Report) -> Vec<String> {
    report.attempts.iter().map(|attempt| attempt.argv[2..].join(" ")).collect()
}

/// Starts a job, and waits for its first line.
fn start(options: &[&str], script: &str) -> Child {
    let mut command = process();
    command.arg("run").args(options).args(["--", "sh", "-c", script]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    wait_for_line(&mut child);
    child
}

#[test]
fn a_job_that_succeeds_keeps_its_streams_byte_for_byte() {
    let script = r"cat; printf '\033[1m\377\000\rout'; printf 'err\r\n' >&2";
    let output = Folder::with(&[]).command(&["run", "--", "sh", "-c", script]).write_stdin("in\n").output().unwrap();
    assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"in\n\x1b[1m\xff\0\rout"[..], &b"err\r\n"[..]));
    assert!(output.status.success());
}

#[test]
fn the_status_is_the_jobs_own() {
    let folder = Folder::with(&[("not-executable", "")]);
    for (command, status) in [
        (&["sh", "-c", "exit 42"][..], 42),
        (&["sh", "-c", "kill -TERM $$"], 143),
        (&["./not-executable"], 126),
        (&["./missing"], 127),
    ] {
        assert_eq!(folder.oomdoc(&[&["run", "--"], command].concat()).status, status);
    }
}

/// A terminal: the end that a person types at, and the one that a program has.
fn terminal() -> (File, File) {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&ours).and_then(|()| pty::unlockpt(&ours)).unwrap();
    let name = pty::ptsname(&ours, Vec::new()).unwrap();
    (ours.into(), File::options().read(true).write(true).open(name.to_str().unwrap()).unwrap())
}

#[cfg(target_os = "linux")]
#[test]
fn a_single_key_arrives_whichever_stream_the_job_reads_it_from() {
    use std::io::{BufRead, BufReader, Write};

    for stream in [0, 2] {
        let (mut ours, theirs) = terminal();
        let read = format!("timeout --foreground 20 head -c1 <&{stream}");
        let script = format!("stty -icanon -echo <&1; echo ready; [ \"$({read} | tr '\\0' x)\" = q ]");
        let [stdin, stdout, stderr] = [(); 3].map(|()| theirs.try_clone().unwrap());
        let mut job = process()
            .args(["run", "--", "sh", "-c", &script])
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
            .unwrap();
        BufReader::new(&ours).read_line(&mut String::new()).unwrap();
        ours.write_all(b"q").unwrap();
        assert!(job.wait().unwrap().success(), "stream {stream}");
    }
}

#[test]
fn on_a_terminal_the_job_has_a_terminal() {
    let (mut ours, theirs) = terminal();
    let script = "test -t 1 && test ! -t 2 && printf terminal";
    let output =
        process().args(["run", "--", "sh", "-c", script]).stdout(theirs.try_clone().unwrap()).output().unwrap();
    assert!(output.status.success());
    let mut shown = [0; 8];
    ours.read_exact(&mut shown).unwrap();
    assert_eq!(&shown, b"terminal");
}

#[test]
fn signals_reach_the_job_and_end_the_retries() {
    for (name, signal) in [("TERM", Signal::TERM), ("USR1", Signal::USR1), ("XCPU", Signal::XCPU)] {
        let script =
            format!("trap 'echo \"{FRAGMENTED}\"; exit 7' {name}; echo ready; for i in $(seq 600); do sleep 0.1; done");
        let child = start(&["--retry", "2"], &script);
        kill_process(Pid::from_child(&child), signal).unwrap();
        let output = child.wait_with_output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(7) && stderr.contains("fragmentation") && !stderr.contains("retry 1"));
    }
}

#[test]
fn an_orphan_is_not_waited_for_and_what_it_writes_later_arrives() {
    let folder = Folder::with(&[]);
    let job = "/bin/sh -c '(read word < go; echo $word) &'";
    let line = format!("mkfifo go; PATH=/none \"$OOMDOC\" run -- {job} && echo late > go");
    assert_eq!(folder.shell(&line).stdout, "late\n");
}

#[test]
fn a_silent_kill_far_below_the_limit_is_not_put_down_to_memory_with_confidence() {
    let Ran { output, report } = run("sleep 0.3; kill -KILL $$", &[], &[], &[]);
    assert_eq!(output.status, 137);
    // Only a cgroup that counted no kill clears memory altogether.
    match report.findings.first() {
        Some(first) => assert!(first.cause == Cause::HostMemory && first.confidence < Confidence::High, "{first:?}"),
        None => assert!(report.other_failure.unwrap().text.contains("no OOM kill counted")),
    }
}

#[test]
fn only_the_variables_that_bear_on_memory_are_reported() {
    let variables = [("CUDA_VISIBLE_DEVICES", "3"), ("DATABASE", "hunter2"), ("LARGEST", "1")];
    let json =
        serde_json::to_string(&run(BATCH_JOB, &[], &["--batch-size", "8", "--token", "hunter2"], &variables).report);
    assert!(
        json.as_ref().is_ok_and(|json| json.contains("CUDA_VISIBLE_DEVICES") && !json.contains("hunter2")),
        "{json:?}"
    );
}

#[test]
fn a_fix_that_keeps_the_results_is_applied_and_the_success_is_a_warning() {
    let script = format!("[ -n \"$PYTORCH_CUDA_ALLOC_CONF\" ] || {{ echo '{FRAGMENTED}' >&2; exit 1; }}");
    let Ran { output, report } = run(&script, &["--retry", "2"], &[], &[]);
    assert_eq!((output.status, report.attempts.len(), report.outcome), (0, 2, Outcome::NoFailure));
    assert_eq!((report.findings[0].cause, report.findings[0].severity), (Cause::Fragmentation, Severity::Warning));
    assert_eq!(report.attempts[1].env.keys().collect::<Vec<_>>(), ["PYTORCH_CUDA_ALLOC_CONF"]);
    assert!(output.stderr.contains("PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:512 sh job.py"), "{}", output.stderr);
}

#[test]
fn a_fix_that_changes_the_experiment_is_only_named_without_leave() {
    let Ran { output, report } = run(BATCH_JOB, &["--retry", "2"], &["--batch-size", "64"], &[("LARGEST", "16")]);
    assert_eq!((output.status, report.attempts.len()), (1, 1));
    assert!(report.notices.concat().contains("--allow-effect experiment"));
}

#[test]
fn retries_learn_never_repeat_and_stop_when_nothing_is_left() {
    let options = ["--retry", "9", "--allow-effect", "experiment"];
    let passed = run(BATCH_JOB, &options, &["--batch-size", "64"], &[("LARGEST", "5")]).report;
    assert_eq!(arguments(&passed), ["--batch-size 64", "--batch-size 16", "--batch-size 4"]);
    assert_eq!(passed.attempts[2].effect, Some(Effect::Experiment));

    let hopeless = run(BATCH_JOB, &options, &["--batch-size", "16"], &[("LARGEST", "0")]);
    assert_eq!(arguments(&hopeless.report), ["--batch-size 16", "--batch-size 4", "--batch-size 2", "--batch-size 1"]);
    assert_eq!(hopeless.output.status, 1);
}

#[test]
fn an_option_is_used_only_if_it_is_known_to_exist() {
    let options = ["--retry", "2", "--allow-effect", "experiment"];
    let printing = format!("echo 'Namespace(batch_size=64)'{BATCH_JOB}");
    assert_eq!(arguments(&run(&printing, &options, &[], &[("LARGEST", "16")]).report), [""]);
    let declaring = declaring(&printing, &["'--batch-size'"]);
    assert_eq!(arguments(&run(&declaring, &options, &[], &[("LARGEST", "16")]).report), ["", "--batch-size 16"]);
}

#[test]
fn a_command_in_the_log_is_never_run() {
    let script = format!("echo '$ python evil.py --batch-size 64 --wipe'{BATCH_JOB}");
    let options = ["--retry", "2", "--allow-effect", "experiment"];
    let report = run(&script, &options, &["--batch-size", "64"], &[("LARGEST", "16")]).report;
    assert_eq!(report.attempts[1].argv, ["sh", "job.py", "--batch-size", "16"]);
}

#[test]
fn a_failure_that_is_not_ours_is_not_retried() {
    let Ran { output, report } = run("echo 'KeyError: 1' >&2; exit 5", &["--retry", "3"], &[], &[]);
    assert_eq!((output.status, report.attempts.len(), report.outcome), (5, 1, Outcome::OtherFailure));
}

#[test]
fn a_scripts_own_defaults_and_short_options_are_used() {
    let script = declaring(BATCH_JOB, &["'-b', '--batch-size', default=64", "'--grad-accum', default=2"]);
    let retried = |args| arguments(&run(&script, &["--retry", "1"], args, &[("LARGEST", "16")]).report);
    assert_eq!(retried(&[]), ["", "--batch-size 16 --grad-accum 8"]);
    assert_eq!(retried(&["-b", "32"]), ["-b 32", "-b 8 --grad-accum 8"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_write_that_fails_fails_the_job() {
    let folder = Folder::with(&[]);
    let full = folder.shell("\"$OOMDOC\" run -- sh -c 'echo x || exit 7' >/dev/full");
    assert_eq!(full.status, 7, "the job meets the error itself");
    for (job, status) in [("head -c 2000 /dev/zero", 1), ("yes", 141)] {
        let limited = folder.shell(&format!("ulimit -f 1; timeout 60 \"$OOMDOC\" run -- {job} >out"));
        assert!(
            limited.status == status && limited.stderr.contains("could not be written"),
            "{job}: {}",
            limited.status
        );
    }
}

#[test]
fn a_word_that_the_script_would_refuse_is_not_proposed() {
    let proposes = |choices: &str| {
        let script = declaring("cat crash.log; exit 1", &[&format!("'--precision', choices=[{choices}]")]);
        let report = run(&script, &[], &["--precision", "32-true"], &[]).report;
        report.findings[0].fixes.iter().any(|fix| fix.apply == "--precision 16-mixed")
    };
    assert!(proposes("'32-true', '16-mixed'"));
    assert!(!proposes("'32-true', 'bf16-mixed'"));
}

#[test]
fn a_variable_given_to_env_is_changed_in_place() {
    let folder = Folder::with(&[("crash.log", FRAGMENTED)]);
    let job = ["env", "PYTORCH_CUDA_ALLOC_CONF=garbage_collection_threshold:0.9", "sh", "-c", "cat crash.log; exit 1"];
    Output::of(folder.command(&["run", "--retry", "1", "--output", "json=report.json", "--"]).args(job));
    let report: Report = serde_json::from_str(&folder.read("report.json")).unwrap();
    let wanted = "env PYTORCH_CUDA_ALLOC_CONF=garbage_collection_threshold:0.9,max_split_size_mb:512 sh";
    assert!(report.attempts[1].command.starts_with(wanted), "{}", report.attempts[1].command);
}

#[test]
fn the_gpu_peak_is_at_least_what_the_message_reports() {
    let report = run(&format!("echo '{FRAGMENTED}'; exit 1"), &[], &[], &[]).report;
    assert_eq!(report.attempts[0].peak_device_bytes, Some(13 << 29));
}

#[test]
fn nobody_else_is_blamed_for_a_card_that_started_empty() {
    let path = format!("{}:{}", in_repository("fixtures/machines/stand-in").display(), std::env::var("PATH").unwrap());
    let script = "echo 'RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate'; exit 1";
    let cause = |used| run(script, &[], &[], &[("PATH", &path), ("USED_MIB", used)]).report.findings[0].cause;
    assert_eq!((cause("0"), cause("81000")), (Cause::AllocatorLimit, Cause::OtherProcess));
    assert_eq!(cause("0 81000"), Cause::OtherProcess, "the job may have chosen the second card");
}
