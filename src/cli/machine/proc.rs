//! `/proc`: our limits, and the memory of a tree of processes. Where there is none, these give nothing.
//!
//! `procfs` refuses a file that lacks any field that it knows, as those of a sandbox such as gVisor do.

use std::fs;
use std::path::Path;

use super::system::Tree;
use crate::facts::Bytes;
use crate::parse::read_size;

/// The rest of the line that starts with `label`.
pub fn field<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(label)).map(str::trim)
}

/// The soft resource limits that cap memory.
pub fn limits(root: &Path, process: &str) -> Vec<(Bytes, &'static str)> {
    let text = fs::read_to_string(root.join(format!("proc/{process}/limits"))).unwrap_or_default();
    let soft = |label| field(&text, label)?.split_whitespace().next()?.parse().ok().map(Bytes);
    let rows = [
        ("Max data size", "the limit on the data segment (ulimit -d)"),
        ("Max address space", "the limit on the address space (ulimit -v)"),
    ];
    rows.into_iter().filter_map(|(label, name)| Some((soft(label)?, name))).collect()
}

#[cfg(unix)]
pub fn ignored_signals(root: &Path) -> Option<u64> {
    u64::from_str_radix(field(&fs::read_to_string(root.join("proc/self/status")).ok()?, "SigIgn:")?, 16).ok()
}

/// A process and all its descendants; `None` once it has gone.
pub fn tree(root: &Path, pid: u32) -> Option<Tree> {
    let proc = root.join("proc");
    let mut tree = Tree { pids: vec![pid], resident: Bytes(0), high_water: Bytes(0) };
    let mut shared = Bytes(0);
    let mut index = 0;
    while let Some(&pid) = tree.pids.get(index) {
        let status = fs::read_to_string(proc.join(format!("{pid}/status"))).unwrap_or_default();
        let size = |label| field(&status, label).and_then(read_size).unwrap_or_default();
        // Workers map the same libraries and the same shared segments, so those count once.
        let mapped = size("RssFile:") + size("RssShmem:");
        tree.resident = tree.resident + (size("VmRSS:") - mapped);
        shared = shared.max(mapped);
        tree.high_water = tree.high_water.max(size("VmHWM:"));
        let new: Vec<_> = children(&proc, pid).into_iter().filter(|child| !tree.pids.contains(child)).collect();
        tree.pids.extend(new);
        index += 1;
    }
    tree.resident = tree.resident + shared;
    (tree.resident.0 > 0).then_some(tree)
}

fn children(proc: &Path, pid: u32) -> Vec<u32> {
    if proc.join(format!("{pid}/task/{pid}/children")).exists() {
        let threads = fs::read_dir(proc.join(format!("{pid}/task"))).into_iter().flatten().flatten();
        let lists = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
        return lists
            .flat_map(|list| list.split_whitespace().filter_map(|child| child.parse().ok()).collect::<Vec<_>>())
            .collect();
    }
    // A kernel built without that file leaves only the slow way.
    all(proc).filter(|child| parent(proc, *child) == Some(pid)).collect()
}

pub fn all(proc: &Path) -> impl Iterator<Item = u32> + use<> {
    fs::read_dir(proc).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn parent(proc: &Path, pid: u32) -> Option<u32> {
    field(&fs::read_to_string(proc.join(format!("{pid}/status"))).ok()?, "PPid:")?.parse().ok()
}

/// The strings of a process's `cmdline` or `environ`. Empty once it has gone.
pub fn strings(pid: u32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::super::recorded;
    use super::*;

    #[test]
    fn our_limits_are_read() {
        let root = recorded("cgroup-v2");
        assert_eq!(limits(&root, "self").iter().map(|(limit, _)| *limit).collect::<Vec<_>>(), [Bytes::gib(4)]);
    }

    #[test]
    fn a_tree_counts_each_workers_own_memory_and_shared_memory_once() {
        for machine in ["cgroup-v2", "cgroup-v1"] {
            let tree = tree(&recorded(machine), 100).unwrap();
            assert_eq!(
                (tree.pids, tree.resident, tree.high_water),
                (vec![100, 101], Bytes::mib(1000 + 500 + 200), Bytes::mib(1500))
            );
        }
    }

    #[test]
    fn without_proc_there_is_nothing() {
        let root = recorded("none");
        assert!(limits(&root, "self").is_empty() && tree(&root, 100).is_none());
    }
}
