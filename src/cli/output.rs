//! Where a report goes: a stream, files, and GitHub's step files.

use std::env;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use anstream::AutoStream;
use anstream::stream::RawStream;
use clap::ColorChoice;
use same_file::Handle;

use super::args::Common;
use super::error::{Error, say};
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

/// Masks the report, and writes it to the stream, if one is given, and to each `--output` file.
pub fn deliver(unmasked: &Report, common: &Common, stream: Option<Stream>) -> Result<(), Error> {
    let report = &masked(unmasked);
    if let Some(stream) = stream {
        stream.write(&render::render(common.format, report, stream.setup(common.color)))?;
    }
    if common.format == Format::Github || common.output.iter().any(|(format, _)| *format == Format::Github) {
        append_to_step_file("GITHUB_STEP_SUMMARY", &markdown::render(report));
        append_to_step_file("GITHUB_OUTPUT", &github::outputs(report));
    }
    let setup = Setup { in_checkout: &in_checkout, ..Setup::PLAIN };
    common.output.iter().try_for_each(|(format, path)| write_whole(path, &render::render(*format, report, setup)))
}

/// Refuses, before any work is done, an `--output` that cannot be written or that is one of the inputs.
pub fn check_outputs<'a>(common: &'a Common, logs: impl Iterator<Item = &'a Path> + Clone) -> Result<(), Error> {
    for (_, path) in &common.output {
        let refuse = |why: &str| Err(Error::Line(format!("will not write {}: {why}", path.display())));
        if path.is_dir() || !folder_of(path).is_dir() {
            return refuse("name a file in a folder that exists");
        }
        let Some(target) = path.is_file().then(|| Handle::from_path(path).ok()).flatten() else { continue };
        let files = logs.clone().chain(common.context.iter().chain(&common.catalog).map(PathBuf::as_path));
        let mut inputs = files.filter(|file| file.is_file()).map(Handle::from_path).chain([Handle::stdin()]);
        if inputs.any(|input| input.is_ok_and(|input| input == target)) {
            return refuse("it is an input; choose another path");
        }
    }
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A report file that appears whole or not at all.
pub struct ReportFile {
    path: PathBuf,
    file: Target,
}

enum Target {
    Temporary(tempfile::NamedTempFile),
    /// `/dev/stdout` or a named pipe, which cannot be replaced.
    Device(fs::File),
}

impl ReportFile {
    pub fn create(path: &Path) -> Result<Self, Error> {
        if path.exists() && !path.is_file() {
            let file = OpenOptions::new().append(true).open(path).map_err(|error| cannot_write(path, &error))?;
            return Ok(Self { path: path.to_owned(), file: Target::Device(file) });
        }
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        // Opened as an ordinary file, so that it gets the user's usual permissions.
        let temporary = tempfile::Builder::new()
            .make_in(folder_of(&path), |path| OpenOptions::new().write(true).create_new(true).open(path));
        Ok(Self { file: Target::Temporary(temporary.map_err(|error| cannot_write(&path, &error))?), path })
    }

    pub fn write(&mut self, text: &str) -> Result<(), Error> {
        let file = match &mut self.file {
            Target::Temporary(temporary) => temporary.as_file_mut(),
            Target::Device(file) => file,
        };
        file.write_all(text.as_bytes()).map_err(|error| cannot_write(&self.path, &error))
    }

    pub fn finish(self) -> Result<(), Error> {
        match self.file {
            Target::Temporary(temporary) => {
                // A file that is mounted into a container, such as Kubernetes' termination log, cannot be replaced.
                let copy_into = |refused: tempfile::PersistError| match refused.error.kind() {
                    io::ErrorKind::ResourceBusy => {
                        fs::read(refused.file.path()).and_then(|all| fs::write(&self.path, all))
                    }
                    _ => Err(refused.error),
                };
                temporary
                    .persist(&self.path)
                    .map(drop)
                    .or_else(copy_into)
                    .map_err(|error| cannot_write(&self.path, &error))
            }
            Target::Device(_) => Ok(()),
        }
    }
}

pub fn write_whole(path: &Path, text: &str) -> Result<(), Error> {
    let mut file = ReportFile::create(path)?;
    file.write(text)?;
    file.finish()
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::Line(format!("cannot write {}: {error}", path.display()))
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
