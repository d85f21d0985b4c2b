//! One self-contained page, which loads nothing.

mod memory_map;

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::stack::{self, Stack};
use super::table::Table;
use super::{bars, defuse, fit, snapshot, words};
use crate::report::{Ending, Evidence, Finding, Fix, Memory, Question, Report, Trend, Verdict};

pub fn render(report: &Report) -> String {
    let title = report.findings.first().map_or("Report", |finding| &finding.summary);
    page(title, "", &body(report))
}

/// How a reader is asked for what the log lacks.
pub trait Asking {
    fn question(&mut self, question: &Question) -> Markup;
    /// What follows a piece of advice.
    fn after(&mut self, advice: &str) -> Markup;
}

/// A file can take no answer, so its words name the command's options.
struct InWords;

impl Asking for InWords {
    fn question(&mut self, question: &Question) -> Markup {
        html! { p { (words::question(question)) } }
    }

    fn after(&mut self, _: &str) -> Markup {
        html! {}
    }
}

pub fn body(report: &Report) -> Markup {
    body_asking(report, &mut InWords)
}

pub fn body_asking(report: &Report, asking: &mut dyn Asking) -> Markup {
    html! {
        @if let Some(failure) = &report.other_failure {
            section.error {
                h2 { (words::other_failure(report)) }
                p.context { (words::place(&failure.source, failure.cell, failure.line)) }
                pre { (failure.text) }
                @if let Some(usually) = &failure.usually { (list([("Usually", usually.clone())])) }
            }
        }
        @for item in &report.findings { (finding(item, asking)) }
        @if let Some((planned, headline)) = report.fit.as_ref().and_then(|own| Some((own, fit::headline(own)?))) {
            section class=(if planned.verdict == Verdict::Fits { "clear" } else { "warning" }) {
                h2 { (headline) }
                (stacks(&stack::of_fit(planned)))
            }
        }
        @if let Some(line) = words::no_finding(report) { section.clear[report.ending == Ending::Completed] { h2 { (line) } } }
        @if let Some(account) = snapshot::shown(report) { (memory_map::section(account, report.findings.is_empty())) }
        @for item in words::timelines(report) { (trend(&item)) }
        @for item in words::tables(report) { (table(&item)) }
        @if let Some(command) = words::working_command(report) { h3 { "The command that worked" } pre.paste { (command) } }
        (list_asking(words::footer(report), asking))
    }
}

/// `policy` is what the page may do beyond showing itself.
pub fn page(title: &str, policy: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content={ "default-src 'none'; style-src 'unsafe-inline'" (policy) };
                title { "oomdoc: " (title) }
                style { (PreEscaped(include_str!("../page.css"))) }
            }
            body { main { (body) } }
        }
    };
    defuse::markup(&page.into_string()) + "\n"
}

fn finding(finding: &Finding, asking: &mut dyn Asking) -> Markup {
    let location = finding.location.iter().map(|location| ("Your code", words::location(location)));
    let (fixes, budget) = (words::fixes(finding), stack::of(finding));
    let leading = words::leading_fixes(finding);
    html! {
        section class=(finding.severity) {
            h2 { (finding.summary) }
            p.context { (finding.severity) " · " (words::context(finding)) }
            @for (item, remarks) in fixes.iter().take(leading) {
                h3 { (item.when.as_deref().unwrap_or("Fix")) }
                (fix(item, remarks, asking))
            }
            @if let Some(question) = &finding.question { h3 { "Question" } (asking.question(question)) }
            @if !finding.evidence.is_empty() { h3 { "Evidence" } }
            @for item in &finding.evidence { (evidence(item)) }
            @if budget.len() > 1 { (stacks(&budget)) } @else if let Some(figures) = &finding.memory { (memory(figures)) }
            @if let Some(series) = &finding.trend { (trend(series)) }
            (table(&words::buffers(&finding.buffers)))
            @if fixes.len() > leading { h3 { "Other fixes" } }
            @for (item, remarks) in fixes.iter().skip(leading) { (fix(item, remarks, asking)) }
            (list_asking(location.chain(words::closing(finding)), asking))
        }
    }
}

fn evidence(item: &Evidence) -> Markup {
    let (start, end) = item.highlight.map_or((0, 0), |highlight| (highlight.start, highlight.end));
    let part = |from: usize, to: usize| item.text.chars().take(to).skip(from).collect::<String>();
    html! {
        figure {
            figcaption { span.context { (words::place_of(item)) } " " (item.note) }
            pre { (part(0, start)) mark { (part(start, end)) } (part(end, usize::MAX)) }
        }
    }
}

fn memory(memory: &Memory) -> Markup {
    html! {
        div.bars {
            @for bar in bars::of(memory) {
                span { (bar.label) }
                span.track { span.request[bar.is_request] style=(format!("margin-left:{:.1}%;width:{:.1}%", bar.start * 100.0, (bar.end - bar.start) * 100.0)) {} }
                span { (bar.bytes) " " span.context { (bar.remark) } }
            }
        }
    }
}

fn stacks(stacks: &[Stack]) -> Markup {
    html! {
        @if let Some(first) = stacks.first() {
            div.bars {
                @for stack in stacks {
                    span { (stack.label) }
                    span.track.stack {
                        @for (name, _, share) in &stack.parts { span title=(name) style={ "width:" (format!("{:.1}", share * 100.0)) "%" } {} }
                    }
                    span { (stack.total) }
                }
            }
            p.legend { @for (name, bytes, _) in &first.parts { span { (name) " " (bytes) } } }
        }
    }
}

fn trend(trend: &Trend) -> Markup {
    let heights = words::heights(trend);
    let x = |index: usize| 5.0 + 590.0 * index as f64 / heights.len().saturating_sub(1).max(1) as f64;
    let points = heights
        .iter()
        .enumerate()
        .filter_map(|(index, height)| Some(format!("{:.1},{:.1}", x(index), 85.0 - 80.0 * (*height)?)))
        .join(" ");
    html! {
        figure {
            figcaption { (trend.name) ", " (words::range(trend)) }
            svg viewBox="0 0 600 90" role="img" aria-label=(trend.name) {
                polyline points=(points) {}
                @for index in heights.iter().positions(Option::is_none) { circle cx=(format!("{:.1}", x(index))) cy="5" r="4" {} }
            }
        }
    }
}

fn fix(fix: &Fix, remarks: &[String], asking: &mut dyn Asking) -> Markup {
    html! {
        div.fix {
            strong { (fix.summary) } " " span.context { "(" (words::effect(fix.effect)) ")" }
            div { (words::changes(&fix.changes)) }
            pre.paste { (fix.patch.as_ref().or(fix.command.as_ref()).unwrap_or(&fix.apply)) }
            @for remark in remarks { div.context { (remark) } (asking.after(remark)) }
        }
    }
}

fn list(lines: impl IntoIterator<Item = (&'static str, String)>) -> Markup {
    list_asking(lines, &mut InWords)
}

fn list_asking(lines: impl IntoIterator<Item = (&'static str, String)>, asking: &mut dyn Asking) -> Markup {
    html! { dl { @for (label, text) in lines { dt { (label) } dd { (text) (asking.after(&text)) } } } }
}

pub fn table(table: &Table) -> Markup {
    html! {
        @if !table.rows.is_empty() {
            table {
                thead { tr { @for title in &table.header { th { (title) } } } }
                tbody { @for row in &table.rows { tr { @for cell in row { td { (cell) } } } } }
            }
        }
    }
}
