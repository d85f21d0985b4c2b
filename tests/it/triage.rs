//! `oomdoc triage`.

use std::io::{Cursor, Write};

use oomdoc::report::{Outcome, Report};

use crate::formats::{check_json, check_markdown};
use crate::strict::Edit;
use crate::support::{Folder, Output, case, crash};

const OTHER: &str = "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nKeyError: 'x'\n";

fn jobs(output: &Output) -> Vec<(String, Outcome)> {
    output.stdout.lines().for_each(check_json);
    let reports = output.stdout.lines().map(|line| serde_json::from_str::<Report>(line).unwrap());
    reports.map(|report| (report.job.unwrap(), report.outcome)).collect()
}

fn a_night_of_jobs() -> Folder {
    let folder = Folder::with(&[
        ("logs/brax.log", &case("founding/brax-sac")),
        ("logs/fine.log", "step 1 loss 2.0\n"),
        ("logs/other.log", OTHER),
        ("logs/ranks/train.rank0.log", &crash("").edit("/home/ada", "/home/grace")),
        ("logs/ranks/train.rank1.log", "Watchdog caught collective operation timeout\n"),
        ("logs/slurm-7.out", "Namespace(batch_size=64)\n"),
        ("logs/slurm-7.err", &crash("")),
        ("logs/train.py", &crash("")),
    ]);
    folder.write("logs/checkpoint", b"\x80\x02\x8a\x0a");
    folder
}

#[test]
fn one_jobs_files_are_one_job_and_other_files_are_passed_over() {
    let output = a_night_of_jobs().oomdoc(&["triage", "logs", "--format", "json"]);
    let want = [
        ("logs/brax.log", Outcome::Diagnosed),
        ("logs/fine.log", Outcome::NoFailure),
        ("logs/other.log", Outcome::OtherFailure),
        ("logs/ranks/train", Outcome::Diagnosed),
        ("logs/slurm-7", Outcome::Diagnosed),
    ];
    assert_eq!((output.status, jobs(&output)), (1, want.map(|(name, outcome)| (name.to_owned(), outcome)).into()));
}

#[test]
fn the_table_puts_the_most_frequent_failure_first() {
    let folder = a_night_of_jobs();
    insta::assert_snapshot!(
        folder.oomdoc(&["triage", "logs", "--output", "markdown=md", "--output", "html=html"]).stdout
    );
    check_markdown(&folder.read("md"));
    let page = scraper::Html::parse_document(&folder.read("html"));
    assert!(page.errors.is_empty(), "{:?}", page.errors);
    let loads = scraper::Selector::parse("link, img, iframe, [src], [style], [href]:not([href^='#'])").unwrap();
    assert_eq!(page.select(&loads).count(), 0);
}

#[test]
fn the_status_is_the_gravest_of_the_jobs() {
    let folder = a_night_of_jobs();
    for (paths, status) in [
        (&["logs/fine.log"][..], 0),
        (&["logs/fine.log", "logs/other.log"], 3),
        (&["logs/other.log", "missing"], 2),
        (&["missing", "logs/brax.log"], 1),
    ] {
        assert_eq!(folder.oomdoc(&[&["triage"], paths].concat()).status, status, "{paths:?}");
    }
}

#[test]
fn the_zip_of_a_ci_run_gives_each_job_once() {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in [("0_train.txt", crash("")), ("train/2_Run.txt", crash("")), ("lint/1_Run.txt", OTHER.into())] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    let folder = Folder::with(&[]);
    folder.write("run.zip", zip.finish().unwrap().into_inner());
    let want =
        [("run.zip/0_train.txt".into(), Outcome::Diagnosed), ("run.zip/lint/1_Run.txt".into(), Outcome::OtherFailure)];
    assert_eq!(jobs(&folder.oomdoc(&["triage", "run.zip", "--format", "json"])), want);
}

#[cfg(unix)]
#[test]
fn a_link_loop_and_a_dead_link_are_reported_and_the_rest_still_run() {
    let folder = Folder::with(&[("logs/other.log", OTHER)]);
    std::os::unix::fs::symlink(".", folder.path("logs/loop")).unwrap();
    std::os::unix::fs::symlink("gone", folder.path("logs/dead.log")).unwrap();
    let output = folder.oomdoc(&["triage", "logs", "--format", "json"]);
    assert_eq!((output.status, jobs(&output).len()), (2, 1));
    assert!(output.stderr.contains("logs/loop") && output.stderr.contains("logs/dead.log"), "{}", output.stderr);
}

