//! The interface to an SMT solver.
//!
//! To use another solver, implement [`Backend`] in a file beside this one and name it in
//! [`BACKEND`]. It then replaces Z3: a build has one solver, and nothing selects one at run time.
//! The steps of `--stats` take their names from [`Backend::name`].
//!
//! A new solver also touches:
//!
//! - `Cargo.toml`, for its crate and the `vendored` feature;
//! - `build.rs`, which finds and links the library;
//! - `scripts/setup`, which installs the library, `scripts/package`, which ships it, and
//!   `scripts/release`, which checks the archive for it;
//! - `CONFINED` in `tests/suite/gates/imports.rs`, which lets only one file name the crate;
//! - the help of `--no-simplify`, and the tests and docs that quote the name "Z3".

mod z3;

use super::Answer;
use super::terms::Term;
use crate::runtime::budget::Budget;
use std::sync::atomic::{AtomicBool, Ordering};

/// The solver that runs every query.
pub static BACKEND: &dyn Backend = &self::z3::Z3;

/// An SMT solver that reads SMT-LIB.
///
/// Its `Unsat` is trusted, and becomes a proof. A solver that does not support the theory of a
/// query must answer `Unknown`. A `Sat` answer gives the values of [`Query::variables`].
pub trait Backend: Sync {
    /// The solver's name, as users know it.
    fn name(&self) -> &'static str;

    /// The version of the solver that is linked, without its name.
    fn version(&self) -> &'static str;

    /// Decides a query within `budget`.
    ///
    /// If the budget counts steps, the solver must charge its work to the budget, and its answer
    /// must depend neither on the clock nor on earlier queries.
    fn solve(&self, query: &Query, budget: &Budget) -> Answer;

    /// Like [`Self::solve`], but gives up soon after another thread sets `cancelled`. It is never
    /// called with a budget that counts steps.
    fn solve_until_cancelled(
        &self,
        query: &Query,
        budget: &Budget,
        cancelled: &AtomicBool,
    ) -> Answer;
}

/// The theories that a script uses, and the approach that is likely to suit it. A back end that has
/// only one approach for a theory may use it for several strategies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    /// Bit-vectors: simplify, bit-blast, and run a SAT solver.
    BitBlast,
    /// Bit-vectors and floats: lower the floats to bit-vectors, and then bit-blast.
    Floats,
    /// Bit-vectors and uninterpreted functions: congruence closure, with lazy bit-blasting.
    Functions,
    /// Bit-vectors and uninterpreted functions: Ackermann's reduction, and then bit-blast.
    Ackermann,
    /// Any of those theories, under quantifiers.
    Quantifiers,
    /// Nonlinear integer arithmetic: the simplex method, with lemmas for products.
    Simplex,
    /// Nonlinear integer arithmetic: algebraic decomposition, which is best where products cancel.
    Algebraic,
}

impl Strategy {
    /// Whether the script declares multi-bit variables as `Int` rather than as bit-vectors.
    pub fn is_over_integers(self) -> bool {
        matches!(self, Strategy::Simplex | Strategy::Algebraic)
    }
}

#[derive(Clone, Debug)]
pub struct Query {
    pub strategy: Strategy,
    /// SMT-LIB declarations and assertions, without `set-logic` or `check-sat`.
    pub script: String,
    /// The variables whose values a `Sat` answer must give.
    pub variables: Vec<Variable>,
}

/// A variable of a script. It is a `Bool` if its width is 1. In a script over integers, its bits
/// are its value modulo `2^width`.
#[derive(Clone, Debug)]
pub struct Variable {
    pub term: Term,
    pub symbol: String,
    pub width: u32,
}

/// Solves the queries in parallel, one thread each. Returns the first answer that `is_final`
/// accepts, with the index of its query, and cancels the remaining queries.
pub fn race(
    queries: &[Query],
    budget: &Budget,
    is_final: impl Fn(&Answer) -> bool,
) -> Option<(usize, Answer)> {
    let (sender, answers) = std::sync::mpsc::channel();
    let cancelled = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        for (index, query) in queries.iter().enumerate() {
            let sender = sender.clone();
            scope.spawn(move || {
                let answer = BACKEND.solve_until_cancelled(query, budget, cancelled);
                _ = sender.send((index, answer));
            });
        }
        drop(sender);
        let winner = answers.iter().find(|(_, answer)| is_final(answer));
        cancelled.store(true, Ordering::Relaxed);
        winner
    })
}
