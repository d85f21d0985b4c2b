//! The console gives Ctrl-C to the job itself; we only have to outlive it.

use std::ffi::OsString;
use std::io;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::SIGINT;

use super::channel::Terminal;

pub struct Signals {
    asked_to_stop: Arc<AtomicBool>,
}

impl Signals {
    pub fn forward(_: &[OsString]) -> Self {
        let asked_to_stop = Arc::new(AtomicBool::new(false));
        let _ = signal_hook::flag::register(SIGINT, asked_to_stop.clone());
        #[cfg(windows)]
        let _ = signal_hook::flag::register(signal_hook::consts::SIGBREAK, asked_to_stop.clone());
        Self { asked_to_stop }
    }

    pub fn stop(&self) -> Option<i32> {
        self.asked_to_stop.load(Ordering::Relaxed).then_some(SIGINT)
    }

    pub fn finish(self) {}

    pub fn wait(&self, child: &mut Child, _: Vec<Terminal>) -> io::Result<i32> {
        Ok(child.wait()?.code().unwrap_or(1))
    }
}
