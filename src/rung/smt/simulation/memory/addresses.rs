//! Gives a provenance to an address that machine code computes.
//!
//! An access of the target is allowed only if it is shown to lie in the object of its provenance. So any
//! provenance is sound there, and the best is that of the source's pointer to the same bytes. A source's
//! access is taken to lie in its object, so a lifted source gets one only where that is certain.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::Side;
use crate::rung::smt::simulation::{Lane, Simulator};
use crate::solver::words::{Kind, Word};

/// How deep an address may be a choice among others.
const MAX_CHOICES: u32 = 4;

/// The provenances of the pointers seen so far, by their addresses without a constant summand. They are
/// only candidates, so they need no rolling back.
#[derive(Default)]
pub struct Addresses(FxHashMap<Word, SmallVec<[Word; 2]>>);

impl Simulator<'_> {
    pub(in crate::rung::smt::simulation) fn is_lifted(&self) -> bool {
        self.function().is_machine_code()
    }

    /// Notes a pointer, whose provenance machine code may then borrow.
    pub(in crate::rung::smt::simulation) fn note_pointer(&mut self, pointer: Lane) {
        if !self.pair.is_machine_code()
            || pointer.provenance == self.memory.no_object
            || self.pointees(pointer.provenance).tracked & self.memory.objects.private != 0
        {
            return;
        }
        let (base, _) = self.words.split_constant(pointer.bits);
        // The address of an aligned object is a multiple of a variable.
        let unscaled = match self.words.summands(base).summands[..] {
            [(only, _)] => only,
            _ => base,
        };
        for key in [base, unscaled] {
            let known = self.memory.addresses.0.entry(key).or_default();
            known.retain(|it| *it != pointer.provenance);
            known.push(pointer.provenance);
        }
    }

    pub(super) fn provenance_of_address(&mut self, address: Word) -> Word {
        let found = match self.words.value(address) {
            Some(0) => Some(self.memory.no_object),
            _ if self.pair.functions()[Side::Source].is_machine_code() => {
                self.object_around(address)
            }
            _ => self.borrowed_provenance(address, MAX_CHOICES),
        };
        found.unwrap_or(self.memory.any_object)
    }

    /// The stack object that `address` plainly lies in. An access to a global may go on into the next.
    fn object_around(&mut self, address: Word) -> Option<Word> {
        let mut locals = self.memory.objects.locals.iter();
        let (provenance, offset) =
            locals.find_map(|it| Some((it.provenance, self.distance(it.address, address)?)))?;
        let size = self.bounds(provenance).size;
        (0..self.words.signed_value(size)?)
            .contains(&offset)
            .then_some(provenance)
    }

    fn borrowed_provenance(&mut self, address: Word, choices: u32) -> Option<Word> {
        let (base, _) = self.words.split_constant(address);
        if let Some(known) = self.memory.addresses.0.get(&base) {
            let accessed = known
                .iter()
                .rev()
                .find(|it| self.is_accessed_from(**it, base));
            return accessed.or(known.last()).copied();
        } else if self.words[base].kind == Kind::Ite {
            let parts = self.words.parts(base);
            let left = choices.checked_sub(1)?;
            let [then, otherwise] =
                [parts[1], parts[2]].map(|arm| self.borrowed_provenance(arm, left));
            return Some(
                self.words
                    .ite(parts[0], then.or(otherwise)?, otherwise.or(then)?),
            );
        }
        let mut summands = self.words.summands(base).summands;
        summands.retain(|(it, times)| *it != base && *times > 0);
        summands
            .into_iter()
            .rev()
            .find_map(|(it, _)| self.borrowed_provenance(it, choices.checked_sub(1)?))
    }
}
