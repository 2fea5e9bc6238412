//! `rungs diff`: compares two builds.

use super::Failure;
use super::settings::positive;
use super::sharded_run::{LongRun, Task, TimeLimit};
use super::terminal::Terminal;
use crate::frontend::input;
use crate::report;
use crate::tools::builds::compilers::compiler::{Compiler, Family};
use crate::tools::builds::compilers::program::BadCommand;
use crate::tools::builds::diff;
use crate::tools::builds::faults::Injection;
use crate::tools::builds::units::{self, Unit};
use crate::tools::builds::{modules, project};
use crate::tools::machine_files::header::Headers;
use clap::Args;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The time limit for one function, as a multiple of the time for one check. A function takes up to
/// four checks, and three more for what a difference on each side may mask.
const CHECKS_PER_FUNCTION: u32 = 10;
/// The same limit where the function may also be checked pass by pass.
const CHECKS_BY_PASSES: u32 = 66;
/// Extra time, since a worker has to pair the functions of a large module once.
const PAIRING: Duration = Duration::from_secs(5);

#[derive(Args)]
#[command(mut_arg("timeout", |timeout| {
    timeout.default_value("3").help("The time for one check of a function")
}))]
pub struct Diff {
    /// The old and the new module, as IR or machine code, or two folders or archives of them; with --old
    /// and --new, sources, a compile_commands.json or a Cargo project
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The old compiler with its flags, such as 'clang-19 -O2'
    #[arg(long, value_name = "COMMAND", requires = "new")]
    old: Option<Compiler>,
    /// The new compiler with its flags
    #[arg(long, value_name = "COMMAND", requires = "old")]
    new: Option<Compiler>,
    /// What both builds must refine: an unoptimised module or folder or, with --old and --new, a
    /// compiler whose passes are left out
    #[arg(long, value_name = "UNOPTIMISED")]
    reference: Option<PathBuf>,
    /// Compare machine code: have --old and --new make objects, or take those of a folder that has IR too
    #[arg(long)]
    machine: bool,
    /// A C header with the signatures of the machine code; may be repeated
    #[arg(long, value_name = "FILE")]
    header: Vec<PathBuf>,
    /// A flag for reading the headers, such as -Iinclude; may be repeated
    #[arg(
        long,
        value_name = "FLAG",
        requires = "header",
        allow_hyphen_values = true
    )]
    header_flag: Vec<String>,
    /// Do not fall back on checking pass by pass when a function has changed too much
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
    /// Both compilers are to run on each source. Cargo builds in `build_folder`.
    fn compiled_units(
        &self,
        compilers: [&Compiler; 2],
        build_folder: &Path,
    ) -> Result<Vec<Unit>, Failure> {
        let limit = self.run.compile_timeout;
        let limited = |mut compiler: Compiler| {
            compiler.time_limit = limit;
            compiler
        };
        let [old, new] = compilers.map(Compiler::clone).map(limited);
        let reference = self
            .reference
            .as_ref()
            .map(|command| command.to_string_lossy().parse().map(limited))
            .transpose()?;
        if let Some(gcc) = compilers
            .iter()
            .find(|it| it.family == Family::Gcc && !self.machine)
        {
            return Err(BadCommand::GccWithoutMachine(gcc.text()).into());
        }
        if let Some(gcc) = reference.as_ref().filter(|it| it.family == Family::Gcc) {
            return Err(BadCommand::GccAsReference(gcc.text()).into());
        }
        let project = project::project_at(&self.paths, build_folder, limit);
        for warning in &project.warnings {
            Terminal::default().note(&format!("warning: {}", report::inert(warning)));
        }
        Ok(units::from_sources(
            project.sources,
            [&old, &new],
            reference.as_ref(),
            self.machine,
        ))
    }

    /// The modules to compare, and a title for the run.
    fn units(&self, build_folder: &Path) -> Result<(Vec<Unit>, String), Failure> {
        match (self.old.as_ref().zip(self.new.as_ref()), &self.paths[..]) {
            (Some((old, new)), _) => Ok((
                self.compiled_units([old, new], build_folder)?,
                format!("{} against {}", old.text(), new.text()),
            )),
            (None, [old, new]) => {
                let mut all = [old, new].into_iter().chain(&self.reference);
                for path in all.clone() {
                    if let Err(cause) = path.metadata() {
                        return Err(input::unreadable(&path.display().to_string(), &cause).into());
                    }
                }
                if all.any(|path| modules::is_collection(path) != modules::is_collection(old)) {
                    return Err(Failure::NotTwoBuilds);
                }
                Ok((
                    units::from_files(old, new, self.reference.as_deref(), self.machine),
                    format!("{} against {}", old.display(), new.display()),
                ))
            }
            _ => Err(Failure::NotTwoBuilds),
        }
    }

    pub fn run(self) -> Result<u8, Failure> {
        self.run
            .start_reports(self.paths.iter().chain(&self.reference).chain(&self.header))?;
        let build_folder = tempfile::TempDir::with_prefix("rungs-")?;
        let (units, title) = self.units(build_folder.path())?;
        let injection = self.inject.map(|count| Injection {
            count,
            seed: self.seed,
        });
        let goes_by_passes =
            self.old.is_some() && !self.whole && !self.machine && injection.is_none();
        let headers = Headers {
            paths: self.header,
            flags: self.header_flag,
        };
        let task = Task {
            subject: diff::Diff {
                units,
                injection,
                goes_by_passes,
                headers: headers.clone(),
                clang: self.run.clang(),
            },
            arguments: (
                title.clone(),
                self.reference,
                injection,
                goes_by_passes,
                self.machine,
                headers,
            ),
            paths: self.paths,
            title,
            time_limit: if goes_by_passes {
                TimeLimit {
                    checks: CHECKS_BY_PASSES,
                    extra: self.run.compile_timeout,
                }
            } else {
                TimeLimit {
                    checks: CHECKS_PER_FUNCTION,
                    extra: PAIRING,
                }
            },
        };
        self.run.run(task)
    }
}
