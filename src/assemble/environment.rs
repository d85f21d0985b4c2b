//! The software, hardware and settings of a job.

use itertools::Itertools;
use strum::IntoEnumIterator;

use crate::advice::scalar;
use crate::catalog::Accelerator;
use crate::facts::Lever;
use crate::facts::{Bytes, Claim, Metric, Sign, Span, Style};
use crate::job::Job;
use crate::report::{Device, Environment, Framework, Scalar, Setting};

const MAX_DEVICES: usize = 16;
/// A smaller reading was printed without its unit.
const LEAST_BYTES: f64 = Bytes::mib(1).0 as f64;

pub fn of<'a>(job: &'a Job<'a>) -> Environment {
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

fn settings<'a>(job: &'a Job<'a>) -> Vec<Setting> {
    let end = job.facts.ends.first().copied().unwrap_or(Span::default());
    let config = job.config_at(end);
    let entry = |role: &str, claim: &Claim| {
        Some(Setting { role: role.to_owned(), name: claim.name.clone(), value: scalar(&claim.value)? })
    };
    let of_lever =
        |lever: Lever| entry(lever.into(), config.all(lever).find(|claim| claim.origin.is_none() || claim.is_given())?);
    let announced = || {
        job.facts.sign(Sign::Fp16Autocast).map(|_| Setting {
            role: "precision".into(),
            name: "precision".into(),
            value: Scalar::Text("16-mixed".into()),
        })
    };
    let precision = config.precision().and_then(|(_, claim)| entry("precision", claim)).or_else(announced);
    let claims = job.facts.claims.iter();
    let variables = claims.filter(|claim| claim.style == Style::Env && crate::parse::is_memory_variable(&claim.name));
    let variables = variables.unique_by(|claim| &claim.name).filter_map(|claim| entry("variable", claim));
    Lever::iter().filter_map(of_lever).chain(precision).chain(variables).collect()
}
