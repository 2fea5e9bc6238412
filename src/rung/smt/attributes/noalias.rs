//! `noalias`: LangRef, "Parameter Attributes" (LangRef.html#noalias).
//!
//! On a parameter: if memory is modified during the call and is accessed through a pointer based on
//! the parameter, then every access to it must be through such a pointer. On a result: the function
//! returns null or a new allocation.
//!
//! - Between two accesses of the function itself, a violation is undefined behaviour.
//! - A byte that the source writes through the parameter is *hidden* from a callee that has no
//!   pointer based on it, so the two memories may differ there at the call. For the exceptions, see
//!   [`Owner`].
//! - Where a callee might violate it, the target may give the callee that opportunity only where
//!   the source does.
//! - If only the target has it, a proof is blocked by any call that may access memory through an
//!   argument or an escaped pointer, and by a result that may not be a new allocation.

use super::access_log::Writes;
use super::possible_violations::{PossibleViolation, Situation, byte_in_object_of};
use super::{Checks, Parameter};
use crate::ir::{ApproximationKind, Function, TAG_BITS, Usage};
use crate::rung::smt::bitvector::equals_constant;
use crate::rung::smt::memory::{Escapable, Memory, MemoryAccess, Pointer, tags_in};
use crate::solver::terms::{FALSE, Term, Terms};

/// The *owner* of the probed byte: the `noalias` parameter through which a function writes it. The
/// source's owner hides the byte, in both functions, from callees that lack that parameter.
/// `resolve_noalias_owner` in `violations.rs` applies it. Nothing is hidden if a
/// read-only call reads memory, or if the source's fixed choices affect the owner
/// or its events.
#[derive(Clone, Copy)]
pub struct Owner {
    /// A placeholder for the source's `tag`. Both functions are encoded with it, because the tag is
    /// not known until all of the source's writes have been encoded.
    pub placeholder: Term,
    /// The tag of the parameter through which the byte is written, or 0 if there is none.
    pub tag: Term,
    /// Whether some read-only call reads memory; for the source, a call of either function. Such a
    /// call's result is encoded as if `noalias` hid no byte from earlier callees. So if this is
    /// set, `resolve_noalias_owner` hides none.
    pub has_read_only_reader: bool,
}

/// A call that may access memory through the `noalias` parameter with this tag, under the condition
/// `when`. It may conflict with an access that the function makes through another pointer, which
/// `record_aliased_accesses` checks.
pub struct CalleeUse {
    tag: u32,
    when: Term,
    writes: bool,
}

/// Whether the target marks some parameter `noalias` that the source does not.
pub(super) fn is_added(checks: &Checks<'_>) -> bool {
    checks
        .parameters
        .iter()
        .any(|parameter| parameter.added_usage().contains(Usage::NOALIAS))
}

/// The condition that `noalias` forbids accesses through the two pointers to conflict: one is based
/// on a `noalias` parameter that the other is not based on.
pub(super) fn separates(terms: &mut Terms, noalias_tags: u64, pointers: [Pointer; 2]) -> Term {
    let mut cases = Vec::new();
    for tag in tags_in(noalias_tags) {
        let [first, second] = pointers.map(|pointer| pointer.has_tag(terms, tag));
        cases.push(terms.distinct(first, second));
    }
    terms.any(&cases)
}

/// The condition under which the source must justify the target's `access` as to `noalias`. The
/// source must then access the same byte through the same `noalias` parameter, or through none if
/// `access` uses none. `may_change` says that the object is not constant.
pub(super) fn claim(
    checks: &Checks<'_>,
    memory: &mut Memory<'_, '_>,
    access: &MemoryAccess,
    may_change: Term,
) -> Term {
    let applies = if !access.writes && checks.has_writing_call {
        // A callee may write, through another pointer, the byte that is read here through a
        // `noalias` parameter. All other conflicts with callees are recorded as possible
        // violations.
        checks.is_based_on(memory.terms, access.pointer, |parameter| {
            parameter.has(Usage::NOALIAS)
        })
    } else {
        FALSE
    };
    memory.terms.all(&[applies, may_change])
}

/// Records the conditions under which a callee may read and may write through the `noalias`
/// `parameter`.
pub(super) fn note_callee_use(
    checks: &mut Checks<'_>,
    parameter: &Parameter<'_>,
    may_read: Term,
    may_write: Term,
) {
    for (when, writes) in [(may_read, false), (may_write, true)] {
        if when != FALSE {
            checks.callee_uses.push(CalleeUse {
                tag: parameter.tag,
                when,
                writes,
            });
        }
    }
}

