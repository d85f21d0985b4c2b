//! Telling text from binary data, and UTF-16 from UTF-8.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Stream;

/// The UTF-16 flavour of a stream, from its byte-order mark or from the zero half of each ASCII letter.
pub fn utf16_of(head: &[u8]) -> Option<&'static Encoding> {
    let pairs = head.chunks_exact(2).take(64);
    // Boxes and progress bars are drawn with U+25xx.
    let has_high_byte_at = |high: usize| {
        let letters = pairs.clone().filter(|pair| pair[high] == 0 && pair[1 - high] >= b'\t').count();
        letters >= 8 && (letters + pairs.clone().filter(|pair| pair[high] == 0x25).count()) * 10 >= pairs.len() * 9
    };
    match head {
        [0xff, 0xfe, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] => Some(UTF_16BE),
        _ if has_high_byte_at(1) => Some(UTF_16LE),
        _ if has_high_byte_at(0) => Some(UTF_16BE),
        _ => None,
    }
}

pub fn transcode<'a>(encoding: &'static Encoding, stream: Stream<'a>) -> Stream<'a> {
    Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(stream))
}

/// Whether a stream is not text. NULs and invalid UTF-8 do not count, since real logs hold both.
pub fn is_binary(head: &[u8]) -> bool {
    const MAGIC: [&[u8]; 7] =
        [b"\x7fELF", b"\x89PNG", b"\xff\xd8\xff", b"%PDF-", b"\x93NUMPY", b"\x89HDF", b"GGUF\x03"];
    // A tenth of random bytes are such controls; text has next to none.
    const MOST_CONTROLS_IN: usize = 25;
    let controls = head.iter().filter(|byte| matches!(byte, 1..=6 | 0x0e..=0x1a | 0x1c..=0x1f)).count();
    let not_nul = head.iter().filter(|&&byte| byte != 0).count();
    let is_safetensors = matches!(head.get(4..10), Some(b"\0\0\0\0{\""));
    let is_pickle = matches!(head, [0x80, 2..=5, ..]);
    MAGIC.iter().any(|magic| head.starts_with(magic))
        || is_safetensors
        || is_pickle
        || (controls > 4 && controls * MOST_CONTROLS_IN > not_nul)
}
