//! `rungs fuzz`: looks for bugs in rungs itself, with generated pairs or with planted false claims.

use super::hunt::Hunt;
use super::settings::{Format, Prepared, positive, seconds};
use super::sharded_run::LongRun;
use super::terminal::{Terminal, save};
use super::{Failure, status_of};
use crate::proof::verdict::{self, Verdict};
use crate::rung::evidence::Rung;
use crate::runtime::workers;
use crate::tools::builds::compilers::llc::Llc;
use crate::tools::fuzz::generate::Feature;
use crate::tools::fuzz::{Campaign, Totals, Tried, back_ends, claims, programs};
use clap::{Args, ValueEnum, builder::PossibleValuesParser};
use indexmap::IndexSet;
use std::time::{Duration, Instant};
use std::{ops::ControlFlow, path::PathBuf};

/// The time limit for one pair, in checks. Reducing a conflict checks it many times.
const CHECKS_PER_PAIR: u32 = 300;
/// The time limit for one planted claim, in checks. Its module has several functions, and `opt`
/// reduces the one that it refutes.
const CHECKS_PER_CLAIM: u32 = 30;

#[derive(Clone, Copy, ValueEnum)]
enum FeatureName {
    Vectors,
    Floats,
    Memory,
    Calls,
    Loops,
    Builtins,
    Arrays,
    Branches,
}

#[derive(Args)]
#[command(mut_arg("timeout", |timeout| {
    timeout.default_value("0.3").default_value_ifs([
        ("claims", "true", "0.05"),
        ("with", "arrays", "0.04"),
        ("with", "branches", "0.04"),
    ])
}))]
#[command(mut_arg("unroll", |unroll| unroll.default_value_if("with", "arrays", "1")))]
#[command(mut_arg("compile_timeout", |limit| limit.default_value("10")))]
#[command(mut_args = only_with_from)]
pub struct Fuzz {
    /// The same seed gives the same pairs
    #[arg(long, default_value = "0")]
    seed: u64,
    /// How many pairs or mutants to check
    #[arg(long, default_value = "1000", value_name = "N", value_parser = positive::<u64>())]
    count: u64,
    /// Go on for this long, in place of a count
    #[arg(long, conflicts_with = "count", value_parser = seconds)]
    seconds: Option<Duration>,
    /// Make only sources that have at least one of these. With arrays or branches, the defaults
    /// are --rungs smt and --timeout 0.04
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    with: Vec<FeatureName>,
    /// Check each function against what llc makes of it, for x86-64 and AArch64
    #[arg(long, conflicts_with = "claims")]
    llc: bool,
    /// Plant a false claim in each target, and see that check, diff and opt do not pass it
    #[arg(long, conflicts_with = "with")]
    claims: bool,
    /// Plant only these kinds of claim, as the summary names them
    #[arg(
        long,
        requires = "claims",
        value_delimiter = ',',
        value_name = "LIST",
        hide_possible_values = true
    )]
    #[arg(value_parser = PossibleValuesParser::new(claims::KINDS.iter().map(|kind| kind.name)))]
    kinds: Vec<String>,
    /// Where findings are written [default: fixtures/conflicts, or rungs-claims with --claims]
    #[arg(long, value_name = "DIR")]
    pin: Option<PathBuf>,
    #[command(flatten)]
    hunt: Hunt,
    #[command(flatten)]
    run: LongRun,
}

/// The flags of a long run mean nothing to the fuzzers that generate their own pairs.
fn only_with_from(flag: clap::Arg) -> clap::Arg {
    let long_run =
        "func shard output cache exclude compile_timeout allow html junit buckets accept baseline";
    if long_run.split(' ').any(|id| flag.get_id() == id) {
        flag.requires("from")
    } else {
        flag
    }
}

#[derive(serde::Serialize)]
struct Finished<'a> {
    schema: u32,
    seed: u64,
    #[serde(flatten)]
    totals: &'a Totals,
    findings: &'a IndexSet<String>,
}

#[derive(serde::Serialize)]
struct FinishedClaims<'a> {
    schema: u32,
    seed: u64,
    #[serde(flatten)]
    totals: &'a claims::Totals,
}

/// Shows the progress, and stops a run whose `--seconds` are over.
fn advance(
    terminal: &mut Terminal,
    start: Instant,
    seconds: Option<Duration>,
    done: u64,
    of: u64,
) -> ControlFlow<()> {
    match seconds {
        Some(time) => terminal.advance(start.elapsed().as_secs(), time.as_secs()),
        None => terminal.advance(done, of),
    }
    if seconds.is_some_and(|time| start.elapsed() > time) {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    }
}

impl Fuzz {
    pub fn run(self) -> Result<u8, Failure> {
        if !self.hunt.from.is_empty() {
            self.hunt.run(self.run, self.seed, self.count, self.llc)
        } else if self.claims {
            self.plant_claims()
        } else {
            self.compare_rungs()
        }
    }

