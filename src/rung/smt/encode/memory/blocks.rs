//! Where blocks lie, and what else does not change about them.

use super::outside::{AbstractionLevel, Extent, Outside};
use super::pointers::Pointer;
use crate::ir::{FIRST_LOCAL, OBJECT_BITS, Space};
use crate::rung::evidence::Topic;
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms, deeper, fold};

/// The width of the number that says which allocator made a block.
pub const ALLOCATOR_BITS: u32 = 34;

/// Something of a block, given its term and its number if that is known.
type OfBlock<'a> = dyn FnMut(&mut Outside, &mut Terms, Term, Option<u32>) -> Term + 'a;

/// A block that a function has made.
#[derive(Clone, Copy)]
pub struct Made {
    pub size: Term,
    pub align: Term,
    pub allocator: Term,
    pub is_heap: bool,
    /// It is alive from when it is made until the function ends.
    pub lasts: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Property {
    Start(Space),
    End(Space),
    Writable,
    Allocator,
    IsLocal,
    IsOnStack,
}

pub fn truth(holds: bool) -> Term {
    if holds { TRUE } else { FALSE }
}

pub fn number(terms: &Terms, term: Term) -> Option<u64> {
    terms.value(term)?.try_into().ok()
}

pub fn at_most(terms: &mut Terms, own: Term, limit: Term) -> Term {
    let exceeds = terms.binary(Operator::ULess, limit, own);
    terms.not(exceeds)
}

pub fn is_number(terms: &mut Terms, term: Term, number: u64) -> Term {
    let constant = terms.constant(terms.width(term), number);
    terms.equal(term, constant)
}

pub fn plus(terms: &mut Terms, term: Term, number: u64) -> Term {
    let constant = terms.constant(terms.width(term), number);
    if number == 0 {
        term
    } else {
        terms.binary(Operator::Add, term, constant)
    }
}

/// Truncated, or extended with zeros.
pub fn resized(terms: &mut Terms, term: Term, width: u32) -> Term {
    if width < terms.width(term) {
        terms.extract(0, width, term)
    } else {
        terms.extend(Operator::ZeroExtend, width, term)
    }
}

impl Outside {
    /// What `each` gives for every block that a term may be, by its number if that is known. A block that is not known
    /// may be any global, which only an exact world takes into account. `known` remembers the results.
    pub(super) fn by_block(
        &mut self,
        terms: &mut Terms,
        block: Term,
        known: &mut rustc_hash::FxHashMap<Term, Term>,
        each: &mut OfBlock<'_>,
    ) -> Term {
        if let Some(result) = known.get(&block) {
            return *result;
        }
        let result = match (terms[block].operator, &terms[block].operands.clone()[..]) {
            (Operator::Ite, [condition, then, otherwise]) => {
                let [then, otherwise] =
                    [then, otherwise].map(|arm| deeper(|| self.by_block(terms, *arm, known, each)));
                terms.ite(*condition, then, otherwise)
            }
            (Operator::Constant(_), _) => each(
                self,
                terms,
                block,
                number(terms, block).map(|own| own as u32),
            ),
            _ => {
                let general = each(self, terms, block, None);
                self.is_coarse |=
                    self.abstraction == AbstractionLevel::Coarse && !self.globals.is_empty();
                self.global_objects()
                    .filter(|_| self.abstraction != AbstractionLevel::Coarse)
                    .collect::<Vec<u32>>()
                    .into_iter()
                    .fold(general, |others, global| {
                        let constant = terms.constant(OBJECT_BITS, global);
                        let (is_it, own) = (
                            terms.equal(block, constant),
                            self.by_block(terms, constant, known, each),
                        );
                        terms.ite(is_it, own, others)
                    })
            }
        };
        known.insert(block, result);
        result
    }

    pub(super) fn property(&mut self, terms: &mut Terms, property: Property, block: Term) -> Term {
        if let Some(result) = self.properties.get(&(property, block)) {
            return *result;
        }
        let result = self.by_block(
            terms,
            block,
            &mut Default::default(),
            &mut |this, terms, block, number| {
                let (global, local) = (
                    number.and_then(|own| this.global(own)).cloned(),
                    number.and_then(|own| this.locals.get(&own)).copied(),
                );
                match (property, global, local) {
                    (Property::Start(space), ..) => this.extent(terms, block, space).0,
                    (Property::End(space), ..) => this.extent(terms, block, space).1,
                    (Property::IsLocal, ..) => truth(local.is_some()),
                    (Property::IsOnStack, ..) => truth(local.is_some_and(|own| !own.is_heap)),

                    (Property::Writable, Some(global), _) => truth(!global.is_constant),
                    (Property::Writable, _, Some(_)) => TRUE,
                    (Property::Writable, ..) => this.function(terms, Topic::Writable, &[block], 1),
                    (Property::Allocator, Some(_), _) => terms.constant(ALLOCATOR_BITS, 0u8),
                    (Property::Allocator, _, Some(local)) => local.allocator,
                    (Property::Allocator, ..) => {
                        this.function(terms, Topic::Allocator, &[block], ALLOCATOR_BITS)
                    }
                }
            },
        );
        self.properties.insert((property, block), result);
        result
    }

