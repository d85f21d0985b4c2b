//! The job's own files: the real value, its line, and the patch.

use oomdoc::Options;
use oomdoc::report::{Fix, Report};

use crate::strict::Edit;
use crate::support::{FULL_CARD, Folder, Output, case, finding_with};

const STEP: &str = "loss = model(next(loader))";
const LOADER: &str = "from torch.utils.data import DataLoader\n";

fn log(before: &str) -> String {
    format!(
        "{before}\nTraceback (most recent call last):\n  File \"/home/ada/job/train.py\", line 9, in <module>\n    {STEP}\n  \
         File \"/venv/site-packages/torch/nn/modules/linear.py\", line 125, in forward\n{FULL_CARD}\n"
    )
}

/// A project whose `train.py` is `script`, and then the line that fails.
fn project(script: &str, others: &[(&str, &str)], before: &str) -> Folder {
    let folder = Folder::with(others);
    folder.write("train.py", format!("{LOADER}{script}\n{STEP}\nDataLoader(samples, batch_size=999)\n"));
    folder.write("job.log", log(before));
    folder
}

fn report(folder: &Folder, options: &[&str]) -> Report {
    Output::of(folder.command(&["job.log", "--format", "json"]).args(options)).report()
}

fn first_fix(folder: &Folder) -> Fix {
    report(folder, &[]).findings.remove(0).fixes.remove(0)
}

fn site(folder: &Folder) -> String {
    site_in(first_fix(folder))
}

/// `path:line old`
fn site_in(mut fix: Fix) -> String {
    let change = fix.changes.remove(0);
    let place = change.site.map(|site| format!("{}:{}", site.path, site.line)).unwrap_or_default();
    format!("{place} {}", change.current.map(|value| value.to_string()).unwrap_or_default())
}

fn apply(folder: &Folder) -> Output {
    folder.oomdoc(&["job.log", "--apply", "--allow-effect", "experiment"])
}

const ARGPARSE: &str =
    "p = ArgumentParser()\np.add_argument('--n', default=8)\nloader = DataLoader(rows, batch_size=p.parse_args().n)";

#[test]
fn a_value_is_followed_to_the_place_that_sets_it() {
    let yaml = "cfg = yaml.safe_load(open('c.yaml'))\nloader = DataLoader(rows, **cfg['train'])";
    let hydra = "@hydra.main(config_path='conf', config_name='all')\ndef go(cfg):\n  DataLoader(rows, batch_size=cfg.size)\ngo()";
    // The script, the other files, what the log prints first, and the site.
    type Layout<'a> = (&'a str, &'a [(&'a str, &'a str)], &'a str, &'a str);
    let layouts: &[Layout<'_>] = &[
        ("# N = 4\nN = 8 * 32\nloader = DataLoader(rows, batch_size=N)", &[], "", "train.py:3 256"),
        ("val = DataLoader(rows, batch_size=16)\nloader = DataLoader(rows, 64)", &[], "", "train.py:3 64"),
        (
            "from s import C\nloader = DataLoader(rows, batch_size=C().n)",
            &[("s.py", "class C:\n  n: int = 48\n")],
            "",
            "s.py:2 48",
        ),
        ("a = DataLoader(val, batch_size=16)\nloader = DataLoader(rows, 64)", &[], "", "train.py:3 64"),
        (
            "from dotenv import load_dotenv\nload_dotenv()\nloader = DataLoader(rows, int(os.getenv('N', 8)))",
            &[(".env", "N=72\n")],
            "",
            ".env:1 72",
        ),
        ("ALL = 80\nloader = DataLoader(rows, ALL // dist.get_world_size())", &[], "", "train.py:2 80"),
        (ARGPARSE, &[], "", "train.py:3 8"),
        (ARGPARSE, &[], "$ python train.py --n 32", " 32"),
        (ARGPARSE, &[("go.sh", "N=${N:-96}\nA=\"--x 1 --n $N\"\npython train.py $A\n")], "", "go.sh:1 96"),
        (ARGPARSE, &[("Makefile", "N ?= 24\nall:\n\t@python train.py \\\n\t --n $(N)\n")], "", "Makefile:1 24"),
        (
            ARGPARSE,
            &[("a.sh", "python train.py --n 20 --set cats"), ("b.sh", "python train.py --n 40 --set dogs")],
            "on dogs",
            "b.sh:1 40",
        ),
        (yaml, &[("c.yaml", "bs: &n 128 # é\nval: {batch_size: 2}\ntrain:\n  batch_size: *n\n")], "", "c.yaml:1 128"),
        (yaml, &[("c.yaml", "_base_: d.yaml\n"), ("d.yaml", "# é\ntrain: {batch_size: 12}\n")], "", "d.yaml:2 12"),
        (
            hydra,
            &[
                ("conf/all.yaml", "defaults:\n- data: a\nsize: ${data.bs}\n"),
                ("conf/data/a.yaml", "bs: 4\n"),
                ("conf/data/b.yaml", "\nbs: 56\n"),
            ],
            "Error executing job with overrides: ['data=b']",
            "conf/data/b.yaml:2 56",
        ),
    ];
    for (script, others, before, want) in layouts {
        assert_eq!(site(&project(script, others, before)), *want, "{script} {others:?}");
    }
}