    fn plant_claims(self) -> Result<u8, Failure> {
        let (settings, format) = self.run.without_results()?;
        let pin = self.pin.unwrap_or_else(|| "rungs-claims".into());
        let Prepared {
            options, limits, ..
        } = &settings.prepare(&[])?;
        let scratch = tempfile::TempDir::with_prefix("rungs-")?;
        let is_wanted = |kind: &&claims::Kind| {
            self.kinds.is_empty() || self.kinds.iter().any(|name| name == kind.name)
        };
        let campaign = claims::Campaign {
            seed: self.seed,
            count: self.seconds.map_or(self.count, |_| u32::MAX.into()),
            kinds: claims::KINDS.iter().filter(is_wanted).collect(),
            options: options.clone(),
            scratch: scratch.path().into(),
        };
        let limits = limits.with_time_for(CHECKS_PER_CLAIM);
        let mut terminal = Terminal::default();
        let mut totals = claims::Totals::new(&campaign.kinds);
        let start = Instant::now();
        let mut statuses = Vec::new();
        let ended =
            workers::supervise(&campaign, limits, |claims::Tried { number, outcome }, _| {
                let case = campaign.case(number);
                totals.add(&case, &outcome);
                if let Some(failure) = case.failure(&outcome) {
                    let kind = case.kind.name;
                    let route = case.route.name();
                    let seed = self.seed;
                    let failure =
                        format!("{kind} by {route}, seed {seed}, case {number}: {failure}");
                    let path = pin.join(format!("{kind}-{route}-{seed}-{number}"));
                    terminal.note(&format!("{failure}; pinned in {}", path.display()));
                    if let Err(cause) = case.pin(&path, &failure) {
                        statuses.push(Failure::Unwritable { path, cause }.report(&terminal));
                    }
                }
                Ok(advance(
                    &mut terminal,
                    start,
                    self.seconds,
                    totals.cases,
                    self.count,
                ))
            })?;
        terminal.clear();
        match format {
            Format::Json => terminal.json(&FinishedClaims {
                schema: verdict::SCHEMA,
                seed: self.seed,
                totals: &totals,
            })?,
            Format::Text => terminal.out(&format!("seed {}: {totals}", self.seed))?,
        }
        let failures = [
            (
                totals.false_passes + totals.false_alarms > 0,
                Verdict::Refuted,
            ),
            (totals.errors > 0, Verdict::Error),
            (totals.conflicts > 0, Verdict::Conflict),
            (!totals.counts, Verdict::Unknown),
        ];
        for (occurs, verdict) in failures {
            if occurs {
                statuses.push(verdict.exit_status());
            }
        }
        Ok(status_of(ended, statuses))
    }

    fn compare_rungs(self) -> Result<u8, Failure> {
        let (settings, format) = self.run.without_results()?;
        let pin = self.pin.unwrap_or_else(|| "fixtures/conflicts".into());
        let mut features = Vec::new();
        let mut kinds = Vec::new();
        for name in &self.with {
            match name {
                FeatureName::Vectors => features.push(Feature::Vectors),
                FeatureName::Floats => features.push(Feature::Floats),
                FeatureName::Memory => features.push(Feature::Memory),
                FeatureName::Calls => features.push(Feature::Calls),
                FeatureName::Loops => features.push(Feature::Loops),
                FeatureName::Builtins => features.push(Feature::Builtins),
                FeatureName::Arrays => kinds.push(programs::Kind::Arrays),
                FeatureName::Branches => kinds.push(programs::Kind::Branches),
            }
        }
        let is_of_programs = !kinds.is_empty();
        if is_of_programs && (self.llc || !features.is_empty()) {
            return Err(Failure::MixedFeatures);
        }
        let default_rungs = if is_of_programs {
            &[Rung::Smt][..]
        } else {
            &Rung::BUILT_IN
        };
        let Prepared {
            options, limits, ..
        } = &settings.prepare(default_rungs)?;
        let limits = limits.with_time_for(CHECKS_PER_PAIR);
        let mut terminal = Terminal::default();
        let mut totals = Totals {
            run_to_end: is_of_programs.then_some(0),
            lifted: self.llc.then_some(0),
            ..Totals::default()
        };
        let mut findings = IndexSet::<String>::new();
        let start = Instant::now();
        let mut statuses = Vec::new();
        let take = |tried: Tried, _| {
            totals.add(&tried);
            if let Some(loss) = &tried.loss {
                terminal.note(loss);
                statuses.push(Verdict::Unknown.exit_status());
            }
            if let Some(file) = &tried.conflict {
                let path = pin.join(&file.name);
                terminal.note(&format!(
                    "conflict on pair {}, pinned as {}",
                    tried.number,
                    path.display()
                ));
                if let Err(failure) = save(&path, &file.text) {
                    statuses.push(failure.report(&terminal));
                }
            }
            if let Some(finding) = tried.finding
                && findings.insert(finding.clone())
                && format == Format::Text
            {
                terminal.out(&format!("finding on pair {}\n{finding}\n", tried.number))?;
            }
            Ok(advance(
                &mut terminal,
                start,
                self.seconds,
                totals.pairs,
                self.count,
            ))
        };
        let seed = self.seed;
        let count = self.seconds.map_or(self.count, |_| u32::MAX.into());
        let options = options.clone();
        let ended = if self.llc {
            let llc = Llc::new(None, Vec::new())?;
            workers::supervise(
                &back_ends::Campaign {
                    seed,
                    count,
                    features,
                    options,
                    llc,
                },
                limits,
                take,
            )?
        } else if is_of_programs {
            let campaign = programs::Campaign {
                seed,
                count,
                kinds,
                options,
            };
            workers::supervise(&campaign, limits, take)?
        } else {
            let campaign = Campaign {
                seed,
                count,
                features,
                options,
            };
            workers::supervise(&campaign, limits, take)?
        };
        terminal.clear();
        match format {
            Format::Json => terminal.json(&Finished {
                schema: verdict::SCHEMA,
                seed: self.seed,
                totals: &totals,
                findings: &findings,
            })?,
            Format::Text => terminal.out(&format!(
                "seed {}: {} findings, {totals}",
                self.seed,
                findings.len()
            ))?,
        }
        if totals.conflicts > 0 {
            statuses.push(Verdict::Conflict.exit_status());
        }
        Ok(status_of(ended, statuses))
    }
}
