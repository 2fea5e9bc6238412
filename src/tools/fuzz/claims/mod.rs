//! `rungs fuzz --claims`: fuzzing for false passes. Each case is a generated module whose new
//! version makes one claim that is false by construction, or is the *correct variant* of such a
//! module, in which the claim is true.
//!
//! Rungs that make the same assumption can agree and all be wrong, which differential fuzzing
//! cannot find. Here the generator knows the answer.

mod access;
mod builder;
mod frame;
mod plant;
mod routes;
#[cfg(test)]
mod tests;
mod text;
mod totals;

pub use plant::{KINDS, Kind};
pub use totals::Totals;

use crate::proof::Options;
use crate::proof::verdict::{self, Report, Verdict};
use crate::runtime::workers::{Loss, Work};
use builder::{Builder, Program};
use fastrand::Rng;
use routes::Route;
use serde::{Deserialize, Serialize};
use std::hash::BuildHasher;
use std::io;
use std::path::{Path, PathBuf};

/// How many cases go to a worker at a time.
const BATCH: u64 = 64;
/// One case in this many is a correct variant.
const CORRECT_EVERY: u64 = 4;

/// The work of `rungs fuzz --claims`.
pub struct Campaign {
    pub seed: u64,
    pub count: u64,
    /// The kinds of claim to plant. There must be at least one.
    pub kinds: Vec<&'static Kind>,
    pub options: Options,
    /// Where the files of a case are while it runs.
    pub scratch: PathBuf,
}

/// One generated case.
pub struct Planted {
    pub kind: &'static Kind,
    pub route: Route,
    /// Whether it is the correct variant.
    pub holds: bool,
    program: Program,
}

/// The result of a command on a case, as its exit status would report it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Passed,
    Refuted,
    Undecided,
    /// Undecided, since rungs does not model something in it.
    Unsupported,
    Conflict(String),
    /// An error or a crash.
    Error(String),
}

#[derive(Serialize, Deserialize)]
pub struct Tried {
    pub number: u64,
    pub outcome: Outcome,
}

impl Outcome {
    /// The outcome of the report that decides the exit status.
    fn of(reports: &[Report]) -> Outcome {
        let weight = |report: &&Report| {
            (
                verdict::precedence(report.verdict.exit_status()),
                report.verdict == Verdict::Unsupported,
            )
        };
        let Some(worst) = reports.iter().max_by_key(weight) else {
            return Outcome::Error("there was no function to check".into());
        };
        let reason = worst.reason.clone().unwrap_or_default();
        match worst.verdict {
            Verdict::Proved => Outcome::Passed,
            Verdict::Refuted => Outcome::Refuted,
            Verdict::Unknown | Verdict::Bounded | Verdict::Missing => Outcome::Undecided,
            Verdict::Unsupported => Outcome::Unsupported,
            Verdict::Conflict => Outcome::Conflict(reason),
            Verdict::Error => Outcome::Error(reason),
        }
    }
}

impl Planted {
    /// What is wrong with this outcome, if anything is.
    pub fn failure(&self, outcome: &Outcome) -> Option<String> {
        match outcome {
            Outcome::Passed if !self.holds => Some("a false claim passes".into()),
            Outcome::Refuted if self.holds => Some("a true claim is refuted".into()),
            Outcome::Conflict(reason) => Some(format!("conflict: {reason}")),
            Outcome::Error(reason) => Some(format!("error: {reason}")),
            _ => None,
        }
    }

    /// Writes the files into a folder, with a note of what went wrong and of the command that shows
    /// it.
    pub fn pin(&self, folder: &Path, failure: &str) -> io::Result<()> {
        self.route.write(&self.program, folder)?;
        std::fs::write(
            folder.join("failure.txt"),
            format!("{failure}\n{}\n", self.route.command(&self.program)),
        )
    }
}

impl Campaign {
    /// Generates a case. The kinds take turns, so that even a short run has them all. The seed
    /// changes only the programs.
    pub fn case(&self, number: u64) -> Planted {
        let round = number / self.kinds.len() as u64;
        let index = number % self.kinds.len() as u64;
        let kind = self.kinds[index as usize];
        let turn = round + index;
        let mut rng = Rng::with_seed(rustc_hash::FxBuildHasher.hash_one((self.seed, number)));
        let holds = turn % CORRECT_EVERY == CORRECT_EVERY - 1;
        // Correct variants are counted separately. Otherwise, for a kind with two routes, they
        // would all take the same route.
        let route_turn = if holds { turn / CORRECT_EVERY } else { turn };
        let route = kind.routes[route_turn as usize % kind.routes.len()];
        let mut builder = Builder::new(rng.fork(), holds);
        let mut header = (kind.plant)(&mut builder);
        frame::surround(&mut builder, &mut header);
        Planted {
            kind,
            route,
            holds,
            program: builder.finish(header),
        }
    }

    fn outcome(&self, case: &Planted) -> io::Result<Outcome> {
        let folder = tempfile::tempdir_in(&self.scratch)?;
        case.route.write(&case.program, folder.path())?;
        let options = Options {
            threads: 1,
            ..self.options.clone()
        };
        Ok(Outcome::of(&case.route.run(
            &case.program,
            folder.path(),
            &options,
        )))
    }
}

impl Work for Campaign {
    type Opened = Vec<u64>;
    type Heading = u64;
    type Done = Tried;

    fn units(&self) -> usize {
        self.count.div_ceil(BATCH) as usize
    }

    fn open(&self, unit: usize) -> (Vec<u64>, Vec<u64>) {
        let numbers: Vec<u64> = (unit as u64 * BATCH..self.count)
            .take(BATCH as usize)
            .collect();
        (numbers.clone(), numbers)
    }

    fn run(&self, numbers: &Vec<u64>, job: usize, _threads: usize) -> Tried {
        let number = numbers[job];
        let outcome = self
            .outcome(&self.case(number))
            .unwrap_or_else(|error| Outcome::Error(error.to_string()));
        Tried { number, outcome }
    }

    fn lost(&self, unit: usize, number: Option<&u64>, loss: Loss, _millis: u64) -> Tried {
        let outcome = match loss {
            // The commands also report running out of time or memory as undecided.
            Loss::Time | Loss::Memory if number.is_some() => Outcome::Undecided,
            _ => Outcome::Error(format!("its worker was lost: {loss}")),
        };
        Tried {
            number: number.copied().unwrap_or(unit as u64 * BATCH),
            outcome,
        }
    }
}
