//! A pointer as terms. In a lane, the address is in the low bits, the object above it, and the tag
//! on top.

use crate::ir::{AddressSpace, OBJECT_BITS, PROVENANCE_BITS, TAG_BITS};
use crate::rung::smt::bitvector::{add_constant, equals_constant, resized};
use crate::solver::terms::{Operator, TRUE, Term, Terms};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    /// Which parameter the pointer is based on, or 0 if none that matters.
    pub tag: Term,
    /// The number of the memory object that the pointer may access, or 0 if none.
    pub object: Term,
    pub address: Term,
    pub space: AddressSpace,
}

/// A pointer, and the condition that it is poison.
#[derive(Clone, Copy)]
pub struct PointerLane {
    pub pointer: Pointer,
    pub poison: Term,
}

impl Pointer {
    pub fn from_bits(terms: &mut Terms, bits: Term, space: AddressSpace) -> Pointer {
        let provenance = terms.field(bits, space.bits, PROVENANCE_BITS);
        let address = terms.field(bits, 0, space.bits);
        Pointer::with_provenance(terms, provenance, address, space)
    }

    pub(super) fn with_provenance(
        terms: &mut Terms,
        provenance: Term,
        address: Term,
        space: AddressSpace,
    ) -> Pointer {
        Pointer {
            tag: terms.field(provenance, OBJECT_BITS, TAG_BITS),
            object: terms.field(provenance, 0, OBJECT_BITS),
            address,
            space,
        }
    }

    /// A pointer with tag 0 into the object with this number.
    pub(super) fn to_object(
        terms: &mut Terms,
        object: u32,
        address: Term,
        space: AddressSpace,
    ) -> Pointer {
        Pointer {
            tag: terms.constant(TAG_BITS, 0u8),
            object: terms.constant(OBJECT_BITS, object),
            address,
            space,
        }
    }

    pub(super) fn provenance(self, terms: &mut Terms) -> Term {
        terms.binary(Operator::Concat, self.tag, self.object)
    }

    pub fn bits(self, terms: &mut Terms) -> Term {
        let provenance = self.provenance(terms);
        terms.binary(Operator::Concat, provenance, self.address)
    }

    pub fn plus(self, terms: &mut Terms, offset: u64) -> Pointer {
        Pointer {
            address: add_constant(terms, self.address, offset),
            ..self
        }
    }

    pub fn has_tag(self, terms: &mut Terms, tag: u32) -> Term {
        equals_constant(terms, self.tag, tag.into())
    }

    pub fn is_in_object(self, terms: &mut Terms, number: u32) -> Term {
        equals_constant(terms, self.object, number.into())
    }

    pub fn is_aligned(self, terms: &mut Terms, align: u64) -> Term {
        if align <= 1 {
            return TRUE;
        }
        let low = terms.extract(0, align.ilog2().min(self.space.bits), self.address);
        equals_constant(terms, low, 0)
    }

    /// Replaces the low bits of the address, as many as the data layout's index type has, by `low`.
    /// Pointer arithmetic changes only those bits.
    pub(super) fn with_index_bits(self, terms: &mut Terms, low: Term) -> Pointer {
        let AddressSpace {
            bits, index_bits, ..
        } = self.space;
        let address = if index_bits < bits {
            let high = terms.extract(index_bits, bits - index_bits, self.address);
            terms.binary(Operator::Concat, high, low)
        } else {
            low
        };
        Pointer { address, ..self }
    }
}

/// The nonzero tags whose bits are set in `mask`.
pub fn tags_in(mask: u64) -> impl Iterator<Item = u32> {
    (1..u64::BITS).filter(move |tag| mask >> tag & 1 == 1)
}

/// The tag of `pointer` if it is based on a `noalias` parameter, and otherwise 0. `noalias_tags` is
/// a bit mask of those parameters' tags.
pub fn noalias_tag_of(terms: &mut Terms, pointer: Pointer, noalias_tags: u64) -> Term {
    let cases: Vec<Term> = tags_in(noalias_tags)
        .map(|tag| pointer.has_tag(terms, tag))
        .collect();
    let is_noalias = terms.any(&cases);
    let untagged = terms.constant(TAG_BITS, 0u8);
    terms.ite(is_noalias, pointer.tag, untagged)
}

/// The condition that `same_object` holds and that two ranges, each a start address and a length,
/// have a byte in common.
pub fn overlap(terms: &mut Terms, same_object: Term, ranges: [(Term, Term); 2]) -> Term {
    let width = terms.width(ranges[0].0).max(terms.width(ranges[1].0));
    let [first, second] =
        ranges.map(|(start, length)| [start, length].map(|term| resized(terms, term, width)));
    let starts_inside = [(first, second), (second, first)].map(|(inner, outer)| {
        let [inner_start, inner_length] = inner;
        let [outer_start, outer_length] = outer;
        let distance = terms.binary(Operator::Sub, inner_start, outer_start);
        let is_empty = equals_constant(terms, inner_length, 0);
        let conditions = [
            terms.binary(Operator::ULess, distance, outer_length),
            terms.not(is_empty),
        ];
        terms.all(&conditions)
    });
    let either = terms.any(&starts_inside);
    terms.all(&[same_object, either])
}
