//! Guesses how the iterations of a source loop line up with those of a target loop, after passes
//! such as loop rotation, peeling, unrolling and vectorisation.

use super::loop_view::{LoopPair, LoopView};
use crate::ir::BlockId;
use crate::rung::smt::plan::LoopAlignment;
use indexmap::IndexSet;

/// Up to this many peeled iterations are tried even if the loop counters do not suggest peeling.
const MAX_BLIND_PEELING: u32 = 3;
/// The most source iterations that may be peeled, or that one target iteration may stand for.
const MAX_ITERATIONS: u32 = 16;
/// How many source blocks, besides the header, are tried as the counterpart of the target's header.
const MAX_START_BLOCKS: usize = 4;

/// A header phi that advances by a constant other than zero.
#[derive(Clone, Copy)]
struct Counter {
    increment: i128,
    start: Option<i128>,
}

fn counters(view: LoopView<'_>) -> Vec<Counter> {
    let counter = |phi| {
        Some(Counter {
            increment: view.constant_increment(phi).filter(|by| *by != 0)?,
            start: view.constant_start(phi),
        })
    };
    view.header_phis().filter_map(counter).collect()
}

/// The alignments to try, the likeliest first. `has_remainder` says that the target follows this
/// loop by another for the same source loop, as it does with the remainder of a vectorised loop.
pub fn alignments(loop_pair: LoopPair<'_>, has_remainder: bool) -> Vec<LoopAlignment> {
    let source = loop_pair.source;
    let Some(target) = loop_pair.target else {
        return vec![LoopAlignment {
            start: source.header(),
            peeled: 0,
            stride: 1,
        }];
    };
    let tgt_counters = counters(target);
    let mut counter_pairs = Vec::new();
    for src in counters(source) {
        counter_pairs.extend(tgt_counters.iter().map(|tgt| (src, *tgt)));
    }
    let strides = strides(source, target, &counter_pairs, has_remainder);
    let peelings = peelings(&counter_pairs);
    let mut ranked = Vec::new();
    for (start_rank, start) in start_blocks(source, target).into_iter().enumerate() {
        for (stride_rank, &stride) in strides.iter().enumerate() {
            for (peeling_rank, &peeled) in peelings.iter().enumerate() {
                // Alignments are tried in order of cost. The second-best start block is cheaper
                // than the second-best stride, which is cheaper than peeling that no counter
                // suggests.
                let peeling_weight = if peeled == 0 { 1 } else { 6 };
                let cost = 2 * start_rank + 4 * stride_rank + peeling_weight * peeling_rank;
                let alignment = LoopAlignment {
                    start,
                    peeled,
                    stride,
                };
                ranked.push((cost, alignment));
            }
        }
    }
    ranked.sort_by_key(|(cost, _)| *cost);
    ranked.into_iter().map(|(_, alignment)| alignment).collect()
}

/// The source blocks that may correspond to the target's header: the source's header, and the block
/// after each exit test. If only the target is rotated, the block after the first test is tried
/// first.
fn start_blocks(source: LoopView<'_>, target: LoopView<'_>) -> Vec<BlockId> {
    let order = &source.loops.order;
    let is_directly_inside = |block: &BlockId| source.loops.innermost[*block] == Some(source.id);
    let next_in_loop = |block: BlockId| {
        let successors = source.function.blocks[block].terminator.successors();
        successors
            .into_iter()
            .filter(|next| is_directly_inside(next) && *next != source.header())
            .min_by_key(|next| order.position[*next])
    };
    let mut starts: Vec<BlockId> = order
        .blocks
        .iter()
        .copied()
        .filter(|block| is_directly_inside(block) && decides_exit(source, *block))
        .filter_map(next_in_loop)
        .take(MAX_START_BLOCKS)
        .collect();
    let only_target_is_rotated = is_rotated(target) && !is_rotated(source);
    starts.insert(
        usize::from(only_target_is_rotated).min(starts.len()),
        source.header(),
    );
    starts
}

/// How many source iterations one target iteration may stand for, the likeliest number first. Each
/// of `counter_pairs` is a source counter and a target counter: `i += 1` and `i += 4` suggest 4.
fn strides(
    source: LoopView<'_>,
    target: LoopView<'_>,
    counter_pairs: &[(Counter, Counter)],
    has_remainder: bool,
) -> IndexSet<u32> {
    let mut strides = Vec::new();
    for (src, tgt) in counter_pairs {
        if tgt.increment % src.increment == 0
            && let Ok(ratio) = u32::try_from(tgt.increment.abs() / src.increment.abs())
            && ratio <= MAX_ITERATIONS
        {
            strides.push(ratio);
        }
    }
    strides.push(1);
    // Without counters to compare, a target body that is k times as long suggests unrolling by k.
    if counter_pairs.is_empty() {
        let size = |view: LoopView<'_>| view.instructions().filter(|id| !view.is_phi(*id)).count();
        let src_size = (size(source) as u32).saturating_sub(1).max(1);
        strides.extend((2..=4).filter(|factor| size(target) as u32 + 2 >= src_size * factor));
    }
    let has_equal_counters = counter_pairs
        .iter()
        .any(|(src, tgt)| src.increment == tgt.increment);
    let is_one_likeliest = counter_pairs.is_empty() || has_equal_counters && !has_remainder;
    strides.sort_by_key(|stride| (*stride == 1) != is_one_likeliest);
    strides.into_iter().collect()
}

/// How many iterations the target may have peeled off, the likeliest number first. For example, a
/// source counter that starts at 0 and a target counter that starts at 1 suggest one iteration.
fn peelings(counter_pairs: &[(Counter, Counter)]) -> IndexSet<u32> {
    let head_start = |(src, tgt): &(Counter, Counter)| {
        if src.increment != tgt.increment {
            return None;
        }
        u32::try_from((tgt.start? - src.start?) / src.increment).ok()
    };
    let suggested = counter_pairs.iter().filter_map(head_start).min();
    suggested
        .into_iter()
        .chain(0..=MAX_BLIND_PEELING)
        .filter(|peeled| *peeled <= MAX_ITERATIONS)
        .collect()
}

/// Whether `block` can end the loop: either it exits, or it passes a constant to a phi on which its
/// successor branches out of the loop, as unoptimised code does for `while (a && b)`.
fn decides_exit(view: LoopView<'_>, block: BlockId) -> bool {
    let function = view.function;
    let exits_on_constant = |next: BlockId| {
        let condition = function.blocks[next].terminator.operand();
        let mut incoming = function.phis(block, next);
        view.is_exiting(next)
            && incoming
                .any(|(phi, value)| Some(phi) == condition && function.literal(value).is_some())
    };
    let successors = function.blocks[block].terminator.successors();
    view.is_exiting(block) || successors.into_iter().any(exits_on_constant)
}

/// Whether the loop has do-while form: a latch has the exit test, or follows it through a few empty
/// blocks.
pub fn is_rotated(view: LoopView<'_>) -> bool {
    let skip_empty_block = |block: &BlockId| match view.loops.predecessors[*block][..] {
        [only] if view.function.blocks[*block].body.is_empty() && !view.is_exiting(*block) => {
            Some(only)
        }
        _ => None,
    };
    view.info().latches.iter().any(|latch| {
        std::iter::successors(Some(*latch), skip_empty_block)
            .take(8)
            .any(|block| view.is_exiting(block))
    })
}
