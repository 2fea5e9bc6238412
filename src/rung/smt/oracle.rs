//! The small proofs that the encoder asks for while it encodes.
//!
//! The encoder builds verification conditions and decides none. But a condition is far easier to
//! decide if the source and the target use the same term for the same value, so the encoder asks an
//! [`Oracle`] whether two terms are equal, and if so uses one for both.

use crate::runtime::budget::Budget;

use crate::solver::terms::{Term, Terms};

/// Proves small facts about terms for the encoder.
///
/// An answer of `true` is trusted: the encoder substitutes one term for another on the strength of
/// it. An answer of `false` means only that no proof was found within `budget`, and is always safe.
pub trait Oracle {
    /// Whether the two terms are equal wherever the condition `assumed` holds.
    fn are_equal(&self, terms: &mut Terms, pair: [Term; 2], assumed: Term, budget: &Budget)
    -> bool;
}
