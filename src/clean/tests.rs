use super::*;
use crate::scan::Kept;

fn document(log: &str) -> Document {
    clean(0, Kept::whole(log.into()).windows)
}

#[track_caller]
fn check(log: &str, want: &str) {
    assert_eq!(document(log).text().trim_end(), want, "{log:?}");
}

#[test]
fn prefixes_go_and_the_indent_stays() {
    for prefix in [
        "[rank3]: ",
        " 12: ",
        "[1,3]<stderr>: ",
        "\x1b[2m\x1b[36m(Worker pid=489, ip=node)\x1b[0m ",
        "(Worker_TP1 pid=1) ERROR 12-19 17:09:52 [file.py:826] ",
        "2025-03-07 14:25:41.262218: E file.cc:477] ",
        "I0307 14:26:30.134178 139758147028160 file.py:81] ",
        "E0000 00:00:1773083054.653585   70889 gpu_hlo_schedule.cc:868] ",
        "[rank0]:[W913 19:03:48.891836123 File.cpp:1168] ",
        "2024-09-13 19:03:45.474 | INFO     | module:function:12 - ",
        "12/25/2026 05:30:11 - INFO - __main__ - ",
        "WARNING:logger.name: ",
        "Dec  5 06:10:00 host python[812]: ",
        "[ 8121.052317] ",
        "\u{feff}2026-01-02T03:04:05.1234567Z ",
        "test\tRun job\t2026-01-02T03:04:05.1234567Z ",
        "[2026-01-02T03:04:05.123Z] \x1b[8mha:QUJD\x1b[0m",
        "trainer-1  | ",
        "> > 3: [rank3]: ",
    ] {
        check(&format!("{prefix}  File \"a.py\""), "  File \"a.py\"");
    }
}

#[test]
fn lines_that_only_resemble_prefixed_ones_stay() {
    for line in ["ERROR: Out of GPU memory", "[1] macro expansion", "| 22%  59C | 45MiB |", "step 5 | loss 2"] {
        check(line, line);
    }
}

#[test]
fn split_records_are_joined_by_stream() {
    let stamp = "2026-01-02T03:04:05.123456Z";
    check(
        &format!("{stamp} stderr P out of m\n{stamp} stdout F hello\n{stamp} stderr F emory\n"),
        "out of memory\nhello",
    );
    check(&format!("{stamp} 01E out of m\n{stamp} 01E+emory\n"), "out of memory");
    check(
        "{\"log\":\"out of m\",\"stream\":\"stderr\"}\n{\"log\":\"emory\\n\",\"stream\":\"stderr\"}\n",
        "out of memory",
    );
}

#[test]
fn a_json_logger_gives_its_message_traceback_and_figures() {
    check(
        r#"{"level":"error","msg":"failed","step":7,"exc_info":"Traceback\nMemoryError"}"#,
        "failed step=7\nTraceback\nMemoryError",
    );
}

#[test]
fn a_json_loggers_traceback_is_found_under_any_name() {
    check(r#"{"exc":"Traceback\nMemoryError","msg":"failed","host":"a"}"#, "failed\nTraceback\nMemoryError");
    check(r#"{"error":{"message":"MemoryError"},"message":"failed"}"#, "MemoryError\nfailed");
}

#[test]
fn a_message_is_separated_from_the_bar_it_is_fused_to() {
    let document = document("first\n\r 0/2 [00:00<?, ?it/s]\r 1/2 [00:01<00:01, 1it/s]Killed\n");
    let last = document.lines().next_back().unwrap();
    assert_eq!((last.text, document.span(last.range()).line), ("Killed", 2));
}

#[test]
fn hard_wraps_are_joined_and_each_piece_keeps_its_line() {
    let message = "An error occurred: CUDA out of memory. Tried to allocate 12.00 MiB. GPU 0 has a total capacity of 79.32 GiB of which 11.00 MiB is free.";
    let rows: Vec<_> = message.as_bytes().chunks(53).map(|row| str::from_utf8(row).unwrap()).collect();
    let document = document(&rows.join("\n"));
    assert_eq!(document.text().trim_end(), message);
    let free = message.find("11.00").unwrap();
    assert_eq!(document.span(free..free + 5).line, 3);
}

#[test]
fn a_programs_own_lines_of_one_length_are_not_joined() {
    let log: String = (10..30).map(|step| format!("{:<79}.\n", format!("step {step} is done"))).collect();
    assert_eq!(document(&log).lines().count(), 20);
}

#[test]
fn julia_frames_that_happen_to_be_of_one_length_are_not_joined() {
    let place = |name: &str| format!("{:x<70}", format!("    @ Base {name}"));
    let log = format!("  [1] Array\n{}\n  [2] rehash!\n{}\n  [3] setindex!\n", place("boot.jl"), place("dict.jl"));
    let under_ray: String = log.lines().map(|line| format!("\x1b[36m(Worker pid=489)\x1b[0m {line}\n")).collect();
    assert_eq!([&log, &under_ray].map(|log| document(log).lines().count()), [5, 5]);
}

#[test]
fn interleaved_ranks_are_gathered_and_keep_their_lines() {
    let document = document("[rank0]: a\n[rank1]: x\n[rank0]: b\n[rank1]: y\n");
    let lines: Vec<_> = document.lines().map(|line| (line.text, line.rank, document.span(line.range()).line)).collect();
    assert_eq!(lines, [("a", Some(0), 1), ("b", Some(0), 3), ("x", Some(1), 2), ("y", Some(1), 4)]);
}
