//! Calls the module of each attribute that bears on a call: what the function's attributes require
//! of the callee, and what the callee's attributes guarantee.

use super::access_log::UnknownWrites;
use super::{
    Checks, Parameter, PassedPointer, captures, dereferenceable, inherited, initializes,
    memory_effects, noalias,
};
use crate::ir::{ApproximationKind, Call, Callee, FnAttributes, TAG_BITS, Usage};
use crate::rung::smt::bitvector::boolean;
use crate::rung::smt::memory::{Escapable, EscapeRoute, Hooks, Memory, Reach};
use crate::rung::smt::values::Value;
use crate::solver::terms::{FALSE, Term};

/// The attributes that `call` has on one argument. A volatile store is represented as a call whose
/// pointer is `readonly`, but it does write there.
fn argument_usage(call: &Call, argument: usize) -> Usage {
    let usage = call.linked().facts.usages[argument];
    if call.is_volatile_store() {
        usage - Usage::NO_WRITE
    } else {
        usage
    }
}

impl Checks<'_> {
    /// Records which `noalias` and `initializes` parameters a callee can use, given the objects
    /// that it may read and those that it may write. The callee might violate those attributes, so
    /// the target may give it that chance only where the source does. See `possible_violations`.
    pub fn note_callee_reach(
        &mut self,
        memory: &mut Memory<'_, '_>,
        callee: &Callee,
        reads: &Reach,
        writes: &Reach,
    ) {
        for parameter in self.parameters.clone() {
            let is_noalias = parameter.has(Usage::NOALIAS);
            let initializes = initializes::is_in_source(&parameter);
            if !is_noalias && !initializes {
                continue;
            }
            let escaped = memory.escaped();
            let address = memory.probe().address;
            let tag = memory.terms.constant(TAG_BITS, parameter.tag);
            let [may_read, may_write] = [reads, writes].map(|reach| {
                let has_parameter = if reach.is_empty() {
                    FALSE
                } else {
                    reach.may_use(memory.terms, &escaped, tag)
                };
                memory.terms.all(&[memory.values.reached, has_parameter])
            });
            if is_noalias {
                noalias::note_callee_use(self, &parameter, may_read, may_write);
            }
            if initializes {
                initializes::note_callee_use(
                    self,
                    memory,
                    &parameter,
                    callee,
                    address,
                    [may_read, may_write],
                );
            }
        }
    }

    /// Whether `callee` may violate an attribute that only the target has, other than through the
    /// pointers that it is passed.
    fn may_violate_claim(&self, memory: &Memory<'_, '_>, callee: &Callee) -> bool {
        let is_at_risk = |parameter: &Parameter<'_>| {
            let added = parameter.added_usage();
            // The attributes that a callee could violate through a copy of the pointer that has
            // escaped earlier.
            let is_restricted = added.intersects(Usage::NO_READ | Usage::NO_WRITE | Usage::NOFREE)
                || self
                    .added_fn_attributes
                    .intersects(inherited::ARGUMENT_MEMORY)
                || initializes::is_added(parameter);
            let may_have_escaped = memory
                .path()
                .escaped
                .contains_key(&Escapable::Tag(parameter.tag));
            added.contains(Usage::NOALIAS) || is_restricted && may_have_escaped
        };
        let uses_escaped_memory = !callee
            .facts
            .fn_attributes
            .contains(FnAttributes::READS_NO_OTHER | FnAttributes::WRITES_NO_OTHER);
        inherited::is_missing_from(self, callee)
            || uses_escaped_memory && self.parameters.iter().any(is_at_risk)
            || dereferenceable::may_be_violated_by(self, &memory.options().pair.source, callee)
    }

    /// The conditions under which the callee may violate an attribute that only the target has, by
    /// accessing memory through `passed`.
    fn claims_violated_through(
        &self,
        memory: &mut Memory<'_, '_>,
        call: &Call,
        passed: PassedPointer,
    ) -> Vec<Term> {
        let mut conditions = Vec::new();
        for (writes, forbidding) in [(false, Usage::NO_READ), (true, Usage::NO_WRITE)] {
            if !argument_usage(call, passed.argument).contains(forbidding) {
                conditions.extend([
                    memory_effects::forbids_callee(self, memory, passed.pointer, writes),
                    boolean(noalias::is_added(self)),
                    initializes::may_be_violated_by(self, memory.terms, call.linked(), passed),
                ]);
            }
        }
        conditions
    }

    /// Checks a call against the attributes that only the target has, logs what the callee may
    /// write, and lets the arguments that it may capture escape.
    pub fn pass_arguments(
        &mut self,
        memory: &mut Memory<'_, '_>,
        call: &Call,
        operands: &[Value],
        pointers: &[PassedPointer],
    ) {
        let callee = call.linked();
        let when = memory.values.reached;
        let event = memory.next_event(callee);
        let mut violations = vec![boolean(self.may_violate_claim(memory, callee))];
        for &passed in pointers {
            violations.extend(self.claims_violated_through(memory, call, passed));
            let may_write = !argument_usage(call, passed.argument).contains(Usage::NO_WRITE);
            if may_write && !initializes::may_be_added_for(self, memory.terms, passed.pointer) {
                self.log.unknown_writes.push(UnknownWrites {
                    when,
                    through: Some(passed.pointer),
                    event,
                });
            }
        }
        if !callee
            .facts
            .fn_attributes
            .contains(FnAttributes::WRITES_NO_OTHER)
        {
            self.log.unknown_writes.push(UnknownWrites {
                when,
                through: None,
                event,
            });
        }
        for condition in violations {
            memory.block_proof_if(ApproximationKind::Attribute, condition);
        }

        for passed in pointers {
            let usage = argument_usage(call, passed.argument);
            // If the pointer is based on a parameter of this function, passing it may violate that
            // parameter's `readonly`, `writeonly`, `nofree` or `captures`, unless the callee has
            // the same attribute on the argument.
            let unrestricted = (Usage::NO_READ | Usage::NO_WRITE | Usage::NOFREE) - usage;
            self.on_use(memory, passed.pointer, usage.may_be_kept() | unrestricted);
        }

        let function = memory.values.function;
        for (index, (id, value)) in call.arguments().iter().zip(operands).enumerate() {
            let has_pointer = pointers.iter().any(|passed| passed.argument == index);
            if has_pointer && captures::may_capture_provenance(argument_usage(call, index)) {
                for (lane, ty) in value.lanes.iter().zip(function.values[*id].ty.scalars()) {
                    memory.escape_lane(self, *lane, ty, EscapeRoute::Passed);
                }
            }
        }
    }

    /// Records the writes that the callee's `initializes` guarantees once it has returned.
    pub fn after_call(
        &mut self,
        memory: &mut Memory<'_, '_>,
        callee: &Callee,
        pointers: &[PassedPointer],
    ) {
        initializes::after_call(self, memory, callee, pointers);
    }
}
