//! From users' files to `ir`.

pub mod input;
pub mod link;
pub mod llvm;
