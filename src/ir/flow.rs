//! The order of a function's blocks, and where its cycles are.

use super::{BlockId, Function};
use index_vec::{IndexVec, index_vec};
use std::collections::{BTreeMap, BTreeSet};

pub struct BlockOrder {
    /// The reachable blocks in reverse postorder: every edge goes forward, unless it closes a cycle.
    pub blocks: Vec<BlockId>,
    /// Each block's place in `blocks`.
    pub position: IndexVec<BlockId, usize>,
    /// Whether an edge comes back to each block.
    pub is_head: IndexVec<BlockId, bool>,
}

impl BlockOrder {
    pub fn of(function: &Function) -> BlockOrder {
        let count = function.blocks.len();
        let successors = |block: BlockId| function.blocks[block].terminator.successors();
        let mut seen = index_vec![false; count];
        let mut blocks = Vec::new();
        let mut stack: Vec<(BlockId, Vec<BlockId>)> =
            vec![(BlockId::ENTRY, successors(BlockId::ENTRY))];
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

    pub fn has_cycle(&self) -> bool {
        self.is_head.contains(&true)
    }

    /// Among the reachable blocks.
    pub fn predecessors(&self, function: &Function) -> IndexVec<BlockId, Vec<BlockId>> {
        let mut predecessors = index_vec![Vec::new(); function.blocks.len()];
        for block in &self.blocks {
            function.blocks[*block]
                .terminator
                .successors()
                .into_iter()
                .for_each(|next| predecessors[next].push(*block));
        }
        predecessors
    }

    /// For each head, the later heads that lie on a cycle through it. All are given by their positions.
    pub fn inner_heads(&self, function: &Function) -> BTreeMap<usize, BTreeSet<usize>> {
        let predecessors = self.predecessors(function);
        let inside = |head: &BlockId| {
            let (mut body, mut stack): (BTreeSet<usize>, Vec<BlockId>) =
                (BTreeSet::new(), predecessors[*head].clone());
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
    /// Each phi of a block, with what it gives when control comes from another.
    pub fn phis(
        &self,
        from: BlockId,
        to: BlockId,
    ) -> impl Iterator<Item = (super::ValueId, super::ValueId)> {
        self.blocks[to]
            .body
            .iter()
            .map_while(move |id| match &self.values[*id].definition {
                super::Definition::Phi(arms, _) => arms
                    .iter()
                    .find(|(own, _)| *own == from)
                    .map(|(_, arm)| (*id, *arm)),
                _ => None,
            })
    }

    /// Whether an instruction lies on a cycle.
    pub fn may_repeat(&self, id: super::ValueId) -> bool {
        let Some(home) = self
            .blocks
            .iter()
            .position(|block| block.body.contains(&id))
        else {
            return false;
        };
        let (mut waiting, mut seen) = (
            self.blocks[home].terminator.successors(),
            index_vec![false; self.blocks.len()],
        );
        while let Some(block) = waiting.pop() {
            if !std::mem::replace(&mut seen[block], true) {
                waiting.extend(self.blocks[block].terminator.successors());
            }
        }
        seen[home]
    }

    /// The landing pad of a call that is an `invoke`.
    pub fn unwinds_to(&self, call: super::ValueId) -> Option<BlockId> {
        self.personality?;
        self.blocks.iter().find_map(|block| match block.terminator {
            super::Terminator::Invoke { unwind, .. } if block.body.last() == Some(&call) => {
                Some(unwind)
            }
            _ => None,
        })
    }
}
