//! The sources of evidence. None imports another: they are worth having only while they are independent.

pub mod alive2;
pub mod clang;
pub mod evidence;
pub mod model;
pub mod process;
pub mod smt;
