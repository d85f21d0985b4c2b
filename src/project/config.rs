//! YAML, JSON and TOML, with their includes and interpolations.

use fnv::FnvHashMap;
use saphyr_parser::{Event, Parser, Span};
use toml::de::{DeTable, DeValue};

use super::arguments::{Arguments, Extent};
use super::store::{folder_of, joined};
use super::values::{Held, MAX_DEPTH, Traced};
use super::{Reader, mentions};
use crate::facts::{Doubt, Site, Style, Value};

const INCLUDE_KEYS: [&str; 8] = ["_base_", "_BASE_", "BASE", "base", "include", "includes", "extends", "inherit_from"];
const MAX_INCLUDES: usize = 32;

pub fn is_config(path: &str) -> bool {
    [".yaml", ".yml", ".json", ".toml"].iter().any(|ending| path.to_ascii_lowercase().ends_with(ending))
}

/// One file, as it is written.
pub fn parse(reader: &mut Reader<'_>, file: usize) -> Option<Held> {
    if !reader.store.allowance.spend(4 * reader.store.text(file).len()) {
        return None;
    }
    let text = as_parsers_take_it(reader.store.path(file), reader.store.text(file));
    reader.in_job.insert(file);
    let body = text.trim_start_matches('\u{feff}');
    let mut builder = Builder {
        reader,
        file,
        text: body,
        shift: text.len() - body.len(),
        anchors: FnvHashMap::default(),
        last: (0, 0),
    };
    let is_toml = builder.reader.store.path(file).to_ascii_lowercase().ends_with(".toml");
    let parsed = if is_toml { builder.toml() } else { builder.yaml() };
    let shift = builder.shift;
    match parsed {
        Ok(held) => return Some(held),
        Err(Fault::TooDeep) => reader.store.is_too_complex(file),
        Err(Fault::Syntax(offset)) => {
            reader.store.does_not_parse(file, if is_toml { "TOML" } else { "YAML or JSON" }, offset + shift)
        }
    }
    None
}

/// Blanks out what a YAML parser would refuse or misread. Every byte keeps its place.
fn as_parsers_take_it(path: &str, text: &str) -> String {
    // A config that was copied from a web page has no-break spaces.
    let mut text = text.replace('\u{a0}', "  ");
    if path.to_ascii_lowercase().ends_with(".json") {
        // If this fails, so does the parser, which can say where.
        let _ = json_strip_comments::strip(&mut text);
        // JSON writes an emoji as two halves, which are no characters to YAML. No setting is one.
        for half in ["\\ud", "\\uD"] {
            text = text.replace(half, "\\uf");
        }
    }
    text
}

/// A file with what it includes, and its `${references}` followed.
pub fn load(reader: &mut Reader<'_>, file: usize) -> Option<usize> {
    let table = with_includes(reader, file, &mut Vec::new())?;
    interpolate(reader, table);
    if !reader.heap.leaves(table).1 {
        reader.store.is_too_complex(file);
    }
    reader.loaded.push(file);
    mentions::in_config(reader, table);
    Some(table)
}

fn with_includes(reader: &mut Reader<'_>, file: usize, seen: &mut Vec<usize>) -> Option<usize> {
    if seen.contains(&file) || seen.len() >= MAX_INCLUDES {
        reader.store.is_too_complex(file);
        return None;
    }
    seen.push(file);
    let own = parse(reader, file)?.table()?;
    let named = INCLUDE_KEYS.iter().filter_map(|key| reader.heap.get(own, key)).flat_map(|held| match held {
        Held::List(items) => items.to_vec(),
        single => vec![single.clone()],
    });
    let paths: Vec<_> =
        named.filter_map(|held| held.text().filter(|path| is_config(path)).map(str::to_owned)).collect();
    if paths.is_empty() {
        return Some(own);
    }
    let whole = reader.heap.table(None);
    for path in paths {
        let beside = joined(folder_of(reader.store.path(file)), &path);
        let base = reader.store.open(&beside).or_else(|| reader.store.open(&path));
        if let Some(base) = base.and_then(|base| with_includes(reader, base, seen)) {
            reader.heap.merge(whole, base);
        }
    }
    reader.heap.merge(whole, own);
    Some(whole)
}

