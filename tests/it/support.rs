//! Fixtures, and short ways to ask oomdoc.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use assert_cmd::Command;
use oomdoc::report::{Change, Finding, Report, Scalar};
use oomdoc::{Analyser, Options};
use tempfile::TempDir;
use walkdir::WalkDir;

pub const GIB: u64 = 1 << 30;
pub const FORMATS: [&str; 7] = ["text", "json", "markdown", "html", "github", "gitlab", "junit"];

/// A card that the job's own live arrays have filled.
pub const FULL_CARD: &str = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 512.00 MiB. GPU 0 has a total \
    capacity of 23.65 GiB of which 90.00 MiB is free. Including non-PyTorch memory, this process has 23.55 GiB memory in \
    use. Of the allocated memory 22.90 GiB is allocated by PyTorch, and 130.00 MiB is reserved by PyTorch but unallocated.";

/// A card whose cache is in pieces.
pub const FRAGMENTED: &str = "RuntimeError: CUDA out of memory. Tried to allocate 5.27 GiB (GPU 0; 15.73 GiB total capacity; \
    6.50 GiB already allocated; 1.47 GiB free; 12.69 GiB reserved in total by PyTorch)";

/// A traceback from `train.py` through a forward pass, up to its exception.
pub const FORWARD: &str = r#"Traceback (most recent call last):
  File "/home/ada/project/train.py", line 80, in <module>
    main()
  File "/home/ada/project/model.py", line 31, in forward
    return self.layers(x)
  File "/venv/lib/python3.11/site-packages/torch/nn/modules/linear.py", line 125, in forward
    return F.linear(input, self.weight, self.bias)
"#;

/// A usual batch that does not fit, with `before` printed above it.
pub fn crash(before: &str) -> String {
    format!("{before}\n{FORWARD}{FULL_CARD}\n")
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The path of a corpus log, named as `founding/brax-sac`.
pub fn case_path(name: &str) -> PathBuf {
    in_repository(&format!("fixtures/corpus/{name}.log"))
}

pub fn case(name: &str) -> String {
    String::from_utf8_lossy(&fs::read(case_path(name)).unwrap()).into_owned()
}

/// The files under a folder of the repository that have this extension, in order.
pub fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    files_in(&in_repository(folder), extension)
}

pub fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let all = WalkDir::new(folder).sort_by_file_name().into_iter();
    let found: Vec<_> = all
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .collect();
    assert!(!found.is_empty(), "{folder:?} has no .{extension} file");
    found
}

pub fn read(bytes: impl AsRef<[u8]>, options: Options) -> Report {
    let mut analyser = Analyser::new(options);
    analyser.read("log", bytes.as_ref()).unwrap();
    analyser.finish()
}

#[track_caller]
pub fn finding_with(log: &str, options: Options) -> Finding {
    read(log, options).findings.into_iter().next().expect("a finding")
}

#[track_caller]
pub fn finding(log: &str) -> Finding {
    finding_with(log, Options::default())
}

pub fn changes(finding: &Finding) -> impl Iterator<Item = &Change> {
    finding.fixes.iter().flat_map(|fix| &fix.changes)
}

/// The first value that is proposed for a parameter.
pub fn proposed(finding: &Finding, parameter: &str) -> Option<String> {
    changes(finding).find(|change| change.parameter == parameter)?.proposed.as_ref().map(Scalar::to_string)
}

pub fn proposed_count(finding: &Finding, parameter: &str) -> Option<u64> {
    proposed(finding, parameter)?.parse().ok()
}

/// The binary, clear of what the terminal or the CI system that runs the tests has set.
pub fn process() -> std::process::Command {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_oomdoc"));
    // All but the first are what any program needs on Windows.
    let kept = ["PATH", "PATHEXT", "SYSTEMROOT", "TMP"];
    command.env_clear().envs(kept.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

pub fn oomdoc() -> Command {
    Command::from_std(process())
}

/// What a finished command left.
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A panic fails the test, even one that oomdoc caught.
impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(!stderr.lines().any(|line| line.starts_with("thread '") && line.contains("panicked at")), "{stderr}");
        Self { status: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn piped(log: impl AsRef<[u8]>, args: &[&str]) -> Output {
    Output::of(oomdoc().args(args).write_stdin(log.as_ref()))
}

/// Reads one line of a child's output, and no further.
pub fn wait_for_line(child: &mut Child) {
    let mut byte = [0];
    while byte != *b"\n" {
        child.stdout.as_mut().unwrap().read_exact(&mut byte).unwrap();
    }
}

/// A temporary folder to run oomdoc in.
pub struct Folder(TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        // On macOS the temporary folder is behind a link, and oomdoc gives real paths.
        let parent = std::env::temp_dir();
        let folder = Self(TempDir::new_in(if cfg!(unix) { parent.canonicalize().unwrap() } else { parent }).unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn write_program(&self, name: &str, text: &str) {
        self.write(name, text);
        #[cfg(unix)]
        fs::set_permissions(self.path(name), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        Command::from_std(self.process(args))
    }

    /// Runs a line of bash, in which the binary is `$OOMDOC`.
    #[cfg(unix)]
    pub fn shell(&self, line: &str) -> Output {
        let mut bash = Command::new("bash");
        Output::of(bash.current_dir(self.0.path()).env("OOMDOC", env!("CARGO_BIN_EXE_oomdoc")).args(["-c", line]))
    }

    pub fn process(&self, args: &[&str]) -> std::process::Command {
        let mut command = process();
        command.current_dir(self.0.path()).env("XDG_STATE_HOME", self.path(".state")).stdin(Stdio::null()).args(args);
        command
    }

    pub fn oomdoc(&self, args: &[&str]) -> Output {
        Output::of(&mut self.command(args))
    }
}
