//! What a frame says the job was doing, in any framework. A framework's own frames are in the catalog.

use crate::facts::{Activity, Frame};

/// Lower-case clues; a frame needs any one of them.
pub struct Marker {
    pub activity: Activity,
    /// Whole function names.
    functions: &'static [&'static str],
    /// Words of a function's name, in the user's own code only: a library's `eval` is seldom an evaluation.
    own_words: &'static [&'static str],
    /// Parts of a function's name.
    name_parts: &'static [&'static str],
    /// Parts of a path.
    files: &'static [&'static str],
    /// Parts of the line of code.
    code: &'static [&'static str],
    /// It names an operation, which counts only where it is the one that failed.
    pub is_operation: bool,
}

const fn marker(activity: Activity) -> Marker {
    Marker { activity, functions: &[], own_words: &[], name_parts: &[], files: &[], code: &[], is_operation: false }
}

/// Where one frame matches several, the first is taken as the inner one.
pub const MARKERS: &[Marker] = &[
    Marker {
        functions: &[
            "_lazy_init",
            "set_device",
            "mem_get_info",
            "cudnncreate",
            "cublascreate",
            "cublascreate_v2",
            "cudeviceprimaryctxretain",
            "cuctxcreate",
            "cuctxcreate_v2",
        ],
        code: &["_cuda_init(", "cudamemgetinfo", "set_device("],
        ..marker(Activity::DeviceStart)
    },
    Marker {
        name_parts: &[
            "replaybuffer",
            "replay_buffer",
            "replaymemory",
            "replay_memory",
            "rolloutbuffer",
            "-replay",
            "prioritized_replay",
        ],
        files: &[
            "circulararraybuffers",
            "/trajectories/",
            "/memories/",
            "/storages.py",
            "replay",
            "/buffers.py",
            "/buffer.py",
            "/buffers/",
            "rollout_storage",
            "/experience",
        ],
        code: &[
            "replay_buffer",
            "replaybuffer",
            "replaymemory",
            "replay_memory",
            "rollout_buffer",
            "rolloutstorage",
            "rolloutbuffer",
        ],
        ..marker(Activity::Buffer)
    },
    Marker {
        functions: &["save", "_save", "state_dict", "save_model", "save_pretrained", "save_state"],
        name_parts: &["save_checkpoint"],
        code: &["torch.save("],
        ..marker(Activity::CheckpointSave)
    },
    Marker {
        functions: &[
            "load_state_dict",
            "load_state",
            "_legacy_load",
            "load_tensor",
            "default_restore_location",
            "_cuda_deserialize",
            "restore",
        ],
        files: &["orbax/checkpoint"],
        own_words: &["resume"],
        name_parts: &["restore_checkpoint", "load_checkpoint", "load_optimizer"],
        code: &["torch.load("],
        ..marker(Activity::CheckpointLoad)
    },
    Marker {
        functions: &[
            "from_pretrained",
            "_apply",
            "set_module_tensor_to_device",
            "load_weights",
            "init_weights",
            "reset_parameters",
            "build_model",
            "init_state",
            "init_model",
            "model_to_device",
            "_ddp_init_helper",
            "add_weight",
            "_truncated_normal",
            "initializer",
            "fmap",
            "_maybe_build",
        ],
        name_parts: &[
            "train_state",
            "init_param",
            "initialize_model",
            "load_param",
            "shard_param",
            "load_model",
            "load_pretrained",
            "_into_meta_model",
            "and_dispatch",
        ],
        files: &["/initializers"],
        code: &[
            "init_weights(",
            "add_weight(",
            "load_file(",
            "get_variable(",
            "net.to(",
            "net.cuda(",
            "pipe.to(",
            "model.to(",
            "model.cuda(",
            "model.half(",
            "model.init(",
            "parameter(torch.",
            "**factory_kwargs",
            "from_pretrained(",
        ],
        ..marker(Activity::ModelLoad)
    },
    Marker {
        functions: &["_process_tensorlike", "from_tensor_slices", "convert_to_eager_tensor"],
        files: &["data_adapter"],
        ..marker(Activity::DataUpload)
    },
    Marker {
        functions: &["__getitem__", "load_data", "load_dataset", "read_csv"],
        name_parts: &["collate"],
        files: &["torch/utils/data/"],
        ..marker(Activity::DataLoading)
    },
    Marker {
        functions: &["backward", "_engine_run_backward", "pullback", "gradient_tape", "gradient", "gradients"],
        files: &["/zygote"],
        ..marker(Activity::Backward)
    },
    // `model(x).sum().backward()` runs the forward pass too.
    Marker { code: &[".backward("], is_operation: true, ..marker(Activity::Backward) },
    Marker {
        functions: &["_init_group", "apply_gradients", "init_optimizer"],
        name_parts: &["adam", "rmsprop"],
        files: &[
            "/optimisers/",
            "/optimizers/",
            "torch/optim/",
            "bitsandbytes/optim/",
            "transformers/optimization",
            "deepspeed/ops/adam",
            "optax/",
            "apex/optimizers",
        ],
        code: &["optimizer.step(", "exp_avg"],
        ..marker(Activity::OptimizerStep)
    },
    Marker {
        functions: &["forward", "_call_impl", "compute_loss", "jvp", "_applychain", "applychain", "differentiate"],
        ..marker(Activity::Forward)
    },
    Marker {
        functions: &[
            "evaluate",
            "validation_step",
            "eval_step",
            "test_step",
            "test",
            "run_eval",
            "nested_concat",
            "prediction_step",
            "evaluation_loop",
        ],
        code: &[".eval(feed_dict", "val_loader", "valid_loader", "test_loader", ".evaluate("],
        own_words: &["validate", "validation", "valid", "val", "eval", "evaluate", "evaluation"],
        ..marker(Activity::Evaluation)
    },
    Marker {
        functions: &["beam_sample", "_beam_sample", "beam_search", "_beam_search"],
        ..marker(Activity::BeamSearch)
    },
    Marker {
        functions: &["generate", "greedy_search", "chat", "stream_chat"],
        files: &["transformers/generation"],
        ..marker(Activity::Generation)
    },
    Marker {
        functions: &["predict", "transcribe"],
        own_words: &["inference", "infer", "predict", "prediction", "predictions", "render", "transcribe"],
        ..marker(Activity::Inference)
    },
    Marker {
        functions: &["fit", "learn", "run_step", "update_step"],
        name_parts: &["train", "finetune"],
        code: &["train_", "_train", "update_step", "value_and_grad"],
        ..marker(Activity::Training)
    },
    Marker {
        name_parts: &["with_workspace", "cudnnfind", "algoperf", "makeplan", "mkplan", "plan_fft", "plan_rfft"],
        ..marker(Activity::Planning)
    },
    Marker {
        name_parts: &["init_cache", "kv_cache", "allocate_cache", "setup_cache"],
        files: &["cache_utils"],
        code: &[
            "cat([past_key",
            "cat((past_key",
            "cat([past_value",
            "cat((past_value",
            "key_cache",
            "value_cache",
            "kv_cache =",
        ],
        is_operation: true,
        ..marker(Activity::CacheUpdate)
    },
    Marker {
        name_parts: &["attention", "attn"],
        code: &[
            "dot_product_attention",
            "attn_weights",
            "attention_scores",
            "attention_probs",
            "attn =",
            "attn.softmax",
            "baddbmm",
            "sim = einsum",
            "k.transpose",
            "key.transpose",
        ],
        is_operation: true,
        ..marker(Activity::Attention)
    },
    Marker {
        name_parts: &["upsampl", "interpolate", "upscale"],
        files: &["autoencoder", "/vae", "upsampling"],
        code: &["upsampl", "interpolate("],
        is_operation: true,
        ..marker(Activity::Upsampling)
    },
    Marker {
        functions: &[
            "cdist",
            "pdist",
            "one_hot",
            "to_categorical",
            "get_dummies",
            "toarray",
            "todense",
            "to_dense",
            "meshgrid",
            "outer",
            "kron",
        ],
        name_parts: &["pairwise", "distance", "onehot"],
        code: &[
            "cdist(",
            "one_hot(",
            "to_dense(",
            "todense(",
            "toarray(",
            "meshgrid(",
            ".eye(",
            "[:, none] -",
            "[:, none, :] -",
            "unsqueeze(1) -",
        ],
        is_operation: true,
        ..marker(Activity::Expansion)
    },
    Marker {
        name_parts: &["_conv", "conv2d", "conv3d", "conv_"],
        files: &["/conv."],
        is_operation: true,
        ..marker(Activity::Convolution)
    },
    Marker {
        functions: &["concatv2"],
        code: &["torch.cat(", "torch.stack(", "vstack(", "all_gather", "concatenate("],
        is_operation: true,
        ..marker(Activity::Gathering)
    },
];

