//! `byval`: LangRef, "Parameter Attributes" (LangRef.html#parameter-attributes).
//!
//! The function gets a private copy of the pointee, which the caller never sees. On entry the
//! parameter is replaced by a pointer to a new stack object with unknown contents. The copy still
//! counts as argument memory for the `memory` attribute.

use super::Checks;
use crate::ir::{ApproximationKind, FnAttributes, Parameter, Pointee, PointerAttributes};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::memory::{Memory, MemoryAccess};
use crate::rung::smt::values::Value;
use crate::solver::terms::Term;

fn copied_pointee(attributes: &PointerAttributes) -> Option<&Pointee> {
    attributes
        .pointee
        .as_ref()
        .filter(|pointee| pointee.is_byval)
}

/// The value that `parameter` has inside the function: a pointer to a copy if it is `byval`, and
/// otherwise `argument` itself.
pub(super) fn on_entry(
    memory: &mut Memory<'_, '_>,
    parameter: &Parameter,
    argument: Value,
) -> Result<Value, Failure> {
    let attributes = &parameter.attributes.pointer;
    match copied_pointee(attributes) {
        Some(pointee) => memory.copy_argument(parameter.value, pointee.size, attributes.align),
        None => Ok(argument),
    }
}

/// Blocks a proof if `access` may be to a `byval` copy, and only the target's `memory` attribute
/// forbids such an access to argument memory.
pub(super) fn on_access(checks: &Checks<'_>, memory: &mut Memory<'_, '_>, access: &MemoryAccess) {
    let forbidding = if access.writes {
        FnAttributes::WRITES_NO_ARGUMENT
    } else {
        FnAttributes::READS_NO_ARGUMENT
    };
    if !checks.added_fn_attributes.contains(forbidding) {
        return;
    }
    let conditions: Vec<Term> = checks
        .parameters
        .iter()
        .filter(|parameter| copied_pointee(parameter.attributes).is_some())
        .map(|parameter| {
            memory
                .terms
                .equal(parameter.pointer.object, access.pointer.object)
        })
        .collect();
    for condition in conditions {
        memory.block_proof_if(ApproximationKind::Attribute, condition);
    }
}
