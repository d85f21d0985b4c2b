//! Finding many literals in one text.
//!
//! An automaton for a thousand of them takes longer to build than a whole diagnosis does. This is a hash table of
//! their first four bytes, which is built in microseconds and looked up at every offset.

use std::borrow::Cow;
use std::collections::VecDeque;

use memchr::memmem;

const HEAD: usize = 4;

#[derive(Debug)]
pub struct Literals {
    texts: Vec<Cow<'static, str>>,
    /// One bit for each hash of a head that is in use. It stays in the processor's cache.
    is_used: Box<[u64; (1 << u16::BITS) / 64]>,
    /// By their hashes, the head and the index of each literal that has one.
    heads: Vec<(u16, u32, usize)>,
    short: Vec<(usize, memmem::Finder<'static>)>,
}

fn hash(head: u32) -> u16 {
    (head.wrapping_mul(0x9e37_79b1) >> 16) as u16
}

impl Literals {
    pub fn new(texts: impl IntoIterator<Item: Into<Cow<'static, str>>>) -> Self {
        let texts: Vec<Cow<'_, str>> = texts.into_iter().map(Into::into).collect();
        let (mut is_used, mut heads, mut short) = (Box::new([0; _]), Vec::with_capacity(texts.len()), Vec::new());
        for (index, text) in texts.iter().enumerate() {
            match text.as_bytes().first_chunk::<HEAD>().map(|head| u32::from_le_bytes(*head)) {
                Some(head) => {
                    is_used[usize::from(hash(head) / 64)] |= 1u64 << (hash(head) % 64);
                    heads.push((hash(head), head, index));
                }
                None => short.push((index, memmem::Finder::new(text.as_bytes()).into_owned())),
            }
        }
        heads.sort_unstable_by_key(|(hash, ..)| *hash);
        Self { texts, is_used, heads, short }
    }

    pub fn text(&self, index: usize) -> &str {
        &self.texts[index]
    }

    /// Calls `visit` with the literal's index and the offset of each match. Those of one literal come in order.
    pub fn for_each_match(&self, text: &str, mut visit: impl FnMut(usize, usize)) {
        let bytes = text.as_bytes();
        for (at, head) in bytes.array_windows::<HEAD>().enumerate() {
            let head = u32::from_le_bytes(*head);
            if self.is_used[usize::from(hash(head) / 64)] >> (hash(head) % 64) & 1 == 1 {
                self.visit_those_at(bytes, at, head, &mut visit);
            }
        }
        for (index, finder) in &self.short {
            finder.find_iter(bytes).for_each(|at| visit(*index, at));
        }
    }

    #[inline(never)]
    fn visit_those_at(&self, bytes: &[u8], at: usize, head: u32, visit: &mut impl FnMut(usize, usize)) {
        let alike = &self.heads[self.heads.partition_point(|(own, ..)| *own < hash(head))..];
        for &(_, own, index) in alike.iter().take_while(|(own, ..)| *own == hash(head)) {
            let text = self.texts[index].as_bytes();
            // Many begin alike, and their last bytes tell them apart sooner than a whole comparison does.
            if own == head && bytes.get(at + text.len() - 1) == text.last() && bytes[at..].starts_with(text) {
                visit(index, at);
            }
        }
    }

    /// The indexes of those that are in `text`, in order.
    pub fn present(&self, text: &str) -> Vec<usize> {
        let mut present = Vec::new();
        self.for_each_match(text, |index, _| present.push(index));
        present.sort_unstable();
        present.dedup();
        present
    }

    /// The index and the offset of each literal's first and last matches, ordered by literal. `at_each_end` says how
    /// many, for an index.
    pub fn find(&self, text: &str, at_each_end: impl Fn(usize) -> usize) -> Vec<(usize, usize)> {
        let mut found: foldhash::HashMap<usize, (Vec<usize>, VecDeque<usize>)> = Default::default();
        self.for_each_match(text, |index, at| {
            let (first, last) = found.entry(index).or_default();
            if last.back().or(first.last()).is_some_and(|previous| at < previous + self.texts[index].len()) {
                return;
            }
            if first.len() < at_each_end(index) {
                return first.push(at);
            }
            if last.len() == first.len() {
                last.pop_front();
            }
            last.push_back(at);
        });
        let of_one =
            |(index, (first, last)): (usize, (Vec<_>, _))| first.into_iter().chain(last).map(move |at| (index, at));
        let mut matches: Vec<_> = found.into_iter().flat_map(of_one).collect();
        matches.sort_unstable();
        matches
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_finds_what_one_search_for_each_literal_does(
            literals in prop::collection::vec("[abé]{1,6}", 1..12),
            text in "[abé]{0,200}",
            at_each_end in 1..5usize,
        ) {
            let mut want = Vec::new();
            for (index, literal) in literals.iter().enumerate() {
                let all: Vec<_> = text.match_indices(literal).map(|(at, _)| (index, at)).collect();
                let is_at_an_end = |place: usize| place < at_each_end || place + at_each_end >= all.len();
                want.extend(all.iter().enumerate().filter(|(place, _)| is_at_an_end(*place)).map(|(_, own)| *own));
            }
            prop_assert_eq!(Literals::new(literals).find(&text, |_| at_each_end), want);
        }
    }
}
