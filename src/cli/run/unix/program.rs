//! How the job's program is started.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::Command;

use rustix::fs::{Access, access};

/// As a shell or `env` does, `sh` is given an executable that is text and names no interpreter.
pub fn program(name: OsString) -> Command {
    if !lacks_shebang(Path::new(&name)) {
        return Command::new(name);
    }
    let mut shell = Command::new("sh");
    shell.arg(name);
    shell
}

fn lacks_shebang(path: &Path) -> bool {
    let mut head = Vec::new();
    let is_read = path.to_string_lossy().contains('/')
        && path.is_file()
        && access(path, Access::EXEC_OK).is_ok()
        && File::open(path).and_then(|file| file.take(128).read_to_end(&mut head)).is_ok();
    is_read && !head.starts_with(b"#!") && !head.contains(&0)
}
