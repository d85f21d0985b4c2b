//! What can be seen of a job from outside. It gives less where a file or a program is missing.
//!
//! `system` is what every system answers. `cgroup`, `proc` and `writer` are what only Linux has. Their readers take the
//! root of the file system, so that they can be tested on recorded files.

mod cgroup;
mod gpu;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;
mod proc;
mod system;
mod watcher;
pub mod writer;

use std::path::Path;

pub use system::{Manner, System, ThisSystem};
pub use watcher::{Watched, Watcher};

use crate::analyser::observed::Observed;
use crate::facts::{Bytes, Device};
use cgroup::Cgroup;

/// The machine as it is before the job starts. The job inherits our cgroup and our limits.
#[derive(Default)]
pub struct Surroundings {
    pub host_total: Option<Bytes>,
    pub devices: Vec<Device>,
    is_order_unsure: bool,
    limits: Vec<(Bytes, &'static str)>,
    cgroup: Option<Cgroup>,
    oom_kills: Option<u64>,
}

impl Surroundings {
    pub fn read() -> Self {
        let own = Self::of("self");
        let gpu::Cards { devices, is_order_unsure } = gpu::cards(own.host_total);
        Self { devices, is_order_unsure, ..own }
    }

    /// Those of a process that is running already, without the devices.
    pub fn of(process: &str) -> Self {
        let root = Path::new("/");
        let cgroup = Cgroup::find(root, process);
        let mut limits = proc::limits(root, process);
        limits.extend(cgroup.as_ref().and_then(Cgroup::limit).map(|limit| (limit, "the cgroup's memory limit")));
        Self {
            host_total: ThisSystem::total_memory(),
            devices: Vec::new(),
            is_order_unsure: false,
            limits,
            oom_kills: cgroup.as_ref().and_then(Cgroup::oom_kills),
            cgroup,
        }
    }

    /// The tightest cap, if it is below the machine's RAM.
    pub fn host_limit(&self) -> Option<(Bytes, &'static str)> {
        self.limits.iter().copied().min().filter(|(limit, _)| self.host_total.is_none_or(|total| *limit < total))
    }

    /// The most RAM that the job can have.
    pub fn host_room(&self) -> Option<Bytes> {
        self.host_limit().map(|(limit, _)| limit).or(self.host_total)
    }

    /// What they and the watcher show, once the job has ended.
    pub fn observed(self, watched: Watched) -> Observed {
        Observed {
            scripts: watched.scripts,
            host_total: self.host_total,
            host_limit: self.host_limit(),
            oom_kills: self.oom_kills_since(),
            peak_host: watched.peak_host,
            devices: self.devices,
            is_order_unsure: self.is_order_unsure,
            timeline: watched.timeline,
            ..Observed::default()
        }
    }

    fn oom_kills_since(&self) -> Option<u64> {
        Some(self.cgroup.as_ref()?.oom_kills()?.saturating_sub(self.oom_kills?))
    }
}

pub fn has_gpu() -> bool {
    !gpu::cards(None).devices.is_empty()
}

/// The signals that we inherited as ignored, with signal n as bit n - 1.
#[cfg(unix)]
pub fn ignored_signals() -> u64 {
    proc::ignored_signals(Path::new("/")).unwrap_or_else(ignored_by_a_shell)
}

/// Where there is no `/proc`: a shell inherits what we ignore, and outlives such a signal. `nohup` and `&` ignore these.
#[cfg(unix)]
fn ignored_by_a_shell() -> u64 {
    let outlives = |number: &u64| {
        let mut shell = std::process::Command::new("/bin/sh");
        shell
            .args(["-c", &format!("ulimit -c 0; kill -{number} $$")])
            .output()
            .is_ok_and(|output| output.status.success())
    };
    (1..=3).filter(outlives).map(|number| 1 << (number - 1)).sum()
}

#[cfg(test)]
fn recorded(machine: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/machines").join(machine)
}

#[cfg(all(test, target_os = "linux"))]
#[test]
fn a_shell_shows_the_same_ignored_signals_as_proc() {
    assert_eq!(ignored_by_a_shell(), ignored_signals() & 0b111);
}
