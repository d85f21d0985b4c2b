//! Clean lines to facts, with one module for each producer of messages. Knows nothing of causes.
//!
//! Parsing cannot fail: text that is cut short or unknown gives fewer facts.

mod deaths;
mod dialect;
mod ending;
mod environment;
mod figure;
mod host;
mod idle;
mod julia;
mod libraries;
pub mod literals;
mod numeric;
mod nvidia_smi;
mod passage;
mod phrases;
mod probe;
mod prose;
mod pytorch;
mod quoted;
mod schedulers;
mod serving;
mod settings;
mod stems;
mod suggestions;
mod trace;
mod unknown;
mod xla;

pub use figure::read_size;
pub use nvidia_smi::devices_from_query;
pub use settings::{is_a_picture_size, is_memory_variable, is_variable, settings_of_command};
pub use stems::STEMS;

use crate::clean::Document;
use crate::facts::{Facts, Located, starts_word};
use dialect::Dialect;
use passage::Passage;

/// Every producer's dialects. Those that only fill in when nothing else matched come last.
const DIALECTS: &[&[Dialect]] = &[
    pytorch::DIALECTS,
    xla::errors::DIALECTS,
    xla::pool::DIALECTS,
    xla::dump::DIALECTS,
    xla::files::DIALECTS,
    julia::DIALECTS,
    serving::DIALECTS,
    libraries::DIALECTS,
    schedulers::DIALECTS,
    host::DIALECTS,
    numeric::DIALECTS,
    idle::DIALECTS,
    nvidia_smi::DIALECTS,
    environment::DIALECTS,
    deaths::DIALECTS,
    unknown::DIALECTS,
];

/// Reads a log. `markers` are words whose presence the caller wants to know of.
pub fn log(document: &Document, markers: &[&str], facts: &mut Facts) {
    let code = trace::read(document, facts).with_foreign(probe::read(document, facts));
    settings::read(document, &code, facts);
    dialect::run(DIALECTS, document, &code, facts);
    phrases::read(document, &code, facts);
    unknown::read_exceptions(document, facts);
    ending::read(document, &code, facts);
    quoted::forget(document, facts);
    trace::read_loose_code(document, facts);
    suggestions::read(document, facts);
    facts.ends.extend(document.lines().rfind(|line| !line.text.is_empty()).map(|line| document.span(line.range())));
    read_markers(document, markers, facts);
}

/// Reads a config, a script or a notebook's sources: text that gives settings and holds no failure.
pub fn context(document: &Document, markers: &[&str], facts: &mut Facts) {
    let mut found = Facts::default();
    let no_code = trace::Code::default();
    settings::read(document, &no_code, &mut found);
    dialect::run(&[nvidia_smi::DIALECTS, environment::DIALECTS], document, &no_code, &mut found);
    facts.settings.append(&mut found.settings);
    facts.commands.append(&mut found.commands);
    facts.devices.append(&mut found.devices);
    facts.versions.append(&mut found.versions);
    read_markers(document, markers, facts);
}

fn read_markers(document: &Document, markers: &[&str], facts: &mut Facts) {
    const TRIED_AT_EACH_END: usize = 4;
    let found = literals::find_all(document.flat(), markers, TRIED_AT_EACH_END);
    for (index, start) in found.into_iter().filter(|(_, start)| starts_word(document.flat(), *start)) {
        let span = document.span(start..start + markers[index].len());
        facts.markers.push(Located::new(markers[index].to_owned(), span));
    }
    for marker in markers.iter().filter(|marker| document.prefixes().contains(**marker)) {
        facts.markers.push(Located::new((*marker).to_owned(), document.span(0..0)));
    }
}

#[cfg(test)]
mod tests;
