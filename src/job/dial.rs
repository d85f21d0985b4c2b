//! A lever as this job has it: the catalog's knob for it, and the setting that the log shows.

use super::Incident;
use super::whole::Job;
use crate::catalog::{Catalog, Framework, Knob, Layer, Lever, Trait};
use crate::facts::{Activity, Command, Located, Setting, Space, Span, Style, Value, normalise_name};
use crate::report::{ChangeKind, CurrentSource, MemorySpace};

#[derive(Clone, Copy)]
pub struct Dial<'a> {
    pub knob: Option<(&'a Framework, &'a Knob)>,
    /// Whether the knob's framework printed a version to check `since` against.
    pub is_version_known: bool,
    /// The setting that gives its value.
    pub value_from: Option<&'a Setting>,
    /// The setting that best shows how the user writes it.
    pub spelling_from: Option<&'a Setting>,
    /// The setting as the job's own files have it now.
    pub source: Option<&'a Setting>,
    /// The files set it in another place too, which the job read as surely.
    pub has_rival: bool,
    /// The settings are the knob itself, and not a script's own name for the same thing.
    pub is_knobs_own: bool,
}

impl<'a> Dial<'a> {
    /// A setting that is no catalogued lever.
    pub fn of_setting(job: &Job<'a>, setting: &'a Setting, at: Span) -> Self {
        Self::new(None, &job.settings_where(at, |other| other.key == setting.key), false)
    }

    fn new(knob: Option<Candidate<'a>>, settings: &[&'a Setting], is_knobs_own: bool) -> Self {
        let in_files =
            settings.iter().copied().find(|setting| setting.origin.as_ref().is_some_and(|origin| !origin.is_recorded));
        Self {
            knob: knob.map(|candidate| (candidate.framework, candidate.knob)),
            is_version_known: knob.is_some_and(|candidate| candidate.version.is_some()),
            value_from: settings.first().copied(),
            source: in_files,
            has_rival: in_files.is_some_and(|source| settings.iter().any(|other| is_rival(source, other))),
            spelling_from: settings
                .iter()
                .copied()
                .filter(|setting| setting.origin.is_none())
                .chain(in_files)
                .min_by_key(|setting| setting.style.doubt())
                .or(settings.first().copied()),
            is_knobs_own,
        }
    }

    /// The value that the job ran with, and how that is known.
    pub fn current(&self, incident: &Incident<'_>) -> Option<(Value, CurrentSource)> {
        if let Some(setting) = self.value_from.filter(|setting| setting.value != Value::Unset) {
            let source = if setting.from_user {
                CurrentSource::User
            } else if setting.origin.is_some() {
                CurrentSource::Project
            } else {
                CurrentSource::Log
            };
            return Some((setting.value.clone(), source));
        }
        let (_, knob) = self.knob?;
        let inherited = knob.default_from.as_ref().and_then(|name| Some(incident.setting(name)?.value.clone()));
        inherited.or_else(|| Some(knob.default.as_ref()?.value())).map(|value| (value, CurrentSource::Default))
    }
}

#[derive(Clone, Copy)]
struct Candidate<'a> {
    framework: &'a Framework,
    knob: &'a Knob,
    version: Option<&'a str>,
}

