use super::Rule;
use super::common::{batch, count, is_dominant, more_ram};
use super::verdict::{Aim, Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::Trouble;
use crate::incident::{Hint, Incident};
use crate::report::Cause;

pub const RULE: Rule = Rule {
    cause: Cause::DataloaderWorkers,
    page: include_str!("dataloader_workers.md"),
    settle: "Rerun with no workers (num_workers=0), which shows the real error if there is one; `dmesg -T` shows whether the kernel killed the worker.",
    resembles: &[Cause::SharedMemory, Cause::HostMemory],
    weigh,
};

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let shortage = incident.shortage().filter(|_| incident.is_on_host())?;
    let workers = count(incident, Lever::Workers);
    let (weight, summary) = match shortage.trouble {
        Trouble::WorkerKilled => (Weight::Settled, "A loader worker was killed, as the kernel does when RAM runs out"),
        Trouble::WorkerLost => {
            (Weight::Likely, "A loader worker died, most often for RAM, but the log does not say how")
        }
        Trouble::Refused if incident.shows(Hint::InWorker) && !is_dominant(incident) => {
            (Weight::Strong, "RAM ran out in a loader worker")
        }
        Trouble::Killed | Trouble::KilledForMemory if workers.is_some_and(|workers| workers.value > 1) => {
            (Weight::Possible, "The loader's workers may have used up the RAM")
        }
        _ => return None,
    };
    Some(
        Verdict::new(weight, summary)
            .clue(workers.map(|workers| workers.span), "each holds its own batches")
            .aim(Lever::Workers, Aim::Scale(0.25, "the log shows no sizes, and too small a cut costs another crash"))
            .aim(Lever::HostMemory, more_ram(incident))
            .aim(Lever::BatchSize, batch(incident).map(|_| Aim::Scale(0.5, "each worker holds two batches"))),
    )
}
