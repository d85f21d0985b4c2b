//! The job's stdout and stderr, and ours that they lead to.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::process::Command;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use anstream::AutoStream;
use anstream::stream::{AsLockedWrite, RawStream};
use encoding_rs::Decoder;
use same_file::Handle;

use super::stream::{self, Kind};

/// On a pipe, Python holds its output back, and dies of a character that the ANSI code page lacks.
const AS_ON_A_CONSOLE: [(&str, &str); 2] = [("PYTHONUNBUFFERED", "1"), ("PYTHONIOENCODING", "utf-8")];
const CHUNK: usize = 64 << 10;

/// One of the job's output streams, and ours that it is passed on to.
pub struct Channel {
    pub name: &'static str,
    from: Receiver<Vec<u8>>,
    current: VecDeque<u8>,
    to: Box<dyn Write + Send>,
}

pub enum Terminal {}

/// Gives the job its stdout and stderr. Where ours are one file, the job's are one too, which keeps their order.
pub fn connect(command: &mut Command) -> io::Result<Vec<Channel>> {
    let (stdout, stderr) = (io::stdout(), io::stderr());
    if stdout.is_terminal() {
        command.envs(AS_ON_A_CONSOLE.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
    }
    let files = stream::as_file(&stdout).ok().zip(stream::as_file(&stderr).ok());
    if files.is_some_and(|(stdout, stderr)| are_one(stdout, stderr)) {
        let (channel, end) = Channel::open("<output>", writer(stdout))?;
        command.stdout(end.try_clone()?).stderr(end);
        return Ok(vec![channel]);
    }
    let (stdout, stdout_end) = Channel::open("<stdout>", writer(stdout))?;
    let (stderr, stderr_end) = Channel::open("<stderr>", writer(stderr))?;
    command.stdout(stdout_end).stderr(stderr_end);
    Ok(vec![stdout, stderr])
}

/// On Windows a pipe has no identity to compare.
fn are_one(a: File, b: File) -> bool {
    if a.is_terminal() && b.is_terminal() {
        return true;
    }
    let identity = |file: File| (stream::kind(&file) == Kind::File).then(|| Handle::from_file(file).ok()).flatten();
    identity(a).is_some_and(|a| identity(b) == Some(a))
}

fn writer(ours: impl RawStream + AsLockedWrite + Send + 'static) -> Box<dyn Write + Send> {
    // `always` turns on the console's handling of escapes.
    if ours.is_terminal() { Box::new(Console::new(AutoStream::always(ours))) } else { Box::new(ours) }
}

impl Channel {
    /// A pipe cannot be read with a time limit here, so a thread reads it.
    fn open(name: &'static str, to: Box<dyn Write + Send>) -> io::Result<(Self, io::PipeWriter)> {
        let (mut reader, writer) = io::pipe()?;
        let (sender, from) = sync_channel(0);
        std::thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; CHUNK];
            while let Ok(length @ 1..) = reader.read(&mut buffer)
                && sender.send(buffer[..length].to_vec()).is_ok()
            {}
        })?;
        Ok((Self { name, from, current: VecDeque::new(), to }, writer))
    }

    pub fn terminal(&self) -> Option<Terminal> {
        None
    }

    /// `None` if nothing came in time.
    pub fn read_within(&mut self, buffer: &mut [u8], time: Duration) -> io::Result<Option<usize>> {
        if self.current.is_empty() {
            match self.from.recv_timeout(time) {
                Ok(chunk) => self.current = chunk.into(),
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Err(RecvTimeoutError::Disconnected) => {}
            }
        }
        self.current.read(buffer).map(Some)
    }

    /// The stream is passed on for as long as oomdoc lives.
    pub fn hand_over(mut self) {
        let _ = std::thread::Builder::new().spawn(move || {
            while let Ok(chunk) = self.from.recv()
                && self.write_all(&chunk).is_ok()
            {}
        });
    }

    /// At most: one chunk here, one with the thread, and one in the pipe.
    pub fn unread(&self) -> u64 {
        3 * CHUNK as u64
    }
}

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.to.write_all(bytes).and_then(|()| self.to.flush()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

/// Rust refuses to write what is not UTF-8 to a console, and the job's next write would then fail.
struct Console<W> {
    decoder: Decoder,
    to: W,
}

impl<W: Write> Console<W> {
    fn new(to: W) -> Self {
        Self { decoder: encoding_rs::UTF_8.new_decoder_without_bom_handling(), to }
    }
}

impl<W: Write> Write for Console<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut text = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let (_, read, _) = self.decoder.decode_to_string(bytes, &mut text, false);
        self.to.write_all(text.as_bytes()).map(|()| read)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_channel_gives_silence_then_every_byte_then_the_end() {
        let (mut channel, mut job) = Channel::open("<stdout>", Box::new(io::sink())).unwrap();
        let mut buffer = [0; 3];
        assert_eq!(channel.read_within(&mut buffer, Duration::from_millis(1)).unwrap(), None);
        job.write_all(b"a\xff\0\r\n").unwrap();
        drop(job);
        let mut read = Vec::new();
        while let length @ 1.. = channel.read_within(&mut buffer, Duration::from_secs(60)).unwrap().unwrap() {
            read.extend_from_slice(&buffer[..length]);
        }
        assert_eq!(read, b"a\xff\0\r\n");
    }

    #[test]
    fn a_console_is_given_only_whole_characters() {
        let mut console = Console::new(Vec::new());
        [&b"caf\xe9 \xe2\x96"[..], b"\x88"].iter().for_each(|part| console.write_all(part).unwrap());
        assert_eq!(String::from_utf8(console.to).unwrap(), "caf\u{fffd} █");
    }

    #[test]
    fn two_streams_are_one_only_if_they_lead_to_one_file() {
        let [log, other] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let [pipe, other_pipe] = [(); 2].map(|()| stream::as_file(io::pipe().unwrap().1).unwrap());
        assert!(are_one(log.try_clone().unwrap(), log.try_clone().unwrap()));
        assert!(!are_one(log, other) && !are_one(pipe, other_pipe));
    }
}
