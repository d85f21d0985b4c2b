//! Dumps of a device's memory: what is read from them, and what is diagnosed. The card's fixtures are simulated.

use std::fs;

use base64::Engine;
use oomdoc::report::{Cause, Confidence, Outcome, Report, Severity, Snapshot};
use oomdoc::{Analyser, Options};
use serde_json::{Value, json};

use crate::formats::check_json;
use crate::pickles::{Card, MIB, frames, pickle};
use crate::strict::Edit;
use crate::support::{FORMATS, Folder, Output, crash, in_repository, oomdoc, piped, proposed_count, read};

const LAYER: &str = "model.py:9:forward < site/torch/nn/modules/module.py:1:_call_impl < train.py:30:<module>";
const UPLOAD: &str = "train.py:29:<module>";

fn fixture(name: &str) -> Vec<u8> {
    fs::read(in_repository(&format!("fixtures/snapshots/{name}"))).unwrap()
}

fn of(bytes: impl AsRef<[u8]>) -> Report {
    read(bytes, Options::default())
}

fn together(parts: &[(&str, &[u8])]) -> Report {
    let mut analyser = Analyser::new(Options::default());
    parts.iter().for_each(|(name, bytes)| analyser.read(name, *bytes).unwrap());
    analyser.finish()
}

fn top_line(snapshot: &Snapshot) -> (&str, u64, u64) {
    let line = &snapshot.lines[0];
    (&line.path, line.line, line.bytes / MIB)
}

/// One training step of four layers. It gives back its output, which is still alive.
fn step(card: &mut Card) -> u64 {
    let input = card.alloc(2, UPLOAD);
    let activations: Vec<_> = (0..4).map(|_| card.alloc(100, LAYER)).collect();
    let output = card.alloc(50, &LAYER.edit(":9:", ":10:"));
    let scratch = card.alloc(100, "");
    activations.into_iter().chain([scratch, input]).for_each(|block| card.free(block));
    output
}

#[test]
fn each_simulated_failure_gets_its_cause_surely_alone_and_beside_its_log() {
    let cases = [
        ("leak", Cause::MemoryGrowth),
        ("fragmentation", Cause::Fragmentation),
        ("optimizer-state", Cause::OptimizerState),
        ("batch", Cause::BatchSize),
    ];
    for (name, cause) in cases {
        let (dump, log) = (fixture(&format!("{name}.pickle.gz")), fixture(&format!("{name}.log")));
        for report in [of(&dump), together(&[("dump", &dump), ("log", &log)])] {
            let [finding] = &report.findings[..] else { panic!("{name}: {:?}", report.findings) };
            assert_eq!(
                (finding.cause, finding.confidence, finding.severity),
                (cause, Confidence::High, Severity::Error),
                "{name}"
            );
            assert!(finding.evidence.iter().any(|item| item.is_record), "{name}");
        }
    }
}

#[test]
fn the_peak_and_its_parts_are_those_that_the_job_itself_counted() {
    let truths: Value = serde_json::from_slice(&fixture("truth.json")).unwrap();
    assert_eq!(truths.as_object().unwrap().len(), 7);
    for (name, truth) in truths.as_object().unwrap() {
        let snapshot = of(fixture(&format!("{name}.pickle.gz"))).snapshot.unwrap();
        let is_near =
            |bytes: u64, expected: &Value| bytes.abs_diff(expected.as_u64().unwrap()) <= snapshot.peak_bytes / 100;
        assert!(is_near(snapshot.peak_bytes, &truth["peak_allocated"]), "{name}");
        for part in ["weights", "gradients", "optimizer-state"] {
            let bytes = snapshot.parts.iter().find(|own| own.name == part).map_or(0, |own| own.bytes);
            assert!(is_near(bytes, &truth["peak"][part.replace('-', "_")]), "{name}: {part} {bytes}");
        }
    }
}

