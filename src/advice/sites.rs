//! Where in the project each edit goes, and the patch that makes them all.

use itertools::Itertools;

use super::patch::{self, Replacement};
use super::spelling::Spelling;
use super::{Edit, copies, proof};
use crate::config::Readers;
use crate::facts::{self, Claim, Command, Doubt, Facts, Lever, Opening, Route, Stored, normalise_name};
use crate::job::Incident;
use crate::report::{ChangeKind, Effect, Fix, Site};

/// Where an edit would be written.
pub struct Target {
    pub replacement: Replacement,
    pub doubt: Option<Doubt>,
}

/// A value that the lever only borrows, as a batch may a width's, is changed where it is passed. Where that place is
/// not known, gives the reason for no patch.
pub fn leave_borrowed<'a>(it: &Incident<'a>, edits: &mut [Edit<'a>]) -> Option<String> {
    let readers = edits.iter().map(|edit| proof::readers(it, edit, edits)).collect_vec();
    let mut reason = None;
    for (edit, readers) in edits.iter_mut().zip(readers) {
        let Some(source) = edit.spelling.source else { continue };
        if readers.is_named_so || readers.sharer.is_none() || source.leaf() == normalise_name(&source.name) {
            continue;
        }
        let handover = source.origin.as_ref().and_then(|origin| origin.handover.as_ref());
        let key = handover.and_then(|site| config_key(it.job.facts, site));
        // A call's argument has one use. A config's key is read by its name, and so may have several.
        let has_other_uses = |key: &str| {
            let claim = Claim { name: key.to_owned(), origin: None, ..source.clone() };
            Readers::of(it.job.facts, &claim, edit.lever, &[]).others().next().is_some()
        };
        let handover = handover.filter(|_| !key.is_some_and(has_other_uses)).map(|site| (site, source.doubt()));
        let key = key.filter(|_| handover.is_some());
        let call = source.owner.as_deref().filter(|_| key.is_none());
        let kind = if call.is_some() { ChangeKind::Keyword } else { ChangeKind::Config };
        edit.spelling = Spelling { call, handover, ..Spelling::bare(key.unwrap_or(source.leaf()), kind) };
        if handover.is_none() {
            reason.get_or_insert(format!(
                "{} shares the value of {}, and needs one of its own",
                source.leaf(),
                source.name
            ));
        }
    }
    reason
}

/// The key whose value stands at a place, if that is in a config.
fn config_key<'a>(facts: &'a Facts, site: &facts::Site) -> Option<&'a str> {
    let file = Some(&facts.files[site.file]).filter(|file| !file.is_python())?;
    let is_of_a_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    file.text[..site.range.start].rsplit(|letter| !is_of_a_name(letter)).find(|word| !word.is_empty())
}

/// Gives a fix its sites and routes and, if every change has a site that is proved, its patch.
pub fn add_to(fix: &mut Fix, it: &Incident<'_>, edits: &[Edit<'_>], excluded: &[&Claim]) {
    let facts = it.job.facts;
    let batch = edits.iter().find(|edit| edit.lever == Some(Lever::BatchSize));
    let targets = edits.iter().map(|edit| target_beside(it, edit, batch)).collect_vec();
    for ((change, edit), target) in fix.changes.iter_mut().zip(edits).zip(&targets) {
        let likely = edit.spelling.source.and_then(Claim::site).filter(|_| !is_stale(edit));
        change.site = match target {
            Some(Target { replacement, .. }) => public_site(facts, replacement.file, replacement.range.end),
            None => likely.and_then(|site| public_site(facts, site.file, site.range.start)),
        };
        change.typing.route = match edit.spelling.source {
            Some(source) => source.route().clone(),
            None if has_parser(it) && change.kind == ChangeKind::Flag => Route::Argument(change.parameter.clone()),
            None => Route::None,
        };
    }
    let readers = edits.iter().map(|edit| proof::readers(it, edit, edits)).collect_vec();
    let targets: Option<Vec<_>> = targets.into_iter().collect();
    if let Some(sharer) = proof::sharer(facts, edits, &readers) {
        fix.effect = Effect::Experiment;
        return if targets.is_some() { fix.withhold(&sharer) } else { fix.notes.push(format!("Note that {sharer}.")) };
    }
    for followers in proof::followers(facts, edits, &readers) {
        fix.effect = Effect::Experiment;
        fix.notes.push(followers);
    }
    let Some(targets) = targets else {
        if let Some(reason) = edits.iter().find_map(|edit| why_no_target(it, edit)) {
            fix.withhold(&reason);
        }
        return;
    };
    if let Some(doubt) = proof::doubt(it, edits, &targets, &readers) {
        return fix.withhold(&doubt);
    }
    if let Some(caller) = proof::other_caller(facts, edits, &targets, &readers) {
        // A retry can still make the change on its own command, which no other caller shares.
        if fix.effect <= Effect::Slower && it.job.given.is_watched {
            return fix.withhold(&caller);
        }
        fix.effect = Effect::Experiment;
        fix.notes.push(format!("Note that {caller}."));
    }
    let mut replacements = targets.into_iter().map(|target| target.replacement).collect_vec();
    for claim in excluded {
        let site = it.config.around(claim).source.and_then(Claim::site);
        let Some(removal) = site.and_then(|site| patch::removal(&facts.files, site)) else {
            return fix.withhold(&format!("{} must be taken out too", claim.name));
        };
        replacements.push(removal);
    }
    for (copy, replacement) in copies::of(facts, edits) {
        let place = proof::place(facts, &facts::Site { file: replacement.file, range: replacement.range.clone() });
        fix.notes.push(format!("{} ({place}) must agree, and becomes {}.", copy.name, replacement.text));
        replacements.push(replacement);
    }
    set_patch(fix, facts, &replacements);
}

