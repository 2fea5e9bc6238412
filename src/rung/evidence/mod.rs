//! What the rungs are asked, and what they answer. They exchange inputs and runs in these types, and share no code that runs them.

mod counterexample;
mod environment;
pub mod picture;
mod rungs;
pub mod script;

pub use counterexample::{
    Behaviour, Candidate, Counterexample, Executed, Hints, Input, Kind, Step,
};
pub use environment::{COUNT_BITS, Environment, Part, Question, Topic};
pub use rungs::{Outcome, Rung, RungReport};

/// Gives an enum the lower-case names that it has in JSON, for text too.
macro_rules! display_as_in_json {
    ($($kind:ty),*) => {$(
        impl std::fmt::Display for $kind {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.pad(serde_json::to_value(self).map_err(|_| std::fmt::Error)?.as_str().unwrap_or_default())
            }
        }
    )*};
}
pub(crate) use display_as_in_json;

display_as_in_json!(Kind, Outcome, Rung);

/// How a pair stands once some of its arguments are fixed. A later one outweighs an earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Validity {
    /// The source is always poison or undefined, and the target refines it.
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
