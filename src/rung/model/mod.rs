//! The `model` rung: an interpreter that knows poison, undef and undefined behaviour.
//!
//! It runs the source and the target on concrete inputs and compares what they do. That finds
//! counterexamples, proves pairs with few inputs by trying them all, and checks the other rungs.
//! Each module below uses only those above it.
//!
//! | Module | Job |
//! |---|---|
//! | `value` | Run-time values, which are sets |
//! | `scalar` | What each operation on integers and floats does |
//! | `random` | Scalar values that are worth trying |
//! | `memory` | Objects, pointers, bytes and the environment. It defines those terms |
//! | `run`, `trace` | The result of a run, and its steps |
//! | `explain` | Puts a traced run into words |
//! | `columns` | The fast path, which runs a simple function on many inputs at once |
//! | `interpreter` | Runs one function on one input. It has a module for each attribute |
//! | `judge` | Decides refinement on one input |
//! | `iterations` | Chooses the iterations of a traced run to show |
//! | `model_result` | Adds up judgements, and reports them |
//! | `inputs` | Chooses inputs: by sampling, enumeration or directed search |
//! | `replay` | Turns a candidate into a counterexample |
//! | `assembly` | Shows a run of machine code as its instructions |
//! | `compiled` | Says what compiled code must do, for the `clang` rung |

mod assembly;
mod columns;
mod compiled;
mod explain;
mod inputs;
mod interpreter;
mod iterations;
mod judge;
mod memory;
mod model_result;
mod random;
mod replay;
mod run;
pub mod scalar;
mod trace;
mod value;

pub use assembly::show_assembly;
pub use compiled::{Obligation, ScriptedRun};
pub use inputs::plain_inputs;
pub use judge::Judgement;
pub use replay::{Replay, ReplayShares};

pub use model_result::ModelResult;

use super::evidence::Undef;
use crate::ir::{Objects, Pair};
use scalar::ScalarSemantics;

/// A pair and the domain of its inputs. Its methods are in `inputs`, `judge`, `replay` and
/// `compiled`.
pub struct Model<'p> {
    pub pair: &'p Pair,
    /// The numbering of objects, if the pair has memory or calls.
    pub objects: Option<&'p Objects>,
    pub undef: Undef,
    /// Whether an argument may be poison.
    pub poison: bool,
    /// Replaces [`scalar::apply`], so that a test can show that a fault in it is caught.
    pub planted: Option<ScalarSemantics>,
}

#[cfg(test)]
mod tests;
