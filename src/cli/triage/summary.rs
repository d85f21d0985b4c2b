//! All jobs, sorted into groups by fingerprint, and the table of those as text and Markdown.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use itertools::Itertools;
use owo_colors::Style;

use super::group::{Group, Member};
use crate::render::table::Table;
use crate::render::terminal::{NO_BREAK, Page};
use crate::render::{Setup, markdown};
use crate::report::{Ending, Outcome, Report, Severity};

const EXAMPLES: usize = 2;
const LEGEND: &str = "A cause with ? is not settled by every log of its group, and … stands where the jobs differ. \
    For a job's own figures, its evidence and its other fixes, run oomdoc on it.";

#[derive(Default)]
pub struct Summary {
    groups: BTreeMap<(u8, String), Group>,
    /// The jobs that are in no group, and say that they are done.
    pub passed: Vec<Member>,
    /// Those whose logs just stop.
    pub unended: Vec<Member>,
    /// Why each log that could not be read could not be.
    pub unread: Vec<String>,
    jobs: usize,
    diagnosed: usize,
    other: usize,
    completed: usize,
}

impl Summary {
    pub fn add(&mut self, report: &Report) {
        let (number, name) = (self.jobs, report.job.clone().unwrap_or_default());
        let job = |headline: &str| Member { number, name, headline: headline.trim().to_owned() };
        let has_passed = report.outcome == Outcome::NoFailure && report.ending == Ending::Completed;
        self.jobs += 1;
        self.diagnosed += usize::from(report.outcome == Outcome::Diagnosed);
        self.other += usize::from(report.outcome == Outcome::OtherFailure);
        self.completed += usize::from(has_passed);
        let (fingerprint, group) = match (&report.other_failure, report.findings.first()) {
            (Some(failure), _) => (&failure.fingerprint, Group::of_other_failure(failure, job(&failure.text))),
            (None, Some(finding)) => (&finding.fingerprint, Group::of_finding(finding, job(&finding.summary))),
            (None, None) if has_passed => return self.passed.push(job("")),
            (None, None) => return self.unended.push(job("")),
        };
        match self.groups.entry((group.severity as u8, fingerprint.clone())) {
            Entry::Occupied(known) => known.into_mut().merge(group),
            Entry::Vacant(place) => _ = place.insert(group),
        }
    }

    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    pub fn headline(&self) -> String {
        let Self { jobs, diagnosed, other, completed, .. } = self;
        let plural = |count: usize| if count == 1 { "" } else { "s" };
        let unended = jobs - diagnosed - other - completed;
        let unread = match self.unread.len() {
            0 => String::new(),
            count => format!(". {count} more file{} could not be read", plural(count)),
        };
        format!(
            "{jobs} job{}: {diagnosed} diagnosed, {other} died of something else, {completed} passed, \
             {unended} with no ending{unread}",
            plural(*jobs)
        )
    }

    /// The most frequent first; among equals, failures before warnings, then by name.
    pub fn ordered(&self) -> impl Iterator<Item = &Group> {
        self.groups.values().sorted_by_key(|group| {
            let first = group.jobs.first().map(|job| job.number);
            (std::cmp::Reverse(group.jobs.len()), group.severity != Severity::Error, &group.cause, first)
        })
    }

    /// The number of failed jobs for each cause, the largest first.
    pub fn causes(&self) -> Vec<(&str, usize)> {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for group in self.groups.values().filter(|group| group.severity == Severity::Error) {
            *counts.entry(&group.cause).or_default() += group.jobs.len();
        }
        counts.into_iter().sorted_by_key(|(_, count)| std::cmp::Reverse(*count)).collect()
    }

    fn by_cause(&self) -> String {
        self.causes().iter().map(|(cause, count)| format!("{cause} {count}")).join(", ")
    }

    /// A terminal is too narrow for five columns with paths in them, so each group takes a few lines.
    pub fn text(&self, setup: Setup<'_>) -> String {
        let mut page = Page::new(setup);
        page.paragraph(&self.headline(), Style::new().bold());
        page.paragraph(&self.by_cause(), Style::new());
        let rows = self.ordered().map(|group| {
            let mut lines = vec![what_happened(group)];
            for advice in group.advice() {
                lines.push(advice.heading);
                lines.extend(advice.lines.iter().map(|line| format!("{}{line}", NO_BREAK.repeat("Fix: ".len()))));
            }
            lines.extend(examples(&group.jobs).map(|example| format!("See: {example}").replace(' ', NO_BREAK)));
            vec![group.jobs.len().to_string(), group.title(), lines.join("\n")]
        });
        page.table(&Table::new(["Jobs", "Cause", "What happened, the fix, and example logs"], rows));
        page.gap();
        if !self.unended.is_empty() {
            page.labelled("No ending", &self.unended_examples());
            page.gap();
        }
        if !self.groups.is_empty() {
            page.paragraph(LEGEND, Style::new().dimmed());
        }
        page.finish()
    }

    pub fn markdown(&self) -> String {
        let row = |group: &Group| {
            let advice = group.advice();
            let fixes = advice.iter().map(|own| {
                format!("{} {}", own.heading.trim_start_matches("Fix: "), own.lines.join("; ")).trim().to_owned()
            });
            let (count, examples) = (group.jobs.len().to_string(), examples(&group.jobs).join("\n"));
            vec![count, group.title(), what_happened(group), { fixes }.join("\n"), examples]
        };
        let table = Table::new(["Jobs", "Cause", "What happened", "Fix", "Examples"], self.ordered().map(row));
        let unended = (!self.unended.is_empty()).then(|| format!("No ending: {}", self.unended_examples()));
        markdown::document(vec![
            format!("### {}", self.headline()),
            self.by_cause(),
            markdown::table(&table),
            unended.iter().chain(&self.unread).map(|line| format!("- {}", markdown::escape(line))).join("\n"),
            if self.groups.is_empty() { String::new() } else { LEGEND.into() },
        ])
    }

    fn unended_examples(&self) -> String {
        let more = (self.unended.len() > EXAMPLES).then(|| format!("and {} more", self.unended.len() - EXAMPLES));
        examples(&self.unended).chain(more.as_ref()).join(", ")
    }
}

fn examples(jobs: &[Member]) -> impl Iterator<Item = &String> {
    jobs.iter().take(EXAMPLES).map(|job| &job.name)
}

fn what_happened(group: &Group) -> String {
    match group.context() {
        context if context.is_empty() => group.what_happened.clone(),
        context => format!("{} ({context})", group.what_happened),
    }
}
