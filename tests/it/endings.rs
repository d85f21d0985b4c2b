//! A dead job is never called healthy, nor a healthy one dead, however its log arrives.

use oomdoc::diagnose;
use oomdoc::report::{Ending, Outcome, Scalar, Severity};
use serde_json::json;

use crate::strict::Edit;
use crate::support::{FORMATS, FULL_CARD, Folder, crash, files, finding, piped};

#[test]
fn a_log_inside_json_or_html_gives_the_same_diagnosis() {
    let log = crash("");
    let events =
        json!({ "events": log.lines().map(|line| json!({ "timestamp": 1, "message": line })).collect::<Vec<_>>() });
    let entries =
        json!(log.lines().map(|line| json!({ "textPayload": line, "labels": { "pod": "a" } })).collect::<Vec<_>>());
    let escaped = log.replace('"', "&quot;").replace('<', "&lt;").replace('>', "&gt;");
    for form in [
        format!("{events:#}"),
        events.to_string(),
        format!("{entries:#}"),
        entries.to_string(),
        json!(log).to_string(),
        escaped,
    ] {
        let (own, plain) = (finding(&form), finding(&log));
        assert_eq!((own.cause, own.memory, own.location), (plain.cause, plain.memory, plain.location), "{form}");
    }
}

/// The logs of `fixtures/endings` whose names start with `kind`, and whether each is judged so.
fn judged(kind: &str) -> Vec<(String, bool)> {
    let mut verdicts = Vec::new();
    for path in files("fixtures/endings", "log") {
        let name = path.file_name().unwrap().to_string_lossy().into_owned();
        if name.starts_with(kind) {
            let report = diagnose(&std::fs::read_to_string(&path).unwrap());
            let is_right = match kind {
                "dead" => report.outcome != Outcome::NoFailure,
                "healthy" => report.outcome == Outcome::NoFailure,
                _ => (report.outcome, report.ending) == (Outcome::NoFailure, Ending::Unknown),
            };
            verdicts.push((name, is_right));
        }
    }
    verdicts
}

#[test]
fn ordinary_endings_are_told_apart() {
    for kind in ["dead", "healthy", "stops"] {
        let verdicts = judged(kind);
        assert!(verdicts.len() >= 10);
        assert_eq!(verdicts.iter().filter(|(_, is_right)| !is_right).collect::<Vec<_>>(), [] as [&(String, bool); 0]);
    }
}

#[test]
fn only_a_log_that_ends_well_gets_a_tick() {
    for (log, headline) in [
        ("step 1 loss 2.0\nTraining complete.\n", "✓ No crash in this log"),
        ("step 1 loss 2.0\nDone.\n", "✓ No crash in this log"),
        ("", "? No crash found, and no sign"),
        ("step 1 loss 2.0\n", "? No crash found, and no sign"),
        ("Epoch 1 finished\nSaved checkpoint to out\n", "? No crash found, and no sign"),
        ("Training complete.\nstep 1 loss 2.0\nstep 2 loss 1.9\n", "? No crash found, and no sign"),
        ("step 1 loss 2.0\nJob finished at 12:00\n", "? No crash found, and no sign"),
        ("cp: cannot stat 'a'\nDone\n", "? No crash found, and no sign"),
        ("the pool is low on memory\nTraining complete.\n", "? No crash found, but the log speaks of memory"),
        (
            "Traceback (most recent call last):\n  File \"t.py\", line 1, in <module>\n    f()\n",
            "× The job died, and its traceback is cut",
        ),
        ("Process finished with exit code 1\n", "× The job died, and nothing in the log points"),
        ("Process julia killed\n", "× The job died, perhaps for lack of memory"),
        ("KeyError: 'x'\n", "× The job died of something other than memory"),
    ] {
        let text = piped(log, &[]).stdout;
        assert!(text.trim_start().starts_with(headline), "{log}: {text}");
    }
    assert!(piped("step 1 loss 2.0\n", &["--exit-code", "0"]).stdout.contains('✓'));
    let is_ticked =
        |log, format| piped(log, &["--format", format]).with_status(0).stdout.contains("No crash in this log");
    for format in FORMATS {
        let has_headline = ["text", "markdown", "html", "junit"].contains(&format);
        let ticks = ["step 1 loss 2.0\nDone.\n", "step 1 loss 2.0\n"].map(|log| is_ticked(log, format));
        assert_eq!(ticks, [has_headline, false], "{format}");
    }
}

#[test]
fn a_log_that_just_stops_is_said_to() {
    assert!(diagnose("step 1 loss 2.0\nstep 2 loss 1.9\n").notices.concat().contains("shows no ending"));
    assert!(diagnose("step 1 loss 2.0\nTraining completed.\n").notices.is_empty());
}

