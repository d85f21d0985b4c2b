//! `oomdoc run`: from its arguments to its report and status.

use std::path::Path;

use super::system::{Input, Signals};
use super::{Finished, Plan};
use crate::Options;
use crate::cli::args::{Common, RunArgs};
use crate::cli::edit::{self, Journal};
use crate::cli::error::{Error, say};
use crate::cli::inputs::{files_read, options};
use crate::cli::output::{self, Stream};
use crate::cli::report_file::check_outputs;
use crate::facts::Command;
use crate::project::Files;
use crate::render::Format;

pub fn run(args: &RunArgs, common: &Common) -> Result<u8, Error> {
    let input = (args.retry > 0).then(Input::mark);
    // The job's own script and config are inputs too.
    let values = args.command.iter().filter_map(|word| Some(Path::new(word.to_str()?.rsplit_once('=')?.1)));
    check_outputs(common, args.command.iter().map(Path::new).chain(values))?;
    let options = options_for(args, common)?;
    if let Some(project) = &options.project {
        match args.permissions.apply.then(|| Journal::recover(project)).flatten() {
            Some(said) => say(&format!("the edits of a retry that was killed are undone: {said}")),
            None => edit::mention_unfinished(project),
        }
    }
    let signals = Signals::forward(&args.command);
    let plan = Plan {
        command: &args.command,
        retries: args.retry,
        most_effect: args.permissions.most_effect(),
        may_edit: args.permissions.apply,
        stops_on_nan: args.stop_on_nan,
        options: &options,
        input,
        signals: &signals,
    };
    let Finished { report, exit_status, ends_mid_line } = super::run(&plan);
    let is_uneventful = exit_status == 0 && report.attempts.len() == 1;
    let is_brief = is_uneventful && common.format == Format::Text;
    super::end_line(ends_mid_line && !(is_brief && report.findings.is_empty()));
    if let (true, Some(finding)) = (is_brief, report.findings.first()) {
        say(&format!("{}: {} (`oomdoc explain {}`)", finding.severity, finding.summary, finding.cause));
    }
    // The job's status is what the caller needs, so a report that cannot be written does not replace it.
    let stream = Some(Stream::Stderr).filter(|_| !is_brief);
    if let Err(error) = output::deliver(&report, common, stream, &files_read(&options)) {
        error.print(common.color);
    }
    signals.finish();
    // A status on Windows has 32 bits, which `ExitCode` cannot carry.
    Ok(u8::try_from(exit_status).unwrap_or_else(|_| std::process::exit(exit_status)))
}

fn options_for(args: &RunArgs, common: &Common) -> Result<Options, Error> {
    let mut options = options(common)?;
    // A script that the user names is the job's, wherever it lies.
    let script =
        args.command.iter().map(Path::new).find(|word| word.to_str().is_some_and(Command::is_script) && word.is_file());
    let is_outside =
        |script: &&Path| options.project.as_ref().is_some_and(|disk| disk.locate(&script.to_string_lossy()).is_none());
    if let Some(folder) = script.filter(is_outside).and_then(Path::parent).filter(|_| common.project.is_none()) {
        options = options.project(folder);
    }
    (options.given.is_inspected, options.given.is_watched) = (args.inspect, true);
    Ok(options)
}
