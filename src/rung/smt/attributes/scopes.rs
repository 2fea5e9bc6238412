//! `!alias.scope` and `!noalias`: LangRef, "'noalias' and 'alias.scope' Metadata"
//! (LangRef.html#noalias-and-alias-scope-metadata).
//!
//! An access with `!noalias` for a set of scopes does not overlap one that is in those scopes,
//! unless both only read. In the source such an overlap is undefined behaviour, and in the target
//! it blocks a proof. Where the other access may not be encoded, because it is in a callee,
//! the source must access the same bytes with metadata that implies the
//! target's.

use super::Checks;
use crate::ir::{Access, Aliasing, ApproximationKind, Function, ValueId};
use crate::rung::smt::memory::Memory;
use crate::solver::terms::{FALSE, TRUE, Term};

/// The first call in `function` that has `!alias.scope` or `!noalias` metadata.
pub(super) fn first_scoped_call(function: &Function) -> Option<ValueId> {
    function
        .calls()
        .map(|(id, _)| id)
        .find(|id| function.values[*id].definition.aliasing().has_scopes())
}

/// The condition under which the source must justify the scopes in the target's `metadata`.
/// `may_conflict` says that the object may change and may have accesses that are not encoded.
pub(super) fn claim(checks: &Checks<'_>, metadata: &Aliasing, may_conflict: Term) -> Term {
    if metadata.has_scopes() && checks.has_scoped_call {
        may_conflict
    } else {
        FALSE
    }
}

/// Drops `!alias.scope` and `!noalias` from an access of the source. `access_claims::record` does
/// so if the source declares a scope inside a loop: such a scope covers only one iteration, and
/// cannot justify the target's.
pub(super) fn remove(access: &mut Access) {
    access.aliasing = Aliasing {
        scopes: Vec::new(),
        noalias: Vec::new(),
        ..access.aliasing().clone()
    }
    .shared();
}

/// Blocks any proof if the target has alias scopes on a call while the source declares a scope
/// inside a loop. The source's scope then covers only one iteration, and cannot justify the
/// target's.
pub(super) fn check_target_calls(memory: &mut Memory<'_, '_>) {
    if let Some(call) = first_scoped_call(memory.values.function)
        && memory.options().pair.source.renews_scopes()
    {
        memory.defer_guard(ApproximationKind::Scope, Some(call), TRUE);
    }
}
