//! What a job needs, and the changes that make it fit.

use std::fs;

use oomdoc::Options;
use oomdoc::report::{Basis, Cause, Effect, Finding};
use proptest::prelude::*;
use proptest::sample::select;

use crate::strict::{Edit, NonEmpty, cases};
use crate::support::{Folder, GIB, case, changes, finding, finding_with, in_repository, piped, proposed};

const TRAINER: &str = "  File \"/venv/site-packages/transformers/trainer.py\", line 9, in training_step\n";

/// A failure with no figures, so that the budget rests on the command alone.
fn log_of(command: &str) -> String {
    let frame = match command.split('.').next().unwrap() {
        "finetune" => TRAINER,
        "classify" => "  File \"classify.py\", line 9, in train\n",
        _ => "",
    };
    format!("transformers==5.27.1\n$ python {command}\n{frame}torch.OutOfMemoryError: CUDA out of memory.\n")
}

fn fine_tune(options: &str, gib: u64) -> Finding {
    finding_with(&log_of(&format!("finetune.py {options}")), Options::default().device_memory(gib * GIB))
}

fn total(finding: &Finding) -> Option<u64> {
    finding.budget.as_ref().map(|budget| budget.total_bytes)
}

#[test]
fn the_budget_is_within_a_tenth_of_the_simulated_peak_for_nine_in_ten() {
    let peaks = fs::read_to_string(in_repository("fixtures/card/peaks.tsv")).unwrap();
    let rows: Vec<_> =
        peaks.lines().filter_map(|line| line.split_once('\t')).filter(|(mib, _)| !mib.starts_with('#')).collect();
    let miss = |(mib, command): &(&str, &str)| {
        let ratio = total(&finding(&log_of(command))).unwrap_or(0) as f64 / (mib.parse::<u64>().unwrap() << 20) as f64;
        ((ratio - 1.0).abs() > 0.1).then(|| format!("{ratio:.2} {command}"))
    };
    let misses: Vec<_> = rows.iter().filter_map(miss).collect();
    assert!(rows.len() >= 100 && misses.len() * 10 <= rows.len(), "{}", misses.join("\n"));
    let figure = format!("{} of {} settings", rows.len() - misses.len(), rows.len());
    assert!(
        fs::read_to_string(in_repository("docs/budget.md")).unwrap().contains(&figure),
        "{figure}\n{}",
        misses.join("\n")
    );
}

#[test]
fn a_batch_of_one_is_joined_by_checkpointing_where_it_is_not_enough() {
    let finding = finding(&case("card/llama-8b-lora-24g"));
    let fix = &finding.fixes[0];
    assert_eq!(fix.apply, "--per_device_train_batch_size 1 --gradient_accumulation_steps 4 --gradient_checkpointing");
    assert_eq!(fix.effect, Effect::Slower);
    assert!(fix.expected_bytes.unwrap() < finding.memory.as_ref().unwrap().total_bytes.unwrap());
}

#[test]
fn a_change_that_the_budget_shows_not_to_be_enough_is_not_offered() {
    let finding = finding(&case("card/qwen-05b-full-24g"));
    assert!(
        changes(&finding).non_empty().all(|change| !change.parameter.contains("checkpointing")),
        "{:?}",
        finding.fixes
    );
    let finding = crate::support::finding(&case("card/llama-1b-lora-eval-24g").edit("size 1 ", "size 2 "));
    let mut own = finding.fixes.iter().filter(|fix| !fix.summary.starts_with("If it is")).non_empty();
    assert!(own.all(|fix| !fix.apply.contains("train_batch")), "{:?}", finding.fixes);
}

#[test]
fn no_batch_is_blamed_for_state_that_cannot_fit() {
    let finding = finding(&case("card/llama-8b-full-40g"));
    assert_eq!(finding.cause, Cause::OptimizerState);
    assert!(finding.notes.concat().contains("one A100 80GB"), "{:?}", finding.notes);
}

#[test]
fn the_refused_array_is_named_and_gives_a_length_that_is_not_printed() {
    let log = case("card/llama-1b-lora-eval-24g").edit(" --max_length 2048", "");
    let notes: Vec<_> = finding(&log).evidence.into_iter().map(|evidence| evidence.note).collect();
    assert!(notes.contains(&"the logits: 32 × 2,048 tokens × 128,256 words × 4 B".to_owned()), "{notes:?}");
}

