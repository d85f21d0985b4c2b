//! The command: its statuses, its errors, and its manners.

use std::io::{Read, Write};
use std::process::Stdio;

use unicode_width::UnicodeWidthStr;

use crate::strict::Edit;
use crate::support::{FULL_CARD, Folder, Output, case, crash, files, oomdoc, piped, process};

const OTHER: &str = "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nKeyError: 'x'\n";

#[test]
fn the_status_tells_how_the_job_ended() {
    let survived = format!("{FULL_CARD}\nRetrying with a smaller batch\n");
    for (log, fail_on, status) in [
        ("step 1 loss 2.0", "error", 0),
        (FULL_CARD, "error", 1),
        (OTHER, "error", 3),
        (&survived, "error", 0),
        (&survived, "warning", 1),
        (FULL_CARD, "never", 0),
        (OTHER, "never", 0),
    ] {
        assert_eq!(piped(log, &["--fail-on", fail_on]).status, status, "{fail_on}: {log}");
    }
}

#[test]
fn empty_input_gets_a_notice() {
    let output = piped("", &[]);
    assert!(output.status == 0 && output.stdout.contains("The log is empty"));
}

#[test]
fn what_cannot_be_read_gets_one_line_that_says_what_to_do() {
    let folder = Folder::with(&[("logs/a.log", "")]);
    folder.write("model.bin", (0..=255).cycle().take(4096).collect::<Vec<u8>>());
    for (name, advice) in [("nope.log", "check the path"), ("logs", "oomdoc triage logs"), ("model.bin", "binary")] {
        let Output { status, stdout, stderr } = folder.oomdoc(&[name]);
        assert_eq!((status, stdout.as_str(), stderr.lines().count()), (2, "", 1));
        assert!(stderr.contains(name) && stderr.contains(advice), "{stderr}");
    }
}

#[test]
fn a_bad_option_is_named_with_a_valid_form() {
    for (option, value, form) in [
        ("--device-memory", "lots", "24GiB"),
        ("--device-memory", "0G", "24GiB"),
        ("--host-memory", "-3G", "24GiB"),
        ("--set", "batch_size", "batch_size=64"),
        ("--set", "batch_size=many", "batch_size=64"),
        ("--output", "pdf=a.pdf", "json"),
    ] {
        let output = Output::of(oomdoc().args([option, value]));
        assert!(
            output.status == 2 && output.stderr.contains(option) && output.stderr.contains(form),
            "{}",
            output.stderr
        );
    }
}

#[test]
fn sizes_are_binary_however_they_are_written() {
    for size in ["24GiB", "24G", "24 GB", "24576MiB"] {
        let report =
            piped("RuntimeError: CUDA error: out of memory", &["--format=json", "--device-memory", size]).report();
        assert_eq!(report.findings[0].memory.as_ref().unwrap().total_bytes, Some(24 << 30));
    }
}

#[test]
fn several_logs_are_parts_of_one_job() {
    let folder = Folder::with(&[("job.out", "Namespace(batch_size=64)\n"), ("job.err", &crash(""))]);
    let report = folder.oomdoc(&["job.out", "job.err", "--format", "json"]).report();
    let sources: Vec<_> = report.findings[0].evidence.iter().map(|item| item.source.as_str()).collect();
    assert_eq!((sources[0], report.findings[0].fixes[0].apply.as_str()), ("job.out", "--batch_size 16"));
}

#[test]
fn tee_passes_every_byte_on_and_reports_on_stderr() {
    let log = [b"\x1b[31m\xff\0\r", crash("").as_bytes()].concat();
    let output = oomdoc().arg("--tee").write_stdin(log.clone()).output().unwrap();
    assert_eq!(output.stdout, log);
    assert!(String::from_utf8_lossy(&output.stderr).contains("batch-size"));
}

#[test]
fn tee_passes_bytes_on_before_the_input_ends() {
    let mut child =
        process().arg("--tee").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"no newline").unwrap();
    let mut passed = [0; 10];
    child.stdout.as_mut().unwrap().read_exact(&mut passed).unwrap();
    assert_eq!((&passed, child.wait().unwrap().code()), (b"no newline", Some(0)));
}

#[test]
fn a_closed_stdout_neither_shows_an_error_nor_stops_the_reading() {
    for args in [&[][..], &["--tee"]] {
        let mut child =
            process().args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        let log = "a line that no pipe has room for many of\n".repeat(10_000) + FULL_CARD;
        child.stdin.take().unwrap().write_all(log.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), String::from_utf8_lossy(&output.stderr).contains("oomdoc: ")),
            (Some(1), false)
        );
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_on_a_pipe_reports_what_was_read() {
    use rustix::process::{Pid, Signal, kill_process};
    let mut child =
        process().arg("--tee").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut job = child.stdin.take().unwrap();
    job.write_all(FULL_CARD.as_bytes()).unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; FULL_CARD.len()]).unwrap();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("Interrupted"));
}

#[test]
fn a_report_file_is_never_written_over_an_input() {
    let folder = Folder::with(&[("job.log", FULL_CARD), ("args.yaml", "batch_size: 8")]);
    for target in ["json=./job.log", "json=args.yaml", "json=missing/report.json"] {
        let said = folder.oomdoc(&["job.log", "--context", "args.yaml", "--output", target]).with_status(2).stderr;
        assert!(said.contains("will not write"), "{said}");
    }
    assert_eq!((folder.read("job.log").as_str(), folder.read("args.yaml").as_str()), (FULL_CARD, "batch_size: 8"));
    let output = folder.oomdoc(&["job.log", "--format", "json", "--output", "json=report.json"]);
    assert_eq!(folder.read("report.json"), output.stdout);
}

