//! A patch changes only what it says, or is withheld with the reason.

use std::fs::File;
use std::time::{Duration, SystemTime};

use oomdoc::report::Effect;

use crate::strict::Edit;
use crate::support::{FULL_CARD, Folder, Output};
use crate::trainer::{BY_OPTIONS, PLAIN, first_fix, project, script};

type Files<'a> = &'a [(&'a str, &'a str)];

const NAMED: &str = "run.sh: line 1: warning";
const FROM_YAML: &str =
    "cfg = yaml.safe_load(open('c.yaml'))\nargs = TrainingArguments(per_device_train_batch_size=cfg['batch_size'])";

#[track_caller]
fn assert_withheld(body: &str, others: Files<'_>, before: &str, reason: &str) {
    let folder = project(body, others, before);
    let said = folder.oomdoc(&["job.log", "--apply", "--allow-effect", "experiment"]).with_status(1).stderr;
    assert!(said.contains("no patch: ") && said.contains(reason), "{body}\n{others:?}\n{said}");
    assert_eq!(folder.read("train.py"), script(body));
    others.iter().for_each(|(name, text)| assert_eq!(folder.read(name), *text));
}

#[test]
fn a_value_that_something_else_reads_is_not_patched() {
    let with = |keywords: &str| format!("args = TrainingArguments(per_device_train_batch_size=BS, {keywords})");
    for (body, reader) in [
        (format!("BS = 128\nLR = 1e-3 * BS / 256\n{}", with("learning_rate=LR")), "learning_rate (train.py:4)"),
        (format!("BS = 128\ndef later():\n  return nn.Linear(BS, 10)\n{}", with("")), "in_features (train.py:4)"),
        (format!("BS = max_length = 128\n{}", with("")), "max_length"),
    ] {
        assert_withheld(&body, &[], "", reader);
    }
    assert_withheld(FROM_YAML, &[("c.yaml", "batch_size: &n 128\nhidden: *n\n")], "", "hidden");
    for (words, reader) in [("--max_seq_length $BS", "max_seq_length"), ("--resume runs/bs$BS/last", "resume")] {
        let launcher = format!("BS=128\npython train.py --batch_size $BS {words}\n");
        assert_withheld(BY_OPTIONS, &[("run.sh", &launcher)], NAMED, reader);
    }
}

#[test]
fn a_borrowed_value_is_changed_where_it_is_passed() {
    let call =
        "args = TrainingArguments(per_device_train_batch_size=128, gradient_accumulation_steps=N, num_train_epochs=N)";
    let folder = project(&format!("N = 2\n{call}"), &[], "");
    folder.oomdoc(&["job.log", "--apply"]);
    assert_eq!(
        folder.read("train.py"),
        script(&format!("N = 2\n{}", call.edit("128", "32").edit("steps=N", "steps=8")))
    );
}

#[test]
fn what_is_worked_out_from_a_value_is_named_and_makes_its_patch_an_experiment() {
    let with = |keywords: &str| format!("args = TrainingArguments(per_device_train_batch_size=BS, {keywords})");
    let named_in_yaml = [("c.yaml", "batch_size: 128\nout: runs/${batch_size}\n")];
    for (body, others, follower) in [
        (format!("BS = 128\n{}", with("output_dir=f'runs/{BS}'")), &[][..], "output_dir"),
        (FROM_YAML.to_owned(), &named_in_yaml[..], "out"),
    ] {
        let fix = first_fix(&project(&body, others, ""));
        let is_named = fix.notes.iter().any(|note| note.starts_with("Also changes") && note.contains(follower));
        assert!(is_named && fix.patch.is_some() && fix.effect == Effect::Experiment, "{fix:?}");
    }
}

#[test]
fn a_shared_value_is_not_said_to_keep_the_results_and_a_width_is_not_called_the_batch() {
    let derived = "BS = 128\nargs = TrainingArguments(per_device_train_batch_size=BS, learning_rate=BS / 256)";
    assert_eq!(first_fix(&project(derived, &[], "")).effect, Effect::Experiment);
    let fix = first_fix(&project(FROM_YAML, &[("c.yaml", "hidden: &n 128\nbatch_size: *n\n")], ""));
    assert!(!fix.apply.contains("hidden") && fix.apply.contains("batch_size"), "{fix:?}");
    assert!(fix.patch.unwrap().contains("-batch_size: *n\n+batch_size: 32\n"));
}

