//! Composes a Hydra config from its defaults lists and the command's overrides.

use fnv::FnvHashMap;

use super::arguments::{Arguments, Extent};
use super::store::{folder_of, joined};
use super::values::{Held, Traced};
use super::{Reader, config, mentions};
use crate::facts::{Doubt, Style, Value};

const MAX_FILES: usize = 64;

struct Composer<'r, 'f> {
    reader: &'r mut Reader<'f>,
    folder: &'r str,
    root: usize,
    /// The option that each group is to have, whatever its defaults list says.
    chosen: FnvHashMap<String, String>,
    files: usize,
    doubt: Option<Doubt>,
}

pub fn compose(reader: &mut Reader<'_>, folder: &str, name: &str, arguments: &Arguments) -> Option<usize> {
    let overrides = || arguments.options().rev().filter(|(name, _)| !name.starts_with('-'));
    let bare = |name: &str| name.trim_start_matches('+').to_owned();
    let name = arguments.get("--config-name").map_or_else(|| name.to_owned(), |given| given.value.to_string());
    let chosen = overrides().map(|(group, given)| (bare(group), given.value.to_string())).collect();
    let doubt = doubt_of(reader, folder, arguments);
    let mut composer = Composer { reader, folder, root: 0, chosen, files: 0, doubt };
    // An `override` in a later file changes a group that was already read, so the first pass only finds them.
    for _ in 0..2 {
        (composer.root, composer.files) = (composer.reader.heap.table(None), 0);
        composer.add(&name, "")?;
        for (group, given) in overrides().filter(|(group, _)| group.starts_with('+')) {
            composer.add(&joined(&bare(group), &given.value.to_string()), &bare(group).replace('/', "."));
        }
    }
    let (root, doubt) = (composer.root, composer.doubt);
    doubt.into_iter().for_each(|doubt| reader.heap.doubt(root, doubt));
    for (path, held) in reader.heap.leaves(root).0 {
        let Some(traced) = held.traced() else { continue };
        reader.heap.set_path(
            root,
            &path,
            Held::from(Traced { name: String::new(), ..traced.clone() }).as_option(&path, Style::Override),
        );
    }
    for (path, given) in overrides() {
        if !matches!(reader.heap.at_path(root, &bare(path)), Some(Held::Table(_))) {
            reader.heap.set_path(root, &bare(path), given.clone().into());
        }
    }
    config::interpolate(reader, root);
    mentions::in_config(reader, root);
    Some(root)
}

/// Why the job may have composed other files than these.
fn doubt_of(reader: &Reader<'_>, folder: &str, arguments: &Arguments) -> Option<Doubt> {
    let is_not_followed = |word: &str| {
        let is_flag = word.starts_with('-') && !word.starts_with("--config-name");
        is_flag || word.starts_with('~') || word.split('=').next().is_some_and(|name| name.contains('@'))
    };
    let has_one_choice = || reader.store.list(folder).iter().filter(|name| config::is_config(name)).count() == 1;
    let is_known = match arguments.extent {
        Extent::Whole => true,
        Extent::Overrides => has_one_choice(),
        Extent::Unknown => false,
    };
    let words = arguments.own_words().iter();
    let unknown = (!is_known || words.clone().any(|word| is_not_followed(&word.text))).then_some(Doubt::Command);
    unknown.max(words.filter_map(|word| word.doubt).max())
}

impl Composer<'_, '_> {
    /// `package` is the dotted path at which its values go.
    fn add(&mut self, name: &str, package: &str) -> Option<()> {
        let path = joined(self.folder, name.trim_end_matches(".yaml"));
        let file = self.reader.store.open(&format!("{path}.yaml"))?;
        self.files += 1;
        if self.files > MAX_FILES {
            self.reader.store.is_too_complex(file);
            return None;
        }
        self.reader.loaded.push(file);
        let directive = self
            .reader
            .store
            .text(file)
            .lines()
            .take(5)
            .find_map(|line| line.split_once("@package "))
            .map(|(_, own)| own.trim().to_owned());
        let package = match directive.as_deref() {
            Some("_global_") => "",
            Some("_group_") | None => package,
            Some(own) => own,
        };
        let own = config::parse(self.reader, file)?.table()?;
        let defaults = if let Some(Held::List(items)) = self.reader.heap.get(own, "defaults") {
            items.to_vec()
        } else {
            Vec::new()
        };
        let mut is_placed = false;
        for default in defaults {
            match (default.text(), default.table()) {
                (Some("_self_"), _) => {
                    self.place(own, package);
                    is_placed = true;
                }
                (Some(sibling), _) => {
                    // Hydra puts a file from another folder under that folder's name.
                    self.doubt = self.doubt.max(sibling.contains('/').then_some(Doubt::Overwritten));
                    self.add(&in_group(folder_of(name), sibling), package);
                }
                (None, Some(choice)) => self.choose(choice, folder_of(name)),
                (None, None) => {}
            }
        }
        if !is_placed {
            self.place(own, package);
        }
        Some(())
    }

    fn choose(&mut self, choice: usize, parent: &str) {
        for (key, option) in self.reader.heap.entries(choice) {
            let option = option.value().map(Value::to_string).unwrap_or_default();
            let written = key.rsplit(' ').next().unwrap_or_default();
            let (group, package) =
                written.split_once('@').map_or((written, None), |(group, package)| (group, Some(package)));
            let group = in_group(parent, group);
            if key.starts_with("override ") {
                self.chosen.entry(group).or_insert(option);
            } else {
                let option = self.chosen.get(&group).cloned().unwrap_or(option);
                let package =
                    package.map_or_else(|| group.replace('/', "."), |package| package.replace("_global_", ""));
                if self.add(&joined(&group, &option), &package).is_none() && option.contains("${") {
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

fn in_group(parent: &str, name: &str) -> String {
    name.strip_prefix('/').map_or_else(|| joined(parent, name), str::to_owned)
}
