//! What the user knows and the log does not.

use std::path::{Path, PathBuf};

use crate::catalog::{Card, Catalog, CatalogError, Model};
use crate::facts::{Authority, Bytes, Claim, Command, Device, Style, Tried, Value, Work};
use crate::job::Given;
use crate::parse::is_a_picture_size;
#[cfg(feature = "project")]
use crate::project::Disk;

/// Facts about a job that its log does not hold. They beat the log where the two disagree.
///
/// ```
/// let options = oomdoc::Options::default().device_memory(24 << 30).set("batch_size", "64");
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) given: Given,
    pub(crate) claims: Vec<Claim>,
    pub(crate) command: Option<Command>,
    pub(crate) programs: Vec<String>,
    /// Packages, with the versions that the user says they have.
    pub(crate) versions: Vec<(String, String)>,
    pub(crate) tried: Vec<Tried>,
    pub(crate) model: Option<String>,
    pub(crate) device: Option<Device>,
    /// Each file's name and text.
    pub(crate) contexts: Vec<(String, String)>,
    pub(crate) catalog: Catalog,
    #[cfg(feature = "project")]
    pub(crate) project: Option<Disk>,
    pub(crate) checkpoints: Option<Checkpoints>,
}

/// How to read a checkpoint by its name.
#[derive(Debug, Clone)]
pub(crate) struct Checkpoints {
    /// It takes the name, the folder that the name starts from, and whether the name is the user's own.
    pub find: fn(&str, &Path, bool) -> Result<Option<Model>, String>,
    /// The project's. Without it, only the model that the user names is looked for.
    pub folder: Option<PathBuf>,
}

impl Options {
    /// The device memory that the job could use, in bytes.
    pub fn device_memory(mut self, bytes: u64) -> Self {
        self.given.device_memory = Some(Bytes(bytes)).filter(|_| bytes > 0);
        self
    }

    /// The device, by a name such as `4090` or `A100 80GB`. A [`device_memory`](Self::device_memory) beats its size.
    ///
    /// # Errors
    ///
    /// If the name is not known, or is that of cards of several sizes.
    pub fn device(mut self, name: &str) -> Result<Self, UnknownDevice> {
        let card = Card::typed(name).map_err(UnknownDevice)?;
        self.given.device_memory = self.given.device_memory.or(Some(card.memory));
        self.device = Some(Device { name: card.name, total: self.given.device_memory, ..Device::default() });
        Ok(self)
    }

    /// How many devices the job has.
    pub fn devices(self, count: u32) -> Self {
        self.set("world_size", &count.to_string())
    }

    /// The RAM that the job could use, in bytes.
    pub fn host_memory(mut self, bytes: u64) -> Self {
        self.given.host_memory = Some(Bytes(bytes)).filter(|_| bytes > 0);
        self
    }

    /// The job's own exit status: 137 is a kill, and 0 means that it survived what it logged.
    pub fn exit_code(mut self, code: i32) -> Self {
        self.given.exit_code = Some(code);
        self
    }

    /// A setting that the log does not print. A name with dashes in front is taken as a flag.
    pub fn set(mut self, name: &str, value: &str) -> Self {
        if let Some(package) = name.strip_suffix("_version") {
            self.versions.insert(0, (package.to_lowercase(), value.to_owned()));
        }
        let style = match name {
            _ if name.starts_with('-') => Style::Flag,
            _ if crate::parse::is_variable(name) => Style::Env,
            _ if name.contains('.') => Style::Config,
            _ => Style::Phrase,
        };
        // The last one given wins, and the first one listed is the one used.
        let claim = Claim::new(name, typed_value(name, value), style, None);
        let key = usual_name(name).map_or(claim.key.clone(), str::to_owned);
        self.claims.insert(0, Claim { key, ..claim.with_authority(Authority::User) });
        self
    }

    /// The job's command line, as it was typed. It is read, and never run.
    pub fn command(mut self, line: &str) -> Self {
        self.command = crate::parse::command_of_line(line);
        self
    }

    /// What the job does.
    pub fn work(mut self, work: Work) -> Self {
        self.given.work = Some(work);
        self
    }

