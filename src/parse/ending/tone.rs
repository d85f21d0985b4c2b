//! The tone of one line. It goes by everyday words and where they stand, and knows no program's messages.

use crate::clean::{Level, Line};
use crate::facts::Tone;

const MAX_WORDS: usize = 80;

const STOPPING: &[&str] = &["fatal", "panic", "abort", "aborted", "aborting", "halted", "crashed"];
const STOPPING_PHRASES: [&str; 4] = ["giving up", "cannot continue", "exiting now", "exiting because"];
const FAILING: &[&str] = &[
    "error",
    "errored",
    "exception",
    "traceback",
    "failed",
    "failure",
    "failing",
    "cannot",
    "can't",
    "couldn't",
    "unable",
    "denied",
    "refused",
    "forbidden",
    "unauthorized",
    "invalid",
    "illegal",
    "corrupt",
    "corrupted",
    "corruption",
    "unreachable",
    "unexpected",
    "unrecognized",
    "unsupported",
    "exceeded",
    "killed",
    "terminated",
    "cancelled",
    "canceled",
    "evicted",
    "preempted",
    "died",
    "dead",
    "timeout",
    "smashing",
    "segfault",
    "violation",
    "sigkill",
    "sigsegv",
    "sigabrt",
    "sigterm",
    "sigbus",
];
const FAILING_PHRASES: [&str; 14] = [
    "could not",
    "broken pipe",
    "connection reset",
    "connection lost",
    "not found",
    "no such",
    "does not exist",
    "doesn't exist",
    "no space",
    "timed out",
    "not permitted",
    "non zero",
    "stack trace",
    "must be",
];
/// With one of these, the line itself says that the job goes on.
const FORGIVING: &[&str] = &[
    "warning",
    "warn",
    "warnings",
    "ignored",
    "ignoring",
    "skipping",
    "skipped",
    "retrying",
    "continued",
    "continuing",
    "falling",
    "fallback",
    "optional",
    "harmless",
    "recovered",
    "retried",
    "restarting",
];
const GOING_ON: [&str; 4] = ["went on", "going on", "moving on", "carrying on"];
const DENIALS: &[&str] = &["0", "no", "zero", "without", "non"];
/// Before "error", these name a score.
const SCORES: &[&str] = &[
    "absolute",
    "squared",
    "square",
    "relative",
    "mean",
    "standard",
    "test",
    "train",
    "training",
    "validation",
    "val",
    "word",
    "character",
];
/// A model's sample, and a person's remark, have these. A program's message does not.
const PRONOUNS: &[&str] = &["i", "me", "my", "our", "he", "she", "him", "his", "her", "they", "thy", "thou"];

const ENDING: &[&str] = &[
    "complete",
    "completed",
    "finished",
    "done",
    "succeeded",
    "successful",
    "successfully",
    "success",
    "passed",
    "ok",
];
const SUCCEEDING: &[&str] = &["succeeded", "successful", "successfully", "success"];
const WHOLE_WORK: &[&str] = &[
    "training",
    "evaluation",
    "eval",
    "inference",
    "testing",
    "prediction",
    "tuning",
    "fitting",
    "optimization",
    "experiment",
    "experiments",
    "sweep",
    "search",
    "pipeline",
    "workflow",
    "benchmark",
    "simulation",
    "generation",
    "all",
    "everything",
];
/// A wrapper says that these have finished, however they did.
const WRAPPED: &[&str] = &["job", "run", "script", "process", "task", "build", "status", "state", "program"];
const PARTS: &[&str] = &["epoch", "step", "iter", "iteration", "batch", "trial", "fold", "shard", "stage", "episode"];
const CHORES: &[&str] = &[
    "cleanup",
    "cleaning",
    "cleaned",
    "removed",
    "synced",
    "installed",
    "loaded",
    "loading",
    "download",
    "downloaded",
    "init",
    "setup",
];
const WORKING: &[&str] = &[
    "saved",
    "wrote",
    "written",
    "writing",
    "best",
    "loading",
    "downloading",
    "starting",
    "running",
    "initializing",
    "using",
    "training",
    "evaluating",
    "processing",
    "resuming",
];
const COSTS: &[&str] = &[
    "time",
    "elapsed",
    "real",
    "user",
    "sys",
    "cpu",
    "memory",
    "mem",
    "wall",
    "walltime",
    "efficiency",
    "duration",
    "runtime",
    "took",
    "version",
];

