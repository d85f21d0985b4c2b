//! The files that have been read, within the limits.

use encoding_rs::UTF_8;
use fnv::FnvHashMap;

use super::allowance::Allowance;
use crate::facts::{Bytes, Notebook, ProjectFile, Stored};

pub const MAX_FILE: u64 = 1 << 20;
const MAX_PATCHED_NOTEBOOK: u64 = 32 << 20;
/// What it costs to ask the file system anything.
const STEPS_OF_A_LOOK: usize = 32;

/// A project. Paths are relative to it, with forward slashes.
pub trait Files: std::fmt::Debug + Send + Sync {
    /// A path that starts with a bracket is outside the project, beside the log, and is only ever read.
    ///
    /// Up to `limit` bytes of a regular file that lies inside the project once links are resolved.
    fn read(&self, path: &str, limit: u64) -> Option<Vec<u8>>;
    /// The folders, Python files, launchers and configs in one folder, in order.
    fn list(&self, folder: &str) -> Vec<String>;
    /// Whether it was saved after the log was.
    fn is_newer(&self, path: &str) -> bool;
    /// A path on this machine as a path in the project.
    fn locate(&self, path: &str) -> Option<String>;
}

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command refuses such a file"))]
pub struct SyntaxError {
    pub language: &'static str,
    /// Where the parser stopped. Its own message would quote the file, which may hold anything.
    pub offset: usize,
}

pub struct Store<'f> {
    pub first_syntax_error: Option<SyntaxError>,
    pub source: Option<&'f dyn Files>,
    files: Vec<ProjectFile>,
    known: FnvHashMap<String, Option<usize>>,
    pub allowance: Allowance,
    is_cut_short: bool,
    notices: Vec<String>,
}

impl<'f> Store<'f> {
    pub fn new(source: Option<&'f dyn Files>) -> Self {
        let (files, known, notices) = Default::default();
        Self {
            first_syntax_error: None,
            source,
            files,
            known,
            allowance: Allowance::default(),
            is_cut_short: false,
            notices,
        }
    }

    pub fn open(&mut self, path: &str) -> Option<usize> {
        if !self.allowance.spend(path.len()) {
            return None;
        }
        let path = normalised(path)?;
        if let Some(known) = self.known.get(&path) {
            return *known;
        }
        let file = self.read(&path).map(|(text, stored)| self.add(&path, text, stored));
        self.known.insert(path, file);
        file
    }

    /// For a file that is only a neighbour of the job's, and needs no notice if it is too large.
    pub fn open_quietly(&mut self, path: &str) -> Option<usize> {
        let notices = self.notices.len();
        let file = self.open(path);
        self.notices.truncate(notices);
        file
    }

    /// Opens a path on this machine, if it lies in the project or beside the log.
    pub fn open_local(&mut self, path: &str) -> Option<usize> {
        self.open(&self.source?.locate(path)?)
    }

    fn read(&mut self, path: &str) -> Option<(String, Stored)> {
        self.allowance.spend_steps(STEPS_OF_A_LOOK);
        let bytes = self.source?.read(path, MAX_FILE + 1)?;
        let is_paid = self.allowance.spend(2 * bytes.len());
        if bytes.len() as u64 > MAX_FILE {
            self.notice(format!("{path} is over {}, and was not read.", Bytes(MAX_FILE)));
            return None;
        }
        let (text, encoding, has_errors) = UTF_8.decode(&bytes);
        let stored = match text.len() == bytes.len() {
            _ if encoding != UTF_8 || has_errors => Stored::OtherEncoding,
            true => Stored::Plain,
            false => Stored::Marked,
        };
        is_paid.then(|| (text.into_owned(), stored))
    }

    /// Its outputs make a notebook far larger than its code, and they are passed over quickly.
    pub fn read_notebook(&mut self, path: &str) -> Option<String> {
        let bytes = self.source?.read(path, MAX_PATCHED_NOTEBOOK)?;
        self.allowance.spend(bytes.len());
        String::from_utf8(bytes).ok()
    }

    /// Opens the file whose path in the project is the longest end of a path from another machine.
    pub fn open_by_ending(&mut self, path: &str, folders: &[&str], is_it: impl Fn(&str) -> bool) -> Option<usize> {
        const MAX_DEPTH: usize = 8;
        let parts: Vec<_> = path.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | "..")).collect();
        let endings = (parts.len().saturating_sub(MAX_DEPTH)..parts.len()).map(|start| parts[start..].join("/"));
        let mut paths = endings.flat_map(|ending| folders.iter().map(move |folder| joined(folder, &ending)));
        paths.find_map(|path| self.open(&path).filter(|file| is_it(self.text(*file))))
    }

    pub fn add_unwritable(&mut self, name: &str, text: String) -> usize {
        self.add(name, text, Stored::Elsewhere)
    }

    pub fn add_cells(&mut self, path: &str, code: String, notebook: Notebook) -> usize {
        self.add(path, code, Stored::Cells(notebook))
    }

    fn add(&mut self, path: &str, text: String, stored: Stored) -> usize {
        let stored = if path.starts_with('(') { Stored::Elsewhere } else { stored };
        let is_newer = stored != Stored::Elsewhere && self.source.is_some_and(|source| source.is_newer(path));
        self.files.push(ProjectFile { path: path.to_owned(), text, stored, is_newer });
        self.files.len() - 1
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        let source = self.source.filter(|_| self.allowance.spend_steps(STEPS_OF_A_LOOK));
        let names = source.map(|source| source.list(folder)).unwrap_or_default();
        self.allowance.spend_steps(names.len());
        names
    }

    pub fn is_writable(&self, file: usize) -> bool {
        self.files[file].is_in_project()
    }

    pub fn path(&self, file: usize) -> &str {
        &self.files[file].path
    }

    pub fn text(&self, file: usize) -> &str {
        &self.files[file].text
    }

    pub fn line_at(&self, file: usize, offset: usize) -> u64 {
        self.files[file].line_at(offset)
    }

    pub fn notice(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    pub fn note_syntax_error(&mut self, file: usize, language: &'static str, offset: usize) {
        self.first_syntax_error.get_or_insert(SyntaxError { language, offset });
        let line = self.line_at(file, offset.min(self.text(file).len()));
        self.notice(format!("{}:{line} does not parse as {language}, so its settings were not read.", self.path(file)));
    }

    pub fn note_too_complex(&mut self, file: usize) {
        self.is_cut_short = true;
        if !self.allowance.is_spent() {
            self.notice(format!(
                "{} nests, repeats or includes too much, so its settings were not all read.",
                self.path(file)
            ));
        }
    }

    /// The files, the notices, and whether a limit was met.
    pub fn finish(mut self) -> (Vec<ProjectFile>, Vec<String>, bool) {
        if self.allowance.is_spent() {
            self.notice(
                "The job's files are too large, or expand too much, so their settings were not all read.".into(),
            );
        }
        (self.files, self.notices, self.is_cut_short || self.allowance.is_spent())
    }
}

pub fn joined(folder: &str, path: &str) -> String {
    if folder.is_empty() { path.to_owned() } else { format!("{folder}/{path}") }
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// `None` for a path that leaves the project.
fn normalised(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    (!path.starts_with('/') && !parts.is_empty()).then(|| parts.join("/"))
}
