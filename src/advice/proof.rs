//! Whether a patch is known to change this run's values, and nothing else. If not, the reason.

use itertools::Itertools;

use super::Edit;
use super::sites::Target;
use crate::config::{Reader, Readers};
use crate::facts::{Authority, Claim, Doubt, Facts, Lever, Route, Site, Use};
use crate::job::Incident;
use crate::report::CurrentSource;

pub fn readers<'a>(it: &Incident<'a>, edit: &Edit<'_>, edits: &[Edit<'_>]) -> Readers<'a> {
    let parameters = edits.iter().filter(|other| other.lever == edit.lever).map(|own| own.spelling.parameter.as_str());
    let parameters = parameters.collect_vec();
    edit.spelling.source.map(|source| Readers::of(it.job.facts, source, edit.lever, &parameters)).unwrap_or_default()
}

/// Another setting that takes its value from one of the edited ones. It would change however the fix is made.
pub fn sharer(facts: &Facts, edits: &[Edit<'_>], readers: &[Readers<'_>]) -> Option<String> {
    // A rate that is worked out from the batch must not fall where accumulation keeps the effective batch.
    let steps = edits.iter().position(|edit| edit.lever == Some(Lever::Accumulation));
    let is_left_lower = steps.is_some_and(|steps| readers[steps].rate().is_none());
    edits.iter().zip(readers).find_map(|(edit, readers)| {
        let reader = named(facts, readers.sharer.as_ref().or(readers.rate().filter(|_| is_left_lower))?)?;
        Some(format!("{reader} takes its value from {} too, and would change with it", edit.spelling.parameter))
    })
}

/// A note for each edited setting that other values are worked out from.
pub fn followers(facts: &Facts, edits: &[Edit<'_>], readers: &[Readers<'_>]) -> Vec<String> {
    const MOST_NAMED: usize = 4;
    let note = |(edit, readers): (&Edit<'_>, &Readers<'_>)| {
        let all =
            readers.followers.iter().unique_by(|reader| (&reader.name, reader.at.map(|at| at.file))).collect_vec();
        let names = all.iter().take(MOST_NAMED).filter_map(|reader| named(facts, reader)).join(", ");
        let rest = if all.len() > MOST_NAMED { format!(" and {} more", all.len() - MOST_NAMED) } else { String::new() };
        (!all.is_empty())
            .then(|| format!("Also changes what is worked out from {}: {names}{rest}.", edit.spelling.parameter))
    };
    edits.iter().zip(readers).filter_map(note).collect()
}

fn named(facts: &Facts, reader: &Reader<'_>) -> Option<String> {
    match (&reader.name, reader.at.map(|at| place(facts, at))) {
        (Some(name), Some(place)) => Some(format!("{name} ({place})")),
        (name, place) => name.clone().or(place),
    }
}

/// Why the lines to edit may not be those that gave this run its values.
pub fn doubt(it: &Incident<'_>, edits: &[Edit<'_>], targets: &[Target], readers: &[Readers<'_>]) -> Option<String> {
    let facts = it.job.facts;
    if facts.is_project_cut_short {
        return Some("the job's files could not all be read".into());
    }
    // The main value vouches for its companions, and not they for it: many runs share an accumulation of 1.
    let is_confirmed = edits.first().is_some_and(|main| is_confirmed(it, main));
    let doubts = itertools::izip!(edits, targets, readers).flat_map(|(edit, target, readers)| {
        let is_passed_whole = edit.spelling.source.is_some_and(|source| source.authority == Authority::Guess);
        let doubts = [
            target.doubt,
            facts.files[target.replacement.file].is_newer.then_some(Doubt::Changed),
            (is_passed_whole && readers.own.is_empty()).then_some(Doubt::Unread),
            edit.spelling.has_rival.then_some(Doubt::Branch),
            // What is worked out would hardly come to the very value that the line holds.
            (readers.is_overwritten || (readers.is_recomputed && !is_confirmed)).then_some(Doubt::Overwritten),
        ];
        doubts.into_iter().flatten().map(move |doubt| (doubt, edit, target))
    });
    let open = doubts.filter(|(doubt, ..)| !(is_confirmed && doubt.is_settled_by_the_value()));
    let (doubt, edit, target) = open.min_by_key(|(doubt, ..)| std::cmp::Reverse(*doubt))?;
    let (file, name) = (&facts.files[target.replacement.file].path, &edit.spelling.parameter);
    let hint = format!("If the job did run with that value, pass --set {}=VALUE", name.trim_start_matches('-'));
    Some(match doubt {
        Doubt::Changed => format!("{file} has changed since the log was written. {hint}"),
        Doubt::Untied => format!("nothing shows that this run took {name} from {file}. {hint}"),
        Doubt::Unread => format!("no code was seen to read {name}. {hint}"),
        Doubt::Environment => format!("a variable may have replaced {name}. {hint}"),
        Doubt::Command if it.job.command_at(it.span).is_some() => format!("the job's command may have replaced {name}"),
        Doubt::Command => format!("the job's command may have replaced {name}. Pass it with --command"),
        Doubt::Role => format!("that {name} is the batch is only a guess"),
        Doubt::Branch | Doubt::Undecided => format!("another line may have set {name} in this run"),
        Doubt::Overwritten => format!("code that oomdoc does not follow may have replaced {name}"),
    })
}

