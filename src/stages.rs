//! Each stage of the pipeline alone, for the benchmarks, the fuzzer and the signals' records. It is no part of the library's API.

use std::io;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use itertools::Itertools;

use crate::clean::Document;
use crate::facts::Facts;
use crate::render::{Format, Setup};
use crate::report::Report;
use crate::rules::record;
use crate::scan::{Kept, Scanner};
use crate::{Analyser, Options, input, parse};

pub struct Cleaned(Document);

/// Undoes compression and encoding, and counts the bytes.
pub fn decode(raw: &[u8]) -> io::Result<u64> {
    match input::open(Box::new(raw))? {
        input::Content::Text(mut text) => io::copy(&mut text, &mut io::sink()),
        _ => Ok(0),
    }
}

/// Counts the bytes that are kept.
pub fn scan(log: &[u8]) -> io::Result<u64> {
    let (kept, outcome) = Scanner::read(&parse::STEMS, log);
    outcome.map(|()| kept.kept_bytes())
}

pub fn stems() -> Vec<&'static str> {
    (parse::STEMS.literals)()
}

/// Counts the matches of `stems`, as the scan finds them.
pub fn find_stems(text: &str) -> usize {
    let mut count = 0;
    parse::STEMS.for_each_match(text.as_bytes(), |_, _, _| count += 1);
    count
}

/// Counts the matches, as the parsers find them.
pub fn find_literals(text: &str, literals: &[&'static str]) -> usize {
    crate::literals::Literals::new(literals.iter().copied()).find(text, |_| usize::MAX).len()
}

pub fn clean(log: Vec<u8>) -> Cleaned {
    Cleaned(crate::clean::clean(0, Kept::whole(log).windows))
}

/// Counts the events.
pub fn parse(cleaned: &Cleaned) -> usize {
    let mut facts = Facts::default();
    parse::log(&cleaned.0, Options::default().catalog.vocabulary(), &mut facts);
    facts.events.len()
}

/// An analyser that has only incidents, rules and advice left to do.
pub fn parsed(log: Vec<u8>) -> Analyser {
    let mut analyser = Analyser::new(Options::default());
    analyser.add_log("log", Kept::whole(log));
    analyser
}

/// The report in every format.
pub fn render(report: &Report) -> Vec<String> {
    Format::value_variants().iter().map(|format| crate::render::render(*format, report, Setup::PLAIN)).collect()
}

/// Each cause's score for a log's first failure, with its prior and the signals that fired.
pub fn weighing(log: &Path) -> io::Result<String> {
    let lines = record::weigh_log(log)?.into_iter().map(|weighing| {
        let fired = weighing.fired.iter().map(|fired| format!("; {} {:?}", fired.id, fired.bearing)).join("");
        format!("{:>3} {}: prior {}{fired}\n", weighing.score(), weighing.rule.cause, weighing.prior)
    });
    Ok(lines.collect())
}

/// Each signal's hits over labelled logs, and how many of them agree with the label.
pub fn records(folders: &[PathBuf]) -> io::Result<String> {
    let line = |record::Record { cause, signal, hits, right }| {
        format!("{:22} {:36} {:24} {right:>4}/{hits}\n", cause.to_string(), signal.id, format!("{:?}", signal.bearing))
    };
    Ok(record::records(folders)?.into_iter().map(line).collect())
}
