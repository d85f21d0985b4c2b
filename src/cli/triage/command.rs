//! `oomdoc triage`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use super::discover::{Discovery, discover};
use super::reports::Reports;
use super::summary::Summary;
use super::{diagnose_all, page};
use crate::cli::args::{Common, TRIAGE_FORMATS};
use crate::cli::error::{Error, say};
use crate::cli::inputs::{files_read, options};
use crate::cli::output::{self, Stream};
use crate::cli::progress::Progress;
use crate::cli::report_file::{ReportFile, check_outputs};
use crate::cli::status;
use crate::render::{Format, Setup, json};
use crate::report::Report;
use crate::secrets::mask;

const MAX_NOTICES: usize = 20;

pub fn triage(paths: &[PathBuf], common: &Common) -> Result<u8, Error> {
    let formats: Vec<_> = common.output.iter().map(|(format, _)| *format).chain([common.format]).collect();
    if !formats.iter().all(|format| TRIAGE_FORMATS.contains(format)) {
        return Err(Error::Line("triage writes text, markdown, html or json".into()));
    }
    let options = options(common)?;
    let Discovery { jobs, mut problems } = discover(paths);
    check_outputs(common, jobs.iter().flat_map(|job| &job.logs).map(|log| log.path.as_path()))?;
    let mut files = common
        .output
        .iter()
        .map(|(format, path)| Ok((*format, ReportFile::create(path)?)))
        .collect::<Result<Vec<_>, Error>>()?;

    let mut summary = Summary::default();
    let mut reports = Reports::default();
    let mut worst = status::NO_FAILURE;
    let mut written = Ok(());
    let mut notices = Vec::new();
    let progress = Progress::of_jobs(jobs.len(), common.format != Format::Json || !io::stdout().is_terminal());
    diagnose_all(
        &jobs,
        &options,
        || progress.advance(1),
        |mut diagnosed| {
            problems.append(&mut diagnosed.problems);
            let Some(report) = diagnosed.report else { return };
            worst = status::combine(worst, status::of(&report, common.fail_on));
            let groups = summary.group_count();
            summary.add(&report);
            if formats.contains(&Format::Html) {
                reports.add(&report, summary.group_count() > groups);
            }
            let job = report.job.as_deref().unwrap_or_default();
            notices.extend(
                report
                    .notices
                    .iter()
                    .map(|notice| format!("{job}: {notice}"))
                    .take(MAX_NOTICES.saturating_sub(notices.len())),
            );
            if written.is_ok() {
                written = write_line(&report, common.format, &mut files);
            }
        },
    );
    drop(progress);
    written?;
    summary.unread = problems.iter().map(|problem| mask(problem)).collect();
    let table = |format, setup: Setup<'_>| match format {
        Format::Markdown => summary.markdown(),
        Format::Html => page::render(&summary, &reports),
        Format::Text => summary.text(setup),
        _ => String::new(),
    };
    output::print(&table(common.format, Stream::Stdout.setup(common.color)))?;
    for (format, mut file) in files {
        file.write(&table(format, Setup::PLAIN))?;
        file.finish(&files_read(&options))?;
    }
    // JSON holds each job's notices itself.
    notices.extend((notices.len() == MAX_NOTICES).then(|| "any further notices are in --format json".to_owned()));
    notices.iter().filter(|_| common.format != Format::Json).chain(&problems).for_each(|line| say(line));
    Ok(status::combine(worst, if problems.is_empty() { status::NO_FAILURE } else { status::COULD_NOT_WORK }))
}

/// JSON Lines are written as they come, so that they need not be held.
fn write_line(report: &Report, format: Format, files: &mut [(Format, ReportFile)]) -> Result<(), Error> {
    if format == Format::Json {
        output::print(&json::line(report))?;
    }
    files
        .iter_mut()
        .filter(|(format, _)| *format == Format::Json)
        .try_for_each(|(_, file)| file.write(&json::line(report)))
}
