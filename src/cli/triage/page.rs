//! The triage as one HTML page: a chart of causes, and groups that open to jobs, which open to their reports.
//!
//! Without its script it has no search and no filter, and all else still works.

use std::collections::HashSet;

use maud::{Markup, PreEscaped, html};

use super::group::{Group, Member};
use super::reports::{Place, Reports};
use super::summary::Summary;
use crate::facts::grouped;
use crate::render::html::charts::{self, Piece};
use crate::render::html::{breakable, page};
use crate::report::Severity;

const SCRIPT: &str = include_str!("page.js");
/// The SHA-256 of `SCRIPT`, which is the only one that the page may run. The browser's tests fail if they differ.
const SCRIPT_POLICY: &str = "; script-src 'sha256-rFSK7vdAwhlpNotw1wOpKZiQa+xUOJJjw8jfxbFJgxg='";

pub fn render(summary: &Summary, reports: &Reports) -> String {
    let mut causes_seen = HashSet::new();
    let body = html! {
        h1 { (summary.headline()) }
        (chart(&summary.causes()))
        p.context {
            "Open a group for its jobs, and a job for its report. "
            "A cause with ? is not settled by every log of its group, and … stands where the jobs differ."
        }
        input #search type="search" placeholder="Search names, errors and fixes" aria-label="Search" hidden;
        p #shown role="status" hidden { span {} " " button { "Show all" } }
        @if !summary.unread.is_empty() {
            details.unread open[summary.unread.len() <= 10] {
                summary { b { (grouped(summary.unread.len() as u64)) " × could not be read" } }
                ul { @for problem in &summary.unread { li { (breakable(problem)) } } }
            }
        }
        @for group in summary.ordered() {
            @let cause = (group.severity == Severity::Error).then_some(&group.cause);
            hr;
            details.group data-cause=[cause] id=[cause.filter(|own| causes_seen.insert(*own)).map(|own| anchor("cause", own))] {
                summary { (heading(group)) }
                (jobs(&group.jobs, reports))
            }
        }
        @for (name, remark, members) in [
            ("no ending", "These logs just stop. The jobs may be running, or have been killed.", &summary.unended),
            ("passed", "", &summary.passed),
        ] {
            @if !members.is_empty() {
                hr;
                details.group { summary { (count(members, name)) " " span.context { (remark) } } (jobs(members, reports)) }
            }
        }
        @for pack in reports.packs() { template data-pack=(pack) {} }
        script { (PreEscaped(SCRIPT)) }
    };
    page(&summary.headline(), SCRIPT_POLICY, &body)
}

fn count(jobs: &[Member], name: &str) -> Markup {
    html! { b { span.matches {} (grouped(jobs.len() as u64)) " × " (name) } }
}

fn heading(group: &Group) -> Markup {
    html! {
        (count(&group.jobs, &group.title())) " " (breakable(&group.what_happened)) " " span.context { (group.context()) }
        @for advice in group.advice() {
            div.context { (breakable(&advice.heading)) @for line in advice.lines { " " br; code { (breakable(line)) } } }
        }
    }
}

fn jobs(members: &[Member], reports: &Reports) -> Markup {
    html! {
        @for job in members {
            @let (place, id) = (&reports.places[job.number], anchor("job", &job.name));
            @let at = if let Place::Packed { pack, item } = place { Some(format!("{pack} {item}")) } else { None };
            details.job open[members.len() == 1 && at.is_none()] data-at=[at] {
                summary {
                    code { (breakable(&job.name)) } " "
                    a href={ "#" (id) } aria-label="Link to this job" { "#" }
                    @if members.len() > 1 { " " span.context { (job.headline) } }
                }
                // A browser opens whatever hides the target of a link.
                div id=(id) {
                    @match place {
                        Place::Plain(report) => (report),
                        Place::Packed { .. } => "This report needs scripts. Or run oomdoc on the job.",
                        Place::LeftOut => "The page is full. Run oomdoc on the job.",
                    }
                }
            }
        }
    }
}

/// The same in every triage of the job, and needs no escapes in a link.
fn anchor(kind: &str, name: &str) -> String {
    let mut anchor = format!("{kind}-");
    for byte in name.strip_prefix("./").unwrap_or(name).bytes() {
        if byte.is_ascii_alphanumeric() || b"-_./".contains(&byte) {
            anchor.push(char::from(byte));
        } else {
            anchor += &format!("~{byte:02x}");
        }
    }
    anchor
}

fn chart(causes: &[(&str, usize)]) -> Markup {
    let most = causes.first().map_or(1, |(_, count)| *count);
    let row = |(cause, count): &(&str, usize)| {
        let label = html! { a href={ "#" (anchor("cause", cause)) } data-cause=(cause) { (cause) } };
        let bar = Piece { start: 0.0, share: *count as f64 / most as f64, colour: charts::colour(0) };
        charts::row(&label, &[bar], &html! { (grouped(*count as u64)) })
    };
    html! { table.bars.causes aria-label="Failed jobs by cause" { @for cause in causes { (row(cause)) } } }
}
