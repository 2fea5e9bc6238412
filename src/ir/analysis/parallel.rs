//! Proves `llvm.loop.parallel_accesses`: if one iteration writes a byte, no other accesses it.

use super::Loops;
use crate::ir::{
    Definition, Flag, Function, LoopId, MemoryOp, OffsetFlags, Op, Stride, Type, ValueId,
};

/// Whether a value differs in every iteration, because it is a phi of the header that increases by
/// one and never wraps.
fn is_counter(function: &Function, loops: &Loops, loop_id: LoopId, id: ValueId) -> bool {
    let Definition::Phi(arms, _) = &function.values[id].definition else {
        return false;
    };
    let steps = |next: ValueId| match &function.values[next].definition {
        // A 64-bit index leaves any object long before it wraps.
        Definition::Compute(add) => {
            let cannot_wrap = function.width(id) == u64::BITS
                || add.flags.has(Flag::Nsw)
                || add.flags.has(Flag::Nuw);
            add.op == Op::Add
                && add.operands[0] == id
                && function.literal(add.operands[1]) == Some(1)
                && cannot_wrap
        }
        _ => false,
    };
    let mut from_latches = arms
        .iter()
        .filter(|(from, _)| loops.all[loop_id].blocks.contains(from));
    loops.home[id] == Some(loops.all[loop_id].header) && from_latches.all(|(_, next)| steps(*next))
}

/// The pointer of a load or a store, if it has the form `&array[i]`, where `array` is invariant in
/// the loop and `i` is a counter of it.
fn element(function: &Function, loops: &Loops, loop_id: LoopId, id: ValueId) -> Option<ValueId> {
    let definition = &function.values[id].definition;
    let operands = definition.operands();
    let (pointer, size) = match definition.memory_op()? {
        MemoryOp::Load(access) => (operands[0], access.size_of(&function.values[id].ty)),
        MemoryOp::Store(access) => (
            operands[1],
            access.size_of(&function.values[operands[0]].ty),
        ),
        _ => return None,
    };
    let offset = &function.values[pointer].definition;
    let (MemoryOp::Gep { flags, strides, .. }, Type::Pointer(space)) =
        (offset.memory_op()?, &function.values[pointer].ty)
    else {
        return None;
    };
    let ([Stride::Element(stride)], &[base, index]) = (&strides[..], &offset.operands()[..]) else {
        return None;
    };
    let is_apart = flags.contains(OffsetFlags::INBOUNDS)
        && size <= *stride
        && function.width(index) <= space.index_bits;
    (is_apart && !loops.defines(loop_id, base) && is_counter(function, loops, loop_id, index))
        .then_some(pointer)
}

/// Whether, in each loop, the accesses that are marked parallel are all loads, or all go through
/// one pointer that selects a different array element in each iteration.
pub fn has_independent_iterations(function: &Function) -> bool {
    let Some(loops) = Loops::of(function) else {
        return false;
    };
    loops.all.indices().all(|loop_id| {
        let groups: Vec<&u32> = loops.all[loop_id]
            .latches
            .iter()
            .flat_map(|latch| &function.blocks[*latch].parallel_groups)
            .collect();
        let is_listed = |id: &ValueId| {
            function.values[*id]
                .definition
                .aliasing()
                .groups
                .iter()
                .any(|group| groups.contains(&group))
        };
        let listed: Vec<ValueId> = loops
            .instructions(function, loop_id)
            .filter(is_listed)
            .collect();
        let is_load = |id: &ValueId| {
            matches!(
                function.values[*id].definition.memory_op(),
                Some(MemoryOp::Load(_))
            )
        };
        let elements: Vec<_> = listed
            .iter()
            .map(|id| element(function, &loops, loop_id, *id))
            .collect();
        listed.iter().all(is_load)
            || elements
                .iter()
                .all(|pointer| pointer.is_some() && *pointer == elements[0])
    })
}
