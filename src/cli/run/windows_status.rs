//! The statuses with which Windows ends a process. Such a job often prints nothing.

use crate::analyser::observed::Verdict;

/// Each with whether it proves a shortage of memory.
const STATUSES: [(u32, &str, bool); 7] = [
    (0xC000_0017, "not enough memory or paging file", true),
    (0xC000_012D, "the paging file is too small", true),
    (0x8007_000E, "not enough memory", true),
    (0xC000_0005, "an access violation, which native code can also die of when an allocation fails", false),
    (0xC000_0409, "native code aborted", false),
    (0xC000_00FD, "a stack overflow", false),
    (0xC000_0135, "a DLL was not found", false),
];

fn look_up(status: i32) -> Option<(String, bool)> {
    let (code, meaning, is_shortage) = STATUSES.into_iter().find(|(code, ..)| *code == status.cast_unsigned())?;
    Some((format!("exit status {code:#010X}: {meaning}"), is_shortage))
}

pub fn verdict(status: i32) -> Option<Verdict> {
    look_up(status).and_then(|(text, is_shortage)| is_shortage.then_some(Verdict::OutOfMemory(text)))
}

/// What a status means, unless a verdict says so already.
pub fn notice(status: i32) -> Option<String> {
    look_up(status).and_then(|(text, is_shortage)| (!is_shortage).then(|| format!("The job ended with {text}.")))
}

#[test]
fn only_a_status_that_names_memory_is_a_shortage() {
    let (no_memory, access_violation) = (-1_073_741_801, -1_073_741_819);
    assert!(matches!(verdict(no_memory), Some(Verdict::OutOfMemory(text)) if text.contains("0xC0000017")));
    assert!(notice(access_violation).unwrap().contains("0xC0000005: an access violation"));
    assert!(verdict(access_violation).or(verdict(0x17)).is_none() && notice(no_memory).or(notice(5)).is_none());
}
