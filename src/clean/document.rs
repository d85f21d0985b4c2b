use std::collections::BTreeSet;
use std::ops::Range;

use super::prefix::Writer;
use crate::facts::{Span, range_in};

/// The clean text of one source, with a map back to the lines of the user's file.
#[derive(Debug)]
pub struct Document {
    source: usize,
    text: String,
    /// `text` with a space for each newline, so that a phrase matches wherever it was wrapped.
    flat: String,
    /// Where each clean line starts in `text`, and the rank and the level of its prefix.
    lines: Vec<(usize, Option<u32>, Option<Level>)>,
    /// Where each stretch that came from one line of the file starts, and that line's number.
    pieces: Vec<(usize, u64)>,
    prefixes: String,
}

#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    pub offset: usize,
    pub rank: Option<u32>,
    pub level: Option<Level>,
}

/// What a logger's prefix said of a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Info,
    Warning,
    Error,
}

impl Line<'_> {
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.text.len()
    }

    /// Where `part`, which must be a slice of this line, lies in the document.
    pub fn range_of(&self, part: &str) -> Range<usize> {
        let start = self.offset + range_in(self.text, part).start;
        start..start + part.len()
    }

    pub fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }
}

impl Document {
    pub(super) fn new(source: usize) -> Self {
        let (text, flat, prefixes) = Default::default();
        Self { source, text, flat, lines: Vec::new(), pieces: Vec::new(), prefixes }
    }

    /// A document of text that needs no cleaning, so that offsets into `text` hold for it.
    pub fn verbatim(source: usize, text: &str) -> Self {
        let mut document = Self::new(source);
        text.lines().zip(1..).for_each(|(line, number)| document.push(line, number, &[], Writer::default()));
        document
    }

    pub(super) fn push(&mut self, text: &str, line: u64, joins: &[(usize, u64)], writer: Writer) {
        let start = self.text.len();
        self.lines.push((start, writer.rank, writer.level));
        self.pieces.push((start, line));
        let inside = joins.iter().filter(|(offset, _)| *offset < text.len());
        self.pieces.extend(inside.map(|(offset, line)| (start + offset, *line)));
        self.text.extend([text, "\n"]);
        self.flat.extend([text, " "]);
    }

    pub(super) fn finish(self, prefixes: BTreeSet<String>) -> Self {
        Self { prefixes: prefixes.into_iter().collect(), ..self }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn flat(&self) -> &str {
        &self.flat
    }

    /// A sample of the logger prefixes that were stripped, without their digits. They can name the program.
    pub fn prefixes(&self) -> &str {
        &self.prefixes
    }

    pub fn lines(&self) -> impl DoubleEndedIterator<Item = Line<'_>> {
        (0..self.lines.len()).map(|index| self.line(index))
    }

    /// The lines from the one that holds `offset`.
    pub fn lines_from(&self, offset: usize) -> impl Iterator<Item = Line<'_>> {
        (self.line_index(offset)..self.lines.len()).map(|index| self.line(index))
    }

    pub fn line_at(&self, offset: usize) -> Line<'_> {
        self.lines_from(offset).next().unwrap_or(Line { text: "", offset: 0, rank: None, level: None })
    }

    pub fn span(&self, range: Range<usize>) -> Span {
        let piece = self.pieces.partition_point(|(start, _)| *start <= range.start).saturating_sub(1);
        let line = self.pieces.get(piece).map_or(1, |(_, line)| *line);
        Span { source: self.source, line, start: range.start, end: range.end }
    }

    fn line_index(&self, offset: usize) -> usize {
        self.lines.partition_point(|(start, ..)| *start <= offset).saturating_sub(1)
    }

    fn line(&self, index: usize) -> Line<'_> {
        let (offset, rank, level) = self.lines[index];
        let end = self.lines.get(index + 1).map_or(self.text.len(), |(start, ..)| *start) - 1;
        Line { text: &self.text[offset..end], offset, rank, level }
    }
}
