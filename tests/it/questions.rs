//! Where the log cannot tell, the report asks; and an answer moves it on.

use itertools::Itertools;
use oomdoc::report::{Cause, Confidence, Finding};
use oomdoc::{Options, Work};

use crate::strict::{Edit, NonEmpty};
use crate::support::{Folder, changes, crash, files, finding, finding_with, piped, proposed_count, read};

const BARE: &str = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 256.00 MiB. GPU 0 has a total capacity \
    of 23.65 GiB of which 90.00 MiB is free. Including non-PyTorch memory, this process has 23.50 GiB memory in use. Of the \
    allocated memory 22.80 GiB is allocated by PyTorch, and 300.00 MiB is reserved by PyTorch but unallocated.\n";
const NAN: &str = "step 1 loss 2.0\nstep 2 loss 2.9\nstep 3 loss nan\nstep 4 loss nan\n";

fn option(finding: &Finding) -> Option<&str> {
    finding.question.as_ref().map(|question| question.option.as_str())
}

fn has_a_batch_fix(finding: &Finding) -> bool {
    assert!(!finding.fixes.is_empty());
    changes(finding).any(|change| change.parameter.contains("batch"))
}

#[test]
fn a_bare_message_gets_three_branches_and_one_question() {
    let open = finding(BARE);
    assert!(open.summary.ends_with("The log does not show why"), "{}", open.summary);
    let causes = open.fixes.iter().map(|fix| fix.cause.unwrap()).collect_vec();
    assert_eq!(causes, [Cause::BatchSize, Cause::InputSize, Cause::ModelSize]);
    assert_eq!(open.fixes[0].when.as_deref(), Some("If it trains on batches"));
    let question = open.question.unwrap();
    assert_eq!(
        (question.option.as_str(), question.answers.join(" ").as_str()),
        ("--work", "training inference serving arrays")
    );
}

#[test]
fn the_question_follows_from_what_is_unknown() {
    assert_eq!(finding(NAN).question.unwrap().answers, ["dtype=fp16", "dtype=bf16", "dtype=fp32"]);
    let logs = files("fixtures/corpus", "log");
    let findings = logs.iter().flat_map(|log| read(std::fs::read(log).unwrap(), Options::default()).findings);
    let asked = findings.filter_map(|finding| Some(finding.question?.text)).unique().collect_vec();
    assert!(asked.len() >= 7, "{asked:?}");
}

#[test]
fn every_fix_has_its_cause_and_only_a_branch_has_a_condition() {
    let mut open = 0;
    for log in files("fixtures/corpus", "log") {
        for finding in read(std::fs::read(&log).unwrap(), Options::default()).findings {
            let asks = finding.question.is_some();
            open += usize::from(asks);
            assert!(finding.fixes.iter().all(|fix| fix.cause.is_some() && fix.when.is_some() == asks), "{log:?}");
            assert!(
                !asks || (finding.confidence == Confidence::Low && (1..=3).contains(&finding.fixes.len())),
                "{log:?}"
            );
        }
    }
    assert!(open > 0);
}

#[test]
fn an_answer_is_not_asked_for_again() {
    let trains = finding_with(BARE, Options::default().work(Work::Training));
    assert_eq!((trains.cause, option(&trains), &trains.fixes[0].when), (Cause::BatchSize, None, &None));
    let infers = finding_with(BARE, Options::default().work(Work::Inference));
    assert!(option(&infers) != Some("--work") && infers.cause != Cause::BatchSize);
    let half = finding_with(NAN, Options::default().set("dtype", "fp16"));
    assert_eq!((half.cause, option(&half)), (Cause::Fp16Overflow, None));
}

#[test]
fn a_job_with_no_sign_of_a_batch_is_never_told_to_lower_one() {
    let one_sample = finding(&BARE.edit("256.00 MiB", "96.00 GiB"));
    assert_eq!(one_sample.cause, Cause::InputSize);
    let told = finding_with(&BARE.edit("256.00 MiB", "96.00 GiB"), Options::default().work(Work::Inference));
    assert!(told.question.is_none() && !has_a_batch_fix(&told), "{told:?}");
}

