use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cause::Cause;
use crate::catalog::Separator;
use crate::facts::Route;

/// One thing to try.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Fix {
    /// The condition under which it is the fix, where the finding has a question. Such a fix is never made unasked.
    #[serde(default)]
    pub when: Option<String>,
    /// The cause that it is for.
    #[serde(default)]
    pub cause: Option<Cause>,
    /// What to do, in a few words.
    pub summary: String,
    /// At most three, to be made together; none if the fix is an action.
    pub changes: Vec<Change>,
    /// The line to paste; for several keys of a YAML file, or for several places, one line each.
    pub apply: String,
    /// Where the values come from.
    pub basis: Basis,
    /// What it does to the job's results.
    pub effect: Effect,
    /// How the value was reached, in one line.
    #[serde(default)]
    pub arithmetic: Option<String>,
    /// The job's whole command with the changes made, where the log shows that command.
    #[serde(default)]
    pub command: Option<String>,
    /// Conditions and follow-up steps.
    #[serde(default)]
    pub notes: Vec<String>,
    /// The job's peak after it, where there is a budget.
    #[serde(default)]
    pub expected_bytes: Option<u64>,
    /// The whole fix as a unified diff of the project's files.
    #[serde(default)]
    pub patch: Option<String>,
    #[serde(skip)]
    pub(crate) rewrites: Vec<Rewrite>,
    /// It is for a person to decide: it never comes first, and is never made for them.
    #[serde(skip)]
    pub(crate) can_hurt: bool,
}

/// One file of a project, before and after a fix.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rewrite {
    pub path: String,
    pub old: String,
    pub new: String,
}

/// A line of one of the project's files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Site {
    /// Relative to the project, with forward slashes.
    pub path: String,
    /// A line of the file as it is stored, from 1; in a notebook, a line of its JSON.
    pub line: u64,
    /// In a notebook, the cell, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cell: Option<u64>,
}

impl Fix {
    const WITHHELD: &str = "No patch: ";

    /// Whether `--apply` and `--retry` may make it.
    #[cfg(feature = "cli")]
    pub(crate) fn may_be_made(&self) -> bool {
        !self.can_hurt && self.when.is_none()
    }

    pub(crate) fn withhold(&mut self, reason: &str) {
        (self.patch, self.rewrites) = (None, Vec::new());
        self.notes.retain(|note| !note.starts_with(Self::WITHHELD));
        self.notes.push(Self::withholding_note(reason));
    }

    pub(crate) fn withholding_note(reason: &str) -> String {
        format!("{}{reason}.", Self::WITHHELD)
    }

    /// Why it has no patch, though the line to edit is known.
    pub(crate) fn why_withheld(&self) -> Option<&str> {
        self.notes.iter().find_map(|note| note.strip_prefix(Self::WITHHELD)?.strip_suffix('.'))
    }

    /// A fix that changes no parameter.
    pub(crate) fn action(summary: String, apply: String, effect: Effect) -> Self {
        let (changes, notes) = Default::default();
        Self {
            when: None,
            cause: None,
            summary,
            changes,
            apply,
            basis: Basis::Default,
            effect,
            arithmetic: None,
            command: None,
            notes,
            expected_bytes: None,
            patch: None,
            rewrites: Vec::new(),
            can_hurt: false,
        }
    }
}

/// A new value for one parameter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    /// The name, as the user's framework spells it.
    pub parameter: String,
    /// Where it is set.
    pub kind: ChangeKind,
    /// The value that the job ran with, where it is known.
    pub current: Option<Scalar>,
    /// How `current` is known.
    pub current_source: Option<CurrentSource>,
    /// The value to set; absent where only a ratio is known, or where the change is a line of code.
    pub proposed: Option<Scalar>,
    /// What to multiply the current value by, where only that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub factor: Option<f64>,
    /// The place to edit, where the project shows it.
    #[serde(default)]
    pub site: Option<Site>,
    #[serde(skip)]
    pub(crate) typing: Typing,
}

/// How a change goes into a command.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Typing {
    pub route: Route,
    pub separator: Option<Separator>,
    /// It is turned off by being taken out.
    pub is_bare: bool,
    /// The options that may not stand beside it.
    pub takes_out: Vec<String>,
}

/// A parameter's value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Scalar {
    /// True or false.
    Bool(bool),
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Float(f64),
    /// Anything else.
    Text(String),
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(float) => write!(f, "{float:?}"),
            Self::Text(text) => f.write_str(text),
        }
    }
}

/// Where a parameter is set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// `--name value` on the command line.
    Flag,
    /// `name=value` on the command line, as Hydra takes it.
    Override,
    /// An environment variable.
    Env,
    /// A key in a config file.
    Config,
    /// A keyword argument in the job's code.
    Keyword,
    /// Any other change to the job's code.
    Code,
}

/// How a parameter's current value is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CurrentSource {
    /// The log prints it, or a shape in the log shows it.
    Log,
    /// The user gave it.
    User,
    /// It is the framework's default, and so only assumed.
    Default,
    /// The job's own files, or the record of its run, give it.
    Project,
}

/// Where a fix's values come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Basis {
    /// The log's figures.
    Computed,
    /// A rule of thumb.
    Estimated,
    /// A known good value.
    Default,
}

/// What a fix does to a job's results, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Effect {
    /// The same results.
    None,
    /// The same results, later.
    Slower,
    /// Rounding differs.
    Numerics,
    /// It is another experiment.
    Experiment,
}
