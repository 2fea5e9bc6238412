//! Which local blocks are alive at once, and so cannot have the same address.
//!
//! A block that both functions make has one address in both. That is one of the source's choices only if the target keeps
//! apart all the blocks that the source does.

use super::blocks::number;
use crate::ir::{BLOCK_BITS, FIRST_PRIVATE, Function, MemoryOp, ValueId};
use crate::rung::smt::encode::Encoder;
use crate::rung::smt::terms::{FALSE, Term, Terms};
use std::collections::BTreeMap;

/// For two blocks, the lesser first, the condition that they are alive at once. For one block twice, that it ever is.
#[derive(Clone, Default)]
pub struct Lives(BTreeMap<(u32, u32), Term>);

impl Lives {
    fn of(&self, blocks: (u32, u32)) -> Term {
        self.0.get(&blocks).copied().unwrap_or(FALSE)
    }

    /// The conditions under which two blocks that live together here live only one after the other in the target.
    pub fn parted_in(&self, terms: &mut Terms, target: &Lives) -> Vec<Term> {
        let parted = |(&(first, second), &together): (&(u32, u32), &Term)| {
            let are_parted: Term = terms.not(target.of((first, second)));
            terms.all(&[together, target.of((first, first)), target.of((second, second)), are_parted])
        };
        self.0.iter().filter(|((first, second), _)| first != second).map(parted).collect()
    }
}

/// Whether a function may tell that two blocks have the same address.
pub fn compares_addresses(function: &Function) -> bool {
    let is_constant = |id: &ValueId| matches!(function.values[*id].definition, crate::ir::Definition::Constant(_));
    function.memory_instructions().any(|(_, own)| match own.op {
        MemoryOp::Compare(..) => !own.operands.iter().any(is_constant),
        ref other => matches!(other, MemoryOp::ToInteger | MemoryOp::ToAddress),
    })
}

impl Encoder<'_> {
    /// Once a local block has come to life.
    pub(super) fn note_birth(&mut self, block: Term) {
        let (reached, (terms, world)) = (self.reached, self.parts());
        let is_watched = |own: &u32| *own < FIRST_PRIVATE && world.compares_addresses;
        let Some(born) = number(terms, block).map(|own| own as u32).filter(is_watched) else { return };
        for other in world.outside.locals.keys().copied().filter(is_watched).collect::<Vec<u32>>() {
            let (block, blocks) = (terms.constant(BLOCK_BITS, other), (born.min(other), born.max(other)));
            let is_alive: Term = world.outside.is_alive(terms, world.state.memory, block);
            let ways: [Term; 2] = [world.effects.lives.of(blocks), terms.all(&[reached, is_alive])];
            world.effects.lives.0.insert(blocks, terms.any(&ways));
        }
    }
}
