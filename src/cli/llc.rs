//! `rungs llc`: checks what a back end makes of each function.

use super::Failure;
use super::sharded_run::{LongRun, Task, TimeLimit};
use crate::tools::builds::compilers::llc;
use crate::tools::builds::triage::reduction::{CHECKS_PER_REDUCTION, EXTRA_TIME};
use crate::tools::builds::{diff, modules, units};
use clap::Args;
use std::ffi::OsString;
use std::path::PathBuf;

/// The flags that `llc` spells with one dash, as users will here too.
const ONE_DASH: [&str; 4] = ["-mtriple", "-mcpu", "-mattr", "-global-isel"];

#[derive(Args)]
#[command(mut_arg("timeout", |timeout| { timeout.default_value("3").help("The time for one check of a function") }))]
pub struct Llc {
    /// Modules, folders or archives of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The level of optimisation
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = ["0", "1", "2", "3"])]
    level: String,
    /// The triple of a module that has none [default: the host's]
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The processor, such as x86-64-v3
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Its features, such as +avx2,-bmi
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    mattr: Option<String>,
    /// Select instructions with GlobalISel
    #[arg(long)]
    global_isel: bool,
    /// The llc to run [default: llc-22 or llc on the PATH]
    #[arg(long, value_name = "PROGRAM")]
    llc: Option<PathBuf>,
    /// Where to write the reduced report for each function that is miscompiled
    #[arg(long, default_value = "rungs-pairs", value_name = "DIR")]
    pairs: PathBuf,
    /// Further flags for llc
    #[arg(last = true, value_name = "FLAG")]
    flags: Vec<String>,
    #[command(flatten)]
    run: LongRun,
}

/// The arguments of the process, with the flags of `rungs llc` as clap reads them.
pub fn with_two_dashes(mut arguments: Vec<OsString>) -> Vec<OsString> {
    if arguments.get(1).is_some_and(|it| it == "llc") {
        for argument in arguments.iter_mut().take_while(|it| *it != "--") {
            if let Some(text) = argument
                .to_str()
                .filter(|it| ONE_DASH.contains(&it.split('=').next().unwrap_or(it)))
            {
                *argument = format!("-{text}").into();
            }
        }
    }
    arguments
}

impl Llc {
    pub fn run(self) -> Result<u8, Failure> {
        self.run.start_reports(self.paths.iter().chain(&self.llc))?;
        let mut flags = vec![format!("-O{}", self.level)];
        let values = [self.mtriple, self.mcpu, self.mattr];
        flags.extend(
            ONE_DASH
                .iter()
                .zip(values)
                .filter_map(|(flag, value)| Some(format!("{flag}={}", value?))),
        );
        if self.global_isel {
            flags.extend(["-global-isel", llc::GLOBAL_ISEL_FALLBACK].map(String::from));
        }
        let mut llc = llc::Llc::new(self.llc.as_deref(), [flags, self.flags].concat())?;
        llc.time_limit = self.run.compile_timeout;
        let task = Task {
            subject: diff::Diff {
                units: units::through_llc(modules::modules_at(&self.paths), &llc),
                injection: None,
                goes_by_passes: false,
                headers: Default::default(),
                clang: self.run.clang(),
            },
            title: llc.text(),
            arguments: (llc.text(), self.llc),
            paths: self.paths,
            time_limit: TimeLimit {
                checks: 2 * CHECKS_PER_REDUCTION + 4,
                extra: EXTRA_TIME,
            },
        };
        self.run.saving_pairs_in(self.pairs).run(task)
    }
}
