//! `captures(...)`. See the LangRef, "Parameter Attributes" (`LangRef.html#captures-attr`) and
//! "Pointer Capture" (`#pointercapture`).
//!
//! It lists what of a pointer may outlive the call: its address, whether it is null, and its
//! provenance, separately for the result and for everywhere else. [`Usage`] has the complement of
//! that list: the `RETURNS_NO_` flags for the result, and the `KEEPS_NO_` flags for the rest.
//!
//! The target has undefined behaviour if it returns such a pointer, leaves it in the caller's
//! memory, or passes it to a callee that may capture it. If the source does so, or looks at an
//! address that it may not capture, its run is only approximate.

use super::claims::ArgumentClaims;
use crate::ir::{AddressSpace, Callee, Pointer, Reason, Usage};
use crate::rung::model::interpreter::history::PointerArgument;
use crate::rung::model::interpreter::{Halt, Interpreter};
use crate::rung::model::memory::{Byte, is_local};

/// The flags that forbid a capture other than through the result.
pub(super) const KEPT: Usage = Usage::KEEPS_NO_ADDRESS.union(Usage::KEEPS_NO_PROVENANCE);
const RETURNED: Usage = Usage::RETURNS_NO_ADDRESS.union(Usage::RETURNS_NO_PROVENANCE);
const NO_PROVENANCE: Usage = Usage::KEEPS_NO_PROVENANCE.union(Usage::RETURNS_NO_PROVENANCE);

pub(super) fn violated_through_argument(argument: &ArgumentClaims<'_>) -> Option<Reason> {
    let is_violated = argument.added.intersects(KEPT) && argument.call.may_write_other_memory();
    is_violated.then_some(Reason::Explained(
        "captures",
        "the callee keeps the argument",
    ))
}

impl Interpreter<'_> {
    pub(in crate::rung::model::interpreter) fn forbids_address_capture(
        &self,
        pointer: Pointer,
    ) -> bool {
        self.usage_of(pointer).intersects(Usage::KEEPS_NO_ADDRESS)
    }

    /// Whether the pointer is a parameter itself, without an offset, and has `address_is_null`.
    pub(in crate::rung::model::interpreter) fn allows_null_test(&self, pointer: Pointer) -> bool {
        !self.usage_of(pointer).contains(Usage::KEEPS_NO_NULLNESS)
            && self
                .history
                .parameters
                .iter()
                .any(|parameter| parameter.pointer == pointer)
    }

    /// Lets each argument escape whose provenance the callee may capture at all.
    pub(in crate::rung::model::interpreter) fn escape_captured_arguments(
        &mut self,
        callee: &Callee,
        arguments: &[PointerArgument],
    ) {
        for argument in arguments {
            if !callee.facts.usages[argument.index].contains(NO_PROVENANCE) {
                self.heap_mut().escape(argument.pointer);
            }
        }
    }

    /// A pointer escapes entirely or not at all: the model has no `read_provenance`, and no capture
    /// through the result alone. That matters for a local object and for a `noalias` parameter.
    pub(super) fn has_unmodelled_capture(&self, pointer: Pointer, callee_usage: Usage) -> bool {
        let is_partial = callee_usage.intersects(Usage::KEEPS_NO_PROVENANCE)
            && !callee_usage.contains(NO_PROVENANCE);
        is_partial && (is_local(pointer.object) || self.usage_of(pointer).contains(Usage::NOALIAS))
    }

    pub(super) fn check_capture_by_return(&mut self, pointer: Pointer) -> Result<(), Halt> {
        let space = self
            .function
            .result
            .space()
            .unwrap_or(AddressSpace::DEFAULT);
        // Where null is not a valid address it is just the constant, whatever it was computed from.
        if pointer.address == 0 && !self.function.platform.has_valid_null(space) {
            return Ok(());
        }
        let usage = self.usage_of(pointer);
        if usage.contains(RETURNED) && self.is_target() {
            return Err(self.undefined(Reason::Explained("captures", "the parameter is returned")));
        }
        if usage.intersects(RETURNED) {
            self.approximate_if_source();
        }
        Ok(())
    }

    /// Looks for a byte of a parameter in the objects that are not local. A zero byte does not
    /// count.
    pub(super) fn check_capture_in_memory(&mut self) -> Result<(), Halt> {
        let is_forbidden = |byte: &Byte| match byte {
            Byte::Data(1.., provenance) => self
                .usage_of(Pointer::with_provenance(*provenance, 0))
                .intersects(KEPT),
            _ => false,
        };
        let is_captured = self
            .heap()
            .memory()
            .changed_objects()
            .filter(|object| !is_local(object.id()))
            .any(|object| object.written().values().any(is_forbidden));
        if is_captured {
            if self.is_target() {
                return Err(self.undefined(Reason::Explained(
                    "captures",
                    "the parameter is left in memory",
                )));
            }
            self.approximate();
        }
        Ok(())
    }

    pub(super) fn approximate_if_provenance_escaped(&mut self) {
        let has_escaped = self.history.parameters.iter().any(|parameter| {
            let usage = self.function.parameters[parameter.index]
                .attributes
                .pointer
                .usage;
            usage.intersects(Usage::KEEPS_NO_PROVENANCE)
                && self.heap().escaped().has_tag(parameter.pointer.tag)
        });
        if has_escaped {
            self.approximate_if_source();
        }
    }
}
