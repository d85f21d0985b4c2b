//! Reading and checking a catalog file.

use std::ops::Range;

use serde::Deserialize;
use toml::Spanned;

use super::framework::{Framework, Knob, Layer, MOST_WEIGHT, release};
use crate::report::ChangeKind;

/// The newest format that this release reads. Every older one must stay readable.
const FORMAT: u32 = 1;

/// A mistake in a catalog file.
#[derive(Debug, Clone, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct CatalogError {
    message: String,
    line: usize,
    range: Range<usize>,
}

impl CatalogError {
    fn new(toml: &str, range: Range<usize>, message: impl Into<String>) -> Self {
        let line = toml.bytes().take(range.start).filter(|&byte| byte == b'\n').count() + 1;
        Self { message: message.into(), line, range }
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line that is wrong, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    #[cfg(feature = "cli")]
    pub(crate) fn range(&self) -> Range<usize> {
        self.range.clone()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: Spanned<u32>,
    framework: Vec<Spanned<Framework>>,
}

#[derive(Deserialize)]
struct Header {
    format: Spanned<u32>,
}

pub fn read(toml: &str) -> Result<Vec<Framework>, CatalogError> {
    let check_format = |format: &Spanned<u32>| match *format.get_ref() {
        1..=FORMAT => Ok(()),
        other => Err(CatalogError::new(toml, format.span(), format!("this oomdoc reads format {FORMAT}, not {other}"))),
    };
    let file: File = toml::from_str(toml).or_else(|error: toml::de::Error| {
        // A later format's new fields are better reported as a later format.
        toml::from_str(toml).map_or(Ok(()), |header: Header| check_format(&header.format))?;
        Err(CatalogError::new(toml, error.span().unwrap_or(0..0), error.message()))
    })?;
    check_format(&file.format)?;
    for entry in &file.framework {
        let framework = entry.get_ref();
        check_framework(framework).map_err(|message| CatalogError::new(toml, entry.span(), message))?;
        for knob in &framework.knobs {
            check_knob(framework, knob.get_ref()).map_err(|message| CatalogError::new(toml, knob.span(), message))?;
        }
    }
    Ok(file.framework.into_iter().map(Spanned::into_inner).collect())
}

fn check_framework(framework: &Framework) -> Result<(), &'static str> {
    if framework.recognise.is_empty() && framework.commands.is_empty() && framework.layer != Layer::Fallback {
        return Err("`recognise` needs at least one word that this framework's logs hold");
    }
    if framework.markers().any(|marker| marker.len() < 4) {
        return Err("a word to recognise needs at least four characters, or every log would match");
    }
    if framework
        .leanings
        .iter()
        .any(|leaning| !(1..=MOST_WEIGHT.unsigned_abs()).contains(&leaning.weight.unsigned_abs()))
    {
        return Err("a leaning's `weight` is from 1 to 6, or from -1 to -6 against its cause");
    }
    Ok(())
}

fn check_knob(framework: &Framework, knob: &Knob) -> Result<(), &'static str> {
    let kind = knob.kind.or(framework.kind).ok_or("this knob needs a `kind`, or its framework does")?;
    let rules = [
        (knob.name.is_empty() || knob.name.contains(char::is_whitespace), "`name` must be one word"),
        (kind == ChangeKind::Flag && !knob.name.starts_with('-'), "a flag's `name` starts with its dashes"),
        (kind == ChangeKind::Code && knob.apply.is_none(), "a knob of kind `code` needs `apply`, the line to paste"),
        (
            knob.lever.is_switch() && knob.value.is_none() && kind != ChangeKind::Code,
            "this lever is a switch, so its knob needs a `value`",
        ),
        (knob.multiple_of == Some(0), "`multiple_of` must be at least 1"),
        (knob.recommended.is_some_and(|value| value <= 0.0 || !value.is_finite()), "`recommended` must be above 0"),
        (
            [&knob.since, &knob.before].into_iter().flatten().any(|version| release(version).is_empty()),
            "a version is written like \"2.1\"",
        ),
        (knob.with.len() + knob.also.len() > 2, "a fix has at most three changes, so `with` and `also` can add two"),
    ];
    rules.into_iter().find(|(is_broken, _)| *is_broken).map_or(Ok(()), |(_, message)| Err(message))
}
