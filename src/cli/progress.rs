//! A progress bar on a terminal's stderr, for work that takes over a second.

use std::io::{self, IsTerminal, Read};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

const DELAY: Duration = Duration::from_secs(1);

pub struct Progress {
    template: &'static str,
    total: Option<u64>,
    done: AtomicU64,
    /// `None` if no bar is to be shown.
    start: Option<Instant>,
    bar: OnceLock<ProgressBar>,
}

impl Progress {
    pub fn of_bytes(total: Option<u64>, is_wanted: bool) -> Self {
        let template =
            if total.is_some() { "reading {wide_bar} {bytes}/{total_bytes}" } else { "reading {spinner} {bytes}" };
        Self::new(template, total, is_wanted)
    }

    pub fn of_jobs(total: usize, is_wanted: bool) -> Self {
        Self::new("diagnosing {wide_bar} {pos}/{len} jobs", Some(total as u64), is_wanted)
    }

    fn new(template: &'static str, total: Option<u64>, is_wanted: bool) -> Self {
        let start = (is_wanted && io::stderr().is_terminal()).then(Instant::now);
        Self { template, total, done: AtomicU64::new(0), start, bar: OnceLock::new() }
    }

    pub fn advance(&self, by: u64) {
        let done = self.done.fetch_add(by, Ordering::Relaxed) + by;
        if self.start.is_some_and(|start| start.elapsed() >= DELAY) {
            let style = || ProgressStyle::with_template(self.template).unwrap_or_else(|_| ProgressStyle::default_bar());
            let bar = || self.total.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style());
            self.bar.get_or_init(bar).set_position(done);
        }
    }

    pub fn track<R: Read>(self, stream: R) -> Tracked<R> {
        Tracked { stream, progress: self }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.get().inspect(|bar| bar.finish_and_clear());
    }
}

pub struct Tracked<R> {
    stream: R,
    progress: Progress,
}

impl<R: Read> Read for Tracked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).inspect(|length| self.progress.advance(*length as u64))
    }
}
