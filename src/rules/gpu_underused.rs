use super::Rule;
use super::verdict::{Aim, Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{Bytes, Device, DeviceProcess, Idleness};
use crate::incident::{Incident, Subject};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::GpuUnderused,
    page: include_str!("gpu_underused.md"),
    settle: "Print torch.cuda.is_available() and next(model.parameters()).device inside the training process, and take `nvidia-smi` again while it trains.",
    resembles: &[Cause::PrecisionIneffective],
    weigh,
};

const LOW_USE: f64 = 0.5;
const LOW_BUSY_PERCENT: u64 = 50;
/// Kept for the model and its training passes, which are not on the card yet.
const MODEL_SHARE: f64 = 0.3;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let Subject::Idle(idleness) = incident.subject else { return None };
    let check = |verdict: Verdict<'a>| {
        verdict.act(
            "Check that the framework sees the GPU",
            "python -c 'import torch; print(torch.version.cuda, torch.cuda.is_available())'",
            Effect::None,
        )
    };
    let install = |verdict: Verdict<'a>| {
        verdict.act(
            "Install a build and libraries that match the driver",
            "nvidia-smi  # shows the highest CUDA version that the driver supports",
            Effect::None,
        )
    };
    Some(match idleness {
        Idleness::NoGpuSupport => install(
            Verdict::new(Weight::Settled, "The job runs on the CPU: its framework finds no usable GPU")
                .switch(&[Lever::GpuBuild]),
        ),
        Idleness::GpuLibrariesMissing => install(
            Verdict::new(Weight::Settled, "The job runs on the CPU: the GPU's libraries did not load")
                .switch(&[Lever::LibraryPath]),
        ),
        Idleness::GpuNotSelected => {
            Verdict::new(Weight::Settled, "A GPU is available, and the job was not told to use it")
                .switch(&[Lever::UseGpu])
        }
        Idleness::DeviceTable => {
            let device = incident
                .job
                .facts
                .devices
                .iter()
                .filter(|device| is_underused(device))
                .max_by_key(|device| device.used)?;
            let (used, total) = (device.used?, device.total?);
            let jobs: Vec<_> = device.processes.iter().filter(|process| is_job(process)).collect();
            let load = format!("{used} of {total} in use, {}% busy", device.busy_percent?);
            if jobs.iter().any(|process| process.computes) || jobs.is_empty() {
                return Some(Verdict::new(Weight::Likely, format!("The GPU is mostly idle: {load}")).act(
                    "Find what the GPU waits for",
                    "# usually the data loader or the environments; a larger batch also uses more of it",
                    Effect::None,
                ));
            }
            check(Verdict::new(
                Weight::Strong,
                format!("No compute process is on the GPU, so the model is probably on the CPU: {load}"),
            ))
            .clue(jobs.first().and_then(|process| process.span), "type G is graphics only; CUDA shows as C")
            .aim(Lever::Environments, more_simulators(&jobs, total))
        }
        Idleness::MixedPrecisionOff | Idleness::PeaksByPrecision => return None,
    })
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
