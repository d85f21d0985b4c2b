use super::Rule;
use super::verdict::{Aim, Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{Bytes, Producer, Space, Trouble, Value};
use crate::incident::Incident;
use crate::report::{Basis, Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::SharedMemory,
    page: include_str!("shared_memory.md"),
    settle: "Run `df -h /dev/shm` where the job runs, while it runs: 64M, or a full one, settles it.",
    resembles: &[Cause::DataloaderWorkers],
    weigh,
};

/// Holds the prefetched batches of a usual job with room to spare; it is a limit, and takes RAM only when used.
const AMPLE: Bytes = Bytes::gib(8);

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let shortage = incident.shortage().filter(|shortage| shortage.space == Space::Shared)?;
    let is_nccl = shortage.producer == Producer::Driver;
    let is_hosts = incident.setting("ipc").is_some_and(|ipc| ipc.value.to_string() == "host");
    let (weight, summary) = match shortage.trouble {
        Trouble::Killed => {
            (Weight::Plausible, "A bus error, which in a training job most often means that /dev/shm is full")
        }
        _ if is_nccl => (Weight::Settled, "/dev/shm is too small for NCCL"),
        _ => (Weight::Settled, "/dev/shm is too small for the loader's workers"),
    };
    Some(
        Verdict::new(weight, summary)
            .aim(
                Lever::SharedMemory,
                (!is_hosts).then(|| Aim::Memory(Some(AMPLE), "a container's default is 64 MiB".into())),
            )
            .when(is_hosts, |verdict| {
                verdict.act(
                    "Free or enlarge the host's /dev/shm, which the container shares",
                    "df -h /dev/shm",
                    Effect::None,
                )
            })
            .when(is_nccl, |verdict| verdict.switch(&[Lever::SharedMemoryBypass]))
            .aim(
                Lever::Workers,
                (!is_nccl).then(|| {
                    Aim::Exactly(Value::Integer(0), Basis::Default, "with no workers, nothing is shared".into())
                }),
            ),
    )
}
