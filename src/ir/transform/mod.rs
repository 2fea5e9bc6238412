//! Methods that change a [`Function`](super::Function) in place, and keep its tables consistent.
//!
//! Only `promote` preserves the function's meaning. After the rest, it is for LLVM's verifier to
//! say whether the result is valid IR.

mod edit;
mod promote;
mod resize;
