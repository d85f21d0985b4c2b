/// A stretch of one source's cleaned text. Spans sort in the order of the log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub source: usize,
    /// The line of the user's file on which the stretch starts, from 1.
    pub line: u64,
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// How many lines below `earlier` this starts; `None` if it is above it or in another source.
    pub fn lines_after(self, earlier: Span) -> Option<u64> {
        (self.source == earlier.source && self >= earlier).then(|| self.line - earlier.line)
    }

    /// Whether this lies later in the same source. Nothing orders one source against another.
    pub fn follows(self, earlier: Span) -> bool {
        self.source == earlier.source && self > earlier
    }
}

/// A value and the place that states it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Located<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Located<T> {
    pub fn new(value: T, span: Span) -> Self {
        Self { value, span }
    }
}

/// Where `part`, which must be a slice of `text`, lies in it.
pub fn range_in(text: &str, part: &str) -> std::ops::Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// Whether an offset is not between two letters of one word.
pub fn starts_word(text: &str, at: usize) -> bool {
    let is_letter = |letter: char| letter.is_ascii_alphabetic();
    !(text[..at].ends_with(is_letter) && text[at..].starts_with(is_letter))
}
