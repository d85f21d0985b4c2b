//! What a failure's frames give away, beside the job's activity. Rules ask here, and so never read a frame's text.

use super::failure::Incident;
use crate::facts::Frame;

#[derive(Debug, Clone, Copy)]
pub enum Hint {
    /// It failed in a loader's worker, or while forking one.
    InWorker,
    /// It failed in a process that was spawned, and so loads every library again.
    Spawned,
    GradientsOff,
    /// The user's own line names a batch size.
    Batched,
    Resuming,
    /// Attention that never builds the full matrix is already in use.
    FusedAttention,
    /// The optimizer updates many tensors at once, through temporary copies.
    MultiTensorUpdate,
    RolloutBuffer,
    Ppo,
    /// There are frames above CUDA.jl's and Julia's own.
    CallerOfArrays,
}

impl Incident<'_> {
    pub fn shows(&self, hint: Hint) -> bool {
        let is_of_last_frame = matches!(hint, Hint::FusedAttention | Hint::MultiTensorUpdate);
        self.frames.iter().rev().take(if is_of_last_frame { 1 } else { usize::MAX }).any(|frame| hint.is_in(frame))
    }
}

impl Hint {
    fn is_in(self, frame: &Frame) -> bool {
        let Frame { file, function, code, .. } = frame;
        match self {
            Self::InWorker => function == "_worker_loop" || file.ends_with("popen_fork.py"),
            Self::Spawned => function == "spawn_main",
            // `decorate_context` is the frame of `@torch.no_grad()`, and these trainers turn gradients off themselves.
            Self::GradientsOff => {
                function == "decorate_context" || file.contains("transformers/trainer") || file.contains("lightning")
            }
            Self::Batched => frame.is_users() && code.contains("batch_size"),
            Self::Resuming => frame.is_users() && code.contains("resume"),
            Self::FusedAttention => code.contains("dot_product_attention") || function.contains("flash"),
            Self::MultiTensorUpdate => function.contains("multi_tensor") || code.contains("_foreach_"),
            Self::RolloutBuffer => ["rollout_buffer", "RolloutBuffer", "rollout_storage", "RolloutStorage"]
                .iter()
                .any(|name| code.contains(name) || file.contains(name)),
            Self::Ppo => file.split(['/', '_', '.']).any(|word| word == "ppo"),
            Self::CallerOfArrays => !file.contains("/CUDA/") && !file.contains("/CuArrays/") && !file.starts_with("./"),
        }
    }
}
