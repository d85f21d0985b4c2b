//! What was made of the job before any cause was weighed.

use super::source::Source;
use crate::facts::{Figure, Located, Sign, Span};
use crate::job::Incident;
use crate::report::Answer;

pub fn of(incident: &Incident<'_>, sources: &[Source]) -> Vec<Answer> {
    fn said<T: ToString>(answer: Option<Located<T>>) -> Option<(String, Option<Span>)> {
        answer.map(|answer| (answer.value.to_string(), Some(answer.span)))
    }
    let size = |figure: Option<Figure>| figure.map(|figure| (figure.bytes.to_string(), figure.span));
    let (kind, ledger) = (incident.kind, incident.ledger);
    let others = ledger.others.map(|range| {
        (if range.is_exact() { range.low.to_string() } else { format!("{} to {}", range.low, range.high) }, range.span)
    });
    let of_job = [
        ("runtime", said(kind.runtime)),
        ("device", said(kind.device)),
        ("work", said(kind.work)),
        ("reinforcement-learning", said(incident.sign(Sign::Reinforcement).map(|span| Located::new("yes", span)))),
        ("data", said(kind.data)),
        ("application", said(kind.application.map(|span| Located::new("yes", span)))),
        ("activity", said(incident.phase())),
    ];
    let of_memory = [
        ("capacity", size(ledger.capacity)),
        ("other-processes", others),
        ("idle", size(ledger.idle)),
        ("live", size(ledger.live)),
        ("request", size(ledger.request)),
    ];
    let answer = |(question, answer): (&str, Option<(String, Option<Span>)>)| {
        let (answer, span) = answer.unzip();
        let place = span.flatten().and_then(|span| Some((sources.get(span.source)?, span.line)));
        let (source, line) = place.map(|(source, line)| (source.name.clone(), source.place(line).1)).unzip();
        Answer { question: question.to_owned(), answer, source, line }
    };
    of_job.into_iter().chain(of_memory.into_iter().filter(|_| incident.shortage().is_some())).map(answer).collect()
}
