use super::Rule;
use super::common::{PARTS_OTHERWISE, batch, request_phrase};
use super::verdict::{Aim, Fit, Growth, Verdict, Weight};
use crate::catalog::{Lever, Trait};
use crate::facts::{Activity, Trouble, Value, grouped};
use crate::incident::Incident;
use crate::report::{Basis, Cause};

pub const RULE: Rule = Rule {
    cause: Cause::KvCache,
    page: include_str!("kv_cache.md"),
    settle: "Pass the server's start-up lines and its command with the log: they give the weights' size, the cache's size and the share of the GPU.",
    resembles: &[Cause::ModelSize, Cause::BatchSize],
    weigh,
};

/// Above this, a larger share gains little and starves the CUDA context.
const HIGHEST_SHARE: f64 = 0.95;
/// A shorter context holds no prompt.
const LEAST_USEFUL_CONTEXT: u64 = 512;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let shortage = incident.shortage()?;
    let context = incident.value(Lever::ContextLength);
    let update = incident.doing(Activity::CacheUpdate);
    let is_server = incident.job.has_trait(Trait::Server);
    let verdict = |weight, summary: String| {
        Verdict::new(weight, summary).clue(context.map(|context| context.span), "the context length")
    };
    let quarter = || Aim::Scale(0.25, "the log does not show how much would fit");
    Some(match shortage.trouble {
        Trouble::Cache { fitting_tokens } => {
            let summary = match (fitting_tokens, context) {
                (Some(fit), Some(context)) => format!(
                    "The KV cache holds {} tokens, and the context is {}",
                    grouped(fit),
                    grouped(context.value as u64)
                ),
                _ => format!("The KV cache does not fit: {}", request_phrase(incident)),
            };
            let is_usable = fitting_tokens.is_none_or(|tokens| tokens >= LEAST_USEFUL_CONTEXT);
            verdict(Weight::Settled, summary)
                .aim(Lever::ContextLength, is_usable.then(|| shorter_context(incident, fitting_tokens)))
                .aim(Lever::ServerShare, larger_share(incident))
                .when(!is_usable, smaller_weights)
                .switch(&[Lever::CacheType])
        }
        Trouble::ShareTooSmall => smaller_weights(
            verdict(Weight::Strong, "The server's share of the GPU leaves no room for a KV cache".into())
                .aim(Lever::ServerShare, larger_share(incident))
                .aim(Lever::ContextLength, quarter()),
        ),
        _ if incident.refusal().is_none()
            || incident.is_on_host()
            || incident.failed_in(Activity::ModelLoad).is_some() =>
        {
            return None;
        }
        _ if is_server => {
            let weight = if update.is_some() { Weight::Strong } else { Weight::Likely };
            let is_warming_up = incident.doing(Activity::WarmUp).is_some() || shortage.trouble == Trouble::BatchScratch;
            verdict(
                if is_warming_up { Weight::Plausible } else { weight },
                format!("The KV cache leaves too little of the GPU: {}", request_phrase(incident)),
            )
            .aim(Lever::ServerShare, smaller_share(incident))
            .when(incident.doing(Activity::GraphCapture).is_some(), |verdict| verdict.switch(&[Lever::EagerMode]))
            .aim(Lever::ContextLength, quarter())
            .aim(Lever::MaxSequences, quarter())
        }
        _ => {
            let weight = if update.is_some() {
                Weight::Strong
            } else {
                incident.doing(Activity::Generation).map(|_| Weight::Plausible)?
            };
            verdict(weight, format!("The KV cache outgrows the memory during generation: {}", request_phrase(incident)))
                .clue(update.map(|update| update.span), "the cache is extended here")
                .aim(Lever::NewTokens, Aim::Scale(0.5, "the cache grows with each token"))
                .switch(&[Lever::CacheType])
                .aim(Lever::BatchSize, batch(incident).map(|_| quarter()))
        }
    })
}

fn smaller_weights(verdict: Verdict<'_>) -> Verdict<'_> {
    verdict
        .aim(Lever::TensorParallel, Aim::Scale(2.0, "each GPU then holds half of the weights"))
        .switch(&[Lever::EagerMode, Lever::Quantize])
}

fn shorter_context(incident: &Incident<'_>, fitting_tokens: Option<u64>) -> Aim {
    let free = incident.shortage().and_then(|shortage| shortage.figures.free);
    match (fitting_tokens, incident.requested().zip(free), incident.value(Lever::ContextLength)) {
        (Some(tokens), ..) => Aim::AtMost(tokens, format!("the server says that {} tokens fit", grouped(tokens))),
        (None, Some((need, free)), Some(context)) => {
            let tokens = context.value * free.bytes.share_of(need).unwrap_or(0.0);
            Aim::AtMost(
                tokens as u64,
                format!("{} tokens × {} free / {need} needed", grouped(context.value as u64), free.bytes),
            )
        }
        _ => match incident.requested() {
            Some(array) => Aim::Fit(Fit { array, parts: PARTS_OTHERWISE, growth: Growth::Linear, seen: None }),
            None => Aim::Scale(0.25, "the log does not show how much would fit"),
        },
    }
}

fn larger_share(incident: &Incident<'_>) -> Option<Aim> {
    const USUAL_SHARE: f64 = 0.9;
    let share = match server_share(incident) {
        Some(share) if share >= HIGHEST_SHARE => return None,
        Some(share) if share >= USUAL_SHARE => HIGHEST_SHARE,
        _ => USUAL_SHARE,
    };
    Some(Aim::Exactly(
        Value::Float(share),
        Basis::Default,
        "the cache gets what the weights leave of this share".into(),
    ))
}

fn smaller_share(incident: &Incident<'_>) -> Option<Aim> {
    const STEP: f64 = 0.1;
    let share = server_share(incident).map_or(0.8, |share| ((share - STEP) * 100.0).round() / 100.0);
    (share >= 2.0 * STEP)
        .then(|| Aim::Exactly(Value::Float(share), Basis::Estimated, "a tenth of the GPU more for activations".into()))
}

fn server_share(incident: &Incident<'_>) -> Option<f64> {
    incident.dial(Lever::ServerShare)?.current(incident)?.0.number()
}
