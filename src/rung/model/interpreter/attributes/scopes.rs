//! `!alias.scope` and `!noalias`. See the LangRef, "'noalias' and 'alias.scope' Metadata"
//! (`LangRef.html#noalias-and-alias-scope-metadata`).
//!
//! An access does not overlap those in the scopes that its `!noalias` lists. That is checked for
//! each pair of overlapping accesses, and for a call against the accesses before it.

use super::Conflict;
use super::claims::CallClaims;
use crate::ir::{Function, Pair, Reason};
use crate::rung::model::memory::is_local;
use crate::rung::model::run::AccessRecord;

pub(super) fn conflict(
    function: &Function,
    earlier: &AccessRecord,
    new: &AccessRecord,
) -> Option<Conflict> {
    let is_apart = new
        .access
        .aliasing()
        .is_apart_by_scope(earlier.access.aliasing());
    is_apart.then(|| Conflict {
        cause: Reason::Explained(
            "noalias",
            "an access that this one's scopes keep apart touches the same bytes",
        ),
        // A scope that is declared inside a loop only separates the accesses of one iteration.
        is_certain: !function.renews_scopes(),
    })
}

pub(super) fn violated_by_callee(
    pair: &Pair,
    call: &CallClaims<'_>,
    earlier: &[AccessRecord],
) -> Option<Reason> {
    let is_claimed_apart = |record: &AccessRecord| {
        !is_local(record.pointer.object)
            && call
                .claimed
                .aliasing()
                .is_apart_by_scope(record.access.aliasing())
    };
    let is_violated = call.may_access_anything()
        && call.facts.aliasing.is_none()
        && pair.is_of_one_module()
        && earlier.iter().any(is_claimed_apart);
    is_violated.then_some(Reason::Explained(
        "noalias",
        "the callee writes what its scopes keep it apart from",
    ))
}
