//! Steps that fail a test where the usual ones would let it pass without checking anything.

use std::cell::Cell;
use std::iter::Peekable;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::support::Output;

pub trait Edit {
    /// `replace`, where `from` must be in the text.
    fn edit(&self, from: &str, to: &str) -> String;
}

impl Edit for str {
    #[track_caller]
    fn edit(&self, from: &str, to: &str) -> String {
        assert!(self.contains(from), "there is no {from:?} to edit");
        self.replace(from, to)
    }
}

pub trait NonEmpty: Iterator + Sized {
    /// For `all` and for loops, which hold of nothing.
    #[track_caller]
    fn non_empty(self) -> Peekable<Self> {
        let mut items = self.peekable();
        assert!(items.peek().is_some(), "there is nothing to check");
        items
    }
}

impl<I: Iterator> NonEmpty for I {}

impl Output {
    /// For a check of what is not printed, which a refusal or a panic would pass.
    #[track_caller]
    pub fn with_status(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        self
    }
}

/// The seed is fixed, so a failure repeats.
pub fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Tries a property that some cases give nothing to check. Each tells how much it did check, and the sum is given.
#[track_caller]
pub fn count_checks<S: Strategy>(
    count: u32,
    values: S,
    property: impl Fn(S::Value) -> Result<u32, TestCaseError>,
) -> u32 {
    let sum = Cell::new(0);
    let outcome =
        TestRunner::new(cases(count)).run(&values, |value| property(value).map(|own| sum.set(sum.get() + own)));
    outcome.unwrap();
    sum.get()
}
