//! Makes text safe to show: no secrets, and no characters that a terminal or a reader would obey.
//!
//! A report is masked once, when it is finished. Other code masks only what it is about to cut or quote for a shell,
//! since that could separate a secret from the name that gives it away.

mod forms;
mod names;
mod report;
mod values;

pub use report::masked;

/// These stay even inside a secret, so that masking never ends a quotation in a line to paste.
const QUOTING: [char; 7] = ['\'', '"', '\\', '‘', '’', '‚', '‛'];

/// The text with each character of a secret as `*`, and each control or direction mark as a space.
/// The number of characters does not change.
pub fn mask(text: &str) -> String {
    let secrets = [names::secrets_in(text), forms::secrets_in(text)].concat();
    if secrets.is_empty() && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
    let mut is_secret = vec![false; text.len()];
    for range in secrets {
        is_secret[range].fill(true);
    }
    let shown = |(at, letter): (usize, char)| match letter {
        _ if is_secret[at] && !QUOTING.contains(&letter) => '*',
        _ if is_invisible(letter) => ' ',
        _ => letter,
    };
    text.char_indices().map(shown).collect()
}

/// Controls, and the marks that change the direction or the lines of the text around them.
pub fn is_invisible(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Masks a command's words, where a secret's name can be an earlier word.
pub fn mask_words(words: &[String]) -> Vec<String> {
    let line = mask(&words.join(" "));
    let mut letters = line.chars();
    let mut masked = Vec::new();
    for word in words {
        let length = word.chars().count();
        let shown: String = letters.by_ref().take(length).collect();
        letters.next();
        // In the joined line, a secret with a space in it ended too soon.
        masked.push(if shown.starts_with('*') && !word.starts_with('*') {
            "*".repeat(length)
        } else {
            rest_too(word, shown)
        });
    }
    masked
}

/// Masks a variable's value, which its name may give away.
pub fn mask_variable(name: &str, value: &str) -> String {
    mask_words(&[format!("{name}={value}")]).concat().chars().skip(name.chars().count() + 1).collect()
}

/// For `--name=two words`.
fn rest_too(word: &str, shown: String) -> String {
    match shown.split_once("=*") {
        Some((name, rest)) if !word.contains("=*") && !name.contains([' ', '?']) => {
            format!("{name}={}", "*".repeat(rest.chars().count() + 1))
        }
        _ => shown,
    }
}

#[cfg(test)]
mod tests;
