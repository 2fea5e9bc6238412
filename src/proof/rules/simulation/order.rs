//! The order in which the blocks of a function are walked.

use crate::ir::{BlockId, Definition, Flags, Function, LoopId, Loops, MemoryOp, ValueId};
use crate::rung::smt::simulation::Liveness;
use index_vec::{IndexVec, index_vec};

/// The control flow of one function.
pub struct Layout {
    pub loops: Loops,
    pub liveness: Liveness,
    /// The place of each block in an order in which only back edges go backwards, and the blocks of
    /// each loop stand together.
    rank: IndexVec<BlockId, usize>,
}

/// Where some runs of a function are waiting. Those at one position can be joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// In a step, how many back edges of its loop have been taken, or [`Position::OUTSIDE`].
    pub lap: u32,
    pub(super) rank: usize,
    pub block: BlockId,
    /// 0, unless the runs at the block are kept apart.
    pub case: usize,
}

impl Position {
    /// The lap of a run that has left the loop.
    pub const OUTSIDE: u32 = u32::MAX;
}

impl Layout {
    pub fn new(function: &Function, loops: Loops) -> Layout {
        let mut blocks = loops.order.blocks.clone();
        blocks.sort_by_cached_key(|&block| {
            let headers = loops.around(block).map(|it| loops.all[it].header);
            let mut key = Vec::from_iter(
                [block]
                    .into_iter()
                    .chain(headers)
                    .map(|it| loops.order.position[it]),
            );
            key.reverse();
            key
        });
        let mut rank = index_vec![usize::MAX; function.blocks.len()];
        for (place, block) in blocks.into_iter().enumerate() {
            rank[block] = place;
        }
        Layout {
            liveness: Liveness::of(function, &loops),
            loops,
            rank,
        }
    }

    /// Whether the blocks from the header of the loop `id` up to `cut` change nothing and make no
    /// choice. The invariant can then be stated at the header, and a step may assume their conditions.
    pub fn only_tests_before(&self, function: &Function, id: LoopId, cut: BlockId) -> bool {
        let this = &self.loops.all[id];
        let is_test = |value: &ValueId| match &function.values[*value].definition {
            Definition::Phi(_, flags) => *flags == Flags::NONE,
            Definition::Compute(compute) => !compute.may_choose(),
            definition => matches!(
                definition.memory_op(),
                Some(
                    MemoryOp::Load(_)
                        | MemoryOp::Gep { .. }
                        | MemoryOp::Compare(..)
                        | MemoryOp::Identity
                )
            ),
        };
        let mut before = this
            .blocks
            .iter()
            .filter(|it| self.rank[**it] < self.rank[cut]);
        cut != this.header
            && before.all(|it| {
                self.loops.innermost[*it] == Some(id)
                    && !this.latches.contains(it)
                    && function.blocks[*it].body.iter().all(is_test)
            })
    }

    pub fn position(&self, lap: u32, block: BlockId) -> Position {
        Position {
            lap,
            rank: self.rank[block],
            block,
            case: 0,
        }
    }

    /// Where an edge to `block` leads from `lap` of a step of this loop.
    pub fn position_after(&self, step: Option<LoopId>, lap: u32, block: BlockId) -> Position {
        let lap = match step.map(|it| &self.loops.all[it]) {
            Some(it) if lap == Position::OUTSIDE || !it.blocks.contains(&block) => {
                Position::OUTSIDE
            }
            Some(it) if it.header == block => lap + 1,
            _ => lap,
        };
        self.position(lap, block)
    }
}
