//! Encodes a call of an unknown function: its arguments, and which memory the callee can access.

use super::Calls;
use crate::ir::{Attributes, Call, CallForm, Callee, FnAttributes, Usage, ValueId};
use crate::rung::smt::attributes::{self, PassedPointer};
use crate::rung::smt::bitvector::equals_constant;
use crate::rung::smt::failure::Failure;
use crate::rung::smt::memory::{EscapeRoute, Pointer, Reach};
use crate::rung::smt::values::Value;
use crate::solver::terms::{FALSE, TRUE};

/// The objects that the attributes of `callee` allow it to read, or to write if `writes`.
fn reach_of(callee: &Callee, pointers: &[PassedPointer], writes: bool) -> Reach {
    let (no_escaped_memory, no_errno, no_access) = if writes {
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
    Reach {
        escaped_memory: !facts.fn_attributes.contains(no_escaped_memory),
        errno: !facts.fn_attributes.contains(no_errno),
        arguments: pointers
            .iter()
            .filter(|passed| !facts.usages[passed.argument].contains(no_access))
            .map(|passed| passed.pointer)
            .collect(),
    }
}

impl Calls<'_, '_> {
    /// Encodes the call `id` and returns its result. The attributes of the call site have already
    /// been applied to `operands`. Afterwards the path condition includes that the callee returned.
    pub fn call(&mut self, id: ValueId, call: &Call, operands: &[Value]) -> Result<Value, Failure> {
        let function = self.memory.values.function;
        let callee = call.linked();
        let declaration = function.called(call).map(|(_, declaration)| declaration);
        let mut operands = operands.to_vec();
        if let Some(declaration) = declaration {
            self.apply_declared_attributes(call, &declaration.parameters, &mut operands)?;
        }
        if operands.len() >= call.site.arguments.len() && function.may_call_null(call) {
            self.check_callee_pointer(call, &mut operands)?;
        }
        let pointers = self.passed_pointers(call, &operands);
        // For these kinds of callee, the encoding allows behaviour that the real callee cannot
        // have. That cannot make a false proof, but the model may reject a counterexample.
        self.memory.note_inexact(
            callee.has_mixed_attributes
                || callee.is_known_to_llvm
                || callee.is_indirect
                || callee.facts.is_fresh
                || callee.writes_without_reading(),
        );

        let reads = reach_of(callee, &pointers, false);
        let writes = reach_of(callee, &pointers, true);
        // A volatile store is represented as a call that reads its pointer. It also writes there.
        let all_writes = if call.is_volatile_store() {
            &reads
        } else {
            &writes
        };
        self.checks
            .note_callee_reach(&mut self.memory, callee, &reads, all_writes);
        // A callee need not overwrite all that it may write. So that memory too, like the memory
        // that it may read, must agree between the two functions before the call.
        let mut view = self.memory.view(reads.union(writes.clone()));
        view.ignores_noalias = matches!(call.form, CallForm::Access { .. });
        self.checks
            .pass_arguments(&mut self.memory, call, &operands, &pointers);

        let outputs = if callee.is_read_only() {
            self.read_only_call(id, call, &operands, &pointers, view)
        } else {
            self.event(id, call, &operands, &pointers, view, writes)?
        };
        let result = self.outcome(id, call, &outputs, &operands)?;
        self.checks.after_call(&mut self.memory, callee, &pointers);
        match declaration {
            Some(declaration) => attributes::apply(
                &mut self.memory,
                result,
                &function.values[id].ty,
                &declaration.result,
            ),
            None => Ok(result),
        }
    }

    /// Applies the parameter attributes on the callee's declaration to the arguments.
    fn apply_declared_attributes(
        &mut self,
        call: &Call,
        parameters: &[Attributes],
        operands: &mut [Value],
    ) -> Result<(), Failure> {
        let function = self.memory.values.function;
        for (index, declared) in parameters.iter().enumerate() {
            let ty = &function.values[call.operands[index]].ty;
            let argument =
                attributes::apply(&mut self.memory, operands[index].clone(), ty, declared)?;
            // If the declaration's attributes may have made the argument poison, a `noundef` on the
            // call site must be checked again.
            let may_be_new_poison = !declared.constrains_nothing() && !declared.noundef;
            let recheck =
                Attributes::definedness(may_be_new_poison.then(|| &call.site.arguments[index]));
            operands[index] = attributes::apply(&mut self.memory, argument, ty, &recheck)?;
        }
        Ok(())
    }

    /// Records undefined behaviour if the called pointer, which follows the arguments in
    /// `operands`, is poison, undef or an invalid null.
    fn check_callee_pointer(&mut self, call: &Call, operands: &mut [Value]) -> Result<(), Failure> {
        let memory = &mut self.memory;
        let id = call.operands[call.operands.len() - 1];
        let pointer = memory.defined_pointer(id, &operands[call.site.arguments.len()])?;
        let is_null = if memory
            .values
            .function
            .platform
            .has_valid_null(pointer.space)
        {
            FALSE
        } else {
            equals_constant(memory.terms, pointer.address, 0)
        };
        memory.undefined_if(is_null);
        operands[operands.len() - 1] = Value::defined(pointer.bits(memory.terms));
        Ok(())
    }

    /// All pointers that the arguments may contain. An argument in which undef selects the pointer
    /// contributes several.
    fn passed_pointers(&mut self, call: &Call, operands: &[Value]) -> Vec<PassedPointer> {
        let function = self.memory.values.function;
        let mut pointers = Vec::new();
        for (argument, id) in call.arguments().iter().enumerate() {
            let argument_ty = &function.values[*id].ty;
            let representative = self
                .memory
                .values
                .choices
                .representative(self.memory.terms, &operands[argument]);
            let lanes = operands[argument].lanes.iter().zip(representative.lanes);
            for (ty, (lane, representative)) in argument_ty.scalars().into_iter().zip(lanes) {
                // A pointer inside an aggregate is not covered by `argmem` or by the parameter's
                // attributes, so it simply escapes.
                if argument_ty.space().is_none() {
                    self.memory
                        .escape_lane(self.checks, *lane, ty, EscapeRoute::Untracked);
                }
                for pointer in self.memory.pointers_in(*lane, ty) {
                    // A poison pointer really gives the callee access to nothing, but its encoding
                    // keeps the provenance that it was computed from. That is inexact only if the
                    // provenance is a local object or a parameter's tag, which the callee might not
                    // otherwise have.
                    let grants_access = self.may_have_restricted_provenance(pointer);
                    self.memory
                        .note_inexact(representative.poison != FALSE && grants_access);
                    pointers.push(PassedPointer { argument, pointer });
                }
            }
        }
        pointers
    }

    /// Whether `pointer` may point into a local object or have a parameter's tag.
    fn may_have_restricted_provenance(&mut self, pointer: Pointer) -> bool {
        let locals: Vec<u32> = self.memory.locals().keys().copied().collect();
        let terms = &mut *self.memory.terms;
        locals
            .into_iter()
            .any(|number| pointer.is_in_object(terms, number) != FALSE)
            || pointer.has_tag(terms, 0) != TRUE
    }
}
