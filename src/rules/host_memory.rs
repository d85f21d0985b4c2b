use super::Rule;
use super::remedy::{Aim, Remedies};
use super::signal::Fact::{Holders, Message, Place, Request};
use super::signal::{Prior, Signal, at, holds, shown};
use super::sizing::{if_shown, more_ram, quarter};
use super::wording::{capacity_name, request_phrase};
use crate::facts::Lever;
use crate::facts::{Activity, Frame, Producer, Quantity, Sign, Span, Trouble};
use crate::job::Incident;
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::HostMemory,
    page: include_str!("host_memory.md"),
    applies: |it| it.is_on_host(),
    prior: Prior::even(3),
    signals: SIGNALS,
    cured_by: &[],
    summary,
    condition: |_| "If its data or its model is simply larger than the RAM",
    settle: "Watch its resident memory as it runs: one leap is one allocation, and a steady rise is growth.",
    resembles: &[Cause::MemoryGrowth, Cause::DataloaderWorkers],
    remedies,
};

const SIGNALS: &[Signal] = &[
    Message.favours(6, "killed-for-memory", |it| {
        holds(it.trouble() == Some(Trouble::KilledForMemory))
            .and_then(|_| shown(it.ledger.capacity.and_then(|all| all.span), "all that it could have"))
    }),
    Holders.hints(6, "killed-at-its-limit", |it| {
        holds(it.trouble() == Some(Trouble::Killed) && it.live_share() >= Some(0.9))
            .and_then(|_| shown(it.ledger.live?.span, "in use"))
    }),
    Message.favours(2, "killed", |it| holds(it.trouble() == Some(Trouble::Killed))),
    Place.favours(3, "killed-while-taking-ram", |it| {
        at(taking_ram(it).filter(|_| it.trouble() == Some(Trouble::Killed)), "this takes much RAM")
    }),
    Request.favours(3, "small-request-refused", |it| {
        holds(it.refusal().is_some() && it.is_request_small() && it.pass().is_none())
    }),
    Request.favours(2, "refused-with-no-size", |it| holds(it.refusal().is_some() && it.requested().is_none())),
    // A kill says that RAM ran out. What it was for is the better diagnosis.
    Place.favours(-5, "has-a-known-holder", |it| {
        holds(
            it.was_killed() && (it.failed_in(Activity::Buffer).is_some() || it.measure(Quantity::BufferNeed).is_some()),
        )
    }),
];

fn summary(it: &Incident<'_>) -> String {
    let usage = match (it.ledger.live, it.capacity()) {
        (Some(used), Some(capacity)) => format!(": it held {}, and {} is {capacity}", used.bytes, capacity_name(it)),
        (Some(used), None) => format!(": it held {}", used.bytes),
        (None, _) => String::new(),
    };
    let when = match (it.phase().filter(|_| taking_ram(it).is_some()), it.builder()) {
        _ if is_loading(it) => " while its weights were loading".to_owned(),
        _ if it.is_importing() => " while importing a library".to_owned(),
        (Some(phase), _) => format!(" {}", phase.value),
        (None, Some(frame)) => format!(" in {}", name_of(frame)),
        (None, None) => String::new(),
    };
    match it.trouble() {
        Some(Trouble::KilledForMemory) => format!("The job was killed for using too much RAM{when}{usage}"),
        Some(Trouble::Killed) if it.live_share() >= Some(0.9) => {
            format!("The job was killed at its memory limit{when}{usage}")
        }
        Some(Trouble::Killed) if taking_ram(it).is_some() => {
            format!("The job was killed{when}, at a step that takes much RAM{usage}")
        }
        Some(Trouble::Killed) => {
            format!("The job was killed, most often for RAM, but nothing here proves that{usage}")
        }
        _ if it.is_request_small() => format!("RAM was already full{when}: {}", request_phrase(it)),
        _ => format!("The job ran out of RAM{when}: {}", request_phrase(it)),
    }
}

