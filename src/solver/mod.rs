//! Bit-vector terms, and procedures that decide whether one is satisfiable. It knows nothing of
//! LLVM IR.
//!
//! A *goal* is a one-bit term. Callers build goals that hold exactly when something is wrong, so
//! [`Answer::Unsat`] is a proof.
//!
//! - [`terms`] builds, simplifies and evaluates terms.
//! - [`words`] is a second language, in a normal form, with facts about it. It decides nothing.
//! - `smtlib` prints a goal as an SMT-LIB script.
//! - [`backend`] runs a script in an SMT solver.
//! - [`decide`] answers a goal with the cheapest method that suffices.

mod answer;
pub mod backend;
pub mod decide;

mod prefix;
mod smtlib;
pub mod terms;
pub mod words;

pub use answer::{Answer, Reason};
pub use prefix::{Prefix, Quantifier};
