//! `oomdoc run`: watches a job from outside, explains its death, and retries with the fix.

mod attempt;
pub mod command;
mod edits;
mod forecast;
mod history;
mod lookout;
mod losses;
#[cfg(any(test, not(unix)))]
#[cfg_attr(unix, allow(dead_code))]
mod portable;
mod probe;
mod relay;
mod retry;
mod stop;
#[cfg(unix)]
mod unix;
mod windows_status;

use std::ffi::OsString;
use std::io::{self, Write};

use super::error::say;
use super::inputs::files_read;
use crate::Options;
use crate::facts::{Command, Shell};
use crate::render::words;
use crate::report::{Effect, Report};
use attempt::Attempted;
#[cfg(not(unix))]
use portable as system;
use probe::Probe;
use retry::{Next, Retrier};
use system::{Input, Signals};
#[cfg(unix)]
use unix as system;

pub struct Plan<'a> {
    pub command: &'a [OsString],
    pub retries: u32,
    /// The furthest that a retry may go.
    pub most_effect: Effect,
    /// A retry may edit the project's files.
    pub may_edit: bool,
    pub stops_on_nan: bool,
    pub options: &'a Options,
    /// Present if there may be a retry.
    pub input: Option<Input>,
    pub signals: &'a Signals,
}

pub struct Finished {
    pub report: Report,
    pub exit_status: i32,
    pub ends_mid_line: bool,
}

/// Ends a line that the job left open on stderr, so that our own words start on a new one.
pub fn end_line(ends_mid_line: bool) {
    if ends_mid_line {
        let _ = io::stderr().write_all(b"\n");
    }
}

fn run(plan: &Plan<'_>) -> Finished {
    let mut command = Command {
        argv: plan.command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        shell: if cfg!(windows) { Shell::Power } else { Shell::Posix },
        ..Command::default()
    };
    let mut retrier = Retrier::new(plan);
    let not_written =
        |error: &io::Error| say(&format!("the job runs without the probe, which cannot be written: {error}"));
    let probe =
        plan.options.given.is_inspected.then(Probe::write).and_then(|probe| probe.inspect_err(not_written).ok());
    let (mut attempts, mut failures) = (Vec::new(), Vec::new());
    let mut applied = None;
    loop {
        let Attempted { mut report, mut attempt, ends_mid_line } = attempt::once(plan, &command, probe.as_ref());
        if let Some((changes, effect)) = applied.take() {
            (attempt.changes, attempt.effect) = (changes, Some(effect));
        }
        let has_passed = attempt.has_passed();
        // A job may exit with 0 when it is told to stop. After a failure, that 0 would say that the fix had worked.
        let exit_status = match attempt.signal {
            Some(signal) if attempt.exit_status == 0 && !attempts.is_empty() => 128 + signal,
            _ => attempt.exit_status,
        };
        let may_retry = !has_passed && attempt.signal.is_none() && attempts.len() < plan.retries as usize;
        attempts.push(attempt);

        let input = plan.input.as_ref().filter(|_| may_retry);
        match input.map(|input| retrier.next(&command, &report, || input.rewind(&command, &files_read(plan.options)))) {
            Some(Next::Try { command: changed, changes, effect, cause }) => {
                end_line(ends_mid_line);
                let (count, with) = (attempts.len(), words::changes(&changes));
                say(&format!("{cause}; retry {count} of {} with {with} ({})", plan.retries, words::effect(effect)));
                (command, applied) = (changed, Some((changes, effect)));
                failures.push(report.findings);
                continue;
            }
            Some(Next::Stop(reason)) => report.notices.push(reason),
            None => {}
        }
        if retrier.has_changed_files() && !has_passed {
            history::withhold_patches(&mut report);
        }
        report.notices.extend(retrier.finish(has_passed));
        history::add(&mut report, &attempts, failures);
        report.attempts = attempts;
        return Finished { report, exit_status, ends_mid_line };
    }
}
