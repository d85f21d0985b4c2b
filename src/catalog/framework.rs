//! One framework's entry, as its TOML has it.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::Deserialize;
use toml::Spanned;

use crate::facts::{Activity, Lever, Tried, Value, normalise_name};
use crate::report::{Cause, ChangeKind, Effect, MemorySpace};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Framework {
    pub id: String,
    pub name: String,
    #[serde(default)]
    pub layer: Layer,
    /// The upstream version that the entry was checked against.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only `oomdoc frameworks` shows it"))]
    pub checked: String,
    /// Words in a log, or parts of a frame's path, that show it to be in use.
    #[serde(default)]
    pub recognise: Vec<String>,
    /// Runs of whole words which, in a command, show it to be in use.
    #[serde(default)]
    pub commands: Vec<String>,
    /// The one runtime that it works on. A failure of another gets none of its knobs.
    pub runtime: Option<Runtime>,
    /// The server that it is, whose way of laying out a device is known.
    pub engine: Option<Engine>,
    /// Its names on PyPI, by which its version is found.
    #[serde(default)]
    pub packages: Vec<String>,
    /// Words in a command or its script which show that the knobs can be given as flags.
    #[serde(default)]
    pub entry_points: Vec<String>,
    /// Words which show that it is used as a library, so that its flags are keywords of `call`.
    #[serde(default)]
    pub keywords_with: Vec<String>,
    /// The default for its knobs.
    pub kind: Option<ChangeKind>,
    /// The default for its knobs.
    pub call: Option<String>,
    #[serde(default)]
    pub syntax: Syntax,
    /// What stands between an option's name and its value, where that is not the usual for its kind.
    pub separator: Option<Separator>,
    #[serde(default)]
    pub traits: Vec<Trait>,
    /// Levers that must not be offered under it, though a layer below has them.
    #[serde(default)]
    pub lacks: Vec<Lever>,
    /// What must be done after any change for the change to take effect.
    pub after_change: Option<String>,
    #[serde(default)]
    pub defaults: Vec<Defaults>,
    #[serde(default)]
    pub phases: Vec<Phase>,
    #[serde(default)]
    pub leanings: Vec<Leaning>,
    #[serde(default)]
    pub(super) knobs: Vec<Spanned<Knob>>,
}

/// Where a framework stands in a job's stack. The spelling of the first layer that has a lever is the one to use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layer {
    #[default]
    Application,
    Trainer,
    Library,
    Runtime,
    Platform,
    Fallback,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    PyTorch,
    #[strum(to_string = "JAX")]
    Jax,
    TensorFlow,
    Julia,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    Vllm,
    Sglang,
    LlamaCpp,
    Ollama,
}

impl Engine {
    pub fn takes_gguf(self) -> bool {
        matches!(self, Self::LlamaCpp | Self::Ollama)
    }
}

/// Settings that a job has under it unless they are changed, and that a budget depends on.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defaults {
    pub sets: BTreeMap<String, Literal>,
    pub since: Option<String>,
    pub before: Option<String>,
}