#[test]
fn a_line_that_may_not_have_run_is_not_patched() {
    let branches = "if [ -d /data ]; then\n  BS=128\nelse\n  BS=16\nfi\npython train.py --batch_size $BS\n";
    assert_withheld(BY_OPTIONS, &[("run.sh", branches)], NAMED, "another line");
    let in_python = "BS = 16\nif big_card():\n  BS = 128\nargs = TrainingArguments(per_device_train_batch_size=BS)";
    assert_withheld(in_python, &[], "", "another line");
    assert_withheld(BY_OPTIONS, &[], "", "command may have replaced");
    let by_variable = "args = TrainingArguments(per_device_train_batch_size=int(os.getenv('BS', 128)))";
    assert_withheld(by_variable, &[], "", "variable may have replaced");
}

#[test]
fn accumulation_is_set_where_the_batch_is() {
    let stages =
        "python train.py --batch_size 128 --stage pretraining\npython train.py --batch_size 16 --stage tuning\n";
    assert_withheld(BY_OPTIONS, &[("run.sh", stages)], NAMED, "another line");
    let folder = project(
        BY_OPTIONS,
        &[("run.sh", stages)],
        &format!("{NAMED}\n$ python train.py --batch_size 128 --stage pretraining"),
    );
    folder.oomdoc(&["job.log", "--apply"]);
    let first = "--batch_size 32 --stage pretraining --gradient_accumulation_steps 4\n";
    assert_eq!(folder.read("run.sh"), stages.edit("--batch_size 128 --stage pretraining\n", first));
    assert_eq!(folder.read("train.py"), script(BY_OPTIONS));
}

#[test]
fn a_value_that_another_job_shares_is_not_patched_as_the_same_results() {
    let shared = || project(FROM_YAML, &[("c.yaml", "batch_size: 128\n"), ("score.py", "load('c.yaml')\n")], "");
    let fix = first_fix(&shared());
    assert!(
        fix.effect == Effect::Experiment && fix.notes.concat().contains("score.py:1 runs with this batch_size too")
    );
    let applied = |leave: &[&str]| {
        let folder = shared();
        folder.oomdoc(&[&["job.log", "--apply"], leave].concat()).with_status(1);
        folder.read("c.yaml")
    };
    assert_eq!([applied(&[]), applied(&["--allow-effect", "experiment"])], ["batch_size: 128\n", "batch_size: 32\n"]);
    let same_job = [("a.sh", "ruff check train.py\npython train.py\n"), ("b.sh", "srun python -u train.py\n")];
    assert!(first_fix(&project(PLAIN, &same_job, "$ python train.py")).patch.is_some());
}

fn own_loop(head: &str, body: &str) -> Folder {
    let source = format!("import torch\n{head}\nfor i, x in enumerate(loader):\n  loss = model(x)\n{body}\n");
    let log = format!(
        "$ python train.py\nTraceback (most recent call last):\n  File \"train.py\", line 9, in <module>\n    loss = model(x)\n  \
         File \"/venv/site-packages/torch/nn/modules/linear.py\", line 125, in forward\n{FULL_CARD}\n"
    );
    let folder = Folder::with(&[("train.py", &source)]);
    folder.write("job.log", log);
    folder
}

#[test]
fn only_a_loop_that_accumulates_keeps_its_results() {
    let head = "p = ArgumentParser()\np.add_argument('--grad_accum_steps', default=1)\n\
        p.add_argument('--bs', default=128)\ngrad_accum_steps = p.parse_args().grad_accum_steps\n\
        loader = torch.utils.data.DataLoader(rows, batch_size=p.parse_args().bs)";
    let effect = |body| first_fix(&own_loop(head, body)).effect;
    assert_eq!(effect("  loss.backward()\n  opt.step()"), Effect::Experiment);
    let accumulating = "  (loss / grad_accum_steps).backward()\n  if (i + 1) % grad_accum_steps == 0:\n    opt.step()";
    assert_eq!(effect(accumulating), Effect::Slower);
}

