//! `rungs opt`: checks a pipeline pass by pass.

use super::Failure;
use super::sharded_run::{LongRun, Task, TimeLimit};
use crate::frontend::{input, llvm};
use crate::tools::builds::compilers::opt_flags;
use crate::tools::builds::compilers::optimiser::OptProgram;
use crate::tools::builds::compilers::program::BadCommand;
use crate::tools::builds::modules;
use crate::tools::builds::opt::{self, CHECKS_FOR_ALL_PASSES};
use crate::tools::builds::triage::reduction::{CHECKS_PER_REDUCTION, EXTRA_TIME};
use clap::Args;
use rustix::process::{Resource, Rlimit, setrlimit};
use std::{ffi::CString, path::Path, path::PathBuf};

#[derive(Args)]
#[command(mut_arg("timeout", |timeout| {
    timeout.default_value("3").help("The time for one pass on one function")
}))]
#[command(mut_arg("compile_timeout", |limit| limit.default_value("120")))]
pub struct Opt {
    /// Modules, folders or archives of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The pipeline, as for `opt -passes` [default: those of each file's RUN: lines]
    #[arg(long, short, value_name = "PIPELINE")]
    passes: Option<String>,
    /// The opt to run [default: the built-in LLVM]
    #[arg(long, value_name = "PROGRAM")]
    opt: Option<PathBuf>,
    /// Where to write the reduced pair for each pass that goes wrong
    #[arg(long, default_value = "rungs-pairs", value_name = "DIR")]
    pairs: PathBuf,
    /// Further flags for the optimiser, such as -mattr=+avx2
    #[arg(last = true, value_name = "FLAG")]
    flags: Vec<String>,
    #[command(flatten)]
    run: LongRun,
}

/// Stands in for `opt -S`, from standard input to standard output.
#[derive(Args)]
pub struct RunPasses {
    pipeline: String,
    options: Vec<CString>,
}

/// The program that `--opt` names, or else the built-in LLVM.
pub fn opt_program(name: Option<&Path>, run: &LongRun) -> Result<OptProgram, BadCommand> {
    let located = |name: &Path| {
        which::which(name).map_err(|_| BadCommand::MissingProgram(name.display().to_string()))
    };
    Ok(OptProgram::new(
        name.map(located).transpose()?,
        run.compile_timeout,
    ))
}

impl Opt {
    pub fn run(self) -> Result<u8, Failure> {
        self.run.start_reports(self.paths.iter().chain(&self.opt))?;
        let program = opt_program(self.opt.as_deref(), &self.run)?;
        let flags = opt_flags::from_command_line(&self.flags, || program.help())?;
        let task = Task {
            subject: opt::Opt::new(
                modules::modules_at(&self.paths),
                self.passes.as_deref(),
                program,
                flags,
            ),
            title: self
                .passes
                .clone()
                .unwrap_or_else(|| "the passes of each RUN: line".into()),
            arguments: (self.passes, self.opt, self.flags),
            paths: self.paths,
            time_limit: TimeLimit {
                checks: CHECKS_FOR_ALL_PASSES + CHECKS_PER_REDUCTION + 12,
                extra: self.run.compile_timeout.saturating_add(EXTRA_TIME),
            },
        };
        self.run.saving_pairs_in(self.pairs).run(task)
    }
}

impl RunPasses {
    pub fn run(self) -> Result<u8, Failure> {
        let module = input::read_limited("<stdin>", std::io::stdin())?;
        // A test is data. Whatever its passes and flags ask for, they cannot open a file.
        let none = Rlimit {
            current: Some(0),
            maximum: Some(0),
        };
        setrlimit(Resource::Nofile, none).map_err(std::io::Error::from)?;
        let listing =
            llvm::run_as_opt(&module, &self.pipeline, &self.options).map_err(|error| {
                if error.to_string().contains("Too many open files") {
                    Failure::PassNeedsFile
                } else {
                    error.into()
                }
            })?;
        Ok(std::io::Write::write_all(&mut std::io::stdout(), listing.as_bytes()).map(|()| 0)?)
    }
}
