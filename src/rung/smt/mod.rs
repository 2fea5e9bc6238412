//! The `smt` rung: what a pair means as terms, under the definitions in `encodings/`.

pub mod encode;
pub mod violations;

pub use encode::{Encodings, Failure};
