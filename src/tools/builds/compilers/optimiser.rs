//! A program that runs LLVM's passes: a user's `opt` or compiler, or the LLVM inside rungs.

use super::compiler::{Compiler, output_of};
use crate::rung::process::Output;
use crate::tools::builds::BuildError;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// The time limit for one run of an optimiser.
pub const LONGEST_PIPELINE: Duration = Duration::from_secs(120);

/// The hidden subcommand by which rungs stands in for `opt`.
pub const BUILT_IN: &str = "run-passes";

#[derive(Clone, Debug, Hash)]
pub enum Optimiser {
    Opt {
        /// `None` for the built-in LLVM.
        program: Option<PathBuf>,
        pipeline: String,
        flags: Vec<String>,
    },
    Compiler(Compiler),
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

    /// Runs it on a module, with further options for LLVM. `file` names the module in errors.
    pub fn run(&self, options: &[String], input: &[u8], file: &str) -> Result<Output, BuildError> {
        output_of(&mut self.command(options), input, file, LONGEST_PIPELINE)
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
