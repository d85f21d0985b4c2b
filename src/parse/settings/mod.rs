//! Names with values, wherever they are printed: as settings, as metrics and as marks of progress.

mod columns;
mod command;
mod outline;
mod pairs;
mod progress;
mod readings;
mod syntax;

use fnv::FnvHashMap;

#[cfg(feature = "project")]
pub use command::bare_model;
pub use command::{claims_of_command, command_of_line};
pub use readings::metric_named;

use super::Passage;
use super::trace::Code;
use crate::catalog::{Vocabulary, names};
use crate::clean::{Document, Line};
use crate::facts::{Claim, Facts, Lever, Param, Span, Style, Value};
use outline::Outline;
use pairs::{Pair, PairReader, Separator};

/// The largest config dumps have a few thousand names.
const MAX_NAMES: usize = 8192;
/// Of a name whose value keeps changing, the first ones and the last are kept.
const MAX_VALUES: usize = 12;
const VARIABLE_PREFIXES: [&str; 9] =
    ["PYTORCH_", "XLA_", "CUDA_", "TF_", "JULIA_", "OLLAMA_", "RAY_", "NCCL_", "SLURM_"];

/// Gives the places of the values that are free text, in order.
pub fn read(document: &Document, code: &Code, vocabulary: &Vocabulary, facts: &mut Facts) -> Vec<Span> {
    let mut free_text = Vec::new();
    let mut reader = PairReader::default();
    let mut columns = columns::Columns::default();
    let mut outline = Outline::default();
    let mut kept: FnvHashMap<String, Vec<Claim>> = FnvHashMap::default();
    let mut pairs = Vec::new();
    let mut command_end = 0;
    for line in document.lines() {
        if line.offset < command_end || code.is_foreign(line.offset) {
            continue;
        }
        if let Some(end) = command::read(document, line, vocabulary, &mut free_text, facts) {
            command_end = end;
            continue;
        }
        pairs.clear();
        reader.read(line.text, &mut pairs);
        columns.read(document, line, facts);
        let section = outline.read(line.text);
        let has_loss = readings::read(document, line, &pairs, facts);
        let is_progress = progress::read(document, line, &pairs, has_loss, facts);
        for (index, pair) in pairs.iter().enumerate() {
            let is_rate = matches!(pair.name, "lr" | "learning_rate");
            if is_rate || !(is_progress || pair.separator == Separator::Space) {
                let section = section.filter(|_| index == 0 && pair.path.is_empty() && pair.owner.is_none());
                keep(&mut kept, document, line, pair, section, is_progress);
            }
        }
    }
    for claim in kept.into_values().flatten() {
        let is_free = claim.style != Style::Phrase && names::is_free_text(&claim.key, &claim.value);
        // The name itself may be one that a framework is known by.
        let value =
            claim.span.map(|span| Span { start: span.end.saturating_sub(claim.value.to_string().len() + 1), ..span });
        free_text.extend(value.filter(|_| is_free));
        facts.claims.push(claim);
    }
    free_text.sort_by_key(|span| span.start);
    free_text
}

fn keep(
    kept: &mut FnvHashMap<String, Vec<Claim>>,
    document: &Document,
    line: Line<'_>,
    pair: &Pair<'_>,
    section: Option<&str>,
    is_progress: bool,
) {
    let style = if is_progress { Style::Phrase } else { style(pair) };
    let written = if style == Style::Phrase { pair.phrase } else { pair.name };
    let name = match section.unwrap_or(&pair.path) {
        path if path.is_empty() || !matches!(style, Style::Config | Style::Keyword) => written.to_owned(),
        path => format!("{path}.{written}"),
    };
    // No list of sizes has an item that starts with 0.
    let may_be_grouped = (style == Style::Phrase && !is_a_picture_size(pair.name)) || pair.value.contains(",0");
    let value = match pair.separator {
        Separator::Switch => Value::Bool(true),
        _ if may_be_grouped => Value::read_grouped(pair.value),
        _ if let Some(product) = product(pair) => product,
        _ => Value::read(pair.value),
    };
    let known = kept.get(&name);
    let is_repeat =
        known.and_then(|values| values.last()).is_some_and(|last| last.value == value && last.style == style);
    if is_repeat || (known.is_none() && kept.len() >= MAX_NAMES) {
        return;
    }
    let range = line.range_of(written).start..line.range_of(pair.value).end;
    // A printed array is no call to edit. Its type is a sign.
    let is_of_an_array = matches!(pair.owner, Some("tensor" | "array" | "Array"));
    if is_of_an_array || is_recommended(Passage::new(document, range.clone())) {
        return;
    }
    let claim = Claim {
        is_bare: pair.separator == Separator::Switch,
        owner: pair.owner.map(str::to_owned),
        form: (style == Style::Config).then(|| form(line, pair, section)),
        ..Claim::new(&name, value, style, Some(document.span(range)))
    };
    let values = kept.entry(name).or_default();
    values.truncate(MAX_VALUES - 1);
    values.push(claim);
}

