//! `oomdoc fit`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::args::{Common, FailOn, FitArgs};
use super::edit::ledger::Entry;
use super::error::Error;
use super::machine::Surroundings;
use super::output::{self, Stream};
use super::report_file::check_outputs;
use super::{inputs, patch, status};
use crate::Analyser;
use crate::analyser::observed::Observed;
use crate::facts::Command;
use crate::report::Verdict;

pub fn fit(args: &FitArgs, common: &Common) -> Result<u8, Error> {
    check_outputs(common, std::iter::empty())?;
    let mut options = inputs::options(common)?;
    if let Some(name) = &args.device {
        options = options.device(name).map_err(|why| Error::Line(format!("{why}; or pass --device-memory")))?;
    }
    if let Some(count) = args.devices {
        options = options.devices(count);
    }
    if !args.command.is_empty() {
        options = options.command(&typed(&args.command));
    }
    options.project = options.project.map(|disk| disk.with_log_time(Some(SystemTime::now())));
    let (project, command) = (options.project.clone(), options.command.clone());
    let devices = if options.given.device_memory.is_none() { Surroundings::read().devices } else { Vec::new() };
    let versions = command.as_ref().filter(|_| project.is_some()).map(installed).unwrap_or_default();

    let mut analyser = Analyser::new(options);
    analyser.observe(Observed { devices, versions, ..Observed::default() });
    let report = analyser.fit_unmasked().map_err(|why| Error::Line(format!("cannot tell: {why}")))?;
    let read = project.as_ref().map(|disk| disk.files_read()).unwrap_or_default();
    output::deliver(&report, common, Some(Stream::Stdout).filter(|_| !args.diff), &read)?;
    if args.diff {
        patch::print(&report, Stream::Stdout)?;
    }
    if args.permissions.apply && !report.findings.is_empty() {
        let entry = project.as_ref().map(|disk| Entry::of(disk, (Vec::<&str>::new(), &common.set)));
        patch::apply(&report, project.as_ref().zip(entry.as_ref()), args.permissions.most_effect(), true)?;
    }
    let is_tight = report.fit.as_ref().is_some_and(|fit| fit.verdict == Verdict::Tight);
    Ok(if is_tight && common.fail_on == FailOn::Warning {
        status::DIAGNOSED
    } else {
        status::of(&report, common.fail_on)
    })
}

/// A command in one pair of quotes is a line already.
fn typed(words: &[String]) -> String {
    match words {
        [line] => line.clone(),
        _ => shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default(),
    }
}

/// The versions of the libraries whose defaults have changed, in the environment that the command would run in.
fn installed(command: &Command) -> Vec<(String, String)> {
    const PACKAGES: [&str; 3] = ["transformers", "trl", "vllm"];
    let is_a_program = |word: &&String| !command.is_wrapper() && !word.is_empty();
    let on_path = |word: &String| match word.contains(['/', '\\']) {
        true => Some(PathBuf::from(word)),
        false => which::which(word).ok(),
    };
    let program = command.argv.first().filter(is_a_program).and_then(on_path);
    let Some(folder) = program.as_deref().and_then(Path::parent) else { return Vec::new() };
    // On Windows only a virtual environment has its `python.exe` in a folder below its root.
    let root = folder.parent().filter(|_| !folder.join("Lib/site-packages").is_dir()).unwrap_or(folder);
    let list = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let sites = list(&root.join("lib")).chain([root.join("Lib")]).map(|folder| folder.join("site-packages"));
    let version = |path: PathBuf| {
        let (name, version) = path.file_name()?.to_str()?.strip_suffix(".dist-info")?.split_once('-')?;
        PACKAGES.contains(&name).then(|| (name.to_owned(), version.to_owned()))
    };
    sites.flat_map(|site| list(&site).collect::<Vec<_>>()).filter_map(version).collect()
}
