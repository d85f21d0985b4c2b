//! CI systems obey commands in whatever a step prints, in any format.
//!
//! `##[` and `##vso[` count anywhere in a line, and `::` at its start, after any indent.

/// For formats that have no escapes: the marks are broken with a space.
pub fn plain(text: &str) -> String {
    let text = hashes(text, "## ");
    let line =
        |line: &str| if line.trim_start().starts_with("::") { line.replacen("::", ": :", 1) } else { line.to_owned() };
    text.split_inclusive('\n').map(line).collect()
}

/// For XML and HTML, whose readers turn the references back.
#[cfg(feature = "cli")]
pub fn markup(text: &str) -> String {
    let text = hashes(text, "#&#35;");
    let line = |line: &str| {
        if line.trim_start().starts_with("::") { line.replacen("::", "&#58;:", 1) } else { line.to_owned() }
    };
    text.split_inclusive('\n').map(line).collect()
}

/// Writes `replacement` for the `##` of each command.
pub fn hashes(text: &str, replacement: &str) -> String {
    text.replace("##[", &format!("{replacement}[")).replace("##vso[", &format!("{replacement}vso["))
}
