//! The properties of memory objects that never change: their addresses, whether they are writable,
//! and which allocator made them.

use super::{AbstractionLevel, SharedMemory};
use crate::ir::{AddressSpace, FIRST_LOCAL, OBJECT_BITS};
use crate::rung::evidence::Topic;
use crate::rung::smt::bitvector::{
    add_constant, as_u64, at_most, boolean, equals_constant, resized,
};
use crate::rung::smt::memory::pointer::Pointer;
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms, fold, with_stack};
use rustc_hash::FxHashMap;

/// The width of the number that says which allocator made an object: 0 for none, 1 for C's, and
/// twice the alignment for Rust's.
pub const ALLOCATOR_BITS: u32 = 34;

/// Computes a term about one object, given the object's term and, if that is a constant, its
/// number.
type PerObject<'a> = dyn FnMut(&mut SharedMemory, &mut Terms, Term, Option<u32>) -> Term + 'a;

/// An object that a function allocates: an `alloca`, the copy of a `byval` argument, or a heap
/// allocation.
#[derive(Clone, Copy)]
pub struct LocalObject {
    pub size: Term,
    pub align: Term,
    pub allocator: Term,
    pub is_heap: bool,
    /// Whether the object is alive from its allocation until the function ends, as an `alloca`
    /// without lifetime markers is.
    pub lives_to_end: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Property {
    /// The address of the object's first byte.
    Start(AddressSpace),
    /// The address just past the object's last byte.
    End(AddressSpace),
    Writable,
    Allocator,
    /// Whether the function itself allocates the object.
    IsLocal,
    /// Whether the object is in the function's stack frame.
    IsOnStack,
}

/// The range of addresses that an object occupies.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub object: Term,
    pub space: AddressSpace,
    pub start: Term,
    pub end: Term,
    /// The condition that the object exists. A local object does not if its allocation fails or is
    /// not reached.
    pub exists: Term,
    /// The constraints on `start` and `end` that do not involve other objects, such as alignment.
    pub constraint: Term,
    /// For an object that is neither a global nor allocated by the function, the condition that it
    /// is alive during the whole run. At the `Exact` abstraction level, two such objects must be
    /// disjoint only if both stay alive.
    pub stays_alive: Option<Term>,
}

/// A pointer's position within an object whose number is known. It lets `is_in_bounds` compare the
/// offset with the size, whatever the object's address.
struct Position {
    offset: Term,
    min_size: Term,
    /// Whether the object's size is exactly `min_size`. A global that is only declared may be
    /// larger.
    is_size_exact: bool,
}

impl SharedMemory {
    /// Splits on which object the term `object` denotes, calls `per_object` for each case, and
    /// combines the results with `ite`. The cases are the arms of any `ite` in `object`. An unknown
    /// object is also compared with each global, except at the `Coarse` abstraction level.
    pub(super) fn for_each_object(
        &mut self,
        terms: &mut Terms,
        object: Term,
        per_object: &mut PerObject<'_>,
    ) -> Term {
        self.split_object(terms, object, &mut FxHashMap::default(), per_object)
    }

    fn split_object(
        &mut self,
        terms: &mut Terms,
        object: Term,
        cache: &mut FxHashMap<Term, Term>,
        per_object: &mut PerObject<'_>,
    ) -> Term {
        if let Some(result) = cache.get(&object) {
            return *result;
        }
        let result = match (terms[object].operator, &terms[object].operands[..]) {
            (Operator::Ite, &[condition, then, otherwise]) => {
                let [then, otherwise] = [then, otherwise]
                    .map(|arm| with_stack(|| self.split_object(terms, arm, cache, per_object)));
                terms.ite(condition, then, otherwise)
            }
            (Operator::Constant(_), _) => {
                let number = as_u64(terms, object).map(|number| number as u32);
                per_object(self, terms, object, number)
            }
            _ => {
                let mut result = per_object(self, terms, object, None);
                if self.abstraction == AbstractionLevel::Coarse {
                    self.is_coarse |= !self.globals.is_empty();
                } else {
                    for number in self.global_objects() {
                        let global = terms.constant(OBJECT_BITS, number);
                        let is_global = terms.equal(object, global);
                        let for_global = self.split_object(terms, global, cache, per_object);
                        result = terms.ite(is_global, for_global, result);
                    }
                }
                result
            }
        };
        cache.insert(object, result);
        result
    }

