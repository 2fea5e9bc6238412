//! Runs a case through `check`, `diff` or `opt`, on files, by the same code that those commands
//! give their workers.

use super::builder::Program;
use crate::frontend::llvm;
use crate::proof::Options;
use crate::proof::verdict::Report;
use crate::runtime::workers::Work;
use crate::tools::builds::compilers::{optimiser::OptProgram, program::LONGEST_COMPILATION};
use crate::tools::builds::diff::Diff;
use crate::tools::builds::opt::Opt;
use crate::tools::builds::sharded_run::{Found, ShardedRun, Subject};
use crate::tools::builds::{Checker, modules, units};
use crate::tools::check::Files;
use serde::{Deserialize, Serialize};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

/// A script to pass as `--opt`. It stands in for LLVM's `opt`, whose passes plant no false claims.
const STAND_IN: &str = include_str!("opt.sh");

/// The command that checks a case.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Route {
    Check,
    Diff,
    Opt,
}

/// A module as `opt` prints it, under the name by which the stand-in knows it.
fn listing(module: &str) -> io::Result<String> {
    let listing = llvm::run_as_opt(module.as_bytes(), "verify", &[]).map_err(io::Error::other)?;
    let (_, rest) = listing.split_once('\n').unwrap_or_default();
    Ok(format!("; ModuleID = 'planted'\n{rest}"))
}

/// Runs every job in this process.
fn results<W: Work>(work: &W) -> Vec<W::Done> {
    let mut results = Vec::new();
    for unit in 0..work.units() {
        let (opened, jobs) = work.open(unit);
        results.extend((0..jobs.len()).map(|job| work.run(&opened, job, 1)));
    }
    results
}

/// Runs all of `diff` or `opt` as a single shard.
fn run_unsharded(subject: impl Subject, functions: &[String], options: &Options) -> Vec<Report> {
    let work = ShardedRun {
        modules: subject.modules(),
        subject,
        checker: Checker::new(options, None),
        functions: functions.into(),
        shard: None,
        run: String::new(),
        known: Default::default(),
        compile_timeout: LONGEST_COMPILATION,
    };
    let report = |found| match found {
        Found::Fresh(record) => record.report,
        Found::Known(_) => unreachable!("the run has no earlier start"),
    };
    results(&work).into_iter().map(report).collect()
}

impl Route {
    pub const ALL: [Route; 3] = [Route::Check, Route::Diff, Route::Opt];

    pub fn name(self) -> &'static str {
        match self {
            Route::Check => "check",
            Route::Diff => "diff",
            Route::Opt => "opt",
        }
    }

    /// The files that the command is given.
    fn inputs(self, program: &Program) -> &'static [&'static str] {
        match self {
            Route::Check if program.pair.is_some() => &["pair.ll"],
            Route::Check | Route::Diff => &["old.ll", "new.ll"],
            Route::Opt => &["old.ll"],
        }
    }

    /// The command that does the same as [`Route::run`], in the folder that [`Route::write`] has
    /// filled.
    pub fn command(self, program: &Program) -> String {
        let flags = if self == Route::Opt {
            " --opt ./opt --passes plant"
        } else {
            ""
        };
        let functions: String = program
            .functions
            .iter()
            .map(|name| format!(" --func {name}"))
            .collect();
        format!(
            "rungs {}{flags}{functions} {}",
            self.name(),
            self.inputs(program).join(" ")
        )
    }

    pub fn write(self, program: &Program, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        match (self, &program.pair) {
            (Route::Check, Some(pair)) => fs::write(folder.join("pair.ll"), pair),
            (Route::Check | Route::Diff, _) => {
                fs::write(folder.join("old.ll"), &program.old)?;
                fs::write(folder.join("new.ll"), &program.new)
            }
            (Route::Opt, _) => {
                fs::write(folder.join("old.ll"), listing(&program.old)?)?;
                fs::write(folder.join("new.ll"), listing(&program.new)?)?;
                fs::write(folder.join("opt"), STAND_IN)?;
                fs::set_permissions(folder.join("opt"), fs::Permissions::from_mode(0o755))
            }
        }
    }

    /// Runs the command on the files in `folder`, and returns all its reports.
    pub fn run(self, program: &Program, folder: &Path, options: &Options) -> Vec<Report> {
        let paths: Vec<_> = self
            .inputs(program)
            .iter()
            .map(|name| folder.join(name))
            .collect();
        match self {
            Route::Check => {
                let files = Files::new(&paths, &program.functions, options.clone());
                results(&files)
                    .into_iter()
                    .map(|checked| checked.report)
                    .collect()
            }
            Route::Diff => {
                let units = units::from_files(&paths[0], &paths[1], None, false);
                run_unsharded(
                    Diff {
                        units,
                        injection: None,
                        goes_by_passes: false,
                        headers: Default::default(),
                        clang: None,
                    },
                    &program.functions,
                    options,
                )
            }
            Route::Opt => run_unsharded(
                Opt::new(
                    modules::modules_at(&paths),
                    Some("plant"),
                    OptProgram::new(Some(folder.join("opt")), LONGEST_COMPILATION),
                    Vec::new(),
                ),
                &program.functions,
                options,
            ),
        }
    }
}
