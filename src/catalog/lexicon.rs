//! What words mean, in any framework. The data is `catalog/lexicon`, which `build.rs` turns into these tables.

use std::sync::LazyLock;

use super::words::cut;
use crate::facts::{Activity, Sign};
use crate::literals::Literals;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Activity(Activity),
    Sign(Sign),
}

#[derive(Debug)]
pub struct Term {
    pub meaning: Meaning,
    /// It names an operation, which counts only where it is the one that failed.
    pub is_operation: bool,
    /// It has this meaning only in a job that shows this sign.
    pub needs: Option<Sign>,
    /// Its functions count only in a file whose name holds one of these.
    within: &'static [&'static str],
    /// Runs of whole folders, or folders and a file.
    packages: &'static [&'static str],
    /// Pieces of code whose punctuation is what matters.
    marks: &'static [&'static str],
}

/// Where a phrase has its meaning.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Function,
    /// A function that is not an installed package's: a library's `eval` is seldom an evaluation.
    OwnFunction,
    /// A file's name, without its folders.
    File,
    Code,
    /// The name of the script, module or subcommand that was run.
    Script,
    Setting,
    /// The name or the class of what holds arrays, as the probe records it.
    Holder,
}

struct Phrase {
    words: &'static str,
    place: Place,
    /// It must be all of the name.
    is_whole: bool,
    term: usize,
}

// `TERMS`; `PHRASES`, sorted by their words; and `PRINTED`, the lower-case texts of lines, with their terms.
include!(concat!(env!("OUT_DIR"), "/lexicon.rs"));

/// A frame's parts. `is_own`: it is not in an installed package.
#[derive(Clone, Copy)]
pub struct FrameText<'a> {
    pub path: &'a str,
    pub function: &'a str,
    pub code: &'a str,
    pub is_own: bool,
}

/// The terms that a frame holds, in the lexicon's order.
pub fn terms_of_frame(frame: FrameText<'_>) -> Vec<&'static Term> {
    let name = frame.path.rsplit('/').next().unwrap_or_default();
    let file = cut(name.rsplit_once('.').map_or(name, |(stem, _)| stem));
    let function = cut(frame.function.rsplit('.').next().unwrap_or_default());
    let is_within = |term: &usize| {
        let names = TERMS[*term].within;
        names.is_empty() || names.iter().any(|name| holds(&file, name, ' '))
    };
    // `forward_backward_step` holds both passes, and says nothing of which was running.
    let has_both = holds(&function, "forward", ' ') && holds(&function, "backward", ' ');
    let mut found: Vec<usize> = matches(&function, Place::Function).filter(is_within).filter(|_| !has_both).collect();
    found.extend(matches(&function, Place::OwnFunction).filter(|_| frame.is_own));
    found.extend(matches(&file, Place::File));
    found.extend(matches(&cut(frame.code), Place::Code));
    let path = below_environment(frame.path);
    PACKAGES.literals.for_each_match(path, |index, at| {
        if is_whole(path, at..at + PACKAGES.literals.text(index).len(), '/') {
            found.push(PACKAGES.terms[index]);
        }
    });
    MARKS.literals.for_each_match(frame.code, |index, _| found.push(MARKS.terms[index]));
    found.sort_unstable();
    found.dedup();
    found.into_iter().map(|term| &TERMS[term]).collect()
}

/// The terms that a script's, a setting's or a holder's name holds.
pub fn terms_of_name(name: &str, place: Place) -> Vec<&'static Term> {
    matches(&cut(name), place).map(|term| &TERMS[term]).collect()
}

/// The texts to look for in a log's lines, in lower case.
pub static PRINTED_TEXTS: LazyLock<Texts> = LazyLock::new(|| Texts::new(PRINTED.iter().copied()));
static PACKAGES: LazyLock<Texts> = LazyLock::new(|| Texts::of(|term| term.packages));
static MARKS: LazyLock<Texts> = LazyLock::new(|| Texts::of(|term| term.marks));

/// Texts that are searched for together, each with its term.
pub struct Texts {
    pub literals: Literals,
    terms: Vec<usize>,
}

impl Texts {
    fn new(texts: impl Iterator<Item = (&'static str, usize)>) -> Self {
        let (texts, terms): (Vec<_>, _) = texts.unzip();
        Self { literals: Literals::new(texts), terms }
    }

    fn of(texts: fn(&Term) -> &'static [&'static str]) -> Self {
        Self::new(TERMS.iter().enumerate().flat_map(|(index, term)| texts(term).iter().map(move |text| (*text, index))))
    }

    pub fn term(&self, index: usize) -> &'static Term {
        &TERMS[self.terms[index]]
    }
}

fn matches(words: &str, place: Place) -> impl Iterator<Item = usize> {
    let starts = std::iter::once(0).chain(words.match_indices(' ').map(|(at, _)| at + 1));
    starts.flat_map(move |start| {
        let rest = &words[start..];
        let first = rest.split(' ').next().unwrap_or_default();
        let candidates = &PHRASES[PHRASES.partition_point(|phrase| phrase.words < first)..];
        let fits = move |phrase: &&Phrase| match rest.strip_prefix(phrase.words) {
            Some(after) if phrase.is_whole => start == 0 && after.is_empty(),
            after => after.is_some_and(|after| after.is_empty() || after.starts_with(' ')),
        };
        candidates
            .iter()
            .take_while(move |phrase| {
                phrase.words.strip_prefix(first).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
            })
            .filter(move |phrase| phrase.place == place)
            .filter(fits)
            .map(|phrase| phrase.term)
    })
}

/// Whether `part` is in `text` with a `separator` or an end on each side.
fn holds(text: &str, part: &str, separator: char) -> bool {
    text.contains(part) && text.match_indices(part).any(|(at, _)| is_whole(text, at..at + part.len(), separator))
}

fn is_whole(text: &str, part: std::ops::Range<usize>, separator: char) -> bool {
    let (before, after) = (&text[..part.start], &text[part.end..]);
    (before.is_empty() || before.ends_with(separator)) && (after.is_empty() || after.starts_with(separator))
}

/// The folders above `site-packages` name an environment, and say nothing of the code.
fn below_environment(path: &str) -> &str {
    path.rsplit_once("-packages/").map_or(path, |(_, below)| below)
}

#[cfg(test)]
pub mod tests;
