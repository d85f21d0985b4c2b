//! Where a report goes: a stream, files, and GitHub's step files.

use std::env;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use anstream::AutoStream;
use anstream::stream::RawStream;
use clap::ColorChoice;

use super::args::Common;
use super::error::{Error, say};
use super::report_file::ReportFile;
use crate::render::ci::github;
use crate::render::{self, Format, Setup, markdown};
use crate::report::Report;
use crate::secrets::masked;

/// Narrower than this, nothing fits; wider, lines are hard to follow.
const WIDTHS: (usize, usize) = (60, 200);
/// GitHub drops a step's whole summary beyond 1 MiB.
const MAX_SUMMARY: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub fn setup(self, color: ColorChoice) -> Setup<'static> {
        let (color, size) = match self {
            Self::Stdout => (wants_color(color, &io::stdout()), terminal_size::terminal_size_of(io::stdout())),
            Self::Stderr => (wants_color(color, &io::stderr()), terminal_size::terminal_size_of(io::stderr())),
        };
        let width = size.map(|(width, _)| usize::from(width.0)).or_else(|| env::var("COLUMNS").ok()?.parse().ok());
        Setup {
            width: width.map_or(Setup::PLAIN.width, |width| width.clamp(WIDTHS.0, WIDTHS.1)),
            color,
            in_checkout: &in_checkout,
        }
    }

    /// A closed pipe is no error: the reader has seen enough.
    pub fn write(self, text: &str) -> Result<(), Error> {
        // `always` only turns on a Windows console's escape handling; what to colour was decided in `setup`.
        let written = match self {
            Self::Stdout => {
                AutoStream::always(io::stdout().lock()).write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
            }
            Self::Stderr => AutoStream::always(io::stderr().lock()).write_all(text.as_bytes()),
        };
        written.or_else(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => Ok(()),
            _ => Err(Error::Line(format!("cannot write the report: {error}"))),
        })
    }
}

pub fn print(text: &str) -> Result<(), Error> {
    Stream::Stdout.write(text)
}

fn wants_color(choice: ColorChoice, stream: &impl RawStream) -> bool {
    match choice {
        ColorChoice::Auto => AutoStream::choice(stream) != anstream::ColorChoice::Never,
        choice => choice == ColorChoice::Always,
    }
}

/// Masks the report, and writes it to the stream, if one is given, and to each `--output` file that is not among `read`.
pub fn deliver(unmasked: &Report, common: &Common, stream: Option<Stream>, read: &[PathBuf]) -> Result<(), Error> {
    let report = &masked(unmasked);
    if let Some(stream) = stream {
        stream.write(&render::render(common.format, report, stream.setup(common.color)))?;
    }
    if common.format == Format::Github || common.output.iter().any(|(format, _)| *format == Format::Github) {
        append_to_step_file("GITHUB_STEP_SUMMARY", &markdown::render(report));
        append_to_step_file("GITHUB_OUTPUT", &github::outputs(report));
    }
    let setup = Setup { in_checkout: &in_checkout, ..Setup::PLAIN };
    common.output.iter().try_for_each(|(format, path)| {
        let mut file = ReportFile::create(path)?;
        file.write(&render::render(*format, report, setup))?;
        file.finish(read)
    })
}

/// The annotations matter more than these, so a failure is only mentioned.
fn append_to_step_file(variable: &str, text: &str) {
    let Some(path) = env::var_os(variable).filter(|path| !path.is_empty()) else { return };
    let appended = OpenOptions::new().append(true).create(true).open(path).and_then(|mut file| {
        if file.metadata()?.len() + text.len() as u64 > MAX_SUMMARY {
            return Err(io::Error::other("it would pass GitHub's limit of 1 MiB"));
        }
        file.write_all(text.as_bytes())
    });
    if let Err(error) = appended {
        say(&format!("cannot add to ${variable}: {error}"));
    }
}

/// The longest tail of a frame's path that is a file in the checkout. The job may have run in a container, so the
/// folders above the checkout need not match.
fn in_checkout(file: &str) -> Option<String> {
    let root = ["GITHUB_WORKSPACE", "CI_PROJECT_DIR"]
        .into_iter()
        .find_map(env::var_os)
        .map_or_else(|| PathBuf::from("."), PathBuf::from);
    let parts: Vec<&str> = file.split('/').filter(|part| !part.is_empty() && *part != ".").collect();
    let is_inside = |tail: &String| Path::new(tail).components().all(|part| matches!(part, Component::Normal(_)));
    (0..parts.len()).map(|start| parts[start..].join("/")).filter(is_inside).find(|tail| root.join(tail).is_file())
}
