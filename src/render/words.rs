//! The wording that every format for people shares.

use std::collections::HashSet;

use itertools::Itertools;

use super::table::Table;
use crate::facts::{Bytes, grouped};
use crate::report::{
    Attempt, Basis, Buffer, Change, Comparison, CurrentSource, Effect, Ending, Environment, Evidence, Finding, Fix,
    Location, OtherFailure, Question, Report, Scalar, Trend,
};

pub const FIXES_SHOWN: usize = 3;

/// The headline of a report's `other_failure`.
pub fn other_failure(report: &Report) -> &'static str {
    match report.ending {
        _ if report.attempts.len() > 1 && report.attempts.iter().any(|own| own.signal.is_some()) => {
            "The retry was stopped"
        }
        _ if report.attempts.len() > 1 && report.ending == Ending::Failed => "The retry died of something else",
        Ending::CutOff => "The job died, and its traceback is cut off before the error",
        Ending::NoReason => "The job died, and nothing in the log points to memory or numbers",
        Ending::Unexplained => "The job died, perhaps for lack of memory",
        _ => "The job died of something other than memory or numbers",
    }
}

/// The headline of a report that has no finding and no other failure.
pub fn no_finding(report: &Report) -> Option<&'static str> {
    let line = match report.ending {
        Ending::Completed if report.attempts.is_empty() => "No crash in this log",
        Ending::Completed => "The job succeeded",
        Ending::Unexplained => "No crash found, but the log speaks of memory",
        _ if !report.buffers.is_empty() => "The largest buffers of this dump",
        _ => "No crash found, and no sign that the job finished",
    };
    (report.findings.is_empty()
        && report.other_failure.is_none()
        && report.comparison.is_none()
        && report.fit.is_none()
        && (report.snapshot.is_none() || report.ending != Ending::Unknown))
        .then_some(line)
}

/// `replay-buffer · high confidence · Brax, while allocating the buffer · step 12`
pub fn context(finding: &Finding) -> String {
    let place = [&finding.framework, &finding.phase].into_iter().flatten().join(", ");
    let parts = [
        finding.test.clone(),
        Some(format!("{}{}", if finding.question.is_some() { "perhaps " } else { "" }, finding.cause)),
        Some(format!("{} confidence", finding.confidence)),
        Some(place).filter(|place| !place.is_empty()),
        finding.step.map(|step| format!("step {}", grouped(step))),
        ranks(&finding.ranks),
        (finding.occurrences > 1).then(|| format!("seen {} times", grouped(finding.occurrences))),
    ];
    parts.into_iter().flatten().join(" · ")
}

/// `ranks 0-3, 7`
fn ranks(ranks: &[u32]) -> Option<String> {
    const MAX_RUNS: usize = 8;
    let runs = ranks
        .chunk_by(|a, b| b.checked_sub(*a) == Some(1))
        .map(|run| run.iter().take(1).chain(run[1..].last()).join("-"));
    let shown = runs.clone().take(MAX_RUNS).chain(runs.skip(MAX_RUNS).take(1).map(|_| "…".to_owned())).join(", ");
    (!ranks.is_empty()).then(|| format!("rank{} {shown}", if ranks.len() > 1 { "s" } else { "" }))
}

pub fn location(location: &Location) -> String {
    let line = location.line.map(|line| format!(":{line}")).unwrap_or_default();
    let function = if location.function.is_empty() { String::new() } else { format!(", in {}", location.function) };
    format!("{}{line}{function}", location.file)
}

pub fn place(source: &str, cell: Option<u64>, line: u64) -> String {
    match cell {
        Some(cell) => format!("{source}, cell {cell}, line {line}"),
        // What was observed, such as `(oomdoc run)`, is no file to look a line up in.
        None if source.starts_with('(') => source.to_owned(),
        None => format!("{source}:{line}"),
    }
}

