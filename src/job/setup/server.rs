//! The settings that only a server has.

use super::Reader;
use crate::budget::{FP32, HALF, Server, Setup};
use crate::catalog::{Engine, Format, release};
use crate::facts::Lever;
use crate::facts::{Bytes, Param, Value};
use crate::job::Gap;

/// From this version vLLM prints how many tokens fit, and not how many would if every layer kept them all.
const COUNTS_WINDOWS: &str = "0.21";

/// From this version its sampler has a kernel that needs no sort.
const SAMPLES_UNSORTED: &str = "0.17";

/// What Ollama's tags and llama.cpp's `-hf` stand for where they name no type.
const USUAL_GGUF: &str = "Q4_K_M";

impl Reader<'_, '_> {
    pub(super) fn server(&mut self) -> Result<Server, Gap> {
        let it = self.it;
        let seen = it.frameworks().find(|seen| seen.framework.engine.is_some()).ok_or(Gap::Server)?;
        let engine = seen.framework.engine.filter(|_| self.model.predicts_tokens()).ok_or(Gap::Activations)?;
        let told = it.config.given(Param::MemoryShare).map(|claim| claim.value.clone());
        let setting = it.setting(Lever::ServerShare);
        self.assumed.extend(
            (told.is_none() && setting.is_none_or(|own| own.value_from.is_none())).then_some("memory_fraction"),
        );
        let share = told.or_else(|| Some(setting?.current()?.0)).as_ref().and_then(Value::number);
        let layers = it.value(Lever::GpuLayers).map(|own| own.value).filter(|count| *count >= 0.0);
        let offloaded = it.value(Lever::Offload).filter(|_| engine == Engine::Vllm);
        let slots = self.number(Param::Slots).filter(|_| engine == Engine::LlamaCpp);
        Ok(Server {
            engine,
            card: it.shortage().and_then(|own| own.figures.total).ok_or(Gap::Device)?.bytes.0 as f64,
            share: share.filter(|share| (0.0..=1.0).contains(share)),
            sequences: it.count(Lever::MaxSequences).map(|count| count.value as f64).or(slots),
            batch_tokens: it.count(Lever::BatchTokens).map(|count| count.value as f64),
            gpu_layers: layers,
            offloaded: offloaded.map_or(0.0, |gib| Bytes::gib(1).times(gib.value).0 as f64),
            sorts_logits: seen.version.is_some_and(|version| release(version) < release(SAMPLES_UNSORTED)),
            counts_windows: seen.version.is_some_and(|version| release(version) >= release(COUNTS_WINDOWS)),
        })
    }

    pub(super) fn add_serving(&mut self, setup: &mut Setup, server: Server) -> Result<(), Gap> {
        let takes_gguf = server.engine.takes_gguf();
        if takes_gguf && self.model.in_files.is_none() && !self.is_unquantised_gguf() {
            let shipped = setup.quantised.filter(|format| matches!(format, Format::Gguf(_) | Format::Mxfp4));
            self.assumed.extend(shipped.is_none().then_some("quantization"));
            setup.quantised = shipped.or(Format::named(USUAL_GGUF));
        }
        let is_off = |value: &Value| value.is_off() || ["off", "disabled"].contains(&&*value.to_string());
        setup.eager |=
            takes_gguf && self.it.config.get(Param::FlashAttention).is_some_and(|claim| is_off(&claim.value));
        setup.cache_element = self.cache_element(if takes_gguf { HALF } else { setup.element });
        let context = self.stated("context_length", Lever::ContextLength);
        let told = self.it.config.given(Lever::SequenceLength);
        let context = context.or(told.and_then(|claim| claim.value.count()).map(|count| count as f64));
        setup.length = context.or_else(|| self.usual_context(server)).ok_or(Gap::Context)?;
        Ok(())
    }

    /// The model's name or the user says that its file is in half precision.
    fn is_unquantised_gguf(&self) -> bool {
        let config = &self.it.config;
        config.names_half_precision() || (config.given(Param::WeightsType).is_some() && config.quantised().is_none())
    }

    fn usual_context(&self, server: Server) -> Option<f64> {
        const SHORT: f64 = 4096.0;
        let own = self.model.longest();
        let asked = self.it.value(Lever::ContextLength).map(|own| own.value);
        let most = match server.engine {
            Engine::LlamaCpp if asked == Some(0.0) => return own,
            // It takes as much as fits.
            Engine::Vllm if asked == Some(-1.0) => SHORT,
            Engine::Vllm | Engine::Sglang => return own,
            Engine::Ollama if server.card >= Bytes::gib(47).0 as f64 => 262_144.0,
            Engine::Ollama if server.card >= Bytes::gib(23).0 as f64 => 32_768.0,
            // llama.cpp starts from the model's, and shortens it as far as this to fit.
            Engine::Ollama | Engine::LlamaCpp => SHORT,
        };
        Some(own.map_or(most, |own| own.min(most)))
    }

    /// The mean of a key's bytes and a value's.
    pub(super) fn cache_element(&mut self, usual: f64) -> f64 {
        let it = self.it;
        let claim = it.setting(Lever::CacheType).and_then(|own| own.value_from);
        let keys = claim.and_then(|claim| cache_bytes(&claim.value.to_string()));
        self.assumed.extend(keys.is_none().then_some("cache_dtype"));
        let values = it.config.get(Param::ValueCacheType).and_then(|claim| cache_bytes(&claim.value.to_string()));
        let is_of_keys_only = claim.is_some_and(|claim| claim.key.ends_with('k'));
        f64::midpoint(keys.unwrap_or(usual), values.or(keys.filter(|_| !is_of_keys_only)).unwrap_or(usual))
    }
}

/// The bytes of one element of a cache of this type.
pub fn cache_bytes(name: &str) -> Option<f64> {
    Some(match name.to_ascii_lowercase().trim_start_matches("torch.") {
        "fp32" | "f32" | "float32" => FP32,
        "fp16" | "f16" | "float16" | "half" | "bf16" | "bfloat16" => HALF,
        name if name.starts_with("fp8") || name.starts_with("float8") => 1.0,
        "q8_0" => 8.5 / 8.0,
        "q5_1" => 6.0 / 8.0,
        "q5_0" => 5.5 / 8.0,
        "q4_1" => 5.0 / 8.0,
        "q4_0" | "iq4_nl" => 4.5 / 8.0,
        _ => return None,
    })
}
