//! How a job's model is spread over its devices.

use super::{Doubt, Reader};
use crate::budget::{FP32, HALF, Optimizer, Setup, Sharding, Task, Wrapper};
use crate::catalog::Trait;
use crate::facts::Lever;
use crate::facts::Param;
use crate::job::Gap;

impl Reader<'_, '_> {
    pub(super) fn place(&mut self, setup: &mut Setup) -> Result<(), Gap> {
        let (it, config) = (self.it, &self.it.config);
        let devices = config.devices().map(|count| count as f64);
        let tensors = it.count(Lever::TensorParallel).map(|count| count.value as f64).filter(|count| *count > 1.0);
        let trains = matches!(setup.task, Task::Training | Task::Evaluation);
        let is_planned = it.job.given.is_planned;
        let shards_by_default = devices > Some(1.0) && self.has_fsdp_by_default();
        let as_set = config.fsdp_stage_as_set().filter(|_| is_planned && (config.names_fsdp() || shards_by_default));
        let stated = config.zero_stage().or(config.fsdp_stage()).or(as_set);
        let stage = stated.filter(|stage| *stage > 0 && trains);
        setup.sharding = match (setup.server().map(|server| server.engine), stage, tensors) {
            (Some(engine), ..) if engine.takes_gguf() => {
                Sharding::by_layers(devices.unwrap_or(it.job.facts.devices.len().max(1) as f64))
            }
            (_, Some(stage), _) => {
                let devices = devices.or_else(|| self.visible_devices()).ok_or(Gap::Devices)?;
                let has_unknown_nodes =
                    config.all(Param::Nodes).next().is_some() && config.count(Param::Nodes).is_none();
                if is_planned && has_unknown_nodes && config.given(Param::Devices).is_none() {
                    return Err(Gap::Devices);
                }
                self.shard(setup, stage, devices);
                return Ok(());
            }
            (Some(_), ..) => {
                let stages = self.number(Param::PipelineStages).unwrap_or(1.0);
                // A server's own command takes one device unless it says otherwise.
                let spare = devices.filter(|_| is_planned && it.job.facts.commands.is_empty() && stages == 1.0);
                Sharding::by_tensors_and_layers(tensors.or(spare).unwrap_or(1.0), stages)
            }
            (_, _, Some(tensors)) => Sharding::by_tensors(tensors),
            // A crash does not show which layers went where.
            _ if config.maps_devices() && is_planned => Sharding::by_layers(devices.unwrap_or(1.0)),
            _ if config.is_told_to_offload() && trains => Sharding { state: f64::INFINITY, ..Sharding::NONE },
            _ if it.is_model_spread() && stated != Some(0) => return Err(Gap::Spread),
            _ if trains && (devices > Some(1.0) || it.mentions("parallel/distributed.py")) => {
                Sharding { wrapper: Some(Wrapper::Ddp), ..Sharding::NONE }
            }
            _ if is_planned => Sharding::by_layers(devices.unwrap_or(1.0)),
            _ => Sharding::NONE,
        };
        Ok(())
    }

    fn has_fsdp_by_default(&self) -> bool {
        self.it.default(Param::Strategy).is_some_and(|own| own.value.to_string() == "fsdp")
    }

    fn visible_devices(&self) -> Option<f64> {
        Some(self.it.setting(Lever::VisibleDevices)?.value_from?.value.list()?.len() as f64)
    }

    fn shard(&mut self, setup: &mut Setup, stage: u64, devices: f64) {
        let config = &self.it.config;
        let told = config.given(Param::Strategy).map(|claim| claim.value.to_string());
        let is_fsdp = config.zero_stage().is_none()
            || told.map_or(self.has_fsdp_by_default(), |own| own == "fsdp")
            || setup.quantised.is_some()
            // fp32 weights under autocast are not how DeepSpeed works.
            || (setup.element == FP32 && config.given(Param::AutocastType).is_some());
        setup.sharding = Sharding::stage(stage, devices, if is_fsdp { Wrapper::Fsdp } else { Wrapper::DeepSpeed });
        let is_a_guess = !is_fsdp && config.get(Param::Strategy).is_none() && !self.it.has_trait(Trait::Sharded);
        self.doubts.extend((is_a_guess && !setup.autocast).then_some(Doubt::Fsdp));
        let syncs = self.it.set_or_default(Param::SyncEachStep);
        setup.sharding.defers_reducing =
            is_fsdp && devices > 1.0 && !setup.has_own_loop && syncs.is_none_or(|value| value.is_off());
        if setup.autocast {
            // Under mixed precision FSDP raises the weights that it trains to fp32, and DeepSpeed casts all to half.
            match is_fsdp {
                true if setup.adapter.is_none() => setup.element = FP32,
                true => {}
                false => (setup.element, setup.autocast) = (HALF, false),
            }
            self.doubts.retain(|doubt| !matches!(doubt, Doubt::Fp32Weights | Doubt::HalfWeights));
            self.assumed.retain(|name| *name != "dtype");
        }
        if !is_fsdp && setup.optimizer == Optimizer::Adam && config.get(Param::Optimizer).is_none() {
            setup.optimizer = Optimizer::FusedAdam;
        }
        if config.offloads() {
            let sharding = &mut setup.sharding;
            sharding.state = f64::INFINITY;
            sharding.gradients = if stage >= 2 { f64::INFINITY } else { sharding.gradients };
            let moves_weights = stage == 3 && config.offloads_weights(is_fsdp);
            sharding.weights = if moves_weights { f64::INFINITY } else { sharding.weights };
        }
    }
}
