//! `rungs fuzz --from`: looks for miscompilations in LLVM, on mutants of a user's functions.
//!
//! The work comes in rounds. A round takes one function of one file, breeds mutants of it, and is
//! then a module for `rungs opt` or `rungs llc`. So it resumes, shards and has buckets as those do.
//!
//! `mutations` edits a function, and `breeding` chooses among the results.

mod breeding;
mod mutations;

use crate::frontend::input;
use crate::frontend::llvm;
use crate::tools::builds::compilers::llc::Llc;
use crate::tools::builds::compilers::optimiser::OptProgram;
use crate::tools::builds::diff::{self, Diff};
use crate::tools::builds::opt::{Opt, Pipeline};
use crate::tools::builds::origin::Origin;
use crate::tools::builds::sharded_run::{Job, OpenedModule, Subject};
use crate::tools::builds::{BuildError, Checker, Record, digest, units};
use breeding::{Breeder, Compile, Mutants};
use fastrand::Rng;
use std::path::{Path, PathBuf};
use std::rc::Rc;

const MUTANTS_PER_ROUND: u64 = 16;

/// What is put to the test.
pub enum Compiler {
    Passes {
        program: Rc<OptProgram>,
        /// `None` for those of each file's `RUN:` lines.
        pipeline: Option<String>,
        flags: Vec<String>,
    },
    BackEnd {
        llc: Llc,
        /// The value of `--clang`.
        clang: Option<PathBuf>,
    },
}

pub struct Hunt {
    /// The files to mutate, each with its name. The rounds take them in turn.
    pub files: Vec<(String, Origin)>,
    pub compiler: Compiler,
    pub seed: u64,
    /// The most mutants to check.
    pub count: u64,
}

/// A round's mutants, as `opt` or `llc` has opened them.
pub enum Round {
    Passes(Box<(Opt, Pipeline)>),
    BackEnd(Diff, diff::Opened),
}

/// A module that is held in memory, as the only one of a run.
fn only_module(name: &str, text: impl Into<Vec<u8>>) -> Vec<(String, Origin)> {
    vec![(name.into(), Origin::Held(name.into(), text.into().into()))]
}

/// Keeps the jobs of the mutants, and of what their results rest on.
fn only_mutants<S>(
    opened: OpenedModule<S>,
    names: &[String],
    round: impl FnOnce(S) -> Round,
) -> OpenedModule<Round> {
    let OpenedModule {
        state,
        digest,
        compilers,
        mut jobs,
    } = opened;
    let cases = jobs.iter().map(|job| &job.case);
    let wanted = input::with_premises(cases, |case| {
        case.name.is_empty() || names.contains(&case.name)
    });
    jobs.retain(|job| wanted.contains(&job.case.name));
    OpenedModule {
        state: round(state),
        digest,
        compilers,
        jobs,
    }
}

impl Hunt {
    fn file_of(&self, round: usize) -> &(String, Origin) {
        &self.files[round % self.files.len()]
    }

    fn breed(
        &self,
        round: usize,
        module: &[u8],
        compile: Compile<'_>,
        rng: &mut Rng,
    ) -> Result<Mutants, BuildError> {
        let (file, _) = self.file_of(round);
        input::Module::parse(file, module)?;
        // Instructions that are only numbered could not change places.
        let named = llvm::optimise(module, "instnamer").ok();
        let breeder = named.and_then(|parsed| Breeder::new(&parsed.module.text, compile, rng));
        let breeder = breeder.ok_or(BuildError::NoFunction { file: file.clone() })?;
        let left = self.count - round as u64 * MUTANTS_PER_ROUND;
        Ok(breeder.breed(left.min(MUTANTS_PER_ROUND) as usize, rng))
    }
}

impl Subject for Hunt {
    type State = Round;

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
        let mut rng = Rng::with_seed(digest(&(self.seed, round as u64)) as u64);
        match &self.compiler {
            Compiler::Passes {
                program,
                pipeline,
                flags,
            } => {
                let opt_of = |text: Vec<u8>| {
                    Opt::new(
                        only_module(file, text),
                        pipeline.as_deref(),
                        program.clone(),
                        flags.clone(),
                    )
                };
                let original = opt_of(content.clone());
                let command = rng.usize(..original.modules().len());
                let passes = original.pipeline_of(command)?;
                let compile = |module: &str| passes.result_for(module, file).map(Some);
                let Mutants { module, names } =
                    self.breed(round, passes.listing().as_bytes(), &compile, &mut rng)?;
                let test = String::from_utf8_lossy(&content);
                let run_lines = test
                    .lines()
                    .filter(|line| line.trim_start().starts_with(';') && line.contains("RUN:"));
                let opt = opt_of(
                    run_lines
                        .fold(module, |text, line| text + line + "\n")
                        .into(),
                );
                Ok(only_mutants(opt.open(command)?, &names, |state| {
                    Round::Passes((opt, state).into())
                }))
            }
            Compiler::BackEnd { llc, clang } => {
                let compile =
                    |module: &str| llc.compile(file, module.as_bytes()).ok().map(|_| None);
                let Mutants { module, names } = self.breed(round, &content, &compile, &mut rng)?;
                let diff = Diff {
                    units: units::through_llc(only_module(file, module), llc),
                    injection: None,
                    goes_by_passes: false,
                    headers: Default::default(),
                    clang: clang.clone(),
                };
                Ok(only_mutants(diff.open(0)?, &names, |state| {
                    Round::BackEnd(diff, state)
                }))
            }
        }
    }

    fn check(&self, round: &Round, job: &Job, checker: &Checker) -> Result<Record, BuildError> {
        match round {
            Round::Passes(opened) => opened.0.check(&opened.1, job, checker),
            Round::BackEnd(diff, state) => diff.check(state, job, checker),
        }
    }
}
