//! The `smt` rung: encodes what a pair of functions does as terms, and builds the conditions under
//! which the target fails to refine the source. It decides none of them.
//!
//! Start at `function`, which encodes one function, and `violations`, which compares two.
//! `conditions` turns the violations into goals for the solver.
//!
//! The encoder has four parts. Each has a struct for its state, and uses only the parts above it:
//!
//! | Part | State | Job |
//! |---|---|---|
//! | `values` | `Values` | Scalars, floats, vectors, undef and other choices |
//! | `memory` | `MemoryState` | Objects, pointers, loads, stores and escapes |
//! | `calls` | `CallState` | Events, read-only calls, and the function's exits |
//! | `control` | `ControlFlow` | Basic blocks, and unrolling |
//!
//! `attributes` lies between `memory` and `calls`, and has one module for each LLVM attribute or
//! family. Scalar semantics are data, in `encodings/*.lisp`. The small facts that the encoder needs
//! proved as it goes are put to an `oracle`.
//!
//! `simulation` is a second encoder, for the rule of that name. It shares only the scalar semantics.

mod approximation;
mod attributes;
mod bitvector;
mod calls;
pub mod conditions;
mod control;
mod failure;
mod function;
mod inputs;
mod memory;
pub mod oracle;
pub mod simulation;

mod values;
pub mod violations;

pub use approximation::ApproximationGuard;
pub use calls::{Effects, SymbolicEnvironment};
pub use failure::Failure;
pub use function::{EncodedFunction, EncodingOptions};
pub use inputs::{InputLane, Inputs};
pub use memory::{AbstractionLevel, MemoryOptions};

#[cfg(test)]
pub use values::encodings;
pub use values::encodings::Encodings;
pub use values::{Aim, Choice, Float, Lane, Origin, as_nan_choice};
