//! Post-mortem analysis of crashed machine-learning jobs: the likely cause, the evidence, and the parameter to
//! change. It works offline, on the job's log or its allocator snapshot.
//!
//! ```
//! use oomdoc::report::{Cause, Confidence};
//!
//! let log = "RuntimeError: CUDA out of memory. Tried to allocate 5.27 GiB (GPU 0; 15.73 GiB total capacity; \
//!            6.50 GiB already allocated; 1.47 GiB free; 12.69 GiB reserved in total by PyTorch)";
//! let finding = &oomdoc::diagnose(log).findings[0];
//!
//! assert_eq!((finding.cause, finding.confidence), (Cause::Fragmentation, Confidence::High));
//! assert_eq!(finding.fixes[0].apply, "export PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:512");
//! ```
//!
//! [`Analyser`] takes [`Options`], streams, compressed files and a job's several logs. The [`report`] types
//! serialise, with serde, to the JSON that the command prints.
//!
//! With `default-features = false` the crate leaves out the command, and opens no file. The feature `project` adds
//! the reading of a job's own files.

// The command uses all of the core, and smaller builds use a part.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod advice;
mod analyser;
mod assemble;
mod budget;
mod catalog;
mod checkpoint;
mod clean;
#[cfg(feature = "cli")]
mod cli;
mod config;
mod facts;
mod input;
mod job;
mod literals;
#[cfg(feature = "markup")]
#[doc(hidden)]
pub mod page;
mod parse;
#[cfg(feature = "project")]
mod project;
#[cfg(feature = "markup")]
mod render;
pub mod report;
mod rules;
mod scan;
mod secrets;
mod snapshot;
#[cfg(feature = "stages")]
#[doc(hidden)]
pub mod stages;
mod timeline;

pub use analyser::fit::{CannotTell, fit};
pub use analyser::options::{Options, UnknownDevice, UnknownProgram};
pub use analyser::{Analyser, ReadError};
pub use catalog::CatalogError;
pub use facts::Work;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;

/// Diagnoses one job from the text of its log.
pub fn diagnose(log: &str) -> report::Report {
    let mut analyser = Analyser::new(Options::default());
    analyser.feed("log", log.as_bytes());
    analyser.finish()
}

/// The `oomdoc` command. It is here only so that the binary can reach it, and is no part of the library's API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub fn cli_main() -> std::process::ExitCode {
    cli::main()
}
