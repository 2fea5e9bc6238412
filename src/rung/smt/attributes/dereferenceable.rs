//! `dereferenceable`, `dereferenceable_or_null`, `align` and `nonnull`: LangRef, "Parameter
//! Attributes" (LangRef.html#parameter-attributes).
//!
//! A pointer that violates `nonnull` or `align` is poison, and one that is not as dereferenceable
//! as stated is undefined behaviour. That is encoded exactly.
//!
//! LLVM also takes a `dereferenceable` parameter to stay dereferenceable until the function
//! returns. So no callee frees its object if the source has the attribute. If only the target has
//! it, a proof is blocked wherever the object may be freed.

use super::{Checks, Parameter, writable};
use crate::ir::{Callee, FnAttributes, Function, OBJECT_BITS, PointerAttributes, Type};
use crate::rung::smt::bitvector::equals_constant;
use crate::rung::smt::failure::Failure;
use crate::rung::smt::memory::{Memory, Pointer};
use crate::rung::smt::values::Value;
use crate::solver::terms::{FALSE, Term, Terms};

/// Applies the attributes to each lane of a pointer or a vector of pointers. `byval` and `sret`
/// count as `dereferenceable` for the size of their type.
pub(super) fn apply(
    memory: &mut Memory<'_, '_>,
    mut value: Value,
    ty: &Type,
    attributes: &PointerAttributes,
) -> Result<Value, Failure> {
    let Some(space) = ty.space() else {
        return Ok(value);
    };
    for lane in &mut value.lanes {
        let pointer = memory.pointer(*lane, space);
        let violates_nonnull = if attributes.nonnull {
            memory.is_null(pointer)
        } else {
            FALSE
        };
        let is_aligned = pointer.is_aligned(memory.terms, attributes.align);
        let is_misaligned = memory.terms.not(is_aligned);
        lane.poison = memory
            .terms
            .any(&[lane.poison, violates_nonnull, is_misaligned]);
    }

    let pointee_size = attributes
        .pointee
        .as_ref()
        .map_or(0, |pointee| pointee.size);
    let required_size = attributes.dereferenceable.max(pointee_size);
    if required_size == 0 && attributes.dereferenceable_or_null == 0 {
        return Ok(value);
    }
    let value = memory.values.require_defined(memory.terms, &value)?;
    for lane in &value.lanes {
        let pointer = memory.pointer(*lane, space);
        for (size, may_be_null) in [
            (required_size, false),
            (attributes.dereferenceable_or_null, true),
        ] {
            if size == 0 {
                continue;
            }
            let size = memory.terms.constant(u64::BITS, size);
            let mut is_valid = memory.is_dereferenceable(pointer, size);
            if attributes.writable {
                is_valid = writable::and_writable(memory, pointer, is_valid);
            }
            if may_be_null {
                let is_null = memory.is_null(pointer);
                is_valid = memory.terms.any(&[is_valid, is_null]);
            }
            memory.undefined_unless(is_valid);
        }
    }
    Ok(value)
}

/// If the source marks `parameter` as `dereferenceable` or `dereferenceable_or_null`, declares that
/// no callee frees its object.
pub(super) fn on_entry(memory: &mut Memory<'_, '_>, parameter: &Parameter<'_>) {
    if !parameter.src_attributes.is_dereferenceable_unless_null() {
        return;
    }
    let no_object = memory.terms.constant(OBJECT_BITS, 0u8);
    let mut object = parameter.pointer.object;
    if !parameter.src_attributes.is_dereferenceable() {
        let is_null = equals_constant(memory.terms, parameter.pointer.address, 0);
        object = memory.terms.ite(is_null, no_object, object);
    }
    memory.mark_never_freed(object);
}

/// Whether the target says that `parameter` is dereferenceable, and the source does not.
fn is_added(parameter: &Parameter<'_>) -> bool {
    parameter.attributes.is_dereferenceable_unless_null()
        && !parameter.src_attributes.is_dereferenceable_unless_null()
}

/// For each parameter that only the target marks dereferenceable, the condition that `freed` points
/// into its object.
pub(super) fn violated_by_free(
    checks: &Checks<'_>,
    terms: &mut Terms,
    freed: Pointer,
) -> Vec<Term> {
    checks
        .parameters
        .iter()
        .filter(|parameter| is_added(parameter))
        .map(|parameter| terms.equal(parameter.pointer.object, freed.object))
        .collect()
}

/// Whether `callee` may free the object of a parameter that only the target marks dereferenceable.
pub(super) fn may_be_violated_by(checks: &Checks<'_>, source: &Function, callee: &Callee) -> bool {
    let is_nofree =
        (callee.facts.fn_attributes | source.fn_attributes).contains(FnAttributes::NOFREE);
    !is_nofree && !callee.is_read_only() && checks.parameters.iter().any(is_added)
}
