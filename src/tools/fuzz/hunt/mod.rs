//! `rungs fuzz --from`: looks for miscompilations in LLVM, on mutants of a user's functions.
//!
//! The work comes in rounds. A round takes one function of one file, breeds mutants of it, and is
//! then a module for `rungs opt` or `rungs llc`. So it resumes, shards and has buckets as those do.
//!
//! `mutations` edits a function, `breeding` chooses among the results, and `round` compiles them.

mod breeding;
mod mutations;
mod round;

use crate::frontend::input::Module;
use crate::frontend::llvm;
use crate::ir::quoted;
use crate::tools::builds::compilers::llc::Llc;
use crate::tools::builds::compilers::opt_flags::Help;
use crate::tools::builds::compilers::optimiser::OptProgram;
use crate::tools::builds::compilers::program::BadCommand;
use crate::tools::builds::compilers::{llc_lines, run_lines};
use crate::tools::builds::origin::Origin;
use crate::tools::builds::sharded_run::{Job, OpenedModule, Subject};
use crate::tools::builds::{BuildError, Checker, Record, digest};
use fastrand::Rng;
use round::{Round, RoundInput};
use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

const MUTANTS_PER_ROUND: u64 = 16;
/// The greatest count, which is weeks of work for a core. Each round has a name from the start.
pub const MOST_MUTANTS: u64 = 50_000_000;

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
    OfRunLines(Passes, Result<BackEnd, BadCommand>),
}

pub struct Hunt {
    /// The files to mutate, each with its name. The rounds take them in turn.
    files: Vec<(String, Origin)>,
    /// The functions to mutate. If there are none, any is.
    functions: Vec<String>,
    compiler: Compiler,
    seed: u64,
    /// The most mutants to check.
    count: u64,
}

/// Whether a file may define the function. Bitcode would have to be parsed to tell.
pub fn may_define(origin: &Origin, function: &str) -> bool {
    let Ok(content) = origin.clean_content() else {
        return true;
    };
    let header = format!("@{}(", quoted(function));
    let defines = |line: &str| line.trim_start().starts_with("define") && line.contains(&header);
    llvm::is_bitcode(&content) || String::from_utf8_lossy(&content).lines().any(defines)
}

impl Hunt {
    /// The seed also orders the files, since a short run does not reach them all.
    pub fn new(
        mut files: Vec<(String, Origin)>,
        functions: Vec<String>,
        compiler: Compiler,
        seed: u64,
        count: u64,
    ) -> Hunt {
        files.retain(|(_, origin)| {
            functions.is_empty() || functions.iter().any(|name| may_define(origin, name))
        });
        Rng::with_seed(seed).shuffle(&mut files);
        Hunt {
            files,
            functions,
            compiler,
            seed,
            count,
        }
    }

    fn rounds(&self) -> usize {
        self.count.div_ceil(MUTANTS_PER_ROUND) as usize
    }

    fn file_of(&self, round: usize) -> &(String, Origin) {
        &self.files[round % self.files.len()]
    }
}

impl Subject for Hunt {
    type State = Round;

    const SHARDS_BY_MODULE: bool = true;

    fn modules(&self) -> Vec<String> {
        if self.files.is_empty() {
            return Vec::new();
        }
        let rounds = (0..self.rounds()).map(|it| format!("{} (round {it})", self.file_of(it).0));
        // These are only parsed, so that bad input is reported whatever the count.
        let unreached = self.files.iter().skip(self.rounds());
        rounds
            .chain(unreached.map(|(name, _)| name.clone()))
            .collect()
    }

    fn input_count(&self) -> usize {
        self.files.len()
    }

    fn note(&self) -> Option<String> {
        let (rounds, files) = (self.rounds(), self.files.len());
        let reach = format!("{rounds} of {files} files, at {MUTANTS_PER_ROUND} mutants each");
        (rounds < files).then(|| format!("this --count reaches {reach}"))
    }

    fn exclude(&mut self, mut is_excluded: impl FnMut(&Path) -> bool) {
        self.files.retain(|(name, _)| !is_excluded(name.as_ref()));
    }

    fn open(&self, round: usize) -> Result<OpenedModule<Round>, BuildError> {
        let (file, origin) = self.file_of(round);
        let content = origin.clean_content()?;
        if round >= self.rounds() {
            Module::parse(file, &content)?;
            return Ok(OpenedModule::default());
        }
        let left = self.count - round as u64 * MUTANTS_PER_ROUND;
        let input = RoundInput {
            file,
            content: &content,
            test: &String::from_utf8_lossy(&content),
            functions: &self.functions,
            count: left.min(MUTANTS_PER_ROUND) as usize,
            rng: Rng::with_seed(digest(&(self.seed, round as u64)) as u64),
        };
        let runs_only_llc =
            run_lines::read(input.test).is_empty() && !llc_lines::read(input.test).is_empty();
        match &self.compiler {
            Compiler::BackEnd(back_end) => input.through_llc(back_end),
            Compiler::OfRunLines(_, Ok(back_end)) if runs_only_llc => input.through_llc(back_end),
            Compiler::OfRunLines(_, Err(missing)) if runs_only_llc => Err(BuildError::Program {
                file: file.clone(),
                program: "llc".into(),
                message: missing.to_string(),
                details: Vec::new(),
            }),
            Compiler::Passes(passes) | Compiler::OfRunLines(passes, _) => input.through_opt(passes),
        }
    }

    fn check(&self, round: &Round, job: &Job, checker: &Checker) -> Result<Record, BuildError> {
        let mut record = round.check(job, checker)?;
        record.is_mutant = true;
        // For `llc`, only the bug report has found the pass.
        if let Some(pass) = record.reproduction.as_ref().and_then(|it| it.pass.clone()) {
            record.pass = Some(pass);
        }
        Ok(record)
    }
}
