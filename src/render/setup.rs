//! The place where a report goes.

/// What a renderer needs to know of the place where its output goes.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub width: usize,
    pub color: bool,
    /// The path in the checkout of a file that a frame names, if it is there.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the formats for CI read it"))]
    pub in_checkout: &'a dyn Fn(&str) -> Option<String>,
}

impl Setup<'_> {
    /// For text that is not going to a terminal.
    pub const PLAIN: Setup<'static> = Setup { width: 100, color: false, in_checkout: &|_| None };
}