/// A frame in the form that markers are compared with.
pub struct Lowered {
    function: String,
    file: String,
    code: String,
    is_users: bool,
}

impl Lowered {
    pub fn new(frame: &Frame) -> Self {
        let function = frame.function.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        // The folders above a package or a project say nothing of what its code does.
        let last_parts = frame.file.rmatch_indices('/').nth(3).map_or(0, |(at, _)| at);
        let file = frame.file[last_parts..].to_ascii_lowercase();
        Self { function, file, code: frame.code.to_ascii_lowercase(), is_users: frame.is_users() }
    }

    /// Dispatch and decorators, which stand between the frames that do something.
    pub fn is_plumbing(&self) -> bool {
        ["call_impl", "wrap", "decorate", "new_forward"].iter().any(|part| self.function.contains(part))
    }
}

impl Marker {
    pub fn matches(&self, frame: &Lowered) -> bool {
        let has_any = |text: &str, parts: &[&str]| parts.iter().any(|part| text.contains(part));
        self.functions.contains(&frame.function.as_str())
            || (frame.is_users && frame.function.split('_').any(|word| self.own_words.contains(&word)))
            || has_any(&frame.function, self.name_parts)
            || has_any(&frame.file, self.files)
            || has_any(&frame.code, self.code)
    }
}
