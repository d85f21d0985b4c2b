//! Linux, through `/proc`. Unlike `sysinfo`, that shows what workers share, and each one's peak.

use std::fs;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use super::proc;
use super::system::{Manner, System, Tree};
use crate::facts::Bytes;
use crate::parse::read_size;

pub struct Linux;

impl System for Linux {
    fn total_memory() -> Option<Bytes> {
        total_memory(Path::new("/"))
    }

    fn tree(pid: u32) -> Option<Tree> {
        proc::tree(Path::new("/"), pid)
    }

    fn arguments(pids: &[u32]) -> Vec<Vec<String>> {
        pids.iter().map(|pid| proc::strings(*pid, "cmdline")).collect()
    }

    fn started(pid: u32) -> Option<u64> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|state| *state != "Z")?;
        fields.nth(18)?.parse().ok()
    }

    fn end(pid: u32, manner: Manner) {
        let signal = match manner {
            Manner::Ask => Signal::TERM,
            Manner::Kill => Signal::KILL,
        };
        let _ = pid.try_into().ok().and_then(Pid::from_raw).map(|pid| kill_process(pid, signal));
    }
}

fn total_memory(root: &Path) -> Option<Bytes> {
    read_size(proc::field(&fs::read_to_string(root.join("proc/meminfo")).ok()?, "MemTotal:")?)
}

#[test]
fn the_machines_ram_is_read() {
    assert_eq!(total_memory(&super::recorded("cgroup-v2")), Some(Bytes(65_839_104 << 10)));
    assert_eq!(total_memory(&super::recorded("none")), None);
}