#[test]
fn after_a_batch_of_one_did_not_help_the_answer_moves_on() {
    let first = finding(&crash(""));
    assert!(first.cause == Cause::BatchSize && has_a_batch_fix(&first));
    let moved = finding_with(&crash(""), Options::default().tried("batch_size", Some("1")));
    assert!(moved.cause != Cause::BatchSize && !has_a_batch_fix(&moved), "{moved:?}");
}

#[test]
fn a_size_that_was_tried_is_only_offered_smaller() {
    let log = crash("python train.py --batch_size 256\n");
    let offered =
        |value| proposed_count(&finding_with(&log, Options::default().tried("--batch-size", value)), "--batch_size");
    assert_eq!([offered(Some("128")), offered(Some("64")), offered(None)], [Some(64), Some(32), None]);
}

#[test]
fn a_switch_that_was_tried_is_not_offered_under_any_of_its_names() {
    let log = BARE.edit("22.80 GiB", "14.00 GiB").edit("300.00 MiB", "9.00 GiB");
    let offers =
        |options| finding_with(&log, options).fixes.iter().any(|fix| fix.apply.contains("expandable_segments"));
    assert!(offers(Options::default()));
    assert!(!offers(Options::default().tried("expandable_segments", None)));
    assert!(!offers(Options::default().tried("PYTORCH_CUDA_ALLOC_CONF", Some("expandable_segments:True"))));
    let in_fp16 = format!("$ python train.py --dtype float16\n{NAN}");
    let offers_bf16 = |options| self::offers(&finding_with(&in_fp16, options), "bfloat16");
    assert_eq!([Options::default(), Options::default().tried("bf16", None)].map(offers_bf16), [true, false]);
    assert_ne!(finding_with(NAN, Options::default().tried("bf16", None)).fixes[0].cause, Some(Cause::Fp16Overflow));
}

#[test]
fn the_program_the_model_and_the_step_are_evidence() {
    let splats = finding_with(BARE, Options::default().program("Gaussian_Splatting").unwrap());
    assert!(splats.framework.as_deref() == Some("3D Gaussian splatting") && splats.cause != Cause::BatchSize);
    let large = finding_with(BARE, Options::default().work(Work::Inference).model("Qwen/Qwen3-32B"));
    assert_eq!((large.cause, option(&large)), (Cause::ModelSize, None));
    let late = finding_with(BARE, Options::default().work(Work::Training).step(5000));
    assert_eq!((late.cause, late.step), (Cause::MemoryGrowth, Some(5000)));
}

#[test]
fn a_local_checkpoint_is_known_by_its_config() {
    let config = r#"{"model_type": "llama", "hidden_size": 8192, "num_hidden_layers": 80, "num_attention_heads": 64,
        "intermediate_size": 28672, "vocab_size": 32000, "rms_norm_eps": 1e-5}"#;
    let folder = Folder::with(&[("job.log", BARE), ("mine/config.json", config), ("mine/pytorch_model.bin", "")]);
    for model in [folder.path("mine"), folder.path("mine/pytorch_model.bin")] {
        let report = folder.oomdoc(&["job.log", "--format=json", "--model", model.to_str().unwrap()]).report();
        assert_eq!((report.findings[0].cause, report.notices.len()), (Cause::ModelSize, 0));
    }
    let unknown = folder.oomdoc(&["job.log", "--format=json", "--model", "my-net"]).report();
    assert_eq!(unknown.notices, ["The size of the model my-net is not known."]);
}

#[test]
fn a_mistyped_answer_is_refused_with_the_nearest() {
    let output = piped(BARE, &["--program", "confyui"]);
    assert_eq!(output.status, 2);
    assert!(output.stderr.contains("the nearest is comfyui"), "{}", output.stderr);
    for (option, value) in [("--work", "dancing"), ("--tried", "a,b")] {
        let said = piped(BARE, &[option, value]).with_status(2).stderr;
        assert!(said.contains(option) && said.contains(value), "{said}");
    }
}

