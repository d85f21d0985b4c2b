//! Which blocks stay in memory.
//!
//! They are the head (settings), the tail (the end), the first showing of each distinct message, the last
//! showing of each stem and the one with the largest figure, and evenly spaced samples (trends).

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fnv::FnvHashMap;

use super::Window;
use super::search::{Hit, Searched, Stems};
use super::stretch::{Block, Stretch};
use super::thin::thin;

pub const HEAD_BLOCKS: u64 = 112;
/// Of the head's blocks that only repeat known messages, this many are kept.
const MAX_REPEATING: usize = 16;
const TAIL_BLOCKS: usize = 16;
/// So that one chatty stem cannot use up `MAX_MESSAGES`.
const MAX_MESSAGES_PER_STEM: usize = 8;
const MAX_MESSAGES: usize = 96;
const MAX_SAMPLES: usize = 128;
const SAMPLE_LENGTH: usize = 1 << 10;

/// What is left of a stream.
#[derive(Debug, Default, PartialEq)]
pub struct Kept {
    pub windows: Vec<Window>,
    pub total_bytes: u64,
    /// Some of it was only searched, so more than routine lines may be missing.
    pub has_lost_blocks: bool,
    /// Then, for a message first seen on this line, how often the whole stream shows it.
    pub repeats: BTreeMap<u64, u64>,
}

impl Kept {
    pub fn whole(bytes: Vec<u8>) -> Self {
        let total_bytes = bytes.len() as u64;
        let window = Window { first_line: 1, bytes, cut_before: false, cut_after: false };
        Self { windows: vec![window], total_bytes, ..Self::default() }
    }

    pub fn kept_bytes(&self) -> u64 {
        self.windows.iter().map(|window| window.bytes.len() as u64).sum()
    }
}

struct Message {
    first_line: u64,
    count: u64,
}

pub struct Keeper {
    stems: &'static Stems,
    next_index: u64,
    next_line: u64,
    total_bytes: u64,
    tail: VecDeque<Arc<Block>>,
    /// The head, and the neighbourhood of each distinct message.
    pinned: Vec<Arc<Block>>,
    /// Blocks before this one are pinned as they come.
    pin_until: u64,
    repeating: usize,
    messages: FnvHashMap<u64, Message>,
    by_stem: FnvHashMap<usize, StemRecord>,
    /// The stems that the last block held, which want the next block too.
    just_hit: Vec<usize>,
    samples: Vec<Arc<Block>>,
    sample_stride: u64,
}

#[derive(Default)]
struct StemRecord {
    messages: usize,
    /// The block of the last hit, and its neighbours.
    last_seen: Vec<Arc<Block>>,
    last_index: Option<u64>,
    /// The largest figure that has followed it, and the blocks that hold that.
    largest: (u64, Vec<Arc<Block>>),
}

impl Keeper {
    pub fn new(stems: &'static Stems) -> Self {
        Self {
            stems,
            next_index: 0,
            next_line: 1,
            total_bytes: 0,
            tail: VecDeque::new(),
            pinned: Vec::new(),
            pin_until: 0,
            repeating: 0,
            messages: FnvHashMap::default(),
            by_stem: FnvHashMap::default(),
            just_hit: Vec::new(),
            samples: Vec::new(),
            sample_stride: 1,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.next_index == 0
    }

    /// Gives back the bytes of an older block that is no longer wanted, so that they need not be allocated again.
    pub fn push(&mut self, searched: Searched) -> Option<Vec<u8>> {
        let Searched { bytes, newlines, hits, mut starts } = searched;
        let across =
            self.tail.back().map(|previous| self.stems.search_seam(&previous.bytes, &bytes)).unwrap_or_default();
        starts.extend((!across.is_empty()).then_some(0));
        let block = Arc::new(Block { index: self.next_index, first_line: self.next_line, bytes, stem_starts: starts });
        self.next_index += 1;
        self.next_line += newlines;
        self.total_bytes += block.bytes.len() as u64;

        for stem in self.just_hit.drain(..) {
            self.by_stem.entry(stem).or_default().last_seen.push(block.clone());
        }
        for hit in across.iter().chain(&hits) {
            self.record(hit, &block);
        }
        let only_repeats = block.index >= self.pin_until && !hits.is_empty();
        self.repeating += usize::from(only_repeats);
        let is_in_head = block.index < HEAD_BLOCKS && !(only_repeats && self.repeating > MAX_REPEATING);
        if is_in_head || block.index < self.pin_until {
            self.pinned.push(block.clone());
        }
        self.sample(&block);
        self.tail.push_back(block);
        let oldest = (self.tail.len() > TAIL_BLOCKS).then(|| self.tail.pop_front())??;
        Arc::into_inner(oldest).map(|block| block.bytes)
    }

    fn record(&mut self, hit: &Hit, block: &Arc<Block>) {
        let record = self.by_stem.entry(hit.stem).or_default();
        if record.last_index != Some(block.index) {
            record.last_index = Some(block.index);
            self.just_hit.push(hit.stem);
            record.last_seen.clear();
            record.last_seen.extend(self.tail.back().into_iter().chain([block]).cloned());
        }
        if hit.largest > record.largest.0 {
            record.largest = (hit.largest, record.last_seen.clone());
        }
        if let Some(message) = self.messages.get_mut(&hit.message) {
            message.count += hit.count;
        } else if record.messages < MAX_MESSAGES_PER_STEM && self.messages.len() < MAX_MESSAGES {
            record.messages += 1;
            let lines_before = memchr::memchr_iter(b'\n', &block.bytes[..hit.first_offset]).count() as u64;
            self.messages
                .insert(hit.message, Message { first_line: block.first_line + lines_before, count: hit.count });
            self.pinned.extend(self.tail.back().cloned());
            self.pin_until = self.pin_until.max(block.index + 2);
        }
    }

    /// Keeps the start of every n-th block, and doubles n whenever there are too many.
    fn sample(&mut self, block: &Block) {
        if block.index.is_multiple_of(self.sample_stride) {
            let bytes = block.bytes[..block.bytes.len().min(SAMPLE_LENGTH)].to_vec();
            let stem_starts = block.stem_starts.iter().copied().filter(|start| *start < bytes.len()).collect();
            self.samples.push(Arc::new(Block { bytes, stem_starts, ..*block }));
        }
        if self.samples.len() > MAX_SAMPLES {
            self.sample_stride *= 2;
            self.samples.retain(|sample| sample.index.is_multiple_of(self.sample_stride));
        }
    }

    pub fn finish(self) -> Kept {
        let last_seen =
            self.by_stem.into_values().flat_map(|record| record.last_seen.into_iter().chain(record.largest.1));
        // Samples go first, so that a whole block replaces its own sample.
        let all = self.samples.into_iter().chain(self.pinned).chain(last_seen).chain(self.tail);
        let mut blocks = BTreeMap::new();
        all.for_each(|block| drop(blocks.insert(block.index, block)));

        let has_lost_blocks = blocks.values().map(|block| block.bytes.len() as u64).sum::<u64>() < self.total_bytes;
        let mut repeats = BTreeMap::new();
        for message in self.messages.into_values().filter(|_| has_lost_blocks) {
            // One line can hold a stem of a rare message and a stem that many messages share.
            let count = repeats.entry(message.first_line).or_insert(message.count);
            *count = message.count.min(*count);
        }
        let windows = thin(&Stretch::all(&blocks.into_values().collect::<Vec<_>>()));
        Kept { windows, total_bytes: self.total_bytes, has_lost_blocks, repeats }
    }
}
