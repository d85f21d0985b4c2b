//! Samples a job's memory while it runs.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::gpu;
use super::system::{System, ThisSystem, Tree};
use crate::facts::{Bytes, Command};
use crate::report::MemorySample;

const MAX_SAMPLES: usize = 48;
/// The shortest and longest time between samples. It grows with the job's age: a crash at start-up needs fine
/// samples, and a job of days should not be slowed. Only Linux can find a tree without listing every process.
const HOST_INTERVALS: (Duration, Duration) =
    (Duration::from_millis(if cfg!(target_os = "linux") { 20 } else { 100 }), Duration::from_secs(1));
const GPU_INTERVALS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(15));

#[derive(Default, Clone)]
pub struct Watched {
    pub peak_host: Option<Bytes>,
    pub peak_device: Option<Bytes>,
    pub timeline: Vec<MemorySample>,
    /// Each distinct command that runs a Python or Julia script, in order.
    pub scripts: Vec<Command>,
    /// Each entry of the timeline stands for this many seconds; it doubles whenever there are too many.
    resolution: f64,
    pids: Vec<u32>,
    on_device: Option<Bytes>,
}

pub struct Watcher {
    watched: Arc<Mutex<Watched>>,
    /// Dropping these stops the threads, which are never waited for.
    stops: Vec<Sender<()>>,
}

impl Watcher {
    pub fn start(pid: u32, has_gpu: bool) -> Self {
        let watched =
            Arc::new(Mutex::new(Watched { resolution: HOST_INTERVALS.0.as_secs_f64(), ..Watched::default() }));
        let for_host = watched.clone();
        let stops = vec![every(HOST_INTERVALS, move |age| {
            // A process that has exited, and not yet been waited for, holds nothing.
            if let Some(tree) = ThisSystem::tree(pid).filter(|tree| tree.resident.0 > 0) {
                let scripts = scripts_in(&tree.pids);
                let mut watched = for_host.lock().unwrap_or_else(PoisonError::into_inner);
                watched.add(age, tree);
                watched.add_scripts(scripts);
            }
        })];
        let mut watcher = Self { watched, stops };
        if has_gpu {
            watcher.watch_gpu();
        }
        watcher
    }

    pub fn watch_gpu(&mut self) {
        let watched = self.watched.clone();
        self.stops.push(every(GPU_INTERVALS, move |_| {
            let pids = watched.lock().unwrap_or_else(PoisonError::into_inner).pids.clone();
            let held = gpu::held_by(&pids);
            let mut watched = watched.lock().unwrap_or_else(PoisonError::into_inner);
            (watched.on_device, watched.peak_device) = (held, watched.peak_device.max(held));
        }));
    }

    pub fn timeline(&self) -> Vec<MemorySample> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner).timeline.clone()
    }

    pub fn stop(self) -> Watched {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn every(intervals: (Duration, Duration), sample: impl Fn(Duration) + Send + 'static) -> Sender<()> {
    let (stop, stopped): (_, Receiver<()>) = mpsc::channel();
    let start = Instant::now();
    let _ = std::thread::Builder::new().spawn(move || {
        while stopped.recv_timeout((start.elapsed() / 100).clamp(intervals.0, intervals.1))
            == Err(RecvTimeoutError::Timeout)
        {
            sample(start.elapsed());
        }
    });
    stop
}

/// A launcher's own processes come first in a tree, and a script's workers last.
fn scripts_in(pids: &[u32]) -> Vec<Command> {
    const MOST_READ: usize = 8;
    let lines = ThisSystem::arguments(&pids[..pids.len().min(MOST_READ)]);
    lines.into_iter().map(|argv| Command { argv, ..Command::default() }).filter(Command::runs_a_script).collect()
}

impl Watched {
    /// A launcher of ranks, such as torchrun, starts its own script again with other words.
    fn add_scripts(&mut self, alive: Vec<Command>) {
        const MAX_SCRIPTS: usize = 32;
        for command in alive.into_iter().unique_by(|command| command.script().map(str::to_owned)) {
            if self.scripts.len() < MAX_SCRIPTS && !self.scripts.contains(&command) {
                self.scripts.push(command);
            }
        }
    }

    fn add(&mut self, age: Duration, tree: Tree) {
        self.peak_host = self.peak_host.max(Some(tree.resident.max(tree.high_water)));
        self.pids = tree.pids;
        let seconds = (age.as_secs_f64() * 100.0).round() / 100.0;
        self.timeline.push(MemorySample {
            seconds,
            host_bytes: Some(tree.resident.0),
            device_bytes: self.on_device.map(|held| held.0),
        });
        if seconds / self.resolution >= MAX_SAMPLES as f64 {
            self.resolution = 2.0 * seconds / MAX_SAMPLES as f64;
        }
        // Each stretch keeps its highest values.
        let resolution = self.resolution;
        self.timeline.dedup_by(|later, earlier| {
            let is_same_stretch = (later.seconds / resolution).floor() == (earlier.seconds / resolution).floor();
            if is_same_stretch {
                (earlier.host_bytes, earlier.device_bytes) =
                    (earlier.host_bytes.max(later.host_bytes), earlier.device_bytes.max(later.device_bytes));
            }
            is_same_stretch
        });
    }
}
