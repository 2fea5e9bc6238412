//! A user's compiler, and the commands that make it turn a source into IR or an object.

use super::program::{self, BadCommand, LONGEST_COMPILATION, output_of};
use super::source::{Crate, Source};
use crate::frontend::input;
use crate::rung::process;
use crate::tools::builds::{BuildError, digest};
use regex::Regex;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

static COMPILER_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([^-].*[/-]|/)?(clang(\+\+)?|gcc|g\+\+|cc|rustc)(-[\d.]+)?$")
        .expect("it is valid")
});

/// The time that a compiler has to say its version.
const LONGEST_VERSION: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub enum Family {
    Clang,
    Gcc,
    Rustc,
    /// It is given clang's flags.
    Other,
}

#[derive(Clone, Debug, Hash)]
pub struct Compiler {
    /// The words before the first flag: `clang`, `ccache clang` or `rustc +nightly`.
    program: Vec<String>,
    flags: Vec<String>,
    pub family: Family,
    /// The first line of its `--version`.
    pub version: String,
    /// For one source.
    pub time_limit: Duration,
}

/// What a compiler is asked to make.
#[derive(Clone, Copy, PartialEq)]
enum Product {
    /// The IR that its front end hands to the passes.
    UnoptimisedIr,
    Ir,
    Object,
}

impl Family {
    /// A name says less than the version, since `cc` may be either clang or gcc.
    fn of(description: &str) -> Option<Family> {
        let marks = [
            ("clang", Family::Clang),
            ("rustc", Family::Rustc),
            ("Free Software Foundation", Family::Gcc),
        ];
        let found = marks.iter().find(|(mark, _)| description.contains(mark));
        found.map(|(_, family)| *family)
    }
}

impl std::str::FromStr for Compiler {
    type Err = BadCommand;

    fn from_str(text: &str) -> Result<Compiler, BadCommand> {
        let mut program = shlex::split(text).unwrap_or_default();
        // A launcher may have flags of its own, as in `nice -n 5 clang`.
        let compiler = program
            .iter()
            .position(|word| COMPILER_NAME.is_match(word))
            .unwrap_or(0);
        let first_flag = (compiler..program.len()).find(|at| program[*at].starts_with(['-', '@']));
        let flags = program.split_off(first_flag.unwrap_or(program.len()));
        if program.is_empty() {
            return Err(BadCommand::Unreadable);
        }
        // The compiler runs in the folder of each source, where a relative path would not be found.
        for (at, word) in program.iter_mut().enumerate() {
            match which::which(&word) {
                Ok(path) if at == 0 || word.contains('/') => *word = path.display().to_string(),
                Err(_) if at == 0 => return Err(BadCommand::MissingProgram(word.clone())),
                _ => {}
            }
        }
        let asked = process::run(command_of(&program).arg("--version"), &[], LONGEST_VERSION);
        let printed = asked.map(|output| output.stdout).unwrap_or_default();
        let printed = String::from_utf8_lossy(&printed);
        let names = || Family::of(&words_text(&program));
        Ok(Compiler {
            family: Family::of(&printed).or_else(names).unwrap_or(Family::Other),
            version: printed
                .lines()
                .next()
                .unwrap_or("of unknown version")
                .into(),
            program,
            flags,
            time_limit: LONGEST_COMPILATION,
        })
    }
}

