//! Where shell scripts, Makefiles, configs and Julia read a value, found in their text so that no branch is missed.

use itertools::Itertools;

use super::Reader;
use super::values::Held;
use crate::facts::{Carrier, Flow, Site, Use, carrier_name, range_in};

const PRINTERS: [&str; 8] = ["echo", "printf", "println", "print", "info", "show", "warn", "export"];

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Each command, with its continued lines, as its words.
fn commands(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let lines =
        text.lines().map(|line| line.split_whitespace().take_while(|word| !word.starts_with('#')).collect_vec());
    let whole = lines.coalesce(|mut first, next| {
        if first.pop_if(|last| *last == "\\").is_none() {
            return Err((first, next));
        }
        first.extend(next);
        Ok(first)
    });
    whole.flat_map(|words| {
        let ends_command = |word: &&str| word.ends_with(';') || ["&&", "||", "|"].contains(word);
        words.split_inclusive(ends_command).map(<[&str]>::to_vec).collect_vec()
    })
}

/// For a shell script or a Makefile.
pub fn in_script(reader: &mut Reader<'_>, file: usize) {
    let text = reader.store.text(file);
    let mut takers = fnv::FnvHashSet::default();
    for words in commands(text) {
        let program = words.first().map_or("", |first| first.trim_start_matches('@'));
        let is_printing = ["echo", "printf"].contains(&program) && !words.iter().any(|word| word.starts_with('>'));
        if is_printing || !reader.store.allowance.spend_steps(words.len()) {
            continue;
        }
        let mut taken = Vec::new();
        // In arithmetic, and to `read`, a name needs no `$`.
        let has_bare_names =
            words.iter().any(|word| word.contains("((") || ["let", "read", "for", "unset"].contains(word));
        for (index, word) in words.iter().enumerate() {
            for (name, is_whole) in variables_in(word, has_bare_names) {
                let to = use_in_command(&words[..index], word, is_whole);
                let at = Site { file, range: range_in(text, name) };
                if matches!(to, Use::Keyword { .. }) {
                    taken.push(name);
                    reader.flows.extend(takers.contains(name).then(|| Flow {
                        from: Carrier::Name(name.to_owned()),
                        to: Use::Caller,
                        at: at.clone(),
                    }));
                }
                reader.flows.push(Flow { from: Carrier::Name(name.to_owned()), to, at });
            }
        }
        takers.extend(taken);
    }
}

/// The variables that a word reads, each with whether it is the word's whole value.
fn variables_in(word: &str, has_bare_names: bool) -> impl Iterator<Item = (&str, bool)> {
    let value = word.split_once('=').map_or(word, |(_, value)| value).trim_matches(['"', ';']);
    let inside =
        value.strip_prefix('$').unwrap_or_default().trim_start_matches(['{', '(']).trim_end_matches(['}', ')']);
    let only = inside.split(":-").next().unwrap_or_default();
    word.split(|letter| !is_in_name(letter)).filter_map(move |name| {
        let before = &word[..range_in(word, name).start];
        let is_read = has_bare_names || ["$", "${", "$("].iter().any(|mark| before.ends_with(mark));
        (is_read && !name.is_empty()).then_some((name, name == only && !has_bare_names))
    })
}

fn use_in_command(earlier: &[&str], word: &str, is_whole: bool) -> Use {
    let is_assignment = earlier.iter().all(|word| PRINTERS.contains(word) || *word == "local" || word.contains('='));
    let named = word.split_once('=').map(|(name, _)| name).filter(|name| !name.contains(['$', '/']));
    let (name, is_option) = match (named, earlier) {
        (Some(name), _) => (Some(name), !is_assignment || name.starts_with('-')),
        (None, [name, "=" | ":=" | "?="]) => (Some(*name), false),
        (None, [.., flag]) => {
            (Some(flag.rsplit(['"', '(']).next().unwrap_or_default()).filter(|flag| flag.starts_with('-')), true)
        }
        (None, []) => (None, false),
    };
    match name.filter(|name| name.len() < 200).map(carrier_name) {
        Some(name) if is_whole && is_option => Use::Keyword { name, call: String::new(), is_evaluation: false },
        Some(name) if is_whole => Use::Alias(name),
        name => Use::Derived(name),
    }
}

/// The keys of a finished config that share one value, and the strings that have a `${reference}` in them.
pub fn in_config(reader: &mut Reader<'_>, table: usize) {
    let mut scalars = Vec::new();
    for (path, held) in reader.heap.leaves(table).0 {
        let items = if let Held::List(items) = &held { items.to_vec() } else { vec![held] };
        let placed = items.iter().filter_map(|item| Some((path.clone(), item.traced()?.site.clone()?, item.clone())));
        if !reader.store.allowance.spend(items.len().saturating_mul(path.len() + 96)) {
            return;
        }
        scalars.extend(placed);
    }
    let counts = scalars.iter().map(|(_, site, _)| (site.file, site.range.start)).counts();
    for (path, at, held) in scalars {
        for reference in held.text().unwrap_or_default().split("${").skip(1) {
            let name = carrier_name(reference.split('}').next().unwrap_or_default());
            if reader.store.allowance.spend(path.len() + 96) {
                reader.flows.push(Flow {
                    from: Carrier::Name(name),
                    to: Use::Derived(Some(path.clone())),
                    at: at.clone(),
                });
            }
        }
        if counts[&(at.file, at.range.start)] > 1 {
            reader.flows.push(Flow { from: Carrier::Place(at.clone()), to: Use::Alias(path), at });
        }
    }
}

/// A name is passed on whole by `a = name` and `f(a = name)`. Any other reading of it is unknown.
pub fn in_julia(reader: &mut Reader<'_>, file: usize) {
    let text = reader.store.text(file);
    for line in text.lines().filter_map(|line| line.split('#').next()) {
        let mut names = line.split(|letter| !is_in_name(letter)).filter(|name| !name.is_empty()).peekable();
        if names.peek().is_none_or(|first| PRINTERS.contains(first)) {
            continue;
        }
        let mut previous = "";
        for name in names.take_while(|_| reader.store.allowance.spend_steps(1)) {
            let at = Site { file, range: range_in(text, name) };
            let (before, after) = (text[..at.range.start].trim_end(), text[at.range.end..].trim_start_matches(' '));
            let keyword = std::mem::replace(&mut previous, name).to_owned();
            let to = match (before.ends_with('='), after.starts_with([',', ')', '\n', '\r']) || after.is_empty()) {
                _ if after.starts_with(['=', '(']) && !after.starts_with("==") => continue,
                (true, true) => Use::Keyword { name: keyword, call: String::new(), is_evaluation: false },
                (is_named, _) => Use::Derived(is_named.then_some(keyword)),
            };
            reader.flows.push(Flow { from: Carrier::Name(name.to_owned()), to, at });
        }
    }
}
