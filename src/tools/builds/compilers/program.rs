//! Runs a compiler, an optimiser or a back end to its end, and says why it has failed. No shell
//! ever sees a command.

use crate::rung::process::{self, Output, RunError};
use crate::tools::builds::BuildError;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

/// The limit on one run, for a program that is given no `--compile-timeout`.
pub const LONGEST_COMPILATION: Duration = Duration::from_secs(900);

/// How many lines of a program's messages are shown after its first error.
const LINES_AFTER_ERROR: usize = 12;

#[derive(Debug, thiserror::Error)]
pub enum BadCommand {
    #[error("give a compiler and its flags, such as 'clang -O2'")]
    Unreadable,
    #[error("there is no program `{0}`")]
    MissingProgram(String),
    #[error("`{0}` is gcc, which makes no LLVM IR; add --machine to compare its machine code")]
    GccWithoutMachine(String),
    #[error("`{0}` is gcc, which makes no LLVM IR; the --reference must be clang or rustc")]
    GccAsReference(String),
}

pub fn name_of(program: &Path) -> String {
    program
        .file_name()
        .unwrap_or_default()
        .display()
        .to_string()
}

/// The first error that a program has printed, and the messages after it. If no line looks like an
/// error, its last words stand for one.
fn first_error(output: &Output) -> (String, Vec<String>) {
    // An optimiser prints its IR dumps among its messages.
    let is_ir = |line: &str| {
        line.starts_with([' ', '@', '!', ';', '}'])
            || ["define ", "declare ", "attributes "]
                .iter()
                .any(|start| line.starts_with(start))
    };
    let is_error = |line: &str| {
        [
            "error:",
            "error[",
            "ERROR",
            "unknown ",
            "Unknown ",
            "Assertion",
        ]
        .iter()
        .any(|word| line.contains(word))
    };
    let lines: Vec<&str> = output
        .stderr
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    if let Some(at) = lines.iter().position(|line| !is_ir(line) && is_error(line)) {
        let rest = lines[at + 1..].iter().map(|line| line.to_string());
        return (lines[at].into(), rest.collect());
    }
    match lines.last().filter(|line| !is_ir(line)) {
        Some(line) => (format!("{line} ({})", output.status), Vec::new()),
        None => (output.status.to_string(), Vec::new()),
    }
}

/// The lines that follow an error, such as the source line and its caret, for the end of a message.
pub fn excerpt(details: &[String]) -> String {
    let lines = details.iter().take(LINES_AFTER_ERROR);
    lines.map(|line| format!("\n  {line}")).collect()
}

/// If the program fails, the error names `file`.
pub fn output_of(
    command: &mut Command,
    input: &[u8],
    file: &str,
    limit: Duration,
) -> Result<Output, BuildError> {
    let program = name_of(command.get_program().as_ref());
    let file = file.into();
    let (message, details) = match process::run(command, input, limit) {
        Ok(output) if output.status.success() => return Ok(output),
        Ok(output) => first_error(&output),
        Err(RunError::TimedOut) => {
            return Err(BuildError::Hung {
                file,
                program,
                limit,
            });
        }
        Err(error) => (error.to_string(), Vec::new()),
    };
    Err(BuildError::Program {
        file,
        program,
        message,
        details,
    })
}

/// A command as reports show it, without the program's folder.
pub fn command_text(program: &Path, flags: &[String]) -> String {
    [&[name_of(program)], flags].concat().join(" ")
}

/// A command on one line, for a shell. Only the words that need it are quoted.
pub fn shell_text(words: &[String]) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_=+,./:".contains(letter);
    let quoted = words.iter().map(|word| {
        if !word.is_empty() && word.chars().all(is_plain) {
            return word.clone();
        }
        let word = word.replace(['\n', '\r'], " ");
        shlex::try_quote(&word).unwrap_or_default().into()
    });
    Vec::from_iter(quoted).join(" ")
}

/// The version of one of LLVM's tools, such as `llc` or `opt`.
pub fn llvm_version(program: &Path) -> String {
    format!(
        "{}, {}",
        name_of(program),
        process::version(program, "LLVM version")
    )
}