fn command_of(words: &[String]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

fn words_text(words: &[String]) -> String {
    program::command_text(words[0].as_ref(), &words[1..])
}

fn is_level(flag: &str) -> bool {
    flag.starts_with("-O") || flag.contains("opt-level=")
}

impl Compiler {
    pub fn text(&self) -> String {
        words_text(&[&self.program[..], &self.flags].concat())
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
        if self.family == Family::Rustc {
            return None;
        }
        let mut command = command_of(&self.program);
        command
            .args(&self.flags)
            .args(["-w", "-S", "-emit-llvm", "-o", "-", "-x", "ir", "-"]);
        Some(command)
    }

    /// Returns an object file, with the signatures in its DWARF.
    pub fn object(&self, source: &Source) -> Result<Vec<u8>, BuildError> {
        self.make(Product::Object, source)
    }

    /// Returns the IR as text: after the passes, or else as the front end hands it to them.
    pub fn compile(&self, source: &Source, runs_passes: bool) -> Result<Vec<u8>, BuildError> {
        let product = if runs_passes {
            Product::Ir
        } else {
            Product::UnoptimisedIr
        };
        self.make(product, source)
    }

    fn make(&self, product: Product, source: &Source) -> Result<Vec<u8>, BuildError> {
        let file = source.path.display().to_string();
        // Neither cargo nor gcc's assembler can write to a pipe.
        let scratch = (product == Product::Object || source.krate.is_some())
            .then(|| tempfile::TempDir::with_prefix("rungs-"))
            .transpose()
            .map_err(|cause| input::unreadable("a temporary file", &cause))?;
        // Forked workers draw the same random names, and cargo would skip a command that it has
        // seen.
        let name = format!("output-{}", std::process::id());
        let output = scratch.as_ref().map(|folder| folder.path().join(name));
        let output_name = output.as_deref().unwrap_or("-".as_ref());
        let mut command = match (&source.krate, self.family) {
            (Some(krate), Family::Rustc) => self.cargo_command(source, krate, output_name),
            (Some(_), _) => {
                return Err(BuildError::NotRustc {
                    file,
                    compiler: self.text(),
                });
            }
            (None, _) => command_of(&self.program),
        };
        if self.family == Family::Rustc {
            command.args(self.rustc_flags(product, source, output_name));
        } else {
            command
                .args(self.clang_flags(product, source))
                .arg("-o")
                .arg(output_name);
        }
        if source.krate.is_none() {
            // A name that starts with a dash or an at sign would be read as flags.
            let start = if file.starts_with(['-', '@']) {
                "."
            } else {
                ""
            };
            command.arg(Path::new(start).join(&source.path));
        }
        command.current_dir(&source.folder);
        let printed = output_of(&mut command, &[], &file, self.time_limit)?.stdout;
        Ok(output.map_or(Ok(printed), |path| input::read_file(&path))?)
    }

    fn clang_flags(&self, product: Product, source: &Source) -> Vec<String> {
        let (first, last): (&[&str], &[&str]) = match product {
            Product::Object => (&[], &["-g", "-w", "-c"]),
            Product::Ir => (&["-gline-tables-only"], &["-w", "-S", "-emit-llvm"]),
            Product::UnoptimisedIr => (
                &["-gline-tables-only"],
                &["-w", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"],
            ),
        };
        let given = source.flags.iter().chain(&self.flags).map(String::as_str);
        let all = first
            .iter()
            .copied()
            .chain(given)
            .chain(last.iter().copied());
        all.map(String::from).collect()
    }

    fn rustc_flags(&self, product: Product, source: &Source, output: &Path) -> Vec<String> {
        let mut flags = Vec::new();
        let mut kind = "obj";
        if product != Product::Object {
            flags.push("-Cdebuginfo=line-tables-only".into());
            kind = "llvm-ir";
        }
        flags.extend(self.flags.iter().cloned());
        flags.push(format!("--emit={kind}={}", output.display()));
        flags.extend(["-Ccodegen-units=1", "-Awarnings"].map(String::from));
        if product == Product::UnoptimisedIr {
            flags.push("-Cno-prepopulate-passes".into());
        }
        let is_program = || {
            product != Product::Object
                && std::fs::read_to_string(source.folder.join(&source.path))
                    .is_ok_and(|code| code.contains("fn main("))
        };
        let has_type = self
            .flags
            .iter()
            .any(|flag| flag.starts_with("--crate-type"));
        if source.krate.is_none() && !has_type && !is_program() {
            flags.push("--crate-type=lib".into());
        }
        flags
    }

    /// `cargo rustc`, up to the flags for rustc. Those apply to the crate alone, so that two levels
    /// share its dependencies and give its symbols the same hashes.
    fn cargo_command(&self, source: &Source, krate: &Crate, output: &Path) -> Command {
        let (toolchain, programs): (Vec<&String>, Vec<&String>) =
            self.program.iter().partition(|word| word.starts_with('+'));
        let build_folder: PathBuf = krate
            .build_folder
            .join(format!("{:x}", digest(&self.program)));
        let mut command = Command::new("cargo");
        command
            .args(toolchain)
            .args(["rustc", "--quiet", "--release", &krate.selector])
            .args(&source.flags)
            .arg("--manifest-path")
            .arg(&source.path)
            .arg("--target-dir")
            .arg(build_folder)
            .envs(programs.last().map(|rustc| ("RUSTC", rustc)))
            // Cargo can run a launcher only if that has no arguments.
            .envs((programs.len() == 2).then(|| ("RUSTC_WRAPPER", programs[0])))
            // Link-time optimisation would mix other crates into this one's IR.
            .env("CARGO_PROFILE_RELEASE_LTO", "false")
            .env("CARGO_INCREMENTAL", "0")
            // rustc would turn the assertions on at level 0, and so compile another program.
            .args(["--", "-Cdebug-assertions=off"])
            // Only in an incremental build does it make code for a small public function when it
            // optimises. Otherwise it leaves that to the crates that call it.
            .arg(format!(
                "-Cincremental={}",
                output.with_extension("cache").display()
            ));
        if !self.flags.iter().any(|flag| is_level(flag)) {
            command.arg("-Copt-level=0");
        }
        command
    }
}
