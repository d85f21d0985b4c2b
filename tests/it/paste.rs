//! A line to paste never runs a log's text, and a corrected command is whole or absent.

use crate::strict::{Edit, NonEmpty};
use crate::support::{changes, crash, finding};

const FRAGMENTED: &str = "RuntimeError: CUDA out of memory. Tried to allocate 5.27 GiB (GPU 0; 15.73 GiB total capacity; \
    6.50 GiB already allocated; 1.47 GiB free; 12.69 GiB reserved in total by PyTorch)";

fn command(typed: &str) -> Option<String> {
    finding(&crash(typed)).fixes[0].command.clone()
}

#[cfg(unix)]
mod in_bash {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::strict::count_checks;
    use crate::support::Folder;

    /// Pieces of shell syntax, of which many orders would make a file.
    fn hostile() -> impl Strategy<Value = String> {
        let pieces = [
            "$(>PWN)", "`>PWN`", ";>PWN;", "&>PWN", "|>PWN", ">PWN", "'", "\"", "\\", " ", "x", "#", "{a,b}", "*", "!",
            "\t", "token=\"", "\u{202e}", "=", ".",
        ];
        prop::collection::vec(select(pieces.to_vec()), 1..6).prop_map(|pieces| pieces.concat())
    }

    /// Logs with `text` in each place that a line to paste is built from.
    fn logs_with(text: &str) -> Vec<String> {
        let word = shlex::try_quote(text).unwrap();
        vec![
            crash(&format!("Error executing job with overrides: ['a{text}.batch_size=64']")),
            crash(&format!("$ python train.py --a{text}_batch_size 64")),
            crash(&format!("$ python train.py a{word}.batch_size=64")),
            crash(&format!("$ NAME={word} python train.py --name {word} --tag {word} --batch-size 64")),
            crash(&format!("$ python train.py --batch-size 64 {text}")),
            format!("$ PYTORCH_CUDA_ALLOC_CONF=a:{word} python train.py\n{FRAGMENTED}"),
            format!("PYTORCH_CUDA_ALLOC_CONF=a:{text}\n{FRAGMENTED}"),
            format!(
                "$ python train.py --dtype {word}.float16\nRuntimeError: probability tensor contains either `inf`, `nan`"
            ),
        ]
    }

    /// What bash prints for a script, and whether the script made the file.
    fn bash(script: &str) -> (String, bool) {
        let folder = Folder::with(&[]);
        let output =
            std::process::Command::new("bash").args(["-c", script]).current_dir(folder.path("")).output().unwrap();
        (String::from_utf8_lossy(&output.stdout).into_owned(), folder.path("PWN").exists())
    }

    #[test]
    fn bash_runs_nothing_from_the_log() {
        let makes_the_file = |line: &str| bash(&format!("python() {{ :; }}; PATH=; {line}")).1;
        assert!(makes_the_file("python train.py --name \"$(>PWN)\""));
        let pasted = count_checks(96, hostile(), |text| {
            let findings = logs_with(&text).into_iter().flat_map(|log| oomdoc::diagnose(&log).findings);
            let lines =
                findings.flat_map(|finding| finding.fixes).flat_map(|fix| [Some(fix.apply), fix.command]).flatten();
            let lines: Vec<_> = lines.filter(|line| line.contains("PWN")).collect();
            prop_assert_eq!(lines.iter().find(|line| makes_the_file(line)), None);
            Ok(lines.len() as u32)
        });
        assert!(pasted > 24, "withholding every line would pass too: {pasted}");
    }

    #[test]
    fn bash_gives_the_job_the_words_that_it_had() {
        let shown =
            hostile().prop_filter("is masked", |text| !text.contains("token") && !text.contains(['\t', '\u{202e}']));
        let pasted = count_checks(96, shown, |text| {
            let typed = format!("$ python train.py --batch-size 64 --name={}", shlex::try_quote(&text).unwrap());
            let Some(line) = command(&typed) else { return Ok(0) };
            let (words, _) = bash(&format!("python() {{ printf '%s\\n' \"$@\"; }}; {line}"));
            prop_assert_eq!(words, format!("train.py\n--batch-size\n16\n--name={text}\n"));
            Ok(1)
        });
        assert!(pasted > 48, "withholding every command would pass too: {pasted}");
    }
}

