//! Each stage of the pipeline, and the whole, beside a baseline that only counts the same log's lines.
//! `scripts/benchmark.py` times the command itself.

use std::io::Write;
use std::sync::LazyLock;

use divan::Bencher;
use divan::counter::BytesCount;
use oomdoc::stages;

const CRASH: &str = include_str!("../fixtures/corpus/cpu-runs/hf-trainer-cpu-backward.log");

/// About the most that is kept of any log.
static KEPT: LazyLock<String> = LazyLock::new(|| training(1 << 20));
static LARGE: LazyLock<String> = LazyLock::new(|| training(64 << 20));

fn training(bytes: usize) -> String {
    let line =
        |step| format!("2026-01-02 03:04:05,678 INFO step {step:7} | loss 2.{:03} | lr 3e-04 | 9.1 it/s\n", step % 997);
    (0..bytes / line(0).len()).map(line).collect::<String>() + CRASH
}

fn main() {
    divan::main();
}

#[divan::bench_group(sample_count = 20)]
mod large_log {
    use super::*;

    #[divan::bench]
    fn baseline(bencher: Bencher) {
        bencher.counter(BytesCount::of_str(&*LARGE)).bench(|| memchr::memchr_iter(b'\n', LARGE.as_bytes()).count());
    }

    #[divan::bench]
    fn decode_gzip(bencher: Bencher) {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        let archive = encoder.write_all(LARGE.as_bytes()).and_then(|()| encoder.finish()).expect("writing to memory");
        bencher.counter(BytesCount::of_str(&*LARGE)).bench(|| stages::decode(&archive));
    }

    #[divan::bench]
    fn scan(bencher: Bencher) {
        bencher.counter(BytesCount::of_str(&*LARGE)).bench(|| stages::scan(LARGE.as_bytes()));
    }

    #[divan::bench]
    fn whole(bencher: Bencher) {
        bencher.counter(BytesCount::of_str(&*LARGE)).bench(|| {
            let mut analyser = oomdoc::Analyser::new(oomdoc::Options::default());
            analyser.read("log", LARGE.as_bytes()).map(|()| analyser.finish())
        });
    }
}

#[divan::bench_group(sample_count = 20)]
mod kept_text {
    use super::*;

    #[divan::bench]
    fn clean(bencher: Bencher) {
        bencher.with_inputs(|| KEPT.clone().into_bytes()).bench_values(stages::clean);
    }

    #[divan::bench]
    fn parse(bencher: Bencher) {
        let cleaned = stages::clean(KEPT.clone().into_bytes());
        bencher.bench(|| stages::parse(&cleaned));
    }

    #[divan::bench]
    fn rules_and_advice(bencher: Bencher) {
        bencher.with_inputs(|| stages::parsed(KEPT.clone().into_bytes())).bench_values(oomdoc::Analyser::finish);
    }

    #[divan::bench]
    fn render_all_formats(bencher: Bencher) {
        let report = oomdoc::diagnose(&KEPT);
        bencher.bench(|| stages::render(&report));
    }

    #[divan::bench]
    fn whole(bencher: Bencher) {
        bencher.bench(|| oomdoc::diagnose(&KEPT));
    }
}

/// oomdoc's searches for literals, and `aho-corasick` as it comes. The parsers' times include building the searcher.
#[divan::bench_group(sample_count = 20)]
mod literals {
    use aho_corasick::AhoCorasick;

    use super::*;

    const KIBIBYTES: [usize; 2] = [8, 256];

    #[divan::bench]
    fn scan(bencher: Bencher) {
        LazyLock::force(&KEPT);
        bencher.bench(|| stages::find_stems(&KEPT));
    }

    #[divan::bench]
    fn scan_by_plain_automaton(bencher: Bencher) {
        let automaton = AhoCorasick::new(stages::stems()).expect("few literals");
        bencher.bench(|| automaton.find_iter(&*KEPT).count());
    }

    #[divan::bench(args = KIBIBYTES)]
    fn parse(bencher: Bencher, kibibytes: usize) {
        let (text, literals) = (training(kibibytes << 10), stages::stems());
        bencher.bench(|| stages::find_literals(&text, &literals));
    }

    #[divan::bench(args = KIBIBYTES)]
    fn parse_by_plain_automaton(bencher: Bencher, kibibytes: usize) {
        let (text, literals) = (training(kibibytes << 10), stages::stems());
        bencher.bench(|| AhoCorasick::new(&literals).map(|automaton| automaton.find_overlapping_iter(&text).count()));
    }
}

/// A crash of a script that has options and dataclasses, with its project and without.
#[divan::bench(args = [false, true], sample_count = 20)]
fn with_project(is_read: bool) -> oomdoc::report::Report {
    let options = oomdoc::Options::default();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/card");
    let mut analyser = oomdoc::Analyser::new(if is_read { options.project(folder) } else { options });
    analyser.feed("log", include_bytes!("../fixtures/corpus/card/llama-8b-lora-24g.log"));
    analyser.finish()
}
