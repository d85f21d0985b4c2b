//! The tests that use oomdoc as its users do: through the library's API and the binary.
//! They are one program, so that they link once.

// A helper that cannot set its test up should fail it.
#![allow(clippy::unwrap_used)]

mod advice;
mod budget;
mod cli;
mod compare;
mod corpus;
mod dialects;
mod docs;
mod endings;
mod formats;
mod founding;
mod input;
mod inspect;
mod paste;
mod project;
mod properties;
mod pytest;
#[cfg(target_os = "linux")]
mod run;
mod secrets;
mod story;
mod support;
mod triage;
