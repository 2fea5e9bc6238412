//! What the target has changed or removed, and how far each block of the source is from that.

use crate::ir::{Block, BlockId, BlockOrder, Definition, Function, MemoryOp, Pair, Value, ValueId};
use index_vec::IndexVec;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet, FxHasher};
use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash, Hasher};
use std::mem::discriminant;

/// The distance of a block from which no goal can be reached.
pub const FAR: u32 = 1000;

/// A hash of an instruction, which does not depend on the rest of the function. It leaves out what
/// two releases of a compiler seldom agree on: attributes, metadata and the form of an address.
fn fingerprint(function: &Function, id: ValueId) -> u64 {
    let constant = |id: ValueId| match &function.values[id].definition {
        Definition::Constant(lanes) => Some(lanes),
        _ => None,
    };
    let Value { ty, definition } = &function.values[id];
    let mut hasher = FxHasher::default();
    (ty, discriminant(definition)).hash(&mut hasher);
    match definition {
        Definition::Compute(compute) => (compute.op, compute.flags).hash(&mut hasher),
        Definition::Memory(instruction) => discriminant(&instruction.op).hash(&mut hasher),
        Definition::Call(call) => call.linked().number.hash(&mut hasher),
        _ => {}
    }
    let is_address = matches!(definition.memory_op(), Some(MemoryOp::Gep { .. }));
    if !is_address && !matches!(definition, Definition::Phi(..)) {
        Vec::from_iter(definition.operands().into_iter().map(constant)).hash(&mut hasher);
    }
    hasher.finish()
}

/// A hash of each instruction of a block, with the positions of its operands in that block.
fn fingerprints(function: &Function, block: &Block) -> Vec<u64> {
    let positions: FxHashMap<ValueId, usize> = block.body.iter().copied().zip(0..).collect();
    let hash = |(at, id): (usize, &ValueId)| {
        let operands = function.values[*id].definition.operands();
        let back = |operand| positions.get(operand).map(|from| at.wrapping_sub(*from));
        let distances = Vec::from_iter(operands.iter().map(back));
        FxBuildHasher.hash_one((fingerprint(function, *id), distances))
    };
    block.body.iter().enumerate().map(hash).collect()
}

/// Whether each item of `src` is one of which it has more copies than `tgt`.
fn are_in_surplus<T: Hash + Eq>(src: &[T], tgt: &[T]) -> Vec<bool> {
    let mut surplus: FxHashMap<&T, i32> = FxHashMap::default();
    for (items, change) in [(src, 1), (tgt, -1)] {
        for item in items {
            *surplus.entry(item).or_default() += change;
        }
    }
    src.iter().map(|item| surplus[item] > 0).collect()
}

/// The blocks of which the source has more copies than the target.
pub fn changed_blocks(pair: &Pair) -> IndexVec<BlockId, bool> {
    let [src, tgt] = pair.functions().map(|function| {
        let blocks = function.blocks.iter();
        Vec::from_iter(blocks.map(|block| fingerprints(function, block)))
    });
    are_in_surplus(&src, &tgt).into()
}

/// The instructions in changed blocks of which the source has more copies than the target.
pub fn changed_instructions(
    pair: &Pair,
    is_changed: &IndexVec<BlockId, bool>,
) -> FxHashSet<ValueId> {
    let [src, tgt] = pair.functions().map(|function| {
        Vec::from_iter(function.instructions().map(|id| fingerprint(function, id)))
    });
    let blocks = pair.source.blocks.iter_enumerated();
    let all = blocks.flat_map(|(at, block)| block.body.iter().map(move |id| (at, *id)));
    all.zip(are_in_surplus(&src, &tgt))
        .filter(|((block, _), is_in_surplus)| *is_in_surplus && is_changed[*block])
        .map(|((_, id), _)| id)
        .collect()
}

/// For each block, the fewest edges from it to one that has no successor.
pub fn exit_distances(function: &Function) -> IndexVec<BlockId, u32> {
    let is_exit = |block: &Block| block.terminator.successors().is_empty();
    distances_to(function, function.blocks.iter().map(is_exit).collect())
}

/// For each block, the fewest edges from it to a goal.
pub fn distances_to(
    function: &Function,
    is_goal: IndexVec<BlockId, bool>,
) -> IndexVec<BlockId, u32> {
    let mut distances: IndexVec<BlockId, u32> = is_goal
        .into_iter()
        .map(|is_goal| if is_goal { 0 } else { FAR })
        .collect();
    let predecessors = BlockOrder::of(function).predecessors(function);
    let mut waiting: VecDeque<BlockId> = distances
        .indices()
        .filter(|block| distances[*block] == 0)
        .collect();
    while let Some(block) = waiting.pop_front() {
        for from in &predecessors[block] {
            if distances[*from] == FAR {
                distances[*from] = distances[block] + 1;
                waiting.push_back(*from);
            }
        }
    }
    distances
}
