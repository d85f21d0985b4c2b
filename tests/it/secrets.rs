//! No format shows a secret, and ordinary names stay readable.

use crate::strict::Edit;
use crate::support::{FORMATS, Folder, crash, finding, piped};

const SECRET: &str = "Zq7xK9mWp4Lr8TnB5vYc2HdJ";

#[test]
fn no_format_shows_a_secret_of_a_command_a_dump_or_an_error() {
    for line in [
        "+ python train.py --batch_size 64 --password=a,SECRET",
        "+ python train.py --batch_size 64 --repo https://SECRET@git.example.com/x.git",
        "+ python train.py --batch_size 64 --notify https://hooks.example.com/services/T0A1/SECRET",
        "Namespace(batch_size=64, api_keys=['SECRET'], password=b'SECRET', comet_key='SECRET')",
        "Error executing job with overrides: ['batch_size=64', 'logger.comet.key=SECRET']",
    ] {
        for secret in [SECRET, "0123456789abcdef"] {
            let line = line.edit("SECRET", secret);
            for (log, status) in [(crash(&line), 1), (format!("KeyError: {line}"), 3)] {
                for format in FORMATS {
                    let shown = piped(&log, &["--format", format]).with_status(status).stdout;
                    assert!(shown.contains("batch_size") && !shown.contains(secret), "{format}: {shown}");
                }
            }
        }
    }
}

#[test]
fn only_the_pairs_that_are_evidence_are_quoted() {
    for (line, quoted) in [
        ("Namespace(word='open sesame', batch_size=64, lr=0.1)", "…batch_size=64…"),
        ("{'word': 'open sesame', 'batch_size': 64}", "…'batch_size': 64"),
        ("+ python train.py --batch_size 64 --word sesame", "…--batch_size 64…"),
    ] {
        assert_eq!(finding(&crash(line)).evidence[0].text, quoted);
    }
}

#[test]
fn a_logs_ordinary_name_is_left_alone() {
    for name in ["sk-learn-baseline-2026-12-29-run-000001.log", "max_token=512/job.log"] {
        let folder = Folder::with(&[(name, &crash(""))]);
        assert_eq!(folder.oomdoc(&[name, "--format", "json"]).report().findings[0].evidence[0].source, name);
        assert!(folder.oomdoc(&["triage", "."]).stdout.contains(name));
    }
}