impl<'a> Incident<'a> {
    /// `None` if neither the catalog nor the log knows of this lever here.
    pub fn dial(&self, lever: Lever) -> Option<Dial<'a>> {
        if self.job.lacks(lever) {
            return None;
        }
        let candidates = self.candidates(lever);
        let first = candidates.first().copied();
        // Where a framework has several settings of one name, a bare one in the log could be any of them.
        let is_strict = first.is_some_and(|candidate| candidate.knob.qualified && candidate.knob.name.contains('.'));
        for candidate in candidates.iter().take(if is_strict { 1 } else { usize::MAX }) {
            let settings =
                self.job.settings_where(self.span, |setting| is_knob(setting, candidate.knob) && suits(setting, lever));
            if !settings.is_empty() {
                // A script's plain `batch_size` reaches the framework above, whose constraints then hold.
                let is_first = first.is_some_and(|first| first.framework.id == candidate.framework.id);
                return Some(Dial::new(if is_first { Some(*candidate) } else { first }, &settings, is_first));
            }
        }
        let settings = if is_strict { Vec::new() } else { self.job.common_settings(lever, self.span) };
        (first.is_some() || !settings.is_empty()).then(|| Dial::new(first, &settings, false))
    }

    /// The lever's value, where the log or the user gives it.
    pub fn value(&self, lever: Lever) -> Option<Located<f64>> {
        let setting = self.dial(lever)?.value_from?;
        Some(Located::new(setting.value.number()?, setting.span.unwrap_or(self.span)))
    }

    pub fn setting(&self, name: &str) -> Option<&'a Setting> {
        let key = normalise_name(name);
        let has_value = |setting: &Setting| setting.value != Value::Unset;
        self.job
            .settings_where(self.span, |setting| (setting.key == key || setting.leaf() == key) && has_value(setting))
            .first()
            .copied()
    }

    fn candidates(&self, lever: Lever) -> Vec<Candidate<'a>> {
        // Another runtime's pool is the one thing of its own that can stand in this one's way.
        let in_reach: Vec<_> =
            if lever == Lever::Preallocation { self.job.in_use().collect() } else { self.frameworks().collect() };
        let recognised = in_reach.into_iter().map(|seen| (seen.framework, seen.version));
        let frameworks = recognised.chain(Catalog::generic().iter().map(|framework| (framework, None)));
        let all = frameworks
            .flat_map(|(framework, version)| framework.knobs().map(move |knob| Candidate { framework, knob, version }));
        all.filter(|candidate| {
            candidate.knob.lever == lever
                && candidate.knob.exists_in(candidate.version)
                && self.admits(candidate.knob)
                && self.can_reach(candidate)
        })
        .collect()
    }

    /// An application's user has its options, the environment and the scheduler, and not the libraries inside it.
    fn can_reach(&self, candidate: &Candidate<'_>) -> bool {
        let Candidate { framework, knob, .. } = candidate;
        self.kind.application.is_none()
            || matches!(framework.layer, Layer::Application | Layer::Platform)
            || framework.traits.contains(&Trait::NoCode)
            || framework.kind_of(knob) == ChangeKind::Env
            || knob.lever == Lever::SharedMemory
            || self.job.has_any_marker(&framework.entry_points)
            || !self
                .job
                .settings_where(self.span, |setting| is_knob(setting, knob) && setting.style == Style::Flag)
                .is_empty()
    }

    fn admits(&self, knob: &Knob) -> bool {
        let is_in_frames = |text: &String| {
            let is_in_trace = self
                .frames
                .iter()
                .any(|frame| [&frame.file, &frame.code, &frame.function].iter().any(|part| holds_word(part, text)));
            is_in_trace || self.job.facts.markers.iter().any(|seen| seen.value == *text)
        };
        let space = self
            .shortage()
            .map(|shortage| if shortage.space == Space::Device { MemorySpace::Device } else { MemorySpace::Host });
        let is_now =
            |activity: &Activity| self.doing(*activity).is_some() || (*activity == Activity::Training && self.trains());
        (knob.during.is_empty() || knob.during.iter().any(is_now))
            && knob.only_with.as_ref().is_none_or(is_in_frames)
            && !knob.unless.as_ref().is_some_and(is_in_frames)
            && knob.space.is_none_or(|own| space.is_none_or(|space| space == own))
    }
}

impl<'a> Job<'a> {
    /// The settings that pass `test`, the one that held at `at` first.
    pub fn settings_where(&self, at: Span, test: impl Fn(&Setting) -> bool) -> Vec<&'a Setting> {
        let failed = self.script_at(at);
        // In a log of several steps, one script's options are not the next one's. Variables do carry over.
        let is_earlier_programs = |setting: &Setting| {
            let earlier = setting.span.filter(|span| setting.style != Style::Env && at.follows(*span));
            failed.zip(earlier).is_some_and(|(failed, span)| self.script_at(span).is_some_and(|its| its != failed))
        };
        let section = |span| self.test_at(span).map(|heading| heading.span);
        let is_another_tests =
            |setting: &Setting| setting.span.and_then(section).is_some_and(|own| Some(own) != section(at));
        let applies = |setting: &&Setting| test(setting) && !is_earlier_programs(setting) && !is_another_tests(setting);
        let mut settings: Vec<_> = self.facts.settings.iter().filter(applies).collect();
        settings.sort_by_key(|setting| {
            let is_other_run = setting.span.is_some_and(|span| !self.runs.are_same(at, span));
            let is_later = setting.span.is_some_and(|span| span.follows(at));
            // A file's settings are in their order already.
            let is_read = setting.origin.is_some();
            let is_typed = is_read || matches!(setting.style, Style::Flag | Style::Override);
            // Of the user's, `--set` has no span and comes before `--context`.
            let nearness = setting.span.map_or(0, |span| 1 + span.line.abs_diff(at.line));
            (
                !setting.from_user,
                is_read,
                setting.span.is_some(),
                is_other_run,
                is_later,
                !is_typed,
                setting.style == Style::Phrase && !is_read,
                nearness,
            )
        });
        settings
    }

    /// The script of the last command above `place`.
    fn script_at(&self, place: Span) -> Option<&'a str> {
        let is_above = |command: &&Command| {
            command.span.is_some_and(|span| place.source == span.source && place.start >= span.start)
        };
        self.facts.commands.iter().filter(|command| !command.is_inexact).rfind(is_above)?.script()
    }

    /// The settings under the surest of the lever's common names that the log has.
    pub fn common_settings(&self, lever: Lever, at: Span) -> Vec<&'a Setting> {
        let names = lever.common_names();
        let named = |test: &dyn Fn(&Setting, &str) -> bool| {
            let matches = |name: &&str| self.settings_where(at, |setting| test(setting, name) && suits(setting, lever));
            let found = names.iter().map(matches).filter(|settings| !settings.is_empty());
            found.min_by_key(|settings| settings.first().map(|best| (!best.from_user, best.origin.is_some())))
        };
        // A script's own variant, such as `finetune_batch_size`.
        let is_variant = |setting: &Setting, name: &str| {
            let is_prefixed = setting.key.strip_suffix(name).is_some_and(|rest| rest.ends_with('_'));
            // Of a project's settings only those that the job reads are known, so a looser match is safe there.
            let is_suffixed =
                setting.origin.is_some() && setting.leaf().strip_prefix(name).is_some_and(|rest| rest.starts_with('_'));
            name.contains('_') && (is_prefixed || is_suffixed)
        };
        named(&is_named).or_else(|| named(&is_variant)).unwrap_or_default()
    }
}

