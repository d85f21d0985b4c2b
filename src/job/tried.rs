//! The changes that the user has made in vain.

use super::{Incident, Supposed};
use crate::catalog::Knob;
use crate::config::Precision;
use crate::facts::{Lever, Param, Tried, Value};

impl Incident<'_> {
    /// Each try of this lever, under any of its names.
    pub fn tries(&self, lever: Lever) -> Vec<Tried> {
        let given = self.job.facts.tried.iter().filter(|tried| self.is_try_of(tried, lever)).cloned();
        let supposed = self.supposed.iter().filter_map(|answer| match *answer {
            Supposed::Tried(own, count) if own == lever => Some(Tried::new("", Some(Value::Integer(count as i64)))),
            _ => None,
        });
        given.chain(supposed).collect()
    }

    pub fn has_tried(&self, levers: &[Lever]) -> bool {
        levers.iter().any(|lever| !self.tries(*lever).is_empty())
    }

    pub fn has_tried_one_sample(&self) -> bool {
        self.tries(Lever::BatchSize).iter().any(|tried| tried.value == Some(Value::Integer(1)))
    }

    fn is_try_of(&self, tried: &Tried, lever: Lever) -> bool {
        let on = Value::Bool(true);
        // One name, such as `dtype`, stands for several levers, and its value tells which.
        let precision = Precision::of(&tried.name, tried.value.as_ref().unwrap_or(&on));
        // With bf16 off, fp16 may still be on.
        if tried.value == Some(Value::Bool(false)) && Param::Bf16Switch.is_named(&tried.name) {
            return false;
        }
        if let Some(precision) = precision.or_else(|| Precision::of_type(&tried.name)) {
            return match precision {
                Precision::Fp32 => lever == Lever::Fp32,
                Precision::Bf16 | Precision::MixedBf16 => matches!(lever, Lever::Bf16 | Lever::HalfWeights),
                Precision::Fp16 | Precision::MixedFp16 => matches!(lever, Lever::MixedFp16 | Lever::HalfWeights),
            };
        }
        // Turning a switch off is no try of it, unless that is the change.
        if tried.value == Some(Value::Bool(false)) {
            let wants_off = |knob: &&Knob| knob.value.as_ref().is_some_and(|value| value.value() == Value::Bool(false));
            return self.config.knobs(lever).filter(wants_off).any(|knob| knob.is_what_was(tried));
        }
        let words = tried.value.as_ref().map_or(tried.name.clone(), |value| value.to_string().to_ascii_lowercase());
        if words.contains("adam") && words.contains("8bit") {
            return lever == Lever::LeanOptimizer;
        }
        Param::from(lever).is_named(&tried.name) || self.config.knobs(lever).any(|knob| knob.is_what_was(tried))
    }
}
