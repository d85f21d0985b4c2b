//! Whether a retry can be given the input that the first attempt had.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::path::PathBuf;

use super::stream::{self, Kind};
use crate::facts::Command;

const PIPED: &str = "the job's standard input is a pipe, which cannot be read again. Redirect it from a file, or from NUL if the job reads none";

pub enum Input {
    At(File, u64),
    Repeatable,
    Stream,
}

impl Input {
    pub fn mark() -> Self {
        // With no standard input, every attempt has none.
        stream::as_file(io::stdin()).map_or(Self::Repeatable, Self::of)
    }

    fn of(mut stdin: File) -> Self {
        match stream::kind(&stdin) {
            Kind::File => stdin.stream_position().map_or(Self::Stream, |start| Self::At(stdin, start)),
            Kind::Device => Self::Repeatable,
            Kind::Pipe => Self::Stream,
        }
    }

    /// Fails with the reason. `files` are the job's own, which may name a pipe as its command can.
    pub fn rewind(&self, command: &Command, files: &[PathBuf]) -> Result<(), String> {
        // Variables are passed over: editors and agents name pipes of their own there.
        let mut texts =
            command.argv.iter().cloned().chain(files.iter().filter_map(|file| fs::read_to_string(file).ok()));
        if texts.any(|text| names_a_pipe(&text)) {
            return Err("the job names a pipe, which cannot be read again. Save the input to a file first".into());
        }
        match self {
            Self::At(stdin, start) => Seek::seek(&mut &*stdin, SeekFrom::Start(*start))
                .map(drop)
                .map_err(|error| format!("the job's standard input cannot be rewound: {error}")),
            Self::Repeatable => Ok(()),
            Self::Stream => Err(PIPED.into()),
        }
    }
}

/// `\\.\pipe\name`, in either case, with either slash, and with the doubled backslashes of a string in code.
fn names_a_pipe(text: &str) -> bool {
    let text = text.to_ascii_lowercase().replace('\\', "/");
    ["//./pipe/", "//?/pipe/", "//.//pipe/"].iter().any(|start| text.contains(start))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    #[test]
    fn a_file_goes_back_to_where_it_stood() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"read\nunread\n").and_then(|()| file.seek(SeekFrom::Start(5))).unwrap();
        let input = Input::of(file.try_clone().unwrap());
        for _ in 0..2 {
            let mut text = String::new();
            file.read_to_string(&mut text).unwrap();
            assert_eq!((text.as_str(), input.rewind(&Command::default(), &[])), ("unread\n", Ok(())));
        }
    }

    #[test]
    fn a_pipe_is_not_said_to_be_rewound_and_the_null_device_needs_none() {
        let rewound = |file| Input::of(file).rewind(&Command::default(), &[]);
        assert_eq!(rewound(stream::as_file(io::pipe().unwrap().0).unwrap()), Err(PIPED.into()));
        assert_eq!(rewound(File::open(if cfg!(windows) { "NUL" } else { "/dev/null" }).unwrap()), Ok(()));
    }

    #[test]
    fn a_named_pipe_is_seen_in_the_command_and_in_the_jobs_files() {
        for (text, is_a_pipe) in
            [(r"\\.\pipe\a", true), ("//./PIPE/a", true), (r"'\\\\.\\pipe\\a'", true), (r".\pipe\a", false)]
        {
            let command = Command { argv: vec![format!("--data={text}")], ..Command::default() };
            assert_eq!(Input::Repeatable.rewind(&command, &[]).is_err(), is_a_pipe, "{text}");
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, text).unwrap();
            let files = [file.path().to_owned()];
            assert_eq!(Input::Repeatable.rewind(&Command::default(), &files).is_err(), is_a_pipe, "{text}");
        }
    }
}
