//! The job's settings at one failure, and which of its programs' knobs apply there.

use super::whole::Job;
use super::{Data, Incident};
use crate::catalog::{Framework, Knob, Layer, Trait};
use crate::config::{self, Config, Offer, Program, Scope, Setting};
use crate::facts::{Activity, Claim, Command, Lever, Located, Param, Sign, Space, Span, Style};
use crate::report::{ChangeKind, MemorySpace};

struct At<'a> {
    job: &'a Job<'a>,
    place: Span,
    script: Option<&'a str>,
}

impl Scope for At<'_> {
    fn place(&self) -> Span {
        self.place
    }

    fn holds(&self, claim: &Claim) -> bool {
        let Some(span) = claim.span else { return true };
        // In a log of several steps, one script's options are not the next one's. Variables do carry over.
        let is_earlier_programs = self.script.is_some()
            && claim.style != Style::Env
            && self.place.follows(span)
            && self.job.script_at(span).is_some_and(|script| Some(script) != self.script);
        let test = |span| self.job.test_at(span).map(|heading| heading.span);
        !is_earlier_programs && test(span).is_none_or(|own| Some(own) == test(self.place))
    }

    fn is_same_run(&self, span: Span) -> bool {
        self.job.runs.are_same(self.place, span)
    }
}

impl<'a> Job<'a> {
    pub fn config_at(&'a self, place: Span) -> Config<'a> {
        let programs: Vec<_> =
            self.in_use().map(|seen| Program { framework: seen.framework, version: seen.version }).collect();
        config::resolve(&self.facts.claims, &programs, &At { job: self, place, script: self.script_at(place) })
    }

    /// The script of the last command above `place`.
    fn script_at(&self, place: Span) -> Option<&'a str> {
        let is_above = |command: &&Command| {
            command.span.is_some_and(|span| place.source == span.source && place.start >= span.start)
        };
        self.facts.commands.iter().filter(|command| !command.is_inexact).rfind(is_above)?.script()
    }
}

