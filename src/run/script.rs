//! The script that a command names.

use std::fs;
use std::path::PathBuf;

use crate::facts::Command;

const MAX_SCRIPT: u64 = 4 << 20;

/// The source of the first `.py` or `.jl` file in the command, or of the module after `-m`.
pub fn source(argv: &[String]) -> Option<String> {
    let previous = std::iter::once("").chain(argv.iter().map(String::as_str));
    let path = previous.zip(argv).find_map(|(before, word)| match before {
        "-m" => Some(PathBuf::from(word.replace('.', "/") + ".py")).filter(|path| path.is_file()),
        _ => Some(PathBuf::from(word)).filter(|path| Command::is_script(word) && path.is_file()),
    })?;
    fs::metadata(&path).ok().filter(|metadata| metadata.len() <= MAX_SCRIPT)?;
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}
