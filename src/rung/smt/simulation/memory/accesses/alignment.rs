//! Shows that an address is aligned, mostly from the alignment of the source's accesses.

use super::{Access, MAX_ALTERNATIVES, MAX_CANDIDATES, Record, common_alignment};
use crate::rung::smt::simulation::{Lane, Obligation, Simulator, Stop};
use crate::solver::words::Word;

impl Simulator<'_> {
    pub(super) fn require_aligned(
        &mut self,
        wanted: &Access,
        covering: &[Access],
    ) -> Result<(), Stop> {
        let address = wanted.location.address;
        let implies_it = |this: &Self, known: &Access| {
            let distance = this.distance(known.location.address, address);
            distance.is_some_and(|it| common_alignment(known.align, it as u64) >= wanted.align)
        };
        if wanted.align <= 1
            || !covering.is_empty() && covering.iter().all(|it| implies_it(self, it))
        {
            return Ok(());
        }
        let is_aligned = self.is_aligned(address, wanted.align);
        if is_aligned == Word::TRUE {
            return Ok(());
        }
        let records = self
            .memory
            .accesses
            .all
            .get(&wanted.location.provenance)
            .take(MAX_CANDIDATES);
        let mut records = Vec::from_iter(
            records
                .filter(|it| it.access.align >= wanted.align)
                .copied(),
        );
        records.sort_by_key(|it| {
            (
                !implies_it(self, &it.access),
                !self.is_valid_here(it.validity),
            )
        });
        let mut known = Word::TRUE;
        for record in records.into_iter().take(MAX_ALTERNATIVES) {
            let is_made = self.condition_of(record.validity);
            let holds = match implies_it(self, &record.access) {
                true if is_made == Word::TRUE => return Ok(()),
                true => is_aligned,
                false => self.is_aligned(record.access.location.address, wanted.align),
            };
            let fact = self.words.implies(is_made, holds);
            known = self.words.and(known, fact);
        }
        self.require_given(Obligation::Aligned, known, is_aligned)
    }

    /// The condition that `pointer` is aligned. It is plainly true if an access of the source says so.
    pub(in crate::rung::smt::simulation) fn is_known_aligned(
        &mut self,
        pointer: Lane,
        align: u64,
    ) -> Word {
        let (base, _) = self.words.split_constant(pointer.bits);
        let says_so = |record: &Record| {
            let distance = self.distance(record.access.location.address, pointer.bits);
            distance.is_some_and(|it| common_alignment(record.access.align, it as u64) >= align)
                && self.is_valid_here(record.validity)
        };
        let is_known = self
            .memory
            .accesses
            .by_base
            .get(&(pointer.provenance, base))
            .take(MAX_CANDIDATES)
            .any(says_so);
        match is_known {
            true => Word::TRUE,
            false => self.is_aligned(pointer.bits, align),
        }
    }

    pub(in crate::rung::smt::simulation) fn is_aligned(
        &mut self,
        address: Word,
        align: u64,
    ) -> Word {
        if align <= 1 {
            return Word::TRUE;
        }
        let low_bits = self
            .words
            .slice(address, 0, align.ilog2().min(self.words.width(address)));
        self.words.is_zero(low_bits)
    }
}