const WHOLE_NODE: &str = "The job asks for 0, so it has the whole node's RAM already. Only a larger node has more.";

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let cut = |lever| if_shown(it, lever, Aim::Scale(0.25, "the log does not show what holds the RAM"));
    let is_ray = it.shortage().is_some_and(|own| own.producer == Producer::Ray);
    let is_loading_weights = is_loading(it);
    let copies = it.config.devices().filter(|ranks| *ranks > 1).map(|ranks| format!("Each of the {ranks} ranks"));
    let copies = copies.or(it.job.facts.sign(Sign::ManyProcesses).map(|_| "Each rank".to_owned()));
    let less = hold_less(it);
    let is_holder_unknown = less.is_none();
    Remedies::default()
        .when(is_loading_weights, |remedies| remedies.switch(&[Lever::HalfWeights, Lever::LeanLoad]))
        .when(it.shows(Sign::DataCached), |remedies| remedies.switch(&[Lever::DataCache]))
        .aim(Lever::HostMemory, more_ram(it))
        .note(it.value(Lever::HostMemory).filter(|asked| asked.value == 0.0).map(|_| WHOLE_NODE.to_owned()))
        .note(copies.map(|each| format!("{each} on the machine holds its own copy of what it loads.")))
        .aim(Lever::Workers, is_ray.then(quarter))
        .act_on(less, Effect::Slower)
        .when(is_loading_weights, |remedies| {
            remedies.aim(Lever::Processes, Aim::Scale(0.5, "each rank loads its own copy"))
        })
        .when(!is_loading_weights, |remedies| {
            let spawned = it.shows(Sign::Spawned).then_some(Aim::Scale(0.25, "each loads every library anew"));
            remedies
                .aim(Lever::Workers, cut(Lever::Workers).or(spawned))
                .aim(Lever::BufferSize, cut(Lever::BufferSize))
                .aim(Lever::BatchSize, cut(Lever::BatchSize))
        })
        .when(is_holder_unknown, |remedies| {
            let how = "# it was the step after the last line printed: try that on less data, under `oomdoc run`";
            remedies.act("Find the step that takes the RAM", how, Effect::None)
        })
        .when(it.setting(Lever::HostMemory).is_none() && !(it.is_importing() && it.job.is_on_windows()), |remedies| {
            let how = if it.job.is_on_windows() { "# a larger paging file, or more RAM" } else { "# more RAM or swap" };
            remedies.act("Give the job more RAM", how, Effect::None)
        })
        .when(it.live_share().is_some_and(|share| share < 0.97), |remedies| remedies.switch(&[Lever::MemoryThreshold]))
}

/// How to need less of what was being built.
fn hold_less(it: &Incident<'_>) -> Option<(String, String)> {
    let is_in = |activity| it.doing(activity).is_some();
    let (summary, how) = match (it.shape().filter(|_| !it.is_request_small()), it.builder()) {
        _ if it.is_importing() && it.job.is_on_windows() => (
            "Enlarge the paging file",
            "Windows commits each process's CUDA libraries in full; fewer processes help too",
        ),
        _ if is_loading(it) => ("Load a smaller or quantised model", "the weights pass through RAM on their way"),
        _ if is_in(Activity::CheckpointSave) => ("Save the checkpoint in shards", "one rank gathers all of it in RAM"),
        _ if is_in(Activity::DataLoading) => {
            ("Read the data in pieces", "stream or memory-map it, or read only the columns and rows that are used")
        }
        _ if is_in(Activity::Gathering) => (
            "Do not join all the pieces in RAM",
            "joining needs the pieces and the whole at once: write each out as it comes",
        ),
        _ if it.shows(Sign::Appending) => {
            ("Bound the collection that grows", "it gains an item in a loop: keep fewer, or write them out")
        }
        (Some(shape), _) => {
            let how = "# fewer rows at a time, a narrower type, or a sparse or memory-mapped array";
            return Some((format!("Make the {} array smaller", shape.value), how.into()));
        }
        (None, Some(frame)) => {
            let how = "# what it builds grows with its input: try a tenth of that, and watch the RAM";
            return Some((format!("Give {} a smaller problem", name_of(frame)), how.into()));
        }
        (None, None) => return None,
    };
    Some((summary.into(), format!("# {how}")))
}

/// "`merge` of pandas"
fn name_of(frame: &Frame) -> String {
    match (frame.package(), frame.function.as_str()) {
        (Some(package), function) => format!("`{function}` of {package}"),
        (None, "<module>" | "top-level scope") => frame.file_name().to_owned(),
        (None, function) => format!("`{function}`"),
    }
}

fn taking_ram(it: &Incident<'_>) -> Option<Span> {
    let activities = [Activity::ModelLoad, Activity::DataLoading, Activity::CheckpointSave, Activity::CheckpointLoad];
    let warning = it.measure(Quantity::LargeHostRequest).map(|request| request.span);
    warning.or_else(|| activities.into_iter().find_map(|activity| Some(it.failed_in(activity)?.span)))
}

fn is_loading(it: &Incident<'_>) -> bool {
    it.failed_in(Activity::ModelLoad).is_some()
}
