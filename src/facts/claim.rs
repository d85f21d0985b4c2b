use super::param::Lever;
use super::site::{Doubt, Origin, Route, Site};
use super::span::Span;
use super::value::Value;

/// One statement of a value: from the log, the command, the probe, a file or the user.
#[derive(Debug, Clone)]
pub struct Claim {
    /// As it is spelled, with its dashes or its dotted path.
    pub name: String,
    /// The name that the job takes it by, in the form that [`normalise_name`] gives.
    pub key: String,
    pub value: Value,
    pub authority: Authority,
    /// What it is for, where the call that takes it shows that. Otherwise only its name tells.
    pub role: Option<Lever>,
    /// The call that it is a keyword of.
    pub owner: Option<String>,
    pub style: Style,
    /// It is a flag that is on by being there, and can only be turned off by taking it out.
    pub is_bare: bool,
    pub span: Option<Span>,
    /// Its line in a config file, with `{value}` for the value.
    pub form: Option<String>,
    /// Present if it was read from a file of the job's, and not from the log.
    pub origin: Option<Origin>,
}

/// How surely a value is the one that the job ran with, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authority {
    /// It is in a config that was handed on whole, and no code was seen to read it.
    Guess,
    /// The job's files lead to it, as they are now.
    Source,
    /// The run left a record of it, which later edits do not reach.
    RunRecord,
    Printed,
    /// It is in a command that the log shows.
    Command,
    Probe,
    /// It is in the command or the variables of the job's own process, or in `--command`.
    Process,
    /// `--set` or `--context`.
    User,
}

impl Claim {
    /// One that a log prints.
    pub fn new(name: &str, value: Value, style: Style, span: Option<Span>) -> Self {
        Self {
            name: name.to_owned(),
            key: normalise_name(name),
            value,
            authority: Authority::Printed,
            role: None,
            owner: None,
            style,
            is_bare: false,
            span,
            form: None,
            origin: None,
        }
    }

    pub fn with_authority(self, authority: Authority) -> Self {
        Self { authority, ..self }
    }

    /// The last part of a dotted key.
    pub fn leaf(&self) -> &str {
        self.key.rsplit('.').next().unwrap_or_default()
    }

    /// Whether it is known from outside the log and the job's files.
    pub fn is_given(&self) -> bool {
        self.authority >= Authority::Process
    }

    /// Whether it is from a file that can still be edited.
    pub fn is_in_source(&self) -> bool {
        self.origin.is_some() && self.authority != Authority::RunRecord
    }

    /// Whether `false` is said by leaving the flag out. argparse prints a switch as it does any value.
    pub fn is_off_by_absence(&self) -> bool {
        self.is_bare || self.style == Style::Parsed
    }

    pub fn site(&self) -> Option<&Site> {
        self.origin.as_ref()?.site.as_ref()
    }

    pub fn route(&self) -> &Route {
        self.origin.as_ref().map_or(&Route::None, |origin| &origin.route)
    }

    pub fn doubt(&self) -> Option<Doubt> {
        self.origin.as_ref()?.doubt
    }
}

/// How a setting was written, which tells how to write a new value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// `--name value` in a command.
    Flag,
    /// `name=value` in a command.
    Override,
    /// `name=value` in a list that one option takes.
    Item,
    Env,
    /// A field of argparse's `Namespace`, so very likely a flag.
    Parsed,
    Keyword,
    Config,
    /// A phrase such as `Batch size: 8`: a value, but no spelling.
    Phrase,
}

impl Style {
    /// How little it tells of the way to write a new value.
    pub fn doubt(self) -> u8 {
        match self {
            Self::Flag => 0,
            Self::Override | Self::Item => 1,
            Self::Env => 2,
            Self::Parsed => 3,
            Self::Keyword => 4,
            Self::Config => 5,
            Self::Phrase => 6,
        }
    }
}

/// Whether a name can go into a line to paste as it is: no shell or language gives its characters a meaning.
pub fn is_plain_name(name: &str) -> bool {
    let name = name.trim_start_matches(['-', '+']);
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'/'))
}

/// Makes `--batch-size`, `Batch size` and `BATCH_SIZE` one name.
pub fn normalise_name(name: &str) -> String {
    let plain = |letter: char| if matches!(letter, '-' | ' ') { '_' } else { letter.to_ascii_lowercase() };
    let mut key = String::with_capacity(name.len());
    name.trim_start_matches(['-', '+']).chars().for_each(|letter| key.push(plain(letter)));
    key
}
