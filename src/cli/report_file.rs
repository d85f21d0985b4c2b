//! The files that `--output` names: which may be written, and how.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use serde_json::Value;
use tempfile::{NamedTempFile, SpooledTempFile};

use super::args::Common;
use super::error::Error;
use super::replace::replace;

/// No report is called any of these, and a job's files are, whether or not a log leads to them.
const SOURCE_ENDINGS: &str = ".py .pyi .pyx .ipynb .jl .r .lua .sh .bash .zsh .ps1 .bat .cmd .sbatch .slurm .pbs .lsf .sub \
    .mk makefile dockerfile justfile .env .envrc .yaml .yml .toml .gin .ini .cfg .conf .config .properties .hocon \
    .json5 .jsonc .jsonnet .libsonnet .pbtxt .prototxt requirements.txt";

fn refusal(path: &Path, why: &str) -> Error {
    Error::Line(format!("will not write {}: {why}", path.display()))
}

/// Refuses, before any work is done, an `--output` that cannot be written or that is one of the inputs.
pub fn check_outputs<'a>(common: &'a Common, logs: impl Iterator<Item = &'a Path> + Clone) -> Result<(), Error> {
    for (_, path) in &common.output {
        if path.is_dir() || !folder_of(path).is_dir() {
            return Err(refusal(path, "name a file in a folder that exists"));
        }
        check_unread(path, logs.clone().chain(common.context.iter().chain(&common.catalog).map(PathBuf::as_path)))?;
        let real =
            path.canonicalize().ok().filter(|real| real.metadata().is_ok_and(|own| own.is_file() && own.len() > 0));
        let Some(real) = real else { continue };
        let name = real.to_string_lossy().to_lowercase();
        if SOURCE_ENDINGS.split(' ').any(|ending| name.ends_with(ending)) {
            return Err(refusal(path, "it is source or config; choose another path"));
        }
        if holds_other_json(&real, [".json", ".jsonl", ".ndjson"].iter().any(|ending| name.ends_with(ending))) {
            return Err(refusal(path, "it holds JSON that is not a report of oomdoc's; choose another path"));
        }
    }
    Ok(())
}

/// `is_named_json`: it counts as JSON even if it has comments or is cut short.
fn holds_other_json(path: &Path, is_named_json: bool) -> bool {
    const LARGEST_REPORT: u64 = 32 << 20;
    let mut bytes = Vec::new();
    if File::open(path).and_then(|file| file.take(LARGEST_REPORT).read_to_end(&mut bytes)).is_err() {
        return is_named_json;
    }
    // PowerShell's `>` writes UTF-16, or a byte-order mark.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let is_ours = |item: &Value| item["check_name"].as_str().is_some_and(|name| name.starts_with("oomdoc/"));
    // Of JSON Lines the first is enough.
    match serde_json::Deserializer::from_str(&text).into_iter().next() {
        Some(Ok(Value::Object(fields))) => {
            !["schema_version", "outcome", "findings"].iter().all(|field| fields.contains_key(*field))
        }
        Some(Ok(Value::Array(items))) => !items.iter().all(is_ours),
        _ => is_named_json && text.trim_start().starts_with(['{', '[', '/']),
    }
}

/// Refuses a path that is, by any name, standard input or one of `read`.
pub fn check_unread(path: &Path, read: impl IntoIterator<Item: AsRef<Path>>) -> Result<(), Error> {
    let Some(target) = path.is_file().then(|| Handle::from_path(path).ok()).flatten() else { return Ok(()) };
    let files = read.into_iter().filter(|file| file.as_ref().is_file());
    if files.map(Handle::from_path).chain([Handle::stdin()]).any(|input| input.is_ok_and(|input| input == target)) {
        return Err(refusal(path, "it is an input; choose another path"));
    }
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A report file that is left alone until the report is whole.
pub struct ReportFile {
    path: PathBuf,
    file: Target,
}

enum Target {
    New(NamedTempFile),
    Existing(SpooledTempFile),
    /// `/dev/stdout` or a named pipe, which cannot be replaced.
    Device(File),
}

impl ReportFile {
    pub fn create(path: &Path) -> Result<Self, Error> {
        const MOST_IN_MEMORY: usize = 4 << 20;
        // Opened as an ordinary file, so that it gets the user's usual permissions.
        let open_new = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
        let file = match path {
            _ if path.is_file() => Ok(Target::Existing(SpooledTempFile::new(MOST_IN_MEMORY))),
            _ if path.exists() => OpenOptions::new().append(true).open(path).map(Target::Device),
            _ => tempfile::Builder::new().make_in(folder_of(path), open_new).map(Target::New),
        };
        Ok(Self { file: file.map_err(|error| cannot_write(path, &error))?, path: path.to_owned() })
    }

    pub fn write(&mut self, text: &str) -> Result<(), Error> {
        let file: &mut dyn Write = match &mut self.file {
            Target::New(file) => file,
            Target::Existing(file) => file,
            Target::Device(file) => file,
        };
        file.write_all(text.as_bytes()).map_err(|error| cannot_write(&self.path, &error))
    }

    /// `read` are the files that the report was made from.
    pub fn finish(self, read: &[PathBuf]) -> Result<(), Error> {
        check_unread(&self.path, read)?;
        let finished = match self.file {
            Target::New(file) => file.persist(&self.path).map(drop).map_err(|error| error.error),
            Target::Existing(mut report) => replace(&self.path, &mut report),
            Target::Device(_) => Ok(()),
        };
        finished.map_err(|error| cannot_write(&self.path, &error))
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::Line(format!("cannot write {}: {error}", path.display()))
}
