//! `--slurm-job`, on what `scripts/try-slurm` recorded of a real Slurm.

use std::fs;

use oomdoc::report::{Cause, Confidence, Ending, Report};
use walkdir::WalkDir;

use crate::strict::Edit;
use crate::support::{Folder, Output, in_repository, proposed};

/// Answers as the recorded files say. This Slurm refuses the field `StdOut`.
const REPLAY: &str = r#"#!/bin/sh
case "${0##*/} $*" in
  *StdOut*) echo 'sacct: error: Invalid field requested: "StdOut"' >&2; exit 1 ;;
  *batch_script*) answer=script ;;
  *--batch-script) answer=sacct-script ;;
  *) answer=${0##*/} ;;
esac
cd "${0%/*}"
cat "$answer.txt"
[ ! -f "$answer.stderr" ] || cat "$answer.stderr" >&2
[ ! -f "$answer.status" ] || exit "$(cat "$answer.status")"
"#;

struct Cluster(Folder);

impl Cluster {
    fn with(job: &str) -> Self {
        let cluster = Self(Folder::with(&[]));
        for program in ["bin/scontrol", "bin/sacct"] {
            cluster.0.write_program(program, REPLAY);
        }
        let work = if job == "spaces" { "work/my runs" } else { "work" };
        let files = in_repository(&format!("fixtures/slurm/{job}/files"));
        for file in WalkDir::new(&files).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
            let name = file.path().strip_prefix(&files).unwrap().display();
            cluster.0.write(&format!("{work}/{name}"), fs::read(file.path()).unwrap());
        }
        cluster.answering(job, "")
    }

    /// Takes over the answers of another recording whose names start so.
    fn answering(self, recording: &str, start: &str) -> Self {
        let top = self.0.path("").display().to_string();
        let mut taken = 0;
        for file in fs::read_dir(in_repository(&format!("fixtures/slurm/{recording}"))).unwrap().flatten() {
            let name = file.file_name().into_string().unwrap();
            if let (true, Ok(text)) = (name.starts_with(start), fs::read_to_string(file.path())) {
                self.0.write(&format!("bin/{name}"), text.replace("/tmp/slurm-try/", &top));
                taken += 1;
            }
        }
        assert!(taken > 0, "{recording} has no {start}*");
        self
    }

    fn forgotten(self) -> Self {
        self.answering("forgotten", "sc")
    }

    fn with_script(self, path: &str) -> Self {
        self.0.write(&format!("work/{path}"), self.0.read("bin/script.txt"));
        self
    }

    fn ask(&self, id: &str, more: &[&str]) -> Output {
        let path = format!("{}:/usr/bin:/bin", self.0.path("bin").display());
        Output::of(self.0.command(&["--slurm-job", id]).args(more).env("PATH", path))
    }

    fn report(&self, id: &str) -> Report {
        self.ask(id, &["--format", "json"]).report()
    }
}

#[test]
fn a_job_that_was_killed_for_ram_gets_a_larger_request_at_its_line() {
    let known = || Cluster::with("oom-batch").with_script("oom-batch.sh");
    for cluster in [known(), known().forgotten(), known().answering("no-accounting", "sacct")] {
        let finding = cluster.report("2").findings.remove(0);
        assert_eq!((finding.cause, proposed(&finding, "--mem").as_deref()), (Cause::HostMemory, Some("1G")));
        assert!(cluster.ask("2", &["--diff"]).stdout.contains("+#SBATCH --mem=1G --time=2"));
    }
}

#[test]
fn a_request_for_each_cpu_is_raised_as_such_though_the_script_is_gone() {
    let finding = Cluster::with("oom-srun").forgotten().report("3").findings.remove(0);
    assert_eq!(finding.fixes[0].apply, "#SBATCH --mem-per-cpu=1G");
}

#[test]
fn the_state_alone_shows_a_kill_for_memory() {
    // The recorded cluster polls memory, so this state of a cgroup's kill is written in.
    let cluster = Cluster::with("completed").forgotten().answering("completed", "sacct");
    let accounts = cluster.0.read("bin/sacct.txt");
    assert!(accounts.contains("batch|COMPLETED|0:0"));
    cluster.0.write("bin/sacct.txt", accounts.edit("batch|COMPLETED|0:0", "batch|OUT_OF_MEMORY|0:125"));
    let finding = cluster.report("4").findings.remove(0);
    assert_eq!((finding.cause, finding.confidence), (Cause::HostMemory, Confidence::High));
    assert_eq!(proposed(&finding, "--mem").as_deref(), Some("2G"));
}

#[test]
fn output_and_arguments_are_found_while_the_controller_knows_the_job_and_after() {
    let jobs = [("cuda-oom", "5", "cuda-oom.sh"), ("wrap", "7", "other.sh"), ("spaces", "8", "my runs/my job.sh")];
    for (job, id, script) in jobs {
        let known = || Cluster::with(job).with_script(script);
        for cluster in [known(), known().forgotten().answering(job, "sacct")] {
            let finding = cluster.report(id).findings.remove(0);
            assert_eq!(proposed(&finding, "--batch-size").as_deref(), Some("16"), "{job}");
        }
    }
}

#[test]
fn a_command_that_lost_its_quotes_is_not_offered_to_paste() {
    let finding = Cluster::with("cuda-oom").with_script("cuda-oom.sh").report("5").findings.remove(0);
    assert_eq!((finding.fixes[0].apply.as_str(), &finding.fixes[0].command), ("--batch-size 16", &None));
}

#[test]
fn patterns_are_expanded_and_of_an_array_the_failed_task_is_taken() {
    let source = |job, id| Cluster::with(job).report(id).findings.remove(0).evidence.remove(0).source;
    assert!(source("patterns", "12").ends_with("logs/ada-node1-0012-12.out"));
    assert!(source("array", "6").ends_with("logs/array-6_1.out"));
}

#[test]
fn other_endings_are_not_taken_for_memory() {
    for (job, id, status) in [("timeout", "1", 3), ("cancelled", "9", 3), ("running", "10", 0), ("completed", "4", 0)] {
        let output = Cluster::with(job).ask(id, &["--format", "json"]);
        assert_eq!((output.status, output.report().findings.len()), (status, 0), "{job}");
        assert_eq!(output.report().ending == Ending::Completed, job == "completed");
    }
}

#[test]
fn a_script_that_completes_after_its_command_failed_is_still_diagnosed() {
    let cluster = Cluster::with("completed");
    cluster.0.write("work/slurm-4.out", crate::support::crash("") + "done\n");
    assert_eq!(cluster.ask("4", &[]).status, 1);
}

#[test]
fn slurm_that_is_absent_down_or_ignorant_gets_a_clear_message() {
    let empty = Folder::with(&[]);
    let outputs = [
        (Output::of(empty.command(&["--slurm-job", "2"]).env("PATH", empty.path(""))), "not installed"),
        (Cluster::with("down").ask("2", &[]), "sacct says"),
        (Cluster::with("never-existed").ask("99999", &[]), "knows no job 99999"),
        (Cluster::with("forgotten").answering("no-accounting", "sacct").ask("2", &[]), "has forgotten job 2"),
        (Cluster::with("pending").ask("11", &[]), "has not started"),
        (Cluster::with("pending").ask("11; id", &[]), "the job's number"),
    ];
    for (output, words) in outputs {
        assert!(output.status == 2 && output.stderr.contains(words), "{words}: {}", output.stderr);
    }
}
