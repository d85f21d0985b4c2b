//! Lever + arithmetic + catalog = a fix with a value. Never sees raw text.

mod command;
mod companions;
mod copies;
mod holders;
mod number;
mod paste;
mod patch;
mod planner;
mod printed;
mod proof;
mod ranking;
mod rounding;
mod shell;
mod sites;
mod spelling;
mod switch;
mod tried;

use itertools::Itertools;

pub use command::rewrite;
pub use holders::let_go_of_line;
pub use ranking::{advise, for_plan};
pub use shell::command_line;

use crate::budget::Budget;
use crate::catalog::{Block, Runtime};
use crate::config::Setting;
use crate::facts::{Activity, Bytes, Lever, Suggestion, Value, grouped};
use crate::job::{Hardware, Incident};
use crate::report::{Basis, Cause, Change, ChangeKind, CurrentSource, Effect, Fix, Scalar, Typing};
use crate::rules::{Aim, Remedies, Remedy};
use ranking::RIVALS_PLACE;
use spelling::Spelling;

const MAX_CHANGES: usize = 3;

/// One parameter's new value, before it is written out.
struct Edit<'a> {
    spelling: Spelling<'a>,
    current: Option<(Value, CurrentSource)>,
    proposed: Option<Value>,
    factor: Option<f64>,
    /// `None` for a companion that the catalog lists, or a parameter that only a message names.
    lever: Option<Lever>,
}

/// A fix, before it is written out.
struct Plan<'a> {
    edits: Vec<Edit<'a>>,
    basis: Basis,
    arithmetic: Option<String>,
    notes: Vec<String>,
}

impl<'a> Plan<'a> {
    fn of(edit: Edit<'a>, basis: Basis, arithmetic: Option<String>) -> Self {
        Self { edits: vec![edit], basis, arithmetic, notes: Vec::new() }
    }
}

struct Adviser<'i, 'a> {
    incident: &'i Incident<'a>,
    suggestions: Vec<&'a Suggestion>,
    cause: Cause,
    /// The cause is one of several that are open.
    is_branch: bool,
}

