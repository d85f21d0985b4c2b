//! Windows of raw text to clean lines that remember their place. Knows nothing of machine learning.

mod document;
mod escapes;
pub mod own_report;
mod prefix;
mod record;
mod redraw;
mod wrap;

use std::borrow::Cow;
use std::collections::BTreeSet;

use itertools::Itertools;

pub use document::{Document, Level, Line};

use crate::scan::Window;

/// Bounds the memory that a log of very short lines takes.
const LINES_AT_ONCE: usize = 1 << 16;

/// One row of text as a terminal would show it.
#[derive(Debug, Default)]
struct Row<'a> {
    text: Cow<'a, str>,
    line: u64,
    /// Where later lines of the file were joined on: the offset in `text`, and that line's number.
    joins: Vec<(usize, u64)>,
    writer: prefix::Writer,
}

impl AsRef<str> for Row<'_> {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl<'a> Row<'a> {
    fn new(text: impl Into<Cow<'a, str>>, line: u64) -> Self {
        Self { text: text.into(), line, ..Self::default() }
    }

    fn join(&mut self, text: &str, line: u64) {
        self.joins.push((self.text.len(), line));
        self.text.to_mut().push_str(text);
    }

    /// The part of the row in `range`, which must lie on character boundaries.
    fn slice(&self, range: std::ops::Range<usize>) -> Self {
        let text = match &self.text {
            Cow::Borrowed(text) => Cow::Borrowed(&text[range.clone()]),
            Cow::Owned(text) => Cow::Owned(text[range.clone()].to_owned()),
        };
        let first_inside = self.joins.partition_point(|(offset, _)| *offset <= range.start);
        let line = first_inside.checked_sub(1).map_or(self.line, |index| self.joins[index].1);
        let inside = self.joins[first_inside..].iter().take_while(|(offset, _)| *offset < range.end);
        let joins = inside.map(|(offset, line)| (offset - range.start, *line)).collect();
        Self { text, line, joins, writer: self.writer }
    }
}

/// Cleans the windows of one source into one document.
pub fn clean(source: usize, windows: Vec<Window>) -> Document {
    let mut document = Document::new(source);
    let mut prefixes = BTreeSet::new();
    for window in windows {
        let (bytes, first_line) = whole_lines(&window);
        let text = String::from_utf8_lossy(bytes);
        let lines = text.split_terminator('\n').zip(first_line..).map(|(text, line)| Row::new(text, line));
        for batch in &lines.chunks(LINES_AT_ONCE) {
            let mut batch = batch.collect();
            own_report::remove(&mut batch);
            // A file may have been wrapped with its escapes in it, or by the terminal that obeyed them.
            let rows = record::unpack(batch.into_iter());
            let length = |rows: &[Row<'_>]| (rows.len(), rows.iter().map(|row| row.text.len()).sum::<usize>());
            let before = length(&rows);
            let rows: Vec<_> = wrap::unwrap(rows).into_iter().map(escapes::strip).collect();
            let rows = if length(&rows) == before { rows } else { wrap::unwrap(rows) };
            let mut rows = redraw::split(rows);
            rows.iter_mut().for_each(strip_source_column);
            rows.iter_mut().for_each(|row| prefix::strip(row, &mut prefixes));
            gather_writers(&mut rows);
            // One with colours, or with a CI system's prefixes, shows only now.
            own_report::remove(&mut rows);
            rows.iter().for_each(|row| document.push(row.text.trim_end(), row.line, &row.joins, row.writer));
        }
    }
    document.finish(prefixes)
}

/// A window without the partial lines at its cut edges, and the number of its first line.
fn whole_lines(window: &Window) -> (&[u8], u64) {
    let (mut bytes, mut first_line) = (window.bytes.as_slice(), window.first_line);
    if window.cut_before
        && let Some(end) = memchr::memchr2(b'\n', b'\r', bytes).filter(|&end| end < bytes.len() / 4)
    {
        first_line += u64::from(bytes[end] == b'\n');
        bytes = &bytes[end + 1..];
    }
    if window.cut_after
        && let Some(end) = memchr::memrchr2(b'\n', b'\r', bytes).filter(|&end| end > bytes.len() / 4 * 3)
    {
        bytes = &bytes[..=end];
    }
    (bytes, first_line)
}

/// Rich's logger ends the first row of a message with `name.py:12`, in the middle of whatever wraps.
fn strip_source_column(row: &mut Row<'_>) {
    let place = row.text.trim_end().trim_end_matches(|last: char| last.is_ascii_digit()).strip_suffix(".py:");
    let Some((message, file)) = place.and_then(|place| place.rsplit_once(' ')) else { return };
    if !file.contains('/')
        && ["INFO  ", "WARNING  ", "ERROR  ", "CRITICAL "].iter().any(|level| message.contains(level))
    {
        *row = row.slice(0..message.len());
    }
}

/// Makes each process's rows contiguous wherever labelled processes wrote in turns.
fn gather_writers(rows: &mut [Row<'_>]) {
    for stretch in rows.chunk_by_mut(|a, b| a.writer.id.is_some() == b.writer.id.is_some()) {
        if stretch.iter().all(|row| row.writer.id == stretch[0].writer.id) {
            continue;
        }
        let mut order = fnv::FnvHashMap::default();
        stretch.sort_by_cached_key(|row| {
            let next = order.len();
            *order.entry(row.writer.id).or_insert(next)
        });
    }
}

#[cfg(test)]
mod tests;
