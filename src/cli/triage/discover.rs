//! Finds the logs under some paths.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::file_names::{is_log_name, job_name};
use super::own_output::OwnOutput;

pub struct Job {
    pub name: String,
    pub logs: Vec<Log>,
}

impl Job {
    /// `None` for one in a zip archive.
    pub fn folder(&self) -> Option<&Path> {
        self.logs.first().filter(|log| log.zip_index.is_none())?.path.parent()
    }
}

pub struct Log {
    pub name: String,
    pub path: PathBuf,
    /// Its place in the zip archive at `path`.
    pub zip_index: Option<usize>,
    is_plain_file: bool,
}

#[derive(Default)]
pub struct Discovery {
    /// In the order of their names.
    pub jobs: Vec<Job>,
    pub problems: Vec<String>,
}

pub fn discover(paths: &[PathBuf]) -> Discovery {
    let (mut found, mut problems) = (Vec::new(), Vec::new());
    for root in paths {
        let walk = WalkDir::new(root)
            .follow_links(true)
            .sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()))
            .into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !entry.is_hidden()) {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    problems.push(describe(&error));
                    continue;
                }
            };
            let name = entry.path().to_string_lossy().replace('\\', "/");
            let is_named = entry.depth() == 0 && !entry.file_type().is_dir();
            let logs = if entry.file_type().is_file() && name.ends_with(".zip") {
                zip_entries(entry.path(), &name).unwrap_or_else(|error| {
                    problems.push(format!("cannot read {name}: {error}"));
                    Vec::new()
                })
            } else if is_named || (entry.file_type().is_file() && is_log_name(&name)) {
                let is_plain_file = entry.file_type().is_file();
                vec![(job_name(&name), Log { name, path: entry.into_path(), zip_index: None, is_plain_file })]
            } else {
                continue;
            };
            found.extend(logs);
        }
    }
    let own_output = OwnOutput::new();
    // A pipe that was named cannot be read twice.
    let is_ours = |log: &Log| log.is_plain_file && own_output.holds(&log.path);
    let found: Vec<_> = found.into_par_iter().filter(|(_, log)| !is_ours(log)).collect();
    let mut by_job: BTreeMap<String, Vec<Log>> = BTreeMap::new();
    for (job, log) in found.into_iter().unique_by(|(_, log)| log.name.clone()) {
        by_job.entry(job).or_default().push(log);
    }
    // A job with one file goes by that file's name, which can be opened.
    let job = |(name, logs): (String, Vec<Log>)| Job {
        name: if let [only] = &logs[..] { only.name.clone() } else { name },
        logs,
    };
    Discovery { jobs: by_job.into_iter().map(job).collect(), problems }
}

fn describe(error: &walkdir::Error) -> String {
    let path = error.path().unwrap_or(Path::new("")).display();
    match error.io_error().filter(|_| error.loop_ancestor().is_none()) {
        Some(cause) => format!("cannot read {path}: {cause}"),
        None => format!("cannot follow {path}: it links to a folder that holds it"),
    }
}

/// GitHub's zip of a run has `0_job.txt` and, with the same text again, `job/1_step.txt`. Either may be missing.
fn zip_entries(path: &Path, zip_name: &str) -> zip::result::ZipResult<Vec<(String, Log)>> {
    let mut archive = zip::ZipArchive::new(BufReader::new(File::open(path)?))?;
    let mut entries = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        if entry.is_file() && is_log_name(&name) {
            entries.push((name, index));
        }
    }
    let step_number = |name: &str| numbered(name.rsplit('/').next().unwrap_or(name)).map(|(number, _)| number);
    entries.sort_by_key(|(name, _)| (step_number(name), name.clone()));
    let whole_jobs: Vec<&str> = entries
        .iter()
        .filter(|(name, _)| !name.contains('/'))
        .filter_map(|(name, _)| Some(numbered(name)?.1))
        .collect();
    let logs = entries.iter().filter_map(|(name, index)| {
        let job = match name.split_once('/') {
            Some((job, _)) if whole_jobs.contains(&job) => return None,
            Some((job, step)) if numbered(step).is_some() || step == "system.txt" => format!("{zip_name}/{job}"),
            _ => job_name(&format!("{zip_name}/{name}")),
        };
        let name = format!("{zip_name}/{name}");
        Some((job, Log { name, path: path.to_owned(), zip_index: Some(*index), is_plain_file: false }))
    });
    Ok(logs.collect())
}

/// `3_build.txt` is number 3, `build`.
fn numbered(file_name: &str) -> Option<(i64, &str)> {
    let (number, title) = file_name.strip_suffix(".txt")?.split_once('_')?;
    Some((number.parse().ok()?, title))
}