#[test]
fn a_first_axis_is_not_taken_for_the_batch() {
    let is_cut = |head: &str| {
        let folder = own_loop(&format!("ROWS = 50000\n{head}"), "  loss.backward()");
        let before = folder.read("train.py");
        let said = folder.oomdoc(&["job.log", "--apply", "--allow-effect", "experiment"]).with_status(1).stdout;
        (folder.read("train.py") != before, said.contains("ROWS"))
    };
    assert_eq!(is_cut("loader = torch.utils.data.DataLoader(rows, ROWS)"), (true, true));
    assert_eq!(is_cut("table = torch.randn(ROWS, 768)"), (false, false));
}

#[test]
fn one_log_patches_once_however_it_is_given() {
    let folder = project(PLAIN, &[], "");
    let piped = || Output::of(folder.command(&["--apply"]).write_stdin(folder.read("job.log"))).stderr;
    assert!(piped().contains("128 → 32"));
    let once = folder.read("train.py");
    folder.write("copy.log", folder.read("job.log"));
    for said in [piped(), folder.oomdoc(&["job.log", "--apply"]).stderr, folder.oomdoc(&["copy.log", "--diff"]).stderr]
    {
        assert!(said.contains("has patched train.py already"), "{said}");
    }
    assert_eq!(folder.read("train.py"), once);
    folder.write("train.py", script(PLAIN));
    assert!(piped().contains("128 → 32"), "a patch that was taken back can be made again");
}

#[test]
fn a_file_that_was_saved_after_the_log_is_patched_only_if_the_value_is_known() {
    let folder = project(PLAIN, &[], "");
    let log = File::options().write(true).open(folder.path("job.log")).unwrap();
    log.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    assert!(folder.oomdoc(&["job.log", "--diff"]).stderr.contains("train.py has changed since the log was written"));
    assert!(folder.oomdoc(&["job.log", "--diff", "--set", "per_device_train_batch_size=128"]).stdout.contains("=32"));
}

#[test]
fn no_format_shows_a_secret_beside_a_patch_or_an_escape_in_a_files_name() {
    let secret = project(&format!("login('https://ada:Zq7xK9mWp4Lr8TnB@hub.example')\n{PLAIN}"), &[], "");
    let mut folders = vec![(secret, "train.py")];
    if cfg!(unix) {
        let name = "c\x1b]0;MARK\x07.yaml";
        folders.push((
            project(&FROM_YAML.edit("c.yaml", r"c\x1b]0;MARK\x07.yaml"), &[(name, "batch_size: 128\n")], ""),
            "MARK",
        ));
    }
    let formats = crate::support::FORMATS.map(|format| format!("--format={format}"));
    for (folder, name) in &folders {
        let site = first_fix(folder).changes.remove(0).site.unwrap();
        assert!(site.path.contains(name), "{site:?}");
        for option in formats.iter().map(String::as_str).chain(["--diff", "--apply"]) {
            let Output { stdout, stderr, .. } = folder.oomdoc(&["job.log", option]).with_status(1);
            let said = stdout + &stderr;
            assert!(!said.contains(['\x1b', '\x07']) && !said.contains("Zq7xK9mWp4Lr8TnB"), "{option}: {said}");
        }
    }
}

#[test]
fn a_schedulers_flag_is_not_added_to_the_jobs_command() {
    let folder = Folder::with(&[("job.sh", "#BSUB -o train_%J.out\npython3 train.py > out.txt\n")]);
    folder.write("train_7.out", "Sender: LSF System\nTERM_MEMLIMIT: job killed after reaching LSF memory usage limit.\nExited with exit code 130.\nMax Memory : 40960 MB\nTotal Requested Memory : 40960.00 MB\n");
    let fix = folder.oomdoc(&["train_7.out", "--format", "json"]).report().findings.remove(0).fixes.remove(0);
    assert!(fix.changes[0].parameter == "-M" && fix.changes[0].proposed.is_some() && fix.patch.is_none(), "{fix:?}");
}

#[test]
fn the_accumulation_in_the_log_does_not_vouch_for_the_batch() {
    let body = "args = TrainingArguments(per_device_train_batch_size=32, gradient_accumulation_steps=2)";
    let folder = project(body, &[], "gradient_accumulation_steps=2");
    let log = File::options().write(true).open(folder.path("job.log")).unwrap();
    log.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    let Output { stdout, stderr, .. } = folder.oomdoc(&["job.log", "--diff"]);
    assert!(stderr.contains("train.py has changed since the log was written"), "{stdout}");
}
