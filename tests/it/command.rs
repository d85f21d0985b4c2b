//! The job's command: given with `--command`, or seen at the other end of a pipe.

use oomdoc::report::{Fix, Scalar};

use crate::support::Output;
use crate::trainer::{BY_OPTIONS, project};

fn first_fix(output: &Output) -> Fix {
    output.report().findings.remove(0).fixes.remove(0)
}

#[test]
fn a_given_command_is_read_corrected_and_never_run() {
    let folder = project(BY_OPTIONS, &[], "");
    let with = |line| first_fix(&folder.oomdoc(&["job.log", "--format=json", "--command", line]));
    let typed = with("torchrun --nproc_per_node 2 train.py --batch_size 64 --name '$(touch ran)'");
    assert!(typed.command.unwrap().starts_with("torchrun --nproc_per_node 2 train.py --batch_size 16 "));
    assert!(typed.patch.is_none() && !folder.path("ran").exists());
    assert!(
        with("python train.py").patch.unwrap().contains("default=2)"),
        "a bare command shows that the default held"
    );
}

#[cfg(target_os = "linux")]
mod piped {
    use std::fs;

    use super::*;
    use crate::support::Folder;

    /// Its `python` fills the pipe before it crashes, so it is alive until oomdoc has started to read.
    fn job() -> Folder {
        let python = "#!/bin/sh\nyes '' | head -n 400000\ncat job.log\n";
        let folder = project(BY_OPTIONS, &[("go.sh", "./python train.py --batch_size $1\n")], "");
        folder.write_program("python", python);
        folder
    }

    fn batch(folder: &Folder, writer: &str) -> Option<Scalar> {
        first_fix(&folder.shell(&format!("{writer} | $OOMDOC --format=json"))).changes.remove(0).current
    }

    #[test]
    fn the_job_is_seen_through_wrappers_and_filters() {
        for writer in [
            "./python train.py --batch_size 64 2>&1",
            "timeout 60 env A=1 ./python train.py --batch_size 64",
            "./python train.py --batch_size 64 | tee saved.log",
            "bash go.sh 64",
            "./python -m train --recipe big.py --batch_size 64",
        ] {
            assert_eq!(batch(&job(), writer), Some(Scalar::Integer(64)), "{writer}");
        }
    }

    #[test]
    fn a_program_that_brings_a_log_is_no_job() {
        let folder = job();
        let alone = first_fix(&folder.oomdoc(&["job.log", "--format=json"])).changes.remove(0).current;
        assert_eq!(alone, None, "the log alone gives no batch");
        for name in ["ssh", "kubectl"] {
            fs::copy(folder.path("python"), folder.path(name)).unwrap();
            assert_eq!(batch(&folder, &format!("./{name} node python train.py --batch_size 64")), alone, "{name}");
        }
        assert_eq!(batch(&folder, "cat job.log"), alone);
    }
}
