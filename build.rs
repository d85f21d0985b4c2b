//! Turns the TOML of `catalog/` into tables, so that a run parses only the frameworks that its log mentions.

#[path = "src/catalog/words.rs"]
mod words;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use toml::{Table, Value};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// The lexicon's keys that hold phrases, and the `Place` of each.
const PLACES: [(&str, &str); 7] = [
    ("functions", "Function"),
    ("own", "OwnFunction"),
    ("files", "File"),
    ("code", "Code"),
    ("scripts", "Script"),
    ("settings", "Setting"),
    ("holders", "Holder"),
];
const OTHER_KEYS: [&str; 9] =
    ["activity", "sign", "operation", "needs", "within", "packages", "marks", "printed", "sample"];

fn main() -> Outcome<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let frameworks = read_folder("catalog/frameworks")?;
    fs::write(out.join("frameworks.rs"), framework_index(&frameworks)?)?;
    fs::write(out.join("markers.rs"), markers(&frameworks))?;
    fs::write(out.join("models.rs"), models(&read_folder("catalog/models")?)?)?;
    fs::write(out.join("settings.rs"), settings(&read_file("catalog/settings.toml")?)?)?;
    fs::write(out.join("calls.rs"), calls(&read_file("catalog/calls.toml")?)?)?;
    Ok(fs::write(out.join("lexicon.rs"), lexicon(&read_folder("catalog/lexicon")?)?)?)
}

fn read_folder(folder: &str) -> Outcome<Vec<(PathBuf, Value)>> {
    println!("cargo::rerun-if-changed={folder}");
    let folder = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join(folder);
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Outcome<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    let read = |path: PathBuf| {
        let file: Table = fs::read_to_string(&path)?.parse().map_err(|error| format!("{}: {error}", path.display()))?;
        Ok((path, Value::Table(file)))
    };
    paths.into_iter().map(read).collect()
}

fn read_file(path: &str) -> Outcome<Value> {
    println!("cargo::rerun-if-changed={path}");
    Ok(Value::Table(fs::read_to_string(path)?.parse().map_err(|error| format!("{path}: {error}"))?))
}

fn settings(file: &Value) -> Outcome<String> {
    let mut table = String::from("&[\n");
    for (section, path) in [("lever", "Lever(Lever::"), ("setting", "")] {
        for (id, entry) in entries(file, section) {
            let param = format!("Param::{path}{}{}", variant_name(id), if path.is_empty() { "" } else { ")" });
            let kind = variant_name(entry.get("type").and_then(Value::as_str).ok_or("a setting needs a `type`")?);
            let [names, words, foreign] = ["names", "words", "foreign"].map(|key| strings([entry].into_iter(), key));
            let unset = pairs(entry, "unset");
            writeln!(
                table,
                "Entry {{ param: {param}, kind: Type::{kind}, names: &{names:?}, words: &{words:?}, foreign: &{foreign:?}, unset: &{unset:?} }},"
            )?;
        }
    }
    Ok(table + "]")
}

/// A file's name is its models' family.
fn models(files: &[(PathBuf, Value)]) -> Outcome<String> {
    let mut table = String::from("&[\n");
    for (path, file) in files {
        let family = variant_name(&path.file_stem().unwrap_or_default().to_string_lossy());
        for model in items(file, "models") {
            let names = strings([model].into_iter(), "names");
            let parameters = model.get("parameters").and_then(Value::as_integer).ok_or("a model needs `parameters`")?;
            let toml = toml::to_string(model)?;
            writeln!(
                table,
                "Listed {{ names: &{names:?}, family: Family::{family}, parameters: {parameters}.0, toml: {toml:?} }},"
            )?;
        }
    }
    Ok(table + "]")
}

fn calls(file: &Value) -> Outcome<String> {
    let mut table = String::from("&[\n");
    for call in items(file, "call") {
        let [names, parameters] = ["names", "parameters"].map(|key| strings([call].into_iter(), key));
        let does = call.get("does").and_then(Value::as_str).map(variant_name);
        let does = does.map_or("None".to_owned(), |name| format!("Some(Does::{name})"));
        let role = |(name, lever): &(&str, String)| format!("({name:?}, Lever::{}),", variant_name(lever));
        let (roles, sets) = (String::from_iter(pairs(call, "roles").iter().map(role)), pairs(call, "sets"));
        writeln!(
            table,
            "Call {{ names: &{names:?}, parameters: &{parameters:?}, roles: &[{roles}], sets: &{sets:?}, does: {does} }},"
        )?;
    }
    Ok(table + "]")
}

