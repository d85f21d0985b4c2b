//! New values for the levers that are numbers.

use std::cmp::Ordering;

use itertools::Itertools;

use super::rounding::{Constraints, Roundness, largest_divisor, round_up};
use super::spelling::Spelling;
use super::{Edit, Plan};
use crate::catalog::Knob;
use crate::config::Setting;
use crate::facts::{Bytes, Lever, Param, Value, grouped};
use crate::job::Incident;
use crate::parse::read_size;
use crate::report::{Basis, ChangeKind, CurrentSource};
use crate::rules::{ASSUMED_MEMORY, Aim, Fit, Growth};

/// A new value, or only a ratio.
struct Proposal {
    value: Option<Value>,
    factor: Option<f64>,
    basis: Basis,
    arithmetic: String,
}

struct Sizer<'i, 'a> {
    incident: &'i Incident<'a>,
    lever: Lever,
    knob: Option<&'a Knob>,
    current: Option<Value>,
    /// Accumulation will make up the difference, so a divisor keeps the effective batch exactly.
    prefers_divisor: bool,
}

pub fn plan<'a>(
    incident: &Incident<'a>,
    lever: Lever,
    setting: &Setting<'a>,
    aim: &Aim,
    seen: Option<u64>,
    is_accumulated: bool,
) -> Option<Plan<'a>> {
    let knob = setting.knob.map(|(_, knob)| knob);
    // A job whose workers failed does not have the default of none.
    let is_contradicted = |(value, source): &(Value, CurrentSource)| {
        lever == Lever::Workers
            && *source == CurrentSource::Default
            && *value == Value::Integer(0)
            && incident.lost_a_worker()
    };
    let current = current(incident, setting, seen).filter(|current| !is_contradicted(current));
    let sides = current.as_ref().and_then(|(value, _)| value.sides());
    let longest = sides.as_ref().and_then(|(sides, _)| integer(*sides.iter().max()?));
    let sweep = current.as_ref().and_then(|(value, _)| value.list()).filter(|_| lever != Lever::VisibleDevices);
    let sweep = sweep.filter(|_| lever != Lever::Resolution);
    let largest = sweep.iter().flatten().copied().reduce(f64::max).map(|most| Value::read(&most.to_string()));
    let sizer = Sizer {
        incident,
        lever,
        knob,
        current: largest.or(longest).or(current.clone().map(|(value, _)| value)),
        prefers_divisor: is_accumulated,
    };
    let mut proposal =
        sizer.propose(aim).filter(|proposal| proposal.value.is_none() || proposal.value != sizer.current)?;
    if let Some(sweep) = &sweep {
        proposal.value = Some(up_to(sweep, proposal.value?)?);
    } else if let Some((sides, separator)) = sides {
        proposal.value = Some(in_proportion(&sides, separator, proposal.value?.count()?)?);
    }
    let edit = Edit {
        spelling: Spelling::of(incident, setting)?,
        current,
        proposed: proposal.value,
        factor: proposal.factor,
        lever: Some(lever),
    };
    let mut plan = Plan::of(edit, proposal.basis, Some(proposal.arithmetic));
    if let Some(sweep) = sweep {
        let values = sweep.iter().join(" and ");
        plan.notes.push(format!("It is a sweep of {values}. The largest is taken to be the one that failed."));
    }
    Some(plan)
}

/// The values of a sweep that are below the new largest, and that.
fn up_to(sweep: &[f64], largest: Value) -> Option<Value> {
    let most = largest.number()?;
    let smaller = sweep.iter().filter(|value| **value < most).map(f64::to_string);
    Some(Value::read(&smaller.chain([largest.to_string()]).join(",")))
}

/// A picture's sides, with the longest cut to `longest`. Models take multiples of 8 or more, so each keeps its own.
fn in_proportion(sides: &[u64], separator: char, longest: u64) -> Option<Value> {
    const MOST_STEP: u64 = 64;
    let old = *sides.iter().max()?;
    let mut cut = sides.iter().map(|side| {
        let step = MOST_STEP.min(1 << side.trailing_zeros());
        (side.saturating_mul(longest) / old / step).max(1) * step
    });
    Some(Value::Text(cut.join(&separator.to_string())))
}

