//! Each program's own words for the settings that `fit` depends on.

use oomdoc::report::{Cause, Fit, Report, Verdict};

use crate::fit::{fit, report, run, total};
use crate::support::{Folder, GIB, Output};

pub const FACTORY: &str =
    "model_name_or_path: Qwen/Qwen2.5-3B\nbf16: true\nper_device_train_batch_size: 1\ncutoff_len: 2048\n";
const AXOLOTL: &str = "base_model: Qwen/Qwen2.5-3B\nmicro_batch_size: 1\nsequence_len: 2048\nlora_r: 8\n";
const SERVE: &str = "--device H100 -- vllm serve Qwen/Qwen3-8B";

pub fn in_project(files: &[(&str, &str)], line: &str) -> Output {
    run(&Folder::with(files), &format!("--format json {line}"))
}

fn factory(more: &str) -> Output {
    in_project(&[("a.yaml", &format!("{FACTORY}{more}"))], "--device H100 -- llamafactory-cli train a.yaml")
}

fn axolotl(more: &str) -> Fit {
    let output = in_project(&[("a.yaml", &format!("{AXOLOTL}{more}"))], "--device H100 -- axolotl train a.yaml");
    output.report().fit.unwrap()
}

pub fn part(fit: &Fit, name: &str) -> u64 {
    fit.budget.parts.iter().find(|part| part.name == name).unwrap().bytes
}

pub fn setting<'a>(fit: &'a Fit, name: &str) -> Option<&'a str> {
    fit.settings.iter().find(|own| own.name == name).map(|own| own.value.as_str())
}

fn changes(report: &Report) -> Vec<&str> {
    report.findings[0].fixes.iter().flat_map(|fix| &fix.changes).map(|change| change.parameter.as_str()).collect()
}

#[test]
fn llama_factory_trains_in_fp32_with_checkpoints_unless_it_is_told() {
    let with = |more| factory(more).report().fit.unwrap();
    let full = with("finetuning_type: full\n");
    assert_eq!([setting(&full, "dtype"), setting(&full, "gradient_checkpointing")], [Some("fp32"), Some("true")]);
    let told = with("finetuning_type: full\npure_bf16: true\ndisable_gradient_checkpointing: true\n");
    assert_eq!([setting(&told, "dtype"), setting(&told, "gradient_checkpointing")], [Some("bf16"), Some("false")]);
    assert!(setting(&with(""), "lora_rank").is_some());
    assert_eq!(part(&with("stage: dpo\n"), "logits"), 2 * part(&with("stage: sft\n"), "logits"));
}

#[test]
fn axolotl_trains_everything_with_no_adapter_and_the_modules_that_it_saves() {
    assert_eq!(setting(&axolotl("adapter: lora\n"), "lora_rank"), Some("8"));
    assert_eq!(setting(&axolotl("adapter:\n"), "lora_rank"), None);
    let state = |more| part(&axolotl(more), "optimizer-state");
    let saved = state("adapter: lora\nlora_modules_to_save:\n  - embed_tokens\n  - lm_head\n");
    assert_eq!(saved - state("adapter: lora\n"), 2 * 151_936 * 2048 * 8);
}

#[test]
fn an_evaluation_batch_that_does_not_fit_is_the_one_to_cut() {
    let long = "per_device_eval_batch_size: 32\n";
    assert_eq!(factory(&format!("{long}eval_strategy: 'no'\n")).status, 0);
    let report = factory(&format!("{long}eval_strategy: steps\n")).report();
    assert_eq!(
        (report.findings[0].cause, changes(&report)[0]),
        (Cause::EvaluationMemory, "per_device_eval_batch_size")
    );
}

#[test]
fn a_setting_that_is_not_counted_leaves_no_verdict_that_it_could_turn() {
    let plain = |line: &str| in_project(&[], line);
    let gguf = "--device 4090 -- llama-server -m gpt-oss-120b-mxfp4.gguf -ngl 99";
    let cases = [
        (plain(&format!("{SERVE} --speculative-config draft")), "--speculative-config takes"),
        (plain(&format!("{gguf} --cpu-moe")), "--cpu-moe saves"),
        (factory("stage: ppo\n"), "generation"),
        (plain(&format!("{SERVE} --gpu-memory-utilization 90")), "at most 1"),
        (plain(&format!("{SERVE} -tp 3")), "32 heads"),
        (plain(&format!("--devices 2 {SERVE} -tp 4")), "--devices is 2"),
    ];
    for (output, words) in cases {
        assert!(output.status == 2 && output.stderr.contains(words), "{words}: {}", output.stderr);
    }
    assert_eq!(plain(gguf).status, 1);
}

