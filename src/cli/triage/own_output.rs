//! oomdoc's own output, which is often saved among the logs that it is about.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use same_file::Handle;

use crate::clean::own_report;

/// Enough to tell a report from a log that only begins with one.
const HEAD_LENGTH: u64 = 256 << 10;
const OPENING_LENGTH: u64 = 256;

pub struct OwnOutput {
    /// The files that this run's own streams were sent to. They are still empty.
    streams: Vec<Handle>,
}

impl OwnOutput {
    pub fn new() -> Self {
        let is_file = |stream: &Handle| stream.as_file().metadata().is_ok_and(|metadata| metadata.is_file());
        Self { streams: [Handle::stdout(), Handle::stderr()].into_iter().flatten().filter(is_file).collect() }
    }

    /// False for a file that cannot be read, which is reported when it is diagnosed.
    pub fn holds(&self, path: &Path) -> bool {
        File::open(path).and_then(|file| self.is_ours(file)).unwrap_or(false)
    }

    fn is_ours(&self, mut file: File) -> io::Result<bool> {
        let mut head = Vec::with_capacity(OPENING_LENGTH as usize);
        file.by_ref().take(OPENING_LENGTH).read_to_end(&mut head)?;
        if head.is_empty() {
            return Ok(self.streams.contains(&Handle::from_file(file)?));
        }
        if !OPENINGS.iter().any(|opening| head.starts_with(opening.as_bytes())) {
            return Ok(false);
        }
        file.take(HEAD_LENGTH).read_to_end(&mut head)?;
        Ok(is_only_reports(&String::from_utf8_lossy(&head), head.len() as u64 > HEAD_LENGTH))
    }
}

/// How each format begins. Few logs do, so the others are not read further.
const OPENINGS: [&str; 7] = ["  ", "\x1b", "{", "### ", "::", "<!DOCTYPE", "oomdoc: "];

fn is_only_reports(head: &str, is_cut: bool) -> bool {
    let plain = anstream::adapter::strip_str(head).to_string();
    let is_a_remark =
        |line: &str| line.starts_with("oomdoc: ") || (line.starts_with("::") && line.contains("title=oomdoc"));
    let mut lines: Vec<&str> = plain.lines().filter(|line| !line.is_empty() && !is_a_remark(line)).collect();
    lines.truncate(lines.len().saturating_sub(usize::from(is_cut)));
    if let Some(heading) = lines.first().and_then(|line| line.strip_prefix("### ")) {
        // Markdown has the text's lines, with another mark and no indent.
        let as_text = [format!("  × {heading}"), format!("  {}", lines.get(1).unwrap_or(&""))];
        return own_report::is_a_triages_headline(heading) || own_report::length(&as_text) > 0;
    }
    own_report::remove(&mut lines);
    lines.first().is_none_or(|line| line.starts_with("<!DOCTYPE") && line.contains("<title>oomdoc: "))
}
