//! Mixed precision that saves no memory, which only two runs can show.

use super::{MEASURES, NO_PEAKS, OWN_COUNTS, Peaks, Run};
use crate::assemble::fingerprint;
use crate::config::Precision;
use crate::facts::is_plain_name;
use crate::report::{
    Cause, Change, ChangeKind, Confidence, CurrentSource, Effect, Finding, Fix, Scalar, Setting, Severity,
};
use crate::rules::{LEAST_SAVING, MIXED_PRECISION_REASONS};

pub(super) fn ineffective(runs: &[Run; 2], peaks: Peaks) -> Option<Finding> {
    // A run that names no precision is taken to be in fp32, as it is by default.
    let mixed = runs.iter().position(|run| run.precision().is_some_and(Precision::is_mixed))?;
    let full =
        Some(1 - mixed).filter(|full| runs[*full].precision().is_none_or(|precision| precision == Precision::Fp32))?;
    let (in_mixed, in_full) = (peaks.bytes[mixed], peaks.bytes[full]);
    if runs[0].batch() != runs[1].batch() || in_mixed <= in_full.times(1.0 - LEAST_SAVING) {
        return None;
    }
    let is_sure =
        MEASURES[..OWN_COUNTS].iter().any(|(name, ..)| *name == peaks.name) && runs[full].precision().is_some();
    Some(Finding {
        fingerprint: fingerprint(&[&Cause::PrecisionIneffective.to_string()]),
        confidence: if is_sure { Confidence::High } else { Confidence::Medium },
        fixes: runs[mixed].setting("precision").and_then(true_bf16).into_iter().collect(),
        alternatives: if is_sure { Vec::new() } else { vec![Cause::GpuUnderused] },
        next_step: (!is_sure).then(|| NO_PEAKS.to_owned()),
        notes: MIXED_PRECISION_REASONS.map(str::to_owned).into(),
        ..Finding::bare(
            Cause::PrecisionIneffective,
            Severity::Note,
            format!("Mixed precision saved no memory: {} is {in_mixed}, against {in_full} in fp32", peaks.name),
        )
    })
}

/// Only Lightning's `precision` has a value for half-size weights.
fn true_bf16(setting: &Setting) -> Option<Fix> {
    let name = Some(setting.name.clone()).filter(|name| is_plain_name(name))?;
    let kind = match name.rsplit('.').next()? {
        "--precision" => ChangeKind::Flag,
        "precision" if name.contains('.') => ChangeKind::Override,
        "precision" => ChangeKind::Keyword,
        _ => return None,
    };
    let apply = match kind {
        ChangeKind::Flag => format!("{name} bf16-true"),
        ChangeKind::Override => format!("{name}=bf16-true"),
        _ => format!("{name}=\"bf16-true\""),
    };
    let (current, proposed) = (Some(Scalar::Text(setting.value.to_string())), Some(Scalar::Text("bf16-true".into())));
    Some(Fix {
        cause: Some(Cause::PrecisionIneffective),
        changes: vec![Change {
            parameter: name,
            kind,
            current,
            current_source: Some(CurrentSource::Log),
            proposed,
            factor: None,
            site: None,
            typing: Default::default(),
        }],
        notes: vec![
            "Plain bf16 means bf16-mixed. bf16-true needs Lightning 2.1, and compute capability 8.0 or more.".into(),
        ],
        ..Fix::action("Use true bfloat16, which halves the weights too".into(), apply, Effect::Numerics)
    })
}
