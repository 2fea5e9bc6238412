//! Calls of functions whose bodies the model does not run. Volatile and atomic accesses and inline
//! assembly are such calls too.
//!
//! The callee does everything that the *source's* attributes allow it to do
//! ([`Callee::facts`](crate::ir::Callee::facts)), in both functions. It reads and overwrites all
//! the memory that it can reach, and the environment decides how it ends. The environment is asked
//! under a *key* that is equal for the calls that must behave alike:
//!
//! - `event`: a call that may write is keyed by its callee and by how many calls of it came before.
//! - `read_only`: any other call is keyed by its callee, its arguments and the memory that it sees.
//! - `outcome`: given the key, the call returns a value, unwinds or never comes back.

mod event;
mod outcome;
mod read_only;

use super::history::PointerArgument;
use super::{Halt, Interpreter, Value};
use crate::ir::{
    AccessKind, AddressSpace, Attributes, Call, CallForm, Callee, FnAttributes, Reason, Usage,
    ValueId,
};
use crate::rung::model::memory::{Reach, is_local};
use std::collections::BTreeSet;

/// One execution of a call.
struct Invocation<'c> {
    id: ValueId,
    call: &'c Call,
    /// The arguments, followed by the callee if the call is indirect.
    operands: &'c [Value],
    /// Every pointer among the arguments.
    pointers: &'c [PointerArgument],
}

