//! Colour and cursor escapes, and the other bytes that a terminal does not show.

use std::borrow::Cow;

use super::Row;

pub fn strip(row: Row<'_>) -> Row<'_> {
    // 0xc2 opens the C1 controls and the no-break space.
    let is_suspect = |byte: u8| (byte < b' ' && !matches!(byte, b'\t' | b'\r' | b'\n')) || matches!(byte, 0x7f | 0xc2);
    if !row.text.bytes().fold(false, |found, byte| found | is_suspect(byte)) {
        return row;
    }
    let mut text = String::with_capacity(row.text.len());
    let mut joins = Vec::new();
    let mut stripper = anstream::adapter::StripStr::new();
    let mut start = 0;
    // One stripper reads all the pieces, since a join can fall inside an escape.
    for (end, line) in row.joins.iter().map(|&(end, line)| (end, Some(line))).chain([(row.text.len(), None)]) {
        for visible in stripper.strip_next(&prepare(&row.text[start..end])) {
            text.extend(visible.chars().filter_map(shown));
        }
        joins.extend(line.map(|line| (text.len(), line)));
        start = end;
    }
    Row { text: Cow::Owned(text), joins, ..row }
}

fn shown(letter: char) -> Option<char> {
    match letter {
        '\u{a0}' => Some(' '),
        '\t' | '\r' | '\n' => Some(letter),
        _ => (!letter.is_control()).then_some(letter),
    }
}

/// Handles what a plain stripper would get wrong: Jenkins' concealed notes, whose base64 would stay, and Keras'
/// backspaces, which are a redraw.
fn prepare(text: &str) -> Cow<'_, str> {
    const NOTE: &str = "\x1b[8mha:";
    if !text.contains(NOTE) && !text.contains("\x08\x08") {
        return Cow::Borrowed(text);
    }
    let mut parts = text.split(NOTE);
    let before = parts.next().into_iter();
    let after_notes = parts.map(|part| part.split_once("\x1b[0m").map_or("", |(_, rest)| rest));
    Cow::Owned(before.chain(after_notes).collect::<String>().replace("\x08\x08", "\r"))
}