/// The language of a framework's config files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Syntax {
    #[default]
    Yaml,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Separator {
    Space,
    Equals,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trait {
    Reinforcement,
    /// It runs a simulator on the GPU, outside the framework's allocator.
    Simulator,
    /// It has no batch: it works on one sample at a time.
    OneSample,
    Server,
    /// Its experience buffer is on the device during training, so a smaller one leaves room for the batch.
    BufferOnDevice,
    /// Its users set options, and never edit its code.
    NoCode,
    Inference,
    Training,
    Text,
    Images,
    Video,
    Audio,
    /// Array or simulation code, with no network.
    Arrays,
    /// It runs in fp16 on a GPU unless it is told otherwise.
    HalfDefault,
    OnPolicy,
    /// It spreads the model's state over devices.
    Sharded,
    Adapters,
    /// It keeps adapters and logits in the model's own type, and not in fp32.
    Narrow,
    /// It trains on a preferred and a rejected answer, against a frozen copy of the model.
    Pairs,
    /// Its pool takes most of the card up front.
    Preallocates,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Phase {
    pub activity: Activity,
    /// The words that finish "it failed ...", where the framework has its own.
    pub name: Option<String>,
    /// Function names, or parts of paths.
    #[serde(default)]
    pub frames: Vec<String>,
    #[serde(default)]
    pub banners: Vec<String>,
}

/// No one fact weighs more for a cause, or against it.
pub const MOST_WEIGHT: i8 = 6;

/// What is known of one program's failures.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Leaning {
    pub cause: Cause,
    pub weight: i8,
    /// It counts only if the log or a frame holds one of these.
    #[serde(default)]
    pub with: Vec<String>,
    pub why: String,
}

/// One framework's spelling of one lever.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Knob {
    pub lever: Lever,
    pub name: String,
    pub kind: Option<ChangeKind>,
    /// The function that it is a keyword of.
    pub call: Option<String>,
    /// The line to paste, with `{name}`, `{value}` or `{changes}` in it.
    pub apply: Option<String>,
    /// Other names under which a log prints it, or a command takes it.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// Its last part alone, such as `batch_size`, may be another setting.
    #[serde(default)]
    pub qualified: bool,

    /// The value to set, for a lever that is a switch.
    pub value: Option<Literal>,
    pub default: Option<Literal>,
    /// The setting whose value it takes when it is left unset.
    pub default_from: Option<String>,
    /// A value known to work well; no larger one is proposed.
    pub recommended: Option<f64>,
    /// Knobs that take the same new value.
    #[serde(default)]
    pub with: Vec<String>,
    /// Knobs that must be given these values with it.
    #[serde(default)]
    pub also: BTreeMap<String, Literal>,
    /// Settings that change by the same ratio, where the job has them.
    #[serde(default)]
    pub scales: Vec<String>,
    /// Switches that must be off beside it.
    #[serde(default)]
    pub turns_off: Vec<String>,
    /// Settings that must be absent beside it.
    #[serde(default)]
    pub takes_out: Vec<String>,

    pub multiple_of: Option<u64>,
    #[serde(default)]
    pub multiple_of_devices: bool,
    /// Settings that it must not go below.
    #[serde(default)]
    pub not_below: Vec<String>,
    /// Settings whose product it must divide.
    #[serde(default)]
    pub divides: Vec<String>,
    /// Its value is shared out among the devices, so a shape shows only one device's part.
    #[serde(default)]
    pub per_device: bool,
    /// It is a size, and a bare number is not MiB.
    #[serde(default)]
    pub needs_unit: bool,

    /// It applies only in these phases.
    #[serde(default)]
    pub during: Vec<Activity>,
    /// It applies only if a frame holds this text, or if this is one of the `recognise` words and the log holds it.
    pub only_with: Option<String>,
    /// The opposite of `only_with`.
    pub unless: Option<String>,
    /// It applies only under these commands or scripts.
    #[serde(default)]
    pub commands: Vec<String>,
    /// The opposite of `commands`.
    #[serde(default)]
    pub not_commands: Vec<String>,
    /// It applies only to a failure in this memory.
    pub space: Option<MemorySpace>,
    pub since: Option<String>,
    pub before: Option<String>,

    /// Where its effect on results is not the lever's usual one.
    pub effect: Option<Effect>,
    pub note: Option<String>,
    #[serde(skip)]
    keys: OnceLock<(String, Vec<String>)>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a number, a string, true or false")]
pub enum Literal {
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
}

impl Literal {
    pub fn value(&self) -> Value {
        match self {
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Integer(integer) => Value::Integer(*integer),
            Self::Float(float) => Value::Float(*float),
            Self::Text(text) => Value::Text(text.clone()),
        }
    }
}

/// Something by which a framework is known.
#[derive(Debug, Clone, Copy)]
pub enum Mark<'a> {
    Id(&'a str),
    Word(&'a str),
    Command(&'a str),
    Package(&'a str),
}

impl Framework {
    pub fn marks(&self) -> impl Iterator<Item = Mark<'_>> {
        let words = self.recognise.iter().map(|word| Mark::Word(word));
        let commands = self.commands.iter().map(|words| Mark::Command(words));
        let packages = self.packages.iter().map(|name| Mark::Package(name));
        words.chain(commands).chain(packages).chain([Mark::Id(&self.id)])
    }

    pub fn knobs(&self) -> impl Iterator<Item = &Knob> {
        self.knobs.iter().map(Spanned::get_ref)
    }

    pub fn kind_of(&self, knob: &Knob) -> ChangeKind {
        knob.kind.or(self.kind).unwrap_or(ChangeKind::Code)
    }

    pub(super) fn markers(&self) -> impl Iterator<Item = &str> {
        let banners = self.phases.iter().flat_map(|phase| &phase.banners);
        let leanings = self.leanings.iter().flat_map(|leaning| &leaning.with);
        let words = self.recognise.iter().chain(&self.entry_points).chain(&self.keywords_with);
        words.chain(banners).chain(leanings).map(String::as_str)
    }
}

impl Knob {
    /// Its name and its aliases, as `normalise_name` writes them.
    pub fn keys(&self) -> &(String, Vec<String>) {
        self.keys
            .get_or_init(|| (normalise_name(&self.name), self.aliases.iter().map(|own| normalise_name(own)).collect()))
    }

    /// A variable that holds a list stands for several levers, and an option in the list names one.
    pub fn is_what_was(&self, tried: &Tried) -> bool {
        let value = self.value.as_ref().map(|value| value.value().to_string()).unwrap_or_default();
        let is_named = [&self.name].into_iter().chain(&self.aliases).any(|name| tried.is_named(name));
        match value.split_once(':') {
            Some((option, _)) if is_named => tried.value.as_ref().is_none_or(|own| own.to_string().contains(option)),
            Some((option, _)) => tried.is_named(option),
            None => is_named,
        }
    }

    /// Whether this version has the knob. An unknown version may.
    pub fn exists_in(&self, version: Option<&str>) -> bool {
        is_between(version, self.since.as_deref(), self.before.as_deref()).unwrap_or(true)
    }
}

impl Defaults {
    /// `None` if that depends on a version that is not known.
    pub fn holds_in(&self, version: Option<&str>) -> Option<bool> {
        is_between(version, self.since.as_deref(), self.before.as_deref())
    }
}

fn is_between(version: Option<&str>, since: Option<&str>, before: Option<&str>) -> Option<bool> {
    let Some(version) = version.map(release) else { return since.or(before).is_none().then_some(true) };
    Some(since.is_none_or(|since| version >= release(since)) && before.is_none_or(|before| version < release(before)))
}

/// The numbers that a version opens with: `2.3.0.dev20240314+cu121` is 2, 3, 0.
pub fn release(version: &str) -> Vec<u64> {
    version
        .split(['.', '+'])
        .map_while(|part| nom::character::complete::u64::<_, ()>(part).ok())
        .map(|(_, number)| number)
        .collect()
}
