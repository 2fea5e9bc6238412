//! A question about words, as the encoder poses it to a solver.

use super::{Scope, Word};

/// How hard to try, from the cheapest level to the costliest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effort {
    /// Propagation and case splits, without arithmetic.
    Logic,
    /// Propagation, and arithmetic on the nearest facts.
    Quick,
    /// Some case splits, and facts that are further away.
    Cases,
    /// Many case splits, and a brief look at the bits of the operations nearest to the goal.
    Bits,
    /// All that the budget allows.
    Full,
}

/// Asks whether `goal` holds in `scope`, wherever `assumed` does.
#[derive(Clone, Copy)]
pub struct Query<'p> {
    pub scope: Scope,
    pub assumed: Word,
    pub goal: Word,
    pub effort: Effort,
    /// What the goal establishes, for a recorded query.
    pub purpose: &'p str,
}