/// A value that is only `${a.b}` becomes the value there, with its site.
pub fn interpolate(reader: &mut Reader<'_>, root: usize) {
    const MAX_HOPS: usize = 8;
    for (path, held) in reader.heap.leaves(root).0 {
        let follow = |(path, held): &(String, Held)| {
            reader.store.allowance.spend(held.size()).then_some(())?;
            let reference = held.text()?.strip_prefix("${")?.strip_suffix('}')?;
            let name = reference.trim_start_matches('.');
            let ups = reference.len() - name.len();
            let kept = if ups == 0 { 0 } else { path.split('.').count().checked_sub(ups)? };
            let target = path.split('.').take(kept).chain([name]).collect::<Vec<_>>().join(".");
            Some((target.clone(), reader.heap.at_path(root, &target)?))
        };
        if let Some((_, target)) =
            std::iter::successors(Some((path.clone(), held)), follow).take(MAX_HOPS).skip(1).last()
        {
            reader.heap.set_path(root, &path, target);
        }
    }
}

/// The configs that the command or the log names, and that no script was seen to open: a tool's.
pub fn read_unopened(reader: &mut Reader<'_>, arguments: &Arguments) {
    let words = arguments.words.iter().filter_map(|word| word.text.rsplit('=').next()).filter(|path| is_config(path));
    let typed: Vec<_> = words.filter_map(|path| reader.store.open_by_ending(path, &[""], |_| true)).collect();
    let named = arguments.configs.iter().map(|file| (*file, Some(Doubt::Untied)));
    // Of several, the tool decides which one wins.
    let doubt = arguments.words.iter().filter_map(|word| word.doubt).max();
    let doubt = doubt.max((arguments.extent != Extent::Whole || typed.len() > 1).then_some(Doubt::Untied));
    for (file, doubt) in typed.into_iter().map(|file| (file, doubt)).chain(named) {
        if !reader.loaded.contains(&file) {
            use_all(reader, file, doubt);
        }
    }
}

/// Takes every value of a config as one that the job reads.
pub fn use_all(reader: &mut Reader<'_>, file: usize, doubt: Option<Doubt>) {
    let Some(table) = load(reader, file) else { return };
    doubt.into_iter().for_each(|doubt| reader.heap.doubt(table, doubt));
    for (path, held) in reader.heap.leaves(table).0 {
        // wandb wraps each value in a table of its own.
        let bare = |path: &str| path.split('.').filter(|key| *key != "value").collect::<Vec<_>>().join(".");
        if let Some(traced) = held.traced().filter(|_| !path.starts_with("_wandb") && !path.ends_with(".desc")) {
            reader.uses.of_name(&bare(&path), &Traced { name: bare(&traced.name), ..traced.clone() }.into());
        }
    }
}

enum Fault {
    Syntax(usize),
    TooDeep,
}

struct Builder<'r, 'f, 't> {
    reader: &'r mut Reader<'f>,
    file: usize,
    text: &'t str,
    /// The length of a byte-order mark.
    shift: usize,
    anchors: FnvHashMap<usize, Held>,
    /// The last count of characters that was turned into an offset, and that offset.
    last: (usize, usize),
}

type Events<'t> = dyn Iterator<Item = Result<(Event<'t>, Span), saphyr_parser::ScanError>> + 't;

impl<'t> Builder<'_, '_, 't> {
    fn scalar(&self, path: &str, value: Value, range: Option<std::ops::Range<usize>>) -> Held {
        let site = range.map(|range| Site { file: self.file, range: range.start + self.shift..range.end + self.shift });
        Traced { name: path.to_owned(), style: Style::Config, ..Traced::new(value, site) }.into()
    }

    /// The YAML parser counts characters.
    fn offset(&mut self, characters: usize) -> usize {
        let (count, start) = if self.last.0 <= characters { self.last } else { (0, 0) };
        let offset =
            self.text[start..].char_indices().nth(characters - count).map_or(self.text.len(), |(at, _)| start + at);
        self.last = (characters, offset);
        offset
    }

