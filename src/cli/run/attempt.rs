//! One run of the job: start it, pass its output on, watch it, and diagnose it.

use std::ffi::OsString;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Instant, SystemTime};

use super::Plan;
use super::lookout::{Lookout, Unread};
use super::probe::Probe;
use super::relay::{self, Relayed};
use super::stop::stop;
use super::{system, windows_status};
use crate::advice::command_line;
use crate::analyser::observed::{Observed, Verdict};
use crate::cli::error::say;
use crate::cli::machine::{Surroundings, Watcher};
use crate::facts::Command;
use crate::report::{Attempt, Ending, MemorySpace, OtherFailure, Outcome, Report};
use crate::{Analyser, Options};

/// What a shell gives for a command that it cannot find, and for one that it cannot execute.
const NOT_FOUND: i32 = 127;
const NOT_EXECUTABLE: i32 = 126;
/// And for one that SIGTERM ended.
const TERMINATED: i32 = 143;

struct Ended {
    exit_status: i32,
    /// The one that reaches stderr is the last.
    logs: Vec<Relayed>,
    watched: crate::cli::machine::Watched,
    was_stopped: bool,
}

pub struct Attempted {
    pub report: Report,
    pub attempt: Attempt,
    /// Whether the job left a line on stderr unfinished, as a progress bar does.
    pub ends_mid_line: bool,
}

pub fn once(plan: &Plan<'_>, command: &Command, probe: Option<&Probe>) -> Attempted {
    // A reading that fails must not keep the job from running.
    let surroundings = catch_unwind(Surroundings::read).unwrap_or_default();
    let (start, started_at) = (Instant::now(), SystemTime::now());
    let mut attempt = Attempt {
        command: command_line(command).unwrap_or_default(),
        env: command.env.iter().cloned().collect(),
        argv: command.argv.clone(),
        host_limit_bytes: surroundings.host_room().map(|limit| limit.0),
        ..Attempt::default()
    };
    let Ended { exit_status, logs, watched, was_stopped } = match execute(plan, command, &surroundings, probe) {
        Ok(ended) => ended,
        Err(error) => return could_not_start(attempt, &error),
    };
    attempt.exit_status = exit_status;
    attempt.seconds = (start.elapsed().as_secs_f64() * 100.0).round() / 100.0;
    (attempt.peak_host_bytes, attempt.peak_device_bytes) =
        (watched.peak_host.map(|peak| peak.0), watched.peak_device.map(|peak| peak.0));
    attempt.timeline.clone_from(&watched.timeline);

    let ends_mid_line = logs.last().is_some_and(|log| log.ends_mid_line);
    let loss =
        logs.iter().find_map(|log| Some(format!("the job's output could not be written: {}", log.loss.as_ref()?)));
    if let (Some(loss), 0) = (&loss, exit_status) {
        return failed(Attempt { exit_status: 1, ..attempt }, loss.clone());
    }
    loss.iter().for_each(|loss| say(loss));
    let diagnose = || {
        let project = plan.options.project.clone().map(|disk| disk.with_log_time(Some(started_at)));
        let mut analyser = Analyser::new(Options { project, ..plan.options.clone() }.exit_code(exit_status));
        logs.into_iter().for_each(|log| analyser.add_log(log.name, log.kept));
        let text = |own: OsString| own.to_string_lossy().into_owned();
        let environment = Some(std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect());
        let verdict = was_stopped.then(|| Verdict::Stopped("stopped by --stop-on-nan".into()));
        let verdict = verdict.or_else(|| windows_status::verdict(exit_status));
        analyser.observe(Observed {
            command: Some(command.clone()),
            environment,
            verdict,
            ..surroundings.observed(watched)
        });
        analyser.finish_unmasked()
    };
    let mut report = catch_unwind(AssertUnwindSafe(diagnose)).unwrap_or_else(|_| Report {
        notices: vec!["oomdoc failed while reading this job's output.".into()],
        ..Report::default()
    });
    report.notices.extend(was_stopped.then(|| "oomdoc stopped the job, since its loss had stayed NaN.".to_owned()));
    report.notices.extend(windows_status::notice(exit_status));
    attempt.signal = plan.signals.stop();
    if let (Some(signal), 0) = (attempt.signal, exit_status) {
        report.ending = Ending::Unknown;
        report.notices.push(format!("The job left with status 0 after signal {signal}, so it may not have finished."));
    }
    let finding = report.findings.first().filter(|_| report.outcome == Outcome::Diagnosed);
    attempt.cause = finding.map(|finding| finding.cause);
    // A job can fill a card between two samples.
    let on_device =
        finding.and_then(|finding| finding.memory.as_ref().filter(|memory| memory.space == MemorySpace::Device));
    attempt.peak_device_bytes = attempt.peak_device_bytes.max(on_device.and_then(|memory| memory.allocated_bytes));
    Attempted { report, attempt, ends_mid_line }
}

