//! The job as it would be described if the user gave one more fact.

use super::Incident;
use super::model::Known;
use super::need::Need;
use crate::catalog::Model;
use crate::config::Precision;
use crate::facts::{Bytes, Figure, Lever, Located, Progress, Work};

/// One possible answer to a question.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Supposed {
    Work(Work),
    Count(Lever, u64),
    Precision(Precision),
    Step(u64),
    Capacity(Bytes),
    /// A language model with this many weights.
    Parameters(f64),
    /// This value of the lever did not help.
    Tried(Lever, u64),
}

impl Incident<'_> {
    pub fn supposing(&self, answers: &[Supposed]) -> Self {
        let mut it = self.clone();
        it.supposed.extend(answers);
        for answer in answers {
            match *answer {
                Supposed::Work(work) => it.kind.work = Some(Located::new(work, it.span)),
                Supposed::Step(step) => it.progress = Some(Progress::at_step(step, it.span)),
                Supposed::Capacity(bytes) => it.ledger.capacity = Some(Figure::given(bytes)),
                Supposed::Parameters(count) => {
                    let known = |model| Known { model, name: None, span: self.span, has_dimensions: false };
                    it.model = Model::of_size(count).map(known);
                }
                Supposed::Count(..) | Supposed::Precision(_) | Supposed::Tried(..) => {}
            }
        }
        it.need = Need::of(&it);
        it
    }

    pub(super) fn supposed_count(&self, wanted: Lever) -> Option<u64> {
        self.supposed.iter().find_map(|answer| match *answer {
            Supposed::Count(lever, count) if lever == wanted => Some(count),
            _ => None,
        })
    }

    pub(super) fn supposed_precision(&self) -> Option<Precision> {
        self.supposed.iter().find_map(|answer| match *answer {
            Supposed::Precision(precision) => Some(precision),
            _ => None,
        })
    }
}
