//! What was seen of a job from outside, as facts: its exit status and, where its process was seen, much more.
//!
//! Evidence needs a line to point at, so each observation is also written out as one, in a source of its own.

use itertools::Itertools;

use super::writer::Writer;
use crate::assemble::Source;
use crate::catalog::{Vocabulary, names};
use crate::facts::{
    Authority, Bytes, Claim, Command, Death, Device, Event, EventKind, Facts, Located, Metric, Producer, Quantity,
    Reading, Shortage, Sign, Span, Style, Tone, Trouble, Value,
};
use crate::job::Given;
use crate::parse;
use crate::report::MemorySample;

const SIGABRT: i32 = 6;
const SIGKILL: i32 = 9;
const SIGSEGV: i32 = 11;
/// Over a shorter time, start-up alone looks like growth, unless the job has printed its steps all along.
pub const LEAST_SECONDS_FOR_A_TREND: f64 = 60.0;
/// A longer number may be a key or a PIN of some kind, and is no size.
const LEAST_SECRET_NUMBER: f64 = 1e9;
pub const STEPS_PAST_START_UP: usize = 10;

#[derive(Debug, Default)]
pub struct Observed {
    pub command: Option<Command>,
    /// The commands of the scripts that it started, in order.
    pub scripts: Vec<Command>,
    pub folder: Option<String>,
    /// Every variable that it was started with. Of most, only the name goes any further.
    pub environment: Option<Vec<(String, String)>>,
    pub host_total: Option<Bytes>,
    /// The tightest cap, and what sets it.
    pub host_limit: Option<(Bytes, &'static str)>,
    pub peak_host: Option<Bytes>,
    /// How far the cgroup's count of OOM kills rose, if it could be read.
    pub oom_kills: Option<u64>,
    /// As they were before the job started, the one that it will use first.
    pub devices: Vec<Device>,
    pub timeline: Vec<MemorySample>,
    /// Packages that are installed where it runs, with their versions.
    pub versions: Vec<(String, String)>,
    pub verdict: Option<Verdict>,
    /// Cards of several kinds are numbered by CUDA in an order of its own, so the first is only the likeliest.
    pub is_order_unsure: bool,
}

/// How the job ended, in the words of whoever watched over it. It says more than the job's status does.
#[derive(Debug)]
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command sees a job end"))]
pub enum Verdict {
    OutOfMemory(String),
    /// Its script ran to the end, which it also does after a command of it has failed.
    Completed(String),
    /// It was ended on purpose, for some other reason.
    Stopped(String),
}

impl Observed {
    /// False if the log is of another script than those seen, as when a script only prints a saved log.
    pub fn is_of(&self, facts: &Facts) -> bool {
        let commands = || self.command.iter().chain(&self.scripts);
        failed_script(facts).is_none_or(|failed| {
            commands().any(|command| command.script() == Some(failed))
                || commands().all(|command| command.script().is_none())
        })
    }

    pub fn into_facts(mut self, given: Given, source: usize, vocabulary: &Vocabulary, facts: &mut Facts) -> Source {
        let mut writer = Writer::new(source, None);
        self.add_commands(vocabulary, &mut writer, facts);
        facts.add_size(Quantity::HostTotal, writer.size("the machine's RAM", self.host_total));
        if let Some((limit, setter)) = self.host_limit {
            facts.add_size(Quantity::HostLimit, writer.size(setter, Some(limit)));
        }
        self.find_the_card(facts);
        let first = self.devices.first();
        facts.add_size(Quantity::DeviceTotal, writer.size("the GPU's memory", first.and_then(|device| device.total)));
        let free = first.and_then(|device| Some(device.total? - device.used?));
        facts.add_size(Quantity::DeviceFreeAtStart, writer.size("free on the GPU before the job started", free));
        self.add_trend(&mut writer, facts);
        match (&self.verdict, given.exit_code.or_else(|| self.status_of_a_kill())) {
            (Some(verdict), _) => self.add_verdict(verdict, &mut writer, facts),
            (None, None | Some(0)) => {}
            (None, Some(code)) => self.add_ending(code, &mut writer, facts),
        }
        if given.is_planned {
            let kind = EventKind::Shortage(Box::new(Shortage::device(Producer::PyTorch)));
            facts.events.push(Event { span: writer.line("the job has not run"), rank: None, kind, advisory: false });
        }
        facts.versions.extend(self.versions);
        let name = match (given.is_watched, &self.command) {
            _ if given.is_from_slurm => "(Slurm)",
            (true, _) => "(oomdoc run)",
            (false, Some(_)) => "(the job)",
            (false, None) => "(--exit-code)",
        };
        facts.devices.splice(0..0, self.devices);
        writer.finish(name)
    }

