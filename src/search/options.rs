//! How to check a pair.

use crate::proof::Vacuity;
use crate::rung::evidence::{Rung, Undef};
use crate::rung::process::MissingProgram;
use crate::rung::{alive2, clang, model::arms::Arms, smt::Encodings};
use crate::runtime::budget::Budget;
use std::{path::PathBuf, sync::Arc, time::Duration};

/// How to check a pair. Start from [`Options::default`], which is what `rungs check` does without flags.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The rungs to run, each as far as it can go. When empty, `smt` and `model` take the quickest way to a verdict.
    pub rungs: Vec<Rung>,
    /// Which arguments may be undef.
    pub undef: Undef,
    /// The time for one pair. Z3 can overrun it; only the command, which checks in other processes, enforces it.
    pub timeout: Duration,
    /// A number of steps to allow in place of the time, so that the result repeats exactly.
    pub budget: Option<u64>,
    /// How many back edges of each loop `smt` follows first. It goes further while time is left.
    pub unroll: u32,
    /// The greatest `vscale` to try, where lanes differ and `vscale_range` leaves it open.
    pub vscale: u32,
    /// How many threads one pair may use.
    pub threads: usize,
    /// Whether the source must also refine the target.
    pub both_ways: bool,
    /// How many different counterexamples to look for.
    pub counterexamples: usize,
    /// The compiler for the `clang` rung, in place of the one on the PATH.
    pub clang: Option<PathBuf>,
    /// The program for the `alive2` rung, in place of the one on the PATH.
    pub alive_tv: Option<PathBuf>,
    /// Whether an argument may be poison.
    pub(crate) poison: bool,
    /// Whether an argument may be any set of values, as one that stands for a value within a function may.
    pub(crate) partly_undef: bool,
    pub(crate) vacuity: Vacuity,
    /// Whether a proof in lockstep is tried before the solver, and not only after it.
    pub(crate) lockstep_first: bool,
    pub(crate) simplify: bool,
    pub(crate) trust_identity: bool,
    pub(crate) windows_from: usize,
    pub(crate) inducts_first: bool,
    pub(crate) deepens: bool,
    pub(crate) stats: bool,
    pub(crate) build_cache: Arc<clang::BuildCache>,
    pub(crate) planted: Planted,
}

/// Faults to put into the rungs, to show that the others catch them.
#[derive(Clone, Debug, Default)]
pub struct Planted {
    pub encodings: Option<Arc<Encodings>>,
    pub arms: Option<Arms>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            rungs: Vec::new(),
            undef: Undef::Whole,
            timeout: Duration::from_secs(10),
            budget: None,
            unroll: 8,
            vscale: 16,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            both_ways: false,
            counterexamples: 1,
            clang: None,
            alive_tv: None,
            poison: true,
            partly_undef: false,
            vacuity: Vacuity::Warns,
            lockstep_first: false,
            simplify: true,
            trust_identity: true,
            windows_from: super::symbolic::LONG,
            inducts_first: false,
            deepens: true,
            stats: false,
            build_cache: Arc::default(),
            planted: Planted::default(),
        }
    }
}

/// The programs of the rungs that were asked for.
pub struct Programs {
    pub clang: Option<PathBuf>,
    pub alive_tv: Option<PathBuf>,
}

impl Options {
    pub(crate) fn names(&self, rung: Rung) -> bool {
        self.rungs.contains(&rung)
    }

    pub(crate) fn new_budget(&self) -> Budget {
        self.budget
            .map_or_else(|| Budget::of_time(self.timeout), Budget::of_steps)
    }

    pub(crate) fn programs(&self) -> Result<Programs, MissingProgram> {
        Ok(Programs {
            clang: self
                .names(Rung::Clang)
                .then(|| clang::locate(self.clang.as_deref()))
                .transpose()?,
            alive_tv: self
                .names(Rung::Alive2)
                .then(|| alive2::locate(self.alive_tv.as_deref()))
                .transpose()?,
        })
    }
}
