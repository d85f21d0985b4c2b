//! A question as buttons or a field. `app.js` puts the answer in the field that `data-field` names.

use maud::{Markup, html};

use super::fields;
use crate::render::html::Asking;
use crate::report::{MemorySpace, Question, Report};

#[derive(Default)]
pub struct Controls {
    /// Pieces of advice, each with a question that is to follow it.
    waiting: Vec<(String, Question)>,
}

impl Controls {
    pub fn add(&mut self, advice: &str, question: Question) {
        self.waiting.push((advice.to_owned(), question));
    }

    /// Some advice is the same whatever is known. A control that could change nothing is left out.
    pub fn drop_answered(&mut self, report: &Report) {
        let mut shortages = report.findings.iter().filter_map(|finding| finding.memory.as_ref());
        let lacks_ram = shortages.any(|memory| memory.space == MemorySpace::Host && memory.limit_bytes.is_none());
        let is_known = |name: &str| {
            report
                .environment
                .settings
                .iter()
                .any(|own| own.name == name || (name == "dtype" && own.role == "precision"))
        };
        self.waiting.retain(|(_, question)| match setting(question) {
            Some(name) => !is_known(name),
            None => question.option != "--host-memory" || lacks_ram,
        });
    }
}

impl Asking for Controls {
    fn question(&mut self, question: &Question) -> Markup {
        // Nothing is asked twice.
        self.waiting.retain(|(_, other)| !asks_the_same(question, other));
        html! {
            form.ask data-field=(fields::of_option(&question.option)) data-setting=[setting(question)] {
                @if let Some(example) = &question.example {
                    @let example = setting(question).and(example.split_once('=')).map_or(example.as_str(), |pair| pair.1);
                    label {
                        span { (question.text) }
                        input required placeholder=(example) spellcheck="false" autocapitalize="off" autocomplete="off";
                    }
                    button { "Answer" }
                } @else {
                    fieldset {
                        legend { (question.text) }
                        @for answer in &question.answers { button value=(answer) { (label(&question.option, answer)) } }
                    }
                }
            }
        }
    }

    fn after(&mut self, advice: &str) -> Markup {
        let mut controls = Vec::new();
        while let Some(index) = self.waiting.iter().position(|(own, _)| advice.contains(own)) {
            let (_, question) = self.waiting.remove(index);
            controls.push(self.question(&question));
        }
        html! { @for control in controls { (control) } }
    }
}

/// The name of the setting that is asked for.
fn setting(question: &Question) -> Option<&str> {
    let pair = question.example.as_ref().or(question.answers.first()).filter(|_| question.option == "--set")?;
    Some(pair.split_once('=')?.0)
}

fn asks_the_same(a: &Question, b: &Question) -> bool {
    a.option == b.option && setting(a) == setting(b)
}

fn label(option: &str, answer: &str) -> String {
    match (option, answer.split_once('=')) {
        ("--tried", _) => format!("{answer} did not help"),
        (_, Some((_, value))) => value.to_owned(),
        _ => answer.to_owned(),
    }
}
