//! What changed between two runs of one job, from their reports.

pub mod command;
mod precision;

use itertools::Itertools;

use crate::budget::{Budget, Part};
use crate::config::Precision;
use crate::facts::{Bytes, Value, normalise_name};
use crate::job::Given;
use crate::report::{
    Comparison, Difference, LineChange, Outcome, Report, Scalar, Scaling, Setting, Snapshot, SnapshotLine,
};

const NO_PEAKS: &str = "To compare memory, print torch.cuda.max_memory_allocated() after two steps in each run, as in \
    `peak memory: 1234 MiB`, or record both with `oomdoc run --output json=FILE`.";

pub struct Run {
    pub name: String,
    pub report: Report,
}

/// The two runs' peaks, by one measure.
#[derive(Clone, Copy)]
struct Peaks {
    name: &'static str,
    bytes: [Bytes; 2],
    is_on_host: bool,
}

type Measure = fn(&Report) -> Option<u64>;

/// The job's own counts come first, since they leave out the allocator's cache.
const OWN_COUNTS: usize = 2;
const MEASURES: [(&str, Measure, bool); 4] = [
    ("peak in the snapshot", |report| report.snapshot.as_ref().map(|snapshot| snapshot.peak_bytes), false),
    ("peak memory, as logged", |report| report.environment.logged_peak_bytes, false),
    ("peak GPU memory", |report| report.attempts.last()?.peak_device_bytes, false),
    ("peak resident memory", |report| report.attempts.last()?.peak_host_bytes, true),
];

pub fn compare(runs: &[Run; 2], given: Given) -> Report {
    let peaks = MEASURES.iter().find_map(|&(name, measure, is_on_host)| {
        Some(Peaks { name, bytes: [Bytes(measure(&runs[0].report)?), Bytes(measure(&runs[1].report)?)], is_on_host })
    });
    // A run that crashed never reached its peak.
    let whole_peaks = peaks.filter(|_| runs.iter().all(|run| run.has_passed()));
    let scaling = whole_peaks.and_then(|peaks| scaling(runs, peaks, given));
    let next_step = match (&scaling, peaks) {
        (_, None) => Some(NO_PEAKS),
        (Some(Scaling { capacity_bytes: None, .. }), _) => {
            Some("Pass --device-memory or --host-memory to get the largest batch that fits.")
        }
        _ => None,
    };
    let is_resident = scaling.is_some() && peaks.is_some_and(|peaks| peaks.is_on_host);
    let notice = is_resident.then_some("Resident memory is sampled, so a short peak can be missed; and a data or address-space limit counts more than it.");
    Report {
        findings: whole_peaks.and_then(|peaks| precision::ineffective(runs, peaks)).into_iter().collect(),
        comparison: Some(Comparison {
            a: runs[0].name.clone(),
            b: runs[1].name.clone(),
            differences: differences(runs),
            scaling,
            lines: runs[0]
                .report
                .snapshot
                .as_ref()
                .zip(runs[1].report.snapshot.as_ref())
                .map(changed_lines)
                .unwrap_or_default(),
        }),
        notices: notice.into_iter().map(str::to_owned).collect(),
        next_step: next_step.map(str::to_owned),
        ..Report::default()
    }
}

impl Run {
    fn has_passed(&self) -> bool {
        self.report.outcome == Outcome::NoFailure
    }

    fn setting(&self, role: &str) -> Option<&Setting> {
        self.report.environment.settings.iter().find(|setting| setting.role == role)
    }

    fn batch(&self) -> Option<u64> {
        Value::read(&self.setting("batch-size")?.value.to_string()).count()
    }

    fn precision(&self) -> Option<Precision> {
        let setting = self.setting("precision")?;
        Precision::of(&normalise_name(&setting.name), &Value::read(&setting.value.to_string()))
    }

