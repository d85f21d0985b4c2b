//! A dialect is one wording of one producer: the literals that call for it, and what to do at each.

use super::passage::Passage;
use super::trace::Code;
use crate::clean::Document;
use crate::facts::{BadValue, Death, Event, EventKind, Facts, Idleness, Quantity, Shortage, Sign};
use crate::literals::Literals;

/// Of one literal's matches, this many are read at each end of a log; more say nothing new.
const MATCHES_AT_EACH_END: usize = 600;

pub struct Dialect {
    pub triggers: &'static [&'static str],
    pub action: Action,
}

/// What to do with the passage that a trigger matched.
pub enum Action {
    Shortage(fn(Passage<'_>) -> Option<Shortage>),
    /// A shortage that the producer goes on after.
    Advisory(fn(Passage<'_>) -> Option<Shortage>),
    BadValue(fn(Passage<'_>) -> Option<BadValue>),
    Idle(Idleness),
    /// The job died of something that is neither memory nor numbers.
    Death,
    Sign(Sign),
    /// A size follows the trigger.
    Size(Quantity),
    /// A count follows the trigger.
    Count(Quantity),
    Read(fn(Passage<'_>, &mut Facts)),
    /// Every match is read, since the largest may be any of them.
    ReadAll(fn(Passage<'_>, &mut Facts)),
}

pub const fn on(triggers: &'static [&'static str], action: Action) -> Dialect {
    Dialect { triggers, action }
}

/// Several producers' dialects, ready to be searched for.
pub struct Dialects {
    triggers: Literals,
    actions: Vec<&'static Action>,
}

impl Dialects {
    pub fn new(tables: &[&'static [Dialect]]) -> Self {
        let dialects = tables.iter().copied().flatten();
        let (triggers, actions): (Vec<&str>, _) =
            dialects.flat_map(|dialect| dialect.triggers.iter().map(|trigger| (*trigger, &dialect.action))).unzip();
        Self { triggers: Literals::new(triggers), actions }
    }

    pub fn read(&self, document: &Document, code: &Code, facts: &mut Facts) {
        let limit = |index: usize| match self.actions[index] {
            Action::ReadAll(_) => usize::MAX,
            _ => MATCHES_AT_EACH_END,
        };
        for (index, start) in self.triggers.find(document.flat(), limit) {
            let at = Passage::new(document, start..start + self.triggers.text(index).len());
            let action = self.actions[index];
            // `except OutOfMemoryError:` in a traceback's source is not a failure.
            let is_only_named = matches!(action, Action::Death | Action::BadValue(_)) && super::prose::is_prose(at);
            if !code.contains(start) && !is_expected(at) && !is_only_named {
                action.apply(at, facts);
            }
        }
    }
}

/// A test's source quotes the error that it expects.
fn is_expected(at: Passage<'_>) -> bool {
    at.line_before().has_any(&["pytest.raises(", "assertRaises"])
}

impl Action {
    fn apply(&self, at: Passage<'_>, facts: &mut Facts) {
        match self {
            Self::Shortage(read) => facts.events.extend(read(at).map(|shortage| at.shortage(shortage))),
            Self::Advisory(read) => {
                facts.events.extend(read(at).map(|shortage| Event { advisory: true, ..at.shortage(shortage) }));
            }
            Self::BadValue(read) => facts.events.extend(read(at).map(|value| at.event(EventKind::BadValue(value)))),
            Self::Idle(idleness) => facts.events.push(at.event(EventKind::Idle(*idleness))),
            Self::Death => facts.deaths.push(Death { span: at.span(), is_echo: false, is_at_start: false }),
            Self::Sign(sign) => facts.add_sign(*sign, at.span()),
            Self::Size(quantity) => facts.add_size(*quantity, at.following(48).size()),
            Self::Count(quantity) => {
                if let Some(count) = at.following(48).count() {
                    facts.add_measure(*quantity, count.value, count.span);
                }
            }
            Self::Read(read) | Self::ReadAll(read) => read(at, facts),
        }
    }
}
