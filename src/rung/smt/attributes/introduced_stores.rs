//! The right to store: LangRef, "Memory Model for Concurrent Operations" (LangRef.html#memmodel).
//!
//! This is not an attribute, but it is checked like one. A store that the source does not make can
//! introduce a data race, even if it writes back the value that was there. So if other threads can
//! reach a byte that the target stores to, the source must store to it too, with no synchronising
//! call between the two, unless both go through the same `noalias` parameter.

use crate::rung::smt::bitvector::equals_constant;
use crate::rung::smt::memory::{Escapable, Memory, MemoryAccess, Property};
use crate::solver::terms::{FALSE, Term, Terms};

/// The condition that `access` is a store to an object that another thread may reach: one that the
/// function did not allocate, or that has escaped.
pub(super) fn claim(memory: &mut Memory<'_, '_>, access: &MemoryAccess) -> Term {
    if !access.writes {
        return FALSE;
    }
    let is_local = memory.property(Property::IsLocal, access.pointer.object);
    let mut cases = vec![memory.terms.not(is_local)];
    let locals: Vec<u32> = memory.locals().keys().copied().collect();
    for number in locals {
        let conditions = [
            access.pointer.is_in_object(memory.terms, number),
            memory.path().has_escaped(Escapable::Object(number)),
        ];
        cases.push(memory.terms.all(&conditions));
    }
    memory.terms.any(&cases)
}

/// The condition that a store of the source justifies one of the target to the same byte. Either
/// both follow the same synchronising call, named in `last_barriers`, or both go through the same
/// `noalias` parameter, which keeps other threads away until the function ends.
pub(super) fn is_justified(
    terms: &mut Terms,
    last_barriers: [Term; 2],
    tgt_noalias_tag: Term,
    same_noalias_tag: Term,
) -> Term {
    let is_untagged = equals_constant(terms, tgt_noalias_tag, 0);
    let is_noalias = terms.not(is_untagged);
    let cases = [
        terms.equal(last_barriers[0], last_barriers[1]),
        terms.all(&[is_noalias, same_noalias_tag]),
    ];
    terms.any(&cases)
}
