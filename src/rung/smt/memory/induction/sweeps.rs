//! The effect on memory of a sweep: a loop that fills or copies one array element in each
//! iteration, and so acts like `memset` or `memcpy`.

use crate::ir::{Access, AddressSpace};
use crate::rung::smt::bitvector::{at_most, equals_constant, resized};
use crate::rung::smt::memory::Memory;
use crate::rung::smt::memory::hooks::{Hooks, MemoryAccess};
use crate::rung::smt::memory::log::{Change, Chunk};
use crate::rung::smt::memory::pointer::{Pointer, overlap};
use crate::rung::smt::memory::shared::Property;
use crate::rung::smt::values::Lane;
use crate::solver::terms::{FALSE, Operator, TRUE, Term};

/// The first `count` elements from the pointer `to` on, which a loop has filled with one byte or
/// copied.
pub struct SweptRange {
    pub to: Lane,
    /// For a copy, the pointer that it reads from. For a fill, the stored value, whose low byte is
    /// repeated.
    pub from: Lane,
    pub is_copy: bool,
    pub space: AddressSpace,
    pub count: Term,
    pub element_size: u64,
}

/// A [`SweptRange`] in bytes.
struct ByteRange {
    to: Pointer,
    /// Set for a copy.
    from: Option<Pointer>,
    length: Term,
    /// The condition that the length, `count * element_size`, does not overflow as a signed number.
    length_fits: Term,
}

impl ByteRange {
    fn pointers(&self) -> impl Iterator<Item = Pointer> {
        [self.to].into_iter().chain(self.from)
    }
}

impl Memory<'_, '_> {
    fn in_bytes(&mut self, range: &SweptRange) -> ByteRange {
        let to = self.pointer(range.to, range.space);
        let from = range.is_copy.then(|| self.pointer(range.from, range.space));
        let bits = range.space.bits;
        let count = resized(self.terms, range.count, bits);
        let element_size = self.terms.constant(bits, range.element_size);
        let max_length = u64::MAX >> (u64::BITS + 1 - bits);
        let max_count = self.terms.constant(bits, max_length / range.element_size);
        ByteRange {
            to,
            from,
            length: self.terms.binary(Operator::Mul, count, element_size),
            length_fits: at_most(self.terms, count, max_count),
        }
    }

    /// The condition that the elements swept so far, `done`, may all be accessed, and that the next
    /// iteration's pointers, those of `next`, point just past them.
    pub fn is_valid_sweep(&mut self, done: &SweptRange, next: &SweptRange) -> Term {
        let bytes = self.in_bytes(done);
        let next = self.in_bytes(next);
        let mut conditions = vec![bytes.length_fits];
        for pointer in bytes.pointers() {
            conditions.push(self.is_dereferenceable(pointer, bytes.length));
        }
        conditions.push(self.property(Property::Writable, bytes.to.object));
        conditions.push(self.is_alive(bytes.to.object));
        let terms = &mut *self.terms;
        let from_poison = if done.is_copy {
            done.from.poison
        } else {
            FALSE
        };
        let poison = terms.any(&[done.to.poison, from_poison]);
        conditions.push(terms.not(poison));
        let empty_or_accessible = [
            equals_constant(terms, done.count, 0),
            terms.all(&conditions),
        ];
        let mut facts = vec![terms.any(&empty_or_accessible)];
        for (start, next) in bytes.pointers().zip(next.pointers()) {
            let end = terms.binary(Operator::Add, start.address, bytes.length);
            facts.extend([
                terms.equal(start.object, next.object),
                terms.equal(start.tag, next.tag),
                terms.equal(end, next.address),
            ]);
        }
        terms.all(&facts)
    }

    /// Writes the whole range at once, as `memset` or `memcpy` would, without checking that this is
    /// allowed.
    pub fn apply_sweep(&mut self, hooks: &mut dyn Hooks, range: &SweptRange) {
        let ByteRange {
            to, from, length, ..
        } = self.in_bytes(range);
        if let Some(from) = from {
            return self.copy(hooks, to, from, length);
        }
        let data = self.terms.extract(0, 8, range.from.bits);
        let byte = Chunk::integer(self.terms, data, range.from.poison);
        self.log_change(Change::Fill {
            to,
            length: Some(length),
            byte,
        });
    }

    /// Reports the range to the hooks as written and, for a copy, as read, so that the function's
    /// attributes apply to it. `metadata` is that of the loop's store, followed by that of its
    /// load.
    pub fn report_sweep(
        &mut self,
        hooks: &mut dyn Hooks,
        range: &SweptRange,
        metadata: Vec<Access>,
    ) {
        let bytes = self.in_bytes(range);
        let is_empty = equals_constant(self.terms, bytes.length, 0);
        let has_bytes = self.terms.not(is_empty);
        for ((pointer, metadata), writes) in bytes.pointers().zip(metadata).zip([true, false]) {
            let access = MemoryAccess {
                pointer,
                length: bytes.length,
                metadata,
                writes,
            };
            self.only_if(has_bytes, |this| hooks.on_access(this, access));
        }
    }

    /// The condition that the next iteration does not act like one more element of a `memset` or
    /// `memcpy`. For a fill, the stored value is not one byte repeated. For a copy, the next
    /// element is read from the range already written.
    pub fn next_element_breaks_sweep(&mut self, done: &SweptRange) -> Term {
        let ByteRange {
            to, from, length, ..
        } = self.in_bytes(done);
        let terms = &mut *self.terms;
        let Some(from) = from else {
            let stored = done.from.bits;
            let byte = terms.extract(0, 8, stored);
            let repeated = (1..done.element_size)
                .fold(byte, |high, _| terms.binary(Operator::Concat, high, byte));
            return if terms.width(repeated) == terms.width(stored) {
                terms.distinct(repeated, stored)
            } else {
                TRUE
            };
        };
        let next_read = terms.binary(Operator::Add, from.address, length);
        let element_size = terms.constant(done.space.bits, done.element_size);
        let same_object = terms.equal(to.object, from.object);
        overlap(
            terms,
            same_object,
            [(next_read, element_size), (to.address, length)],
        )
    }
}
