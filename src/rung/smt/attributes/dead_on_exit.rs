//! `dead_on_return` and `dead_on_unwind`: LangRef, "Parameter Attributes"
//! (LangRef.html#parameter-attributes).
//!
//! The caller does not depend on the memory behind the parameter after the function returns, or
//! after it unwinds; `dead_on_return` covers both. So the bytes that the function has written
//! through the parameter are encoded as poison on that kind of exit. The attributes describe the
//! callers, so if only the target has one, no proof is possible.

use super::access_log::Writes;
use super::{Checks, Parameter};
use crate::ir::{ApproximationKind, Usage};
use crate::rung::smt::bitvector::boolean;
use crate::rung::smt::memory::{Memory, ObservedByte, Pointer};
use crate::solver::terms::Term;

const EITHER: Usage = Usage::DEAD_ON_RETURN.union(Usage::DEAD_ON_UNWIND);

pub(super) fn on_entry(memory: &mut Memory<'_, '_>, parameter: &Parameter<'_>) {
    let is_added = parameter.added_usage().intersects(EITHER);
    memory.block_proof_if(ApproximationKind::Attribute, boolean(is_added));
    memory.note_inexact(parameter.attributes.usage.intersects(EITHER));
}

/// Makes `observed`, what the caller finds at `byte`, poison if the function wrote it through a
/// parameter that is dead on this kind of exit.
pub(super) fn on_exit(
    checks: &Checks<'_>,
    memory: &mut Memory<'_, '_>,
    observed: &mut ObservedByte,
    byte: Pointer,
    returns: Term,
    unwinds: Term,
) {
    for parameter in &checks.parameters {
        for (attributes, exits) in [(Usage::DEAD_ON_RETURN, returns), (EITHER, unwinds)] {
            if parameter.attributes.usage.intersects(attributes) {
                let is_written =
                    checks
                        .log
                        .has_written(memory, byte, Some(parameter.tag), Writes::Certain);
                let is_dead = memory.terms.all(&[is_written, exits]);
                observed.poison = memory.terms.any(&[observed.poison, is_dead]);
            }
        }
    }
}
