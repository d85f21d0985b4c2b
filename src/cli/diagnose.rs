//! `oomdoc LOG...`: finds a job's parts, reads them, and delivers the report.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;

use super::args::{Common, DiagnoseArgs};
use super::edit::{self, ledger};
use super::error::{Error, say};
use super::inputs::{options, read_file, read_to_the_end, saved_at};
use super::output::{self, Stream};
use super::piped::PipedJob;
use super::progress::Progress;
use super::report_file::check_outputs;
use super::slurm::{self, SlurmJob};
use super::stdin::{Interruptible, Tee};
use super::{patch, run_folder, status};
use crate::project::{Disk, Files};
use crate::{Analyser, Options, ReadError, assemble};

const STDIN: &str = "<stdin>";

/// All that is known of a job before any log is read.
struct Parts {
    logs: Vec<PathBuf>,
    options: Options,
    slurm: Option<SlurmJob>,
    /// When its logs were last written, if they are files.
    saved: Option<SystemTime>,
    /// A job that is piped in started when we did.
    log_time: SystemTime,
}

pub fn diagnose(args: &DiagnoseArgs, common: &Common) -> Result<u8, Error> {
    let is_only_stdin = args.logs.is_empty() && args.slurm_job.is_none();
    let named = if is_only_stdin { &[PathBuf::from("-")][..] } else { &args.logs };
    let reads_stdin = named.iter().any(|path| path == Path::new("-"));
    let piped = reads_stdin.then(PipedJob::look_for).flatten();
    let Parts { logs, options, slurm, saved, log_time } =
        Parts::find(named, args, common).inspect_err(|_| keep_pipe_open(reads_stdin, args.tee))?;
    let (mut project, catalog) = (options.project.clone(), options.catalog.clone());
    project.iter().filter(|_| !common.no_project).for_each(edit::mention_unfinished);

    let mut analyser = Analyser::new(options);
    let mut pipe = None;
    let read = |path: &PathBuf| match path.to_str() {
        Some("-") => read_stdin(&mut analyser, args.tee, &mut pipe),
        _ => read_file(&mut analyser, path, args.tee),
    };
    let unread = logs.iter().map(read).filter_map(Result::err).inspect(|error| error.print(common.color)).count();
    if unread == logs.len() && slurm.is_none() {
        return Ok(status::COULD_NOT_WORK);
    }
    let (observed, remarks) = slurm.map(|job| (job.observed, job.notices)).unzip();
    if let Some(job) = observed.or_else(|| piped?.finish(&catalog)) {
        project = project.map(|disk| where_it_ran(disk, job.folder.as_deref(), common).with_log_time(Some(log_time)));
        analyser.set_project(project.clone());
        analyser.observe(job);
    }
    let (mut report, entry) = analyser.conclude(|job, sources, notices| {
        let report = assemble::report(job, sources, notices);
        let texts =
            sources.iter().filter(|source| source.is_log || source.account.is_some()).map(|log| log.document.text());
        // Hashing a log takes time, and most reports name no line to patch.
        let project = project.as_ref().filter(|_| patch::names_a_line(&report));
        (report, project.map(|disk| ledger::Entry::of(disk, (texts.collect_vec(), &common.set))))
    });
    entry.iter().for_each(|entry| patch::withhold_if_made(&mut report, entry));
    report.notices.extend(remarks.into_iter().flatten());
    if pipe.as_ref().is_some_and(Interruptible::was_cut_short) {
        report.notices.push("Interrupted: this covers what had been read.".into());
    }
    let stream = if args.tee { Stream::Stderr } else { Stream::Stdout };
    let apply =
        || patch::apply(&report, project.as_ref().zip(entry.as_ref()), args.permissions.most_effect(), saved.is_some());
    let read = project.as_ref().map(Disk::files_read).unwrap_or_default();
    let delivered = output::deliver(&report, common, Some(stream).filter(|_| !args.diff), &read)
        .and_then(|()| if args.diff { patch::print(&report, stream) } else { Ok(()) })
        .and_then(|()| if args.permissions.apply { apply() } else { Ok(()) });
    pipe.into_iter().for_each(Interruptible::hand_over);
    delivered?;
    Ok(if unread > 0 { status::COULD_NOT_WORK } else { status::of(&report, common.fail_on) })
}

