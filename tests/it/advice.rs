//! Settings wherever they are printed, and the changes that are made of them.

use oomdoc::Options;
use oomdoc::report::{Change, ChangeKind, CurrentSource, Effect, Scalar};

use crate::strict::{Edit, NonEmpty};
use crate::support::{
    FORWARD, FULL_CARD, Folder, case, changes, crash, finding, finding_with, proposed, proposed_count,
};

const TRAINER: &str = "Traceback (most recent call last):\n  \
    File \"/venv/lib/python3.11/site-packages/transformers/trainer.py\", line 3518, in training_step\n    \
    self.accelerator.backward(loss)\n";
const FRAGMENTED: &str = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity \
    of 23.65 GiB of which 1.00 GiB is free. Including non-PyTorch memory, this process has 22.60 GiB memory in use. Of the \
    allocated memory 13.00 GiB is allocated by PyTorch, and 9.10 GiB is reserved by PyTorch but unallocated.";

#[test]
fn the_batch_is_read_wherever_it_is_printed_and_changed_where_it_is_set() {
    for (printed, line) in [
        ("$ python train.py --batch-size 64", "--batch-size 16"),
        ("Namespace(batch_size=64, eval_batch_size=8, lr=0.1)", "--batch_size 16"),
        ("Error executing job with overrides: ['data.batch_size=64']", "data.batch_size=16"),
        ("data:\n  batch_size: 64\neval:\n  batch_size: 512", "data.batch_size: 16"),
        ("{'global_batch_size': 2048, 'batch_size': 64}", "batch_size: 16"),
        ("{\n  \"batch_size\": 64,\n  \"seed\": 1\n}", "batch_size: 16"),
        ("  micro_batch_size ................ 64", "micro_batch_size: 16"),
        ("CalledProcessError: Command '['python', 'train.py', '--bs', '64']' returned 1", "--bs 16"),
        ("DataLoader(rows, batch_size=64)", "DataLoader(..., batch_size=16)"),
    ] {
        let fix = &finding(&crash(printed)).fixes[0];
        assert_eq!((fix.apply.as_str(), &fix.changes[0].current), (line, &Some(Scalar::Integer(64))), "{printed}");
    }
}

#[test]
fn with_no_value_in_sight_a_ratio_is_given() {
    let change = &finding(&crash("")).fixes[0].changes[0];
    assert_eq!((&change.current, &change.proposed, change.factor), (&None, &None, Some(0.25)));
}

#[test]
fn the_user_beats_the_log() {
    let log = crash("$ python train.py --batch-size 64");
    for options in
        [Options::default().set("batch_size", "256"), Options::default().context("a.yaml", "batch_size: 256")]
    {
        let change = &finding_with(&log, options).fixes[0].changes[0];
        assert_eq!((change.current_source, &change.proposed), (Some(CurrentSource::User), &Some(Scalar::Integer(64))));
    }
}

#[test]
fn accumulation_keeps_the_effective_batch() {
    let command = "$ python run.py --per_device_train_batch_size 24 --gradient_accumulation_steps 2";
    let finding = finding(&format!("{command}\n{TRAINER}{FULL_CARD}"));
    let batch = proposed_count(&finding, "--per_device_train_batch_size").unwrap();
    let steps = proposed_count(&finding, "--gradient_accumulation_steps").unwrap();
    assert_eq!((batch < 24, batch * steps, finding.fixes[0].effect), (true, 48, Effect::Slower));
}

#[test]
fn the_corrected_command_is_quoted_and_has_no_secret() {
    let finding = finding(&crash("$ python train.py --name 'a b; c' --hf_token hf_0123456789abcdefgh --batch-size=64"));
    let words = shlex::split(finding.fixes[0].command.as_ref().unwrap()).unwrap();
    assert_eq!(words[..4], ["python", "train.py", "--name", "a b; c"]);
    assert_eq!((words[5].contains("0123"), words[6].as_str()), (false, "--batch-size=16"));
}

#[test]
fn a_variable_is_set_in_the_users_own_shell() {
    for (prompt, line) in [
        ("$ python train.py", "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"),
        ("!python train.py", "%env PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"),
        // Windows has no expandable segments.
        (r"C:\work>python train.py", "set PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:512"),
        (r"PS C:\work> python train.py", "$env:PYTORCH_CUDA_ALLOC_CONF = 'max_split_size_mb:512'"),
    ] {
        assert_eq!(finding(&format!("{prompt}\n{FORWARD}{FRAGMENTED}")).fixes[0].apply, line);
    }
}

