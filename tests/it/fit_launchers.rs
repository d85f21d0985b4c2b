//! `fit` for a job that a batch script or a launcher starts.

use crate::fit_settings::{FACTORY, in_project, setting};
use crate::support::Output;

const SFT: &str = "sft.py --model_name_or_path Qwen/Qwen3-0.6B --dtype bfloat16 --max_length 512";

fn launched(script: &str, options: &str, more: &[(&str, &str)]) -> Output {
    let script = format!("#!/bin/bash\n{script}\n");
    let files = [("job.sh", &*script), ("sft.py", "from trl import SFTConfig, SFTTrainer\nSFTTrainer().train()\n")];
    in_project(&[&files[..], more].concat(), &format!("--device H100 {options} -- sbatch job.sh"))
}

fn value(output: &Output, name: &str) -> Option<String> {
    assert!(matches!(output.status, 0 | 1), "{}", output.stderr);
    setting(&output.report().fit.unwrap(), name).map(str::to_owned)
}

#[test]
fn a_batch_script_gets_the_variables_that_sbatch_exports() {
    let script = "#!/bin/bash\nvllm serve Qwen/Qwen3-8B --max-model-len ${LENGTH:-1024}\n";
    let output = in_project(&[("job.sh", script)], "--device H100 -- sbatch --export=ALL,LENGTH=9000 job.sh");
    assert_eq!(setting(&output.report().fit.unwrap(), "context_length"), Some("9000"));
}

#[test]
fn a_program_in_a_batch_script_is_read_as_it_is_when_typed() {
    let config = format!("{FACTORY}finetuning_type: full\n");
    let lines =
        ["vllm serve Qwen/Qwen3-8B", "vllm serve Qwen/Qwen3-8B --max-model-len 8k", "llamafactory-cli train a.yaml"];
    for line in lines {
        let files = [("job.sh", &*format!("#!/bin/bash\nmodule load cuda\nsrun {line}\n")), ("a.yaml", &config)];
        let [typed, launched] = [line, "sbatch job.sh"]
            .map(|own| in_project(&files, &format!("--device H100 -- {own}")).report().fit.unwrap());
        assert_eq!(typed, launched, "{line}");
    }
}

#[test]
fn of_several_commands_the_job_is_the_one_with_settings_and_a_sweep_of_sizes_is_refused() {
    let sweep =
        |option| launched(&format!("python prepare.py\nfor N in 2 4; do python {SFT} {option} $N; done"), "", &[]);
    assert_eq!(value(&sweep("--seed"), "sequence_length").unwrap(), "512");
    let sizes = sweep("--per_device_train_batch_size");
    assert!(sizes.status == 2 && sizes.stderr.contains("--per_device_train_batch_size 4`"), "{}", sizes.stderr);
}

#[test]
fn a_size_that_the_scheduler_chooses_is_asked_for() {
    let script = format!(
        "SIZES=(1 8)\npython {SFT} --config a.yaml --per_device_train_batch_size ${{SIZES[$SLURM_ARRAY_TASK_ID]}}"
    );
    let output = launched(&script, "", &[("a.yaml", "per_device_train_batch_size: 1\n")]);
    assert!(output.status == 2 && output.stderr.contains("--set batch_size"), "{}", output.stderr);
}

#[test]
fn devices_are_counted_once_from_slurm_the_launcher_or_the_user() {
    let line = format!("torchrun --nnodes $SLURM_NNODES --nproc_per_node 4 {SFT} --fsdp full_shard");
    let with_nodes = format!("#SBATCH --nodes=2\n{line}");
    for (script, options) in [(&with_nodes, ""), (&with_nodes, "--devices 8"), (&line, "--devices 8")] {
        assert_eq!(value(&launched(script, options, &[]), "devices").unwrap(), "8");
    }
    let one_node = format!("torchrun --nproc_per_node 4 {SFT}");
    for output in [launched(&line, "", &[]), launched(&one_node, "--devices 8", &[])] {
        assert!(output.status == 2 && output.stderr.contains("--devices"), "{}", output.stderr);
    }
}

#[test]
fn a_wrappers_config_is_read_in_its_own_terms() {
    let stage = |more: &str| {
        let config = format!("distributed_type: FSDP\nnum_processes: 8\nfsdp_config:\n  {more}\n");
        value(
            &launched(&format!("accelerate launch --config_file a.yaml {SFT}"), "", &[("a.yaml", &config)]),
            "zero_stage",
        )
        .unwrap()
    };
    assert_eq!(
        ["fsdp_version: 2", "fsdp_reshard_after_forward: false", "fsdp_sharding_strategy: NO_SHARD"].map(stage),
        ["3", "2", "0"]
    );

    let offload = |device: &str| {
        let config = format!(
            r#"{{"zero_optimization": {{"stage": 2, "offload_optimizer": {{"device": "{device}", "pin_memory": true}}}}}}"#
        );
        value(
            &launched(&format!("deepspeed --num_gpus 2 {SFT} --deepspeed ds.json"), "", &[("ds.json", &config)]),
            "offload",
        )
    };
    assert_eq!(["none", "cpu"].map(offload), [None, Some("optimizer".to_owned())]);

    let recipe = "tune run --nproc_per_node 4 full_finetune_distributed --config a.yaml";
    let config = "checkpointer:\n  checkpoint_dir: /m/Llama-3.1-8B\nbatch_size: 1\noptimizer:\n  lr: 1e-5\ntokenizer:\n  max_seq_len: 512\n";
    assert_eq!(value(&launched(recipe, "", &[("a.yaml", config)]), "zero_stage").unwrap(), "3");
}
