//! How this user writes a parameter. A spelling seen in the log beats the catalog's.

use crate::catalog::{Framework, Knob, Layer, Syntax};
use crate::facts::{Setting, Style, is_plain_name, normalise_name};
use crate::job::{Dial, Job};
use crate::report::ChangeKind;

#[derive(Debug, Clone)]
pub struct Spelling<'a> {
    pub parameter: String,
    pub kind: ChangeKind,
    /// The function that a keyword goes to.
    pub call: Option<&'a str>,
    /// The catalog's own line to paste.
    pub template: Option<&'a str>,
    pub syntax: Syntax,
    /// What the log leaves open about it.
    pub doubt: Option<String>,
    /// The setting as the job's own files have it.
    pub source: Option<&'a Setting>,
    pub has_rival: bool,
}

impl<'a> Spelling<'a> {
    pub fn of(job: &Job<'a>, dial: &Dial<'a>) -> Option<Self> {
        let source = dial.source.filter(|setting| is_plain_name(&setting.name));
        let at_site = source.filter(|setting| setting.origin.as_ref().is_some_and(|origin| origin.site.is_some()));
        let logged = Self::as_logged(job, dial);
        let at_site = at_site.map(|setting| Self::of_setting(job, setting));
        let spelling =
            at_site.filter(|own| logged.as_ref().is_none_or(|logged| logged.parameter != own.parameter)).or(logged)?;
        Some(Self { source, has_rival: dial.has_rival, ..spelling })
    }

    fn as_logged(job: &Job<'a>, dial: &Dial<'a>) -> Option<Self> {
        let from_knob = dial.knob.map(|(framework, knob)| Self::of_knob(job, framework, knob));
        let is_plain = |setting: &&Setting| is_plain_name(&setting.name.replace(' ', "_"));
        let Some(setting) = dial.spelling_from.filter(is_plain) else { return from_knob };
        // A runtime's `batch_size` is any script's; a framework's own setting has one right place.
        let is_frameworks =
            dial.is_knobs_own && dial.knob.is_some_and(|(framework, _)| framework.layer != Layer::Fallback);
        let own = from_knob.clone().filter(|knob| is_frameworks && knob.kind != ChangeKind::Code);
        let is_above_runtime = dial.knob.is_some_and(|(framework, _)| framework.layer != Layer::Runtime);
        let from_log = Self::of_setting(job, setting);
        Some(match (setting.style, own) {
            (Style::Phrase, _) => {
                from_knob.filter(|knob| knob.kind != ChangeKind::Code || !setting.from_user).unwrap_or(from_log)
            }
            (Style::Flag | Style::Override, Some(own)) if own.kind == from_log.kind => {
                Self { template: own.template, ..from_log }
            }
            (Style::Parsed, Some(own)) if own.kind == ChangeKind::Flag => own,
            (Style::Keyword | Style::Config, Some(own))
                if (is_above_runtime && from_log.kind != ChangeKind::Override) || own.kind == ChangeKind::Env =>
            {
                own
            }
            _ => from_log,
        })
    }

    /// A name that only a message gives.
    pub fn bare(name: &str, kind: ChangeKind) -> Self {
        Self {
            parameter: name.to_owned(),
            kind,
            call: None,
            template: None,
            syntax: Syntax::Yaml,
            doubt: None,
            source: None,
            has_rival: false,
        }
    }

    pub fn of_knob(job: &Job<'_>, framework: &'a Framework, knob: &'a Knob) -> Self {
        let call = knob.call.as_deref().or(framework.call.as_deref());
        let bare = Self::bare(&knob.name, framework.kind_of(knob));
        let spelling = Self { call, template: knob.apply.as_deref(), syntax: framework.syntax, ..bare };
        match spelling.kind {
            ChangeKind::Flag if job.has_any_marker(&framework.keywords_with) => Self {
                parameter: knob.name.trim_start_matches('-').replace('-', "_"),
                kind: ChangeKind::Keyword,
                ..spelling
            },
            ChangeKind::Keyword if job.has_any_marker(&framework.entry_points) => spelling.into_flag(),
            _ => spelling,
        }
    }

    pub fn of_setting(job: &Job<'_>, setting: &'a Setting) -> Self {
        // A constant that is passed as a keyword is not itself one.
        let call = setting.owner.as_deref().filter(|_| normalise_name(&setting.name) == setting.key);
        let plain = |kind| Self { call, ..Self::bare(&setting.name, kind) };
        let takes_overrides = || job.facts.settings.iter().any(|other| other.style == Style::Override);
        match setting.style {
            Style::Flag => plain(ChangeKind::Flag),
            Style::Override => plain(ChangeKind::Override),
            Style::Env => plain(ChangeKind::Env),
            Style::Keyword => plain(ChangeKind::Keyword),
            Style::Config if setting.name.contains('.') && takes_overrides() => plain(ChangeKind::Override),
            Style::Config | Style::Phrase => {
                // A log's dump need not be in the syntax of the file that it came from; a file that the user gave is.
                let template = setting.form.as_deref().filter(|_| setting.from_user || setting.origin.is_some());
                Self { parameter: setting.name.replace(' ', "_"), template, ..plain(ChangeKind::Config) }
            }
            Style::Parsed => {
                // argparse prints `--batch-size` and `--batch_size` alike.
                let dashed = setting.name.replace('_', "-");
                let doubt = (dashed != setting.name).then(|| format!("The script may spell it --{dashed}."));
                Self { doubt, ..plain(ChangeKind::Keyword).into_flag() }
            }
        }
    }

    /// A keyword, as the flag that a parser of dataclasses makes of it.
    pub fn into_flag(self) -> Self {
        if self.kind != ChangeKind::Keyword {
            return self;
        }
        Self { parameter: format!("--{}", self.parameter), kind: ChangeKind::Flag, call: None, template: None, ..self }
    }

    /// Another parameter that is set in the same place.
    pub fn sibling(&self, name: &str) -> Self {
        let needs_dashes = self.kind == ChangeKind::Flag && !name.starts_with('-');
        Self {
            parameter: if needs_dashes { format!("--{name}") } else { name.to_owned() },
            doubt: None,
            source: None,
            has_rival: false,
            ..self.clone()
        }
    }
}
