//! A second oomdoc that only copies its input to its output. It takes over a pipe whose writer outlives us, and would
//! be killed by a closed one.

use std::io::{self, ErrorKind, Read, Write};
use std::process::{Command, Stdio};

/// It is no option of the command, so neither the help nor a completion has it.
const WORD: &str = "--be-the-heir";

pub fn command() -> io::Result<Command> {
    // The link holds even if the program has been replaced during a long job.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new::<std::path::PathBuf>(program);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::arg0(&mut command, "oomdoc");
    command.arg(WORD).stderr(Stdio::null());
    Ok(command)
}

pub fn is_this_process() -> bool {
    std::env::args_os().skip(1).eq([WORD])
}

pub fn pass_on() -> io::Result<()> {
    let (mut stdin, mut stdout) = (io::stdin().lock(), io::stdout().lock());
    let mut buffer = vec![0; 64 << 10];
    loop {
        match stdin.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => stdout.write_all(&buffer[..length]).and_then(|()| stdout.flush())?,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