fn execute(
    plan: &Plan<'_>,
    command: &Command,
    surroundings: &Surroundings,
    probe: Option<&Probe>,
) -> io::Result<Ended> {
    // A word that no fix has touched keeps its own bytes, which need not be UTF-8.
    let original = |word: &String| {
        plan.command.iter().find(|own| own.to_string_lossy() == *word).cloned().unwrap_or_else(|| OsString::from(word))
    };
    let mut words = command.argv.iter().map(original);
    let mut process = system::program(words.next().unwrap_or_default());
    process.args(words).envs(command.env.iter().map(|(name, value)| (name, value)));
    process.envs(probe.map(|probe| ("PYTHONPATH", &probe.python_path)));
    let channels = system::connect(&mut process)?;
    let child = process.spawn();
    // Our copies of the write ends must close, or the channels would never end.
    drop(process);
    let mut child = child?;

    let has_exited = AtomicBool::new(false);
    let watcher = Watcher::start(child.id(), !surroundings.devices.is_empty());
    let streams: Vec<_> = channels.iter().map(|_| Unread::default()).collect();
    let (given, card) = (plan.options.given, surroundings.devices.first());
    let lookout = Lookout {
        streams: &streams,
        watcher: &watcher,
        host_limit: given.host_memory.or(surroundings.host_room()),
        device_limit: given.device_memory.or_else(|| Some(card?.total? - card?.used?)),
        stops_on_nan: plan.stops_on_nan,
    };
    let (exit_status, logs, was_stopped) = std::thread::scope(|scope| {
        let (exited, job) = (&has_exited, child.id());
        let terminals = channels.iter().filter_map(system::Channel::terminal).collect();
        let relay = |(channel, unread)| scope.spawn(move || relay::pass_on(channel, exited, unread));
        let relays: Vec<_> = channels.into_iter().zip(&streams).map(relay).collect();
        let (is_running, running) = mpsc::channel();
        let stopper = scope.spawn(move || lookout.watch(&running).then(|| stop(job, exited)));
        let exit_status = plan.signals.wait(&mut child, terminals);
        drop(is_running);
        has_exited.store(true, Ordering::Relaxed);
        let logs = relays.into_iter().filter_map(|relay| relay.join().ok()).collect();
        (exit_status, logs, matches!(stopper.join(), Ok(Some(()))))
    });
    // A job that saves its work and leaves with 0 has still failed. On Windows the status is not even its own.
    let is_replaced = |status| was_stopped && (status == 0 || cfg!(windows));
    let exit_status = exit_status.map(|status| if is_replaced(status) { TERMINATED } else { status })?;
    Ok(Ended { exit_status, logs, watched: watcher.stop(), was_stopped })
}

fn could_not_start(mut attempt: Attempt, error: &io::Error) -> Attempted {
    let is_missing = error.kind() == io::ErrorKind::NotFound;
    attempt.exit_status = if is_missing { NOT_FOUND } else { NOT_EXECUTABLE };
    let reason = if is_missing { "command not found".to_owned() } else { error.to_string() };
    let text = format!("{}: {reason}", attempt.argv.first().map_or("", String::as_str));
    failed(attempt, text)
}

/// A failure that the job's own output does not show.
fn failed(attempt: Attempt, text: String) -> Attempted {
    let failure = OtherFailure {
        test: None,
        source: "(oomdoc run)".into(),
        line: 0,
        cell: None,
        fingerprint: crate::assemble::fingerprint(&[&text]),
        text,
        usually: None,
        location: None,
    };
    let report = Report {
        outcome: Outcome::OtherFailure,
        ending: Ending::Failed,
        other_failure: Some(failure),
        ..Report::default()
    };
    Attempted { report, attempt, ends_mid_line: false }
}
