use super::Rule;
use super::common::{climb, is_abrupt};
use super::verdict::{Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{Activity, BadValue, Metric};
use crate::incident::{Incident, Precision};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::Fp16Overflow,
    page: include_str!("fp16_overflow.md"),
    settle: "Rerun the same input in bfloat16 or float32: if the NaN goes away, it was fp16's range. `--set dtype=float16` tells oomdoc the precision.",
    resembles: &[Cause::InvalidValues, Cause::Divergence],
    weigh,
};

/// A scaler that has come down this far has found no scale that works.
const COLLAPSED_SCALE: f64 = 1.0;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let value = incident.bad_value()?;
    let stated = incident.precision();
    let precision = stated.map(|stated| stated.precision);
    let cast = incident.reports(BadValue::HalfCast);
    let floor = incident.reports(BadValue::ScaleFloor);
    let scale = incident.series_of(Metric::LossScale).next().filter(|series| {
        series.points.len() > 1 && series.points.last().is_some_and(|last| last.value <= COLLAPSED_SCALE)
    });
    let is_out_of_range = !matches!(value, BadValue::NothingToSample | BadValue::Input | BadValue::Exploded);
    let has_climbed = climb(incident).is_some();
    let weight = match precision {
        _ if cast.is_some() => Weight::Settled,
        _ if has_climbed && (floor.is_some() || precision.is_some_and(Precision::is_fp16)) => Weight::Plausible,
        _ if has_climbed => return None,
        _ if floor.is_some() => Weight::Settled,
        Some(Precision::Fp16) if is_out_of_range && stated.is_some_and(|stated| stated.setting.is_some()) => {
            Weight::Settled
        }
        Some(Precision::Fp16 | Precision::MixedFp16) if is_out_of_range => Weight::Strong,
        Some(Precision::Fp16 | Precision::MixedFp16) => Weight::Possible,
        // Language models are usually loaded in half precision, whether or not the log says so.
        None if value == BadValue::Probabilities && incident.progress.is_none() => Weight::Plausible,
        None if is_abrupt(incident) => Weight::Likely,
        None if is_out_of_range => Weight::Possible,
        _ => return None,
    };
    let summary = match () {
        () if cast.is_some() => "A constant is beyond fp16's range of ±65,504",
        () if floor.is_some() => "fp16 overflows at every loss scale, down to the lowest",
        () if precision == Some(Precision::Fp16) => {
            "Pure fp16 ran out of range and made NaN; this is not a memory error"
        }
        () if precision.is_some() => "fp16 ran out of range and made NaN; this is not a memory error",
        () => "NaN or infinity appeared, perhaps from fp16; the log does not show the precision",
    };
    let is_pure = precision == Some(Precision::Fp16);
    Some(
        Verdict::new(weight, summary)
            .clue(stated.and_then(|stated| stated.span), if is_pure { "fp16, with no loss scaling" } else { "fp16" })
            .trend(scale.or_else(|| incident.series_of(Metric::Loss).find(|series| series.lasting_nan().is_some())))
            .when(cast.is_some(), |verdict| {
                verdict.act(
                    "Use the type's own limit for the constant",
                    "torch.finfo(x.dtype).min  # in place of -1e9 and the like",
                    Effect::None,
                )
            })
            .switch(&[Lever::Bf16])
            .when(is_pure && incident.doing(Activity::Generation).is_none(), |verdict| {
                verdict.switch(&[Lever::MixedFp16])
            })
            .switch(&[Lever::LossScaleTolerance, Lever::Fp32])
            .when(weight == Weight::Settled, |verdict| verdict.useless(&[Lever::LearningRate])),
    )
}