    pub fn property(&mut self, terms: &mut Terms, property: Property, object: Term) -> Term {
        if let Some(result) = self.property_cache.get(&(property, object)) {
            return *result;
        }
        let result = self.for_each_object(terms, object, &mut |this, terms, object, number| {
            let global = number.and_then(|number| this.global(number)).cloned();
            let local = number.and_then(|number| this.locals.get(&number)).copied();
            match (property, global, local) {
                (Property::Start(space), ..) => this.bounds(terms, object, space).0,
                (Property::End(space), ..) => this.bounds(terms, object, space).1,
                (Property::IsLocal, ..) => boolean(local.is_some()),
                (Property::IsOnStack, ..) => boolean(local.is_some_and(|local| !local.is_heap)),
                (Property::Writable, Some(global), _) => boolean(!global.is_constant),
                (Property::Writable, _, Some(_)) => TRUE,
                (Property::Writable, ..) => this.function(terms, Topic::Writable, &[object], 1),
                (Property::Allocator, Some(_), _) => terms.constant(ALLOCATOR_BITS, 0u8),
                (Property::Allocator, _, Some(local)) => local.allocator,
                (Property::Allocator, ..) => {
                    this.function(terms, Topic::Allocator, &[object], ALLOCATOR_BITS)
                }
            }
        });
        self.property_cache.insert((property, object), result);
        result
    }

    /// The condition that an object can lie from `start` to `end`: it does not wrap around, its
    /// size fits in a signed index, and it does not start at null unless null is a valid address.
    fn is_valid_extent(
        &self,
        terms: &mut Terms,
        start: Term,
        end: Term,
        space: AddressSpace,
    ) -> Term {
        let size = terms.binary(Operator::Sub, end, start);
        let limit = terms.constant(space.bits, fold::power(space.index_bits - 1));
        let is_at_null = if self.has_valid_null(space) {
            FALSE
        } else {
            equals_constant(terms, start, 0)
        };
        let mut conditions = vec![
            at_most(terms, start, end),
            terms.binary(Operator::ULess, size, limit),
            terms.not(is_at_null),
        ];
        if space.index_bits < space.bits {
            let high_bits = space.bits - space.index_bits;
            let [start_high, end_high] =
                [start, end].map(|bound| terms.extract(space.index_bits, high_bits, bound));
            conditions.push(terms.equal(start_high, end_high));
        }
        terms.all(&conditions)
    }

