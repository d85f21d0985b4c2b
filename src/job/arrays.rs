//! What the shapes and sizes of a failure's arrays give away.

use itertools::Itertools;

use super::Incident;
use super::activity::BUFFERS_READ;
use crate::facts::Lever;
use crate::facts::{
    Activity, Bytes, Claim, Located, Param, Pool, Producer, Quantity, Rematerialization, Shape, Span, Style, file_name,
};

/// No model has this many heads or channels twice over, so such an axis is a length or a count of samples.
pub const LONG_AXIS: u64 = 1000;
/// Longer leading axes are rows or tokens, not samples.
const LARGEST_BATCH_AXIS: u64 = 8192;
/// This many of a dump's buffers with one leading axis are the activations of successive layers.
const LAYERS_THAT_AGREE: usize = 3;

impl<'a> Incident<'a> {
    /// The array that was refused or, in a dump, the largest.
    pub fn shape(&self) -> Option<Located<&Shape>> {
        let own = self.shortage()?.shape.as_ref().map(|shape| Located::new(&shape.value, shape.span));
        own.or_else(|| self.buffers.iter().find_map(|buffer| Some(Located::new(buffer.shape.as_ref()?, buffer.span))))
    }

    /// The request itself, unless a dump shows it to be the sum of many arrays.
    pub fn largest_array(&self) -> Option<Bytes> {
        let from_pool = self.measure(Quantity::LargestAllocation).map(|measure| Bytes(measure.value));
        self.buffers
            .first()
            .map(|buffer| buffer.size)
            .or(self.requested().filter(|_| self.measure(Quantity::ProgramNeed).is_none()))
            .or(from_pool)
    }

    pub fn is_array_over(&self, share: f64) -> bool {
        self.largest_array().is_some_and(|array| self.is_over(array, share))
    }

    /// The scratch figure of a compiled program that has none, and so is one operation.
    pub fn eager_operation(&self) -> Option<Span> {
        self.program?.temp.filter(|temp| temp.value.0 == 0).map(|temp| temp.span)
    }

    /// Whether the request is a compiled program's scratch space: many arrays, which need no room beside them.
    pub fn is_scratch(&self) -> bool {
        const NEARLY_ALL: f64 = 0.9;
        let is_whole_program = self.measure(Quantity::ProgramNeed).is_some();
        let Some(request) = self.requested().filter(|_| !is_whole_program) else { return is_whole_program };
        // Where arguments and outputs alone overflow the pool, the budget is negative or, in later releases, the output.
        let is_peak = |warning: &Rematerialization| {
            u64::try_from(warning.budget).is_ok_and(|budget| budget > 0 && !Bytes(budget).is_about(request))
                && (warning.peak.times(NEARLY_ALL)..=warning.peak.times(1.5)).contains(&request)
        };
        match self.program.and_then(|program| program.temp) {
            Some(temp) => temp.value.is_about(request),
            None => self.job.facts.rematerializations.iter().any(is_peak),
        }
    }

    /// Whether the request may be a whole compiled program's, which without a dump cannot be told from one array.
    pub fn may_be_scratch(&self) -> bool {
        let is_compiled = self
            .shortage()
            .is_some_and(|shortage| matches!(shortage.producer, Producer::Xla | Producer::Bfc | Producer::Tpu));
        is_compiled && self.shape().is_none()
    }

    /// A lever's value, where the log or the user gives it as a count.
    pub fn count(&self, lever: Lever) -> Option<Located<u64>> {
        self.value(lever).filter(|value| value.value >= 1.0).map(|value| Located::new(value.value as u64, value.span))
    }

    pub fn batch(&self) -> Option<Located<u64>> {
        self.count(Lever::BatchSize)
    }

    /// What shows that a step holds one sample: the batch, or an image or volume whose first axis is 1.
    pub fn single_sample(&self) -> Option<Span> {
        // A compiled program's leading 1 is more often a device's.
        let shape = self
            .shortage()
            .filter(|shortage| shortage.producer == Producer::TensorFlow)
            .and_then(|shortage| shortage.shape.as_ref());
        let in_shape =
            shape.filter(|shape| shape.value.dims.len() >= 4 && shape.value.dims[0] == 1).map(|shape| shape.span);
        let is_one_picture = |shape: &Located<&Shape>| {
            const LEAST_SIDE: u64 = 256;
            matches!(shape.value.dims[..], [1, a, b, c] if b >= LEAST_SIDE && a.max(c) >= LEAST_SIDE)
                && self.doing(Activity::Convolution).is_some()
        };
        let in_shape = in_shape.or(self.shape().filter(is_one_picture).map(|shape| shape.span));
        let has_environments = self.count(Lever::Environments).is_some_and(|count| count.value > 1);
        let tried = self.has_tried_one_sample().then_some(self.span);
        self.batch()
            .filter(|batch| batch.value == 1 && !has_environments)
            .map(|batch| batch.span)
            .or(in_shape)
            .or(tried)
    }