fn framework_index(files: &[(PathBuf, Value)]) -> Outcome<String> {
    let mut index = String::from("&[\n");
    for (path, file) in files {
        let frameworks = || items(file, "framework");
        let [recognise, commands, packages] =
            ["recognise", "commands", "packages"].map(|key| strings(frameworks(), key));
        let ids: Vec<_> = frameworks().filter_map(|framework| framework.get("id")?.as_str()).collect();
        writeln!(
            index,
            "BuiltIn {{ ids: &{ids:?}, recognise: &{recognise:?}, commands: &{commands:?}, packages: &{packages:?}, toml: include_str!({path:?}) }},"
        )?;
    }
    Ok(index + "]")
}

/// As `Framework::markers` lists them, for all frameworks and in order.
fn markers(files: &[(PathBuf, Value)]) -> String {
    let frameworks = || files.iter().flat_map(|(_, file)| items(file, "framework"));
    let mut markers = strings(frameworks().flat_map(|framework| items(framework, "phases")), "banners");
    markers
        .extend(["recognise", "entry_points", "keywords_with"].into_iter().flat_map(|key| strings(frameworks(), key)));
    markers.extend(strings(frameworks().flat_map(|framework| items(framework, "leanings")), "with"));
    markers.sort_unstable();
    markers.dedup();
    format!("&{markers:?}")
}

fn lexicon(files: &[(PathBuf, Value)]) -> Outcome<String> {
    let (mut terms, mut printed, mut samples, mut phrases) = (String::new(), String::new(), String::new(), Vec::new());
    for (index, term) in files.iter().flat_map(|(_, file)| items(file, "term")).enumerate() {
        let is_known = |key: &&String| OTHER_KEYS.contains(&key.as_str()) || PLACES.iter().any(|(own, _)| own == key);
        if let Some(key) = term.as_table().into_iter().flat_map(Table::keys).find(|key| !is_known(key)) {
            return Err(format!("the lexicon has no key `{key}`").into());
        }
        let list = |key| strings([term].into_iter(), key);
        let variant = |key| term.get(key).and_then(Value::as_str).map(variant_name);
        let meaning = variant("activity")
            .map(|name| format!("Activity(Activity::{name})"))
            .or_else(|| Some(format!("Sign(Sign::{})", variant("sign")?)))
            .ok_or("a term needs an `activity` or a `sign`")?;
        let needs = variant("needs").map_or("None".to_owned(), |name| format!("Some(Sign::{name})"));
        let within: Vec<_> = list("within").into_iter().map(words::cut).collect();
        writeln!(
            terms,
            "Term {{ meaning: Meaning::{meaning}, is_operation: {}, needs: {needs}, within: &{within:?}, packages: &{:?}, marks: &{:?} }},",
            term.get("operation").and_then(toml::Value::as_bool) == Some(true),
            list("packages"),
            list("marks"),
        )?;
        for (key, place) in PLACES {
            let is_whole = |phrase: &str| phrase.starts_with('=') || key == "settings";
            phrases.extend(list(key).into_iter().map(|phrase| (words::cut(phrase), place, is_whole(phrase), index)));
        }
        list("printed").iter().try_for_each(|text| writeln!(printed, "({text:?}, {index}),"))?;
        let sample = term.get("sample").ok_or("a term needs a `sample`")?;
        writeln!(samples, "&{:?},", sample.as_str().map_or(list("sample"), |line| vec![line]))?;
    }
    phrases.sort();
    let phrases = phrases.iter().map(|(words, place, is_whole, term)| {
        format!("Phrase {{ words: {words:?}, place: Place::{place}, is_whole: {is_whole}, term: {term} }},\n")
    });
    Ok(format!(
        "static TERMS: &[Term] = &[{terms}];\nstatic PHRASES: &[Phrase] = &[{}];\n\
         static PRINTED: &[(&str, usize)] = &[{printed}];\n#[cfg(test)]\nstatic SAMPLES: &[&[&str]] = &[{samples}];\n",
        String::from_iter(phrases)
    ))
}

/// `model-load` as `ModelLoad`.
fn variant_name(id: &str) -> String {
    id.split('-').filter_map(|word| word.split_at_checked(1)).map(|(first, rest)| first.to_uppercase() + rest).collect()
}

fn items<'a>(table: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    table.get(key).and_then(Value::as_array).into_iter().flatten()
}

fn entries<'a>(table: &'a Value, key: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    table.get(key).and_then(Value::as_table).into_iter().flatten()
}

fn pairs<'a>(table: &'a Value, key: &str) -> Vec<(&'a str, String)> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    entries(table, key).map(|(name, value)| (name.as_str(), text(value))).collect()
}

fn strings<'a>(tables: impl Iterator<Item = &'a Value>, key: &str) -> Vec<&'a str> {
    tables.flat_map(|table| items(table, key)).filter_map(Value::as_str).collect()
}
