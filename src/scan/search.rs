//! The search of one block for all stems.

use std::hash::Hasher;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use fnv::FnvHasher;
use itertools::Itertools;

use super::grams::GramSearcher;

/// How many bytes after a stem tell one message from another. No stem is longer.
const CONTEXT: usize = 32;

/// The literals whose neighbourhood is worth keeping.
pub struct Stems {
    pub literals: fn() -> Vec<&'static str>,
    searchers: OnceLock<Searchers>,
}

/// The long stems are numbered first.
struct Searchers {
    long: GramSearcher,
    short: Option<AhoCorasick>,
}

/// A block, and what the search found in it.
pub struct Searched {
    pub bytes: Vec<u8>,
    pub newlines: u64,
    /// One for each distinct message.
    pub hits: Vec<Hit>,
    /// Where each match starts.
    pub starts: Vec<usize>,
}

pub struct Hit {
    pub stem: usize,
    /// The same for messages that differ only in their digits.
    pub message: u64,
    pub first_offset: usize,
    pub count: u64,
    /// Of the whole numbers that directly follow the stem.
    pub largest: u64,
}

impl Hit {
    fn new(stem: usize, first_offset: usize, after: &[u8]) -> Self {
        const MAX_DIGITS: usize = 19;
        let digits = after.iter().take(MAX_DIGITS).take_while(|byte| byte.is_ascii_digit());
        let largest = digits.fold(0, |number, digit| number * 10 + u64::from(digit - b'0'));
        Self { stem, message: message_id(stem, after), first_offset, count: 1, largest }
    }
}

impl Stems {
    pub const fn new(literals: fn() -> Vec<&'static str>) -> Self {
        Self { literals, searchers: OnceLock::new() }
    }

    pub(super) fn search(&self, bytes: Vec<u8>) -> Searched {
        let (mut hits, mut starts) = (Vec::<Hit>::new(), Vec::new());
        self.for_each_match(&bytes, |stem, start, end| {
            starts.push(start);
            if end + CONTEXT > bytes.len() {
                return;
            }
            let new = Hit::new(stem, start, &bytes[end..]);
            match hits.iter_mut().find(|hit| hit.message == new.message) {
                Some(hit) => (hit.count, hit.largest) = (hit.count + 1, hit.largest.max(new.largest)),
                None => hits.push(new),
            }
        });
        Searched { newlines: memchr::memchr_iter(b'\n', &bytes).count() as u64, bytes, hits, starts }
    }

    /// The stems that begin in `before` and whose context runs into `after`, which `search` leaves out.
    pub(super) fn search_seam(&self, before: &[u8], after: &[u8]) -> Vec<Hit> {
        let before = &before[before.len().saturating_sub(2 * CONTEXT)..];
        let seam = [before, &after[..after.len().min(2 * CONTEXT)]].concat();
        let mut hits = Vec::new();
        self.for_each_match(&seam, |stem, start, end| {
            if start < before.len() && end + CONTEXT > before.len() {
                hits.push(Hit::new(stem, 0, &seam[end..]));
            }
        });
        hits
    }

    pub fn for_each_match(&self, bytes: &[u8], mut visit: impl FnMut(usize, usize, usize)) {
        let searchers = self.searchers();
        searchers.long.for_each_match(bytes, &mut visit);
        let visit = |found: aho_corasick::Match| {
            visit(searchers.long.count() + found.pattern().as_usize(), found.start(), found.end())
        };
        searchers.short.iter().flat_map(|short| short.find_iter(bytes)).for_each(visit);
    }

    fn searchers(&self) -> &Searchers {
        self.searchers.get_or_init(|| {
            let stems = (self.literals)().into_iter().map(|literal| &literal.as_bytes()[..literal.len().min(CONTEXT)]);
            // The shorter a stem is, the fewer places it has to choose from, so it chooses first.
            let mut long = GramSearcher::new();
            let short: Vec<_> = stems
                .sorted_unstable_by_key(|stem| (stem.len(), *stem))
                .dedup()
                .filter(|stem| !long.add(stem))
                .collect();
            // With this kind of match, and so few literals, the crate uses vector instructions where there are any.
            // The automaton then has little to do, so it is of a kind that is quick to build.
            let mut builder = AhoCorasick::builder();
            builder.match_kind(MatchKind::LeftmostFirst).kind(Some(AhoCorasickKind::ContiguousNFA));
            let automaton = builder.build(&short).ok();
            Searchers { long, short: automaton }
        })
    }
}

fn message_id(stem: usize, after: &[u8]) -> u64 {
    // Far fewer letters than bytes are hashed, so that numbers of different lengths give one id.
    const LETTERS: usize = 12;
    let mut hasher = FnvHasher::default();
    hasher.write_usize(stem);
    let rest_of_line = after.iter().take(CONTEXT).take_while(|&&byte| byte != b'\n' && byte != b'\r');
    rest_of_line.filter(|byte| byte.is_ascii_alphabetic()).take(LETTERS).for_each(|&letter| hasher.write_u8(letter));
    hasher.finish()
}
