//! The lexicon's phrases in what a job prints: what it announces, and what has become of it and of its log.

use super::trace::Code;
use crate::catalog::lexicon::{Meaning, PRINTED_TEXTS};
use crate::clean::Document;
use crate::facts::{Facts, Located, starts_word};

const MATCHES_AT_EACH_END: usize = 600;

pub fn read(document: &Document, code: &Code, facts: &mut Facts) {
    let text = document.flat().to_ascii_lowercase();
    let phrases = &PRINTED_TEXTS.literals;
    for (index, start) in phrases.find(&text, |_| MATCHES_AT_EACH_END) {
        let range = start..start + phrases.text(index).len();
        // An environment keeps the name of whatever it was first made for.
        let names_an_environment = text[..start].ends_with("envs/");
        if names_an_environment || code.contains(start) || !starts_word(&text, start) || !starts_word(&text, range.end)
        {
            continue;
        }
        match PRINTED_TEXTS.term(index).meaning {
            Meaning::Activity(activity) => facts.banners.push(Located::new(activity, document.span(range))),
            Meaning::Sign(sign) => facts.add_sign(sign, document.span(range)),
        }
    }
}
