//! Changing the user's files, and changing them back.

mod journal;
pub mod ledger;
mod undo;

use std::fs;
use std::io::{self, Cursor};
use std::path::Path;
use std::time::{Duration, SystemTime};

pub use journal::Journal;

use super::error::{Error, say};
use crate::project::Disk;

/// `oomdoc undo`.
pub fn undo(project: Option<&Disk>) -> Result<u8, Error> {
    let project = project.ok_or_else(|| Error::Line("undo needs a project: leave out --no-project".into()))?;
    let fail = |error: io::Error| Error::Line(format!("cannot undo: {error}"));
    let said =
        if Journal::exists(project) { Journal::open(project).and_then(Journal::undo).map_err(fail)? } else { None };
    say(said.as_deref().unwrap_or("no retry has left edits in this folder"));
    Ok(0)
}

/// Tells of edits that another oomdoc has made, since the job and its report then go by files that are not the user's.
pub fn mention_unfinished(project: &Disk) {
    if let Some(paths) = Journal::edited_paths(project) {
        say(&format!("{paths} holds the edits of a retry that has not finished. If it was killed, run `oomdoc undo`"));
    }
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    // Python reuses a module's bytecode if its size and the second of its last change are the same.
    let metadata = fs::metadata(path)?;
    let age = metadata.modified().ok().and_then(|saved| SystemTime::now().duration_since(saved).ok());
    if path.extension().is_some_and(|own| own == "py") && metadata.len() == text.len() as u64 {
        std::thread::sleep(age.map_or(Duration::ZERO, |age| Duration::from_millis(1020).saturating_sub(age)));
    }
    super::replace::replace(path, &mut Cursor::new(text))
}