#[test]
fn a_name_that_is_no_identifier_is_not_offered() {
    let is_offered =
        |printed: &str| changes(&finding(&crash(printed))).non_empty().any(|own| own.parameter.contains("id"));
    for (printed, name) in [
        ("Error executing job with overrides: ['xNAME.batch_size=64']", "$(id)"),
        ("$ python t.py --aNAME_batch_size 64", "`id`"),
    ] {
        assert_eq!(["id", name].map(|name| is_offered(&printed.edit("NAME", name))), [true, false], "{name}");
    }
}

#[test]
fn a_command_is_whole_or_absent() {
    for (rest, want) in [
        ("--placeholder_token \"<cat>\" --lr 0.1", Some(" --placeholder_token '<cat>' --lr 0.1")),
        ("--lr 0.1 1>log.txt 2>&1", Some(" --lr 0.1")),
        ("--lr 0.1 2>&1 | tee log.txt", Some(" --lr 0.1")),
        ("--lr 1 > log.txt &", Some(" --lr 1")),
        ("--out=my\\ runs \\\n  --lr 0.1", Some(" '--out=my runs' --lr 0.1")),
        ("> log.txt --lr 0.1", None),
        ("< prompts.txt", None),
        ("--lr 0.1 && python test.py", None),
        ("--seed $SEED", None),
        ("--data shard{1,2}.tar", None),
        ("--lr 0.1 \\", None),
        ("\n  --lr 0.1", None),
    ] {
        let want = want.map(|rest| format!("python train.py --batch-size 16{rest}"));
        assert_eq!(command(&format!("$ python train.py --batch-size 64 {rest}")), want, "{rest}");
    }
    assert_eq!(command("$ python -c 'import this' --batch-size 64"), None);
}

#[test]
fn each_shell_gets_its_own_quotation_or_no_command() {
    for (typed, want) in [
        (r#"!python t.py --batch-size 64 --name "{open('PWN','w')}""#, None),
        (r#"!python t.py --batch-size 64 --name "a b""#, Some("!python t.py --batch-size 16 --name 'a b'")),
        (r#"C:\w> python t.py --batch-size 64 --name "a&b""#, Some(r#"python t.py --batch-size 16 --name "a&b""#)),
        (r#"C:\w> python t.py --batch-size 64 --name "%PATH%""#, None),
        (r#"PS C:\w> python t.py --batch-size 64 --name "a’;ni PWN;’""#, None),
        (
            r#"PS C:\w> python t.py --batch-size 64 --name "it's; ok""#,
            Some("python t.py --batch-size 16 --name 'it''s; ok'"),
        ),
    ] {
        assert_eq!(command(typed).as_deref(), want, "{typed}");
    }
}

#[test]
fn a_variables_old_entries_stay_inert_in_each_shell() {
    for (prompt, old, want) in [
        (r"C:\w> ", "a:4&calc", Some(r#"set "PYTORCH_CUDA_ALLOC_CONF=a:4&calc,max_split_size_mb:512""#)),
        (r"C:\w> ", "a:%PATH%", None),
        (r"PS C:\w> ", "a:’b", Some("$env:PYTORCH_CUDA_ALLOC_CONF = 'a:’’b,max_split_size_mb:512'")),
        ("!", "a:$secret", None),
    ] {
        let fixes = finding(&format!("{prompt}python t.py\nPYTORCH_CUDA_ALLOC_CONF={old}\n{FRAGMENTED}")).fixes;
        let line = fixes.iter().map(|fix| fix.apply.as_str()).find(|line| line.contains("ALLOC_CONF"));
        assert_eq!(line, want, "{old}");
    }
}