#[test]
fn a_caught_error_before_a_finished_run_is_a_warning() {
    let report = diagnose(&(crash("step 1 loss 2.0") + &"step 2 loss 1.9\n".repeat(3) + "Training completed.\n"));
    assert_eq!((report.outcome, report.findings[0].severity), (Outcome::NoFailure, Severity::Warning));
}

#[test]
fn each_failed_test_is_named_and_keeps_its_settings_to_itself() {
    let log = format!(
        "____ test_a ____\nbatch_size = 8192\nE   AssertionError: no\n____ test_b ____\nE   {FULL_CARD}\n== 2 failed in 1s ==\n"
    );
    let report = diagnose(&log);
    assert_eq!(
        [&report.findings[0].test, &report.other_tests[0].test].map(Option::as_deref),
        [Some("test_b"), Some("test_a")]
    );
    assert_eq!(report.findings[0].fixes[0].changes[0].current, None);
    let own_setting = finding(&log.edit("test_b ____\n", "test_b ____\nbatch_size = 64\n"));
    assert_eq!(own_setting.fixes[0].changes[0].current, Some(Scalar::Integer(64)));
}

#[test]
fn the_largest_value_of_a_long_dump_is_found() {
    let value = |id: u32| {
        let count = if id == 700 { 1 << 28 } else { 1 << 10 };
        format!(" value: <{id} fusion.{id} @0> (size={},offset=0): f32[{count}]{{0}}\n", 4u64 * count)
    };
    assert_eq!(diagnose(&(0..1400).map(value).collect::<String>()).buffers[0].bytes, 1 << 30);
}

#[test]
fn a_dump_with_no_error_line_is_found_in_a_log_too_long_to_keep_whole() {
    let dump = crate::support::case("xla/levanter-mistral-gpu");
    // The dump lies past the first 3.5 MiB and before the last 512 KiB, which are held whatever they say.
    let [before, after] = [4 << 20, 1 << 20].map(|bytes| "INFO fetched one more data file\n".repeat(bytes / 32));
    let report = diagnose(&format!("{before}{dump}{after}"));
    assert!(report.notices.concat().contains("All of it was searched"), "{:?}", report.notices);
    assert_eq!(report.findings[0].cause, finding(&dump).cause);
}

#[test]
fn a_mistyped_setting_is_refused_or_noticed() {
    let with = |setting| piped(crash(""), &["--set", setting, "--format", "json"]);
    assert!(with("lr=0,001").with_status(2).stderr.contains("lr=0.001"));
    assert!(with("batch_sze=256").report().notices.concat().contains("Did you mean batch_size?"));
    let grouped = with("batch_size=1,024").report();
    assert_eq!(
        (&grouped.findings[0].fixes[0].changes[0].current, grouped.notices.len()),
        (&Some(Scalar::Integer(1024)), 0)
    );
}

#[test]
fn a_stored_report_with_a_later_releases_cause_can_be_compared() {
    let stored = piped(crash(""), &["--format", "json"]).stdout.edit("\"batch-size\"", "\"a-later-cause\"");
    let folder = Folder::with(&[("a.json", &stored), ("b.log", &crash(""))]);
    let report = folder.oomdoc(&["compare", "a.json", "b.log", "--format", "json"]).with_status(0).report();
    let differences = report.comparison.unwrap().differences;
    assert_eq!(differences.iter().map(|row| row.name.as_str()).collect::<Vec<_>>(), ["outcome"]);
    assert!(!format!("{differences:?}").contains("no failure"), "{differences:?}");
}

#[test]
fn triage_shows_its_notices() {
    assert!(
        Folder::with(&[("a.log", "step 1 loss 2.0\n")]).oomdoc(&["triage", "."]).stderr.contains("shows no ending")
    );
}

#[cfg(unix)]
#[test]
fn run_starts_a_script_with_no_shebang_and_gives_each_attempt_the_same_input() {
    use std::os::unix::fs::PermissionsExt;

    let script = "read line || exit 0\n[ $2 = 16 ] && echo \"got $line\" && exit 0\ncat crash.log >&2; exit 1\n";
    let folder = Folder::with(&[("job", script), ("crash.log", &crash("")), ("input", "rows\n")]);
    std::fs::set_permissions(folder.path("job"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let words = ["run", "--retry", "1", "--allow-effect", "experiment", "--", "./job", "--batch-size", "64"];
    let mut from_file = crate::support::process();
    from_file.current_dir(folder.path("")).args(words).stdin(std::fs::File::open(folder.path("input")).unwrap());
    assert_eq!(from_file.output().unwrap().stdout, b"got rows\n");
    assert_eq!(folder.command(&words).write_stdin("rows\n").output().unwrap().status.code(), Some(1));
}
