//! Where a field contradicts the log. The field wins, as an option does, so the reader must be told.

use serde::Serialize;

use crate::assemble::Source;
use crate::catalog::{Accelerator, Catalog, names};
use crate::config::Precision;
use crate::facts::{Authority, Bytes, Claim, Figure, Param, Space, Span, Value, grouped};
use crate::job::{self, Given, Incident, Job};
use crate::render::words;
use crate::secrets::mask;

#[derive(Serialize)]
pub struct Conflict {
    /// The field's id and, where it lists several settings, this one's name.
    field: &'static str,
    setting: Option<String>,
    pub text: String,
}

/// What a field says, what the log says instead, and where.
type Clash = (String, String, Span);

pub fn find(job: &Job<'_>, sources: &[Source]) -> Vec<Conflict> {
    let mut conflicts = Vec::new();
    let mut add = |field, setting, clash: Option<Clash>| {
        let Some((told, logged, span)) = clash else { return };
        let Some(source) = sources.get(span.source).filter(|own| own.is_log || own.account.is_some()) else { return };
        let (cell, line) = source.place(span.line);
        let place = if source.is_log { words::place(&source.name, cell, line) } else { source.name.clone() };
        let text = mask(&format!("You gave {told} but {place} shows {logged} instead. The report goes by yours."));
        conflicts.push(Conflict { field, setting, text });
    };
    let given = job.given;
    if given.device_memory.or(given.host_memory).is_some() || given.work.is_some() || given.step.is_some() {
        let catalog = Catalog::default();
        let untold = Job::new(job.facts, Given { exit_code: given.exit_code, ..Given::default() }, &catalog);
        if let Some(it) = job::tell(&untold).incidents.first() {
            add("card-size", None, card(it, given));
            add("host-memory", None, ram(it, given));
            add("work", None, work(it, given));
            add("step", None, step(it, given));
        }
    }
    for told in job.facts.claims.iter().filter(|claim| claim.is_given()) {
        let (field, name) = match told.name.as_str() {
            _ if told.authority == Authority::Process => ("command", None),
            "model_name_or_path" => ("model", None),
            "world_size" => ("devices", None),
            name => ("settings", Some(name.to_owned())),
        };
        add(field, name, setting(told, &job.facts.claims));
    }
    conflicts
}

fn printed(figure: Option<Figure>) -> Option<(Bytes, Span)> {
    Some((figure?.bytes, figure?.span?))
}

fn card(it: &Incident<'_>, given: Given) -> Option<Clash> {
    let told = given.device_memory?;
    let in_message = it.shortage().filter(|own| own.space == Space::Device).and_then(|own| printed(own.figures.total));
    let listed = || {
        let mut devices = it.job.facts.devices.iter();
        devices.find_map(|own| own.total.or_else(|| Accelerator::named(&own.name).memory).zip(own.span))
    };
    let (logged, span) = in_message.or_else(listed).filter(|(logged, _)| !logged.is_same_capacity(told))?;
    Some((format!("a card of {told},"), logged.to_string(), span))
}

/// A job may be held to less than its machine has, and never to more.
fn ram(it: &Incident<'_>, given: Given) -> Option<Clash> {
    let (told, figures) = (given.host_memory?, &it.shortage().filter(|own| own.space == Space::Host)?.figures);
    let logged = printed(figures.limit).or(printed(figures.total).filter(|(total, _)| *total < told));
    let (logged, span) = logged.filter(|(logged, _)| !logged.is_same_capacity(told))?;
    Some((format!("{told} of RAM,"), logged.to_string(), span))
}

fn work(it: &Incident<'_>, given: Given) -> Option<Clash> {
    let (told, logged) = given.work.zip(it.kind.work).filter(|(told, logged)| *told != logged.value)?;
    Some((format!("the work as {told},"), format!("signs of {}", logged.value), logged.span))
}

/// A job may have gone on past the last step that it printed.
fn step(it: &Incident<'_>, given: Given) -> Option<Clash> {
    let (told, logged) = given.step.zip(it.step()).filter(|(told, logged)| *told < logged.value)?;
    Some((format!("step {},", grouped(told)), format!("step {}", grouped(logged.value)), logged.span))
}

/// A log can give a setting several values, and any of them may be the one that is meant.
fn setting(told: &Claim, claims: &[Claim]) -> Option<Clash> {
    let levers: Vec<_> = names::params_named(told.leaf()).filter(|param| matches!(param, Param::Lever(_))).collect();
    let is_it = |claim: &&Claim| claim.leaf() == told.leaf() || levers.iter().any(|own| own.is_named(&claim.key));
    let is_open = |claim: &Claim| claim.value == Value::Unset || claim.value.to_string() == "auto";
    let logged: Vec<_> =
        claims.iter().filter(|claim| !claim.is_given()).filter(is_it).filter(|own| !is_open(own)).collect();
    let last = logged.last().filter(|_| !logged.iter().any(|claim| agree(told, claim)))?;
    let pair = |claim: &Claim| format!("{}={}", claim.name.trim_start_matches('-'), claim.value);
    Some((pair(told) + ",", pair(last), last.span?))
}

fn agree(a: &Claim, b: &Claim) -> bool {
    let precision = |claim: &Claim| Precision::of(&claim.key, &claim.value);
    // A model is the same one in any folder.
    let last_part = |claim: &Claim| crate::facts::file_name(&claim.value.to_string()).to_lowercase();
    a.value.agrees_with(&b.value)
        || last_part(a) == last_part(b)
        || (precision(a).is_some() && precision(a) == precision(b))
}
