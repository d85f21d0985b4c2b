//! Composes a Hydra config from its defaults lists and the command's overrides.

use fnv::FnvHashMap;
use itertools::Itertools;

use super::arguments::{Arguments, Extent};
use super::store::{folder_of, joined};
use super::values::{Held, Traced};
use super::{Reader, config, mentions};
use crate::facts::{Doubt, Style};

const MAX_FILES: usize = 64;
const NAME_FLAGS: [&str; 2] = ["--config-name", "-cn"];
const PATH_FLAGS: [&str; 2] = ["--config-path", "-cp"];
const FOLDER_FLAGS: [&str; 2] = ["--config-dir", "-cd"];
const SWEEP_FLAGS: [&str; 2] = ["--multirun", "-m"];

/// A group, and the dotted path at which its values go.
type Slot = (String, String);

struct Composer<'r, 'f> {
    reader: &'r mut Reader<'f>,
    folders: Vec<String>,
    root: usize,
    /// The option that each slot is to have, whatever its defaults list says.
    chosen: FnvHashMap<Slot, String>,
    files: usize,
    doubt: Option<Doubt>,
}

/// `path` and `name` are the script's own, and `path` is relative to `base`, the script's folder.
pub fn compose(reader: &mut Reader<'_>, base: &str, path: &str, name: &str, arguments: &Arguments) -> Option<usize> {
    let words = arguments.own_words().iter().filter(|word| !SWEEP_FLAGS.contains(&word.text.as_str()));
    let own = Arguments::new(words.cloned().collect()).with_extent(arguments.extent);
    let flag = |names: [&str; 2]| names.iter().find_map(|name| own.get(name)).map(|given| given.value.to_string());
    let overrides = own.options().rev().filter(|(name, _)| !name.starts_with('-')).collect_vec();
    let name = flag(NAME_FLAGS).unwrap_or_else(|| name.to_owned());
    let folder = joined(base, &flag(PATH_FLAGS).unwrap_or_else(|| path.to_owned()));
    let mut composer = Composer {
        doubt: doubt_of(reader, &folder, &own),
        reader,
        folders: [folder].into_iter().chain(flag(FOLDER_FLAGS)).collect(),
        root: 0,
        chosen: overrides
            .iter()
            .map(|(key, given)| (slot("", "", key.trim_start_matches('+')), given.value.to_string()))
            .collect(),
        files: 0,
    };
    // An `override` in a later file changes a group that was already read, so the first pass only finds them.
    let mut appended = Vec::new();
    for _ in 0..2 {
        (composer.root, composer.files) = (composer.reader.heap.table(None), 0);
        composer.add(&name, "", false)?;
        for (key, given) in overrides.iter().filter(|(key, _)| key.starts_with('+')) {
            let (group, package) = slot("", "", key.trim_start_matches('+'));
            appended.extend(
                composer.add(&joined(&group, &given.value.to_string()), &package, key.contains('@')).map(|()| *key),
            );
        }
    }
    let (root, doubt, folders) = (composer.root, composer.doubt, composer.folders);
    doubt.into_iter().for_each(|doubt| reader.heap.doubt(root, doubt));
    for (path, held) in reader.heap.leaves(root).0 {
        let Some(traced) = held.traced() else { continue };
        // A YAML alias keeps the name of its anchor.
        let name = if traced.handover.is_some() { traced.name.clone() } else { String::new() };
        reader.heap.set_path(
            root,
            &path,
            Held::from(Traced { name, ..traced.clone() }).as_option(&path, Style::Override),
        );
    }
    for (key, given) in overrides.iter().filter(|(key, _)| !appended.contains(key) && !key.contains(['@', '/'])) {
        let path = key.trim_start_matches('+');
        let is_a_group = || folders.iter().any(|folder| !reader.store.list(&joined(folder, path)).is_empty());
        if !matches!(reader.heap.at_path(root, path), Some(Held::Table(_))) && (path.contains('.') || !is_a_group()) {
            reader.heap.set_path(root, path, Traced::clone(given).into());
        }
    }
    config::interpolate(reader, root);
    mentions::in_config(reader, root);
    Some(root)
}