#[test]
fn a_budget_that_the_log_contradicts_is_widened_or_dropped() {
    let log = case("card/llama-8b-lora-48g");
    let too_small = finding(&log.edit("--max_length 2048", "--max_length 64 --dtype bfloat16"));
    assert_eq!(too_small.budget.unwrap().basis, Basis::Estimated);
    assert!(too_small.notes.concat().contains("more in use"));
    assert_eq!(finding(&log.edit("3.1-8B", "3.1-70B")).budget, None);
}

#[test]
fn an_unknown_model_two_models_or_an_absurd_config_give_no_budget() {
    let config =
        "--model_type llama --num_hidden_layers 99999999 --num_attention_heads 8 --vocab_size 9 --hidden_size 99999999";
    let has_budget = |model: &str| {
        fine_tune(&format!("{model} --per_device_train_batch_size 8 --max_length 512"), 24).budget.is_some()
    };
    assert_eq!(["--model Llama-3.1-8B", &config.edit("99999999", "64")].map(has_budget), [true; 2]);
    assert_eq!(
        ["--model mine", "--model Llama-3.1-8B --teacher_model Qwen2.5-14B", config].map(has_budget),
        [false; 3]
    );
}

#[test]
fn sharding_and_quantisation_divide_the_state() {
    let job = "--model Llama-3.1-8B --dtype bfloat16 --per_device_train_batch_size 1 --max_length 128";
    let gib = |more: &str| total(&fine_tune(&format!("{job} {more}"), 8)).unwrap() / GIB;
    assert_eq!(gib(""), 59);
    assert_eq!(gib("--deepspeed zero3.json --num_gpus 8"), 19);
    assert_eq!(gib("--use_peft --load_in_4bit"), 7);
}

#[test]
fn a_config_in_the_hubs_cache_gives_the_dimensions() {
    let config = serde_json::json!({"model_type": "llama", "hidden_size": 1024, "intermediate_size": 4096, "rms_norm_eps": 1e-5,
        "num_hidden_layers": 8, "num_attention_heads": 8, "vocab_size": 1000, "torch_dtype": "float32"});
    let log = log_of("finetune.py --model team/own --per_device_train_batch_size 1 --max_length 64");
    let folder =
        Folder::with(&[("hub/models--team--own/snapshots/1/config.json", &format!("{config:#}")), ("job.log", &log)]);
    let mut command = folder.command(&["job.log", "--format", "json"]);
    let report = crate::support::Output::of(command.env("HF_HOME", folder.path(""))).report();
    let weights = (8 * (4 * 1024 + 3 * 4096) + 1000) * 1024;
    assert_eq!(report.findings[0].budget.as_ref().unwrap().parts[0].bytes, 2 * weights);
}

#[test]
fn a_dump_is_sorted_into_parts_and_both_formats_draw_them() {
    let log = case("founding/brax-sac");
    let finding = finding(&log);
    assert_eq!(finding.budget.as_ref().unwrap().parts[0].name, "rollouts");
    assert!(finding.fixes[0].expected_bytes.unwrap() < 6 * GIB && changes(&finding).count() > 0);
    for format in ["text", "html"] {
        assert!(piped(&log, &["--format", format]).stdout.contains("after fix"));
    }
}

proptest! {
    #![proptest_config(cases(48))]

    #[test]
    fn a_larger_batch_length_or_model_never_lowers_the_budget(
        batch in 1..64u64, length in 16..8192u64, more in 1..64u64,
        options in select(&["", "--use_peft", "--gradient_checkpointing", "--attn_implementation eager"]),
    ) {
        let of = |model, batch, length| {
            total(&fine_tune(&format!("--model {model} --per_device_train_batch_size {batch} --max_length {length} {options}"), 24)).unwrap()
        };
        let base = of("Llama-3.2-1B", batch, length);
        prop_assert!(base <= of("Llama-3.2-1B", batch + more, length) && base <= of("Llama-3.2-1B", batch, length + more));
        prop_assert!(base < of("Llama-3.1-8B", batch, length) && base < of("Llama-3.2-1B", 128, 16_384));
    }

    #[test]
    fn more_memory_never_plans_a_smaller_batch_for_the_same_changes(gib in 16..80u64, more in 1..40u64) {
        let plan = |gib| {
            let finding = fine_tune("--model Qwen2.5-0.5B --per_device_train_batch_size 256 --max_length 1024", gib);
            proposed(&finding, "--per_device_train_batch_size").unwrap().parse::<u64>().unwrap()
        };
        prop_assert!(plan(gib) <= plan(gib + more) && plan(gib) < plan(3 * gib));
    }
}
