//! How much of the log ties a launcher's command to this run.

use itertools::Itertools;

use super::{Wanted, directives, search};
use crate::facts::{Site, Value, file_name, normalise_name};
use crate::project::arguments::Arguments;
use crate::project::make::Goal;
use crate::project::shell::UNKNOWN;
use crate::project::values::Traced;
use crate::project::{Leads, Reader};

/// The greater is the likelier. Each field counts only where those above it are equal.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tie {
    pub naming: Naming,
    /// One for each option that the log confirms, and less for each that it contradicts.
    agreement: i32,
    /// Bash's message gives a line of this command.
    is_at_the_line: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    #[default]
    None,
    /// It leaves its output's name to the scheduler, and the log has such a name.
    UsualOutput,
    /// It names the log.
    Output,
    /// The log or the command names it, or quotes its command.
    Named,
}

impl Tie {
    pub fn is_named(self) -> bool {
        self.naming > Naming::None && (self.naming > Naming::UsualOutput || self.agreement >= 0)
    }

    pub fn is_enough(self, wanted: &Wanted<'_>) -> bool {
        let mut known = wanted.leads.facts.commands.iter().filter(|command| command.span.is_none());
        // Where the job's own command starts the script, no launcher did.
        if known.next().is_some_and(|outermost| !outermost.is_wrapper() && outermost.script().is_some()) {
            return false;
        }
        // A command that is known needs a launcher that agrees with it.
        self.is_named() || (wanted.script.is_some() && self.agreement >= i32::from(wanted.logged.is_some()))
    }
}

/// `None` once the allowance is spent.
pub fn of(
    reader: &Reader<'_>,
    wanted: &Wanted<'_>,
    arguments: &Arguments,
    place: Option<&Site>,
    outputs: &[String],
    naming: Naming,
) -> Option<Tie> {
    let leads = wanted.leads;
    let searched: usize = leads.texts.iter().map(|text| text.len() / 64).sum::<usize>() + leads.facts.claims.len();
    reader.store.allowance.spend(searched.saturating_mul(arguments.words.len() + 2)).then_some(())?;
    let writes_the_log =
        outputs.iter().any(|output| leads.logs.iter().any(|log| fits(file_name(log), file_name(output))));
    let messages = leads.texts.iter().flat_map(|text| shell_messages(text)).collect_vec();
    let written = place.map(|place| &reader.store.text(place.file)[place.range.clone()]);
    let is_quoted = |(_, message): &(u64, &str)| written.is_some_and(|written| is_quoted_in(written, message));
    let lines =
        place.map(|at| reader.store.line_at(at.file, at.range.start)..=reader.store.line_at(at.file, at.range.end));
    let naming = match naming {
        _ if messages.iter().any(is_quoted) => Naming::Named,
        _ if writes_the_log => naming.max(Naming::Output),
        _ => naming,
    };
    Some(Tie {
        naming,
        agreement: agreement(arguments, wanted),
        is_at_the_line: messages.iter().any(|(line, _)| lines.as_ref().is_some_and(|lines| lines.contains(line))),
    })
}

/// The line and the rest of each message of a command that a signal ended: `job.sh: line 9: 71 Killed  python …`.
fn shell_messages(text: &str) -> impl Iterator<Item = (u64, &str)> {
    const MAX_MESSAGES: usize = 8;
    text.rmatch_indices(": line ").take(MAX_MESSAGES).filter_map(|(at, words)| {
        let (line, rest) = text[at + words.len()..].lines().next()?.split_once(':')?;
        Some((line.parse().ok()?, rest)).filter(|_| rest.trim_start().starts_with(char::is_numeric))
    })
}

fn is_quoted_in(written: &str, message: &str) -> bool {
    let words = |text: &str| text.split_whitespace().filter(|word| *word != "\\").join(" ");
    let (written, message) = (words(written), words(message));
    let rest = message.split_once(&written).map(|(_, rest)| rest.trim_start());
    rest.is_some_and(|rest| rest.is_empty() || rest.contains('>') && !rest.starts_with('-'))
}

