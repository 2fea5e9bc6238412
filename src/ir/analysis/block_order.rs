//! Orders the blocks of a function, and finds its cycles. It also handles irreducible control flow.

use crate::ir::{BlockId, Function, MemoryOp, Pair, ValueId};
use index_vec::{IndexVec, index_vec};
use std::collections::{BTreeMap, BTreeSet};

pub struct BlockOrder {
    /// The reachable blocks in reverse postorder: every edge goes forward, unless it closes a
    /// cycle.
    pub blocks: Vec<BlockId>,
    /// Each block's position in `blocks`, or `usize::MAX` if it is unreachable.
    pub position: IndexVec<BlockId, usize>,
    /// Whether each block is the target of a backward edge.
    pub is_head: IndexVec<BlockId, bool>,
}

impl BlockOrder {
    pub fn of(function: &Function) -> BlockOrder {
        let count = function.blocks.len();
        let successors = |block: BlockId| function.blocks[block].terminator.successors();
        let mut seen = index_vec![false; count];
        let mut blocks = Vec::new();
        let mut stack = vec![(BlockId::ENTRY, successors(BlockId::ENTRY))];
        seen[BlockId::ENTRY] = true;
        while let Some((block, waiting)) = stack.last_mut() {
            match waiting.pop() {
                Some(next) if std::mem::replace(&mut seen[next], true) => {}
                Some(next) => stack.push((next, successors(next))),
                None => {
                    blocks.push(*block);
                    stack.pop();
                }
            }
        }
        blocks.reverse();
        let mut position = index_vec![usize::MAX; count];
        for (place, block) in blocks.iter().enumerate() {
            position[*block] = place;
        }
        let mut is_head = index_vec![false; count];
        for (place, block) in blocks.iter().enumerate() {
            for head in successors(*block)
                .into_iter()
                .filter(|next| position[*next] <= place)
            {
                is_head[head] = true;
            }
        }
        BlockOrder {
            blocks,
            position,
            is_head,
        }
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.position[block] != usize::MAX
    }

    pub fn has_cycle(&self) -> bool {
        self.is_head.contains(&true)
    }

    /// The reachable predecessors of each block, listed once for each edge.
    pub fn predecessors(&self, function: &Function) -> IndexVec<BlockId, Vec<BlockId>> {
        let mut predecessors = index_vec![Vec::new(); function.blocks.len()];
        for block in &self.blocks {
            for next in function.blocks[*block].terminator.successors() {
                predecessors[next].push(*block);
            }
        }
        predecessors
    }

    /// For each [head](Self::is_head), the later heads that lie on a cycle through it. Blocks are
    /// given by their positions.
    pub fn inner_heads(&self, function: &Function) -> BTreeMap<usize, BTreeSet<usize>> {
        let predecessors = self.predecessors(function);
        let inside = |head: &BlockId| {
            let mut body = BTreeSet::new();
            let mut stack = predecessors[*head].clone();
            while let Some(block) = stack.pop() {
                if self.position[block] > self.position[*head] && body.insert(self.position[block])
                {
                    stack.extend(&predecessors[block]);
                }
            }
            body.retain(|position| self.is_head[self.blocks[*position]]);
            (self.position[*head], body)
        };
        self.blocks
            .iter()
            .filter(|block| self.is_head[**block])
            .map(inside)
            .collect()
    }
}

impl Function {
    /// Whether an instruction lies on a cycle.
    pub fn may_repeat(&self, id: ValueId) -> bool {
        let Some((home, _)) = self.locate(id) else {
            return false;
        };
        let mut waiting = self.blocks[home].terminator.successors();
        let mut seen = index_vec![false; self.blocks.len()];
        while let Some(block) = waiting.pop() {
            if !std::mem::replace(&mut seen[block], true) {
                waiting.extend(self.blocks[block].terminator.successors());
            }
        }
        seen[home]
    }

    /// Whether an alias scope is declared inside a cycle, so that it separates only the accesses of
    /// one iteration.
    pub fn renews_scopes(&self) -> bool {
        let declares = |id: &ValueId| {
            let definition = &self.values[*id].definition;
            definition.memory_op() == Some(&MemoryOp::Marker) && definition.aliasing().has_scopes()
        };
        self.instructions()
            .filter(declares)
            .any(|id| self.may_repeat(id))
    }
}

impl Pair {
    pub fn has_cycle(&self) -> bool {
        self.functions()
            .into_iter()
            .any(|function| BlockOrder::of(function).has_cycle())
    }
}