#[test]
fn a_first_pass_that_is_cut_short_gives_no_computed_batch() {
    // On the simulated card 22 is the most that passes.
    let report = together(&[("log", &fixture("batch.log")), ("dump", &fixture("batch.pickle.gz"))]);
    assert_eq!(proposed_count(&report.findings[0], "--batch-size"), Some(16));
    assert_eq!(report.findings[0].budget, None);
}

#[test]
fn a_snapshot_leads_to_the_line_of_the_project_that_sets_the_batch() {
    let folder = Folder::with(&[(
        "train.py",
        "from torch.utils.data import DataLoader\nloader = DataLoader(data, batch_size=64)\nmodel(loader)\n",
    )]);
    let (mut card, stack) = (Card::default(), LAYER.edit("train.py:30", "/home/ada/train.py:3"));
    (0..40).for_each(|_| _ = card.alloc(500, &stack));
    card.refuse(500, &stack);
    folder.write("dump.pickle", card.dump());
    let output = folder.oomdoc(&["dump.pickle", "--diff"]);
    assert!(output.stdout.contains("+loader = DataLoader(data, batch_size=16)"), "{}{}", output.stdout, output.stderr);
}

#[test]
fn a_failure_is_judged_at_its_event_though_the_dump_follows_the_frees() {
    let mut card = Card::default();
    let blocks: Vec<_> = (0..20).map(|_| card.alloc(1000, LAYER)).collect();
    card.refuse(300, LAYER);
    blocks[1..].iter().for_each(|block| card.free(*block));
    let report = of(card.dump());
    let (memory, snapshot) = (report.findings[0].memory.clone().unwrap(), report.snapshot.unwrap());
    assert_eq!(
        (memory.requested_bytes, memory.allocated_bytes, memory.idle_bytes),
        (Some(300 * MIB), Some(20_000 * MIB), Some(0))
    );
    assert_eq!((snapshot.allocated_bytes, snapshot.peak_bytes), (1000 * MIB, 20_000 * MIB));
}

#[test]
fn a_trace_that_starts_late_still_has_its_whole_peak() {
    let mut card = Card::default();
    let (older, _kept) = (card.alloc(700, LAYER), card.alloc(200, UPLOAD));
    card.events.clear();
    card.alloc(50, LAYER);
    card.free(older);
    let snapshot = of(card.dump()).snapshot.unwrap();
    assert_eq!((snapshot.peak_bytes / MIB, top_line(&snapshot)), (950, ("train.py", 29, 200)));
}

#[test]
fn a_refusal_that_the_job_went_on_from_is_a_warning() {
    let mut card = Card::default();
    card.alloc(100, UPLOAD);
    card.refuse(9000, LAYER);
    (0..8).for_each(|_| {
        let output = step(&mut card);
        card.free(output);
    });
    let report = of(card.dump());
    assert_eq!((report.outcome, report.findings[0].severity), (Outcome::NoFailure, Severity::Warning));
}

#[test]
fn the_device_and_the_rank_that_ran_out_are_the_ones_shown() {
    let (mut fuller, mut failed) = (Card::default(), Card::default());
    fuller.alloc(9000, LAYER);
    failed.alloc(4000, LAYER);
    failed.refuse(100, LAYER);
    let segments = [fuller.segments(0), failed.segments(2)].concat();
    let both = pickle(&json!({"segments": segments, "device_traces": [fuller.events, [], failed.events]}));
    assert_eq!(of(both).snapshot.map(|own| (own.device, own.reserved_bytes / MIB)), Some((2, 4000)));
    let ranks = together(&[("rank0", &fuller.dump()), ("rank1", &failed.dump())]);
    assert_eq!((ranks.snapshot.unwrap().source.as_str(), ranks.findings.len()), ("rank1", 1));
}

