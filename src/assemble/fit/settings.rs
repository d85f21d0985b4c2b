//! A planned job's settings, under the names that `--set` always knows.

use itertools::Itertools;

use crate::budget::{FP32, Loss, Setup, Task, VLLM_SHARE, Wrapper};
use crate::catalog::{Engine, Family, Format, Model};
use crate::config::Precision;
use crate::facts::{Lever, Param, Style, Value};
use crate::job::{self, Incident, Need};
use crate::report::FitSetting;

/// A mistyped value must not pass for the default.
pub fn check(it: &Incident<'_>) -> Result<(), String> {
    let told = it.job.facts.claims.iter().filter(|claim| claim.is_given() && claim.style == Style::Phrase);
    for claim in told.filter(|claim| claim.origin.is_none()) {
        if let (false, values) = takes(&claim.name, &claim.value) {
            return Err(format!("{} takes {values}, and not {}", claim.name, claim.value));
        }
    }
    let own = it.config.all(Param::Devices).find(|claim| !claim.is_given() && claim.value.count().is_some());
    let is_on_one_node = it.config.all(Param::Nodes).all(|claim| claim.value.count() == Some(1));
    match own.zip(it.config.devices()).filter(|(own, all)| is_on_one_node && own.value.count() != Some(*all)) {
        Some((own, all)) => {
            Err(format!("the job's {} is {}, and --devices is {all}: change one of them", own.name, own.value))
        }
        None => Ok(()),
    }
}

/// What a server would refuse to start with.
pub fn check_server(it: &Incident<'_>, need: &Need) -> Result<(), String> {
    if need.setup.server().is_none() {
        return Ok(());
    }
    let (shards, heads) = (need.setup.sharding, need.known.model.heads);
    if let Some(share) = it.value(Lever::ServerShare).filter(|share| !(0.0..=1.0).contains(&share.value)) {
        return Err(format!("a server's share of the card is at most 1, such as 0.9, and not {}", share.value));
    }
    if let Some(devices) = it.config.devices().filter(|count| (*count as f64) < shards.weights) {
        return Err(format!("the server is split over {} GPUs, and --devices is {devices}", shards.weights));
    }
    if heads % shards.activations != 0.0 {
        let count = shards.activations;
        return Err(format!("{count} GPUs cannot share the model's {heads} heads: pass --set tensor_parallel=N"));
    }
    Ok(())
}

fn takes(name: &str, value: &Value) -> (bool, &'static str) {
    let text = value.to_string().to_ascii_lowercase();
    let is_one_of = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let is_within = |low: f64, high: f64| value.number().is_some_and(|own| (low..=high).contains(&own));
    let is_a_type = Precision::of_type(&text).is_some();
    match name {
        "batch_size"
        | "gradient_accumulation"
        | "sequence_length"
        | "context_length"
        | "height"
        | "width"
        | "frames"
        | "lora_rank"
        | "tensor_parallel" => (value.count().is_some() && is_within(1.0, 1e9), "a count from 1"),
        "new_tokens" => (is_within(0.0, 1e9), "a count"),
        "dtype" => (is_a_type || text == "auto", "fp32, bf16 or fp16"),
        "autocast" => (is_a_type || value.is_off(), "bf16 or fp16"),
        "cache_dtype" => {
            (job::cache_bytes(&text).is_some() || text == "auto", "bf16, fp16, fp8 or a GGUF type such as q8_0")
        }
        "quantization" => (
            Format::named(&text).is_some() || is_a_type || value.is_off(),
            "nf4, int8, awq, gptq, fp8, MXFP4 or a GGUF type such as Q4_K_M",
        ),
        "lora_targets" => (job::targets(&text).is_some(), "all, or names such as q_proj,v_proj"),
        "optimizer" => {
            (is_one_of(&["adam", "adafactor", "sgd", "lion"]), "adamw, adamw-fused, adamw-8bit, adafactor or sgd")
        }
        "attention" => (is_one_of(&["eager", "sdpa", "flash", "xformers", "flex"]), "eager, sdpa or flash"),
        "gradient_checkpointing" | "fused_loss" | "vae_tiling" => (matches!(value, Value::Bool(_)), "true or false"),
        "model_head" => (["tokens", "classes"].contains(&&*text), "tokens or classes"),
        "zero_stage" => (matches!(value, Value::Integer(0..=3)), "0 to 3"),
        "memory_fraction" => (is_within(0.01, 1.0), "a share, such as 0.9"),
        "offload" => {
            (is_one_of(&["optimizer", "model", "sequential"]) || value.is_off(), "optimizer, model or sequential")
        }
        _ => (true, ""),
    }
}

