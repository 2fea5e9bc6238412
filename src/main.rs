//! The `rungs` command.

fn main() {
    rungs::cli::main()
}
