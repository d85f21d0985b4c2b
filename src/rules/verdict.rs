//! What a rule gives back.

use crate::catalog::Lever;
use crate::facts::{Bytes, Setting, Span, Value};
use crate::incident::Series;
use crate::report::{Basis, Effect};

/// How strongly the facts point at a cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Nothing rules it out.
    Possible,
    /// It is the usual cause of such a log.
    Plausible,
    /// Something in this log points at it.
    Likely,
    /// An expert would act on it, and still name another.
    Strong,
    /// The log's own figures or words prove it.
    Settled,
}

pub struct Verdict<'a> {
    pub weight: Weight,
    pub summary: String,
    pub clues: Vec<Clue>,
    /// The likeliest to work first. Those that this job has no spelling for are passed over.
    pub remedies: Vec<Remedy<'a>>,
    pub useless: Vec<Lever>,
    pub trend: Option<Series<'a>>,
    pub notes: Vec<String>,
}

pub struct Clue {
    pub span: Span,
    pub note: String,
}

pub enum Remedy<'a> {
    Move(Lever, Aim),
    /// Move a setting that is no catalogued lever.
    Resize(&'a Setting, Aim),
    /// Something to do that changes no parameter.
    Act {
        summary: String,
        apply: String,
        effect: Effect,
    },
}

/// Where a lever should go.
#[derive(Debug, Clone)]
pub enum Aim {
    /// To the catalog's value.
    Switch,
    Fit(Fit),
    /// Times a rule of thumb, for the reason given.
    Scale(f64, &'static str),
    /// To the roundest value up to this one; the text is the arithmetic.
    AtMost(u64, String),
    /// Up, as near to this value as its constraints allow.
    UpTo(u64, String),
    Exactly(Value, Basis, String),
    /// To at least this much memory or, with no figure, to twice what it is.
    Memory(Option<Bytes>, String),
}

/// Shrink a lever until an array that grows with it takes a given share of the memory.
#[derive(Debug, Clone, Copy)]
pub struct Fit {
    pub array: Bytes,
    /// The array is to take one part in this many; the rest is for what must be alive beside it.
    pub parts: u8,
    pub growth: Growth,
    /// The lever's value, as a shape shows it.
    pub seen: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Growth {
    Linear,
    Quadratic,
}

impl<'a> Verdict<'a> {
    pub fn new(weight: Weight, summary: impl Into<String>) -> Self {
        let (clues, remedies, useless, notes) = Default::default();
        Self { weight, summary: summary.into(), clues, remedies, useless, trend: None, notes }
    }

    pub fn clue(mut self, span: impl Into<Option<Span>>, note: impl Into<String>) -> Self {
        self.clues.extend(span.into().map(|span| Clue { span, note: note.into() }));
        self
    }

    pub fn aim(mut self, lever: Lever, aim: impl Into<Option<Aim>>) -> Self {
        self.remedies.extend(aim.into().map(|aim| Remedy::Move(lever, aim)));
        self
    }

    pub fn switch(mut self, levers: &[Lever]) -> Self {
        self.remedies.extend(levers.iter().map(|lever| Remedy::Move(*lever, Aim::Switch)));
        self
    }

    pub fn act(mut self, summary: impl Into<String>, apply: impl Into<String>, effect: Effect) -> Self {
        self.remedies.push(Remedy::Act { summary: summary.into(), apply: apply.into(), effect });
        self
    }

    pub fn useless(mut self, levers: &[Lever]) -> Self {
        self.useless.extend(levers);
        self
    }

    pub fn note(mut self, note: impl Into<Option<String>>) -> Self {
        self.notes.extend(note.into());
        self
    }

    pub fn trend(self, series: Option<&Series<'a>>) -> Self {
        Self { trend: series.cloned(), ..self }
    }

    /// Applies `extend` only if `condition` holds.
    pub fn when(self, condition: bool, extend: impl FnOnce(Self) -> Self) -> Self {
        if condition { extend(self) } else { self }
    }
}
