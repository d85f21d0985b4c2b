//! One incident and its diagnosis, as a finding.

use itertools::Itertools;

use super::source::{Source, location};
use super::{budget, description, fingerprint, next_step};
use crate::advice;
use crate::facts::{self, BadValue, Bytes, Figure, Idleness, Metric, Shortage, Space, Span, Trouble};
use crate::job::{Fate, Incident, Subject};
use crate::report::{Buffer, Cause, Confidence, Evidence, Finding, Memory, MemorySpace, Severity, Trend};
use crate::rules::{self, Diagnosis};
use crate::timeline::Series;

const MAX_SIGNALS_SHOWN: usize = 4;
const MAX_BUFFERS: usize = 8;
const MAX_TREND_POINTS: usize = 48;
/// Below this share of the largest buffer, a buffer is not worth a row.
const LEAST_BUFFER_SHARE: u64 = 1000;

pub fn of(incident: &Incident<'_>, sources: &[Source]) -> Option<Finding> {
    let diagnosis = rules::diagnose(incident)?;
    let advice = advice::advise(incident, &diagnosis);
    let (rule, confidence) = (diagnosis.best.rule, diagnosis.confidence);
    let repeats = incident.events.iter().filter_map(|event| {
        sources.get(event.span.source)?.repeats.get(&event.span.line).filter(|_| event.span == incident.span)
    });
    let (severity, fate_note) = match incident.fate {
        Fate::Fatal => (Severity::Error, None),
        Fate::Survived => (Severity::Warning, Some("The job went on after this.")),
        Fate::EarlierRun => (Severity::Warning, Some("This ended an earlier run in the log, not the last one.")),
        Fate::NoCrash => (Severity::Note, None),
    };
    let buffers = if incident.buffers.is_empty() { live_arrays(incident) } else { buffers(&incident.buffers) };
    Some(Finding {
        cause: rule.cause,
        severity,
        confidence,
        summary: diagnosis.summary(incident),
        fingerprint: fingerprint::of_incident(incident, rule.cause),
        occurrences: repeats.copied().fold(incident.occurrences, u64::max),
        memory: incident.shortage().map(memory).or_else(|| idle_memory(incident)),
        evidence: evidence(incident, &diagnosis, sources),
        will_not_help: advice.will_not_help,
        question: diagnosis.is_open(incident).then(|| rules::question::choose(incident, &advice.fixes)),
        fixes: advice.fixes,
        alternatives: diagnosis.alternatives(),
        description: description::of(incident, sources),
        next_step: (confidence < Confidence::High).then(|| next_step::of(incident, rule)),
        framework: incident.main_framework().map(|framework| framework.name.clone()),
        phase: incident.phase().filter(|_| incident.fate != Fate::NoCrash).map(|phase| phase.value.to_owned()),
        step: incident.step().filter(|_| incident.fate != Fate::NoCrash).map(|step| step.value),
        ranks: incident.ranks(),
        location: incident.users_frame().map(location),
        test: incident.job.test_at(incident.span).map(|test| test.value.clone()),
        notes: fate_note
            .map(str::to_owned)
            .into_iter()
            .chain(advice.notes)
            .chain(rules::circumstances::notes(incident))
            .chain(padding_note(&buffers))
            .chain(budget::note(incident))
            .collect(),
        buffers,
        budget: budget::of(incident),
        trend: telling_series(incident, rule.cause).and_then(trend),
    })
}

/// The lines of the signals that decided it, and the failure's own.
fn evidence(incident: &Incident<'_>, diagnosis: &Diagnosis, sources: &[Source]) -> Vec<Evidence> {
    let figures = incident.shortage().map(|shortage| &shortage.figures);
    let request = figures.and_then(|figures| figures.requested?.span);
    let note = if request.is_some() { "the request that failed" } else { what_happened(&incident.subject) };
    let array = incident.need.as_ref().and_then(|need| need.array.clone());
    let failure = (request.unwrap_or(incident.span), array.unwrap_or_else(|| note.to_owned()));
    let derived_limit = figures.and_then(|figures| figures.limit).filter(|limit| limit.derived);
    let pool = derived_limit.and_then(|limit| Some((limit.span?, format!("so the pool is {}", limit.bytes))));
    // A setting that the user gave has no line, and takes the failure's.
    let placed = |evidence: &rules::Evidence| -> Option<(Span, String)> {
        Some((evidence.span?, evidence.note.clone())).filter(|(span, note)| *span != incident.span && !note.is_empty())
    };
    let last_words = incident.last_words().map(|span| (span, "the last thing that it printed".to_owned()));
    let builder = incident.builder().filter(|_| diagnosis.best.rule.cause == Cause::HostMemory);
    let building = builder.map(|frame| (frame.span, "this was running".to_owned())).or(last_words);
    let signals = diagnosis.best.support().filter_map(placed).take(MAX_SIGNALS_SHOWN);
    let all = signals.chain([failure]).chain(pool).chain(building);
    let ordered = all.unique_by(|(span, _)| *span).sorted_by_key(|(span, _)| *span);
    let quote = |(span, note): (Span, String)| {
        let source = sources.get(span.source)?;
        let is_among_settings = is_among_settings(incident, source, span);
        Some(if is_among_settings { source.quote_pair(span, note) } else { source.quote(span, note) })
    };
    ordered.filter_map(quote).collect()
}