/// A config that is echoed as it is written can say `5 * 8`. With anything else after the sign, the value is unknown.
fn product(pair: &Pair<'_>) -> Option<Value> {
    let first = Value::read(pair.value).count().filter(|_| pair.separator == Separator::Equals)?;
    let factors = pair.rest.split('#').next()?.trim().strip_prefix('*')?.split('*');
    let product = factors.map(|factor| Value::read(factor).count()).try_fold(first, |all, next| all.checked_mul(next?));
    let known = product.and_then(|product| i64::try_from(product).ok());
    Some(known.map_or_else(|| Value::Text("unknown".into()), Value::Integer))
}

pub fn is_a_picture_size(name: &str) -> bool {
    Param::from(Lever::Resolution).is_named(name)
}

/// The name and its separator as they are written, so that a new value can take the old one's place.
fn form(line: Line<'_>, pair: &Pair<'_>, section: Option<&str>) -> String {
    let [name, value] = [pair.name, pair.value].map(|part| line.range_of(part).start - line.offset);
    let start = name - usize::from(line.text[..name].ends_with(['"', '\'']));
    let quote = pair.value.get(..1).filter(|first| matches!(*first, "\"" | "'")).unwrap_or_default();
    let place = section.map(|section| format!("  # under {section}")).unwrap_or_default();
    format!("{}{quote}{{value}}{quote}{place}", &line.text[start..value])
}

fn style(pair: &Pair<'_>) -> Style {
    let is_plain_word = pair.name.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_capitalised = pair.name.starts_with(char::is_uppercase) && pair.name.contains(char::is_lowercase);
    match pair.owner {
        _ if pair.name.starts_with("--") => Style::Flag,
        _ if is_variable(pair.name) => Style::Env,
        Some("Namespace") => Style::Parsed,
        Some(_) if pair.separator == Separator::Equals => Style::Keyword,
        _ if (is_plain_word && pair.phrase != pair.name) || (is_capitalised && !pair.name.contains('.')) => {
            Style::Phrase
        }
        _ if pair.separator == Separator::Space => Style::Phrase,
        _ => Style::Config,
    }
}

pub fn is_variable(name: &str) -> bool {
    VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The variables that bear on memory. No other is ever put in a report, since any other could hold a secret.
pub fn is_memory_variable(name: &str) -> bool {
    const NAMES: [&str; 12] = [
        "CUDA_VISIBLE_DEVICES",
        "XLA_FLAGS",
        "TF_FORCE_GPU_ALLOW_GROWTH",
        "TF_FORCE_UNIFIED_MEMORY",
        "TF_GPU_ALLOCATOR",
        "NCCL_SHM_DISABLE",
        "RAY_memory_usage_threshold",
        "SLURM_MEM_PER_NODE",
        "OLLAMA_CONTEXT_LENGTH",
        "OLLAMA_NUM_PARALLEL",
        "OLLAMA_KV_CACHE_TYPE",
        "JULIA_CUDA_MEMORY_POOL",
    ];
    const ENDINGS: [&str; 6] =
        ["_ALLOC_CONF", "_MEM_FRACTION", "_PREALLOCATE", "_CLIENT_ALLOCATOR", "_WATERMARK_RATIO", "_MEMORY_LIMIT"];
    NAMES.contains(&name) || (is_variable(name) && ENDINGS.iter().any(|ending| name.ends_with(ending)))
}

/// Whether a message only recommends this setting, as PyTorch's does whatever the figures are.
fn is_recommended(at: Passage<'_>) -> bool {
    const ADVICE: [&str; 11] = [
        "e.g. ",
        "try ",
        "Try ",
        "setting ",
        "Use ",
        "Set ",
        " set ",
        "passing ",
        "consider ",
        "Consider ",
        "Disable ",
    ];
    let before = at.preceding(28);
    before.has_any(&ADVICE) && at.line_before().text().trim() != "set" && !at.line_before().has("Setting ")
}
