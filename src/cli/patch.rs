//! `--diff` and `--apply`.

use super::error::{Error, say};
use super::output::Stream;
use crate::project::Disk;
use crate::render::words;
use crate::report::{Effect, Fix, Report};
use crate::secrets::masked;

const NO_PATCH: &str = "no fix has a patch: the log leads to no file here that sets what must change (see --project)";

fn all_fixes(report: &Report) -> impl Iterator<Item = &Fix> {
    report.findings.iter().take(1).flat_map(|finding| &finding.fixes)
}

pub fn print(report: &Report, stream: Stream) -> Result<(), Error> {
    let shown = masked(report);
    let pairs = all_fixes(report).zip(all_fixes(&shown));
    let patch = pairs.filter(|(fix, _)| !fix.can_hurt).find_map(|(_, shown)| shown.patch.as_deref());
    if patch.is_none() {
        say(NO_PATCH);
    }
    stream.write(patch.unwrap_or_default())
}

pub fn apply(report: &Report, project: Option<&Disk>, most_effect: Effect) -> Result<(), Error> {
    let patches = || all_fixes(report).filter(|fix| !fix.rewrites.is_empty() && !fix.can_hurt);
    match (patches().find(|fix| fix.effect <= most_effect).zip(project), patches().next()) {
        (Some((fix, project)), _) => {
            project.rewrite(&fix.rewrites).map_err(|error| Error::Line(format!("nothing was changed: {error}")))?;
            say(&format!("changed {}", words::changes(&fix.changes)));
        }
        (None, Some(fix)) => say(&format!(
            "nothing was changed, since the patch {}: add --allow-effect {}",
            words::effect(fix.effect),
            fix.effect
        )),
        (None, None) => say(NO_PATCH),
    }
    Ok(())
}
