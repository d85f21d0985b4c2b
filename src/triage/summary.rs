//! Failures grouped by fingerprint, and the table of them.

use std::collections::BTreeMap;

use itertools::Itertools;
use maud::html;
use owo_colors::Style;

use crate::render::table::Table;
use crate::render::text::{NO_BREAK, Page};
use crate::render::{Setup, html, markdown, words};
use crate::report::{Confidence, Finding, Outcome, Report, Severity};

const EXAMPLES: usize = 2;

#[derive(Default)]
pub struct Summary {
    groups: BTreeMap<(bool, String), Group>,
    jobs: usize,
    diagnosed: usize,
    other: usize,
}

struct Group {
    count: usize,
    cause: String,
    /// Of the first job, which stands for the others.
    detail: String,
    fix: String,
    examples: Vec<String>,
}

impl Summary {
    pub fn add(&mut self, report: &Report) {
        self.jobs += 1;
        self.diagnosed += usize::from(report.outcome == Outcome::Diagnosed);
        self.other += usize::from(report.outcome == Outcome::OtherFailure);
        let group = |cause, detail, fix| Group { count: 0, cause, detail, fix, examples: Vec::new() };
        let entry = match (&report.other_failure, report.findings.first()) {
            (Some(failure), _) => self
                .groups
                .entry((false, failure.fingerprint.clone()))
                .or_insert_with(|| group("other failure".into(), failure.text.clone(), String::new())),
            (None, Some(finding)) => {
                let key = (finding.severity != Severity::Error, finding.fingerprint.clone());
                self.groups.entry(key).or_insert_with(|| group(cause(finding), detail(finding), fix(finding)))
            }
            (None, None) => return,
        };
        entry.count += 1;
        if entry.examples.len() < EXAMPLES {
            entry.examples.extend(report.job.clone());
        }
    }

    fn headline(&self) -> String {
        let plural = if self.jobs == 1 { "" } else { "s" };
        let fine = self.jobs - self.diagnosed - self.other;
        format!(
            "{} job{plural}: {} diagnosed, {} died of something else, {fine} did not fail",
            self.jobs, self.diagnosed, self.other
        )
    }

    /// The most frequent first; among equals, failures before warnings, then by name.
    fn ordered(&self) -> impl Iterator<Item = &Group> {
        let order = |((is_mild, _), group): &(&(bool, String), &Group)| {
            (std::cmp::Reverse(group.count), *is_mild, group.cause.clone(), group.examples.clone())
        };
        self.groups.iter().sorted_by_cached_key(order).map(|(_, group)| group)
    }

    fn by_cause(&self) -> String {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for (_, group) in self.groups.iter().filter(|((is_mild, _), _)| !is_mild) {
            *counts.entry(group.cause.trim_end_matches('?')).or_default() += group.count;
        }
        counts
            .into_iter()
            .sorted_by_key(|(_, count)| std::cmp::Reverse(*count))
            .map(|(cause, count)| format!("{cause} {count}"))
            .join(", ")
    }

    fn table(&self) -> Table {
        let row = |group: &Group| {
            vec![
                group.count.to_string(),
                group.cause.clone(),
                group.detail.clone(),
                group.fix.clone(),
                group.examples.join("\n"),
            ]
        };
        Table::new(["Jobs", "Cause", "What happened", "Fix", "Examples"], self.ordered().map(row))
    }

    const LEGEND: &str =
        "A cause with ? is not settled by its log. For the evidence and the other fixes, run oomdoc on an example.";

    /// A terminal is too narrow for five columns with paths in them, so each group takes a few lines.
    pub fn text(&self, setup: Setup<'_>) -> String {
        let mut page = Page::new(setup);
        page.paragraph(&self.headline(), Style::new().bold());
        page.paragraph(&self.by_cause(), Style::new());
        let rows = self.ordered().map(|group| {
            let fix = Some(format!("fix: {}", group.fix)).filter(|_| !group.fix.is_empty());
            let lines = [group.detail.clone()]
                .into_iter()
                .chain(fix)
                .chain(group.examples.iter().map(|example| format!("see: {example}").replace(' ', NO_BREAK)));
            vec![group.count.to_string(), group.cause.clone(), { lines }.join("\n")]
        });
        page.table(&Table::new(["Jobs", "Cause", "What happened, the fix, and example logs"], rows));
        if !self.groups.is_empty() {
            page.gap();
            page.paragraph(Self::LEGEND, Style::new().dimmed());
        }
        page.finish()
    }

    pub fn markdown(&self) -> String {
        markdown::document(vec![
            format!("### {}", self.headline()),
            self.by_cause(),
            markdown::table(&self.table()),
            Self::LEGEND.into(),
        ])
    }

    pub fn html(&self) -> String {
        let body = html! { h2 { (self.headline()) } p { (self.by_cause()) } (html::table(&self.table())) p.context { (Self::LEGEND) } };
        html::page(&self.headline(), &body)
    }
}

fn cause(finding: &Finding) -> String {
    let doubt = if finding.confidence == Confidence::High { "" } else { "?" };
    let severity =
        if finding.severity == Severity::Error { String::new() } else { format!("\n({})", finding.severity) };
    format!("{}{doubt}{severity}", finding.cause)
}

fn detail(finding: &Finding) -> String {
    let place = [&finding.framework, &finding.phase].into_iter().flatten().join(", ");
    if place.is_empty() { finding.summary.clone() } else { format!("{} ({place})", finding.summary) }
}

fn fix(finding: &Finding) -> String {
    let Some(fix) = finding.fixes.first() else { return String::new() };
    Some(words::changes(&fix.changes)).filter(|changes| !changes.is_empty()).unwrap_or_else(|| fix.summary.clone())
}