impl<'a> Adviser<'_, 'a> {
    fn fixes(&self, remedies: &Remedies<'a>) -> Vec<Fix> {
        let incident = self.incident;
        let fixes = remedies.list.iter().filter_map(|remedy| match remedy {
            Remedy::Move { lever, aim, seen } => self.move_lever(*lever, incident.setting(*lever), aim, *seen),
            Remedy::Resize(claim, aim) => {
                self.move_lever(Lever::ProblemSize, Some(incident.config.around(claim)), aim, None)
            }
            Remedy::Otherwise { .. } => None,
            Remedy::LetGo(holder) => Some(holders::let_go(incident, holder)),
            Remedy::StopGradients => {
                let fix = self.move_lever(Lever::NoGrad, incident.setting(Lever::NoGrad), &Aim::Switch, None)?;
                Some(holders::without_gradients(incident, fix))
            }
            Remedy::Act { needs_code: true, .. } if incident.kind.application.is_some() => None,
            Remedy::Act { summary, apply, effect, .. } => Some(Fix::action(summary.clone(), apply.clone(), *effect)),
        });
        // A remark with nothing to paste is for when no parameter is known, and comes after those that are.
        let (changes, actions): (Vec<_>, Vec<_>) =
            fixes.enumerate().partition(|(place, fix)| *place == 0 || !fix.changes.is_empty());
        let actions = actions
            .into_iter()
            .take(RIVALS_PLACE.saturating_sub(changes.len()).max(usize::from(changes.len() == RIVALS_PLACE)));
        let mut fixes: Vec<_> = changes.into_iter().chain(actions).map(|(_, fix)| fix).collect();
        // General words for a change that was tried would offer it again.
        let is_tried =
            |remedy: &Remedy<'_>| matches!(remedy, Remedy::Move { lever, .. } if incident.has_tried(&[*lever]));
        if fixes.is_empty() && !(self.is_branch && remedies.list.iter().any(is_tried)) {
            fixes.extend(remedies.list.iter().find_map(|remedy| match remedy {
                Remedy::Otherwise { summary, apply, effect } => {
                    Some(Fix::action((*summary).to_owned(), (*apply).to_owned(), *effect))
                }
                _ => None,
            }));
        }
        fixes
    }

    /// What the program advises comes first; then, of that, what we can give a value.
    fn with_printed_advice(&self, mut fixes: Vec<Fix>) -> Vec<Fix> {
        let is_advised = |suggestion: &Suggestion, fix: &Fix| {
            fix.changes.first().is_some_and(|change| printed::is_about(self.incident, suggestion, &change.parameter))
        };
        fixes.sort_by_key(|fix| !self.suggestions.iter().any(|suggestion| is_advised(suggestion, fix)));
        let uncovered =
            self.suggestions.iter().filter(|suggestion| !fixes.iter().any(|fix| is_advised(suggestion, fix)));
        let plans = uncovered.filter_map(|suggestion| printed::plan(self.incident, suggestion));
        let own: Vec<_> = plans
            .filter_map(|plan| self.write("Do as the program's message advises", plan, Effect::Experiment))
            .take(2)
            .collect();
        let place = fixes
            .iter()
            .take_while(|fix| self.suggestions.iter().any(|suggestion| is_advised(suggestion, fix)))
            .count();
        fixes.splice(place..place, own);
        fixes
    }

    fn suits(&self, lever: Lever) -> bool {
        let incident = self.incident;
        // Fused attention cannot cap its scores, as Gemma 2 does.
        let caps_scores = incident.model.as_ref().is_some_and(|known| known.model.style == Block::Gemma2);
        let is_for_gpus =
            lever == Lever::Workspace && incident.kind.device.is_some_and(|device| device.value == Hardware::Tpu);
        let cannot_work = is_for_gpus || (lever == Lever::Attention && caps_scores);
        // The batch's own branch has it as its condition, and no other repeats it.
        let has_batch = if self.is_branch { self.cause == Cause::BatchSize } else { incident.has_batch() };
        // Only training diverges, whatever else the log shows of the job.
        let trains = incident.trains() || self.cause == Cause::Divergence;
        !cannot_work
            && (lever != Lever::BatchSize || has_batch)
            && (!lever.is_for_training() || trains)
            && !(lever.is_for_devices() && (incident.is_on_host() || incident.is_on_cpu()))
    }

    fn move_lever(&self, lever: Lever, setting: Option<Setting<'a>>, aim: &Aim, seen: Option<u64>) -> Option<Fix> {
        let incident = self.incident;
        if !self.suits(lever) {
            return None;
        }
        let (title, usual_effect) = lever.describe();
        let knob = setting.and_then(|setting| setting.knob);
        let own_effect = knob.and_then(|(_, knob)| knob.effect);
        let mut effect = own_effect.unwrap_or(usual_effect);
        let updates = incident.may_train()
            && incident
                .evaluation()
                .or(incident.doing(Activity::Generation))
                .or(incident.doing(Activity::SelfPlay))
                .is_none();
        let keeps_batch = lever == Lever::BatchSize && own_effect.is_none();
        let accumulation =
            incident.setting(Lever::Accumulation).filter(|_| keeps_batch && updates && incident.trains());

        let mut plan = match aim {
            Aim::Switch => switch::plan(incident, lever, setting)?,
            _ => number::plan(incident, lever, &setting?, aim, seen, accumulation.is_some())?,
        };
        if let Some((aim, setting)) = self.cut_that_fits(lever, &plan).zip(setting) {
            plan = number::plan(incident, lever, &setting, &aim, seen, accumulation.is_some()).unwrap_or(plan);
        }
        if let Some((aim, setting)) = tried::past_all(incident, lever, &plan).zip(setting) {
            plan = number::plan(incident, lever, &setting, &aim, seen, accumulation.is_some())?;
            plan.basis = Basis::Estimated;
        }
        let is_advised =
            self.suggestions.iter().any(|own| printed::is_about(incident, own, &plan.edits[0].spelling.parameter));
        if !printed::obey(incident, &mut plan, &self.suggestions)
            || (!is_advised && self.cut_falls_short(&plan.edits[0]))
        {
            return None;
        }
        let expected = self.expected_peak(lever, &plan);
        let accumulated =
            accumulation.and_then(|setting| number::accumulation(incident, &setting, plan.edits.first()?));
        // With only a ratio, or a batch that is no divisor, the effective batch may not be kept.
        let counts =
            plan.edits.first().and_then(|edit| edit.current.as_ref()?.0.count().zip(edit.proposed.as_ref()?.count()));
        let is_kept = accumulated.is_some() && counts.is_some_and(|(from, to)| from.is_multiple_of(to));
        if keeps_batch && (is_kept || !updates) {
            effect = Effect::Slower;
        }
        let summary = if accumulated.is_some() {
            "Lower the batch size, and accumulate to keep the effective batch"
        } else {
            title
        };
        plan.edits.extend(accumulated);
        plan.notes.extend(plan.edits.iter().filter_map(|edit| edit.spelling.knob?.note.clone()));
        if let (Some((framework, knob)), Some(false)) = (knob, setting.map(|setting| setting.is_version_known))
            && plan.edits.iter().any(|edit| edit.spelling.parameter == knob.name)
        {
            plan.notes.extend(knob.since.as_ref().map(|since| format!("Needs {} {since} or later.", framework.name)));
        }
        let fix = self.write(summary, plan, effect)?;
        Some(Fix { expected_bytes: expected.map(|peak| peak.0), can_hurt: lever.can_hurt(), ..fix })
    }

    /// A budget that grows with the plan's size, the power with which it does, and the size's two values. It is the
    /// probe's for a batch, or a compiled program's for the axis that its largest buffers share.
    fn demand(&self, lever: Lever, plan: &Plan<'_>) -> Option<(Budget, i32, u64, u64)> {
        let (it, edit) = (self.incident, plan.edits.first()?);
        let (from, to) = (edit.current.as_ref()?.0.count()?, edit.proposed.as_ref()?.count()?);
        let is_measured = it.measured.is_some() && lever == Lever::BatchSize;
        let times = if is_measured { 1 } else { it.shape()?.value.axes().filter(|axis| *axis == from).count() };
        let budget = it.budget().filter(|_| it.need.is_none() && !lever.is_switch() && times > 0)?;
        Some((budget, times.min(2) as i32, from, to))
    }

    /// A deeper cut, where the budget shows that the plan's is not enough.
    fn cut_that_fits(&self, lever: Lever, plan: &Plan<'_>) -> Option<Aim> {
        let ((budget, power, from, to), room) = self.demand(lever, plan).zip(self.incident.room())?;
        let most = budget.largest_from(from, power, room).filter(|most| *most < to)?;
        Some(Aim::AtMost(
            most,
            format!("the {} that it needs at {} fit in {room} at {}", budget.total(), grouped(from), grouped(most)),
        ))
    }

    /// None is given for a change that would not be enough alone.
    fn expected_peak(&self, lever: Lever, plan: &Plan<'_>) -> Option<Bytes> {
        let (budget, power, from, to) = self.demand(lever, plan)?;
        Some(budget.at(from, to, power).total()).filter(|peak| self.incident.capacity().is_none_or(|all| *peak <= all))
    }

    fn write(&self, summary: &str, mut plan: Plan<'a>, effect: Effect) -> Option<Fix> {
        let incident = self.incident;
        if !tried::go_further(incident, &mut plan) {
            return None;
        }
        let beside = plan.edits.iter().flat_map(|edit| companions::of(incident, edit)).collect_vec();
        plan.edits.extend(beside);
        let excluded = plan.edits.iter().flat_map(|edit| companions::excluded(incident, edit)).collect_vec();
        let is_refused = |edit: &Edit<'_>| {
            edit.proposed.as_ref().is_some_and(|value| !incident.job.accepts(&edit.spelling.parameter, value))
        };
        if plan.edits.len() > MAX_CHANGES || plan.edits.iter().any(is_refused) {
            return None;
        }
        plan.notes.extend(plan.edits.iter().find_map(|edit| edit.spelling.doubt.clone()));
        plan.notes.extend(plan.edits.first().filter(|edit| edit.proposed.is_none() && edit.factor.is_some()).map(
            |edit| {
                format!(
                    "For a value in place of a ratio, pass the present one: --set {}=N",
                    edit.spelling.parameter.trim_start_matches('-')
                )
            },
        ));
        let borrowed = sites::leave_borrowed(incident, &mut plan.edits);
        let mut changes: Vec<Change> = plan.edits.iter().map(Edit::to_change).collect();
        let takes_out = excluded.iter().map(|claim| paste::name_beside(claim, &plan.edits[0])).collect_vec();
        let is_julia = incident.kind.runtime.is_some_and(|runtime| runtime.value == Runtime::Julia);
        let line = paste::line(&plan.edits, &takes_out, incident.job.shell())?;
        changes.first_mut()?.typing.takes_out = takes_out;
        let apply = if is_julia { line.replace(" // ", " ÷ ") } else { line };
        let mut fix = Fix {
            changes,
            basis: plan.basis,
            arithmetic: plan.arithmetic,
            notes: plan.notes.into_iter().unique().collect(),
            ..Fix::action(summary.to_owned(), apply, effect)
        };
        sites::add_to(&mut fix, incident, &plan.edits, &excluded);
        if let Some(reason) = borrowed.filter(|_| fix.why_withheld().is_none()) {
            fix.withhold(&reason);
        }
        fix.command = corrected_command(incident, &fix.changes);
        Some(fix)
    }
}

