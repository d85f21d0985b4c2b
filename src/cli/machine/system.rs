//! What every system is asked: how much RAM it has, and about processes.

use crate::facts::Bytes;

#[cfg(target_os = "linux")]
pub type ThisSystem = super::linux::Linux;
#[cfg(not(target_os = "linux"))]
pub type ThisSystem = super::portable::Portable;

pub trait System {
    fn total_memory() -> Option<Bytes>;

    /// A process and all its descendants; `None` once it has gone.
    fn tree(pid: u32) -> Option<Tree>;

    /// The command line of each. It is empty for one that has gone.
    fn arguments(pids: &[u32]) -> Vec<Vec<String>>;

    /// When it started, which tells it from a later process with its id. `None` once it has ended, even if no one has
    /// waited for it.
    fn started(pid: u32) -> Option<u64>;

    fn end(pid: u32, manner: Manner);
}

pub struct Tree {
    /// A parent comes before its children.
    pub pids: Vec<u32>,
    pub resident: Bytes,
    /// The most that any one of them is known to have held. On Linux that catches a peak between two samples.
    pub high_water: Bytes,
}

#[derive(Clone, Copy)]
pub enum Manner {
    /// SIGTERM. Windows cannot ask a console program to exit, so there it is a kill.
    Ask,
    Kill,
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};
    use std::time::Duration;

    use super::*;

    fn until<T>(look: impl Fn() -> Option<T>) -> T {
        let mut looks = (0..3000).inspect(|_| std::thread::sleep(Duration::from_millis(20)));
        looks.find_map(|_| look()).expect("it never came about")
    }

    fn a_real_tree_is_measured_and_ended<S: System>() {
        // A shell, and a second one that waits for input.
        let [shell, flag, line] = match cfg!(windows) {
            true => ["cmd", "/c", "cmd /c set /p worker="],
            false => ["sh", "-c", "sh -c 'read worker'; exit"],
        };
        let mut job = Command::new(shell).args([flag, line]).stdin(Stdio::piped()).spawn().unwrap();
        let _input = job.stdin.take();
        let tree = until(|| S::tree(job.id()).filter(|tree| tree.pids.len() > 1));
        assert!(tree.pids[0] == job.id() && !tree.pids.contains(&std::process::id()), "{:?}", tree.pids);
        assert!((Bytes(64 << 10)..Bytes::mib(256)).contains(&tree.resident), "{}", tree.resident);
        assert!(S::total_memory() > Some(Bytes::mib(256)));
        assert!(S::arguments(&tree.pids)[0].concat().contains("worker"));
        assert!(tree.pids.iter().all(|pid| S::started(*pid).is_some()));

        tree.pids.iter().for_each(|pid| S::end(*pid, Manner::Ask));
        until(|| tree.pids.iter().all(|pid| S::started(*pid).is_none()).then_some(()));
        job.wait().unwrap();
        assert!(S::tree(job.id()).is_none());
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn through_proc() {
        a_real_tree_is_measured_and_ended::<super::super::linux::Linux>();
    }

    #[test]
    fn through_sysinfo() {
        a_real_tree_is_measured_and_ended::<super::super::portable::Portable>();
    }
}
