//! The line that ends a Python traceback.

use crate::clean::{Document, Line};
use crate::facts::Death;

/// Exceptions that only pass on a failure elsewhere.
const ECHO_CLASSES: [&str; 14] = [
    "TerminatedWorkerError",
    "BrokenProcessPool",
    "ChildFailedError",
    "CalledProcessError",
    "ProcessExitedException",
    "ProcessRaisedException",
    "SignalException",
    "DistBackendError",
    "DistNetworkError",
    "BrokenPipeError",
    "ConnectionResetError",
    "EOFError",
    "EngineDeadError",
    "CellExecutionError",
];
const ECHO_WORDS: [&str; 7] = [
    "Connection closed by peer",
    "Connection reset by peer",
    "Watchdog caught",
    "communicator was aborted",
    "See root cause above",
    "exited unexpectedly",
    "Engine process failed to start",
];
/// How classes end that are raised with no message. Any other word alone may be a name that was cut short.
const BARE_ENDINGS: [&str; 9] =
    ["Iteration", "Exit", "Empty", "Full", "Timeout", "Abort", "NotFound", "Exceeded", "Pruned"];
const START_CLASSES: [&str; 4] = ["SyntaxError", "IndentationError", "ModuleNotFoundError", "ImportError"];

/// Reads `text`, a slice of `line`, as `package.SomeError: message`. After frames, any class name will do.
pub fn read(document: &Document, line: Line<'_>, text: &str, is_after_frames: bool) -> Option<Death> {
    let end =
        text.find(|letter: char| !letter.is_ascii_alphanumeric() && !matches!(letter, '.' | '_')).unwrap_or(text.len());
    let (path, rest) = text.split_at(end);
    let class = path.rsplit('.').next()?;
    let is_named_so =
        ["Error", "Exception", "Interrupt"].iter().any(|ending| class.ends_with(ending)) && class != "Error";
    let is_class = if is_named_so {
        rest.is_empty() || rest.starts_with([':', '(']) || rest.starts_with(" (see above")
    } else {
        // `Warning: text` and `Note: text` are not classes; those have a package or a second capital.
        let is_compound = path != class || class.chars().filter(char::is_ascii_uppercase).count() > 1;
        let is_mixed_case = class.starts_with(char::is_uppercase) && class.contains(char::is_lowercase);
        let is_bare = rest.is_empty() && BARE_ENDINGS.iter().any(|ending| class.ends_with(ending));
        let is_whole = rest.starts_with(':') || is_bare;
        is_after_frames && is_compound && is_mixed_case && !class.ends_with("Warning") && is_whole
    };
    // With no frames above it, `ValidationError: 0.12` is a score.
    let is_a_score =
        !is_after_frames && rest.contains('.') && rest.trim_start_matches([':', ' ']).parse::<f64>().is_ok();
    (is_class && !is_a_score).then(|| Death {
        span: document.span(line.range_of(path)),
        is_echo: ECHO_CLASSES.contains(&class) || ECHO_WORDS.iter().any(|words| rest.contains(words)),
        is_at_start: START_CLASSES.contains(&class),
    })
}
