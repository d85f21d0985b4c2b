use super::Rule;
use super::allocator_limit::{small_fraction, whole_card};
use super::remedy::{Aim, Fit, Growth, Remedies};
use super::signal::Fact::{Holders, Kind, Message, Place, Request, Shape};
use super::signal::{Prior, Signal, at, holds, shown};
use super::sizing::{ASSUMED_MEMORY, PARTS_OTHERWISE, if_shown, quarter, shrink, smaller_sample};
use super::wording::{capacity_name, request_phrase};
use crate::facts::Lever;
use crate::facts::{Activity, Bytes, Quantity, Sign, Trouble, Work};
use crate::job::Incident;
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::GiantTensor,
    page: include_str!("giant_tensor.md"),
    applies: |it| it.refusal().is_some() || it.trouble() == Some(Trouble::AbsurdSize),
    prior: Prior { training: 0, inference: 0, serving: -2, arrays: 3, unknown: 0 },
    signals: SIGNALS,
    cured_by: &[Lever::ChunkSize, Lever::Chunking],
    summary,
    condition: |_| "If the failing line builds one huge array, such as all pairs",
    settle: "Print the shapes of the operands on the failing line, and work out the size of the result.",
    resembles: &[Cause::InputSize, Cause::BatchSize],
    remedies,
};

const LARGE: f64 = 0.2;
/// In public reports such requests were at least this share of the memory, and usually twice it.
const NEAR_ALL: f64 = 0.7;
const FAR_BEYOND: f64 = 1.4;
/// With no capacity given: more than most cards have, and more than a usual machine can spare.
const USUAL_MEMORY: Bytes = Bytes::gib(32);
const SPARE_RAM: Bytes = Bytes::gib(8);

const SIGNALS: &[Signal] = &[
    Request.favours(-5, "small-request", |it| {
        holds(it.largest_array().is_some() && !it.is_array_over(LARGE / 2.0) && !holds_the_data(it))
    }),
    Message.hints(4, "absurd-size", |it| holds(it.trouble() == Some(Trouble::AbsurdSize))),
    Place.hints(6, "whole-data-set", |it| {
        at(it.failed_in(Activity::DataUpload).filter(|_| !it.is_request_small())?.span, "before any batch is cut")
    }),
    Request.favours(2, "large-array", |it| {
        let is_one_array = !it.is_scratch() && (!it.may_be_scratch() || it.work() == Some(Work::Arrays));
        holds(it.is_array_over(LARGE) && it.pass().is_none() && is_one_array)
    }),
    Request.favours(5, "near-all-memory", |it| {
        holds(is_huge(it)).and_then(|_| shown(it.ledger.capacity.and_then(|all| all.span), "all that there is"))
    }),
    Request.favours(6, "far-beyond-memory", |it| {
        holds(it.largest_array().is_some_and(|array| array >= it.capacity().unwrap_or(USUAL_MEMORY).times(FAR_BEYOND)))
    }),
    Place.favours(6, "product-of-sizes", |it| {
        at(
            it.doing(Activity::Expansion).filter(|_| may_be_large(it))?.span,
            "its result is the product of its inputs' sizes",
        )
    }),
    Place.favours(6, "made-dense", |it| {
        at(it.doing(Activity::Densifying).filter(|_| may_be_large(it))?.span, "this writes out every zero")
    }),
    Shape.favours(5, "request-is-a-setting-squared", |it| {
        shown(
            it.squared_setting().filter(|_| is_huge(it) && it.doing(Activity::Attention).is_none())?.span,
            "the request is this squared, times a row",
        )
    }),
    Shape.favours(3, "one-large-matrix", |it| {
        let shape = it.shape().filter(|shape| shape.value.axes().count() <= 2 && it.is_array_over(LARGE))?;
        at(shape.span, format!("one array of {}", shape.value.bytes()))
    }),
    Place.hints(5, "one-operation", |it| {
        at(it.eager_operation().filter(|_| it.is_array_over(LARGE)), "no scratch space: this is one operation")
    }),
    Shape.hints(6, "mostly-padding", |it| {
        it.padding().and_then(|padding| at(padding.span, format!("{} of it is padding", padding.value)))
    }),
    Message.favours(6, "inputs-and-outputs-exceed-it", |it| {
        at(it.measure(Quantity::ProgramInputs)?.span, "the arguments and results alone")
    }),
    // A layer's output is large because of its input.
    Place.favours(-3, "an-activation", |it| {
        holds(it.pass().is_some() && it.doing(Activity::Expansion).is_none() && !holds_the_data(it))
    }),
    Kind.favours(-3, "a-whole-compiled-step", |it| {
        let is_a_step = it.trains() || it.shows(Sign::OneSample) || (it.is_scratch() && it.may_train());
        holds(it.may_be_scratch() && is_a_step)
    }),
    Place.favours(-4, "a-buffer-or-a-weight", |it| {
        holds(it.failed_in(Activity::Buffer).or(it.failed_in(Activity::ModelLoad)).is_some())
    }),
    Shape.favours(-4, "a-layers-shape", |it| {
        let is_an_output = it.is_a_feature_map() && it.doing(Activity::Gathering).is_none();
        holds((it.dense_kernel().is_some() || is_an_output) && !holds_the_data(it))
    }),
    // Linux grants any request that the RAM could ever hold, and kills the job later. So a refused one is more than that.
    Message.favours(5, "refused-whole", |it| {
        let is_at_once = it.is_on_host() && it.requested().is_none() && !it.shows(Sign::Appending);
        at(
            it.sign(Sign::NewArray).filter(|_| is_at_once && it.failed_in(Activity::Buffer).is_none()),
            "one array, made whole",
        )
    }),
    Holders.hints(6, "one-array-holds-the-pool", |it| {
        let array = it.resident_array()?;
        at(array.span, format!("one live array of {}, as a whole data set is", array.value))
    }),
    Place.hints(6, "joined-into-one", |it| {
        let is_whole = it.is_request_large() && it.shape().is_some() && it.pass().or(it.evaluation()).is_none();
        at(it.doing(Activity::Gathering).filter(|_| is_whole)?.span, "many arrays are joined into one")
    }),
];

