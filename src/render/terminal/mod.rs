//! The report for a terminal: the answer first, and no colour needed to read it.

mod account;
mod columns;

use owo_colors::{OwoColorize, Style};

use super::stack::{self, Stack};
use super::table::Table;
use super::{Setup, bars, defuse, excerpt, fit, snapshot, snippet, words};
use crate::report::{Effect, Ending, Finding, Fix, Location, Memory, OtherFailure, Report, Severity, Trend, Verdict};

/// A space at which `wrap` does not break.
pub const NO_BREAK: &str = "\u{a0}";
const INDENT: &str = "  ";
const LABEL_WIDTH: usize = 12;
const MAX_BAR: usize = 48;

pub fn render(report: &Report, setup: Setup<'_>) -> String {
    let mut page = Page::new(setup);
    if let Some(failure) = &report.other_failure {
        page.other_failure(words::other_failure(report), failure);
    }
    for finding in &report.findings {
        page.finding(finding);
    }
    if let Some((planned, headline)) = report.fit.as_ref().and_then(|own| Some((own, fit::headline(own)?))) {
        let (mark, style) = if planned.verdict == Verdict::Fits {
            ("✓", Style::new().green())
        } else {
            ("⚠", Style::new().yellow())
        };
        page.headline(mark, style, &headline);
        page.gap();
        page.stacks(&stack::of_fit(planned));
    }
    match words::no_finding(report) {
        Some(line) if report.ending == Ending::Completed => page.headline("✓", Style::new().green(), line),
        Some(line) => page.headline("?", Style::new().yellow(), line),
        None => {}
    }
    snapshot::shown(report).iter().for_each(|account| page.account(account, report.findings.is_empty()));
    page.gap();
    words::timelines(report).iter().for_each(|trend| page.trend(trend));
    words::tables(report).iter().for_each(|table| page.table(table));
    if let Some(command) = words::working_command(report) {
        page.gap();
        page.paste("Worked", command);
    }
    page.gap();
    words::footer(report).iter().for_each(|(label, text)| page.labelled(label, text));
    page.finish()
}

/// Keeps each size with its unit.
fn bind_sizes(text: &str) -> String {
    let bind = |text: String, unit| text.replace(&format!(" {unit}"), &format!("{NO_BREAK}{unit}"));
    ["KiB", "MiB", "GiB", "TiB"].into_iter().fold(text.to_owned(), bind)
}

/// Wraps between words only, so that a flag is never broken at its dashes, nor a size before its unit.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let text = bind_sizes(text);
    let options = textwrap::Options::new(width.max(1))
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&text, options).iter().map(|line| line.replace(NO_BREAK, " ")).collect()
}

pub struct Page<'a> {
    setup: Setup<'a>,
    lines: Vec<String>,
}

impl<'a> Page<'a> {
    pub fn new(setup: Setup<'a>) -> Self {
        Self { setup, lines: Vec::new() }
    }

    pub fn finish(self) -> String {
        defuse::plain(self.lines.join("\n").trim_end()) + "\n"
    }

    fn paint(&self, text: &str, style: Style) -> String {
        if self.setup.color { text.style(style).to_string() } else { text.to_owned() }
    }