fn is_rival(source: &Setting, other: &Setting) -> bool {
    let (Some(own), Some(others)) = (&source.origin, &other.origin) else { return false };
    // A library's keyword is surer than a name that is only read, and that than a config that is handed on whole.
    let is_as_sure = (other.owner.is_some() || source.owner.is_none()) && (!others.is_passed || own.is_passed);
    is_as_sure
        && !others.is_recorded
        && others.site != own.site
        && other.value != Value::Unset
        && other.from_user == source.from_user
}

fn is_knob(setting: &Setting, knob: &Knob) -> bool {
    let name = normalise_name(&knob.name);
    let leaf = name.rsplit('.').next().unwrap_or_default();
    let is_in_its_call = setting.leaf() == leaf
        && setting
            .owner
            .as_ref()
            .is_some_and(|owner| knob.call.as_ref() == Some(owner) || name.starts_with(&normalise_name(owner)));
    if knob.qualified {
        // With `--set`, the user answers the question that was asked, by whatever name.
        let is_answer =
            setting.from_user && setting.style == Style::Phrase && name.contains('.') && setting.key == leaf;
        return is_answer || is_in_its_call || (name.contains('.') && is_named(setting, &name));
    }
    // The last part of `buffer.size` is too plain to go by; that of `fabric.precision` is not.
    let is_distinctive = leaf.contains('_') || leaf.len() > "capacity".len();
    is_named(setting, &name)
        || (is_distinctive && is_named(setting, leaf))
        || knob.aliases.iter().any(|alias| is_named(setting, &normalise_name(alias)))
}

fn is_named(setting: &Setting, name: &str) -> bool {
    let Some(before) = setting.key.strip_suffix(name) else { return false };
    match setting.style {
        // A one-word name in a sentence is no setting.
        Style::Phrase => {
            (before.is_empty() && (name.contains('_') || name == "lr" || setting.from_user))
                || (before.ends_with('_') && name.contains('_'))
        }
        _ => before.is_empty() || before.ends_with('.'),
    }
}

/// Whether a like-named setting can be this lever, by its value and by the other words in its name.
fn suits(setting: &Setting, lever: Lever) -> bool {
    let takes_text = lever.is_switch()
        || matches!(lever, Lever::HostMemory | Lever::SharedMemory | Lever::VisibleDevices | Lever::MemoryCap);
    let is_a_picture = lever == Lever::Resolution && setting.value.sides().is_some();
    let has_fitting_value =
        takes_text || is_a_picture || setting.value.number().is_some() || setting.value == Value::Unset;
    let is_foreign = || setting.key.split(['.', '_', '/']).any(|word| lever.foreign_words().contains(&word));
    // A transformer's patch is a few pixels, and a smaller one takes more memory.
    let is_tiny = lever == Lever::Resolution && setting.value.number().is_some_and(|side| side <= 32.0);
    has_fitting_value && !is_foreign() && !is_tiny
}

/// `ppo` is in `train_ppo.py`, and not in `support.py`.
fn holds_word(text: &str, word: &str) -> bool {
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(|letter: char| letter.is_ascii_alphabetic()) || word.starts_with('_'))
}
