//! `oomdoc fit`.

use oomdoc::report::{Cause, Fit, Report, Verdict};
use oomdoc::{Options, Work};

use crate::strict::Edit;
use crate::support::{FORMATS, Folder, GIB, Output, finding_with};

const SCRIPT: &str = r#"import argparse, yaml, torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments
parser = argparse.ArgumentParser()
parser.add_argument("--config")
cfg = yaml.safe_load(open(parser.parse_args().config))
model = AutoModelForCausalLM.from_pretrained(cfg["model"], dtype=torch.bfloat16)
model = get_peft_model(model, LoraConfig(r=32, target_modules=["q_proj", "v_proj"]))
data = tokenize(max_length=cfg["max_length"])
args = TrainingArguments(per_device_train_batch_size=cfg["batch_size"], gradient_accumulation_steps=cfg["steps"])
Trainer(model, args, train_dataset=data).train()
open("ran", "w")
"#;
const CONFIG: &str = "model: Qwen/Qwen3-8B\nbatch_size: 16\nsteps: 1\nmax_length: 1024\n";

fn project() -> Folder {
    let launcher = "#!/bin/bash\n#SBATCH --mem=32G\npython train.py --config sft.yaml\n";
    Folder::with(&[("train.py", SCRIPT), ("sft.yaml", CONFIG), ("job.sh", launcher)])
}

pub fn run(folder: &Folder, line: &str) -> Output {
    let words = shlex::split(line).unwrap();
    folder.oomdoc(&["fit"].into_iter().chain(words.iter().map(String::as_str)).collect::<Vec<_>>())
}

pub fn report(line: &str) -> Report {
    run(&Folder::with(&[]), &format!("--format json {line}")).report()
}

pub fn fit(line: &str) -> Fit {
    report(line).fit.unwrap()
}

pub fn total(line: &str) -> u64 {
    fit(line).budget.total_bytes
}

#[test]
fn a_project_is_read_and_patched_and_never_run() {
    for command in ["python train.py --config sft.yaml", "sbatch job.sh"] {
        let folder = project();
        let output = run(&folder, &format!("--device L40S --format json -- {command}"));
        let report = output.report();
        let settings = report.fit.unwrap().settings;
        assert!(settings.iter().any(|own| own.value == "q_proj,v_proj" && !own.is_assumed), "{settings:?}");
        assert_eq!((output.status, report.findings[0].cause), (1, Cause::BatchSize));

        run(&folder, &format!("--device L40S --apply -- {command}"));
        assert_eq!(folder.read("sft.yaml"), CONFIG.edit("16\nsteps: 1", "2\nsteps: 8"));
        assert_eq!(run(&folder, &format!("--device L40S -- {command}")).status, 0);
        assert!(!folder.path("ran").exists());
    }
}

#[test]
fn the_largest_sizes_fit_and_the_next_do_not() {
    let job = "--model Llama-3.2-1B --work training --device 4090";
    let with = |batch, length| fit(&format!("{job} --set batch_size={batch} --set sequence_length={length}"));
    let largest = with(2, 512).largest;
    let (batch, length) = (largest.batch_size.unwrap(), largest.sequence_length.unwrap());
    let verdicts =
        [with(batch, 512), with(2, length), with(2, length + 1), with(4 * batch, 512)].map(|own| own.verdict);
    assert_eq!(verdicts, [Verdict::Fits, Verdict::Fits, Verdict::Tight, Verdict::TooLarge]);
    assert_ne!(with(batch + 1, 512).verdict, Verdict::Fits);
}

#[test]
fn a_crash_and_fit_give_the_same_figures() {
    let command = "python train.py --model_name_or_path Qwen/Qwen2.5-3B --dtype bfloat16 --use_peft \
                   --per_device_train_batch_size 32 --max_length 1024";
    let options = Options::default().command(command).device_memory(40 * GIB).program("hf-trainer").unwrap();
    let crash = finding_with("torch.OutOfMemoryError: CUDA out of memory.", options.clone());
    let planned = oomdoc::fit(options.work(Work::Training)).unwrap();
    assert_eq!(crash.budget, Some(planned.fit.unwrap().budget));
    assert_eq!(crash.fixes[0].apply, planned.findings[0].fixes[0].apply);
}

#[test]
fn what_is_missing_or_mistyped_gives_status_2_and_the_option() {
    let small = "--model Qwen3-0.6B --device 4090";
    let cases = [
        ("--model my-net-7b --work training --device 4090".to_owned(), "--model"),
        ("--model deepseek-r1:latest --work serving --device 4090".to_owned(), "--model"),
        ("--device 4090 -- python absent.py".to_owned(), "--project"),
        (small.to_owned(), "--work"),
        (format!("{small} --work training"), "--set sequence_length"),
        (format!("{small} --work training --set sequence_length=512"), "--set batch_size"),
        (format!("{small} --work inference --set quantization=nf5"), "quantization takes"),
        (format!("{small} --work training --program jax"), "PyTorch"),
        ("--model Qwen3-8B --work serving --device A100".to_owned(), "'A100 80GB'"),
        (
            "--model Qwen3-8B --work inference --program transformers --device 4090 --set sequence_length=9".to_owned(),
            "--set dtype",
        ),
    ];
    for (line, option) in cases {
        let output = run(&Folder::with(&[]), &line);
        assert!(output.status == 2 && output.stderr.contains(option), "{line}: {}", output.stderr);
    }
}

