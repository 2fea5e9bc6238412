//! The small proofs that the encoder asks for while it encodes.
//!
//! The encoder builds verification conditions and decides none. But a condition is far easier to
//! decide if the source and the target use the same term for the same value, so the encoder asks an
//! [`Oracle`] whether two terms are equal, and if so uses one for both. In a proof by induction it
//! also asks whether a condition is impossible on a path, namely that a branch condition of the
//! source differs from one of the target.

use crate::runtime::budget::Budget;
use crate::solver::facts::Context;
use crate::solver::terms::{Term, Terms};

/// Proves small facts about terms for the encoder.
///
/// An answer of `true` is trusted: the encoder substitutes one term for another on the strength of
/// it. An answer of `false` means only that no proof was found within `budget`, and is always safe.
pub trait Oracle {
    /// Whether the two terms are equal wherever the condition `assumed` holds.
    fn are_equal(&self, terms: &mut Terms, pair: [Term; 2], assumed: Term, budget: &Budget)
    -> bool;

    /// Whether the facts in `context` imply that the two terms are equal wherever all the
    /// conditions in `path` hold.
    fn are_equal_given(
        &self,
        terms: &mut Terms,
        context: &mut Context,
        pair: [Term; 2],
        path: &[Term],
        budget: &Budget,
    ) -> bool;

    /// Whether the facts in `context` imply that `condition` is false wherever all the conditions
    /// in `path` hold.
    fn is_impossible(
        &self,
        terms: &mut Terms,
        context: &mut Context,
        path: &[Term],
        condition: Term,
        budget: &Budget,
    ) -> bool;
}
