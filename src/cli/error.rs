//! oomdoc's own errors: what is wrong, and what to do.

use std::io::{self, Write};
use std::path::Path;

use clap::ColorChoice;
use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource};

use crate::secrets::mask;
use crate::{CatalogError, ReadError};

pub enum Error {
    Line(String),
    Catalog { name: String, toml: String, error: CatalogError },
}

impl Error {
    pub fn reading(path: &Path, error: &ReadError) -> Self {
        let name = path.display();
        let advice = match error {
            ReadError::Io(_) if path.is_dir() => {
                return Self::Line(format!("{name} is a directory: name a log in it, or use `oomdoc triage {name}`"));
            }
            ReadError::Io(cause) if cause.kind() == io::ErrorKind::NotFound => {
                return Self::Line(format!("{name} does not exist: check the path"));
            }
            ReadError::Zip => format!(": use `oomdoc triage {name}`"),
            ReadError::Binary => ": pass the text that the job printed".to_owned(),
            ReadError::Io(_) => String::new(),
        };
        Self::Line(format!("cannot read {name}: {error}{advice}"))
    }

    pub fn print(&self, color: ColorChoice) {
        match self {
            Self::Line(text) => say(text),
            Self::Catalog { name, toml, error } => {
                const MAX_LINE: usize = 400;
                let line = toml.lines().nth(error.line() - 1).unwrap_or_default();
                if line.len() > MAX_LINE || toml.contains(|letter: char| letter.is_control() && !letter.is_whitespace())
                {
                    return say(&format!("{name}: {error}"));
                }
                // A whole table is pointed at by its first line.
                let start = error.range().start;
                let length = toml.get(error.range()).and_then(|text| text.lines().next()).map_or(0, str::len);
                let label = LabeledSpan::at(start..start + length, error.message());
                let diagnostic =
                    MietteDiagnostic::new(format!("{} is not a valid catalog", mask(name))).with_label(label);
                let report =
                    miette::Report::new(diagnostic).with_source_code(NamedSource::new(mask(name), toml.clone()));
                let theme = if super::output::wants_color(color, &io::stderr()) {
                    GraphicalTheme::unicode()
                } else {
                    GraphicalTheme::unicode_nocolor()
                };
                let mut text = String::new();
                let _ = GraphicalReportHandler::new_themed(theme).render_report(&mut text, report.as_ref());
                let _ = io::stderr().write_all(text.as_bytes());
            }
        }
    }
}

/// One line on stderr. If that is closed, there is nowhere left to say so.
pub fn say(text: &str) {
    let _ = io::stderr().write_all(crate::render::defuse::plain(&format!("oomdoc: {}\n", mask(text))).as_bytes());
}
