//! What wandb, Hydra, Sacred, Lightning and the Trainer leave beside a run's log.

use itertools::Itertools;
use serde::Deserialize;

use super::arguments::{Arguments, Extent};
use super::store::{folder_of, joined};
use super::uses::Rank;
use super::{Leads, Reader, config};

/// A file that marks a run's folder, and one in it that holds the run's settings.
const RECORDS: [(&str, &str); 4] = [
    ("wandb-metadata.json", "config.yaml"),
    (".hydra/config.yaml", ".hydra/config.yaml"),
    ("run.json", "config.json"),
    ("hparams.yaml", "hparams.yaml"),
];
/// The same for a record of the loss, where that is one of the logs.
const BESIDE_A_LOSS: [(&str, &str); 4] = [
    ("metrics.csv", "config.yaml"),
    ("trainer_state.json", "config.json"),
    ("trainer_state.json", "adapter_config.json"),
    ("trainer_state.json", "args.json"),
];

const MAX_LOGS: usize = 8;

#[derive(Deserialize)]
struct Metadata {
    program: String,
    #[serde(default)]
    args: Vec<String>,
}

/// Takes the recorded settings, and gives the recorded command.
pub fn read(reader: &mut Reader<'_>, leads: &Leads<'_>) -> Option<Arguments> {
    let logs = leads.logs.iter().take(MAX_LOGS).filter_map(|log| reader.store.source?.locate(log)).collect_vec();
    let folders = logs.iter().map(|log| folder_of(log)).unique().collect_vec();
    let before = std::mem::replace(&mut reader.uses.rank, Rank::Recorded);
    for folder in &folders {
        let is_a_log = |name: &str| logs.contains(&joined(folder, name));
        // People leave wandb's metadata out of a repository, since it names their machine.
        let config =
            is_a_log("output.log").then(|| reader.store.open_quietly(&joined(folder, "config.yaml"))).flatten();
        let is_from_wandb = config.is_some_and(|file| reader.store.text(file).contains("\n  value:"));
        let mut is_marked = |mark: &str| {
            (is_from_wandb && mark.starts_with("wandb")) || reader.store.open(&joined(folder, mark)).is_some()
        };
        let marked = RECORDS.iter().filter(|(mark, _)| is_marked(mark));
        let beside_a_loss = BESIDE_A_LOSS.iter().filter(|(loss, _)| is_a_log(loss));
        for settings in marked.chain(beside_a_loss).map(|(_, settings)| settings).unique().collect_vec() {
            if let Some(file) = reader.store.open(&joined(folder, settings)) {
                config::use_all(reader, file, None);
            }
        }
    }
    let arguments = folders.iter().find_map(|folder| command(reader, folder));
    arguments.iter().flat_map(Arguments::options).for_each(|(name, given)| reader.uses.of_argument(name, given));
    reader.uses.rank = before;
    arguments
}

fn command(reader: &mut Reader<'_>, folder: &str) -> Option<Arguments> {
    if let Some(file) = reader.store.open(&joined(folder, ".hydra/overrides.yaml")) {
        let super::values::Held::List(items) = config::parse(reader, file)? else { return None };
        return Some(Arguments::of_texts(
            items.iter().filter_map(|item| Some(item.text()?.to_owned())),
            Extent::Overrides,
        ));
    }
    if let Some(file) = reader.store.open(&joined(folder, "run.json")) {
        let run: serde_json::Value = serde_json::from_str(reader.store.text(file)).ok()?;
        let words = run["meta"]["options"]["UPDATE"].as_array().into_iter().flatten();
        let words = [&run["experiment"]["mainfile"]].into_iter().chain(words);
        return Some(Arguments::of_texts(words.filter_map(|word| Some(word.as_str()?.to_owned())), Extent::Whole));
    }
    let file = reader.store.open(&joined(folder, "wandb-metadata.json"))?;
    let metadata: Metadata = serde_json::from_str(reader.store.text(file)).ok()?;
    let program = match metadata.program.strip_prefix("-m ") {
        Some(module) => ["python", "-m", module].map(str::to_owned).to_vec(),
        None => vec![metadata.program],
    };
    Some(Arguments::of_texts(program.into_iter().chain(metadata.args), Extent::Whole))
}
