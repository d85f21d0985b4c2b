//! Reading a pipe that a live job writes to.

use std::io::{self, Cursor, IsTerminal, Read, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use signal_hook::consts::SIGINT;

use super::error::say;
use super::heir;

const CHUNK: usize = 128 << 10;
const CHUNKS_AHEAD: usize = 16;
const POLL: Duration = Duration::from_millis(50);
/// Ctrl-C reaches the job too; this is the time that it gets for its last words.
const GRACE: Duration = Duration::from_millis(700);

/// Copies what is read to stdout at once. If stdout closes, reading goes on, so that the job is not harmed.
pub struct Tee<R> {
    pub stream: R,
    pub is_on: bool,
}

impl<R: Read> Read for Tee<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        if self.is_on {
            let mut stdout = io::stdout().lock();
            if let Err(error) = stdout.write_all(&buffer[..length]).and_then(|()| stdout.flush()) {
                self.is_on = false;
                if error.kind() != io::ErrorKind::BrokenPipe {
                    say(&format!("the rest of the input cannot be passed on: {error}"));
                }
            }
        }
        Ok(length)
    }
}

/// Standard input, which ends early on Ctrl-C. A second Ctrl-C ends oomdoc.
pub struct Interruptible {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    interrupted: Arc<AtomicBool>,
    deadline: Option<Instant>,
    has_ended: bool,
    tee: bool,
}

impl Interruptible {
    pub fn new(tee: bool) -> io::Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register_conditional_shutdown(SIGINT, 128 + SIGINT, interrupted.clone())?;
        signal_hook::flag::register(SIGINT, interrupted.clone())?;
        let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
        std::thread::Builder::new().spawn(move || {
            let mut stdin = Tee { stream: io::stdin().lock(), is_on: tee };
            let mut buffer = vec![0; CHUNK];
            loop {
                match stdin.read(&mut buffer) {
                    Ok(0) => return,
                    Ok(length) => drop(sender.send(Ok(buffer[..length].to_vec()))),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return drop(sender.send(Err(error))),
                }
            }
        })?;
        Ok(Self { chunks, current: Cursor::default(), interrupted, deadline: None, has_ended: false, tee })
    }

    /// Whether Ctrl-C ended the reading while the writer was still there.
    pub fn was_cut_short(&self) -> bool {
        !self.has_ended && self.deadline.is_some()
    }

    /// A job may outlive Ctrl-C to save a checkpoint, and a closed pipe would kill it. So an heir takes the pipe over.
    pub fn hand_over(self) {
        if self.was_cut_short() && !io::stdin().is_terminal() {
            let stdout = if self.tee { Stdio::inherit() } else { Stdio::null() };
            let _ = heir::command().and_then(|mut heir| heir.stdout(stdout).spawn());
        }
    }
}

impl Read for Interruptible {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.current.read(buffer)?;
            if self.interrupted.load(Ordering::Relaxed) {
                self.deadline.get_or_insert_with(|| Instant::now() + GRACE);
            }
            if length > 0 || self.has_ended || self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Ok(length);
            }
            match self.chunks.recv_timeout(POLL) {
                Ok(chunk) => self.current = Cursor::new(chunk?),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => self.has_ended = true,
            }
        }
    }
}