pub fn naming(reader: &Reader<'_>, leads: &Leads<'_>, file: usize) -> Naming {
    let name = file_name(reader.store.path(file));
    // Bash and make start their messages with the file's name.
    let is_printed = |text: &&str| {
        reader.store.allowance.spend(text.len() / 16)
            && (text.contains(&format!("{name}: line ")) || text.contains(&format!("[{name}:")))
    };
    let is_typed =
        leads.facts.commands.iter().flat_map(|command| &command.argv).any(|word| is_it(word, reader.store.path(file)));
    if is_typed || leads.texts.iter().any(is_printed) {
        return Naming::Named;
    }
    let (patterns, is_usual) = directives::outputs(reader.store.text(file), name);
    match patterns.iter().any(|pattern| leads.logs.iter().any(|log| fits(file_name(log), file_name(pattern)))) {
        true if is_usual => Naming::UsualOutput,
        true => Naming::Output,
        false => Naming::None,
    }
}

pub fn names_the_log(reader: &Reader<'_>, leads: &Leads<'_>, file: usize) -> bool {
    naming(reader, leads, file) > Naming::None
}

fn is_it(word: &str, path: &str) -> bool {
    super::is_same_script(word, path) || (file_name(word) == "make" && search::is_makefile(path))
}

/// The words that the launcher was started with, where they are known.
pub fn typed_words<'l>(reader: &Reader<'_>, leads: &Leads<'l>, file: usize) -> Option<&'l [String]> {
    leads.facts.commands.iter().rev().filter(|command| !command.is_inexact).find_map(|command| {
        Some(&command.argv[command.argv.iter().position(|word| is_it(word, reader.store.path(file)))? + 1..])
    })
}

pub fn names_goal(leads: &Leads<'_>, typed: Option<&[String]>, goal: &Goal) -> bool {
    let Some(words) = typed else {
        return leads.texts.iter().any(|text| text.contains(&format!(" {}] Error", goal.name)));
    };
    words.contains(&goal.name)
        || (goal.is_default && words.iter().all(|word| word.starts_with('-') || word.contains('=')))
}

/// Whether a log's name is `pattern`, in which an unknown character stands for any text. Some of it must be its own.
fn fits(name: &str, pattern: &str) -> bool {
    let parts = pattern.split(UNKNOWN).collect_vec();
    let [first, middle @ .., last] = &parts[..] else { return name == pattern };
    let Some(mut rest) = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else { return false };
    for part in middle {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    let own_letters = pattern.rsplit_once('.').map_or(pattern, |(stem, _)| stem).matches(char::is_alphabetic).count();
    // A scheduler's field is a job's number.
    let is_numbered = name[first.len()..].starts_with(char::is_numeric) || first.is_empty();
    own_letters > 1 && is_numbered
}

/// Of the turns of one sweep, the one whose words the log names last before its failure is the greatest.
pub fn lateness(arguments: &Arguments, leads: &Leads<'_>) -> usize {
    let ([text], Some(failure)) = (leads.texts, leads.facts.events.last()) else { return 0 };
    let before = text.get(..failure.span.start).unwrap_or_default();
    names(arguments).filter_map(|name| before.rfind(name)).sum()
}

/// The values that are words long enough to be known again in a log.
pub fn names(arguments: &Arguments) -> impl Iterator<Item = &str> {
    arguments.options().filter_map(|(_, given)| match &given.value {
        Value::Text(word) if word.len() > 3 => Some(word.as_str()),
        _ => None,
    })
}

fn agreement(arguments: &Arguments, wanted: &Wanted<'_>) -> i32 {
    const MOST_LACKING: usize = 50;
    let (leads, logged) = (wanted.leads, wanted.logged);
    let is_unexpanded = |value: &Value| matches!(value, Value::Text(text) if text.contains([UNKNOWN, '$']));
    let weigh = |(name, given): (&str, &Traced)| {
        let key = normalise_name(name);
        let printed = || leads.facts.claims.iter().rfind(|claim| claim.key == key).map(|claim| &claim.value);
        match (logged.and_then(|logged| logged.get(name)).map(|own| &own.value).or_else(printed), &given.value) {
            (own, value) if is_unexpanded(value) || own.is_some_and(is_unexpanded) => 0,
            (Some(own), value) if own.agrees_with(value) => 1,
            (Some(_), _) => -2,
            (None, Value::Text(text)) if text.len() > 3 => leads.texts.iter().any(|log| log.contains(text)).into(),
            _ => 0,
        }
    };
    let own_options = logged.map(|logged| Arguments::new(logged.own_words().to_vec()));
    let lacking =
        own_options.iter().flat_map(Arguments::options).filter(|(name, _)| arguments.get(name).is_none()).count();
    arguments.options().map(weigh).sum::<i32>() - 2 * lacking.min(MOST_LACKING) as i32
}
