/// What one of a log's last lines says of the job, going by its form.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    /// It says that the program stops: "fatal", "aborting", "giving up".
    Fatal,
    /// It is marked as an error, by a logger's level or a label.
    Error,
    /// It only has a word of failure in it.
    Complaint,
    /// A step, a file written, or new work begun. A dying job can still print one.
    Work,
    /// A score or a count that is no step's.
    Result,
    /// "Job finished", which a wrapper prints however the job did.
    Farewell,
    /// A bare "Done", which a script also prints after a command that failed.
    Done,
    /// The job's work as a whole is complete, or its status is 0.
    Completed,
    Plain,
}

impl Tone {
    pub fn shows_life(self) -> bool {
        matches!(self, Self::Work | Self::Result | Self::Done | Self::Completed)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fatal | Self::Error | Self::Complaint)
    }
}
