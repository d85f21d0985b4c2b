//! How the model is held and trained: adapters, quantisation, and its spread over devices.

use itertools::Itertools;

use super::Config;
use crate::catalog::Format;
use crate::catalog::words::cut;
use crate::facts::{Claim, Param, Value, file_name};

impl Config<'_> {
    /// Whether only an adapter is trained.
    pub fn has_adapter(&self) -> bool {
        const METHODS: [&str; 7] = ["lora", "qlora", "dora", "adalora", "longlora", "lycoris", "adapter"];
        // Axolotl's examples for full training leave `adapter:` empty, above the adapter's own settings.
        let is_left_empty = |claim: &Claim| claim.key == "adapter" && claim.is_in_source() && claim.value.is_off();
        let is_off = |claim: &Claim| {
            claim.value == Value::Bool(false) || says(claim, &["full", "freeze"]) || is_left_empty(claim)
        };
        if self.surest_of_each_name(Param::Adapter).any(is_off) {
            return false;
        }
        self.is_on(Param::AdapterDetail) || self.says(Param::Adapter, &METHODS)
    }

    /// Whether a switch or the user asks for one. An adapter's own settings may be left over from another run.
    pub fn turns_adapter_on(&self) -> bool {
        self.surest_of_each_name(Param::Adapter).any(|claim| !claim.value.is_off())
            || self.all(Param::AdapterDetail).any(Claim::is_given)
    }

    /// Whether a script quantises a pipeline's text encoder, and not its denoiser.
    pub fn quantises_only_an_encoder(&self) -> bool {
        let mut parts = self.all(Param::QuantisedPart).peekable();
        parts.peek().is_some() && parts.all(|claim| says(claim, &["encoder"]))
    }

    /// By a setting, or else by the model's name.
    pub fn quantised(&self) -> Option<Format> {
        let named = |param| {
            let mut texts = self.surest_of_each_name(param).map(|claim| claim.value.to_string());
            texts.find_map(|text| Format::named(file_name(text.trim_end_matches('/'))))
        };
        if self.given(Param::Quantization).is_some_and(|claim| claim.value.is_off()) {
            return None;
        }
        let (by_setting, by_name) = (named(Param::Quantization), named(Param::ModelName));
        match self.count(Param::Bits) {
            Some(..=4) => by_setting.or(by_name).or(Some(Format::Nf4)),
            Some(5..=8) => Some(Format::Int8),
            _ if self.is_on(Param::FourBits) => Some(Format::Nf4),
            _ if self.is_on(Param::EightBits) => Some(Format::Int8),
            _ => by_setting.or(by_name),
        }
    }

    /// Whether the quantisation, or the model's name, says that the checkpoint is in half precision.
    pub fn names_half_precision(&self) -> bool {
        [Param::Quantization, Param::ModelName].into_iter().any(|param| self.says(param, &["f 16", "fp 16", "bf 16"]))
    }

    pub fn upcasts(&self) -> bool {
        self.is_on(Param::Upcast)
    }

    /// `None` where nothing says. Liger's switch being off does not: a trainer may have a fused loss of its own.
    pub fn fused_loss(&self) -> Option<bool> {
        let is_from_unsloth = |claim: &Claim| claim.value.to_string().starts_with("unsloth/");
        let told = self.given(Param::FusedLoss).map(|claim| !claim.value.is_off());
        let is_listed = |claim: &Claim| claim.value.to_string().contains("CutCrossEntropyPlugin");
        let has_plugin = self.all(Param::Plugins).any(is_listed) && self.get(Param::FusedLoss).is_none();
        told.or((self.is_on(Param::FusedLoss) || has_plugin || self.all(Param::ModelName).any(is_from_unsloth))
            .then_some(true))
    }

    pub fn trains_in_half(&self) -> bool {
        self.is_on(Param::PureHalf)
    }

    /// Whether each sample is a preferred and a rejected answer.
    pub fn trains_on_pairs(&self) -> bool {
        self.says(Param::Objective, &["dpo", "ipo", "kto", "orpo", "simpo", "cpo", "rm"])
    }

    pub fn needs_no_reference(&self) -> bool {
        self.says(Param::Objective, &["orpo", "simpo", "cpo", "rm"]) || self.is_on(Param::PrecomputedReference)
    }

    pub fn generates_to_train(&self) -> bool {
        self.says(Param::Objective, &["ppo", "grpo", "rloo", "gkd"])
    }

    pub fn evaluates(&self) -> bool {
        let is_on = |claim: &Claim| !claim.value.is_off() && claim.value.number() != Some(0.0);
        self.surest_of_each_name(Param::Evaluating).any(is_on) && !self.says(Param::Evaluating, &["no"])
    }

    /// The name of a setting that takes memory which no budget counts.
    pub fn uncounted_cost(&self) -> Option<&str> {
        let mut costs = self.surest_of_each_name(Param::UncountedCost);
        costs.find(|claim| !claim.value.is_off()).map(|claim| claim.name.as_str())
    }

    pub fn uncounted_saving(&self) -> Option<&str> {
        let saving = self.surest_of_each_name(Param::UncountedSaving).find(|claim| !claim.value.is_off());
        let freezing = || self.surest_of_each_name(Param::Adapter).find(|claim| says(claim, &["freeze"]));
        saving.or_else(freezing).map(|claim| claim.name.as_str())
    }

    pub fn has_fused_optimizer(&self) -> bool {
        self.optimizer_is(&["fused"]) || self.is_on(Param::FusedOptimizer)
    }

    pub fn has_eight_bit_optimizer(&self) -> bool {
        self.is_on(Param::EightBitOptimizer)
    }

    /// Whether the optimizer's name holds one of these words.
    pub fn optimizer_is(&self, words: &[&str]) -> bool {
        self.get(Param::Optimizer).is_some_and(|claim| says(claim, words))
    }

    pub fn is_model_spread(&self) -> bool {
        self.is_on(Param::Spreading) || self.says(Param::Strategy, &["deepspeed", "fsdp", "offload"])
    }

    pub fn offloads(&self) -> bool {
        // DeepSpeed's two kinds both end in `device`.
        self.all(Param::Offloading).unique_by(|claim| claim.key.rsplit_once("offload").map(|(_, end)| end)).any(is_on)
            || self.says(Param::Strategy, &["offload"])
    }

    pub fn is_told_to_offload(&self) -> bool {
        self.given(Param::Offloading).is_some_and(|claim| !claim.value.is_off())
    }

    /// FSDP has only one way to offload, which takes the weights along.
    pub fn offloads_weights(&self, is_fsdp: bool) -> bool {
        let says_device = |claim: &Claim| claim.value == Value::Bool(true) || says(claim, &["cpu", "nvme"]);
        let is_of_state = self.says(Param::Offloading, &["optimizer"]);
        self.all(Param::WeightOffloading).any(says_device)
            || self.says(Param::Offloading, &["model", "sequential"])
            || (is_fsdp && !is_of_state)
    }

    /// Whether a pipeline's offloading is sequential, if it has any.
    pub fn pipeline_offload(&self) -> Option<bool> {
        let is_sequential = |claim: &Claim| claim.key.contains("sequential") || says(claim, &["sequential"]);
        self.surest_of_each_name(Param::Offloading).find(|claim| !claim.value.is_off()).map(is_sequential)
    }

    pub fn maps_devices(&self) -> bool {
        self.is_on(Param::DeviceMap)
    }

    pub fn zero_stage(&self) -> Option<u64> {
        let is_named = |stage: &u64| {
            ["zero", "z", "stage"].iter().any(|word| self.says(Param::Strategy, &[&format!("{word} {stage}")]))
        };
        let stated = self.get(Param::ZeroStage).and_then(|claim| claim.value.number()).map(|stage| stage as u64);
        stated.or_else(|| (1..=3).find(is_named))
    }

    /// The stage of ZeRO that FSDP's way of sharding amounts to.
    pub fn fsdp_stage(&self) -> Option<u64> {
        let ways = [("full shard", 3), ("shard grad op", 2)];
        ways.into_iter().find(|(words, _)| self.says(Param::Strategy, &[words])).map(|(_, stage)| stage)
    }

    pub fn names_fsdp(&self) -> bool {
        self.says(Param::Strategy, &["fsdp"])
    }

    /// The stage of a job that is known to use FSDP, and whose settings are all known.
    pub fn fsdp_stage_as_set(&self) -> Option<u64> {
        let Some(claim) = self.get(Param::Resharding) else { return Some(3) };
        match claim.value {
            Value::Bool(true) | Value::Integer(1) => Some(3),
            Value::Bool(false) | Value::Integer(2) => Some(2),
            Value::Integer(3) => Some(0),
            _ => says(claim, &["no shard"]).then_some(0),
        }
    }

    /// How many devices train together.
    pub fn devices(&self) -> Option<u64> {
        let claim = self.get(Param::Devices)?;
        let nodes = if claim.key == "world_size" { None } else { self.count(Param::Nodes) };
        Some(claim.value.count()?.saturating_mul(nodes.unwrap_or(1)))
    }

    fn surest_of_each_name(&self, param: Param) -> impl Iterator<Item = &Claim> {
        self.all(param).unique_by(|claim| claim.leaf())
    }

    fn is_on(&self, param: Param) -> bool {
        self.surest_of_each_name(param).any(is_on)
    }

    fn says(&self, param: Param, words: &[&str]) -> bool {
        self.surest_of_each_name(param).any(|claim| says(claim, words))
    }
}

/// A degree of 1, as of parallelism, is none.
fn is_on(claim: &Claim) -> bool {
    !claim.value.is_off() && claim.value != Value::Integer(1)
}

/// Whether a value holds one of these runs of whole words. The folders of a path are the user's own text.
fn says(claim: &Claim, wanted: &[&str]) -> bool {
    let Value::Text(text) = &claim.value else { return false };
    let name = file_name(text.trim_end_matches('/'));
    // `LoRA` is one word, and `PagedAdamW8bit` several.
    let spellings = [cut(name), cut(&name.to_ascii_lowercase())].map(|words| format!(" {words} "));
    wanted.iter().any(|run| spellings.iter().any(|words| words.contains(&format!(" {run} "))))
}
