//! What a job's last lines say of its end, where no known message does.

use super::whole::Job;
use crate::facts::{Located, Sign, Span, Tone};

/// A complaint with this many lines after it was not the job's last word.
const LINES_PAST_A_COMPLAINT: usize = 3;
/// An error has more after it: its details, a hint, and clean-up.
const LINES_PAST_AN_ERROR: usize = 12;

impl Job<'_> {
    fn tones_after(&self, span: Span) -> impl Iterator<Item = Tone> + Clone {
        let later =
            self.facts.last_lines.iter().filter(move |line| line.span.lines_after(span).is_some_and(|lines| lines > 0));
        later.map(|line| line.value)
    }

    /// Whether the log's own words show that a failure was of one task or one helper, and not of the job.
    pub(super) fn has_outlived(&self, span: Span) -> bool {
        self.facts.outlived.iter().any(|lines| {
            lines.start().source == span.source && (lines.start().start..lines.end().end).contains(&span.start)
        })
    }

    /// Whether a result follows a place, or work and then another sign of life.
    pub(super) fn works_after(&self, span: Span) -> bool {
        let later = self.tones_after(span);
        let mut after_work = later.clone().skip_while(|tone| *tone != Tone::Work).skip(1);
        later.clone().any(|tone| tone == Tone::Result) || after_work.any(Tone::shows_life)
    }

    /// Whether the job said that it was complete both before a place and after it.
    pub(super) fn completes_around(&self, span: Span) -> bool {
        let mut earlier = self.facts.last_lines.iter().rev().filter(|line| span.lines_after(line.span) > Some(0));
        earlier.find(|line| line.value != Tone::Plain).is_some_and(|line| line.value == Tone::Completed)
            && self.tones_after(span).any(|tone| tone == Tone::Completed)
    }

    /// The first of the last words of failure that nothing outlives.
    pub(super) fn last_word_of_failure(&self) -> Option<Span> {
        if self.given.exit_code == Some(0) {
            return None;
        }
        let is_last_word =
            |line: &&Located<Tone>| line.value.is_failure() && self.runs.is_last(line.span) && !self.is_outlived(line);
        self.facts.last_lines.iter().find(is_last_word).map(|line| line.span)
    }

    fn is_outlived(&self, failure: &Located<Tone>) -> bool {
        // A failure that oomdoc knows has been judged already, by more than its tone.
        let is_here = |span: Span| {
            span.source == failure.span.source && (failure.span.start..failure.span.end).contains(&span.start)
        };
        let is_known = self.facts.events.iter().any(|event| is_here(event.span));
        if is_known || self.has_outlived(failure.span) {
            return true;
        }
        let later = self.tones_after(failure.span);
        let plain_lines = later.clone().take_while(|tone| !tone.is_failure()).count();
        let shows_life = later.clone().any(Tone::shows_life);
        let recovers =
            self.facts.signs.iter().any(|sign| sign.value == Sign::Recovery && sign.span.follows(failure.span));
        match failure.value {
            Tone::Fatal => self.works_after(failure.span),
            Tone::Error => shows_life || recovers || plain_lines >= LINES_PAST_AN_ERROR,
            _ => shows_life || recovers || plain_lines >= LINES_PAST_A_COMPLAINT,
        }
    }

    /// Whether a log says that the job is done, and none shows it at work after saying so.
    pub fn ends_well(&self) -> bool {
        if let Some(code) = self.given.exit_code {
            return code == 0;
        }
        let is_last = |span: Span| {
            let steps_on = self.facts.progress.iter().rev().take_while(|step| step.span.lines_after(span) > Some(0));
            // A summary after the end repeats some figures, and numbers no step.
            let goes_on = steps_on.filter(|step| step.step.is_some()).count() > 1;
            let is_near_the_end =
                self.facts.last_lines.iter().any(|line| line.span.source == span.source && line.span.line <= span.line);
            self.runs.is_last(span) && !goes_on && is_near_the_end
        };
        let is_a_good_end = |line: &&Located<Tone>| match line.value {
            Tone::Completed => true,
            Tone::Done => {
                self.tones_after(line.span).all(|tone| tone != Tone::Work) && !self.follows_a_failure(line.span)
            }
            _ => false,
        };
        let by_tone = self.facts.last_lines.iter().filter(is_a_good_end).map(|line| line.span);
        let by_phrase = self.facts.signs.iter().filter(|sign| sign.value == Sign::Completed).map(|sign| sign.span);
        by_tone.chain(by_phrase).any(is_last)
    }

    fn follows_a_failure(&self, span: Span) -> bool {
        let mut earlier = self.facts.last_lines.iter().rev().filter(|line| span.follows(line.span));
        earlier.find(|line| line.value != Tone::Plain).is_some_and(|line| line.value.is_failure())
    }
}
