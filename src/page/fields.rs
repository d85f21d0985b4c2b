//! The page's fields, as the options that they stand for.

use serde::Deserialize;

use crate::Options;
use crate::analyser::typed;

/// The page's fields, by their ids. Any may be empty.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "kebab-case")]
struct Fields {
    card_size: String,
    host_memory: String,
    settings: String,
    command: String,
    work: String,
    program: String,
    model: String,
    step: String,
    tried: String,
    devices: String,
    exit_code: String,
}

/// The id of the field that does what an option of the command does.
pub fn of_option(option: &str) -> &str {
    match option {
        "--set" => "settings",
        "--device-memory" => "card-size",
        same => same.trim_start_matches('-'),
    }
}

/// `fields` is a JSON object. The error says what is wrong with one of them.
pub fn options(fields: &str) -> Result<Options, String> {
    fn filled(field: &str) -> Option<&str> {
        Some(field.trim()).filter(|text| !text.is_empty())
    }
    let fields: Fields = serde_json::from_str(fields).map_err(|error| error.to_string())?;
    let mut options = Options::default().command(&fields.command);
    if let Some(size) = filled(&fields.card_size) {
        options = match options.clone().device(size) {
            Ok(named) => named,
            Err(why) if size.starts_with(char::is_alphabetic) && size.contains(char::is_numeric) => {
                return Err(format!("The card: {why}."));
            }
            Err(_) => options.device_memory(typed::size(size).map_err(|why| format!("The card's size: {why}."))?.0),
        };
    }
    if let Some(size) = filled(&fields.host_memory) {
        options = options.host_memory(typed::size(size).map_err(|why| format!("The RAM: {why}."))?.0);
    }
    if let Some(code) = filled(&fields.exit_code) {
        options = options.exit_code(code.parse().map_err(|_| "The exit status: write a whole number, such as 137.")?);
    }
    if let Some(count) = filled(&fields.devices) {
        let count = count.parse().ok().filter(|count| *count > 0);
        options = options.devices(count.ok_or("The cards: write a whole number, such as 4.")?);
    }
    if let Some(work) = filled(&fields.work) {
        options = options.work(work.parse().map_err(|_| "The work: choose one from the list.")?);
    }
    if let Some(id) = filled(&fields.program) {
        options = options.program(id).map_err(|why| format!("The program: {why}."))?;
    }
    if let Some(name) = filled(&fields.model) {
        options = options.model(name);
    }
    if let Some(step) = filled(&fields.step) {
        options = options.step(step.parse().map_err(|_| "The step: write a whole number, such as 1200.")?);
    }
    for pair in items(&fields.settings) {
        let (name, value) = typed::setting(&pair).map_err(|why| format!("The setting: {why}."))?;
        options = options.set(&name, &value);
    }
    for change in items(&fields.tried) {
        let (name, value) = typed::tried(&change).map_err(|why| format!("What was tried: {why}."))?;
        options = options.tried(&name, value.as_deref());
    }
    Ok(options)
}

/// The items of `a = 1, b=2`.
fn items(field: &str) -> Vec<String> {
    let tight = field.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    tight.split_whitespace().map(|item| item.trim_end_matches([',', ';']).to_owned()).collect()
}