#[test]
fn a_leak_is_told_from_layers_from_the_last_output_and_from_a_bounded_queue() {
    let growth = |outputs_kept: usize| {
        let (mut card, mut outputs) = (Card::default(), std::collections::VecDeque::new());
        for _ in 0..20 {
            outputs.push_back(step(&mut card));
            outputs.drain(..outputs.len().saturating_sub(outputs_kept)).for_each(|old| card.free(old));
        }
        let report = of(card.dump());
        assert_eq!(report.outcome, Outcome::NoFailure);
        let causes: Vec<_> = report.findings.iter().map(|finding| finding.cause).collect();
        (report.snapshot.unwrap().growth.map(|own| (own.line.line, own.bytes_per_round / MIB)), causes)
    };
    assert_eq!(growth(usize::MAX), (Some((10, 50)), vec![Cause::MemoryGrowth]));
    assert_eq!([growth(1), growth(8)], [(None, Vec::new()), (None, Vec::new())]);
}

#[test]
fn a_full_queue_is_no_leak_though_the_trace_starts_after_it_filled() {
    let grows = |length: usize| {
        let (mut card, mut outputs) = (Card::default(), std::collections::VecDeque::new());
        for number in 0..30 {
            outputs.push_back(step(&mut card));
            outputs.drain(..outputs.len().saturating_sub(length)).for_each(|old| card.free(old));
            card.events.retain(|_| number != 20);
        }
        of(card.dump()).snapshot.unwrap().growth.is_some()
    };
    assert_eq!([usize::MAX, 20].map(grows), [true, false]);
}

/// The verdict on a job that does this after each of its steps, and is then refused a block.
fn after_steps(count: u64, mut between: impl FnMut(&mut Card, u64, u64), refused: &str) -> (Cause, Confidence) {
    let mut card = Card::default();
    for number in 1..=count {
        let output = step(&mut card);
        between(&mut card, number, output);
    }
    card.refuse(100, refused);
    let finding = of(card.dump()).findings.remove(0);
    (finding.cause, finding.confidence)
}

#[test]
fn growth_is_found_in_one_array_in_a_sweeps_models_and_before_a_short_trace() {
    let mut bank = None;
    let joining = |card: &mut Card, number, output| {
        let older = bank.replace(card.alloc(500 * number, "train.py:40:<module>"));
        older.into_iter().chain([output]).for_each(|block| card.free(block));
    };
    assert_eq!(after_steps(20, joining, LAYER), (Cause::MemoryGrowth, Confidence::High));
    let building = |card: &mut Card, _, output| {
        card.free(output);
        card.alloc(3000, "site/torch/nn/modules/module.py:9:_apply < train.py:20:<module>");
    };
    assert_eq!(after_steps(6, building, LAYER), (Cause::MemoryGrowth, Confidence::High));
    let forgetting = |card: &mut Card, number, _| {
        card.events.retain(|_| number != 199);
        (number == 200).then(|| card.alloc(2, UPLOAD));
    };
    assert_eq!(after_steps(200, forgetting, LAYER), (Cause::MemoryGrowth, Confidence::Medium));
}

#[test]
fn a_call_from_a_new_place_is_not_blamed_on_the_batch_that_fitted() {
    let whole_test_set = LAYER.edit("train.py:30", "train.py:90");
    let testing = |card: &mut Card, number, output| {
        card.free(output);
        (0..if number == 3 { 8 } else { 0 }).for_each(|_| _ = card.alloc(2500, &whole_test_set));
    };
    // It may also be a part of training that runs every few steps, so the cause stays open.
    assert_eq!(after_steps(3, testing, &whole_test_set), (Cause::EvaluationMemory, Confidence::Low));
}

#[test]
fn the_second_network_of_a_gans_first_round_is_no_evaluation() {
    let generator = LAYER.replace("train.py:30", "train.py:32");
    assert_ne!(generator, LAYER);
    let second_half = |card: &mut Card, _, output| {
        card.free(output);
        (0..8).for_each(|_| _ = card.alloc(2500, &generator));
    };
    assert_eq!(after_steps(1, second_half, &generator).0, Cause::BatchSize);
}