#[test]
fn a_report_is_not_written_over_a_log_that_was_found() {
    let folder = a_night_of_jobs();
    let output = folder.oomdoc(&["triage", "logs", "--output", "text=logs/other.log"]);
    assert!(output.with_status(2).stderr.contains("will not write"));
    assert_eq!(folder.read("logs/other.log"), OTHER);
}

#[test]
fn a_group_is_one_failure_of_one_program_and_other_deaths_go_by_their_error() {
    let import = |script| {
        format!(
            "Traceback (most recent call last):\n  File \"{script}\", line 1, in <module>\nImportError: no module named jax\n"
        )
    };
    let folder = Folder::with(&[
        ("a.log", &crash("")),
        ("b.log", &crash("").edit("line 31", "line 35")),
        ("c.log", &crash("").edit("train.py", "train_student.py")),
        ("d.log", &crash("").edit("self.layers(x)", "self.head(features)")),
        ("e.log", &import("one.py")),
        ("f.log", &import("two.py")),
        ("g.log", OTHER),
        ("h.log", "step 1\n"),
        ("Makefile", "train:\n\tpython train.py\n"),
    ]);
    let page = scraper::Html::parse_document(&folder.oomdoc(&["triage", ".", "--format", "html"]).stdout);
    let select = |selector| scraper::Selector::parse(selector).unwrap();
    let jobs = |group: scraper::ElementRef<'_>| -> String {
        group
            .select(&select(":scope > .job > summary > code"))
            .map(|name| name.inner_html().replace(['.', '/'], "").remove(0))
            .collect()
    };
    assert_eq!(page.select(&select(".group")).map(jobs).collect::<Vec<_>>(), ["ab", "ef", "c", "d", "g", "h"]);
    assert_eq!(page.select(&select(".group details section")).count(), 8);
}

#[test]
fn the_help_lists_only_the_formats_that_triage_takes() {
    let folder = Folder::with(&[("a.log", OTHER)]);
    let help = folder.oomdoc(&["triage", "--help"]).stdout;
    assert!(help.contains("markdown") && !help.contains("junit"), "{help}");
    assert_eq!(folder.oomdoc(&["--format", "json", "triage", "."]).report().outcome, Outcome::OtherFailure);
    assert_eq!(folder.oomdoc(&["--format", "junit", "triage", "."]).status, 2);
}

#[test]
fn a_group_says_only_what_is_true_of_all_its_jobs() {
    let log = case("gpu-runs/resnet-batch");
    let smaller = log.edit("batch_size=2048", "batch_size=1024").edit("6.12 GiB", "7.00 GiB");
    let folder = Folder::with(&[("a.log", &log), ("b.log", &log), ("c.log", &smaller)]);
    let alike = folder.oomdoc(&["triage", "a.log", "b.log", "--format", "markdown"]).stdout;
    let unlike = folder.oomdoc(&["triage", ".", "--format", "markdown"]).stdout;
    for own in ["6.12 GiB refused", "2048 → 512", "--batch_size 512"] {
        assert!(alike.contains(own) && !unlike.contains(own), "{own}\n{alike}\n{unlike}");
    }
    let shared = ["| 3 | batch-size | The batch does not fit: … (PyTorch", "Lower the batch size", "differ by job"];
    assert!(shared.iter().all(|words| unlike.contains(words)), "{unlike}");
}

#[test]
fn one_job_that_is_not_settled_puts_its_whole_group_in_doubt() {
    let log = case("gpu-runs/resnet-batch");
    let unsure = log.edit("batch_size=2048", "");
    let folder = Folder::with(&[("a.log", &log), ("b.log", &unsure)]);
    assert!(folder.oomdoc(&["triage", "a.log", "--format", "markdown"]).stdout.contains("| 1 | batch-size |"));
    let both = folder.oomdoc(&["triage", ".", "--format", "markdown"]).stdout;
    assert!(both.contains("| 2 | batch-size? |") && both.contains("settled in 1 of 2"), "{both}");
}

#[test]
fn a_log_that_cannot_be_read_is_listed_and_one_that_just_stops_has_not_passed() {
    let folder = Folder::with(&[("done.log", "Training finished\n"), ("stopped.log", "step 1\n")]);
    ["garbled.log", "a.out"].iter().for_each(|name| folder.write(name, b"\x7fELF"));
    let output = folder.oomdoc(&["triage", ".", "--format", "markdown"]);
    let want = "### 2 jobs: 0 diagnosed, 0 died of something else, 1 passed, 1 with no ending. 1 more file could not be read\n\n\
        - No ending: ./stopped.log\n- cannot read ./garbled.log: it is a binary file, not a log\n";
    assert_eq!((output.status, output.stdout.as_str()), (2, want));
}

