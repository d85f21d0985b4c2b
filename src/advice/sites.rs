//! Where in the project each edit goes, and the patch that makes them all.

use itertools::Itertools;

use super::patch::{self, Replacement};
use super::spelling::Spelling;
use super::{Edit, proof};
use crate::catalog::Lever;
use crate::facts::{Command, Doubt, Opening, Route, normalise_name};
use crate::job::Incident;
use crate::report::{ChangeKind, Effect, Fix, Rewrite, Site};

/// Where an edit would be written.
pub struct Target {
    pub replacement: Replacement,
    pub doubt: Option<Doubt>,
}

/// A value that the lever only borrows, as a batch may a width's, is changed where it is passed. Gives the reason.
pub fn leave_borrowed(it: &Incident<'_>, edits: &mut [Edit<'_>]) -> Option<String> {
    let readers = edits.iter().map(|edit| proof::readers(it, edit, edits)).collect_vec();
    let borrowed = edits.iter_mut().zip(readers).filter(|(_, readers)| readers.other.is_some() && !readers.is_named_so);
    let reasons = borrowed.filter_map(|(edit, _)| {
        let source = edit.spelling.source.filter(|source| source.leaf() != normalise_name(&source.name))?;
        let call = source.owner.as_deref();
        let kind = if call.is_some() { ChangeKind::Keyword } else { ChangeKind::Config };
        edit.spelling = Spelling { call, ..Spelling::bare(source.leaf(), kind) };
        Some(format!("{} shares the value of {}, and needs one of its own", source.leaf(), source.name))
    });
    reasons.collect_vec().into_iter().next()
}

/// Gives a fix its sites and routes and, if every change has a site that is proved, its patch.
pub fn add_to(fix: &mut Fix, it: &Incident<'_>, edits: &[Edit<'_>]) {
    let facts = it.job.facts;
    let batch = edits.iter().find(|edit| edit.lever == Some(Lever::BatchSize));
    let targets = edits.iter().map(|edit| target_beside(it, edit, batch)).collect_vec();
    for ((change, edit), target) in fix.changes.iter_mut().zip(edits).zip(&targets) {
        let origin = edit.spelling.source.and_then(|source| source.origin.as_ref());
        let place = target.as_ref().map(|own| (own.replacement.file, own.replacement.range.start));
        let place = place
            .or_else(|| origin?.site.as_ref().filter(|_| !is_stale(edit)).map(|site| (site.file, site.range.start)));
        let file = place.map(|(file, offset)| (&facts.files[file], offset)).filter(|(file, _)| file.is_writable);
        change.site = file.map(|(file, offset)| Site { path: file.path.clone(), line: file.line_at(offset) });
        change.route = match origin {
            Some(origin) => origin.route.clone(),
            None if has_parser(it) && change.kind == ChangeKind::Flag => Route::Argument(change.parameter.clone()),
            None => Route::None,
        };
        fix.notes.extend(staleness(it, edit));
    }
    let readers = edits.iter().map(|edit| proof::readers(it, edit, edits)).collect_vec();
    let targets: Option<Vec<_>> = targets.into_iter().collect();
    if let Some(reader) = proof::other_reader(facts, edits, &readers) {
        fix.effect = Effect::Experiment;
        return if targets.is_some() { fix.withhold(&reader) } else { fix.notes.push(format!("Note that {reader}.")) };
    }
    let Some(targets) = targets else { return };
    let keeps_results = fix.effect <= Effect::Slower;
    let caller = proof::other_caller(facts, edits, &targets, &readers);
    match (proof::doubt(it, edits, &targets, &readers), caller) {
        (Some(doubt), _) => return fix.withhold(&doubt),
        (None, Some(caller)) if keeps_results => return fix.withhold(&caller),
        (None, caller) => fix.notes.extend(caller.map(|caller| format!("Note that {caller}."))),
    }
    let replacements = targets.into_iter().map(|target| target.replacement).collect_vec();
    for (file, new) in patch::rewritten(&facts.files, &replacements).unwrap_or_default() {
        fix.patch.get_or_insert_default().push_str(&patch::diff(&file.path, &file.text, &new));
        fix.rewrites.push(Rewrite { path: file.path.clone(), old: file.text.clone(), new });
    }
}

/// Whether `companion` can be written wherever `main` can, so that a patch would be the whole fix.
pub fn can_go_with(it: &Incident<'_>, main: &Edit<'_>, companion: &Edit<'_>) -> bool {
    target(it, main).is_none() || target_beside(it, companion, Some(main)).is_some()
}

