//! Arithmetic and wording that several rules share.

use super::verdict::{Aim, Fit, Growth, Weight};
use crate::catalog::{Layer, Lever, Trait};
use crate::facts::{
    Activity, BadValue, Bytes, Figure, Located, Metric, Producer, Quantity, Reading, Rematerialization, Shortage, Sign,
    Span, Trouble, Value,
};
use crate::incident::{Hint, Incident, Series};
use crate::report::Basis;

/// In training, the largest array that passed took 23 to 28% of the memory, so it is aimed at a fifth.
pub const PARTS_IN_TRAINING: u8 = 5;
/// Elsewhere it took 40 to 47%, because a second one is alive beside it, so it is aimed at a third.
pub const PARTS_OTHERWISE: u8 = 3;
/// Stands in for a capacity that nothing gives, where a quarter of the array would still be absurd.
pub const ASSUMED_MEMORY: Bytes = Bytes::gib(16);
/// A request above this share of the memory is itself the trouble, and not the last straw.
pub const DOMINANT_SHARE: f64 = 0.2;
/// With no capacity to compare with, a request of this size counts as large.
const LARGE_REQUEST: Bytes = Bytes::gib(2);
/// Below this fill, the frames show only where the job happened to be when something else used up the memory.
const OWN_FILL: f64 = 0.55;
/// No model has this many heads or channels twice over, so such an axis is a length or a count of samples.
pub const LONG_AXIS: u64 = 1000;

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub fn span_of(figure: Option<Figure>) -> Option<Span> {
    figure?.span
}

/// Whether the failed request is large in itself.
pub fn is_dominant(incident: &Incident<'_>) -> bool {
    match incident.request_share() {
        Some(share) => share >= DOMINANT_SHARE,
        None => incident.requested().is_some_and(|request| request >= LARGE_REQUEST),
    }
}

/// The weight of a cause that only frames point at: settled where the figures agree that the job filled the memory.
pub fn weight_of_frames(incident: &Incident<'_>, is_announced: bool) -> Weight {
    let filled = incident.live_share().map(|live| live + incident.request_share().unwrap_or(0.0));
    match filled {
        _ if is_announced => Weight::Likely,
        Some(filled) if filled < OWN_FILL => Weight::Likely,
        Some(_) => Weight::Settled,
        None => Weight::Strong,
    }
}

/// "4.00 GiB requested, of 23.65 GiB", as far as that is known.
pub fn request_phrase(incident: &Incident<'_>) -> String {
    let live = incident.shortage().and_then(|shortage| shortage.figures.allocated);
    match (incident.requested(), live, incident.capacity()) {
        (Some(request), Some(live), Some(capacity)) if !is_dominant(incident) => {
            format!("{request} refused with {} of {capacity} in use", live.bytes)
        }
        (Some(request), _, Some(capacity)) => {
            format!("{request} requested, and {} is {capacity}", capacity_name(incident))
        }
        (Some(request), _, None) => format!("{request} refused"),
        (None, ..) => "the log gives no size".to_owned(),
    }
}

