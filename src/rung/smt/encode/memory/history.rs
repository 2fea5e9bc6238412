//! The accesses that a function has made so far, by which its promises are judged.

use super::Surroundings;
use super::blocks::is_number;
use super::outside::AbstractionLevel;
use super::pointers::Pointer;
use super::reading::overlap;
use crate::ir::{Access, TAG_BITS};
use crate::solver::terms::{Operator, TRUE, Term, Terms};

#[derive(Clone)]
pub struct Touch {
    pub when: Term,
    pub pointer: Pointer,
    pub length: Term,
    pub access: Access,
    pub writes: bool,
}

impl Touch {
    /// The condition that it is made, and takes in the byte.
    fn covers(&self, terms: &mut Terms, byte: Pointer) -> Term {
        let (one, same_block) = (
            terms.constant(byte.space.bits, 1u8),
            terms.equal(self.pointer.block, byte.block),
        );
        let overlaps = overlap(
            terms,
            same_block,
            [(byte.address, one), (self.pointer.address, self.length)],
        );
        terms.all(&[self.when, overlaps])
    }
}

/// Writes to places that are not known: a callee's, or those that a loop of the source is taken to have made.
#[derive(Clone, Copy)]
pub struct Stray {
    pub when: Term,
    /// The argument in whose block they lie, if they are confined to one.
    pub through: Option<Pointer>,
    /// The call that makes them. Without one, every byte counts as written.
    pub event: Option<Term>,
}

/// Whose writes count.
#[derive(Clone, Copy, PartialEq)]
pub enum Writers {
    Sure,
    /// A callee's too. The world says which bytes it writes, for both functions alike.
    Possible,
}

impl Surroundings<'_> {
    /// Whether the function has written the byte, through a pointer with this tag if one is given.
    pub(super) fn has_written(
        &self,
        terms: &mut Terms,
        byte: Pointer,
        tag: Option<u32>,
        writers: Writers,
    ) -> Term {
        let has_tag = |terms: &mut Terms, own: Pointer| {
            tag.map_or(TRUE, |tag| is_number(terms, own.tag, tag.into()))
        };
        let mut ways = Vec::new();
        for own in self.accesses.iter().filter(|own| own.writes) {
            let conditions = [has_tag(terms, own.pointer), own.covers(terms, byte)];
            ways.push(terms.all(&conditions));
        }
        for own in self.strays.iter().filter(|_| writers == Writers::Possible) {
            let mut conditions = vec![own.when];
            if let Some(through) = own.through {
                conditions.extend([
                    has_tag(terms, through),
                    terms.equal(through.block, byte.block),
                ]);
            }
            // The model's callees write all that they can.
            if let Some(event) = own
                .event
                .filter(|_| self.outside.abstraction != AbstractionLevel::Tidy)
            {
                let (writes, tag) = (
                    terms.named_function("writes", byte.space.bits.into()),
                    terms.constant(TAG_BITS, tag.unwrap_or(0)),
                );
                let provenance = terms.binary(Operator::Concat, tag, byte.block);
                conditions.push(terms.make(writes, 1, &[event, provenance, byte.address]));
            }
            ways.push(terms.all(&conditions));
        }
        terms.any(&ways)
    }

    /// Whether the function has accessed the byte, or with `only_writes` written it, through a pointer without this tag.
    pub(super) fn has_used_aside(
        &self,
        terms: &mut Terms,
        byte: Pointer,
        tag: u32,
        only_writes: bool,
    ) -> Term {
        let mut ways = Vec::new();
        for own in self
            .accesses
            .iter()
            .filter(|own| own.writes || !only_writes)
        {
            let has_tag = is_number(terms, own.pointer.tag, tag.into());
            let conditions = [terms.not(has_tag), own.covers(terms, byte)];
            ways.push(terms.all(&conditions));
        }
        terms.any(&ways)
    }
}