#[test]
fn colour_follows_the_flag_and_the_variables() {
    for (flag, variable, is_coloured) in [
        ("auto", "UNRELATED", false),
        ("auto", "CLICOLOR_FORCE", true),
        ("always", "NO_COLOR", true),
        ("never", "CLICOLOR_FORCE", false),
    ] {
        let output =
            Output::of(oomdoc().args(["--color", flag]).env(variable, "1").write_stdin(FULL_CARD)).with_status(1);
        assert_eq!(output.stdout.contains('\x1b'), is_coloured, "{flag} {variable}");
    }
}

#[test]
fn at_80_by_24_the_first_fix_is_on_the_screen_and_only_a_line_to_paste_is_too_wide() {
    let (folder, mut first_fixes) = (Folder::with(&[]), 0);
    for log in files("fixtures/corpus", "log") {
        let mut command = folder.command(&["--output=json=json", "--fail-on=never"]);
        let text = Output::of(command.env("COLUMNS", "80").pipe_stdin(&log).unwrap()).with_status(0).stdout;
        let report: oomdoc::report::Report = serde_json::from_str(&folder.read("json")).unwrap();
        let fixes = report.findings.iter().flat_map(|finding| &finding.fixes);
        let pasted: String = fixes.map(|fix| fix.apply.clone() + fix.command.as_deref().unwrap_or_default()).collect();
        let too_wide = text.lines().find(|line| line.width() > 80 && !pasted.contains(line.trim()));
        assert_eq!(too_wide, None, "{log:?}");
        assert!(!text.contains("OutOfBounds"), "{text}");
        if let Some(fix) = report.findings.first().and_then(|finding| finding.fixes.first()) {
            let line = fix
                .command
                .as_ref()
                .filter(|_| fix.when.is_none())
                .unwrap_or(&fix.apply)
                .lines()
                .last()
                .unwrap()
                .trim();
            assert!(text.lines().take(24).any(|row| row.contains(line)), "{text}");
            first_fixes += 1;
        }
    }
    assert!(first_fixes > 100, "{first_fixes}");
}

#[test]
fn a_refused_request_is_drawn_past_the_device_or_not_at_all() {
    let end = |text: &str, label: &str| {
        let row = text.lines().find(|row| row.trim_start().starts_with(label))?;
        row.chars().collect::<Vec<_>>().iter().rposition(|cell| "█▒".contains(*cell))
    };
    let text = piped(crash("").edit("512.00", "96.00"), &[]).stdout;
    assert!(end(&text, "device").is_some() && end(&text, "asked for") > end(&text, "device"), "{text}");
    assert_eq!(end(&text, "idle"), None);
    let fragmented = FULL_CARD.edit("22.90 GiB", "14.00 GiB").edit("130.00 MiB", "9.00 GiB");
    assert!(end(&piped(fragmented, &[]).stdout, "idle").is_some());
    let bare = piped("RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB", &["--device-memory=24G"])
        .with_status(1)
        .stdout;
    assert_eq!(end(&bare, "asked for"), None, "{bare}");
}

#[test]
fn dmesg_is_only_for_a_kill() {
    assert!(piped("Killed\n", &[]).stdout.contains("dmesg"));
    assert!(!piped("MemoryError\n", &[]).with_status(1).stdout.contains("dmesg"));
}

#[test]
fn explain_lists_the_causes_and_shows_each() {
    assert_eq!(piped("", &["explain"]).stdout.lines().filter(|line| line.contains("replay-buffer")).count(), 1);
    assert!(piped("", &["explain", "kv-cache"]).stdout.contains("When this diagnosis is wrong"));
    let unknown = piped("", &["explain", "overflow"]);
    assert!(unknown.status == 2 && unknown.stderr.contains("fp16-overflow"));
}

#[test]
fn help_completions_and_the_man_page_know_the_options() {
    for args in [&["--help"][..], &["man"], &["completions", "bash"], &["completions", "zsh"], &["completions", "fish"]]
    {
        let text = piped("", args).stdout.replace("\\-", "-");
        assert!(text.contains("device-memory") && text.contains("triage"), "{args:?}");
    }
}

#[test]
fn a_context_file_may_be_utf16() {
    let folder = Folder::with(&[("job.log", &case("founding/sheeprl-dreamer"))]);
    folder
        .write("smi.txt", "\u{feff}GPU 0: Tesla T4\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let report = folder.oomdoc(&["job.log", "--context", "smi.txt", "--format", "json"]).report();
    assert_eq!(report.findings[0].fixes[0].apply, "fabric.precision=16-mixed");
}

#[test]
fn a_mistake_in_a_catalog_or_a_context_file_is_shown_at_its_line() {
    let yaml = |length| format!("a: 1\npassword: hunter2\nb: {{password: hunter2, c: {}]\n", "x".repeat(length));
    let catalog = "format = 1\n[[framework]]\nidd = \"x\"\n";
    let folder = Folder::with(&[("c.toml", catalog), ("long.yaml", &yaml(80_000)), ("short.yaml", &yaml(1))]);
    for (option, name, shown) in [
        ("--catalog", "c.toml", "idd"),
        ("--context", "long.yaml", "xxx]"),
        ("--context", "short.yaml", "password: ***"),
    ] {
        let said = folder.oomdoc(&[option, name, "-"]).with_status(2).stderr;
        assert!([&format!("╭─[{name}:3]"), shown, "╰── here"].iter().all(|part| said.contains(part)), "{said}");
        assert!(said.lines().all(|line| line.width() <= 100) && !said.contains("hunter2"), "{said}");
    }
}
