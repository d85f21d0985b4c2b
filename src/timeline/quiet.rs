//! Events that no single line reports: they follow from a series, or from a table.

use super::series::Series;
use crate::facts::{BadValue, Event, EventKind, Facts, Idleness, Metric, Quantity, Sign, Span};

/// A healthy PPO update moves the policy by about 0.01.
const EXPLODED_POLICY_SHIFT: f64 = 10.0;
/// Losses in reinforcement learning swing a hundredfold and recover; they do not stay this far up.
const EXPLODED_LOSS_RATIO: f64 = 1e4;
/// Not even an unscaled squared error is this large.
const ABSURD_LOSS: f64 = 1e20;
const FAR_FROM_ZERO: f64 = 0.1;

pub fn quiet_events(facts: &Facts) -> Vec<Event> {
    let runs = super::runs::Runs::of(facts);
    let series = Series::all(facts.readings.iter().filter(|reading| runs.is_last(reading.span)));
    let event = |kind, advisory| move |span: Span| Event { span, rank: None, kind, advisory };
    let numeric = lasting_nan(&series)
        .map(event(EventKind::BadValue(BadValue::Loss), false))
        .or_else(|| collapsed_scale(&series).map(event(EventKind::BadValue(BadValue::ScaleFloor), false)))
        .or_else(|| explosion(&series).map(event(EventKind::BadValue(BadValue::Exploded), true)))
        .or_else(|| drop_to_zero(&series).map(event(EventKind::BadValue(BadValue::Loss), true)))
        .or_else(|| held_out_nan(&series).map(event(EventKind::BadValue(BadValue::Other), true)))
        .or_else(|| stalled_rate(&series).map(event(EventKind::BadValue(BadValue::Stalled), true)))
        .or_else(|| {
            climb(&series)
                .filter(|_| facts.sign(Sign::Reinforcement).is_none())
                .map(event(EventKind::BadValue(BadValue::Climbed), true))
        });

    let table = facts.devices.iter().rfind(|device| device.used.is_some()).and_then(|device| device.span);
    let peak = |quantity| facts.measures.iter().rfind(|measure| measure.quantity == quantity);
    let peaks = peak(Quantity::FullPrecisionPeak).and(peak(Quantity::MixedPrecisionPeak)).map(|mixed| mixed.span);
    let table = table.map(event(EventKind::Idle(Idleness::DeviceTable), false));
    [numeric, table, peaks.map(event(EventKind::Idle(Idleness::PeaksByPrecision), false))]
        .into_iter()
        .flatten()
        .collect()
}

/// Where the training loss became NaN for good.
pub fn lasting_nan(series: &[Series<'_>]) -> Option<Span> {
    let losses = || series.iter().filter(|series| series.is_training_loss());
    // One term of a loss can be NaN by design, as for a class that a batch lacks, while the total is sound.
    let total = losses().find(|series| series.is_total_loss());
    let from_loss = match total {
        Some(total) => total.lasting_nan(),
        None => losses().filter_map(Series::lasting_nan).min_by_key(|reading| reading.span),
    };
    // The Hugging Face Trainer prints a NaN loss as 0.0, and only the gradient's norm or an evaluation gives it away.
    let is_masked = total.is_some_and(|total| total.points.last().is_some_and(|last| last.value == 0.0));
    let mut others =
        series.iter().filter(|series| matches!(series.metric, Metric::GradientNorm | Metric::Loss) && is_masked);
    from_loss.or_else(|| others.find_map(Series::lasting_nan)).map(|reading| reading.span)
}

/// An evaluation's loss that is NaN, where no training loss shows the run to be sound.
fn held_out_nan(series: &[Series<'_>]) -> Option<Span> {
    let losses = series.iter().filter(|series| series.metric == Metric::Loss);
    losses
        .clone()
        .all(|loss| loss.lasting_nan().is_some())
        .then(|| losses.filter_map(Series::lasting_nan).map(|bad| bad.span).min())?
}

/// The total loss, unless it is a policy's, which may be 0 or swing widely by design.
fn plain_loss<'s, 'a>(series: &'s [Series<'a>]) -> Option<&'s Series<'a>> {
    let is_of_a_policy = series.iter().any(|series| matches!(series.metric, Metric::Reward | Metric::PolicyShift));
    series.iter().find(|series| series.is_total_loss() && !is_of_a_policy)
}

/// A loss that is learnt away passes through small values first.
fn drop_to_zero(series: &[Series<'_>]) -> Option<Span> {
    const LEAST_ZEROS: usize = 3;
    let points = &plain_loss(series)?.points;
    let (before, zeros) = points.split_at(points.iter().rposition(|point| point.value != 0.0)? + 1);
    (zeros.len() >= LEAST_ZEROS && before.last()?.value > FAR_FROM_ZERO).then(|| zeros[0].span)
}

/// A healthy scaler skips some steps as it finds its level, but not many, and not with a loss that is far off.
fn stalled_rate(series: &[Series<'_>]) -> Option<Span> {
    const FEW_READINGS: usize = 4;
    const MANY_READINGS: usize = 32;
    const FAR_OFF: f64 = 50.0;
    let rates = &series.iter().find(|series| series.metric == Metric::LearningRate)?.points;
    let least = if plain_loss(series)?.points.last()?.value > FAR_OFF { FEW_READINGS } else { MANY_READINGS };
    (rates.len() >= least && rates.iter().all(|rate| rate.value == 0.0)).then(|| rates[rates.len() - 1].span)
}

/// Where the loss ends far above its start. One that starts near 0 has no level to rise from.
fn climb(series: &[Series<'_>]) -> Option<Span> {
    const RATIO: f64 = 30.0;
    let [first, .., before, last] = plain_loss(series)?.points[..] else { return None };
    let has_stayed = before.value >= first.value * RATIO / 3.0;
    (first.value > FAR_FROM_ZERO && last.value >= first.value * RATIO && has_stayed).then_some(last.span)
}

/// Apex and PyTorch's scaler have no floor: they halve the scale to nothing, and skip every step.
fn collapsed_scale(series: &[Series<'_>]) -> Option<Span> {
    const HOPELESS_SCALE: f64 = 0.01;
    let last = series.iter().find(|series| series.metric == Metric::LossScale)?.points.last()?;
    (last.value < HOPELESS_SCALE).then_some(last.span)
}

fn explosion(series: &[Series<'_>]) -> Option<Span> {
    series.iter().find_map(|series| {
        let (first, last) = (series.points.first()?, series.points.last()?);
        let has_exploded = match series.metric {
            Metric::PolicyShift => last.value > EXPLODED_POLICY_SHIFT,
            Metric::Loss => {
                series.is_training_loss()
                    && last.value.is_finite()
                    && last.value > (first.value.abs().max(1.0) * EXPLODED_LOSS_RATIO).min(ABSURD_LOSS)
            }
            _ => false,
        };
        has_exploded.then_some(last.span)
    })
}
