//! `--diff` and `--apply`.

use itertools::Itertools;

use super::edit::Journal;
use super::edit::ledger::Entry;
use super::error::{Error, say};
use super::output::Stream;
use crate::project::Disk;
use crate::render::words;
use crate::report::{Effect, Fix, Report};
use crate::secrets::masked;

/// A lesser fix is not made in place of one whose patch is withheld: nobody asked for that.
fn all_fixes(report: &Report) -> impl Iterator<Item = &Fix> {
    let fixes = report.findings.iter().take(1).flat_map(|finding| &finding.fixes);
    fixes.take_while_inclusive(|fix| fix.why_withheld().is_none())
}

fn say_why_none(report: &Report) {
    let otherwise = match (report.findings.is_empty(), &report.fit) {
        (true, Some(_)) => "nothing needs to change",
        (true, None) => "no failure of memory or numbers was found",
        (false, _) => "no file here is known to set what must change (see --project)",
    };
    let question = report.findings.first().and_then(|finding| finding.question.as_ref());
    let open = question.map(|question| format!("the cause is open. {}", words::question(question)));
    say(&format!(
        "no patch: {}",
        open.as_deref().or(all_fixes(report).find_map(Fix::why_withheld)).unwrap_or(otherwise)
    ));
}

pub fn names_a_line(report: &Report) -> bool {
    report.findings.iter().flat_map(|finding| &finding.fixes).any(is_in_a_file)
}

fn is_in_a_file(fix: &Fix) -> bool {
    fix.changes.iter().any(|change| change.site.is_some()) || !fix.rewrites.is_empty()
}

pub fn withhold_if_made(report: &mut Report, entry: &Entry<'_>) {
    let Some(path) = entry.patched_file() else { return };
    let fixes = report.findings.iter_mut().flat_map(|finding| &mut finding.fixes);
    for fix in fixes.filter(|fix| is_in_a_file(fix)) {
        fix.withhold(&format!("this log has patched {path} already. Run the job again"));
    }
}

pub fn print(report: &Report, stream: Stream) -> Result<(), Error> {
    let shown = masked(report);
    let pairs = all_fixes(report).zip(all_fixes(&shown));
    let patch = pairs.filter(|(fix, _)| fix.may_be_made()).find_map(|(_, shown)| shown.patch.as_deref());
    if patch.is_none() {
        say_why_none(&shown);
    }
    stream.write(patch.unwrap_or_default())
}

/// `is_dated`: the log is a file, whose time shows that it is older than the patch.
pub fn apply(
    report: &Report,
    to: Option<(&Disk, &Entry<'_>)>,
    most_effect: Effect,
    is_dated: bool,
) -> Result<(), Error> {
    let patches = || all_fixes(report).filter(|fix| !fix.rewrites.is_empty() && fix.may_be_made());
    match (patches().find(|fix| fix.effect <= most_effect).zip(to), patches().next()) {
        (Some((fix, (project, entry))), _) => {
            if let (Err(error), false) = (entry.record(&fix.rewrites), is_dated) {
                return Err(Error::Line(format!(
                    "nothing was changed, since the patch cannot be put on record ({error}): name the log's file, or set XDG_STATE_HOME"
                )));
            }
            make(project, fix)?;
            say(&format!("changed {}", words::changes(&fix.changes)));
        }
        (None, Some(fix)) => say(&format!(
            "nothing was changed, since the patch {}: add --allow-effect {}",
            words::effect(fix.effect),
            fix.effect
        )),
        (None, None) => say_why_none(report),
    }
    Ok(())
}

/// Edits all of a fix's files, or none.
fn make(project: &Disk, fix: &Fix) -> Result<(), Error> {
    let unchanged = |error| Error::Line(format!("nothing was changed: {error}"));
    let mut journal = Journal::begin(project).map_err(unchanged)?;
    let Err(error) = journal.make(&fix.rewrites) else {
        journal.keep();
        return Ok(());
    };
    Err(match journal.undo() {
        Ok(_) => unchanged(error),
        Err(_) => Error::Line(format!("only part of the patch was made ({error}): run `oomdoc undo`")),
    })
}
