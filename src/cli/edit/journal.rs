//! A record of edits on disk, written before each is made, so that they can be undone whatever becomes of oomdoc.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use same_file::Handle;

use crate::project::Disk;
use crate::report::Rewrite;

const FOLDER: &str = ".oomdoc-undo";
/// One edit a line. Only the holder of its lock may edit the project.
const EDITS: &str = "edits.jsonl";
/// Holds room for the undoing, in case the job fills the disk.
const SPARE: &str = "spare";
const IGNORE: &str = ".gitignore";

pub struct Journal {
    project: Disk,
    file: File,
    is_locked: bool,
    /// In the order in which they were made.
    made: Vec<Rewrite>,
}

fn folder_of(project: &Disk) -> PathBuf {
    project.root().join(FOLDER)
}

/// A line that was cut short is of an edit that was never made.
fn edits_in(file: &File) -> Vec<Rewrite> {
    serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter().map_while(Result::ok).collect()
}

fn paths_of(edits: &[Rewrite]) -> Option<String> {
    Some(edits.iter().map(|edit| &edit.path).unique().join(", ")).filter(|paths| !paths.is_empty())
}

/// A link that came with the project must not lead a write elsewhere.
fn open_here(path: &Path) -> io::Result<File> {
    let is_there = fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file());
    OpenOptions::new().read(true).write(true).create_new(!is_there).open(path)
}

/// Windows cannot cut short a file that was opened to append.
fn append(mut file: &File, line: &str) -> io::Result<()> {
    file.seek(SeekFrom::End(0))?;
    file.write_all(line.as_bytes())?;
    file.sync_all()
}

fn make_private(folder: &Path) -> io::Result<()> {
    if fs::symlink_metadata(folder).is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(());
    }
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(false).create(folder)?;
    fs::write(folder.join(IGNORE), "*\n")
}

impl Journal {
    pub fn exists(project: &Disk) -> bool {
        folder_of(project).join(EDITS).is_file()
    }

    pub fn edited_paths(project: &Disk) -> Option<String> {
        let path = Self::exists(project).then(|| folder_of(project).join(EDITS))?;
        paths_of(&edits_in(&File::open(path).ok()?))
    }

    /// Takes over the edits of an oomdoc that was killed, and fails beside one that is alive.
    pub fn open(project: &Disk) -> io::Result<Self> {
        let (folder, path) = (folder_of(project), folder_of(project).join(EDITS));
        let file = make_private(&folder).and_then(|()| open_here(&path));
        let file = file.map_err(|error| io::Error::other(format!("{FOLDER}, where edits are recorded: {error}")))?;
        // Some cluster file systems have no locks. There, edits that are on record keep a second oomdoc away.
        let lock = file.try_lock();
        let is_held = matches!(lock, Err(TryLockError::WouldBlock));
        if is_held || Handle::from_path(&path).ok() != Some(Handle::from_file(file.try_clone()?)?) {
            return Err(io::Error::other("another oomdoc is editing this project"));
        }
        Ok(Self { project: project.clone(), made: edits_in(&file), file, is_locked: lock.is_ok() })
    }

    /// A journal with nothing on it yet.
    pub fn begin(project: &Disk) -> io::Result<Self> {
        let journal = Self::open(project)?;
        match paths_of(&journal.made) {
            Some(paths) => Err(io::Error::other(format!("{paths} holds another retry's edits: run `oomdoc undo`"))),
            None => journal.file.set_len(0).map(|()| journal),
        }
    }

    /// Undoes the edits of an oomdoc that is known to be dead.
    pub fn recover(project: &Disk) -> Option<String> {
        let journal = Self::exists(project).then(|| Self::open(project).ok())??;
        journal.is_locked.then(|| journal.undo().ok())??
    }

    pub fn is_empty(&self) -> bool {
        self.made.is_empty()
    }

    /// Refuses all the rewrites if a file has changed since it was read, or cannot be written.
    pub fn make(&mut self, rewrites: &[Rewrite]) -> io::Result<()> {
        let check = |Rewrite { path, old, .. }: &Rewrite| {
            let real = self.project.resolve(path).filter(|real| fs::read(real).is_ok_and(|now| now == old.as_bytes()));
            let real = real.ok_or_else(|| format!("{path} has changed since it was read, or is not UTF-8"))?;
            File::options().write(true).open(&real).map(|_| real).map_err(|error| format!("{path}: {error}"))
        };
        let reals = rewrites.iter().map(check).collect::<Result<Vec<_>, String>>().map_err(io::Error::other)?;
        rewrites.iter().zip(reals).try_for_each(|(rewrite, real)| {
            let made = self.record(rewrite).and_then(|()| super::write(&real, &rewrite.new));
            made.map_err(|error| io::Error::other(format!("{}: {error}", rewrite.path)))
        })
    }

    fn record(&mut self, rewrite: &Rewrite) -> io::Result<()> {
        let line = serde_json::to_string(rewrite)? + "\n";
        append(&open_here(&folder_of(&self.project).join(SPARE))?, &line)?;
        append(&self.file, &line)?;
        self.made.push(rewrite.clone());
        Ok(())
    }

    /// Leaves the edits for good, and gives their files.
    pub fn keep(self) -> Option<String> {
        let folder = folder_of(&self.project);
        let _ = self.file.set_len(0);
        [SPARE, IGNORE, EDITS].into_iter().for_each(|name| drop(fs::remove_file(folder.join(name))));
        drop(self.file);
        let _ = fs::remove_dir(folder);
        paths_of(&self.made)
    }

    /// Says what became of each file. After an error the journal stays, for `oomdoc undo`.
    pub fn undo(self) -> io::Result<Option<String>> {
        let _ = fs::remove_file(folder_of(&self.project).join(SPARE));
        let paths = self.made.iter().map(|edit| &edit.path).unique();
        let undone = paths.map(|path| {
            let edits = self.made.iter().filter(|edit| edit.path == *path).collect_vec();
            let undone = super::undo::file(&self.project, &edits);
            undone.map_err(|error| io::Error::other(format!("{path}: {error}")))
        });
        // One file's failure must not keep the others edited.
        let said = undone.collect_vec().into_iter().collect::<io::Result<Vec<_>>>()?.join("; ");
        Ok(self.keep().map(|_| said))
    }
}
