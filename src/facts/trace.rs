use super::span::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Python,
    Julia,
}

/// A stack trace.
#[derive(Debug, Clone)]
pub struct Trace {
    pub language: Language,
    /// Where it starts.
    pub span: Span,
    /// Its last frame or, in Python, the exception after that.
    pub end: Span,
    /// Outermost first, whatever order the language prints.
    pub frames: Vec<Frame>,
    pub rank: Option<u32>,
    /// It ends in an exception line.
    pub raised: bool,
    /// It was raised while an earlier exception was being handled.
    pub chained: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Frame {
    pub span: Span,
    /// With forward slashes, on Windows too.
    pub file: String,
    pub line: Option<u64>,
    pub function: String,
    /// The line of source that was running, where the trace shows it.
    pub code: String,
}

impl Frame {
    pub fn file_name(&self) -> &str {
        super::file_name(&self.file)
    }

    /// Julia prints every other file's path in full.
    pub fn is_julia_base(&self) -> bool {
        self.file.ends_with(".jl") && !self.file.starts_with(['/', '~']) && !self.file.contains(":/")
    }

    /// The installed package that it belongs to.
    pub fn package(&self) -> Option<&str> {
        let installed = self.file.rsplit_once("-packages/").or_else(|| self.file.rsplit_once("/packages/"));
        let standard = || self.file.split_once("/stdlib/")?.1.split('/').nth(1);
        installed.and_then(|(_, below)| Some(below.split_once('/')?.0)).or_else(standard)
    }

    /// Whether this is the user's own code, and not an installed package or the language's.
    pub fn is_users(&self) -> bool {
        const INSTALLED: [&str; 13] = [
            "site-packages/",
            "dist-packages/",
            "/lib/python",
            "/Lib/",
            "/lib64/python",
            ".julia/",
            "/stdlib/",
            "/bin/",
            "/torch/",
            "/.cache/",
            "/transformers_modules/",
            "_compiled_cache/",
            "/torchinductor_",
        ];
        // A frozen program prints the standard library's files with no folder above them.
        const STANDARD: [&str; 6] =
            ["runpy.py", "threading.py", "contextlib.py", "subprocess.py", "functools.py", "pdb.py"];
        const STANDARD_FOLDERS: [&str; 4] = ["multiprocessing/", "concurrent/", "asyncio/", "importlib/"];
        let is_standard =
            STANDARD.contains(&self.file_name()) || STANDARD_FOLDERS.iter().any(|folder| self.file.starts_with(folder));
        let is_generated = self.file.starts_with('<') && !self.file.starts_with("<ipython");
        !(self.file.is_empty()
            || self.file.starts_with("torch/")
            || self.file.ends_with(".pyx")
            || self.is_julia_base()
            || is_generated
            || is_standard
            || INSTALLED.iter().any(|folder| self.file.contains(folder)))
    }
}

/// A line that tells of a process's end, for any reason: an exception, a signal, a scheduler's verdict.
#[derive(Debug, Clone)]
pub struct Death {
    pub span: Span,
    /// It only passes on another failure: a launcher's summary, a peer's time-out.
    pub is_echo: bool,
    /// The program could not start: a syntax error or a failed import.
    pub is_at_start: bool,
}
