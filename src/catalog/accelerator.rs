use std::sync::LazyLock;

use itertools::Itertools;
use serde::Deserialize;

use super::words::cut;
use crate::facts::Bytes;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    pub name: String,
    pub gib: Vec<u64>,
    pub bf16: bool,
    #[serde(default)]
    pub ecc: bool,
}

#[derive(Deserialize, Default)]
struct File {
    accelerators: Vec<Entry>,
}

pub(super) static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    toml::from_str::<File>(include_str!("../../catalog/accelerators.toml")).unwrap_or_default().accelerators
});

/// What a device's name tells of it. A field is `None` where the devices of that name differ.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Accelerator {
    pub memory: Option<Bytes>,
    pub bf16: Option<bool>,
}

impl Accelerator {
    /// `name` may be cut short and end in `...`, as nvidia-smi prints it.
    pub fn named(name: &str) -> Self {
        let name = name.trim_start_matches("NVIDIA ").trim_start_matches("AMD ");
        let cut = name.strip_suffix("...").map(str::trim_end);
        let name = cut.unwrap_or(name);
        let opens = |entry: &&Entry| {
            name.strip_prefix(&entry.name).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
        };
        let longest = ENTRIES.iter().filter(opens).max_by_key(|entry| entry.name.len());
        let completions = ENTRIES.iter().filter(|entry| cut.is_some() && entry.name.starts_with(name));
        let candidates: Vec<_> = longest.into_iter().chain(completions).collect();

        // A slice is named `MIG 1g.10gb`, and has a little less than that.
        let slice =
            name.split_once("MIG ").and_then(|(_, slice)| slice.split_once("g.")?.1.split_once("gb")?.0.parse().ok());
        let sizes = candidates.iter().flat_map(|entry| &entry.gib);
        let in_name = sizes.clone().find(|gib| name.contains(&format!("{gib}GB")));
        Self {
            memory: slice
                .map(|gib: u16| Bytes::gib(gib.into()).times(0.95))
                .or(in_name.or_else(|| agreed(sizes)).map(|gib| Bytes::gib(*gib))),
            bf16: agreed(candidates.iter().map(|entry| entry.bf16)),
        }
    }
}

/// One device, as a user names it.
#[derive(Debug, Clone)]
pub struct Card {
    pub name: String,
    /// The total that its driver reports, which is below the size that it is sold as.
    pub memory: Bytes,
}

impl Card {
    /// Those that people buy or rent, the smallest first.
    pub fn usual() -> impl Iterator<Item = Self> {
        const NAMES: [&str; 14] = [
            "RTX 4060",
            "RTX 3060 12GB",
            "RTX 4080",
            "RTX 4090",
            "RTX 5090",
            "A100 40GB",
            "L40S",
            "A100 80GB",
            "H100",
            "RTX PRO 6000",
            "H200",
            "B200",
            "MI300X",
            "MI355X",
        ];
        NAMES.into_iter().filter_map(|name| Self::typed(name).ok())
    }

    /// `4090`, `rtx4090`, `A100-80GB` or what nvidia-smi prints.
    pub fn typed(text: &str) -> Result<Self, String> {
        const FORMS: [&str; 10] =
            ["ti", "super", "d", "sxm", "pcie", "hbm", "gpu", "generation", "edition", "blackwell"];
        let mut words = plain_words(text);
        let size_at = words.iter().skip(1).rposition(|word| word == "gb");
        let size = size_at.and_then(|at| words.drain(at..at + 2).next()?.parse::<u64>().ok());
        let is_a_form = |rest: &[String]| rest.first().is_none_or(|word| FORMS.contains(&word.as_str()));
        let is_it = |entry: &&Entry| words.strip_prefix(&plain_words(&entry.name)[..]).is_some_and(is_a_form);
        let known = ENTRIES.iter().filter(|entry| !entry.gib.is_empty()).filter(is_it);
        let entry = known.max_by_key(|entry| plain_words(&entry.name).len());
        let entry = entry.ok_or(format!("no device named {text} is known"))?;
        let name = entry.name.trim_start_matches("GeForce ");
        let gib = match (size, &entry.gib[..]) {
            (Some(gib), sizes) if sizes.contains(&gib) => gib,
            (None, [only]) => *only,
            (_, sizes) => {
                let choices = sizes.iter().map(|gib| format!("'{name} {gib}GB'")).join(" or ");
                return Err(match size {
                    Some(gib) => format!("no {name} with {gib}GB is known: write {choices}"),
                    None => format!("{text} leaves the size open: write {choices}"),
                });
            }
        };
        // Error correction takes a sixteenth of GDDR, and the driver keeps a little of any card.
        let share = if entry.ecc { 0.915 } else { 0.98 };
        Ok(Self { name: format!("{name} {gib}GB"), memory: Bytes::gib(gib).times(share) })
    }
}

fn plain_words(name: &str) -> Vec<String> {
    const BRANDS: [&str; 9] = ["nvidia", "amd", "geforce", "rtx", "gtx", "tesla", "instinct", "radeon", "rx"];
    cut(&name.to_ascii_lowercase()).split(' ').filter(|word| !BRANDS.contains(word)).map(str::to_owned).collect()
}

fn agreed<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|value| value == *first))
}