#[test]
fn a_servers_weights_are_split_only_as_its_command_says() {
    let weights = |line: String| part(&fit(&line), "weights") / GIB;
    let lines = ["", "-tp 2", "-tp 2 -pp 2", "--cpu-offload-gb 4"];
    assert_eq!(lines.map(|more| weights(format!("--devices 4 {SERVE} {more}"))), [15, 7, 3, 11]);
}

#[test]
fn a_context_is_read_as_its_server_reads_it() {
    let server = "llama-server -m Qwen3-8B-UD-Q8_K_XL.gguf";
    let cases = [
        (format!("{SERVE} --max-model-len 8k"), "8000"),
        (format!("{SERVE} --max-model-len=32K"), "32768"),
        (format!("{SERVE} --max-model-len auto"), "4096"),
        (format!("--device H100 -- {server} -c 0"), "40960"),
        (format!("--device H100 -- LLAMA_ARG_CTX_SIZE=16384 {server}"), "16384"),
    ];
    for (line, context) in cases {
        assert_eq!(setting(&fit(&line), "context_length"), Some(context), "{line}");
    }
}

#[test]
fn no_flag_is_proposed_that_the_script_lacks() {
    let script = "import argparse, torch\nfrom transformers import AutoModelForCausalLM, Trainer, TrainingArguments\n\
        parser = argparse.ArgumentParser()\nparser.add_argument('--bs', type=int)\nargs = parser.parse_args()\n\
        model = AutoModelForCausalLM.from_pretrained('Qwen/Qwen3-0.6B', dtype=torch.bfloat16)\n\
        data = tokenize(max_length=1024)\nTrainer(model, TrainingArguments(per_device_train_batch_size=args.bs)).train()\n";
    let report = in_project(&[("train.py", script)], "--device 4090 -- python train.py --bs 64").report();
    let flags: Vec<_> = changes(&report).into_iter().filter(|name| name.starts_with('-')).collect();
    assert!(!flags.is_empty() && flags.iter().all(|name| *name == "--bs"), "{flags:?}");
}

fn pipeline(memory: &str, before: &str, keywords: &str) -> Report {
    let script = format!(
        "import torch\nfrom diffusers import AutoencoderKL, DiffusionPipeline\n{before}\n\
         pipe = DiffusionPipeline.from_pretrained('stabilityai/stable-diffusion-xl-base-1.0', torch_dtype=torch.bfloat16)\n\
         pipe('a cat', {keywords})\n"
    );
    in_project(&[("draw.py", &script)], &format!("--device-memory {memory} -- python draw.py")).report()
}

#[test]
fn a_pipelines_fix_cuts_the_pictures_or_both_of_their_sides() {
    assert!(changes(&pipeline("24GiB", "", "num_images_per_prompt=64")).contains(&"num_images_per_prompt"));
    let huge = pipeline("4GiB", "", "height=16384, width=8192");
    let cut = huge.findings[0].fixes[0].changes.iter().filter(|own| ["height", "width"].contains(&&*own.parameter));
    let sides: Vec<_> = cut.map(|own| own.proposed.as_ref().unwrap().to_string().parse::<u64>().unwrap()).collect();
    assert_eq!(sides[0], 2 * sides[1]);
}

#[test]
fn an_autoencoder_in_fp32_does_not_make_its_pipeline_so() {
    let before =
        "vae = AutoencoderKL.from_pretrained('stabilityai/stable-diffusion-xl-base-1.0', torch_dtype=torch.float32)";
    let [plain, mixed] = ["", before].map(|before| pipeline("80GiB", before, "height=1024").fit.unwrap());
    assert_eq!(setting(&mixed, "dtype"), Some("bf16"));
    assert_eq!(part(&mixed, "activations"), 2 * part(&plain, "activations"));
}

#[test]
fn the_count_of_cards_that_is_offered_fits() {
    let job = "--model Llama-3.1-70B --work training --device H100 --set batch_size=1 --set sequence_length=4096 \
               --set gradient_checkpointing=true";
    let note = report(job).findings[0].notes.iter().find_map(|own| Some(own.split_once(" cards of")?.0.to_owned()));
    let cards: u32 = note.unwrap().rsplit(' ').next().unwrap().parse().unwrap();
    let sharded = |cards| format!("{job} --set zero_stage=3 --devices {cards}");
    assert_eq!(fit(&sharded(cards)).verdict, Verdict::Fits);
    assert!(total(&sharded(cards - 1)) > 70 * GIB);
}

