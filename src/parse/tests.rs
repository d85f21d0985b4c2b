use super::DIALECTS;

/// The figures that each fixture must give are checked by `tests/it/dialects.rs`.
#[test]
fn every_trigger_has_a_sample() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/dialects")).unwrap();
    let fixtures: String = folder.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let triggers = DIALECTS.iter().copied().flatten().flat_map(|dialect| dialect.triggers);
    let (sampled, missing): (Vec<&str>, Vec<_>) = triggers.copied().partition(|trigger| fixtures.contains(trigger));
    assert!(sampled.len() > 100 && missing.is_empty(), "{missing:?}");
}
