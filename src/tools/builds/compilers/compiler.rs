//! Runs a user's compiler on a source file. No shell ever sees a command.

use crate::frontend::input;
use crate::rung::process::{self, Output};
use crate::tools::builds::BuildError;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub const LONGEST_COMPILATION: Duration = Duration::from_secs(900);

/// A program and its flags.
#[derive(Clone, Debug, Hash)]
pub struct Compiler {
    program: PathBuf,
    flags: Vec<String>,
}

/// A source file, with the working directory and the flags that its build gives the compiler.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub folder: PathBuf,
    pub flags: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum BadCommand {
    #[error("give a compiler and its flags, such as 'clang -O2'")]
    Unreadable,
    #[error("there is no program `{0}`")]
    MissingProgram(String),
}

impl std::str::FromStr for Compiler {
    type Err = BadCommand;

    fn from_str(text: &str) -> Result<Compiler, BadCommand> {
        let words = shlex::split(text).unwrap_or_default();
        let (program, flags) = words.split_first().ok_or(BadCommand::Unreadable)?;
        Ok(Compiler {
            program: which::which(program)
                .map_err(|_| BadCommand::MissingProgram(program.clone()))?,
            flags: flags.into(),
        })
    }
}

/// The first line of standard error that looks like an error message.
fn first_error(stderr: &str) -> Option<&str> {
    // An optimiser prints its IR dumps among its messages.
    let is_ir = |line: &str| {
        line.starts_with([' ', '@', '!', ';'])
            || line.starts_with("define ")
            || line.starts_with("declare ")
    };
    let is_error = |line: &str| {
        ["error", "ERROR", "unknown", "Assertion"]
            .iter()
            .any(|word| line.contains(word))
    };
    stderr.lines().find(|line| !is_ir(line) && is_error(line))
}

/// Runs a program to its end. If it fails, the error names `file`.
pub fn output_of(
    command: &mut Command,
    input: &[u8],
    file: &str,
    limit: Duration,
) -> Result<Output, BuildError> {
    let program = Path::new(command.get_program())
        .file_name()
        .unwrap_or_default()
        .display()
        .to_string();
    let message = match process::run(command, input, limit) {
        Ok(output) if output.status.success() => return Ok(output),
        Ok(output) => first_error(&output.stderr).map_or(output.status.to_string(), String::from),
        Err(error) => error.to_string(),
    };
    Err(BuildError::Program {
        file: file.into(),
        program,
        message,
    })
}

fn is_level(flag: &str) -> bool {
    flag.starts_with("-O") || flag.contains("opt-level=")
}

impl Compiler {
    fn is_rustc(&self) -> bool {
        self.program
            .file_name()
            .is_some_and(|name| name.to_string_lossy().contains("rustc"))
    }

    pub fn text(&self) -> String {
        command_text(&self.program, &self.flags)
    }

    pub fn optimises(&self) -> bool {
        let level = self.flags.iter().rev().find(|flag| is_level(flag));
        level.is_some_and(|level| !level.ends_with('0'))
    }

    /// Whether the two commands differ in nothing but their level of optimisation.
    pub fn differs_only_in_level(&self, second: &Compiler) -> bool {
        // rustc takes `-C opt-level=3` as two words, and `-Ofast` changes what the program means.
        let rest = |compiler: &Compiler| {
            let flags = compiler
                .flags
                .iter()
                .filter(|flag| *flag != "-C" && (!is_level(flag) || *flag == "-Ofast"));
            flags.cloned().collect::<Vec<String>>()
        };
        self.program == second.program && rest(self) == rest(second)
    }

    /// The command that runs this compiler on IR from standard input. rustc has none.
    pub fn as_optimiser(&self) -> Option<Command> {
        if self.is_rustc() {
            return None;
        }
        let mut command = Command::new(&self.program);
        command
            .args(&self.flags)
            .args(["-w", "-S", "-emit-llvm", "-o", "-", "-x", "ir", "-"]);
        Some(command)
    }

    pub fn is_clang(&self) -> bool {
        self.program
            .file_name()
            .is_some_and(|name| name.to_string_lossy().contains("clang"))
    }

    /// Returns an object file, with the signatures in its DWARF.
    pub fn object(&self, source: &Source) -> Result<Vec<u8>, BuildError> {
        let unwritable = |cause| input::unreadable("a temporary file", &cause);
        // gcc's assembler cannot write to a pipe.
        let output = tempfile::NamedTempFile::with_suffix(".o").map_err(unwritable)?;
        let mut command = Command::new(&self.program);
        if self.is_rustc() {
            command.args(&self.flags).args([
                "--emit=obj",
                "--crate-type=lib",
                "-Ccodegen-units=1",
                "-Awarnings",
            ]);
        } else {
            command
                .args(&source.flags)
                .args(&self.flags)
                .args(["-g", "-w", "-c"]);
        }
        run_on(command.arg("-o").arg(output.path()), source)?;
        Ok(input::read_file(output.path())?)
    }

    /// Returns the IR as text: after the passes, or else as the front end hands it to them.
    pub fn compile(&self, source: &Source, runs_passes: bool) -> Result<Vec<u8>, BuildError> {
        let mut command = Command::new(&self.program);
        if self.is_rustc() {
            command
                .arg("-Cdebuginfo=line-tables-only")
                .args(&self.flags)
                .args(["--emit=llvm-ir=-", "-Ccodegen-units=1", "-Awarnings"]);
            if !runs_passes {
                command.arg("-Cno-prepopulate-passes");
            }
            let is_program = std::fs::read_to_string(source.folder.join(&source.path))
                .is_ok_and(|code| code.contains("fn main("));
            let has_type = self
                .flags
                .iter()
                .any(|flag| flag.starts_with("--crate-type"));
            if !is_program && !has_type {
                command.arg("--crate-type=lib");
            }
        } else {
            command
                .arg("-gline-tables-only")
                .args(&source.flags)
                .args(&self.flags)
                .args(["-w", "-S", "-emit-llvm", "-o", "-"]);
            if !runs_passes {
                command.args(["-Xclang", "-disable-llvm-passes"]);
            }
        }
        run_on(&mut command, source)
    }
}

/// A command as reports show it, without the program's folder.
pub fn command_text(program: &Path, flags: &[String]) -> String {
    let name = program
        .file_name()
        .unwrap_or_default()
        .display()
        .to_string();
    [&[name], flags].concat().join(" ")
}

/// Runs a compiler's command on `source`, and returns its standard output.
fn run_on(command: &mut Command, source: &Source) -> Result<Vec<u8>, BuildError> {
    let file = source.path.display().to_string();
    command.current_dir(&source.folder);
    // A name that starts with a dash or an at sign would be read as flags.
    let is_plain = !file.starts_with(['-', '@']);
    command.arg(if is_plain {
        source.path.clone()
    } else {
        Path::new(".").join(&source.path)
    });
    Ok(output_of(command, &[], &file, LONGEST_COMPILATION)?.stdout)
}
