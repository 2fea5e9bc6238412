//! The settings of a check.

use crate::rung::evidence::{Rung, Undef};
use crate::rung::process::MissingProgram;
use crate::rung::smt::simulation::Obligation;
use crate::rung::{alive2, clang, model::scalar::ScalarSemantics, smt::Encodings};
use crate::runtime::budget::Budget;
use std::{path::PathBuf, sync::Arc, time::Duration};

/// How to check a pair. Start from [`Options::default`], which is what `rungs check` does without
/// flags.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The rungs to run, each as far as it can go. When empty, `smt` and `model` run only until one
    /// of them has a verdict.
    pub rungs: Vec<Rung>,
    /// Which arguments may be undef.
    pub undef: Undef,
    /// The time for one pair. Z3 can overrun it. Only the `rungs` command enforces it, by running
    /// checks in worker processes.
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
    pub(crate) vacuity: Vacuity,
    /// When false, terms are not simplified and Z3 answers every query.
    pub(crate) simplify: bool,
    /// Whether two identical functions are proved without encoding them.
    pub(crate) trust_identity: bool,
    /// Whether the simulation rule is tried first even on a short pair without memory.
    pub(crate) simulates_first: bool,
    /// Whether loops are unrolled past `unroll` while time is left.
    pub(crate) deepens: bool,
    /// Whether the report keeps the timings that `--stats` shows.
    pub(crate) stats: bool,
    pub(crate) build_cache: Arc<clang::BuildCache>,
}

/// What becomes of a proof whose source may be undefined on every input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vacuity {
    /// It passes with a warning, which tells the author of the pair what they wrote.
    Warns,
    /// It does not pass. A function of a real build is meant to run, so a source that is always
    /// undefined was itself miscompiled.
    Fails,
}

/// Wrong semantics for a rung, with which tests show that the other rungs catch the mistake.
#[derive(Clone, Debug, Default)]
pub struct PlantedFaults {
    /// Replaces the built-in encodings of the `smt` rung.
    pub encodings: Option<Arc<Encodings>>,
    /// Replaces the function with which the model computes each operation.
    pub semantics: Option<ScalarSemantics>,
    /// An obligation that the simulation rule takes for granted.
    pub dropped_obligation: Option<Obligation>,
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

            vacuity: Vacuity::Warns,

            simplify: true,
            trust_identity: true,

            simulates_first: false,
            deepens: true,
            stats: false,
            build_cache: Arc::default(),
        }
    }
}

/// The external programs of the rungs that were asked for.
pub struct Programs {
    pub clang: Option<PathBuf>,
    pub alive_tv: Option<PathBuf>,
}

impl Options {
    /// From this many instructions on, a pass is likely to leave most of a function unchanged.
    pub(crate) const LONG_FUNCTION: usize = 64;

    /// Whether `rung` was asked for by name.
    pub(crate) fn names(&self, rung: Rung) -> bool {
        self.rungs.contains(&rung)
    }

    pub(crate) fn new_budget(&self) -> Budget {
        self.budget
            .map_or_else(|| Budget::of_time(self.timeout), Budget::of_steps)
    }

    pub(crate) fn programs(&self) -> Result<Programs, MissingProgram> {
        let mut programs = Programs {
            clang: None,
            alive_tv: None,
        };
        if self.names(Rung::Clang) {
            programs.clang = Some(clang::locate(self.clang.as_deref())?);
        }
        if self.names(Rung::Alive2) {
            programs.alive_tv = Some(alive2::locate(self.alive_tv.as_deref())?);
        }
        Ok(programs)
    }
}
