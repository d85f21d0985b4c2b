//! `oomdoc run` on every system: each job is written for `sh` and for `cmd`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::process::Stdio;

use oomdoc::report::{Cause, Report};

use crate::support::{FRAGMENTED, Folder, Output};
use crate::trainer::{PLAIN, project, script};

/// Writes the program `./python`, which on Windows is a batch file.
fn with_python(folder: Folder, sh: &str, cmd: &str) -> Folder {
    if cfg!(windows) {
        folder.write("python.cmd", format!("@echo off\n{cmd}\n").replace('\n', "\r\n"));
    } else {
        folder.write_program("python", &format!("#!/bin/sh\n{sh}\n"));
    }
    folder
}

fn run(folder: &Folder, options: &[&str], stdin: impl Into<Stdio>) -> (Output, Report) {
    let words = [&["run", "--output", "json=report.json"], options, &["--", "./python", "train.py", "--lr", "0.5"]];
    let output = Output::from(folder.process(&words.concat()).stdin(stdin).output().unwrap());
    (output, serde_json::from_str(&folder.read("report.json")).unwrap())
}

#[test]
fn a_retry_gets_a_file_again_and_is_not_made_on_a_pipe() {
    let folder = with_python(
        Folder::with(&[("crash.log", FRAGMENTED), ("input", "first\r\n")]),
        "read word; echo $word; [ -n \"$PYTORCH_CUDA_ALLOC_CONF\" ] || { cat crash.log >&2; exit 9; }",
        "set /p word=\necho %word%\nif defined PYTORCH_CUDA_ALLOC_CONF exit 0\ntype crash.log >&2\nexit 9",
    );
    let (output, report) = run(&folder, &["--retry", "1"], File::open(folder.path("input")).unwrap());
    assert_eq!((output.status, output.stdout.matches("first").count()), (0, 2), "{}", output.stderr);
    let start = if cfg!(windows) { "$env:PYTORCH_CUDA_ALLOC_CONF = " } else { "PYTORCH_CUDA_ALLOC_CONF=" };
    assert!(report.attempts[1].command.starts_with(start), "{}", report.attempts[1].command);

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"first\r\n").unwrap();
    let (output, report) = run(&folder, &["--retry", "1"], reader);
    assert_eq!((output.status, report.attempts.len()), (9, 1));
    assert!(report.notices.concat().contains("standard input is a pipe"), "{:?}", report.notices);
}

#[test]
fn a_jobs_memory_is_known_and_its_workers_are_stopped_with_it() {
    let losses = ["2.0", "1.8", "1.7", "1.6", "30", "900", "80000"].into_iter().chain(["nan"; 12]);
    let log: String = losses.zip(1..).map(|(loss, step)| format!("step {step} loss {loss}\n")).collect();
    let folder = with_python(
        Folder::with(&[("steps.log", &log)]),
        "sh -c 'sleep 1; cat steps.log; read never'; exit",
        "cmd /c \"type steps.log & set /p never=\"",
    );
    let (reader, mut writer) = std::io::pipe().unwrap();
    let (output, report) = run(&folder, &["--stop-on-nan"], reader);
    assert_eq!((output.status, report.findings[0].cause), (143, Cause::Divergence));
    let attempt = &report.attempts[0];
    assert!(attempt.peak_host_bytes > Some(0) && attempt.host_limit_bytes > attempt.peak_host_bytes, "{attempt:?}");
    assert_eq!(writer.write_all(b"\n").unwrap_err().kind(), ErrorKind::BrokenPipe, "no worker is left to read");
}

#[test]
fn an_edit_is_made_for_the_retry_and_undone() {
    let folder = with_python(
        project(PLAIN, &[], ""),
        "cp train.py seen.txt; cat job.log >&2; exit 1",
        "type train.py > seen.txt\ntype job.log >&2\nexit 1",
    );
    let (output, _) = run(&folder, &["--retry", "1", "--apply"], Stdio::null());
    assert!(folder.read("seen.txt").contains("batch_size=32"), "{}", output.stderr);
    assert!(folder.read("train.py") == script(PLAIN) && !folder.path(".oomdoc-undo").exists());
}

#[cfg(windows)]
#[test]
fn a_status_of_windows_is_passed_on_whole_and_read() {
    for (status, cause) in [(0xC000_0017_u32, Some(Cause::HostMemory)), (0xC000_0005, None)] {
        let folder = with_python(Folder::with(&[]), "", &format!("exit {}", status.cast_signed()));
        let (output, report) = run(&folder, &[], Stdio::null());
        assert_eq!((output.status, report.attempts[0].cause), (status.cast_signed(), cause));
        assert!(output.stderr.contains(&format!("{status:#X}")), "{}", output.stderr);
    }
}