impl<'a> Incident<'a> {
    /// `None` if neither the catalog nor the log knows of this lever here.
    pub fn setting(&self, lever: Lever) -> Option<Setting<'a>> {
        if self.job.lacks(lever) {
            return None;
        }
        let applies =
            |offer: &Offer<'a>| self.is_of_this_runtime(offer) && self.admits(offer.knob) && self.can_reach(offer);
        let own = self.config.setting(lever, applies);
        let is_from_a_loader = |setting: &Setting<'_>| setting.source.is_some_and(|source| source.role.is_some());
        // A script that only predicts has one loader, whatever it is called.
        if lever == Lever::BatchSize && self.infers() && !own.as_ref().is_some_and(is_from_a_loader) {
            let only = self.config.setting(Lever::EvalBatchSize, applies).filter(is_from_a_loader);
            return only.or(self.samples_as_batch()).or(own);
        }
        own
    }

    /// A planned job that states no batch has one prompt, so the samples for each prompt are its batch.
    pub(super) fn samples_as_batch(&self) -> Option<Setting<'a>> {
        let config = &self.config;
        let has_other = [Lever::BatchSize, Lever::EvalBatchSize, Lever::Beams].map(|lever| config.get(lever).is_some());
        let is_alone = self.job.given.is_planned && self.infers() && !has_other.contains(&true);
        config.get(Param::ReturnedSequences).filter(|_| is_alone).map(|claim| config.around(claim))
    }

    /// The lever's value, where the log or the user gives it.
    pub fn value(&self, lever: Lever) -> Option<Located<f64>> {
        if let Some(count) = self.supposed_count(lever) {
            return Some(Located::new(count as f64, self.span));
        }
        let claim = self.setting(lever)?.value_from?;
        Some(Located::new(claim.value.number()?, claim.span.unwrap_or(self.span)))
    }

    /// Whether the log or the user gives its value. Every project has a batch somewhere, so one there shows less.
    pub fn is_stated(&self, lever: Lever) -> bool {
        let claim = || self.setting(lever)?.value_from;
        self.supposed_count(lever).is_some() || claim().is_some_and(|claim| claim.origin.is_none() || claim.is_given())
    }

    /// Whether a setting, a shape, the frames or its program's entry show that the job works on batches.
    pub fn has_batch(&self) -> bool {
        let is_programs = |(framework, _): (&Framework, _)| framework.layer < Layer::Runtime;
        let is_set = |own: Setting<'a>| own.value_from.or(own.source).is_some() || own.knob.is_some_and(is_programs);
        let is_one_at_a_time = self.shows(Sign::OneSample) || self.data() == Some(Data::Video);
        let is_in_a_text_model = self.pass().is_some() && self.data() == Some(Data::Text) && !self.infers();
        self.batch().or(self.leading_axis()).is_some()
            || self.samples().is_some()
            || self.shows(Sign::Simulator)
            || self.has_trait(Trait::Server)
            || self.setting(Lever::BatchSize).is_some_and(is_set)
            || (!is_one_at_a_time && (self.shows(Sign::Batched) || self.trains() || is_in_a_text_model))
    }

    fn is_of_this_runtime(&self, offer: &Offer<'_>) -> bool {
        let runtimes = offer.framework.runtime.zip(self.kind.runtime);
        // Another runtime's pool is the one thing of its own that can stand in this one's way.
        offer.knob.lever == Lever::Preallocation || runtimes.is_none_or(|(own, failed)| own == failed.value)
    }

    /// An application's user has its options, the environment and the scheduler, and not the libraries inside it.
    fn can_reach(&self, offer: &Offer<'_>) -> bool {
        let Offer { framework, knob, .. } = offer;
        self.kind.application.is_none()
            || matches!(framework.layer, Layer::Application | Layer::Platform)
            || framework.traits.contains(&Trait::NoCode)
            || framework.kind_of(knob) == ChangeKind::Env
            || knob.lever == Lever::SharedMemory
            || self.job.has_any_marker(&framework.entry_points)
            || offer.is_typed
    }

    fn admits(&self, knob: &Knob) -> bool {
        let space = self
            .shortage()
            .map(|shortage| if shortage.space == Space::Device { MemorySpace::Device } else { MemorySpace::Host });
        let is_now =
            |activity: &Activity| self.doing(*activity).is_some() || (*activity == Activity::Training && self.trains());
        (knob.during.is_empty() || knob.during.iter().any(is_now))
            && knob.only_with.as_ref().is_none_or(|text| self.mentions(text))
            && !knob.unless.as_ref().is_some_and(|text| self.mentions(text))
            && (knob.commands.is_empty() || knob.commands.iter().any(|words| self.was_started_by(words)))
            && !knob.not_commands.iter().any(|words| self.was_started_by(words))
            && knob.space.is_none_or(|own| space.is_none_or(|space| space == own))
    }

    pub fn mentions(&self, text: &str) -> bool {
        let mut parts = self.frames.iter().flat_map(|frame| [&frame.file, &frame.code, &frame.function]);
        parts.any(|part| holds_word(part, text)) || self.job.facts.markers.iter().any(|seen| seen.value == text)
    }

    /// Where the log does not show the command, its outermost frame shows the executable or the script.
    fn was_started_by(&self, words: &str) -> bool {
        let mut scripts = self.frames.iter().filter(|frame| frame.function == "<module>");
        self.job.commands_at(self.span).any(|command| command.holds(words))
            || scripts
                .any(|frame| frame.file.strip_suffix(words).is_some_and(|rest| rest.is_empty() || rest.ends_with('/')))
    }
}

/// `ppo` is in `train_ppo.py`, and not in `support.py`.
fn holds_word(text: &str, word: &str) -> bool {
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(|letter: char| letter.is_ascii_alphabetic()) || word.starts_with('_'))
}
