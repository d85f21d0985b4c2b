//! The settings that only training has.

use super::{Doubt, Reader};
use crate::budget::{Adapter, EVERY_MATRIX, Loss, Optimizer, Setup, Targets};
use crate::catalog::{Family, Layer, Trait};
use crate::facts::Lever;
use crate::facts::{Param, Sign, Value};
use crate::job::whole::Recognised;

pub const USUAL_ADAPTER: Adapter =
    Adapter { rank: 16.0, targets: EVERY_MATRIX, whole_matrices: 0.0, is_narrow: false, has_dropout: false };

impl Reader<'_, '_> {
    pub(super) fn add_training(&mut self, setup: &mut Setup) {
        let it = self.it;
        setup.adapter = it.has_adapter().then(|| self.adapter());
        setup.optimizer = self.optimizer();
        setup.accumulates = self.accumulation(setup.batch) > 1.0;
        let is_a_trainer =
            |seen: &Recognised<'_>| seen.framework.layer <= Layer::Trainer && !it.job.assumes(seen.framework);
        setup.has_own_loop = !it.frameworks().any(is_a_trainer) && !it.job.names_no_program();
        let checkpointing = self.switch("gradient_checkpointing", Lever::Checkpointing);
        setup.checkpointing =
            checkpointing.unwrap_or_else(|| self.is_on_by_default(Lever::Checkpointing, Doubt::Checkpointing));
        setup.scores_tokens = self.scores_tokens();
        let stated = it.config.fused_loss();
        self.assumed.extend(stated.is_none().then_some("fused_loss"));
        setup.loss = match stated.unwrap_or_else(|| self.is_on_by_default(Param::FusedLoss, Doubt::FusedLoss)) {
            true => Loss::Fused,
            false if it.has_trait(Trait::Narrow) => Loss::Narrow,
            false => Loss::Whole,
        };
        if it.has_trait(Trait::Pairs) || it.config.trains_on_pairs() {
            (setup.rows, setup.has_reference) = (2.0, !it.config.needs_no_reference());
        }
    }

    /// An encoder is most often trained to classify. A crash's own figures check that, and a plan has none.
    fn scores_tokens(&mut self) -> bool {
        let (it, model) = (self.it, self.model);
        if let Some(head) = it.config.get(Param::Head) {
            return head.value.to_string() == "tokens";
        }
        let is_open = model.family == Family::Encoder && !model.has_decoder && it.job.given.is_planned;
        self.doubts.extend(is_open.then_some(Doubt::TokenHead));
        model.predicts_tokens() || (model.has_decoder && model.family == Family::Encoder)
    }

    /// Some programs have no option for it, and work it out from the whole batch.
    fn accumulation(&mut self, batch: f64) -> f64 {
        let of_a_step = batch * self.it.config.devices().unwrap_or(1) as f64;
        let implied =
            self.number(Lever::Accumulation).or(self.number(Param::GlobalBatch).map(|whole| whole / of_a_step));
        let steps = if self.it.job.lacks(Lever::Accumulation) { implied } else { None };
        steps.or_else(|| self.stated("gradient_accumulation", Lever::Accumulation)).unwrap_or(1.0)
    }

    fn is_on_by_default(&mut self, param: impl Into<Param>, doubt: Doubt) -> bool {
        let Some(default) = self.it.default(param).filter(|own| !own.value.is_off()) else { return false };
        self.doubts.extend((!default.is_sure).then_some(doubt));
        default.is_sure
    }

    fn adapter(&mut self) -> Adapter {
        let it = self.it;
        let rank = self.number(Param::AdapterRank);
        let targets = it.config.get(Param::AdapterTargets).and_then(|claim| targets(&claim.value.to_string()));
        self.assumed.extend(rank.is_none().then_some("lora_rank"));
        if targets.is_none() {
            self.assumed.push("lora_targets");
            self.doubts.push(Doubt::FewerAdapters);
        }
        let dropout = it.set_or_default(Param::AdapterDropout);
        let extras = it.config.get(Param::AdapterExtras).map(|claim| claim.value.to_string()).unwrap_or_default();
        Adapter {
            whole_matrices: ["embed", "lm_head"].into_iter().filter(|name| extras.contains(name)).count() as f64,
            rank: rank.unwrap_or(USUAL_ADAPTER.rank),
            targets: targets.unwrap_or(USUAL_ADAPTER.targets),
            is_narrow: it.has_trait(Trait::Narrow),
            has_dropout: dropout.as_ref().and_then(Value::number).is_some_and(|share| share > 0.0),
        }
    }

    fn optimizer(&mut self) -> Optimizer {
        let (it, config) = (self.it, &self.it.config);
        let is_named = config.get(Param::Optimizer).is_some();
        self.assumed.extend((!is_named).then_some("optimizer"));
        // A trainer that has an option for the temporary copy does without it, unless the frames show it.
        let is_fused_by_default = !is_named && it.has_trait(Trait::Training) && !it.shows(Sign::MultiTensorUpdate);
        if config.optimizer_is(&["8 bit"]) || config.has_eight_bit_optimizer() {
            Optimizer::EightBit
        } else if config.optimizer_is(&["adafactor"]) {
            Optimizer::Factored
        } else if config.optimizer_is(&["sgd", "lion"]) {
            Optimizer::Momentum
        } else if config.has_fused_optimizer() || is_fused_by_default {
            Optimizer::FusedAdam
        } else {
            Optimizer::Adam
        }
    }
}

/// `None` if one of the names is of no matrix that is known.
pub fn targets(list: &str) -> Option<Targets> {
    const NAMES: [&[&str]; 7] = [
        &["q_proj", "q", "query", "wq", "qkv_proj", "query_key_value", "c_attn", "wqkv", "w_pack"],
        &["k_proj", "k", "key", "wk", "qkv_proj", "query_key_value", "c_attn", "wqkv", "w_pack"],
        &["v_proj", "v", "value", "wv", "qkv_proj", "query_key_value", "c_attn", "wqkv", "w_pack"],
        &["o_proj", "o", "out_proj", "output_proj", "wo", "dense", "c_proj"],
        &["gate_proj", "w1", "gate_up_proj"],
        &["up_proj", "w3", "gate_up_proj", "fc1", "c_fc", "dense_h_to_4h"],
        &["down_proj", "w2", "fc2", "c_proj", "dense_4h_to_h"],
    ];
    let list = list.to_ascii_lowercase();
    let names: Vec<_> = list.split([',', ' ', '\'', '"', '[', ']']).filter(|name| !name.is_empty()).collect();
    if let ["all" | "all-linear" | "all_linear"] = names[..] {
        return Some(EVERY_MATRIX);
    }
    let is_known =
        |name: &&str| ["lm_head", "embed_tokens"].contains(name) || NAMES.iter().any(|own| own.contains(name));
    (!names.is_empty() && names.iter().all(is_known))
        .then(|| NAMES.map(|own| names.iter().any(|name| own.contains(name))))
}
