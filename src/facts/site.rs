use std::ops::Range;

/// A file of the job's project, as it was read.
#[derive(Debug, Clone)]
pub struct ProjectFile {
    /// Relative to the project, with forward slashes.
    pub path: String,
    pub text: String,
    pub stored: Stored,
    /// It was saved after the log was.
    pub is_newer: bool,
}

/// How a file's text is kept on disk.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(not(feature = "project"), expect(dead_code, reason = "only a project's reader makes some"))]
pub enum Stored {
    Plain,
    /// In UTF-8, after a byte-order mark.
    Marked,
    /// In bytes that an edit as UTF-8 would spoil.
    OtherEncoding,
    /// The text is the code of a notebook's cells.
    Cells(Notebook),
    /// It is not a file of the project.
    Elsewhere,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Notebook {
    pub json: String,
    /// In order.
    pub strings: Vec<CellString>,
}

/// One JSON string of a cell's source.
#[derive(Debug, Clone, PartialEq)]
pub struct CellString {
    /// From 1.
    pub cell: u64,
    /// Where it starts in the cells' text, and just after its opening quote in the JSON.
    pub in_text: usize,
    pub in_json: usize,
}

impl ProjectFile {
    pub fn is_in_project(&self) -> bool {
        self.stored != Stored::Elsewhere
    }

    pub fn is_python(&self) -> bool {
        self.path.ends_with(".py") || self.path.ends_with(".ipynb")
    }

    /// A line of the file as it is stored, from 1.
    pub fn line_at(&self, offset: usize) -> u64 {
        let (text, offset) = match &self.stored {
            Stored::Cells(notebook) => (&notebook.json, notebook.offset_of(offset)),
            _ => (&self.text, offset),
        };
        memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() as u64 + 1
    }

    pub fn cell_at(&self, offset: usize) -> Option<u64> {
        let Stored::Cells(notebook) = &self.stored else { return None };
        Some(notebook.string_at(offset)?.cell)
    }
}

impl Notebook {
    pub fn string_at(&self, offset: usize) -> Option<&CellString> {
        self.strings[..self.strings.partition_point(|string| string.in_text <= offset)].last()
    }

    /// The place in the JSON of a place in the cells' text.
    pub fn offset_of(&self, offset: usize) -> usize {
        let Some(string) = self.string_at(offset) else { return 0 };
        let (mut in_text, mut in_json) = (string.in_text, string.in_json);
        while in_text < offset {
            let rest = &self.json[in_json..];
            let unit = rest.strip_prefix("\\u").and_then(|digits| u32::from_str_radix(digits.get(..4)?, 16).ok());
            let (read, written) = match (unit, rest.chars().next()) {
                // Two halves make one character of four bytes.
                (Some(unit), _) => (char::from_u32(unit).map_or(2, char::len_utf8), 6),
                (None, Some('\\')) => (1, 2),
                (None, Some('"') | None) => break,
                (None, Some(letter)) => (letter.len_utf8(), letter.len_utf8()),
            };
            in_text += read;
            in_json += written;
        }
        in_json
    }
}

/// The text that gives a setting its value, without its quotes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Site {
    /// An index into the files that were read.
    pub file: usize,
    pub range: Range<usize>,
}

impl Site {
    pub fn holds(&self, inner: &Self) -> bool {
        self.file == inner.file && self.range.start <= inner.range.start && inner.range.end <= self.range.end
    }
}

/// How a value can be changed for one run, with no file edited.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(not(feature = "project"), expect(dead_code, reason = "only a project's reader makes some"))]
pub enum Route {
    #[default]
    None,
    /// The script takes this flag, or this override.
    Argument(String),
    /// The script, or what launches it, reads this variable.
    Variable(String),
    /// `make NAME=VALUE`.
    Make(String),
    /// The launcher takes it as this argument, from 1.
    Positional(usize),
}

/// What the project says of a setting.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    pub site: Option<Site>,
    pub route: Route,
    /// Where a value that has another name is passed on under this one: a YAML alias, or a call's argument.
    pub handover: Option<Site>,
    pub doubt: Option<Doubt>,
}

/// Why a line may not be the one that gave this run its value. Where there are several reasons, the greatest counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "project"), expect(dead_code, reason = "only a project's reader makes some"))]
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
    /// Another branch gives another value, and nothing shows which was taken. The value is then unknown.
    Undecided,
}

impl Doubt {
    /// Whether it is enough that the log shows the very value that the line holds.
    pub fn is_settled_by_the_value(self) -> bool {
        self <= Self::Command || self == Self::Undecided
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
