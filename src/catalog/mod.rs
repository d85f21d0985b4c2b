//! What each framework calls each lever, and what each accelerator can do. Knows nothing of logs.
//!
//! The data is the TOML under `catalog/`; docs/catalog.md describes its format.

mod accelerator;
#[cfg(feature = "project")]
pub mod calls;
mod file;
mod framework;
mod lever;
pub mod lexicon;
pub mod look_alike;
mod model;
pub mod names;
mod vocabulary;
pub mod words;

use std::sync::{Arc, LazyLock, OnceLock};

pub use accelerator::{Accelerator, Card};
pub use file::{CatalogError, read};
pub use framework::{
    Engine, Framework, Knob, Layer, MOST_WEIGHT, Mark, Phase, Runtime, Separator, Syntax, Trait, release,
};
pub use model::{Block, CacheLayers, Family, Format, Model, Pipeline, Weights, count_in_name};
pub use vocabulary::Vocabulary;

/// A built-in file, with the words that `build.rs` took out of it so that it need not be parsed to be found.
struct BuiltIn {
    ids: &'static [&'static str],
    recognise: &'static [&'static str],
    commands: &'static [&'static str],
    packages: &'static [&'static str],
    toml: &'static str,
}

const BUILT_IN: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/frameworks.rs"));
const BUILT_IN_MARKERS: &[&str] = include!(concat!(env!("OUT_DIR"), "/markers.rs"));

static PARSED: [OnceLock<Vec<Framework>>; BUILT_IN.len()] = [const { OnceLock::new() }; BUILT_IN.len()];
static GENERIC: LazyLock<Vec<Framework>> = LazyLock::new(|| read_built_in(include_str!("../../catalog/generic.toml")));

fn read_built_in(toml: &str) -> Vec<Framework> {
    let frameworks = read(toml);
    debug_assert!(frameworks.is_ok(), "{frameworks:?}");
    frameworks.unwrap_or_default()
}

/// The built-in frameworks, after a team's own.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    own: Arc<Vec<Framework>>,
    /// Made once for all the jobs that are diagnosed with copies of this catalog.
    vocabulary: Arc<OnceLock<Vocabulary>>,
}

impl Catalog {
    pub fn add(&mut self, toml: &str) -> Result<(), CatalogError> {
        Arc::make_mut(&mut self.own).extend(read(toml)?);
        self.vocabulary = Arc::default();
        Ok(())
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        self.vocabulary.get_or_init(|| Vocabulary::with(&self.own))
    }

    /// The frameworks that have an id, a recognising word, a command or a package name for which `is_there` holds.
    pub fn matching(&self, is_there: impl Fn(Mark<'_>) -> bool) -> Vec<&Framework> {
        let files = BUILT_IN.iter().zip(&PARSED).filter(|(file, _)| {
            file.ids.iter().any(|id| is_there(Mark::Id(id)))
                || file.recognise.iter().any(|word| is_there(Mark::Word(word)))
                || file.commands.iter().any(|words| is_there(Mark::Command(words)))
                || file.packages.iter().any(|name| is_there(Mark::Package(name)))
        });
        let built_in = files.flat_map(|(file, parsed)| parsed.get_or_init(|| read_built_in(file.toml)));
        let all = self.own.iter().chain(built_in.filter(|framework| !self.is_own(framework)));
        all.filter(|framework| framework.marks().any(&is_there)).collect()
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        let own = self.own.iter().map(|framework| framework.id.as_str());
        own.chain(BUILT_IN.iter().flat_map(|file| file.ids.iter().copied()))
    }

    #[cfg(any(test, feature = "cli"))]
    pub fn all(&self) -> Vec<&Framework> {
        self.matching(|_| true)
    }

    pub fn is_own(&self, framework: &Framework) -> bool {
        self.own.iter().any(|own| own.id == framework.id)
    }

    /// The spellings to fall back on when no framework has one.
    pub fn generic() -> &'static [Framework] {
        &GENERIC
    }
}

#[cfg(test)]
mod tests;