/// Whether a place is in a command or a line of several settings, whose other values may be secrets of any form.
fn is_among_settings(incident: &Incident<'_>, source: &Source, span: Span) -> bool {
    let line = source.document.line_at(span.start).range();
    let is_here = |own: &Span| own.source == span.source && own.start < line.end && own.end > line.start;
    let facts = incident.job.facts;
    let settings = facts.claims.iter().filter_map(|claim| claim.span).filter(is_here).collect_vec();
    let is_a_setting = settings.iter().any(|own| own.start < span.end && own.end > span.start);
    let is_in_command = facts.commands.iter().filter_map(|command| command.span).any(|own| is_here(&own));
    let is_a_message = facts.events.iter().any(|event| is_here(&event.span));
    let is_a_step = facts.progress.iter().any(|step| is_here(&step.span));
    let has_pairs = source.document.line_at(span.start).text.contains(['=', ':']);
    let is_among_others = is_in_command || (has_pairs && settings.len() > 1);
    is_among_others && (is_a_setting || !(is_a_message || is_a_step))
}

/// The series that is worth drawing for this cause.
fn telling_series<'i, 'a>(incident: &'i Incident<'a>, cause: Cause) -> Option<&'i Series<'a>> {
    let first = |metric| incident.series_of(metric).next();
    match cause {
        Cause::MemoryGrowth => incident.memory_growth().map(|rise| rise.series),
        Cause::Divergence => incident
            .climb()
            .map(|rise| rise.series)
            .or_else(|| first(Metric::PolicyShift))
            .or_else(|| first(Metric::Loss)),
        Cause::Fp16Overflow => first(Metric::LossScale)
            .or_else(|| incident.series_of(Metric::Loss).find(|series| series.lasting_nan().is_some())),
        _ => None,
    }
}

fn what_happened(subject: &Subject) -> &'static str {
    match subject {
        Subject::Memory(shortage) => match shortage.trouble {
            Trouble::Killed => "a signal, whose reason is not given",
            Trouble::KilledForMemory => "ended for its memory",
            Trouble::WorkerKilled | Trouble::WorkerLost => "a worker process died",
            Trouble::LibraryFault { .. } => "a library error that a full card can cause",
            _ => "memory ran out",
        },
        Subject::Numeric(BadValue::Loss) => "the loss is no longer finite",
        Subject::Numeric(BadValue::Exploded | BadValue::Climbed) => "far too high",
        Subject::Numeric(BadValue::Stalled) => "the rate has never left 0",
        Subject::Numeric(_) => "the failure",
        Subject::Idle(Idleness::DeviceTable) => "in use, of the total",
        Subject::Idle(Idleness::PeaksByPrecision) => "mixed",
        Subject::Idle(_) => "the framework says so",
    }
}

fn memory(shortage: &Shortage) -> Memory {
    let figures = &shortage.figures;
    let outside = figures.outside_allocator().map(|bytes| Figure::derived(bytes, None));
    let fields = [
        ("requested_bytes", figures.requested),
        ("total_bytes", figures.total),
        ("limit_bytes", figures.limit),
        ("free_bytes", figures.free),
        ("allocated_bytes", figures.allocated),
        ("idle_bytes", figures.idle),
        ("outside_bytes", outside),
    ];
    let [requested_bytes, total_bytes, limit_bytes, free_bytes, allocated_bytes, idle_bytes, outside_bytes] =
        fields.map(|(_, figure)| figure.map(|figure| figure.bytes.0));
    let derived = fields
        .iter()
        .filter(|(_, figure)| figure.is_some_and(|figure| figure.derived))
        .map(|(name, _)| (*name).to_owned())
        .collect();
    let space = match shortage.space {
        Space::Device => MemorySpace::Device,
        Space::Host => MemorySpace::Host,
        Space::Shared => MemorySpace::Shared,
    };
    Memory {
        space,
        requested_bytes,
        total_bytes,
        limit_bytes,
        free_bytes,
        allocated_bytes,
        idle_bytes,
        outside_bytes,
        derived,
    }
}

