//! What the web page shows. It is no part of the library's API.

mod conflicts;
mod controls;
mod fields;
mod log;
mod wording;

use std::io::Read;

use maud::html;
use serde::Serialize;

use self::conflicts::Conflict;
use self::controls::Controls;
use crate::render::html::{Asking, body_asking};
use crate::render::{json, markdown};
use crate::report::Report;
use crate::{Analyser, ReadError, assemble, secrets};

#[derive(Serialize, Default)]
struct View {
    /// HTML, as `log` is.
    report: String,
    log: String,
    conflicts: Vec<Conflict>,
    /// In the page's words. It is empty, as `json` is, while a planned job cannot be told.
    markdown: String,
    /// The command's own.
    json: String,
}

/// A `View` as JSON, or else what is wrong with a field or a file. `fields` is a JSON object.
pub fn diagnose<R: Read + Send>(logs: Vec<(String, R)>, fields: &str) -> Result<String, String> {
    let mut analyser = Analyser::new(fields::options(fields)?);
    for (name, stream) in logs {
        analyser.read(&name, stream).map_err(|error| match error {
            ReadError::Binary => format!(
                "{name} is a binary file. Give the text that the job printed. UTF-16 needs its byte-order mark."
            ),
            ReadError::Zip => format!("{name} is a zip archive. Unpack it, and give one job's logs."),
            error => format!("{name} cannot be read: {error}."),
        })?;
    }
    let view = analyser.conclude(|job, sources, notices| {
        let unmasked = assemble::report(job, sources, notices);
        let log = log::marked(sources, job.facts, &unmasked).into_string();
        View::of(secrets::masked(&unmasked), log, conflicts::find(job, sources))
    });
    Ok(json::pretty(&view))
}

/// A `View` of a job that has not run, with no log. It asks for whatever is still missing.
pub fn fit(fields: &str) -> Result<String, String> {
    let view = match crate::fit(fields::options(fields)?) {
        Ok(report) => View::of(report, String::new(), Vec::new()),
        Err(why) => {
            let (mut why, mut controls) = (why.to_string(), Controls::default());
            wording::sentence(&mut why, &mut controls);
            let report =
                html! { section { h2 { "It cannot be told yet" } p.why { (why) "." } (controls.after(&why)) } };
            View { report: report.into_string(), ..View::default() }
        }
    };
    Ok(json::pretty(&view))
}

impl View {
    fn of(mut report: Report, log: String, conflicts: Vec<Conflict>) -> Self {
        let json = json::pretty(&report);
        let mut controls = wording::report(&mut report);
        let shown = body_asking(&report, &mut controls).into_string();
        // A copy has no controls, and must carry its doubts with it.
        for question in report.findings.iter_mut().filter_map(|finding| finding.question.as_mut()) {
            question.option.clear();
        }
        report.notices.extend(conflicts.iter().map(|conflict| conflict.text.clone()));
        Self { report: shown, log, conflicts, markdown: markdown::render(&report), json }
    }
}
