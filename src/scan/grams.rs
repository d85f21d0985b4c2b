//! A search for hundreds of long literals at a cost that does not grow with their number.
//!
//! Vectorised multi-literal search slows down past a few dozen literals, and the parsers have over two hundred.
//! This looks up the eight bytes at every fourth offset in a small table. Any eleven bytes hold one such gram
//! whole, so no literal of that length can be missed, and eight bytes seldom match by chance.

use fnv::FnvHashMap;

const GRAM: usize = 8;
const STRIDE: usize = 4;
pub const LEAST_LENGTH: usize = GRAM + STRIDE - 1;
/// About 1% of the table is marked. A byte for each entry proved twice as fast as a bit.
const HASH_BITS: u32 = 16;

pub struct GramSearcher {
    marks: Box<[u8; 1 << HASH_BITS]>,
    /// For each gram: the literals that hold it, by index, and where.
    holders: FnvHashMap<u64, Vec<(usize, usize)>>,
    literals: Vec<&'static [u8]>,
}

fn hash(gram: u64) -> usize {
    (gram.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HASH_BITS)) as usize
}

fn gram_at(bytes: &[u8], offset: usize) -> Option<u64> {
    bytes.get(offset..)?.first_chunk().map(|gram| u64::from_le_bytes(*gram))
}

impl GramSearcher {
    /// Each literal must have at least [`LEAST_LENGTH`] bytes.
    pub fn new(literals: Vec<&'static [u8]>) -> Self {
        let mut searcher = Self { marks: Box::new([0; _]), holders: FnvHashMap::default(), literals };
        for (index, literal) in searcher.literals.iter().enumerate() {
            // Messages open with common words and end with rare ones.
            let first = literal.len().saturating_sub(LEAST_LENGTH);
            for (offset, gram) in (first..first + STRIDE).filter_map(|offset| Some((offset, gram_at(literal, offset)?)))
            {
                searcher.marks[hash(gram)] = 1;
                searcher.holders.entry(gram).or_default().push((index, offset));
            }
        }
        searcher
    }

    /// Calls `visit` with the index, start and end of each match.
    pub fn for_each_match(&self, bytes: &[u8], mut visit: impl FnMut(usize, usize, usize)) {
        const STRETCH: usize = 8 * STRIDE;
        let is_marked = |gram: u64| self.marks[hash(gram)];
        let mut start = 0;
        while start < bytes.len() {
            // One branch for eight lookups, which the processor can then overlap.
            let is_clear = bytes[start..].first_chunk::<{ STRETCH + STRIDE }>().is_some_and(|stretch| {
                (0..STRETCH).step_by(STRIDE).fold(0, |any, offset| any | gram_at(stretch, offset).map_or(0, is_marked))
                    == 0
            });
            if !is_clear {
                for offset in (start..start + STRETCH).step_by(STRIDE) {
                    if let Some(gram) = gram_at(bytes, offset).filter(|gram| is_marked(*gram) != 0) {
                        self.verify(bytes, offset, gram, &mut visit);
                    }
                }
            }
            start += STRETCH;
        }
    }

    fn verify(&self, bytes: &[u8], at: usize, gram: u64, visit: &mut impl FnMut(usize, usize, usize)) {
        for &(index, offset) in self.holders.get(&gram).into_iter().flatten() {
            let literal = self.literals[index];
            if let Some(start) = at.checked_sub(offset).filter(|&start| bytes[start..].starts_with(literal)) {
                visit(index, start, start + literal.len());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_is_found_once_at_every_offset_up_to_the_very_end() {
        let literals: [&[u8]; 2] = [b"eleven byte", b"a literal that is much longer"];
        let searcher = GramSearcher::new(literals.into());
        for (index, literal) in literals.iter().enumerate() {
            for (before, after) in itertools::iproduct!(0..70, 0..5) {
                let text = [&vec![b'.'; before], *literal, &vec![b'.'; after]].concat();
                let mut found = Vec::new();
                searcher.for_each_match(&text, |index, start, end| found.push((index, start, end)));
                assert_eq!(found, [(index, before, before + literal.len())]);
            }
        }
    }
}
