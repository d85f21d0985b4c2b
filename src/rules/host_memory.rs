use super::Rule;
use super::common::{capacity_name, count, is_dominant, more_ram, request_phrase, span_of};
use super::verdict::{Aim, Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{Activity, Producer, Quantity, Trouble};
use crate::incident::{Hint, Incident};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::HostMemory,
    page: include_str!("host_memory.md"),
    settle: "Run `dmesg -T | grep -i 'killed process'` (under Slurm, `sacct -j JOB -o MaxRSS,ReqMem,State`), or rerun under `oomdoc run`, which records the memory and the limit.",
    resembles: &[Cause::MemoryGrowth, Cause::DataloaderWorkers],
    weigh,
};

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let shortage = incident.shortage().filter(|_| incident.is_on_host())?;
    let figures = &shortage.figures;
    let usage = match (figures.allocated, figures.capacity()) {
        (Some(used), Some(capacity)) => {
            format!(": it held {}, and {} is {}", used.bytes, capacity_name(incident), capacity.bytes)
        }
        (Some(used), None) => format!(": it held {}", used.bytes),
        _ => String::new(),
    };
    let is_at_limit = incident.live_share().is_some_and(|share| share >= 0.9);
    let (weight, summary) = match shortage.trouble {
        Trouble::KilledForMemory if shortage.producer == Producer::Ray => {
            (Weight::Settled, format!("Ray killed a task because the node ran out of RAM{usage}"))
        }
        Trouble::KilledForMemory => (Weight::Settled, format!("The job was killed for using too much RAM{usage}")),
        Trouble::Killed if is_at_limit => (Weight::Settled, format!("The job was killed at its memory limit{usage}")),
        Trouble::Killed => {
            (Weight::Likely, format!("The job was killed, most often for RAM, but nothing here proves that{usage}"))
        }
        Trouble::Refused if incident.requested().is_some() && !is_dominant(incident) => {
            (Weight::Strong, format!("RAM was already full: {}", request_phrase(incident)))
        }
        Trouble::Refused if incident.requested().is_none() => {
            (Weight::Likely, "The job ran out of RAM; the log gives no size".to_owned())
        }
        _ => (Weight::Plausible, format!("The job ran out of RAM: {}", request_phrase(incident))),
    };
    // A kill says that RAM ran out. Frames that say what for are the better diagnosis.
    let has_owner =
        [Activity::Buffer, Activity::ModelLoad].into_iter().any(|activity| incident.failed_in(activity).is_some())
            || incident.measure(Quantity::BufferNeed).is_some();
    let is_spawned = incident.shows(Hint::Spawned);
    let quarter = |lever| count(incident, lever).map(|_| Aim::Scale(0.25, "the log does not show what holds the RAM"));
    Some(
        Verdict::new(if has_owner { weight.min(Weight::Likely) } else { weight }, summary)
            .clue(span_of(figures.allocated), "in use")
            .clue(span_of(figures.capacity()), "all that it could have")
            .aim(Lever::HostMemory, more_ram(incident))
            .when(shortage.producer == Producer::Ray, |verdict| verdict.switch(&[Lever::MemoryThreshold]))
            .aim(
                Lever::Workers,
                quarter(Lever::Workers).or(is_spawned.then_some(Aim::Scale(0.25, "each loads every library anew"))),
            )
            .aim(Lever::BufferSize, quarter(Lever::BufferSize))
            .aim(Lever::BatchSize, quarter(Lever::BatchSize))
            .act(
                "Give the job more RAM, or have it hold less",
                "# fewer loader workers, no cached data set; or more RAM, swap or paging file",
                Effect::None,
            ),
    )
}
