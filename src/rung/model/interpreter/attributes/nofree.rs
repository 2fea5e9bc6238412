//! `nofree` on a function or a parameter. See the LangRef, "Function Attributes"
//! (`LangRef.html#fnattrs`) and "Parameter Attributes" (`#paramattrs`).
//!
//! The function, with its callees, frees no memory, or does not free that argument. In the source
//! it limits what the modelled callees may free. In the target it is violated by a callee that the
//! source allows to free. A run that itself calls `free` in spite of it is approximate.

use super::claims::{ArgumentClaims, CallClaims};
use crate::ir::{Callee, FnAttributes, Function, Pointer, Reason, Usage};
use crate::rung::model::interpreter::Interpreter;
use crate::rung::model::interpreter::history::PointerArgument;
use crate::rung::model::memory::ObjectId;

pub(super) fn violated_by_callee(call: &CallClaims<'_>) -> Option<Reason> {
    let is_violated = call.added.contains(FnAttributes::NOFREE) && call.may_write_other_memory();
    is_violated.then_some(Reason::Explained("nofree", "the callee frees memory"))
}

pub(super) fn violated_through_argument(
    source: &Function,
    argument: &ArgumentClaims<'_>,
) -> Option<Reason> {
    let is_violated = argument.added.contains(Usage::NOFREE)
        && argument.may_be_written
        && argument.is_callers_object
        && !source.fn_attributes.contains(FnAttributes::NOFREE)
        && !argument.source_usage.contains(Usage::NOFREE);
    is_violated.then_some(Reason::Explained("nofree", "the callee frees the argument"))
}

impl Interpreter<'_> {
    pub(super) fn is_function_nofree(&self) -> bool {
        self.function.fn_attributes.contains(FnAttributes::NOFREE)
    }

    pub(super) fn is_parameter_nofree(&self, pointer: Pointer) -> bool {
        self.usage_of(pointer).contains(Usage::NOFREE)
    }

    /// The objects that the callee may not free, which are those of the `nofree` and the
    /// dereferenceable parameters. `None` if it may free nothing at all. Both runs share one
    /// environment, so only the source's attributes count.
    pub(in crate::rung::model::interpreter) fn objects_safe_from_callee(
        &self,
        callee: &Callee,
    ) -> Option<Vec<ObjectId>> {
        let source = &self.env().pair.source;
        if (callee.facts.fn_attributes | source.fn_attributes).contains(FnAttributes::NOFREE) {
            return None;
        }
        let mut safe = Vec::new();
        for PointerArgument { index, pointer } in &self.history.parameters {
            let attributes = &source.parameters[*index].attributes.pointer;
            if attributes.is_dereferenceable()
                || attributes.dereferenceable_or_null > 0 && pointer.address != 0
                || attributes.usage.contains(Usage::NOFREE)
            {
                safe.push(pointer.object);
            }
        }
        Some(safe)
    }
}
