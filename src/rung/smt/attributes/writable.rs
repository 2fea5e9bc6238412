//! `writable`: LangRef, "Parameter Attributes" (LangRef.html#parameter-attributes).
//!
//! With `dereferenceable(N)`, it says that the first `N` bytes may be loaded and stored back on
//! entry, without a trap or a data race. It is undefined behaviour if the object is read-only. The
//! implicit store on entry is recorded like a real one, so that in the source it justifies a store
//! that the target introduces.

use super::Parameter;
use crate::ir::Access;
use crate::rung::smt::memory::{Memory, MemoryAccess, Pointer, Property};
use crate::solver::terms::{Term, Terms};

/// Strengthens `is_dereferenceable` by the condition that the object of `pointer` may be written.
pub(super) fn and_writable(
    memory: &mut Memory<'_, '_>,
    pointer: Pointer,
    is_dereferenceable: Term,
) -> Term {
    let is_writable = memory.property(Property::Writable, pointer.object);
    memory.terms.all(&[is_dereferenceable, is_writable])
}

/// The store on entry that `writable` implies, if `parameter` has it.
pub(super) fn implicit_store(terms: &mut Terms, parameter: &Parameter<'_>) -> Option<MemoryAccess> {
    let size = parameter.attributes.dereferenceable;
    (parameter.attributes.writable && size > 0).then(|| MemoryAccess {
        pointer: parameter.pointer,
        length: terms.constant(parameter.pointer.space.bits, size),
        metadata: Access::aligned(1),
        writes: true,
    })
}
