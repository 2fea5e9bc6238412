//! Reads the `llc` commands in the `RUN:` lines of a test. Their flags are held to the same rules
//! as those of `opt`.

use super::opt_flags::{Help, Invocation};
use super::run_lines::{self, Run, Unhonoured, split_flag};

/// Flags that only say how the code is printed.
const IGNORED_FLAGS: [&str; 6] = [
    "asm-verbose",
    "filetype",
    "show-mc-encoding",
    "x86-asm-syntax",
    "aarch64-neon-syntax",
    "output-asm-variant",
];

/// The words that follow `llc` in each command that runs it on the test.
pub fn read(test: &str) -> Vec<Vec<String>> {
    let lines = run_lines::run_lines(test);
    let commands = lines.iter().flat_map(|line| run_lines::commands(line));
    let arguments = |(command, reads_pipe): (&str, bool)| {
        let words = shlex::split(command).filter(|_| !reads_pipe)?;
        let (program, arguments) = words.split_first()?;
        run_lines::is_program("llc", program.rsplit('/').next()?).then(|| arguments.to_vec())
    };
    commands.filter_map(arguments).collect()
}

/// The flags to give `llc` for one such command.
pub fn flags<'h>(words: &[String], help: impl Fn() -> &'h Help) -> Result<Vec<String>, Unhonoured> {
    let is_level = |word: &String| {
        split_flag(word).is_some_and(|(name, _)| name.starts_with('O') && name.len() <= 2)
    };
    let (levels, rest): (Vec<String>, Vec<String>) = words.iter().cloned().partition(is_level);
    let Invocation {
        flags, unhonoured, ..
    } = Invocation::of_flags(Run::of_arguments(&rest), help);
    let is_ignored =
        |flag: &str| split_flag(flag).is_some_and(|(name, _)| IGNORED_FLAGS.contains(&name));
    let mut causes = unhonoured.into_iter();
    match causes.find(|cause| !matches!(cause, Unhonoured::Refused(flag) if is_ignored(flag))) {
        Some(cause) => Err(cause),
        None => Ok(levels
            .into_iter()
            .chain(flags)
            .filter(|flag| !is_ignored(flag))
            .collect()),
    }
}
