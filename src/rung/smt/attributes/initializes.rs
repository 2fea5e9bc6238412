//! `initializes`: LangRef, "Parameter Attributes" (LangRef.html#parameter-attributes).
//!
//! The function writes the given byte ranges through the parameter before it reads them through it,
//! and before it returns. A byte is *pending* until it is written. A load of a pending byte gives
//! poison, and a byte that is still pending when the function returns is undef for the caller.
//!
//! If the source has the attribute too, any callee's write may count, but a callee may get a
//! pending byte in the target only where it does in the source. If only the target has it, just the
//! writes that certainly happen count, and a callee that gets the pointer must itself have
//! `initializes` for those bytes.

use super::access_log::{LoggedAccess, Writes};
use super::possible_violations::{PossibleViolation, Situation, byte_in_object_of};
use super::{Checks, Parameter, PassedPointer};
use crate::ir::{Access, Callee};
use crate::rung::smt::bitvector::{as_u64, resized};
use crate::rung::smt::memory::{Memory, MemoryAccess, ObservedByte, Pointer, overlap};
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};
use std::ops::Range;

/// Through which pointers a byte that `initializes` covers, and that is not yet written, counts as
/// pending. A load is affected only through the parameter, but after the return the caller finds
/// such a byte undef through any pointer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Through {
    /// Only through pointers that are based on the parameter with `initializes`.
    Parameter,
    AnyPointer,
}

/// Whether `parameter` has an `initializes` range in the target that it lacks in the source.
pub(super) fn is_added(parameter: &Parameter<'_>) -> bool {
    parameter
        .attributes
        .initializes
        .iter()
        .any(|range| !parameter.src_attributes.initializes.contains(range))
}

/// Whether `parameter` has `initializes`, and the source has all of its ranges.
pub(super) fn is_in_source(parameter: &Parameter<'_>) -> bool {
    !parameter.attributes.initializes.is_empty() && !is_added(parameter)
}

pub(super) fn is_on_any_parameter(checks: &Checks<'_>) -> bool {
    checks
        .parameters
        .iter()
        .any(|parameter| !parameter.attributes.initializes.is_empty())
}

/// Whether `pointer` may be based on a parameter to which only the target gives `initializes`.
pub(super) fn may_be_added_for(checks: &Checks<'_>, terms: &Terms, pointer: Pointer) -> bool {
    checks.parameters.iter().any(|parameter| {
        is_added(parameter)
            && as_u64(terms, pointer.tag).is_none_or(|tag| tag == u64::from(parameter.tag))
    })
}

/// The condition that `byte` lies in an `initializes` range of some parameter, and has not yet been
/// written through that parameter.
pub(super) fn is_pending(
    checks: &Checks<'_>,
    memory: &mut Memory<'_, '_>,
    byte: Pointer,
    through: Through,
) -> Term {
    let mut cases = Vec::new();
    for parameter in &checks.parameters {
        for range in &parameter.attributes.initializes {
            let terms = &mut *memory.terms;
            let base = parameter.pointer;
            let [offset, size, one] = [range.start as u64, range.end.abs_diff(range.start), 1]
                .map(|number| terms.constant(base.space.bits, number));
            let start = terms.binary(Operator::Add, base.address, offset);
            let same_object = terms.equal(base.object, byte.object);
            let pointer_counts = match through {
                Through::Parameter => byte.has_tag(terms, parameter.tag),
                Through::AnyPointer => TRUE,
            };
            if pointer_counts == FALSE {
                continue;
            }
            let is_in_range = overlap(terms, same_object, [(byte.address, one), (start, size)]);
            let counted = if is_added(parameter) {
                Writes::Certain
            } else {
                Writes::Possible
            };
            let is_written = checks
                .log
                .has_written(memory, byte, Some(parameter.tag), counted);
            let is_unwritten = memory.terms.not(is_written);
            cases.push(
                memory
                    .terms
                    .all(&[pointer_counts, is_in_range, is_unwritten]),
            );
        }
    }
    memory.terms.any(&cases)
}

