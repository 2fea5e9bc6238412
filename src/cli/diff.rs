//! `rungs diff`.

use super::Failure;
use super::settings::positive;
use super::sharded_run::{LongRun, Patience, Task};
use crate::tools::builds::compiler::Compiler;
use crate::tools::builds::diff::{self, Injection};
use crate::tools::builds::origins::{self, Unit};
use crate::tools::builds::passes::LONGEST_PIPELINE;
use clap::Args;
use std::{path::PathBuf, time::Duration};

/// A function takes up to four checks, and three more behind a difference of each side. Their passes may follow.
const CHECKS_PER_FUNCTION: u32 = 10;
const CHECKS_BY_PASSES: u32 = 66;
/// To pair the functions of a large module takes a worker some time, once.
const PAIRING: Duration = Duration::from_secs(5);

#[derive(Args)]
#[command(mut_arg("timeout", |timeout| timeout.default_value("3").help("The time for one check of a function")))]
pub struct Diff {
    /// The old and the new module, or two folders of them; with --old and --new, sources or a compile_commands.json
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The old compiler with its flags, such as 'clang-19 -O2'
    #[arg(long, value_name = "COMMAND", requires = "new")]
    old: Option<Compiler>,
    /// The new compiler with its flags
    #[arg(long, value_name = "COMMAND", requires = "old")]
    new: Option<Compiler>,
    /// What both builds must refine: an unoptimised module or folder or, with --old and --new, a compiler whose passes are left out
    #[arg(long, value_name = "UNOPTIMISED")]
    reference: Option<PathBuf>,
    /// Do not go pass by pass where a whole function is too far changed
    #[arg(long, requires = "old")]
    whole: bool,
    /// Plant this many faults in the new build, and count those that are caught
    #[arg(long, value_name = "N", value_parser = positive::<u64>())]
    inject: Option<u64>,
    /// The same seed plants the same faults
    #[arg(long, default_value = "0", requires = "inject")]
    seed: u64,
    #[command(flatten)]
    run: LongRun,
}

impl Diff {
    fn units(&self) -> Result<(Vec<Unit>, String), Failure> {
        match (self.old.as_ref().zip(self.new.as_ref()), &self.paths[..]) {
            (Some((old, new)), paths) => {
                let reference = self
                    .reference
                    .as_ref()
                    .map(|own| own.to_string_lossy().parse::<Compiler>())
                    .transpose()?;
                Ok((
                    origins::from_sources(paths, [old, new], reference.as_ref()),
                    format!("{} against {}", old.text(), new.text()),
                ))
            }
            (None, [old, new]) => {
                let mut all = [old, new].into_iter().chain(&self.reference);
                if let Some((path, cause)) = all
                    .clone()
                    .find_map(|own| Some((own, own.metadata().err()?)))
                {
                    return Err(crate::frontend::input::unreadable(
                        &path.display().to_string(),
                        &cause,
                    )
                    .into());
                } else if all.any(|own| own.is_dir() != old.is_dir()) {
                    return Err(Failure::NotTwoBuilds);
                }
                Ok((
                    origins::from_files(old, new, self.reference.as_deref()),
                    format!("{} against {}", old.display(), new.display()),
                ))
            }
            _ => Err(Failure::NotTwoBuilds),
        }
    }

    pub fn run(self) -> Result<u8, Failure> {
        self.run
            .start_reports(self.paths.iter().chain(&self.reference))?;
        let ((units, title), injection) = (
            self.units()?,
            self.inject.map(|count| Injection {
                count,
                seed: self.seed,
            }),
        );
        let goes_by_passes = self.old.is_some() && !self.whole && injection.is_none();
        let task = Task {
            subject: diff::Diff {
                units,
                injection,
                goes_by_passes,
            },
            arguments: (title.clone(), self.reference, injection, goes_by_passes),
            paths: self.paths,
            title,
            patience: if goes_by_passes {
                Patience {
                    checks: CHECKS_BY_PASSES,
                    besides: LONGEST_PIPELINE,
                }
            } else {
                Patience {
                    checks: CHECKS_PER_FUNCTION,
                    besides: PAIRING,
                }
            },
        };
        self.run.run(task, |_, _| Ok(()))
    }
}