pub fn place_of(evidence: &Evidence) -> String {
    match evidence {
        Evidence { is_record: true, source, line: 0, .. } => source.clone(),
        Evidence { is_record: true, source, line, .. } => format!("{source}, event {}", grouped(*line)),
        Evidence { source, cell, line, .. } => place(source, *cell, *line),
    }
}

/// `max_replay_size: 30,000,000 → 1,000,000`; `None` for a change that is only a line of code.
pub fn change(change: &Change) -> Option<String> {
    let value = |value: &Scalar| match value {
        Scalar::Integer(count @ 10_000..) => grouped(count.unsigned_abs()),
        other => other.to_string(),
    };
    let assumed = if change.current_source == Some(CurrentSource::Default) { " (assumed)" } else { "" };
    let new = change.proposed.as_ref().map(value).or_else(|| change.factor.map(|factor| format!("× {factor}")))?;
    let site = change.site.as_ref().map_or_else(String::new, |site| match site.cell {
        Some(cell) => format!("{}, cell {cell}  ", site.path),
        None => format!("{}:{}  ", site.path, site.line),
    });
    Some(match &change.current {
        Some(current) => format!("{site}{}: {}{assumed} → {new}", change.parameter, value(current)),
        None => format!("{site}{}: {new}", change.parameter),
    })
}

/// Those that say more than the line to paste does: the present value, or the place.
pub fn known_changes(fix: &Fix) -> impl Iterator<Item = String> {
    fix.changes.iter().filter(|own| own.current.is_some() || own.site.is_some()).filter_map(change)
}

pub fn changes(changes: &[Change]) -> String {
    changes.iter().filter_map(change).join("; ")
}

pub fn effect(effect: Effect) -> &'static str {
    match effect {
        Effect::None => "same results",
        Effect::Slower => "same results, slower",
        Effect::Numerics => "changes the numerics",
        Effect::Experiment => "changes the experiment",
    }
}

/// The fixes that people are shown, each with those of its remarks that an earlier one has not made.
pub fn fixes(finding: &Finding) -> Vec<(&Fix, Vec<String>)> {
    let mut said = HashSet::new();
    let shown = finding.fixes.iter().take(FIXES_SHOWN);
    // A branch is kept short; its remarks come with the answer.
    let own = |fix| remarks(fix).filter(|_| finding.question.is_none());
    shown.map(|fix| (fix, own(fix).filter(|remark| said.insert(remark.clone())).collect())).collect()
}

/// How many of the fixes stand before the evidence: the first, or every branch.
pub fn leading_fixes(finding: &Finding) -> usize {
    if finding.question.is_some() { FIXES_SHOWN } else { 1 }
}

/// `What was the job doing? Add --work training|inference`
pub fn question(question: &Question) -> String {
    let Question { text, option, answers, example } = question;
    match example {
        // The web page has no options to name.
        _ if option.is_empty() => text.clone(),
        Some(example) if example.contains(' ') => format!("{text} Add it, as in {option} '{example}'"),
        Some(example) => format!("{text} Add it, as in {option} {example}"),
        None if answers.len() == 1 => format!("{text} If so, add {option} {}", answers[0]),
        None => format!("{text} Add {option} {}", answers.join(" | ")),
    }
}

/// The arithmetic with its basis, then the notes.
fn remarks(fix: &Fix) -> impl Iterator<Item = String> {
    let basis = match fix.basis {
        Basis::Computed => "Computed",
        Basis::Estimated => "Estimated",
        Basis::Default => "A usual value",
    };
    fix.arithmetic.iter().map(move |arithmetic| format!("{basis}: {arithmetic}.")).chain(fix.notes.iter().cloned())
}

