//! `rungs fuzz --from`: looks for miscompilations in LLVM, on mutants of a user's functions.
//!
//! The work comes in rounds. A round takes one function of one file, breeds mutants of it, and is
//! then a module for `rungs opt` or `rungs llc`. So it resumes, shards and has buckets as those do.
//!
//! `mutations` edits a function, `breeding` chooses among the results, and `round` compiles them.

mod breeding;
mod mutations;
mod round;

use crate::tools::builds::compilers::llc::Llc;
use crate::tools::builds::compilers::opt_flags::Help;
use crate::tools::builds::compilers::optimiser::OptProgram;
use crate::tools::builds::compilers::{llc_lines, run_lines};
use crate::tools::builds::origin::Origin;
use crate::tools::builds::sharded_run::{Job, OpenedModule, Subject};
use crate::tools::builds::{BuildError, Checker, Record, digest};
use fastrand::Rng;
use round::{Round, Seed};
use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

const MUTANTS_PER_ROUND: u64 = 16;

/// The optimiser that is put to the test.
pub struct Passes {
    pub program: Rc<OptProgram>,
    /// `None` for those of each file's `RUN:` lines.
    pub pipeline: Option<String>,
    pub flags: Vec<String>,
}

/// The back end that is put to the test.
pub struct BackEnd {
    /// If it has no flags, those of each file's `RUN:` lines are taken.
    pub llc: Llc,
    /// The value of `--clang`.
    pub clang: Option<PathBuf>,
    pub help: OnceCell<Help>,
}

/// Which compiler a file's mutants are given to.
pub enum Compiler {
    Passes(Passes),
    BackEnd(BackEnd),
    /// The back end for a test that runs only `llc`, and else the passes.
    OfRunLines(Passes, BackEnd),
}

pub struct Hunt {
    /// The files to mutate, each with its name. The rounds take them in turn.
    pub files: Vec<(String, Origin)>,
    pub compiler: Compiler,
    pub seed: u64,
    /// The most mutants to check.
    pub count: u64,
}

impl Hunt {
    fn file_of(&self, round: usize) -> &(String, Origin) {
        &self.files[round % self.files.len()]
    }
}

impl Subject for Hunt {
    type State = Round;

    const SHARDS_BY_MODULE: bool = true;

    fn modules(&self) -> Vec<String> {
        let rounds = if self.files.is_empty() {
            0
        } else {
            self.count.div_ceil(MUTANTS_PER_ROUND)
        };
        (0..rounds as usize)
            .map(|round| format!("{} (round {round})", self.file_of(round).0))
            .collect()
    }

    fn exclude(&mut self, mut is_excluded: impl FnMut(&Path) -> bool) {
        self.files.retain(|(name, _)| !is_excluded(name.as_ref()));
    }

    fn open(&self, round: usize) -> Result<OpenedModule<Round>, BuildError> {
        let (file, origin) = self.file_of(round);
        let content = origin.clean_content()?;
        let left = self.count - round as u64 * MUTANTS_PER_ROUND;
        let seed = Seed {
            file,
            content: &content,
            test: &String::from_utf8_lossy(&content),
            count: left.min(MUTANTS_PER_ROUND) as usize,
            rng: Rng::with_seed(digest(&(self.seed, round as u64)) as u64),
        };
        let runs_only_llc =
            run_lines::read(seed.test).is_empty() && !llc_lines::read(seed.test).is_empty();
        match &self.compiler {
            Compiler::BackEnd(back_end) => seed.through_llc(back_end),
            Compiler::OfRunLines(_, back_end) if runs_only_llc => seed.through_llc(back_end),
            Compiler::Passes(passes) | Compiler::OfRunLines(passes, _) => seed.through_opt(passes),
        }
    }

    fn check(&self, round: &Round, job: &Job, checker: &Checker) -> Result<Record, BuildError> {
        Ok(Record {
            is_mutant: true,
            ..round.check(job, checker)?
        })
    }
}
