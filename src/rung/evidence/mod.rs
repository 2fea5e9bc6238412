//! The types in which the rungs are given work and report what they find.
//!
//! The rungs exchange inputs and runs as this plain data, and share no code that executes a
//! function. So one rung can check what another has found.
//!
//! - `rungs`: the rungs themselves, and the [`Outcome`] that each reports for a pair.
//! - `environment`: the memory and the callees that both functions of a pair run against. It
//!   defines the terms *environment*, *question* and *event*.
//! - `counterexample`: a [`Candidate`] that a rung proposes, and the [`Counterexample`] that it
//!   becomes once the model has replayed it.
//! - [`scene`]: the memory and the calls of a counterexample, as they are reported in JSON.
//! - [`script`]: a run of the model, written down for compiled code to repeat.

mod counterexample;
mod environment;
mod rungs;
pub mod scene;
pub mod script;

pub use counterexample::{
    Behaviour, Candidate, Counterexample, Executed, Hints, Input, Kind, LiftedRun, Step,
};
pub use environment::{COUNT_BITS, CalleePart, Environment, Question, Topic};
pub use rungs::{Outcome, Rung, RungReport};

/// Implements `Display` for enums without fields, with the names that their variants have in JSON.
macro_rules! display_as_in_json {
    ($($kind:ty),*) => {$(
        impl std::fmt::Display for $kind {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let json = serde_json::to_value(self).map_err(|_| std::fmt::Error)?;
                out.pad(json.as_str().unwrap_or_default())
            }
        }
    )*};
}
pub(crate) use display_as_in_json;

display_as_in_json!(Kind, Outcome, Rung);

/// Whether the target refines the source once some of the arguments are fixed. The validity of a
/// set of inputs is the maximum over its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Validity {
    /// It does, but the source always returns poison or has undefined behaviour.
    Vacuous,
    Valid,
    Invalid,
}

/// Which arguments a check takes to be possibly undef.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Undef {
    /// An argument without `noundef` is a value, poison, or wholly undef.
    #[default]
    Whole,
    /// An argument without `noundef` is a value or poison.
    None,
}
