//! The natural loops of a function, and which blocks dominate which.

use super::{BlockId, BlockOrder, Definition, FnAttributes, Function, LoopId, ValueId};
use index_vec::{IndexVec, index_vec};
use std::collections::BTreeSet;

pub struct Loop {
    pub header: BlockId,
    /// With those of the loops inside it.
    pub blocks: BTreeSet<BlockId>,
    /// The blocks that go back to the header.
    pub latches: Vec<BlockId>,
    pub parent: Option<LoopId>,
}

pub struct Loops {
    pub order: BlockOrder,
    /// Each comes after the one around it.
    pub all: IndexVec<LoopId, Loop>,
    pub innermost: IndexVec<BlockId, Option<LoopId>>,
    /// The block of each instruction that can be reached.
    pub home: IndexVec<ValueId, Option<BlockId>>,
    pub predecessors: IndexVec<BlockId, Vec<BlockId>>,
    dominator: IndexVec<BlockId, Option<BlockId>>,
}

fn immediate_dominators(
    order: &BlockOrder,
    predecessors: &IndexVec<BlockId, Vec<BlockId>>,
) -> IndexVec<BlockId, Option<BlockId>> {
    let mut dominator = index_vec![None; predecessors.len()];
    // One pass is enough where every cycle is a natural loop.
    for block in &order.blocks {
        let earlier = predecessors[*block]
            .iter()
            .copied()
            .filter(|own| order.position[*own] < order.position[*block]);
        dominator[*block] = earlier.reduce(|mut own, mut other| {
            while own != other {
                let later = if order.position[own] > order.position[other] {
                    &mut own
                } else {
                    &mut other
                };
                *later = dominator[*later].unwrap_or(BlockId::ENTRY);
            }
            own
        });
    }
    dominator
}

impl Loops {
    /// `None` if a cycle can be entered at two blocks.
    pub fn of(function: &Function) -> Option<Loops> {
        let order = BlockOrder::of(function);
        let predecessors = order.predecessors(function);
        let (mut all, mut innermost) = (IndexVec::new(), index_vec![None; function.blocks.len()]);
        for header in order
            .blocks
            .iter()
            .copied()
            .filter(|own| order.is_head[*own])
        {
            let is_later = |own: &BlockId| order.position[*own] >= order.position[header];
            let latches: Vec<BlockId> = predecessors[header]
                .iter()
                .copied()
                .filter(is_later)
                .collect();
            let (mut blocks, mut waiting) = (BTreeSet::from([header]), latches.clone());
            while let Some(block) = waiting.pop() {
                is_later(&block).then_some(())?;
                waiting.extend(
                    blocks
                        .insert(block)
                        .then_some(&predecessors[block])
                        .into_iter()
                        .flatten(),
                );
            }
            let parent = innermost[header];
            blocks
                .iter()
                .for_each(|block| innermost[*block] = Some(all.next_idx()));
            all.push(Loop {
                header,
                blocks,
                latches,
                parent,
            });
        }
        let mut home = index_vec![None; function.values.len()];
        for block in &order.blocks {
            function.blocks[*block]
                .body
                .iter()
                .for_each(|id| home[*id] = Some(*block));
        }
        let dominator = immediate_dominators(&order, &predecessors);
        Some(Loops {
            order,
            all,
            innermost,
            home,
            predecessors,
            dominator,
        })
    }

    /// Those that strictly dominate a block, from the nearest on.
    pub fn dominators(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.dominator[block], |own| self.dominator[*own])
    }

    /// The loops that hold a block, from the innermost on.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block], |own| self.all[*own].parent)
    }

    /// The operands of an instruction, without the arms of a phi from blocks that cannot be reached.
    pub fn live_operands(&self, function: &Function, id: ValueId) -> Vec<ValueId> {
        let Definition::Phi(arms, _) = &function.values[id].definition else {
            return function.values[id].definition.operands();
        };
        arms.iter()
            .filter(|(from, _)| self.order.position[*from] != usize::MAX)
            .map(|(_, arm)| *arm)
            .collect()
    }

    pub fn defines(&self, own: LoopId, value: ValueId) -> bool {
        self.home[value].is_some_and(|block| self.all[own].blocks.contains(&block))
    }

    /// Whether a value has been computed whenever the loop is entered.
    pub fn comes_before(&self, own: LoopId, value: ValueId) -> bool {
        self.home[value].is_none_or(|home| {
            self.dominators(self.all[own].header)
                .any(|block| block == home)
        })
    }

    /// The instructions of a loop, block by block in their order.
    pub fn instructions<'a>(
        &'a self,
        function: &'a Function,
        own: LoopId,
    ) -> impl Iterator<Item = ValueId> + 'a {
        let blocks = self
            .order
            .blocks
            .iter()
            .filter(move |block| self.all[own].blocks.contains(block));
        blocks.flat_map(|block| function.blocks[*block].body.iter().copied())
    }

    /// Whether it is promised to end or to have effects: by all its latches, or else by any.
    pub fn must_progress(&self, function: &Function, own: LoopId, by_all: bool) -> bool {
        let is_marked = |own: LoopId| {
            let mut marks = self.all[own]
                .latches
                .iter()
                .map(|latch| function.blocks[*latch].must_progress);
            if by_all {
                marks.all(|own| own)
            } else {
                marks.any(|own| own)
            }
        };
        function
            .fn_attributes
            .intersects(FnAttributes::MUSTPROGRESS | FnAttributes::WILLRETURN)
            || self.around(self.all[own].header).any(is_marked)
    }
}
