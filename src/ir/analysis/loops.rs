//! The natural loops and the dominator tree of a function.

use super::BlockOrder;
use crate::ir::{BlockId, FnAttributes, Function, LoopId, ValueId};
use index_vec::{IndexVec, index_vec};
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use std::collections::BTreeSet;

pub struct Loop {
    pub header: BlockId,
    /// Its blocks, including those of inner loops.
    pub blocks: BTreeSet<BlockId>,
    /// The blocks that branch back to the header.
    pub latches: Vec<BlockId>,
    pub parent: Option<LoopId>,
}

pub struct Loops {
    pub order: BlockOrder,
    /// The loops, each after its parent.
    pub all: IndexVec<LoopId, Loop>,
    /// The innermost loop that holds each block.
    pub innermost: IndexVec<BlockId, Option<LoopId>>,
    /// The block of each reachable instruction.
    pub home: IndexVec<ValueId, Option<BlockId>>,
    pub predecessors: IndexVec<BlockId, Vec<BlockId>>,
    immediate_dominator: IndexVec<BlockId, Option<BlockId>>,
}

/// `None` for the entry block and for unreachable blocks.
fn immediate_dominators(
    predecessors: &IndexVec<BlockId, Vec<BlockId>>,
) -> IndexVec<BlockId, Option<BlockId>> {
    let node = |block: BlockId| NodeIndex::new(block.index());
    let mut graph = DiGraph::<(), ()>::new();
    for _ in predecessors {
        graph.add_node(());
    }
    for (to, sources) in predecessors.iter_enumerated() {
        for from in sources {
            graph.add_edge(node(*from), node(to), ());
        }
    }
    let tree = dominators::simple_fast(&graph, node(BlockId::ENTRY));
    let dominator = |block| Some(BlockId::new(tree.immediate_dominator(node(block))?.index()));
    predecessors.indices().map(dominator).collect()
}

impl Loops {
    /// `None` if the control flow is irreducible.
    pub fn of(function: &Function) -> Option<Loops> {
        let order = BlockOrder::of(function);
        let predecessors = order.predecessors(function);
        let mut all = IndexVec::new();
        let mut innermost = index_vec![None; function.blocks.len()];
        for &header in order.blocks.iter().filter(|block| order.is_head[**block]) {
            let follows_header = |block: &BlockId| order.position[*block] >= order.position[header];
            let latches: Vec<BlockId> = predecessors[header]
                .iter()
                .copied()
                .filter(follows_header)
                .collect();
            let mut blocks = BTreeSet::from([header]);
            let mut waiting = latches.clone();
            while let Some(block) = waiting.pop() {
                if !follows_header(&block) {
                    // This block reaches a latch without passing the header.
                    return None;
                }
                if blocks.insert(block) {
                    waiting.extend(&predecessors[block]);
                }
            }
            let parent = innermost[header];
            for block in &blocks {
                innermost[*block] = Some(all.next_idx());
            }
            all.push(Loop {
                header,
                blocks,
                latches,
                parent,
            });
        }
        let mut home = index_vec![None; function.values.len()];
        for block in &order.blocks {
            for id in &function.blocks[*block].body {
                home[*id] = Some(*block);
            }
        }
        Some(Loops {
            immediate_dominator: immediate_dominators(&predecessors),
            order,
            all,
            innermost,
            home,
            predecessors,
        })
    }

    /// The strict dominators of a block, nearest first.
    pub fn dominators(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.immediate_dominator[block], |dominator| {
            self.immediate_dominator[*dominator]
        })
    }

    /// The loops that hold a block, innermost first.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block], |inner| self.all[*inner].parent)
    }

    /// Whether a value is computed inside the loop.
    pub fn defines(&self, loop_id: LoopId, value: ValueId) -> bool {
        self.home[value].is_some_and(|block| self.all[loop_id].blocks.contains(&block))
    }

    /// The instructions of a loop, with its blocks in reverse postorder.
    pub fn instructions<'a>(
        &'a self,
        function: &'a Function,
        loop_id: LoopId,
    ) -> impl Iterator<Item = ValueId> + 'a {
        let blocks = self
            .order
            .blocks
            .iter()
            .filter(move |block| self.all[loop_id].blocks.contains(block));
        blocks.flat_map(|block| function.blocks[*block].body.iter().copied())
    }

    /// Whether the loop must terminate or have an observable effect, by an attribute of the
    /// function or by `llvm.loop.mustprogress` on it or on an enclosing loop.
    ///
    /// With `by_all` a loop counts as marked only if all its latches are, and otherwise if any is.
    pub fn must_progress(&self, function: &Function, loop_id: LoopId, by_all: bool) -> bool {
        let latch_is_marked = |latch: &BlockId| function.blocks[*latch].must_progress;
        let is_marked = |enclosing: LoopId| {
            let mut latches = self.all[enclosing].latches.iter();
            if by_all {
                latches.all(latch_is_marked)
            } else {
                latches.any(latch_is_marked)
            }
        };
        function
            .fn_attributes
            .intersects(FnAttributes::MUSTPROGRESS | FnAttributes::WILLRETURN)
            || self.around(self.all[loop_id].header).any(is_marked)
    }
}
