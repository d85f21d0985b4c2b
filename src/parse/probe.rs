//! The line that oomdoc's own probe prints. Anyone can forge one, so only plain names and numbers are taken from it.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;

use super::{Passage, figure};
use crate::clean::Document;
use crate::facts::{
    Authority, Bytes, Claim, Facts, Finiteness, Holder, Inspection, Located, Quantity, Roles, Shape, Sign, Style,
    Value, is_plain_name,
};
use crate::literals::Literals;

pub const OPENING: &str = "oomdoc-probe/";
const LINES_AT_EACH_END: usize = 32;
/// Twice what the probe writes.
const MAX_LENGTH: usize = 8 << 10;
const MAX_NAME: usize = 100;

#[derive(Deserialize, Default)]
#[serde(default)]
struct Record {
    failure: String,
    roles: Option<BTreeMap<String, u64>>,
    at_update: Option<BTreeMap<String, u64>>,
    reached: f64,
    head: u64,
    has_optimizer: bool,
    updates: u64,
    holders: Vec<HolderEntry>,
    largest: Vec<ArrayEntry>,
    arrays: Vec<ArrayEntry>,
    input: Option<ArrayEntry>,
    #[serde(rename = "weights_dtype")]
    dtype: Option<String>,
    autocast: Option<String>,
    finite: BTreeMap<String, Finiteness>,
    process: Option<u64>,
    cap: Option<u64>,
    /// Each with its name, its value and its object's class.
    settings: Vec<(String, serde_json::Value, String)>,
    model: BTreeMap<String, serde_json::Value>,
}

#[derive(Deserialize)]
struct HolderEntry {
    name: String,
    types: Vec<String>,
    count: u64,
    passes: u64,
    bytes: u64,
    in_pass: bool,
}

#[derive(Deserialize)]
struct ArrayEntry {
    name: String,
    dtype: String,
    shape: Vec<u64>,
}

/// Gives the stretches that it has read, in which no other parser is to look.
pub fn read(document: &Document, facts: &mut Facts) -> Vec<Range<usize>> {
    let read_one = |(_, start): (usize, usize)| {
        let line = document.line_at(start);
        let at = Passage::new(document, start..line.range().end.min(start + MAX_LENGTH));
        let json = at.text()[OPENING.len()..].strip_prefix("1 ");
        match json.and_then(|json| serde_json::Deserializer::from_str(json).into_iter::<Record>().next()?.ok()) {
            Some(record) => record.add_to(facts, at, line.rank),
            None if at.has("{") => facts.add_sign(Sign::UnreadableProbe, at.span()),
            None => return None,
        }
        Some(line.range())
    };
    if !document.flat().contains(OPENING) {
        return Vec::new();
    }
    Literals::new([OPENING]).find(document.flat(), |_| LINES_AT_EACH_END).into_iter().filter_map(read_one).collect()
}

/// The stretch from `opening` to the end of its value, or else the whole line.
fn place<'a>(line: Passage<'a>, opening: &str) -> Passage<'a> {
    let Some(rest) = line.text().find(opening).map(|start| &line.text()[start..]) else { return line };
    let closers: &[char] = if opening.ends_with(':') { &[',', '}'] } else { &['}', ']'] };
    line.part(&rest[..rest[opening.len()..].find(closers).map_or(rest.len(), |end| opening.len() + end)])
}

fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME && is_plain_name(name.trim_matches(['(', ')'])) && !name.contains(['-', '+', '/'])
}

fn plain_value(value: &serde_json::Value) -> Option<Value> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let is_plain =
        text.len() <= MAX_NAME && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    is_plain.then(|| Value::read(&text))
}

