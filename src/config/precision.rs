//! The precision that a job's settings ask for.

use itertools::Itertools;

use super::Config;
use crate::catalog::names;
use crate::facts::{Claim, Param, Style, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Fp32,
    /// fp32 weights, and a loss scaler.
    MixedFp16,
    /// fp16 throughout, with nothing to keep it in range.
    Fp16,
    MixedBf16,
    Bf16,
}

const SWITCHES: [Param; 3] = [Param::Fp16Switch, Param::Bf16Switch, Param::HalfSwitch];
const TYPES: [Param; 4] = [Param::PrecisionMode, Param::AutocastType, Param::ComputeType, Param::WeightsType];
const DOUBLE: [&str; 3] = ["float64", "fp64", "double"];

impl Precision {
    pub fn is_fp16(self) -> bool {
        matches!(self, Self::Fp16 | Self::MixedFp16)
    }

    pub fn is_mixed(self) -> bool {
        matches!(self, Self::MixedFp16 | Self::MixedBf16)
    }

    /// What a setting of this name and value asks for.
    pub fn of(name: &str, value: &Value) -> Option<Self> {
        names::params_named(name).find_map(|param| Self::of_param(param, value))
    }

    /// Double precision counts as full. A log prints it for any of numpy's arrays, so only the user's word counts.
    pub fn of_double(claim: &Claim) -> Option<Self> {
        let is_double = |word: &&str| claim.value.to_string().to_ascii_lowercase().ends_with(word);
        // vLLM's `--dtype float`.
        let is_float = claim.style == Style::Flag && claim.value.to_string() == "float";
        (is_float || (claim.is_given() && DOUBLE.iter().any(is_double))).then_some(Self::Fp32)
    }

    /// That of an array of this type.
    pub fn of_type(name: &str) -> Option<Self> {
        Self::of_param(Param::WeightsType, &Value::read(name))
    }

    /// Whether a setting of this name chooses the mode of training, and not the type of an array.
    pub fn is_mode(name: &str) -> bool {
        Param::PrecisionMode.is_named(name) || Param::AutocastType.is_named(name)
    }

    fn of_param(param: Param, value: &Value) -> Option<Self> {
        let is_mixed = match (param, value) {
            (_, Value::Bool(false)) if SWITCHES.contains(&param) => return Some(Self::Fp32),
            (Param::Fp16Switch, Value::Bool(true)) => return Some(Self::MixedFp16),
            (Param::Bf16Switch, Value::Bool(true)) => return Some(Self::MixedBf16),
            (Param::HalfSwitch, Value::Bool(true)) => return Some(Self::Fp16),
            (Param::PrecisionMode | Param::AutocastType, _) => true,
            (Param::ComputeType | Param::WeightsType, _) => false,
            _ => return None,
        };
        Some(match value.to_string().to_ascii_lowercase().rsplit('.').next()? {
            "16-true" => Self::Fp16,
            "bf16-true" => Self::Bf16,
            "16-mixed" | "16" | "mixed_float16" => Self::MixedFp16,
            "bf16-mixed" | "mixed_bfloat16" => Self::MixedBf16,
            "fp16" | "float16" | "half" | "f16" if is_mixed => Self::MixedFp16,
            "fp16" | "float16" | "half" | "f16" => Self::Fp16,
            "bf16" | "bfloat16" if is_mixed => Self::MixedBf16,
            "bf16" | "bfloat16" => Self::Bf16,
            "32" | "32-true" | "fp32" | "float32" | "f32" | "no" => Self::Fp32,
            _ => return None,
        })
    }
}

/// Calls whose `dtype` is that of a whole model.
const LOADERS: [&str; 4] = ["from_pretrained", "from_config", "from_single_file", "pipeline"];

impl<'a> Config<'a> {
    /// The precision that the job computes in, and the claim that decides it.
    pub fn precision(&self) -> Option<(Precision, &'a Claim)> {
        let is_spelled = |claim: &Claim| {
            // A printed tensor's `dtype=` is a sign of half precision, but not a place to change it.
            let is_of_one_array = claim.leaf() == "dtype"
                && matches!(claim.style, Style::Keyword | Style::Config)
                && claim.value.to_string().contains('.')
                && !claim.owner.as_ref().is_some_and(|call| LOADERS.iter().any(|loader| call.ends_with(loader)));
            (claim.style != Style::Phrase || claim.is_given()) && !is_of_one_array
        };
        let stated = self.precisions(&[&SWITCHES[..], &TYPES].concat()).filter(|(_, claim)| is_spelled(claim));
        let current = stated.unique_by(|(_, claim)| if claim.leaf() == "enabled" { &claim.key } else { claim.leaf() });
        // `bf16=False` beside `fp16=True` does not mean fp32.
        current.min_by_key(|(precision, claim)| (!claim.is_given(), *precision == Precision::Fp32))
    }

    /// The type in which the weights are held, which autocast does not change.
    pub fn weights_precision(&self) -> Option<(Precision, &'a Claim)> {
        // `mixed_precision=no` leaves the weights as they were loaded.
        let mut stated = self.precisions(&[Param::WeightsType, Param::PrecisionMode]);
        let (precision, claim) = stated.find(|(_, claim)| !Param::Fp16Switch.is_named(&claim.key))?;
        Some((if precision.is_mixed() { Precision::Fp32 } else { precision }, claim))
    }

    pub fn has_autocast_switch(&self) -> bool {
        self.precisions(&SWITCHES).any(|(precision, _)| precision.is_mixed())
    }

    /// What the claims of these params ask for, the surest first.
    pub fn precisions(&self, params: &[Param]) -> impl Iterator<Item = (Precision, &'a Claim)> + use<'a> {
        let mut stated = Vec::new();
        for param in params {
            for &index in self.by_param.get(param).into_iter().flatten() {
                let claim = self.claims[index];
                let precision = Precision::of_param(*param, &claim.value).or_else(|| Precision::of_double(claim));
                stated.extend(precision.map(|precision| (index, precision, claim)));
            }
        }
        stated.sort_by_key(|(index, ..)| *index);
        stated.into_iter().map(|(_, precision, claim)| (precision, claim))
    }
}
