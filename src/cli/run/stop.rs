//! Ends a job as a scheduler does: all its processes are asked to exit, and killed if they have not in time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::cli::machine::{Manner, System, ThisSystem};

/// Slurm's own `KillWait`.
const GRACE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(50);

/// It returns once they are gone, so that a retry finds their memory free.
pub fn stop(job: u32, has_exited: &AtomicBool) {
    // The job itself is known even where processes cannot be listed.
    let end_all = |family: &[Process], manner| {
        let own = (!has_exited.load(Ordering::Relaxed)).then_some(job);
        let others =
            family.iter().filter(|process| process.pid != job && process.is_alive()).map(|process| process.pid);
        own.into_iter().chain(others).for_each(|pid| ThisSystem::end(pid, manner));
    };
    let mut family = Process::family_of(job);
    end_all(&family, Manner::Ask);
    let deadline = Instant::now() + GRACE;
    while !has_exited.load(Ordering::Relaxed) || family.iter().any(Process::is_alive) {
        if Instant::now() > deadline {
            family = family.iter().filter(|own| own.is_alive()).flat_map(|own| Process::family_of(own.pid)).collect();
            return end_all(&family, Manner::Kill);
        }
        std::thread::sleep(PAUSE);
    }
}

struct Process {
    pid: u32,
    started: u64,
}

impl Process {
    fn family_of(pid: u32) -> Vec<Self> {
        let pids = ThisSystem::tree(pid).into_iter().flat_map(|tree| tree.pids);
        pids.filter_map(|pid| Some(Self { pid, started: ThisSystem::started(pid)? })).collect()
    }

    fn is_alive(&self) -> bool {
        ThisSystem::started(self.pid) == Some(self.started)
    }
}
