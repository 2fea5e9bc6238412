//! The `tail` marker: LangRef, "'call' Instruction" (LangRef.html#call-instruction).
//!
//! It says that the callee accesses no `alloca` of the caller, except through a `byval` argument.
//! For a memory intrinsic, such an access is undefined behaviour. For another callee it is not
//! encoded, so the target may have the marker only if the callee cannot reach the stack, or if the
//! call is an event that has it in the source too.

use super::PassedPointer;
use crate::ir::{ApproximationKind, Call, MemoryInstruction, ValueId};
use crate::rung::smt::memory::{Escapable, Memory, Pointer, Property};
use crate::rung::smt::values::Value;
use crate::solver::terms::Term;

/// The condition that one of `pointers` points into the stack or, if `uses_escaped`, that a stack
/// object has escaped.
fn can_find_stack(memory: &mut Memory<'_, '_>, pointers: &[Pointer], uses_escaped: bool) -> Term {
    let mut cases = Vec::new();
    for (number, local) in memory.locals() {
        if uses_escaped && !local.is_heap {
            cases.push(memory.path().has_escaped(Escapable::Object(*number)));
        }
    }
    for pointer in pointers {
        cases.push(memory.property(Property::IsOnStack, pointer.object));
    }
    memory.terms.any(&cases)
}

/// The condition that the callee can access a stack object of the function: through an argument
/// that is not `byval`, or, if `uses_escaped`, because the object has escaped.
pub fn callee_reaches_stack(
    memory: &mut Memory<'_, '_>,
    call: &Call,
    pointers: &[PassedPointer],
    uses_escaped: bool,
) -> Term {
    let by_reference: Vec<Pointer> = pointers
        .iter()
        .filter(|passed| !call.site.arguments[passed.argument].is_byval())
        .map(|passed| passed.pointer)
        .collect();
    can_find_stack(memory, &by_reference, uses_escaped)
}

/// Blocks a proof if the target marks a read-only call `tail` and the callee can reach the stack.
/// Unlike an event, a read-only call is not paired with a call of the source whose `tail` could
/// justify it.
pub fn on_read_only_call(
    memory: &mut Memory<'_, '_>,
    call: &Call,
    pointers: &[PassedPointer],
    uses_escaped: bool,
) {
    if !memory.is_source() && call.site.is_tail {
        let reaches_stack = callee_reaches_stack(memory, call, pointers, uses_escaped);
        memory.block_proof_if(ApproximationKind::Tail, reaches_stack);
    }
}

/// Blocks a proof if a `tail` call of the target, whose callee has been inlined, could reach the
/// stack.
pub(super) fn on_inlined_call(
    memory: &mut Memory<'_, '_>,
    ids: &[ValueId],
    arguments: &[Value],
    uses_escaped: bool,
) {
    if memory.is_source() {
        return;
    }
    let function = memory.values.function;
    let mut pointers = Vec::new();
    for (id, argument) in ids.iter().zip(arguments) {
        for (ty, lane) in function.values[*id]
            .ty
            .scalars()
            .into_iter()
            .zip(&argument.lanes)
        {
            pointers.extend(memory.pointers_in(*lane, ty));
        }
    }
    // Unlike an unknown callee, an inlined one can also load pointers from private objects.
    if uses_escaped {
        pointers.extend(memory.privately_stored_pointers());
    }
    let reaches_stack = can_find_stack(memory, &pointers, uses_escaped);
    memory.block_proof_if(ApproximationKind::Tail, reaches_stack);
}

/// Records undefined behaviour if a memory intrinsic is marked `tail` and accesses the stack
/// through `pointer`.
pub(super) fn on_intrinsic(
    memory: &mut Memory<'_, '_>,
    instruction: &MemoryInstruction,
    pointer: Pointer,
) {
    if instruction.site.as_ref().is_some_and(|site| site.is_tail) {
        let is_on_stack = memory.property(Property::IsOnStack, pointer.object);
        memory.undefined_if(is_on_stack);
    }
}
