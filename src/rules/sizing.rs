//! How far to move the levers that several causes share.

use super::remedy::{Aim, Fit, Growth, Remedies};
use crate::budget::VLLM_SHARE;
use crate::budget::{FILL, HALF, Setup};
use crate::catalog::{Format, Trait};
use crate::config::Precision;
use crate::facts::{Activity, Bytes, Gaps, Lever, Located, Quantity, Sign, Trouble, Value, grouped};
use crate::job::{Data, Incident, Measured};
use crate::report::{Basis, Effect};

/// In training, the largest array that fits takes 23 to 28% of the memory, so it is aimed at a fifth.
const PARTS_IN_TRAINING: u8 = 5;
/// Elsewhere it takes 40 to 47%, because a second one is alive beside it, so it is aimed at a third.
pub const PARTS_OTHERWISE: u8 = 3;
/// Stands in for a capacity that nothing gives, where a quarter of the array would still be absurd.
pub const ASSUMED_MEMORY: Bytes = Bytes::gib(16);

/// Above this, a pool's or a server's larger share gains little and starves the CUDA context.
pub const HIGHEST_SHARE: f64 = 0.95;

pub fn quarter() -> Aim {
    Aim::Scale(0.25, "the log does not show the need, and too small a cut costs another crash")
}

/// How far to cut a lever that the job's activations grow with.
pub fn shrink(it: &Incident<'_>, growth: Growth) -> Aim {
    let keeps_activations = it.may_train() && it.evaluation().is_none() && growth == Growth::Linear;
    let parts = if it.is_scratch() {
        2
    } else if keeps_activations {
        PARTS_IN_TRAINING
    } else {
        PARTS_OTHERWISE
    };
    let program = it.measure(Quantity::ProgramNeed).map(|need| Bytes(need.value));
    match it.requested().filter(|_| it.is_request_large()).or(program) {
        Some(array) => Aim::Fit(Fit { array, parts, growth }),
        None if (it.after_steps(1).is_some() || it.has_traced_updates()) && it.trains() => {
            Aim::Scale(0.5, "earlier steps passed, so it nearly fits")
        }
        None if it.has_finished_forward() && it.fills_memory() && it.failed_in(Activity::OptimizerStep).is_none() => {
            Aim::Scale(0.5, "the whole forward pass fitted, so the step needs little more than there is")
        }
        None if growth == Growth::Quadratic => {
            Aim::Scale(0.5, "the log does not show the need, and half the length is a quarter of the array")
        }
        None => quarter(),
    }
}

/// A cut of a lever whose value the log gives. One that it does not show may not be this job's at all.
pub fn if_shown(it: &Incident<'_>, lever: Lever, aim: Aim) -> Option<Aim> {
    it.count(lever).map(|_| aim)
}

/// Whether a simulator shares the job's GPU. Hundreds of environments can run nowhere else.
pub fn has_simulator(it: &Incident<'_>) -> bool {
    const TOO_MANY_FOR_A_CPU: u64 = 200;
    it.shows(Sign::Simulator) || it.count(Lever::Environments).is_some_and(|count| count.value >= TOO_MANY_FOR_A_CPU)
}

