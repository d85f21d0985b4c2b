//! A line that may not have given the run its value is not patched, and one that surely did is.

use oomdoc::report::Scalar;

use crate::support::{FULL_CARD, Folder};

const LOADER: &str = "dl = DataLoader(ds, batch_size=BS)";
const FAILS: &str = "loss = model(x)";
const BY_OPTION: &str = "p = argparse.ArgumentParser()\np.add_argument('--batch-size', type=int, default=8)\n\
    BS = p.parse_args().batch_size\nLOADER\nFAILS";

/// The batch that the first fix starts from, and the line that its patch replaces.
fn advice(script: &str, launcher: Option<&str>) -> (Option<i64>, Option<String>) {
    let script = script.replace("LOADER", LOADER).replace("FAILS", FAILS);
    let script = format!("import argparse, sys, torch\nfrom torch.utils.data import DataLoader\n{script}\n");
    let line = script.lines().position(|line| line.contains(FAILS)).unwrap() + 1;
    let frame = format!("  File \"train.py\", line {line}, in <module>\n    {FAILS}");
    let folder = Folder::with(&[("train.py", &script)]);
    launcher.iter().for_each(|text| folder.write("run.sh", format!("{text}\n")));
    folder.write("job.log", format!("Traceback (most recent call last):\n{frame}\n{FULL_CARD}\n"));
    let command = if launcher.is_some() { "bash run.sh" } else { "python train.py" };
    let report = folder.oomdoc(&["job.log", "--format", "json", "--command", command]).report();
    let fix = &report.findings[0].fixes[0];
    let batch = if let Some(Scalar::Integer(batch)) = fix.changes[0].current { Some(batch) } else { None };
    let mut lines = fix.patch.iter().flat_map(|patch| patch.lines()).filter(|line| !line.starts_with("---"));
    (batch, lines.find_map(|line| Some(line.strip_prefix('-')?.trim().to_owned())))
}

fn after_python(lines: &str) -> (Option<i64>, Option<String>) {
    advice(&format!("BS = 64\n{lines}\nLOADER\nFAILS"), None)
}

fn after_shell(lines: &str) -> (Option<i64>, Option<String>) {
    advice(BY_OPTION, Some(&format!("BS=64\n{lines}\npython train.py --batch-size $BS")))
}

#[test]
fn python_that_may_not_have_run_is_not_patched() {
    for lines in [
        "while too_big():\n  BS = 32",
        "for f in files():\n  BS = 32",
        "while True:\n  if done():\n    break\n  BS = 32",
        "for f in ['a']:\n  if missing(f):\n    continue\n  BS = 32",
        "for f in files():\n  if good(f):\n    break\nelse:\n  BS = 32",
        "try:\n  import foo\n  BS = 32\nexcept ImportError:\n  pass",
        "with contextlib.suppress(ImportError):\n  import foo\n  BS = 32",
        "c = {'batch_size': 128}\nfor f in files():\n  c.update({'batch_size': 32})\nBS = c['batch_size']",
        "c = {}\nfor f in files():\n  c['batch_size'] = 32\nBS = c.get('batch_size', 128)",
        "c = {'batch_size': 128}\ndef less():\n  c['batch_size'] = 32\nwhile big():\n  less()\nBS = c['batch_size']",
        "def pick():\n  for f in files():\n    return 32\n  return 128\nBS = pick()",
        "def pick():\n  try:\n    import foo\n    return 32\n  except ImportError:\n    pass\n  return 128\nBS = pick()",
    ] {
        assert_eq!(after_python(lines).1, None, "{lines}");
    }
    assert_eq!(after_python("while too_big():\n  BS = 32").0, None);
    assert_eq!(advice("BS = 64\nfor stage in stages():\n  LOADER\n  FAILS\n  BS = 32", None).1, None);
}

