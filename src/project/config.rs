//! YAML, JSON and TOML, with their includes and interpolations.

use fnv::FnvHashMap;
use saphyr_parser::{Event, Parser, Span};
use toml::de::{DeTable, DeValue};

use super::arguments::{Arguments, Extent};
use super::store::{folder_of, joined};
use super::values::{Held, MAX_DEPTH, Traced};
use super::{Reader, copies, flat, mentions};
use crate::facts::{Claim, Doubt, Site, Style, Value, range_in};

const INCLUDE_KEYS: [&str; 14] = [
    "_base_",
    "_BASE_",
    "__base__",
    "_base",
    "BASE",
    "base",
    "base_config",
    "include",
    "includes",
    "__include__",
    "extends",
    "inherit",
    "inherit_from",
    "parent",
];
const MAX_INCLUDES: usize = 32;

pub const ENDINGS: [&str; 8] = [".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".conf", ".gin"];

pub fn is_config(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    ENDINGS.iter().any(|ending| path.ends_with(ending))
}

/// One file, as it is written.
pub fn parse(reader: &mut Reader<'_>, file: usize) -> Option<Held> {
    reader.in_job.insert(file);
    let language =
        if reader.store.path(file).to_ascii_lowercase().ends_with(".toml") { "TOML" } else { "YAML or JSON" };
    match try_parse(reader, file) {
        Ok(held) => return Some(held),
        Err(Fault::TooDeep) => reader.store.note_too_complex(file),
        Err(Fault::Syntax(offset)) => reader.store.note_syntax_error(file, language, offset),
    }
    None
}

/// For a file that may have nothing to do with the job.
pub fn parse_quietly(reader: &mut Reader<'_>, file: usize) -> Option<Held> {
    try_parse(reader, file).ok()
}

fn try_parse(reader: &mut Reader<'_>, file: usize) -> Result<Held, Fault> {
    if !reader.store.allowance.spend(4 * reader.store.text(file).len()) {
        return Err(Fault::TooDeep);
    }
    let path = reader.store.path(file).to_ascii_lowercase();
    let text = as_parsers_take_it(&path, reader.store.text(file));
    let mut builder = Builder { reader, file, text: &text, anchors: FnvHashMap::default(), last: (0, 0) };
    match path.rsplit('.').next().unwrap_or_default() {
        "toml" => builder.toml(),
        "ini" | "cfg" | "conf" => Ok(flat::ini(reader, file)),
        "gin" => Ok(flat::gin(reader, file)),
        _ => builder.yaml(),
    }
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
        reader.store.note_too_complex(file);
    }
    reader.loaded.push(file);
    mentions::in_config(reader, table);
    copies::note(reader, table);
    Some(table)
}

fn with_includes(reader: &mut Reader<'_>, file: usize, seen: &mut Vec<usize>) -> Option<usize> {
    if seen.contains(&file) || seen.len() >= MAX_INCLUDES {
        reader.store.note_too_complex(file);
        return None;
    }
    seen.push(file);
    let own = parse(reader, file)?.table()?;
    let named = INCLUDE_KEYS.iter().filter_map(|key| reader.heap.get(own, key)).flat_map(Held::items);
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
    // Two bases may share one of their own.
    seen.retain(|other| *other != file);
    reader.heap.merge(whole, own);
    Some(whole)
}

/// A value that is only `${a.b}` becomes the value there, with its site.
pub fn interpolate(reader: &mut Reader<'_>, root: usize) {
    const MAX_HOPS: usize = 8;
    for (path, held) in reader.heap.leaves(root).0 {
        if let Some(value) = held.traced().and_then(|traced| from_environment(reader, traced)) {
            reader.heap.set_path(root, &path, value);
        }
    }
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
            std::iter::successors(Some((path.clone(), held.clone())), follow).take(MAX_HOPS).skip(1).last()
        {
            let reference = held.traced().and_then(|traced| traced.site.clone());
            reader.heap.set_path(root, &path, target.handed_over_at(reference));
        }
    }
}

/// `${oc.env:NAME,default}`, perhaps inside `${oc.decode:…}`.
fn from_environment(reader: &Reader<'_>, traced: &Traced) -> Option<Held> {
    let Value::Text(text) = &traced.value else { return None };
    let inner = text.trim_start_matches("${oc.decode:").strip_prefix("${oc.env:")?.trim_end_matches('}');
    let (name, default) = inner.split_once(',').map_or((inner, ""), |(name, default)| (name, default.trim()));
    let start =
        traced.site.as_ref()?.range.start + range_in(text, if default.is_empty() { name } else { default }).start;
    let site = traced.site.clone().map(|site| Site { range: start..start + default.len(), ..site });
    let default = Traced { value: Value::read(default), site, ..traced.clone() };
    reader.variable(name, &if inner.contains(',') { default.into() } else { Held::Unknown })
}

/// The configs that the command or the log names, and that no script was seen to open: a tool's.
pub fn read_unopened(reader: &mut Reader<'_>, arguments: &Arguments) {
    let words = arguments.words.iter().filter_map(|word| word.text.rsplit('=').next()).filter(|path| is_config(path));
    let typed: Vec<_> = words.filter_map(|path| reader.open_typed(path)).collect();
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
        } else if let Held::List(_) = held {
            reader.uses.of_name(&bare(&path), &held);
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
    anchors: FnvHashMap<usize, Held>,
    /// The last count of characters that was turned into an offset, and that offset.
    last: (usize, usize),
}

type Events<'t> = dyn Iterator<Item = Result<(Event<'t>, Span), saphyr_parser::ScanError>> + 't;

impl<'t> Builder<'_, '_, 't> {
    fn scalar(&self, path: &str, value: Value, range: Option<std::ops::Range<usize>>) -> Held {
        let site = range.map(|range| Site { file: self.file, range });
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
            Event::Alias(anchor) => {
                let alias =
                    Site { file: self.file, range: self.offset(span.start.index())..self.offset(span.end.index()) };
                return Ok(Some(self.anchors.get(&anchor).cloned().unwrap_or_default().handed_over_at(Some(alias))));
            }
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

/// The line that gives a claim a new value, where its file is not written as YAML is.
pub fn form(path: &str, claim: &Claim) -> Option<String> {
    let (section, key) = claim.name.rsplit_once('.').unwrap_or(("", &claim.name));
    let place = if section.is_empty() { String::new() } else { format!("  # under {section}") };
    let quoted = if matches!(claim.value, Value::Text(_)) { "\"{value}\"" } else { "{value}" };
    Some(match path.rsplit('.').next()? {
        "toml" => format!("{key} = {quoted}{place}"),
        "ini" | "cfg" | "conf" => format!("{key} = {{value}}{place}"),
        "gin" => format!("{} = {quoted}", claim.name),
        "json" => format!("\"{key}\": {quoted}"),
        _ => return None,
    })
}
