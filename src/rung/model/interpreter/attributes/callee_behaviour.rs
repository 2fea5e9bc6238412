//! `nosync`, `norecurse`, `nocallback` and `speculatable`. See the LangRef, "Function Attributes"
//! (`LangRef.html#fnattrs`).
//!
//! They say that a function does not synchronise with other threads, does not call itself, does not
//! call back into its caller's module, or never has undefined behaviour. A run has one thread and
//! does not enter an unknown callee, so it never shows such a thing happening. Instead, the target
//! violates one by claiming it of a callee that the source allows to do that thing.

use super::claims::CallClaims;
use crate::ir::{FnAttributes, Reason};
use crate::rung::model::interpreter::history::PointerArgument;
use crate::rung::model::memory::is_local;

/// Whether the target adds `nosync` to a callee that reaches only objects of this function. It is
/// not known whether another thread can see those.
pub(super) fn synchronises_at_most_privately(
    call: &CallClaims<'_>,
    pointers: &[PointerArgument],
) -> bool {
    let only_arguments =
        FnAttributes::MEMORY - FnAttributes::READS_NO_ARGUMENT - FnAttributes::WRITES_NO_ARGUMENT;
    let facts = call.facts.fn_attributes;
    call.added.contains(FnAttributes::NOSYNC)
        && facts.contains(only_arguments)
        && !facts.contains(FnAttributes::CONVERGENT)
        && pointers
            .iter()
            .all(|argument| is_local(argument.pointer.object))
}

pub(super) fn violated_by_callee(call: &CallClaims<'_>) -> Option<Reason> {
    let adds = |attribute: FnAttributes| call.added.contains(attribute);
    if adds(FnAttributes::NOSYNC) {
        Some(Reason::Explained(
            "nosync",
            "the callee synchronises with other threads",
        ))
    } else if adds(FnAttributes::NORECURSE) && call.may_access_anything() {
        Some(Reason::Explained("norecurse", "the callee recurses"))
    } else if adds(FnAttributes::NOCALLBACK) && call.may_access_anything() {
        Some(Reason::Explained(
            "nocallback",
            "the callee calls back into this module",
        ))
    } else if adds(FnAttributes::SPECULATABLE) {
        Some(Reason::Explained(
            "speculatable",
            "the callee is undefined on some arguments",
        ))
    } else {
        None
    }
}
