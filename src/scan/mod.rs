//! Chooses, in bounded memory, the windows of raw text worth reading. Knows nothing of what a line means.
//!
//! The stream is cut into blocks at fixed offsets, and every choice is made block by block. So a file, a pipe
//! and any chunking keep the same bytes.

mod grams;
mod keep;
mod parallel;
mod search;

use std::io::{self, Read};

pub use keep::{Kept, Window};
pub use search::Stems;

use keep::Keeper;

const BLOCK: usize = 32 << 10;

/// A log up to this size is kept whole, and never searched.
pub const WHOLE_LOG: usize = 4 << 20;

/// Takes a stream in pieces of any size, and keeps what matters of it.
pub struct Scanner {
    stems: &'static Stems,
    /// The bytes that no block holds yet: all of them, while the log is small.
    pending: Vec<u8>,
    keeper: Option<Keeper>,
}

impl Scanner {
    pub fn new(stems: &'static Stems) -> Self {
        Self { stems, pending: Vec::new(), keeper: None }
    }

    /// `chunk` may end in the middle of a line, an escape or a character.
    pub fn feed(&mut self, mut chunk: &[u8]) {
        if self.keeper.is_none() && self.pending.len() + chunk.len() > WHOLE_LOG {
            self.keeper = Some(Keeper::new(self.stems));
            let start = std::mem::take(&mut self.pending);
            self.feed(&start);
        }
        let Some(keeper) = &mut self.keeper else { return self.pending.extend_from_slice(chunk) };
        while !chunk.is_empty() {
            let (part, rest) = chunk.split_at(chunk.len().min(BLOCK - self.pending.len()));
            self.pending.reserve_exact(BLOCK - self.pending.len());
            self.pending.extend_from_slice(part);
            if self.pending.len() == BLOCK {
                let spare = keeper.push(self.stems.search(std::mem::take(&mut self.pending)));
                self.pending = spare.unwrap_or_default();
                self.pending.clear();
            }
            chunk = rest;
        }
    }

    /// Reads a stream to its end, on two threads once it proves large. What was read before an error is kept.
    pub fn read(&mut self, mut stream: impl Read + Send) -> io::Result<()> {
        let mut buffer = vec![0; BLOCK];
        loop {
            if let (Some(keeper), true) = (&mut self.keeper, self.pending.is_empty()) {
                return parallel::read(stream, self.stems, keeper);
            }
            let to_boundary = BLOCK - self.pending.len() % BLOCK;
            match stream.read(&mut buffer[..to_boundary]) {
                Ok(0) => return Ok(()),
                Ok(length) => self.feed(&buffer[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    pub fn finish(self) -> Kept {
        let Some(mut keeper) = self.keeper else { return Kept::whole(self.pending) };
        if !self.pending.is_empty() {
            keeper.push(self.stems.search(self.pending));
        }
        keeper.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    static STEMS: Stems = Stems::new(|| vec!["of memory", "Killed", "a much longer stem"]);

    fn chatter(bytes: usize) -> String {
        "fetched one more shard\n".repeat(bytes / 23)
    }

    fn scan(log: &str) -> Kept {
        let mut scanner = Scanner::new(&STEMS);
        scanner.read(log.as_bytes()).unwrap();
        scanner.finish()
    }

    fn line_of(kept: &Kept, needle: &str) -> Option<u64> {
        kept.windows.iter().find_map(|window| {
            let at = memchr::memmem::find(&window.bytes, needle.as_bytes())?;
            Some(window.first_line + memchr::memchr_iter(b'\n', &window.bytes[..at]).count() as u64)
        })
    }

    #[test]
    fn a_hit_across_any_block_boundary_is_kept_with_its_line_number() {
        for (stem, before_boundary) in itertools::iproduct!(["of memory", "a much longer stem"], [1, 5, 8, 17, 40, 60])
        {
            let mut log = chatter(WHOLE_LOG);
            log += &"x".repeat(WHOLE_LOG + 3 * BLOCK - log.len() - before_boundary);
            let line = log.matches('\n').count() as u64 + 1;
            log += stem;
            log += &chatter(WHOLE_LOG / 2);
            assert_eq!(line_of(&scan(&log), stem), Some(line));
        }
    }

    #[test]
    fn a_rare_message_survives_a_flood_of_the_same_stem() {
        let flood: String =
            (0..80_000).map(|step| format!("step {step}: no lack of memory so far, going on\n")).collect();
        let kept = scan(&format!("{flood}out of memory. Tried to allocate\n{flood}"));
        assert_eq!(line_of(&kept, "Tried to allocate"), Some(80_001));
        assert!(kept.windows.iter().map(|window| window.bytes.len()).sum::<usize>() < WHOLE_LOG / 2);
    }

    #[test]
    fn feeding_and_reading_keep_the_same_bytes() {
        let log = format!("{}Killed\n{}", chatter(WHOLE_LOG + 12_345), chatter(WHOLE_LOG));
        for size in [4099, BLOCK, WHOLE_LOG + 1] {
            let mut scanner = Scanner::new(&STEMS);
            log.as_bytes().chunks(size).for_each(|chunk| scanner.feed(chunk));
            assert!(scanner.finish() == scan(&log), "chunks of {size}");
        }
    }
}
