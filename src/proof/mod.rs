//! Everything that must be trusted for a verdict, on top of the rungs and the solver.
//!
//! [`check`] decides a case. It asks an untrusted [`Search`] what to try next and for guesses, and
//! checks whatever it is given, so that a bug in the search can cost time but cannot cause a pass.
//!
//! - `rules/` has a file or a folder for each proof rule. Its `mod.rs` says how to add one.
//! - `smt/` decides the verification conditions that `rung/smt/conditions/` builds.
//! - `validation/` runs the rungs on one pair, and reconciles their answers.
//! - [`record_queries`] picks the queries for `--emit-smt`, and says whether they make up a proof.
//! - [`conclude`] turns a [`Proof`] into the verdict `proved`. Nothing else gives that verdict.

mod assumptions;
mod check;
mod conclude;
mod linked;
mod obstacles;
mod options;
pub mod oracle;
mod recording;
mod rules;
mod shares;
mod smt;
mod validation;
pub mod verdict;

pub use check::{check, check_identity, unchecked};
pub use conclude::conclude;
pub use linked::Linked;
pub use obstacles::against_refutation;
pub use options::{Options, PlantedFaults, Vacuity};
pub use recording::{PairQuery, record_queries};
pub use rules::split::Platforms;
pub use rules::{by_chain, by_empty_chain, by_reference};
pub use rules::{fast_math, simulation};
pub use shares::Shares;
pub use smt::{SimulationFailure, SmtAnswer, SmtSession, instantiation};
pub use validation::Validation;

use crate::ir::{Pair, Scalar, Type};
use crate::rung::evidence::{Environment, Input};
use crate::runtime::budget::Budget;

use instantiation::WitnessGuesser;
use simulation::Simulation;
use std::collections::BTreeSet;
use verdict::{Assumption, Derivation, Invariant, Rule};

/// The untrusted half of the prover. No method returns evidence: each one either calls back into
/// this module, which records the result itself, or returns a guess that this module checks.
pub trait Search {
    /// The fractions of a budget that the steps in this module may use.
    fn shares(&self) -> &Shares;

    /// Runs the `model` and `smt` rungs on a pair, in any order.
    fn run_rungs(&self, validation: &mut Validation<'_>);

    /// Tries the proof rules of the `smt` rung on a pair, in any order.
    fn run_smt_rules(&self, session: &mut SmtSession<'_>, budget: &Budget);

    /// Leads walks of the simulation rule, which checks them. The result is only text for a report:
    /// the invariants, or why there is no proof.
    fn find_simulation(
        &self,
        simulation: &mut Simulation<'_, '_>,
        budget: &Budget,
    ) -> Result<Vec<Invariant>, SimulationFailure>;

    /// Proposes rewrites of the source to the fast-math rule, which checks them.
    fn rewrite_fast_math(&self, rewriter: &mut fast_math::Rewriter<'_>, budget: &Budget);

    fn witness_guesser(&self) -> &dyn WitnessGuesser;

    /// Offers `try_input` ever simpler variants of a failing input, leaving `fixed_lanes` alone.
    /// `try_input` returns whether the variant fails too, and the caller keeps the last that does.
    fn shrink_input(
        &self,
        input: Input,
        types: &[&Type],
        fixed_lanes: &[usize],
        budget: &Budget,
        try_input: &mut dyn FnMut(&[Scalar]) -> bool,
    );

    /// The same for the initial memory and the callee behaviour of a counterexample.
    fn shrink_environment(
        &self,
        environment: Environment,
        budget: &Budget,
        try_environment: &mut dyn FnMut(&Environment) -> bool,
    );
}

/// What stays the same throughout the check of a case.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub options: &'a Options,
    pub search: &'a dyn Search,
    pub faults: &'a PlantedFaults,
}

/// Evidence that a target refines a source. Only the code in `rules/` can build one.
pub struct Proof {
    rule: Rule,
    /// The two functions as the rule saw them. `None` for a rule that only joins its premises.
    pair: Option<Pair>,
    premises: Vec<Derivation>,
    assumptions: BTreeSet<Assumption>,
    /// The premises show that the source is undefined on every input.
    is_vacuous: bool,
    _seal: rules::Seal,
}