type Row = (&'static str, Option<String>);

pub fn of(it: &Incident<'_>, need: &Need) -> Vec<FitSetting> {
    let (setup, model) = (&need.setup, &need.known.model);
    let program = it.main_framework().map(|own| FitSetting {
        name: "program".into(),
        value: own.id.clone(),
        is_assumed: it.job.assumes(own),
    });
    let own = match setup.task {
        Task::Training | Task::Evaluation => training(it, setup, model),
        Task::Generation { new_tokens } => inference(setup, model, new_tokens),
        Task::Serving(_) => serving(it, setup),
    };
    let is_gguf = matches!(setup.quantised, Some(Format::Gguf(_)));
    let shards = setup.sharding;
    let common = [
        ("dtype", (!is_gguf).then(|| type_name(it, setup.element))),
        ("quantization", setup.quantised.map(|format| format.to_string())),
        ("tensor_parallel", above_one(shards.activations)),
        ("devices", it.config.devices().and_then(|count| above_one(count as f64))),
    ];
    let setting = |(name, value): Row| {
        Some(FitSetting { name: name.into(), value: value?, is_assumed: need.assumed.contains(&name) })
    };
    program.into_iter().chain(sizes(need).into_iter().chain(common).chain(own).filter_map(setting)).collect()
}

fn sizes(need: &Need) -> Vec<Row> {
    let setup = need.setup;
    let known = |is_known: bool, size: f64| is_known.then(|| size.round().to_string());
    let name = if setup.task == Task::Evaluation { "eval_batch_size" } else { "batch_size" };
    let batch = (name, known(need.has_batch, setup.batch));
    match need.known.model.family {
        _ if setup.server().is_some() => vec![("context_length", known(true, setup.length))],
        Family::Vision | Family::Diffusion => vec![
            batch,
            ("height", known(need.has_length, setup.length)),
            ("width", known(need.has_length, setup.length * setup.aspect)),
            ("frames", above_one(setup.frames)),
        ],
        _ => vec![batch, ("sequence_length", known(need.has_length, setup.length))],
    }
}

fn training(it: &Incident<'_>, setup: &Setup, model: &Model) -> Vec<Row> {
    const MATRICES: [&str; 7] = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"];
    let targets = setup.adapter.map(|own| match own.targets.iter().all(|is_adapted| *is_adapted) {
        true => "all".to_owned(),
        false => own.targets.iter().positions(|is_adapted| *is_adapted).map(|at| MATRICES[at]).join(","),
    });
    let shards = setup.sharding;
    let stage = [shards.state, shards.gradients, shards.weights].into_iter().filter(|count| *count > 1.0).count();
    let accumulation =
        it.count(Lever::Accumulation).map(|count| count.value).or(it.config.count(Lever::Accumulation)).unwrap_or(1);
    vec![
        ("autocast", setup.autocast.then(|| type_name(it, 2.0))),
        ("lora_rank", setup.adapter.map(|own| own.rank.to_string())),
        ("lora_targets", targets),
        ("optimizer", Some(setup.optimizer.to_string())),
        ("gradient_accumulation", Some(accumulation.to_string())),
        ("gradient_checkpointing", Some(setup.checkpointing.to_string())),
        attention(setup, model),
        ("fused_loss", setup.scores_tokens.then(|| (setup.loss == Loss::Fused).to_string())),
        ("zero_stage", shards.wrapper.map(|own| if own == Wrapper::Ddp { 0 } else { stage }.to_string())),
        (
            "offload",
            shards.state.is_infinite().then(|| if shards.weights.is_infinite() { "model" } else { "optimizer" }.into()),
        ),
    ]
}

fn inference(setup: &Setup, model: &Model, new_tokens: f64) -> Vec<Row> {
    let is_pipeline = model.pipeline.is_some();
    vec![
        ("new_tokens", model.predicts_tokens().then(|| new_tokens.to_string())),
        (if is_pipeline { "num_images_per_prompt" } else { "num_beams" }, above_one(setup.rows)),
        attention(setup, model),
        ("offload", is_pipeline.then(|| setup.offload.map_or("none".into(), |own| own.to_string()))),
        ("vae_tiling", is_pipeline.then(|| setup.tiling.to_string())),
        ("vae_slicing", setup.slicing.then(|| true.to_string())),
    ]
}

fn serving(it: &Incident<'_>, setup: &Setup) -> Vec<Row> {
    let Some(server) = setup.server() else { return Vec::new() };
    let cache = ["fp32", "fp16", "fp8", "q8_0", "q4_0"]
        .into_iter()
        .find(|name| job::cache_bytes(name) == Some(setup.cache_element));
    let is_models_own = setup.cache_element == setup.element && !server.engine.takes_gguf();
    let share = server.share.or(match server.engine {
        Engine::Vllm => Some(VLLM_SHARE),
        Engine::Sglang => Some(server.sglang_share(setup)),
        Engine::LlamaCpp | Engine::Ollama => None,
    });
    vec![
        (
            "cache_dtype",
            Some(if is_models_own { type_name(it, setup.element) } else { cache.unwrap_or("mixed").to_owned() }),
        ),
        ("memory_fraction", share.map(|share| share.to_string())),
        ("gpu_layers", server.gpu_layers.map(|count| count.to_string())),
    ]
}

fn attention(setup: &Setup, model: &Model) -> Row {
    ("attention", (model.heads > 0.0).then(|| if setup.eager { "eager" } else { "sdpa" }.into()))
}

fn type_name(it: &Incident<'_>, element: f64) -> String {
    let is_fp16 = it.precision().map_or(it.job.has_bf16() == Some(false), |stated| stated.precision.is_fp16());
    if element == FP32 {
        "fp32"
    } else if is_fp16 {
        "fp16"
    } else {
        "bf16"
    }
    .into()
}

fn above_one(count: f64) -> Option<String> {
    (count > 1.0).then(|| count.to_string())
}
