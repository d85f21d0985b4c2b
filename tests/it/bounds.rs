//! Files that expand without bound get a notice.

use oomdoc::report::Report;

use crate::support::{Folder, Output};
use crate::trainer::{PLAIN, project};

/// Under a cap where there is a shell to set one, so that a regression fails here and not on the whole machine.
fn capped(folder: &Folder) -> Report {
    if !cfg!(unix) {
        return folder.oomdoc(&["job.log", "--format", "json"]).report();
    }
    // macOS refuses a cap on memory.
    let memory = if cfg!(target_os = "linux") { "ulimit -v 1000000 && " } else { "" };
    let line = format!("{memory}ulimit -t 60 && exec \"$0\" job.log --format json");
    let mut command = assert_cmd::Command::new("sh");
    Output::of(command.current_dir(folder.path("")).args(["-c", &line, env!("CARGO_BIN_EXE_oomdoc")])).report()
}

#[test]
fn whatever_expands_without_bound_is_read_all_the_same_or_gets_a_notice() {
    let large: String = (0..5000).map(|key| format!("'k{key}': {key}, ")).collect();
    let children: String = (0..6000).map(|key| format!("  k{key}: 1\n")).collect();
    let run = "python train.py --name $A\n";
    let load = "yaml.safe_load(open('c.yaml'))".to_owned();
    let cases = [
        (format!("s = 'ab'\n{}", "s = os.path.join(s, s)\n".repeat(60)), "", String::new()),
        (format!("s = 'ab'\n{}", "s = f'{s}{s}' + s\n".repeat(60)), "", String::new()),
        (format!("d = {{{large}}}\n{}", "d = dict(**d)\n".repeat(20_000)), "", String::new()),
        (format!("d = {{{large}}}\n{}", "f(**d)\n".repeat(20_000)), "", String::new()),
        (String::new(), "run.sh", format!("A=ab\n{}{}{run}", "A=$A$A\n".repeat(30), "B=$A\n".repeat(5000))),
        (String::new(), "Makefile", format!("A := ab\n{}all:\n\t{run}", "A := $(A)$(A)\n".repeat(30))),
        (String::new(), "run.sh", format!("{}{run}", "source run.sh\n".repeat(30))),
        (String::new(), "Makefile", format!("{}all:\n\t{run}", "include Makefile\n".repeat(30))),
        (format!("l = ['a']\n{}", "l = [*l, *l] + l\n".repeat(60)), "", String::new()),
        (
            format!(
                "l = ['a'] * 1\nl = [{}]\n{}",
                "'a', ".repeat(500),
                "l = [[[x for x in l] for y in l] for z in l]\n".repeat(9)
            ),
            "",
            String::new(),
        ),
        (format!("def d(f):\n  @d\n  @d\n  def g(): pass\n{}", "@d\nclass A: pass\n".repeat(5000)), "", String::new()),
        (String::new(), "run.sh", format!("{}{run}{}", "for A in a b c; do\n".repeat(14), "done\n".repeat(14))),
        (String::new(), "run.sh", format!("A=(a)\n{}{run}", "A=(\"${A[@]}\" \"${A[@]}\")\n".repeat(60))),
        (String::new(), "run.sh", format!("A=$(({}1))\n{run}", "1 + ".repeat(50_000))),
        (load, "c.yaml", format!("? {}\n:\n{children}", "k".repeat(500_000))),
    ];
    for (index, (body, name, text)) in cases.iter().enumerate() {
        let files = [(*name, text.as_str())];
        let folder = project(&format!("{body}\n{PLAIN}"), &files[..usize::from(!name.is_empty())], "");
        let Report { notices, findings, .. } = capped(&folder);
        let is_read = findings[0].fixes[0].changes[0].site.is_some();
        assert!(notices.concat().contains("not all read") || is_read, "{index}: {notices:?}");
    }
}

#[test]
fn julia_that_is_slow_to_parse_ends_in_a_report() {
    for piece in ["#= ", "\"a\" \"", "'", "\"$(", "x = [x, x]\n"] {
        let log = "$ julia train.jl\nERROR: Out of GPU memory trying to allocate 1.000 GiB\n";
        let folder = Folder::with(&[("train.jl", &piece.repeat(80_000)), ("job.log", log)]);
        assert_eq!(capped(&folder).findings.len(), 1, "{piece}");
    }
}