#[test]
fn nothing_that_is_already_so_is_advised() {
    let offers_segments = |variable: &str| {
        let fixes = finding(&format!("$ {variable}python train.py\n{FRAGMENTED}")).fixes;
        fixes.iter().non_empty().any(|fix| fix.apply.ends_with("=expandable_segments:True"))
    };
    assert_eq!(["", "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True "].map(offers_segments), [true, false]);

    let offered = |options: &str| {
        let found = finding(&format!("$ python run.py --per_device_train_batch_size {options}\n{TRAINER}{FULL_CARD}"));
        ["batch_size", "checkpointing"].map(|name| changes(&found).non_empty().any(|own| own.parameter.contains(name)))
    };
    assert_eq!(["8", "1 --gradient_checkpointing True"].map(offered), [[true; 2], [false; 2]]);
}

#[test]
fn a_sequence_shrinks_by_the_root_of_its_array() {
    let length = |gib: u64| {
        let finding = finding_with(&case("cpu-runs/hf-llama-eager-forward"), Options::default().host_memory(gib << 30));
        changes(&finding).find_map(|change| change.proposed.as_ref()?.to_string().parse::<u64>().ok()).unwrap()
    };
    assert_eq!(length(4), 2 * length(1));
}

#[test]
fn a_servers_share_moves_in_the_right_direction() {
    let share = |error: &str| {
        let log = format!("$ vllm serve model --gpu-memory-utilization 0.7\nValueError: {error}");
        proposed(&finding(&log), "--gpu-memory-utilization").unwrap().parse::<f64>().unwrap()
    };
    assert!(share("No available memory for the cache blocks. Try increasing `gpu_memory_utilization`.") > 0.7);
    let crowded = "Free memory on device (12.00/24.00 GiB) on startup is less than desired GPU memory utilization (0.7, 16.8 GiB).";
    assert!(share(crowded) <= 0.5);
}

#[test]
fn absurd_figures_give_no_absurd_fix() {
    let numbers = |value: &str, request| -> Vec<f64> {
        let log = crash(&format!("$ python train.py --batch-size {value}")).edit("512.00 MiB", request);
        let number =
            |change: &Change| change.proposed.as_ref().and_then(|own| own.to_string().parse().ok()).or(change.factor);
        changes(&finding(&log)).filter_map(number).collect()
    };
    assert_eq!(numbers("64", "512.00 MiB")[0], 16.0);
    for value in ["0", "-8", "1e308", "18446744073709551615", "0.5", "64"] {
        for request in ["0 bytes", "512.00 MiB", "99999999999999999999.00 GiB"] {
            let absurd = numbers(value, request).into_iter().find(|number| *number <= 0.0 || !number.is_finite());
            assert_eq!(absurd, None, "{value}, {request}");
        }
    }
}

#[test]
fn a_teams_catalog_gives_its_own_spelling_and_a_mistake_is_pointed_at() {
    let catalog = std::fs::read_to_string(crate::support::in_repository("fixtures/stored/catalog-1.toml")).unwrap();
    let log = crash("$ python -m acme.train --rows-per-step 96").edit("project/train.py", "acme/train.py");
    let folder = Folder::with(&[("job.log", &log), ("acme.toml", &catalog)]);
    let report = folder.oomdoc(&["job.log", "--catalog", "acme.toml", "--format", "json"]).report();
    assert_eq!(report.findings[0].fixes[0].command.as_deref(), Some("python -m acme.train --rows-per-step 16"));

    folder.write("acme.toml", catalog.edit("\"batch-size\"", "\"batch\""));
    let output = folder.oomdoc(&["job.log", "--catalog", "acme.toml"]);
    let line = catalog.lines().position(|line| line.contains("\"batch-size\"")).unwrap() + 1;
    assert!(output.status == 2 && output.stderr.contains(&format!("acme.toml:{line}:")), "{}", output.stderr);
}

