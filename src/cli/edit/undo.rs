//! Takes oomdoc's edits out of one file, and leaves anyone else's in.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::project::Disk;
use crate::report::Rewrite;

/// `edits` are one file's, the oldest first. Says what became of it.
pub fn file(project: &Disk, edits: &[&Rewrite]) -> io::Result<String> {
    let Some(Rewrite { path, old: original, .. }) = edits.first() else { return Ok(String::new()) };
    let Some(real) = project.resolve(path).filter(|real| real.is_file()) else { return Ok(format!("{path} is gone")) };
    let now = String::from_utf8(fs::read(&real)?).ok();
    if now.as_ref() == Some(original) {
        return Ok(format!("{path} is as it was"));
    }
    let without = |text: String, edit: &&Rewrite| match text {
        _ if text == edit.new || text == edit.old => Some(edit.old.clone()),
        _ => diffy::merge(&edit.new, &text, &edit.old).ok(),
    };
    let Some(undone) = now.and_then(|now| edits.iter().rev().try_fold(now, without)) else {
        let copy = keep_beside(&real, original)?;
        return Ok(format!(
            "{path} has since been changed at the same lines, so it is left; {copy} holds its old text"
        ));
    };
    super::write(&real, &undone)?;
    Ok(format!("{path} is as it was{}", if undone == *original { "" } else { ", but for changes made meanwhile" }))
}

fn keep_beside(real: &Path, text: &str) -> io::Result<String> {
    let prefix = format!("{}.", real.file_name().unwrap_or_default().display());
    let mut copy = tempfile::Builder::new().prefix(&prefix).suffix(".orig").tempfile_in(real.with_file_name(""))?;
    copy.write_all(text.as_bytes())?;
    Ok(copy.keep()?.1.file_name().unwrap_or_default().display().to_string())
}
