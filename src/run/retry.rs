//! Chooses the next attempt.
//!
//! Text from a log never becomes a command: a parameter must be known from the command, its script or the
//! catalog, and a value is a number or a word that the catalog gave.

use itertools::Itertools;

use super::Plan;
use crate::advice::rewrite;
use crate::catalog::Catalog;
use crate::facts::{Command, normalise_name};
use crate::parse::{Declared, declared_options, settings_of_command};
use crate::render::words;
use crate::report::{Cause, Change, ChangeKind, Effect, Finding, Fix, Outcome, Report, Scalar};

pub enum Next {
    Try {
        command: Command,
        changes: Vec<Change>,
        effect: Effect,
        cause: Cause,
    },
    /// With the reason, for the user.
    Stop(String),
}

pub struct Retrier<'a> {
    most_effect: Effect,
    catalog: &'a Catalog,
    script: &'a str,
    declared: Vec<Declared>,
    tried: Vec<Command>,
    /// The last failure's cause and request, and the parameter that was changed for it.
    last: Option<(Cause, Option<u64>, String)>,
    /// Parameters whose change left the failure exactly as it was.
    useless: Vec<String>,
}

impl<'a> Retrier<'a> {
    pub fn new(plan: &Plan<'a>, script: Option<&'a str>) -> Self {
        Self {
            most_effect: plan.most_effect,
            catalog: &plan.options.catalog,
            script: script.unwrap_or_default(),
            declared: script.map(declared_options).unwrap_or_default(),
            tried: Vec::new(),
            last: None,
            useless: Vec::new(),
        }
    }

    /// `command` has just failed, with this report.
    pub fn next(&mut self, command: &Command, report: &Report) -> Next {
        let Some(finding) = report.findings.first().filter(|_| report.outcome == Outcome::Diagnosed) else {
            return Next::Stop("Not retried: the failure is not one of memory or numbers.".into());
        };
        self.learn(command, finding);
        let possible: Vec<_> = finding.fixes.iter().filter_map(|fix| self.attempt_for(command, fix)).collect();
        let (allowed, held_back): (Vec<_>, Vec<_>) =
            possible.into_iter().partition(|(_, _, effect)| *effect <= self.most_effect);
        if let Some((command, changes, effect)) = allowed.into_iter().next() {
            self.last = changes.first().map(|change| (finding.cause, request(finding), change.parameter.clone()));
            return Next::Try { command, changes, effect, cause: finding.cause };
        }
        let named = held_back
            .iter()
            .map(|(_, changes, effect)| format!("{} (--allow-effect {effect})", words::changes(changes)))
            .join(", or ");
        Next::Stop(if held_back.is_empty() {
            "Not retried: no untried fix can be written as a variable, or as an option that this command is known to take.".into()
        } else {
            format!("Not retried, because results would change. With leave, it would try {named}.")
        })
    }

    fn learn(&mut self, command: &Command, finding: &Finding) {
        self.tried.push(command.clone());
        // With no size in the log, an equal failure may only mean that the change was too small.
        if let Some((cause, Some(size), parameter)) = self.last.take()
            && (cause, Some(size)) == (finding.cause, request(finding))
            && size > SMALL_REQUEST
        {
            self.useless.push(parameter);
        }
    }

    fn attempt_for(&self, command: &Command, fix: &Fix) -> Option<(Command, Vec<Change>, Effect)> {
        let (main, companions) = fix.changes.split_first()?;
        let is_usable =
            |change: &Change| self.exists(command, change) && change.proposed.as_ref().is_some_and(is_inert);
        if !is_usable(main) || self.useless.contains(&main.parameter) {
            return None;
        }
        // A smaller batch without its accumulation still works, as another experiment.
        let (changes, effect) = match companions {
            _ if companions.iter().all(is_usable) => (fix.changes.clone(), fix.effect),
            [only] if fix.effect == Effect::Slower && matches!(only.proposed, None | Some(Scalar::Integer(_))) => {
                (vec![main.clone()], Effect::Experiment)
            }
            _ => return None,
        };
        let changed = rewrite(command, &changes).filter(|changed| !self.tried.contains(changed))?;
        Some((changed, changes, effect))
    }

    fn exists(&self, command: &Command, change: &Change) -> bool {
        let name = &change.parameter;
        let is_in_command = || settings_of_command(command).iter().any(|setting| setting.name == *name);
        let has_knob = |is_wanted: &dyn Fn(&[String]) -> bool| {
            let frameworks = self.catalog.all().into_iter().chain(Catalog::generic());
            let mut knobs = frameworks
                .filter(|framework| is_wanted(&framework.entry_points))
                .flat_map(|framework| framework.knobs());
            knobs.any(|knob| {
                [&knob.name]
                    .into_iter()
                    .chain(knob.also.keys())
                    .chain(&knob.aliases)
                    .any(|own| normalise_name(own) == normalise_name(name))
            })
        };
        let line = command.argv.join(" ");
        let is_entry_point =
            |word: &String| line.contains(word) || (word.ends_with("Parser") && self.script.contains(word));
        match change.kind {
            ChangeKind::Env => has_knob(&|_| true),
            ChangeKind::Flag | ChangeKind::Override => {
                is_in_command()
                    || self.declared.iter().any(|option| option.flag == *name)
                    || has_knob(&|words| words.iter().any(is_entry_point))
            }
            _ => false,
        }
    }
}

/// PyTorch rounds every smaller request to 2 or 20 MiB, so an equal one says nothing.
const SMALL_REQUEST: u64 = 20 << 20;

fn request(finding: &Finding) -> Option<u64> {
    finding.memory.as_ref()?.requested_bytes
}

/// Whether a value is a number or a plain word. A list-valued variable keeps old entries that a log may have printed.
fn is_inert(value: &Scalar) -> bool {
    let Scalar::Text(text) = value else { return true };
    !text.contains(['/', '*'])
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.:,=% ".contains(letter))
}
