use super::DIALECTS;
use super::dialect::Action;

/// The figures that each fixture must give are checked by `tests/it/dialects.rs`.
#[test]
fn every_wording_of_a_failure_has_a_fixture() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/dialects")).unwrap();
    let fixtures: String = folder.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let failures = DIALECTS.iter().copied().flatten().filter(|dialect| {
        matches!(dialect.action, Action::Shortage(_) | Action::Advisory(_) | Action::BadValue(_) | Action::Idle(_))
    });
    let missing: Vec<_> = failures
        .filter(|dialect| !dialect.triggers.iter().any(|trigger| fixtures.contains(trigger)))
        .map(|dialect| dialect.triggers[0])
        .collect();
    assert_eq!(missing, [""; 0]);
}
