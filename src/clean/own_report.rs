//! oomdoc's own reports, which `run` and `--tee` leave in a job's log. Their quotes and advice are not the job's words.

/// A headline may wrap over this many lines before the one that gives the confidence.
const HEAD_LINES: usize = 6;
const MARKS: [&str; 5] = ["  × ", "  ⚠ ", "  ☞ ", "  ✓ ", "  ? "];
/// How the headlines begin that have no cause and confidence below them.
const HEADLINES: [&str; 7] = [
    "The job died",
    "The job succeeded",
    "The retry ",
    "No crash ",
    "It fits",
    "The largest buffers",
    "Where the memory goes",
];

/// How many lines the report has that begins at the first of these, as text or JSON. 0 if none does.
pub fn length(lines: &[impl AsRef<str>]) -> usize {
    let line = |index: usize| lines.get(index).map_or("", |line| line.as_ref().trim_end());
    let indented =
        || lines[1..].iter().map(AsRef::as_ref).take_while(|own| own.trim().is_empty() || own.starts_with(' '));
    let first = line(0);
    if first.starts_with("{\"schema_version\":") && first.contains("\"findings\":") {
        1
    } else if first == "{" && line(1).starts_with("  \"schema_version\":") && line(2).starts_with("  \"outcome\":") {
        let end = 1 + indented().count();
        end + usize::from(line(end) == "}")
    } else if first.strip_prefix("  ").is_some_and(is_a_triages_headline) {
        1 + indented().count()
    } else if let Some(headline) = MARKS.iter().find_map(|mark| first.strip_prefix(mark)) {
        let head = || indented().take(HEAD_LINES);
        let has_confidence = head().any(|own| own.contains(" · ")) && head().any(|own| own.contains(" confidence"));
        let is_ours = has_confidence || HEADLINES.iter().any(|own| headline.starts_with(own));
        if is_ours { 1 + indented().count() } else { 0 }
    } else {
        0
    }
}

/// `12 jobs: 3 diagnosed, …`
pub fn is_a_triages_headline(line: &str) -> bool {
    let after_count = line.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let tally = after_count.strip_prefix(" jobs: ").or(after_count.strip_prefix(" job: "));
    tally.is_some_and(|tally| tally.contains(" diagnosed, ") && tally.contains(" died of something else"))
}

/// Takes the lines of every report out.
pub fn remove<T: AsRef<str>>(lines: &mut Vec<T>) {
    let mut is_kept = Vec::with_capacity(lines.len());
    while is_kept.len() < lines.len() {
        match length(&lines[is_kept.len()..]) {
            0 => is_kept.push(true),
            length => is_kept.resize(is_kept.len() + length, false),
        }
    }
    let mut is_kept = is_kept.into_iter();
    lines.retain(|_| is_kept.next().unwrap_or(true));
}