/// The ways to make one sample smaller, for the kind of data that it is.
pub fn smaller_sample<'a>(it: &Incident<'a>, remedies: Remedies<'a>) -> Remedies<'a> {
    let axis = it.squared_axis().or_else(|| it.time_axis()).map(|axis| axis.value);
    let is_squared = it.doing(Activity::Attention).is_some() || it.squared_axis().is_some();
    let length = shrink(it, if is_squared { Growth::Quadratic } else { Growth::Linear });
    let side = shrink(it, Growth::Quadratic);
    // Attention has few heads on its second axis, where an image has its height.
    const LEAST_SIDE: u64 = 256;
    let is_channels_last = |dims: &[u64]| matches!(*dims, [_, height, width, channels] if height.min(width) > channels && height >= LEAST_SIDE);
    let data =
        it.data().or_else(|| it.shape().filter(|shape| is_channels_last(&shape.value.dims)).map(|_| Data::Images));
    let (summary, advice) = match data {
        Some(Data::Video) => ("Use a shorter or smaller video", "# fewer frames at once, or a lower resolution"),
        Some(Data::Images) => ("Use smaller images", "# halve the width and the height, or work in tiles"),
        Some(Data::Audio) => ("Use shorter audio", "# split the recording, and process the parts in turn"),
        Some(Data::Graphs) => {
            ("Work on part of the graph", "# sample neighbours or subgraphs, or use fewer hidden channels")
        }
        Some(Data::Text) => ("Use shorter texts", "# truncate or split the longest ones"),
        None => ("Use a smaller input", "# a shorter sequence, a lower resolution or a coarser grid; or more memory"),
    };
    let remedies = match data {
        Some(Data::Video) => remedies
            .aim(Lever::Frames, length)
            .aim(Lever::Pixels, shrink(it, Growth::Linear))
            .aim(Lever::Resolution, side),
        Some(Data::Images) => remedies.aim(Lever::Pixels, length).aim(Lever::Resolution, side),
        Some(Data::Graphs) => remedies.aim(Lever::ModelWidth, shrink(it, Growth::Linear)),
        Some(Data::Audio) => remedies.aim(Lever::ChunkSize, length.clone()).aim(Lever::SequenceLength, length),
        Some(Data::Text) | None => remedies
            .when(it.shows(Sign::Images), |remedies| remedies.aim(Lever::Pixels, length.clone()))
            .aim_from(
                Lever::SequenceLength,
                axis,
                (it.data().is_some() || is_squared || axis.is_some() || it.count(Lever::SequenceLength).is_some())
                    .then_some(length),
            )
            .aim(Lever::Resolution, if_shown(it, Lever::Resolution, side)),
    };
    remedies.act(summary, advice, Effect::Experiment)
}

/// The levers that shrink a model's weights on the device, from the one that changes least.
pub fn smaller_weights<'a>(it: &Incident<'a>, remedies: Remedies<'a>) -> Remedies<'a> {
    let is_half = match &it.need {
        Some(need) if need.setup.quantised.is_some() || !need.assumed.contains(&"dtype") => need.setup.element == HALF,
        _ => it.precision().map_or(it.has_trait(Trait::HalfDefault), |stated| {
            matches!(stated.precision, Precision::Fp16 | Precision::Bf16)
        }),
    };
    let may_fit = |bytes_each: f64| {
        let count = it.weight_bytes().and(it.model.as_ref()).map(|known| known.model.parameters);
        count.zip(it.capacity()).is_none_or(|(count, room)| count * bytes_each < room.0 as f64)
    };
    // What ships quantised cannot be quantised again, and bitsandbytes passes over experts.
    let quantising_helps = match it.need.as_ref().zip(it.room()) {
        Some((need, _)) if need.setup.quantised.is_some_and(|own| own != Format::Int8) => false,
        Some((need, room)) if need.known.model.experts > 0.0 => need.weights_in(Some(Format::Nf4)) < room,
        _ => may_fit(0.5),
    };
    remedies
        .when(it.kind.application.is_some() && it.data() != Some(Data::Text), |remedies| {
            remedies.switch(&[Lever::Offload])
        })
        .aim(Lever::TensorParallel, Aim::Scale(2.0, "each GPU then holds half of the weights"))
        .when(!is_half && may_fit(2.0), |remedies| remedies.switch(&[Lever::HalfWeights]))
        .when(quantising_helps, |remedies| remedies.switch(&[Lever::Quantize]))
        .switch(&[Lever::Offload, Lever::Sharding, Lever::SmallerModel])
}

/// A larger request for RAM. A job is killed at its limit, so its use then is only a floor for its need.
pub fn more_ram(it: &Incident<'_>) -> Aim {
    const HEADROOM: f64 = 1.5;
    let figures = it.shortage().map(|shortage| &shortage.figures);
    let floor = figures
        .and_then(|figures| [figures.allocated, figures.limit].into_iter().flatten().map(|figure| figure.bytes).max());
    match floor {
        Some(floor) => Aim::Memory(Some(floor.times(HEADROOM)), format!("1.5 × the {floor} at which it was stopped")),
        None => Aim::Memory(None, "twice the present request, since the log does not show the need".into()),
    }
}

