//! Compressed streams, with any number of concatenated members.

use std::io::{self, BufRead, BufReader, Read};

use lzma_rust2::{Action, Status, XzStream};
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::Stream;

/// The largest history that a decompressor may keep: enough for `zstd --long` and `xz -9`.
pub const MAX_WINDOW: u64 = 128 << 20;

#[derive(Debug, Clone, Copy)]
pub enum Format {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Format {
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Some(Self::Bzip2),
            _ => None,
        }
    }

    pub fn decompress<'a>(self, stream: Stream<'a>) -> Stream<'a> {
        let source = BufReader::with_capacity(64 << 10, stream);
        match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
            Self::Xz => Box::new(Xz { source, decoder: XzStream::new_mem_limit(true, (MAX_WINDOW >> 10) as u32) }),
            Self::Zstd => Box::new(ZstdFrames::new(source)),
        }
    }
}

/// The crate's own reader gives nothing of a chunk that is cut short, and a small log is one chunk.
struct Xz<R> {
    source: R,
    decoder: XzStream,
}

impl<R: BufRead> Read for Xz<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let input = self.source.fill_buf()?;
            let mut step = self.decoder.process(input, buffer, Action::Run)?;
            if input.is_empty() && step.bytes_produced == 0 {
                step = self.decoder.process(input, buffer, Action::Finish)?;
            }
            self.source.consume(step.bytes_consumed);
            if step.bytes_produced > 0 || step.status == Status::StreamEnd || buffer.is_empty() {
                return Ok(step.bytes_produced);
            }
            if step.bytes_consumed == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
}

/// Reads zstd frames one after another; `ruzstd`'s own reader stops after the first.
struct ZstdFrames<R> {
    source: R,
    decoder: FrameDecoder,
    in_frame: bool,
    /// Held back until the blocks before the damage have been read out.
    damage: Option<io::Error>,
}

impl<R: BufRead> ZstdFrames<R> {
    fn new(source: R) -> Self {
        let mut decoder = FrameDecoder::new();
        decoder.set_max_window_size(MAX_WINDOW);
        Self { source, decoder, in_frame: false, damage: None }
    }

    fn start_frame(&mut self) -> io::Result<()> {
        match self.decoder.reset(&mut self.source) {
            Ok(()) => self.in_frame = true,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame { length, .. })) => {
                io::copy(&mut self.source.by_ref().take(length.into()), &mut io::sink())?;
            }
            Err(error) => return Err(io::Error::other(error)),
        }
        Ok(())
    }

    fn decode_block(&mut self) -> io::Result<()> {
        // The decoder keeps its window until a frame ends, and the crash is in that window. So a frame that
        // was cut short is closed with an empty last block, and room for a checksum.
        const LAST_BLOCK: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];
        if let Err(error) = self.decoder.decode_blocks(&mut self.source, BlockDecodingStrategy::UptoBlocks(1)) {
            self.decoder.decode_blocks(&LAST_BLOCK[..], BlockDecodingStrategy::All).map_err(io::Error::other)?;
            self.damage = Some(io::Error::new(io::ErrorKind::UnexpectedEof, error));
        }
        Ok(())
    }
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if !self.in_frame {
                if let Some(damage) = self.damage.take() {
                    return Err(damage);
                }
                if self.source.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                self.start_frame()?;
            } else if self.decoder.can_collect() > 0 {
                return self.decoder.read(buffer);
            } else if self.decoder.is_finished() {
                self.in_frame = false;
            } else {
                self.decode_block()?;
            }
        }
    }
}