#[test]
fn layers_that_a_script_calls_in_a_loop_are_no_sure_leak_unless_it_only_predicts() {
    let mut card = Card::default();
    for _ in 0..20 {
        card.alloc(500, LAYER);
        card.alloc(500, "train.py:30:<module>");
    }
    card.refuse(500, LAYER);
    assert!(of(card.dump()).findings[0].question.is_some());
    let finding = read(card.dump(), Options::default().work(oomdoc::Work::Inference)).findings.remove(0);
    assert_eq!((finding.cause, finding.question), (Cause::MemoryGrowth, None));
}

#[test]
fn a_refusal_is_only_a_warning_beside_a_log_that_ends_well() {
    let report = together(&[
        ("log", b"step 1 loss 2.0\nstep 2 loss 1.0\nTraining finished\n"),
        ("dump", &fixture("batch.pickle.gz")),
    ]);
    assert_eq!(
        (report.outcome, report.findings[0].severity, report.findings[0].step),
        (Outcome::NoFailure, Severity::Warning, None)
    );
}

#[test]
fn idle_memory_of_another_stream_is_no_fragmentation() {
    let cause = |stream: u64| {
        let gap = json!({"size": 400 * MIB, "state": "inactive"});
        let used = json!({"size": 600 * MIB, "state": "active_allocated", "frames": frames(LAYER)});
        let segment =
            |at: u64| json!({"address": at << 32, "total_size": 1000 * MIB, "stream": stream, "blocks": [gap, used]});
        let mut card = Card::default();
        card.refuse(500, LAYER);
        let segments: Vec<_> = (1..20).map(segment).collect();
        let finding = of(pickle(&json!({"segments": segments, "device_traces": [card.events]}))).findings.remove(0);
        (finding.cause == Cause::Fragmentation).then_some(finding.confidence)
    };
    assert_eq!((cause(0), cause(7)), (Some(Confidence::High), None));
}

#[test]
fn the_layout_of_pytorch_2_0_and_a_bare_list_of_segments_are_read() {
    let history = json!([{"addr": 4096, "real_size": 30 * MIB, "frames": frames(r"C:\job\net.py:7:forward")}]);
    let blocks = json!([{"size": 2 * MIB, "state": "inactive", "history": history}, {"size": 30 * MIB, "state": "active_allocated", "history": history}]);
    let snapshot = of(pickle(&json!([{"device": 1, "address": 4096, "total_size": 32 * MIB, "blocks": blocks}])))
        .snapshot
        .unwrap();
    assert_eq!((snapshot.device, snapshot.peak_bytes / MIB, top_line(&snapshot)), (1, 30, ("C:/job/net.py", 7, 30)));
}

#[test]
fn a_job_that_is_all_installed_is_charged_to_its_innermost_line_outside_pytorch() {
    let mut card = Card::default();
    card.alloc(
        64,
        "site/torch/nn/functional.py:5:silu < site/titan/model.py:340:forward < site/titan/train.py:9:<module>",
    );
    assert!(top_line(&of(card.dump()).snapshot.unwrap()).0.ends_with("titan/model.py"));
}

#[test]
fn a_function_that_runs_both_passes_is_neither() {
    let passes = |function: &str| {
        let (mut card, stack) = (Card::default(), format!("loss.py:22:loss < train.py:548:{function}"));
        card.alloc(9000, &stack);
        card.refuse(100, &stack);
        let phase = of(card.dump()).findings.remove(0).phase.unwrap_or_default();
        ["forward", "backward"].map(|pass| phase.contains(pass))
    };
    assert_eq!(
        ["forward", "backward", "forward_backward_step"].map(passes),
        [[true, false], [false, true], [false; 2]]
    );
}

#[test]
fn a_snapshot_of_another_moment_does_not_change_a_logs_diagnosis() {
    let log = crash("batch_size=64");
    let report = together(&[("log", log.as_bytes()), ("dump", &fixture("optimizer-state.pickle.gz"))]);
    assert_eq!(report.findings, of(&log).findings);
    assert!(report.notices[0].contains("not of the moment"), "{:?}", report.notices);
}

