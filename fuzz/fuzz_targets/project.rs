//! Any texts, as the files of a project that a log leads to, and as `--context` files. A form feed parts them.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use oomdoc::{Analyser, Options};
use tempfile::TempDir;

const NAMES: [&str; 7] = ["train.py", "c.yaml", "run.sh", "Makefile", "c.toml", "c.json", "train.jl"];
const FAILING_LINE: &str = "loss = model(batch)";
const MESSAGE: &str = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB";
const JULIA: &str = "$ julia train.jl\nERROR: Out of GPU memory trying to allocate 2.000 GiB";

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().expect("a temporary folder"));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut as_context = Options::default();
    for (name, text) in NAMES.iter().zip(text.split('\x0c').cycle()) {
        let end = if *name == "train.py" { FAILING_LINE } else { "" };
        fs::write(FOLDER.path().join(name), format!("{text}\n{end}")).expect("a file of the project");
        as_context = as_context.context(name, text);
    }
    let traceback = format!(
        "run.sh: line 1: c.yaml\nTraceback (most recent call last):\n  File \"train.py\", line 9, in <module>\n    {FAILING_LINE}\n{MESSAGE}"
    );
    let in_project = || Options::default().project(FOLDER.path());
    for (options, log) in [(in_project(), traceback.as_str()), (in_project(), JULIA), (as_context, MESSAGE)] {
        let mut analyser = Analyser::new(options);
        analyser.feed("log", log.as_bytes());
        serde_json::to_string(&analyser.finish()).expect("a report in JSON");
    }
});