/// If only the target's result is `noalias`, blocks a proof unless the returned `pointer` is null
/// or points into a heap allocation of this function that has not escaped.
pub(super) fn on_return(memory: &mut Memory<'_, '_>, pointer: Pointer) {
    let has_noalias_result = |function: &Function| {
        function
            .result_attributes
            .pointer
            .usage
            .contains(Usage::NOALIAS)
    };
    let is_noalias = has_noalias_result(memory.values.function);
    let allocations: Vec<u32> = memory
        .locals()
        .iter()
        .filter(|(_, local)| is_noalias && local.is_heap)
        .map(|(number, _)| *number)
        .collect();
    let mut cases = vec![equals_constant(memory.terms, pointer.address, 0)];
    for number in allocations {
        let has_escaped = memory.path().has_escaped(Escapable::Object(number));
        let conditions = [
            pointer.is_in_object(memory.terms, number),
            memory.terms.not(has_escaped),
        ];
        cases.push(memory.terms.all(&conditions));
    }
    let is_null_or_new = memory.terms.any(&cases);
    if is_noalias && !has_noalias_result(&memory.options().pair.source) {
        let is_violated = memory.terms.not(is_null_or_new);
        memory.block_proof_if(ApproximationKind::Attribute, is_violated);
    }
}

/// Records the owner of `byte`, that is, the `noalias` parameter through which the function writes
/// it, once all its writes are known. Does nothing if `placeholder` is a constant, which means that
/// no byte is hidden from callees.
pub(super) fn record_owner(
    checks: &mut Checks<'_>,
    memory: &mut Memory<'_, '_>,
    byte: Pointer,
    placeholder: Term,
    has_events: bool,
    has_read_only_reader: bool,
) {
    if memory.terms.value(placeholder).is_some() {
        return;
    }
    // If the function writes `byte` through a `noalias` parameter, a callee that accesses it
    // through another pointer violates `noalias`. So if a callee of the target may access memory, a
    // proof is blocked where the target makes such a write and the source does not. The source's
    // write is always recorded, since it permits the target's.
    let is_relevant = memory.is_source() || has_read_only_reader || has_events;
    let mut tag = memory.terms.constant(TAG_BITS, 0u8);
    for parameter in checks
        .parameters
        .iter()
        .filter(|parameter| parameter.has(Usage::NOALIAS))
    {
        let is_written = checks
            .log
            .has_written(memory, byte, Some(parameter.tag), Writes::Certain);
        let parameter_tag = memory.terms.constant(TAG_BITS, parameter.tag);
        tag = memory.terms.ite(is_written, parameter_tag, tag);
        if is_relevant {
            checks.facts.possible_violations.push(PossibleViolation {
                tag: parameter.tag,
                situation: Situation::WrittenThroughNoalias,
                condition: is_written,
            });
        }
    }
    checks.facts.owner = Some(Owner {
        placeholder,
        tag,
        has_read_only_reader,
    });
}

/// A callee that uses a `noalias` parameter may conflict with the function's accesses through other
/// pointers. For each such parameter, this records whether one of those touches the byte at the
/// probe's `address` in the parameter's object. A proof is blocked where only the target's does.
/// Call this once all accesses and calls are known.
pub(super) fn record_aliased_accesses(
    checks: &mut Checks<'_>,
    memory: &mut Memory<'_, '_>,
    address: Term,
) {
    let is_source = memory.is_source();
    let terms = &mut *memory.terms;
    for parameter in &checks.parameters {
        let tag = parameter.tag;
        let uses = || {
            checks
                .callee_uses
                .iter()
                .filter(|callee_use| callee_use.tag == tag)
        };
        if uses().next().is_none() {
            continue;
        }
        let byte = byte_in_object_of(terms, parameter, address);
        for (situation, only_writes) in [
            (Situation::AccessedThroughAlias, false),
            (Situation::WrittenThroughAlias, true),
        ] {
            let conflicting: Vec<Term> = uses()
                .filter(|callee_use| only_writes || callee_use.writes)
                .map(|callee_use| callee_use.when)
                .collect();
            let callee_may_conflict = terms.any(&conflicting);
            let mut condition = checks
                .log
                .has_accessed_without_tag(terms, byte, tag, only_writes);
            // `compare_attributes` in `violations.rs` blocks a proof where the target's `condition`
            // holds and the source's does not. Only the target's includes `callee_may_conflict`. If
            // a callee of the target really conflicts, the source makes the same call and violates
            // `noalias` too: events must match, and a read-only call that the source lacks may be
            // undefined, which fails the proof. The exception is a `speculatable` callee, which is
            // taken to cause no undefined behaviour.
            if !is_source {
                condition = terms.all(&[condition, callee_may_conflict]);
            }
            checks.facts.possible_violations.push(PossibleViolation {
                tag,
                situation,
                condition,
            });
        }
    }
}