/// A flag of `docker run` or `sbatch`, which does not go at the end of the job's own command.
fn is_a_launcher_option(change: &Change) -> bool {
    const FLAGS: [&str; 9] = [
        "--shm-size",
        "--memory",
        "--mem",
        "--mem-per-cpu",
        "--mem-per-gpu",
        "-M",
        "-R",
        "--nproc_per_node",
        "--nproc-per-node",
    ];
    change.kind == ChangeKind::Flag && FLAGS.contains(&change.parameter.as_str())
}

fn corrected_command(incident: &Incident<'_>, changes: &[Change]) -> Option<String> {
    let command =
        incident.job.command_at(incident.span).filter(|command| !command.is_inexact && !command.holds_code())?;
    let is_elsewhere = |change: &Change| {
        is_a_launcher_option(change)
            && !command.argv.iter().any(|word| word.split('=').next() == Some(&change.parameter))
    };
    (!changes.iter().any(is_elsewhere))
        .then(|| rewrite(command, changes))
        .flatten()
        .and_then(|command| command_line(&command))
}

impl Edit<'_> {
    fn to_change(&self) -> Change {
        Change {
            parameter: self.spelling.parameter.clone(),
            kind: self.spelling.kind,
            current: self.current.as_ref().and_then(|(value, _)| scalar(value)),
            current_source: self.current.as_ref().map(|(_, source)| *source),
            proposed: self.proposed.as_ref().and_then(scalar),
            factor: self.factor,
            site: None,
            typing: Typing { separator: self.spelling.separator, is_bare: self.is_taken_out(), ..Typing::default() },
        }
    }

    fn is_taken_out(&self) -> bool {
        self.spelling.kind == ChangeKind::Flag && self.spelling.is_bare && self.proposed == Some(Value::Bool(false))
    }
}

pub fn scalar(value: &Value) -> Option<Scalar> {
    Some(match value {
        Value::Integer(integer) => Scalar::Integer(*integer),
        Value::Float(float) => Scalar::Float(*float),
        Value::Bool(flag) => Scalar::Bool(*flag),
        Value::Text(text) => Scalar::Text(text.clone()),
        Value::Unset => return None,
    })
}
