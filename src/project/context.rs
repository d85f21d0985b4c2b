//! The files that the user names with `--context`, all of whose values count.

use super::arguments::Arguments;
use super::shell::Shell;
use super::store::SyntaxError;
use super::uses::{Rank, names_evaluation};
use super::{Reader, config, julia, launcher, make, python};
use crate::catalog::Lever;
use crate::facts::Value;

/// False if no parser here is for such a file, as for the output of `nvidia-smi`.
pub fn read(reader: &mut Reader<'_>, name: &str, text: &str) -> bool {
    let text = &if text.contains('\n') { text.to_owned() } else { text.replace('\r', "\n") };
    let own = reader.store.open_local(name);
    let own = own.filter(|file| reader.store.text(*file).trim_start_matches('\u{feff}') == text.as_str());
    let file = own.unwrap_or_else(|| reader.store.add_unwritable(name, text.to_owned()));
    let (before, start) = (std::mem::replace(&mut reader.uses.rank, Rank::Given), reader.uses.count());
    let mut is_parsed = true;
    match crate::facts::file_name(name).to_ascii_lowercase().rsplit('.').next().unwrap_or_default() {
        _ if config::is_config(name) => config::use_all(reader, file, None),
        "py" => python::run_whole(reader, file),
        "ipynb" => python::run_cells(reader, text),
        "jl" => julia::read_file(reader, file),
        "sh" | "bash" | "env" | "sbatch" | "slurm" | "pbs" | "makefile" => read_script(reader, file),
        _ if text.starts_with("#!") => read_script(reader, file),
        _ => is_parsed = false,
    }
    reader.uses.rank = before;
    let is_list = |value: &Value| matches!(value, Value::Text(text) if text.split(',').all(|item| item.trim().parse::<f64>().is_ok()) && text.contains(','));
    let lists: Vec<_> = reader
        .uses
        .since(start)
        .filter(|setting| Lever::takes_number(setting.leaf()) && is_list(&setting.value))
        .map(|setting| setting.name.clone())
        .collect();
    for setting in lists {
        reader
            .store
            .notice(format!("{name} gives {setting} several values. Pass the one that this run had, with --set."));
    }
    is_parsed
}

/// Why a file cannot be used with `--context`.
pub fn syntax_error_in(name: &str, text: &str) -> Option<SyntaxError> {
    let mut reader = Reader::new(None);
    read(&mut reader, name, text);
    reader.store.first_syntax_error
}

/// Of several commands, those that train come first.
fn read_script(reader: &mut Reader<'_>, file: usize) {
    let mut shell = Shell::new(reader);
    if reader.store.path(file).ends_with("Makefile") {
        make::run(&mut shell, &mut reader.store, file);
    } else {
        shell.run_file(&mut reader.store, file, 0);
    }
    launcher::use_directives(reader, file, None);
    launcher::take_files(reader, &shell.files);
    let variables = Arguments::new(shell.variables());
    for arguments in shell.invocations.into_iter().map(|invocation| Arguments::new(invocation.words)) {
        reader.uses.is_evaluating =
            arguments.script_paths().iter().any(|path| names_evaluation(crate::facts::file_name(path)));
        arguments.options().for_each(|(name, given)| reader.uses.of_argument(name, given));
    }
    reader.uses.is_evaluating = false;
    variables.options().for_each(|(name, given)| reader.uses.of_argument(name, given));
}
