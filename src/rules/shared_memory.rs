use super::Rule;
use super::remedy::{Aim, Remedies};
use super::signal::{Prior, Signal, holds, proves};
use crate::facts::Lever;
use crate::facts::{Bytes, Param, Pool, Space, Trouble, Value, Work};
use crate::job::Incident;
use crate::report::{Basis, Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::SharedMemory,
    page: include_str!("shared_memory.md"),
    applies: |it| it.shortage().is_some_and(|shortage| shortage.space == Space::Shared),
    prior: Prior::even(1),
    signals: SIGNALS,
    cured_by: &[Lever::SharedMemory],
    summary,
    condition: |_| "If /dev/shm is small or full",
    settle: "Run `df -h /dev/shm` where the job runs, while it runs: 64M, or a full one, settles it.",
    resembles: &[Cause::DataloaderWorkers],
    remedies,
};

/// Holds the prefetched batches of a usual job with room to spare; it is a limit, and takes RAM only when used.
const AMPLE: Bytes = Bytes::gib(8);

const SIGNALS: &[Signal] = &[proves("message-names-shared-memory", |it| holds(it.trouble() != Some(Trouble::Killed)))];

fn summary(it: &Incident<'_>) -> String {
    match (it.trouble(), it.pool()) {
        (Some(Trouble::Killed), _) => "A bus error, which in a training job most often means that /dev/shm is full",
        (_, Pool::Outside) => "/dev/shm is too small for the ranks' communication",
        (_, Pool::Caching) if it.work() != Some(Work::Serving) => "/dev/shm is too small for the loader's workers",
        _ => "/dev/shm is too small",
    }
    .to_owned()
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let is_hosts = it.config.get(Param::Ipc).is_some_and(|ipc| ipc.value.to_string() == "host");
    let no_workers = Aim::Exactly(Value::Integer(0), Basis::Default, "with no workers, nothing is shared".into());
    Remedies::default()
        .aim(
            Lever::SharedMemory,
            (!is_hosts).then(|| Aim::Memory(Some(AMPLE), "a container's default is 64 MiB".into())),
        )
        .when(is_hosts, |remedies| {
            remedies.act(
                "Free or enlarge the host's /dev/shm, which the container shares",
                "df -h /dev/shm",
                Effect::None,
            )
        })
        .when(it.pool() == Pool::Outside, |remedies| remedies.switch(&[Lever::SharedMemoryBypass]))
        .aim(Lever::Workers, (it.pool() != Pool::Outside && it.work() != Some(Work::Serving)).then_some(no_workers))
}
