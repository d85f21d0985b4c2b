//! A log in any form gives the answer that its clean text gives.

use std::io::Write;

use itertools::Itertools;
use oomdoc::report::{Cause, Outcome, Report};
use oomdoc::{Options, diagnose};
use serde_json::json;

use crate::strict::{Edit, NonEmpty};
use crate::support::{FULL_CARD, case, crash, read};

type Form = (&'static str, fn(&str) -> Vec<u8>);

/// Past the size up to which a log is kept whole.
const LARGE: usize = 5 << 20;

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

fn xz(text: &str) -> Vec<u8> {
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn bzip2(text: &str) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn each_line(text: &str, rewrite: impl Fn(&str) -> String) -> Vec<u8> {
    text.lines().map(|line| rewrite(line) + "\n").collect::<String>().into()
}

const ARCHIVES: [Form; 4] = [("gzip", gzip), ("zstd", zstd), ("xz", xz), ("bzip2", bzip2)];

/// These keep one line for each line.
const FORMS: [Form; 15] = [
    ("trailing spaces", |text| each_line(text, |line| format!("{line}  "))),
    ("UTF-16LE", |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ("UTF-16BE", |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ("a mark and CRLF", |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into()),
    ("a run of NULs", |text| ["\0".repeat(20_000).as_bytes(), text.as_bytes()].concat()),
    ("invalid UTF-8", |text| [text.as_bytes(), b"\ncaf\xe9 \xff\n"].concat()),
    ("colour", |text| each_line(text, |line| format!("\x1b[2K\x1b[1;31m{}\x1b[0m", line.replace(": ", "\x1b[0m: ")))),
    ("GitHub", |text| each_line(text, |line| format!("2026-01-02T03:04:05.1234567Z {line}"))),
    ("GitLab", |text| each_line(text, |line| format!("2026-01-02T03:04:05.123456Z 01E {line}"))),
    ("srun and a rank", |text| each_line(text, |line| format!(" 3: [rank3]: {line}"))),
    ("Ray", |text| each_line(text, |line| format!("\x1b[36m(Trainer pid=489)\x1b[0m {line}"))),
    ("Kubernetes", |text| each_line(text, |line| format!("2026-01-02T03:04:05.123456789Z stderr F {line}"))),
    ("Docker", |text| each_line(text, |line| json!({"log": format!("{line}\n"), "stream": "stderr"}).to_string())),
    ("a JSON logger", |text| each_line(text, |line| json!({"level": "error", "message": line}).to_string())),
    ("a Markdown quote", |text| each_line(text, |line| format!("> {line}"))),
];

fn logs() -> Vec<String> {
    let founding = ["brax-sac", "sheeprl-dreamer", "alphazero-connect-four", "habitat-ddppo"]
        .map(|name| case(&format!("founding/{name}")));
    founding.into_iter().chain([crash("$ python train.py --batch-size 64"), case("cpu-runs/torch-mlp-rich")]).collect()
}

fn answer(report: &Report) -> (Cause, Option<u64>, &str) {
    let finding = &report.findings[0];
    (finding.cause, finding.memory.as_ref().and_then(|memory| memory.requested_bytes), &finding.fixes[0].apply)
}

fn evidence_lines(report: &Report) -> Vec<u64> {
    report.findings[0].evidence.iter().non_empty().map(|item| item.line).collect()
}

fn chatter(bytes: usize) -> String {
    let line = |index| format!("fetched shard {index} of the data set from the store, with nothing to report\n");
    (0..bytes / line(0).len()).map(line).collect()
}

#[test]
fn every_form_gives_the_same_answer_at_the_same_lines() {
    for (log, (name, form)) in logs().iter().cartesian_product(FORMS.iter().chain(&ARCHIVES)) {
        let (clean, report) = (diagnose(log), read(form(log), Options::default()));
        assert_eq!((answer(&report), evidence_lines(&report)), (answer(&clean), evidence_lines(&clean)), "{name}");
    }
}

#[test]
fn every_form_works_in_the_middle_of_a_large_log() {
    let (log, before) = (case("founding/sheeprl-dreamer"), chatter(LARGE));
    let clean = diagnose(&log);
    let lines: Vec<_> = evidence_lines(&clean).iter().map(|line| line + before.lines().count() as u64).collect();
    let large = format!("{before}{log}{}", chatter(1 << 20));
    for (name, form) in FORMS.iter().chain(&ARCHIVES[..1]) {
        let report = read(form(&large), Options::default());
        assert_eq!((answer(&report), evidence_lines(&report)), (answer(&clean), lines.clone()), "{name}");
        assert!(report.notices.concat().contains("All of it was searched"), "{name} was held whole");
    }
}

#[test]
fn concatenated_members_are_all_read() {
    for (name, compress) in ARCHIVES {
        let report = read([compress("first\nsecond\n"), compress(FULL_CARD)].concat(), Options::default());
        assert_eq!((evidence_lines(&report).last(), report.notices.len()), (Some(&3), 0), "{name}");
    }
}

#[test]
fn a_truncated_archive_gives_the_diagnosis_so_far_and_a_warning() {
    for (name, compress) in ARCHIVES {
        let archive = compress(&(crash("") + &chatter(600_000)));
        let report = read(&archive[..archive.len() * 3 / 4], Options::default());
        assert!(report.outcome == Outcome::Diagnosed && report.notices[0].contains("cut short"), "{name}");
    }
}

#[test]
fn a_message_wrapped_at_any_usual_width_is_read_whole() {
    let log = crash("$ python train.py --batch-size 64");
    for width in [60, 80, 100, 120] {
        let by_terminal = log.lines().flat_map(|line| line.as_bytes().chunks(width)).collect_vec().join(&b'\n');
        assert_eq!(answer(&read(by_terminal, Options::default())), answer(&diagnose(&log)), "cut at {width}");
        let by_words = log.edit(FULL_CARD, &textwrap::fill(FULL_CARD, width));
        let [filled, plain] = [&by_words, &log].map(|log| diagnose(log).findings.remove(0).memory.unwrap());
        assert_eq!(filled, plain, "filled to {width}");
    }
}

#[test]
fn an_error_fused_to_an_endless_progress_bar_is_on_line_one() {
    let bar = |step| format!("\r 12%|█▏        | {step}/999999 [00:01<00:09, 9.1it/s]");
    let report = diagnose(&((0..LARGE / 50).map(bar).collect::<String>() + FULL_CARD));
    assert_eq!((report.outcome, evidence_lines(&report).last()), (Outcome::Diagnosed, Some(&1)));
    assert!(report.findings[0].evidence.iter().all(|item| item.text.len() < 1000));
}

#[test]
fn a_storm_of_one_crash_is_counted_whole() {
    let count = LARGE / FULL_CARD.len();
    let report = diagnose(&(0..count).map(|index| format!("[rank{}]: {FULL_CARD}\n", index % 512)).collect::<String>());
    assert_eq!((report.findings.len(), report.findings[0].occurrences), (1, count as u64));
}

#[test]
fn a_notebook_is_reported_by_cell_and_its_source_only_gives_settings() {
    let notebook = |outputs| {
        let cells = json!([
            {"cell_type": "markdown", "source": [FULL_CARD]},
            {"cell_type": "code", "source": "loader = DataLoader(rows, batch_size=64)", "outputs": []},
            {"cell_type": "code", "source": "train()", "outputs": outputs},
        ]);
        read(json!({"cells": cells, "nbformat": 4}).to_string(), Options::default())
    };
    assert_eq!(notebook(json!([])).outcome, Outcome::NoFailure);
    let report = notebook(json!([{"output_type": "error", "traceback": crash("").lines().collect_vec()}]));
    assert_eq!(report.findings[0].fixes[0].apply, "DataLoader(..., batch_size=16)");
    assert!(report.findings[0].evidence.iter().any(|item| item.cell == Some(3) && item.text.contains("512.00 MiB")));
}

#[test]
fn a_log_that_ci_cut_off_says_that_the_crash_may_be_missing() {
    let report = diagnose("step 1 loss 2.0\nJob's log exceeded limit of 4194304 bytes.\n");
    assert!(report.notices[0].contains("may be missing"));
}

#[test]
fn endless_nesting_is_only_text() {
    for opening in ["(", "{\"a\":", "{\"cells\":[", "Size: 4B Shape: ("] {
        let report = read(opening.repeat(20_000) + "\n" + FULL_CARD, Options::default());
        assert_eq!(report.outcome, Outcome::Diagnosed, "{opening}");
    }
}