/// The labelled lines that close a finding.
pub fn closing(finding: &Finding) -> Vec<(&'static str, String)> {
    let has_a_branch = |cause| finding.fixes.iter().any(|fix| fix.when.is_some() && fix.cause.as_ref() == Some(cause));
    let notes = finding.notes.iter().map(|note| ("Note", note.clone()));
    let rest = [
        ("Won't help", finding.will_not_help.join(", ")),
        ("Could be", finding.alternatives.iter().filter(|cause| !has_a_branch(cause)).join(", ")),
        ("To be sure", finding.next_step.clone().unwrap_or_default()),
    ];
    notes.chain(rest).filter(|(_, text)| !text.is_empty()).collect()
}

/// Each value's height from 0 to 1, on a log scale if the values span orders of magnitude.
pub fn heights(trend: &Trend) -> Vec<Option<f64>> {
    const WIDE_SPAN: f64 = 100.0;
    let Some((low, high)) = trend.values.iter().flatten().copied().minmax().into_option() else {
        return vec![None; trend.values.len()];
    };
    let scale = |value: f64| if low > 0.0 && high / low > WIDE_SPAN { value.ln() } else { value };
    let height = |value: f64| ((scale(value) - scale(low)) / (scale(high) - scale(low))).max(0.0);
    trend.values.iter().map(|value| value.map(height)).collect()
}

pub fn sparkline(trend: &Trend) -> String {
    const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    heights(trend)
        .into_iter()
        .map(|height| height.map_or('✕', |height| LEVELS[((height * 7.0).round() as usize).min(7)]))
        .collect()
}

/// `559.00 MiB → 1.72 GiB`
pub fn range(trend: &Trend) -> String {
    let figure = |value: &Option<f64>| match *value {
        None => "NaN".to_owned(),
        Some(value) if trend.is_bytes => Bytes(value as u64).to_string(),
        Some(value) if value == 0.0 || (0.01..1e5).contains(&value.abs()) => format!("{value:.2}"),
        Some(value) => format!("{value:.1e}"),
    };
    trend.values.first().into_iter().chain(trend.values.last()).map(figure).join(" → ")
}

/// The memory over time of the last attempt that failed, if it failed for memory.
pub fn timelines(report: &Report) -> Vec<Trend> {
    let is_of_memory = report.findings.first().is_some_and(|finding| finding.memory.is_some());
    let failed = report.attempts.iter().rfind(|attempt| attempt.exit_status != 0);
    let Some(attempt) = failed.filter(|_| is_of_memory) else { return Vec::new() };
    let trend = |name: &str, values: Vec<Option<f64>>| Trend {
        name: format!("{name} over {:.0} s", attempt.seconds),
        is_bytes: true,
        values,
    };
    let host = attempt.timeline.iter().filter_map(|sample| sample.host_bytes).map(|bytes| Some(bytes as f64));
    let device = attempt.timeline.iter().filter_map(|sample| sample.device_bytes).map(|bytes| Some(bytes as f64));
    [trend("RAM", host.collect()), trend("GPU", device.collect())]
        .into_iter()
        .filter(|trend| trend.values.len() > 2)
        .collect()
}

pub fn environment(environment: &Environment) -> String {
    let frameworks = environment
        .frameworks
        .iter()
        .map(|framework| [Some(&framework.name), framework.version.as_ref()].into_iter().flatten().join(" "));
    let devices = environment.devices.iter().map(|device| match device.total_bytes {
        Some(total) => format!("{} ({})", device.name, Bytes(total)),
        None => device.name.clone(),
    });
    devices.chain(frameworks).join(", ")
}

pub fn buffers(buffers: &[Buffer]) -> Table {
    let row = |buffer: &Buffer| {
        let count = if buffer.count > 1 { format!("{} × ", buffer.count) } else { String::new() };
        vec![format!("{count}{}", Bytes(buffer.bytes)), buffer.shape.clone(), buffer.origin.clone().unwrap_or_default()]
    };
    Table::new(["Largest buffers", "Shape", "From"], buffers.iter().map(row))
}

