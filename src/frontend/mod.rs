//! Turns the files that users give into pairs of [`ir`](crate::ir) functions.
//!
//! - [`llvm`] parses and verifies a module with LLVM, and lowers it to `ir`.
//! - [`input`] reads files, and decides which functions and symbols are compared with which.
//! - [`filecheck`] reads the `CHECK` lines of one of LLVM's tests as a module.
//! - [`link`] resolves each call of a pair to a body, a library function or an unknown callee.
//! - [`machine`] lifts machine code to IR, and pairs it with its IR or with other machine code.

pub mod filecheck;
pub mod input;
pub mod link;
pub mod llvm;
pub mod machine;
pub(crate) mod pattern;
