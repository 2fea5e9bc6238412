//! Re-exports what the rest of the crate uses of the encoder.

pub use super::approximation::ApproximationGuard;
pub use super::calls::{Effects, Outside};
pub use super::control::induction::{
    Claim, Gathered, Obligation, Passage, Stage, Subject, Visit, is_pure, plan,
};
pub use super::failure::Failure;
pub use super::function::{EncodedFunction, Inducting, Setting};
pub use super::inputs::{InputLane, Inputs};
pub use super::memory::{AbstractionLevel, Scope};
pub use super::unknowns::Unknowns;
#[cfg(test)]
pub use super::values::encodings::{self, Encodings};
pub use super::values::{Aim, Choice, Float, Lane, Origin, as_nan_choice};
