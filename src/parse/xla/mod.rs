//! XLA and what is built on it or shares its allocator: JAX, TensorFlow, TPUs, Reactant.

pub mod dump;
pub mod errors;
pub mod files;
pub mod pool;

use super::Passage;
use crate::facts::{Facts, Producer, Shortage};

/// Records a failure for a dump that was pasted without its error line. A dump is only printed on failure.
fn imply_failure(at: Passage<'_>, facts: &mut Facts) {
    let source = at.span().source;
    let mut in_this_source = facts.events.iter().rev().take_while(|event| event.span.source == source);
    if !in_this_source.any(|event| event.shortage().is_some() && !event.advisory) {
        facts.events.push(at.shortage(Shortage::device(Producer::Xla)));
    }
}