    /// Whether the request is a whole number of `count` equal parts. A caching pool rounds a device request up to
    /// 2 MiB, which any small count divides.
    pub fn factors_into(&self, count: u64) -> bool {
        let is_exact = self.shortage().is_some_and(|shortage| {
            self.is_on_host() || !matches!(shortage.producer.pool(), Pool::Caching | Pool::Watermark)
        });
        is_exact && count > 1 && self.requested().is_some_and(|request| request.0.is_multiple_of(count))
    }

    /// The first axis of the refused activation, or the one that a dump's largest buffers share.
    pub fn leading_axis(&self) -> Option<Located<u64>> {
        let batch_of = |shape: &Shape| {
            // Scores of `[heads, length, length]` are one sample's.
            let is_one_samples = matches!(shape.dims[..], [_, rows, columns] if rows == columns && rows >= LONG_AXIS);
            let is_one_samples = is_one_samples || self.long_axis().is_some();
            let is_short = |axis: &u64| *axis <= LARGEST_BATCH_AXIS || self.is_a_feature_map();
            shape.axes().next().filter(|axis| shape.axes().count() >= 3 && is_short(axis) && !is_one_samples)
        };
        let shape = self.shape().filter(|_| self.single_sample().is_none() && self.weight_shape().is_none())?;
        let axis = batch_of(shape.value)?;
        let activations =
            self.buffers.iter().filter(|buffer| !buffer.is_parameter).filter_map(|buffer| buffer.shape.as_ref());
        let agreeing = activations.filter(|shape| batch_of(shape) == Some(axis)).count();
        (agreeing >= LAYERS_THAT_AGREE.min(self.buffers.len())).then(|| Located::new(axis, shape.span))
    }

    /// The length of a few very long samples, `[samples, length, features]`.
    pub fn long_axis(&self) -> Option<Located<u64>> {
        const VERY_LONG: u64 = 16_384;
        let shape = self.shape()?;
        let [..=4, length, _] = shape.value.dims[..] else { return None };
        (length >= VERY_LONG).then(|| Located::new(length, shape.span))
    }

    /// Whether the refused array is a convolution's output, `[samples, height, width, channels]` in either order.
    pub fn is_a_feature_map(&self) -> bool {
        let is_channels = |axis: u64| (16..=2048).contains(&axis) && axis.is_multiple_of(8);
        let own = self.shortage().filter(|own| own.producer == Producer::TensorFlow).and_then(|own| own.shape.as_ref());
        own.is_some_and(|shape| match shape.value.dims[..] {
            [_, first, _, last] | [_, first, _, _, last] => {
                (is_channels(first) || is_channels(last))
                    && shape.value.dtype.name != "uint8"
                    && self.weight_shape().is_none()
            }
            _ => false,
        })
    }

    /// One sample's part of the refused activation, where a batch of 1 could not be trained with it.
    pub fn oversized_sample(&self) -> Option<Located<Bytes>> {
        /// A step keeps several arrays as large as its largest.
        const MOST_SHARE: f64 = 0.25;
        let axis = self.leading_axis()?;
        let each = Bytes(self.shape()?.value.bytes().0 / axis.value);
        (each > self.capacity().unwrap_or(Bytes::gib(16)).times(MOST_SHARE)).then(|| Located::new(each, axis.span))
    }

    /// The refused array, if it is a dense layer's weights over a flattened picture: `[height × width × channels, units]`.
    pub fn dense_kernel(&self) -> Option<Span> {
        const LEAST_INPUTS: u64 = 16_384;
        let shape = self.shortage().filter(|own| own.producer == Producer::TensorFlow)?.shape.as_ref()?;
        let [inputs, units] = shape.value.dims[..] else { return None };
        let is_a_width = (32..=8192).contains(&units) && (units.is_multiple_of(32) || units.is_multiple_of(100));
        let is_flattened = inputs >= LEAST_INPUTS && inputs.is_multiple_of(32);
        (is_a_width && is_flattened && self.doing(Activity::DataUpload).is_none()).then_some(shape.span)
    }

    /// A live array that takes much of a pool and dwarfs the request. Keras and `from_tensor_slices` leave a data set so.
    pub fn resident_array(&self) -> Option<Located<Bytes>> {
        const MUCH: f64 = 0.25;
        let chunks = self.job.measures(Quantity::Chunk, self.span);
        let chunk = chunks.max_by_key(|chunk| chunk.value).map(|chunk| Located::new(Bytes(chunk.value), chunk.span));
        let largest = chunk.or_else(|| self.inspection?.resident)?;
        (self.ledger.share(largest.value)? >= MUCH && largest.value > self.requested()?.times(3.0)).then_some(largest)
    }