    /// One empty line, unless there is one.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|last| !last.is_empty()) {
            self.lines.push(String::new());
        }
    }

    /// Wraps `text` after `lead`, which is `lead_width` columns wide, and indents what follows as far.
    fn hang(&mut self, lead: &str, lead_width: usize, text: &str, style: Style) {
        for (index, line) in wrap(text, self.setup.width.saturating_sub(INDENT.len() + lead_width)).iter().enumerate() {
            let lead = if index == 0 { lead.to_owned() } else { " ".repeat(lead_width) };
            self.lines.push(format!("{INDENT}{lead}{}", self.paint(line, style)));
        }
    }

    pub fn headline(&mut self, mark: &str, style: Style, text: &str) {
        self.gap();
        self.hang(&format!("{} ", self.paint(mark, style.bold())), 2, text, Style::new().bold());
    }

    pub fn paragraph(&mut self, text: &str, style: Style) {
        self.hang("", 0, text, style);
    }

    fn label(&self, label: &str) -> String {
        self.paint(&format!("{label:LABEL_WIDTH$}"), Style::new().bold())
    }

    pub fn labelled(&mut self, label: &str, text: &str) {
        self.hang(&self.label(label), LABEL_WIDTH, text, Style::new());
    }

    /// A line to copy is never wrapped: the terminal's own wrap leaves it whole.
    fn paste(&mut self, label: &str, text: &str) {
        for line in text.lines() {
            self.lines.push(format!("{INDENT}{}{}", self.label(label), self.paint(line, Style::new().green())));
        }
    }

    pub fn table(&mut self, table: &Table) {
        if table.rows.is_empty() {
            return;
        }
        self.gap();
        for (index, line) in columns::lay_out(table, self.setup.width.saturating_sub(INDENT.len())).iter().enumerate() {
            let style = if index == 0 { Style::new().bold() } else { Style::new() };
            self.lines.push(format!("{INDENT}{}", self.paint(&line.replace(NO_BREAK, " "), style)));
        }
    }

    fn other_failure(&mut self, headline: &str, failure: &OtherFailure) {
        self.headline("×", Style::new().red(), headline);
        self.labelled("Error", &failure.text);
        failure.usually.iter().for_each(|usually| self.labelled("Usually", usually));
        self.labelled("At", &words::place(&failure.source, failure.cell, failure.line));
        failure.location.iter().for_each(|location| self.location(location));
    }

    fn finding(&mut self, finding: &Finding) {
        let (mark, style) = match finding.severity {
            Severity::Error => ("×", Style::new().red()),
            Severity::Warning => ("⚠", Style::new().yellow()),
            Severity::Note => ("☞", Style::new().cyan()),
        };
        self.headline(mark, style, &finding.summary);
        self.hang("  ", 2, &words::context(finding), Style::new().dimmed());
        let fixes = words::fixes(finding);
        if let Some(question) = &finding.question {
            fixes.iter().for_each(|(fix, _)| self.branch(fix));
            self.gap();
            self.labelled("Question", &words::question(question));
        } else if let Some((fix, remarks)) = fixes.first() {
            self.gap();
            self.first_fix(fix);
            self.remarks(remarks);
        }
        self.gap();
        self.lines.extend(excerpt::of_evidence(&finding.evidence, self.setup));
        match stack::of(finding) {
            stacks if stacks.len() > 1 => self.stacks(&stacks),
            _ => finding.memory.iter().for_each(|memory| self.memory(memory)),
        }
        finding.trend.iter().for_each(|trend| self.trend(trend));
        self.table(&words::buffers(&finding.buffers));
        self.gap();
        for ((fix, remarks), number) in fixes.iter().zip(1..).skip(words::leading_fixes(finding)) {
            self.later_fix(number, fix);
            self.remarks(remarks);
        }
        self.gap();
        finding.location.iter().for_each(|location| self.location(location));
        words::closing(finding).iter().for_each(|(label, text)| self.labelled(label, text));
        self.labelled("More", &format!("oomdoc explain {}", finding.cause));
    }

    fn location(&mut self, location: &Location) {
        const LINE_NUMBER: usize = 8;
        let room = self.setup.width.saturating_sub(INDENT.len() + LABEL_WIDTH + LINE_NUMBER);
        let file = snippet::clip_start(&location.file, room);
        self.labelled("Your code", &words::location(&Location { file, ..location.clone() }));
    }

    fn bar_length(&self) -> usize {
        const FIGURE_AND_REMARK: usize = 36;
        self.setup.width.saturating_sub(INDENT.len() + LABEL_WIDTH + FIGURE_AND_REMARK).clamp(8, MAX_BAR)
    }

    fn stacks(&mut self, stacks: &[Stack]) {
        const FILLS: [&str; 6] = ["█", "▓", "▒", "░", "▚", "▪"];
        let length = self.bar_length();
        let mut legend = Vec::new();
        for stack in stacks {
            let (mut drawn, mut filled, mut share) = (String::new(), 0, 0.0);
            for ((name, bytes, own), fill) in stack.parts.iter().zip(FILLS.iter().cycle()) {
                share += own;
                let end = ((share * length as f64).round() as usize).clamp(filled, length);
                drawn += &if name.is_empty() { "━" } else { fill }.repeat(end - filled);
                filled = end;
                legend.extend((!name.is_empty()).then(|| format!("{fill} {name} {bytes}").replace(' ', NO_BREAK)));
            }
            let drawn = self.paint(&drawn, Style::new().blue()) + &" ".repeat(length - filled);
            self.lines.push(format!("{INDENT}{:LABEL_WIDTH$}{drawn} {:>11}", stack.label, stack.total.to_string()));
        }
        self.labelled("", &legend.join("  "));
    }

    fn memory(&mut self, memory: &Memory) {
        let length = self.bar_length();
        // The last cell is kept for a request, so that even a small one is seen to pass the limit.
        let cell = |share: f64| ((share * (length - 1) as f64).round() as usize).min(length - 1);
        for bar in bars::of(memory) {
            let (start, end) = (cell(bar.start), cell(bar.end).max(1) + usize::from(bar.is_request));
            let (fill, style) = if bar.is_request { ("▒", Style::new().red()) } else { ("█", Style::new().blue()) };
            let drawn = " ".repeat(start) + &self.paint(&fill.repeat(end - start), style) + &" ".repeat(length - end);
            let line =
                format!("{INDENT}{:LABEL_WIDTH$}{drawn} {:>11}  {}", bar.label, bar.bytes.to_string(), bar.remark);
            self.lines.push(line.trim_end().to_owned());
        }
    }

    fn trend(&mut self, trend: &Trend) {
        self.labelled("Trend", &format!("{}  {}, {}", words::sparkline(trend), trend.name, words::range(trend)));
    }

    fn first_fix(&mut self, fix: &Fix) {
        self.labelled("Fix", &format!("{} ({})", fix.summary, words::effect(fix.effect)));
        words::known_changes(fix).for_each(|change| self.labelled("", &change));
        if fix.patch.is_none() {
            return self.paste("", fix.command.as_ref().unwrap_or(&fix.apply));
        }
        let permission =
            if fix.effect > Effect::Slower { format!(" --allow-effect {}", fix.effect) } else { String::new() };
        self.labelled("", &format!("Make it with --apply{permission}, or see it with --diff."));
    }

    fn branch(&mut self, fix: &Fix) {
        self.gap();
        self.paragraph(fix.when.as_deref().unwrap_or_default(), Style::new().bold());
        self.labelled("", &format!("{} ({})", fix.summary, words::effect(fix.effect)));
        let placed = fix.changes.iter().filter(|change| change.site.is_some());
        placed.filter_map(words::change).for_each(|change| self.labelled("", &change));
        self.paste("", &fix.apply);
    }

    /// Its values are given once: at their sites, or else in the line to paste.
    fn later_fix(&mut self, number: usize, fix: &Fix) {
        self.labelled(&format!("Fix {number}"), &format!("{} ({})", fix.summary, words::effect(fix.effect)));
        let placed = fix.changes.iter().filter(|change| change.site.is_some());
        placed.filter_map(words::change).for_each(|change| self.labelled("", &change));
        if fix.patch.is_none() {
            self.paste("", &fix.apply);
        }
    }

    fn remarks(&mut self, remarks: &[String]) {
        for remark in remarks {
            self.hang(&self.label(""), LABEL_WIDTH, remark, Style::new().dimmed());
        }
    }
}
