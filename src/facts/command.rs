use super::span::Span;

/// The command that started the job.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Command {
    /// Variables assigned in front of it.
    pub env: Vec<(String, String)>,
    pub argv: Vec<String>,
    pub shell: Shell,
    /// `None` when oomdoc itself ran it.
    pub span: Option<Span>,
    /// It holds an expansion or was cut short, so a copy would not do the same.
    pub is_inexact: bool,
}

impl Command {
    pub fn is_script(word: &str) -> bool {
        word.ends_with(".py") || word.ends_with(".jl")
    }

    /// The file name of the first script that it names.
    pub fn script(&self) -> Option<&str> {
        self.argv.iter().find(|word| Self::is_script(word))?.rsplit(['/', '\\']).next()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Shell {
    #[default]
    Posix,
    Cmd,
    Power,
    /// A notebook, where `%env` sets a variable.
    Notebook,
}
