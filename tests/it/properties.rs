//! What holds for any input.

use std::fs;
use std::sync::LazyLock;

use oomdoc::report::{Fix, Report};
use oomdoc::{Analyser, Options};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::strict::{Edit, cases, count_checks};
use crate::support::{FORMATS, Folder, Output, case, changes, crash, files, finding_with, proposed_count};

static LOGS: LazyLock<Vec<Vec<u8>>> =
    LazyLock::new(|| files("fixtures/corpus", "log").iter().map(|path| fs::read(path).unwrap()).collect());

const FREE_SETTINGS: [&str; 8] =
    ["output_dir", "run_name", "log_dir", "wandb_project", "exp_name", "save_path", "notes", "tag"];
/// Each would mean something as a setting's name or value, or as a line of the log.
const TELLING_WORDS: [&str; 16] = [
    "exploration",
    "lora",
    "qlora",
    "fp16",
    "bf16",
    "8bit",
    "deepspeed",
    "zero3",
    "eval",
    "batch_size=4",
    "bs512",
    "gradient_checkpointing",
    "vllm",
    "ppo",
    "nan",
    "offload",
];

pub fn log() -> impl Strategy<Value = Vec<u8>> {
    any::<Index>().prop_map(|index| index.get(&LOGS).clone())
}

/// The start of one log, some noise, and the end of another.
fn damaged_log() -> impl Strategy<Value = Vec<u8>> {
    (log(), any::<Index>(), any::<Vec<u8>>(), log(), any::<Index>()).prop_map(|(start, cut, noise, end, from)| {
        [&start[..cut.index(start.len())], &noise, &end[from.index(end.len())..]].concat()
    })
}

pub fn fed(chunks: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Report {
    let mut analyser = Analyser::new(Options::default());
    chunks.into_iter().for_each(|chunk| analyser.feed("log", chunk.as_ref()));
    analyser.finish()
}

/// Renders a log in every format, and gives its status unless it was refused as binary. A panic gives 101.
fn status_in_all_formats(log: &[u8]) -> Option<i32> {
    let folder = Folder::with(&[]);
    folder.write("job.log", log);
    let outputs = FORMATS.map(|format| format!("--output={format}={format}"));
    let output = Output::of(folder.command(&["job.log"]).args(outputs));
    (!output.stderr.contains("it is a binary file")).then_some(output.status)
}

#[test]
fn evidence_points_at_its_real_line() {
    let marks = count_checks(128, (log(), 0..50usize), |(log, blank_lines)| {
        let text = "\n".repeat(blank_lines) + &String::from_utf8_lossy(&log);
        let letters = |text: &str| text.chars().filter(char::is_ascii_alphanumeric).collect::<String>();
        let lines: Vec<_> = text.split('\n').collect();
        let (report, mut marks) = (fed([&text]), 0);
        for item in report.findings.iter().flat_map(|finding| &finding.evidence) {
            let (start, end) = item.highlight.map_or((0, usize::MAX), |highlight| (highlight.start, highlight.end));
            let marked = letters(&item.text.chars().take(end).skip(start).collect::<String>());
            let plain = |row: &&str| letters(&anstream::adapter::strip_str(row).to_string());
            // A terminal may have wrapped it, but it begins on its line.
            let rows: Vec<_> = lines[item.line as usize - 1..].iter().take(4).map(plain).collect();
            let begins = rows.concat().find(&marked);
            prop_assert!(begins.is_some_and(|at| at < rows[0].len()), "{item:?} is not at {rows:?}");
            marks += u32::from(!marked.is_empty());
        }
        Ok(marks)
    });
    assert!(marks > 128, "{marks}");
}

proptest! {
    #![proptest_config(cases(128))]

    #[test]
    fn no_bytes_cause_a_panic_in_any_format(log in prop_oneof![1 => any::<Vec<u8>>(), 4 => damaged_log()]) {
        let is_text = Analyser::new(Options::default()).read("log", &log[..]).is_ok();
        let status = status_in_all_formats(&log);
        prop_assert!(if is_text { matches!(status, Some(0 | 1 | 3)) } else { status.is_none() }, "{status:?}");
    }

    #[test]
    fn no_truncation_causes_a_panic_in_any_format(log in log(), cut in any::<Index>()) {
        prop_assert!(matches!(status_in_all_formats(&log[..cut.index(log.len())]), Some(0 | 1 | 3)));
    }

    #[test]
    fn an_irrelevant_setting_a_path_or_a_runs_name_changes_no_answer(
        log in log(),
        name in select(&FREE_SETTINGS),
        words in prop::collection::vec(select(&TELLING_WORDS), 1..4),
        joint in select(&["-", "_", "/"]),
        form in select(&["$ python job.py --NAME VALUE", "Namespace(NAME='VALUE')", "NAME: VALUE", "{'NAME': 'VALUE'}"]),
    ) {
        let answer = |value: &str| {
            let line = form.edit("NAME", name).edit("VALUE", &format!("runs/{value}"));
            let findings = fed([line.as_bytes(), b"\n", &log]).findings.into_iter();
            let lines = |fixes: Vec<Fix>| fixes.into_iter().map(|fix| fix.apply).collect::<Vec<_>>();
            findings.map(|finding| (finding.cause, finding.confidence, lines(finding.fixes))).collect::<Vec<_>>()
        };
        prop_assert_eq!(answer(&words.join(joint)), answer("first"));
    }

    #[test]
    fn more_memory_never_proposes_a_smaller_value(
        name in select(&["brax-sac-cpu-init", "sb3-dqn-frames-setup", "torch-mlp-plain", "hf-llama-eager-forward", "jax-kernel-cpu-eager"]),
        mib in 64..4096u64,
        more in 0..4096u64,
    ) {
        let with = |mib: u64| finding_with(&case(&format!("cpu-runs/{name}")), Options::default().host_memory(mib << 20));
        let (less, more) = (with(mib), with(mib + more));
        let parameter = &changes(&less).find(|change| proposed_count(&less, &change.parameter).is_some()).unwrap().parameter;
        prop_assert!(proposed_count(&more, parameter) >= proposed_count(&less, parameter));
    }

    #[test]
    fn a_proposed_batch_is_smaller_and_at_least_one(batch in 2..100_000u64, mib in 1..15_000u64) {
        let log = crash(&format!("$ python train.py --batch-size {batch}")).edit("512.00", &mib.to_string());
        let proposed = proposed_count(&finding_with(&log, Options::default()), "--batch-size").unwrap();
        prop_assert!((1..batch).contains(&proposed));
    }

    #[test]
    fn a_buffer_never_goes_below_what_its_framework_needs(least in 1..20_000_000u64, gib in 1..40u64) {
        let options = Options::default().set("min_replay_size", &least.to_string()).device_memory(gib << 30);
        let rows = proposed_count(&finding_with(&case("founding/brax-sac"), options), "max_replay_size").unwrap();
        prop_assert!((least..30_000_000).contains(&rows));
    }
}