/// A condition that the solver can satisfy if one of the `length` bytes at `from` has yet to be
/// written as `initializes` requires. The byte's offset is a fresh variable, which the solver
/// picks.
pub(super) fn has_pending_byte(
    checks: &Checks<'_>,
    memory: &mut Memory<'_, '_>,
    from: Pointer,
    length: Term,
) -> Term {
    let offset = memory.terms.variable("copied".into(), from.space.bits);
    let address = memory.terms.binary(Operator::Add, from.address, offset);
    let length = resized(memory.terms, length, from.space.bits);
    let is_copied = memory.terms.binary(Operator::ULess, offset, length);
    let is_pending = is_pending(
        checks,
        memory,
        Pointer { address, ..from },
        Through::Parameter,
    );
    memory.terms.all(&[is_copied, is_pending])
}

/// Records that `callee` may access the byte at `address` through `parameter` before that byte is
/// initialised. `may_access` has the conditions that the callee may read, and may write, through
/// the parameter. A proof is blocked where the target does so at a call and the source does not.
pub(super) fn note_callee_use(
    checks: &mut Checks<'_>,
    memory: &mut Memory<'_, '_>,
    parameter: &Parameter<'_>,
    callee: &Callee,
    address: Term,
    may_access: [Term; 2],
) {
    let mut byte = byte_in_object_of(memory.terms, parameter, address);
    byte.tag = memory.terms.constant(crate::ir::TAG_BITS, parameter.tag);
    let conditions = [
        memory.terms.any(&may_access),
        is_pending(checks, memory, byte, Through::Parameter),
    ];
    checks.facts.possible_violations.push(PossibleViolation {
        tag: parameter.tag,
        situation: Situation::UninitialisedAtCall(memory.next_event(callee)),
        condition: memory.terms.all(&conditions),
    });
}

/// The condition that `passed` is based on a parameter whose `initializes` only the target has, and
/// that `callee` does not itself initialise all of that parameter's ranges. Even a callee that only
/// writes may violate the attribute, by a volatile write.
pub(super) fn may_be_violated_by(
    checks: &Checks<'_>,
    terms: &mut Terms,
    callee: &Callee,
    passed: PassedPointer,
) -> Term {
    let callee_initialises = |wanted: &Range<i64>| {
        callee
            .facts
            .initialised_through(passed.argument)
            .any(|range| range.start <= wanted.start && wanted.end <= range.end)
    };
    checks.is_based_on(terms, passed.pointer, |parameter| {
        let is_delegated = parameter.pointer.address == passed.pointer.address
            && parameter
                .attributes
                .initializes
                .iter()
                .all(callee_initialises);
        is_added(parameter) && !is_delegated
    })
}

/// After a call has returned, counts the ranges in the callee's `initializes` as written, towards
/// an `initializes` that only the target has.
pub(super) fn after_call(
    checks: &mut Checks<'_>,
    memory: &mut Memory<'_, '_>,
    callee: &Callee,
    pointers: &[PassedPointer],
) {
    for &PassedPointer { argument, pointer } in pointers {
        // If undef selects among several pointers for one argument, none is certain to be written.
        let is_certain = pointers
            .iter()
            .filter(|passed| passed.argument == argument)
            .count()
            == 1;
        if !is_certain || !may_be_added_for(checks, memory.terms, pointer) {
            continue;
        }
        for range in callee.facts.initialised_through(argument) {
            let length = memory
                .terms
                .constant(pointer.space.bits, range.end.abs_diff(range.start));
            let pointer = pointer.plus(memory.terms, range.start as u64);
            let access = MemoryAccess {
                pointer,
                length,
                metadata: Access::default(),
                writes: true,
            };
            checks.log.accesses.push(LoggedAccess {
                when: memory.values.reached,
                access,
            });
        }
    }
}

/// Makes the byte that the caller observes undef where `is_left_pending` holds, that is, where the
/// function returns without having written it as `initializes` requires.
pub(super) fn on_exit(
    checks: &Checks<'_>,
    memory: &mut Memory<'_, '_>,
    observed: &mut ObservedByte,
    is_left_pending: Term,
) {
    observed.is_undef = memory.terms.any(&[observed.is_undef, is_left_pending]);
    // A byte that `initializes` covers and that is left unwritten is undef, even if it held poison
    // on entry. But in the target, a byte that counts as unwritten may really have been written
    // with poison, by a callee whose writes are not counted. So
    // there the poison must stay.
    let may_miss_writes = checks.parameters.iter().any(is_added);
    if memory.is_source() || !may_miss_writes {
        let is_initialised = memory.terms.not(is_left_pending);
        observed.poison = memory.terms.all(&[observed.poison, is_initialised]);
    }
}