#[test]
fn a_healthy_snapshot_is_a_short_account_with_status_0_in_every_format() {
    let dump = fixture("healthy.pickle.gz");
    let outputs = FORMATS.map(|format| piped(&dump, &["--no-project", "--format", format]));
    assert!(outputs.iter().all(|output| output.status == 0));
    let [text, json, markdown, html, ..] = outputs.map(|output| output.stdout);
    check_json(&json);
    assert!(
        [&text, &markdown, &html]
            .iter()
            .all(|own| own.contains("11.46 GiB at the peak") && own.contains("train.py:62"))
    );
    assert!(text.lines().count() < 24 && !text.contains("No crash"), "{text}");
    assert!(html.contains("<polygon") && html.contains("<rect") && !html.contains("://") && !html.contains("<script"));
}

#[test]
fn compare_shows_which_lines_grew() {
    let [a, b] =
        ["healthy", "healthy-double"].map(|name| in_repository(&format!("fixtures/snapshots/{name}.pickle.gz")));
    let lines =
        Output::of(oomdoc().args(["compare", "--format", "json"]).args([a, b])).report().comparison.unwrap().lines;
    assert_eq!((lines[0].line, lines[0].a_bytes, lines[0].b_bytes), (40, Some(1024 * MIB), Some(2048 * MIB)));
    assert!(lines.iter().all(|line| line.line != 62), "the optimizer's state is the same in both");
}

#[test]
fn the_page_of_trace_plot_gives_the_same_as_its_pickle() {
    let mut card = Card::default();
    step(&mut card);
    let encoded = base64::engine::general_purpose::STANDARD.encode([card.dump(), vec![0; 2]].concat());
    let page = format!(
        "\n<!DOCTYPE html>\n<script type=\"module\">import {{add_local_files}} from \"MemoryViz.js\"\nconst local_files = [{{\"name\": \"snapshot.pickle\", \"base64\": \"{encoded}\"}}]\n</script>"
    );
    assert!(of(&page).snapshot.is_some());
    assert_eq!(of(page), of(card.dump()));
}

#[test]
fn a_jax_profile_gives_its_buffers_by_line() {
    let snapshot = of(fixture("jax-cpu.prof")).snapshot.unwrap();
    let lines: Vec<_> = snapshot.lines.iter().map(|line| (line.line, line.bytes / MIB, line.blocks)).collect();
    assert_eq!((snapshot.peak_bytes / MIB, &lines[..]), (20, &[(10, 16, 1), (6, 4, 4)][..]));
}

#[test]
fn the_summary_table_is_an_account_and_a_counted_refusal_is_a_warning() {
    let table = |refusals: u32| {
        format!(
            "|                  PyTorch CUDA memory summary, device ID 1                 |\n\
             |            CUDA OOMs: {refusals}            |        cudaMalloc retries: 0         |\n\
             |        Metric         | Cur Usage  | Peak Usage | Tot Alloc  | Tot Freed  |\n\
             | Allocated memory      |  15000 MiB |  15500 MiB |    900 GiB |    885 GiB |\n\
             | GPU reserved memory   |  23000 MiB |  23000 MiB |  23000 MiB |      0 B   |\n\
             | Non-releasable memory |   7000 MiB |   7400 MiB |    700 GiB |    693 GiB |\n"
        )
    };
    let (healthy, refused) = (of(table(0)), of(table(2)));
    let snapshot = healthy.snapshot.unwrap();
    let figures = [snapshot.allocated_bytes, snapshot.peak_bytes, snapshot.reserved_bytes].map(|bytes| bytes / MIB);
    assert_eq!((snapshot.device, figures, healthy.findings.len()), (1, [15_000, 15_500, 23_000], 0));
    assert_eq!((refused.findings[0].cause, refused.findings[0].severity), (Cause::Fragmentation, Severity::Warning));
}
