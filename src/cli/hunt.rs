//! `rungs fuzz --from`: checks what LLVM makes of mutants of a user's functions.

use super::Failure;
use super::opt::opt_program;
use super::sharded_run::{LongRun, Task, TimeLimit};
use crate::tools::builds::compilers::llc::Llc;
use crate::tools::builds::compilers::opt_flags;
use crate::tools::builds::compilers::program::BadCommand;
use crate::tools::builds::modules;
use crate::tools::builds::opt::CHECKS_FOR_ALL_PASSES;
use crate::tools::builds::triage::reduction::{CHECKS_PER_REDUCTION, EXTRA_TIME};
use crate::tools::fuzz::hunt::{self, BackEnd, Compiler, Passes};
use clap::Args;
use std::cell::OnceCell;
use std::path::PathBuf;

#[derive(Args)]
#[command(next_help_heading = "Mutating your own functions")]
pub struct Hunt {
    /// Mutate the functions of these modules, tests or folders, and check what LLVM makes of them
    #[arg(long, num_args = 1.., value_name = "PATH")]
    #[arg(conflicts_with_all = ["claims", "with", "seconds", "pin"])]
    pub from: Vec<PathBuf>,
    /// The pipeline [default: those of each file's RUN: lines]
    #[arg(
        long,
        short,
        value_name = "PIPELINE",
        requires = "from",
        conflicts_with = "llc"
    )]
    passes: Option<String>,
    /// The opt to run [default: the built-in LLVM]
    #[arg(
        long,
        value_name = "PROGRAM",
        requires = "from",
        conflicts_with = "llc"
    )]
    opt: Option<PathBuf>,
    /// Where to write the first reduced pair of each bucket
    #[arg(
        long,
        default_value = "rungs-pairs",
        value_name = "DIR",
        requires = "from"
    )]
    pairs: PathBuf,
    /// Further flags for the optimiser or, with --llc, for llc
    #[arg(last = true, value_name = "FLAG", requires = "from")]
    flags: Vec<String>,
}

impl Hunt {
    pub fn run(
        self,
        mut run: LongRun,
        seed: u64,
        count: u64,
        has_llc_flag: bool,
    ) -> Result<u8, Failure> {
        run.start_reports(self.from.iter().chain(&self.opt))?;
        if count > hunt::MOST_MUTANTS {
            return Err(Failure::TooManyMutants(hunt::MOST_MUTANTS));
        }
        run.show_one_result_per_bucket();
        let back_end = || -> Result<BackEnd, BadCommand> {
            let mut llc = Llc::new(
                None,
                if has_llc_flag {
                    self.flags.clone()
                } else {
                    Vec::new()
                },
            )?;
            llc.time_limit = run.compile_timeout;
            Ok(BackEnd {
                llc,
                clang: run.clang(),
                help: OnceCell::new(),
            })
        };
        let compiler = if has_llc_flag {
            Compiler::BackEnd(back_end()?)
        } else {
            let program = opt_program(self.opt.as_deref(), &run)?;
            let passes = Passes {
                flags: opt_flags::from_command_line(&self.flags, || program.help())?,
                program: program.into(),
                pipeline: self.passes.clone(),
            };
            // A run that names an optimiser, its passes or its flags is about that alone.
            let is_about_opt =
                self.passes.is_some() || self.opt.is_some() || !self.flags.is_empty();
            if is_about_opt {
                Compiler::Passes(passes)
            } else {
                Compiler::OfRunLines(passes, back_end())
            }
        };
        let (files, functions) = (modules::modules_at(&self.from), run.take_functions());
        let is_defined = |name: &&String| {
            files
                .iter()
                .any(|(_, origin)| hunt::may_define(origin, name))
        };
        if let Some(name) = functions.iter().find(|name| !is_defined(name)) {
            return Err(Failure::NoSuchFunction(name.clone()));
        }
        let task = Task {
            subject: hunt::Hunt::new(files, functions.clone(), compiler, seed, count),
            title: format!("mutants from seed {seed}"),
            arguments: (
                self.passes,
                self.opt,
                self.flags,
                functions,
                seed,
                count,
                has_llc_flag,
            ),
            paths: self.from,
            time_limit: TimeLimit {
                checks: CHECKS_FOR_ALL_PASSES + CHECKS_PER_REDUCTION,
                extra: run.compile_timeout.saturating_add(EXTRA_TIME),
            },
        };
        run.saving_pairs_in(self.pairs).run(task)
    }
}
