//! One self-contained page, which loads nothing.
//!
//! It must stay readable where styles are forbidden, as in Jenkins. So every `pre` has the old attribute `wrap`.

pub mod charts;
mod memory_map;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::table::Table;
use super::{defuse, fit, snapshot, stack, words};
use crate::report::{Ending, Evidence, Finding, Fix, Question, Report, Verdict};
use charts::{memory, stacks, trend};

#[cfg(feature = "cli")]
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

#[cfg(feature = "cli")]
pub fn body(report: &Report) -> Markup {
    body_asking(report, &mut InWords)
}

pub fn body_asking(report: &Report, asking: &mut dyn Asking) -> Markup {
    html! {
        @if let Some(failure) = &report.other_failure {
            section.error {
                h2 { (words::other_failure(report)) }
                p.context { (breakable(&words::place(&failure.source, failure.cell, failure.line))) }
                pre wrap { (failure.text) }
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
        @if let Some(command) = words::working_command(report) { h3 { "The command that worked" } pre.paste wrap { (command) } }
        (list_asking(words::footer(report), asking))
    }
}

/// `policy` is what the page may do beyond showing itself.
#[cfg(feature = "cli")]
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
            figcaption { span.context { (breakable(&words::place_of(item))) } " " (item.note) }
            pre wrap { (part(0, start)) mark { (part(start, end)) } (part(end, usize::MAX)) }
        }
    }
}

/// The text, which may wrap after each slash, as a long path must on a phone.
pub fn breakable(text: &str) -> Markup {
    const WRAPS_FROM: usize = 32;
    if text.len() < WRAPS_FROM {
        return html! { (text) };
    }
    html! { @for part in text.split_inclusive(['/', '\\']) { (part) @if part.ends_with(['/', '\\']) { wbr; } } }
}

fn fix(fix: &Fix, remarks: &[String], asking: &mut dyn Asking) -> Markup {
    html! {
        div.fix {
            strong { (fix.summary) } " " span.context { "(" (words::effect(fix.effect)) ")" }
            div { (words::changes(&fix.changes)) }
            pre.paste wrap { (fix.patch.as_ref().or(fix.command.as_ref()).unwrap_or(&fix.apply)) }
            @for remark in remarks { div.context { (remark) } (asking.after(remark)) }
        }
    }
}

fn list(lines: impl IntoIterator<Item = (&'static str, String)>) -> Markup {
    list_asking(lines, &mut InWords)
}

fn list_asking(lines: impl IntoIterator<Item = (&'static str, String)>, asking: &mut dyn Asking) -> Markup {
    html! { dl { @for (label, text) in lines { dt { (label) } dd { (breakable(&text)) (asking.after(&text)) } } } }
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
