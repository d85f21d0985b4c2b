use super::*;
use crate::clean::clean;
use crate::facts::Facts;
use crate::scan::Kept;

fn meanings(path: &str, function: &str, code: &str) -> Vec<Meaning> {
    let frame = FrameText { path, function, code, is_own: !path.contains("packages/") };
    terms_of_frame(frame).iter().map(|term| term.meaning).collect()
}

fn printed_meanings(line: &str) -> Vec<Meaning> {
    let mut facts = Facts::default();
    crate::parse::log(
        &clean(0, Kept::whole(line.into()).windows),
        crate::catalog::Catalog::default().vocabulary(),
        &mut facts,
    );
    let signs = facts.signs.iter().map(|sign| Meaning::Sign(sign.value));
    signs.chain(facts.banners.iter().map(|banner| Meaning::Activity(banner.value))).collect()
}

/// A frame that shows an activity, or else a line that announces it.
pub fn sample_of(activity: crate::facts::Activity) -> &'static [&'static str] {
    let own = TERMS.iter().zip(SAMPLES).filter(|(term, _)| term.meaning == Meaning::Activity(activity));
    own.map(|(_, sample)| *sample).min_by_key(|sample| sample.len() == 1).unwrap_or_default()
}

#[test]
fn every_term_is_found_in_its_sample() {
    assert!(!TERMS.is_empty() && SAMPLES.len() == TERMS.len());
    for (term, sample) in TERMS.iter().zip(SAMPLES) {
        let found = match sample {
            [line] => printed_meanings(line),
            [path, function, code] => meanings(path, function, code),
            _ => Vec::new(),
        };
        assert!(found.contains(&term.meaning), "{sample:?} gives {found:?}");
    }
}

#[test]
fn every_phrase_is_found_in_its_place() {
    assert!(!PHRASES.is_empty() && !PRINTED.is_empty());
    for phrase in PHRASES {
        assert!(matches(phrase.words, phrase.place).any(|term| term == phrase.term), "{}", phrase.words);
    }
    for (text, term) in PRINTED.iter().map(|(text, term)| (*text, &TERMS[*term])) {
        assert!(printed_meanings(&text.to_uppercase()).contains(&term.meaning), "{text}");
    }
}

#[test]
fn only_whole_words_match() {
    assert_eq!(cut("_loadHTTPModel2d"), "load http model 2 d");
    assert_eq!(meanings("/home/ada/replay_detection/net.py", "hadamard_transform", "x = contrainte(x)"), []);
    assert_eq!(meanings("/envs/gym/lib/python3.11/site-packages/yaml/nodes.py", "eval", ""), []);
    assert_eq!(printed_meanings("reevaluating the isaacs family"), []);

    // The words within those do match alone.
    assert_ne!(meanings("/home/ada/net.py", "adam", ""), []);
    assert_ne!(meanings("/home/ada/net.py", "train", ""), []);
    assert_ne!(meanings("/home/ada/net.py", "eval", ""), []);
    assert_ne!(printed_meanings("evaluating the family"), []);
}