#[test]
fn in_a_notebook_the_last_cell_before_the_failure_sets_the_value() {
    let cell = |source: &str, text: &str| serde_json::json!({"cell_type": "code", "source": source, "outputs": [{"output_type": "stream", "text": text}]});
    let cells = [
        cell("batch_size = 8\nf(batch_size)", ""),
        cell("%time g()\nbatch_size = 64", &log("")),
        cell("batch_size = 2", ""),
    ];
    let folder = Folder::with(&[("job.log", &serde_json::json!({ "cells": cells }).to_string())]);
    assert_eq!(site(&folder), " 64");
}

#[test]
fn a_project_that_is_not_this_runs_or_is_turned_off_changes_nothing() {
    let folder = project("loader = DataLoader(rows, batch_size=64)", &[], "");
    let alone = report(&folder, &["--no-project"]);
    assert_ne!(report(&folder, &[]), alone);
    folder.write("train.py", "DataLoader(rows, batch_size=64)\n");
    assert_eq!(report(&folder, &[]), alone);
}

#[test]
fn apply_changes_only_the_value_and_only_with_leave() {
    let config = "\u{feff}# sizes\r\nbatch_size:   256  # big\r\nlr: 1\r\n";
    let folder = project(
        "loader = DataLoader(rows, batch_size=yaml.safe_load(open('c.yaml'))['batch_size'])",
        &[("c.yaml", config)],
        "",
    );
    assert!(folder.oomdoc(&["job.log", "--apply"]).stderr.contains("--allow-effect experiment"));
    assert_eq!(folder.read("c.yaml"), config);
    assert!(
        folder
            .oomdoc(&["job.log", "--diff"])
            .stdout
            .contains("-batch_size:   256  # big\r\n+batch_size:   64  # big\r\n")
    );
    assert_eq!(apply(&folder).status, 1);
    assert_eq!(folder.read("c.yaml"), config.edit("256", "64"));
}

#[test]
fn a_value_that_was_cut_since_the_crash_is_not_cut_again() {
    let fix = first_fix(&project("loader = DataLoader(rows, batch_size=16)", &[], "Batch size: 64"));
    assert!(fix.patch.is_none() && fix.notes.concat().contains("train.py:2 now holds 16, and not the 64"), "{fix:?}");
}

