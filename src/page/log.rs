//! The log as it was read, with its evidence marked.

use std::ops::RangeInclusive;

use maud::{Markup, html};

use crate::assemble::Source;
use crate::clean::Line;
use crate::facts::{Facts, grouped};
use crate::report::Report;
use crate::secrets::mask;

/// A job's files share this many lines. A longer one is shown only at its ends and around its evidence.
const MAX_WHOLE: usize = 2000;
const AROUND: usize = 60;
const MAX_LINE: usize = 2000;

/// A source's name, a cell and a line's number.
type Place<'a> = (&'a str, Option<u64>, u64);

struct Quotes<'a> {
    /// The lines that the report quotes, each with its note.
    notes: Vec<(Place<'a>, &'a str)>,
    /// The one at which the pane opens.
    failure: Option<Place<'a>>,
}

/// A file that is not quoted is folded, so that a browser need not lay it out.
pub fn marked(sources: &[Source], facts: &Facts, report: &Report) -> Markup {
    let quotes = quotes(sources, facts, report);
    let logs = || sources.iter().filter(|source| source.is_log);
    let room = MAX_WHOLE / logs().count().max(1);
    let is_quoted = |source: &Source| quotes.notes.iter().any(|((name, ..), _)| *name == source.name);
    let quotes_none = !logs().any(is_quoted);
    html! {
        @for (index, source) in logs().enumerate() {
            details open[is_quoted(source) || (quotes_none && index == 0)] {
                summary { (mask(&source.name)) }
                (lines(source, &quotes, room))
            }
        }
    }
}

fn quotes<'a>(sources: &'a [Source], facts: &Facts, report: &'a Report) -> Quotes<'a> {
    let errors = report.other_failure.iter().chain(&report.other_tests);
    let evidence = report.findings.iter().flat_map(|finding| &finding.evidence);
    let notes: Vec<_> = evidence
        .map(|item| ((item.source.as_str(), item.cell, item.line), item.note.as_str()))
        .chain(errors.map(|error| ((error.source.as_str(), error.cell, error.line), "the error")))
        .collect();
    let is_an_event = |place: &Place<'_>| {
        facts.events.iter().filter(|event| !event.advisory).any(|event| {
            let is_there = |own: &Source| own.name == place.0 && own.place(event.span.line) == (place.1, place.2);
            sources.get(event.span.source).is_some_and(is_there)
        })
    };
    let count = report.findings.first().map_or(0, |finding| finding.evidence.len());
    let of_first = || notes[..count].iter().map(|(place, _)| *place);
    let other = report.other_failure.as_ref().map(|error| (error.source.as_str(), error.cell, error.line));
    let failure = other.or_else(|| of_first().find(is_an_event)).or_else(|| of_first().next_back());
    Quotes { notes, failure }
}

fn lines(source: &Source, quotes: &Quotes<'_>, room: usize) -> Markup {
    let lines: Vec<_> = source.document.lines().collect();
    let number = |offset| source.document.span(offset..offset).line;
    // One line here can be several of the file, which a terminal wrapped.
    let numbers = |line: &Line<'_>| number(line.offset)..=number(line.range().end);
    let numbers: Vec<_> = lines.iter().map(numbers).collect();
    let holds = |index: usize, (name, cell, line): Place<'_>| {
        let (first, last) = (*numbers[index].start(), *numbers[index].end());
        // Each redraw of a progress bar has the number of the line that follows them all.
        name == source.name
            && (source.place(first)..=source.place(last)).contains(&(cell, line))
            && numbers.get(index + 1).is_none_or(|next| *next.start() != first)
    };
    let notes = |index| quotes.notes.iter().filter(move |(place, _)| holds(index, *place)).map(|(_, note)| *note);

    let mut is_shown = vec![lines.len() <= room; lines.len()];
    let marked = (0..lines.len()).filter(|index| notes(*index).next().is_some()).map(|index| (index, AROUND));
    let at_ends = (room / 2).clamp(1, AROUND);
    for (index, reach) in marked.chain([(0, at_ends), (lines.len(), at_ends)]) {
        is_shown[index.saturating_sub(reach)..lines.len().min(index + reach)].fill(true);
    }
    html! {
        @for (index, left_out) in left_out(&numbers, &is_shown) {
            @match left_out {
                None => {}
                Some(0) => div.gap { "more of the same line is left out" },
                Some(1) => div.gap { "1 line left out" },
                Some(count) => div.gap { (grouped(count)) " lines left out" },
            }
            @let notes = notes(index).collect::<Vec<_>>().join("; ");
            @let is_failure = quotes.failure.is_some_and(|place| holds(index, place));
            div.line.evidence[!notes.is_empty()].failure[is_failure] data-number=(source.place(*numbers[index].start()).1) {
                (clipped(lines[index].text))
                @if !notes.is_empty() { span.note { (mask(&notes)) } }
            }
        }
    }
}

/// Each shown line, and how many of the file's are missing before it: those that the scan dropped, and those not shown.
/// Lines are not in the file's order where ranks wrote in turns, so a jump in their numbers proves nothing.
fn left_out(numbers: &[RangeInclusive<u64>], is_shown: &[bool]) -> Vec<(usize, Option<u64>)> {
    let mut held: Vec<u64> = numbers.iter().cloned().flatten().collect();
    held.sort_unstable();
    held.dedup();
    let places = |own: &RangeInclusive<u64>| own.clone().filter_map(|number| held.binary_search(&number).ok());
    // For each line that is held: how many were dropped just before it, and 1 for itself unless it is shown.
    let dropped = |place: usize| held[place].saturating_sub(1 + place.checked_sub(1).map_or(0, |last| held[last]));
    let mut missing: Vec<u64> = (0..held.len()).map(|place| dropped(place) + 1).collect();
    let shown = || (0..numbers.len()).filter(|index| is_shown[*index]);
    shown().flat_map(|index| places(&numbers[index])).for_each(|place| missing[place] = dropped(place));

    let mut next = 0;
    let before = |index: usize| {
        let first = std::mem::replace(&mut next, index + 1);
        let count =
            numbers[first..=index].iter().flat_map(places).map(|place| std::mem::take(&mut missing[place])).sum();
        (index, Some(count).filter(|count| *count > 0 || first < index))
    };
    shown().map(before).collect()
}

/// Masking comes first, since the start of a secret may not look like one.
fn clipped(line: &str) -> String {
    let masked = mask(&line[..line.floor_char_boundary(2 * MAX_LINE)]);
    let end = masked.floor_char_boundary(MAX_LINE);
    format!("{}{}", &masked[..end], if end < masked.len() { "…" } else { "" })
}