#[test]
fn its_own_output_is_no_job_and_can_be_written_again() {
    let folder = a_night_of_jobs();
    let before = jobs(&folder.oomdoc(&["triage", "logs", "--format", "json"]));
    for format in ["text", "markdown", "html", "json", "github"] {
        for log in ["brax", "other", "fine"] {
            let report = folder.oomdoc(&[&format!("logs/{log}.log"), "--format", format, "--color", "always"]);
            folder.write(&format!("logs/{log}-{format}.txt"), report.stdout + "oomdoc: a remark\n");
        }
    }
    let outputs = ["text", "markdown", "html", "json"].map(|format| format!("--output={format}=logs/all-{format}"));
    let arguments: Vec<_> =
        ["triage", "logs", "--format=json"].into_iter().chain(outputs.iter().map(String::as_str)).collect();
    for _ in 0..2 {
        let output = folder.oomdoc(&arguments);
        assert_eq!((output.status, jobs(&output)), (1, before.clone()));
    }
}

#[test]
fn a_log_that_begins_with_a_report_is_still_a_job() {
    let folder = Folder::with(&[("brax", &case("founding/brax-sac"))]);
    folder.write("job.log", folder.oomdoc(&["brax"]).stdout + OTHER);
    let want = [("job.log".to_owned(), Outcome::OtherFailure)];
    assert_eq!(jobs(&folder.oomdoc(&["triage", "job.log", "--format", "json"])), want);
}

#[test]
fn a_report_at_the_end_of_a_log_changes_nothing() {
    let folder = Folder::with(&[("other", OTHER), ("stopped", "step 1\n")]);
    let names = ["gpu-runs/jax-batch", "gpu-runs/running-loss", "card/gemma-2b-lora-24g", "founding/sheeprl-dreamer"];
    for log in names.map(case).into_iter().chain([folder.read("other"), folder.read("stopped")]) {
        folder.write("job.log", &log);
        let alone = folder.oomdoc(&["job.log"]).stdout;
        for format in ["text", "json"] {
            folder.write("job.log", &log);
            let report = folder.oomdoc(&["job.log", "--format", format]).stdout;
            folder.write("job.log", format!("{}\n{report}", log.trim_end()));
            assert_eq!(folder.oomdoc(&["job.log"]).stdout, alone, "{format}");
        }
    }
}

#[test]
fn an_exception_with_no_message_keeps_its_name() {
    for name in ["StopIteration", "StopAsyncIteration", "queue.Empty", "SystemExit"] {
        let log = format!("Traceback (most recent call last):\n  File \"a.py\", line 3, in f\n    next(it)\n{name}\n");
        assert_eq!(oomdoc::diagnose(&log).other_failure.unwrap().text, name);
        assert_eq!(oomdoc::diagnose(&log[..log.len() - 3]).ending, oomdoc::report::Ending::CutOff, "{name}");
    }
}

#[test]
fn a_launcher_is_found_among_thousands_of_logs() {
    let folder = Folder::with(&[("job.log", &crash(""))]);
    (0..3000).for_each(|number| folder.write(&format!("slurm-{number}.out"), ""));
    let sites = |folder: &Folder| folder.oomdoc(&["job.log"]).stdout.contains("zz.sh:1");
    assert!(!sites(&folder));
    folder.write("zz.sh", "python train.py --batch_size 64 > job.log\n");
    assert!(sites(&folder));
}

#[test]
fn jobs_that_share_a_folder_each_get_their_own_launcher() {
    let folder = Folder::with(&[]);
    for size in [64, 128, 256] {
        folder.write(&format!("run-{size}.sh"), format!("python train.py --batch_size {size} > {size}.log\n"));
        folder.write(&format!("{size}.log"), crash(""));
    }
    let output = folder.oomdoc(&["triage", ".", "--format", "json"]).stdout;
    let site = |line| {
        let change = serde_json::from_str::<Report>(line).unwrap().findings.remove(0).fixes.remove(0).changes.remove(0);
        format!("{} {}", change.site.unwrap().path, change.current.unwrap())
    };
    assert_eq!(output.lines().map(site).collect::<Vec<_>>(), ["run-128.sh 128", "run-256.sh 256", "run-64.sh 64"]);
}
