//! The shared vocabulary: what a log can say, each statement with its place in the log.
//!
//! This module imports no other. Parsers write facts; everything after them reads only facts.

mod bytes;
mod claim;
mod command;
mod device;
mod ending;
mod event;
mod flow;
mod inspection;
mod param;
mod program;
mod reading;
mod shape;
mod sign;
mod site;
mod span;
mod suggestion;
mod told;
mod trace;
mod value;

pub use bytes::{Bytes, grouped};
pub use claim::{Authority, Claim, Style, is_plain_name, normalise_name};
pub use command::{Command, Shell, file_name, is_flag};
pub use device::{Device, DeviceProcess};
pub use ending::Tone;
pub use event::{BadValue, Event, EventKind, Figure, Figures, Idleness, Pool, Producer, Shortage, Space, Trouble};
pub use flow::{Evaluation, Flow, Flows, Keeping, Use, carrier_name};
pub use inspection::{Finiteness, Gaps, Holder, Inspection, Piling, Roles};
pub use param::{Lever, Param};
pub use program::{Buffer, Program, Rematerialization};
pub use reading::{Measure, Metric, PoolTable, Progress, Quantity, Reading};
pub use shape::{Dtype, Shape};
pub use sign::{Activity, Sign};
pub use site::{Doubt, Opening, Origin, ProjectFile, Route, Site, Stored};
pub use span::{Located, Span, range_in, starts_word};
pub use suggestion::{Direction, Suggestion};
pub use told::{Tried, Work};
pub use trace::{Death, Frame, Language, Trace};
pub use value::Value;
#[cfg(feature = "project")]
pub use {flow::Carrier, site::CellString, site::Notebook};

/// Everything that was read from the parts of one job.
#[derive(Debug, Default)]
pub struct Facts {
    pub events: Vec<Event>,
    pub traces: Vec<Trace>,
    pub deaths: Vec<Death>,
    pub inspections: Vec<Inspection>,
    pub programs: Vec<Program>,
    /// The functions or a graph's nodes that were refused memory.
    pub executables: Vec<Located<String>>,
    pub buffers: Vec<Buffer>,
    pub rematerializations: Vec<Rematerialization>,
    pub measures: Vec<Measure>,
    pub tables: Vec<PoolTable>,
    pub readings: Vec<Reading>,
    pub progress: Vec<Progress>,
    pub claims: Vec<Claim>,
    /// Values that a second file repeats, and that must agree with the first.
    pub copies: Vec<(Param, Claim)>,
    /// The options that take only these words.
    pub choices: Vec<(String, Vec<String>)>,
    /// The project's files that were read.
    pub files: Vec<ProjectFile>,
    pub openings: Vec<Opening>,
    pub flows: Flows,
    pub keepings: Vec<Keeping>,
    pub evaluation: Option<Evaluation>,
    /// A limit kept some of the project from being read.
    pub is_project_cut_short: bool,
    /// The name of each variable that the job was started with, where oomdoc saw it start.
    pub variable_names: Option<Vec<String>>,
    /// Those of them that are numbers or switches, which cannot be secrets.
    pub plain_variables: Vec<(String, String)>,
    pub commands: Vec<Command>,
    pub devices: Vec<Device>,
    /// Package names, lower-cased, with their versions.
    pub versions: Vec<(String, String)>,
    pub signs: Vec<Located<Sign>>,
    pub suggestions: Vec<Suggestion>,
    pub banners: Vec<Located<Activity>>,
    /// The catalog's markers that were seen, and where.
    pub markers: Vec<Located<String>>,
    /// The heading of each failed test's section, with its name.
    pub tests: Vec<Located<String>>,
    /// The last line of each log that has one.
    pub ends: Vec<Span>,
    /// The tone of each log's last lines, tracebacks aside.
    pub last_lines: Vec<Located<Tone>>,
    /// The ids of the programs that the user names.
    pub named_programs: Vec<String>,
    /// A command of a planned job's launcher that starts it again, with other settings.
    pub other_launch: Option<String>,
    /// Those that stand in where a planned job names none.
    pub assumed_programs: Vec<String>,
    pub named_model: Option<String>,
    pub tried: Vec<Tried>,
    /// The lines of failures that were not the job's own: one trial's, or a helper's.
    pub outlived: Vec<std::ops::RangeInclusive<Span>>,
}

impl Facts {
    pub fn add_sign(&mut self, sign: Sign, span: Span) {
        self.signs.push(Located::new(sign, span));
    }

    pub fn add_measure(&mut self, quantity: Quantity, value: u64, span: Span) {
        self.measures.push(Measure { quantity, value, span });
    }

    pub fn add_size(&mut self, quantity: Quantity, size: Option<Located<Bytes>>) {
        if let Some(size) = size {
            self.add_measure(quantity, size.value.0, size.span);
        }
    }

    /// Where this sign was first seen.
    pub fn sign(&self, wanted: Sign) -> Option<Span> {
        self.signs.iter().find(|sign| sign.value == wanted).map(|sign| sign.span)
    }

    /// Puts each list in the order of the log; parsers run one after another and append out of order.
    pub fn sort(&mut self) {
        self.events.sort_by_key(|event| event.span);
        self.traces.sort_by_key(|trace| trace.span);
        self.deaths.sort_by_key(|death| death.span);
        self.programs.sort_by_key(|program| program.span);
        self.buffers.sort_by_key(|buffer| buffer.span);
        self.measures.sort_by_key(|measure| measure.span);
        self.readings.sort_by_key(|reading| reading.span);
        self.progress.sort_by_key(|progress| progress.span);
        self.claims.sort_by_key(|claim| claim.span);
        self.signs.sort_by_key(|sign| sign.span);
        self.banners.sort_by_key(|banner| banner.span);
        self.markers.sort_by_key(|seen| seen.span);
    }
}