#[test]
fn logits_are_counted_for_a_head_that_has_them() {
    let has_logits = |class: &str, model: &str| {
        let script = format!("import transformers\ntransformers.{class}.from_pretrained('{model}')\n");
        let line = "--device H100 --work training --set batch_size=8 --set sequence_length=512 -- python train.py";
        let budget = in_project(&[("train.py", &script)], line).report().fit.unwrap().budget;
        (
            budget.parts.iter().any(|part| part.name == "logits"),
            budget.range.is_some_and(|own| own.settings.contains(&"model_head".into())),
        )
    };
    assert_eq!(has_logits("AutoModelForMaskedLM", "bert-base-uncased"), (true, false));
    assert_eq!(has_logits("AutoModelForSeq2SeqLM", "t5-small"), (true, false));
    assert_eq!(has_logits("AutoModelForSequenceClassification", "Qwen/Qwen3-0.6B"), (false, false));
    assert_eq!(has_logits("AutoModel", "bert-base-uncased"), (false, true));
}

#[test]
fn llama_cpp_keeps_a_recurrent_state_for_each_slot_apart_from_its_cache() {
    let with = |slots| fit(&format!("--device H100 -- llama-server -m Qwen3.5-27B-Q4_K_M.gguf -c 16384 -np {slots}"));
    // 16 layers of 4 heads of 256, as keys and values, in two bytes.
    assert_eq!(part(&with(1), "kv-cache"), 16384 * 16 * 4 * 256 * 2 * 2);
    assert_eq!(part(&with(3), "buffers"), 3 * part(&with(1), "buffers"));
}

#[test]
fn four_bit_layers_return_fp32_even_under_autocast() {
    let job = "--model Qwen2.5-1.5B --work training --device H100 --set batch_size=1 --set sequence_length=1024 \
               --set lora_rank=8 --set dtype=fp32 --set autocast=bf16";
    let activations = |more| part(&fit(&format!("{job} {more}")), "activations");
    assert_eq!(activations("--set quantization=nf4") - activations(""), 28 * 1024 * 3 * 8960 * 2);
}

#[test]
fn a_switch_counts_only_for_what_it_turns_on() {
    assert_eq!(setting(&axolotl(""), "lora_rank"), None);
    let is_fused = |more| setting(&axolotl(more), "fused_loss") == Some("true");
    let plugin = "plugins:\n  - axolotl.integrations.cut_cross_entropy.CutCrossEntropyPlugin\n";
    assert_eq!(
        ["liger_rope: true\n", "liger_fused_linear_cross_entropy: true\n", plugin].map(is_fused),
        [false, true, true]
    );
    assert_eq!(setting(&fit(&format!("{SERVE} --dtype float")), "dtype"), Some("fp32"));
    assert_eq!(setting(&axolotl("val_set_size: 0.1\neval_batch_size: 64\n"), "eval_batch_size"), Some("64"));
}

#[test]
fn a_script_is_taken_by_what_reaches_its_trainer() {
    let with = |length: &str, last: &str| {
        let script = format!(
            "from peft import LoraConfig\nfrom trl import SFTConfig, SFTTrainer\nfrom transformers import AutoModelForCausalLM\n\
             model = AutoModelForCausalLM.from_pretrained('Qwen/Qwen3-0.6B')\nlora = LoraConfig(r=8)\n\
             args = SFTConfig(per_device_train_batch_size=2, max_length={length})\n{last}\n"
        );
        in_project(&[("train.py", &script)], "--device H100 -- python train.py")
    };
    let rank = |last| setting(&with("512", last).report().fit.unwrap(), "lora_rank").is_some();
    assert_eq!(
        ["SFTTrainer(model, args, peft_config=lora)", "SFTTrainer(model, args)\n# peft_config=lora"].map(rank),
        [true, false]
    );
    let open = [
        (with("None", ""), "--set sequence_length"),
        (with("512", "args.per_device_train_batch_size = 16"), "--set batch_size"),
    ];
    for (output, option) in open {
        assert!(output.status == 2 && output.stderr.contains(option), "{}", output.stderr);
    }
}

#[test]
fn a_pipelines_savers_count_only_for_their_own_part() {
    let activations = |before, keywords| part(&pipeline("80GiB", before, keywords).fit.unwrap(), "activations");
    let eight = "num_images_per_prompt=8";
    assert!(activations("vae = AutoencoderKL()\nvae.enable_slicing()", eight) < activations("", eight) / 4);
    let format = |package| {
        let before = format!("import {package}\nload({package}.BitsAndBytesConfig(load_in_4bit=True))");
        setting(&pipeline("80GiB", &before, "height=1024").fit.unwrap(), "quantization").is_some()
    };
    assert_eq!(["transformers", "diffusers"].map(format), [false, true]);
}
