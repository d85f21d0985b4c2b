//! The files that the user names with `--context`, all of whose values count.

use itertools::Itertools;

use super::arguments::Arguments;
use super::shell::Shell;
use super::uses::{Rank, names_evaluation};
use super::{Reader, config, julia, launcher, make, notebook, python};
use crate::catalog::names;
use crate::facts::file_name;

/// For a message.
pub const ENDINGS: &str = ".yaml, .yml, .json, .toml, .ini, .cfg, .conf, .gin, .py, .ipynb, .jl, .env, .sh or .sbatch";

#[derive(Clone, Copy)]
enum Language {
    Config,
    Python,
    Cells,
    Julia,
    Shell,
}

fn language_of(name: &str, text: &str) -> Option<Language> {
    let name = name.to_ascii_lowercase();
    match name.rsplit('.').next().unwrap_or_default() {
        _ if config::is_config(&name) => Some(Language::Config),
        "py" => Some(Language::Python),
        "ipynb" => Some(Language::Cells),
        "jl" => Some(Language::Julia),
        ending if ending == "env" || launcher::is_launcher(&name) || text.starts_with("#!") => Some(Language::Shell),
        _ => None,
    }
}

pub fn can_read(name: &str, text: &str) -> bool {
    language_of(name, text).is_some()
}

pub fn read(reader: &mut Reader<'_>, name: &str, text: &str) {
    let text = &if text.contains('\n') { text.to_owned() } else { text.replace('\r', "\n") };
    let Some(language) = language_of(name, text) else { return };
    let file = match language {
        Language::Cells => notebook::open(reader, &[name], text),
        _ => {
            let own = reader.store.open_local(name).filter(|file| reader.store.text(*file) == text.as_str());
            own.unwrap_or_else(|| reader.store.add_unwritable(name, text.to_owned()))
        }
    };
    let (before, start) = (std::mem::replace(&mut reader.uses.rank, Rank::Given), reader.uses.count());
    match language {
        Language::Config => config::use_all(reader, file, None),
        Language::Python => python::run_whole(reader, file),
        Language::Cells => python::run_cells(reader, file),
        Language::Julia => julia::read_file(reader, file),
        Language::Shell => read_script(reader, file),
    }
    reader.uses.rank = before;
    let lists =
        reader.uses.since(start).filter(|claim| names::takes_number(claim.leaf()) && claim.value.list().is_some());
    for setting in lists.map(|claim| claim.name.clone()).collect_vec() {
        reader
            .store
            .notice(format!("{name} gives {setting} several values. Pass the one that this run had, with --set."));
    }
}

/// Why a file cannot be used with `--context`.
#[cfg(feature = "cli")]
pub fn syntax_error_in(name: &str, text: &str) -> Option<super::SyntaxError> {
    let mut reader = Reader::new(None);
    read(&mut reader, name, text);
    reader.store.first_syntax_error
}

/// Of several commands, those that train come first.
fn read_script(reader: &mut Reader<'_>, file: usize) {
    let mut shell = Shell::new(reader);
    if file_name(reader.store.path(file)).ends_with("akefile") {
        let (goals, files) = make::run(reader, file, None);
        (shell.invocations, shell.files) = (goals.into_iter().flat_map(|goal| goal.invocations).collect(), files);
    } else {
        shell.run_file(&mut reader.store, file, 0);
    }
    launcher::use_directives(reader, file, None);
    launcher::take_files(reader, &shell.files);
    let variables = Arguments::new(shell.variables());
    for arguments in shell.invocations.into_iter().map(|invocation| Arguments::new(invocation.words)) {
        reader.uses.is_evaluating = arguments.script_paths().iter().any(|path| names_evaluation(file_name(path)));
        arguments.options().for_each(|(name, given)| reader.uses.of_argument(name, given));
    }
    reader.uses.is_evaluating = false;
    variables.options().for_each(|(name, given)| reader.uses.of_argument(name, given));
}
