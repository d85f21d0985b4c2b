use super::Rule;
use super::remedy::{Aim, Remedies};
use super::signal::Fact::{Holders, Kind};
use super::signal::{Prior, Signal, holds, proves, shown};
use crate::facts::Lever;
use crate::facts::{Bytes, Device, DeviceProcess, Idleness};
use crate::job::{Incident, Subject};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::GpuUnderused,
    page: include_str!("gpu_underused.md"),
    applies: |it| {
        matches!(
            it.subject,
            Subject::Idle(Idleness::NoGpuSupport | Idleness::GpuLibrariesMissing | Idleness::GpuNotSelected)
        ) || idle_device(it).is_some()
    },
    prior: Prior::even(0),
    signals: SIGNALS,
    cured_by: &[],
    summary,
    condition: |_| "If the model is not on the GPU",
    settle: "Print the device of the model's weights inside the training process, and take `nvidia-smi` again while it trains.",
    resembles: &[Cause::PrecisionIneffective],
    remedies,
};

const LOW_USE: f64 = 0.5;
const LOW_BUSY_PERCENT: u64 = 50;
/// Kept for the model and its training passes, which are not on the card yet.
const MODEL_SHARE: f64 = 0.3;

const SIGNALS: &[Signal] = &[
    proves("framework-says-so", |it| holds(!matches!(it.subject, Subject::Idle(Idleness::DeviceTable)))),
    Holders.hints(2, "table-shows-it-idle", |it| holds(idle_device(it).is_some())),
    Kind.hints(2, "no-compute-process", |it| {
        shown(graphics_jobs(it)?.first()?.span, "type G is graphics only; CUDA shows as C")
    }),
];

fn summary(it: &Incident<'_>) -> String {
    let load = idle_device(it).and_then(|device| {
        Some(format!("{} of {} in use, {}% busy", device.used?, device.total?, device.busy_percent?))
    });
    match (&it.subject, load) {
        (_, Some(load)) if graphics_jobs(it).is_some() => {
            format!("No compute process is on the GPU, so the model is probably on the CPU: {load}")
        }
        (_, Some(load)) => format!("The GPU is mostly idle: {load}"),
        (Subject::Idle(Idleness::GpuLibrariesMissing), _) => {
            "The job runs on the CPU: the GPU's libraries did not load".into()
        }
        (Subject::Idle(Idleness::GpuNotSelected), _) => "A GPU is available, and the job was not told to use it".into(),
        _ => "The job runs on the CPU: its framework finds no usable GPU".into(),
    }
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let remedies = Remedies::default();
    let install = |remedies: Remedies<'a>| {
        remedies.act(
            "Install a build and libraries that match the driver",
            "nvidia-smi  # shows the highest CUDA version that the driver supports",
            Effect::None,
        )
    };
    match (&it.subject, graphics_jobs(it)) {
        (Subject::Idle(Idleness::NoGpuSupport), _) => install(remedies.switch(&[Lever::GpuBuild])),
        (Subject::Idle(Idleness::GpuLibrariesMissing), _) => install(remedies.switch(&[Lever::LibraryPath])),
        (Subject::Idle(Idleness::GpuNotSelected), _) => remedies.switch(&[Lever::UseGpu]),
        (_, Some(jobs)) => remedies
            .act(
                "Check that the framework sees the GPU",
                "# print the device of the model's weights, inside the training process",
                Effect::None,
            )
            .aim(Lever::Environments, idle_device(it).and_then(|device| more_simulators(&jobs, device.total?))),
        (_, None) => remedies.act(
            "Find what the GPU waits for",
            "# usually the data loader or the environments; a larger batch also uses more of it",
            Effect::None,
        ),
    }
}

fn idle_device<'a>(it: &Incident<'a>) -> Option<&'a Device> {
    let devices = it.job.facts.devices.iter().filter(|_| matches!(it.subject, Subject::Idle(Idleness::DeviceTable)));
    devices.filter(|device| is_underused(device)).max_by_key(|device| device.used)
}

/// The job's processes on the idle device, if none of them computes.
fn graphics_jobs<'a>(it: &Incident<'a>) -> Option<Vec<&'a DeviceProcess>> {
    let jobs: Vec<_> = idle_device(it)?.processes.iter().filter(|process| is_job(process)).collect();
    (!jobs.is_empty() && jobs.iter().all(|process| !process.computes)).then_some(jobs)
}

/// An empty card in a start-up banner is no finding: the job had not begun.
fn is_underused(device: &Device) -> bool {
    let share = device.used.zip(device.total).and_then(|(used, total)| used.share_of(total));
    // A desktop or an idle driver holds less than this.
    let holds_something = device.processes.is_empty() && device.used.is_some_and(|used| used > Bytes::mib(700));
    let has_job = holds_something || device.processes.iter().any(is_job);
    has_job
        && share.is_some_and(|share| share < LOW_USE)
        && device.busy_percent.is_some_and(|busy| busy < LOW_BUSY_PERCENT)
}

fn is_job(process: &DeviceProcess) -> bool {
    let name = process.name.to_ascii_lowercase();
    ["python", "julia", "ray::"].iter().any(|program| name.contains(program))
}

fn more_simulators(simulators: &[&DeviceProcess], total: Bytes) -> Option<Aim> {
    let each = simulators.iter().filter_map(|process| process.used).max()?;
    let room = total.times(1.0 - MODEL_SHARE);
    let fitting = room.0.checked_div(each.0).filter(|fitting| *fitting > simulators.len() as u64)?;
    let why = format!(
        "{fitting} simulators of {each} fit in {room}, which leaves 30% for the model; {} run now",
        simulators.len()
    );
    Some(Aim::UpTo(fitting, why))
}
