//! What many jobs of one folder would each ask the disk for: its listing, and the launchers in it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{PoisonError, RwLock};
use std::time::SystemTime;

/// Launchers are small. Together these bound the memory at 32 MiB.
const LARGEST_FILE: usize = 16 << 10;
const MOST_FILES: usize = 2048;

/// A project's root, and a path in it. A link may be inside one project and lead out of another that lies within it.
pub type Key = (PathBuf, String);

#[derive(Debug, Default)]
pub struct Remembered {
    listings: RwLock<HashMap<Key, Vec<String>>>,
    /// Each file's bytes, and when it was saved.
    files: RwLock<HashMap<Key, (Vec<u8>, SystemTime)>>,
}

impl Remembered {
    pub fn listing(&self, folder: Key, list: impl FnOnce() -> Vec<String>) -> Vec<String> {
        if let Some(names) = self.listings.read().unwrap_or_else(PoisonError::into_inner).get(&folder) {
            return names.clone();
        }
        let names = list();
        self.listings.write().unwrap_or_else(PoisonError::into_inner).insert(folder, names.clone());
        names
    }

    pub fn file<T>(&self, path: &Key, take: impl FnOnce(&[u8], SystemTime) -> T) -> Option<T> {
        let files = self.files.read().unwrap_or_else(PoisonError::into_inner);
        files.get(path).map(|(bytes, saved)| take(bytes, *saved))
    }

    /// `bytes` are the whole file.
    pub fn keep(&self, path: Key, bytes: &[u8], saved: SystemTime) {
        if bytes.len() > LARGEST_FILE {
            return;
        }
        let mut files = self.files.write().unwrap_or_else(PoisonError::into_inner);
        // Jobs come folder by folder, so the earlier files are done with.
        if files.len() == MOST_FILES {
            files.clear();
        }
        files.insert(path, (bytes.to_vec(), saved));
    }
}
