//! Guesses witnesses for the source's nondeterministic choices, such as a `freeze` or a read of
//! undef.
//!
//! A *witness* has one term for each such choice. If the source, choosing those terms, can always
//! do what the target does, the pair is proved. `proof/smt/instantiation.rs` checks each guess.

mod copies;
mod inversion;
mod local_search;

use crate::proof::instantiation::{QuantifiedGoal, Witness, WitnessGuesser, WitnessRequest};
use crate::runtime::budget::Budget;
use crate::solver::terms::Terms;

pub struct Guesser;

impl WitnessGuesser for Guesser {
    fn first_witness(&self, terms: &mut Terms, goal: &QuantifiedGoal<'_>) -> Witness {
        copies::copy_target_choices(terms, goal)
    }

    fn next_witness(
        &self,
        terms: &mut Terms,
        request: &WitnessRequest<'_>,
        budget: &Budget,
    ) -> Option<Witness> {
        local_search::improve(terms, request, budget)
    }
}
