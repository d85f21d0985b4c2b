use serde::Deserialize;

/// A small clue that carries no figure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    /// The user starts a program here, at a prompt.
    Prompt,
    /// A line that a program prints once, as it starts. Buffering can put it after the crash.
    StartBanner,
    /// A kernel's assert or bad address, or a library of the wrong version: any library error may follow.
    BrokenContext,
    /// A launcher runs several processes, so the same traceback can be printed many times.
    ManyProcesses,
    /// The job says that it goes on after a failure.
    Recovery,
    /// The job goes on from a checkpoint of its own.
    Resuming,
    /// Someone stopped the job, or its runtime says that memory was not the reason.
    KilledOnPurpose,
    /// The job's log was cut off by whoever kept it.
    LogCutOff,
    ExpandableSegmentsUnsupported,
    /// PyTorch's wording is that of 2.0 or earlier.
    OldAllocator,
    HalfTensor,
    Bfloat16Tensor,
    /// fp16 with a loss scaler.
    Fp16Autocast,
    /// The text speaks of mixed precision at all.
    MixedPrecisionTopic,
    /// A simulator or renderer shares the job's process and its GPU.
    Simulator,
    /// A pool's attempt to take its share of the device was refused.
    PoolBackedOff,
}

/// What a job was doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    /// Opening the device, before anything of the job's is on it.
    DeviceStart,
    ModelLoad,
    CheckpointLoad,
    CheckpointSave,
    /// Creating or filling a replay or rollout buffer.
    Buffer,
    DataLoading,
    /// Turning a whole data set into one tensor.
    DataUpload,
    Training,
    Forward,
    Backward,
    OptimizerStep,
    Evaluation,
    /// Joining many results into one array.
    Gathering,
    Inference,
    Generation,
    CacheUpdate,
    Rollout,
    SelfPlay,
    /// A server's trial run at its largest batch.
    WarmUp,
    GraphCapture,
    Attention,
    /// Decoding or upscaling an image.
    Upsampling,
    /// An operation whose result is far larger than its input: distances, one-hot, densifying.
    Expansion,
    Convolution,
    /// A library choosing an algorithm or making a plan.
    Planning,
    BeamSearch,
}

impl Activity {
    /// The words that finish "it failed ...", for an activity that is a phase of the job and not one operation.
    pub fn phase(self) -> Option<&'static str> {
        Some(match self {
            Self::DeviceStart => "while opening the device",
            Self::ModelLoad => "while loading the model",
            Self::CheckpointLoad => "while loading a checkpoint",
            Self::CheckpointSave => "while saving a checkpoint",
            Self::Buffer => "while allocating the buffer",
            Self::DataLoading | Self::DataUpload => "while loading data",
            Self::Training => "in training",
            Self::Forward => "in the forward pass",
            Self::Backward => "in the backward pass",
            Self::OptimizerStep => "in the optimizer step",
            Self::Evaluation => "in evaluation",
            Self::Inference => "in inference",
            Self::Generation | Self::BeamSearch => "while generating",
            Self::Rollout => "while collecting experience",
            Self::SelfPlay => "in self-play",
            Self::WarmUp => "in warm-up",
            Self::GraphCapture => "while capturing CUDA graphs",
            Self::CacheUpdate
            | Self::Gathering
            | Self::Attention
            | Self::Upsampling
            | Self::Expansion
            | Self::Convolution
            | Self::Planning => return None,
        })
    }
}
