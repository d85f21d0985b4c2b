//! One setting as this job has it.

use crate::catalog::{Framework, Knob};
use crate::facts::{Authority, Claim, Doubt, Value};
use crate::report::CurrentSource;

#[derive(Clone, Copy, Default)]
pub struct Setting<'a> {
    pub knob: Option<(&'a Framework, &'a Knob)>,
    /// Whether the knob's framework printed a version to check `since` against.
    pub is_version_known: bool,
    /// The claims are of the knob itself, and not of a script's own name for the same thing.
    pub is_knobs_own: bool,
    /// The claim that gives its value.
    pub value_from: Option<&'a Claim>,
    /// The claim that best shows how the user writes it.
    pub spelling_from: Option<&'a Claim>,
    /// The claim of the job's own files, as they are now.
    pub source: Option<&'a Claim>,
    /// The files set it in another place too, which the job read as surely.
    pub has_rival: bool,
    /// The log or the run's record has the value that the files hold.
    pub is_borne_out: bool,
    /// The claim of the setting whose value it takes when it is left unset.
    pub(super) default_from: Option<&'a Claim>,
}

impl<'a> Setting<'a> {
    /// `claims` has the surest first.
    pub(super) fn of(claims: &[&'a Claim]) -> Self {
        // An option that is `None` leaves the value to another line.
        let has_a_line = claims.iter().any(|claim| claim.is_in_source() && claim.value != Value::Unset);
        let is_none = |claim: &Claim| claim.value == Value::Unset && claim.doubt() != Some(Doubt::Undecided);
        let is_left_open = |claim: &Claim| has_a_line && claim.is_in_source() && is_none(claim);
        let claims: Vec<_> = claims.iter().copied().filter(|claim| !is_left_open(claim)).collect();
        let surest = claims.iter().copied().find(|claim| claim.doubt() != Some(Doubt::Undecided));
        let in_source = || claims.iter().copied().filter(|claim| claim.is_in_source());
        // Of several lines, the one that holds what the run is known to have had is the one that gave it.
        let known = surest.filter(|claim| !claim.is_in_source());
        let agreeing = in_source().find(|claim| known.is_some_and(|known| known.value.agrees_with(&claim.value)));
        let source = agreeing.or(in_source().next());
        let is_open = |other: &Claim| agreeing.is_none_or(|agreeing| agreeing.value == other.value);
        let outside_files = claims.iter().copied().filter(|claim| claim.origin.is_none());
        Self {
            value_from: surest,
            spelling_from: outside_files.chain(source).min_by_key(|claim| claim.style.doubt()).or(surest),
            source,
            is_borne_out: source.is_some_and(|source| {
                claims.iter().any(|claim| !claim.is_in_source() && claim.value.agrees_with(&source.value))
            }),
            has_rival: source.is_some_and(|source| in_source().any(|other| is_open(other) && is_rival(source, other))),
            ..Self::default()
        }
    }

    /// Whether it is a switch that is on when it is false, as `disable_gradient_checkpointing` is.
    pub fn is_inverted(&self) -> bool {
        let Some((_, knob)) = self.knob else { return false };
        knob.value.as_ref().is_some_and(|on| on.value() == Value::Bool(false))
            && self.value_from.is_none_or(|claim| claim.leaf() == knob.keys().0)
    }

    /// Whether the job's command gives a framework's keyword as a flag, and so can give the others too.
    pub fn is_keyword_as_flag(&self) -> bool {
        let is_typed = |claim: &Claim| {
            claim.name.starts_with("--") && self.knob.is_some_and(|(_, knob)| claim.key == knob.keys().0)
        };
        // A script that passes it on by name has declared its own options.
        self.spelling_from.is_some_and(is_typed) && self.source.is_none_or(|claim| claim.owner.is_none())
    }

    /// The value that the job ran with, and how that is known.
    pub fn current(&self) -> Option<(Value, CurrentSource)> {
        if let Some(claim) = self.value_from.filter(|claim| claim.value != Value::Unset) {
            let source = match claim.authority {
                Authority::User | Authority::Process => CurrentSource::User,
                Authority::Probe | Authority::Command | Authority::Printed => CurrentSource::Log,
                Authority::RunRecord | Authority::Source | Authority::Guess => CurrentSource::Project,
            };
            return Some((claim.value.clone(), source));
        }
        // The job set it, so no default applies.
        if self.source.is_some_and(|source| source.doubt() == Some(Doubt::Undecided)) {
            return None;
        }
        let inherited = self.default_from.map(|claim| claim.value.clone());
        let default = inherited.or_else(|| Some(self.knob?.1.default.as_ref()?.value()))?;
        Some((default, CurrentSource::Default))
    }
}

fn is_rival(source: &Claim, other: &Claim) -> bool {
    // A call that the catalog knows is surer than any keyword, and that than a name that is only read.
    let sureness = |claim: &Claim| (claim.authority, claim.role.is_some(), claim.owner.is_some());
    // A second setting that was surely read, and is 1, is not the one to lower.
    let is_beside = other.name != source.name && other.doubt().is_none() && other.value.count() == Some(1);
    !is_beside && sureness(other) >= sureness(source) && other.site() != source.site() && other.value != Value::Unset
}
