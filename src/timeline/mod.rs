//! Facts over time: where one run ends and the next begins, how a figure moves, and the events that follow from that.

mod quiet;
mod runs;
mod series;

#[cfg(feature = "cli")]
pub use quiet::lasting_nan;
pub use quiet::quiet_events;
pub use runs::{Runs, script};
pub use series::Series;
