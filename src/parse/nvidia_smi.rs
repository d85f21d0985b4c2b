//! `nvidia-smi`: its table in every layout, and its CSV.

use super::dialect::{Action, Dialect, on};
use super::{Passage, figure};
use crate::facts::{Bytes, Device, DeviceProcess, Facts, is_plain_name};

pub const DIALECTS: &[Dialect] = &[
    on(&["MiB /"], Action::Read(device_rows)),
    on(&["MiB |", "N/A |"], Action::Read(listed_process)),
    on(&["memory.total [MiB]"], Action::Read(csv)),
];

const MAX_TABLE: usize = 8 << 10;

/// A device takes two rows: its index and name, then its memory and load. Widths vary by driver.
fn device_rows(at: Passage<'_>, facts: &mut Facts) {
    let line = at.line();
    let cells: Vec<_> = line.text().split('|').map(|cell| line.part(cell.trim())).collect();
    let Some(memory) = cells.iter().position(|cell| cell.has("MiB /")).filter(|&index| index >= 2) else { return };
    let (Some(used), Some(total)) = (cells[memory].size(), cells[memory].size_after("/")) else { return };
    // In the table of MIG slices a row is numbered by its card and its slice, and the next row is its BAR1 window.
    if at.preceding(MAX_TABLE).has("BAR1-Usage")
        && !at.preceding(MAX_TABLE).after("BAR1-Usage").is_some_and(|rest| rest.has("NVIDIA-SMI"))
    {
        return mig_slice(cells[memory - 1], cells[memory], facts);
    }
    let heading = at.previous_line().text().split('|').nth(1).unwrap_or_default();
    let words: Vec<_> = heading.split_whitespace().collect();
    let (index, name) = match &words[..] {
        [index, name @ .., _mode] => (index.parse().ok(), name.join(" ")),
        _ => (None, String::new()),
    };
    facts.devices.push(Device {
        span: Some(cells[memory].span()),
        index,
        id: None,
        name,
        total: Some(total.value),
        used: Some(used.value),
        busy_percent: cells.get(memory + 1).and_then(|cell| cell.count()).map(|percent| percent.value),
        processes: Vec::new(),
    });
}

/// A job on a card that is split has only a slice of it.
fn mig_slice(numbers: Passage<'_>, memory: Passage<'_>, facts: &mut Facts) {
    let Some(index) = numbers.count().map(|index| index.value) else { return };
    let figures =
        (Some(memory.span()), memory.size().map(|used| used.value), memory.size_after("/").map(|total| total.value));
    match facts.devices.iter_mut().rfind(|device| device.index == Some(index)) {
        Some(card) => (card.span, card.used, card.total) = figures,
        None => facts.devices.push(Device {
            index: Some(index),
            span: figures.0,
            used: figures.1,
            total: figures.2,
            ..Device::default()
        }),
    }
}

/// A process belongs to the nearest device of its index above it.
fn listed_process(at: Passage<'_>, facts: &mut Facts) {
    let Some((index, process)) = process_row(at.line()) else { return };
    let here = at.span();
    let is_its_own = |device: &&mut Device| {
        device.span.is_some_and(|span| here.follows(span))
            && device.used.is_some()
            && device.index.is_none_or(|own| own == index)
    };
    if let Some(device) = facts.devices.iter_mut().rev().find(is_its_own) {
        device.processes.push(process);
    }
}

/// `| 0 [N/A N/A] 17009 G python 1382MiB |`
fn process_row(row: Passage<'_>) -> Option<(u64, DeviceProcess)> {
    let words: Vec<_> = row.text().trim().trim_matches('|').split_whitespace().collect();
    let kind = words.iter().position(|word| matches!(*word, "C" | "G" | "C+G" | "M" | "M+C"))?;
    let (memory, name) = words[kind + 1..].split_last()?;
    let process = DeviceProcess {
        span: Some(row.part(words[kind]).span()),
        pid: words[..kind].last()?.parse().ok()?,
        computes: words[kind] != "G",
        name: name.join(" "),
        used: figure::read_size(memory),
    };
    Some((words.first()?.parse().ok()?, process))
}

fn csv(at: Passage<'_>, facts: &mut Facts) {
    let header = at.line().text();
    let devices = at.next_lines().map(|row| Device { span: Some(row.span()), ..csv_row(header, row.text()) });
    facts.devices.extend(devices.take_while(|device| device.total.is_some()));
}

/// Reads the output of `nvidia-smi --query-gpu=... --format=csv`.
#[cfg(feature = "cli")]
pub fn devices_from_query(output: &str) -> Vec<Device> {
    let mut lines = output.lines();
    let header = lines.next().unwrap_or_default();
    lines.map(|row| csv_row(header, row)).filter(|device| device.index.is_some()).collect()
}

fn csv_row(header: &str, row: &str) -> Device {
    let cell = |name: &str| {
        header
            .split(',')
            .zip(row.split(','))
            .find(|(title, _)| title.trim().starts_with(name))
            .map(|(_, cell)| cell.trim())
    };
    let number = |name| figure::count(cell(name)?).ok().map(|(_, number)| number);
    let mebibytes = |name| number(name).map(|count| Bytes(count.saturating_mul(1 << 20)));
    Device {
        index: number("index"),
        id: cell("uuid").filter(|id| id.starts_with("GPU-") && is_plain_name(id)).map(str::to_owned),
        name: cell("name").unwrap_or_default().to_owned(),
        total: mebibytes("memory.total"),
        used: mebibytes("memory.used"),
        busy_percent: number("utilization.gpu"),
        ..Device::default()
    }
}
