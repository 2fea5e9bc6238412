//! How far each block of the source is from one that the target has changed or removed.

use crate::ir::{Block, BlockId, BlockOrder, Definition, Function, Pair, ValueId};
use index_vec::IndexVec;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::{collections::VecDeque, hash::BuildHasher};

/// The distance of a block from which no changed block can be reached.
pub const FAR: u32 = 1000;

/// A hash of the instructions of a block, which does not depend on the rest of the function.
fn fingerprint(function: &Function, block: &Block) -> u64 {
    // An operand is a constant, or a position in the block, or neither.
    let operand = |id: ValueId| match &function.values[id].definition {
        Definition::Constant(lanes) => (Some(lanes.clone()), None),
        _ => (None, block.body.iter().position(|member| *member == id)),
    };
    let instruction = |id: &ValueId| {
        let mut definition = function.values[*id].definition.clone();
        let operands = Vec::from_iter(definition.operands().into_iter().map(operand));
        for operand in definition.operands_mut() {
            *operand = ValueId::PLACEHOLDER;
        }
        // A phi names other blocks, so only its operands count.
        let is_phi = matches!(definition, Definition::Phi(..));
        ((!is_phi).then_some(definition), operands)
    };
    FxBuildHasher.hash_one(Vec::from_iter(block.body.iter().map(instruction)))
}

/// For each block of the source, the fewest edges from it to a block of which the source has more
/// copies than the target.
pub fn distances(pair: &Pair) -> IndexVec<BlockId, u32> {
    let [src, tgt] = pair.functions().map(|function| {
        Vec::from_iter(
            function
                .blocks
                .iter()
                .map(|block| fingerprint(function, block)),
        )
    });
    let mut surplus: FxHashMap<u64, i32> = FxHashMap::default();
    for hash in &src {
        *surplus.entry(*hash).or_default() += 1;
    }
    for hash in &tgt {
        *surplus.entry(*hash).or_default() -= 1;
    }
    let mut distances: IndexVec<BlockId, u32> = src
        .iter()
        .map(|hash| if surplus[hash] > 0 { 0 } else { FAR })
        .collect();
    let predecessors = BlockOrder::of(&pair.source).predecessors(&pair.source);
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