pub fn of(line: Line<'_>, is_progress: bool) -> Tone {
    let text = &line.text[..line.text.floor_char_boundary(1000)];
    let words = Words::of(text);
    let is_speech = words.has(PRONOUNS) || text.ends_with(';') || (words.0.len() > 20 && !text.contains(": "));
    let is_an_echoed_command = text.starts_with("+ ");
    if line.level == Some(Level::Warning) || is_speech || is_an_echoed_command || words.has_phrase("abort complete") {
        return Tone::Plain;
    }
    let is_marked = line.level == Some(Level::Error) || is_labelled(text, &words);
    let is_stopping = words.reports(STOPPING)
        || text.contains("CRITICAL")
        || STOPPING_PHRASES.iter().any(|phrase| words.has_phrase(phrase));
    let is_complaining = words.reports(FAILING)
        || FAILING_PHRASES.iter().any(|phrase| words.has_phrase(phrase))
        || words.status().is_some_and(|status| status != "0");
    match (is_marked, is_stopping, is_complaining) {
        (false, ..) if is_progress && !is_stopping => Tone::Work,
        (false, false, false) => of_a_calm_line(text, &words),
        _ if words.forgives() => Tone::Plain,
        (false, ..) if is_a_count(text, &words) => Tone::Result,
        (false, false, true) if is_a_row(text) => Tone::Plain,
        (_, true, _) => Tone::Fatal,
        (true, ..) => Tone::Error,
        (false, false, true) => Tone::Complaint,
    }
}

fn is_a_row(text: &str) -> bool {
    text.split("  ").filter(|cell| !cell.trim().is_empty()).count() >= 4
}

/// `Failed samples: 3`
fn is_a_count(text: &str, words: &Words) -> bool {
    let figure = text.split_once(':').map_or("", |(_, figure)| figure.trim());
    figure.parse::<u64>().is_ok() && !words.has(&["code", "status", "errno", "signal", "with"])
}

/// `error: …`, `tool: Error …`, `SomeException: …`, or a shell's `run.sh: line 3: …`.
fn is_labelled(text: &str, words: &Words) -> bool {
    let mut parts = text.trim_start().split(": ");
    let (first, second) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let is_shells = second.strip_prefix("line ").is_some_and(|number| number.parse::<u32>().is_ok());
    let is_class = !first.contains(' ')
        && first.len() > "Failure".len()
        && ["Error", "Exception", "NotFound", "Failure", "Failed"].iter().any(|ending| first.ends_with(ending));
    let opens_with_error = |part: &str| Words::of(part).0.first().is_some_and(|word| word == "error");
    is_shells
        || (is_class && !second.is_empty() && second.parse::<f64>().is_err())
        || (words.reports(&["error"]) && (opens_with_error(first) || opens_with_error(second)))
}

fn of_a_calm_line(text: &str, words: &Words) -> Tone {
    let is_of_a_part = words.0.windows(2).any(|pair| is_in(PARTS, &pair[0]) && pair[1].starts_with(char::is_numeric));
    let has_ended = words.has(ENDING) && !is_of_a_part && !words.has(CHORES);
    let has_succeeded = words.has(SUCCEEDING) && (words.has(WRAPPED) || words.0.len() <= 2);
    let is_a_version = |word: &str| word.matches('.').count() > 1 && word.starts_with(char::is_numeric);
    let has_score = !words.has(COSTS)
        && words.0.iter().any(|word| is_a_score(word))
        && !words.0.iter().any(|word| is_a_version(word));
    let is_bare = match &words.0[..] {
        [only] => is_in(ENDING, only),
        [first, second, ..] => is_in(ENDING, first) && second == "in",
        [] => false,
    };
    let is_working = text.contains("%|") || words.0.iter().take(3).any(|word| is_in(WORKING, word));
    match has_ended {
        _ if words.status() == Some("0") => Tone::Completed,
        true if words.has(WHOLE_WORK) || has_succeeded => Tone::Completed,
        true if is_bare => Tone::Done,
        true if words.has(WRAPPED) => Tone::Farewell,
        _ if has_score && !text.contains("%|") => Tone::Result,
        _ if is_working || (words.has(ENDING) && !words.has(CHORES) && !words.has(&["log"])) => Tone::Work,
        _ => Tone::Plain,
    }
}