    /// The start and end addresses of `object`, which must not be an `ite`. The first request for
    /// an object creates its extent.
    fn bounds(&mut self, terms: &mut Terms, object: Term, space: AddressSpace) -> (Term, Term) {
        let number = as_u64(terms, object).map(|number| number as u32);
        let null_is_invalid = !self.has_valid_null(space);
        let zero = terms.constant(space.bits, 0u8);
        if let Some(extent) = self.extents.get(&(object, space)) {
            return (extent.start, extent.end);
        }
        let global = number
            .and_then(|number| self.global(number))
            .filter(|global| global.space == space)
            .cloned();
        let stays_alive = match global {
            Some(_) => None,
            None if self.may_free => Some(FALSE),
            None => Some(self.function(terms, Topic::Alive, &[object], 1)),
        };
        let mut constraints = Vec::new();
        let (start, end, is_null) = match (number, global) {
            (Some(0), _) if null_is_invalid => return (zero, zero),
            (Some(number), Some(global)) => {
                let zero_bits = global.align.ilog2();
                let start = self.variable(
                    terms,
                    Topic::Start(space.number),
                    &[number],
                    space.bits,
                    zero_bits,
                );
                let end = if global.is_sized {
                    add_constant(terms, start, global.size)
                } else {
                    self.variable(terms, Topic::End(space.number), &[number], space.bits, 0)
                };
                let size = terms.binary(Operator::Sub, end, start);
                let min_size = terms.constant(space.bits, global.size);
                let is_null = if global.may_be_null {
                    equals_constant(terms, start, 0)
                } else {
                    FALSE
                };
                constraints.push(at_most(terms, min_size, size));
                (start, end, is_null)
            }
            _ => {
                let [start, end] = [Topic::Start, Topic::End]
                    .map(|topic| self.function(terms, topic(space.number), &[object], space.bits));
                let is_null = if null_is_invalid {
                    equals_constant(terms, object, 0)
                } else {
                    FALSE
                };
                (start, end, is_null)
            }
        };
        constraints.push(self.is_valid_extent(terms, start, end, space));
        let is_valid = terms.all(&constraints);
        let bounds_are_zero = [start, end].map(|bound| terms.equal(bound, zero));
        let is_empty = terms.all(&bounds_are_zero);

        // If the symbolic `object` turns out to be a global, the global's extent is used. The
        // extent made here must then not count as a second object.
        let mut reasons_absent = Vec::new();
        if number.is_none() && self.abstraction != AbstractionLevel::Coarse {
            for global in self.global_objects() {
                reasons_absent.push(equals_constant(terms, object, global.into()));
            }
        }
        reasons_absent.push(is_null);
        let is_absent = terms.any(&reasons_absent);
        let extent = Extent {
            object,
            space,
            start,
            end,
            exists: terms.not(is_absent),
            constraint: terms.ite(is_null, is_empty, is_valid),
            stays_alive,
        };
        self.add_extent(extent);
        (start, end)
    }

    fn add_extent(&mut self, extent: Extent) {
        self.is_coarse |= self.abstraction == AbstractionLevel::Coarse;
        self.extents.insert((extent.object, extent.space), extent);
    }

    /// Gives addresses to the local object `number`, which is allocated where `exists` holds, and
    /// returns its start address.
    ///
    /// An object that both functions allocate has one address in both. The second result is the
    /// condition that this is not justified, because the target gave the object a different size or
    /// allocator, a smaller alignment or a shorter lifetime. It is false while the target, which
    /// comes first, is encoded.
    pub fn add_local(
        &mut self,
        terms: &mut Terms,
        number: u32,
        mut local: LocalObject,
        space: AddressSpace,
        exists: Term,
    ) -> (Term, Term) {
        debug_assert!(number >= FIRST_LOCAL);
        // If the object lives to the end in the source but can die early in the target, the target
        // may give its address to another short-lived object too. The source cannot do that.
        let dies_in_target = self
            .locals
            .get(&number)
            .is_some_and(|tgt| !tgt.lives_to_end);
        let may_share_address = local.lives_to_end
            && dies_in_target
            && self
                .locals
                .values()
                .filter(|local| !local.lives_to_end)
                .count()
                > 1;
        local.lives_to_end &= !dies_in_target;

        let object = terms.constant(OBJECT_BITS, number);
        let zero_bits = as_u64(terms, local.align)
            .filter(|align| align.is_power_of_two())
            .map_or(0, u64::ilog2);
        let start = self.variable(
            terms,
            Topic::Start(space.number),
            &[number],
            space.bits,
            zero_bits,
        );
        let end = terms.binary(Operator::Add, start, local.size);
        let align_mask = add_constant(terms, local.align, u64::MAX);
        let align_mask = resized(terms, align_mask, space.bits);
        let is_absent = terms.not(exists);
        let misalignment = terms.binary(Operator::And, start, align_mask);
        let constraints = [
            self.is_valid_extent(terms, start, end, space),
            equals_constant(terms, misalignment, 0),
        ];
        let is_valid = terms.all(&constraints);
        let mut extent = Extent {
            object,
            space,
            start,
            end,
            exists,
            constraint: terms.any(&[is_absent, is_valid]),
            stays_alive: None,
        };

        let mut mismatch = FALSE;
        if let Some(tgt) = self.locals.insert(number, local)
            && let Some(tgt_extent) = self.extents.get(&(object, space))
        {
            let sizes_differ = terms.distinct(tgt.size, local.size);
            let allocators_differ = terms.distinct(tgt.allocator, local.allocator);
            let src_align = resized(terms, local.align, u64::BITS);
            let tgt_align = resized(terms, tgt.align, u64::BITS);
            let is_less_aligned = terms.binary(Operator::ULess, tgt_align, src_align);
            let differs = terms.any(&[
                sizes_differ,
                allocators_differ,
                is_less_aligned,
                boolean(may_share_address),
            ]);
            mismatch = terms.all(&[tgt_extent.exists, exists, differs]);
            extent.exists = terms.any(&[tgt_extent.exists, exists]);
            extent.constraint = terms.all(&[tgt_extent.constraint, extent.constraint]);
            self.property_cache.clear();
        }
        self.add_extent(extent);
        (start, mismatch)
    }

