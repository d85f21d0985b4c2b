//! A name, a file or a status is taken for what it is, and not for what it looks like.

use serde_json::Value;

use crate::fit::{report, run, total};
use crate::fit_settings::in_project;
use crate::support::{Folder, crash, piped};

const TUNING: &str =
    "--device A100-40GB --model meta-llama/Llama-2-7b-hf --work training --set sequence_length=512 --set batch_size=2";

#[test]
fn a_switch_with_no_in_front_turns_its_setting_off() {
    let long = TUNING.replace("512", "4096");
    let with = |words: &str| total(&format!("{long} -- python train.py {words}"));
    let full = with("");
    assert!(with("--lora_r 8") < full && with("--gradient_checkpointing") < full);
    for words in [
        "--no_lora --lora_r 8",
        "--no-use-lora --lora_r 8",
        "--no-use-lora",
        "--disable_lora true --lora_r 8",
        "--no-gradient-checkpointing",
        "--no_offload",
        "--lora --no-lora",
        "--no-load-in-4bit",
    ] {
        assert_eq!(with(words), full, "{words}");
    }
    assert_eq!(with("--no-lora --lora"), with("--lora"));
    assert_eq!(with("--no_lora false --lora_r 8"), with("--lora_r 8"));
    let launcher = [("job.sh", "python train.py --no_lora --lora_r 8\n")];
    assert_eq!(in_project(&launcher, &format!("{long} -- bash job.sh")).report().fit.unwrap().budget.total_bytes, full);
}

#[test]
fn a_mistyped_setting_gets_a_notice_though_a_word_of_it_is_known() {
    let notices = |pair: &str| report(&format!("{TUNING} --set {pair}")).notices.concat();
    assert!(notices("lora_rnak=8").contains("Did you mean lora_rank?"));
    assert!(notices("torch_dtpye=bf16").contains("Did you mean torch_dtype?"));
    for pair in ["lora_rank=8", "lora_alpha=16", "lora_lr=0.001"] {
        assert!(!notices(pair).contains("Did you mean"), "{pair}");
    }
}

#[test]
fn compare_reads_a_report_whose_fixes_are_of_a_later_release() {
    let stored = piped(crash("batch_size=64"), &["--format", "json"]).stdout;
    for field in ["cause", "effect"] {
        let mut later: Value = serde_json::from_str(&stored).unwrap();
        later["findings"][0]["fixes"][0][field] = "something-new".into();
        let folder = Folder::with(&[("a.json", &stored), ("b.json", &later.to_string())]);
        assert!(folder.oomdoc(&["compare", "a.json", "b.json", "--format", "json"]).report().comparison.is_some());
    }
}

#[test]
fn a_text_file_in_a_runs_folder_is_output_only_by_a_whole_word() {
    let is_read = |name: &str| {
        let folder = Folder::with(&[("run/wandb-metadata.json", "{}"), ("run/output.log", "step 1 loss 0.5\n")]);
        folder.write(&format!("run/{name}.txt"), crash(""));
        !folder.oomdoc(&["./run", "--format", "json"]).report().findings.is_empty()
    };
    assert_eq!(["dialogues", "catalog", "changelog", "scout"].map(is_read), [false; 4]);
    assert_eq!(["log", "train_log", "log0", "trainLog", "cout"].map(is_read), [true; 5]);
}

#[test]
fn pythons_negative_status_is_a_signal() {
    for (status, said) in [("139", "signal 11"), ("-11", "signal 11"), ("-6", "signal 6"), ("-15", "signal 15")] {
        let output = piped("step 1 loss 0.5\n", &["--exit-code", status]);
        assert!(output.stdout.contains(said), "{status}: {}", output.stdout);
    }
}

#[test]
fn a_size_that_a_card_does_not_have_is_not_called_open() {
    let said = |device: &str| run(&Folder::with(&[]), &format!("--device '{device}' --model gpt2")).stderr;
    assert!(said("4090 48GB").contains("no RTX 4090 with 48GB is known: write 'RTX 4090 24GB'"));
    assert!(said("A100").contains("leaves the size open"));
}

#[test]
fn fit_speaks_of_no_log_where_it_has_no_patch() {
    let said = |line: &str| run(&Folder::with(&[]), &format!("{line} --diff")).stderr;
    assert!(said(&format!("{TUNING} --set lora_rank=8")).contains("no patch: nothing needs to change"));
    assert!(said(TUNING).contains("no patch: no file here is known to set what must change"));
}

#[test]
fn output_replaces_no_config_and_no_json_but_its_own() {
    let folder = Folder::with(&[("job.log", &crash("")), ("other.log", &crash(""))]);
    for (name, text) in [
        ("cfg.json", "{\"lr\": 1}"),
        ("marked.json", "\u{feff}{\"schema_version\": 1}"),
        ("commented.json", "// sizes\n{}"),
        ("data.jsonl", "{\"a\": 1}\n{\"a\": 2}\n"),
        ("quality.json", "[{\"check_name\": \"ruff\"}]"),
        ("params", "{\"lr\": 1}"),
        ("setup.cfg", "[a]\n"),
        ("a.ini", "[a]\n"),
        ("a.conf", "a = 1\n"),
    ] {
        folder.write(name, text);
        let output = folder.oomdoc(&["job.log", &format!("--output=json={name}")]);
        assert!(output.status == 2 && output.stderr.contains("will not write") && folder.read(name) == text, "{name}");
    }
    folder.write("r.json", "");
    for words in [
        &["job.log", "--output=json=r.json"][..],
        &["triage", "job.log", "other.log", "--output=json=r.json"],
        &["job.log", "--output=gitlab=r.json"],
        &["job.log", "--output=markdown=r.json"],
        &["job.log", "--output=json=r.json"],
    ] {
        let before = folder.read("r.json");
        assert!(folder.oomdoc(words).status == 1 && folder.read("r.json") != before, "{words:?}");
    }
}