fn is_in(list: &[&str], word: &str) -> bool {
    list.contains(&word)
}

fn is_a_score(word: &str) -> bool {
    word.contains('.') && word.trim_end_matches('%').parse::<f64>().is_ok()
}

/// In lower case. A path or a name such as `failed_cases.csv` stays one word, and so means nothing.
/// They are kept apart, and joined with spaces.
pub struct Words(pub Vec<String>, String);

impl Words {
    pub fn of(text: &str) -> Self {
        let is_in_word =
            |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '.' | '/' | '\\' | '\'' | '%' | '@');
        let mut words = Vec::with_capacity(text.len().min(4 * MAX_WORDS) / 4);
        for word in text.split(|letter| !is_in_word(letter)).filter(|word| !word.is_empty()) {
            let word = word.trim_matches(['.', '\'']);
            // A constant such as `MPI_ABORT` is said, where `abort_on_error` is only named.
            let is_constant =
                word.contains('_') && !word.contains(char::is_lowercase) && !text.contains(&format!("{word}="));
            let parts = word.split(|letter| letter == '_' && is_constant).filter(|part| !part.is_empty());
            words.extend(parts.map(str::to_lowercase));
            if words.len() >= MAX_WORDS {
                break;
            }
        }
        let joined = words.join(" ");
        Self(words, joined)
    }

    fn has(&self, list: &[&str]) -> bool {
        self.0.iter().any(|word| is_in(list, word))
    }

    fn has_phrase(&self, phrase: &str) -> bool {
        self.1.contains(phrase)
    }

    fn forgives(&self) -> bool {
        self.has(FORGIVING) || GOING_ON.iter().any(|phrase| self.has_phrase(phrase))
    }

    pub fn reports_a_failure(&self) -> bool {
        self.reports(FAILING) || self.reports(STOPPING)
    }

    /// Whether one of the words is there, and is not denied, counted or the name of a figure.
    fn reports(&self, list: &[&str]) -> bool {
        let word = |at: Option<usize>| at.and_then(|at| self.0.get(at)).map_or("", String::as_str);
        (0..self.0.len()).filter(|at| is_in(list, &self.0[*at])).any(|at| {
            let (before, own, after) = (word(at.checked_sub(1)), word(Some(at)), word(Some(at + 1)));
            let is_a_figure = is_a_score(after) || is_in(&["0", "rate", "null", "nil", "none", "false", "true"], after);
            let is_scored = own == "error" && is_in(SCORES, before) && self.0.iter().any(|word| is_a_score(word));
            let is_a_setting = own == "timeout" && after.starts_with(char::is_numeric);
            // "10 succeeded, 2 failed" is the account of a job that lived to give it.
            let is_tallied = self.has(&["succeeded", "passed", "ok"])
                && [before, after].iter().any(|own| own.parse::<u32>().is_ok());
            !is_in(DENIALS, before) && !is_a_figure && !is_scored && !is_a_setting && !is_tallied
        })
    }

    /// The number after `exit code` and its like.
    fn status(&self) -> Option<&str> {
        let is_status = |words: &&[String]| {
            is_in(&["exit", "exited", "return", "with"], &words[0])
                && is_in(&["code", "status"], &words[1])
                && words[2].parse::<u32>().is_ok()
        };
        self.0.windows(3).find(is_status).map(|words| words[2].as_str())
    }
}
