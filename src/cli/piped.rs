//! What can be seen of the job that is piped in, while its output is read.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::machine::writer::{self, Writer};
use super::machine::{self, Surroundings, Watcher};
use crate::analyser::observed::Observed;
use crate::catalog::Catalog;
use crate::facts::Command;

/// The shell starts both ends of a pipe at once, so the job may not be there yet; and a wrapper takes time to start it.
const TIME_TO_APPEAR: Duration = Duration::from_secs(2);
const PAUSES: (Duration, Duration) = (Duration::from_millis(5), Duration::from_secs(1));

#[derive(Default)]
struct Seen {
    pid: Option<u32>,
    command: Option<Command>,
    folder: Option<String>,
    environment: Option<Vec<(String, String)>>,
    /// Present once the job's interpreter has been seen on this machine.
    surroundings: Option<Surroundings>,
    watcher: Option<Watcher>,
}

pub struct PipedJob {
    seen: Arc<Mutex<Seen>>,
    /// Dropping it stops the thread that looks.
    _stop: Sender<()>,
}

impl PipedJob {
    /// `None` unless standard input is a pipe that `/proc` shows.
    pub fn look_for() -> Option<Self> {
        if !writer::reads_a_pipe() {
            return None;
        }
        let seen = Arc::new(Mutex::new(Seen::default()));
        // A job that dies at once is gone before a thread has started.
        look(&seen);
        let (shared, start) = (seen.clone(), Instant::now());
        let (stop, stopped) = mpsc::channel();
        let keep_looking = move || {
            while stopped.recv_timeout((start.elapsed() / 4).clamp(PAUSES.0, PAUSES.1))
                == Err(RecvTimeoutError::Timeout)
            {
                look(&shared);
                let (pid, is_on_this_machine) = {
                    let seen = lock(&shared);
                    (seen.pid, seen.surroundings.is_some())
                };
                match pid {
                    Some(pid) if is_on_this_machine => return watch(&shared, pid),
                    None if start.elapsed() > TIME_TO_APPEAR => return,
                    _ => {}
                }
            }
        };
        std::thread::Builder::new().spawn(keep_looking).ok()?;
        Some(Self { seen, _stop: stop })
    }

    /// `None` if the writer was no job.
    pub fn finish(self, catalog: &Catalog) -> Option<Observed> {
        let Seen { command, folder, environment, surroundings, watcher, .. } = std::mem::take(&mut *lock(&self.seen));
        let command = command?;
        let words: Vec<_> = command.argv.iter().map(String::as_str).collect();
        let is_a_job = Command::place_of_program(&words).is_some()
            || command.is_wrapper()
            || surroundings.is_some()
            || catalog.vocabulary().commands().any(|words| command.holds(words));
        let (surroundings, watched) =
            (surroundings.unwrap_or_default(), watcher.map(Watcher::stop).unwrap_or_default());
        is_a_job.then(|| Observed { command: Some(command), folder, environment, ..surroundings.observed(watched) })
    }
}

fn lock(seen: &Mutex<Seen>) -> MutexGuard<'_, Seen> {
    seen.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A wrapper such as `env` or `nice` becomes the job, so each look replaces the last.
fn look(seen: &Mutex<Seen>) {
    let Some(writer) = writer::find() else { return };
    let folder = writer.folder().and_then(|folder| folder.into_os_string().into_string().ok());
    let (environment, surroundings) =
        (writer.environment(), writer.interpreter().map(|pid| Surroundings::of(&pid.to_string())));
    let Writer { pid, command } = writer;
    *lock(seen) = Seen { pid: Some(pid), command: Some(command), folder, environment, surroundings, watcher: None };
}

fn watch(seen: &Mutex<Seen>, pid: u32) {
    lock(seen).watcher = Some(Watcher::start(pid, false));
    // `nvidia-smi` can take seconds, so the rest is watched meanwhile.
    if machine::has_gpu() {
        lock(seen).watcher.iter_mut().for_each(Watcher::watch_gpu);
    }
}