#[test]
fn the_runs_own_record_beats_the_source() {
    let record = [
        ("wandb-metadata.json", r#"{"program": "train.py", "args": []}"#),
        ("config.yaml", "batch_size:\n  value: 128\n"),
    ];
    assert_eq!(site(&project("loader = DataLoader(rows, batch_size=16)", &record, "")), " 128");
}

#[test]
fn context_is_parsed_beats_the_log_with_a_notice_and_must_parse() {
    let folder =
        project("", &[("c.toml", "batch_size = 256\n# batch_size = 16\n"), ("bad.yaml", "a: [\n")], "Batch size: 64");
    let report = report(&folder, &["--context", "c.toml"]);
    assert_eq!(report.findings[0].fixes[0].changes[0].current.as_ref().unwrap().to_string(), "256");
    assert!(report.notices.concat().contains("and the log as 64"));
    let said = folder.oomdoc(&["job.log", "--context", "bad.yaml"]).with_status(2).stderr;
    assert!(said.contains("bad.yaml does not parse"), "{said}");
}

#[test]
fn a_config_is_read_as_people_save_it() {
    for (name, text) in [
        ("c.json", r#"{"note": "\ud83d\ude80", "batch_size": 128}"#),
        ("c.json", "{\n  // the largest that fitted\n  \"batch_size\": 128 /* was 256 */\n}"),
        ("c.toml", "batch_size = \"128\"\n"),
        ("c.yaml", "batch_size:\u{a0}128\n"),
    ] {
        let finding = finding_with(&log(""), Options::default().context(name, text));
        assert_eq!(finding.fixes[0].changes[0].current.as_ref().map(ToString::to_string), Some("128".into()), "{text}");
        assert_eq!(
            Folder::with(&[(name, text), ("job.log", &log(""))]).oomdoc(&["job.log", "--context", name]).status,
            1
        );
    }
}

#[test]
fn a_context_file_is_read_whatever_its_line_ends_and_the_case_of_its_name() {
    for (name, text) in
        [("C.TOML", "batch_size = 256\r# batch_size = 16\r"), ("GO.SH", "N=256\rpython t.py --batch-size $N\r")]
    {
        let finding = finding_with(&log(""), Options::default().context(name, text));
        assert_eq!(finding.fixes[0].changes[0].current.as_ref().unwrap().to_string(), "256");
    }
}

#[test]
fn files_that_expand_without_bound_or_do_not_parse_get_a_notice() {
    let laughs: String =
        (1..30).map(|level| format!("l{level}: &l{level} {{a: *l{0}, b: *l{0}}}\n", level - 1)).collect();
    let load = "yaml.safe_load(open('c.yaml'))";
    let bad = [
        (load.to_owned(), format!("l0: &l0 1\n{laughs}")),
        (load.to_owned(), "{a: ".repeat(200) + &"}".repeat(200)),
        (load.to_owned(), "include: c.yaml\n".to_owned()),
        (load.to_owned(), "#".repeat(2 << 20)),
        (format!("x = 1{}", " + 1".repeat(100_000)), String::new()),
        ("print 'two'".to_owned(), String::new()),
    ];
    assert_eq!(report(&project(load, &[("c.yaml", "a: 1\n")], ""), &[]).notices, [""; 0]);
    for (index, (script, config)) in bad.iter().enumerate() {
        assert_eq!(report(&project(script, &[("c.yaml", config)], ""), &[]).notices.len(), 1, "{index}");
    }
}

/// A project in `job` that reads the config at the path that `name` gives. One config is in it, and one beside it.
fn site_of_config(name: impl FnOnce(&Folder) -> String) -> String {
    let top = Folder::with(&[("job/sizes/c.yaml", "batch_size: 256\n"), ("outer/d.yaml", "batch_size: 512\n")]);
    let name = name(&top);
    top.write("job/train.py", format!("{LOADER}loader = DataLoader(rows, **yaml.safe_load(open('{name}')))\n{STEP}\n"));
    top.write("job/job.log", log(&name));
    let output = Output::of(top.command(&["job.log", "--format", "json"]).current_dir(top.path("job")));
    site_in(output.report().findings.remove(0).fixes.remove(0))
}

#[test]
fn no_path_leads_out_of_the_project() {
    let only_inside = ["sizes/c.yaml:1 256", " "];
    let relative = |name: &str| site_of_config(|_| name.to_owned());
    assert_eq!(["sizes/../sizes/c.yaml", "../outer/d.yaml"].map(relative), only_inside);
    assert_eq!(relative("../sizes/c.yaml"), " ");
    let absolute = |name| site_of_config(|top| top.path(name).display().to_string().replace('\\', "/"));
    assert_eq!(["job/sizes/c.yaml", "outer/d.yaml"].map(absolute), only_inside);
}

#[cfg(unix)]
#[test]
fn no_link_leads_out_of_the_project() {
    let through = |link: &str, target: &str, name: &str| {
        site_of_config(|top| {
            std::os::unix::fs::symlink(target, top.path("job").join(link)).unwrap();
            name.to_owned()
        })
    };
    assert_eq!(through("link.yaml", "sizes/c.yaml", "link.yaml"), "link.yaml:1 256");
    assert_eq!(through("link.yaml", "../outer/d.yaml", "link.yaml"), " ");
    assert_eq!(through("link", "sizes", "link/c.yaml"), "link/c.yaml:1 256");
    assert_eq!(through("link", "../outer", "link/d.yaml"), " ");
}

#[test]
fn a_patch_that_would_show_a_secret_is_withheld() {
    let with = |line: &str| project(&format!("{line}\nloader = DataLoader(rows, batch_size=64)"), &[], "");
    assert!(first_fix(&with("animal = 'hunter2hunter2'")).patch.unwrap().contains("hunter2"));
    let folder = with("password = 'hunter2hunter2'");
    assert_eq!(first_fix(&folder).patch, None);
    assert!(!folder.oomdoc(&["job.log", "--format", "json"]).with_status(1).stdout.contains("hunter2"));
    apply(&folder);
    assert!(folder.read("train.py").contains("batch_size=16"));
}

#[test]
fn annotations_land_on_the_site_and_markdown_shows_the_diff() {
    let folder = project("loader = DataLoader(rows, batch_size=64)", &[], "");
    assert!(folder.oomdoc(&["job.log", "--format", "github"]).stdout.contains("file=train.py,line=2,"));
    assert!(folder.oomdoc(&["job.log", "--format", "markdown"]).stdout.contains("```diff\n--- a/train.py"));
}

#[test]
fn brax_gets_the_keyword_that_its_call_lacks() {
    let log = case("founding/brax-sac");
    let echoed = "make_inference_fn, params, _ = train_fn(environment=env, progress_fn=progress)";
    let script = format!(
        "from brax.training.agents.sac import train as sac\ntrain_fn = functools.partial(\n    sac.train,\n    num_timesteps=30_000_000,\n    batch_size=512)\n{echoed}\n"
    );
    let frame = format!("$ python rl.py\n{log}");
    let folder = Folder::with(&[("rl.py", &script), ("job.log", &frame)]);
    apply(&folder);
    assert_eq!(folder.read("rl.py"), script.edit("512)", "512,\n    max_replay_size=3_500_000)"));
}

#[test]
fn alphazero_changes_the_learning_batch_and_not_self_plays() {
    let params = "self_play = SelfPlayParams(\n  sim=SimParams(num_workers=128, batch_size=64))\n\
                  learning = LearningParams(\n  use_gpu=true,\n  batch_size=1024,\n  loss_computation_batch_size=1024)\n";
    let folder = Folder::with(&[
        ("games/connect-four/params.jl", params),
        ("job.log", &case("founding/alphazero-connect-four")),
    ]);
    apply(&folder);
    assert_eq!(folder.read("games/connect-four/params.jl"), params.edit("1024", "256"));
}

/// The job is a stand-in for `python`, which fails while its arguments or `c.yaml` hold 64.
#[cfg(unix)]
#[test]
fn a_retry_reaches_the_value_by_a_variable_a_copy_or_an_edit_that_it_undoes() {
    use std::os::unix::fs::PermissionsExt;

    let by_config = "p = ArgumentParser()\np.add_argument('--config')\nloader = DataLoader(rows, **yaml.safe_load(open(p.parse_args().config)))";
    let retry = |script: &str, fails: &str, words: &[&str]| {
        let python = format!("#!/bin/sh\n{fails} || exit 0\ncat job.log >&2; exit 1\n");
        let files = [
            ("python", python.as_str()),
            ("go.sh", "./python train.py --n ${N:-64}\n"),
            ("c.yaml", "batch_size: 64\n"),
        ];
        let folder = project(script, &files, "");
        std::fs::set_permissions(folder.path("python"), std::fs::Permissions::from_mode(0o755)).unwrap();
        let output = Output::of(folder.command(&["run", "--retry", "1", "--allow-effect", "experiment"]).args(words));
        (output.status, output.stderr, folder.read("c.yaml"))
    };
    let (status, said, _) = retry(ARGPARSE, "[ $3 = 64 ]", &["--", "sh", "go.sh"]);
    assert!(status == 0 && said.contains("N=16 sh go.sh"), "{said}");
    let job = ["--apply", "--", "./python", "train.py", "--config", "c.yaml"];
    let (status, said, config) = retry(by_config, "grep -q 64 $3", &job[1..]);
    assert!(status == 0 && said.contains("kept as oomdoc-") && config.contains("64"), "{said}");
    assert!(matches!(retry(by_config, "grep -q 64 $3", &job), (0, _, config) if config.contains("16")));
    assert!(matches!(retry(by_config, "true", &job), (1, _, config) if config.contains("64")));
}
