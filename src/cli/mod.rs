//! The command line: everything that touches files, the environment or a terminal.

mod args;
mod checkpoints;
mod compare;
mod diagnose;
mod edit;
mod error;
mod explain;
mod fit;
mod frameworks;
mod heir;
mod inputs;
mod machine;
mod output;
mod patch;
mod piped;
mod progress;
mod replace;
mod report_file;
mod run;
mod run_folder;
mod slurm;
mod status;
mod stdin;
mod triage;

use std::process::ExitCode;

use args::{Cli, Command};
use error::Error;

pub fn main() -> ExitCode {
    /// What Linux and macOS give the main thread. Windows gives it an eighth of that.
    const STACK: usize = 8 << 20;
    if heir::is_this_process() {
        return heir::pass_on().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    match cfg!(windows).then(|| std::thread::Builder::new().stack_size(STACK).spawn(work)) {
        Some(Ok(thread)) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        _ => work(),
    }
}

fn work() -> ExitCode {
    let cli = args::parse();
    let color = cli.common.color;
    ExitCode::from(dispatch(cli).unwrap_or_else(|error| {
        error.print(color);
        status::COULD_NOT_WORK
    }))
}

fn dispatch(cli: Cli) -> Result<u8, Error> {
    let common = &cli.common;
    match cli.command {
        None => diagnose::diagnose(&cli.diagnose, common),
        Some(Command::Run(args)) => run::command::run(&args, common),
        Some(Command::Fit(args)) => fit::fit(&args, common),
        Some(Command::Triage { paths }) => triage::command::triage(&paths, common),
        Some(Command::Compare { a, b }) => compare::command::compare([&a, &b], common),
        Some(Command::Undo) => edit::undo(inputs::options(common)?.project.as_ref()),
        Some(Command::Explain { cause }) => explain::explain(cause.as_deref(), common),
        Some(Command::Frameworks) => {
            let setup = output::Stream::Stdout.setup(common.color);
            output::print(&frameworks::list(&inputs::options(common)?.catalog, common.format, setup)).map(|()| 0)
        }
        Some(Command::Schema) => output::print(&crate::render::json::schema()).map(|()| 0),
        Some(Command::Completions { shell }) => output::print(&args::completions(shell)).map(|()| 0),
        Some(Command::Man) => output::print(&args::man_page()).map(|()| 0),
    }
}
