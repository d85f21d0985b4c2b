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
mod memory_summary;
mod metrics;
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
mod unknown_nan;
mod xla;

pub use figure::read_size;
#[cfg(feature = "cli")]
pub use nvidia_smi::devices_from_query;
#[cfg(feature = "project")]
pub use settings::bare_model;
pub use settings::{claims_of_command, command_of_line, is_a_picture_size, is_memory_variable, is_variable};
pub use stems::STEMS;

use std::sync::LazyLock;

use crate::catalog::Vocabulary;
use crate::clean::Document;
use crate::facts::{Claim, Facts, Located, Span, Style, starts_word};
use dialect::{Dialect, Dialects};
use passage::Passage;

/// Every producer's dialects. Those that only fill in when nothing else matched come last.
const DIALECTS: &[&[Dialect]] = &[
    pytorch::DIALECTS,
    memory_summary::DIALECTS,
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
    unknown_nan::DIALECTS,
];

static ALL: LazyLock<Dialects> = LazyLock::new(|| Dialects::new(DIALECTS));

/// Reads a log.
pub fn log(document: &Document, vocabulary: &Vocabulary, facts: &mut Facts) {
    if metrics::is_trainer_state(document) {
        return metrics::trainer_state(document, facts);
    }
    metrics::table(document, facts);
    let code = trace::read(document, facts).with_foreign(probe::read(document, facts));
    let free_text = settings::read(document, &code, vocabulary, facts);
    ALL.read(document, &code, facts);
    phrases::read(document, &code, facts);
    unknown_nan::read_exceptions(document, facts);
    ending::read(document, &code, facts);
    quoted::forget(document, facts);
    trace::read_loose_code(document, facts);
    suggestions::read(document, facts);
    facts.ends.extend(document.lines().rfind(|line| !line.text.is_empty()).map(|line| document.span(line.range())));
    read_markers(document, vocabulary, facts);
    forget_words_in(&free_text, facts);
}

/// Reads only a log's figures: its readings, its progress and its settings.
#[cfg(feature = "cli")]
pub fn figures(document: &Document, facts: &mut Facts) {
    static BUILT_IN: LazyLock<crate::catalog::Catalog> = LazyLock::new(Default::default);
    settings::read(document, &trace::Code::default(), BUILT_IN.vocabulary(), facts);
}

/// Whether a text is what `nvidia-smi` prints.
pub fn lists_devices(document: &Document) -> bool {
    let mut found = Facts::default();
    Dialects::new(&[nvidia_smi::DIALECTS]).read(document, &trace::Code::default(), &mut found);
    let is_short_list = document.text().lines().all(|line| line.starts_with("GPU "));
    !found.devices.is_empty() || is_short_list
}

/// Reads a notebook's cells for the commands and variables in them. Their Python is parsed elsewhere.
pub fn cells(document: &Document, vocabulary: &Vocabulary, facts: &mut Facts) {
    let mut found = Facts::default();
    settings::read(document, &trace::Code::default(), vocabulary, &mut found);
    let is_typed = |claim: &Claim| matches!(claim.style, Style::Flag | Style::Override | Style::Item | Style::Env);
    facts.claims.extend(found.claims.into_iter().filter(is_typed));
    facts.commands.append(&mut found.commands);
    surroundings(document, vocabulary, facts);
}

/// Reads text that is no log for the devices, versions and programs that it names.
pub fn surroundings(document: &Document, vocabulary: &Vocabulary, facts: &mut Facts) {
    let mut found = Facts::default();
    Dialects::new(&[nvidia_smi::DIALECTS, environment::DIALECTS]).read(document, &trace::Code::default(), &mut found);
    facts.devices.append(&mut found.devices);
    facts.versions.append(&mut found.versions);
    read_markers(document, vocabulary, facts);
}

/// A run can be named anything, so a word in its name shows nothing.
fn forget_words_in(free_text: &[Span], facts: &mut Facts) {
    let is_free = |span: Span| {
        let before = &free_text[..free_text.partition_point(|free| free.start <= span.start)];
        before.last().is_some_and(|free| free.source == span.source && span.end <= free.end)
    };
    facts.markers.retain(|marker| !is_free(marker.span));
    facts.signs.retain(|sign| !is_free(sign.span));
    facts.banners.retain(|banner| !is_free(banner.span));
}

fn read_markers(document: &Document, vocabulary: &Vocabulary, facts: &mut Facts) {
    const TRIED_AT_EACH_END: usize = 4;
    let found = vocabulary.markers.find(document.flat(), |_| TRIED_AT_EACH_END);
    for (index, start) in found.into_iter().filter(|(_, start)| starts_word(document.flat(), *start)) {
        let marker = vocabulary.markers.text(index);
        facts.markers.push(Located::new(marker.to_owned(), document.span(start..start + marker.len())));
    }
    for marker in vocabulary.markers_in(document.prefixes()) {
        facts.markers.push(Located::new(marker.to_owned(), document.span(0..0)));
    }
}

#[cfg(test)]
mod tests;
