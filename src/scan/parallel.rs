//! Reading and searching on two threads: while one reads its batch, the other searches its own.

use std::io::{self, Read};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::BLOCK;
use super::keep::Keeper;
use super::search::{Searched, Stems};

/// Small enough to stay in a core's cache between being read and being searched.
const BLOCKS_PER_BATCH: usize = 8;
/// Over fewer, a second thread costs more than it saves.
const BATCHES_ALONE: u64 = 16;

struct Source<R> {
    stream: R,
    next_batch: u64,
    /// `Some` once the stream has ended.
    outcome: Option<io::Result<()>>,
}

struct Sink<'a> {
    keeper: &'a mut Keeper,
    next_batch: u64,
    /// Batches that were searched before an earlier one.
    early: Vec<(u64, Vec<Searched>)>,
    /// Blocks to read into again.
    spare: Vec<Vec<u8>>,
}

pub fn read(stream: impl Read + Send, stems: &Stems, keeper: &mut Keeper) -> io::Result<()> {
    let source = Mutex::new(Source { stream, next_batch: 0, outcome: None });
    let sink = Mutex::new(Sink { keeper, next_batch: 0, early: Vec::new(), spare: Vec::new() });
    // A worker that panics poisons its lock, so that the other does not wait for its batch for ever.
    let lives = [Mutex::new(()), Mutex::new(())];
    let work = |worker: usize, call_helper: &mut dyn FnMut()| {
        let _life = lock(&lives[worker]);
        let mut blocks = Vec::new();
        loop {
            let Some(batch) = lock(&source).fill(&mut blocks) else { return };
            if batch == BATCHES_ALONE {
                call_helper();
            }
            let searched = blocks.drain(..).map(|block| stems.search(block)).collect();
            while !lock(&sink).has_room_for(batch) {
                if lives.iter().any(Mutex::is_poisoned) {
                    return;
                }
                std::thread::yield_now();
            }
            lock(&sink).accept(batch, searched, &mut blocks);
        }
    };
    std::thread::scope(|scope| {
        // Where no thread can be had, as under a tight process limit, this one does it all.
        work(0, &mut || drop(std::thread::Builder::new().spawn_scoped(scope, || work(1, &mut || ()))));
    });
    lock(&source).outcome.take().unwrap_or(Ok(()))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<R: Read> Source<R> {
    /// Reads a batch into the spare blocks that it is given, and new ones. It gives the batch's number.
    fn fill(&mut self, blocks: &mut Vec<Vec<u8>>) -> Option<u64> {
        if self.outcome.is_some() {
            return None;
        }
        let mut spare = std::mem::take(blocks);
        while blocks.len() < BLOCKS_PER_BATCH && self.outcome.is_none() {
            let mut block = spare.pop().unwrap_or_else(|| vec![0; BLOCK]);
            let mut filled = 0;
            while filled < BLOCK && self.outcome.is_none() {
                match self.stream.read(&mut block[filled..]) {
                    Ok(0) => self.outcome = Some(Ok(())),
                    Ok(length) => filled += length,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => self.outcome = Some(Err(error)),
                }
            }
            block.truncate(filled);
            blocks.extend((filled > 0).then_some(block));
        }
        self.next_batch += 1;
        (!blocks.is_empty()).then_some(self.next_batch - 1)
    }
}

impl Sink<'_> {
    /// Bounds memory when the scheduler holds one thread back and the other runs ahead.
    fn has_room_for(&self, batch: u64) -> bool {
        const MAX_LEAD: u64 = 16;
        batch < self.next_batch + MAX_LEAD
    }

    fn accept(&mut self, batch: u64, blocks: Vec<Searched>, empty: &mut Vec<Vec<u8>>) {
        self.early.push((batch, blocks));
        while let Some(position) = self.early.iter().position(|(batch, _)| *batch == self.next_batch) {
            self.spare
                .extend(self.early.swap_remove(position).1.into_iter().filter_map(|block| self.keeper.push(block)));
            self.next_batch += 1;
        }
        empty.extend(self.spare.drain(self.spare.len().saturating_sub(BLOCKS_PER_BATCH)..));
    }
}