fn is_stale(edit: &Edit<'_>) -> bool {
    let now = edit.spelling.source.map(|source| &source.value).filter(|value| **value != crate::facts::Value::Unset);
    now.zip(edit.current.as_ref()).is_some_and(|(now, (then, _))| !now.agrees_with(then))
}

fn staleness(it: &Incident<'_>, edit: &Edit<'_>) -> Option<String> {
    let source = edit.spelling.source.filter(|_| is_stale(edit))?;
    let site = source.origin.as_ref()?.site.as_ref()?;
    let file = &it.job.facts.files[site.file];
    let (place, then) = (format!("{}:{}", file.path, file.line_at(site.range.start)), &edit.current.as_ref()?.0);
    Some(format!("{place} now holds {}, and not the {then} of this run, so it is left as it is.", source.value))
}

/// Accumulation goes on the launcher's command if the batch is there, and not into a default that other commands share.
fn target_beside(it: &Incident<'_>, edit: &Edit<'_>, batch: Option<&Edit<'_>>) -> Option<Target> {
    let own = target(it, edit);
    let on_the_command = || {
        let file = target(it, batch?)?.replacement.file;
        let end = it.job.facts.openings.iter().find(|end| end.call.is_none() && end.site.file == file)?;
        let Route::Argument(name) = &edit.spelling.source?.origin.as_ref()?.route else { return None };
        let is_elsewhere = own.as_ref().is_some_and(|own| own.replacement.file != file);
        if is_elsewhere { addition(it, end, name, edit) } else { None }
    };
    if edit.lever == Some(Lever::Accumulation) { on_the_command().or(own) } else { own }
}

fn target(it: &Incident<'_>, edit: &Edit<'_>) -> Option<Target> {
    let value = edit.proposed.as_ref().filter(|_| !is_stale(edit))?;
    let origin = edit.spelling.source.and_then(|source| source.origin.as_ref());
    if let Some((site, origin)) = origin.and_then(|origin| Some((origin.site.as_ref()?, origin))) {
        return Some(Target {
            replacement: patch::replacement(&it.job.facts.files, site, value)?,
            doubt: origin.doubt,
        });
    }
    let name = &edit.spelling.parameter;
    let name = if edit.spelling.kind == ChangeKind::Keyword { name.rsplit('.').next()? } else { name };
    let openings = openings(it, edit);
    let mut target = addition(it, openings.first()?, name, edit)?;
    target.doubt = target.doubt.max((openings.len() > 1).then_some(Doubt::Branch));
    Some(target)
}

fn addition(it: &Incident<'_>, opening: &Opening, name: &str, edit: &Edit<'_>) -> Option<Target> {
    if opening.keywords.iter().any(|own| normalise_name(own) == normalise_name(name)) {
        return None;
    }
    let replacement = patch::addition(&it.job.facts.files, opening, name, edit.proposed.as_ref()?)?;
    Some(Target { replacement, doubt: opening.doubt })
}

/// A scheduler's flag is not, nor is one that a script with options of its own does not declare.
fn is_taken_by_the_script(it: &Incident<'_>, edit: &Edit<'_>) -> bool {
    let facts = it.job.facts;
    let declares_options = facts.settings.iter().filter_map(|setting| setting.origin.as_ref()).any(|origin| {
        let is_in_script = origin.site.as_ref().is_some_and(|site| Command::is_script(&facts.files[site.file].path));
        is_in_script && matches!(origin.route, Route::Argument(_))
    });
    !super::is_launchers(&edit.to_change()) && (edit.spelling.source.is_some() || has_parser(it) || !declares_options)
}

/// Whether a class such as `HfArgumentParser` makes a flag of each of a library's settings.
fn has_parser(it: &Incident<'_>) -> bool {
    it.job.facts.markers.iter().any(|seen| seen.value.ends_with("Parser"))
}

/// The calls, or the command, that could take a setting which is absent.
fn openings<'a>(it: &Incident<'a>, edit: &Edit<'_>) -> Vec<&'a Opening> {
    let openings = it.job.facts.openings.iter();
    let wanted = match (edit.spelling.kind, edit.spelling.call) {
        (ChangeKind::Flag, _) if !is_taken_by_the_script(it, edit) => return Vec::new(),
        (ChangeKind::Flag | ChangeKind::Override, _) => {
            return openings.filter(|opening| opening.call.is_none()).collect();
        }
        (ChangeKind::Keyword, Some(call)) => call,
        _ => return Vec::new(),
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
    let calls = openings.filter(|opening| opening.call.as_deref().is_some_and(is_it));
    calls.unique_by(|opening| (opening.site.file, opening.site.range.start)).collect()
}
