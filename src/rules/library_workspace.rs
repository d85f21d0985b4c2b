use super::Rule;
use super::remedy::{Aim, Remedies};
use super::signal::Fact::{Message, Place, Request};
use super::signal::{Prior, Signal, at, holds};
use crate::facts::Lever;
use crate::facts::{Activity, Bytes, Pool, Trouble, Work};
use crate::job::Incident;
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::LibraryWorkspace,
    page: include_str!("library_workspace.md"),
    applies: |it| it.is_on_device(),
    prior: Prior::even(0),
    signals: SIGNALS,
    cured_by: &[Lever::Workspace],
    summary,
    condition: |_| "If the request is a convolution's or an FFT's scratch space",
    settle: "Rerun with the library's algorithm search off: if the request goes away, it was a workspace.",
    resembles: &[Cause::BatchSize, Cause::GiantTensor],
    remedies,
};

const SIGNALS: &[Signal] = &[
    Message.favours(6, "message-names-a-workspace", |it| holds(it.trouble() == Some(Trouble::Workspace))),
    // In a training step that fills the card, the search is only the last straw.
    Place.favours(5, "choosing-an-algorithm", |it| {
        let is_telling =
            if it.trains() { it.is_request_large() || it.requested().is_none() } else { !it.is_request_small() };
        at(it.doing(Activity::Planning).filter(|_| is_telling)?.span, "the library chooses an algorithm here")
    }),
    Message.hints(4, "driver-refuses-the-search", |it| {
        holds(
            it.doing(Activity::Planning).is_some()
                && it.pool() == Pool::Outside
                && it.trouble() == Some(Trouble::Refused),
        )
    }),
    // No array's size is a thousand times the card; it is an error in a size query.
    Request.favours(6, "size-query-gone-wrong", |it| {
        holds(
            is_absurd(it)
                && (it.doing(Activity::Convolution).is_some()
                    || it.ledger.live.is_some_and(|live| live.bytes < Bytes::mib(1))),
        )
    }),
];

fn summary(it: &Incident<'_>) -> String {
    let size = it.requested().map(|request| format!(" of {request}")).unwrap_or_default();
    format!("A library's workspace{size} is the request that fails")
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let smaller_batch = || Aim::Scale(0.25, "a workspace grows with the batch");
    Remedies::default()
        .when(is_absurd(it), |remedies| {
            remedies.act(
                "Use another version of the library",
                "# no real array has this size: the size query is at fault",
                Effect::None,
            )
        })
        // With no size, every algorithm was refused: the card is full, and the search is not to blame.
        .when(it.requested().is_none() && it.work() != Some(Work::Arrays), |remedies| {
            remedies.aim(Lever::BatchSize, smaller_batch())
        })
        .switch(&[Lever::Workspace])
        .when(it.pass().is_none(), |remedies| remedies.switch(&[Lever::Chunking]))
        .aim(Lever::BatchSize, (it.work() != Some(Work::Arrays)).then(smaller_batch))
        .otherwise(
            "Give the library a smaller problem at a time",
            "# fewer rows in one call, or one plan that is made once and used again",
            Effect::Slower,
        )
}

fn is_absurd(it: &Incident<'_>) -> bool {
    it.trouble() == Some(Trouble::AbsurdSize) || it.request_share() >= Some(1000.0)
}
