//! The `rungs` command.

fn main() -> std::process::ExitCode {
    rungs::cli::main()
}
