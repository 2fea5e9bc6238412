//! `readonly`, `writeonly` and `readnone` on a parameter. See the LangRef, "Parameter Attributes"
//! (`LangRef.html#paramattrs`).
//!
//! They limit the accesses through pointers that are based on the parameter, and say nothing of
//! other pointers to the same memory. A write under `readonly`, and any access under `readnone`, is
//! undefined behaviour. A read under `writeonly` gives poison, unless the function has written that
//! byte already.

use super::claims::ArgumentClaims;
use super::usage_of_tag;
use crate::ir::{CallAttributes, FnAttributes, Pointer, Reason, Usage};
use crate::rung::model::interpreter::{Halt, Interpreter};
use crate::rung::model::memory::SharedEnvironment;

pub(super) fn violated_through_argument(
    env: &SharedEnvironment<'_>,
    argument: &ArgumentClaims<'_>,
) -> Option<Reason> {
    if argument.added.contains(Usage::NO_WRITE) && argument.may_be_written {
        Some(Reason::Explained(
            "readonly",
            "the callee writes through the argument",
        ))
    } else if argument.added.contains(Usage::NO_READ) && env.is_writable(argument.pointer.object) {
        Some(Reason::Explained(
            "writeonly",
            "the callee reads through the argument",
        ))
    } else {
        None
    }
}

impl Interpreter<'_> {
    pub(super) fn is_readonly(&self, pointer: Pointer) -> bool {
        self.usage_of(pointer).contains(Usage::NO_WRITE)
    }

    pub(super) fn is_writeonly(&self, pointer: Pointer) -> bool {
        self.usage_of(pointer).contains(Usage::NO_READ)
    }

    /// Called for any access.
    pub(super) fn check_readnone(&mut self, pointer: Pointer) -> Result<(), Halt> {
        if self.is_readonly(pointer) && self.is_writeonly(pointer) {
            return Err(self.undefined(Reason::Explained(
                "readnone",
                "the parameter is used for an access",
            )));
        }
        Ok(())
    }

    /// Called for a write.
    pub(super) fn check_readonly(&mut self, pointer: Pointer) -> Result<(), Halt> {
        if self.is_readonly(pointer) {
            return Err(self.undefined(Reason::Explained(
                "readonly",
                "the parameter is written through",
            )));
        }
        Ok(())
    }

    /// Whether the callee may write through a `readonly` parameter that escaped before the call.
    pub(super) fn callee_may_write_escaped_readonly(&self, facts: &CallAttributes) -> bool {
        let is_readonly = |tag: u32| usage_of_tag(self.function, tag).contains(Usage::NO_WRITE);
        !facts.fn_attributes.contains(FnAttributes::WRITES_NO_OTHER)
            && self.heap().escaped().tags().any(is_readonly)
    }
}
