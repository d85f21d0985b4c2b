//! Post-mortem analysis of crashed machine-learning jobs.
#![allow(dead_code, unused_imports)]

mod catalog;
mod clean;
mod facts;
mod input;
mod parse;
pub mod report;
mod scan;
