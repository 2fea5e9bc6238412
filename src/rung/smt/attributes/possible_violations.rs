//! Situations in which a parameter attribute that both functions have may be violated, although the
//! encoding shows no undefined behaviour.
//!
//! A callee's accesses are not encoded, so nothing shows when one violates the caller's `noalias`
//! or `initializes`. And where the source returns poison, the target may return any pointer, even
//! one that `captures` forbids it to. So the target may get into such a situation only on inputs
//! where the source does too.

use super::Parameter;
use crate::rung::smt::bitvector::resized;
use crate::rung::smt::memory::Pointer;
use crate::solver::terms::{FALSE, Term, Terms};

/// What may violate a parameter's attribute. "The probed byte" is the arbitrary byte at which the
/// two functions' memories are compared. In the three situations for `noalias`, the part about a
/// callee is required only in the target.
#[derive(Clone, Copy, PartialEq)]
pub enum Situation {
    /// The function accesses the probed byte through a pointer that is not based on the `noalias`
    /// parameter, and a callee may write through that parameter.
    AccessedThroughAlias,
    /// The function writes the probed byte through a pointer that is not based on the `noalias`
    /// parameter, and a callee may read or write through that parameter.
    WrittenThroughAlias,
    /// The function writes the probed byte through the `noalias` parameter, and a callee may access
    /// it through another pointer.
    WrittenThroughNoalias,
    /// `initializes` covers the probed byte, which has not yet been written when the call with this
    /// name gets access to the parameter.
    UninitialisedAtCall(Term),
    /// A pointer that is based on the parameter is returned, which its `captures` forbids.
    Returned,
    /// A pointer that is based on the parameter is thrown, stored or passed to a callee that may
    /// capture it, which its `captures` forbids.
    Captured,
}

/// A situation in which a callee or the caller may be made to violate an attribute of one
/// parameter.
#[derive(Clone, Copy)]
pub struct PossibleViolation {
    /// The tag of the parameter.
    pub(super) tag: u32,
    pub(super) situation: Situation,
    /// The condition under which the function gets into the situation.
    pub condition: Term,
}

impl PossibleViolation {
    /// The condition that the source, to which `self` belongs, gets into the same situation as the
    /// target does in `tgt`. Where no situation of the source matches, `compare_attributes` in
    /// `violations.rs` blocks a proof.
    pub fn matches(&self, terms: &mut Terms, tgt: &PossibleViolation) -> Term {
        match (self.situation, tgt.situation) {
            _ if self.tag != tgt.tag => FALSE,
            (
                Situation::UninitialisedAtCall(src_call),
                Situation::UninitialisedAtCall(tgt_call),
            ) => {
                let same_call = terms.equal(src_call, tgt_call);
                terms.all(&[same_call, self.condition])
            }
            _ if self.situation == tgt.situation => self.condition,
            _ => FALSE,
        }
    }
}

/// The byte at `address` in the object that `parameter` points into.
pub(super) fn byte_in_object_of(
    terms: &mut Terms,
    parameter: &Parameter<'_>,
    address: Term,
) -> Pointer {
    Pointer {
        address: resized(terms, address, parameter.pointer.space.bits),
        ..parameter.pointer
    }
}
