//! Events: the calls that are not read-only, which the target must make just as the source does. A
//! volatile or atomic access is represented as such a call.

use super::Calls;
use super::outcome::Outputs;
use crate::ir::{Access, Call, CallAttributes, Callee, Catches, Type, ValueId};
use crate::rung::evidence::{COUNT_BITS, CalleePart};
use crate::rung::smt::attributes::{PassedPointer, nofree, tail};
use crate::rung::smt::bitvector::{add_constant, equals_constant};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::memory::{CallCount, ObservedByte, Reach, View};
use crate::rung::smt::values::{Lane, Value};
use crate::solver::terms::Term;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// An event, with all that `violations.rs` compares with the other function's event of the same
/// name.
#[derive(Clone)]
pub struct Event {
    pub at: ValueId,
    pub callee: Arc<Callee>,
    /// The path condition under which the call is made.
    pub when: Term,
    /// Identifies the call in both functions: the callee's number in the high bits, and the number
    /// of earlier calls of that callee in the low bits.
    pub name: Term,
    /// Bounds on the number of earlier calls of the same callee. Two events whose bounds do not
    /// overlap cannot have the same name, and are not compared.
    pub earlier_calls: RangeInclusive<u32>,
    /// The name of the previous event, if there may be one. It must be the same in both functions,
    /// which keeps their events in the same order.
    pub previous: Option<Term>,
    pub arguments: Vec<(Type, Vec<Lane>)>,
    /// What the callee finds in the byte at which the two functions' memories are compared.
    pub observed: ObservedByte,
    /// The attributes of the call, together with those of the callee's declaration.
    pub attributes: CallAttributes,
    /// For an `invoke`, the clauses of its `landingpad`. They must be the same in both
    /// functions if the callee may unwind.
    pub catches: Catches,
    pub is_tail: bool,
    /// The condition that the callee can access a stack object of the function. The target may not
    /// add `tail` where it holds.
    pub reaches_stack: Term,
    /// How many of the function's conditions for undefined behaviour were encoded before the call.
    /// Undefined behaviour that the source has only after the call does not excuse a target that
    /// makes the call differently. See `Violations::fails_early`.
    pub undefined_before: usize,
}

impl Calls<'_, '_> {
    /// Records an event, lets it write the objects in `writes`, and returns its unknown outputs.
    /// `view` is the memory that the callee can observe.
    pub(super) fn event(
        &mut self,
        id: ValueId,
        call: &Call,
        operands: &[Value],
        pointers: &[PassedPointer],
        view: View,
        writes: Reach,
    ) -> Result<Outputs, Failure> {
        let function = self.memory.values.function;
        let callee = call.linked();
        let observed = self.memory.observe(&view);
        let count = self.memory.call_count(callee);
        if (count.max + 1).max(callee.number) >> COUNT_BITS > 0 {
            return Err(Failure::Approximation);
        }
        let name = self.memory.next_event(callee);
        let reaches_stack = tail::callee_reaches_stack(&mut self.memory, call, pointers, true);
        let arguments = call
            .compared()
            .iter()
            .zip(operands)
            .map(|(id, value)| (function.values[*id].ty.clone(), value.lanes.to_vec()))
            .collect();
        self.state.events.push(Event {
            at: id,
            callee: callee.clone(),
            when: self.memory.values.reached,
            name,
            earlier_calls: count.min..=count.max,
            previous: self.memory.path().last_event,
            arguments,
            observed,
            attributes: function.call_attributes(id, call),
            catches: function.catches(id),
            is_tail: call.site.is_tail,
            reaches_stack,
            undefined_before: self.memory.values.undefined.len(),
        });

        let next_count = CallCount {
            min: count.min + 1,
            max: count.max + 1,
            term: add_constant(self.memory.terms, count.term, 1),
        };
        let path = self.memory.path_mut();
        path.call_counts.insert(callee.number, next_count);
        path.last_event = Some(name);
        if callee.is_barrier() {
            path.last_barrier = Some(name);
        }

        let outputs = self
            .output_widths(id, callee)
            .into_iter()
            .map(|(part, width)| (part, self.event_output(callee, count, part, width)))
            .collect();
        let may_free = nofree::callee_may_free(&mut self.memory, callee);
        if !writes.is_empty() {
            self.memory
                .havoc_by_call(name, writes, may_free, view.escaped);
        }
        if call.is_volatile_store()
            && let Some(to) = pointers.last()
        {
            // A volatile store is an event that also writes its value. That write is not checked
            // against `noalias`, so a counterexample might violate the attribute.
            self.memory.note_inexact(self.memory.noalias_tags() != 0);
            let ty = &function.values[call.operands[0]].ty;
            self.memory.store(
                self.checks,
                to.pointer,
                ty,
                &operands[0],
                &Access::aligned(1),
            )?;
        }
        Ok(outputs)
    }

    /// One output, such as a lane of the result, of a call of `callee` that follows `count` earlier
    /// calls of it. The count may depend on the path, so the output is an `ite` over one variable
    /// for each possible count.
    fn event_output(
        &mut self,
        callee: &Callee,
        count: CallCount,
        part: CalleePart,
        width: u32,
    ) -> Term {
        let first_name = callee.number << COUNT_BITS;
        let variables: Vec<Term> = (count.min..=count.max)
            .map(|earlier| self.memory.call_output(first_name + earlier, part, width))
            .collect();
        let mut output = variables[0];
        for (earlier, variable) in (count.min..).zip(variables).skip(1) {
            let is_this_count = equals_constant(self.memory.terms, count.term, earlier.into());
            output = self.memory.terms.ite(is_this_count, variable, output);
        }
        output
    }
}
