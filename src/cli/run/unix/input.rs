//! Whether a retry can be given the input that the first attempt had.

use std::fs;
use std::io::{self, IsTerminal};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;

use itertools::Itertools;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::SeekFrom;

use crate::facts::Command;

const PIPED: &str = "the job's standard input is a pipe, which cannot be read again. Redirect it from a file, or from /dev/null if the job reads none";

pub struct Input {
    stdin: Stdin,
    /// Those that a shell can redirect and that can be read, each with where it stood.
    descriptors: Vec<(u8, Option<u64>)>,
}

enum Stdin {
    At(u64),
    /// A terminal, or a pipe that was closed with nothing in it.
    Repeatable,
    Stream,
}

impl Input {
    /// Call it before any file is opened, so that each descriptor is an inherited one.
    pub fn mark() -> Self {
        let stdin = match rustix::fs::tell(io::stdin()) {
            _ if io::stdin().is_terminal() => Stdin::Repeatable,
            Ok(start) => Stdin::At(start),
            Err(_) if is_empty_for_good() => Stdin::Repeatable,
            Err(_) => Stdin::Stream,
        };
        let readable = (3..=9).filter(|number| is_readable(&format!("/dev/fd/{number}"))).collect_vec();
        Self { stdin, descriptors: readable.into_iter().map(|number| (number, position(number))).collect() }
    }

    /// Fails with the reason. `files` are the job's own, which may name a pipe as its command can.
    pub fn rewind(&self, command: &Command, files: &[PathBuf]) -> Result<(), String> {
        let is_used_up = |(number, start): &&(u8, Option<u64>)| {
            position(*number) != *start || is_stream(&format!("/dev/fd/{number}"))
        };
        if let Some((number, _)) = self.descriptors.iter().find(is_used_up) {
            return Err(format!("the job has input on descriptor {number}, which cannot be read again"));
        }
        // make names the pipe of its job server there.
        let variables = std::env::vars_os().filter(|(name, _)| !name.to_string_lossy().ends_with("FLAGS"));
        let mut texts = (command.argv.iter().cloned())
            .chain(variables.map(|(_, value)| value.to_string_lossy().into_owned()))
            .chain(files.iter().filter_map(|file| fs::read_to_string(file).ok()));
        if let Some(pipe) = texts.find_map(|text| pipe_named_in(&text)) {
            return Err(format!("{pipe} is a pipe, which cannot be read again. Save the input to a file first"));
        }
        match self.stdin {
            Stdin::At(start) => {
                rustix::fs::seek(io::stdin(), SeekFrom::Start(start)).map(drop).map_err(|_| PIPED.into())
            }
            Stdin::Repeatable => Ok(()),
            Stdin::Stream => Err(PIPED.into()),
        }
    }
}

/// CI systems give a job a pipe, and close it at once.
fn is_empty_for_good() -> bool {
    const WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
    let stdin = io::stdin();
    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&WAIT)) == Ok(1) && rustix::io::ioctl_fionread(&stdin) == Ok(0)
}

/// A descriptor's link has the mode that it was opened with.
fn is_readable(path: &str) -> bool {
    fs::symlink_metadata(path).is_ok_and(|link| link.mode() & 0o444 != 0)
}

fn is_stream(path: &str) -> bool {
    fs::metadata(path).is_ok_and(|own| own.file_type().is_fifo() || own.file_type().is_socket())
}

#[cfg(target_os = "linux")]
fn position(descriptor: u8) -> Option<u64> {
    let about = fs::read_to_string(format!("/proc/self/fdinfo/{descriptor}")).ok()?;
    about.lines().next()?.strip_prefix("pos:")?.trim().parse().ok()
}

/// Here, unlike on Linux, opening a descriptor's name gives the same open file.
#[cfg(not(target_os = "linux"))]
fn position(descriptor: u8) -> Option<u64> {
    rustix::fs::tell(fs::File::open(format!("/dev/fd/{descriptor}")).ok()?).ok()
}

fn pipe_named_in(text: &str) -> Option<String> {
    const MOST_WORDS: usize = 4096;
    let identity = |path: &str| fs::metadata(path).ok().map(|own| (own.dev(), own.ino()));
    let is_pipe = |path: &&str| {
        fs::metadata(path).is_ok_and(|own| own.file_type().is_fifo())
            && is_readable(path)
            && !["/dev/stdin", "/dev/stdout", "/dev/stderr"].map(identity).contains(&identity(path))
    };
    // A name may hold spaces, so it is tried whole as well.
    let whole = text.split(['"', '\'', '=', '\n']);
    let words = text.split(|letter: char| letter.is_whitespace() || "\"'=,:;<>()[]{}|&@".contains(letter));
    whole.interleave(words).unique().take(MOST_WORDS).find(is_pipe).map(str::to_owned)
}