/// For a server that asked for more than is free: the share that is, less a little for the CUDA context.
pub fn share_that_fits(it: &Incident<'_>) -> Option<Aim> {
    const MARGIN: f64 = 0.02;
    let shortage = it.shortage().filter(|shortage| shortage.trouble == Trouble::ShareTooLarge)?;
    let (free, total) = (shortage.figures.free?.bytes, shortage.figures.total?.bytes);
    let share = ((free.share_of(total)? - MARGIN) * 100.0).floor() / 100.0;
    (0.1..1.0).contains(&share).then(|| {
        Aim::Exactly(Value::Float(share), Basis::Computed, format!("{free} free / {total}, less 0.02, is {share}"))
    })
}

pub fn larger_share(it: &Incident<'_>) -> Option<Aim> {
    let share = match server_share(it) {
        Some(HIGHEST_SHARE..) => return None,
        Some(VLLM_SHARE..) => HIGHEST_SHARE,
        _ => VLLM_SHARE,
    };
    Some(Aim::Exactly(
        Value::Float(share),
        Basis::Default,
        "the cache gets what the weights leave of this share".into(),
    ))
}

pub fn smaller_share(it: &Incident<'_>) -> Option<Aim> {
    const STEP: f64 = 0.1;
    let share = server_share(it).map_or(0.8, |share| ((share - STEP) * 100.0).round() / 100.0);
    (share >= 2.0 * STEP)
        .then(|| Aim::Exactly(Value::Float(share), Basis::Estimated, "a tenth of the GPU more for activations".into()))
}

pub fn server_share(it: &Incident<'_>) -> Option<f64> {
    it.setting(Lever::ServerShare)?.current()?.0.number()
}

/// By the budget, for a job that it shows not to fit, and whose state alone does.
pub fn one_sample_fits(it: &Incident<'_>) -> Option<bool> {
    let (need, room) = it.need.as_ref().zip(it.room())?;
    let is_telling = need.widening == 1.0 && need.budget().total() > room && need.state() < room;
    is_telling.then(|| need.budget_for(&Setup { batch: 1.0, ..need.setup }).total() < room)
}

/// The measures of a step whose activations are what fills the memory, and whose state alone fits.
pub fn filled_by_activations(it: &Incident<'_>) -> Option<Measured> {
    const MUCH: f64 = 0.3;
    let may_be_in_pieces =
        |gaps: Located<Gaps>| gaps.value.need.is_none() && it.ledger.share(gaps.value.bytes) > Some(1.0 - FILL);
    let has_rival = it.pile(MUCH).or(it.adding_up()).is_some()
        || it.fragments().is_some()
        || it.pieces().is_some_and(may_be_in_pieces);
    let measured = it.measured.filter(|own| own.share(own.activations) >= MUCH && !has_rival)?;
    let state = as_it_will_be(it, measured).state();
    measured.room.is_none_or(|room| state < room).then_some(measured)
}

fn as_it_will_be(it: &Incident<'_>, measured: Measured) -> Measured {
    if measured.is_floor && it.may_train() && !it.has_adapter() { measured.with_whole_state() } else { measured }
}

/// The same where its samples can be counted, and whether one alone would fit.
pub fn measured_step(it: &Incident<'_>) -> Option<(Measured, bool)> {
    let (measured, samples) = (filled_by_activations(it)?, it.samples()?);
    let by_measure = || Some(measured.budget().at(samples, 1, 1).total() < measured.room?);
    Some((measured, samples > 1 && it.outlier().is_none() && one_sample_fits(it).or_else(by_measure).unwrap_or(true)))
}

/// The largest batch that fits, by what was measured.
pub fn measured_batch(it: &Incident<'_>) -> Option<Aim> {
    let (measured, batch) = (as_it_will_be(it, measured_step(it)?.0), it.batch()?.value);
    let most = measured.budget().largest_from(batch, 1, measured.room?)?;
    let arithmetic = format!(
        "{} of activations for each sample, beside {} that stay, fill {:.0}% of {} at a batch of {}",
        Bytes(measured.activations_at_peak.0 / batch),
        measured.state() + measured.other,
        100.0 * FILL,
        measured.room?,
        grouped(most)
    );
    // A floor can only deepen the usual cut.
    let usual = if !measured.is_floor {
        batch
    } else if it.has_finished_forward() {
        batch / 2
    } else {
        batch / 4
    };
    (most < usual).then_some(Aim::AtMost(most, arithmetic))
}
