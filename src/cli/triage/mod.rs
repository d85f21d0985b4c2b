//! Many jobs at once: finding their logs, diagnosing them on all cores, and grouping the failures.

pub mod command;
mod discover;
mod file_names;
mod group;
mod own_output;
mod page;
mod reports;
mod summary;

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;

use super::inputs::saved_at;
use crate::project::Disk;
use crate::report::Report;
use crate::secrets::masked;
use crate::{Analyser, Options, ReadError};
use discover::Job;

/// Reports are held this many at a time, so that they come out in order and memory stays flat.
const BATCH: usize = 512;

/// What came of one job.
#[derive(Default)]
pub struct Diagnosed {
    /// `None` if none of its files is a log.
    pub report: Option<Report>,
    pub problems: Vec<String>,
}

/// Calls `take` with each job's result, in the order of `jobs`. `tick` is called as each is done.
pub fn diagnose_all(jobs: &[Job], options: &Options, tick: impl Fn() + Sync, mut take: impl FnMut(Diagnosed)) {
    let anywhere = options.project.clone().map(Disk::remembering);
    let mut done = Vec::new();
    for batch in jobs.chunks(BATCH) {
        let earlier = std::mem::take(&mut done);
        // The last batch is written while this one is diagnosed.
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| done = diagnose_batch(batch, anywhere.as_ref(), options, &tick));
            earlier.into_iter().for_each(&mut take);
        });
    }
    done.into_iter().for_each(take);
}

fn diagnose_batch(
    jobs: &[Job],
    anywhere: Option<&Disk>,
    options: &Options,
    tick: &(impl Fn() + Sync),
) -> Vec<Diagnosed> {
    // Jobs come from anywhere, so only what lies beside a log is taken for its own.
    let folders = jobs.iter().filter_map(Job::folder).unique();
    let disks: HashMap<_, _> =
        folders.filter_map(|folder| Some((folder, anywhere?.in_folder(&Path::new(".").join(folder))))).collect();
    let disk_of = |job: &Job| disks.get(job.folder()?).cloned();
    jobs.par_iter().map(|job| diagnose(job, disk_of(job), options)).inspect(|_| tick()).collect()
}

fn diagnose(job: &Job, disk: Option<Disk>, options: &Options) -> Diagnosed {
    let project = disk.map(|disk| disk.with_log_time(job.logs.iter().filter_map(|log| saved_at(&log.path)).max()));
    let mut analyser = Analyser::new(Options { project, ..options.clone() });
    let mut diagnosed = Diagnosed::default();
    let mut has_log = false;
    for log in &job.logs {
        let read = File::open(&log.path).map_err(ReadError::from).and_then(|file| match log.zip_index {
            Some(index) => read_entry(&mut analyser, &log.name, file, index),
            None => analyser.read(&log.name, file),
        });
        match read {
            Ok(()) => has_log = true,
            // Checkpoints lie among logs, and PyTorch's are zip files.
            Err(ReadError::Binary | ReadError::Snapshot(_) | ReadError::Zip) if !file_names::says_log(&log.name) => {}
            Err(error) => diagnosed.problems.push(format!("cannot read {}: {error}", log.name)),
        }
    }
    diagnosed.report = has_log.then(|| masked(&Report { job: Some(job.name.clone()), ..analyser.finish_unmasked() }));
    diagnosed
}

fn read_entry(analyser: &mut Analyser, name: &str, file: File, index: usize) -> Result<(), ReadError> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(std::io::Error::from)?;
    let entry = archive.by_index(index).map_err(std::io::Error::from)?;
    analyser.read(name, entry)
}
