//! A table, and its layout on a terminal.

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

const GAP: &str = "  ";
const LEAST_COLUMN: usize = 10;

pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<const N: usize>(header: [&str; N], rows: impl Iterator<Item = Vec<String>>) -> Self {
        Self { header: header.map(str::to_owned).into(), rows: rows.collect() }
    }

    /// The header's lines, then the rows'. The widest columns give way, and wrap, until it fits.
    pub fn lay_out(&self, width: usize) -> (Vec<String>, Vec<String>) {
        let all = || std::iter::once(&self.header).chain(&self.rows);
        let column_width = |column| {
            all()
                .filter_map(|row| row.get(column))
                .flat_map(|cell: &String| cell.lines())
                .map(str::width)
                .max()
                .unwrap_or(0)
        };
        let mut widths: Vec<usize> = (0..self.header.len()).map(column_width).collect();
        let mut excess = (widths.iter().sum::<usize>() + GAP.len() * (widths.len() - 1)).saturating_sub(width);
        while excess > 0
            && let Some(widest) = widths.iter_mut().max().filter(|widest| **widest > LEAST_COLUMN)
        {
            (*widest, excess) = (*widest - 1, excess - 1);
        }
        (row_lines(&self.header, &widths), self.rows.iter().flat_map(|row| row_lines(row, &widths)).collect())
    }
}

fn row_lines(row: &[String], widths: &[usize]) -> Vec<String> {
    // Nothing stands to the right of the last column, so a path there can stay whole, to be copied.
    let wrap =
        |(index, (cell, width)): (usize, (&String, &usize))| super::text::wrap(cell, *width, index + 1 == row.len());
    let cells: Vec<_> = row.iter().zip(widths).enumerate().map(wrap).collect();
    let line = |index: usize| {
        let padded = cells.iter().zip(widths).map(|(lines, width)| {
            let text = lines.get(index).map_or("", |line| line);
            format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
        });
        { padded }.join(GAP).trim_end().to_owned()
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}
