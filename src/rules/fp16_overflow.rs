use super::Rule;
use super::remedy::Remedies;
use super::sampling_parameters::cold;
use super::signal::Fact::{Course, Kind, Message, Place, Probe, Setting};
use super::signal::{Prior, Signal, at, excludes, holds, proves, shown};
use crate::catalog::Trait;
use crate::config::Precision;
use crate::facts::{BadValue, Finiteness, Lever, Metric, Sign, Span};
use crate::job::{FirstBad, Incident};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::Fp16Overflow,
    page: include_str!("fp16_overflow.md"),
    applies: |it| it.bad_value().is_some(),
    prior: Prior { training: 2, inference: 4, serving: 4, arrays: -3, unknown: 2 },
    signals: SIGNALS,
    cured_by: &[Lever::Bf16, Lever::Fp32, Lever::VaeFp32],
    summary,
    condition: |_| "If it runs in fp16",
    settle: "Rerun the same input in bfloat16 or float32: if the NaN goes away, it was fp16's range. `--set dtype=float16` tells oomdoc the precision.",
    resembles: &[Cause::InvalidValues, Cause::Divergence],
    remedies,
};

const SIGNALS: &[Signal] = &[
    proves("constant-beyond-the-range", |it| holds(it.reports(BadValue::HalfCast).is_some())),
    proves("no-loss-scale-works", |it| holds(it.reports(BadValue::ScaleFloor).is_some() && it.climb().is_none())),
    excludes("fp32-did-not-help", |it| holds(it.has_tried(&[Lever::Fp32]))),
    excludes("wider-precision", |it| {
        holds(
            it.precision().is_some_and(|stated| !stated.precision.is_fp16())
                && it.reports(BadValue::ScaleFloor).or(it.reports(BadValue::HalfCast)).is_none(),
        )
    }),
    Setting.favours(4, "runs-in-fp16", |it| {
        shown(it.precision().filter(|stated| stated.precision.is_fp16())?.span, "fp16")
    }),
    Setting.favours(6, "no-loss-scaling", |it| holds(is_pure(it))),
    Probe.favours(6, "sound-weights-made-it", |it| {
        let place =
            it.first_bad_in(&[FirstBad::Logits, FirstBad::AfterWeights, FirstBad::LoadedWeights(Finiteness::Inf)]);
        let is_fp16 = it.precision().is_some_and(|stated| stated.precision.is_fp16());
        at(place.filter(|_| is_fp16 && cold(it).is_none()), "no input or weight is NaN")
    }),
    excludes("nan-came-from-outside", |it| {
        at(it.first_bad_in(&[FirstBad::Inputs, FirstBad::LoadedWeights(Finiteness::Nan)]), "")
    }),
    Probe.favours(-6, "logits-are-finite", |it| at(it.first_bad_in(&[FirstBad::AfterLogits]), "")),
    Probe.favours(-4, "no-half-array-was-found", |it| {
        holds(it.precision().is_none() && it.measured_precision().is_some_and(|own| own.value == Precision::Fp32))
    }),
    Setting.favours(3, "fp16-by-default", |it| holds(it.precision().is_none() && it.has_trait(Trait::HalfDefault))),
    Place.favours(6, "in-a-vae", |it| at(in_vae(it), "a VAE, whose activations pass 65,504")),
    Course.hints(3, "steady-loss-turned-nan", |it| {
        at(
            it.abrupt_nan().filter(|_| it.precision().is_some() || it.has_trait(Trait::HalfDefault)),
            "steady until here",
        )
    }),
    // An overflow in the forward pass leaves the scaler nothing to scale, so the trainer reports no loss.
    Course.hints(5, "loss-of-zero", |it| {
        at(
            it.series_of(Metric::Loss)
                .find(|series| series.is_total_loss())?
                .points
                .last()
                .filter(|last| last.value == 0.0)?
                .span,
            "a loss of 0 stands for NaN here",
        )
    }),
    Message.favours(-4, "nothing-overflowed", |it| {
        holds(matches!(
            it.bad_value(),
            Some(BadValue::NothingToSample | BadValue::Input | BadValue::Exploded | BadValue::Unstable)
        ))
    }),
    Kind.favours(-3, "small-policy-or-a-cpu", |it| {
        holds(it.precision().is_none() && (it.is_on_cpu() || it.has_small_policy()))
    }),
    // A scaler that overflows skips the step, and the schedule stands still with it.
    Course.hints(6, "every-step-is-skipped", |it| at(it.skipped_steps(), "no update is made")),
];

fn summary(it: &Incident<'_>) -> String {
    match (it.reports(BadValue::HalfCast), it.reports(BadValue::ScaleFloor), in_vae(it), it.precision()) {
        (Some(_), ..) => "A constant is beyond fp16's range of ±65,504",
        (_, Some(_), ..) => "fp16 overflows at every loss scale, down to the lowest",
        _ if it.reports(BadValue::Stalled).is_some() => {
            "The job learns nothing: fp16 overflows, so the scaler skips every update"
        }
        _ if matches!(it.bad_value(), Some(BadValue::Exploded | BadValue::Climbed)) => {
            "The loss blew up under fp16, though it is not NaN yet"
        }
        (.., Some(_), _) => "The VAE overflowed in half precision, and made NaN",
        _ if is_pure(it) => "Pure fp16 ran out of range and made NaN; this is not a memory error",
        (.., Some(_)) => "fp16 ran out of range and made NaN; this is not a memory error",
        (.., None) => "NaN or infinity appeared, probably from fp16; the log does not show the precision",
    }
    .to_owned()
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let is_sure = it.reports(BadValue::HalfCast).is_some() || is_pure(it);
    Remedies::default()
        .when(in_vae(it).is_some(), |remedies| remedies.switch(&[Lever::VaeFp32]))
        .switch(&[Lever::Bf16])
        .when(it.reports(BadValue::HalfCast).is_some(), |remedies| {
            remedies.edit(
                "Use the type's own limit for the constant",
                "# finfo(x.dtype).min, in place of -1e9 and the like",
                Effect::None,
            )
        })
        .when(is_pure(it), |remedies| remedies.switch(&[Lever::MixedFp16]))
        .switch(&[Lever::LossScaleTolerance, Lever::Fp32])
        .otherwise(
            "Run in bfloat16 or float32",
            "# look for a precision or dtype among the program's options",
            Effect::Numerics,
        )
        .when(is_sure, |remedies| remedies.useless(&[Lever::LearningRate]))
}

fn is_pure(it: &Incident<'_>) -> bool {
    let is_measured = it.measured_precision().is_some_and(|own| own.value == Precision::Fp16);
    it.precision().is_some_and(|stated| {
        stated.precision == Precision::Fp16 && (stated.claim.is_some() || it.infers() || is_measured)
    })
}

fn in_vae(it: &Incident<'_>) -> Option<Span> {
    // A VAE that is being trained diverges like any network; a diffusion model's is frozen.
    let is_frozen = !matches!(it.bad_value(), Some(BadValue::Parameter { .. } | BadValue::Loss));
    it.sign(Sign::Autoencoder)
        .filter(|_| is_frozen)
        .or(it.reports(BadValue::Pixels))
        .or(it.reports(BadValue::Latents).filter(|_| it.precision().is_some_and(|own| own.precision.is_fp16())))
}