    fn yaml(&mut self) -> Result<Held, Fault> {
        let is_content = |event: &Result<(Event<'_>, Span), _>| {
            !matches!(event, Ok((Event::StreamStart | Event::DocumentStart(_), _)))
        };
        let mut events = Parser::new_from_str(self.text).filter(is_content);
        Ok(self.node(&mut events, "", 0)?.unwrap_or_default())
    }

    /// `None` at the end of the collection that it would be in.
    fn node(&mut self, events: &mut Events<'t>, path: &str, depth: usize) -> Result<Option<Held>, Fault> {
        let Some(event) = events.next() else { return Ok(None) };
        if !self.reader.store.allowance.spend(256 + 2 * path.len()) {
            return Err(Fault::TooDeep);
        }
        let (event, span) = event.map_err(|error| Fault::Syntax(self.offset(error.marker().index())))?;
        let (held, anchor) = match event {
            _ if depth > MAX_DEPTH => return Err(Fault::TooDeep),
            Event::Alias(anchor) => return Ok(Some(self.anchors.get(&anchor).cloned().unwrap_or_default())),
            Event::Scalar(text, _, anchor, _) => {
                let (start, end) = (self.offset(span.start.index()), self.offset(span.end.index()));
                let at =
                    self.text.get(start..end).and_then(|written| written.find(&*text)).filter(|_| !text.is_empty());
                (self.scalar(path, Value::read(&text), at.map(|at| start + at..start + at + text.len())), anchor)
            }
            Event::SequenceStart(anchor, _) => {
                let items = std::iter::from_fn(|| self.node(events, path, depth + 1).transpose());
                (Held::list(items.collect::<Result<Vec<_>, _>>()?), anchor)
            }
            Event::MappingStart(anchor, _) => (Held::Table(self.mapping(events, path, depth)?), anchor),
            _ => return Ok(None),
        };
        self.anchors.insert(anchor, held.clone());
        Ok(Some(held))
    }

    fn mapping(&mut self, events: &mut Events<'t>, path: &str, depth: usize) -> Result<usize, Fault> {
        let table = self.reader.heap.table(None);
        while let Some(key) = self.node(events, "", depth + 1)? {
            let key = key.value().map(Value::to_string).unwrap_or_default();
            self.reader.store.allowance.spend(key.len());
            let is_merge = key == "<<";
            let held = self.node(events, &if is_merge { path.to_owned() } else { below(path, &key) }, depth + 1)?;
            match held.unwrap_or_default() {
                Held::Table(base) if is_merge => self.reader.heap.set_parent(table, Some(base)),
                Held::List(bases) if is_merge => {
                    self.reader.heap.set_parent(table, bases.first().and_then(Held::table))
                }
                held => self.reader.heap.set(table, &key, held),
            }
        }
        Ok(table)
    }

    fn toml(&mut self) -> Result<Held, Fault> {
        let parsed =
            DeTable::parse(self.text).map_err(|error| Fault::Syntax(error.span().unwrap_or_default().start))?;
        Ok(self.toml_table(parsed.get_ref(), ""))
    }

    fn toml_table(&mut self, entries: &DeTable<'_>, path: &str) -> Held {
        let table = self.reader.heap.table(None);
        for (key, value) in entries {
            if !self.reader.store.allowance.spend(256 + 2 * path.len()) {
                break;
            }
            let (path, span) = (below(path, key.get_ref()), value.span());
            let held = match value.get_ref() {
                DeValue::Table(inner) => self.toml_table(inner, &path),
                DeValue::Array(_) => Held::Unknown,
                DeValue::String(text) => {
                    let at = self.text[span.clone()].find(&**text).map(|at| span.start + at);
                    let value = Some(Value::read(text)).filter(|value| value.number().is_some());
                    self.scalar(
                        &path,
                        value.unwrap_or_else(|| Value::Text(text.to_string())),
                        at.map(|at| at..at + text.len()),
                    )
                }
                _ => self.scalar(&path, Value::read(&self.text[span.clone()]), Some(span)),
            };
            self.reader.heap.set(table, key.get_ref(), held);
        }
        Held::Table(table)
    }
}

fn below(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}
