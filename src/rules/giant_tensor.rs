use super::Rule;
use super::common::{
    ASSUMED_MEMORY, DOMINANT_SHARE, LONG_AXIS, PARTS_OTHERWISE, batch, capacity_name, is_array_over, is_eager,
    is_in_a_pass, is_plain_array_code, largest_array, request_phrase, shrink, span_of,
};
use super::verdict::{Aim, Fit, Growth, Remedy, Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{Activity, Bytes, Producer, Setting, Style, Trouble};
use crate::incident::{Hint, Incident};
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::GiantTensor,
    page: include_str!("giant_tensor.md"),
    settle: "Print the shapes of the operands on the failing line. Under JAX, rerun with XLA_FLAGS=--xla_dump_to=out and pass out/*buffer-assignment.txt beside the log.",
    resembles: &[Cause::InputSize, Cause::BatchSize],
    weigh,
};

/// In public reports such requests were at least this share of the memory, and usually twice it.
const NEAR_ALL: f64 = 0.7;
const FAR_BEYOND: f64 = 1.4;
/// With no capacity given: more than most cards have, and more than a usual machine can spare.
const HUGE_ON_DEVICE: Bytes = Bytes::gib(32);
const HUGE_ON_HOST: Bytes = Bytes::gib(8);
/// A program's scratch space beside its one giant array adds a few percent.
const SCRATCH_SLACK: f64 = 1.05;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    if incident.shortage()?.trouble == Trouble::AbsurdSize {
        let verdict = Verdict::new(
            Weight::Strong,
            "The requested size is absurd: a shape has gone wrong, and no memory would hold it",
        );
        return Some(verdict.act(
            "Check the shapes on the failing line",
            "# look for an index or a size that overflowed or is negative",
            Effect::None,
        ));
    }
    let shortage = incident.refusal()?;
    if let Some(upload) = incident.failed_in(Activity::DataUpload) {
        let verdict = Verdict::new(
            Weight::Strong,
            format!("The whole data set is copied to the device as one array: {}", request_phrase(incident)),
        );
        return Some(
            verdict
                .clue(upload.span, "before any batch is cut")
                .switch(&[Lever::StreamData])
                .useless(&[Lever::BatchSize]),
        );
    }
    let array = largest_array(incident)?;
    let share = incident.capacity().and_then(|capacity| array.share_of(capacity));
    let is_huge = share
        .map_or(array >= if incident.is_on_host() { HUGE_ON_HOST } else { HUGE_ON_DEVICE }, |share| share >= NEAR_ALL);
    let is_large = is_array_over(incident, DOMINANT_SHARE);
    let expansion = incident.doing(Activity::Expansion).filter(|_| is_large);
    let matrix =
        incident.shape().filter(|shape| shape.value.repeated_axis().is_some_and(|axis| axis >= LONG_AXIS) && is_large);
    let squared = squared_setting(incident);
    // A layer's output for a batch is large because of the batch.
    let is_activation = is_in_a_pass(incident);
    // XLA asks for all of a training step's arrays at once, and without a dump they cannot be told apart.
    let is_whole_step = matches!(shortage.producer, Producer::Xla | Producer::Bfc | Producer::Tpu)
        && incident.buffers.is_empty()
        && incident.doing(Activity::Training).is_some();
    let has_batch = batch(incident).is_some() || incident.shows(Hint::Batched);
    let is_model_sized =
        incident.failed_in(Activity::ModelLoad).is_some() || incident.doing(Activity::Attention).is_some();

    let weight = match () {
        () if is_huge && (expansion.is_some() || squared.is_some()) && !is_model_sized => Weight::Settled,
        () if is_large && is_eager(incident) && !is_model_sized => Weight::Strong,
        () if is_model_sized || is_whole_step || (is_activation && has_batch) => {
            if is_huge {
                Weight::Plausible
            } else {
                return None;
            }
        }
        () if share.is_some_and(|share| share >= FAR_BEYOND) && !is_activation && incident.shape().is_none() => {
            Weight::Strong
        }
        () if expansion.is_some() || matrix.is_some_and(|shape| shape.value.axes().count() == 2) => Weight::Strong,
        () if is_huge || (is_large && !is_activation && incident.doing(Activity::Gathering).is_some()) => {
            Weight::Likely
        }
        () if is_large
            && !is_activation
            && (incident.is_on_host() || incident.requested().is_none() || is_plain_array_code(incident)) =>
        {
            Weight::Likely
        }
        () if is_large => Weight::Possible,
        () => return None,
    };
    let summary = match incident.capacity() {
        Some(capacity) => format!("One array is too large: {array}, and {} is {capacity}", capacity_name(incident)),
        None => format!("One array is too large: {array}"),
    };
    let verdict = Verdict::new(weight, summary)
        .clue(expansion.map(|doing| doing.span), "its result is the product of its inputs' sizes")
        .clue(
            incident.shape().map(|shape| shape.span),
            format!("one array of {}", incident.shape().map_or(array, |shape| shape.value.bytes())),
        )
        .clue(squared.and_then(|setting| setting.span), "the request is this squared, times a row")
        .clue(span_of(shortage.figures.total).filter(|_| is_huge), "all that there is");
    Some(
        remedies(incident, verdict, array, squared)
            .when(is_huge && !incident.is_on_host(), |verdict| verdict.useless(&[Lever::ExpandableSegments])),
    )
}

