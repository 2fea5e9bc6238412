//! Tracks which local objects are alive at the same time, and so cannot share an address.
//!
//! An object that both functions allocate is given one address in both. That is sound only if every
//! layout that the target allows is one that the source allows. So two objects whose lifetimes
//! overlap in the source must overlap in the target too.

use super::Memory;
use crate::ir::{FIRST_PRIVATE, OBJECT_BITS};
use crate::rung::smt::bitvector::as_u64;
use crate::solver::terms::{FALSE, Term, Terms};
use std::collections::BTreeMap;

/// Which local objects of one function are alive at the same time. Two objects that are so in the
/// source must be so in the target, or the target could give them the same address.
#[derive(Clone, Default)]
pub struct Lifetimes {
    /// The condition under which each local object is allocated. It then has an address, even if
    /// its lifetime never starts, so `overlaps_lost_in` must consider it.
    allocated: BTreeMap<u32, Term>,
    /// For two objects, the lower number first, the condition that they are ever alive at the same
    /// time.
    overlapping: BTreeMap<[u32; 2], Term>,
}

impl Lifetimes {
    pub(super) fn note_allocation(&mut self, object: u32, exists: Term) {
        self.allocated.insert(object, exists);
    }

    /// For each two objects whose lifetimes overlap in the source, `self`, the condition that the
    /// target allocates both and their lifetimes do not overlap there.
    pub fn overlaps_lost_in(&self, terms: &mut Terms, tgt: &Lifetimes) -> Vec<Term> {
        let is_lost = |(objects, overlap_in_src): (&[u32; 2], &Term)| {
            let disjoint_in_tgt = terms.not(tgt.overlapping.get(objects).copied().unwrap_or(FALSE));
            let [has_first, has_second] =
                objects.map(|object| tgt.allocated.get(&object).copied().unwrap_or(FALSE));
            terms.all(&[*overlap_in_src, has_first, has_second, disjoint_in_tgt])
        };
        self.overlapping.iter().map(is_lost).collect()
    }
}

impl Memory<'_, '_> {
    /// Records which other local objects are alive when the lifetime of `object` starts. Private
    /// objects are left out, since nothing observes their addresses.
    pub(super) fn note_lifetime_start(&mut self, object: Term) {
        let Some(started) = as_u64(self.terms, object)
            .map(|number| number as u32)
            .filter(|number| *number < FIRST_PRIVATE)
        else {
            return;
        };
        for number in self.state.shared.observable_locals() {
            if number == started {
                continue;
            }
            let local = self.terms.constant(OBJECT_BITS, number);
            let is_alive = self.is_alive(local);
            let overlap_here = self.terms.all(&[self.values.reached, is_alive]);
            let key = [started.min(number), started.max(number)];
            let overlap = self.state.lifetimes.overlapping.entry(key).or_insert(FALSE);
            *overlap = self.terms.any(&[*overlap, overlap_here]);
        }
    }
}
