//! The `tail` marker. See the LangRef, "'call' Instruction" (`LangRef.html#i-call`).
//!
//! The callee does not access the caller's stack objects, except that `byval` may copy one. An
//! intrinsic that does so has undefined behaviour. An unknown callee that can reach one is recorded
//! in its event: in the target that is a violation, and in the source the run is approximate.

use crate::ir::{Call, MemoryInstruction, Pointer, Reason};
use crate::rung::model::interpreter::history::PointerArgument;
use crate::rung::model::interpreter::{Halt, Interpreter};
use crate::rung::model::memory::{ObjectId, Reach, is_local};

impl Interpreter<'_> {
    /// Called for each pointer that an intrinsic accesses.
    pub(in crate::rung::model::interpreter) fn check_tail_intrinsic(
        &mut self,
        instruction: &MemoryInstruction,
        pointer: Pointer,
    ) -> Result<(), Halt> {
        let is_tail = instruction.site.as_ref().is_some_and(|site| site.is_tail);
        if is_tail && self.heap().object(pointer.object).is_on_stack() {
            return Err(self.undefined(Reason::Explained(
                "tail",
                "the call uses the caller's stack",
            )));
        }
        Ok(())
    }

    /// Gives true if the call is `tail` and its callee can reach a live stack object.
    pub(in crate::rung::model::interpreter) fn check_tail_call(
        &mut self,
        call: &Call,
        arguments: &[PointerArgument],
        reads: &Reach,
        writes: &Reach,
    ) -> bool {
        if !call.site.is_tail {
            return false;
        }
        let heap = self.heap();
        let is_reached_stack = |id: ObjectId| {
            let is_reached = reads.includes(heap.env(), id) || writes.includes(heap.env(), id);
            is_reached
                && is_local(id)
                && heap.object(id).is_on_stack()
                && heap.object(id).is_alive()
        };
        let uses_stack = arguments
            .iter()
            .filter(|argument| !call.site.arguments[argument.index].is_byval())
            .map(|argument| argument.pointer.object)
            .chain(heap.escaped().objects().iter().copied())
            .any(is_reached_stack);
        if uses_stack {
            self.approximate_if_source();
            self.history.effects.depends_on_layout = true;
        }
        uses_stack
    }
}
