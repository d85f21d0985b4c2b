//! A bystander in our process group. A signal does not show whom else it was sent to, but one that reached the
//! bystander reached the job too.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use itertools::Itertools;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

const PATIENCE: Duration = Duration::from_secs(1);

pub struct Witness {
    shell: Child,
    answers: BufReader<ChildStdout>,
}

impl Witness {
    /// It carries the job's words, so that `pkill -f` finds both or neither.
    pub fn start(signals: &[i32], job: &[OsString]) -> io::Result<Self> {
        let traps = signals.iter().map(|number| format!("trap 'echo {number}; woken=1' {number}; ")).join("");
        let script =
            format!("{traps}while woken=; do if read line; then echo; elif [ -z $woken ]; then exit; fi; done");
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &script]).args(job).env_clear().current_dir("/");
        let mut shell = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let answers = BufReader::new(shell.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let mut witness = Self { shell, answers };
        witness.ask().map(|_| witness)
    }

    /// The signals that it has had since it was last asked.
    pub fn ask(&mut self) -> io::Result<BTreeSet<i32>> {
        self.shell.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(b"\n")?;
        let mut seen = BTreeSet::new();
        loop {
            let patience = Timespec::try_from(PATIENCE).ok();
            let wait = || poll(&mut [PollFd::new(self.answers.get_ref(), PollFlags::IN)], patience.as_ref());
            let mut line = String::new();
            let has_answered = !self.answers.buffer().is_empty() || rustix::io::retry_on_intr(wait)? > 0;
            if !has_answered || self.answers.read_line(&mut line)? == 0 {
                return Err(io::ErrorKind::TimedOut.into());
            }
            match line.trim().parse() {
                Ok(number) => seen.insert(number),
                Err(_) => return Ok(seen),
            };
        }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.shell.kill().and_then(|()| self.shell.wait());
    }
}
