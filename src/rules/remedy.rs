//! What a rule advises: levers and where they should go, apart from any spelling of them.

use crate::facts::Lever;
use crate::facts::{Bytes, Claim, Holder, Value};
use crate::report::{Basis, Effect};

#[derive(Default)]
pub struct Remedies<'a> {
    /// The likeliest to work first. Those that do not suit this job, or that it has no spelling for, are passed over.
    pub list: Vec<Remedy<'a>>,
    pub useless: Vec<Lever>,
    pub notes: Vec<String>,
}

pub enum Remedy<'a> {
    /// `seen` is the lever's value as a shape shows it.
    Move { lever: Lever, aim: Aim, seen: Option<u64> },
    /// Move a setting that is no catalogued lever.
    Resize(&'a Claim, Aim),
    /// Stop keeping the graphs or arrays that this variable holds.
    LetGo(&'a Holder),
    /// Turn gradients off in an evaluation that was seen to keep them.
    StopGradients,
    /// Something to do that changes no parameter.
    Act { summary: String, apply: String, effect: Effect, needs_code: bool },
    /// What to look for, where no parameter of this job is known.
    Otherwise { summary: &'static str, apply: &'static str, effect: Effect },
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
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Growth {
    Linear,
    Quadratic,
}

impl<'a> Remedies<'a> {
    pub fn aim(self, lever: Lever, aim: impl Into<Option<Aim>>) -> Self {
        self.aim_from(lever, None, aim)
    }

    pub fn aim_from(mut self, lever: Lever, seen: Option<u64>, aim: impl Into<Option<Aim>>) -> Self {
        self.list.extend(aim.into().map(|aim| Remedy::Move { lever, aim, seen }));
        self
    }

    pub fn resize(mut self, claim: Option<&'a Claim>, aim: Aim) -> Self {
        self.list.extend(claim.map(|claim| Remedy::Resize(claim, aim)));
        self
    }

    pub fn with(mut self, remedy: Remedy<'a>) -> Self {
        self.list.push(remedy);
        self
    }

    pub fn switch(self, levers: &[Lever]) -> Self {
        levers.iter().fold(self, |remedies, lever| remedies.aim(*lever, Aim::Switch))
    }

    /// Something that any user can do.
    pub fn act(mut self, summary: impl Into<String>, apply: impl Into<String>, effect: Effect) -> Self {
        self.list.push(Remedy::Act { summary: summary.into(), apply: apply.into(), effect, needs_code: false });
        self
    }

    pub fn act_on(self, known: Option<(String, String)>, effect: Effect) -> Self {
        known.into_iter().fold(self, |remedies, (summary, apply)| remedies.act(summary, apply, effect))
    }

    pub fn otherwise(mut self, summary: &'static str, apply: &'static str, effect: Effect) -> Self {
        self.list.push(Remedy::Otherwise { summary, apply, effect });
        self
    }

    /// A change to the job's code, which an application's user cannot make.
    pub fn edit(mut self, summary: impl Into<String>, apply: impl Into<String>, effect: Effect) -> Self {
        self.list.push(Remedy::Act { summary: summary.into(), apply: apply.into(), effect, needs_code: true });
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

    /// Applies `extend` only if `condition` holds.
    pub fn when(self, condition: bool, extend: impl FnOnce(Self) -> Self) -> Self {
        if condition { extend(self) } else { self }
    }
}
