//! What the catalog asks to have looked for in a log.

use std::borrow::Cow;

use fnv::FnvHashMap;

use super::{BUILT_IN, BUILT_IN_MARKERS, Framework};
use crate::facts::file_name;
use crate::literals::Literals;

type Text = Cow<'static, str>;

#[derive(Debug)]
pub struct Vocabulary {
    /// Every word whose presence in a log the catalog can use, in order.
    pub markers: Literals,
    /// Each program's commands, under the name of its executable.
    commands: FnvHashMap<String, Vec<Text>>,
}

impl Vocabulary {
    pub(super) fn with(own: &[Framework]) -> Self {
        let mut markers: Vec<Text> = BUILT_IN_MARKERS.iter().copied().map(Cow::Borrowed).collect();
        if !own.is_empty() {
            markers.extend(own.iter().flat_map(Framework::markers).map(|marker| marker.to_owned().into()));
            markers.sort();
            markers.dedup();
        }
        let own_commands = own.iter().flat_map(|framework| &framework.commands).cloned().map(Cow::Owned);
        let mut commands: FnvHashMap<_, Vec<_>> = FnvHashMap::default();
        for command in own_commands.chain(BUILT_IN.iter().flat_map(|file| file.commands).copied().map(Cow::Borrowed)) {
            let executable = file_name(command.split(' ').next().unwrap_or_default()).to_owned();
            commands.entry(executable).or_default().push(command);
        }
        Self { markers: Literals::new(markers), commands }
    }

    /// The markers that a line holds.
    pub fn markers_in(&self, line: &str) -> impl Iterator<Item = &str> {
        self.markers.present(line).into_iter().map(|index| self.markers.text(index))
    }

    pub fn commands_of(&self, executable: &str) -> Option<&[Text]> {
        self.commands.get(executable).map(Vec::as_slice)
    }

    #[cfg(feature = "cli")]
    pub fn commands(&self) -> impl Iterator<Item = &Text> {
        self.commands.values().flatten()
    }
}
