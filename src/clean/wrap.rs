//! Joins lines that a terminal broke at its last column, inside words and numbers.
//!
//! Wraps between words need no repair: parsers match on text in which a newline is a space.

use std::collections::BTreeSet;

use super::{Row, prefix};

/// PowerShell has been seen to wrap at 58, and wide terminals at nearly 300.
const WIDTHS: std::ops::RangeInclusive<usize> = 50..=400;
/// At these widths one full row is proof enough; at others it takes two that differ.
const COMMON_WIDTHS: [usize; 4] = [80, 100, 120, 132];

pub fn unwrap(rows: Vec<Row<'_>>) -> Vec<Row<'_>> {
    let widths: Vec<usize> = rows.iter().map(|row| row.text.chars().count()).collect();
    let Some(width) = terminal_width(&rows, &widths) else { return rows };
    // A copy from a terminal drops the space at the end of a row; a file wrapped by a program keeps it.
    let is_trimmed = !rows.iter().zip(&widths).any(|(row, &own)| own == width && row.text.ends_with(' '));

    let mut joined: Vec<Row<'_>> = Vec::with_capacity(rows.len());
    let mut glue = None;
    let mut head_has_prefix = false;
    for (row, own) in rows.into_iter().zip(widths) {
        let is_continued = glue.is_some() && !starts_afresh(&row.text);
        let may_go_on = is_continued || !is_framed(&row.text);
        match (joined.last_mut(), glue) {
            (Some(head), Some(glue)) if is_continued => {
                head.text.to_mut().push_str(glue);
                // Output that was wrapped first and stamped afterwards has the stamp on every row.
                let stamp = if head_has_prefix { prefix::length(&row.text) } else { 0 };
                head.join(&row.text[stamp..], row.line);
            }
            _ => {
                head_has_prefix = own + 1 >= width && prefix::length(&row.text) > 0;
                joined.push(row);
            }
        }
        glue = match width.checked_sub(own) {
            Some(0) if may_go_on => Some(""),
            Some(1) if may_go_on && is_trimmed && (is_continued || !joined.last().is_some_and(looks_whole)) => {
                Some(" ")
            }
            _ => None,
        };
    }
    joined
}

/// The width that many rows fill exactly and hardly any exceeds.
fn terminal_width(rows: &[Row<'_>], widths: &[usize]) -> Option<usize> {
    let mut counts = [0usize; *WIDTHS.end() + 2];
    for (row, &width) in rows.iter().zip(widths) {
        if width >= *WIDTHS.start() && !is_framed(&row.text) {
            counts[width.min(*WIDTHS.end() + 1)] += 1;
        }
    }
    let mut longer = counts[*WIDTHS.end() + 1];
    for width in WIDTHS.rev() {
        let full = counts[width];
        if full > 0 && longer * 10 <= full && shows_wrapping(rows, widths, width) {
            // In text that was filled by words, a row is full only by chance, and has lost the space after it.
            return Some(width).filter(|_| breaks_between_words(rows, widths, width) * 2 < full);
        }
        longer += full;
    }
    None
}

/// Tells wrapped rows from a program's own lines of one length, which are alike but for their digits.
fn shows_wrapping(rows: &[Row<'_>], widths: &[usize], width: usize) -> bool {
    const ENOUGH_ROWS: usize = 200;
    let letters = |row: &Row<'_>| row.text.chars().filter(char::is_ascii_alphabetic).take(16).collect::<String>();
    let full = rows.windows(2).zip(widths).filter(|(pair, own)| **own == width && !is_framed(&pair[0].text));
    let (mut seen, mut repeated) = (0, 0);
    let mut distinct = BTreeSet::new();
    for (pair, _) in full.take(ENOUGH_ROWS) {
        let (row, next) = (letters(&pair[0]), letters(&pair[1]));
        seen += 1;
        repeated += usize::from(row == next && prefix::length(&pair[0].text) == 0);
        if row != next || prefix::length(&pair[0].text) > 0 {
            let after_prefix = &pair[0].text[prefix::length(&pair[0].text)..];
            distinct.insert(after_prefix.chars().filter(char::is_ascii_alphabetic).take(16).collect::<String>());
        }
    }
    repeated * 2 <= seen && distinct.len() >= if COMMON_WIDTHS.contains(&width) { 1 } else { 2 }
}

/// How many rows stop short in mid-sentence, before a word that would not have fitted.
fn breaks_between_words(rows: &[Row<'_>], widths: &[usize], width: usize) -> usize {
    const LONGEST_WORD: usize = 14;
    let is_break = |(pair, own): &(&[Row<'_>], &usize)| {
        let word = pair[1].text.split(' ').next().unwrap_or_default();
        (2..=word.len().min(LONGEST_WORD)).contains(&width.saturating_sub(**own))
            && pair[0].text.ends_with(|last: char| last.is_alphanumeric() || last == ',')
            && word
                .trim_end_matches([',', '.'])
                .chars()
                .all(|letter| letter.is_lowercase() || matches!(letter, '0'..='9' | '.'))
    };
    rows.windows(2).zip(widths).filter(is_break).count()
}

/// A row of a table or a box, which fills the width by design.
fn is_framed(text: &str) -> bool {
    let is_frame = |letter: char| matches!(letter, '|' | '+' | '=' | '-' | '_' | '#' | '*' | '─'..='╿');
    let text = text.trim_end_matches([' ', '\0']);
    if !text.ends_with(is_frame) {
        return false;
    }
    let visible = anstream::adapter::strip_str(text).to_string();
    let text = &visible[prefix::length(&visible)..];
    let (Some(first), Some(last)) = (text.chars().next(), text.chars().next_back()) else { return false };
    is_frame(first) && is_frame(last) && (first == last || !first.is_ascii())
}

fn looks_whole(row: &Row<'_>) -> bool {
    row.text.ends_with([')', ':', ']'])
}

fn starts_afresh(text: &str) -> bool {
    // A prefix may be coloured, as Ray's is.
    let visible = text.contains('\x1b').then(|| anstream::adapter::strip_str(text).to_string());
    let text = visible.as_deref().unwrap_or(text);
    let text = &text[prefix::length(text)..];
    let opens_with_error = text.split_once(": ").is_some_and(|(name, _)| {
        name.len() > "MyError".len()
            && name.ends_with("Error")
            && name.starts_with(char::is_uppercase)
            && !name.contains(' ')
    });
    text.is_empty()
        || is_a_julia_frame(text)
        || text.starts_with("  File \"")
        || text.starts_with("Traceback (")
        || opens_with_error
}

/// `  [2] rehash!(…)`, or the `    @ Base dict.jl:185` below it.
fn is_a_julia_frame(text: &str) -> bool {
    let number = text.trim_start().strip_prefix('[').and_then(|rest| rest.split_once("] "));
    let is_numbered = text.starts_with(' ') && number.is_some_and(|(number, _)| number.parse::<u16>().is_ok());
    is_numbered || text.starts_with("    @ ")
}
