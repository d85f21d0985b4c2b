//! One bound on all that the readers of a project do, whichever of them does it.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::rc::Rc;

use tree_sitter::{Language, ParseOptions, Parser, Tree};

/// A byte that is kept or copied costs 1, and other work is priced to take about as long.
const TOTAL: usize = 96 << 20;
const STEP: usize = 96;

/// A clone draws on the same allowance. It counts work and not time, so that a report does not depend on the machine.
#[derive(Clone)]
pub struct Allowance(Rc<Cell<usize>>);

impl Default for Allowance {
    fn default() -> Self {
        Self(Rc::new(Cell::new(TOTAL)))
    }
}

impl Allowance {
    /// False once nothing is left, and the work must then be left undone.
    pub fn spend(&self, bytes: usize) -> bool {
        self.0.set(self.0.get().saturating_sub(bytes));
        !self.is_spent()
    }

    pub fn spend_steps(&self, steps: usize) -> bool {
        self.spend(steps.saturating_mul(STEP))
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() == 0
    }

    /// A grammar's scanner can go over the same text again and again, so each piece is paid for as it is asked for.
    pub fn parse(&self, language: &Language, text: &str) -> Option<Tree> {
        const PIECE: usize = 256;
        const STEPS_BETWEEN_CALLS: usize = 100;
        let mut piece_at = |offset: usize, _| {
            let rest = text.as_bytes().get(offset..).unwrap_or_default();
            if self.spend(4 * PIECE) { &rest[..rest.len().min(PIECE)] } else { &[] }
        };
        let mut may_go_on = |_: &_| {
            if self.spend_steps(2 * STEPS_BETWEEN_CALLS) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let mut parser = Parser::new();
        parser.set_language(language).ok()?;
        let options = ParseOptions::new().progress_callback(&mut may_go_on);
        parser.parse_with_options(&mut piece_at, None, Some(options)).filter(|_| !self.is_spent())
    }
}