    /// That a block does not wrap around, is not too large, and is not at null where that is no address.
    fn is_well_formed(&self, terms: &mut Terms, start: Term, end: Term, space: Space) -> Term {
        let (size, limit) = (
            terms.binary(Operator::Sub, end, start),
            terms.constant(space.bits, fold::power(space.index_bits - 1)),
        );
        let at_null = if self.has_valid_null(space) {
            FALSE
        } else {
            is_number(terms, start, 0)
        };
        let mut facts = vec![
            at_most(terms, start, end),
            terms.binary(Operator::ULess, size, limit),
            terms.not(at_null),
        ];
        if space.index_bits < space.bits {
            let [own, other] = [start, end]
                .map(|bound| terms.extract(space.index_bits, space.bits - space.index_bits, bound));
            facts.push(terms.equal(own, other));
        }
        terms.all(&facts)
    }

    /// The start and the end of a block that is a constant, or that no choice between blocks gives.
    fn extent(&mut self, terms: &mut Terms, block: Term, space: Space) -> (Term, Term) {
        let known = number(terms, block).map(|own| own as u32);
        let (has_null, zero) = (!self.has_valid_null(space), terms.constant(space.bits, 0u8));
        if let Some(own) = self.extents.get(&(block, space)) {
            return (own.start, own.end);
        }
        let global = known
            .and_then(|own| self.global(own))
            .filter(|own| own.space == space)
            .cloned();
        let stays = global.is_none().then(|| {
            if self.has_turnover {
                FALSE
            } else {
                self.function(terms, Topic::Alive, &[block], 1)
            }
        });
        let (start, end, is_null, mut facts) = match (known, global) {
            (Some(0), _) if has_null => return (zero, zero),
            (Some(known), Some(global)) => {
                let start = self.variable(
                    terms,
                    Topic::Start(space.number),
                    &[known],
                    space.bits,
                    global.align.ilog2(),
                );
                let end = if global.is_sized {
                    plus(terms, start, global.size)
                } else {
                    self.variable(terms, Topic::End(space.number), &[known], space.bits, 0)
                };
                let (size, least) = (
                    terms.binary(Operator::Sub, end, start),
                    terms.constant(space.bits, global.size),
                );
                let is_null = if global.may_be_null {
                    is_number(terms, start, 0)
                } else {
                    FALSE
                };
                (start, end, is_null, vec![at_most(terms, least, size)])
            }
            _ => {
                let [start, end] = [Topic::Start, Topic::End]
                    .map(|topic| self.function(terms, topic(space.number), &[block], space.bits));
                (
                    start,
                    end,
                    if has_null {
                        is_number(terms, block, 0)
                    } else {
                        FALSE
                    },
                    Vec::new(),
                )
            }
        };
        facts.push(self.is_well_formed(terms, start, end, space));
        let (usual, empty) = (
            terms.all(&facts),
            [start, end].map(|bound| terms.equal(bound, zero)),
        );
        let empty = terms.all(&empty);
        // What a block that is not known is taken to be counts only if it is no global.
        let globals = self
            .global_objects()
            .filter(|_| known.is_none() && self.abstraction != AbstractionLevel::Coarse);
        let absent: Vec<Term> = globals
            .map(|own| is_number(terms, block, own.into()))
            .chain([is_null])
            .collect();
        let absent = terms.any(&absent);
        let extent = Extent {
            block,
            space,
            start,
            end,
            exists: terms.not(absent),
            fact: terms.ite(is_null, empty, usual),
            stays,
        };
        self.is_coarse |= self.abstraction == AbstractionLevel::Coarse;
        self.extents.insert((block, space), extent);
        (start, end)
    }

