//! Function attributes that hold only if every callee has them too, such as `nosync`, `norecurse`,
//! `nofree` and `memory(...)`: LangRef, "Function Attributes" (LangRef.html#function-attributes).
//!
//! A callee's behaviour is not encoded in enough detail to violate them. So the source's are
//! ignored at a call, and one that only the target has blocks a proof wherever the target calls a
//! function that lacks it.

use super::Checks;
use crate::ir::{Callee, FnAttributes};

/// The parts of `memory(...)` that restrict argument memory.
pub(super) const ARGUMENT_MEMORY: FnAttributes =
    FnAttributes::READS_NO_ARGUMENT.union(FnAttributes::WRITES_NO_ARGUMENT);

/// Whether `callee` lacks a function attribute that only the target has, and that a callee can
/// violate.
pub(super) fn is_missing_from(checks: &Checks<'_>, callee: &Callee) -> bool {
    let attributes = callee.facts.fn_attributes;
    // Argument memory is checked for each pointer that is passed. `noreturn`, `willreturn` and
    // `nounwind` are encoded exactly, in `termination`.
    let checked_elsewhere = ARGUMENT_MEMORY
        | FnAttributes::NORETURN
        | FnAttributes::WILLRETURN
        | FnAttributes::NOUNWIND;
    let mut preserved = attributes | checked_elsewhere;
    let cannot_recurse = attributes.intersects(FnAttributes::NORECURSE | FnAttributes::NOCALLBACK);
    preserved.set(FnAttributes::NORECURSE, cannot_recurse);
    !preserved.contains(checks.added_fn_attributes)
}