    /// Where `pointer` lies in its object, if that is a known local or a global that cannot be
    /// null.
    fn position(&mut self, terms: &mut Terms, pointer: Pointer) -> Option<Position> {
        let number = as_u64(terms, pointer.object)? as u32;
        let (min_size, is_size_exact) = match (self.locals.get(&number), self.global(number)) {
            (Some(local), _) => (local.size, true),
            (_, Some(global)) if !global.may_be_null => (
                terms.constant(pointer.space.bits, global.size),
                global.is_sized,
            ),
            _ => return None,
        };
        if terms.width(min_size) != pointer.space.bits {
            return None;
        }
        let (start, _) = self.bounds(terms, pointer.object, pointer.space);
        Some(Position {
            offset: terms.binary(Operator::Sub, pointer.address, start),
            min_size,
            is_size_exact,
        })
    }

    /// The condition that the `length` bytes at `pointer` lie within its object. With a length of
    /// 0, the pointer may be just past the end.
    pub fn is_in_bounds(&mut self, terms: &mut Terms, pointer: Pointer, length: Term) -> Term {
        let mut fits_min_size = FALSE;
        if let Some(position) = self.position(terms, pointer) {
            let max_offset = terms.binary(Operator::Sub, position.min_size, length);
            let conditions = [
                at_most(terms, length, position.min_size),
                at_most(terms, position.offset, max_offset),
            ];
            fits_min_size = terms.all(&conditions);
            if position.is_size_exact || fits_min_size == TRUE {
                return fits_min_size;
            }
        }
        let start = self.property(terms, Property::Start(pointer.space), pointer.object);
        let end = self.property(terms, Property::End(pointer.space), pointer.object);
        let access_end = terms.binary(Operator::Add, pointer.address, length);
        let max_address = terms.not(length);
        let conditions = [
            at_most(terms, start, pointer.address),
            at_most(terms, access_end, end),
            at_most(terms, pointer.address, max_address),
        ];
        let fits_extent = terms.all(&conditions);
        terms.any(&[fits_min_size, fits_extent])
    }

    /// The condition that the address of `pointer` is 0. It is plainly false for a pointer that is
    /// within a known object, unless null is a valid address.
    pub fn is_null(&mut self, terms: &mut Terms, pointer: Pointer) -> Term {
        let zero = terms.constant(pointer.space.bits, 0u8);
        let is_in_object = self.position(terms, pointer).is_some()
            && self.is_in_bounds(terms, pointer, zero) == TRUE;
        if is_in_object && !self.has_valid_null(pointer.space) {
            FALSE
        } else {
            terms.equal(pointer.address, zero)
        }
    }
}
