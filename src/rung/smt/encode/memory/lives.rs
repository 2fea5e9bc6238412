//! Which local blocks are alive at once, and so cannot have the same address.
//!
//! A block that both functions make has one address in both. That is one of the source's choices only if the target keeps
//! apart all the blocks that the source does.

use super::blocks::number;
use crate::ir::{FIRST_PRIVATE, OBJECT_BITS};
use crate::rung::smt::encode::Encoder;
use crate::solver::terms::{FALSE, Term, Terms};
use std::collections::BTreeMap;

#[derive(Clone, Default)]
pub struct Lives {
    /// The condition that a block has an address, which it may have without ever being alive.
    placed: BTreeMap<u32, Term>,
    /// For two blocks, the lesser first, the condition that they are alive at once.
    together: BTreeMap<[u32; 2], Term>,
}

impl Lives {
    pub(super) fn place(&mut self, block: u32, exists: Term) {
        self.placed.insert(block, exists);
    }

    /// The conditions under which two blocks that live together here do not in the target.
    pub fn parted_in(&self, terms: &mut Terms, target: &Lives) -> Vec<Term> {
        let parted = |(blocks, together): (&[u32; 2], &Term)| {
            let are_parted = terms.not(target.together.get(blocks).copied().unwrap_or(FALSE));
            let [first, second] =
                blocks.map(|own| target.placed.get(&own).copied().unwrap_or(FALSE));
            terms.all(&[*together, first, second, are_parted])
        };
        self.together.iter().map(parted).collect()
    }
}

impl Encoder<'_> {
    /// Once a local block has come to life.
    pub(super) fn note_birth(&mut self, block: Term) {
        let (reached, (terms, world)) = (self.reached, self.parts());
        // Nothing sees the address of a private block.
        let Some(born) = number(terms, block)
            .map(|own| own as u32)
            .filter(|own| *own < FIRST_PRIVATE)
        else {
            return;
        };
        let others = world
            .outside
            .locals
            .keys()
            .copied()
            .filter(|own| *own < FIRST_PRIVATE && *own != born);
        for other in others.collect::<Vec<u32>>() {
            let block = terms.constant(OBJECT_BITS, other);
            let conditions = [
                reached,
                world.outside.is_alive(terms, world.state.memory, block),
            ];
            let now = terms.all(&conditions);
            let ever = world
                .effects
                .lives
                .together
                .entry([born.min(other), born.max(other)])
                .or_insert(FALSE);
            *ever = terms.any(&[*ever, now]);
        }
    }
}
