//! Which logs have patched which files. A log that prints no value cannot show that its patch has been made.
//!
//! An entry holds paths and hashes, and none of the text of a log or a file.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash};
use std::path::PathBuf;
use std::{env, fs, io};

use fnv::FnvBuildHasher;

use crate::project::Disk;
use crate::report::Rewrite;

/// One log's entry, for one project.
pub struct Entry<'a> {
    project: &'a Disk,
    name: String,
}

fn hash(value: impl Hash) -> u64 {
    FnvBuildHasher::default().hash_one(value)
}

fn folder() -> Option<PathBuf> {
    let named = |variable| env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    let given = named("XDG_STATE_HOME").or_else(|| named("LOCALAPPDATA").filter(|_| cfg!(windows)));
    Some(given.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("oomdoc/patched"))
}

impl<'a> Entry<'a> {
    pub fn of(project: &'a Disk, log: impl Hash) -> Self {
        Self { project, name: format!("{:016x}", hash((project.root(), log))) }
    }

    pub fn record(&self, rewrites: &[Rewrite]) -> io::Result<()> {
        let written = |Rewrite { path, old, new }: &Rewrite| {
            let before: HashSet<_> = old.lines().collect();
            (path.clone(), new.lines().filter(|line| !before.contains(line)).map(|line| hash(line.trim())).collect())
        };
        let folder = folder().ok_or(io::ErrorKind::NotFound)?;
        fs::create_dir_all(&folder)?;
        let entry: Vec<(String, Vec<u64>)> = rewrites.iter().map(written).collect();
        fs::write(folder.join(&self.name), serde_json::to_vec(&entry)?)
    }

    /// A file that still holds a line which this log's patch wrote.
    pub fn patched_file(&self) -> Option<String> {
        let entry: Vec<(String, Vec<u64>)> =
            serde_json::from_slice(&fs::read(folder()?.join(&self.name)).ok()?).ok()?;
        entry.into_iter().find_map(|(path, written)| {
            let text = fs::read_to_string(self.project.resolve(&path).filter(|real| real.is_file())?).ok()?;
            text.lines().any(|line| written.contains(&hash(line.trim()))).then_some(path)
        })
    }
}
