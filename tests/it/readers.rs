//! Programs are read as they run. Each folder of `fixtures/readers` is a made-up project with its `job.log`.

use std::fs;

use oomdoc::report::{Finding, Scalar};
use walkdir::WalkDir;

use crate::strict::NonEmpty;
use crate::support::{Folder, in_repository};

fn copy_of(name: &str) -> Folder {
    let (folder, root) = (Folder::with(&[]), in_repository(&format!("fixtures/readers/{name}")));
    for file in WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
        folder.write(file.path().strip_prefix(&root).unwrap().to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    folder.write("job.log", folder.read("job.log"));
    folder
}

fn finding(name: &str) -> Finding {
    copy_of(name).oomdoc(&["job.log", "--format", "json"]).report().findings.remove(0)
}

#[test]
fn the_batch_is_the_one_that_the_job_ran_with() {
    let of_256 = [
        "argparse-explicit-list",
        "argparse-prefix",
        "argparse-set-defaults-first",
        "argparse-short-then-long",
        "bash-function",
        "bash-if-else",
        "bash-positional",
        "bash-prefix-assignment",
        "hydra-env",
        "hydra-package-override",
        "hydra-short-config-name",
        "hydra-slash-entry",
        "make-command-line",
        "make-late-variable",
    ];
    let of_32 = ["argparse-exact-batch", "argparse-known-underscore"];
    for (name, batch) in of_256.map(|name| (name, 256)).into_iter().chain(of_32.map(|name| (name, 32))) {
        assert_eq!(finding(name).fixes[0].changes[0].current, Some(Scalar::Integer(batch)), "{name}");
    }
}

#[test]
fn the_corrected_command_is_one_that_the_parser_takes() {
    for (name, command) in [
        ("argparse-store-true-short", "python train.py -b 64"),
        ("argparse-store-true-last", "python train.py -b 64"),
        ("argparse-store-true-positional", "python train.py /data/imagenet"),
        ("argparse-type-bool", "python train.py"),
        ("hydra-multirun", "python train.py -m data.batch_size=64"),
        ("bash-positional", "bash run.sh 64"),
        ("make-command-line", "make train BS=64"),
    ] {
        assert_eq!(finding(name).fixes[0].command.as_deref(), Some(command), "{name}");
    }
}

#[test]
fn a_patch_edits_the_line_that_counted() {
    for (name, edit) in [
        ("hydra-slash-entry", "+batch_size: 64"),
        ("yaml-rate", "+lr: 1.0e-5"),
        ("yaml-shared-anchor", "+batch_size: 64"),
        ("sbatch-twice", "-#SBATCH --mem=64G\n+#SBATCH --mem=128G\n"),
        ("sbatch-one-line", "--mem-per-cpu=4G"),
    ] {
        let patch = finding(name).fixes.remove(0).patch.unwrap_or_default();
        let added = patch.lines().filter(|line| line.starts_with('+') && !line.starts_with("+++")).count();
        assert!(patch.contains(edit) && added == 1, "{name}: {patch}");
    }
}

#[test]
fn a_job_that_has_the_whole_node_is_not_told_to_ask_for_more() {
    let asks_for_more = |finding: &Finding| finding.fixes.iter().non_empty().any(|fix| fix.apply.contains("--mem"));
    let whole_node = finding("sbatch-zero");
    assert!(whole_node.notes.concat().contains("whole node") && !asks_for_more(&whole_node));
    assert!(asks_for_more(&finding("sbatch-twice")));
}
