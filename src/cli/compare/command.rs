//! `oomdoc compare`: reads two runs, as logs or as stored reports.

use std::path::Path;

use super::Run;
use crate::cli::args::Common;
use crate::cli::error::Error;
use crate::cli::inputs::{options, read_file, read_text};
use crate::cli::output::{self, Stream};
use crate::cli::report_file::check_outputs;
use crate::cli::{run_folder, status};
use crate::report::{Cause, Fix, Report};
use crate::{Analyser, Options};

pub fn compare(paths: [&Path; 2], common: &Common) -> Result<u8, Error> {
    check_outputs(common, paths.into_iter())?;
    // The files can be those of only one of the two runs.
    let options = Options { project: None, ..options(common)? };
    let load = |path: &Path| -> Result<Run, Error> {
        let name = path.to_string_lossy().into_owned();
        // A pipe can be read only once, and a report does not come through one.
        let text = path
            .is_file()
            .then(|| read_text(path).ok())
            .flatten()
            .filter(|text| text.trim_start().starts_with('{') && text.contains("\"schema_version\""));
        let report: Report = match text {
            Some(text) => stored_report(&text)
                .map_err(|error| Error::Line(format!("{name} is not one oomdoc report: {error}")))?,
            None => {
                let mut analyser = Analyser::new(options.clone());
                let parts = if path.is_dir() { run_folder::parts(path)?.1 } else { vec![path.to_owned()] };
                parts.iter().try_for_each(|part| read_file(&mut analyser, part, false))?;
                analyser.finish()
            }
        };
        Ok(Run { name, report })
    };
    let report = super::compare(&[load(paths[0])?, load(paths[1])?], options.given);
    output::deliver(&report, common, Some(Stream::Stdout), &[])?;
    Ok(status::of(&report, common.fail_on))
}

/// A later release may know more causes, and more kinds of fix. A comparison needs only the figures, so those are
/// passed over.
fn stored_report(text: &str) -> serde_json::Result<Report> {
    use serde_json::Value;
    let is_known = |cause: &Value| cause.is_null() || serde_json::from_value::<Cause>(cause.clone()).is_ok();
    let mut report: Value = serde_json::from_str(text)?;
    if let Some(Value::Array(findings)) = report.get_mut("findings") {
        findings.retain(|finding| is_known(&finding["cause"]));
        for finding in findings {
            if let Some(Value::Array(causes)) = finding.get_mut("alternatives") {
                causes.retain(is_known);
            }
            if let Some(Value::Array(fixes)) = finding.get_mut("fixes") {
                fixes.retain(|fix| serde_json::from_value::<Fix>(fix.clone()).is_ok());
            }
        }
    }
    let attempts = report.get_mut("attempts").and_then(Value::as_array_mut).into_iter().flatten();
    attempts
        .filter_map(|attempt| attempt.get_mut("cause"))
        .filter(|cause| !is_known(cause))
        .for_each(|cause| *cause = Value::Null);
    serde_json::from_value(report)
}
