//! The pairs that are metrics: loss, gradient norm, loss scale and memory.

use super::pairs::Pair;
use crate::clean::{Document, Line};
use crate::facts::{Facts, Metric, Quantity, Reading};
use crate::parse::{Passage, figure};

/// Records a line's metrics, and tells whether a loss is among them.
pub fn read(document: &Document, line: Line<'_>, pairs: &[Pair<'_>], facts: &mut Facts) -> bool {
    let mut has_loss = false;
    for pair in pairs.iter().filter(|pair| pair.owner.is_none() && !pair.name.starts_with('-')) {
        let Some(metric) = metric(pair.name, pair.phrase) else { continue };
        let at = Passage::new(document, line.range_of(pair.name).start..line.range_of(pair.value).end);
        let value = match metric {
            Metric::Memory => memory(pair, at, line, facts),
            // Lightning's bar prints `nan.0`.
            _ => pair.value.trim_matches(['\'', '"']).trim_end_matches(".0").parse().ok(),
        };
        if let Some(value) = value {
            let before = &line.text[..line.range_of(pair.name).start - line.offset];
            let held_out =
                if metric == Metric::Loss && !pair.name.contains("train") && is_held_out(before) { "val " } else { "" };
            let name = held_out.to_owned() + &pair.phrase.to_ascii_lowercase();
            facts.readings.push(Reading { metric, name, value, span: at.span() });
            has_loss |= metric == Metric::Loss;
        }
    }
    let rate = pairs.iter().find(|pair| has_loss && matches!(pair.name, "learning_rate" | "lr"));
    // `0.0000` is a small rate that was rounded.
    if let Some(pair) = rate.filter(|pair| !pair.value.ends_with("00"))
        && let Ok(value) = pair.value.trim_matches(['\'', '"']).parse()
    {
        let span = document.span(line.range_of(pair.name).start..line.range_of(pair.value).end);
        facts.readings.push(Reading { metric: Metric::LearningRate, name: pair.name.to_owned(), value, span });
    }
    has_loss
}

/// Whether the last word of a line that names a phase is of an evaluation, as in `Test: [3/30]` or `Validating:`.
fn is_held_out(before: &str) -> bool {
    const HELD_OUT: [&str; 9] =
        ["val", "valid", "validation", "validating", "eval", "evaluation", "evaluating", "test", "testing"];
    const REACH: usize = 200;
    let near = &before[before.floor_char_boundary(before.len().saturating_sub(REACH))..];
    // A path or a longer name is one word, and names no phase.
    let words = near.rsplit(|letter: char| !letter.is_ascii_alphanumeric() && !"_/.-".contains(letter));
    let is_training = |word: &&str| word.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("train"));
    words.take_while(|word| !is_training(word)).any(|word| HELD_OUT.iter().any(|own| own.eq_ignore_ascii_case(word)))
}

pub fn metric_named(name: &str) -> Option<Metric> {
    metric(name, name)
}

/// `phrase` ends in `name`.
fn metric(name: &str, phrase: &str) -> Option<Metric> {
    let mut buffer = [0; 48];
    let phrase = &phrase.as_bytes()[phrase.len().saturating_sub(buffer.len())..];
    let lower = &mut buffer[..phrase.len()];
    lower
        .iter_mut()
        .zip(phrase)
        .for_each(|(to, from)| *to = if *from == b' ' { b'_' } else { from.to_ascii_lowercase() });
    let phrase = str::from_utf8(lower).ok()?;
    let name = &phrase[phrase.len().saturating_sub(name.len())..];
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| phrase.ends_with(ending));
    if ends_in(&["loss_scale", "grad_scale"]) && !phrase.contains("attempted") && !phrase.contains("init") {
        Some(Metric::LossScale)
    } else if name.contains("loss") {
        let is_a_setting = ["weight", "coef", "type", "scale", "lambda", "best", "min_", "ratio", "factor"]
            .iter()
            .any(|word| name.contains(word));
        (!is_a_setting).then_some(Metric::Loss)
    } else if ends_in(&["grad_norm", "gnorm", "gradient_norm"]) && !phrase.contains("max_") && !phrase.contains("clip")
    {
        Some(Metric::GradientNorm)
    } else if name.ends_with("approx_kl") {
        Some(Metric::PolicyShift)
    } else if name.contains("reward") {
        Some(Metric::Reward)
    } else {
        let is_memory = phrase.contains("mem") || ends_in(&["rss", "vram", "allocated", "_ram"]);
        let not_use = ["free", "avail", "total", "limit", "fraction", "util", "size", "request", "swap"];
        (is_memory && !not_use.iter().any(|word| phrase.contains(word))).then_some(Metric::Memory)
    }
}

fn memory(pair: &Pair<'_>, at: Passage<'_>, line: Line<'_>, facts: &mut Facts) -> Option<f64> {
    let with_unit = &line.text[line.range_of(pair.value).start - line.offset..];
    let Ok((_, size)) = figure::size(with_unit) else { return pair.value.parse().ok() };
    let phrase = pair.phrase.to_ascii_lowercase();
    if (phrase.contains("max") || phrase.contains("peak")) && !pair.rest.starts_with('/') {
        let heading = at.preceding(120).text().to_ascii_lowercase();
        let last = |words: &[&str]| words.iter().filter_map(|word| heading.rfind(word)).max();
        let mixed = last(&["mixed", " amp", "fp16", "bf16", "autocast", "float16"]);
        let full = last(&["default precision", "full precision", "fp32", "float32", "without amp", "no amp"]);
        // "without amp" holds " amp" a few letters on.
        match (mixed, full) {
            (Some(mixed), full) if full.is_none_or(|full| mixed > full + "without".len()) => {
                facts.add_measure(Quantity::MixedPrecisionPeak, size.0, at.span())
            }
            (_, Some(_)) => facts.add_measure(Quantity::FullPrecisionPeak, size.0, at.span()),
            _ => {}
        }
    }
    Some(size.0 as f64)
}
