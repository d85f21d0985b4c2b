//! A project on this machine. Paths come from logs, so none may lead out of it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use super::launcher::is_launcher;
use super::remembered::{Key, Remembered};
use super::{Files, is_config};

/// Stands for the folder of a log that lies outside the project.
const BESIDE: &str = "(log)/";
const MAX_LISTED: usize = 2000;
/// A data set's folder can hold millions.
const MAX_LOOKED_AT: usize = 20_000;

#[derive(Debug, Clone)]
pub struct Disk {
    root: PathBuf,
    beside: Option<PathBuf>,
    log_time: Option<SystemTime>,
    /// Shared with every disk that is made from this one.
    read: Arc<Mutex<BTreeSet<PathBuf>>>,
    /// Only if the files are taken not to change.
    remembered: Option<Arc<Remembered>>,
}

impl Disk {
    pub fn new(folder: &Path) -> Self {
        let root = fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
        Self { root, beside: None, log_time: None, read: Arc::default(), remembered: None }
    }

    #[cfg(feature = "cli")]
    pub fn in_folder(&self, folder: &Path) -> Self {
        Self { read: self.read.clone(), remembered: self.remembered.clone(), ..Self::new(folder) }
    }

    /// For many jobs at once: it lists each folder and reads each small file once, as do the disks made from it.
    #[cfg(feature = "cli")]
    pub fn remembering(self) -> Self {
        Self { remembered: Some(Arc::default()), ..self }
    }

    #[cfg(feature = "cli")]
    pub fn root(&self) -> &Path {
        &self.root
    }

    #[cfg(feature = "cli")]
    pub fn files_read(&self) -> Vec<PathBuf> {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    /// Lets the run's record be read from beside its log, wherever that is.
    #[cfg(feature = "cli")]
    pub fn with_log(self, log: &Path) -> Self {
        Self { beside: fs::canonicalize(log).ok().and_then(|log| Some(log.parent()?.to_owned())), ..self }
    }

    /// The same for all of a run's folder.
    #[cfg(feature = "cli")]
    pub fn with_run(self, folder: &Path) -> Self {
        Self { beside: fs::canonicalize(folder).ok(), ..self }
    }

    /// One with no files, so that only a run's own record is read.
    #[cfg(feature = "cli")]
    pub fn empty() -> Self {
        Self::new(Path::new("(no project)"))
    }

    /// A file that was saved after this may not be what the job read.
    #[cfg(feature = "cli")]
    pub fn with_log_time(self, log_time: Option<SystemTime>) -> Self {
        Self { log_time, ..self }
    }

    pub fn resolve(&self, path: &str) -> Option<PathBuf> {
        let (root, path) = match format!("{path}/").strip_prefix(BESIDE) {
            Some(rest) => (self.beside.as_ref()?, rest.trim_end_matches('/').to_owned()),
            None => (&self.root, path.to_owned()),
        };
        // Most of the paths that are tried are not there, which one call shows.
        let path = Some(root.join(path)).filter(|path| path.exists())?;
        fs::canonicalize(path).ok().filter(|real| real.starts_with(root))
    }

    fn key(&self, path: &str) -> Key {
        (self.root.clone(), path.to_owned())
    }

    fn recall<T>(&self, path: &str, take: impl FnOnce(&[u8], SystemTime) -> T) -> Option<T> {
        self.remembered.as_ref()?.file(&self.key(path), take)
    }

    fn list_afresh(&self, folder: &str) -> Vec<String> {
        let entries = self.resolve(folder).and_then(|real| fs::read_dir(real).ok()).into_iter().flatten().flatten();
        let name_if_wanted = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let is_source = name.ends_with(".py") || is_launcher(&name) || is_config(&name);
            (is_source || !entry.file_type().ok()?.is_file()).then_some(name)
        };
        let mut names: Vec<_> = entries.take(MAX_LOOKED_AT).filter_map(name_if_wanted).collect();
        names.sort();
        names.truncate(MAX_LISTED);
        names
    }
}

impl Files for Disk {
    fn read(&self, path: &str, limit: u64) -> Option<Vec<u8>> {
        if let Some(bytes) = self.recall(path, |bytes, _| bytes[..limit.min(bytes.len() as u64) as usize].to_vec()) {
            return Some(bytes);
        }
        let real = self.resolve(path)?;
        let metadata = real.metadata().ok().filter(fs::Metadata::is_file)?;
        let mut bytes = Vec::new();
        File::open(&real).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
        if let (Some(remembered), Ok(saved)) = (&self.remembered, metadata.modified())
            && (bytes.len() as u64) < limit
        {
            remembered.keep(self.key(path), &bytes, saved);
        }
        self.read.lock().unwrap_or_else(PoisonError::into_inner).insert(real);
        Some(bytes)
    }

    fn list(&self, folder: &str) -> Vec<String> {
        match &self.remembered {
            Some(remembered) => remembered.listing(self.key(folder), || self.list_afresh(folder)),
            None => self.list_afresh(folder),
        }
    }

    fn is_newer(&self, path: &str) -> bool {
        // A copy or a checkout writes a folder's files in any order.
        const SAME_MOMENT: Duration = Duration::from_secs(1);
        let saved =
            || self.recall(path, |_, saved| saved).or_else(|| self.resolve(path)?.metadata().ok()?.modified().ok());
        self.log_time.is_some_and(|log_time| saved().is_none_or(|saved| saved > log_time + SAME_MOMENT))
    }

    fn locate(&self, path: &str) -> Option<String> {
        let real = fs::canonicalize(path).ok()?;
        let below = |root: &Path| Some(real.strip_prefix(root).ok()?.to_str()?.replace('\\', "/"));
        below(&self.root).or_else(|| Some(format!("{BESIDE}{}", below(self.beside.as_ref()?)?)))
    }
}
