//! Identifiers, paths and lines of code as whole words. `build.rs` cuts the lexicon's phrases with this too.

/// The lower-case words of a text, with one space between them: `_loadHTTPModel2d` is `load http model 2 d`.
pub fn cut(text: &str) -> String {
    let letters = text.as_bytes();
    let mut words = String::with_capacity(2 * text.len());
    for (at, &letter) in letters.iter().enumerate().filter(|(_, letter)| letter.is_ascii_alphanumeric()) {
        let before = at.checked_sub(1).map_or(b' ', |before| letters[before]);
        let starts_capitalised = letters.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        let starts_word = !before.is_ascii_alphanumeric()
            || before.is_ascii_digit() != letter.is_ascii_digit()
            || (letter.is_ascii_uppercase() && (before.is_ascii_lowercase() || starts_capitalised));
        if starts_word && !words.is_empty() {
            words.push(' ');
        }
        words.push(char::from(letter.to_ascii_lowercase()));
    }
    words
}
