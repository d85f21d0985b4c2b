//! The tests that use oomdoc as its users do: through the library's API and the binary.
//! They are one program, so that they link once.

#![expect(clippy::unwrap_used, reason = "a helper that cannot set its test up should fail it")]
// Linux runs every test, so only there is a helper sure to be used.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod advice;
mod allocator;
mod bad_snapshots;
mod bounds;
mod budget;
mod checkpoints;
mod chunking;
mod cli;
mod command;
mod compare;
mod corpus;
mod dialects;
mod docs;
mod endings;
mod expertise;
#[cfg(unix)]
mod files;
mod fit;
mod fit_launchers;
mod fit_settings;
mod formats;
mod founding;
mod input;
mod inspect;
mod layouts;
mod look_alikes;
#[cfg(unix)]
mod passed;
mod paste;
mod patch_property;
mod patches;
mod peaks;
mod pickles;
mod platforms;
mod programs;
mod project;
mod properties;
mod pytest;
mod questions;
mod readers;
#[cfg(unix)]
mod run;
mod run_folders;
mod secrets;
#[cfg(unix)]
mod signals;
#[cfg(unix)]
mod slurm;
mod story;
mod strict;
mod support;
mod terms;
mod trainer;
mod triage;
mod unsure_lines;
#[cfg(unix)]
mod watching;