/// What to call the memory that the job could use.
pub fn capacity_name(incident: &Incident<'_>) -> &'static str {
    let Some(shortage) = incident.shortage() else { return "memory" };
    let has_limit = shortage.figures.limit.is_some();
    match shortage.producer {
        _ if incident.is_on_host() => {
            if has_limit {
                "the memory limit"
            } else {
                "RAM"
            }
        }
        Producer::Xla | Producer::Bfc if has_limit && incident.job.in_use().any(|seen| seen.framework.id == "jax") => {
            "JAX's pool"
        }
        Producer::Xla | Producer::Bfc | Producer::TensorFlow if has_limit => "the pool",
        _ if has_limit => "the limit",
        _ => "the device",
    }
}

pub fn is_training(incident: &Incident<'_>) -> bool {
    let is_doing = |activity| incident.doing(activity).is_some();
    let is_elsewhere = [Activity::Evaluation, Activity::Inference, Activity::Generation].into_iter().any(is_doing);
    !is_elsewhere || is_doing(Activity::Backward)
}

/// Whether it failed in a network's forward or backward pass.
pub fn is_in_a_pass(incident: &Incident<'_>) -> bool {
    [Activity::Forward, Activity::Backward].into_iter().any(|activity| incident.failed_in(activity).is_some())
}

/// How far to cut a lever that the job's activations grow with.
pub fn shrink(incident: &Incident<'_>, growth: Growth, seen: Option<u64>) -> Aim {
    let parts = if is_training(incident) && growth == Growth::Linear { PARTS_IN_TRAINING } else { PARTS_OTHERWISE };
    match incident.requested() {
        Some(array) if is_dominant(incident) => {
            Aim::Fit(Fit { array, parts: if is_all_scratch(incident, array) { 2 } else { parts }, growth, seen })
        }
        _ if incident.step().is_some_and(|step| step.value >= 1)
            && incident.failed_in(Activity::Backward).is_some() =>
        {
            Aim::Scale(0.5, "earlier steps passed and the backward pass failed, so it nearly fits")
        }
        _ if growth == Growth::Quadratic => {
            Aim::Scale(0.5, "the log does not show the need, and half the length is a quarter of the array")
        }
        _ => Aim::Scale(0.25, "the log does not show the need, and too small a cut costs another crash"),
    }
}

/// XLA asks for all of a program's scratch space at once, so nothing else needs room beside it.
fn is_all_scratch(incident: &Incident<'_>, request: Bytes) -> bool {
    const NEARLY_ALL: f64 = 0.9;
    // Where arguments and outputs alone overflow the pool, the budget is negative or, in later releases, the output.
    let is_peak = |warning: &Rematerialization| {
        u64::try_from(warning.budget).is_ok_and(|budget| budget > 0 && !Bytes(budget).is_about(request))
            && (warning.peak.times(NEARLY_ALL)..=warning.peak).contains(&request)
    };
    match incident.program.and_then(|program| program.temp) {
        Some(temp) => temp.value.is_about(request),
        None => incident.job.facts.rematerializations.iter().any(is_peak),
    }
}

/// The training batch, where the log or the user gives it.
pub fn batch(incident: &Incident<'_>) -> Option<Located<u64>> {
    count(incident, Lever::BatchSize)
}

pub fn count(incident: &Incident<'_>, lever: Lever) -> Option<Located<u64>> {
    incident.value(lever).filter(|value| value.value >= 1.0).map(|value| Located::new(value.value as u64, value.span))
}

/// Whether the request is a whole number of `count` equal parts. Only an exact size can tell: PyTorch rounds a
/// device request up to 2 MiB, which any small count divides.
pub fn factors_into(incident: &Incident<'_>, count: u64) -> bool {
    let is_exact = incident.shortage().is_some_and(|shortage| {
        incident.is_on_host() || !matches!(shortage.producer, Producer::PyTorch | Producer::Metal)
    });
    is_exact && count > 1 && incident.requested().is_some_and(|request| request.0.is_multiple_of(count))
}

/// The levers that shrink a model's weights on the device, from the one that changes least.
pub const SMALLER_WEIGHTS: [Lever; 3] = [Lever::HalfWeights, Lever::Quantize, Lever::Offload];

/// A larger request for RAM. A job is killed at its limit, so its use then is only a floor for its need.
pub fn more_ram(incident: &Incident<'_>) -> Aim {
    const HEADROOM: f64 = 1.5;
    let figures = incident.shortage().map(|shortage| &shortage.figures);
    let floor = figures
        .and_then(|figures| [figures.allocated, figures.limit].into_iter().flatten().map(|figure| figure.bytes).max());
    match floor {
        Some(floor) => Aim::Memory(Some(floor.times(HEADROOM)), format!("1.5 × the {floor} at which it was stopped")),
        None => Aim::Memory(None, "twice the present request, since the log does not show the need".into()),
    }
}

/// For a server that asked for more than is free: the share that is, less a little for the CUDA context.
pub fn share_that_fits(shortage: &Shortage) -> Option<Aim> {
    const MARGIN: f64 = 0.02;
    let (free, total) = (shortage.figures.free?.bytes, shortage.figures.total?.bytes);
    let share = ((free.share_of(total)? - MARGIN) * 100.0).floor() / 100.0;
    (shortage.trouble == Trouble::ShareTooLarge && (0.1..1.0).contains(&share))
        .then(|| Aim::Exactly(Value::Float(share), Basis::Computed, format!("{free} free / {total}, less 0.02")))
}

/// A loss or a gradient norm that climbed before the failure: the series, a usual reading and the peak.
pub fn climb<'i, 'a>(incident: &'i Incident<'a>) -> Option<(&'i Series<'a>, &'a Reading, &'a Reading)> {
    // A healthy loss seldom rises fivefold; a healthy gradient norm has spikes of ten.
    [(Metric::Loss, 5.0), (Metric::GradientNorm, 100.0)].into_iter().find_map(|(metric, ratio)| {
        incident.series_of(metric).find_map(|series| series.climb(ratio).map(|(usual, peak)| (series, usual, peak)))
    })
}

/// Whether the bad value came before any update could have made it.
pub fn is_at_first_step(incident: &Incident<'_>) -> bool {
    let has_sound_loss =
        incident.series_of(Metric::Loss).any(|series| series.sound_points().iter().any(|loss| loss.value != 0.0));
    let has_loss = incident.series_of(Metric::Loss).next().is_some();
    let is_first = incident
        .progress
        .is_some_and(|mark| mark.step.map_or(has_loss, |step| step <= 1) && mark.epoch.is_none_or(|epoch| epoch <= 1));
    is_first && !has_sound_loss
}

/// The request itself, unless a dump shows it to be the sum of many arrays.
pub fn largest_array(incident: &Incident<'_>) -> Option<Bytes> {
    let from_pool = incident.measure(Quantity::LargestAllocation).map(|measure| Bytes(measure.value));
    incident.buffers.first().map(|buffer| buffer.size).or(incident.requested()).or(from_pool)
}

/// Whether one array takes this share of the memory or, where that is unknown, is large.
pub fn is_array_over(incident: &Incident<'_>, share: f64) -> bool {
    largest_array(incident)
        .is_some_and(|array| array >= incident.capacity().map_or(LARGE_REQUEST, |all| all.times(share)))
}

/// An XLA program with no scratch space is one operation.
pub fn is_eager(incident: &Incident<'_>) -> bool {
    incident.program.and_then(|program| program.temp).is_some_and(|temp| temp.value.0 == 0)
}

/// Whether a simulator shares the job's GPU. Hundreds of environments can run nowhere else.
pub fn has_simulator(incident: &Incident<'_>) -> bool {
    const TOO_MANY_FOR_A_CPU: u64 = 200;
    incident.sign(Sign::Simulator).is_some()
        || incident.job.has_trait(Trait::Simulator)
        || count(incident, Lever::Environments).is_some_and(|count| count.value >= TOO_MANY_FOR_A_CPU)
}

/// Whether a steady loss turned NaN with no warning.
pub fn is_abrupt(incident: &Incident<'_>) -> bool {
    let is_steady = |series: &Series<'_>| {
        series.sound_points().len() >= 2 && series.lasting_nan().is_none_or(|bad| bad.value.is_nan())
    };
    let has_nan_loss = incident.reports(BadValue::Loss).is_some();
    has_nan_loss && climb(incident).is_none() && incident.series_of(Metric::Loss).any(is_steady)
}

