//! The flags that several commands share.

use super::Failure;
use crate::proof::Options;
use crate::proof::verdict::Verdict;
use crate::rung::clang::BuildCache;
use crate::rung::evidence::{Rung, Undef};
use crate::runtime::workers::Limits;
use clap::{Args, ValueEnum, builder::RangedU64ValueParser};
use std::{path::PathBuf, sync::Arc, time::Duration};
use tempfile::TempDir;

/// How long a worker may overrun its timeout before it is killed.
pub const GRACE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// The formats of the commands whose results may go into a code review.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ResultFormat {
    Text,
    Json,
    Markdown,
}

/// The verdicts that `--allow` can let pass.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Allowed {
    Bounded,
    #[value(alias = "timeout")]
    Unknown,
    Unsupported,
    Missing,
}

impl Allowed {
    pub fn verdict(self) -> Verdict {
        match self {
            Allowed::Bounded => Verdict::Bounded,
            Allowed::Unknown => Verdict::Unknown,
            Allowed::Unsupported => Verdict::Unsupported,
            Allowed::Missing => Verdict::Missing,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum RungName {
    /// clang, model and smt
    All,
    Clang,
    Model,
    Smt,
    Alive2,
}

#[derive(Clone, Copy, ValueEnum)]
enum UndefName {
    /// A value, poison, or wholly undef
    Whole,
    /// A value or poison
    None,
}

#[derive(Args)]
#[command(next_help_heading = "Programs")]
pub struct Programs {
    /// The compiler for the clang rung [default: clang-22 or clang on the PATH]
    #[arg(long, env = "RUNGS_CLANG", value_name = "PROGRAM")]
    pub clang: Option<PathBuf>,
    /// The program for the alive2 rung [default: alive-tv on the PATH]
    #[arg(long, env = "RUNGS_ALIVE_TV", value_name = "PROGRAM")]
    pub alive_tv: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "How each pair is checked")]
pub struct Settings {
    /// The rungs to run; each checks as much as it can
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    rungs: Vec<RungName>,
    /// What an argument without `noundef` may be
    #[arg(long, default_value = "whole")]
    undef: UndefName,
    /// The time for one pair, by the wall clock
    #[arg(long, default_value = "10", value_name = "SECONDS", value_parser = seconds)]
    #[arg(allow_negative_numbers = true)]
    timeout: Duration,
    /// Count steps in place of the clock, so that a run repeats exactly; a million are about a
    /// second
    #[arg(long, value_name = "STEPS", conflicts_with = "timeout")]
    #[arg(value_parser = positive::<u64>())]
    budget: Option<u64>,
    /// The memory for one pair
    #[arg(long, default_value = "4096", value_name = "MIB", value_parser = positive::<u64>())]
    memory: u64,
    /// How many back edges of each loop `smt` follows first. It goes further while time is left
    #[arg(long, default_value = "8", value_name = "N")]
    unroll: u32,
    /// The greatest vscale to try for scalable vectors whose lanes differ
    #[arg(long, default_value = "16", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    vscale: u32,
    /// How many cores to use [default: all]
    #[arg(long, short, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    jobs: Option<usize>,
    /// Do not simplify terms, and send every query to Z3
    #[arg(long)]
    no_simplify: bool,
    #[command(flatten)]
    programs: Programs,
}

pub fn positive<
    N: TryFrom<u64, Error: std::error::Error + Send + Sync> + Clone + Send + Sync + 'static,
>() -> RangedU64ValueParser<N> {
    RangedU64ValueParser::new().range(1..)
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text
        .parse::<f64>()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero())
        .ok_or("give a number of seconds above zero, such as 10 or 0.5")
}

/// Settings that are ready to use.
pub struct Prepared {
    pub options: Options,
    pub limits: Limits,
    /// The folder for what workers compile. The supervisor removes it, since a worker may be
    /// killed.
    _scratch: Option<TempDir>,
}

impl Settings {
    pub fn clang(&self) -> Option<PathBuf> {
        self.programs.clang.clone()
    }

    /// `default_rungs` are used if `--rungs` is absent.
    pub fn prepare(self, default_rungs: &[Rung]) -> Result<Prepared, Failure> {
        let named = self.rungs.iter().flat_map(|name| match name {
            RungName::All => &Rung::BUILT_IN[..],
            RungName::Clang => &[Rung::Clang],
            RungName::Model => &[Rung::Model],
            RungName::Smt => &[Rung::Smt],
            RungName::Alive2 => &[Rung::Alive2],
        });
        let mut rungs = if self.rungs.is_empty() {
            default_rungs.to_vec()
        } else {
            named.copied().collect()
        };
        rungs.sort_unstable();
        rungs.dedup();
        // A counterexample in machine code is run whatever the rungs are, and says so if that fails.
        let scratch = match TempDir::with_prefix("rungs-") {
            Err(_) if !rungs.contains(&Rung::Clang) => None,
            made => Some(made?),
        };
        let defaults = Options::default();
        let options = Options {
            rungs,
            undef: if matches!(self.undef, UndefName::Whole) {
                Undef::Whole
            } else {
                Undef::None
            },
            timeout: self.timeout,
            budget: self.budget,
            unroll: self.unroll,
            vscale: self.vscale,
            threads: self.jobs.unwrap_or(defaults.threads),
            clang: self.programs.clang,
            alive_tv: self.programs.alive_tv,
            simplify: !self.no_simplify,
            build_cache: scratch.as_ref().map_or_else(Arc::default, |scratch| {
                BuildCache::inside(scratch.path().into()).into()
            }),
            ..defaults
        };
        options.programs()?;
        let time = self
            .budget
            .is_none()
            .then(|| self.timeout.saturating_add(GRACE));
        Ok(Prepared {
            limits: Limits {
                workers: options.threads,
                time,
                memory: self.memory.saturating_mul(1 << 20),
            },
            options,
            _scratch: scratch,
        })
    }
}
