//! Every knob and every command of the catalog can be reached from a log.

use super::{Job, tell};
use crate::catalog::{Catalog, Framework, Knob, Runtime, lexicon};
use crate::report::MemorySpace;
use crate::{Analyser, Options};

fn with_job<T>(log: &str, options: Options, ask: impl for<'j> FnOnce(&'j Job<'j>) -> T) -> T {
    let mut analyser = Analyser::new(options);
    analyser.feed("log", log.as_bytes());
    analyser.conclude(|job, _, _| ask(job))
}

fn frame(path: &str, function: &str, code: &str) -> String {
    format!("  File \"{path}\", line 1, in {function}\n    {code}\n")
}

fn message(framework: &Framework, knob: &Knob) -> &'static str {
    match framework.runtime {
        _ if knob.space == Some(MemorySpace::Host) => "MemoryError",
        Some(Runtime::Jax) => "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4096 bytes.",
        Some(Runtime::TensorFlow) => {
            "ResourceExhaustedError: OOM when allocating tensor with shape[8,8] and type float on /device:GPU:0"
        }
        Some(Runtime::Julia) => "ERROR: Out of GPU memory trying to allocate 2.000 GiB",
        _ => "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
    }
}

/// A crash that shows `word`, and meets the knob's conditions.
fn log_for(framework: &Framework, knob: &Knob, word: &str) -> String {
    let version = knob.since.as_deref().or(knob.before.as_ref().map(|_| "0.0.1"));
    let pins = framework.packages.first().zip(version).map(|(name, version)| format!("{name}=={version}"));
    let only_with = knob.only_with.as_deref().unwrap_or("x");
    let mut before = format!("{}\n{word}\n", pins.unwrap_or_default());
    let mut frames = frame("/home/ada/job.py", "go", only_with);
    if let Some(activity) = knob.during.first() {
        match lexicon::tests::sample_of(*activity) {
            [path, function, code] => frames += &frame(path, function, code),
            printed => before += &format!("{}\n", printed.concat()),
        }
    }
    format!("{before}Traceback (most recent call last):\n{frames}{}\n", message(framework, knob))
}

fn is_offered(framework: &Framework, knob: &Knob, word: &str, is_set: bool) -> bool {
    let program = framework.commands.iter().find(|words| !knob.not_commands.contains(words));
    let command = program.into_iter().chain(knob.commands.first());
    let mut options = Options::default().command(&itertools::join(command, " "));
    if is_set {
        options = options.set(&knob.name, &knob.value.as_ref().map_or("8".into(), |value| value.value().to_string()));
    }
    with_job(&log_for(framework, knob, word), options, |job| {
        let offered = tell(job).incidents.first().and_then(|it| it.setting(knob.lever)?.knob);
        offered.is_some_and(|(of, own)| (&of.id, &own.name, &own.call) == (&framework.id, &knob.name, &knob.call))
    })
}

#[test]
fn every_knob_is_offered_for_some_log() {
    let catalog = Catalog::default();
    let (mut count, mut unreached) = (0, Vec::new());
    for framework in catalog.all() {
        let words = || framework.recognise.iter().map(String::as_str).chain([""]);
        for knob in framework.knobs() {
            if !words().any(|word| [false, true].iter().any(|is_set| is_offered(framework, knob, word, *is_set))) {
                unreached.push(format!("{}: {}", framework.id, knob.name));
            }
            count += 1;
        }
    }
    assert!(count > 100 && unreached.is_empty(), "{count} {unreached:#?}");
}

#[test]
fn every_command_is_read_and_shows_its_program() {
    let catalog = Catalog::default();
    let mut count = 0;
    for framework in catalog.all() {
        for words in &framework.commands {
            let line = if words.starts_with('-') { format!("python {words}") } else { words.clone() };
            with_job(&format!("{line} --rows 8\nMemoryError\n"), Options::default(), |job| {
                assert!(job.facts.claims.iter().any(|claim| claim.name == "--rows"), "{words}");
                assert!(job.in_use().any(|seen| seen.framework.id == framework.id), "{words}");
            });
            count += 1;
        }
    }
    assert!(count > 50, "{count}");
}
