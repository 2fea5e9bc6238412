//! `memory(...)`: LangRef, "Function Attributes" (LangRef.html#function-attributes).
//!
//! It says whether the function may read and may write argument memory, `errno`, and other memory.
//! Objects that the function allocates, and constants, are exempt. A forbidden write is undefined
//! behaviour. A forbidden load gives poison, unless the function has written the byte before. Where
//! only the target has the restriction, a proof is blocked by a heap allocation, by a `free`, and
//! by a callee that may violate it.

use super::Checks;
use crate::ir::{ERRNO_OBJECT, FnAttributes};
use crate::rung::smt::bitvector::boolean;
use crate::rung::smt::memory::{Memory, Pointer, Property};
use crate::solver::terms::{FALSE, Term};

/// Whether the target's `memory` attribute forbids anything that the source's allows.
pub(super) fn is_added(checks: &Checks<'_>) -> bool {
    checks.added_fn_attributes.intersects(FnAttributes::MEMORY)
}

/// The condition that the `memory` attribute in `attributes` forbids a read through `pointer`, or a
/// write if `writes`. A pointer with a nonzero tag is based on a parameter, and so points to
/// argument memory.
pub(super) fn forbids(
    memory: &mut Memory<'_, '_>,
    attributes: FnAttributes,
    pointer: Pointer,
    writes: bool,
) -> Term {
    let forbidding = if writes {
        [
            FnAttributes::WRITES_NO_ARGUMENT,
            FnAttributes::WRITES_NO_ERRNO,
            FnAttributes::WRITES_NO_OTHER,
        ]
    } else {
        [
            FnAttributes::READS_NO_ARGUMENT,
            FnAttributes::READS_NO_ERRNO,
            FnAttributes::READS_NO_OTHER,
        ]
    };
    let [for_arguments, for_errno, for_rest] =
        forbidding.map(|flag| boolean(attributes.contains(flag)));
    if [for_arguments, for_errno, for_rest] == [FALSE; 3] {
        return FALSE;
    }
    let is_untagged = pointer.has_tag(memory.terms, 0);
    let is_errno = pointer.is_in_object(memory.terms, ERRNO_OBJECT);
    let for_errno = memory.terms.all(&[for_errno, for_rest]);
    let for_untagged = memory.terms.ite(is_errno, for_errno, for_rest);
    let is_local = memory.property(Property::IsLocal, pointer.object);
    let conditions = [
        memory.terms.ite(is_untagged, for_untagged, for_arguments),
        memory.terms.not(is_local),
        memory.property(Property::Writable, pointer.object),
    ];
    memory.terms.all(&conditions)
}

/// The condition that a callee's read through `pointer`, or its write if `writes`, would violate
/// the target's `memory` attribute. It is false unless that attribute is stricter than the
/// source's.
pub(super) fn forbids_callee(
    checks: &Checks<'_>,
    memory: &mut Memory<'_, '_>,
    pointer: Pointer,
    writes: bool,
) -> Term {
    if !is_added(checks) {
        return FALSE;
    }
    let attributes = memory.options().pair.target.fn_attributes;
    forbids(memory, attributes, pointer, writes)
}