#[test]
fn an_earlier_steps_options_are_not_this_programs() {
    let earlier = finding(&crash(
        "$ python prepare.py --batch-size 1000\nNamespace(batch_size=1000)\n$ python train.py --epochs 3",
    ));
    assert_eq!((&earlier.fixes[0].changes[0].current, &earlier.fixes[0].command), (&None, &None));
    let twice = finding(&crash("$ python train.py --batch-size 64 --batch-size 32"));
    assert_eq!(twice.fixes[0].command.as_deref(), Some("python train.py --batch-size 64 --batch-size 8"));
}

#[test]
fn a_change_to_a_context_file_is_in_that_files_syntax() {
    for (name, file, line) in [
        ("a.env", "BATCH_SIZE=64", "BATCH_SIZE=16"),
        ("a.toml", "[train]\nbatch_size = 64", "batch_size = 16  # under train"),
        ("a.yaml", "train:\n  batch_size: 64", "train.batch_size: 16"),
        ("a.json", "{\"train\": {\"batch_size\": 64}}", "\"batch_size\": 16"),
    ] {
        assert_eq!(finding_with(&crash(""), Options::default().context(name, file)).fixes[0].apply, line);
    }
}

#[test]
fn slurm_is_asked_for_more_in_the_way_that_it_was_asked() {
    let log = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.";
    for (request, line) in [
        ("--mem=32G", "#SBATCH --mem=112G"),
        ("--mem 128G", "#SBATCH --mem=256G"),
        ("--mem-per-cpu=4G", "#SBATCH --mem-per-cpu=8G"),
    ] {
        let options = Options::default().context("job.sbatch", &format!("#SBATCH {request}")).host_memory(70 << 30);
        assert_eq!(finding_with(log, options).fixes[0].apply, line);
    }
}

fn pasted(log: &str) -> String {
    finding(log).fixes.iter().non_empty().map(|fix| fix.apply.as_str()).collect::<Vec<_>>().join("\n")
}

#[test]
fn an_application_gets_its_own_options_and_no_edit_of_code() {
    let log = crash("").edit("/home/ada/project/train.py", "/opt/ComfyUI/execution.py");
    assert!(pasted(&log).contains("--reserve-vram"), "{}", pasted(&log));
    let edits_code = |log: &str| changes(&finding(log)).any(|change| change.kind == ChangeKind::Code);
    assert_eq!((edits_code(&crash("")), edits_code(&log)), (true, false));
}

#[test]
fn inference_gets_no_advice_for_training() {
    assert!(pasted(&crash("")).contains("checkpoint"));
    let advice = pasted(&crash("").edit("train.py", "inference.py"));
    assert!(["checkpoint", "accumulation", "learning_rate"].iter().all(|word| !advice.contains(word)), "{advice}");
}

#[test]
fn an_option_that_the_program_itself_advises_is_offered() {
    let advice = pasted(&format!("{}If you ran out of memory, try reducing --tile_rows.\n", crash("")));
    assert!(advice.starts_with("--tile_rows"), "{advice}");
}

#[test]
fn a_large_image_is_not_taken_for_a_long_sequence() {
    let log = "ResourceExhaustedError: OOM when allocating tensor with shape[1,4096,4096,64] and type float on /device:GPU:0 by allocator GPU_0_bfc";
    let fixes = format!("{:?}", crate::support::finding(log).fixes);
    assert!(!fixes.contains("max_length") && fixes.contains("resolution"), "{fixes}");
}

#[test]
fn fairseq_under_hydra_gets_overrides_and_none_of_its_flags() {
    let frame = |file: &str| format!("  File \"{file}\", line 27, in main\n");
    let step = "  File \"/w/fairseq/fairseq/trainer.py\", line 843, in train_step\n";
    for (command, entry) in [
        ("$ fairseq-hydra-train dataset.max_tokens=1400000 --config-name base", String::new()),
        ("max tokens per device = 1400000", frame("/w/fairseq/fairseq_cli/hydra_train.py")),
        ("max tokens per device = 1400000", frame("/venv/site-packages/fairseq_cli/hydra_train.py")),
    ] {
        let finding = finding(&format!("{command}\nTraceback (most recent call last):\n{entry}{step}{FULL_CARD}"));
        let line = &finding.fixes[0].apply;
        assert!(line.starts_with("dataset.max_tokens=350000") && line.contains("update_freq=["), "{line}");
        assert_eq!(finding.fixes.iter().find(|fix| fix.apply.contains("--")).map(|fix| &fix.apply), None);
    }
}

