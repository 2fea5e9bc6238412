//! The placement rule: the source may put its own objects at any address, so it is enough that the
//! target refines one placement. The rungs cannot choose, because they give an object the same
//! address in both functions.

use crate::ir::{
    BlockId, BlockOrder, Definition, Flags, Function, MemoryInstruction, MemoryOp, OffsetFlags, Op,
    Pair, Scalar, Type, ValueId,
};
use crate::proof::Proof;
use crate::proof::verdict::{Report, Rule};
use rustc_hash::FxHashSet;

/// In a narrower address space there may be no free address to choose.
const MIN_POINTER_BITS: u32 = 32;

/// The source under the placement that InstCombine assumes, if the target has lost an object for
/// which that matters.
pub fn placed_source(pair: &Pair) -> Option<Function> {
    let (objects, kept) = (objects_of(&pair.source), objects_of(&pair.target));
    if kept.len() >= objects.len() {
        return None;
    }
    // An allocation that both functions make may fail, and then equals null.
    let may_fail = kept.iter().any(|id| is_on_heap(&pair.target, *id));
    let can_move = |id: &&ValueId| !(may_fail && is_on_heap(&pair.source, **id));
    let order = BlockOrder::of(&pair.source);
    let comparisons = objects
        .iter()
        .filter(can_move)
        .filter_map(|id| only_comparisons(&pair.source, &order, *id));
    let comparisons = FxHashSet::from_iter(comparisons.flatten());
    let empty = empty_allocas(&pair.source);
    let shares_address = empty.len() > 1 && empty_allocas(&pair.target).len() == 1;
    if comparisons.is_empty() && !shares_address {
        return None;
    }
    let mut source = Function::clone(&pair.source);
    for (id, is_unequal) in comparisons {
        let answer = source.add_constant(&Type::Int(1), Scalar::from(u64::from(is_unequal)));
        source.replace_uses(id, answer);
        source.remove(id);
    }
    if shares_address {
        merge(&mut source, &empty);
    }
    Some(source)
}

fn objects_of(function: &Function) -> Vec<ValueId> {
    let is_object = |id: &ValueId| {
        matches!(
            function.values[*id].definition.memory_op(),
            Some(MemoryOp::Alloca { .. } | MemoryOp::Allocate { .. })
        )
    };
    function.instructions().filter(is_object).collect()
}

fn is_on_heap(function: &Function, id: ValueId) -> bool {
    matches!(
        function.values[id].definition.memory_op(),
        Some(MemoryOp::Allocate { .. })
    )
}

/// Whether an allocation is a new one, of a constant size that fits and with a valid alignment.
fn can_succeed(function: &Function, allocation: &MemoryInstruction) -> bool {
    match Vec::from_iter(allocation.operands.iter().map(|it| function.literal(*it)))[..] {
        [Some(count), Some(size), Some(align)] => {
            align.is_power_of_two()
                && count.saturating_mul(size).max(align) < 1 << (MIN_POINTER_BITS - 2)
        }
        _ => false,
    }
}

/// If nothing shows an object's address but tests for equality with other pointers: each test, and
/// whether it is `ne`. They run at most once each, so some address makes all of them find a
/// difference.
fn only_comparisons(
    function: &Function,
    order: &BlockOrder,
    object: ValueId,
) -> Option<Vec<(ValueId, bool)>> {
    let Definition::Memory(allocation) = &function.values[object].definition else {
        return None;
    };
    let space = function.values[object].ty.space()?;
    if is_on_heap(function, object) && !can_succeed(function, allocation)
        || space.bits < MIN_POINTER_BITS
        || order.has_cycle()
    {
        return None;
    }
    let (mut based, mut comparisons) = (FxHashSet::from_iter([object]), Vec::new());
    for id in order
        .blocks
        .iter()
        .flat_map(|block| function.blocks[*block].body.clone())
    {
        let Definition::Memory(memory) = &function.values[id].definition else {
            continue;
        };
        let is_based = Vec::from_iter(memory.operands.iter().map(|it| based.contains(it)));
        match (&memory.op, &is_based[..]) {
            // With `nuw` or `nusw` alone, the address decides whether it is poison.
            (MemoryOp::Gep { flags, .. }, [true, ..])
                if function.values[id].ty.is_scalar()
                    && (flags.is_empty() || flags.contains(OffsetFlags::INBOUNDS)) =>
            {
                _ = based.insert(id)
            }
            (
                MemoryOp::Compare(op @ (Op::Eq | Op::Ne), Flags::NONE),
                [true, false] | [false, true],
            ) => comparisons.push((id, *op == Op::Ne)),
            _ => {}
        }
    }
    let harmless_uses = |id: ValueId| {
        let Definition::Memory(memory) = &function.values[id].definition else {
            return 0;
        };
        let operands = match memory.op {
            MemoryOp::Store(_) => &memory.operands[1..],
            MemoryOp::Load(_)
            | MemoryOp::Copy
            | MemoryOp::Move
            | MemoryOp::Fill
            | MemoryOp::Free(_)
            | MemoryOp::LifetimeStart
            | MemoryOp::LifetimeEnd => &memory.operands[..],
            MemoryOp::Gep { .. } if based.contains(&id) => &memory.operands[..],
            _ => &[],
        };
        operands.iter().filter(|it| based.contains(it)).count()
    };
    let harmless: usize = function.instructions().map(harmless_uses).sum();
    let uses = function.use_counts();
    (based.iter().map(|id| uses[*id]).sum::<usize>() == harmless + comparisons.len())
        .then_some(comparisons)
}

/// The `alloca`s of no bytes that live for the whole call, with their alignments.
fn empty_allocas(function: &Function) -> Vec<(ValueId, u64)> {
    let has_lifetime = |alloca: ValueId| {
        function
            .instructions()
            .map(|id| &function.values[id].definition)
            .any(|it| {
                matches!(
                    it.memory_op(),
                    Some(MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd)
                ) && it.operands().contains(&alloca)
            })
    };
    let alignment_if_empty = |id: &ValueId| {
        let value = &function.values[*id];
        let MemoryOp::Alloca { size, align, .. } = value.definition.memory_op()? else {
            return None;
        };
        let is_empty = *size == 0 || function.literal(value.definition.operands()[0]) == Some(0);
        (is_empty && value.ty.space()?.number == 0 && !has_lifetime(*id)).then_some((*id, *align))
    };
    function.blocks[BlockId::ENTRY]
        .body
        .iter()
        .filter_map(alignment_if_empty)
        .collect()
}

/// LangRef, `alloca`: "Allocating zero bytes is legal, but the returned pointer may not be unique."
fn merge(function: &mut Function, empty: &[(ValueId, u64)]) {
    let (first, mut greatest) = empty[0];
    for &(id, align) in &empty[1..] {
        greatest = greatest.max(align);
        function.replace_uses(id, first);
        function.remove(id);
    }
    if let Definition::Memory(memory) = &mut function.values[first].definition
        && let MemoryOp::Alloca { align, .. } = &mut memory.op
    {
        *align = greatest;
    }
}

/// `placed` is the report on the pair with the [`placed_source`] of `pair`.
pub fn by_placement(pair: &Pair, placed: &Report) -> Option<Proof> {
    Some(Proof {
        pair: Some(pair.clone()),
        ..Proof::from_premises(Rule::Placement, &[placed])?
    })
}
