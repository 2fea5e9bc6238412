//! The elements that a loop has filled or copied so far.

use super::State;
use super::blocks::{Property, at_most, is_number, resized};
use super::log::Change;
use super::pointers::Pointer;
use super::reading::{Chunk, overlap};
use crate::ir::{Access, Space};
use crate::rung::smt::encode::Encoder;
use crate::rung::smt::encode::values::Lane;
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};

/// So many elements of one size from a pointer on, filled with one byte or copied.
pub struct Stretch {
    pub to: Lane,
    /// The origin of a copy, or a value whose low byte fills it.
    pub from: Lane,
    pub is_copy: bool,
    pub space: Space,
    pub count: Term,
    pub size: u64,
}

impl Encoder<'_> {
    /// The pointers of a stretch, its length, and the condition that this is no product that has wrapped around.
    fn measured(&mut self, stretch: &Stretch) -> (Vec<Pointer>, Term, Term) {
        let lanes = [stretch.to]
            .into_iter()
            .chain(stretch.is_copy.then_some(stretch.from));
        let pointers: Vec<Pointer> = lanes.map(|own| self.pointer(own, stretch.space)).collect();
        let (terms, bits): (&mut Terms, u32) = (self.terms, stretch.space.bits);
        let (count, size) = (
            resized(terms, stretch.count, bits),
            terms.constant(bits, stretch.size),
        );
        let most = terms.constant(bits, (u64::MAX >> (u64::BITS + 1 - bits)) / stretch.size);
        (
            pointers,
            terms.binary(Operator::Mul, count, size),
            at_most(terms, count, most),
        )
    }

    /// Also that the next step goes on where the stretch ends.
    pub(in crate::rung::smt::encode) fn may_be_swept(
        &mut self,
        stretch: &Stretch,
        next: &Stretch,
    ) -> Term {
        let ((pointers, length, is_short), (nexts, ..)) =
            (self.measured(stretch), self.measured(next));
        let mut conditions = vec![is_short];
        conditions.extend(
            pointers
                .iter()
                .map(|own| self.is_dereferenceable(*own, length)),
        );
        let (terms, world) = self.parts();
        conditions.push(
            world
                .outside
                .property(terms, Property::Writable, pointers[0].block),
        );
        conditions.push(
            world
                .outside
                .is_alive(terms, world.state.memory, pointers[0].block),
        );
        let poison = terms.any(&[
            stretch.to.poison,
            if stretch.is_copy {
                stretch.from.poison
            } else {
                FALSE
            },
        ]);
        conditions.push(terms.not(poison));
        let ways = [is_number(terms, stretch.count, 0), terms.all(&conditions)];
        let mut facts = vec![terms.any(&ways)];
        for (own, next) in pointers.into_iter().zip(nexts) {
            let address = terms.binary(Operator::Add, own.address, length);
            facts.extend(
                [
                    (own.block, next.block),
                    (own.tag, next.tag),
                    (address, next.address),
                ]
                .map(|(own, next)| terms.equal(own, next)),
            );
        }
        terms.all(&facts)
    }

    pub(in crate::rung::smt::encode) fn sweep(&mut self, stretch: &Stretch) {
        let (pointers, length, _) = self.measured(stretch);
        let to = pointers[0];
        match pointers.get(1) {
            Some(from) => self.copy(to, *from, length),
            None => {
                let data = self.terms.extract(0, 8, stretch.from.bits);
                let byte = Chunk::plain(self.terms, data, stretch.from.poison);
                self.change(Change::Fill {
                    to,
                    length: Some(length),
                    byte,
                });
            }
        }
    }

    /// The promises of the function bear on what the steps so far have written and read, by these accesses.
    pub(in crate::rung::smt::encode) fn count_as_accessed(
        &mut self,
        stretch: &Stretch,
        accesses: &[Access],
    ) {
        let (pointers, length, _) = self.measured(stretch);
        let is_empty = is_number(self.terms, length, 0);
        let has_bytes = self.terms.not(is_empty);
        for (at, pointer) in pointers.into_iter().enumerate() {
            self.only_if(has_bytes, |this| {
                this.touch(pointer, length, &accesses[at], at == 0)
            });
        }
    }

    /// The condition that the next element is not the same byte over again, or is read from what has been written.
    pub(in crate::rung::smt::encode) fn breaks_pattern(&mut self, stretch: &Stretch) -> Term {
        let ((pointers, length, _), terms) = (self.measured(stretch), &mut *self.terms);
        let [to, from] = pointers[..] else {
            let byte = terms.extract(0, 8, stretch.from.bits);
            let all =
                (1..stretch.size).fold(byte, |high, _| terms.binary(Operator::Concat, high, byte));
            return if terms.width(all) == terms.width(stretch.from.bits) {
                terms.distinct(all, stretch.from.bits)
            } else {
                TRUE
            };
        };
        let (next, size) = (
            terms.binary(Operator::Add, from.address, length),
            terms.constant(stretch.space.bits, stretch.size),
        );
        let same_block = terms.equal(to.block, from.block);
        overlap(terms, same_block, [(next, size), (to.address, length)])
    }

    pub(in crate::rung::smt::encode) fn rewind_memory(&mut self, earlier: &State) {
        self.world().state.memory = earlier.memory;
    }
}