#[test]
fn a_bare_size_is_not_taken_for_mib_where_it_is_bytes() {
    let killed = |size| finding(&format!("$ docker run --memory {size} image\nexited with code 137 OOMKilled"));
    assert_eq!(killed("8g").fixes[0].apply, "docker run --memory=16G ...");
    let change = &killed("8589934592").fixes[0].changes[0];
    assert_eq!((&change.proposed, change.factor), (&None, Some(2.0)));
}

#[test]
fn a_fix_that_can_hang_the_machine_is_never_first() {
    let message = "RuntimeError: MPS backend out of memory (MPS allocated: 8.93 GB, other allocations: 120.00 MB, max allowed: \
        9.07 GB). Tried to allocate 25.00 MB on private pool. Use PYTORCH_MPS_HIGH_WATERMARK_RATIO=0.0 to disable upper limit.";
    for log in [message.to_owned(), format!("{}{message}", crate::support::FORWARD)] {
        assert!(!finding(&log).fixes[0].apply.contains("WATERMARK"), "{log}");
    }
    assert!(finding(message).fixes.iter().any(|fix| fix.apply.contains("WATERMARK")));
}

#[test]
fn printed_advice_counts_only_if_it_is_about_the_failure() {
    for line in [
        "wandb: Currently logged in. Use `wandb login --relogin` to force relogin",
        "To turn the killer off, set RAY_memory_monitor_refresh_ms=0",
        "Pass trust_remote_code=True to go on",
        "2026-01-02 03:04:05,000 - hub - INFO - Use --cache-all to keep them",
    ] {
        assert_eq!(finding(&format!("{}{line}\n", crash(""))).fixes, finding(&crash("")).fixes, "{line}");
    }
}

#[test]
fn a_pair_of_sides_is_cut_as_a_pair_and_a_list_is_no_number() {
    let log = std::fs::read_to_string(crate::support::in_repository("fixtures/programs/kohya-resolution.log")).unwrap();
    for (sides, cut) in [("1536,1536", "1024,1024"), ("1536,768", "1024,512"), ("1536x1536", "1024x1024")] {
        let finding = finding(&log.edit("1536,1536", sides));
        assert_eq!(finding.fixes[0].apply, format!("--resolution {cut}"));
    }
    let sweep = finding(&crash("$ python train.py -m data.batch_size=64,256"));
    assert_eq!(sweep.fixes[0].changes[0].current, Some(Scalar::Text("64,256".into())));
}

#[test]
fn a_name_that_holds_a_setting_is_no_setting() {
    for start in ["$ python train.py --output_dir", "output_dir:"] {
        let lines = |name| pasted(&crash(&format!("{start} {name}")));
        for name in ["runs/exploration", "runs/a-batch_size=4", "batch_size=4"] {
            assert_eq!(lines(name), lines("runs/first"), "{start} {name}");
        }
    }
}

#[test]
fn a_ratio_never_comes_to_zero() {
    let step = "[ Info: time = 120.5, iteration = 300: NaN found in field u. Stopping simulation.";
    assert!(finding(step).fixes[0].apply.contains("Δt=Δt / 2"));
    assert!(finding(&crash("")).fixes[0].apply.contains("max(1, batch_size // 4)"));
}

#[test]
fn a_sum_ends_in_the_value_shown_and_no_fix_is_drawn_above_the_card() {
    let (mut drawn, mut sums) = (0, 0);
    for path in crate::support::files("fixtures/corpus", "log") {
        let report = crate::support::read(std::fs::read(&path).unwrap(), oomdoc::Options::default());
        for (finding, fix) in report.findings.iter().flat_map(|own| own.fixes.iter().map(move |fix| (own, fix))) {
            let card = finding.memory.as_ref().and_then(|own| own.limit_bytes.or(own.total_bytes));
            if let Some((card, after)) = card.zip(fix.expected_bytes) {
                assert!(after <= card, "{path:?}");
                drawn += 1;
            }
            let sum = fix.arithmetic.as_ref().filter(|text| text.contains(" × ") && text.contains(" = "));
            if let Some((sum, oomdoc::report::Scalar::Integer(value))) =
                sum.zip(fix.changes.first().and_then(|own| own.proposed.as_ref()))
            {
                assert!(sum.replace(',', "").ends_with(&format!(" {value}")), "{path:?}: {sum}");
                sums += 1;
            }
        }
    }
    assert!(drawn > 20 && sums > 100, "{drawn} {sums}");
}
