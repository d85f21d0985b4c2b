//! Thins out long runs of routine lines: those that differ only in their figures, as a training loop's do.
//!
//! A line that is rare, is the first of its kind, or holds a stem ends a run, and so keeps its surroundings.

use std::ops::Range;

use foldhash::HashMap;

use super::Window;
use super::stretch::Stretch;

/// Ranks and restarts print a setting many times, but not this many.
const ROUTINE_FROM: u32 = 64;
const SHORTEST_THINNED: usize = 256;
const KEPT_AT_START: usize = 16;
/// The climb before a NaN, and the last step before a crash, are among these.
const KEPT_AT_END: usize = 96;
const SAMPLES: usize = 64;
const SAMPLE_LINES: usize = 4;

struct Line {
    start: u32,
    /// Its number among the kinds of line, in the order in which they first show.
    kind: u32,
}

#[derive(Default)]
struct Kinds {
    numbers: HashMap<u32, u32>,
    counts: Vec<u32>,
}

pub fn thin(stretches: &[Stretch<'_>]) -> Vec<Window> {
    let mut kinds = Kinds::default();
    let lines: Vec<_> = stretches.iter().map(|stretch| lines(stretch, &mut kinds)).collect();
    let mut kinds_seen = 0;
    let mut is_routine = |line: &Line| {
        let is_first = line.kind == kinds_seen;
        kinds_seen += u32::from(is_first);
        !is_first && kinds.counts[line.kind as usize] >= ROUTINE_FROM
    };
    let runs: Vec<_> = stretches
        .iter()
        .zip(&lines)
        .map(|(stretch, lines)| long_runs(lines.iter().map(&mut is_routine).collect(), lines, stretch))
        .collect();
    let stride = (runs.iter().flatten().map(Range::len).sum::<usize>() / SAMPLES).max(2 * SAMPLE_LINES);
    itertools::izip!(stretches, &lines, &runs)
        .flat_map(|(stretch, lines, runs)| split(stretch, lines, runs, stride))
        .collect()
}

pub fn is_too_short(bytes: &[u8]) -> bool {
    memchr::memchr2_iter(b'\n', b'\r', bytes).count() + 1 < SHORTEST_THINNED
}

/// A redraw of a progress bar counts as a line.
fn lines(stretch: &Stretch<'_>, kinds: &mut Kinds) -> Vec<Line> {
    let mut lines = Vec::new();
    let (mut start, mut sum) = (0, 0u32);
    for (offset, bytes) in stretch.parts(0..stretch.length()) {
        let mut from = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            if bytes[end] == b'\r' && stretch.byte(offset + end + 1) == Some(b'\n') {
                continue;
            }
            lines.push(Line { start, kind: kinds.count(sum.wrapping_add(weight(&bytes[from..end]))) });
            from = end + 1;
            // Far less than 4 GiB is ever kept.
            (start, sum) = ((offset + from) as u32, 0);
        }
        sum = sum.wrapping_add(weight(&bytes[from..]));
    }
    lines.push(Line { start, kind: kinds.count(sum) });
    lines
}

impl Kinds {
    /// Counts a line of this weight, and gives its kind.
    fn count(&mut self, weight: u32) -> u32 {
        let kind = *self.numbers.entry(weight).or_insert_with(|| {
            self.counts.push(0);
            self.counts.len() as u32 - 1
        });
        self.counts[kind as usize] += 1;
        kind
    }
}

fn weight(text: &[u8]) -> u32 {
    text.iter().fold(0, |sum, &byte| sum.wrapping_add(WEIGHTS[usize::from(byte)]))
}

/// Lines are of one kind if they have the same sum of these over their letters, less those that a hexadecimal figure can hold.
static WEIGHTS: [u32; 256] = {
    let mut weights = [0; 256];
    let (mut byte, mut weight) = (0, 1u32);
    while byte < 128u8 {
        weight = weight.wrapping_mul(0x9e37_79b1).rotate_left(13);
        if byte.is_ascii_alphabetic() && !byte.is_ascii_hexdigit() {
            weights[byte as usize] = weight;
        }
        byte += 1;
    }
    weights
};

fn long_runs(mut is_routine: Vec<bool>, lines: &[Line], stretch: &Stretch<'_>) -> Vec<Range<usize>> {
    if lines.len() < SHORTEST_THINNED {
        return Vec::new();
    }
    for start in stretch.stem_starts() {
        is_routine[lines.partition_point(|line| line.start as usize <= start) - 1] = false;
    }
    let mut end = 0;
    let runs = is_routine.chunk_by(PartialEq::eq).filter_map(|run| {
        end += run.len();
        (run[0] && run.len() >= SHORTEST_THINNED).then_some(end - run.len()..end)
    });
    runs.collect()
}

fn split(stretch: &Stretch<'_>, lines: &[Line], runs: &[Range<usize>], stride: usize) -> Vec<Window> {
    let gaps = runs.iter().flat_map(|run| {
        let end = run.end - KEPT_AT_END;
        (run.start + KEPT_AT_START..end).step_by(stride).map(move |first| first..end.min(first + stride - SAMPLE_LINES))
    });
    let mut windows = Vec::new();
    let mut start = 0;
    for gap in gaps {
        windows.push(stretch.window(start..lines[gap.start].start as usize));
        start = lines[gap.end].start as usize;
    }
    windows.push(stretch.window(start..stretch.length()));
    windows
}
