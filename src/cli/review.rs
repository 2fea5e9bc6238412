//! `rungs review`: checks tests, or a patch to them, against their `CHECK` lines.

use super::Failure;
use super::opt::opt_program;
use super::sharded_run::{LongRun, Task, TimeLimit};
use crate::tools::builds::modules;
use crate::tools::builds::review::{self, git};
use clap::Args;
use std::path::PathBuf;
use std::time::Duration;

/// The time limit for one function, in checks: its own, three for what a difference may mask, and
/// one before the patch.
const CHECKS_PER_FUNCTION: u32 = 5;

#[derive(Args)]
#[command(mut_arg("compile_timeout", |limit| limit.default_value("120")))]
pub struct Review {
    /// Tests, folders of them, unified diffs, - for standard input, or a commit or a range of git,
    /// such as main...HEAD
    #[arg(required = true, value_name = "PATH|RANGE")]
    paths: Vec<PathBuf>,
    /// The folder that a diff applies to, or the repository of a range
    #[arg(long, default_value = ".", value_name = "DIR")]
    tree: PathBuf,
    /// An opt that knows the data layout of a target other than x86 and AArch64. It runs no pass
    #[arg(long, value_name = "PROGRAM")]
    opt: Option<PathBuf>,
    #[command(flatten)]
    run: LongRun,
}

impl Review {
    pub fn run(mut self) -> Result<u8, Failure> {
        self.run.start_reports(self.paths.iter().chain(&self.opt))?;
        let mut subject = review::Review::new(opt_program(self.opt.as_deref(), &self.run)?);
        for path in &self.paths {
            let text = path.to_string_lossy();
            if path != "-"
                && !path.exists()
                && let Some(range) =
                    git::Range::resolve(&text, &self.tree, self.run.compile_timeout)?
            {
                self.run.repeat_with(&text, &range.by_hashes());
                subject.add_touched(&text, range.touched_tests());
            } else {
                for (name, origin) in modules::modules_at(std::slice::from_ref(path)) {
                    subject.add_file(name, origin, &self.tree);
                }
            }
        }
        let task = Task {
            subject,
            title: "each function against its CHECK lines".into(),
            arguments: (self.tree, self.opt),
            paths: self.paths,
            time_limit: TimeLimit {
                checks: CHECKS_PER_FUNCTION,
                extra: Duration::ZERO,
            },
        };
        self.run.run(task)
    }
}