fn summary(it: &Incident<'_>) -> String {
    match (it.largest_array(), it.capacity()) {
        _ if it.trouble() == Some(Trouble::AbsurdSize) => {
            "The requested size is absurd: a shape has gone wrong, and no memory would hold it".into()
        }
        _ if holds_the_data(it) => {
            format!("The whole data set is copied to the device as one array: {}", request_phrase(it))
        }
        _ if it.measure(Quantity::ProgramInputs).is_some() => {
            format!("The program's arguments and results alone do not fit: {}", request_phrase(it))
        }
        (Some(array), Some(capacity)) => {
            format!("One array is too large: {array}, and {} is {capacity}", capacity_name(it))
        }
        (Some(array), None) => format!("One array is too large: {array}"),
        (None, _) => "One array is too large; the log gives no size".into(),
    }
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let remedies = Remedies::default();
    if it.trouble() == Some(Trouble::AbsurdSize) {
        return remedies.act(
            "Check the shapes on the failing line",
            "# look for an index or a size that overflowed or is negative",
            Effect::None,
        );
    }
    if holds_the_data(it) {
        return remedies
            .switch(&[Lever::StreamData])
            .edit("Keep the data set in RAM", "# copy one batch at a time to the device", Effect::None)
            .useless(&[Lever::BatchSize]);
    }
    let array = it.requested().or(it.largest_array()).unwrap_or(ASSUMED_MEMORY);
    let fit = |growth| Aim::Fit(Fit { array, parts: PARTS_OTHERWISE, growth });
    let share = array.share_of(it.capacity().unwrap_or(ASSUMED_MEMORY)).unwrap_or(1.0);
    let pieces = ((share * f64::from(PARTS_OTHERWISE)).ceil() as u64).clamp(2, 1 << 40).next_power_of_two();
    // A count past this is no plan.
    let pieces = it.largest_array().map(|_| pieces).filter(|count| *count <= 4096);
    let is_dense = it.doing(Activity::Densifying).is_some();
    let is_product = it.doing(Activity::Expansion).is_some();
    let may_be_batched = !is_dense
        && it.measure(Quantity::ProgramInputs).is_none()
        && (it.pass().is_some() || it.shows(Sign::Batched) || (!is_product && it.trains() && it.may_be_scratch()));
    let is_a_sample = it.shows(Sign::OneSample) || (it.data().is_some() && !is_product && !is_dense);
    let remedies = remedies
        .when(it.broadcast_side().is_some(), |remedies| {
            remedies.edit(
                "Give the two operands one shape",
                "# (N,) against (N, 1) broadcasts to N × N: squeeze or reshape one, unless all pairs are meant",
                Effect::Experiment,
            )
        })
        .aim(Lever::MemoryFraction, small_fraction(it).map(|_| whole_card()))
        .when(it.padding().is_some(), |remedies| {
            remedies.edit(
                "Put a long axis last",
                "# a TPU pads the last two axes to multiples of 8 and 128: transpose or flatten this array",
                Effect::None,
            )
        })
        .aim(Lever::Environments, if_shown(it, Lever::Environments, fit(Growth::Linear)))
        .resize(it.squared_setting(), fit(Growth::Quadratic))
        .when(is_dense, |remedies| remedies.switch(&[Lever::Sparse]))
        .aim(Lever::TotalSteps, it.measure(Quantity::ProgramInputs).map(|_| quarter()))
        .aim(Lever::ChunkSize, fit(Growth::Linear))
        .aim(Lever::Draws, fit(Growth::Linear))
        .aim(Lever::BatchSize, may_be_batched.then(|| shrink(it, Growth::Linear)));
    if is_a_sample {
        return smaller_sample(it, remedies);
    }
    remedies
        .when(!is_dense, |remedies| remedies.switch(&[Lever::Chunking]))
        .when(is_dense || it.setting(Lever::Chunking).is_none(), |remedies| {
            let how = "# take a slice of the rows at a time, and reduce each before the next";
            let count = pieces.map_or("pieces".to_owned(), |count| format!("{count} pieces or more"));
            remedies.edit(format!("Compute it in {count}"), how, Effect::Slower)
        })
        .note(
            pieces
                .filter(|_| !is_dense && it.setting(Lever::Chunking).is_some())
                .map(|count| format!("It takes {count} pieces or more.")),
        )
        .act(
            "Make the problem smaller",
            "# fewer rows, points or features; or a narrower element type",
            Effect::Experiment,
        )
        .when(is_huge(it) && it.is_on_device(), |remedies| remedies.useless(&[Lever::ExpandableSegments]))
}

fn holds_the_data(it: &Incident<'_>) -> bool {
    it.failed_in(Activity::DataUpload).is_some() || it.resident_array().is_some()
}

fn is_huge(it: &Incident<'_>) -> bool {
    let assumed = if it.is_on_host() { SPARE_RAM } else { USUAL_MEMORY };
    it.largest_array().is_some_and(|array| array >= it.capacity().map_or(assumed, |all| all.times(NEAR_ALL)))
}

fn may_be_large(it: &Incident<'_>) -> bool {
    it.largest_array().is_none() || it.is_array_over(LARGE)
}
