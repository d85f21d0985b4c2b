//! Passes one of the job's streams on unchanged, and scans it on the way.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::system::Channel;
use crate::parse::STEMS;
use crate::scan::{Kept, Scanner};

const CHUNK: usize = 256 << 10;
const POLL: Duration = Duration::from_millis(100);
/// Orphaned workers can hold the stream open for ever. They get this long after the job itself has ended.
const LINGER: Duration = Duration::from_secs(1);

pub struct Relayed {
    pub name: &'static str,
    pub kept: Kept,
    pub ends_mid_line: bool,
}

pub fn pass_on(mut channel: Channel, has_exited: &AtomicBool) -> Relayed {
    let mut ends_mid_line = false;
    let mut scanner = Some(Scanner::new(&STEMS));
    let mut buffer = vec![0; CHUNK];
    // Once the job has ended: the deadline, and how much it left unread, which is owed however slow our reader is.
    let mut ending: Option<(Instant, u64)> = None;
    loop {
        if ending.is_none() && has_exited.load(Ordering::Relaxed) {
            ending = Some((Instant::now() + LINGER, channel.unread()));
        }
        let length = match channel.read_within(&mut buffer, POLL) {
            Ok(Some(0)) => break,
            Ok(Some(length)) => length,
            Ok(None) if ending.is_some() => break,
            Ok(None) => continue,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            // A pseudo-terminal ends with an error, and not with 0 bytes.
            Err(_) => break,
        };
        let written = channel.write_all(&buffer[..length]);
        ends_mid_line = buffer[length - 1] != b'\n';
        // If scanning fails, only the diagnosis is lost.
        scanner = scanner
            .and_then(|mut own| catch_unwind(AssertUnwindSafe(|| own.feed(&buffer[..length]))).ok().map(|()| own));
        // Closing our end gives the job the closed pipe that it would have met alone. A full disk only loses output.
        if written.is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            break;
        }
        if let Some((deadline, owed)) = &mut ending {
            *owed = owed.saturating_sub(length as u64);
            if *owed == 0 && Instant::now() > *deadline {
                break;
            }
        }
    }
    Relayed { name: channel.name, kept: scanner.map(Scanner::finish).unwrap_or_default(), ends_mid_line }
}
