//! The rungs: independent methods of finding out whether a target refines its source.
//!
//! [`clang`] compiles and runs both functions, [`model`] interprets them, [`smt`] encodes them for
//! a solver, and [`alive2`] asks an installed `alive-tv`. No rung imports another, because they
//! check each other only as long as they share no bugs. They share the types of [`evidence`].

pub mod alive2;
pub mod clang;
pub mod evidence;
pub mod model;
pub mod process;
pub mod smt;