/// Why the job may have composed other files than these.
fn doubt_of(reader: &Reader<'_>, folder: &str, own: &Arguments) -> Option<Doubt> {
    let is_not_followed = |word: &str| {
        let name = word.split('=').next().unwrap_or_default();
        let is_known_flag = [NAME_FLAGS, PATH_FLAGS, FOLDER_FLAGS].iter().any(|flags| flags.contains(&name));
        word.starts_with('~') || (word.starts_with('-') && !is_known_flag)
    };
    let has_one_choice = || reader.store.list(folder).iter().filter(|name| config::is_config(name)).count() == 1;
    let is_known = match own.extent {
        Extent::Whole => true,
        Extent::Overrides => has_one_choice(),
        Extent::Unknown => false,
    };
    let unknown = (!is_known || own.words.iter().any(|word| is_not_followed(&word.text))).then_some(Doubt::Command);
    // A number chooses no file.
    let choices = own.options().filter(|(_, given)| given.value.number().is_none());
    unknown.max(choices.filter_map(|(_, given)| given.doubt).max())
}

impl Composer<'_, '_> {
    /// `is_placed`: the defaults list gave its package, which beats the file's own.
    fn add(&mut self, name: &str, package: &str, is_placed: bool) -> Option<()> {
        let name = name.trim_end_matches(".yaml");
        self.files += 1;
        let paths = self.folders.iter().map(|folder| format!("{}.yaml", joined(folder, name))).collect_vec();
        let file = paths.iter().find_map(|path| self.reader.store.open(path));
        if self.files > MAX_FILES {
            file.into_iter().for_each(|file| self.reader.store.note_too_complex(file));
            return None;
        }
        let (own, header) = match file {
            Some(file) => (config::parse(self.reader, file)?.table()?, header(self.reader.store.text(file))),
            None => (*self.reader.stored_configs.get(name)?, None),
        };
        self.reader.loaded.extend(file);
        let package = match header.filter(|header| !is_placed && header != "_group_") {
            Some(header) => in_package("", &header),
            None => package.to_owned(),
        };
        let defaults = self.reader.heap.get(own, "defaults").map(Held::items).unwrap_or_default();
        for default in &defaults {
            match (default.text(), default.table()) {
                (Some("_self_"), _) => self.place(own, &package),
                (Some(entry), _) => self.add_sibling(entry, folder_of(name), &package),
                (None, Some(choice)) => self.choose(choice, folder_of(name), &package),
                (None, None) => {}
            }
        }
        if !defaults.iter().any(|default| default.text() == Some("_self_")) {
            self.place(own, &package);
        }
        Some(())
    }

    /// `- base`, or `- data/big`, which goes under `data`.
    fn add_sibling(&mut self, entry: &str, folder: &str, package: &str) {
        let (path, own) = entry.split_once('@').map_or((entry, None), |(path, own)| (path, Some(own)));
        let below = own.map_or_else(|| folder_of(path).replace('/', "."), str::to_owned);
        self.add(&in_group(folder, path), &in_package(package, &below), own.is_some());
    }

    fn choose(&mut self, choice: usize, folder: &str, package: &str) {
        for (key, options) in self.reader.heap.entries(choice) {
            let written = key.rsplit(' ').next().unwrap_or_default();
            let slot = slot(folder, package, written);
            let mut options =
                options.items().iter().filter_map(|option| Some(option.value()?.to_string())).collect_vec();
            if key.starts_with("override ") {
                self.chosen.entry(slot).or_insert(options.pop().unwrap_or_default());
                continue;
            }
            for option in self.chosen.get(&slot).map_or(options, |chosen| vec![chosen.clone()]) {
                let is_added = self.add(&joined(&slot.0, &option), &slot.1, written.contains('@')).is_some();
                if !is_added && option.contains(['$', ',', '[', super::shell::UNKNOWN]) {
                    self.doubt = Some(Doubt::Overwritten);
                }
            }
        }
    }

    fn place(&mut self, own: usize, package: &str) {
        for (path, held) in self.reader.heap.leaves(own).0 {
            self.reader.heap.set_path(self.root, &format!("{package}.{path}"), held);
        }
    }
}

/// The package that a file's `# @package` line gives.
fn header(text: &str) -> Option<String> {
    text.lines().take(5).find_map(|line| line.split_once("@package ")).map(|(_, own)| own.trim().to_owned())
}

/// That of `group` or `group@package`, in a file of this folder and this package.
fn slot(folder: &str, package: &str, written: &str) -> Slot {
    let (group, own) = written.split_once('@').unwrap_or((written, written));
    (in_group(folder, group), in_package(package, &own.replace('/', ".")))
}

fn in_group(folder: &str, name: &str) -> String {
    name.strip_prefix('/').map_or_else(|| joined(folder, name), str::to_owned)
}

fn in_package(parent: &str, own: &str) -> String {
    let (parent, own) = own.strip_prefix("_global_").map_or((parent, own), |rest| ("", rest));
    parent.split('.').chain(own.split('.')).filter(|part| !part.is_empty() && *part != "_here_").join(".")
}
