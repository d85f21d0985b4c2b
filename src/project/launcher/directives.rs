//! A batch script's lines for its scheduler: `#SBATCH`, `#BSUB` and `#PBS`.

use itertools::Itertools;

use crate::facts::{Doubt, Site, Style, Value, range_in};
use crate::project::Reader;
use crate::project::shell::UNKNOWN;
use crate::project::values::Traced;

const MARKS: [&str; 4] = ["#SBATCH", "#BSUB", "#PBS", "#$"];

struct Directive<'t> {
    mark: &'static str,
    name: &'t str,
    value: &'t str,
}

/// In order. A scheduler reads none after the script's first command.
fn directives(text: &str) -> Vec<Directive<'_>> {
    let mut found = Vec::new();
    for line in text.lines().take_while(|line| line.trim().is_empty() || line.trim_start().starts_with('#')) {
        let Some(mark) = MARKS.into_iter().find(|mark| line.starts_with(mark)) else { continue };
        let mut words = line[mark.len()..].split_whitespace().take_while(|word| !word.starts_with('#')).peekable();
        while let Some(word) = words.next() {
            let pair = word.split_once('=').filter(|_| word.starts_with("--"));
            let pair = pair.or_else(|| Some((word, words.next_if(|next| !next.starts_with('-'))?)));
            found.extend(pair.map(|(name, value)| Directive { mark, name, value: value.trim_matches(['"', '\'']) }));
        }
    }
    found
}

/// The names that its output can have, with an unknown character for each field; and whether they are the default.
pub fn outputs(text: &str, script: &str) -> (Vec<String>, bool) {
    let all = directives(text);
    let value = |names: &[&str]| all.iter().rfind(|own| names.contains(&own.name)).map(|own| own.value);
    let job = value(&["--job-name", "-J", "-N"]).filter(|name| name.parse::<u32>().is_err()).unwrap_or(script);
    let named = [value(&["--output", "-o", "-oo"]), value(&["--error", "-e", "-eo"])];
    let mut patterns = named.iter().flatten().map(|pattern| pattern.replace("%x", job)).collect_vec();
    let is_usual = named[0].is_none() && named[1].is_none();
    match all.first().map(|first| first.mark) {
        Some("#SBATCH") if named[0].is_none() => patterns.push("slurm-%j.out".to_owned()),
        Some("#PBS" | "#$") => {
            return (
                [patterns, vec![format!("{job}.o%j"), format!("{job}.e%j")]]
                    .concat()
                    .iter()
                    .map(|own| with_unknowns(own))
                    .collect(),
                false,
            );
        }
        _ => {}
    }
    (patterns.iter().map(|pattern| with_unknowns(pattern)).collect(), is_usual)
}

/// The value that a batch script gives to one of `sbatch`'s options.
#[cfg(feature = "cli")]
pub fn sbatch_option<'t>(text: &'t str, names: &[&str]) -> Option<&'t str> {
    directives(text).iter().rfind(|own| own.mark == "#SBATCH" && names.contains(&own.name)).map(|own| own.value)
}

fn with_unknowns(pattern: &str) -> String {
    let mut parts = pattern.split('%');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        format!("{text}{UNKNOWN}{}", part.trim_start_matches(char::is_numeric).get(1..).unwrap_or_default())
    })
}

/// The counts that Slurm would give the script.
pub fn variables(text: &str) -> Vec<(&'static str, &str)> {
    let mut found = Vec::new();
    for Directive { name, value, .. } in directives(text).into_iter().filter(|own| own.mark == "#SBATCH") {
        let names: &[&str] = match name {
            "--nodes" | "-N" => &["SLURM_NNODES", "SLURM_JOB_NUM_NODES"],
            "--gpus-per-node" => &["SLURM_GPUS_ON_NODE", "SLURM_GPUS_PER_NODE"],
            "--gres" if value.starts_with("gpu:") => &["SLURM_GPUS_ON_NODE"],
            _ => &[],
        };
        let count = value.rsplit(':').next().filter(|count| count.parse::<u32>().is_ok());
        found.extend(names.iter().filter_map(|name| Some((*name, count?))));
    }
    found
}

/// Takes the memory that the script asks for.
pub fn use_directives(reader: &mut Reader<'_>, file: usize, doubt: Option<Doubt>) {
    let text = reader.store.text(file);
    let all = directives(text);
    // Of an option that is given twice, the last counts.
    for (name, value) in all.iter().rev().filter_map(memory_in).unique_by(|(name, _)| *name) {
        let traced = Traced::new(Value::read(value), Some(Site { file, range: range_in(text, value) }));
        let style = if name.starts_with('-') { Style::Flag } else { Style::Config };
        reader.uses.of_argument(name, &Traced { name: name.to_owned(), style, doubt, ..traced });
    }
    reader.markers.extend(all.first().filter(|_| doubt.is_none()).map(|first| first.mark.to_owned()));
}

fn memory_in<'t>(directive: &Directive<'t>) -> Option<(&'t str, &'t str)> {
    match (directive.mark, directive.name) {
        ("#SBATCH", "--mem" | "--mem-per-cpu" | "--mem-per-gpu") | ("#BSUB", "-M") => {
            Some((directive.name, directive.value))
        }
        // `rusage[mem=10GB]`, and `select=1:ncpus=8:mem=16gb`.
        ("#BSUB", "-R") | ("#PBS", "-l") => {
            let mut pairs = directive.value.split(['[', ']', ':', ',']).filter_map(|item| item.split_once('='));
            pairs.find(|(name, _)| *name == "mem")
        }
        _ => None,
    }
}
