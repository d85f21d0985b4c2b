//! Any bytes, through every parser, rule and renderer.

#![no_main]

use oomdoc::{Analyser, Options};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut analyser = Analyser::new(Options::default());
    if analyser.read("log", bytes).is_err() {
        analyser.feed("log", bytes);
    }
    oomdoc::stages::render(&analyser.finish());
});
