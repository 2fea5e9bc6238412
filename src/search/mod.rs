//! The untrusted half of the prover: it decides what to try next, and guesses what a proof needs.
//!
//! The `proof` module checks every guess and records every result, so a bug here can cost time or
//! leave a pair undecided, but cannot make a verdict wrong. Start with `schedule.rs`.

mod fast_math;
#[cfg(test)]
mod float_tests;

#[cfg(test)]
mod instruction_tests;
#[cfg(test)]
mod purity_tests;
mod schedule;
mod shrink;
mod simulation;
#[cfg(test)]
mod simulation_tests;
mod smt_rules;
#[cfg(test)]
pub mod tests;
mod unrolling;
mod witness;

use crate::frontend::input::Case;
use crate::ir::{Pair, Scalar, Type};
use crate::proof::fast_math::Rewriter;
use crate::proof::instantiation::WitnessGuesser;
use crate::proof::simulation::Simulation;
use crate::proof::verdict::{Invariant, Report};
use crate::proof::{
    self, Linked, Options, PlantedFaults, Platforms, Search, Setup, Shares, SimulationFailure,
    SmtSession, Validation,
};
use crate::rung::clang::Compiled;
use crate::rung::evidence::{Environment, Input, Validity};
use crate::runtime::budget::Budget;
use crate::solver::words::Effort;
use std::time::Duration;

/// How long [`precompile`] waits for clang.
const LONGEST_COMPILATION: Duration = Duration::from_secs(20);

/// The signature of [`check`], for a tool whose tests replace it by [`check_with_faults`].
pub type Check<'a> = &'a dyn Fn(&Case, &Options) -> Report;

/// Decides whether the target of a case refines its source.
pub fn check(case: &Case, options: &Options) -> Report {
    check_within(case, options, options.new_budget())
}

/// Like [`check`], but spends `budget` in place of the timeout or step count in `options`.
pub fn check_within(case: &Case, options: &Options, budget: Budget) -> Report {
    proof::check(case, setup(options), budget)
}

/// Like [`check`], but gives a rung wrong semantics. Tests use it to show that the mistake is
/// reported as a conflict between rungs.
pub fn check_with_faults(case: &Case, options: &Options, faults: &PlantedFaults) -> Report {
    let setup = Setup {
        faults,
        ..setup(options)
    };
    proof::check(case, setup, options.new_budget())
}

/// What the `proof` module needs for a check: `options`, this module's search, and no faults.
pub fn setup(options: &Options) -> Setup<'_> {
    static NO_FAULTS: PlantedFaults = PlantedFaults {
        encodings: None,
        semantics: None,
        dropped_obligation: None,
    };
    Setup {
        options,
        search: &Heuristics,
        faults: &NO_FAULTS,
    }
}

/// Compiles the module that `cases` share into the build cache, so that no single check pays for
/// the compilation. Returns false if the `clang` rung was asked for and declines the module.
pub fn precompile(cases: &[Case], options: &Options) -> bool {
    let clang = options.programs().ok().and_then(|programs| programs.clang);
    let (Some(clang), Some(pair)) = (clang, cases.iter().find_map(Case::pair)) else {
        return true;
    };
    let budget = Budget::of_time(LONGEST_COMPILATION);
    Compiled::new(&clang, &options.build_cache, pair, &budget).is_ok()
}

/// For each combination of values of the arguments numbered `parameters`, asks the model whether
/// the target refines the source for all values of the other arguments.
///
/// Returns `None` if the budget is too small, if the pair can run under more than one `vscale` or
/// denormal mode, or if the source has a fact that the model ignores.
pub fn tabulate(
    pair: &Pair,
    parameters: &[usize],
    options: &Options,
    budget: &Budget,
) -> Option<Vec<Validity>> {
    let linked = Linked::of(pair);
    if proof::against_refutation(&linked.pair).is_some()
        || Platforms::of(pair, 2).variants.len() != 1
    {
        return None;
    }
    let first_lanes = Vec::from_iter(pair.source.parameter_lanes().map(|(_, lanes)| lanes.start));
    let lanes = Vec::from_iter(parameters.iter().map(|parameter| first_lanes[*parameter]));
    linked.model(options).tabulate(&lanes, budget)
}

/// Answers each request of the `proof` module by calling the submodule that handles it.
struct Heuristics;

impl Search for Heuristics {
    fn shares(&self) -> &Shares {
        &schedule::PROOF_SHARES
    }

    fn run_rungs(&self, validation: &mut Validation<'_>) {
        schedule::run(validation);
    }

    fn run_smt_rules(&self, session: &mut SmtSession<'_>, budget: &Budget) {
        smt_rules::run(session, budget);
    }

    fn find_simulation(
        &self,
        simulation: &mut Simulation<'_, '_>,
        budget: &Budget,
    ) -> Result<Vec<Invariant>, SimulationFailure> {
        simulation::search(simulation, Effort::Full, budget)
    }

    fn rewrite_fast_math(&self, rewriter: &mut Rewriter<'_>, budget: &Budget) {
        fast_math::rewrite(rewriter, budget);
    }

    fn witness_guesser(&self) -> &dyn WitnessGuesser {
        &witness::Guesser
    }

    fn shrink_input(
        &self,
        input: Input,
        types: &[&Type],
        fixed_lanes: &[usize],
        budget: &Budget,
        try_input: &mut dyn FnMut(&[Scalar]) -> bool,
    ) {
        shrink::shrink_input(input, types, fixed_lanes, budget, try_input);
    }

    fn shrink_environment(
        &self,
        environment: Environment,
        budget: &Budget,
        try_environment: &mut dyn FnMut(&Environment) -> bool,
    ) {
        shrink::shrink_environment(environment, budget, try_environment);
    }
}
