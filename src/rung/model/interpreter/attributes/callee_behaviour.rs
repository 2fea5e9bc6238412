//! `nosync`, `norecurse`, `nocallback` and `speculatable`. See the LangRef, "Function Attributes"
//! (`LangRef.html#fnattrs`).
//!
//! They say that a function does not synchronise with other threads, does not call itself, does not
//! call back into its caller's module, or never has undefined behaviour. A run has one thread and
//! does not enter an unknown callee, so it never shows such a thing happening. Instead, the target
//! violates one by claiming it of a callee that the source allows to do that thing.

use super::claims::CallClaims;
use crate::ir::{FnAttributes, Reason};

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
