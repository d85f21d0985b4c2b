//! Losses printed in columns under a heading, as the YOLO trainers do.

use crate::clean::{Document, Line};
use crate::facts::{Facts, Metric, Reading};

#[derive(Default)]
pub struct Columns {
    /// The place of the first loss in a row.
    loss: Option<usize>,
}

impl Columns {
    pub fn read(&mut self, document: &Document, line: Line<'_>, facts: &mut Facts) {
        let mut cells = line.text.split_whitespace();
        let Some(first) = cells.next() else { return };
        if first == "Epoch" && !line.text.contains(|letter: char| letter.is_ascii_digit()) {
            self.loss = cells.position(|title| title.contains("loss") || title == "box");
        } else if let Some(place) = self.loss
            && first.split_once('/').is_some_and(|(epoch, _)| epoch.parse::<u32>().is_ok())
            && let Some((cell, value)) = cells.nth(place).and_then(|cell| Some((cell, cell.parse().ok()?)))
        {
            facts.readings.push(Reading {
                metric: Metric::Loss,
                name: "loss".into(),
                value,
                span: document.span(line.range_of(cell)),
            });
        }
    }
}
