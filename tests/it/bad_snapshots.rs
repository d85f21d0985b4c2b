//! A snapshot is untrusted: what is cut short, forged or built to expand is refused, and its text stays text.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use oomdoc::{Analyser, Options};
use serde_json::json;

use crate::pickles::{Card, MIB, pickle, plain};
use crate::support::{FORMATS, Folder, piped};

const STACK: &str = "model.py:9:forward < train.py:30:<module>";

#[track_caller]
fn refusal(stream: impl Read + Send) -> String {
    Analyser::new(Options::default()).read("dump", stream).unwrap_err().to_string()
}

fn failed() -> Card {
    let mut card = Card::default();
    card.alloc(900, STACK);
    card.refuse(100, STACK);
    card
}

/// These bytes again and again, without end.
struct Endless(Vec<u8>, usize);

impl Read for Endless {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (&self.0[self.1..]).read(buffer)?;
        self.1 = (self.1 + count) % self.0.len();
        Ok(count)
    }
}

#[test]
fn a_pickle_that_names_code_is_refused_with_status_2() {
    let calls: [&[u8]; 2] = [b"\x80\x02cos\nsystem\nX\x02\0\0\0id\x85R.", b"\x80\x04\x8c\x02os\x8c\x06system\x93."];
    for call in calls {
        let output = piped(call, &[]);
        assert!(output.status == 2 && output.stderr.contains("names a class or a function"), "{}", output.stderr);
    }
}

#[test]
fn a_snapshot_that_is_cut_anywhere_is_called_cut_short() {
    let dump = failed().dump();
    (2..dump.len()).for_each(|length| assert!(refusal(&dump[..length]).contains("cut short"), "{length}"));
}

#[test]
fn other_data_is_no_snapshot() {
    for data in [json!({"loss": [1, 2]}), json!([{"size": 3}]), json!("text")] {
        assert!(refusal(&pickle(&data)[..]).contains("not a PyTorch allocator snapshot"), "{data}");
    }
}

#[test]
fn forged_figures_are_refused() {
    let forged = |pointer: &str, value| {
        let mut snapshot = failed().snapshot();
        *snapshot.pointer_mut(pointer).unwrap() = value;
        refusal(&pickle(&snapshot)[..])
    };
    assert!(forged("/segments/0/total_size", json!(MIB)).contains("larger than it is"));
    assert!(forged("/segments/0/total_size", json!(u64::MAX)).contains("of no device"));
    assert!(forged("/device_traces/0/1/addr", json!(u64::MAX)).contains("of no device"));
    assert!(forged("/device_traces/0/1/size", json!("large")).contains("wrong kind"));
    assert!(forged("/segments", json!([[]])).contains("wrong kind"));
    assert!(refusal(&b"\x80\x04]\x94h\0a."[..]).contains("holds itself"));
}

#[test]
fn a_stream_without_end_is_refused_and_not_held() {
    let event = plain(&failed().events[0]);
    let padded_event = [&event[..], b"a", &[0x94; 50_000]].concat();
    let foreign = "not a PyTorch allocator snapshot";
    for (piece, reason) in [
        (&b"("[..], "nested too deeply"),
        (b"]", foreign),
        (b"](", "nested too deeply"),
        (b"\x94", foreign),
        (b"Na", foreign),
        (b"N\x85", foreign),
        (b"X\xff\xff\xff\x7f", foreign),
        (&padded_event, "no part of a snapshot"),
    ] {
        let said = refusal(b"\x80\x04]".chain(Endless(piece.repeat(1 + 8192 / piece.len()), 0)));
        assert!(said.contains(reason), "{:?}: {said}", &piece[..1]);
    }
}

#[test]
fn lists_that_repeat_each_other_are_refused() {
    let (event, again) = (plain(&failed().events[0]), |index: u8| [b'h', index].repeat(5000));
    let trace = [b"]\x94(", &event[..], b"\x94", &again(1), b"e"].concat();
    let parts: [&[u8]; 8] = [
        b"\x80\x04}(",
        &plain(&json!("segments")),
        b"]",
        &plain(&json!("device_traces")),
        b"](",
        &trace,
        &again(0),
        b"eu.",
    ];
    assert!(refusal(&parts.concat()[..]).contains("to expand"));
}

#[test]
fn an_archive_that_is_built_to_expand_is_refused() {
    let gzip = |bytes: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let event = plain(&json!({"action": "snapshot", "padding": " ".repeat(30_000)}));
    let events = gzip(&[&event[..], b"a"].concat().repeat(64));
    assert!(refusal(gzip(b"\x80\x04]").as_slice().chain(Endless(events, 0))).contains("expands over"));
}

#[test]
fn paths_and_names_stay_text_in_every_format() {
    let token = format!("hf_{}", "aB3dE6gH9j".repeat(4));
    let stack = format!("/a/\x1b[2J\n::error::x/{token}/<img src=x>\u{9b}.py:9:<script>@ada");
    let mut card = Card::default();
    card.alloc(900, &stack);
    card.refuse(100, &stack);
    for format in FORMATS {
        let output = piped(card.dump(), &["--no-project", "--format", format]);
        let text = &output.stdout;
        assert!(output.status == 1 && !text.contains(['\x1b', '\u{9b}']) && !text.contains(&token), "{format}: {text}");
        assert!(text.contains("src=x"), "{format} does not show the path: {text}");
        assert!(!text.lines().any(|line| line.trim_start().starts_with("::error::x")), "{format}");
        assert!(
            !["html", "junit"].contains(&format) || !(text.contains("<img") || text.contains("<script")),
            "{format}"
        );
    }
}

#[test]
fn a_large_file_is_seen_to_be_cut_short_from_its_end() {
    // Read from its start, it would be refused for its instructions.
    let folder = Folder::with(&[]);
    folder.write("dump.pickle", [&b"\x80\x04\x95"[..], &vec![1; 9 << 20]].concat());
    assert!(folder.oomdoc(&["dump.pickle"]).with_status(2).stderr.contains("cut short"));
}
