//! Chooses, in bounded memory, the windows of raw text worth reading. Knows nothing of what a line means.
//!
//! The stream is cut into blocks at fixed offsets, and every choice is made block by block. So a file, a pipe
//! and any chunking keep the same bytes.

mod grams;
mod keep;
mod parallel;
mod search;
mod stretch;
mod thin;

use std::io::{self, Read};

pub use keep::Kept;
pub use search::Stems;

use keep::Keeper;

const BLOCK: usize = 32 << 10;

/// An unbroken stretch of the stream.
#[derive(Debug, PartialEq)]
pub struct Window {
    pub first_line: u64,
    pub bytes: Vec<u8>,
    /// Text was dropped just before or just after it, so its first or last line may be partial.
    pub cut_before: bool,
    pub cut_after: bool,
}

/// Takes a stream in pieces of any size, and keeps what matters of it.
pub struct Scanner {
    stems: &'static Stems,
    /// The bytes that no block holds yet.
    pending: Vec<u8>,
    keeper: Keeper,
}

impl Scanner {
    pub fn new(stems: &'static Stems) -> Self {
        Self { stems, pending: Vec::new(), keeper: Keeper::new(stems) }
    }

    /// `chunk` may end in the middle of a line, an escape or a character.
    pub fn feed(&mut self, mut chunk: &[u8]) {
        while !chunk.is_empty() {
            let (part, rest) = chunk.split_at(chunk.len().min(BLOCK - self.pending.len()));
            self.pending.reserve_exact(BLOCK - self.pending.len());
            self.pending.extend_from_slice(part);
            if self.pending.len() == BLOCK {
                let spare = self.keeper.push(self.stems.search(std::mem::take(&mut self.pending)));
                self.pending = spare.unwrap_or_default();
                self.pending.clear();
            }
            chunk = rest;
        }
    }

    /// Reads a whole stream, on two threads once it proves long. What was read before an error is kept.
    pub fn read(stems: &'static Stems, mut stream: impl Read + Send) -> (Kept, io::Result<()>) {
        let mut scanner = Self::new(stems);
        // Most logs end within one block.
        let first = stream.by_ref().take(BLOCK as u64).read_to_end(&mut scanner.pending);
        if first.is_err() || scanner.pending.len() < BLOCK {
            return (scanner.finish(), first.map(drop));
        }
        let outcome = parallel::read(scanner.pending.chain(stream), stems, &mut scanner.keeper);
        (scanner.keeper.finish(), outcome)
    }

    pub fn finish(mut self) -> Kept {
        if self.pending.is_empty() {
            return self.keeper.finish();
        }
        // Nothing of it would be left out, so the searchers need not be built.
        if self.keeper.is_empty() && thin::is_too_short(&self.pending) {
            return Kept::whole(self.pending);
        }
        self.keeper.push(self.stems.search(self.pending));
        self.keeper.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: usize = keep::HEAD_BLOCKS as usize * BLOCK;

    static STEMS: Stems = Stems::new(|| vec!["of memory", "Killed", "a much longer stem"]);

    fn chatter(bytes: usize) -> String {
        "fetched one more shard\n".repeat(bytes / 23)
    }

    fn scan(log: &str) -> Kept {
        Scanner::read(&STEMS, log.as_bytes()).0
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
            let mut log = chatter(HEAD);
            log += &"x".repeat(HEAD + 3 * BLOCK - log.len() - before_boundary);
            let line = log.matches('\n').count() as u64 + 1;
            log += stem;
            log += &chatter(HEAD / 2);
            assert_eq!(line_of(&scan(&log), stem), Some(line));
        }
    }

    #[test]
    fn a_rare_message_survives_a_flood_of_the_same_stem() {
        let flood: String =
            (0..80_000).map(|step| format!("step {step}: no lack of memory so far, going on\n")).collect();
        let kept = scan(&format!("{flood}out of memory. Tried to allocate\n{flood}"));
        assert_eq!(line_of(&kept, "Tried to allocate"), Some(80_001));
        assert!(kept.windows.iter().map(|window| window.bytes.len()).sum::<usize>() < HEAD / 2);
    }

    #[test]
    fn routine_lines_are_thinned_and_a_rare_one_among_them_keeps_its_line_number() {
        let steps =
            |ending: &str| (0..20_000).map(|step| format!("step {step:x} loss 2.{step}{ending}")).collect::<String>();
        for (ending, line) in [("\n", 20_001), ("\r\n", 20_001), ("\r", 1)] {
            let kept = scan(&format!("{}batch_size=8\n{}", steps(ending), steps(ending)));
            assert_eq!(line_of(&kept, "batch_size=8"), Some(line));
            assert!(kept.kept_bytes() < 32 << 10 && !kept.has_lost_blocks);
        }
    }

    #[test]
    fn the_largest_figure_after_a_stem_survives_a_flood() {
        let flood = "a much longer stem4096, and words to follow it\n".repeat(HEAD / 40);
        let kept = scan(&format!("{flood}a much longer stem5000, and words to follow it\n{flood}"));
        assert_eq!(line_of(&kept, "stem5000"), Some(HEAD as u64 / 40 + 1));
    }

    #[test]
    fn feeding_and_reading_keep_the_same_bytes() {
        let log = format!("{}Killed\n{}", chatter(HEAD + 12_345), chatter(HEAD));
        for size in [4099, BLOCK, HEAD + 1] {
            let mut scanner = Scanner::new(&STEMS);
            log.as_bytes().chunks(size).for_each(|chunk| scanner.feed(chunk));
            assert!(scanner.finish() == scan(&log), "chunks of {size}");
        }
    }
}
