//! Sweeps: loops of the source that fill or copy one array element in each step, and that the
//! target may have replaced by `memset` or `memcpy`.

use super::Induction;
use super::bindings::Bindings;
use super::results::{InvariantPart, Stage, Subject, ValueMap};
use crate::ir::{Access, Side, ValueId};
use crate::rung::smt::bitvector::equals_constant;
use crate::rung::smt::failure::Failure;
use crate::rung::smt::memory::SweptRange;
use crate::rung::smt::values::Value;
use crate::solver::terms::{Operator, Term};

impl Induction<'_, '_> {
    /// Evaluates the source's value `id` for the given loop-carried values. It must be a pure
    /// function of those and of values from before the loop.
    fn evaluate_for(
        &mut self,
        bindings: Bindings<'_>,
        carried: &ValueMap,
        id: ValueId,
    ) -> Result<Value, Failure> {
        if let Some(value) = carried.get(&id) {
            return Ok(value.clone());
        }
        if !self.plan.loops[Side::Source].defines(bindings.invariant.source, id) {
            return self.unchanging_value(bindings.invariant, id);
        }
        let mut operands = Vec::new();
        for operand in self.values.function.values[id].definition.operands() {
            operands.push(self.evaluate_for(bindings, carried, operand)?);
        }
        self.evaluate_pure(id, operands)
    }

    /// The elements that the first `count` steps of the invariant's sweep write.
    pub(super) fn swept_so_far(
        &mut self,
        bindings: Bindings<'_>,
        count: Term,
    ) -> Result<SweptRange, Failure> {
        self.swept_from(
            bindings,
            &bindings.entry(Side::Source).representatives,
            count,
        )
    }

    /// The elements that `count` steps of the invariant's sweep write, starting from the given
    /// loop-carried values.
    pub(super) fn swept_from(
        &mut self,
        bindings: Bindings<'_>,
        carried: &ValueMap,
        count: Term,
    ) -> Result<SweptRange, Failure> {
        let function = self.values.function;
        let sweep = bindings
            .invariant
            .sweep
            .as_ref()
            .expect("the invariant has a sweep");
        let store_operands = function.values[sweep.store].definition.operands();
        let stored = store_operands[0];
        let pointer = store_operands[1];
        let origin = sweep.load.map_or(stored, |load| {
            function.values[load].definition.operands()[0]
        });
        let [to, from] = [pointer, origin].map(|id| self.evaluate_for(bindings, carried, id));
        Ok(SweptRange {
            to: to?.lanes[0],
            from: from?.lanes[0],
            is_copy: sweep.load.is_some(),
            space: function.values[pointer]
                .ty
                .space()
                .expect("a store has a pointer"),
            count,
            element_size: Access::default().size_of(&function.values[stored].ty),
        })
    }

    /// If the instruction `id` is the store of a sweep, replaces the memory after it by the memory
    /// on entry to the loop with one more element swept. Adds the verification condition that the
    /// two are the same.
    pub(super) fn extend_sweep(&mut self, id: ValueId) -> Result<(), Failure> {
        let Some(&index) = self.values.choices.enclosing_steps.last() else {
            return Ok(());
        };
        let invariant = &self.plan.invariants[index];
        if !self.is_source()
            || invariant
                .sweep
                .as_ref()
                .is_none_or(|sweep| sweep.store != id)
        {
            return Ok(());
        }
        let loop_states = self.results.states_by_invariant[&index].clone();
        let bindings = Bindings::new(
            index,
            invariant,
            Side::Source,
            &loop_states.entry,
            &loop_states.unchanging,
            None,
        );
        let done = self.swept_so_far(bindings, loop_states.head.count)?;
        let breaks_sweep = self.memory().next_element_breaks_sweep(&done);
        self.must_refute(
            Subject::RelationalInvariant(index, Stage::Step, InvariantPart::Memory),
            &[self.values.reached, breaks_sweep],
        );
        let one = self.terms.constant(invariant.count_bits, 1u8);
        let count = self
            .terms
            .binary(Operator::Add, loop_states.head.count, one);
        // If the count wrapped around to 0, every store of the loop would be forgotten. That is
        // what `do p[i] = 0; while (++i != n)` does for `n == 0`.
        let wraps = equals_constant(self.terms, count, 0);
        self.must_refute(
            Subject::RelationalInvariant(index, Stage::Step, InvariantPart::Memory),
            &[self.values.reached, wraps],
        );
        let mut calls = self.calls();
        calls.memory.use_contents_of(&loop_states.entry.state);
        calls
            .memory
            .apply_sweep(calls.checks, &SweptRange { count, ..done });
        Ok(())
    }
}
