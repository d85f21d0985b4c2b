//! The words that a job was started with.

use fnv::FnvHashMap;

use super::values::Traced;
use crate::facts::{Command, Doubt, Route, Site, Style, Value, carrier_name, normalise_name};

#[derive(Debug, Clone, Default)]
pub struct Word {
    pub text: String,
    /// Where its value is written: all of it, or what follows its `=`.
    pub site: Option<Site>,
    /// The variable that the value is assigned to there, and how else that can be set.
    pub variable: Option<(String, Route)>,
    pub doubt: Option<Doubt>,
}

#[derive(Debug, Default)]
pub struct Arguments {
    pub words: Vec<Word>,
    options: Vec<(String, Traced)>,
    /// The config files that the log names.
    pub configs: Vec<usize>,
    pub extent: Extent,
    /// The index of each option's last showing, by its normalised name.
    index: FnvHashMap<String, usize>,
}

/// How much of the job's command the words are.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// Hydra prints these, and not its own flags.
    Overrides,
    #[default]
    Unknown,
}

impl Arguments {
    pub fn of_texts(texts: impl IntoIterator<Item = String>, extent: Extent) -> Self {
        Self { extent, ..Self::new(texts.into_iter().map(|text| Word { text, ..Word::default() }).collect()) }
    }

    pub fn new(words: Vec<Word>) -> Self {
        let is_flag =
            |text: &str| text.starts_with('-') && text.trim_start_matches('-').starts_with(char::is_alphabetic);
        let mut options = Vec::new();
        let mut rest = words.iter().peekable();
        while let Some(word) = rest.next() {
            let (name, value, from) = match word.text.split_once('=') {
                Some((name, value)) if !name.contains(' ') => (name, Value::read(value), Some(word)),
                _ if is_flag(&word.text) => {
                    let next = rest.next_if(|next| {
                        !is_flag(&next.text) && !next.text.contains('=') && !Command::is_script(&next.text)
                    });
                    (word.text.as_str(), next.map_or(Value::Bool(true), |next| Value::read(&next.text)), next)
                }
                _ => continue,
            };
            let as_typed = (
                name.to_owned(),
                if is_flag(name) { Style::Flag } else { Style::Override },
                Route::Argument(name.to_owned()),
            );
            let own_variable =
                crate::parse::is_variable(name).then(|| (name.to_owned(), Route::Variable(name.to_owned())));
            let variable = from
                .and_then(|from| from.variable.clone())
                .or(own_variable)
                .map(|(name, route)| (name, Style::Env, route));
            let (own, style, route) = variable.unwrap_or(as_typed);
            let (site, doubt) =
                (from.and_then(|from| from.site.clone()), word.doubt.max(from.and_then(|from| from.doubt)));
            options.push((name.to_owned(), Traced { value, name: own, style, site, route, doubt }));
        }
        let index = options.iter().enumerate().map(|(at, (name, _))| (normalise_name(name), at)).collect();
        Self { words, options, index, ..Self::default() }
    }

    /// The last showing of an option, which is the one that counts, comes first.
    pub fn options(&self) -> impl DoubleEndedIterator<Item = (&str, &Traced)> {
        self.options.iter().rev().map(|(name, given)| (name.as_str(), given))
    }

    pub fn get(&self, name: &str) -> Option<&Traced> {
        Some(&self.options[*self.index.get(&normalise_name(name))?].1)
    }

    /// Why the job may not have had the default of an option that the command does not give by these names.
    pub fn doubt_of_default(&self, names: &[&str]) -> Option<Doubt> {
        let could_set = |word: &Word| {
            let typed = word.text.split('=').next().unwrap_or_default();
            let is_shortened = |name: &&str| typed.len() > 2 && name.starts_with(typed);
            let is_joined = |name: &&str| name.len() == 2 && name.starts_with('-') && typed.starts_with(name);
            let is_nested = |name: &&str| typed.contains('.') && carrier_name(typed) == carrier_name(name);
            typed.starts_with('@') || names.iter().any(|name| is_shortened(name) || is_joined(name) || is_nested(name))
        };
        (self.extent != Extent::Whole || self.words.iter().any(could_set)).then_some(Doubt::Command)
    }

    pub fn names_a_config(&self) -> bool {
        self.words.iter().any(|word| super::config::is_config(&word.text))
    }

    /// The words after the script.
    pub fn own_words(&self) -> &[Word] {
        let script = self.words.iter().position(|word| Command::is_script(&word.text));
        let module = || Some(self.words.iter().position(|word| word.text == "-m")? + 1);
        self.words.get(script.or_else(module).map_or(0, |at| at + 1)..).unwrap_or_default()
    }

    pub fn has(&self, text: &str) -> bool {
        self.words.iter().any(|word| word.text == text)
    }

    /// The paths that its script or module can have.
    pub fn script_paths(&self) -> Vec<String> {
        let previous = std::iter::once("").chain(self.words.iter().map(|word| word.text.as_str()));
        let paths = previous.zip(&self.words).flat_map(|(before, word)| match before {
            "-m" => [".py", "/__main__.py"].map(|ending| word.text.replace('.', "/") + ending).to_vec(),
            _ if Command::is_script(&word.text) => vec![word.text.clone()],
            _ => Vec::new(),
        });
        paths.collect()
    }
}