    /// Puts first the card whose size the failure gives. Who holds a card that may not be the job's says nothing.
    fn find_the_card(&mut self, facts: &Facts) {
        let printed = facts.events.iter().rev().find_map(|event| event.shortage()?.figures.total).map(|own| own.bytes);
        let is_it = |device: &Device| device.total.zip(printed).is_some_and(|(a, b)| a.is_same_capacity(b));
        self.devices.sort_by_key(|device| !is_it(device));
        let is_known = !self.is_order_unsure || self.devices.iter().filter(|device| is_it(device)).count() == 1;
        if let Some(first) = self.devices.first_mut().filter(|_| !is_known) {
            (first.used, first.processes) = (None, Vec::new());
        }
    }

    fn add_verdict(&self, verdict: &Verdict, writer: &mut Writer, facts: &mut Facts) {
        match verdict {
            Verdict::OutOfMemory(text) => self.add_kill(Trouble::KilledForMemory, writer.line(text), writer, facts),
            Verdict::Completed(text) => facts.last_lines.push(Located::new(Tone::Completed, writer.line(text))),
            Verdict::Stopped(text) => {
                let span = writer.line(text);
                facts.add_sign(Sign::KilledOnPurpose, span);
                facts.deaths.push(Death { span, is_echo: true, is_at_start: false });
            }
        }
    }

    fn add_kill(&self, trouble: Trouble, span: Span, writer: &mut Writer, facts: &mut Facts) {
        facts.add_size(Quantity::HostUsed, writer.size("its peak resident memory", self.peak_host));
        let kind = EventKind::Shortage(Box::new(Shortage::host(Producer::System).because(trouble)));
        facts.events.push(Event { span, rank: None, kind, advisory: false });
    }

    fn add_commands(&self, vocabulary: &Vocabulary, writer: &mut Writer, facts: &mut Facts) {
        let Some(command) = &self.command else { return };
        let commands =
            [command].into_iter().chain(self.script_that_failed(facts).filter(|_| command.script().is_none()));
        let span = writer.line("the job was started");
        for command in commands.collect_vec() {
            let claims = parse::claims_of_command(command);
            let mut line = command.argv.join(" ");
            for free in claims.iter().filter(|claim| names::is_free_text(&claim.key, &claim.value)) {
                line = line.replacen(&format!("{} {}", free.name, free.value), "", 1).replacen(
                    &format!("{}={}", free.name, free.value),
                    "",
                    1,
                );
            }
            let seen = vocabulary.markers_in(&line);
            facts.markers.extend(seen.map(|marker| Located::new(marker.to_owned(), span)));
            facts.claims.extend(claims.into_iter().map(|claim| claim.with_authority(Authority::Process)));
            facts.commands.push(command.clone());
        }
        let Some(environment) = &self.environment else { return };
        for (name, text) in environment {
            let value = Value::read(text);
            if matches!(value, Value::Bool(_))
                || value.number().is_some_and(|number| number.abs() < LEAST_SECRET_NUMBER)
            {
                facts.plain_variables.push((name.clone(), text.clone()));
            }
            if parse::is_memory_variable(name) {
                facts.claims.push(Claim::new(name, value, Style::Env, None).with_authority(Authority::Process));
            }
        }
        facts.variable_names = Some(environment.iter().chain(&command.env).map(|(name, _)| name.clone()).collect());
    }

    /// `None` if that script was started in several ways, since it is not known which of them failed.
    fn script_that_failed(&self, facts: &Facts) -> Option<&Command> {
        let failed = failed_script(facts).filter(|failed| self.scripts.iter().any(|own| own.script() == Some(failed)));
        self.scripts.iter().filter(|own| failed.is_none() || own.script() == failed).exactly_one().ok()
    }