    /// The step at which the job failed; 0 is before the first had ended.
    pub fn step(mut self, step: u64) -> Self {
        self.given.step = Some(step);
        self
    }

    /// The application or framework, by its id in the catalog. A team's own [`catalog`](Self::catalog) comes first.
    ///
    /// # Errors
    ///
    /// If the catalog has no such id.
    pub fn program(mut self, id: &str) -> Result<Self, UnknownProgram> {
        const MOST_EDITS: usize = 3;
        let plain = |id: &str| id.to_lowercase().replace(['-', '_', ' ', '.'], "");
        let distances = self.catalog.ids().map(|own| (strsim::osa_distance(&plain(own), &plain(id)), own.to_owned()));
        match distances.min() {
            Some((0, own)) => self.programs.push(own),
            nearest => {
                let nearest = nearest.filter(|(edits, _)| *edits <= MOST_EDITS).map(|(_, own)| own);
                return Err(UnknownProgram { id: id.to_owned(), nearest });
            }
        }
        Ok(self)
    }

    /// The model, by its Hub id or its name. No file is read: pass a checkpoint's `config.json` as a
    /// [`context`](Self::context).
    pub fn model(mut self, name: &str) -> Self {
        self.model = Some(name.to_owned());
        self.set("model_name_or_path", name)
    }

    /// A change that did not help, with the value that it was changed to. It is evidence, and is not offered again.
    pub fn tried(mut self, name: &str, value: Option<&str>) -> Self {
        self.tried.push(Tried::new(name, value.map(|value| typed_value(name, value))));
        self
    }

    /// A config file, launch script or `nvidia-smi` output to take settings from. The ending of `name` tells its language.
    pub fn context(mut self, name: &str, text: &str) -> Self {
        self.contexts.push((name.to_owned(), text.to_owned()));
        self
    }

    /// The folder of the job's own files. Those that the log leads to are read, for values and the lines that set them.
    /// Without it, no file is read.
    #[cfg(feature = "project")]
    pub fn project(mut self, folder: impl AsRef<Path>) -> Self {
        self.project = Some(Disk::new(folder.as_ref()));
        self
    }

    /// A team's own frameworks, in the TOML of the built-in catalog.
    ///
    /// # Errors
    ///
    /// If the text is not a valid catalog; the error gives the line.
    pub fn catalog(mut self, toml: &str) -> Result<Self, CatalogError> {
        self.catalog.add(toml)?;
        Ok(self)
    }
}

/// A name that does not tell a device.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct UnknownDevice(String);

/// A program that the catalog does not have.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the catalog has no program {id}{}", nearest.as_ref().map(|own| format!("; the nearest is {own}")).unwrap_or_default())]
pub struct UnknownProgram {
    id: String,
    nearest: Option<String>,
}

/// Why a file that the user gave can give nothing.
pub fn why_unread(name: &str, text: &str) -> Option<String> {
    #[cfg(feature = "project")]
    if crate::project::can_read_context(name, text) {
        return None;
    }
    if crate::parse::lists_devices(&crate::clean::Document::verbatim(0, text)) {
        return None;
    }
    #[cfg(feature = "project")]
    let reason =
        format!("its name must end in {}, unless it is the output of nvidia-smi", crate::project::CONTEXT_ENDINGS);
    #[cfg(not(feature = "project"))]
    let reason = "without the `project` feature, only the output of nvidia-smi is";
    Some(format!("{name} cannot be read for settings: {reason}."))
}

pub(super) fn typed_value(name: &str, text: &str) -> Value {
    if is_a_picture_size(name) && !text.contains(",0") { Value::read(text) } else { Value::read_grouped(text) }
}

/// Words that are too plain to look for in a log, and that `--set` takes all the same.
fn usual_name(name: &str) -> Option<&'static str> {
    const NAMES: [(&str, &str); 4] = [
        ("attention", "attn_implementation"),
        ("autocast", "amp_dtype"),
        ("frames", "num_frames"),
        ("new_tokens", "max_new_tokens"),
    ];
    NAMES.into_iter().find(|(plain, _)| *plain == name).map(|(_, usual)| usual)
}
