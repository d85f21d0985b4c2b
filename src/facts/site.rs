use std::ops::Range;

/// A file of the job's project, as it was read.
#[derive(Debug, Clone)]
pub struct ProjectFile {
    /// Relative to the project, with forward slashes.
    pub path: String,
    pub text: String,
    /// False for text that is not a file of the project, such as a notebook's cells.
    pub is_writable: bool,
    /// It was saved after the log was.
    pub is_newer: bool,
}

impl ProjectFile {
    /// From 1.
    pub fn line_at(&self, offset: usize) -> u64 {
        memchr::memchr_iter(b'\n', &self.text.as_bytes()[..offset]).count() as u64 + 1
    }
}

/// The text that gives a setting its value, without its quotes.
#[derive(Debug, Clone, PartialEq)]
pub struct Site {
    /// An index into the files that were read.
    pub file: usize,
    pub range: Range<usize>,
}

/// How a value can be changed for one run, with no file edited.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Route {
    #[default]
    None,
    /// The script takes this flag, or this override.
    Argument(String),
    /// The script, or what launches it, reads this variable.
    Variable(String),
    /// `make NAME=VALUE`.
    Make(String),
}

/// What the project says of a setting.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    pub site: Option<Site>,
    pub route: Route,
    /// It is from the record that the run itself left, which later edits do not reach.
    pub is_recorded: bool,
    /// It is in a config that was handed on whole, and no code was seen to read it.
    pub is_passed: bool,
    pub doubt: Option<Doubt>,
}

/// Why a line may not be the one that gave this run its value. Where there are several reasons, the greatest counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// Its file was saved after the log was.
    Changed,
    /// Nothing shows that this launcher, or this config, is the run's.
    Untied,
    /// No code was seen to read it.
    Unread,
    /// It is a default, and a variable may have been set.
    Environment,
    /// It is a default, and the command is not known whole.
    Command,
    /// What the value is for is a guess.
    Role,
    /// Another line sets the same thing, on a path that may have been taken.
    Branch,
    /// Code that is not followed may have replaced it.
    Overwritten,
}

impl Doubt {
    /// Whether it is enough that the log shows the very value that the line holds.
    pub fn is_settled_by_the_value(self) -> bool {
        self <= Self::Unread
    }
}

/// A place where a setting that is absent can be added.
#[derive(Debug, Clone)]
pub struct Opening {
    /// The dotted name of the function that takes a keyword there; `None` for the end of the job's command.
    pub call: Option<String>,
    /// The keywords or options that it has already.
    pub keywords: Vec<String>,
    /// Empty, just after the last argument.
    pub site: Site,
    /// What goes between that argument and the new one.
    pub separator: String,
    pub doubt: Option<Doubt>,
}
