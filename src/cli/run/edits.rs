//! The files that retries have edited or copied, which are put back unless an attempt passes.

use std::io::{self, Write};

use tempfile::NamedTempFile;

use crate::cli::edit::Journal;
use crate::facts::Command;
use crate::project::{Disk, Files};
use crate::report::Rewrite;

#[derive(Default)]
pub struct Edits {
    journal: Option<Journal>,
    copies: Vec<NamedTempFile>,
}

impl Edits {
    pub fn make(&mut self, project: &Disk, rewrites: &[Rewrite]) -> io::Result<()> {
        let journal = self.journal.take().map_or_else(|| Journal::begin(project), Ok)?;
        self.journal.insert(journal).make(rewrites)
    }

    pub fn is_empty(&self) -> bool {
        self.journal.as_ref().is_none_or(Journal::is_empty) && self.copies.is_empty()
    }

    /// The word of the command that names the one config that a fix rewrites.
    pub fn config_word(project: &Disk, command: &Command, rewrites: &[Rewrite]) -> Option<usize> {
        let [config] = rewrites else { return None };
        let is_it = |word: &String| {
            word.rsplit('=').next().and_then(|path| project.locate(path)).as_ref() == Some(&config.path)
        };
        command.argv.iter().position(is_it).filter(|_| crate::project::is_config(&config.path))
    }

    /// The command, with a changed copy in place of its config.
    pub fn with_copy(&mut self, project: &Disk, command: &Command, rewrites: &[Rewrite]) -> Option<Command> {
        let at = Self::config_word(project, command, rewrites)?;
        let copy = changed_copy(project, &rewrites[0])?;
        let mut command = command.clone();
        let folder = command.argv[at].rfind(['/', '\\', '=']).map_or(0, |end| end + 1);
        command.argv[at].replace_range(folder.., copy.path().file_name()?.to_str()?);
        self.copies.push(copy);
        Some(command)
    }

    /// Says what became of the files.
    pub fn finish(mut self, project: &Disk, has_passed: bool) -> Vec<String> {
        if has_passed {
            let copy = self.copies.pop().and_then(|copy| project.locate(copy.keep().ok()?.1.to_str()?));
            let copy = copy.map(|path| format!("The config that passed is kept as {path}."));
            let edited = self.journal.and_then(Journal::keep);
            return copy
                .into_iter()
                .chain(edited.map(|paths| format!("The change that passed is left in {paths}.")))
                .collect();
        }
        Vec::from_iter(self.journal.and_then(|journal| match journal.undo() {
            Ok(said) => said.map(|said| format!("No attempt passed, so {said}.")),
            Err(error) => {
                Some(format!("No attempt passed, and the edits could not be undone ({error}). Run `oomdoc undo`."))
            }
        }))
    }
}

/// Writes the new text beside the file, where what it includes is still found. The copy goes when it is dropped.
fn changed_copy(project: &Disk, rewrite: &Rewrite) -> Option<NamedTempFile> {
    let real = project.resolve(&rewrite.path)?;
    let ending = format!(".{}", real.extension()?.to_str()?);
    let mut copy = tempfile::Builder::new().prefix("oomdoc-").suffix(&ending).tempfile_in(real.parent()?).ok()?;
    copy.write_all(rewrite.new.as_bytes()).ok().map(|()| copy)
}
