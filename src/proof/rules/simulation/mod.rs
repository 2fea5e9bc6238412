//! The simulation rule: proves a pair of any size, for any number of iterations.
//!
//! The two functions are walked together, as a product graph. A node of it is a pair of loop heads
//! with an invariant, and everything between two nodes is an edge. The search says which block runs
//! next and proposes the invariants. [`Walk`] sees to it that every run of the target is covered, and
//! `rung/smt/simulation` poses the small verification conditions that each instruction needs.

mod order;
mod signature;
mod walk;

pub use order::{Layout, Position};
pub use walk::{Snapshot, SteppedLoop, Walk};

use crate::ir::{Loops, Objects, Pair};
use crate::proof::smt::{
    ProofMethod, SimulationFailure, SmtAnswer, SmtChecker, SmtProof, SmtSession,
};
use crate::proof::verdict::Invariant;
use crate::rung::evidence::Undef;
use crate::rung::smt::simulation::{Hints, Prover, Settings, Simulator, Stop};
use crate::runtime::budget::Budget;
use crate::solver::decide::Solver;
use crate::solver::words::{Effort, Facts, Query, Words};
use std::time::Instant;

impl Prover for Solver<'_> {
    fn proves(
        &mut self,
        words: &mut Words,
        facts: &mut Facts,
        query: Query<'_>,
        budget: &Budget,
    ) -> bool {
        Solver::proves(self, words, facts, query, budget)
    }
}

/// Evidence that a walk has covered every run of the target.
struct Completed {
    /// The proof needs values from memory not to be undef.
    may_spread_undef: bool,
}

/// What the search may do while it looks for a simulation.
pub struct Simulation<'r, 'a> {
    smt: SmtChecker<'a>,
    solver: &'r mut Solver<'a>,
    objects: &'r Objects,
    pub layouts: &'r [Layout; 2],
    completed: Option<Completed>,
}

impl SmtSession<'_> {
    /// Lets `search` attempt walks, and returns whether one was completed. The result of `search`
    /// only supplies text for the report: the invariants, or why there is no proof.
    pub fn prove_by_simulation(
        &mut self,
        search: impl FnOnce(&mut Simulation<'_, '_>) -> Result<Vec<Invariant>, SimulationFailure>,
    ) -> bool {
        let _span = tracing::debug_span!("simulation").entered();
        let start = Instant::now();
        let result = self.run_simulation(search);
        self.solver.stats.record("simulation", start);
        match result {
            Ok(proof) => self.answer = SmtAnswer::Proved(proof),
            Err(failure) => {
                tracing::debug!(%failure, "gave up");
                self.simulation_failure = Some(failure);
            }
        }
        matches!(self.answer, SmtAnswer::Proved(_))
    }

    fn run_simulation(
        &mut self,
        search: impl FnOnce(&mut Simulation<'_, '_>) -> Result<Vec<Invariant>, SimulationFailure>,
    ) -> Result<SmtProof, SimulationFailure> {
        let pair = self.smt.pair;
        let [Some(source), Some(target)] = pair.functions().map(Loops::of) else {
            return Err(SimulationFailure::Unsupported("irreducible control flow"));
        };
        let mut simulation = Simulation {
            smt: self.smt,
            solver: &mut self.solver,
            objects: &Objects::for_simulation(pair),
            layouts: &[
                Layout::new(&pair.source, source),
                Layout::new(&pair.target, target),
            ],
            completed: None,
        };
        let invariants = search(&mut simulation)?;
        let Completed { may_spread_undef } =
            simulation.completed.ok_or(SimulationFailure::NoInvariant)?;
        Ok(SmtProof {
            method: ProofMethod::Simulation,
            invariants,
            may_spread_undef,
        })
    }
}

impl<'a> Simulation<'_, 'a> {
    pub fn pair(&self) -> &'a Pair {
        self.smt.pair
    }

    /// Starts a walk at the entries of both functions, and lets `guide` lead it. The pair is proved if
    /// no run of the target is left when that returns.
    pub fn attempt(
        &mut self,
        hints: Hints,
        effort: Effort,
        budget: &Budget,
        guide: impl FnOnce(&mut Walk<'_>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let options = self.smt.options;
        let settings = Settings {
            effort,
            allows_poison_arguments: options.poison,
            allows_undef_arguments: options.undef == Undef::Whole,
            hints,
            dropped: self.smt.dropped_obligation,
        };
        // Only the queries of a complete walk are worth keeping.
        self.solver.recorded.iter_mut().for_each(Vec::clear);
        let simulator = Simulator::new(
            self.smt.pair,
            self.objects,
            self.smt.encodings,
            self.solver,
            settings,
            budget.clone(),
        )?;
        signature::check(&simulator)?;
        let mut walk = Walk::new(simulator, self.layouts)?;
        guide(&mut walk)?;
        self.completed = Some(walk.finish()?);
        Ok(())
    }
}
