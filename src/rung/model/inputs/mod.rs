//! Chooses the inputs and the environments that a pair is judged on.
//!
//! | Module | Inputs |
//! |---|---|
//! | `sample` | Boundary and random values |
//! | `enumerate` | Every input of a small domain, which can prove a pair |
//! | `table` | The same, with a separate result for each value of some arguments |
//! | `guided` | Mutations of earlier inputs, to reach code that random ones do not |
//! | `given` | Those that the caller has chosen |
//! | `loops` | Trip counts and overlapping arrays that reach each loop of the target |
//! | `undef` | Environments with undef in memory or in a callee's result |
//!
//! `runner` is what `enumerate` and `table` share, and `trial` what `guided` and `loops` do. An
//! input is *plain* if none of its lanes is poison or undef.

mod enumerate;
mod given;
mod guided;
mod loops;
mod runner;
mod sample;
mod table;
mod trial;
mod undef;

pub use sample::plain_inputs;

use super::Model;
use crate::ir::Scalar;
use crate::rung::evidence::Undef;

impl Model<'_> {
    /// For each lane of the input, what it may be besides a plain value.
    fn special_values(&self) -> Vec<&'static [Scalar]> {
        static SPECIALS: [Scalar; 2] = [Scalar::Poison, Scalar::Undef];
        let start = if self.poison { 0 } else { 1 };
        let end = if self.undef == Undef::Whole { 2 } else { 1 };
        let mut specials = Vec::new();
        for (parameter, lanes) in self.pair.source.parameter_lanes() {
            let allowed = if parameter.attributes.noundef {
                &[]
            } else {
                &SPECIALS[start..end]
            };
            specials.extend(std::iter::repeat_n(allowed, lanes.len()));
        }
        specials
    }
}
