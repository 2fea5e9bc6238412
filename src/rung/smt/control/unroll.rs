//! Encodes a function with its loops unrolled up to a bound.
//!
//! The function is encoded in acyclic segments. Each starts at the entry or at the head of a cycle,
//! and covers the blocks that can be reached from there without passing another head. A function
//! without loops is one segment.

use super::{Arrival, Walker};
use crate::ir::{BlockId, BlockOrder, Definition, Function, ValueId};
use crate::rung::smt::failure::Failure;
use index_vec::{IndexVec, index_vec};
use std::collections::{BTreeMap, BTreeSet};

/// The arrivals that wait to be encoded, by the position of their block in the block order.
type Waiting = BTreeMap<usize, Arrival>;

/// The position of the loop header to encode next: the earliest that is waiting, or a waiting one
/// nested within that. So all exits of a loop are merged before the code after it is encoded.
fn next_head(heads: &Waiting, inner_heads: &BTreeMap<usize, BTreeSet<usize>>) -> Option<usize> {
    let waiting_within = |head: &usize| {
        inner_heads
            .get(head)?
            .iter()
            .copied()
            .find(|inner| heads.contains_key(inner))
    };
    std::iter::successors(heads.keys().next().copied(), waiting_within).last()
}

/// For each head of a cycle, the results of instructions that are live on entry to it.
fn live_at_heads(function: &Function, order: &BlockOrder) -> IndexVec<BlockId, Vec<ValueId>> {
    let mut live = index_vec![Vec::new(); function.blocks.len()];
    if !order.has_cycle() {
        return live;
    }
    let mut defining_block = index_vec![None; function.values.len()];
    let mut using_blocks = index_vec![Vec::new(); function.values.len()];
    for &block in &order.blocks {
        if let Some(operand) = function.blocks[block].terminator.operand() {
            using_blocks[operand].push(block);
        }
        for &id in &function.blocks[block].body {
            defining_block[id] = Some(block);
            match &function.values[id].definition {
                Definition::Phi(incoming, _) => {
                    for &(predecessor, value) in incoming {
                        using_blocks[value].push(predecessor);
                    }
                }
                definition => {
                    for operand in definition.operands() {
                        using_blocks[operand].push(block);
                    }
                }
            }
        }
    }

    let predecessors = order.predecessors(function);
    let mut last_visited_for = index_vec![None; function.blocks.len()];
    for (id, mut worklist) in using_blocks.into_iter_enumerated() {
        let Some(defining_block) = defining_block[id] else {
            continue;
        };
        while let Some(block) = worklist.pop() {
            if block != defining_block && last_visited_for[block].replace(id) != Some(id) {
                if order.is_head[block] {
                    live[block].push(id);
                }
                worklist.extend(&predecessors[block]);
            }
        }
    }
    live
}

/// Encodes the body of the function, following each loop through at most `bound` back edges. Runs
/// that go on longer are recorded as cut.
pub fn unroll(mut walker: Walker<'_, '_>, bound: u32) -> Result<(), Failure> {
    let function = walker.values.function;
    let order = BlockOrder::of(function);
    let live = live_at_heads(function, &order);
    let inner_heads = order.inner_heads(function);
    let mut heads = Waiting::from([(0, walker.arrival_at_entry())]);
    let mut visits: BTreeMap<usize, u32> = BTreeMap::new();
    while let Some((head, arrival)) =
        next_head(&heads, &inner_heads).and_then(|head| heads.remove_entry(&head))
    {
        let count = visits.entry(head).or_default();
        if *count > bound {
            walker.flow.cut.push(arrival.condition);
            continue;
        }
        *count += 1;
        // Each iteration of an outer loop gives its inner loops the full bound again.
        for inner in inner_heads.get(&head).into_iter().flatten() {
            visits.remove(inner);
        }

        let mut segment = Waiting::from([(head, arrival)]);
        while let Some((position, arrival)) = segment.pop_first() {
            let block = order.blocks[position];
            for (next, arrival) in
                walker.encode_block(block, arrival, &|next| live[next].clone())?
            {
                let queue = if order.is_head[next] {
                    &mut heads
                } else {
                    &mut segment
                };
                walker.enqueue(queue, order.position[next], arrival);
            }
        }
    }
    Ok(())
}
