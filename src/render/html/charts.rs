//! Bars and curves. Their sizes and colours are attributes, so that they show where styles are forbidden, as in Jenkins.

use itertools::Itertools;
use maud::{Markup, html};

use crate::render::stack::Stack;
use crate::render::{bars, words};
use crate::report::{Memory, Trend};

const COLOURS: [&str; 6] = ["#4682c4", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const RED: &str = "#e5483d";
/// So that the least of things is still seen.
const LEAST_SHARE: f64 = 0.008;

/// A stretch of a bar that is 1 long.
pub struct Piece {
    pub start: f64,
    pub share: f64,
    pub colour: &'static str,
}

pub fn colour(index: usize) -> &'static str {
    COLOURS[index % COLOURS.len()]
}

/// A row of a `table.bars`.
pub fn row(label: &Markup, pieces: &[Piece], figure: &Markup) -> Markup {
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    html! {
        tr {
            td { (label) }
            td {
                svg width="100%" height="14" {
                    @for piece in pieces {
                        rect x=(percent(piece.start)) width=(percent(piece.share)) height="14" fill=(piece.colour) {}
                    }
                }
            }
            td { (figure) }
        }
    }
}

pub fn legend(keys: impl IntoIterator<Item = (&'static str, String)>) -> Markup {
    html! {
        p.legend {
            @for (colour, name) in keys {
                span { svg width="12" height="12" { rect width="12" height="12" fill=(colour) {} } " " (name) } " "
            }
        }
    }
}

pub fn memory(memory: &Memory) -> Markup {
    let of_bar = |bar: &bars::Bar| {
        let share = (bar.end - bar.start).max(LEAST_SHARE);
        let piece =
            Piece { start: bar.end.max(share) - share, share, colour: if bar.is_request { RED } else { colour(0) } };
        row(&html! { (bar.label) }, &[piece], &html! { (bar.bytes) " " span.context { (bar.remark) } })
    };
    let bars = bars::of(memory);
    html! { @if !bars.is_empty() { table.bars { @for bar in &bars { (of_bar(bar)) } } } }
}

pub fn stacks(stacks: &[Stack]) -> Markup {
    let Some(first) = stacks.first() else { return html! {} };
    let of_stack = |stack: &Stack| {
        let mut pieces: Vec<Piece> = Vec::new();
        for (index, (_, _, share)) in stack.parts.iter().enumerate() {
            let start = pieces.last().map_or(0.0, |last| last.start + last.share);
            pieces.push(Piece { start, share: *share, colour: colour(index) });
        }
        row(&html! { (stack.label) }, &pieces, &html! { (stack.total) })
    };
    html! {
        table.bars { @for stack in stacks { (of_stack(stack)) } }
        (legend(first.parts.iter().enumerate().map(|(index, (name, bytes, _))| (colour(index), format!("{name} {bytes}")))))
    }
}

pub fn trend(trend: &Trend) -> Markup {
    let heights = words::heights(trend);
    let x = |index: usize| 5.0 + 590.0 * index as f64 / heights.len().saturating_sub(1).max(1) as f64;
    let points = heights
        .iter()
        .enumerate()
        .filter_map(|(index, height)| Some(format!("{:.1},{:.1}", x(index), 85.0 - 80.0 * (*height)?)))
        .join(" ");
    html! {
        figure {
            figcaption { (trend.name) ", " (words::range(trend)) }
            svg.trend viewBox="0 0 600 90" role="img" aria-label=(trend.name) {
                polyline points=(points) fill="none" stroke=(colour(0)) stroke-width="2" {}
                @for index in heights.iter().positions(Option::is_none) {
                    circle cx=(format!("{:.1}", x(index))) cy="5" r="4" fill=(RED) {}
                }
            }
        }
    }
}
