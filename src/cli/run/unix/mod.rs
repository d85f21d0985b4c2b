//! The job's program, streams, signals and input, on Unix.
//!
//! The job stays in our process group and keeps our controlling terminal, so that the keyboard, job control and
//! standard input reach it as they would without us.

mod channel;
mod input;
mod keys;
mod program;
mod signals;
mod witness;

pub use channel::{Channel, connect};
pub use input::Input;
pub use program::program;
pub use signals::Signals;