#[test]
fn every_format_shows_the_branches_and_the_question() {
    for format in ["text", "markdown", "html", "github", "gitlab", "junit"] {
        let shown = piped(BARE, &["--format", format]).stdout;
        for words in ["If it trains on batches", "If it was loading a model", "What was the job doing?"] {
            assert!(shown.contains(words), "{format}: {shown}");
        }
    }
}

#[test]
fn a_branch_is_never_made() {
    let script = "from torch.utils.data import DataLoader\nloader = DataLoader(rows, batch_size=64)\nstep(loader)\n";
    let trace = "Traceback (most recent call last):\n  File \"train.py\", line 3, in <module>\n    step(loader)\n";
    let apply = |before: &str| {
        let folder = Folder::with(&[("train.py", script), ("job.log", &format!("{before}{trace}{BARE}"))]);
        let said = folder.oomdoc(&["job.log", "--apply", "--allow-effect=experiment"]).stderr;
        (folder.read("train.py") != script, said.contains("the cause is open"))
    };
    assert_eq!([apply(""), apply("step 400 loss 1.0\n")], [(true, false), (false, true)]);
}

#[cfg(unix)]
#[test]
fn a_retry_stops_at_a_question() {
    let folder = Folder::with(&[("job.log", BARE), ("job.sh", "cat job.log; exit 1")]);
    let report =
        folder.oomdoc(&["run", "--retry=2", "--allow-effect=experiment", "--output=json=json", "--", "sh", "job.sh"]);
    assert!(report.stderr.contains("Not retried, since the cause is open"), "{}", report.stderr);
    assert_eq!(serde_json::from_str::<oomdoc::report::Report>(&folder.read("json")).unwrap().attempts.len(), 1);
}

#[test]
fn a_teams_catalog_can_lean_towards_a_cause() {
    let catalog = |weight: i8| {
        let framework = "format = 1\n[[framework]]\nid = 'ours'\nname = 'Ours'\nchecked = '1'\nrecognise = ['ours/']\n";
        let leaning =
            "[[framework.leanings]]\ncause = 'memory-growth'\nwith = ['cache warm']\nwhy = 'its cache has no bound'";
        Options::default().catalog(&format!("{framework}{leaning}\nweight = {weight}"))
    };
    let leaning = finding_with(&format!("ours/main.py: cache warm\n{BARE}"), catalog(6).unwrap());
    assert_eq!((leaning.cause, leaning.confidence), (Cause::MemoryGrowth, Confidence::Medium));
    assert_eq!(finding_with(&format!("ours/main.py\n{BARE}"), catalog(6).unwrap()).cause, Cause::BatchSize);
    assert!(catalog(7).unwrap_err().message().contains("from 1 to 6"));
}

#[test]
fn the_precision_is_not_asked_for_where_the_script_loads_its_model_in_one() {
    let log = "Traceback (most recent call last):\n  File \"run.py\", line 3, in <module>\n    model.generate(ids)\n  \
        File \"/venv/site-packages/transformers/generation/utils.py\", line 9, in _sample\n\
        RuntimeError: probability tensor contains either `inf`, `nan` or element < 0\n";
    let asks = |line: &str| {
        let script = format!("import torch\n{line}\nmodel.generate(ids)\n");
        let folder = Folder::with(&[("run.py", &script), ("job.log", log)]);
        folder.oomdoc(&["job.log", "--format=json"]).report().findings[0].question.is_some()
    };
    assert!(!asks("model = AutoModelForCausalLM.from_pretrained('a/b', dtype=torch.float16)"));
    assert!(asks("ids = torch.zeros(3, dtype=torch.float16)"));
}

#[test]
fn a_small_request_after_whole_epochs_is_no_sign_of_the_batch() {
    let epochs = (0..4).map(|epoch| format!("epoch {epoch} step 0 loss 0.5\n")).join("");
    let log = crash(&format!("python train.py --batch-size 64\n{epochs}")).edit("512.00 MiB", "8.00 MiB");
    let found = finding(&log.edit("90.00 MiB is free", "2.00 MiB is free"));
    assert_eq!(found.cause, Cause::MemoryGrowth);
}

