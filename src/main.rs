//! The `oomdoc` command.

fn main() -> std::process::ExitCode {
    oomdoc::cli_main()
}
