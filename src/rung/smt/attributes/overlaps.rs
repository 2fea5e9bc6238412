//! Checks each access against the earlier ones in the same function that `noalias`, `!tbaa` or
//! alias scopes say it does not overlap.

use super::{Checks, noalias};
use crate::ir::{ApproximationKind, FIRST_PRIVATE, OBJECT_BITS};
use crate::rung::smt::memory::{AbstractionLevel, Memory, MemoryAccess, Pointer, overlap};
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};

fn accesses_overlap(terms: &mut Terms, same_object: Term, accesses: [&MemoryAccess; 2]) -> Term {
    overlap(
        terms,
        same_object,
        accesses.map(|access| (access.pointer.address, access.length)),
    )
}

/// The condition that every access to the object of `pointer` appears in the encoding. That holds
/// for an object that is private to the function.
pub(super) fn are_all_accesses_encoded(memory: &mut Memory<'_, '_>, pointer: Pointer) -> Term {
    let last_observable = memory.terms.constant(OBJECT_BITS, FIRST_PRIVATE - 1);
    memory
        .terms
        .binary(Operator::ULess, last_observable, pointer.object)
}

/// The conditions under which `access` is undefined behaviour because it overlaps an earlier
/// access, and one of the two writes. `noalias` forbids that in both functions. Alias metadata is
/// taken to forbid it only in the source. In the target it is a claim, for
/// [`check_target_metadata`].
pub(super) fn forbidden_overlaps(
    checks: &Checks<'_>,
    memory: &mut Memory<'_, '_>,
    access: &MemoryAccess,
) -> Vec<Term> {
    let mut uses_metadata = memory.is_source() && access.metadata.aliasing.is_some();
    // A proof seldom needs the undefined behaviour that the source's metadata implies, so the
    // `Coarse` abstraction level leaves it out.
    if uses_metadata && memory.options().abstraction == AbstractionLevel::Coarse {
        memory.note_coarse();
        uses_metadata = false;
    }
    let noalias_tags = memory.noalias_tags();
    let terms = &mut *memory.terms;
    let mut causes = Vec::new();
    if noalias_tags == 0 && !uses_metadata {
        return causes;
    }
    for logged in &checks.log.accesses {
        let earlier = &logged.access;
        if !earlier.writes && !access.writes {
            continue;
        }
        let is_apart_by_scope = !checks.renews_scopes
            && access
                .metadata
                .aliasing()
                .is_apart_by_scope(earlier.metadata.aliasing());
        let is_apart_by_metadata = uses_metadata
            && (is_apart_by_scope || access.metadata.is_apart_from(&earlier.metadata));
        let same_object = terms.equal(earlier.pointer.object, access.pointer.object);
        let is_apart_by_noalias =
            noalias::separates(terms, noalias_tags, [access.pointer, earlier.pointer]);
        if same_object == FALSE || is_apart_by_noalias == FALSE && !is_apart_by_metadata {
            continue;
        }
        let overlaps = accesses_overlap(terms, same_object, [access, earlier]);
        let overlaps = terms.all(&[logged.when, overlaps]);
        causes.push(if is_apart_by_metadata {
            overlaps
        } else {
            terms.all(&[overlaps, is_apart_by_noalias])
        });
    }
    causes
}

/// Blocks a proof if an access of the target may overlap an earlier one although their alias
/// metadata says that they do not. This check suffices where every access that could conflict is
/// encoded: for all metadata on a private object, and for scopes on any object if no call has
/// scopes. Otherwise `access_claims` requires the source to
/// make the same claim.
pub(super) fn check_target_metadata(
    checks: &Checks<'_>,
    memory: &mut Memory<'_, '_>,
    access: &MemoryAccess,
) {
    if memory.is_source() || access.metadata.aliasing.is_none() {
        return;
    }
    let is_private = are_all_accesses_encoded(memory, access.pointer);
    for logged in &checks.log.accesses {
        let earlier = &logged.access;
        if !earlier.writes && !access.writes {
            continue;
        }
        let is_apart_by_scope = access
            .metadata
            .aliasing()
            .is_apart_by_scope(earlier.metadata.aliasing());
        let (kind, applies) = match is_apart_by_scope {
            true if checks.has_scoped_call => (ApproximationKind::Scope, is_private),
            true => (ApproximationKind::Scope, TRUE),
            false if access.metadata.is_apart_from(&earlier.metadata) => {
                (ApproximationKind::TypeTag, is_private)
            }
            false => (ApproximationKind::TypeTag, FALSE),
        };
        let terms = &mut *memory.terms;
        let same_object = terms.equal(access.pointer.object, earlier.pointer.object);
        if applies != FALSE && same_object != FALSE {
            let overlaps = accesses_overlap(terms, same_object, [access, earlier]);
            let condition = terms.all(&[memory.values.reached, logged.when, applies, overlaps]);
            memory.defer_guard(kind, memory.values.current, condition);
        }
    }
}
