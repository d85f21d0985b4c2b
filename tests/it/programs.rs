//! Lines that each program accepts. The logs in `fixtures/programs` are made up, in their programs' wording.

use std::fs;

use oomdoc::Options;
use oomdoc::report::Fix;

use crate::support::{crash, finding, finding_with, in_repository};

fn log(name: &str) -> String {
    fs::read_to_string(in_repository(&format!("fixtures/programs/{name}.log"))).unwrap()
}

fn fixes(name: &str) -> Vec<Fix> {
    finding(&log(name)).fixes
}

#[test]
fn a_fix_has_the_line_that_its_program_takes() {
    for (name, line) in [
        ("kohya-unet-lr", "--learning_rate 0.0001 --unet_lr 0.0001 --text_encoder_lr 5e-5"),
        ("kohya-config-file", "--train_batch_size 2 --gradient_accumulation_steps 2"),
        ("lerobot-act-oom", "--batch_size=16 --accelerator.gradient_accumulation.steps=4"),
        ("timm-short-flag", "-b 128 --grad-accum-steps 4"),
        ("nanogpt-8gpu", "--batch_size=3 --gradient_accumulation_steps=160"),
        ("comfy-lowvram", "--reserve-vram 2"),
        ("axolotl-attention", "attn_implementation: flash_attention_2"),
        ("axolotl-8bit-lora", "load_in_4bit: true\nadapter: qlora\nload_in_8bit: false"),
        ("torchtune-optimizer-in-bwd", "batch_size=2 gradient_accumulation_steps=2 optimizer_in_bwd=false"),
        ("detectron2-8gpu", "SOLVER.IMS_PER_BATCH 8"),
        ("detectron2-lazy", "dataloader.train.total_batch_size="),
        ("openrlhf-sft-new", "--model.gradient_checkpointing_enable"),
        ("openrlhf-sft-pinned", "--model.gradient_checkpointing_enable"),
        ("lm-eval-vllm-max-length", "--model_args ...,max_length=32768"),
        ("openpi-libero", "--batch-size <"),
        ("playground-batch", "--batch_size 32 --num_envs 1024"),
        ("trtllm-bench", "--kv_cache_free_gpu_mem_fraction"),
        ("llama-bench", "-d 16384"),
        ("whisper-cli", "--device cpu"),
        ("litgpt-full", "--optimizer "),
    ] {
        let lines: Vec<_> = fixes(name).into_iter().take(3).map(|fix| fix.apply).collect();
        assert!(lines.iter().any(|own| own.starts_with(line)), "{name}: {lines:?}");
    }
}

#[test]
fn a_corrected_command_loses_what_may_not_stand_beside_the_fix() {
    for (name, has, lacks) in [
        ("comfy-highvram", "--reserve-vram 2", "--highvram"),
        ("comfy-split-attention", "--use-pytorch-cross-attention", "--use-split-cross-attention"),
        ("megatron-fp16", "--recompute-granularity full", "--recompute-activations"),
    ] {
        assert!(log(name).contains(lacks), "{name}");
        let commands: Vec<_> = fixes(name).into_iter().filter_map(|fix| fix.command).collect();
        assert!(commands.iter().any(|own| own.contains(has) && !own.contains(lacks)), "{name}: {commands:?}");
    }
}

#[test]
fn a_setting_is_given_or_dropped_in_its_programs_syntax() {
    for (name, right, wrong) in [
        ("torchtune-fused", "'~optimizer.fused'", "fused=True"),
        ("detectron2-command", "SOLVER.IMS_PER_BATCH 4", "SOLVER.IMS_PER_BATCH="),
    ] {
        let command = fixes(name).remove(0).command.unwrap();
        assert!(command.contains(right) && !command.contains(wrong), "{command}");
    }
}

#[test]
fn a_knob_that_this_job_lacks_is_not_offered() {
    for (name, knob) in [
        ("lm-eval-vllm-max-length", "max_model_len"),
        ("lm-eval-hf-load", "dtype"),
        ("openpi-serve", "fsdp"),
        ("nnunet-predict", "batch_size"),
        ("llama-bench", "--ctx-size"),
    ] {
        let fixes = fixes(name);
        assert!(!fixes.is_empty() && !fixes.iter().any(|fix| fix.apply.contains(knob)), "{name}: {fixes:?}");
    }
}

#[test]
fn a_teams_own_executable_is_read_as_a_command() {
    let catalog = "format = 1\n[[framework]]\nid = 'acme'\nname = 'Acme'\nchecked = '1'\ncommands = ['acme fit']\n\
        kind = 'flag'\n[[framework.knobs]]\nlever = 'batch-size'\nname = '--rows'\naliases = ['-r']";
    let finding = finding_with(&crash("acme fit -r 64"), Options::default().catalog(catalog).unwrap());
    assert_eq!(finding.fixes[0].command.as_deref(), Some("acme fit -r 16"));
}

#[test]
fn giving_the_batch_keeps_the_syntax_of_its_line() {
    let given = finding_with(&crash(""), Options::default().set("batch_size", "64"));
    assert!(finding(&crash("")).fixes[0].apply.starts_with("DataLoader(..., batch_size="));
    assert_eq!(given.fixes[0].apply, "DataLoader(..., batch_size=16)");
}
