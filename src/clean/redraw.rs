//! Progress bars: each redraw becomes a row of its own, and so does a message that is fused to one.

use super::Row;

pub fn split(rows: Vec<Row<'_>>) -> Vec<Row<'_>> {
    let mut split = Vec::with_capacity(rows.len());
    for row in rows {
        let bytes = row.text.as_bytes();
        if memchr::memchr2(b'\r', b'\n', bytes).is_none() && end_of_bar(&row.text).is_none() {
            split.push(row);
            continue;
        }
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\r', b'\n', bytes).chain([bytes.len()]) {
            while let Some(length) = end_of_bar(&row.text[start..end]) {
                split.push(row.slice(start..start + length));
                start += length;
            }
            if start < end {
                split.push(row.slice(start..end));
            }
            start = end + 1;
        }
    }
    split
}

/// Where a tqdm bar (`3/9 [00:01<00:02, 2.5it/s, loss=0.1]`) ends, if other text follows it.
fn end_of_bar(text: &str) -> Option<usize> {
    // No bar is longer, and the bound keeps a long line of many bars linear.
    const MAX_BAR: usize = 1024;
    let bytes = &text.as_bytes()[..text.len().min(MAX_BAR)];
    let is_after_time =
        |at: usize| matches!(&bytes[..at], [.., b':', tens, ones] if tens.is_ascii_digit() && ones.is_ascii_digit());
    let remaining = memchr::memchr_iter(b'<', bytes).find(|&at| is_after_time(at))?;
    let end = remaining + memchr::memchr(b']', &bytes[remaining..])? + 1;
    (!text[end..].trim_start().is_empty()).then_some(end)
}
