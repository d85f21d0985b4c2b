//! Secrets that are known by their own form: a place in a URL, an issuer's prefix, or letters drawn at random.

use std::ops::Range;

use crate::facts::range_in;

const PREFIXES: [&str; 18] = [
    "hf_",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "dapi",
    "AKIA",
    "ASIA",
    "AIza",
    "eyJ",
];
const LEAST_LENGTH: usize = 16;

pub fn secrets_in(text: &str) -> Vec<Range<usize>> {
    // Few texts hold one, and a search is far quicker than a split.
    let after_schemes = text.contains("://").then(|| text.split("://").skip(1)).into_iter().flatten();
    let urls = after_schemes.filter_map(|rest| rest.split([' ', '\t', '\'', '"']).next());
    let words =
        text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !matches!(byte, b'_' | b'-' | b'.' | b'+'));
    let long_words = words.filter(|word| word.len() >= LEAST_LENGTH).flat_map(str::from_utf8);
    urls.flat_map(in_url).chain(long_words.flat_map(in_word)).map(|secret| range_in(text, secret)).collect()
}

/// `url` starts after its scheme.
fn in_url(url: &str) -> Vec<&str> {
    let mut secrets = Vec::new();
    // A password can hold an `@` or a `/` of its own. A path can hold an `@` too, but follows a host and its port.
    let authority = url.split('/').next().unwrap_or_default();
    let has_password = authority.split_once(':').is_some_and(|(_, rest)| rest.contains(|own: char| !own.is_numeric()));
    let user = authority.rsplit_once('@').or_else(|| url.split_once('@').filter(|_| has_password));
    match user.map(|(user, _)| (user, user.split_once(':'))) {
        Some((_, Some((name, password)))) => {
            secrets.extend(is_issued(name).then_some(name).into_iter().chain([password]))
        }
        Some((user, None)) if user.len() >= 8 => secrets.push(user),
        _ => {}
    }
    // Whoever has a webhook's address can post to it.
    if url.contains("hook") {
        secrets.extend(url.split(['/', '?', '=', '&']).skip(1).filter(|part| is_issued(part)));
    }
    secrets.retain(|secret| !secret.starts_with('$'));
    secrets
}

fn in_word(word: &str) -> Vec<&str> {
    if let Some(body) = PREFIXES.iter().find_map(|prefix| word.strip_prefix(prefix)).filter(|body| is_issued(body)) {
        return vec![body];
    }
    // Dots separate a file's name from its ending, which is worth keeping. C++ mangles names to look much the same.
    let has_random_run = |part: &&str| part.split(['_', '-', '+']).any(is_random);
    word.split('.').filter(|part| !part.starts_with("_Z")).filter(has_random_run).collect()
}

/// What follows an issuer's prefix is one long run, where a name is short words.
fn is_issued(body: &str) -> bool {
    let is_unlike_words = |run: &str| run.contains(char::is_numeric) || run.contains(char::is_uppercase);
    let is_long_run = |run: &str| run.len() >= LEAST_LENGTH && is_unlike_words(run);
    body.split(['_', '-', '.']).any(is_long_run) || is_random(&body.replace(['_', '-'], ""))
}

/// Whether capitals, small letters and digits alternate more than they do in any name. A hash has one case only.
pub fn is_random(run: &str) -> bool {
    /// Of random letters and digits, four in nine begin a new word. In CamelCase it is one in six.
    const LEAST_SHARE: f64 = 0.28;
    let bytes = run.as_bytes();
    let starts_word = |pair: &&[u8]| {
        pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
            || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    };
    bytes.len() >= LEAST_LENGTH
        && bytes.iter().all(u8::is_ascii_alphanumeric)
        && bytes.iter().filter(|byte| byte.is_ascii_uppercase()).count() * 6 >= bytes.len()
        && bytes.iter().filter(|byte| byte.is_ascii_lowercase()).count() * 6 >= bytes.len()
        && bytes.windows(2).filter(starts_word).count() as f64 >= LEAST_SHARE * bytes.len() as f64
}