#[test]
fn a_state_that_cannot_fit_needs_no_batch_to_say_so() {
    let report = report("--model Qwen/Qwen3-8B --work training --device 4090");
    assert_eq!(report.findings[0].cause, Cause::OptimizerState);
    assert_eq!(report.fit.unwrap().smallest_device.as_deref(), Some("RTX PRO 6000 96GB"));
}

#[test]
fn an_unknown_setting_gives_a_range_and_the_plan_is_for_its_upper_end() {
    let line = "--device 4090 -- trl sft --model_name_or_path Qwen/Qwen2.5-0.5B --per_device_train_batch_size 16";
    let unknown = fit(line).budget;
    let range = unknown.range.unwrap();
    assert!(
        (range.low_bytes..range.high_bytes).contains(&total(&format!("--set trl_version=1.20 {line}")))
            && range.high_bytes == unknown.total_bytes
    );
    assert!(range.settings.contains(&"fused_loss".to_owned()));
}

#[cfg(unix)]
#[test]
fn versions_are_read_from_the_environment_that_the_command_is_in() {
    let folder = project();
    folder.write("train.py", SCRIPT.edit(", dtype=torch.bfloat16", ""));
    let weights = |version: &str| {
        folder.write(&format!("{version}/lib/python3.11/site-packages/transformers-{version}.dist-info/METADATA"), "");
        let line = format!("--device H100 --format json -- {version}/bin/python train.py --config sft.yaml");
        run(&folder, &line).report().fit.unwrap().budget.parts[0].bytes / GIB
    };
    assert_eq!((weights("4.44.2"), weights("5.27.1")), (30, 15));
}

#[test]
fn a_server_gets_its_cache_and_a_context_that_fits() {
    let command = "--device 4090 -- vllm serve meta-llama/Llama-3.1-8B-Instruct";
    let too_long = report(command);
    assert_eq!(too_long.findings[0].cause, Cause::KvCache);
    let mended = fit(&format!("{command} {}", too_long.findings[0].fixes[0].apply));
    let cache = mended.budget.parts.iter().find(|part| part.name == "kv-cache").unwrap().bytes;
    // 32 layers of 8 heads of 128, as keys and values, in two bytes.
    assert_eq!((mended.verdict, mended.cache_tokens), (Verdict::Fits, Some(cache / (32 * 8 * 128 * 2 * 2))));
}

#[test]
fn llama_cpp_gets_the_layers_that_fit() {
    let command = "--device 'RTX 3060 12GB' -- llama-server -m Qwen3-32B-Q4_K_M.gguf -c 8192 -ngl";
    let all = report(&format!("{command} 99"));
    let layers = all.fit.unwrap().largest.gpu_layers.unwrap();
    assert_eq!(all.findings[0].fixes[0].apply, format!("-ngl {layers}"));
    assert_eq!(
        [layers, layers + 1].map(|count| fit(&format!("{command} {count}")).verdict),
        [Verdict::Fits, Verdict::Tight]
    );
}

#[test]
fn offloading_and_tiling_each_lower_a_pipelines_peak() {
    let with = |settings: &str| {
        total(&format!("--model FLUX.1-dev --device H100 --set height=2048 --set width=2048 {settings}"))
    };
    let peaks =
        ["", "--set offload=model", "--set offload=sequential", "--set offload=sequential --set vae_tiling=true"]
            .map(with);
    assert!(peaks.is_sorted_by(|a, b| a > b), "{peaks:?}");
}

#[test]
fn every_format_has_the_answer_and_a_tight_fit_can_fail_a_check() {
    let job = "--model Llama-3.1-8B --work inference --set sequence_length=2048";
    for format in FORMATS {
        for (memory, status, words) in [("24GiB", 0, "fits"), ("8GiB", 1, "do not fit")] {
            let output = run(&Folder::with(&[]), &format!("{job} --device-memory {memory} --format {format}"));
            assert!(output.status == status && output.stdout.contains(words), "{format}: {}", output.stdout);
        }
    }
    let status = |more| run(&Folder::with(&[]), &format!("{job} --device-memory 17GiB {more}")).status;
    assert_eq!((status(""), status("--fail-on warning")), (0, 1));
}

#[test]
fn a_stage_alone_gives_the_range_from_fsdp_to_deepspeed() {
    let job = "--model Mistral-7B-v0.1 --work training --device H100 --devices 2 --set zero_stage=3 --set dtype=bf16 \
               --set batch_size=1 --set sequence_length=512";
    let range = fit(job).budget.range.unwrap();
    let told = ["fsdp", "deepspeed"].map(|strategy| total(&format!("{job} --set strategy={strategy}")));
    assert_eq!([range.low_bytes, range.high_bytes], told);
}
