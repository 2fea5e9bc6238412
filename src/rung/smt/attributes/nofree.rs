//! `nofree`: LangRef, "Function Attributes" (LangRef.html#function-attributes) and "Parameter
//! Attributes".
//!
//! A `nofree` function frees no memory that existed before it was called, and a function does not
//! free a `nofree` parameter. A `nofree` callee is encoded as freeing nothing. The source's
//! attribute is not otherwise used. If only the target has it, a proof is blocked by any `free`, or
//! for a parameter by a `free` of that pointer, and by a callee that lacks the attribute.

use super::Checks;
use crate::ir::{Callee, FnAttributes};
use crate::rung::smt::memory::Memory;

/// Whether the target is a `nofree` function and the source is not.
pub(super) fn is_added(checks: &Checks<'_>) -> bool {
    checks.added_fn_attributes.contains(FnAttributes::NOFREE)
}

/// Whether a call of `callee` is encoded as possibly freeing memory.
///
/// That does not depend on whether the source is `nofree`, since its callees may still free what it
/// has allocated. A counterexample may then have the callee free other memory too, so the encoding
/// is marked as inexact.
pub fn callee_may_free(memory: &mut Memory<'_, '_>, callee: &Callee) -> bool {
    let may_free = !callee.facts.fn_attributes.contains(FnAttributes::NOFREE);
    let source_is_nofree = memory
        .options()
        .pair
        .source
        .fn_attributes
        .contains(FnAttributes::NOFREE);
    memory.note_inexact(may_free && source_is_nofree);
    may_free
}
