use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cause::Cause;
use super::fix::{Change, Effect};

/// One run of the command under `oomdoc run`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Attempt {
    /// The command, with secrets masked.
    pub argv: Vec<String>,
    /// The same as one line for a POSIX shell, with `env` in front.
    #[serde(default)]
    pub command: String,
    /// Only the variables that oomdoc changed.
    pub env: BTreeMap<String, String>,
    /// As a shell gives it: 128 + n for signal n.
    pub exit_status: i32,
    /// The signal that asked it to stop. It has then not passed, whatever its status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
    /// The most resident memory that its processes held together.
    pub peak_host_bytes: Option<u64>,
    /// The most GPU memory that its processes held on one device.
    pub peak_device_bytes: Option<u64>,
    /// The least of its cgroup's limit, its resource limits and the machine's RAM.
    #[serde(default)]
    pub host_limit_bytes: Option<u64>,
    /// What oomdoc changed since the attempt before.
    #[serde(default)]
    pub changes: Vec<Change>,
    /// What those changes do to results.
    #[serde(default)]
    pub effect: Option<Effect>,
    /// What it died of, where that was diagnosed.
    #[serde(default)]
    pub cause: Option<Cause>,
    /// How long it ran.
    #[serde(default)]
    pub seconds: f64,
    /// Its memory over time, evenly thinned.
    #[serde(default)]
    pub timeline: Vec<MemorySample>,
}

impl Attempt {
    /// Whether it ran to its end, and its status is 0.
    pub fn has_passed(&self) -> bool {
        self.exit_status == 0 && self.signal.is_none()
    }
}

/// A job's memory at one moment.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MemorySample {
    /// Since the job started.
    pub seconds: f64,
    /// Resident in all its processes.
    pub host_bytes: Option<u64>,
    /// Held on its busiest GPU.
    pub device_bytes: Option<u64>,
}