#[test]
fn python_that_surely_ran_is_patched() {
    assert_eq!(after_python("while False:\n  BS = 32"), (Some(64), Some("BS = 64".into())));
    for lines in [
        "for f in files():\n  pass\nelse:\n  BS = 32",
        "while busy():\n  pass\nelse:\n  BS = 32",
        "while True:\n  BS = 32\n  break",
        "for seed in [1, 2]:\n  BS = 32",
        "try:\n  import foo\n  BS = 32\nfinally:\n  pass",
        "try:\n  import foo\n  BS = 32\nexcept ImportError:\n  sys.exit(1)",
        "try:\n  import foo\n  BS = 32\nexcept ImportError:\n  raise",
    ] {
        assert_eq!(after_python(lines), (Some(32), Some("BS = 32".into())), "{lines}");
    }
    for script in [
        "BS = 64\nfor fold in folds():\n  BS = 32\n  LOADER\n  FAILS",
        "BS = 64\nfor fold in folds():\n  BS = 32\n  LOADER\nFAILS",
        "BS = 64\ntry:\n  BS = 32\n  LOADER\n  FAILS\nexcept KeyboardInterrupt:\n  pass",
        "def main():\n  BS = 32\n  LOADER\ntry:\n  main()\nexcept KeyboardInterrupt:\n  pass\nFAILS",
        "try:\n  import foo\n  BS = 32\nexcept ImportError:\n  pass\nLOADER\nFAILS",
    ] {
        assert_eq!(advice(script, None), (Some(32), Some("BS = 32".into())), "{script}");
    }
}

#[test]
fn each_way_to_set_a_shell_variable_is_followed_to_its_line() {
    for line in [
        "let BS=32",
        "eval BS=32",
        "eval \"export BS=32\"",
        "(( BS = 32 ))",
        "((BS=32))",
        "export \"BS=32\"",
        "f() { readonly BS=32; }; f",
        "f() { declare -g BS=32; }; f",
        "set -- 32; BS=${1:-128}",
        "set -eo pipefail 32; BS=${1:-128}",
        "if [[ 10 < 9 ]]; then BS=32; fi",
        "while true; do BS=32; break; done",
    ] {
        assert_eq!(after_shell(line), (Some(32), Some(line.into())), "{line}");
    }
}

#[test]
fn shell_that_leaves_a_variable_alone_leaves_its_line_the_one_to_patch() {
    for line in [
        "if [[ \"9\" < \"10\" ]]; then BS=32; fi",
        "f() { declare BS=32; }; f",
        "f() { local BS=32; }; f",
        "echo 32 | read BS",
        "ls | while read f; do BS=32; done",
        "(( BS == 32 )); (( n = BS + 1 )); let n++",
        "set -euo pipefail; BS=${1:-$BS}",
        "(set -- 32); BS=${1:-$BS}",
        "eval \"$(conda shell.bash hook)\"",
    ] {
        assert_eq!(after_shell(line), (Some(64), Some("BS=64".into())), "{line}");
    }
}

#[test]
fn a_shell_value_that_is_worked_out_or_unknown_has_no_patch() {
    for line in ["(( BS = BS * 2 ))", "(( BS *= 2 ))", "((BS+=64))"] {
        assert_eq!(after_shell(line), (Some(128), None), "{line}");
    }
    for line in [
        "let BS=BS*2",
        "let \"BS += 1\"",
        "(( BS++ ))",
        "(( n = 1, BS = 32 ))",
        ": $(( BS = 32 ))",
        "for (( BS = 8; BS < 32; BS *= 2 )); do :; done",
        "printf -v BS %d 32",
        "eval 'BS=$OTHER'",
        "if [[ a < B ]]; then BS=32; fi",
        "while busy; do BS=32; done",
        "for f in $(ls); do BS=32; done",
        "for f in a; do if busy; then break; fi; BS=32; done",
        "f() { if busy; then return; fi; BS=32; }; f",
    ] {
        assert_eq!(after_shell(line), (None, None), "{line}");
    }
    for line in [
        "eval \"$(cat settings)\"",
        "export $(cat settings)",
        "set -- $(cat settings); BS=${1:-128}",
        "if busy; then set -- 32; fi; BS=${1:-128}",
    ] {
        assert_eq!(after_shell(line).1, None, "{line}");
    }
}

#[test]
fn a_variable_reaches_the_job_however_it_is_exported() {
    let script = "import os\nBS = int(os.environ.get('BATCH_SIZE', 128))\nLOADER\nFAILS";
    for line in ["set -a; BATCH_SIZE=32; set +a", "declare -x BATCH_SIZE=32"] {
        assert_eq!(advice(script, Some(&format!("{line}\npython train.py"))), (Some(32), Some(line.into())), "{line}");
    }
}
