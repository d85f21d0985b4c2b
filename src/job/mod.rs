//! Facts to a description of the job: which failure ended it, what kind of job it is, what it was doing, and what
//! holds its memory. Knows nothing of causes.

mod activity;
mod arrays;
mod building;
mod course;
mod ending;
mod failure;
mod fate;
mod figures;
mod first_bad;
mod group;
mod holders;
mod kind;
mod ledger;
mod levers;
mod measured;
mod model;
mod need;
mod need_check;
mod planned;
mod precision;
mod program;
mod setup;
mod supposed;
#[cfg(test)]
mod tests;
mod tried;
mod whole;

pub use activity::{Doing, Source};
pub use arrays::LONG_AXIS;
pub use failure::distinct_buffers;
pub use fate::Fate;
pub use figures::JAX_DEFAULT_FRACTION;
pub use first_bad::FirstBad;
pub use kind::{Data, Hardware};
pub use ledger::{MUCH_IDLE, Range};
pub use measured::Measured;
pub use need::{Gap, Need};
pub use setup::{Doubt, USUAL_ADAPTER, cache_bytes, targets};
pub use supposed::Supposed;
pub use whole::{Given, Job};

use crate::config::Config;
use crate::facts::{BadValue, Buffer, Event, Frame, Idleness, Inspection, Program, Progress, Shortage, Span, Trace};
use crate::timeline::Series;
use activity::Words;
use kind::Kind;
use ledger::Ledger;
use model::Known;

/// More distinct failures than this in one job are noise; the first ones are kept.
pub const MAX_INCIDENTS: usize = 20;

/// One failure, with everything that the log says of it. `failure` builds it, and each other module answers a question of it.
#[derive(Clone)]
pub struct Incident<'a> {
    pub job: &'a Job<'a>,
    /// The message that says most.
    pub span: Span,
    pub config: Config<'a>,
    pub subject: Subject,
    pub fate: Fate,
    pub events: Vec<&'a Event>,
    /// How often that message is repeated.
    pub occurrences: u64,
    /// Outermost first.
    frames: Vec<&'a Frame>,
    pub program: Option<&'a Program>,
    /// The largest first.
    pub buffers: Vec<&'a Buffer>,
    /// The last one before the failure.
    pub progress: Option<Progress>,
    pub series: Vec<Series<'a>>,
    words: Words<'a>,
    pub kind: Kind,
    pub ledger: Ledger,
    pub model: Option<Known>,
    pub need: Option<Need>,
    pub inspection: Option<&'a Inspection>,
    pub measured: Option<Measured>,
    supposed: Vec<Supposed>,
}

#[derive(Clone)]
pub enum Subject {
    Memory(Box<Shortage>),
    Numeric(BadValue),
    Idle(Idleness),
}

/// What happened to a job.
pub struct Story<'a> {
    /// Those that ended the job come first.
    pub incidents: Vec<Incident<'a>>,
    pub dropped_incidents: usize,
    /// The error that ended the job, if none of the incidents did.
    pub other_death: Option<OtherDeath<'a>>,
}

#[derive(Clone, Copy)]
pub struct OtherDeath<'a> {
    pub span: Span,
    pub trace: Option<&'a Trace>,
    /// It is an error that oomdoc knows to be of neither memory nor numbers, and not just word of an end.
    pub gives_reason: bool,
}

pub fn tell<'a>(job: &'a Job<'a>) -> Story<'a> {
    let death = fate::fatal_death(job);
    let mut groups = group::gather(job, death);
    // A loss that is NaN did not end a job that went on to run out of memory.
    groups.sort_by_key(|group| {
        (group.fate.mildness(), group.events.iter().all(|event| event.bad_value() == Some(BadValue::Loss)))
    });
    let dropped_incidents = groups.len().saturating_sub(MAX_INCIDENTS);
    groups.truncate(MAX_INCIDENTS);
    let is_ours = groups.first().is_some_and(|group| group.fate == Fate::Fatal);
    let known = death.map(|death| OtherDeath {
        span: death.span,
        trace: job.trace_of(death.span),
        gives_reason: !death.is_echo,
    });
    let by_tone = || job.last_word_of_failure().map(|span| OtherDeath { span, trace: None, gives_reason: false });
    Story {
        other_death: if is_ours { None } else { known.or_else(by_tone) },
        incidents: groups.into_iter().filter_map(|group| Incident::new(job, &group)).collect(),
        dropped_incidents,
    }
}
