//! Source code and manuals name errors that never happened. People also paste a crash between their code and their
//! question, so an error with real frames, or with a size, always stands.

use std::ops::Range;

use crate::clean::{Document, Line};
use crate::facts::{Event, Facts, Span};

const DEFINITIONS: [&str; 9] =
    ["def ", "class ", "import ", "from ", "function ", "fn ", "pub fn ", "#include ", "\"\"\""];
const MARKUP: [&str; 5] = ["```", "## ", "### ", ">>> ", ".. code"];
const LEAST_MARKS: usize = 6;

pub fn forget(document: &Document, facts: &mut Facts) {
    let source = document.span(0..0).source;
    let mut frames = facts.traces.iter().filter(|trace| trace.span.source == source).flat_map(|trace| &trace.frames);
    if frames.any(|frame| frame.line.is_some() && !frame.file.starts_with('<')) {
        return;
    }
    let is_in = |stretch: &Range<usize>, span: Span| span.source == source && stretch.contains(&span.start);
    let (code, manual) = (stretch(document, &DEFINITIONS), stretch(document, &MARKUP));
    let has_size = |event: &Event| event.shortage().is_some_and(|shortage| shortage.figures.requested.is_some());
    facts.events.retain(|event| has_size(event) || !is_in(&code, event.span));
    facts.deaths.retain(|death| !is_in(&code, death.span) && !is_in(&manual, death.span));
    facts.last_lines.retain(|line| !is_in(&code, line.span) && !is_in(&manual, line.span));
}

/// From the first line that opens with one of the marks, to the end of what is indented below the last.
fn stretch(document: &Document, marks: &[&str]) -> Range<usize> {
    let is_marked = |line: &Line<'_>| marks.iter().any(|mark| line.text.trim_start().starts_with(mark));
    let marked: Vec<_> = document.lines().filter(is_marked).map(|line| line.offset).collect();
    let (true, [first, .., last]) = (marked.len() >= LEAST_MARKS, &marked[..]) else { return 0..0 };
    let next = document.lines_from(*last).skip(1).find(|line| !line.text.is_empty() && line.indent() == 0);
    *first..next.map_or(usize::MAX, |line| line.offset)
}
