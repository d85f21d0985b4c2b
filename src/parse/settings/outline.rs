//! The section that a line stands in: YAML's indents, rich's config trees and TOML's tables.

use itertools::Itertools;

const MAX_DEPTH: usize = 32;
/// Headings of a whole dump, which are no part of any key.
const TITLES: [&str; 9] =
    ["config", "cfg", "args", "arguments", "options", "parameters", "hyperparameters", "hparams", "settings"];

#[derive(Default)]
pub struct Outline<'a> {
    /// Each open section's name, after the indent of its heading; a TOML table has none.
    sections: Vec<(Option<usize>, &'a str)>,
    path: String,
}

impl<'a> Outline<'a> {
    /// The dotted path of the sections around this line, if there are any.
    pub fn read(&mut self, line: &'a str) -> Option<&str> {
        let text = line.trim_start_matches([' ', '\t', '│', '├', '└', '─']);
        let heading =
            text.strip_suffix(':').or(Some(text).filter(|_| line.contains("── "))).filter(|name| is_key(name));
        let table = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).filter(|name| is_key(name));
        if self.sections.is_empty() && heading.is_none() && table.is_none() {
            return None;
        }
        let indent = line[..line.len() - text.len()].chars().count();
        let is_toml = text.is_empty()
            || text.starts_with('#')
            || text.split_once('=').is_some_and(|(key, _)| is_key(key.trim_end()));
        let before = self.sections.len();
        self.sections.retain(|(heading, _)| heading.map_or(is_toml, |heading| heading < indent || text.is_empty()));
        let opened = heading.map(|name| (Some(indent), name)).or(table.map(|name| (None, name)));
        let opened = opened.filter(|(_, name)| {
            !TITLES.iter().any(|title| title.eq_ignore_ascii_case(name)) && self.sections.len() < MAX_DEPTH
        });
        self.sections.extend(opened);
        if opened.is_some() || self.sections.len() != before {
            self.path = self.sections.iter().map(|(_, name)| name).join(".");
        }
        Some(self.path.as_str()).filter(|path| !path.is_empty())
    }
}

fn is_key(text: &str) -> bool {
    text.len() < 80
        && text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.'))
}