    /// Places a local block, where the condition holds. Returns its start, and the condition that the other function
    /// has given it another size, a lesser alignment or a shorter life.
    pub(super) fn place(
        &mut self,
        terms: &mut Terms,
        number: u32,
        made: Made,
        space: Space,
        exists: Term,
    ) -> (Term, Term) {
        debug_assert!(number >= FIRST_LOCAL);
        // The target's block may then share its address with another, which the source's cannot.
        let is_shared = made.lasts
            && self.locals.get(&number).is_some_and(|own| !own.lasts)
            && self.locals.values().filter(|own| !own.lasts).count() > 1;
        let made = Made {
            lasts: made.lasts && self.locals.get(&number).is_none_or(|own| own.lasts),
            ..made
        };
        let align = made.align;
        let (block, zeros) = (
            terms.constant(OBJECT_BITS, number),
            self::number(terms, align)
                .filter(|own| own.is_power_of_two())
                .map_or(0, u64::ilog2),
        );
        let start = self.variable(
            terms,
            Topic::Start(space.number),
            &[number],
            space.bits,
            zeros,
        );
        let (end, mask) = (
            terms.binary(Operator::Add, start, made.size),
            plus(terms, align, u64::MAX),
        );
        let (mask, absent) = (resized(terms, mask, space.bits), terms.not(exists));
        let low = terms.binary(Operator::And, start, mask);
        let facts = [
            self.is_well_formed(terms, start, end, space),
            is_number(terms, low, 0),
        ];
        let holds = terms.all(&facts);
        let mut extent = Extent {
            block,
            space,
            start,
            end,
            exists,
            fact: terms.any(&[absent, holds]),
            stays: None,
        };
        let mut differs = FALSE;
        if let (Some(other), Some(own)) = (
            self.locals.insert(number, made),
            self.extents.get(&(block, space)),
        ) {
            let (sizes, allocators) = (
                terms.distinct(other.size, made.size),
                terms.distinct(other.allocator, made.allocator),
            );
            let [promised, kept] = [made, other].map(|own| resized(terms, own.align, u64::BITS));
            let is_looser = terms.binary(Operator::ULess, kept, promised);
            let either = terms.any(&[sizes, allocators, is_looser, truth(is_shared)]);
            differs = terms.all(&[own.exists, exists, either]);
            (extent.exists, extent.fact) = (
                terms.any(&[own.exists, exists]),
                terms.all(&[own.fact, extent.fact]),
            );
            self.properties.clear();
        }
        self.is_coarse |= self.abstraction == AbstractionLevel::Coarse;
        self.extents.insert((block, space), extent);
        (start, differs)
    }

    /// The offset of a pointer into a block that is known, the least size of the block, and whether that is its size.
    fn offset(&mut self, terms: &mut Terms, pointer: Pointer) -> Option<(Term, Term, bool)> {
        let (known, space) = (number(terms, pointer.block)? as u32, pointer.space);
        let (size, is_exact) = match (self.locals.get(&known), self.global(known)) {
            (Some(local), _) => (local.size, true),
            (_, Some(global)) if !global.may_be_null => {
                (terms.constant(space.bits, global.size), global.is_sized)
            }
            _ => return None,
        };
        (terms.width(size) == space.bits).then_some(())?;
        let start = self.extent(terms, pointer.block, space).0;
        Some((
            terms.binary(Operator::Sub, pointer.address, start),
            size,
            is_exact,
        ))
    }

    /// Whether so many bytes from a pointer on lie in its block. With none, it may point to the end.
    pub(super) fn is_within(&mut self, terms: &mut Terms, pointer: Pointer, length: Term) -> Term {
        let mut surely = FALSE;
        if let Some((offset, size, is_exact)) = self.offset(terms, pointer) {
            let room = terms.binary(Operator::Sub, size, length);
            let fits = [at_most(terms, length, size), at_most(terms, offset, room)];
            surely = terms.all(&fits);
            if is_exact || surely == TRUE {
                return surely;
            }
        }
        let [start, end] = [Property::Start, Property::End]
            .map(|own| self.property(terms, own(pointer.space), pointer.block));
        let (past, room) = (
            terms.binary(Operator::Add, pointer.address, length),
            terms.not(length),
        );
        let fits = [
            at_most(terms, start, pointer.address),
            at_most(terms, past, end),
            at_most(terms, pointer.address, room),
        ];
        let fits = terms.all(&fits);
        terms.any(&[surely, fits])
    }

    /// Whether it is a null that reaches nothing, whatever it was computed from.
    pub(super) fn is_invalid_null(&mut self, terms: &mut Terms, pointer: Pointer) -> Term {
        if self.has_valid_null(pointer.space) {
            FALSE
        } else {
            self.is_null(terms, pointer)
        }
    }

    pub(super) fn is_null(&mut self, terms: &mut Terms, pointer: Pointer) -> Term {
        let none = terms.constant(pointer.space.bits, 0u8);
        let is_inside =
            self.offset(terms, pointer).is_some() && self.is_within(terms, pointer, none) == TRUE;
        if is_inside && !self.has_valid_null(pointer.space) {
            FALSE
        } else {
            terms.equal(pointer.address, none)
        }
    }
}