    /// A pipe does not carry its writer's status, and a job that the kernel kills prints nothing.
    fn status_of_a_kill(&self) -> Option<i32> {
        let (peak, (limit, _)) = self.peak_host.zip(self.host_limit)?;
        (self.oom_kills > Some(0) && peak >= limit.times(0.5)).then_some(128 + SIGKILL)
    }

    fn add_trend(&self, writer: &mut Writer, facts: &mut Facts) {
        let is_short = self.timeline.last().is_none_or(|last| last.seconds < LEAST_SECONDS_FOR_A_TREND);
        if is_short && facts.progress.len() < STEPS_PAST_START_UP {
            return;
        }
        for sample in &self.timeline {
            for (name, bytes) in [("resident memory", sample.host_bytes), ("GPU memory", sample.device_bytes)] {
                if let Some(size) = writer.size(&format!("{name} after {:.0} s", sample.seconds), bytes.map(Bytes)) {
                    facts.readings.push(Reading {
                        metric: Metric::Memory,
                        name: name.into(),
                        value: size.value.0 as f64,
                        span: size.span,
                    });
                }
            }
        }
    }

    fn add_ending(&self, code: i32, writer: &mut Writer, facts: &mut Facts) {
        let is_a_kill = |event: &Event| {
            event.shortage().is_some_and(|shortage| {
                matches!(shortage.trouble, Trouble::Killed | Trouble::WorkerKilled | Trouble::WorkerLost)
            })
        };
        let signal = signal_of(code);
        let was_killed = signal == Some(SIGKILL);
        let limit = self.host_limit.map(|(limit, _)| limit).or(self.host_total);
        let was_far_below = self.peak_host.zip(limit).is_some_and(|(peak, limit)| peak < limit.times(0.5));
        let is_near_limit = self.peak_host.zip(limit).is_some_and(|(peak, limit)| peak >= limit.times(0.8));
        let (trouble, text) = match self.oom_kills {
            Some(kills @ 1..) if was_killed || facts.events.iter().any(is_a_kill) => {
                (Some(Trouble::KilledForMemory), format!("the cgroup's count of OOM kills rose by {kills}"))
            }
            Some(0) if was_killed && was_far_below => {
                (None, "ended by SIGKILL, with no OOM kill counted and far below its memory limit".to_owned())
            }
            // Native code that does not check an allocation dies so.
            _ if matches!(signal, Some(SIGABRT | SIGSEGV)) && is_near_limit => {
                (Some(Trouble::Killed), format!("exit status {code}: a fault, with its memory near its limit"))
            }
            _ if was_killed => (Some(Trouble::Killed), format!("exit status {code}: ended by SIGKILL")),
            _ if let Some(signal) = signal => (None, format!("exit status {code}: ended by signal {signal}")),
            _ => (None, format!("exit status {code}")),
        };
        let span = writer.line(&text);
        match trouble {
            Some(trouble) => self.add_kill(trouble, span, writer, facts),
            None => facts.deaths.push(Death { span, is_echo: true, is_at_start: false }),
        }
    }
}

/// A shell gives 128 more than the signal's number, and Python its negative.
fn signal_of(status: i32) -> Option<i32> {
    match status {
        129..160 => Some(status - 128),
        -31..0 => Some(-status),
        _ => None,
    }
}

/// The file name of the script at the top of the last traceback.
fn failed_script(facts: &Facts) -> Option<&str> {
    let tops = facts.traces.iter().rev().filter_map(crate::timeline::script);
    tops.map(crate::facts::file_name).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segfault_is_a_shortage_only_near_the_memory_limit() {
        let shortages = |code, peak| {
            let (host_limit, peak_host) = (Some((Bytes::mib(1000), "a cap")), Some(Bytes::mib(peak)));
            let mut facts = Facts::default();
            Observed { host_limit, peak_host, ..Observed::default() }.into_facts(
                Given { exit_code: Some(code), ..Given::default() },
                0,
                crate::catalog::Catalog::default().vocabulary(),
                &mut facts,
            );
            facts.events.len()
        };
        for code in [134, 139, -6, -11] {
            assert_eq!((shortages(code, 950), shortages(code, 300)), (1, 0), "{code}");
        }
    }
}
