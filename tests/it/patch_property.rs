//! A patch changes no value that the job reads but those that its fix names.
//!
//! Jobs are made up from a launcher, a config and a script that share and derive values at random. A small interpreter
//! works out what the trainer is given, before and after each patch.

use std::collections::BTreeMap;

use oomdoc::Options;
use oomdoc::report::{Effect, Fix};
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};

use crate::strict::count_checks;
use crate::support::{Folder, finding_with};
use crate::trainer::{log, script};

const BATCH: &str = "per_device_train_batch_size";
const STEPS: &str = "gradient_accumulation_steps";
const OTHERS: [&str; 4] = [STEPS, "learning_rate", "max_steps", "num_train_epochs"];
const NAMES: [&str; 8] = ["batch_size", "bs", "grad_accum", "n", "hidden", "lr", "size", "max_length"];

type Texts = BTreeMap<&'static str, String>;
type Values = BTreeMap<String, String>;

/// Where a name is defined (0 to 2), in which form, from which earlier name, and with what number.
type Definition = (u8, u8, Index, u64);

fn made_up(names: &[&str], definitions: &[Definition], keywords: &[&str], reads: &[Index]) -> Texts {
    let [mut shell, mut flags, mut yaml, mut options, mut python] = <[String; 5]>::default();
    let mut defined: Vec<(u8, &str, String)> = Vec::new();
    for (name, (place, form, from, number)) in names.iter().zip(definitions) {
        let visible: Vec<_> = defined.iter().filter(|(own, ..)| own == place || *place == 2).collect();
        let earlier = (!visible.is_empty() && *form > 1).then(|| *from.get(&visible));
        let read = match place {
            0 => {
                let value = earlier.map_or(number.to_string(), |(_, other, _)| format!("${}", other.to_uppercase()));
                shell += &format!("{}={value}\n", name.to_uppercase());
                flags += &format!(" --{name} ${}", name.to_uppercase());
                options += &format!("p.add_argument('--{name}', type=int)\n");
                format!("a.{name}")
            }
            1 => {
                let value = earlier.map_or(format!("&{name} {number}"), |(_, other, _)| format!("*{other}"));
                let is_anchored = earlier.is_none_or(|(_, other, _)| yaml.contains(&format!("&{other} ")));
                yaml += &format!("{name}: {}\n", if is_anchored { value } else { number.to_string() });
                format!("cfg['{name}']")
            }
            _ => {
                let factor = if *form == 3 { " * 2" } else { "" };
                python += &format!(
                    "{name} = {}\n",
                    earlier.map_or(number.to_string(), |(.., read)| format!("{read}{factor}"))
                );
                (*name).to_owned()
            }
        };
        defined.push((*place, name, read));
    }
    let given =
        [BATCH].iter().chain(keywords).zip(reads).map(|(keyword, read)| format!("{keyword}={}", read.get(&defined).2));
    let body = format!(
        "p = ArgumentParser()\n{options}a = p.parse_args()\ncfg = yaml.safe_load(open('c.yaml'))\n{python}args = TrainingArguments({})",
        given.collect::<Vec<_>>().join(", ")
    );
    [("run.sh", format!("{shell}python train.py{flags}\n")), ("c.yaml", yaml), ("train.py", script(&body))].into()
}

/// The keywords that the trainer gets.
fn interpreted(texts: &Texts) -> Values {
    let mut known = Values::new();
    let value = |known: &Values, text: &str| match text.strip_suffix(" * 2") {
        Some(read) => (known[read].parse::<u64>().unwrap() * 2).to_string(),
        None => known.get(text).cloned().unwrap_or_else(|| text.to_owned()),
    };
    for line in texts["run.sh"].lines() {
        if let Some((name, text)) = line.split_once('=') {
            known.insert(format!("${name}"), value(&known, text));
        }
        for (name, text) in line.split(" --").filter_map(|option| option.split_once(' ')) {
            known.insert(format!("a.{name}"), value(&known, text));
        }
    }
    for (key, text) in texts["c.yaml"].lines().filter_map(|line| line.split_once(": ")) {
        let own = value(&known, text.rsplit(' ').next().unwrap());
        known.extend([(format!("*{key}"), own.clone()), (format!("cfg['{key}']"), own)]);
    }
    for (name, text) in texts["train.py"].lines().filter_map(|line| line.split_once(" = ")) {
        known.insert(name.to_owned(), value(&known, text));
    }
    let keywords = known["args"].trim_start_matches("TrainingArguments(").trim_end_matches(')').split(", ");
    let mut given: Values = [(STEPS.to_owned(), "1".to_owned())].into();
    given.extend(
        keywords.filter_map(|pair| pair.split_once('=')).map(|(name, text)| (name.to_owned(), value(&known, text))),
    );
    given
}

fn patched(texts: &Texts, patch: &str) -> Texts {
    let mut texts = texts.clone();
    for part in patch.split("--- a/").skip(1) {
        let text = texts.get_mut(part.lines().next().unwrap()).unwrap();
        *text = diffy::apply(text, &diffy::Patch::from_str(&format!("--- a/{part}")).unwrap()).unwrap();
    }
    texts
}

fn check(fix: &Fix, before: &Values, after: &Values) -> Result<(), TestCaseError> {
    let is_of_the_batch = fix.summary.contains("batch size");
    for keyword in after.keys().filter(|keyword| before.get(*keyword) != after.get(*keyword)) {
        let is_in_a_note = |note: &String| note.starts_with("Also changes") && note.contains(keyword.as_str());
        let is_named = fix.changes.iter().any(|change| change.parameter == *keyword)
            || (fix.effect == Effect::Experiment && fix.notes.iter().any(is_in_a_note));
        prop_assert!(is_named || (is_of_the_batch && [BATCH, STEPS].contains(&keyword.as_str())), "{keyword}: {fix:?}");
    }
    let effective =
        |values: &Values| [BATCH, STEPS].map(|name| values[name].parse::<u64>().unwrap()).into_iter().product::<u64>();
    prop_assert!(before != after || !is_of_the_batch, "{fix:?}");
    prop_assert!(fix.effect == Effect::Experiment || effective(before) == effective(after), "{fix:?}");
    Ok(())
}

#[test]
fn a_patch_changes_no_value_that_the_job_reads_but_those_that_its_fix_names() {
    const CASES: u32 = 1000;
    let definition = (0..3u8, 0..4u8, any::<Index>(), select(&[2u64, 4, 32, 128]));
    let job = (
        subsequence(&NAMES, 2..=6).prop_shuffle(),
        prop::collection::vec(definition, 6),
        subsequence(&OTHERS, 0..=3),
        any::<[Index; 4]>(),
    );
    let jobs = job.prop_map(|(names, definitions, keywords, reads)| made_up(&names, &definitions, &keywords, &reads));
    let batches_patched = count_checks(CASES, jobs, |texts| {
        let folder = Folder::with(&texts.iter().map(|(name, text)| (*name, text.as_str())).collect::<Vec<_>>());
        let finding = finding_with(&log("run.sh: line 1: warning"), Options::default().project(folder.path("")));
        let (before, mut batches_patched) = (interpreted(&texts), 0);
        for (fix, patch) in finding.fixes.iter().filter_map(|fix| Some((fix, fix.patch.as_ref()?))) {
            let after = interpreted(&patched(&texts, patch));
            batches_patched += u32::from(before[BATCH] != after[BATCH]);
            check(fix, &before, &after)?;
        }
        Ok(batches_patched)
    });
    assert!(batches_patched > CASES / 20, "withholding every patch would pass too: {batches_patched}");
}
