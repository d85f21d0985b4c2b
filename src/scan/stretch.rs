//! Kept blocks that follow one another, read as one text without being copied into one.

use std::ops::Range;
use std::sync::Arc;

use super::{BLOCK, Window};

pub struct Block {
    pub index: u64,
    pub first_line: u64,
    pub bytes: Vec<u8>,
    /// An offset in each line that holds a stem.
    pub stem_starts: Vec<usize>,
}

pub struct Stretch<'a> {
    /// At least one. All but the last are whole.
    blocks: &'a [Arc<Block>],
    ends_the_stream: bool,
}

impl<'a> Stretch<'a> {
    /// `blocks` are in order.
    pub fn all(blocks: &'a [Arc<Block>]) -> Vec<Self> {
        let stretches = blocks.chunk_by(|one, next| one.bytes.len() == BLOCK && one.index + 1 == next.index);
        let mut stretches: Vec<_> = stretches.map(|blocks| Self { blocks, ends_the_stream: false }).collect();
        if let Some(last) = stretches.last_mut() {
            last.ends_the_stream = true;
        }
        stretches
    }

    pub fn length(&self) -> usize {
        self.blocks.last().map_or(0, |last| (self.blocks.len() - 1) * BLOCK + last.bytes.len())
    }

    pub fn byte(&self, offset: usize) -> Option<u8> {
        self.blocks.get(offset / BLOCK)?.bytes.get(offset % BLOCK).copied()
    }

    /// The bytes in `range`, block by block, each part with its offset.
    pub fn parts(&self, range: Range<usize>) -> impl Iterator<Item = (usize, &'a [u8])> {
        (range.start / BLOCK..range.end.div_ceil(BLOCK)).map(move |index| {
            let (first, bytes) = (index * BLOCK, &self.blocks[index].bytes);
            let start = range.start.max(first);
            (start, &bytes[start - first..bytes.len().min(range.end - first)])
        })
    }

    pub fn stem_starts(&self) -> impl Iterator<Item = usize> {
        let of_block =
            |(index, block): (usize, &'a Arc<Block>)| block.stem_starts.iter().map(move |at| index * BLOCK + at);
        self.blocks.iter().enumerate().flat_map(of_block)
    }

    /// A copy of `range`, which starts inside the stretch.
    pub fn window(&self, range: Range<usize>) -> Window {
        let first = &self.blocks[range.start / BLOCK];
        let lines_before = memchr::memchr_iter(b'\n', &first.bytes[..range.start % BLOCK]).count() as u64;
        Window {
            first_line: first.first_line + lines_before,
            cut_before: range.start == 0 && first.index > 0,
            cut_after: range.end == self.length() && !self.ends_the_stream,
            bytes: self.parts(range).map(|(_, part)| part).collect::<Vec<_>>().concat(),
        }
    }
}