    /// The side of a square array that an elementwise operation makes, as a column and a row do when they broadcast.
    pub fn broadcast_side(&self) -> Option<u64> {
        const ELEMENTWISE: [&str; 6] = ["sub", "add", "mul", "div", "equal", "squared"];
        let [rows, columns] = self.shape()?.value.axes().collect_array()?;
        let name =
            self.buffers.first().and_then(|buffer| buffer.operator.as_ref()).map(|name| name.value.to_lowercase());
        let is_elementwise = |name: &str| ELEMENTWISE.iter().any(|word| file_name(name).starts_with(word));
        let line = self.frames.last().map_or("", |frame| &frame.code);
        let is_arithmetic = name.map_or(line.contains(" - "), |name| is_elementwise(&name));
        (rows == columns && rows >= LONG_AXIS && is_arithmetic && self.doing(Activity::Expansion).is_none())
            .then_some(rows)
    }

    /// The refused array, if it looks like a layer's weights: a matrix with two wide sides, or a small kernel.
    pub fn weight_shape(&self) -> Option<Span> {
        const WIDE: u64 = 256;
        let shape = self.shape()?;
        let is_weight = match shape.value.dims[..] {
            [rows, columns] => rows >= WIDE && columns >= WIDE && self.batch().is_none_or(|batch| batch.value != rows),
            [high, wide, inputs, outputs] => {
                high == wide && high <= 7 && inputs >= 64 && outputs >= 64 && inputs % 16 == 0
            }
            _ => false,
        };
        is_weight.then_some(shape.span)
    }

    /// A long axis that occurs twice in an array that has other axes too. A bare matrix is a giant tensor.
    pub fn squared_axis(&self) -> Option<Located<u64>> {
        let listed = self
            .buffers
            .iter()
            .take(BUFFERS_READ)
            .filter_map(|buffer| Some(Located::new(buffer.shape.as_ref()?, buffer.span)));
        let is_model = self.doing(Activity::Expansion).is_none()
            && (self.eager_operation().is_none() || self.doing(Activity::Attention).is_some())
            && self
                .buffers
                .iter()
                .all(|buffer| buffer.ordinal.is_some() || self.shortage().is_some_and(|own| own.shape.is_some()));
        let mut shapes =
            self.shape().into_iter().chain(listed).filter(|shape| is_model && shape.value.axes().count() >= 3);
        shapes.find_map(|shape| {
            Some(Located::new(shape.value.repeated_axis().filter(|axis| *axis >= LONG_AXIS)?, shape.span))
        })
    }

    /// The length of a loop whose every turn is kept for the backward pass.
    pub fn time_axis(&self) -> Option<Located<u64>> {
        let largest = self.buffers.first()?;
        let is_recurrent = largest.operator.as_ref().is_some_and(|name| {
            name.value.contains("while")
                && ["rnn", "lstm", "gru"].iter().any(|cell| name.value.to_ascii_lowercase().contains(cell))
        });
        Some(Located::new(largest.shape.as_ref()?.axes().next()?, largest.span)).filter(|_| is_recurrent)
    }

    /// The padding of a TPU's tiles, where it is most of the largest array.
    pub fn padding(&self) -> Option<Located<Bytes>> {
        let largest = self.buffers.first()?;
        Some(Located::new(largest.size - largest.unpadded?, largest.span))
            .filter(|padding| padding.value >= largest.size.times(0.75) && self.is_over(padding.value, 0.1))
    }

    /// A setting n for which the request is n² × another setting × the size of an element.
    pub fn squared_setting(&self) -> Option<&'a Claim> {
        const MAX_SETTINGS: usize = 200;
        /// A program's scratch space beside its one giant array adds a few percent.
        const SCRATCH_SLACK: f64 = 1.05;
        let request = self.requested()?.0 as f64;
        let counts: Vec<_> = self.config.counts().take(MAX_SETTINGS).collect();
        // Among many settings, some pair would match within a few percent by chance.
        let slack = if counts.len() <= 12 { SCRATCH_SLACK } else { 1.001 };
        self.config.all(Param::Size).filter(|claim| claim.style != Style::Phrase).take(MAX_SETTINGS).find(|claim| {
            let n = claim.value.count().unwrap_or(0);
            let others = counts.iter().filter(|other| other.key != claim.key);
            let widths = others.filter_map(|other| other.value.count()).chain([1]);
            let mut sizes =
                widths.flat_map(|width| [2.0, 4.0, 8.0].map(|element| (n as f64).powi(2) * width as f64 * element));
            n >= LONG_AXIS && sizes.any(|size| (0.999..=slack).contains(&(request / size)))
        })
    }
}
