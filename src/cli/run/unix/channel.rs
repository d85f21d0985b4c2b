//! The job's stdout and stderr, and ours that they lead to.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;
use rustix::termios::{self, OutputModes};

use super::keys::Keys;
use crate::cli::heir;

/// One of the job's output streams, and ours that it is passed on to.
pub struct Channel {
    pub name: &'static str,
    from: File,
    to: File,
    /// Present if the job has a terminal.
    keys: Option<Keys>,
}

/// A pseudo-terminal, and the real one whose size it follows.
pub struct Terminal {
    pseudo: File,
    real: File,
}

impl Terminal {
    pub fn follow_size(&self) {
        let _ = termios::tcgetwinsize(&self.real).and_then(|size| termios::tcsetwinsize(&self.pseudo, size));
    }
}

/// Gives the job its stdout and stderr. Where ours are one file, the job's are one too, which keeps their order.
pub fn connect(command: &mut Command) -> io::Result<Vec<Channel>> {
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let identity = |fd: BorrowedFd<'_>| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino)).ok();
    let (has_stdout, has_stderr) = (takes_writes(stdout.as_fd()), takes_writes(stderr.as_fd()));
    let mut channels = Vec::new();
    let mut open = |name, ours| {
        let (channel, end) = Channel::open(name, ours)?;
        channels.push(channel);
        io::Result::Ok(end)
    };
    if has_stdout && has_stderr && identity(stdout.as_fd()) == identity(stderr.as_fd()) {
        let end = open("<output>", stdout.as_fd())?;
        command.stdout(end.try_clone()?).stderr(end);
        return Ok(channels);
    }
    if has_stdout {
        command.stdout(open("<stdout>", stdout.as_fd())?);
    }
    if has_stderr {
        command.stderr(open("<stderr>", stderr.as_fd())?);
    }
    Ok(channels)
}

/// A stream that refuses every write is left to the job, which then meets the very error that it would alone.
fn takes_writes(ours: BorrowedFd<'_>) -> bool {
    // An empty write can be a message on a socket, and can stop a background job on a terminal.
    let is_socket = rustix::fs::fstat(ours).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_socket());
    is_socket || ours.is_terminal() || rustix::io::write(ours, &[]).is_ok()
}

impl Channel {
    /// The channel, and its end for the job. A job keeps its colours and progress bars only on a terminal.
    fn open(name: &'static str, ours: BorrowedFd<'_>) -> io::Result<(Self, OwnedFd)> {
        let (from, end) = match ours.is_terminal().then(|| pseudo_terminal(ours).ok()).flatten() {
            Some(ends) => ends,
            None => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
        };
        // A larger pipe lets the job write on while we scan. It is only a help, and can be refused.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&from, 1 << 20);
        let from = File::from(from);
        Ok((Self { name, keys: Keys::of(&from), from, to: ours.try_clone_to_owned()?.into() }, end))
    }

    pub fn terminal(&self) -> Option<Terminal> {
        Some(Terminal {
            pseudo: self.from.try_clone().ok().filter(IsTerminal::is_terminal)?,
            real: self.to.try_clone().ok()?,
        })
    }

    /// `None` if nothing came in time.
    pub fn read_within(&mut self, buffer: &mut [u8], time: Duration) -> io::Result<Option<usize>> {
        let ready = poll(&mut [PollFd::new(&self.from, PollFlags::IN)], Timespec::try_from(time).ok().as_ref())?;
        if let Some(keys) = &mut self.keys {
            keys.mirror_modes(&self.from, &self.to);
            if ready == 0 {
                keys.pass_on_unread(&self.from, &self.to);
            }
        }
        (ready > 0).then(|| self.from.read(buffer)).transpose()
    }

    /// Leaves an heir to pass on what orphans still write. In a group of its own, it outlives Ctrl-C if they do.
    pub fn hand_over(self) {
        let _ = heir::command().and_then(|mut heir| heir.stdin(self.from).stdout(self.to).process_group(0).spawn());
    }

    pub fn unread(&self) -> u64 {
        rustix::io::ioctl_fionread(&self.from).unwrap_or(0)
    }
}

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.to.write(bytes) {
                // Some CI runners hand out pipes that do not block.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let _ = poll(&mut [PollFd::new(&self.to, PollFlags::OUT)], None);
                }
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn pseudo_terminal(real: BorrowedFd<'_>) -> io::Result<(OwnedFd, OwnedFd)> {
    // The real terminal turns LF into CRLF; if this one did too, the bytes would not be the job's.
    let mut modes = termios::tcgetattr(real)?;
    modes.output_modes.remove(OutputModes::OPOST);
    let pty = rustix_openpty::openpty(Some(&modes), Some(&termios::tcgetwinsize(real)?))?;
    Ok((pty.controller, pty.user))
}
