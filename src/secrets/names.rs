//! Secrets that are known by the name in front of them.

use std::ops::Range;
use std::sync::LazyLock;

use super::values::{self, Secrecy};
use crate::literals::Literals;

/// A name with one of these words holds a secret, unless its last word is in `ABOUT`.
const SECRETS: [&str; 12] = [
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "passcode",
    "secret",
    "secrets",
    "credential",
    "credentials",
    "creds",
    "apikey",
    "authorization",
];
static SECRET_WORDS: LazyLock<Literals> = LazyLock::new(|| Literals::new(SECRETS));
const ABOUT: [&str; 16] = [
    "file", "path", "dir", "name", "id", "type", "length", "env", "var", "stdin", "prompt", "error", "helper", "py",
    "json", "yaml",
];
/// Before `key` or `tokens`, these say that it opens something.
const SERVICES: [&str; 20] = [
    "api",
    "access",
    "private",
    "account",
    "license",
    "auth",
    "app",
    "client",
    "master",
    "signing",
    "encryption",
    "subscription",
    "session",
    "ssh",
    "wandb",
    "comet",
    "openai",
    "aws",
    "hf",
    "hub",
];
/// Before `token`, these say that it is a tokenizer's or a count.
const OF_TEXT: [&str; 28] = [
    "pad",
    "eos",
    "bos",
    "unk",
    "sep",
    "cls",
    "mask",
    "stop",
    "start",
    "end",
    "placeholder",
    "initializer",
    "instance",
    "class",
    "special",
    "image",
    "next",
    "new",
    "first",
    "last",
    "max",
    "min",
    "num",
    "n",
    "per",
    "prefix",
    "blank",
    "unexpected",
];
/// Before `pass`, these say that it is one through a network or a filter.
const OF_PASSES: [&str; 10] =
    ["forward", "backward", "first", "second", "single", "multi", "two", "low", "high", "per"];
/// Programs that take a password after `-p`.
const LOGINS: [&str; 5] = ["login", "mysql", "mysqldump", "sshpass", "mongo"];

pub fn secrets_in(text: &str) -> Vec<Range<usize>> {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    let (bytes, lower) = (text.as_bytes(), text.to_ascii_lowercase());
    let may_name_one = !SECRET_WORDS.present(&lower).is_empty();
    let mut secrets = Vec::new();
    let (mut at, mut is_logging_in) = (0, false);
    while let Some(gap) = bytes[at..].iter().position(is_in_name) {
        let start = at + gap;
        at = start + bytes[start..].iter().take_while(|byte| is_in_name(byte)).count();
        let name = &text[start..at];
        is_logging_in |= LOGINS.contains(&name);
        let found = match name {
            "-p" if is_logging_in => values::after_name(text, start..at, Secrecy::Sure),
            _ if is_logging_in && name.starts_with("-p") => Some(start + 2..values::word_end(text, at)),
            "-u" | "--user" => values::password_after_user(text, at),
            _ => secrecy(name, &lower[start..at], &text[at..], may_name_one)
                .and_then(|secrecy| values::after_name(text, start..at, secrecy)),
        };
        if let Some(secret) = found {
            at = at.max(secret.end);
            secrets.push(secret);
        }
    }
    secrets
}

/// `lower` is `name` in lower case. `may_name_one`: the text holds one of `SECRETS` somewhere.
fn secrecy(name: &str, lower: &str, after: &str, may_name_one: bool) -> Option<Secrecy> {
    let words = || words_from_the_end(name).map(|word| &lower[word]);
    let mut from_the_end = words();
    let (last, before) = (from_the_end.next()?, from_the_end.next().unwrap_or_default());
    // `PGPASSWORD` is one word.
    if may_name_one && words().any(|word| SECRETS.iter().any(|secret| word.ends_with(secret))) {
        return (!ABOUT.contains(&last)).then_some(Secrecy::Sure);
    }
    let value = || after.trim_start_matches([' ', '=', ':']);
    let is_variable = || !before.is_empty() && !name.contains(char::is_lowercase);
    let is_sure = match last {
        "token" => !OF_TEXT.contains(&before) && !is_an_id(value()),
        "key" | "keys" => is_variable() || SERVICES.contains(&before),
        "tokens" => SERVICES.contains(&before),
        "pass" | "pw" => name.starts_with("--") || (!before.is_empty() && !OF_PASSES.contains(&before)),
        "pwd" => !value().starts_with('/'),
        "sig" | "cookie" | "authtoken" | "accesskey" | "secretkey" => true,
        "auth" | "pat" => is_variable(),
        "login" | "bearer" | "basic" | "signature" | "webhook" => false,
        _ if matches!(before, "token" | "key") && !ABOUT.contains(&last) => false,
        _ => return None,
    };
    Some(if is_sure { Secrecy::Sure } else { Secrecy::Possible })
}

/// A place in a vocabulary, as in `BOS token = 128000`.
fn is_an_id(value: &str) -> bool {
    let rest = value.trim_start_matches(|letter: char| letter.is_ascii_digit());
    (1..=6).contains(&(value.len() - rest.len())) && (rest.is_empty() || rest.starts_with([' ', '/', ',']))
}

/// Where its words are: `X-Api-Key`, `apiKey2` and `API_KEY` all end in those of `api` and `key`.
fn words_from_the_end(name: &str) -> impl Iterator<Item = Range<usize>> {
    let is_one_word = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic() == b.is_ascii_alphabetic() && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    let mut start = name.len();
    name.as_bytes().chunk_by(is_one_word).rev().filter_map(move |run| {
        start -= run.len();
        run[0].is_ascii_alphabetic().then_some(start..start + run.len())
    })
}
