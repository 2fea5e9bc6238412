//! Answers the encoder's questions about small equalities with the solver's cheap methods.

use crate::rung::smt::oracle::Oracle;
use crate::runtime::budget::Budget;
use crate::solver::decide::are_plainly_equal;

use crate::solver::terms::{Term, Terms};

/// The [`Oracle`] that all proofs use. It is trusted, because the encoder replaces a term of the
/// source by one of the target when this says that they are equal.
pub struct SolverOracle;

impl Oracle for SolverOracle {
    fn are_equal(
        &self,
        terms: &mut Terms,
        pair: [Term; 2],
        assumed: Term,
        budget: &Budget,
    ) -> bool {
        are_plainly_equal(terms, pair, assumed, budget)
    }
}
