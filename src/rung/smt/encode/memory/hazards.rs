//! States in which a promise that both functions make of a parameter may be broken, though nothing encoded shows it.
//!
//! A callee's accesses are not encoded, and a pointer that is captured may stand for poison. So the target may come to
//! such a state only where the source does.

use super::Surroundings;
use super::blocks::{is_number, resized};
use super::fn_attributes::{Based, Through};
use super::log::Reach;
use super::pointers::Pointer;
use crate::ir::{Callee, Side, TAG_BITS, Usage};
use crate::rung::smt::encode::Encoder;
use crate::solver::terms::{FALSE, Term, Terms};

#[derive(Clone, Copy, PartialEq)]
pub enum HazardKind {
    /// The probed byte is read or written other than through the `noalias` parameter.
    UsedAside,
    WrittenAside,
    /// It is written through that parameter, and a callee may use it.
    Owned,
    /// It is yet to be initialised when the call of this name is made.
    Unset(Term),
    /// A pointer is returned, against its parameter's `captures`.
    Returned,
    /// It is thrown, stored or given to a callee that may keep it, against the same.
    Kept,
}

#[derive(Clone, Copy)]
pub struct Hazard {
    /// The parameter's.
    pub tag: u32,
    pub kind: HazardKind,
    pub arises: Term,
}

impl Hazard {
    /// The condition that this hazard of the source excuses `other`, the target's.
    pub fn excuses(&self, terms: &mut Terms, other: &Hazard) -> Term {
        match (self.kind, other.kind) {
            _ if self.tag != other.tag => FALSE,
            (HazardKind::Unset(own), HazardKind::Unset(other)) => {
                let same_call = terms.equal(own, other);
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
    Pointer {
        address: resized(terms, address, parameter.pointer.space.bits),
        ..parameter.pointer
    }
}

impl Surroundings<'_> {
    /// Once all accesses and calls are known. The source's callees are the target's, so only the target's loans count.
    pub(super) fn note_accesses_aside(&mut self, terms: &mut Terms, address: Term) {
        for own in self
            .parameters
            .iter()
            .filter(|own| self.loans.iter().any(|loan| loan.tag == own.tag))
        {
            let byte = byte_of(terms, own, address);
            for (kind, only_writes) in [
                (HazardKind::UsedAside, false),
                (HazardKind::WrittenAside, true),
            ] {
                let clashing = self
                    .loans
                    .iter()
                    .filter(|loan| loan.tag == own.tag && (only_writes || loan.writes));
                let is_lent = terms.any(&clashing.map(|loan| loan.when).collect::<Vec<Term>>());
                let is_aside = self.has_used_aside(terms, byte, own.tag, only_writes);
                let arises = if self.side == Side::Source {
                    is_aside
                } else {
                    terms.all(&[is_aside, is_lent])
                };
                self.effects.hazards.push(Hazard {
                    tag: own.tag,
                    kind,
                    arises,
                });
            }
        }
    }
}

impl Encoder<'_> {
    /// Notes that a pointer gets out against the `broken` promises. To compare the two functions' pointers does not show
    /// that, since the target's may stand for poison.
    pub(super) fn note_capture(
        &mut self,
        (pointer, poison): (Pointer, Term),
        condition: Term,
        (kind, broken): (HazardKind, Usage),
    ) {
        let is_bound = |own: &&Based| own.usage.intersects(broken);
        let tags: Vec<_> = self
            .world()
            .parameters
            .iter()
            .filter(is_bound)
            .map(|own| own.tag)
            .collect();
        let mut candidates = if tags.is_empty() {
            return;
        } else {
            self.candidates(pointer)
        };
        // A hazard of the source excuses one of the target. So the source has only the one that the pilots give, and
        // the target each that a choice of undef may.
        let is_source = self.world().side == Side::Source;
        if is_source {
            candidates.drain(..candidates.len() - 1);
        }
        for tag in tags {
            let is_it: Vec<Term> = candidates
                .iter()
                .map(|own| is_number(self.terms, own.tag, tag.into()))
                .collect();
            let is_it = self.terms.any(&is_it);
            let (reached, (terms, world)) = (self.reached, self.parts());
            let is_null = if is_it == FALSE {
                continue;
            } else {
                world.outside.is_invalid_null(terms, pointer)
            };
            let is_void = terms.any(&[poison, is_null]);
            let wavers = if is_source {
                FALSE
            } else {
                self.choices.reads_undef(self.terms, is_void)
            };
            let is_void = self.choices.piloted_term(self.terms, is_void);
            let (terms, world) = self.parts();
            let causes = [terms.not(is_void), wavers];
            let conditions = [reached, condition, is_it, terms.any(&causes)];
            world.effects.hazards.push(Hazard {
                tag,
                kind,
                arises: terms.all(&conditions),
            });
        }
    }

    /// Notes which parameters a callee can use, by what it may read and by what it may write.
    pub(super) fn lend(&mut self, callee: &Callee, reaches: [&Reach; 2]) {
        let is_watched = |own: &&Based| own.is_noalias() || own.shares_initializes();
        for own in self
            .world()
            .parameters
            .iter()
            .filter(is_watched)
            .cloned()
            .collect::<Vec<Based>>()
        {
            let (reached, escaped, address) = (self.reached, self.escaped(), self.probe().address);
            let (terms, world) = self.parts();
            let tag = terms.constant(TAG_BITS, own.tag);
            let [reads, writes] = reaches.map(|reach| {
                let has_it = if reach.is_empty() {
                    FALSE
                } else {
                    reach.may_use(terms, &escaped, tag)
                };
                terms.all(&[reached, has_it])
            });
            if own.is_noalias() {
                let loans = [(reads, false), (writes, true)].map(|(when, writes)| Loan {
                    tag: own.tag,
                    when,
                    writes,
                });
                world
                    .loans
                    .extend(loans.into_iter().filter(|loan| loan.when != FALSE));
            }
            if own.shares_initializes() {
                let byte = Pointer {
                    tag,
                    ..byte_of(terms, &own, address)
                };
                let conditions = [
                    terms.any(&[reads, writes]),
                    world.is_uninitialised(terms, byte, Through::Parameter),
                ];
                let (kind, arises) = (
                    HazardKind::Unset(world.next_event(terms, callee)),
                    terms.all(&conditions),
                );
                world.effects.hazards.push(Hazard {
                    tag: own.tag,
                    kind,
                    arises,
                });
            }
        }
    }
}
