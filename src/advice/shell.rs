//! Words and commands written for one shell, so that it runs none of their text. What cannot be is withheld.

use crate::facts::{Command, Shell};
use crate::secrets::{is_invisible, mask_variable, mask_words};

/// PowerShell ends a quotation at any of these.
const SINGLE_QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];

/// The command as one line, with its secrets masked.
pub fn command_line(command: &Command) -> Option<String> {
    let shell = command.shell;
    // Masking comes first, so that the asterisks are quoted.
    let variables = command.env.iter().map(|(name, value)| {
        let masked = mask_variable(name, value);
        Some(match shell {
            Shell::Posix | Shell::Notebook => format!("{name}={}", quote(&masked, shell)?),
            Shell::Cmd => format!("{}&&", set_variable(name, &masked, shell)?),
            Shell::Power => format!("{};", set_variable(name, &masked, shell)?),
        })
    });
    let argv = mask_words(&command.argv);
    let words: Vec<String> = variables.chain(argv.iter().map(|word| quote(word, shell))).collect::<Option<_>>()?;
    // To PowerShell a quoted first word is a string, and no program.
    let names_program = shell != Shell::Power || argv.first().is_some_and(|program| is_bare(program, shell));
    let is_faithful = !command.argv.iter().any(|word| word.contains(is_invisible));
    (names_program && is_faithful)
        .then(|| format!("{}{}", if shell == Shell::Notebook { "!" } else { "" }, words.join(" ")))
}

/// The line that sets a variable for the commands after it.
pub fn set_variable(name: &str, value: &str, shell: Shell) -> Option<String> {
    Some(match shell {
        Shell::Posix => format!("export {name}={}", quote(value, shell)?),
        Shell::Cmd => format!("set {}", quote(&format!("{name}={value}"), shell)?),
        Shell::Power => format!("$env:{name} = {}", in_single_quotes(quote(value, shell).map(|_| value)?)),
        // The magic takes the rest of its line as it stands, quotation marks too.
        Shell::Notebook => format!("%env {name}={}", quote(value, shell).map(|_| value)?),
    })
}

pub fn quote(word: &str, shell: Shell) -> Option<String> {
    if word.contains(is_invisible) || word.contains(live_in_quotes(shell)) {
        return None;
    }
    match shell {
        _ if is_bare(word, shell) => Some(word.to_owned()),
        Shell::Posix | Shell::Notebook => shlex::try_quote(word).ok().map(Into::into),
        // A program reads a backslash before the closing mark as an escape.
        Shell::Cmd | Shell::Power if word.ends_with('\\') => None,
        Shell::Power => Some(in_single_quotes(word)),
        Shell::Cmd => Some(format!("\"{word}\"")),
    }
}

/// The characters that no quotation makes inert.
fn live_in_quotes(shell: Shell) -> &'static [char] {
    match shell {
        Shell::Posix => &[],
        Shell::Cmd => &['"', '%', '!'],
        // PowerShell takes the quotation off, and a program that is a batch file then has cmd read the word.
        Shell::Power => &['"', '%', '&', '|', '<', '>', '^'],
        // IPython evaluates braces and `$name` first, and on Windows passes the line to cmd.
        Shell::Notebook => &['{', '}', '$', '"', '%', '&', '|', '<', '>', '^'],
    }
}

fn is_bare(word: &str, shell: Shell) -> bool {
    let extra = match shell {
        Shell::Posix | Shell::Notebook => ",",
        Shell::Cmd => ",\\",
        Shell::Power => "\\",
    };
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_./:=+".contains(letter) || extra.contains(letter);
    // zsh expands `=name`, and PowerShell splits `-a.b` in two.
    let is_split =
        shell == Shell::Power && word.starts_with('-') && !word.starts_with("--") && word.contains(['.', ':']);
    !word.is_empty() && word.chars().all(is_plain) && !word.starts_with('=') && !is_split
}

fn in_single_quotes(word: &str) -> String {
    let doubled =
        word.chars().flat_map(|letter| std::iter::repeat_n(letter, 1 + usize::from(SINGLE_QUOTES.contains(&letter))));
    format!("'{}'", doubled.collect::<String>())
}
