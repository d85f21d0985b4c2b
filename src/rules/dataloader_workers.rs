use super::Rule;
use super::remedy::{Aim, Remedies};
use super::signal::Fact::{Message, Place, Setting};
use super::signal::{Prior, Signal, at, holds, proves};
use super::sizing::{if_shown, more_ram, quarter};
use crate::facts::Lever;
use crate::facts::{Sign, Trouble};
use crate::job::Incident;
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::DataloaderWorkers,
    page: include_str!("dataloader_workers.md"),
    applies: |it| it.is_on_host(),
    prior: Prior::even(0),
    signals: SIGNALS,
    cured_by: &[Lever::Workers],
    summary,
    condition: |_| "If its loader has several workers",
    settle: "Rerun with no workers, which shows the real error if there is one.",
    resembles: &[Cause::SharedMemory, Cause::HostMemory],
    remedies,
};

const SIGNALS: &[Signal] = &[
    proves("worker-was-killed", |it| holds(it.trouble() == Some(Trouble::WorkerKilled))),
    Message.hints(6, "worker-was-lost", |it| holds(it.trouble() == Some(Trouble::WorkerLost))),
    Place.hints(6, "refused-in-a-worker", |it| {
        at(it.sign(Sign::InWorker).filter(|_| it.refusal().is_some() && !it.is_request_large()), "a loader's worker")
    }),
    Setting.hints(2, "several-workers", |it| {
        at(it.count(Lever::Workers).filter(|workers| workers.value > 1)?.span, "each holds its own batches")
    }),
];

fn summary(it: &Incident<'_>) -> String {
    match it.trouble() {
        Some(Trouble::WorkerKilled) => "A loader worker was killed, as the kernel does when RAM runs out",
        Some(Trouble::WorkerLost) => "A loader worker died, most often for RAM, but the log does not say how",
        _ => "RAM ran out in a loader worker",
    }
    .to_owned()
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    Remedies::default()
        .aim(Lever::Workers, quarter())
        .aim(Lever::HostMemory, more_ram(it))
        .aim(Lever::BatchSize, if_shown(it, Lever::BatchSize, Aim::Scale(0.5, "each worker holds two batches")))
        .act(
            "Give the job more RAM, or fewer workers",
            "# each worker holds its own copy of the data set's index, and two batches",
            Effect::None,
        )
}
