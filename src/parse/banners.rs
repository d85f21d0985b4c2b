//! Lines that announce what a job is doing, or what has become of it and of its log.

use super::dialect::{Action, Dialect, on};
use crate::facts::{Activity, Quantity, Sign};

pub const DIALECTS: &[Dialect] = &[
    on(
        &[
            "Loading checkpoint shards",
            "Loading weights",
            "Loading safetensors",
            "Loading model",
            "loading model",
            "Loading pipeline components",
            "Load weight begin",
            "Requested to load",
            "Initializing model",
        ],
        Action::Banner(Activity::ModelLoad),
    ),
    on(
        &[
            "Resuming from",
            "Resume from",
            "Restoring states from",
            "Loading checkpoint from",
            "loading checkpoint",
            "Loading optimizer",
        ],
        Action::Banner(Activity::CheckpointLoad),
    ),
    on(
        &["Saving model checkpoint", "Saving checkpoint", "saving checkpoint", "Failed to clone() tensor"],
        Action::Banner(Activity::CheckpointSave),
    ),
    on(
        &[
            "replay memory with",
            "Creating replay buffer",
            "store the complete replay buffer",
            "Estimated max memory usage for replay",
        ],
        Action::Banner(Activity::Buffer),
    ),
    on(
        &[
            "Running Evaluation",
            "Running evaluation",
            "Evaluating",
            "Validating",
            "Validation DataLoader",
            "Sanity Checking",
        ],
        Action::Banner(Activity::Evaluation),
    ),
    on(&["Running training", "Starting training", "Start training"], Action::Banner(Activity::Training)),
    on(&["best cudnn convolution algorithm for", "Autotuning failed for"], Action::Banner(Activity::Planning)),
    on(&["Capturing CUDA graph", "Capture cuda graph"], Action::Banner(Activity::GraphCapture)),
    on(&["Unable to warmup model", "Warming up model"], Action::Banner(Activity::WarmUp)),
    on(&["esuming from", "esume from", "esuming training", "Restoring "], Action::Sign(Sign::Resuming)),
    on(
        &["\"OOMKilled\": false", "OOMKilled=false", "Gracefully stopping", "docker kill", "scancel "],
        Action::Sign(Sign::KilledOnPurpose),
    ),
    on(&["Namespace(", "test session starts"], Action::Sign(Sign::StartBanner)),
    on(
        &[
            "Assertion `",
            "illegal memory access",
            "Loaded runtime CuDNN",
            "driver version is insufficient",
            "no kernel image",
        ],
        Action::Sign(Sign::BrokenContext),
    ),
    on(
        &[
            "ChildFailedError",
            "NCCL",
            "mpirun",
            "srun:",
            "LOCAL_RANK",
            "torch/distributed",
            "Execution of replica",
            "ProcessRaisedException",
        ],
        Action::Sign(Sign::ManyProcesses),
    ),
    on(
        &[
            "etrying",
            "kipping batch",
            "kipping this batch",
            "kipping step",
            "attempting to recover",
            "educing batch size",
            "educing to batch",
            "rying again",
            "to CPU due to CUDA OOM",
            "Decreasing batch size",
        ],
        Action::Sign(Sign::Recovery),
    ),
    on(
        &[
            "Job's log exceeded limit",
            "This step has been truncated",
            "log limit exceeded",
            "The job exceeded the maximum log length",
        ],
        Action::Sign(Sign::LogCutOff),
    ),
    on(
        &[
            "isaac",
            "Isaac",
            "genesis/",
            "habitat_sim",
            "--sim_device",
            "carb.",
            "PhysX",
            "mani_skill",
            "sapien",
            "mujoco_warp",
            "Creating env",
        ],
        Action::Sign(Sign::Simulator),
    ),
    on(&["Number of trainable parameters", "trainable params:"], Action::Count(Quantity::Parameters)),
];
