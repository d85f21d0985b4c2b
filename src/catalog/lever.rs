//! The things that a user can change, apart from any framework's spelling of them.

use serde::Deserialize;
use strum::IntoEnumIterator;

use crate::facts::normalise_name;
use crate::report::Effect;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::EnumIter, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Lever {
    BatchSize,
    EvalBatchSize,
    Accumulation,
    Environments,
    MiniBatches,
    RolloutLength,
    BufferSize,
    SequenceLength,
    Resolution,
    ProblemSize,
    ModelWidth,
    TensorParallel,
    GpuLayers,
    ContextLength,
    NewTokens,
    ServerShare,
    MaxSequences,
    BatchTokens,
    MemoryFraction,
    MemoryCap,
    VisibleDevices,
    HostMemory,
    Workers,
    SharedMemory,
    LearningRate,
    Frames,
    Pixels,
    ChunkSize,
    Processes,
    TimeStep,
    TotalSteps,
    Draws,
    BufferLayout,
    Chunking,
    StreamData,
    Checkpointing,
    Attention,
    Tiling,
    Bf16,
    MixedFp16,
    Fp32,
    LossScaleTolerance,
    HalfWeights,
    Quantize,
    Offload,
    Sharding,
    LeanOptimizer,
    OptimizerTemporaries,
    OptimizerOffload,
    CacheType,
    EagerMode,
    ExpandableSegments,
    SplitSize,
    BindRank,
    Preallocation,
    GuestPreallocation,
    Watermark,
    KernelHeap,
    UnifiedMemory,
    NoGrad,
    EvalOffload,
    MapLocation,
    CheckpointOffload,
    Detach,
    Workspace,
    MemoryThreshold,
    SharedMemoryBypass,
    GradientClip,
    Temperature,
    MinProbability,
    Beams,
    Generations,
    NanCheck,
    UseGpu,
    GpuBuild,
    LibraryPath,
    VaeFp32,
    Adapters,
    LeanLoad,
    DataCache,
    Sparse,
    StableLoss,
    Normalise,
    HostDevice,
    Headless,
}

const BATCH_NAMES: &[&str] = &[
    "per_device_train_batch_size",
    "per_gpu_train_batch_size",
    "train_micro_batch_size_per_gpu",
    "micro_batch_size_per_gpu",
    "micro_batch_size",
    "per_rank_batch_size",
    "per_device_batch_size",
    "per_gpu_batch_size",
    "ims_per_batch",
    "batch_size_per_gpu",
    "batch_size_per_device",
    "samples_per_gpu",
    "train_batch_size",
    "batch_size",
    "batchsize",
    "minibatch_size",
    "mini_batch_size",
    "train_bs",
    "micro_bs",
    "bs",
    "bsz",
    "batch",
];

/// The levers that take a number.
#[rustfmt::skip]
const NUMBERS: &[Lever] = {
    use Lever::*;
    &[
        BatchSize, EvalBatchSize, Accumulation, Environments, MiniBatches, RolloutLength, BufferSize, SequenceLength,
        Resolution, ProblemSize, ModelWidth, TensorParallel, GpuLayers, ContextLength, NewTokens, ServerShare,
        MaxSequences, BatchTokens, MemoryFraction, MemoryCap, VisibleDevices, HostMemory, Workers, SharedMemory,
        LearningRate, Frames, Pixels, ChunkSize, Processes, TimeStep, TotalSteps, Draws,
    ]
};

impl Lever {
    /// Whether its new value comes from the catalog, and not from arithmetic.
    pub fn is_switch(self) -> bool {
        !NUMBERS.contains(&self)
    }

    /// Whether it lifts a guard of the machine's, so that a job that is still too large can take that down.
    pub fn can_hurt(self) -> bool {
        matches!(self, Self::Watermark | Self::MemoryThreshold)
    }

    /// Whether its values are fractions as often as whole numbers.
    pub fn is_real(self) -> bool {
        matches!(self, Self::LearningRate | Self::TimeStep | Self::ServerShare | Self::MemoryFraction)
    }

