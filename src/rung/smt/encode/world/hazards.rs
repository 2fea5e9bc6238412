//! States in which a callee breaks its caller's `noalias` or `initializes` just by using the parameter.
//!
//! A callee's accesses are not encoded, so the target may come to such a state only where the source does.

use super::Surroundings;
use super::blocks::resized;
use super::log::Reach;
use super::pointers::Pointer;
use super::promises::Based;
use crate::ir::{Callee, TAG_BITS, Usage};
use crate::rung::smt::encode::Encoder;
use crate::rung::smt::terms::{FALSE, Term, Terms};

/// What is the matter with the probed byte.
#[derive(Clone, Copy, PartialEq)]
pub enum Peril {
    /// It is read or written other than through the `noalias` parameter.
    UsedAside,
    WrittenAside,
    /// It is yet to be initialised when the call of this name is made.
    Unset(Term),
}

#[derive(Clone, Copy)]
pub struct Hazard {
    /// The parameter's.
    pub tag: u32,
    pub peril: Peril,
    pub arises: Term,
}

impl Hazard {
    /// The condition that this hazard of the source is the target's too.
    pub fn excuses(&self, terms: &mut Terms, other: &Hazard) -> Term {
        match (self.peril, other.peril) {
            _ if self.tag != other.tag => FALSE,
            (Peril::Unset(own), Peril::Unset(other)) => {
                let same_call: Term = terms.equal(own, other);
                terms.all(&[same_call, self.arises])
            }
            (own, other) if own == other => self.arises,
            _ => FALSE,
        }
    }
}

/// A call that may use memory through a `noalias` parameter.
#[derive(Clone, Copy)]
pub struct Loan {
    tag: u32,
    when: Term,
    writes: bool,
}

/// The probed byte, taken to lie in a parameter's block.
fn byte_of(terms: &mut Terms, parameter: &Based, address: Term) -> Pointer {
    Pointer { address: resized(terms, address, parameter.pointer.space.bits), ..parameter.pointer }
}

impl Surroundings<'_> {
    /// Once all accesses and calls are known. The source's callees are the target's, so only the target's loans count.
    pub(super) fn note_accesses_aside(&mut self, terms: &mut Terms, address: Term) {
        for own in self.parameters.iter().filter(|own| self.loans.iter().any(|loan| loan.tag == own.tag)) {
            let byte: Pointer = byte_of(terms, own, address);
            for (peril, writes) in [(Peril::UsedAside, false), (Peril::WrittenAside, true)] {
                let clashing = self.loans.iter().filter(|loan| loan.tag == own.tag && (writes || loan.writes));
                let is_lent: Term = terms.any(&clashing.map(|loan| loan.when).collect::<Vec<Term>>());
                let is_aside: Term = self.has_used_aside(terms, byte, own.tag, writes);
                let arises: Term = if self.side == 0 { is_aside } else { terms.all(&[is_aside, is_lent]) };
                self.effects.hazards.push(Hazard { tag: own.tag, peril, arises });
            }
        }
    }
}

impl Encoder<'_> {
    /// Notes which parameters a callee can use, by what it may read and by what it may write.
    pub(super) fn lend(&mut self, callee: &Callee, reaches: [&Reach; 2]) {
        let is_watched = |own: &&Based| own.usage.contains(Usage::NOALIAS) || own.shares_initializes();
        for own in self.world().parameters.iter().filter(is_watched).cloned().collect::<Vec<Based>>() {
            let (reached, escaped, address) = (self.reached, self.escaped(), self.probe().address);
            let (terms, world) = self.parts();
            let tag: Term = terms.constant(TAG_BITS, own.tag);
            let [reads, writes]: [Term; 2] = reaches.map(|reach| {
                let has_it: Term = if reach.is_empty() { FALSE } else { reach.may_use(terms, &escaped, tag) };
                terms.all(&[reached, has_it])
            });
            if own.usage.contains(Usage::NOALIAS) {
                let loans = [(reads, false), (writes, true)].map(|(when, writes)| Loan { tag: own.tag, when, writes });
                world.loans.extend(loans.into_iter().filter(|loan| loan.when != FALSE));
            }
            if own.shares_initializes() {
                let byte: Pointer = Pointer { tag, ..byte_of(terms, &own, address) };
                let conditions: [Term; 2] = [terms.any(&[reads, writes]), world.is_uninitialised(terms, byte, true)];
                let (peril, arises) = (Peril::Unset(world.next_event(terms, callee)), terms.all(&conditions));
                world.effects.hazards.push(Hazard { tag: own.tag, peril, arises });
            }
        }
    }
}