impl Parts {
    fn find(named: &[PathBuf], args: &DiagnoseArgs, common: &Common) -> Result<Self, Error> {
        let mut options = options(common)?;
        let slurm = args.slurm_job.as_deref().map(slurm::look_up).transpose()?;
        let (mut logs, mut run) = (Vec::new(), None);
        for path in named.iter().chain(slurm.iter().flat_map(|job| &job.outputs)) {
            if path.is_dir() {
                let (folder, parts) = run_folder::parts(path)?;
                run.get_or_insert(folder);
                logs.extend(parts);
            } else {
                logs.push(path.clone());
            }
        }
        let logs = logs.into_iter().unique_by(|log| log.canonicalize().unwrap_or_else(|_| log.clone())).collect_vec();
        check_outputs(common, logs.iter().map(PathBuf::as_path))?;
        let saved = logs.iter().filter_map(|log| saved_at(log)).max();
        let log_time = saved.unwrap_or_else(SystemTime::now);
        let disk = match (options.project.take(), run, logs.first()) {
            (disk, Some(run), _) => Some(disk.unwrap_or_else(Disk::empty).with_run(&run)),
            (Some(disk), None, Some(log)) => Some(disk.with_log(log)),
            (disk, ..) => disk,
        };
        options.project = disk.map(|disk| disk.with_log_time(Some(log_time)));
        options.given.exit_code = args.exit_code.or(slurm.as_ref().and_then(|job| job.status));
        options.given.is_from_slurm = slurm.is_some();
        if let Some((name, text)) = slurm.as_ref().and_then(|job| script_beyond_the_project(job, &options, common)) {
            options = options.context(&name, &text);
        }
        Ok(Self { logs, options, slurm, saved, log_time })
    }
}

/// A job that runs outside this folder has its files where it runs.
fn where_it_ran(disk: Disk, folder: Option<&str>, common: &Common) -> Disk {
    let is_free = common.project.is_none() && !common.no_project;
    let elsewhere = folder.map(Path::new).filter(|folder| is_free && !folder.starts_with(disk.root()));
    elsewhere.map_or(disk.clone(), |folder| disk.in_folder(folder))
}

/// The script as it was submitted, unless the project has it unchanged.
fn script_beyond_the_project(job: &SlurmJob, options: &Options, common: &Common) -> Option<(String, String)> {
    let (path, text) = job.script.as_ref()?;
    let disk = options.project.clone().map(|disk| where_it_ran(disk, job.observed.folder.as_deref(), common));
    let is_in_project =
        |path: &PathBuf| disk.as_ref().is_some_and(|disk| disk.locate(&path.to_string_lossy()).is_some());
    let is_unchanged =
        |path: &PathBuf| std::fs::read_to_string(path).is_ok_and(|now| now.trim_end() == text.trim_end());
    let is_there = path.as_ref().is_some_and(|path| is_in_project(path) && is_unchanged(path));
    (!is_there).then(|| ("(the submitted script)".to_owned(), text.clone()))
}

/// Under `--tee` a job is writing to us, and a mistake in our options must not kill it with a closed pipe.
fn keep_pipe_open(reads_stdin: bool, tee: bool) {
    if reads_stdin && tee && !io::stdin().is_terminal() {
        say("the options have an error, which follows at the end; the input is only passed on");
        let _ = io::copy(&mut Tee { stream: io::stdin(), is_on: true }, &mut io::sink());
    }
}

fn read_stdin(analyser: &mut Analyser, tee: bool, pipe: &mut Option<Interruptible>) -> Result<(), Error> {
    let is_typed = io::stdin().is_terminal();
    if is_typed {
        say(if cfg!(windows) {
            "paste a log, then press Ctrl-Z and Enter"
        } else {
            "paste a log, then press Ctrl-D (or see `oomdoc --help`)"
        });
    }
    let fail = |error: ReadError| Error::reading(Path::new("standard input"), &error);
    let stream = pipe.insert(Interruptible::new(tee).map_err(|error| fail(error.into()))?);
    read_to_the_end(analyser, STDIN, Progress::of_bytes(None, !tee && !is_typed).track(stream), true).map_err(fail)
}