    /// Whether only a job that trains has it.
    pub fn is_for_training(self) -> bool {
        matches!(
            self,
            Self::Accumulation
                | Self::MiniBatches
                | Self::LearningRate
                | Self::Checkpointing
                | Self::MixedFp16
                | Self::LossScaleTolerance
                | Self::LeanOptimizer
                | Self::OptimizerTemporaries
                | Self::OptimizerOffload
                | Self::GradientClip
                | Self::Adapters
                | Self::StableLoss
        )
    }

    /// Whether it does nothing for a job that runs on the CPU.
    pub fn is_for_devices(self) -> bool {
        matches!(
            self,
            Self::MixedFp16
                | Self::ExpandableSegments
                | Self::SplitSize
                | Self::Workspace
                | Self::UnifiedMemory
                | Self::HostDevice
                | Self::EagerMode
                | Self::GpuLayers
                | Self::MapLocation
                | Self::OptimizerOffload
                | Self::MemoryFraction
        )
    }

    /// Whether a setting of this name is commonly a lever that only a number can move.
    pub fn takes_number(name: &str) -> bool {
        let key = normalise_name(name);
        Self::iter().any(|lever| !lever.is_switch() && lever.common_names().contains(&key.as_str()))
    }

    /// The common name that a mistyped one is nearest to.
    pub fn near_miss(name: &str) -> Option<&'static str> {
        const MOST_EDITS: usize = 2;
        let key = normalise_name(name);
        let names = Self::iter().flat_map(Self::common_names).copied().filter(|own| own.len() > 2 * MOST_EDITS + 1);
        let (edits, nearest) = names.map(|own| (strsim::osa_distance(own, &key), own)).min()?;
        (1..=MOST_EDITS).contains(&edits).then_some(nearest)
    }

    /// What moving it is called, and what that does to a job's results.
    pub fn describe(self) -> (&'static str, Effect) {
        use Effect::{Experiment, None, Numerics, Slower};
        match self {
            Self::BatchSize => ("Lower the batch size", Experiment),
            Self::EvalBatchSize => ("Lower the evaluation batch size", Slower),
            Self::Accumulation => ("Accumulate gradients", Slower),
            Self::Environments => ("Change the number of environments", Experiment),
            Self::MiniBatches => ("Split each update into more mini-batches", Experiment),
            Self::RolloutLength => ("Shorten the rollout", Experiment),
            Self::BufferSize => ("Cap the buffer", Experiment),
            Self::SequenceLength => ("Shorten the sequences", Experiment),
            Self::Resolution => ("Lower the resolution", Experiment),
            Self::ProblemSize => ("Make the problem smaller", Experiment),
            Self::ModelWidth => ("Use a smaller network", Experiment),
            Self::TensorParallel => ("Split the model over more GPUs", Numerics),
            Self::GpuLayers => ("Keep fewer layers on the GPU", Slower),
            Self::ContextLength => ("Shorten the context", Experiment),
            Self::NewTokens => ("Generate fewer tokens", Experiment),
            Self::ServerShare => ("Change the server's share of the GPU", None),
            Self::MaxSequences => ("Serve fewer sequences at once", Slower),
            Self::BatchTokens => ("Take fewer tokens in one step", Slower),
            Self::MemoryFraction => ("Change the allocator's share of the GPU", None),
            Self::MemoryCap => ("Raise the allocator's cap", None),
            Self::VisibleDevices => ("Run on a GPU that is free", None),
            Self::HostMemory => ("Ask for more RAM", None),
            Self::Workers => ("Use fewer workers", Slower),
            Self::SharedMemory => ("Enlarge /dev/shm", None),
            Self::LearningRate => ("Lower the learning rate", Experiment),
            Self::Frames => ("Use fewer frames", Experiment),
            Self::Pixels => ("Cap the pixels of each image", Experiment),
            Self::ChunkSize => ("Work on smaller pieces", Slower),
            Self::Processes => ("Run fewer processes at once", Slower),
            Self::TimeStep => ("Take a shorter time step", Numerics),
            Self::TotalSteps => ("Put fewer steps in one compiled run", Experiment),
            Self::Draws => ("Keep fewer draws", Experiment),
            Self::VaeFp32 => ("Run the VAE in full precision", Numerics),
            Self::Adapters => ("Train adapters in place of all the weights", Experiment),
            Self::LeanLoad => ("Load the weights without a second copy in RAM", None),
            Self::DataCache => ("Stop holding the data set in RAM", Slower),
            Self::Sparse => ("Keep the matrix sparse", Numerics),
            Self::StableLoss => ("Compute the loss in a form that cannot overflow", Numerics),
            Self::Normalise => ("Normalise the observations and rewards", Experiment),
            Self::HostDevice => ("Do this part on the CPU", Slower),
            Self::Headless => ("Run without the viewer", None),
            Self::BufferLayout => ("Store the buffer more compactly", Slower),
            Self::Chunking => ("Work on the array in pieces", Slower),
            Self::StreamData => ("Feed the data a batch at a time", None),
            Self::Checkpointing => ("Recompute activations instead of keeping them", Slower),
            Self::Attention => ("Use attention that never builds the full matrix", Numerics),
            Self::Tiling => ("Decode the image in tiles", Numerics),
            Self::Bf16 => ("Use bfloat16, which has fp32's range", Numerics),
            Self::MixedFp16 => ("Use mixed precision with loss scaling", Numerics),
            Self::Fp32 => ("Use full precision", Numerics),
            Self::LossScaleTolerance => ("Let the loss scaler bear more overflows", Numerics),
            Self::HalfWeights => ("Load the weights in half precision", Numerics),
            Self::Quantize => ("Quantise the weights", Numerics),
            Self::Offload => ("Keep part of the model off the GPU", Slower),
            Self::Sharding => ("Shard the model's state over the devices", Slower),
            Self::LeanOptimizer => ("Use an optimizer with less state", Experiment),
            Self::OptimizerTemporaries => ("Update without a temporary copy of the state", Slower),
            Self::OptimizerOffload => ("Keep the optimizer's state in RAM", Slower),
            Self::CacheType => ("Make the KV cache smaller", Numerics),
            Self::EagerMode => ("Do without CUDA graphs", Slower),
            Self::ExpandableSegments => ("Use an allocator that does not fragment", None),
            Self::SplitSize => ("Stop the allocator from splitting large blocks", Slower),
            Self::BindRank => ("Bind each rank to its own GPU", None),
            Self::GuestPreallocation => {
                ("If this process also runs JAX or TensorFlow, stop it from taking the card", None)
            }
            Self::Preallocation => ("Stop the pool from taking the card up front", None),
            Self::Watermark => ("Lift the MPS watermark", Slower),
            Self::KernelHeap => ("Enlarge the heap for allocations inside kernels", None),
            Self::UnifiedMemory => ("Let the GPU spill into RAM", Slower),
            Self::NoGrad => ("Evaluate without keeping gradients", None),
            Self::EvalOffload => ("Move predictions to the host as they come", Slower),
            Self::MapLocation => ("Load the checkpoint into RAM first", None),
            Self::CheckpointOffload => ("Gather the checkpoint in RAM", Slower),
            Self::Detach => ("Let go of each step's results", None),
            Self::Workspace => ("Turn the library's algorithm search off", Slower),
            Self::MemoryThreshold => ("Let the node fill further before tasks are killed", None),
            Self::SharedMemoryBypass => ("Let NCCL do without /dev/shm", Slower),
            Self::GradientClip => ("Clip the gradient", Experiment),
            Self::Temperature => ("Sample at an ordinary temperature", Experiment),
            Self::MinProbability => ("Stop filtering out every candidate", Experiment),
            Self::Beams => ("Sample without beams", Experiment),
            Self::Generations => ("Draw several completions for each prompt", Experiment),
            Self::NanCheck => ("Stop at the first NaN, to find where it comes from", Slower),
            Self::UseGpu => ("Put the job on the GPU", None),
            Self::GpuBuild => ("Install the build with GPU support", None),
            Self::LibraryPath => ("Let the framework find the CUDA libraries", None),
        }
    }

    /// What scripts commonly call it, the surest names first, as `normalise_name` writes them.
    pub fn common_names(self) -> &'static [&'static str] {
        match self {
            Self::BatchSize => BATCH_NAMES,
            Self::EvalBatchSize => &[
                "per_device_eval_batch_size",
                "eval_batch_size",
                "val_batch_size",
                "valid_batch_size",
                "validation_batch_size",
                "eval_bsz",
                "val_bsz",
                "valid_bsz",
                "val_bs",
                "test_batch_size",
                "predict_batch_size",
                "num_eval_envs",
                "val_dataloader.batch_size",
            ],
            Self::Accumulation => &[
                "gradient_accumulation_steps",
                "accumulate_grad_batches",
                "grad_accum_steps",
                "accumulation_steps",
                "grad_accum",
                "accum_iter",
            ],
            Self::Environments => &["num_envs", "n_envs", "numenvs", "num_environments"],
            Self::MiniBatches => &["num_minibatches", "num_mini_batches"],
            Self::RolloutLength => &["rollout_steps", "rollout_length", "unroll_length"],
            Self::BufferSize => &[
                "max_replay_size",
                "replay_buffer_size",
                "replay_capacity",
                "buffer_size",
                "buffer_capacity",
                "buff_size",
                "mem_buffer_size",
                "replay_memory_size",
                "memory_capacity",
                "replay_size",
                "memory_size",
                "buffer.size",
                "capacity",
            ],
            Self::SequenceLength => &[
                "max_seq_length",
                "max_seq_len",
                "max_length",
                "model_max_length",
                "cutoff_len",
                "sequence_length",
                "seq_length",
                "seq_len",
                "sequence_len",
                "block_size",
                "max_len",
                "max_source_length",
            ],
            Self::Resolution => {
                &["resolution", "image_size", "img_size", "imgsz", "crop_size", "patch_size", "roi_size", "img"]
            }
            Self::ContextLength => &["max_model_len", "context_length", "n_ctx"],
            Self::NewTokens => &["max_new_tokens"],
            Self::Frames => {
                &["num_frames", "frame_num", "n_frames", "max_frames", "video_length", "clip_len", "max_n_frames"]
            }
            Self::Pixels => &["max_pixels"],
            Self::ChunkSize => &["chunk_size", "chunksize", "tile_size"],
            Self::Processes => &["nproc_per_node"],
            Self::TotalSteps => &["total_timesteps"],
            Self::Draws => &["num_samples", "n_particles", "num_particles"],
            Self::ServerShare => &["gpu_memory_utilization", "mem_fraction_static"],
            Self::Workers => &["dataloader_num_workers", "num_workers", "n_workers", "workers_per_gpu", "workers"],
            Self::LearningRate => &["learning_rate", "learningrate", "lr", "base_lr"],
            Self::Checkpointing => &["gradient_checkpointing", "activation_checkpointing"],
            Self::Adapters => &["use_peft", "use_lora"],
            Self::Attention => &["attn_implementation", "attn_impl"],
            Self::GradientClip => &["max_grad_norm", "gradient_clip_val", "clip_grad_norm", "grad_clip"],
            Self::Temperature => &["temperature"],
            Self::MinProbability => &["min_p", "minp"],
            Self::Beams => &["num_beams"],
            Self::Generations => &["num_generations"],
            _ => &[],
        }
    }

    /// Words that mark a like-named setting as another one: the evaluation batch, or the global batch.
    pub fn foreign_words(self) -> &'static [&'static str] {
        match self {
            Self::BatchSize | Self::Environments => {
                &["eval", "val", "valid", "validation", "test", "predict", "global", "total", "effective"]
            }
            Self::BufferSize => &["shuffle", "min", "bucket", "total", "compute", "kv", "model", "output"],
            Self::LearningRate => &["min", "end", "final", "warmup", "scale"],
            Self::SequenceLength => &["generation", "eval"],
            _ => &[],
        }
    }
}