pub fn set_patch(fix: &mut Fix, facts: &Facts, replacements: &[Replacement]) {
    let mut files = replacements.iter().map(|replacement| &facts.files[replacement.file]);
    if let Some(file) = files.find(|file| file.stored == Stored::OtherEncoding) {
        return fix.withhold(&format!("{} is not UTF-8", file.path));
    }
    for rewrite in patch::rewritten(&facts.files, replacements).unwrap_or_default() {
        fix.patch.get_or_insert_default().push_str(&patch::diff(&rewrite.path, &rewrite.old, &rewrite.new));
        fix.rewrites.push(rewrite);
    }
}

pub fn public_site(facts: &Facts, file: usize, offset: usize) -> Option<Site> {
    let file = Some(&facts.files[file]).filter(|file| file.is_in_project())?;
    Some(Site { path: file.path.clone(), line: file.line_at(offset), cell: file.cell_at(offset) })
}

/// Whether `companion` can be written wherever `main` can, so that a patch would be the whole fix.
pub fn can_go_with(it: &Incident<'_>, main: &Edit<'_>, companion: &Edit<'_>) -> bool {
    target(it, main).is_none() || target_beside(it, companion, Some(main)).is_some()
}

fn is_stale(edit: &Edit<'_>) -> bool {
    let now = edit.spelling.source.map(|source| &source.value).filter(|value| **value != crate::facts::Value::Unset);
    now.zip(edit.current.as_ref()).is_some_and(|(now, (then, _))| !now.agrees_with(then))
}

/// Why the line that sets a value is left alone.
fn why_no_target(it: &Incident<'_>, edit: &Edit<'_>) -> Option<String> {
    let source = edit.spelling.source?;
    let place = proof::place(it.job.facts, source.site()?);
    match &edit.current {
        Some((then, _)) if is_stale(edit) => {
            Some(format!("{place} now holds {}, and not the {then} of this run", source.value))
        }
        None if source.doubt() == Some(Doubt::Undecided) => {
            Some(format!("another line than {place} may have set {} in this run", edit.spelling.parameter))
        }
        _ => None,
    }
}

/// Accumulation goes on the launcher's command if the batch is there, and not into a default that other commands share.
fn target_beside(it: &Incident<'_>, edit: &Edit<'_>, batch: Option<&Edit<'_>>) -> Option<Target> {
    let own = target(it, edit);
    let on_the_command = || {
        let file = target(it, batch?)?.replacement.file;
        let end = it.job.facts.openings.iter().find(|end| end.call.is_none() && end.site.file == file)?;
        let Route::Argument(name) = edit.spelling.source?.route() else { return None };
        let is_elsewhere = own.as_ref().is_some_and(|own| own.replacement.file != file);
        if is_elsewhere { addition(it, end, name, edit) } else { None }
    };
    if edit.lever == Some(Lever::Accumulation) { on_the_command().or(own) } else { own }
}

fn target(it: &Incident<'_>, edit: &Edit<'_>) -> Option<Target> {
    let value = edit.proposed.as_ref().filter(|_| !is_stale(edit))?;
    let own = edit.spelling.source.and_then(|source| Some((source.site()?, source.doubt())));
    if let Some((site, doubt)) = edit.spelling.handover.or(own) {
        return Some(Target { replacement: patch::replacement(&it.job.facts.files, site, value)?, doubt });
    }
    if edit.is_taken_out() {
        return None;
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
    let declares_options = facts.claims.iter().any(|claim| {
        let is_in_script = claim.site().is_some_and(|site| Command::is_script(&facts.files[site.file].path));
        is_in_script && matches!(claim.route(), Route::Argument(_))
    });
    !super::is_a_launcher_option(&edit.to_change())
        && (edit.spelling.source.is_some() || has_parser(it) || !declares_options)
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
    let batch = it.setting(Lever::BatchSize).filter(|setting| {
        setting.is_knobs_own && setting.knob.is_some_and(|(framework, _)| framework.call.as_deref() == Some(wanted))
    });
    let wanted = batch.and_then(|setting| setting.source?.owner.as_deref()).unwrap_or(wanted);
    let is_it = |dotted: &str| {
        dotted.rsplit('.').next() == wanted.rsplit('.').next()
            && wanted.split('.').all(|part| dotted.split('.').any(|own| own == part))
    };
    let calls = openings.filter(|opening| opening.call.as_deref().is_some_and(is_it));
    calls.unique_by(|opening| (opening.site.file, opening.site.range.start)).collect()
}
