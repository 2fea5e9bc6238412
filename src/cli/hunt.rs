//! `rungs fuzz --from`: checks what LLVM makes of mutants of a user's functions.

use super::Failure;
use super::opt::opt_program;
use super::sharded_run::{LongRun, Task, TimeLimit};
use crate::tools::builds::compilers::llc::Llc;
use crate::tools::builds::compilers::opt_flags;
use crate::tools::builds::modules;
use crate::tools::builds::opt::CHECKS_FOR_ALL_PASSES;
use crate::tools::builds::triage::reproduce::{CHECKS_PER_REDUCTION, EXTRA_TIME};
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
        is_of_llc: bool,
    ) -> Result<u8, Failure> {
        run.start_reports(self.from.iter().chain(&self.opt))?;
        run.show_one_result_per_bucket();
        let back_end = || -> Result<BackEnd, Failure> {
            let mut llc = Llc::new(
                None,
                if is_of_llc {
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
        let compiler = if is_of_llc {
            Compiler::BackEnd(back_end()?)
        } else {
            let program = opt_program(self.opt.as_deref(), &run)?;
            let passes = Passes {
                flags: opt_flags::from_command_line(&self.flags, || program.help())?,
                program: program.into(),
                pipeline: self.passes.clone(),
            };
            // A run that names an optimiser, its passes or its flags is about that alone.
            let is_of_opt = self.passes.is_some() || self.opt.is_some() || !self.flags.is_empty();
            match (!is_of_opt).then(back_end) {
                Some(Ok(back_end)) => Compiler::OfRunLines(passes, back_end),
                _ => Compiler::Passes(passes),
            }
        };
        let task = Task {
            subject: hunt::Hunt {
                files: modules::modules_at(&self.from),
                compiler,
                seed,
                count,
            },
            title: format!("mutants from seed {seed}"),
            // A round does not depend on the count, so a run can be resumed with a greater one.
            arguments: (self.passes, self.opt, self.flags, seed, is_of_llc),
            paths: self.from,
            time_limit: TimeLimit {
                checks: CHECKS_FOR_ALL_PASSES + CHECKS_PER_REDUCTION,
                extra: run.compile_timeout.saturating_add(EXTRA_TIME),
            },
        };
        run.saving_pairs_in(self.pairs).run(task)
    }
}
