//! `readonly`, `writeonly` and `readnone` on a parameter: LangRef, "Parameter Attributes"
//! (LangRef.html#parameter-attributes).
//!
//! They restrict the accesses through pointers that are based on the parameter. A write through a
//! `readonly` parameter and any access through a `readnone` one are undefined behaviour. A load
//! through a `writeonly` parameter gives poison, unless the function has written the byte before.
//! If only the target has one of them, a proof is blocked where the pointer is passed to a callee
//! that lacks it.

use super::Checks;
use crate::ir::Usage;
use crate::rung::smt::memory::{MemoryAccess, Pointer};
use crate::solver::terms::{Term, Terms};

/// The condition that `access` is undefined behaviour: it writes through a `readonly` parameter, or
/// reads through a `readnone` one.
pub(super) fn is_violated(checks: &Checks<'_>, terms: &mut Terms, access: &MemoryAccess) -> Term {
    let forbidding = if access.writes {
        Usage::NO_WRITE
    } else {
        Usage::NO_READ | Usage::NO_WRITE
    };
    checks.is_based_on(terms, access.pointer, |parameter| parameter.has(forbidding))
}

/// The condition that `pointer` is based on a `writeonly` or `readnone` parameter.
pub(super) fn forbids_read(checks: &Checks<'_>, terms: &mut Terms, pointer: Pointer) -> Term {
    checks.is_based_on(terms, pointer, |parameter| parameter.has(Usage::NO_READ))
}

/// Whether the target forbids reads through some parameter, and the source does not.
pub(super) fn adds_writeonly(checks: &Checks<'_>) -> bool {
    checks
        .parameters
        .iter()
        .any(|parameter| parameter.added_usage().contains(Usage::NO_READ))
}
