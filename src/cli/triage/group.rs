//! Jobs that failed alike, and what is true of them all.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::facts::{file_name, grouped};
use crate::render::words;
use crate::report::{Confidence, Finding, OtherFailure, Severity};

pub struct Group {
    pub cause: String,
    pub severity: Severity,
    pub what_happened: String,
    /// The framework, the phase and the file, as far as all share them.
    places: Vec<String>,
    /// The jobs whose logs do not settle the cause.
    unsure: usize,
    /// The jobs' first fixes, by what each does.
    fixes: IndexMap<String, SharedFix>,
    pub jobs: Vec<Member>,
}

pub struct Member {
    /// Among all jobs, from 0.
    pub number: usize,
    pub name: String,
    /// What happened to this one, with its own figures.
    pub headline: String,
}

#[derive(Clone)]
struct SharedFix {
    jobs: usize,
    first_job: String,
    /// Its values and the lines to paste; `None` once two jobs differ in them.
    lines: Option<Vec<String>>,
}

/// A fix as a group shows it.
pub struct Advice<'a> {
    pub heading: String,
    pub lines: &'a [String],
}

impl Group {
    pub fn of_finding(finding: &Finding, job: Member) -> Self {
        let frame = finding.location.as_ref().map(|location| format!("at {}", file_name(&location.file)));
        let fix = first_fix(finding)
            .map(|(heading, lines)| (heading, SharedFix { jobs: 1, first_job: job.name.clone(), lines: Some(lines) }));
        Self {
            cause: finding.cause.to_string(),
            severity: finding.severity,
            what_happened: finding.summary.clone(),
            places: [finding.framework.clone(), finding.phase.clone(), frame].into_iter().flatten().collect(),
            unsure: usize::from(finding.confidence != Confidence::High),
            fixes: fix.into_iter().collect(),
            jobs: vec![job],
        }
    }

    pub fn of_other_failure(failure: &OtherFailure, job: Member) -> Self {
        Self {
            cause: "other failure".into(),
            severity: Severity::Error,
            what_happened: failure.text.trim().to_owned(),
            places: Vec::new(),
            unsure: 0,
            fixes: IndexMap::new(),
            jobs: vec![job],
        }
    }

    /// Keeps only what holds for the other's jobs too.
    pub fn merge(&mut self, other: Self) {
        self.what_happened = shared_words(&self.what_happened, &other.what_happened);
        self.places.retain(|place| other.places.contains(place));
        self.unsure += other.unsure;
        for (heading, fix) in other.fixes {
            let known = self.fixes.entry(heading).or_insert_with(|| SharedFix { jobs: 0, ..fix.clone() });
            known.jobs += fix.jobs;
            known.lines.take_if(|lines| Some(&*lines) != fix.lines.as_ref());
        }
        self.jobs.extend(other.jobs);
    }

    /// The cause, with `?` unless every log settles it.
    pub fn title(&self) -> String {
        let doubt = if self.unsure > 0 { "?" } else { "" };
        match self.severity {
            Severity::Error => format!("{}{doubt}", self.cause),
            severity => format!("{}{doubt}\n({severity})", self.cause),
        }
    }

    pub fn context(&self) -> String {
        let sure = self.jobs.len() - self.unsure;
        let settled = (sure > 0 && self.unsure > 0).then(|| format!("settled in {}", self.share(sure)));
        self.places.iter().cloned().chain(settled).join(", ")
    }

    /// The commonest first.
    pub fn advice(&self) -> Vec<Advice<'_>> {
        let fixes = self.fixes.iter().sorted_by_key(|(_, fix)| std::cmp::Reverse(fix.jobs));
        let mut advice = Vec::new();
        for (heading, fix) in fixes {
            let label = match fix.jobs {
                all if all == self.jobs.len() => "Fix".to_owned(),
                1 => format!("Fix for {}", fix.first_job),
                some => format!("Fix for {}, such as {}", self.share(some), fix.first_job),
            };
            let rest = if fix.lines.is_some() { "" } else { " The details differ by job." };
            let heading = format!("{label}: {heading}{rest}");
            advice.push(Advice { heading, lines: fix.lines.as_deref().unwrap_or_default() });
        }
        advice
    }

    fn share(&self, jobs: usize) -> String {
        format!("{} of {}", grouped(jobs as u64), grouped(self.jobs.len() as u64))
    }
}

/// What to do, and the lines that say how. For an open cause, the question and its branches.
fn first_fix(finding: &Finding) -> Option<(String, Vec<String>)> {
    if let Some(question) = &finding.question {
        let branches = finding.fixes.iter().filter_map(|fix| Some(format!("{}: {}", fix.when.as_ref()?, fix.summary)));
        return Some((format!("The cause is open. {}", question.text), branches.collect()));
    }
    let fix = finding.fixes.first()?;
    let to_paste = fix.apply.lines().filter(|_| fix.patch.is_none()).map(str::to_owned);
    let lines = words::known_changes(fix).chain(to_paste).collect();
    Some((format!("{} ({}).", fix.summary, words::effect(fix.effect)), lines))
}

/// The words that both begin and end with, and `…` where they differ.
fn shared_words(one: &str, other: &str) -> String {
    if one == other {
        return one.to_owned();
    }
    let (one, other) = (one.split(' ').collect_vec(), other.split(' ').collect_vec());
    let start = one.iter().zip(&other).take_while(|(a, b)| a == b && **a != "…").count();
    // What follows a cause's name is mostly figures, and a piece of those says nothing.
    if let Some(colon) = one[..start].iter().position(|word| word.ends_with(':')).filter(|colon| *colon >= 2) {
        return format!("{} …", one[..=colon].join(" "));
    }
    let rests = one[start..].iter().rev().zip(other[start..].iter().rev());
    let end = rests.take_while(|(a, b)| a == b && **a != "…").count();
    [&one[..start], &["…"], &one[one.len() - end..]].concat().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_words_that_all_share_are_kept() {
        let shared = |texts: &[&str]| texts.iter().fold(texts[0].to_owned(), |all, text| shared_words(&all, text));
        assert_eq!(shared(&["KeyError: 'x'", "KeyError: 'x'"]), "KeyError: 'x'");
        assert_eq!(
            shared(&["It does not fit: 2 GiB of 8 GiB", "It does not fit: 2 GiB of 9 GiB"]),
            "It does not fit: …"
        );
        assert_eq!(shared(&["JOB 1 CANCELLED", "JOB 2 CANCELLED", "JOB 1 CANCELLED"]), "JOB … CANCELLED");
        assert_eq!(shared(&["a 1 b c", "a 2 b c", "z 2 c"]), "… c");
    }
}
