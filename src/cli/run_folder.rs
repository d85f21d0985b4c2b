//! The parts of one run, in the folder that wandb, Hydra, Sacred, Lightning or the Trainer left.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use walkdir::WalkDir;

use super::error::Error;
use crate::catalog::words::cut;

/// Any of these makes a folder a run's. So does a Trainer's checkpoint in it.
const MARKS: [&str; 7] =
    [".hydra", "run.json", "hparams.yaml", "metrics.csv", STATE, "wandb-metadata.json", "wandb-summary.json"];
const STATE: &str = "trainer_state.json";
/// Hydra's folder holds `lightning_logs/version_0/metrics.csv`, or `wandb/run-1/files/output.log`.
const MAX_DEPTH: usize = 4;
const MAX_ENTRIES: usize = 10_000;

/// The run in `folder`, and its files: the record of its loss first, since what it printed may go further.
pub fn parts(folder: &Path) -> Result<(PathBuf, Vec<PathBuf>), Error> {
    let run = run_in(folder)?;
    let walk = WalkDir::new(&run).max_depth(MAX_DEPTH).sort_by_file_name().into_iter().flatten();
    let files = walk.take(MAX_ENTRIES).map(walkdir::DirEntry::into_path).filter(|path| path.is_file()).collect_vec();
    // Several below it are of several runs, as folds or trials leave.
    let only = |name: &str| {
        let named = files.iter().filter(|path| name_of(path) == name);
        Some(run.join(name)).filter(|own| own.is_file()).or_else(|| named.exactly_one().ok().cloned())
    };
    let outputs = files.iter().filter(|path| path.parent() == Some(&run) && is_output(name_of(path))).cloned();
    let loss = last_state(&run).or_else(|| only("metrics.csv"));
    let parts = loss.into_iter().chain(outputs).chain(only("output.log")).unique().collect_vec();
    if parts.is_empty() {
        let name = run.display();
        return Err(Error::Line(format!("{name} holds no output and no record of a loss: pass what the job printed")));
    }
    Ok((run, parts))
}

fn run_in(folder: &Path) -> Result<PathBuf, Error> {
    if let Some(run) = as_a_run(folder) {
        return Ok(run);
    }
    let name = folder.display();
    // wandb's `latest-run` is a link to one of the others.
    match &entries(folder).filter(|path| !path.is_symlink()).filter_map(|path| as_a_run(&path)).collect_vec()[..] {
        [only] if entries(folder).all(|path| !is_output(name_of(&path)) || name_of(&path).starts_with("debug")) => {
            Ok(only.clone())
        }
        runs @ [_, .., last] => Err(Error::Line(format!(
            "{name} holds {} runs: name one, such as {}, or use `oomdoc triage {name}`",
            runs.len(),
            last.display()
        ))),
        _ => Err(Error::Line(format!(
            "{name} is a directory, and not one run's: name a log in it, or use `oomdoc triage {name}`"
        ))),
    }
}

fn as_a_run(folder: &Path) -> Option<PathBuf> {
    let is_marked = |folder: &Path| MARKS.iter().any(|mark| folder.join(mark).exists());
    let files = folder.join("files");
    if is_marked(folder)
        || last_state(folder).is_some()
        || (name_of(folder) == "files" && folder.join("output.log").is_file())
    {
        return Some(folder.to_owned());
    }
    (is_marked(&files) || files.join("output.log").is_file()).then_some(files)
}

/// The state at the end of training, or else at its latest checkpoint. A resumed run goes past an earlier end.
fn last_state(folder: &Path) -> Option<PathBuf> {
    let states = entries(folder).filter(|path| name_of(path).starts_with("checkpoint-")).chain([folder.to_owned()]);
    // Each holds all the history before it.
    states
        .map(|folder| folder.join(STATE))
        .filter_map(|path| Some((path.metadata().ok()?.len(), path)))
        .max()
        .map(|(_, path)| path)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES).map(|entry| entry.path()).sorted()
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Sacred keeps a traceback in `run.json`. Most text files beside a model are its vocabulary, and most pickles are data.
fn is_output(name: &str) -> bool {
    const WORDS: [&str; 9] = ["log", "logs", "logging", "logfile", "trainlog", "runlog", "cout", "stdout", "stderr"];
    let name = name.trim_end_matches(".gz");
    match name.rsplit_once('.') {
        Some((_, "log" | "out" | "err")) | Some(("run", "json")) => true,
        Some((stem, "txt")) => cut(stem).split(' ').any(|word| WORDS.contains(&word)),
        Some((stem, "pickle")) => stem.contains("snapshot"),
        _ => ["stdout", "stderr"].contains(&name),
    }
}
