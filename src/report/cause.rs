use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a job failed. Its id, which `to_string` gives, is never changed or reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// A replay, rollout or experience buffer is too large.
    ReplayBuffer,
    /// A batch's activations do not fit.
    BatchSize,
    /// One sample is too large.
    InputSize,
    /// One array is near or beyond all memory.
    GiantTensor,
    /// The weights do not fit.
    ModelSize,
    /// Gradients and optimizer state do not fit.
    OptimizerState,
    /// A server's or generator's KV cache does not fit.
    KvCache,
    /// Enough is reserved but unused, in the wrong pieces.
    Fragmentation,
    /// Other processes hold the device.
    OtherProcess,
    /// A cap or a preallocation refused it, not the hardware.
    AllocatorLimit,
    /// Memory kept growing over many steps.
    MemoryGrowth,
    /// Evaluation needs more memory than training did.
    EvaluationMemory,
    /// Loading or saving a checkpoint puts a second copy on the device.
    CheckpointLoad,
    /// A library's workspace is itself the large request.
    LibraryWorkspace,
    /// The job was killed or refused for RAM.
    HostMemory,
    /// Loader workers were killed for RAM.
    DataloaderWorkers,
    /// `/dev/shm` is too small.
    SharedMemory,
    /// Half precision ran out of range.
    Fp16Overflow,
    /// Training blew up, and precision is not to blame.
    Divergence,
    /// The sampling settings leave no valid probability.
    SamplingParameters,
    /// NaN or infinity came from data, an environment, broken weights or hardware.
    InvalidValues,
    /// Most of the device is idle, or the model is not on it.
    GpuUnderused,
    /// Mixed precision is asked for, and is off or saves nothing.
    PrecisionIneffective,
}

impl Cause {
    /// Whether the other cause only says less of the same failure, and so is no rival to it.
    pub(crate) fn is_a_kind_of(self, other: Self) -> bool {
        other == Self::HostMemory
            || matches!(
                (self, other),
                (Self::ReplayBuffer, Self::GiantTensor) | (Self::OptimizerState, Self::ModelSize)
            )
    }

    /// Whether the job's own arrays are too large, so that its budget can plan the fix.
    pub(crate) fn is_lack_of_memory(self) -> bool {
        matches!(
            self,
            Self::BatchSize
                | Self::InputSize
                | Self::ModelSize
                | Self::OptimizerState
                | Self::EvaluationMemory
                | Self::KvCache
        )
    }
}
