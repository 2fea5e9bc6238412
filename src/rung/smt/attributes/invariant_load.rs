//! `!invariant.load`: LangRef, "'load' Instruction" (LangRef.html#load-instruction).
//!
//! The loaded bytes hold the same value wherever in the program they are dereferenceable. The
//! source's metadata is not used to constrain memory. The target may have it only on a load from a
//! constant, or from bytes that the source also loads with `!invariant.load`.

use crate::ir::Aliasing;
use crate::solver::terms::{FALSE, Term};

/// The condition under which the source must justify `!invariant.load` in the target's `metadata`.
/// `may_change` says that the object is not constant.
pub(super) fn claim(metadata: &Aliasing, may_change: Term) -> Term {
    if metadata.is_invariant {
        may_change
    } else {
        FALSE
    }
}
