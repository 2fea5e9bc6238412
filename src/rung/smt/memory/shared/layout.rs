//! The constraints on where objects lie in the address space, at each abstraction level.

use super::objects::Extent;
use super::{AbstractionLevel, SharedMemory};
use crate::rung::smt::bitvector::resized;
use crate::solver::terms::{Operator, TRUE, Term, Terms};

/// At the `FixedAddresses` abstraction level, the size of an object fits in this many bits.
const FIXED_ADDRESS_SIZE_BITS: u32 = 20;

/// The constraint of the `FixedAddresses` abstraction level: the object is small, and its start
/// address has the object's number in the high half and zeros in the low half.
fn has_fixed_address(terms: &mut Terms, extent: &Extent) -> Term {
    let bits = extent.space.bits;
    let number = resized(terms, extent.object, bits);
    let shift = terms.constant(bits, bits / 2);
    let start = terms.binary(Operator::Shl, number, shift);
    let size_bits = (bits / 2).min(FIXED_ADDRESS_SIZE_BITS);
    let [start_high, end_high] =
        [start, extent.end].map(|bound| terms.extract(size_bits, bits - size_bits, bound));
    let conditions = [
        terms.equal(extent.start, start),
        terms.equal(end_high, start_high),
    ];
    let holds = terms.all(&conditions);
    let is_absent = terms.not(extent.exists);
    terms.any(&[is_absent, holds])
}

impl SharedMemory {
    /// The constraints on the objects' addresses that a query about `goal` should assume. At the
    /// `Coarse` abstraction level, objects that `goal` does not mention are left out.
    pub fn layout_constraints(&self, terms: &mut Terms, goal: Term) -> Term {
        let cone = if self.extents.is_empty() {
            Vec::new()
        } else {
            terms.cone(&[goal])
        };
        let is_mentioned = |bound: Term| {
            // An aligned address is a variable followed by zero bits.
            let variable = if terms[bound].operator == Operator::Concat {
                terms[bound].operands[0]
            } else {
                bound
            };
            cone.binary_search(&variable).is_ok()
        };
        let mut extents: Vec<&Extent> = self.extents.values().collect();
        if self.abstraction == AbstractionLevel::Coarse {
            extents.retain(|extent| is_mentioned(extent.start) || is_mentioned(extent.end));
        }
        let mut constraints: Vec<Term> = extents.iter().map(|extent| extent.constraint).collect();
        for (index, extent) in extents.iter().enumerate() {
            match self.abstraction {
                AbstractionLevel::Coarse => {}
                AbstractionLevel::FixedAddresses => {
                    constraints.push(has_fixed_address(terms, extent))
                }
                AbstractionLevel::Replayable | AbstractionLevel::Exact => {
                    for earlier in &extents[..index] {
                        constraints.push(self.disjointness(terms, extent, earlier));
                    }
                }
            }
        }
        if let AbstractionLevel::FixedAddresses | AbstractionLevel::Replayable = self.abstraction {
            constraints.extend(&self.preferences);
        }
        terms.conjunction(&constraints)
    }

    /// Whether two objects may have addresses in common. That is so for objects in different
    /// address spaces, for constants that may be merged, and for objects that need not be alive at
    /// the same time.
    ///
    /// A global is always alive, and so is an `alloca` without lifetime markers. An object of the
    /// caller may be dead or be freed, so a heap allocation may reuse its addresses, but a stack
    /// object may not.
    fn may_share_addresses(&self, terms: &Terms, extents: [&Extent; 2]) -> bool {
        let numbers = extents.map(|extent| u32::try_from(terms.value(extent.object)?).ok());
        let globals = numbers.map(|number| self.global(number?));
        let locals = numbers.map(|number| self.locals.get(&number?));
        let may_be_merged = globals
            .iter()
            .all(|global| global.is_some_and(|global| global.is_constant))
            && globals.iter().flatten().any(|global| global.may_be_merged);
        let one_is_always_alive = globals.iter().any(Option::is_some)
            || locals.iter().flatten().any(|local| local.lives_to_end);
        let both_are_local = locals.iter().all(Option::is_some);
        let one_is_heap = locals.iter().flatten().any(|local| local.is_heap);
        extents[0].space != extents[1].space
            || may_be_merged
            || !one_is_always_alive && (both_are_local || one_is_heap)
    }

    /// The constraint that two objects do not overlap, where that is required of them.
    fn disjointness(&self, terms: &mut Terms, first: &Extent, second: &Extent) -> Term {
        if self.may_share_addresses(terms, [first, second]) {
            return TRUE;
        }
        let mut cases = vec![terms.equal(first.object, second.object)];
        if self.abstraction == AbstractionLevel::Exact
            && let (Some(first_stays), Some(second_stays)) = (first.stays_alive, second.stays_alive)
        {
            cases.extend([terms.not(first_stays), terms.not(second_stays)]);
        }
        for (lower, upper) in [(first, second), (second, first)] {
            let reaches_upper = terms.binary(Operator::ULess, upper.start, lower.end);
            cases.extend([
                terms.not(reaches_upper),
                terms.not(lower.exists),
                terms.equal(lower.start, lower.end),
            ]);
        }
        terms.any(&cases)
    }
}
