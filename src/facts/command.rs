use super::span::Span;

/// The command that started the job.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Command {
    /// Variables assigned in front of it.
    pub env: Vec<(String, String)>,
    pub argv: Vec<String>,
    pub shell: Shell,
    /// `None` when it is known from outside the log.
    pub span: Option<Span>,
    /// It holds an expansion or was cut short, so a copy would not do the same.
    pub is_inexact: bool,
}

/// The last part of a path from any system.
pub fn file_name(path: &str) -> &str {
    &path[path.bytes().rposition(|byte| byte == b'/' || byte == b'\\').map_or(0, |at| at + 1)..]
}

pub fn is_flag(word: &str) -> bool {
    word.starts_with('-') && word.trim_start_matches('-').starts_with(char::is_alphabetic)
}

impl Command {
    pub fn is_interpreter(word: &str) -> bool {
        // On macOS, a framework's build calls its process `Python`.
        ["python", "Python", "julia"].iter().any(|name| file_name(word).starts_with(name))
    }

    pub fn is_script(word: &str) -> bool {
        word.ends_with(".py") || word.ends_with(".jl")
    }

    /// Whether it gives an interpreter a program as text, as `python -c` and `julia -e` do.
    pub fn holds_code(&self) -> bool {
        let is_interpreter = |word: &str| Self::is_interpreter(word) || word.ends_with("sh");
        let takes_code = |option: &String| match option.strip_prefix('-') {
            Some(long) if long.starts_with('-') => long.starts_with("-eval") || long.starts_with("-print"),
            Some(letters) => !letters.starts_with(['m', 'W', 'X']) && letters.contains(['c', 'e', 'E']),
            None => false,
        };
        // An interpreter's own options end at its script or module.
        self.argv.iter().enumerate().filter(|(_, word)| is_interpreter(word)).any(|(at, _)| {
            let is_own = |word: &&String| !Self::is_script(word) && !word.ends_with(".sh") && *word != "-m";
            self.argv[at + 1..].iter().take(16).take_while(is_own).any(takes_code)
        })
    }

    /// Whether these words stand together in it. A program's name counts without its folders, a module's without
    /// its submodules.
    pub fn holds(&self, words: &str) -> bool {
        // Every command of the catalog is tried, and next to none gets past this.
        let first = file_name(&words[..words.bytes().position(|byte| byte == b' ').unwrap_or(words.len())]);
        if !self.argv.iter().any(|word| word.contains(first)) {
            return false;
        }
        let wanted: Vec<_> = words.split(' ').collect();
        let is_same = |(word, wanted): (&String, &&str)| {
            let word = word.replace('\\', "/");
            let ends_path =
                word.strip_suffix(wanted).is_some_and(|folders| folders.is_empty() || folders.ends_with('/'));
            ends_path
                || word.strip_prefix(wanted).is_some_and(|rest| rest.starts_with(['.', '=']) && !Self::is_script(&word))
        };
        self.argv.windows(wanted.len()).any(|run| run.iter().zip(&wanted).all(is_same))
    }

    /// Whether it only starts a Makefile or a shell script, which holds the job's own command.
    pub fn is_wrapper(&self) -> bool {
        let is_a_tool = |word: &String| ["make", "sbatch"].contains(&file_name(word));
        (self.argv.iter().any(is_a_tool) || self.launchers().next().is_some()) && self.script().is_none()
    }

    /// The variables of `sbatch --export=ALL,NAME=VALUE`.
    #[cfg(feature = "project")]
    pub fn exported(&self) -> impl Iterator<Item = (String, String)> {
        let lists = self
            .argv
            .iter()
            .zip(self.argv.iter().skip(1))
            .filter_map(|(before, word)| word.strip_prefix("--export=").or((before == "--export").then_some(word)));
        let pairs = lists.flat_map(|list| list.split(',')).filter_map(|item| item.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned()))
    }

    /// The shell scripts that it names: by their endings, or by the shell that it gives them to.
    pub fn launchers(&self) -> impl Iterator<Item = &str> {
        let before = std::iter::once("").chain(self.argv.iter().map(|word| file_name(word)));
        let is_it = |(before, word): &(&str, &String)| {
            Self::is_launcher(word) || (["bash", "sh", "zsh", "sbatch"].contains(before) && !word.starts_with('-'))
        };
        before.zip(&self.argv).filter(is_it).map(|(_, word)| word.as_str())
    }

    /// Whether it is an interpreter at work on a script or a module.
    #[cfg(feature = "cli")]
    pub fn runs_a_script(&self) -> bool {
        let has_script = self.script().is_some() || self.argv.iter().any(|word| word == "-m");
        self.argv.first().is_some_and(|word| Self::is_interpreter(word)) && has_script && !self.holds_code()
    }

    /// Whether a word is a shell script or a batch script.
    pub fn is_launcher(word: &str) -> bool {
        const ENDINGS: [&str; 16] = [
            ".sh", ".bash", ".sbatch", ".slurm", ".slrm", ".sl", ".job", ".pbs", ".qsub", ".sub", ".lsf", ".bsub",
            ".batch", ".script", ".srun", ".sb",
        ];
        // `data.batch` is a setting.
        ENDINGS.iter().any(|ending| word.ends_with(ending)) && !word.starts_with('-') && !word.contains('=')
    }

    /// The file name of the script that it starts.
    pub fn script(&self) -> Option<&str> {
        let words: Vec<_> = self.argv.iter().map(String::as_str).collect();
        Some(words[Self::place_of_program(&words)?]).filter(|word| Self::is_script(word)).map(file_name)
    }

    /// The index of the script or the module. `python -m torch.distributed.run train.py` starts the script, and
    /// `python -m pkg c.py` the module.
    pub fn place_of_program(words: &[&str]) -> Option<usize> {
        const STARTERS: [&str; 8] =
            ["distributed", "launch", "pdb", "debugpy", "Profile", "coverage", "memray", "pytest"];
        let script = words.iter().position(|word| Self::is_script(word));
        let module = (2..words.len()).find(|at| matches!(words[at - 1], "-m" | "--module"));
        let starts_it = |at: usize| STARTERS.iter().any(|name| words[at].contains(name));
        module.filter(|at| script.is_none_or(|script| *at < script && !starts_it(*at))).or(script)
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
