//! Keys for a job that asks for them one by one on its output, which is our pseudo-terminal.
//!
//! curses sets its modes there and reads the real terminal. `more` sets them there and reads there too.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, ioctl_fionread};
use rustix::termios::{self, LocalModes, OptionalActions};

/// A job that polls for keys cannot be told from one that is busy, except by how long it leaves them.
const TIME_TO_READ: Duration = Duration::from_secs(2);

pub struct Keys {
    /// The job's modes as they were last seen.
    modes: LocalModes,
    /// Since when a key has lain unread.
    waiting_since: Option<Instant>,
    has_passed_one: bool,
}

impl Keys {
    pub fn of(pseudo: &File) -> Option<Self> {
        Some(Self { modes: termios::tcgetattr(pseudo).ok()?.local_modes, waiting_since: None, has_passed_one: false })
    }

    pub fn mirror_modes(&mut self, pseudo: &File, real: &File) {
        if let Ok(jobs) = termios::tcgetattr(pseudo)
            && std::mem::replace(&mut self.modes, jobs.local_modes) != jobs.local_modes
            && let Ok(mut modes) = termios::tcgetattr(real)
        {
            self.has_passed_one = false;
            (modes.local_modes, modes.special_codes) = (jobs.local_modes, jobs.special_codes);
            let _ = termios::tcsetattr(real, OptionalActions::Now, &modes);
        }
    }

    /// Passes on a key that the job leaves unread on the real terminal, if it looks for it on ours.
    pub fn pass_on_unread(&mut self, mut pseudo: &File, mut real: &File) {
        if !ioctl_fionread(real).is_ok_and(|count| count > 0) {
            self.waiting_since = None;
            return;
        }
        let Some(since) = self.waiting_since else { return self.waiting_since = Some(Instant::now()) };
        let Ok(jobs) = jobs_end(pseudo) else { return };
        // Linux refuses even an empty read while another reader waits.
        let is_awaited = rustix::io::read(&jobs, &mut [0u8; 0]) == Err(Errno::AGAIN);
        let is_polled = !self.modes.contains(LocalModes::ICANON)
            && ioctl_fionread(&jobs) == Ok(0)
            && (self.has_passed_one || since.elapsed() > TIME_TO_READ);
        let mut keys = [0; 256];
        let keys = if self.modes.contains(LocalModes::ICANON) { &mut keys[..] } else { &mut keys[..1] };
        if (is_awaited || is_polled)
            && let Ok(length) = real.read(keys)
        {
            self.has_passed_one = pseudo.write_all(&keys[..length]).is_ok();
        }
    }
}

fn jobs_end(pseudo: &File) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::CLOEXEC | OFlags::NONBLOCK;
    rustix::fs::open(rustix::pty::ptsname(pseudo, Vec::new())?, flags, Mode::empty())
}