impl Interpreter<'_> {
    pub(super) fn unknown_call(
        &mut self,
        id: ValueId,
        call: &Call,
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let function = self.function;
        let callee = call.linked();
        let mut operands = self.apply_declared_attributes(call, operands)?;
        self.check_callee_pointer(call, &operands)?;
        operands.truncate(call.compared().len());
        self.is_complete &= operands.iter().all(|operand| operand.is_complete);
        let mut pointers = Vec::new();
        for (index, (argument, value)) in call.arguments().iter().zip(&operands).enumerate() {
            for pointer in value.set.pointers(&function.values[*argument].ty) {
                pointers.push(PointerArgument { index, pointer });
            }
        }
        let invocation = Invocation {
            id,
            call,
            operands: &operands,
            pointers: &pointers,
        };

        self.check_claims_about_callee(id, call, &pointers)?;
        if self.is_call_approximate(&invocation) {
            self.approximate();
        }
        let (reads, writes) = self.pass_pointers(&invocation);
        self.record_noalias_bypasses(callee, &pointers, &reads, &writes);
        let key = if callee.is_read_only() {
            self.read_only_key(&invocation, &reads)
        } else {
            vec![self.run_event(&invocation, reads, writes)?.into()]
        };
        let result = self.call_outcome(&invocation, &key)?;
        match function.called(call) {
            Some((_, declaration)) => {
                self.apply_attributes(result, &function.values[id].ty, &declaration.result)
            }
            None => Ok(result),
        }
    }

    /// Applies the parameter attributes of the callee's declaration, after those of the call.
    fn apply_declared_attributes(
        &mut self,
        call: &Call,
        operands: &[Value],
    ) -> Result<Vec<Value>, Halt> {
        let function = self.function;
        let mut operands = operands.to_vec();
        let Some((_, declaration)) = function.called(call) else {
            return Ok(operands);
        };
        for (at, declared) in declaration.parameters.iter().enumerate() {
            let ty = &function.values[call.operands[at]].ty;
            let passed = self.apply_attributes(operands[at].clone(), ty, declared)?;
            // A `noundef` on the call also covers poison from the declaration's attributes.
            let may_add_poison = !declared.constrains_nothing() && !declared.noundef;
            let definedness =
                Attributes::definedness(may_add_poison.then(|| &call.site.arguments[at]));
            operands[at] = self.apply_attributes(passed, ty, &definedness)?;
        }
        Ok(operands)
    }

    /// Checks the last operand of a call through a pointer, or of a function that may be null.
    fn check_callee_pointer(&mut self, call: &Call, operands: &[Value]) -> Result<(), Halt> {
        let Some((id, value)) = call.operands.last().zip(operands.last()) else {
            return Ok(());
        };
        if !self.function.may_call_null(call) {
            return Ok(());
        }
        let pointer = self.defined_pointer(*id, value)?;
        if pointer.address == 0 && !self.function.platform.has_valid_null(self.space_of(*id)) {
            return Err(self.undefined(Reason::Sentence("the callee is null")));
        }
        // It may be a function that is also called by name, or no function at all.
        if call.linked().is_indirect && self.env().is_local_or_global(pointer.object) {
            self.approximate();
        }
        Ok(())
    }

    /// Whether the modelled callee may behave as no real one could. It also notes an atomic access.
    fn is_call_approximate(&mut self, invocation: &Invocation<'_>) -> bool {
        let Invocation {
            id, call, pointers, ..
        } = *invocation;
        let callee = call.linked();
        let is_atomic = matches!(
            call.form,
            CallForm::Access {
                kind: AccessKind::Synchronising,
                ..
            }
        );
        let is_shared_atomic = is_atomic && self.is_on_shared_memory(invocation);
        self.history.effects.has_atomic |= is_shared_atomic && callee.is_known_to_llvm;
        // The model cannot access memory through a poison argument, as it does through the pointer
        // that the other function passes in its place. That matters unless the callee reaches
        // everything anyway.
        let is_poison_pointer = |index: usize| {
            self.function.values[call.operands[index]]
                .ty
                .space()
                .is_some()
                && pointers.iter().all(|argument| argument.index != index)
        };
        let is_confined = callee
            .facts
            .fn_attributes
            .intersects(FnAttributes::READS_NO_OTHER | FnAttributes::WRITES_NO_OTHER);
        (callee.is_known_to_llvm || is_atomic) && !is_shared_atomic
            || is_confined && (0..call.arguments().len()).any(is_poison_pointer)
            || self.callee_may_violate_attributes(id, call, pointers)
    }

    /// Whether an atomic access is surely valid, and is to memory that another thread may have
    /// written anything to.
    fn is_on_shared_memory(&mut self, invocation: &Invocation<'_>) -> bool {
        /// No atomic access has more bytes than this.
        const WIDEST: u64 = 16;
        let function = self.function;
        let argument_types = || {
            invocation
                .call
                .arguments()
                .iter()
                .map(|id| &function.values[*id].ty)
        };
        let pointer_count = argument_types().filter(|ty| ty.space().is_some()).count();
        let size = argument_types()
            .chain([&function.values[invocation.id].ty])
            .flat_map(|ty| ty.scalars())
            .filter(|ty| ty.space().is_none())
            .map(|ty| ty.width().div_ceil(8).into())
            .max()
            .unwrap_or(WIDEST);
        pointer_count == invocation.pointers.len()
            && invocation
                .pointers
                .iter()
                .all(|&PointerArgument { pointer, .. }| {
                    !is_local(pointer.object)
                        && self
                            .fault(pointer, AddressSpace::DEFAULT, size, true)
                            .is_none()
                })
    }

    /// Lets escape what the callee can get hold of, and gives what it may read and may write.
    fn pass_pointers(&mut self, invocation: &Invocation<'_>) -> (Reach, Reach) {
        let Invocation { call, pointers, .. } = *invocation;
        let callee = call.linked();
        // No attribute limits what a callee does with a pointer inside an aggregate.
        for argument in pointers {
            if self.function.values[call.operands[argument.index]]
                .ty
                .space()
                .is_none()
            {
                self.heap_mut().escape(argument.pointer);
            }
        }
        let readable = self.reach(callee, pointers, false).arguments;
        self.heap_mut().escape_through_memory(&readable);
        let reads = self.reach(callee, pointers, false);
        let writes = self.reach(callee, pointers, true);
        self.history.effects.has_excluded_objects |=
            !reads.excluded.is_empty() || !writes.excluded.is_empty();
        self.escape_captured_arguments(callee, pointers);
        (reads, writes)
    }

    /// The objects that the callee may read or, if `writes`, those that it may write.
    fn reach(&self, callee: &Callee, pointers: &[PointerArgument], writes: bool) -> Reach {
        let (no_other, no_errno, no_access) = if writes {
            (
                FnAttributes::WRITES_NO_OTHER,
                FnAttributes::WRITES_NO_ERRNO,
                Usage::NO_WRITE,
            )
        } else {
            (
                FnAttributes::READS_NO_OTHER,
                FnAttributes::READS_NO_ERRNO,
                Usage::NO_READ,
            )
        };
        let facts = &callee.facts;
        let other_memory = !facts.fn_attributes.contains(no_other);
        let errno = !facts.fn_attributes.contains(no_errno);
        let arguments = pointers
            .iter()
            .filter(|argument| !facts.usages[argument.index].contains(no_access))
            .map(|argument| argument.pointer.object)
            .collect();
        let excluded = if other_memory || errno {
            self.objects_hidden_by_noalias()
        } else {
            BTreeSet::new()
        };
        Reach {
            other_memory,
            errno,
            arguments,
            escaped: self.heap().escaped().clone(),
            excluded,
        }
    }
}