pub fn is_resuming(incident: &Incident<'_>) -> bool {
    incident.sign(Sign::Resuming).is_some() || incident.shows(Hint::Resuming)
}

/// Whether the job had made too many steps for anything that is allocated once, at the start, to be the cause.
pub fn is_under_way(incident: &Incident<'_>) -> bool {
    const SETTLED_IN: u64 = 100;
    incident.step().is_some_and(|step| step.value >= SETTLED_IN) && !is_resuming(incident)
}

/// Whether the job has been through several epochs, trials or folds. Each trial counts its epochs from the start.
pub fn has_done_rounds(incident: &Incident<'_>) -> bool {
    const SEVERAL: u64 = 3;
    incident.earlier_progress().chain(incident.progress).any(|mark| mark.epoch >= Some(SEVERAL))
}

/// Whether the frames are those of array code with no network in it, such as a simulation, which has no batch.
pub fn is_plain_array_code(incident: &Incident<'_>) -> bool {
    let is_array_library =
        incident.shortage().is_some_and(|shortage| matches!(shortage.producer, Producer::Julia | Producer::Arrays));
    let has_network = incident.job.in_use().any(|seen| seen.framework.layer < Layer::Runtime)
        || [Activity::Forward, Activity::Backward, Activity::Training, Activity::Convolution]
            .into_iter()
            .any(|activity| incident.doing(activity).is_some());
    is_array_library && !has_network && incident.shows(Hint::CallerOfArrays)
}

/// A TensorFlow image or volume whose batch axis is 1. XLA's leading 1 is more often `pmap`'s.
pub fn single_sample(incident: &Incident<'_>) -> Option<Span> {
    let shortage = incident.shortage().filter(|shortage| shortage.producer == Producer::TensorFlow)?;
    shortage
        .shape
        .as_ref()
        .filter(|shape| shape.value.dims.len() >= 4 && shape.value.dims[0] == 1)
        .map(|shape| shape.span)
}
