//! The log as it was read, with its evidence marked.

use maud::{Markup, html};

use crate::assemble::Source;
use crate::clean::Line;
use crate::report::Report;
use crate::secrets::mask;

/// A longer log is shown only at its ends and around its evidence.
const MAX_WHOLE: usize = 2000;
const AROUND: usize = 60;
const MAX_LINE: usize = 2000;

/// A line that the report quotes: its source's name, its cell, its number and the note on it.
type Quoted<'a> = (&'a str, Option<u64>, u64, &'a str);

pub fn marked(sources: &[Source], report: &Report) -> Markup {
    let evidence = report.findings.iter().flat_map(|finding| &finding.evidence);
    let errors = report.other_failure.iter().chain(&report.other_tests);
    let quoted: Vec<Quoted<'_>> = evidence
        .map(|item| (item.source.as_str(), item.cell, item.line, item.note.as_str()))
        .chain(errors.map(|error| (error.source.as_str(), error.cell, error.line, "the error")))
        .collect();
    html! { @for source in sources.iter().filter(|source| source.is_log) { h3 { (mask(&source.name)) } (lines(source, &quoted)) } }
}

fn lines(source: &Source, quoted: &[Quoted<'_>]) -> Markup {
    let place = |offset| source.place(source.document.span(offset..offset).line);
    // One line here can be several of the file, which a terminal wrapped.
    let notes = |line: &Line<'_>| -> Vec<&str> {
        let places = place(line.offset)..=place(line.range().end);
        let is_here =
            |(name, cell, number, _): &&Quoted<'_>| *name == source.name && places.contains(&(*cell, *number));
        quoted.iter().filter(is_here).map(|(.., note)| *note).collect()
    };
    let lines: Vec<_> = source.document.lines().map(|line| (line, notes(&line))).collect();
    let mut is_shown = vec![lines.len() <= MAX_WHOLE; lines.len()];
    // Each redraw of a progress bar has the number of the line that follows them all.
    let is_marked = |index: usize| {
        !lines[index].1.is_empty()
            && lines.get(index + 1).is_none_or(|(next, _)| place(next.offset) != place(lines[index].0.offset))
    };
    for index in (0..lines.len()).filter(|index| is_marked(*index)).chain([0, lines.len()]) {
        is_shown[index.saturating_sub(AROUND)..lines.len().min(index + AROUND)].fill(true);
    }
    html! {
        @for (index, (line, notes)) in lines.iter().enumerate() {
            @if is_shown[index] {
                div.line.evidence[is_marked(index)] data-number=(place(line.offset).1) {
                    (clipped(line.text))
                    @if is_marked(index) { span.note { (mask(&notes.join("; "))) } }
                }
            } @else if is_shown[index - 1] {
                div.line.context { "… lines left out …" }
            }
        }
    }
}

/// Masking comes first, since the start of a secret may not look like one.
fn clipped(line: &str) -> String {
    let masked = mask(&line[..line.floor_char_boundary(2 * MAX_LINE)]);
    let end = masked.floor_char_boundary(MAX_LINE);
    format!("{}{}", &masked[..end], if end < masked.len() { "…" } else { "" })
}
