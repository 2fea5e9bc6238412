//! A program that runs LLVM's passes: a user's `opt` or compiler, or the LLVM inside rungs.

use super::compiler::Compiler;
use super::opt_flags::{Help, override_with};
use super::program::{llvm_version, output_of};
use crate::frontend::llvm;
use crate::rung::process::Output;
use crate::tools::builds::BuildError;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

/// The hidden subcommand by which rungs stands in for `opt`.
pub const BUILT_IN: &str = "run-passes";

#[derive(Clone, Debug, Hash)]
pub enum Optimiser {
    Opt {
        /// `None` for the built-in LLVM.
        program: Option<PathBuf>,
        pipeline: String,
        flags: Vec<String>,
        time_limit: Duration,
    },
    Compiler(Compiler),
}

/// Parts of the warnings that LLVM gives for a target, a processor or a flag's value that it does
/// not know. It then goes on without them.
const IGNORED_OPTION_WARNINGS: [&str; 4] = [
    "no target for",
    "failed to create target machine",
    "is not a recognized",
    ": for the -",
];

/// An `opt`, before it is given a pipeline.
pub struct OptProgram {
    /// `None` for the built-in LLVM.
    path: Option<PathBuf>,
    /// For one run.
    time_limit: Duration,
    help: OnceLock<Help>,
    version: OnceLock<String>,
}

/// A module as the first pass sees it.
pub struct Loaded {
    pub listing: String,
    /// The optimiser's warning that it has ignored an option or the module's triple.
    pub warning: Option<String>,
}

impl OptProgram {
    pub fn new(path: Option<PathBuf>, time_limit: Duration) -> OptProgram {
        OptProgram {
            path,
            time_limit,
            help: OnceLock::new(),
            version: OnceLock::new(),
        }
    }

    pub fn running(&self, pipeline: &str, flags: &[String]) -> Optimiser {
        Optimiser::Opt {
            program: self.path.clone(),
            pipeline: pipeline.into(),
            flags: flags.into(),
            time_limit: self.time_limit,
        }
    }

    /// Whether it is a program of the user's, and not the LLVM that rungs itself reads IR with.
    pub fn is_external(&self) -> bool {
        self.path.is_some()
    }

    pub fn version(&self) -> &str {
        self.version.get_or_init(|| match &self.path {
            Some(path) => llvm_version(path),
            None => format!("the built-in LLVM {}", llvm::version()),
        })
    }

    /// An optimiser that prints no help is taken to have no flags.
    pub fn help(&self) -> &Help {
        self.help.get_or_init(|| {
            let output = self
                .running("verify", &[])
                .run(&["-help-hidden".into()], &[], "");
            let printed = output.map(|output| output.stdout).unwrap_or_default();
            Help::parse(&String::from_utf8_lossy(&printed))
        })
    }

    /// Applies flags such as `-mtriple` and `-mattr` to a module, and runs no pass.
    pub fn load(&self, content: &[u8], flags: &[String], file: &str) -> Result<Loaded, BuildError> {
        let output = self.running("verify", flags).run(&[], content, file)?;
        let listing = String::from_utf8_lossy(&output.stdout).into_owned();
        if !is_module(&listing) {
            return Err(BuildError::NoListing { file: file.into() });
        }
        let is_warning = |line: &&str| {
            IGNORED_OPTION_WARNINGS
                .iter()
                .any(|part| line.contains(part))
        };
        let warning = output.stderr.lines().find(is_warning).map(String::from);
        Ok(Loaded { listing, warning })
    }
}

/// Whether an optimiser's output is a whole module, and not only a part of one.
pub fn is_module(printed: &str) -> bool {
    printed.contains("; ModuleID")
}

fn opt_command(
    program: Option<&Path>,
    pipeline: &str,
    flags: &[String],
    options: &[String],
) -> Command {
    let mut command;
    if let Some(program) = program {
        command = Command::new(program);
        command.arg("-S").arg(format!("-passes={pipeline}"));
    } else {
        command = Command::new(std::env::current_exe().unwrap_or_default());
        command.args([BUILT_IN, "--", pipeline]);
    }
    command.args(flags).args(options);
    command
}

impl Optimiser {
    fn command(&self, options: &[String]) -> Command {
        match self {
            Optimiser::Opt {
                program,
                pipeline,
                flags,
                ..
            } => opt_command(program.as_deref(), pipeline, flags, options),
            Optimiser::Compiler(compiler) => match compiler.as_optimiser() {
                Some(mut command) => {
                    command.args(options.iter().flat_map(|option| ["-mllvm", option]));
                    command
                }
                None => opt_command(None, "default<O2>", &[], options),
            },
        }
    }

    /// The same `opt`, with flags that replace those of the same name.
    pub fn with_flags(&self, extra: &[String]) -> Optimiser {
        let mut optimiser = self.clone();
        if let Optimiser::Opt { flags, .. } = &mut optimiser {
            override_with(flags, extra);
        }
        optimiser
    }

    /// The words of a command that does the same without rungs, and lacks only its input.
    pub fn words(&self) -> Vec<String> {
        let command = match self {
            Optimiser::Opt {
                program: None,
                pipeline,
                flags,
                ..
            } => opt_command(Some(Path::new("opt-22")), pipeline, flags, &[]),
            _ => self.command(&[]),
        };
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        words.map(|word| word.display().to_string()).collect()
    }

    /// Runs it on a module, with further options for LLVM. `file` names the module in errors.
    pub fn run(&self, options: &[String], input: &[u8], file: &str) -> Result<Output, BuildError> {
        let limit = match self {
            Optimiser::Opt { time_limit, .. } => *time_limit,
            Optimiser::Compiler(compiler) => compiler.time_limit,
        };
        output_of(&mut self.command(options), input, file, limit)
    }

    /// The optimised module, as text.
    pub fn listing(&self, input: &[u8], file: &str) -> Result<String, BuildError> {
        let printed = self.run(&[], input, file)?.stdout;
        let listing = String::from_utf8_lossy(&printed).into_owned();
        if !is_module(&listing) {
            return Err(BuildError::NoListing { file: file.into() });
        }
        Ok(listing)
    }
}
