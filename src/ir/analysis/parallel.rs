//! Whether the loops keep `llvm.loop.parallel_accesses`: no two iterations touch the same byte, if one writes it.

use crate::ir::{
    Definition, Flag, Function, LoopId, Loops, MemoryOp, OffsetFlags, Op, Stride, Type, ValueId,
};

/// Whether a value is another in each iteration: a phi of the header that steps by one and never wraps.
fn is_counter(function: &Function, loops: &Loops, within: LoopId, id: ValueId) -> bool {
    let Definition::Phi(arms, _) = &function.values[id].definition else {
        return false;
    };
    let steps = |next: ValueId| match &function.values[next].definition {
        // An offset of 64 bits leaves every object long before it wraps.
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
        .filter(|(from, _)| loops.all[within].blocks.contains(from));
    loops.home[id] == Some(loops.all[within].header) && from_latches.all(|(_, next)| steps(*next))
}

/// The pointer of a load or a store of one array element, which a counter of the loop picks.
fn element(function: &Function, loops: &Loops, within: LoopId, id: ValueId) -> Option<ValueId> {
    let (definition, operands) = (
        &function.values[id].definition,
        function.values[id].definition.operands(),
    );
    let (pointer, size) = match definition.memory_op()? {
        MemoryOp::Load(access) => (operands[0], access.pieces(&function.values[id].ty).1),
        MemoryOp::Store(access) => (
            operands[1],
            access.pieces(&function.values[operands[0]].ty).1,
        ),
        _ => return None,
    };
    let offset = &function.values[pointer].definition;
    let (MemoryOp::Offset { flags, strides, .. }, Type::Pointer(space)) =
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
    (is_apart && !loops.defines(within, base) && is_counter(function, loops, within, index))
        .then_some(pointer)
}

pub fn has_independent_iterations(function: &Function) -> bool {
    let Some(loops) = Loops::of(function) else {
        return false;
    };
    loops.all.indices().all(|within| {
        let groups: Vec<&u32> = loops.all[within]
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
            .instructions(function, within)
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
            .map(|id| element(function, &loops, within, *id))
            .collect();
        listed.iter().all(is_load)
            || elements
                .iter()
                .all(|pointer| pointer.is_some() && *pointer == elements[0])
    })
}
