//! Indexes `catalog/frameworks`, so that a run parses only the frameworks that its log mentions.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use toml::{Table, Value};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=catalog/frameworks");
    let folder = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("catalog/frameworks");
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, Box<dyn Error>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();

    let mut index = String::from("&[\n");
    for path in paths {
        let file: Table = fs::read_to_string(&path)?.parse().map_err(|error| format!("{}: {error}", path.display()))?;
        let file = Value::Table(file);
        let frameworks = || items(&file, "framework");
        let recognise = strings(frameworks(), "recognise");
        let packages = strings(frameworks(), "packages");
        let mut clues = strings(frameworks().flat_map(|framework| items(framework, "phases")), "banners");
        clues.extend(["entry_points", "keywords_with"].into_iter().flat_map(|key| strings(frameworks(), key)));
        writeln!(
            index,
            "BuiltIn {{ recognise: &{recognise:?}, packages: &{packages:?}, clues: &{clues:?}, toml: include_str!({path:?}) }},"
        )?;
    }
    index.push(']');
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("frameworks.rs"), index)?)
}

fn items<'a>(table: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    table.get(key).and_then(Value::as_array).into_iter().flatten()
}

fn strings<'a>(tables: impl Iterator<Item = &'a Value>, key: &str) -> Vec<&'a str> {
    tables.flat_map(|table| items(table, key)).filter_map(Value::as_str).collect()
}