/// A printed setting beats a shape, and a shape beats a default.
fn current(incident: &Incident<'_>, setting: &Setting<'_>, seen: Option<u64>) -> Option<(Value, CurrentSource)> {
    let stated = setting.current();
    let Some(seen) = seen else { return stated };
    let is_shared_out = setting.knob.is_some_and(|(_, knob)| knob.per_device);
    let devices = if is_shared_out { incident.config.count(Param::AllDevices) } else { None };
    let from_shape = i64::try_from(seen.saturating_mul(devices.unwrap_or(1)))
        .ok()
        .map(|count| (Value::Integer(count), CurrentSource::Log));
    match (stated, from_shape) {
        // The shape confirms what the files say.
        (Some((value, CurrentSource::Project)), Some(shown)) if value == shown.0 => Some(shown),
        (Some((_, CurrentSource::Default)) | None, Some(shown)) => Some(shown),
        (stated, _) => stated,
    }
}

/// The accumulation that keeps the effective batch, when the batch is edited so.
pub fn accumulation<'a>(incident: &Incident<'a>, setting: &Setting<'a>, batch: &Edit<'a>) -> Option<Edit<'a>> {
    let mut spelling = Spelling::of(incident, setting)?;
    let batch_knob = incident.setting(Lever::BatchSize).filter(|batch| batch.is_knobs_own).and_then(|batch| batch.knob);
    let is_same_framework = batch_knob.zip(setting.knob).is_some_and(|((a, _), (b, _))| a.id == b.id);
    let has_own_options = batch.spelling.source.is_some_and(|claim| claim.owner.is_some());
    if batch.spelling.kind == ChangeKind::Flag && is_same_framework && !has_own_options {
        spelling = spelling.into_flag();
    }
    let counts =
        batch.current.as_ref().and_then(|(value, _)| value.count()).zip(batch.proposed.as_ref().and_then(Value::count));
    let times =
        counts.map(|(from, to)| from.div_ceil(to)).or(batch.factor.map(|factor| (1.0 / factor).round() as u64))?;
    let current = setting.current();
    let proposed =
        current.as_ref().and_then(|(value, _)| value.count()).and_then(|steps| integer(steps.checked_mul(times)?));
    let edit = Edit {
        spelling,
        current,
        factor: proposed.is_none().then_some(times as f64),
        proposed,
        lever: Some(Lever::Accumulation),
    };
    (super::proof::accumulates(incident, batch, &edit) && super::sites::can_go_with(incident, batch, &edit))
        .then_some(edit)
}

fn integer(count: u64) -> Option<Value> {
    i64::try_from(count).ok().map(Value::Integer)
}

/// The end of a sum whose result is not the value itself.
fn ending(result: u64, value: u64) -> String {
    match value.cmp(&result) {
        Ordering::Less => format!(", rounded down to {}", grouped(value)),
        Ordering::Equal => String::new(),
        Ordering::Greater => format!(", raised to {}", grouped(value)),
    }
}

impl Sizer<'_, '_> {
    fn propose(&self, aim: &Aim) -> Option<Proposal> {
        let exactly =
            |value, basis, why: &str| Proposal { value: Some(value), factor: None, basis, arithmetic: why.to_owned() };
        match aim {
            Aim::Switch => None,
            Aim::Fit(fit) => self.fit(fit),
            Aim::Scale(factor, why) if matches!(self.lever, Lever::LearningRate | Lever::TimeStep) => {
                self.rate(*factor, why)
            }
            Aim::Scale(factor, why) => self.scale(*factor, Basis::Estimated, &factor.to_string(), why),
            Aim::AtMost(most, why) => {
                let is_projected = self.lever == Lever::BatchSize
                    && self.incident.need.is_none()
                    && self.incident.measured.is_some_and(|own| own.is_partial || own.is_floor);
                let basis = if is_projected { Basis::Estimated } else { Basis::Computed };
                let value = self.shrunk_to(*most, basis).filter(|value| value <= most || is_projected)?;
                Some(exactly(integer(value)?, basis, &(why.clone() + &ending(*most, value))))
            }
            Aim::UpTo(most, why) => {
                let value = Constraints { roundness: Roundness::TwoDigits, ..self.constraints(Basis::Estimated) }
                    .round_down(*most);
                let is_more = value <= *most && self.count().is_none_or(|current| value > current);
                Some(exactly(
                    integer(value).filter(|_| is_more)?,
                    Basis::Estimated,
                    &(why.clone() + &ending(*most, value)),
                ))
            }
            Aim::Exactly(value, basis, why) => Some(exactly(value.clone(), *basis, why)),
            // To a scheduler, 0 is all that the node has.
            Aim::Memory(..) if self.current == Some(Value::Integer(0)) => None,
            Aim::Memory(least, why) => Some(self.memory(*least, why)),
        }
    }

