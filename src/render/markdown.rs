//! Markdown, for a pull request, an issue or a Buildkite annotation.

use itertools::Itertools;

use super::table::Table;
use super::{Setup, bars, defuse, excerpt, fit, snapshot, stack, words};
use crate::report::{Finding, Fix, Report, Trend};

pub fn render(report: &Report) -> String {
    let mut blocks = Vec::new();
    if let Some(failure) = &report.other_failure {
        blocks.push(format!("### {}", words::other_failure(report)));
        blocks.push(fenced(&format!(
            "{}\n{}",
            words::place(&failure.source, failure.cell, failure.line),
            failure.text
        )));
        blocks.push(list(failure.usually.iter().map(|usually| ("Usually", usually.clone()))));
    }
    report.findings.iter().for_each(|item| finding(item, &mut blocks));
    blocks.extend(report.fit.iter().filter_map(fit::headline).map(|line| format!("### {}", escape(&line))));
    blocks.extend(report.fit.iter().map(|planned| stack::in_words(&planned.budget)));
    blocks.extend(words::no_finding(report).map(|line| format!("### {line}")));
    if let Some(account) = snapshot::shown(report) {
        blocks.push(format!("### {}", escape(&snapshot::headline(account))));
        blocks.extend([
            table(&snapshot::lines_table(account)),
            list(snapshot::remarks(account, report.findings.is_empty())),
        ]);
        blocks.extend(snapshot::course(account).iter().map(trend));
    }
    blocks.extend(words::timelines(report).iter().map(trend));
    blocks.extend(words::tables(report).iter().map(table));
    blocks.extend(
        words::working_command(report).map(|command| format!("**The command that worked**\n\n{}", fenced(command))),
    );
    blocks.push(list(words::footer(report)));
    document(blocks)
}

pub fn document(blocks: Vec<String>) -> String {
    defuse::plain(&blocks.iter().filter(|block| !block.is_empty()).join("\n\n")) + "\n"
}

fn finding(finding: &Finding, blocks: &mut Vec<String>) {
    blocks.push(format!("### {}: {}", finding.severity, escape(&finding.summary)));
    blocks.push(escape(&words::context(finding)));
    let mut fixes =
        words::fixes(finding).into_iter().zip(1..).map(|((item, remarks), number)| fix(item, &remarks, number));
    blocks.extend(fixes.by_ref().take(words::leading_fixes(finding)));
    blocks.extend(
        finding.question.iter().map(|question| format!("**Question:** {}", escape(&words::question(question)))),
    );
    blocks.extend(excerpt::of_evidence(&finding.evidence, Setup::PLAIN).as_deref().map(fenced));
    blocks.push(finding.memory.iter().flat_map(bars::of).map(|bar| format!("{} {}", bar.label, bar.bytes)).join(" · "));
    blocks.extend(finding.trend.iter().map(trend));
    blocks.push(table(&words::buffers(&finding.buffers)));
    blocks.extend(fixes);
    let location = finding.location.iter().map(|location| ("Your code", words::location(location)));
    blocks.push(list(location.chain(words::closing(finding))));
}

fn fix(fix: &Fix, remarks: &[String], number: usize) -> String {
    let heading = format!(
        "**{}: {}** ({}) {}",
        fix.when.as_deref().map_or_else(|| format!("Fix {number}"), escape),
        escape(&fix.summary),
        words::effect(fix.effect),
        escape(&words::changes(&fix.changes))
    );
    let remarks = remarks.iter().map(|remark| escape(remark)).join(" ");
    let line = || fenced(fix.command.as_ref().unwrap_or(&fix.apply));
    let code = fix
        .patch
        .as_ref()
        .map_or_else(line, |patch| fenced(&patch.trim_end().replace('\r', "")).replacen("text", "diff", 1));
    [heading.trim_end().to_owned(), code, remarks].iter().filter(|part| !part.is_empty()).join("\n\n")
}

fn trend(trend: &Trend) -> String {
    format!("{} {}, {}", words::sparkline(trend), escape(&trend.name), words::range(trend))
}

fn list(lines: impl IntoIterator<Item = (&'static str, String)>) -> String {
    lines.into_iter().map(|(label, text)| format!("- **{label}:** {}", escape(&text))).join("\n")
}

pub fn table(table: &Table) -> String {
    let row =
        |cells: &Vec<String>| format!("| {} |", cells.iter().map(|cell| escape(&cell.replace('\n', "; "))).join(" | "));
    let rule = "|---".repeat(table.header.len()) + "|";
    if table.rows.is_empty() {
        String::new()
    } else {
        [row(&table.header), rule].into_iter().chain(table.rows.iter().map(row)).join("\n")
    }
}

/// A fence is closed only by one at least as long, so this one is longer than any in the text.
fn fenced(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}")
}

/// Backslashes stop Markdown and HTML. They do not stop GitHub from linking addresses, mentions and issue
/// numbers, so those are separated by a zero-width space.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut previous = ' ';
    for letter in text.chars() {
        // An underscore inside a word is no emphasis, and names read better in the source without backslashes.
        if "\\`*[]<>|~&$#!".contains(letter) || (letter == '_' && !previous.is_alphanumeric()) {
            escaped.push('\\');
        }
        escaped.push(letter);
        if matches!(letter, '@' | '#') {
            escaped.push('\u{200b}');
        }
        previous = letter;
    }
    escaped.replace("://", ":\u{200b}//").replace("www.", "www\u{200b}.")
}
