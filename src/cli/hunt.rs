//! `rungs fuzz --from`: checks what LLVM makes of mutants of a user's functions.

use super::Failure;
use super::opt::{opt_program, save_pair};
use super::sharded_run::{LongRun, Task, TimeLimit};
use crate::tools::builds::compilers::llc::Llc;
use crate::tools::builds::compilers::opt_flags;
use crate::tools::builds::modules;
use crate::tools::builds::opt::CHECKS_FOR_ALL_PASSES;
use crate::tools::builds::triage::reproduce::CHECKS_PER_REDUCTION;
use crate::tools::fuzz::hunt::{self, Compiler};
use clap::Args;
use rustc_hash::FxHashSet;
use std::cell::RefCell;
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
        let compiler = if is_of_llc {
            let mut llc = Llc::new(None, self.flags.clone())?;
            llc.time_limit = run.compile_timeout;
            Compiler::BackEnd {
                llc,
                clang: run.clang(),
            }
        } else {
            let program = opt_program(self.opt.as_deref(), &run)?;
            let flags = opt_flags::from_command_line(&self.flags, || program.help())?;
            Compiler::Passes {
                program: program.into(),
                pipeline: self.passes.clone(),
                flags,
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
                extra: run.compile_timeout,
            },
        };
        let saved = RefCell::new(FxHashSet::default());
        run.run(task, |record, terminal| {
            if record.reproduction.is_some() && saved.borrow_mut().insert(record.bucket.clone()) {
                save_pair(&self.pairs, record, terminal)?;
            }
            Ok(())
        })
    }
}
