//! The manual agrees with the program.

use std::fs;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::strict::NonEmpty;
use crate::support::{Output, files, in_repository, oomdoc, piped};

fn page(path: &str) -> String {
    fs::read_to_string(in_repository(path)).unwrap()
}

fn code_blocks(markdown: &str, language: &str) -> Vec<String> {
    let mut events = pulldown_cmark::TextMergeStream::new(Parser::new(markdown));
    let mut blocks = Vec::new();
    while let Some(event) = events.next() {
        if matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(own))) if &*own == language)
            && let Some(Event::Text(code)) = events.next()
        {
            blocks.push(code.into_string());
        }
    }
    blocks
}

#[test]
fn the_generated_pages_are_current() {
    for (command, path) in [("explain", "docs/causes.md"), ("frameworks", "docs/frameworks.md")] {
        let is_current = piped("", &[command, "--format", "markdown"]).stdout == page(path);
        assert!(is_current, "run `oomdoc {command} --format markdown > {path}`");
    }
}

#[test]
fn the_manuals_reports_are_what_oomdoc_prints() {
    let examples = code_blocks(&(page("README.md") + &page("docs/fit.md") + &page("docs/snapshots.md")), "console");
    assert!(examples.len() >= 2);
    for example in examples {
        let (command, shown) = example.split_once('\n').unwrap();
        let args = shlex::split(command.strip_prefix("$ oomdoc ").unwrap()).unwrap();
        assert_eq!(Output::of(oomdoc().current_dir(in_repository("")).args(args)).stdout, shown);
    }
}

/// The job that the examples run is a stand-in for `python`, which fails above a batch of 16.
#[cfg(unix)]
#[test]
fn the_readmes_commands_work() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use crate::support::{Folder, crash};

    let python = "#!/bin/sh\ncase \"$*\" in *' 16') ;; *) cat job.log >&2; exit 1 ;; esac\n";
    let folder = Folder::with(&[("bin/python", python), ("job.log", &crash("")), ("logs/job.log", &crash(""))]);
    fs::set_permissions(folder.path("bin/python"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink(env!("CARGO_BIN_EXE_oomdoc"), folder.path("bin/oomdoc")).unwrap();
    symlink(in_repository("fixtures"), folder.path("fixtures")).unwrap();
    symlink(in_repository("fixtures/snapshots/batch.pickle.gz"), folder.path("snapshot.pickle")).unwrap();
    let path = format!("{}:{}", folder.path("bin").display(), std::env::var("PATH").unwrap());

    let script = code_blocks(&page("README.md"), "bash").concat().replace("cargo run --", "oomdoc");
    let commands: Vec<_> = script.lines().filter(|line| line.contains("oomdoc ") && !line.starts_with('#')).collect();
    assert!(commands.len() >= 5);
    for command in commands {
        let mut shell = assert_cmd::Command::new("bash");
        let output =
            Output::of(shell.args(["-c", command]).env_clear().env("PATH", &path).current_dir(folder.path("")));
        let said = output.stdout + &output.stderr;
        assert!(
            matches!(output.status, 0 | 1)
                && ["batch-size", "replay-buffer", "It fits"].iter().any(|answer| said.contains(answer)),
            "{command}: {said}"
        );
    }
}

#[test]
fn the_catalog_pages_example_is_the_stored_catalog() {
    assert_eq!(code_blocks(&page("docs/catalog.md"), "toml")[0], page("fixtures/stored/catalog-1.toml"));
}

#[test]
fn every_option_is_in_the_manual() {
    let manual = page("docs/cli.md");
    let documented: Vec<_> = manual.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-').collect();
    for args in [&["--help"][..], &["run", "--help"], &["fit", "--help"]] {
        let help = piped("", args).stdout;
        let options = help.lines().filter(|line| line.starts_with("      --"));
        for option in options.filter_map(|line| line.split_whitespace().next()).non_empty() {
            assert!(documented.contains(&option), "{option}");
        }
    }
}

#[test]
fn links_lead_somewhere_and_pipes_keep_the_jobs_status() {
    let (mut links, mut pipes) = (0, 0);
    for path in files("docs", "md").into_iter().chain([in_repository("README.md")]) {
        let text = fs::read_to_string(&path).unwrap();
        for event in Parser::new_ext(&text, pulldown_cmark::Options::ENABLE_TABLES) {
            if let Event::Start(Tag::Link { dest_url, .. }) = event {
                assert!(path.with_file_name(dest_url.split('#').next().unwrap()).exists(), "{path:?}: {dest_url}");
                links += 1;
            }
        }
        for code in code_blocks(&text, "bash").iter().filter(|code| code.contains("| oomdoc")) {
            assert!(code.contains("pipefail"), "{path:?}: {code}");
            pipes += 1;
        }
    }
    assert!(links > 0 && pipes > 0, "{links} {pipes}");
}
