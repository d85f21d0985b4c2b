//! The job's program, streams, Ctrl-C and input, on Windows: plain pipes, and no signals to forward.
//!
//! On Unix it is built only for its tests.

mod channel;
mod input;
mod signals;
mod stream;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

#[cfg(not(unix))]
pub use {
    channel::{Channel, connect},
    input::Input,
    signals::Signals,
};

/// Finds a program as cmd does, by `PATHEXT`: `conda` and `accelerate` may be batch files. This folder comes last.
pub fn program(name: OsString) -> Command {
    let found = which::which(&name).or_else(|_| which::which(Path::new(".").join(&name)));
    Command::new(found.map_or(name, Into::into))
}

#[test]
fn a_program_is_found_on_the_path_or_left_as_it_was_named() {
    let shell = program(if cfg!(windows) { "cmd" } else { "sh" }.into());
    assert!(Path::new(shell.get_program()).is_file(), "{shell:?}");
    assert_eq!(program("no such program".into()).get_program(), "no such program");
}