/// With no crash, the figures as a table last printed them.
fn idle_memory(incident: &Incident<'_>) -> Option<Memory> {
    let device = incident
        .job
        .facts
        .devices
        .iter()
        .filter(|device| device.total.is_some() && matches!(incident.subject, Subject::Idle(_)))
        .max_by_key(|device| device.used)?;
    let printed = |bytes: Option<Bytes>| bytes.map(Figure::given);
    let free = device.total.zip(device.used).map(|(total, used)| Figure::derived(total - used, None));
    let figures = facts::Figures {
        total: printed(device.total),
        allocated: printed(device.used),
        free,
        ..facts::Figures::default()
    };
    Some(memory(&Shortage::device(facts::Producer::Driver).with(figures)))
}

/// `buffers` are the largest first.
pub fn buffers(buffers: &[&facts::Buffer]) -> Vec<Buffer> {
    let least = buffers.first().map_or(0, |largest| largest.size.0 / LEAST_BUFFER_SHARE);
    let mut rows: Vec<Buffer> = Vec::new();
    for buffer in buffers.iter().filter(|buffer| buffer.size.0 > least) {
        let shape = buffer.shape.as_ref().map(facts::Shape::to_string).unwrap_or_default();
        if let Some(row) = rows.iter_mut().find(|row| row.bytes == buffer.size.0 && row.shape == shape) {
            row.count += 1;
        } else if rows.len() < MAX_BUFFERS {
            let padding_bytes = buffer.unpadded.map(|unpadded| (buffer.size - unpadded).0);
            rows.push(Buffer { bytes: buffer.size.0, count: 1, shape, origin: origin(buffer), padding_bytes });
        }
    }
    rows
}

/// Of the arrays that the probe found, those that are worth a row: the largest or, for a product, its operands.
fn live_arrays(incident: &Incident<'_>) -> Vec<Buffer> {
    const LEAST_SHARE: f64 = 0.05;
    let Some((inspection, measured)) = incident.inspection.zip(incident.measured) else { return Vec::new() };
    let large = inspection.largest.iter().filter(|array| measured.share(array.value.1.bytes()) >= LEAST_SHARE);
    let operands = inspection.in_frames.iter().filter(|_| measured.weights.0 == 0).take(2);
    let rows = large.chain(operands).map(|array| &array.value).dedup_with_count().unique_by(|(_, (name, _))| name);
    let row = |(count, (name, shape)): (usize, &(String, facts::Shape))| Buffer {
        bytes: shape.bytes().0,
        count: count as u64,
        shape: shape.to_string(),
        origin: Some(name.clone()),
        padding_bytes: None,
    };
    rows.map(row).collect()
}

/// Such as `broadcast_in_dim at replay_buffers.py:112`.
fn origin(buffer: &facts::Buffer) -> Option<String> {
    let last_part = |path: &str| facts::file_name(path.split(['[', ';']).next().unwrap_or_default()).to_owned();
    let operation = buffer
        .operator
        .as_ref()
        .map(|name| last_part(&name.value))
        .or_else(|| buffer.is_parameter.then(|| "argument".into()))
        .or_else(|| buffer.label.clone());
    let line = buffer.source_line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = buffer.source_file.as_ref().map(|file| last_part(&file.value) + &line);
    Some([operation, place].into_iter().flatten().join(" at ")).filter(|origin| !origin.is_empty())
}

fn padding_note(buffers: &[Buffer]) -> Option<String> {
    let padded =
        buffers.iter().find(|buffer| buffer.padding_bytes.is_some_and(|padding| padding >= buffer.bytes / 2))?;
    Some(format!(
        "{} of {} is padding: a TPU tiles the last two axes to multiples of 8 and 128. Put a longer axis last.",
        Bytes(padded.padding_bytes?),
        padded.shape
    ))
}

fn trend(series: &Series<'_>) -> Option<Trend> {
    // What comes after the first few lasting NaNs would only push the climb out of the picture.
    let lasting = series.points.iter().rev().take_while(|point| !point.value.is_finite()).count();
    let points = &series.points[..series.points.len() - lasting.saturating_sub(2)];
    let stride = points.len().div_ceil(MAX_TREND_POINTS).max(1);
    // The largest of each stretch, so that a spike is not thinned away.
    let thinned = points.rchunks(stride).rev().map(|stretch| {
        stretch
            .iter()
            .map(|point| point.value)
            .try_fold(f64::MIN, |most, value| value.is_finite().then(|| most.max(value)))
    });
    let is_bytes = series.metric == Metric::Memory && points.iter().all(|point| point.value >= Bytes::mib(1).0 as f64);
    (points.len() >= 3).then(|| Trend { name: series.name.to_owned(), is_bytes, values: thinned.collect() })
}