impl Record {
    fn add_to(self, facts: &mut Facts, line: Passage<'_>, rank: Option<u32>) {
        let field = |name: &str| place(line, &format!("\"{name}\":"));
        let size = |sizes: &BTreeMap<String, u64>, name: &str| Bytes(sizes.get(name).copied().unwrap_or(0));
        let arrays = |key: &'static str, entries: &[ArrayEntry]| {
            entries.iter().filter_map(|entry| entry.located(line.after(key)?)).collect()
        };
        let dtype = |key, name: &Option<String>| Some(field(key).located(name.clone().filter(|name| is_name(name))?));
        let finite = |part: &str| Some(field(part).located(*self.finite.get(part)?));
        self.add_settings(facts, line);
        facts.add_size(Quantity::HostLimit, self.cap.map(|cap| field("cap").located(Bytes(cap))));
        facts.inspections.push(Inspection {
            span: line.span(),
            rank,
            is_of_memory: self.failure == "memory",
            roles: self.roles.as_ref().map(|roles| {
                let [weights, gradients, optimizer, graph, rest] =
                    ["weights", "gradients", "optimizer", "graph", "rest"].map(|role| size(roles, role));
                place(line, "\"roles\":{").located(Roles { weights, gradients, optimizer, graph, rest })
            }),
            at_update: self.at_update.as_ref().map(|state| (size(state, "gradients"), size(state, "optimizer"))),
            reached: self.reached.clamp(0.0, 1.0),
            head: self.head,
            has_optimizer: self.has_optimizer,
            updates: self.updates,
            holders: self.holders.iter().filter_map(|entry| entry.located(line.after("\"holders\"")?)).collect(),
            largest: arrays("\"largest\"", &self.largest),
            in_frames: arrays("\"arrays\"", &self.arrays),
            input: self.input.as_ref().and_then(|input| {
                let array = input.located(line.after("\"input\":")?)?;
                Some(Located::new(array.value.1, array.span))
            }),
            dtype: dtype("weights_dtype", &self.dtype),
            autocast: dtype("autocast", &self.autocast),
            inputs: finite("inputs"),
            weights: finite("weights"),
            logits: finite("logits"),
            process: self.process.map(Bytes),
            ..Inspection::default()
        });
    }

    fn add_settings(&self, facts: &mut Facts, line: Passage<'_>) {
        for (name, value, owner) in self.settings.iter().filter(|(name, ..)| is_name(name) && is_plain_name(name)) {
            let Some(value) = plain_value(value) else { continue };
            let style = match owner.as_str() {
                "Namespace" => Style::Parsed,
                "dict" => Style::Config,
                _ => Style::Keyword,
            };
            let claim = Claim::new(name, value, style, Some(place(line, &format!("[\"{name}\",")).span()));
            let owner =
                Some(owner.clone()).filter(|owner| style == Style::Keyword && is_name(owner) && is_plain_name(owner));
            facts.claims.push(Claim { owner, ..claim.with_authority(Authority::Probe) });
        }
        let span = Some(place(line, "\"model_type\":").span());
        let dimensions = self.model.iter().filter(|(name, _)| is_name(name));
        facts.claims.extend(
            dimensions.filter_map(|(name, value)| Some(Claim::new(name, plain_value(value)?, Style::Phrase, span))),
        );
    }
}

impl HolderEntry {
    fn located(&self, list: Passage<'_>) -> Option<Located<Holder>> {
        let holder = Holder {
            name: self.name.clone(),
            types: self.types.clone(),
            count: self.count,
            passes: self.passes,
            bytes: Bytes(self.bytes),
            is_in_pass: self.in_pass,
            ..Holder::default()
        };
        is_name(&self.name).then(|| place(list, &format!("\"name\":\"{}\"", self.name)).until(",").located(holder))
    }
}

impl ArrayEntry {
    fn located(&self, list: Passage<'_>) -> Option<Located<(String, Shape)>> {
        const MAX_AXES: usize = 16;
        let dtype = figure::named_dtype(&self.dtype).filter(|_| is_name(&self.name) && self.shape.len() <= MAX_AXES)?;
        let array = (self.name.clone(), Shape { dtype, dims: self.shape.clone() });
        Some(place(list, &format!("\"name\":\"{}\"", self.name)).located(array))
    }
}
