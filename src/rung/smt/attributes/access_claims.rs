//! Compares what the two functions' accesses claim about code outside the function: by their alias
//! metadata, by `noalias`, and by storing to memory that other threads can reach.
//!
//! No run of the function alone can show such a claim to be false, because it is about the accesses
//! of the caller and of other threads. So wherever an access of the target makes a claim about a
//! byte, the source must have an access of that byte which claims at least as much.

use super::{AttributeFacts, Checks, introduced_stores, invariant_load, noalias, scopes, tbaa};
use crate::ir::{Aliasing, ApproximationKind, Side, ValueId};
use crate::rung::smt::approximation::ApproximationGuard;
use crate::rung::smt::bitvector::resized;
use crate::rung::smt::memory::{Memory, MemoryAccess, Property, noalias_tag_of};
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};

/// A load or a store, with what it claims about code outside the function: by `!tbaa`, for example,
/// that no access of another type overlaps it. The source's accesses must justify the target's.
#[derive(Clone)]
pub struct ClaimedAccess {
    at: Option<ValueId>,
    when: Term,
    access: MemoryAccess,
    /// The name of the last call before the access that may synchronise with another thread, or 0.
    /// `introduced_stores` compares the source's name with the target's, so that no store is moved
    /// across such a call.
    last_barrier: Term,
    /// For an access of the target, each kind of claim that it makes, with the condition under
    /// which the source must make it too. It is empty for the source, whose accesses only serve to
    /// justify the target's.
    claims: Vec<(ApproximationKind, Term)>,
}

impl ClaimedAccess {
    /// The condition that the access includes `address`, in whichever object it accesses.
    fn includes(&self, terms: &mut Terms, address: Term) -> Term {
        let MemoryAccess {
            pointer, length, ..
        } = self.access;
        let address = resized(terms, address, pointer.space.bits);
        let offset = terms.binary(Operator::Sub, address, pointer.address);
        terms.binary(Operator::ULess, offset, length)
    }

    /// The condition that this access of the source claims at least as much of this `kind` as the
    /// target's access `tgt`, about a byte that both access.
    fn implies(
        &self,
        terms: &mut Terms,
        kind: ApproximationKind,
        tgt: &ClaimedAccess,
        noalias_tags: u64,
    ) -> Term {
        if tgt.access.writes && !self.access.writes
            || self.access.pointer.space != tgt.access.pointer.space
        {
            return FALSE;
        }
        let src_metadata = self.access.metadata.aliasing();
        let tgt_metadata = tgt.access.metadata.aliasing();
        let metadata_is_implied = match kind {
            ApproximationKind::TypeTag => tbaa::implies(src_metadata, tgt_metadata),
            ApproximationKind::Scope => src_metadata.implies_scopes_of(tgt_metadata),
            ApproximationKind::InvariantLoad => src_metadata.is_invariant,
            _ => true,
        };
        if !metadata_is_implied {
            return FALSE;
        }
        let src_tag = noalias_tag_of(terms, self.access.pointer, noalias_tags);
        let tgt_tag = noalias_tag_of(terms, tgt.access.pointer, noalias_tags);
        let same_tag = terms.equal(src_tag, tgt_tag);
        match kind {
            ApproximationKind::Noalias => same_tag,
            ApproximationKind::IntroducedStore => introduced_stores::is_justified(
                terms,
                [self.last_barrier, tgt.last_barrier],
                tgt_tag,
                same_tag,
            ),
            _ => TRUE,
        }
    }

    /// The condition that this access of the target includes `address`, and that no access of that
    /// byte in the source makes the same claim.
    fn is_unjustified(
        &self,
        terms: &mut Terms,
        kind: ApproximationKind,
        src_accesses: &[ClaimedAccess],
        address: Term,
        noalias_tags: u64,
    ) -> Term {
        let mut justifications = Vec::new();
        for src in src_accesses {
            let same_object = terms.equal(src.access.pointer.object, self.access.pointer.object);
            if same_object == FALSE {
                continue;
            }
            let implies = src.implies(terms, kind, self, noalias_tags);
            if implies == FALSE {
                continue;
            }
            let same_range = src.access.pointer.address == self.access.pointer.address
                && src.access.length == self.access.length;
            let includes = if same_range {
                TRUE
            } else {
                src.includes(terms, address)
            };
            let happens = if src.when == self.when {
                TRUE
            } else {
                src.when
            };
            match terms.all(&[happens, same_object, implies, includes]) {
                TRUE => return FALSE,
                justification => justifications.push(justification),
            }
        }
        let is_justified = terms.any(&justifications);
        let conditions = [
            self.when,
            self.includes(terms, address),
            terms.not(is_justified),
        ];
        terms.all(&conditions)
    }
}