fn answered(log: &str, options: &str) -> Finding {
    let options = options.split(' ').chain(["--format=json"]).collect_vec();
    piped(log, &options).report().findings.remove(0)
}

fn offers(finding: &Finding, words: &str) -> bool {
    finding.fixes.iter().non_empty().any(|fix| fix.apply.contains(words))
}

fn has_a_fix_for(finding: &Finding, cause: Cause) -> bool {
    finding.fixes.iter().non_empty().any(|fix| fix.cause == Some(cause))
}

#[test]
fn no_question_is_asked_again_after_its_answer() {
    let starts = [(BARE, "--no-project"), (BARE, "--work=inference"), (BARE, "--work=arrays"), (NAN, "--no-project")];
    for (log, start) in starts {
        let mut options = start.to_owned();
        while let Some(question) = answered(log, &options).question {
            let answer = question.answers.first().or(question.example.as_ref()).unwrap();
            if answer == "NAME=VALUE" {
                break;
            }
            let option = format!(" {}={}", question.option, answer.replace(' ', "\t"));
            assert!(!options.contains(&option), "{options}");
            options += &option;
        }
        assert_ne!(options, start, "nothing was asked of {log}");
    }
}

#[test]
fn a_change_is_known_again_in_other_words() {
    let offers_a_type = |options| has_a_fix_for(&answered(NAN, options), Cause::Fp16Overflow);
    assert_eq!(["--set=dtype=fp16", "--set=dtype=fp16 --tried=bf16 --tried=fp32"].map(offers_a_type), [true, false]);
    let state = "--work=training --tried=batch_size=1";
    assert!(offers(&answered(BARE, state), "AdamW8bit"));
    assert!(!offers(&answered(BARE, &format!("{state} --tried=optim=paged_adamw_8bit")), "AdamW8bit"));
}

#[test]
fn a_switch_that_was_off_has_not_been_tried() {
    let has_checkpointing = |tried| offers(&answered(&crash(""), &format!("--tried={tried}")), "checkpoint");
    assert_eq!(["gradient_checkpointing=false", "gradient_checkpointing=true"].map(has_checkpointing), [true, false]);
}

#[test]
fn a_batch_goes_below_the_one_that_was_tried() {
    let found = answered(&crash(""), "--set=batch_size=32 --tried=batch_size=4");
    assert!(offers(&found, "batch_size=2"), "{found:?}");
}

#[test]
fn a_named_model_is_held_against_the_card() {
    let small = answered(BARE, "--work=inference --model=Qwen/Qwen3-0.6B --set=sequence_length=16");
    assert_ne!(small.cause, Cause::ModelSize);
    let large = answered(BARE, "--work=inference --model=meta-llama/Llama-3.1-70B");
    assert_eq!((large.cause, offers(&large, "half")), (Cause::ModelSize, false));
    assert!(offers(&answered(BARE, "--work=inference --model=meta-llama/Llama-3.1-8B --set=dtype=fp32"), "half"));
}

#[test]
fn a_full_card_has_no_branch_for_a_cap() {
    let has_a_cap = |log| has_a_fix_for(&answered(log, "--work=arrays"), Cause::AllocatorLimit);
    let without_the_card = BARE.split_once(" GPU 0").unwrap().0;
    assert_eq!([without_the_card, BARE].map(has_a_cap), [true, false]);
}

#[test]
fn double_precision_is_an_answer_and_a_mistyped_one_gets_a_notice() {
    let told = |dtype| {
        let report = piped(NAN, &[&format!("--set=dtype={dtype}"), "--format=json"]).report();
        (has_a_fix_for(&report.findings[0], Cause::Fp16Overflow), report.notices.concat().contains("is none of"))
    };
    assert_eq!(["float64", "pf16"].map(told), [(false, false), (true, true)]);
}

#[test]
fn turning_bf16_off_is_no_try_of_fp32() {
    let log = format!("$ python train.py --fp16\n{NAN}");
    assert_eq!(finding_with(&log, Options::default().tried("bf16", Some("false"))).cause, Cause::Fp16Overflow);
}
