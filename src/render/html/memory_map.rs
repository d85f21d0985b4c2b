//! A snapshot's account on a page: its lines, a stacked timeline, and a map of the segments.

use itertools::Itertools;
use maud::{Markup, html};

use super::charts::{self, Piece};
use crate::facts::{Bytes, grouped};
use crate::render::{snapshot, stack};
use crate::report::{SegmentMap, Snapshot};

pub fn section(account: &Snapshot, is_alone: bool) -> Markup {
    let has_course = snapshot::totals(account).len() > 2;
    html! {
        section.account {
            h2 { (snapshot::headline(account)) }
            p.context { (snapshot::context(account)) }
            (charts::stacks(stack::of_snapshot(account).as_slice()))
            (lines(account))
            @if has_course { (timeline(account)) }
            @if has_course || !account.segments.is_empty() { (legend(account)) }
            @if !account.segments.is_empty() { (segments(account)) }
            (super::list(snapshot::remarks(account, is_alone)))
        }
    }
}

fn colour(account: &Snapshot, band: usize) -> &'static str {
    const BACKWARD: &str = "#8064b8";
    const ELSEWHERE: &str = "#a0a0a0";
    match band.checked_sub(account.lines.len().min(Snapshot::LINES_DRAWN)) {
        None => charts::colour(band),
        Some(0) => BACKWARD,
        Some(_) => ELSEWHERE,
    }
}

fn lines(account: &Snapshot) -> Markup {
    html! {
        table.bars.lines {
            @for row in snapshot::rows(account) {
                @let label = html! { (super::breakable(&row.name)) " " span.context { (row.remark) } };
                @let bar = Piece { start: 0.0, share: row.share, colour: colour(account, row.band) };
                (charts::row(&label, &[bar], &html! { (row.bytes) }))
            }
        }
    }
}

/// Each band is drawn from the floor up to its top, and the lower ones cover that.
fn timeline(account: &Snapshot) -> Markup {
    let mut tops = snapshot::totals(account);
    let (width, peak) = (tops.len() - 1, Bytes(account.peak_bytes));
    let mut outlines = Vec::new();
    for (index, band) in account.course.iter().enumerate().rev() {
        let height = |top: &u64| 100.0 - 98.0 * Bytes(*top).share_of(peak).unwrap_or(0.0);
        let points = tops.iter().enumerate().map(|(x, top)| format!("{x},{:.1}", height(top))).join(" ");
        outlines.push((index, &band.name, format!("0,100 {points} {width},100")));
        tops.iter_mut().zip(&band.bytes).for_each(|(top, own)| *top = top.saturating_sub(*own));
    }
    html! {
        figure {
            figcaption { "What is live over the trace's events, up to " (peak) }
            svg.course width="100%" height="176" viewBox={ "0 0 " (width) " 100" } preserveAspectRatio="none" role="img" aria-label="Live memory by line, over time" {
                @for (index, name, points) in outlines { polygon fill=(colour(account, index)) points=(points) { title { (name) } } }
            }
        }
    }
}

fn legend(account: &Snapshot) -> Markup {
    let drawn = account.course.iter().enumerate().filter(|(_, band)| band.bytes.iter().any(|bytes| *bytes > 0));
    charts::legend(drawn.map(|(index, band)| (colour(account, index), band.name.clone())))
}

fn segments(account: &Snapshot) -> Markup {
    let largest = account.segments.iter().map(|segment| Bytes(segment.bytes)).max().unwrap_or_default();
    html! {
        figure {
            figcaption {
                "Segments " (snapshot::moment(account)) ": the " (account.segments.len()) " in use that have most free, of "
                (grouped(account.segment_count)) ". What is free is blank"
            }
            table.bars.map {
                @for segment in &account.segments {
                    tr {
                        td { (Bytes(segment.bytes)) }
                        td { (blocks(account, segment, Bytes(segment.bytes).share_of(largest).unwrap_or(1.0))) }
                        td.context { (Bytes(segment.free_bytes)) " free" }
                    }
                }
            }
        }
    }
}

fn blocks(account: &Snapshot, segment: &SegmentMap, share: f64) -> Markup {
    let runs = segment.cells.chars().dedup_with_count().scan(0, |end, (length, cell)| {
        *end += length;
        Some(cell.to_digit(10).map(|band| (*end - length, length, band as usize)))
    });
    html! {
        svg viewBox={ "0 0 " (segment.cells.len()) " 1" } preserveAspectRatio="none" width=(format!("{:.1}%", 100.0 * share.max(0.15))) height="13" {
            @for (start, length, band) in runs.flatten() { rect fill=(colour(account, band)) x=(start) width=(length) height="1" {} }
        }
    }
}