    fn count(&self) -> Option<u64> {
        self.current.as_ref()?.count()
    }

    fn fit(&self, fit: &Fit) -> Option<Proposal> {
        let capacity = self.incident.capacity();
        let memory = capacity.unwrap_or(ASSUMED_MEMORY);
        let share = memory.times(1.0 / f64::from(fit.parts)).share_of(fit.array)?;
        let quotient = format!("({memory} / {}) / {}", fit.parts, fit.array);
        let (factor, formula) = match fit.growth {
            Growth::Linear => (share, quotient),
            Growth::Quadratic => (share.sqrt(), format!("√({quotient})")),
        };
        // It failed, so it must come down, whatever the formula says.
        let ceiling = match (capacity, fit.growth) {
            (Some(_), Growth::Linear) | (None, Growth::Quadratic) => 0.5,
            (Some(_), Growth::Quadratic) => 0.75,
            (None, Growth::Linear) => 0.25,
        };
        let option = if self.incident.is_on_host() { "--host-memory" } else { "--device-memory" };
        match capacity {
            Some(_) if factor <= ceiling => self.scale(factor, Basis::Computed, &formula, ""),
            Some(_) => {
                self.scale(ceiling, Basis::Estimated, &ceiling.to_string(), "the array is only part of the need")
            }
            None if factor <= ceiling => self.scale(
                factor,
                Basis::Estimated,
                &formula,
                &format!("assuming {memory}, which {option} would replace"),
            ),
            None => {
                self.scale(ceiling, Basis::Estimated, &ceiling.to_string(), &format!("{option} would have it computed"))
            }
        }
    }

    /// `written` is the factor as the arithmetic shows it, after `why`.
    fn scale(&self, factor: f64, basis: Basis, written: &str, why: &str) -> Option<Proposal> {
        if !factor.is_normal() || factor < 0.0 {
            return None;
        }
        let why = if why.is_empty() { String::new() } else { format!("{why}; ") };
        let Some(current) = self.count() else {
            // A known value that is no count, such as 0 workers or a batch of -1, has no fraction to take.
            let round = 2f64.powf(factor.log2().floor());
            let end = if round == factor { String::new() } else { format!(", rounded down to {round} of it") };
            let arithmetic = format!("{why}the present value × {written}{end}");
            return self.current.is_none().then_some(Proposal { value: None, factor: Some(round), basis, arithmetic });
        };
        let target = (current as f64 * factor) as u64;
        let value = if factor > 1.0 { target } else { self.shrunk_to(target, basis)? };
        let arithmetic =
            format!("{why}{} × {written} = {}{}", grouped(current), grouped(target), ending(target, value));
        Some(Proposal { value: Some(integer(value)?), factor: None, basis, arithmetic })
    }

    /// The round value for `target`, if it is below the current one.
    fn shrunk_to(&self, target: u64, basis: Basis) -> Option<u64> {
        let current = self.count();
        let is_a_guess = basis != Basis::Computed;
        let recommended = self.knob.and_then(|knob| knob.recommended).filter(|_| is_a_guess);
        let target = target.min(recommended.map_or(u64::MAX, |value| value as u64));
        let mut constraints = self.constraints(basis);
        // A batch of one breaks batch normalisation, and is the slowest there is.
        let keeps_two = is_a_guess && self.lever == Lever::BatchSize && current > Some(2);
        let target = target.max(if keeps_two { 2 } else { 0 });
        if self.prefers_divisor {
            let is_near = |divisor: u64| divisor * 2 >= target && !(keeps_two && divisor == 1);
            constraints.divides = current.filter(|batch| is_near(largest_divisor(*batch, target.max(1))));
        }
        // A video model takes one frame, then groups of four or eight.
        let is_grouped = self.lever == Lever::Frames && current.is_some_and(|frames| frames % 4 == 1);
        let value = if is_grouped { target.saturating_sub(1) / 8 * 8 + 1 } else { constraints.round_down(target) };
        Some(value).filter(|value| current.is_none_or(|current| *value < current))
    }

