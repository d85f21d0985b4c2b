//! What the commands that read logs share: their options, and the reading of files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::args::Common;
use super::error::Error;
use super::progress::Progress;
use super::stdin::Tee;
use crate::analyser::options::Checkpoints;
use crate::input::{self, Content};
use crate::project::{self, Disk};
use crate::{Analyser, Options, ReadError, snapshot};

/// No config, catalog or report comes near this; a larger file was named by mistake.
const MAX_TEXT_FILE: u64 = 16 << 20;

/// When a log was last written, if it is a file.
pub fn saved_at(log: &Path) -> Option<SystemTime> {
    let of_stdin = || same_file::Handle::stdin()?.as_file().metadata();
    let metadata = if log == Path::new("-") { of_stdin() } else { log.metadata() };
    metadata.ok().filter(|metadata| metadata.is_file())?.modified().ok()
}

pub fn files_read(options: &Options) -> Vec<PathBuf> {
    options.project.as_ref().map(Disk::files_read).unwrap_or_default()
}

pub fn read_file(analyser: &mut Analyser, path: &Path, tee: bool) -> Result<(), Error> {
    let read = File::open(path).map_err(ReadError::from).and_then(|mut file| {
        let length = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        snapshot::check_ends(&mut file, length.unwrap_or(0))?;
        let stream = Progress::of_bytes(length, !tee).track(Tee { stream: file, is_on: tee });
        read_to_the_end(analyser, &path.to_string_lossy(), stream, tee)
    });
    read.map_err(|error| Error::reading(path, &error))
}

/// `must_drain`: someone needs the rest read, even if it cannot be diagnosed.
pub fn read_to_the_end(
    analyser: &mut Analyser,
    name: &str,
    mut stream: impl Read + Send,
    must_drain: bool,
) -> Result<(), ReadError> {
    let read = analyser.read(name, &mut stream);
    if must_drain {
        let _ = io::copy(&mut stream, &mut io::sink());
    }
    read
}

pub fn options(common: &Common) -> Result<Options, Error> {
    let mut options = Options::default();
    if !common.no_project {
        let folder = common.project.as_deref().unwrap_or(Path::new("."));
        if !folder.is_dir() {
            return Err(Error::Line(format!("--project needs a folder, and {} is not one", folder.display())));
        }
        options = options.project(folder);
    }
    let folder = options.project.as_ref().map(|disk| disk.root().to_owned());
    options.checkpoints = Some(Checkpoints { find: super::checkpoints::find, folder });
    (options.given.device_memory, options.given.host_memory) = (common.device_memory, common.host_memory);
    for (name, value) in &common.set {
        options = options.set(name, value);
    }
    (options.given.work, options.given.step) = (common.work, common.step);
    for (name, value) in &common.tried {
        options = options.tried(name, value.as_deref());
    }
    if let Some(name) = &common.model {
        options = options.model(name);
    }
    if let Some(line) = &common.command_line {
        options = options.command(line);
    }
    for path in &common.context {
        let (name, text) = (path.to_string_lossy(), read_text(path)?);
        if let Some(reason) = crate::analyser::options::why_unread(&name, &text) {
            return Err(Error::Line(reason.trim_end_matches('.').to_owned()));
        }
        if let Some(project::SyntaxError { language, offset }) = project::syntax_error_in(&name, &text) {
            return Err(Error::in_file(&name, &text, offset..offset, &format!("{name} does not parse as {language}")));
        }
        options = options.context(&name, &text);
    }
    for path in &common.catalog {
        let toml = read_text(path)?;
        let name = path.to_string_lossy();
        options = options.catalog(&toml).map_err(|error| {
            let message = format!("{name}:{}: not a valid catalog: {}", error.line(), error.message());
            Error::in_file(&name, &toml, error.range(), &message)
        })?;
    }
    for id in &common.program {
        options =
            options.program(id).map_err(|error| Error::Line(format!("{error}. `oomdoc frameworks` lists the ids")))?;
    }
    Ok(options)
}

/// A small text file, in any encoding that a log may have.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let fail = |error: ReadError| Error::reading(path, &error);
    let content = File::open(path).and_then(|file| input::open(Box::new(file))).map_err(|error| fail(error.into()))?;
    let stream = match content {
        Content::Text(stream) | Content::BrokenNotebook(stream) => stream,
        Content::Notebook(notebook) => return Ok(notebook.sources.text),
        Content::Binary | Content::Dump(..) | Content::Zip => {
            return Err(Error::Line(format!(
                "cannot read {}: it is not text, or is UTF-16 with no byte-order mark",
                path.display()
            )));
        }
    };
    let mut bytes = Vec::new();
    if stream.take(MAX_TEXT_FILE).read_to_end(&mut bytes).map_err(|error| fail(error.into()))? as u64 == MAX_TEXT_FILE {
        return Err(Error::Line(format!(
            "{} is over 16 MiB, too large for a config: pass a log without an option",
            path.display()
        )));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