impl AttributeFacts {
    /// For each claim of an access in the target, `self`, the condition that the source does not
    /// make it for the byte at `address`. `has_events` says whether the target has an event, which
    /// may write memory.
    pub fn unjustified_claims(
        &self,
        terms: &mut Terms,
        src: &AttributeFacts,
        address: Term,
        has_events: bool,
    ) -> Vec<ApproximationGuard> {
        // `noalias` restricts only memory that is modified during the call.
        let may_write = has_events || self.accesses.iter().any(|claimed| claimed.access.writes);
        let mut guards = Vec::new();
        for claimed in &self.accesses {
            for &(kind, applies) in &claimed.claims {
                if kind == ApproximationKind::Noalias && !may_write {
                    continue;
                }
                let is_unjustified =
                    claimed.is_unjustified(terms, kind, &src.accesses, address, self.noalias_tags);
                guards.push(ApproximationGuard {
                    kind,
                    side: Side::Target,
                    at: claimed.at,
                    condition: terms.all(&[applies, is_unjustified]),
                });
            }
        }
        guards
    }
}

/// Each kind of claim that an access of the target makes, with the condition under which the source
/// must make it too.
fn claims_of(
    checks: &Checks<'_>,
    memory: &mut Memory<'_, '_>,
    access: &MemoryAccess,
) -> Vec<(ApproximationKind, Term)> {
    let metadata = access.metadata.aliasing();
    let is_checked_in_full = super::overlaps::are_all_accesses_encoded(memory, access.pointer);
    let mut claims = vec![(
        ApproximationKind::IntroducedStore,
        introduced_stores::claim(memory, access),
    )];
    let has_noalias = memory.noalias_tags() != 0;
    if *metadata != *Aliasing::NONE || has_noalias {
        // Nothing writes a constant, so no claim about a read of one can be false.
        let may_change = memory.property(Property::Writable, access.pointer.object);
        let has_unseen_accesses = memory.terms.not(is_checked_in_full);
        let may_conflict = memory.terms.all(&[may_change, has_unseen_accesses]);
        for condition in tbaa::claims(access, may_change, may_conflict) {
            claims.push((ApproximationKind::TypeTag, condition));
        }
        claims.push((
            ApproximationKind::InvariantLoad,
            invariant_load::claim(metadata, may_change),
        ));
        claims.push((
            ApproximationKind::Scope,
            scopes::claim(checks, metadata, may_conflict),
        ));
        if has_noalias {
            claims.push((
                ApproximationKind::Noalias,
                noalias::claim(checks, memory, access, may_change),
            ));
        }
    }
    claims.retain(|(_, applies)| *applies != FALSE);
    claims
}

/// Records an access for [`AttributeFacts::unjustified_claims`]: one of the target with the claims
/// that it makes, and one of the source as a possible justification.
pub(super) fn record(checks: &mut Checks<'_>, memory: &mut Memory<'_, '_>, access: &MemoryAccess) {
    let claims = if memory.is_source() {
        Vec::new()
    } else {
        claims_of(checks, memory, access)
    };
    let last_barrier = match memory.path().last_barrier {
        Some(name) => name,
        None => memory.terms.constant(u32::BITS, 0u8),
    };
    let mut access = access.clone();
    if memory.is_source() && checks.renews_scopes {
        scopes::remove(&mut access.metadata);
    }
    let when = memory.values.reached;
    if when != FALSE {
        checks.facts.accesses.push(ClaimedAccess {
            at: memory.values.current,
            when,
            access,
            last_barrier,
            claims,
        });
    }
}
