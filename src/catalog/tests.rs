use itertools::Itertools;

use super::*;
use crate::facts::Lever;

const MINIMAL: &str = r#"format = 1

[[framework]]
id = "ours"
name = "Ours"
checked = "1.0"
recognise = ["ours/train"]
kind = "flag"

[[framework.knobs]]
lever = "batch-size"
name = "--rows"
"#;

#[test]
fn every_built_in_entry_is_valid_and_indexed_by_its_own_words() {
    let mut markers = 0;
    for file in BUILT_IN {
        for framework in read(file.toml).unwrap() {
            let says_something =
                framework.knobs().next().is_some() || !framework.lacks.is_empty() || !framework.traits.is_empty();
            assert!(!framework.checked.is_empty() && says_something, "{}", framework.id);
            for marker in framework.markers() {
                assert!(BUILT_IN_MARKERS.contains(&marker), "{marker}");
                markers += 1;
            }
        }
    }
    assert!(markers > 100, "{markers}");
    assert_eq!(Catalog::generic().len(), 1);
}

#[test]
fn ids_are_unique() {
    let catalog = Catalog::default();
    assert_eq!(catalog.all().iter().map(|framework| &framework.id).duplicates().next(), None);
}

#[test]
fn a_line_to_paste_has_only_known_placeholders() {
    let (catalog, mut placeholders) = (Catalog::default(), 0);
    for knob in catalog.all().into_iter().chain(Catalog::generic()).flat_map(Framework::knobs) {
        let Some(apply) = &knob.apply else { continue };
        let words = apply.split('{').skip(1).filter_map(|rest| rest.split_once('}')).map(|(word, _)| word);
        for word in words.filter(|word| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase())) {
            assert!(["name", "value", "changes"].contains(&word), "{apply}");
            placeholders += 1;
        }
    }
    assert!(placeholders > 0);
}

#[test]
fn a_mistake_is_pointed_at() {
    for (right, wrong, line, message) in [
        ("format = 1", "format = 2", 1, "reads format 1"),
        ("\"batch-size\"", "\"batchsize\"", 11, "unknown variant"),
        ("kind = ", "kynd = ", 8, "unknown field"),
        ("\"--rows\"", "\"rows\"", 10, "dashes"),
        ("\"batch-size\"", "\"bf16\"", 10, "needs a `value`"),
        ("\"ours/train\"", "\"a\"", 3, "four characters"),
    ] {
        let error = read(&MINIMAL.replace(right, wrong)).unwrap_err();
        assert!(error.line() == line && error.message().contains(message), "{error}");
    }
}

#[test]
fn a_teams_entry_replaces_the_built_in_one_of_its_id() {
    let names = |catalog: &Catalog| {
        catalog.all().into_iter().filter(|framework| framework.id == "brax").map(|framework| &framework.name).join(", ")
    };
    let mut catalog = Catalog::default();
    assert_eq!(names(&catalog), "Brax");
    catalog.add(&MINIMAL.replace("id = \"ours\"", "id = \"brax\"")).unwrap();
    assert_eq!(names(&catalog), "Ours");
}

#[test]
fn a_knob_exists_between_its_versions() {
    let frameworks = read(&format!("{MINIMAL}since = \"2.1\"\nbefore = \"2.10\"")).unwrap();
    let knob = frameworks[0].knobs().next().unwrap();
    let versions = [Some("2.0.1"), Some("2.1.0+cu121"), Some("2.9"), Some("2.10.0"), None];
    assert_eq!(versions.map(|version| knob.exists_in(version)), [false, true, true, false, true]);
}

#[test]
fn the_manual_names_every_lever() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/catalog.md")).unwrap();
    let mut names = <Lever as strum::IntoEnumIterator>::iter().map(<&str>::from);
    assert_eq!(names.find(|name| !manual.contains(&format!("`{name}`"))), None);
}
