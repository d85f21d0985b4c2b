//! Under `oomdoc run` a job gets the signals, and its caller the ending, that they would get without it.

use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::support::{Folder, wait_for_line};

/// Prints a line for each signal, and lives for long enough after the first to get a second.
const COUNTER: &str = "trap 'echo got; left=${left:-10}' INT TERM USR1; echo ready; n=600
    while [ $((n -= 1)) -gt 0 ]; do sleep 0.1; [ -n \"$left\" ] && [ $((left -= 1)) = 0 ] && break; done 2>/dev/null";

fn start_in_a_group(command: &mut Command) -> Child {
    // Tests that run in the background inherit SIGINT as ignored. With a handler here, a child gets the default.
    signal_hook::flag::register_conditional_default(signal_hook::consts::SIGINT, Arc::new(true.into())).unwrap();
    let mut child = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_for_line(&mut child);
    child
}

#[test]
fn each_signal_arrives_once_whoever_it_was_sent_to() {
    type Send = fn(Pid, Signal) -> rustix::io::Result<()>;
    let as_timeout_does: Send = |pid, signal| kill_process(pid, signal).and_then(|()| kill_process_group(pid, signal));
    let folder = Folder::with(&[]);
    for (before, send, signal) in [
        (&[] as &[&str], kill_process as Send, Signal::TERM),
        (&[], kill_process_group, Signal::USR1),
        (&[], kill_process_group, Signal::INT),
        (&[], as_timeout_does, Signal::TERM),
        #[cfg(target_os = "linux")]
        (&["setsid"], kill_process_group, Signal::TERM),
    ] {
        let child = start_in_a_group(folder.process(&["run", "--"]).args(before).args(["sh", "-c", COUNTER]));
        send(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait_with_output().unwrap().stdout, b"got\n", "{before:?} {signal:?}");
    }
}

#[test]
fn ctrl_c_stops_a_shell_loop_unless_the_job_outlives_it() {
    let after_ctrl_c = |job: &str| {
        let script = "for i in 1; do \"$0\" run --no-project -- sh -c \"$1\"; echo next; done";
        let child = start_in_a_group(Command::new("bash").args(["-c", script, env!("CARGO_BIN_EXE_oomdoc"), job]));
        kill_process_group(Pid::from_child(&child), Signal::INT).unwrap();
        let output = child.wait_with_output().unwrap();
        (output.status.signal(), String::from_utf8(output.stdout).unwrap())
    };
    assert_eq!(after_ctrl_c("echo ready; exec sleep 60"), (Some(2), String::new()));
    assert_eq!(after_ctrl_c(COUNTER), (None, "got\nnext\n".into()));
}

#[test]
fn the_jobs_status_is_seen_where_sigchld_was_ignored() {
    let output = Folder::with(&[]).shell("trap '' CHLD; exec \"$OOMDOC\" run -- sh -c 'exit 0'");
    assert_eq!((output.status, output.stderr.as_str()), (0, ""));
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_shell_beside_the_job_a_resize_is_not_taken_for_ctrl_c() {
    let job =
        "for own in $(cat /proc/$PPID/task/*/children); do [ $own = $$ ] || { kill -KILL $own; echo killed; }; done
        kill -WINCH $PPID; sleep 1";
    let output = Folder::with(&[]).oomdoc(&["run", "--", "sh", "-c", job]);
    assert_eq!((output.status, output.stdout.as_str()), (0, "killed\n"));
}

#[test]
fn a_piped_job_that_outlives_ctrl_c_is_still_heard() {
    let (reader, mut job) = std::io::pipe().unwrap();
    job.write_all(b"early\n").unwrap();
    let folder = Folder::with(&[]);
    let mut child = start_in_a_group(folder.process(&["--tee"]).env("PATH", folder.path("")).stdin(reader));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(0));
    job.write_all(b"late").unwrap();
    drop(job);
    assert_eq!(child.wait_with_output().unwrap().stdout, b"late");
}
