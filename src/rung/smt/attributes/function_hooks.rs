//! Calls the module of each attribute that bears on a value, on entering the function, or on
//! leaving it.

use super::initializes::Through;
use super::{
    Checks, Parameter, access_claims, byval, dead_on_exit, dereferenceable, initializes, noalias,
    noundef, parallel_accesses, scopes, writable,
};
use crate::ir::{Aliasing, Attributes, Definition, TAG_BITS, Type, Usage, ValueId};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::memory::{Memory, ObservedByte, Pointer};
use crate::rung::smt::values::{Value, Values};
use crate::solver::terms::{Term, Terms};

/// Applies the attributes of a parameter, an argument or a result to its `value`.
pub fn apply(
    memory: &mut Memory<'_, '_>,
    mut value: Value,
    ty: &Type,
    attributes: &Attributes,
) -> Result<Value, Failure> {
    noundef::poison_excluded_values(memory.terms, memory.values, &mut value, ty, attributes)?;
    if attributes.pointer != Default::default() {
        value = dereferenceable::apply(memory, value, ty, &attributes.pointer)?;
    }
    noundef::check(memory.terms, memory.values, value, attributes)
}

/// Like [`apply`], for a pair that has no pointers and so is encoded without memory.
pub fn apply_without_memory(
    terms: &mut Terms,
    values: &mut Values<'_>,
    mut value: Value,
    ty: &Type,
    attributes: &Attributes,
) -> Result<Value, Failure> {
    noundef::poison_excluded_values(terms, values, &mut value, ty, attributes)?;
    noundef::check(terms, values, value, attributes)
}

/// Which kinds of callee may access memory while the function runs. `noalias::record_owner` needs
/// this, because such a callee could violate `noalias` by accessing a byte that the function writes
/// through a `noalias` parameter.
#[derive(Clone, Copy)]
pub struct Observers {
    /// Whether the function that is being encoded has an event.
    pub has_events: bool,
    /// Whether some read-only call reads memory. The target is encoded first, so for the target
    /// only its calls count, and for the source the calls of both functions do.
    pub has_read_only_reader: bool,
}

impl<'a> Checks<'a> {
    /// Returns the value that parameter number `index` has inside the function, given the caller's
    /// `argument`. A pointer gets its tag here.
    pub fn receive_argument(
        &mut self,
        memory: &mut Memory<'_, 'a>,
        index: usize,
        argument: Value,
    ) -> Result<Value, Failure> {
        let function = memory.values.function;
        let declared = &function.parameters[index];
        let ty = &function.values[declared.value].ty;
        let &Type::Pointer(space) = ty else {
            return apply(memory, argument, ty, &declared.attributes);
        };
        let mut value = byval::on_entry(memory, declared, argument)?;
        let mut pointer = memory.pointer(value.lanes[0], space);
        let tag = memory.options().objects.tags[index];
        if tag != 0 {
            pointer.tag = memory.terms.constant(TAG_BITS, tag);
            value.lanes[0].bits = pointer.bits(memory.terms);
        }
        let value = apply(memory, value, ty, &declared.attributes)?;

        let representative = memory.values.choices.representative(memory.terms, &value);
        let parameter = Parameter {
            tag,
            pointer: memory.pointer(representative.lanes[0], space),
            attributes: &declared.attributes.pointer,
            src_attributes: &memory.options().pair.source.parameters[index]
                .attributes
                .pointer,
        };
        memory.add_parameter(tag, parameter.pointer);
        if parameter.has(Usage::NOALIAS) {
            memory.mark_noalias(tag);
        }
        dead_on_exit::on_entry(memory, &parameter);
        memory.note_inexact(!parameter.attributes.initializes.is_empty());
        dereferenceable::on_entry(memory, &parameter);
        self.parameters.push(parameter);
        if let Some(store) = writable::implicit_store(memory.terms, &parameter) {
            access_claims::record(self, memory, &store);
        }
        Ok(value)
    }

    /// Checks a returned pointer against a `noalias` that only the target has on its result.
    pub fn on_return(&self, memory: &mut Memory<'_, '_>, pointer: Pointer) {
        noalias::on_return(memory, pointer);
    }

    /// Accounts for alias metadata that the encoding does not interpret. In the target it blocks a
    /// proof. In the source it is ignored, so a counterexample may be one that the metadata rules
    /// out.
    pub fn check_unencoded_metadata(&self, memory: &mut Memory<'_, '_>) {
        if !memory.is_source() {
            parallel_accesses::check_target(memory);
            scopes::check_target_calls(memory);
            return;
        }
        let function = memory.values.function;
        let is_ignored = |(id, metadata): (ValueId, &Aliasing)| {
            let is_call = matches!(function.values[id].definition, Definition::Call(_));
            is_call
                || metadata.is_invariant
                || metadata.fields.is_some()
                || !metadata.groups.is_empty()
        };
        memory.note_inexact(self.renews_scopes || function.aliasing().any(is_ignored));
    }

    /// Applies the attributes that take effect when the function returns or unwinds to `observed`,
    /// the byte at which the caller compares the two functions' memories. `unwinds` is the
    /// condition that it unwinds. Also records what `noalias` leaves to be compared, since all
    /// accesses are known by then.
    pub fn on_exit(
        &mut self,
        memory: &mut Memory<'_, '_>,
        observed: &mut ObservedByte,
        unwinds: Term,
        observers: Observers,
    ) {
        let probe = memory.probe();
        let byte = memory.probed_pointer();
        let is_pending = initializes::is_pending(self, memory, byte, Through::AnyPointer);
        let returns = memory.terms.not(unwinds);
        let is_left_pending = memory.terms.all(&[is_pending, returns]);
        initializes::on_exit(self, memory, observed, is_left_pending);
        noalias::record_owner(
            self,
            memory,
            byte,
            probe.owner,
            observers.has_events,
            observers.has_read_only_reader,
        );
        noalias::record_aliased_accesses(self, memory, probe.address);
        dead_on_exit::on_exit(self, memory, observed, byte, returns, unwinds);
        self.facts.noalias_tags = memory.noalias_tags();
    }
}
