//! macOS and Windows, through `sysinfo`. On Linux it is built only for its tests.

use std::sync::{LazyLock, Mutex, PoisonError};

use itertools::Itertools;
use sysinfo::{
    MemoryRefreshKind, Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, UpdateKind,
};

use super::system::{Manner, System, Tree};
use crate::facts::Bytes;

pub struct Portable;

/// The table is kept, since a process costs most when it is first seen.
fn with_table<T>(read: impl FnOnce(&mut sysinfo::System) -> Option<T>) -> Option<T> {
    static TABLE: LazyLock<Option<Mutex<sysinfo::System>>> =
        LazyLock::new(|| sysinfo::System::new().ok().map(Mutex::new));
    read(&mut TABLE.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
}

fn least() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}

fn with_live<T>(pid: u32, read: impl FnOnce(&Process) -> T) -> Option<T> {
    let pid = Pid::from_u32(pid);
    with_table(|table| {
        table.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, least());
        table.process(pid).filter(is_live).map(read)
    })
}

fn is_live(process: &&Process) -> bool {
    process.status() != ProcessStatus::Zombie
}

/// On Windows an orphan keeps the id of its dead parent, which a later process may have taken.
fn is_child(process: &Process, parent: &Process) -> bool {
    process.parent() == Some(parent.pid()) && process.start_time() >= parent.start_time()
}

impl System for Portable {
    fn total_memory() -> Option<Bytes> {
        with_table(|table| {
            table.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
            Some(Bytes(table.total_memory())).filter(|total| total.0 > 0)
        })
    }

    fn tree(pid: u32) -> Option<Tree> {
        with_table(|table| {
            table.refresh_processes_specifics(ProcessesToUpdate::All, true, least().with_memory());
            let mut family = vec![table.process(Pid::from_u32(pid)).filter(is_live)?];
            let mut index = 0;
            while let Some(&parent) = family.get(index) {
                let is_new = |process: &&Process| family.iter().all(|own| own.pid() != process.pid());
                let children = table.processes().values().filter(|process| is_child(process, parent));
                family.extend(children.filter(is_live).filter(is_new).collect_vec());
                index += 1;
            }
            let sizes = || family.iter().map(|process| Bytes(process.memory()));
            let pids = family.iter().map(|process| process.pid().as_u32()).collect();
            Some(Tree { pids, resident: sizes().sum(), high_water: sizes().max()? })
        })
    }

    fn arguments(pids: &[u32]) -> Vec<Vec<String>> {
        let pids = pids.iter().copied().map(Pid::from_u32).collect_vec();
        let read = |table: &mut sysinfo::System| {
            let wanted = least().with_cmd(UpdateKind::Always);
            table.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, wanted);
            let words = |pid: &Pid| table.process(*pid).into_iter().flat_map(Process::cmd);
            Some(pids.iter().map(|pid| words(pid).map(|word| word.to_string_lossy().into_owned()).collect()).collect())
        };
        with_table(read).unwrap_or_default()
    }

    fn started(pid: u32) -> Option<u64> {
        with_live(pid, Process::start_time)
    }

    fn end(pid: u32, manner: Manner) {
        with_live(pid, |process| match manner {
            Manner::Ask => process.kill_with(Signal::Term).unwrap_or_else(|| process.kill()),
            Manner::Kill => process.kill(),
        });
    }
}