/// The tables that belong to a whole report, and not to one finding.
pub fn tables(report: &Report) -> Vec<Table> {
    let attempts = (report.attempts.len() > 1).then(|| attempts(&report.attempts));
    [
        Some(other_tests(&report.other_tests)),
        Some(buffers(&report.buffers)),
        attempts,
        report.comparison.as_ref().map(differences),
        report.comparison.as_ref().map(super::snapshot::changed_lines),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn count_of_other_tests(count: usize) -> String {
    format!("{} test{} failed of something else", grouped(count as u64), if count == 1 { "" } else { "s" })
}

fn other_tests(tests: &[OtherFailure]) -> Table {
    const MAX_ROWS: usize = 20;
    let rows = tests.iter().take(MAX_ROWS).map(|test| vec![test.test.clone().unwrap_or_default(), test.text.clone()]);
    let more = (tests.len() > MAX_ROWS).then(|| vec![format!("and {} more", tests.len() - MAX_ROWS), String::new()]);
    Table::new([&count_of_other_tests(tests.len()), "Error"], rows.chain(more))
}

fn attempts(attempts: &[Attempt]) -> Table {
    let row = |(attempt, number): (&Attempt, usize)| {
        let result = match (attempt.exit_status, attempt.cause) {
            (_, None) if let Some(signal) = attempt.signal => format!("stopped by signal {signal}"),
            (0, _) => "passed".to_owned(),
            (status, Some(cause)) => format!("{cause} ({status})"),
            (status, None) => format!("failed ({status})"),
        };
        let peak = attempt.peak_device_bytes.or(attempt.peak_host_bytes).map(|peak| Bytes(peak).to_string());
        vec![number.to_string(), result, peak.unwrap_or_default(), changes(&attempt.changes)]
    };
    Table::new(["Attempt", "Result", "Peak", "Change"], attempts.iter().zip(1..).map(row))
}

fn differences(comparison: &Comparison) -> Table {
    let side = |value: &Option<String>| value.clone().unwrap_or_else(|| "not shown".into());
    let rows = comparison
        .differences
        .iter()
        .map(|difference| vec![difference.name.clone(), side(&difference.a), side(&difference.b)]);
    Table::new(["Differs", &comparison.a, &comparison.b], rows)
}

/// The labelled lines that close a whole report.
pub fn footer(report: &Report) -> Vec<(&'static str, String)> {
    let mut lines: Vec<_> = report.fit.iter().flat_map(super::fit::lines).collect();
    if let Some(comparison) = &report.comparison {
        lines.extend(
            comparison
                .differences
                .is_empty()
                .then_some(())
                .filter(|()| comparison.lines.is_empty())
                .map(|()| ("Same", "No setting, peak or outcome that the two runs show differs.".to_owned())),
        );
        if let Some(scaling) = &comparison.scaling {
            lines.push((
                "Memory",
                format!(
                    "{} fixed, and {} for each sample",
                    Bytes(scaling.fixed_bytes),
                    Bytes(scaling.per_sample_bytes)
                ),
            ));
            let fit = scaling.largest_batch.zip(scaling.capacity_bytes);
            lines.extend(fit.map(|(batch, capacity)| {
                let batch = if batch == 0 {
                    "not even one sample".to_owned()
                } else {
                    format!("a batch of {}", grouped(batch))
                };
                ("Largest", format!("{batch} fits in {:.0}% of {}", 100.0 * crate::budget::FILL, Bytes(capacity)))
            }));
        }
    }
    if no_finding(report).is_some() {
        lines.extend(Some(("Recognised", environment(&report.environment))).filter(|(_, text)| !text.is_empty()));
    }
    lines.extend(report.notices.iter().map(|notice| ("Notice", notice.clone())));
    lines.extend(report.next_step.iter().map(|step| ("Next", step.clone())));
    lines
}

/// The command of a retry that passed.
pub fn working_command(report: &Report) -> Option<&str> {
    report
        .attempts
        .last()
        .filter(|last| last.has_passed() && report.attempts.len() > 1)
        .map(|last| last.command.as_str())
}