    fn constraints(&self, basis: Basis) -> Constraints {
        let value_of = |name: &String| self.incident.config.named(name)?.value_from?.value.count();
        let roundness = match self.lever {
            Lever::ContextLength if basis == Basis::Computed => Roundness::FiveBits,
            Lever::BufferSize
            | Lever::TotalSteps
            | Lever::Draws
            | Lever::Pixels
            | Lever::ProblemSize
            | Lever::GpuLayers
            | Lever::Workers => Roundness::TwoDigits,
            Lever::SequenceLength | Lever::ContextLength | Lever::Resolution | Lever::ModelWidth | Lever::NewTokens => {
                Roundness::ThreeBits
            }
            // What was worked out or measured is worth coming near to.
            Lever::BatchSize | Lever::EvalBatchSize if basis == Basis::Computed || self.incident.measured.is_some() => {
                Roundness::ThreeBits
            }
            _ => Roundness::PowerOfTwo,
        };
        let is_shared_out = self.knob.is_some_and(|knob| knob.multiple_of_devices);
        let devices = if is_shared_out { self.incident.config.devices() } else { None };
        let factors = self.knob.map(|knob| &knob.divides).filter(|names| !names.is_empty());
        Constraints {
            roundness,
            multiple_of: self.knob.and_then(|knob| knob.multiple_of).unwrap_or(1).saturating_mul(devices.unwrap_or(1)),
            at_least: self.knob.into_iter().flat_map(|knob| &knob.not_below).filter_map(value_of).max().unwrap_or(1),
            divides: factors
                .and_then(|names| names.iter().try_fold(1u64, |product, name| product.checked_mul(value_of(name)?))),
        }
    }

    fn rate(&self, factor: f64, why: &str) -> Option<Proposal> {
        let Some(current) = self.current.as_ref().and_then(Value::number) else {
            let arithmetic = format!("{why}; the present value × {factor}");
            return Some(Proposal { value: None, factor: Some(factor), basis: Basis::Estimated, arithmetic });
        };
        let scaled =
            format!("{:.0e}", current * factor).parse().ok().filter(|rate: &f64| rate.is_normal() && *rate > 0.0)?;
        let arithmetic = format!("{why}; {} × {factor} is about {}", Value::Float(current), Value::Float(scaled));
        Some(match self.knob.and_then(|knob| knob.recommended).filter(|usual| *usual < scaled) {
            Some(usual) => Proposal {
                value: Some(Value::Float(usual)),
                factor: None,
                basis: Basis::Default,
                arithmetic: "the framework's usual rate".into(),
            },
            None => Proposal { value: Some(Value::Float(scaled)), factor: None, basis: Basis::Estimated, arithmetic },
        })
    }

    fn memory(&self, least: Option<Bytes>, why: &str) -> Proposal {
        // A bare number is MiB to Slurm, bytes to Docker, and whatever the site chose to LSF.
        let needs_unit = self.knob.is_some_and(|knob| knob.needs_unit);
        let current = self.current.as_ref().and_then(|value| match value.count() {
            Some(_) if needs_unit => None,
            Some(mib) => Some(Bytes::mib(1).times(mib as f64)),
            None => read_size(&value.to_string()),
        });
        let doubled = current.map(|current| current.times(2.0));
        // The job got more than this asks for, so it is one core's part.
        let limit = self.incident.capacity().filter(|limit| current.is_some_and(|own| own.times(1.5) < *limit));
        let share = least.zip(limit).and_then(|(least, limit)| least.share_of(limit)).filter(|_| needs_unit);
        let (size, arithmetic) = match least {
            Some(_) if let Some(share) = share => {
                (current.map(|own| own.times(share)), format!("{why}, shared out as the present request is"))
            }
            // The need is the whole job's, and such a knob is one core's or one device's part.
            Some(least)
                if current.is_none_or(|current| least > current) && !self.knob.is_some_and(|knob| knob.per_device) =>
            {
                (Some(least), why.to_owned())
            }
            Some(_) => (doubled, "twice the present size".to_owned()),
            None => (doubled, why.to_owned()),
        };
        let value = size.map(|size| Value::Text(format!("{}G", round_up(size.0.div_ceil(1 << 30).max(1)))));
        Proposal { factor: value.is_none().then_some(2.0), value, basis: Basis::Estimated, arithmetic }
    }
}
