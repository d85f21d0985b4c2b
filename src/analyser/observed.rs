//! What was seen of a job from outside, as facts: its exit status and, under `oomdoc run`, much more.
//!
//! Evidence needs a line to point at, so each observation is also written out as one, in a source of its own.

use crate::assemble::Source;
use crate::clean::Document;
use crate::facts::{
    Bytes, Command, Death, Device, Event, EventKind, Facts, Located, Metric, Producer, Quantity, Reading, Setting,
    Shortage, Span, Style, Trouble, Value,
};
use crate::parse;
use crate::report::MemorySample;

/// What a shell and Python give for SIGKILL.
const KILLED: [i32; 2] = [137, -9];
/// SIGABRT and SIGSEGV.
const FAULTED: [i32; 2] = [134, 139];
/// Over a shorter time, start-up alone looks like growth, unless the job has printed its steps all along.
const LEAST_SECONDS_FOR_A_TREND: f64 = 60.0;
const STEPS_PAST_START_UP: usize = 10;

#[derive(Debug, Default)]
pub struct Observed {
    pub command: Option<Command>,
    /// Only those that bear on memory.
    pub variables: Vec<(String, String)>,
    pub variable_names: Option<Vec<String>>,
    pub host_total: Option<Bytes>,
    /// The tightest cap, and what sets it.
    pub host_limit: Option<(Bytes, &'static str)>,
    pub peak_host: Option<Bytes>,
    /// How far the cgroup's count of OOM kills rose, if it could be read.
    pub oom_kills: Option<u64>,
    /// As they were before the job started, the one that it will use first.
    pub devices: Vec<Device>,
    pub timeline: Vec<MemorySample>,
}

struct Writer {
    source: usize,
    text: String,
    lines: u64,
}

impl Writer {
    fn line(&mut self, text: &str) -> Span {
        let start = self.text.len();
        self.text.extend([text, "\n"]);
        self.lines += 1;
        Span { source: self.source, line: self.lines, start, end: start + text.len() }
    }

    fn size(&mut self, label: &str, size: Option<Bytes>) -> Option<Located<Bytes>> {
        size.map(|size| Located::new(size, self.line(&format!("{label}: {size}"))))
    }
}

impl Observed {
    pub fn into_facts(self, exit_code: Option<i32>, source: usize, markers: &[&str], facts: &mut Facts) -> Source {
        let mut writer = Writer { source, text: String::new(), lines: 0 };
        self.add_settings(markers, &mut writer, facts);
        facts.add_size(Quantity::HostTotal, writer.size("the machine's RAM", self.host_total));
        if let Some((limit, setter)) = self.host_limit {
            facts.add_size(Quantity::HostLimit, writer.size(setter, Some(limit)));
        }
        let first = self.devices.first();
        facts.add_size(Quantity::DeviceTotal, writer.size("the GPU's memory", first.and_then(|device| device.total)));
        let free = first.and_then(|device| Some(device.total? - device.used?));
        facts.add_size(Quantity::DeviceFreeAtStart, writer.size("free on the GPU before the job started", free));
        self.add_trend(&mut writer, facts);
        if let Some(code) = exit_code.filter(|code| *code != 0) {
            self.add_ending(code, &mut writer, facts);
        }
        let name = if self.command.is_some() { "(oomdoc run)" } else { "(--exit-code)" };
        facts.devices.splice(0..0, self.devices);
        facts.commands.extend(self.command);
        facts.variable_names = self.variable_names;
        Source::new(name, Document::verbatim(source, &writer.text))
    }

    fn add_settings(&self, markers: &[&str], writer: &mut Writer, facts: &mut Facts) {
        let Some(command) = &self.command else { return };
        let variables =
            self.variables.iter().map(|(name, value)| Setting::new(name, Value::read(value), Style::Env, None));
        let given = parse::settings_of_command(command).into_iter().chain(variables);
        facts.settings.extend(given.map(|setting| Setting { from_user: true, ..setting }));

        let span = writer.line("the job was started");
        let line = command.argv.join(" ");
        let seen = markers.iter().filter(|marker| line.contains(**marker));
        facts.markers.extend(seen.map(|marker| Located::new((*marker).to_owned(), span)));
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
        let was_killed = KILLED.contains(&code);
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
            _ if FAULTED.contains(&code) && is_near_limit => {
                (Some(Trouble::Killed), format!("exit status {code}: a fault, with its memory near its limit"))
            }
            _ if was_killed => (Some(Trouble::Killed), format!("exit status {code}: ended by SIGKILL")),
            _ if (129..160).contains(&code) => (None, format!("exit status {code}: ended by signal {}", code - 128)),
            _ => (None, format!("exit status {code}")),
        };
        let span = writer.line(&text);
        match trouble {
            Some(trouble) => {
                facts.add_size(Quantity::HostUsed, writer.size("its peak resident memory", self.peak_host));
                let kind = EventKind::Shortage(Box::new(Shortage::host(Producer::System).because(trouble)));
                facts.events.push(Event { span, rank: None, kind, advisory: false });
            }
            None => facts.deaths.push(Death { span, is_echo: true, is_at_start: false }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segfault_is_a_shortage_only_near_the_memory_limit() {
        let shortages = |peak| {
            let (host_limit, peak_host) = (Some((Bytes::mib(1000), "a cap")), Some(Bytes::mib(peak)));
            let mut facts = Facts::default();
            Observed { host_limit, peak_host, ..Observed::default() }.into_facts(Some(139), 0, &[], &mut facts);
            facts.events.len()
        };
        assert_eq!((shortages(950), shortages(300)), (1, 0));
    }
}
