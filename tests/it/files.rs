//! The user's files: what an edit keeps, how it is undone, and what `--output` may overwrite.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Child, Stdio};

use crate::support::{Folder, Output, wait_for_line};
use crate::trainer::{PLAIN, job, project, script};

const RETRY: [&str; 7] = ["run", "--retry", "1", "--apply", "--", "./python", "train.py"];
/// The retry waits until the test removes the file `wait`.
const WAITING: &str = ": >wait; echo waiting; for i in $(seq 600); do [ -f wait ] || break; sleep 0.1; done";

fn start_retry(folder: &Folder) -> Child {
    let mut child = folder.process(&RETRY).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_for_line(&mut child);
    assert_ne!(folder.read("train.py"), script(PLAIN));
    child
}

#[cfg(target_os = "linux")]
#[test]
fn an_edit_keeps_owner_mode_links_and_attributes() {
    use std::os::unix::fs::{chown, symlink};

    for is_linked in [false, true] {
        let folder = job(PLAIN, "crash");
        let real = folder.path("real.py");
        fs::rename(folder.path("train.py"), &real).and_then(|()| symlink("real.py", folder.path("train.py"))).unwrap();
        // Only root can give a file away, and not every file system has attributes.
        let _ = chown(&real, Some(1234), Some(4321));
        let _ = xattr::set(&real, "user.origin", b"cluster");
        fs::set_permissions(&real, fs::Permissions::from_mode(0o2750)).unwrap();
        if is_linked {
            fs::hard_link(&real, folder.path("other.txt")).unwrap();
        }
        let traits = || {
            let own = fs::metadata(&real).unwrap();
            (own.uid(), own.gid(), own.mode(), own.nlink(), xattr::get(&real, "user.origin").ok())
        };
        let before = traits();
        assert!(folder.oomdoc(&RETRY).stderr.contains("is as it was"));
        assert_eq!((traits(), folder.read("real.py")), (before.clone(), script(PLAIN)));
        folder.write("job.log", folder.read("job.log"));
        folder.oomdoc(&["job.log", "--apply"]);
        assert!(traits() == before && folder.read("real.py").contains("=32") && folder.path("train.py").is_symlink());
        assert!(!folder.path(".oomdoc-undo").exists());
    }
}

#[test]
fn the_edits_of_a_killed_oomdoc_are_undone_by_one_command_or_by_the_next_run() {
    let comment = "# typed meanwhile\n\n\n";
    for (next, typed) in [(&["undo"][..], ""), (&["undo"], comment), (&["run", "--apply", "--", "true"], "")] {
        let folder = job(PLAIN, WAITING);
        let mut child = start_retry(&folder);
        child.kill().and_then(|()| child.wait()).unwrap();
        fs::remove_file(folder.path("wait")).unwrap();
        fs::File::options().append(true).open(folder.path("train.py")).unwrap().write_all(typed.as_bytes()).unwrap();
        assert!(folder.oomdoc(&["job.log"]).stderr.contains("run `oomdoc undo`"));
        assert!(folder.oomdoc(next).stderr.contains("train.py is as it was"));
        assert_eq!(folder.read("train.py"), script(PLAIN) + typed);
        assert!(!folder.path(".oomdoc-undo").exists());
    }
}

#[test]
fn a_line_that_was_edited_during_the_retry_stays_and_the_old_text_is_kept() {
    let folder = job(PLAIN, "sed -i.bak s/=32/=24/ train.py; exit 1");
    folder.oomdoc(&RETRY);
    let kept = crate::support::files_in(&folder.path(""), "orig");
    assert!(folder.read("train.py").contains("=24") && fs::read_to_string(&kept[0]).unwrap() == script(PLAIN));
}

#[test]
fn a_second_oomdoc_neither_edits_nor_undoes_beside_the_first() {
    let folder = job(PLAIN, &format!("[ -f wait ] || {{ {WAITING}; }}; crash"));
    let mut first = start_retry(&folder);
    let edited = folder.read("train.py");
    assert!(folder.oomdoc(&RETRY).stderr.contains("another oomdoc is editing"));
    assert_eq!((folder.oomdoc(&["undo"]).status, folder.read("train.py")), (2, edited));
    fs::remove_file(folder.path("wait")).unwrap();
    first.wait().unwrap();
    assert_eq!(folder.read("train.py"), script(PLAIN));
}

#[cfg(target_os = "linux")]
#[test]
fn edits_are_undone_when_no_file_can_grow() {
    let folder = job(PLAIN, "cat /dev/zero >fill; crash");
    let on_a_small_disk = "mkdir small; mount -t tmpfs -o size=64k none small || exit 1
        cp -p python train.py job.log small; cd small; \"$@\"; cat train.py";
    let mut command = assert_cmd::Command::new("unshare");
    command.current_dir(folder.path("")).args(["-rm", "sh", "-c", on_a_small_disk, "sh", env!("CARGO_BIN_EXE_oomdoc")]);
    let output = command.args(RETRY).output().ok().filter(|output| output.status.success());
    // Where no disk can be mounted, a limit on the size of files refuses writes in the same way.
    let (said, text) = match output {
        Some(output) => (String::from_utf8(output.stderr).unwrap(), String::from_utf8(output.stdout).unwrap()),
        None => {
            let folder = job(PLAIN, "prlimit --pid $PPID --fsize=0; crash");
            let said = folder.oomdoc(&RETRY).stderr;
            (said + &folder.oomdoc(&["undo"]).stderr, folder.read("train.py"))
        }
    };
    assert!(said.contains("train.py is as it was") && text == script(PLAIN), "{said}");
}

#[test]
fn output_never_overwrites_source_or_config() {
    let body = format!("json.load(open('sizes.json'))\n{PLAIN}");
    let folder = project(&body, &[("sizes.json", "{}"), ("unread.yaml", "a: 1\n")], "");
    fs::hard_link(folder.path("train.py"), folder.path("link.txt")).unwrap();
    let commands = [&["job.log"][..], &["triage", "job.log"], &["run", "sh", "-c", "cat job.log; exit 2"]];
    for words in commands {
        folder.write("old.json", r#"{"schema_version": 1, "outcome": "no-failure", "findings": []}"#);
        folder.oomdoc(&[&["--output=json=old.json"], words].concat());
        assert!(folder.read("old.json").contains("batch-size"), "an old report is replaced: {words:?}");
    }
    for name in ["train.py", "sizes.json", "link.txt", "unread.yaml"] {
        let (before, output) = (folder.read(name), format!("--output=json={name}"));
        for words in commands {
            let Output { status, stderr, .. } = folder.oomdoc(&[&[output.as_str()], words].concat());
            assert!(
                status == 2 && stderr.contains("will not write") && folder.read(name) == before,
                "{name} {words:?}"
            );
        }
    }
}

#[test]
fn an_existing_report_keeps_its_mode() {
    let folder = project(PLAIN, &[("r.json", &"old ".repeat(10_000))], "");
    fs::set_permissions(folder.path("r.json"), fs::Permissions::from_mode(0o600)).unwrap();
    folder.oomdoc(&["job.log", "--output", "json=r.json"]);
    crate::formats::check_json(&folder.read("r.json"));
    assert_eq!(fs::metadata(folder.path("r.json")).unwrap().mode() & 0o777, 0o600);
}