fn remedies<'a>(
    incident: &Incident<'a>,
    mut verdict: Verdict<'a>,
    array: Bytes,
    squared: Option<&'a Setting>,
) -> Verdict<'a> {
    let fit = Fit {
        array: incident.requested().unwrap_or(array),
        parts: PARTS_OTHERWISE,
        growth: Growth::Quadratic,
        seen: None,
    };
    verdict.remedies.extend(squared.map(|setting| Remedy::Resize(setting, Aim::Fit(fit))));
    let share = array.share_of(incident.capacity().unwrap_or(ASSUMED_MEMORY)).unwrap_or(1.0);
    let pieces = ((share * f64::from(PARTS_OTHERWISE)).ceil() as u64).clamp(2, 1 << 40).next_power_of_two();
    let has_batch_axis =
        is_in_a_pass(incident) || incident.shape().is_some_and(|shape| shape.value.axes().count() >= 4);
    verdict
        .aim(Lever::BatchSize, has_batch_axis.then(|| shrink(incident, Growth::Linear, None)))
        .act(
            format!("Compute it in {pieces} pieces or more"),
            "# loop over slices of the first operand, and reduce each before the next",
            Effect::Slower,
        )
        .switch(&[Lever::Chunking])
}

/// A setting n for which the request is n² × another setting × the size of an element.
fn squared_setting<'a>(incident: &Incident<'a>) -> Option<&'a Setting> {
    const MAX_SETTINGS: usize = 200;
    let request = incident.requested()?.0 as f64;
    let counts = incident
        .job
        .settings_where(incident.span, |setting| setting.style != Style::Phrase && setting.value.count().is_some());
    let counts = &counts[..counts.len().min(MAX_SETTINGS)];
    // Among many settings, some pair would match within a few percent by chance.
    let slack = if counts.len() <= 12 { SCRATCH_SLACK } else { 1.001 };
    let is_a_size = |setting: &Setting| {
        ["num", "n", "size", "points", "samples", "nodes", "len", "length"]
            .iter()
            .any(|word| setting.leaf().split('_').any(|part| part == *word))
    };
    counts.iter().copied().filter(|setting| is_a_size(setting)).find(|setting| {
        let n = setting.value.count().unwrap_or(0);
        let widths =
            counts.iter().filter(|other| other.key != setting.key).filter_map(|other| other.value.count()).chain([1]);
        let mut sizes =
            widths.flat_map(|width| [2.0, 4.0, 8.0].map(|element| (n as f64).powi(2) * width as f64 * element));
        n >= LONG_AXIS && sizes.any(|size| (0.999..=slack).contains(&(request / size)))
    })
}