/// Whether the log, the run's record or the user gives the very value that the file holds.
fn is_confirmed(it: &Incident<'_>, edit: &Edit<'_>) -> bool {
    let Some((source, (value, known_by))) = edit.spelling.source.zip(edit.current.as_ref()) else { return false };
    let setting = edit.lever.and_then(|lever| it.setting(lever));
    let is_from_elsewhere = match known_by {
        CurrentSource::Log => true,
        CurrentSource::User => !source.is_given(),
        CurrentSource::Project => setting.into_iter().chain([it.config.around(source)]).any(|own| own.is_borne_out),
        CurrentSource::Default => false,
    };
    is_from_elsewhere && value.agrees_with(&source.value)
}

/// Who else would be changed by a patch that claims to keep the results.
pub fn other_caller(facts: &Facts, edits: &[Edit<'_>], targets: &[Target], readers: &[Readers<'_>]) -> Option<String> {
    let caller = itertools::izip!(edits, targets, readers).find_map(|(edit, target, readers)| {
        let (file, at) = (target.replacement.file, target.replacement.range.start);
        let is_around = |place: &Site| place.file == file && place.range.contains(&at);
        let of_place = facts.flows.of_places().find(|(place, flow)| flow.to == Use::Caller && is_around(place));
        // A flag that is added to one command leaves the default to the others.
        let of_value = readers.other_caller.filter(|_| !target.replacement.range.is_empty());
        Some((of_value.or(of_place.map(|(_, flow)| &flow.at))?, edit))
    });
    if let Some((at, edit)) = caller {
        return Some(format!("{} runs with this {} too", place(facts, at), edit.spelling.parameter));
    }
    let index_of = |lever| edits.iter().position(|edit| edit.lever == Some(lever));
    let (batch, steps) = index_of(Lever::BatchSize).zip(index_of(Lever::Accumulation))?;
    let is_apart = targets[batch].replacement.file != targets[steps].replacement.file
        || can_be_overridden(facts, &edits[batch], &targets[batch])
            != can_be_overridden(facts, &edits[steps], &targets[steps]);
    let call = edits[steps].spelling.source.and_then(|source| source.owner.as_deref()).or(edits[steps].spelling.call);
    let is_outnumbered = call.is_some_and(|call| readers[batch].calls_of(call) > readers[steps].calls_of(call).max(1));
    (is_apart || is_outnumbered).then(|| {
        let (batch, steps) = (&edits[batch].spelling.parameter, &edits[steps].spelling.parameter);
        format!("{batch} and {steps} are set in different places, so another run could get one without the other")
    })
}

fn can_be_overridden(facts: &Facts, edit: &Edit<'_>, target: &Target) -> bool {
    let route = edit.spelling.source.map(Claim::route);
    let is_in_launcher =
        facts.openings.iter().any(|end| end.call.is_none() && end.site.file == target.replacement.file);
    match route {
        _ if target.replacement.range.is_empty() => false,
        Some(Route::Argument(_)) => !is_in_launcher,
        Some(Route::Variable(_) | Route::Make(_) | Route::Positional(_)) => true,
        Some(Route::None) | None => false,
    }
}

/// Whether the job's training loop would act on `steps`, as far as its files show.
pub fn accumulates(it: &Incident<'_>, batch: &Edit<'_>, steps: &Edit<'_>) -> bool {
    let calls = |name: &str| !it.job.facts.flows.of_name(name).is_empty();
    let uses = readers(it, steps, std::slice::from_ref(steps)).own;
    // A trainer's own loop runs a job's `backward` only where a subclass replaces its step.
    let has_own_loop = calls("backward()") && !it.has_trainer_frames();
    if uses.contains(&&Use::Period) && uses.contains(&&Use::LossShare) {
        return true;
    }
    let Some(source) = steps.spelling.source else { return !has_own_loop || calls("accumulate()") };
    let is_a_librarys = |to: &&Use| matches!(to, Use::Keyword { call, .. } if !call.is_empty());
    let is_taken = source.owner.is_some() || uses.iter().any(is_a_librarys);
    if has_own_loop {
        return is_taken && calls("accumulate()");
    }
    // Where a library is handed the whole config, no code reads either.
    let batch_uses = readers(it, batch, std::slice::from_ref(batch)).own;
    let is_batch_taken = batch.spelling.source.is_some_and(|source| source.owner.is_some());
    is_taken || !(is_batch_taken || batch_uses.iter().any(is_a_librarys))
}

pub fn place(facts: &Facts, site: &Site) -> String {
    let file = &facts.files[site.file];
    match file.cell_at(site.range.start) {
        Some(cell) => format!("{}, cell {cell}", file.path),
        None => format!("{}:{}", file.path, file.line_at(site.range.start)),
    }
}
