//! The software, hardware and settings of a job.

use itertools::Itertools;
use strum::IntoEnumIterator;

use crate::advice::scalar;
use crate::catalog::{Accelerator, Lever};
use crate::facts::{Bytes, Metric, Sign, Span, Style};
use crate::job::Job;
use crate::report::{Device, Environment, Framework, Scalar, Setting};

const MAX_DEVICES: usize = 16;
/// A smaller reading was printed without its unit.
const LEAST_BYTES: f64 = Bytes::mib(1).0 as f64;

pub fn of(job: &Job<'_>) -> Environment {
    let frameworks = job
        .frameworks
        .iter()
        .map(|seen| Framework { name: seen.framework.id.clone(), version: seen.version.map(str::to_owned) });
    let devices = job
        .facts
        .devices
        .iter()
        .filter(|device| !device.name.is_empty())
        .unique_by(|device| &device.name)
        .take(MAX_DEVICES);
    let device = |device: &crate::facts::Device| Device {
        name: device.name.clone(),
        total_bytes: device.total.or_else(|| Accelerator::named(&device.name).memory).map(|total| total.0),
    };
    let memory =
        job.facts.readings.iter().filter(|reading| reading.metric == Metric::Memory && reading.value >= LEAST_BYTES);
    Environment {
        frameworks: frameworks.collect(),
        devices: devices.map(device).collect(),
        settings: settings(job),
        logged_peak_bytes: memory.map(|reading| reading.value as u64).max(),
    }
}

fn settings(job: &Job<'_>) -> Vec<Setting> {
    let end = job.facts.ends.first().copied().unwrap_or(Span::default());
    let entry = |role: &str, setting: &crate::facts::Setting| {
        Some(Setting { role: role.to_owned(), name: setting.name.clone(), value: scalar(&setting.value)? })
    };
    let of_lever = |lever: Lever| {
        entry(
            lever.into(),
            job.common_settings(lever, end)
                .into_iter()
                .find(|setting| setting.origin.is_none() || setting.from_user)?,
        )
    };
    let announced = || {
        job.facts.sign(Sign::Fp16Autocast).map(|_| Setting {
            role: "precision".into(),
            name: "precision".into(),
            value: Scalar::Text("16-mixed".into()),
        })
    };
    let precision = job.precision_setting(end).and_then(|(_, setting)| entry("precision", setting)).or_else(announced);
    let variables = job
        .facts
        .settings
        .iter()
        .filter(|setting| setting.style == Style::Env && crate::parse::is_memory_variable(&setting.name));
    let variables = variables.unique_by(|setting| &setting.name).filter_map(|setting| entry("variable", setting));
    Lever::iter().filter_map(of_lever).chain(precision).chain(variables).collect()
}
