//! The order of a function's blocks, and where its cycles are.

use super::{BlockId, Function};

pub struct BlockOrder {
    /// The reachable blocks in reverse postorder: every edge goes forward, unless it closes a cycle.
    pub blocks: Vec<BlockId>,
    /// Each block's place in `blocks`.
    pub position: Vec<usize>,
    /// For the head of a cycle, the last position from which an edge comes back to it.
    pub last_latch: Vec<Option<usize>>,
}

impl BlockOrder {
    pub fn of(function: &Function) -> BlockOrder {
        let count: usize = function.blocks.len();
        let successors = |block: BlockId| function.blocks[block].terminator.successors();
        let mut seen: Vec<bool> = vec![false; count];
        let mut blocks: Vec<BlockId> = Vec::new();
        let mut stack: Vec<(BlockId, Vec<BlockId>)> = vec![(0, successors(0))];
        seen[0] = true;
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
        let mut position: Vec<usize> = vec![usize::MAX; count];
        for (place, block) in blocks.iter().enumerate() {
            position[*block] = place;
        }
        let mut last_latch: Vec<Option<usize>> = vec![None; count];
        for (place, block) in blocks.iter().enumerate() {
            for head in successors(*block).into_iter().filter(|next| position[*next] <= place) {
                last_latch[head] = Some(place);
            }
        }
        BlockOrder { blocks, position, last_latch }
    }

    pub fn has_cycle(&self) -> bool {
        self.last_latch.iter().any(Option::is_some)
    }
}
