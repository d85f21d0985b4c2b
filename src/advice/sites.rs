//! Where in the project each edit goes, and the patch that makes them all.

use super::Edit;
use super::patch::{self, Replacement};
use crate::catalog::Lever;
use crate::facts::{Opening, Route};
use crate::job::Incident;
use crate::report::{ChangeKind, Fix, Rewrite, Site};

/// Gives a fix its sites and routes and, if every change has a site, its patch.
pub fn add_to(fix: &mut Fix, it: &Incident<'_>, edits: &[Edit<'_>]) {
    let facts = it.job.facts;
    let has_parser = facts.markers.iter().any(|seen| seen.value.ends_with("Parser"));
    let replacements: Vec<_> = edits.iter().map(|edit| replacement(it, edit)).collect();
    for ((change, edit), replacement) in fix.changes.iter_mut().zip(edits).zip(&replacements) {
        let origin = edit.spelling.source.and_then(|source| source.origin.as_ref());
        let place = replacement.as_ref().map(|own| (own.file, own.range.start));
        let place = place
            .or_else(|| origin?.site.as_ref().filter(|_| !is_stale(edit)).map(|site| (site.file, site.range.start)));
        let file = place.map(|(file, offset)| (&facts.files[file], offset)).filter(|(file, _)| file.is_writable);
        change.site = file.map(|(file, offset)| Site { path: file.path.clone(), line: file.line_at(offset) });
        change.route = match origin {
            Some(origin) => origin.route.clone(),
            None if has_parser && change.kind == ChangeKind::Flag => Route::Argument(change.parameter.clone()),
            None => Route::None,
        };
        fix.notes.extend(staleness(it, edit));
    }
    fix.notes.extend(
        facts
            .assumption
            .clone()
            .filter(|_| fix.changes.iter().any(|change| change.site.is_some() && change.route != Route::None)),
    );
    let all = replacements.into_iter().collect::<Option<Vec<_>>>().and_then(|all| patch::rewritten(&facts.files, &all));
    fix.rewrites = all
        .into_iter()
        .flatten()
        .map(|(file, new)| Rewrite { path: file.path.clone(), old: file.text.clone(), new })
        .collect();
    let patch: String = fix.rewrites.iter().map(|file| patch::diff(&file.path, &file.old, &file.new)).collect();
    fix.patch = Some(patch).filter(|patch| !patch.is_empty());
}

/// Whether `companion` can be written wherever `main` can, so that a patch would be the whole fix.
pub fn can_go_with(it: &Incident<'_>, main: &Edit<'_>, companion: &Edit<'_>) -> bool {
    replacement(it, main).is_none() || replacement(it, companion).is_some()
}

fn is_stale(edit: &Edit<'_>) -> bool {
    let now = edit.spelling.source.map(|source| &source.value).filter(|value| **value != crate::facts::Value::Unset);
    now.zip(edit.current.as_ref())
        .is_some_and(|(now, (then, _))| now != then && (now.number().is_none() || now.number() != then.number()))
}

fn staleness(it: &Incident<'_>, edit: &Edit<'_>) -> Option<String> {
    let source = edit.spelling.source.filter(|_| is_stale(edit))?;
    let site = source.origin.as_ref()?.site.as_ref()?;
    let file = &it.job.facts.files[site.file];
    let (place, then) = (format!("{}:{}", file.path, file.line_at(site.range.start)), &edit.current.as_ref()?.0);
    Some(format!("{place} now holds {}, and not the {then} of this run, so it is left as it is.", source.value))
}

fn replacement(it: &Incident<'_>, edit: &Edit<'_>) -> Option<Replacement> {
    let (files, value) = (&it.job.facts.files, edit.proposed.as_ref().filter(|_| !is_stale(edit))?);
    match edit.spelling.source.and_then(|source| source.origin.as_ref()?.site.as_ref()) {
        Some(site) => patch::replacement(files, site, value),
        None => {
            let name = &edit.spelling.parameter;
            let name = if edit.spelling.kind == ChangeKind::Keyword { name.rsplit('.').next()? } else { name };
            patch::addition(files, opening(it, edit)?, name, value)
        }
    }
}

/// The call or the command that a setting is absent from.
fn opening<'a>(it: &Incident<'a>, edit: &Edit<'_>) -> Option<&'a Opening> {
    let mut openings = it.job.facts.openings.iter();
    let wanted = match edit.spelling.kind {
        ChangeKind::Flag | ChangeKind::Override => return openings.find(|opening| opening.call.is_none()),
        ChangeKind::Keyword => edit.spelling.call?,
        _ => return None,
    };
    // The call that takes the batch may be a subclass of the one that the catalog names.
    let batch = it.dial(Lever::BatchSize).filter(|dial| {
        dial.is_knobs_own && dial.knob.is_some_and(|(framework, _)| framework.call.as_deref() == Some(wanted))
    });
    let wanted = batch.and_then(|dial| dial.source?.owner.as_deref()).unwrap_or(wanted);
    let is_it = |dotted: &str| {
        dotted.rsplit('.').next() == wanted.rsplit('.').next()
            && wanted.split('.').all(|part| dotted.split('.').any(|own| own == part))
    };
    let keyword = edit.spelling.parameter.rsplit('.').next()?;
    openings
        .find(|opening| opening.call.as_deref().is_some_and(is_it))
        .filter(|opening| !opening.keywords.iter().any(|own| own == keyword))
}
