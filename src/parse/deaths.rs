//! Ends of a job that come with no traceback: a signal, a status, an abort, or a scheduler's notice.

use super::Passage;
use super::dialect::{Action, Dialect, on};
use super::passage::Pattern;
use crate::facts::{Death, Facts};

pub const DIALECTS: &[Dialect] = &[
    on(
        &[
            "Fatal Python error",
            "terminate called after throwing",
            "panicked at",
            "OutOfResources: out of resource",
            "] Assertion `",
            "what():  ",
            "Check failed: ",
            "DUE TO TIME LIMIT",
            "DUE TO PREEMPTION",
            "DUE TO NODE FAILURE",
            "job killed: walltime",
            "TERM_RUNLIMIT",
            "low on resource: ephemeral-storage",
            "Batch job submission failed",
            "Unable to create step for job",
            "Pod was rejected: ",
            "can't open file",
            ": error: unrecognized arguments",
            ": error: the following arguments",
            ": error: argument ",
        ],
        Action::Death,
    ),
    on(
        &[
            "CANCELLED AT",
            "death signal, shutting down",
            "Watchdog caught collective",
            "Failed with result '",
            "finish... (failed",
        ],
        Action::Read(echo),
    ),
    // A shell's names for signals, and its "core dumped" as shells translate it.
    on(
        &[
            "egmentation fault",
            "llegal instruction",
            "loating point exception",
            "Abort trap",
            "Aborted",
            "Terminated",
            "core dumped)",
            "Speicherabzug geschrieben)",
            "Speicherzugriffsfehler",
            "Erreur de segmentation",
            "`core' generado)",
            "核心已转储",
            "段错误",
            "コアダンプ",
        ],
        Action::Read(signal_name),
    ),
    on(&["by signal ", "on signal ", "with signal "], Action::Read(signal_number)),
    on(
        &[
            "exit code",
            "exit status",
            "xited with",
            "exitcode",
            "return code",
            "Exit Code",
            "exit_code",
            "non-zero status",
            "] Error ",
        ],
        Action::Read(status),
    ),
    on(&[": command not found", ": No module named"], Action::Read(could_not_start)),
    on(&[" failed in ", " failed, "], Action::Read(failed_tests)),
];

fn echo(at: Passage<'_>, facts: &mut Facts) {
    facts.deaths.push(Death { span: at.span(), is_echo: true, is_at_start: false });
}

/// The name stands alone, or after a shell's own name or a pid; not in a sentence.
fn signal_name(at: Passage<'_>, facts: &mut Facts) {
    static SHELLS_LINE: Pattern = Pattern::new(r"(?:^\s*|: +|[0-9][+\]]* +|\()[A-Za-z]?$");
    let (before, after) = (at.line_before(), at.line_after().text());
    let is_dumped = at.line().text().contains([')', '）']) && at.text().ends_with([')', '储', 'プ']);
    let ends_name =
        after.is_empty() || ["  ", " (", ": 1", ": 4", ": 6", ": 8"].iter().any(|next| after.starts_with(next));
    // Kubernetes calls any container that has ended "Terminated".
    if is_dumped || (ends_name && before.matches(&SHELLS_LINE) && !before.has("State:")) {
        facts.deaths.push(Death {
            span: at.span(),
            is_echo: is_dumped || at.has_any(&["Abort", "Terminated"]),
            is_at_start: false,
        });
    }
}

fn signal_number(at: Passage<'_>, facts: &mut Facts) {
    let is_an_end = at.preceding(32).has_any(&["erminated", "illed", "xited", "nterrupted", "died"]);
    let next = at.following(8).text();
    if is_an_end
        && (next.starts_with(|first: char| first.is_ascii_digit()) || next.starts_with("SIG"))
        && !super::prose::is_advice(at)
    {
        echo(at, facts);
    }
}

/// A status that is not 0, on a line that reports it and does not speak of it.
fn status(at: Passage<'_>, facts: &mut Facts) {
    static NOT_ZERO: Pattern =
        Pattern::new(r"^(?: (?:a )?(?:exit |return )?(?:code|status))?[ :=']*-?[1-9][0-9]{0,9}(?:$|[ ).,;'])");
    const MOST_WORDS_AFTER: usize = 12;
    let (line, after) = (at.line().text().trim_start(), at.line_after());
    let is_prose = line.starts_with(['-', '*', '#', '/', '>'])
        || line.contains('`')
        || after.text().split_whitespace().count() > MOST_WORDS_AFTER;
    let is_told = at.line().has_any(&[
        "xited",
        "xits ",
        "inished",
        "ailed",
        "rror",
        "ompleted",
        "eturned",
        "erminated",
        "Exit Code",
    ]);
    let is_ignored = after.has("(ignored)") || (at.has("] Error") && !at.line_before().has("***"));
    if after.matches(&NOT_ZERO) && is_told && !is_prose && !is_ignored && !super::prose::is_advice(at) {
        echo(at, facts);
    }
}

/// Batch scripts go on after a command that is missing, so this ends a job only if nothing follows.
fn could_not_start(at: Passage<'_>, facts: &mut Facts) {
    let is_last = at.next_lines().filter(|line| !line.text().is_empty()).nth(1).is_none();
    if is_last && !at.line_before().has("Error") && at.line_before().has_any(&["sh: ", "python", "line "]) {
        facts.deaths.push(Death { span: at.span(), is_echo: false, is_at_start: true });
    }
}

/// pytest's last line, such as `== 1 failed, 2 passed in 0.05s ==`.
fn failed_tests(at: Passage<'_>, facts: &mut Facts) {
    let count = at.line_before().text().trim_start_matches(['=', ' ']).parse::<u32>();
    if count.is_ok_and(|count| count > 0) && at.line().has(" in ") {
        echo(at, facts);
    }
}