    /// Everything that is compared, by name.
    fn traits(&self) -> Vec<(String, String)> {
        let report = &self.report;
        let outcome = match (report.outcome, report.findings.first(), &report.other_failure) {
            (Outcome::Diagnosed, Some(finding), _) => finding.cause.to_string(),
            (_, _, Some(failure)) => failure.text.clone(),
            (Outcome::Diagnosed, ..) => "a cause that this release does not know".to_owned(),
            _ => "no failure".to_owned(),
        };
        let setting = |setting: &Setting| match setting.role.as_str() {
            "variable" => (setting.name.clone(), setting.value.to_string()),
            role if matches!(setting.value, Scalar::Bool(_)) => {
                (role.to_owned(), format!("{}={}", setting.name, setting.value))
            }
            role => (role.to_owned(), setting.value.to_string()),
        };
        let environment = &report.environment;
        let mut traits = vec![("outcome".to_owned(), outcome)];
        traits.extend(environment.settings.iter().map(setting));
        traits.extend(
            MEASURES
                .iter()
                .filter_map(|(name, measure, _)| Some(((*name).to_owned(), Bytes(measure(report)?).to_string()))),
        );
        let parts = report.snapshot.iter().flat_map(|snapshot| &snapshot.parts);
        traits.extend(parts.map(|part| (part.name.replace('-', " "), Bytes(part.bytes).to_string())));
        traits.extend(environment.devices.first().map(|device| ("device".to_owned(), device.name.clone())));
        traits.extend(
            environment
                .frameworks
                .iter()
                .filter_map(|framework| Some((framework.name.clone(), framework.version.clone()?))),
        );
        traits.extend(report.attempts.last().map(|attempt| ("command".to_owned(), attempt.command.clone())));
        traits
    }
}

fn differences(runs: &[Run; 2]) -> Vec<Difference> {
    let [a, b] = [runs[0].traits(), runs[1].traits()];
    let value = |traits: &[(String, String)], name: &String| {
        traits.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone())
    };
    let names = a.iter().chain(&b).map(|(name, _)| name).unique();
    names
        .map(|name| Difference { name: name.clone(), a: value(&a, name), b: value(&b, name) })
        .filter(|row| row.a != row.b)
        .collect()
}

/// Two runs may be in different folders, so a line is known by its file's name and its function.
fn changed_lines((a, b): (&Snapshot, &Snapshot)) -> Vec<LineChange> {
    let key = |line: &SnapshotLine| (line.place(), line.function.clone());
    let held = |snapshot: &Snapshot, line: &SnapshotLine| {
        let listed =
            snapshot.lines.iter().filter(|own| key(own) == key(line)).map(|own| own.bytes).reduce(u64::saturating_add);
        listed.or((1..Snapshot::MAX_LINES).contains(&snapshot.lines.len()).then_some(0))
    };
    let change = |line: &SnapshotLine| LineChange {
        path: line.path.clone(),
        line: line.line,
        a_bytes: held(a, line),
        b_bytes: held(b, line),
    };
    let shrinkage = |own: &LineChange| i128::from(own.a_bytes.unwrap_or(0)) - i128::from(own.b_bytes.unwrap_or(0));
    let all = b.lines.iter().chain(&a.lines).unique_by(|line| key(line)).map(change);
    all.filter(|own| own.a_bytes != own.b_bytes).sorted_by_key(shrinkage).collect()
}

fn scaling(runs: &[Run; 2], peaks: Peaks, given: Given) -> Option<Scaling> {
    let are_alike = runs[0].precision() == runs[1].precision()
        && ["sequence-length", "resolution", "checkpointing"]
            .iter()
            .all(|role| runs[0].setting(role).map(|own| &own.value) == runs[1].setting(role).map(|own| &own.value));
    let mut points = [(runs[0].batch()?, peaks.bytes[0]), (runs[1].batch()?, peaks.bytes[1])];
    points.sort_unstable();
    let [(small_batch, small_peak), (large_batch, large_peak)] = points;
    let per_sample =
        (large_peak - small_peak).0.checked_div(large_batch - small_batch).filter(|bytes| *bytes > 0 && are_alike)?;
    let fixed = small_peak - Bytes(per_sample.saturating_mul(small_batch));

    let report = &runs[1].report;
    let on_device =
        || given.device_memory.or(report.environment.devices.first().and_then(|device| device.total_bytes).map(Bytes));
    let on_host =
        || given.host_memory.or(report.attempts.last().and_then(|attempt| attempt.host_limit_bytes).map(Bytes));
    // A job's own figure may be of either memory, and only the user can say that it is of RAM.
    let capacity = if peaks.is_on_host { on_host() } else { on_device().or(given.host_memory) };
    let one_sample = Budget::of([(Part::Weights, fixed.0 as f64), (Part::Activations, per_sample as f64)]);
    Some(Scaling {
        fixed_bytes: fixed.0,
        per_sample_bytes: per_sample,
        capacity_bytes: capacity.map(|capacity| capacity.0),
        largest_batch: capacity.map(|capacity| one_sample.largest_from(1, 1, capacity).unwrap_or(0)),
    })
}
