use super::Rule;
use super::remedy::{Aim, Fit, Growth, Remedies};
use super::signal::Fact::{Budget, Message, Place, Probe};
use super::signal::{Prior, Signal, at, holds, proves, shown};
use super::sizing::{PARTS_OTHERWISE, if_shown, larger_share, quarter, smaller_share, smaller_weights};
use super::wording::request_phrase;
use crate::budget::Part;
use crate::catalog::Trait;
use crate::facts::Lever;
use crate::facts::{Activity, Trouble, grouped};
use crate::job::Incident;
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::KvCache,
    page: include_str!("kv_cache.md"),
    applies: |it| {
        (it.refusal().is_some() && it.is_on_device())
            || matches!(it.trouble(), Some(Trouble::Cache { .. } | Trouble::ShareTooSmall))
    },
    prior: Prior { training: -2, inference: -1, serving: 3, arrays: -4, unknown: -2 },
    signals: SIGNALS,
    cured_by: &[Lever::ContextLength, Lever::NewTokens],
    summary,
    condition: |it| {
        if it.has_trait(Trait::Server) {
            "If the weights loaded, and the cache took the rest"
        } else {
            "If it generates long texts, or many at once"
        }
    },
    settle: "Pass the start-up lines and the command with the log: they give the weights' size, the cache's size and the context length.",
    resembles: &[Cause::ModelSize, Cause::BatchSize],
    remedies,
};

/// A shorter context holds no prompt.
pub const LEAST_USEFUL_CONTEXT: u64 = 512;

const SIGNALS: &[Signal] = &[
    proves("message-names-the-cache", |it| {
        holds(matches!(it.trouble(), Some(Trouble::Cache { .. })))
            .and_then(|_| shown(it.value(Lever::ContextLength).map(|length| length.span), "the context length"))
    }),
    Message.favours(5, "share-leaves-no-cache", |it| holds(it.trouble() == Some(Trouble::ShareTooSmall))),
    Place.favours(6, "extending-the-cache", |it| {
        at(it.doing(Activity::CacheUpdate)?.span, "the cache is allocated or extended here")
    }),
    Probe.hints(6, "measured-cache", |it| {
        let (holder, bytes) = it.held_for(Activity::CacheUpdate, 0.25)?;
        at(holder.span, format!("the cache holds {bytes}"))
    }),
    Place.favours(2, "generating", |it| holds(it.doing(Activity::Generation).is_some())),
    // A server gives its cache all of its share that the weights leave, and so leaves little for anything else.
    Place.favours(5, "beside-a-filled-share", |it| {
        let is_after_loading = it.doing(Activity::GraphCapture).or(it.doing(Activity::Answering)).is_some()
            || (it.pass().is_some() && it.doing(Activity::WarmUp).is_none());
        holds(it.has_trait(Trait::Server) && is_after_loading && it.doing(Activity::Logits).is_none())
    }),
    Budget.hints(5, "cache-is-most-of-the-need", |it| {
        let (need, room) = it.need.as_ref().zip(it.room())?;
        let budget = need.budget();
        let is_mostly_cache = budget.sum(|part| part == Part::KvCache) > budget.total().times(0.5);
        holds(is_mostly_cache && budget.total() > room && need.weights() < room)
    }),
];

fn summary(it: &Incident<'_>) -> String {
    match (it.trouble(), it.count(Lever::ContextLength)) {
        (Some(Trouble::Cache { fitting_tokens: Some(fit) }), Some(context)) => {
            format!("The KV cache holds {} tokens, and the context is {}", grouped(fit), grouped(context.value))
        }
        (Some(Trouble::Cache { .. }), _) => format!("The KV cache does not fit: {}", request_phrase(it)),
        (Some(Trouble::ShareTooSmall), _) => "The server's share of the GPU leaves no room for a KV cache".into(),
        _ if it.has_trait(Trait::Server) => {
            format!("The KV cache leaves too little of the GPU: {}", request_phrase(it))
        }
        _ => format!("The KV cache outgrows the memory during generation: {}", request_phrase(it)),
    }
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let remedies = Remedies::default();
    match it.trouble() {
        Some(Trouble::Cache { fitting_tokens })
            if fitting_tokens.is_none_or(|tokens| tokens >= LEAST_USEFUL_CONTEXT) =>
        {
            remedies
                .aim(Lever::ContextLength, shorter_context(it, fitting_tokens))
                .aim(Lever::ServerShare, larger_share(it))
                .aim(Lever::MaxSequences, quarter())
                .switch(&[Lever::CacheType])
        }
        Some(Trouble::Cache { .. } | Trouble::ShareTooSmall) => {
            // A cache that holds no prompt is not helped by a shorter context.
            let shorter = (it.trouble() == Some(Trouble::ShareTooSmall)).then(quarter);
            smaller_weights(it, remedies.aim(Lever::ServerShare, larger_share(it)).aim(Lever::ContextLength, shorter))
                .switch(&[Lever::EagerMode])
        }
        _ if it.has_trait(Trait::Server) => remedies
            .aim(Lever::ServerShare, smaller_share(it))
            .when(it.doing(Activity::GraphCapture).is_some(), |remedies| remedies.switch(&[Lever::EagerMode]))
            .aim(Lever::ContextLength, quarter())
            .aim(Lever::MaxSequences, quarter()),
        _ => remedies
            .aim(Lever::BatchSize, if_shown(it, Lever::BatchSize, quarter()))
            .aim(Lever::ContextLength, quarter())
            .aim(Lever::NewTokens, Aim::Scale(0.5, "the cache grows with each token"))
            .switch(&[Lever::CacheType])
            .otherwise(
                "Keep fewer tokens at once",
                "# a smaller batch, a shorter prompt or less history",
                Effect::Experiment,
            ),
    }
}

fn shorter_context(it: &Incident<'_>, fitting_tokens: Option<u64>) -> Aim {
    let free = it.shortage().and_then(|shortage| shortage.figures.free);
    match (fitting_tokens, it.requested(), free, it.count(Lever::ContextLength)) {
        (Some(tokens), ..) => {
            Aim::AtMost(tokens, format!("the most tokens that the server says fit are {}", grouped(tokens)))
        }
        (None, Some(need), Some(free), Some(context)) => {
            let tokens = context.value as f64 * free.bytes.share_of(need).unwrap_or(0.0);
            Aim::AtMost(
                tokens as u64,
                format!(
                    "{} tokens × {} free / {need} needed = {}",
                    grouped(context.value),
                    free.bytes,
                    grouped(tokens as u64)
                ),
            )
        }
        (None, Some(array), ..) => Aim::Fit(Fit { array, parts: PARTS_OTHERWISE, growth: Growth::Linear }),
        (None, None, ..) => quarter(),
    }
}
