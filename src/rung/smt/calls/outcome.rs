//! What follows from a call's unknown outputs: whether the callee returns, unwinds or does neither,
//! and what its result is.

use super::{Calls, UnwindEdge};
use crate::ir::{AddressSpace, Call, Callee, Flag, FnAttributes, PROVENANCE_BITS, ValueId};
use crate::rung::evidence::CalleePart;
use crate::rung::smt::attributes::returned;
use crate::rung::smt::attributes::termination::{Ending, forbids};
use crate::rung::smt::bitvector::boolean;
use crate::rung::smt::failure::Failure;
use crate::rung::smt::memory::Memory;
use crate::rung::smt::values::{Lane, Value};
use crate::solver::terms::{FALSE, TRUE, Term};

/// The unknowns that say what one call does, apart from its writes to memory.
pub type Outputs = Vec<(CalleePart, Term)>;

fn output(outputs: &Outputs, wanted: CalleePart) -> Option<Term> {
    outputs
        .iter()
        .find(|(part, _)| *part == wanted)
        .map(|(_, term)| *term)
}

impl Calls<'_, '_> {
    /// The outputs that the call `id` has, with their widths. Those that the callee's attributes
    /// rule out are left out, such as the exception of a `nounwind` callee.
    pub(super) fn output_widths(&self, id: ValueId, callee: &Callee) -> Vec<(CalleePart, u32)> {
        let function = self.memory.values.function;
        let attributes = callee.facts.fn_attributes;
        let mut parts = Vec::new();
        for (index, width) in (0..).zip(function.values[id].ty.lanes()) {
            parts.extend([
                (CalleePart::Lane(index), width),
                (CalleePart::Poison(index), 1),
            ]);
        }
        if callee.writes_without_reading() {
            parts.push((CalleePart::Abstains, 1));
        }
        if !attributes.contains(FnAttributes::WILLRETURN) {
            parts.push((CalleePart::Stops, 1));
        }
        if !attributes.contains(FnAttributes::NOUNWIND) {
            parts.push((CalleePart::Unwinds, 1));
            if function.may_skip_pad(id) {
                parts.push((CalleePart::Uncaught, 1));
            }
            parts.extend([
                (CalleePart::Thrown(0), self.memory.exception_bits()),
                (CalleePart::Thrown(1), 32),
            ]);
        }
        if callee.is_read_only() && !attributes.contains(FnAttributes::SPECULATABLE) {
            parts.push((CalleePart::Undefined, 1));
        }
        parts
    }

    /// Records the paths on which the callee unwinds or never comes back, narrows the path
    /// condition to its return, and gives its result.
    pub(super) fn outcome(
        &mut self,
        id: ValueId,
        call: &Call,
        outputs: &Outputs,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let function = self.memory.values.function;
        let call_attributes = function.call_attributes(id, call).fn_attributes;
        self.memory
            .undefined_if(output(outputs, CalleePart::Undefined).unwrap_or(FALSE));
        let unwinds = output(outputs, CalleePart::Unwinds).unwrap_or(FALSE);
        let does_not_unwind = self.memory.terms.not(unwinds);
        let diverges = match output(outputs, CalleePart::Stops) {
            None => FALSE,
            Some(_) if forbids(call.linked().facts.fn_attributes, Ending::Returns) => {
                does_not_unwind
            }
            Some(stops) => self.memory.terms.all(&[does_not_unwind, stops]),
        };
        let is_called = self.memory.values.reached;
        let does_not_return = self.memory.terms.any(&[unwinds, diverges]);

        if diverges != FALSE {
            self.memory.values.reached = self.memory.terms.all(&[is_called, diverges]);
            let is_forbidden = forbids(call_attributes | function.fn_attributes, Ending::Diverges);
            self.memory.undefined_if(boolean(is_forbidden));
            self.state.divergences.push(self.memory.values.reached);
            self.exit_without_returning();
        }
        if let Some(pointer) = output(outputs, CalleePart::Thrown(0))
            && let Some(selector) = output(outputs, CalleePart::Thrown(1))
        {
            self.memory.values.reached = self.memory.terms.all(&[is_called, unwinds]);
            let space = self.exception_space(pointer);
            let pointer = self.memory.pointer_from_callee(pointer, space);
            let exception = vec![Lane::defined(pointer), Lane::defined(selector)];
            if forbids(call_attributes, Ending::Unwinds) {
                self.memory.undefined_if(TRUE);
            } else if function.unwinds_to(id).is_some() {
                self.unwind_to_pad(
                    exception,
                    output(outputs, CalleePart::Uncaught).unwrap_or(FALSE),
                );
            } else {
                self.unwind(exception, false);
            }
        }

        let returns = self.memory.terms.not(does_not_return);
        self.memory.values.reached = self.memory.terms.all(&[is_called, returns]);
        self.memory
            .undefined_if(boolean(forbids(call_attributes, Ending::Returns)));
        self.result(id, call, outputs, operands)
    }

    /// The default address space, with the address width of the exception's pointer `bits`.
    pub(super) fn exception_space(&self, bits: Term) -> AddressSpace {
        AddressSpace {
            bits: self.memory.terms.width(bits) - PROVENANCE_BITS,
            ..AddressSpace::DEFAULT
        }
    }

    /// Sends the `exception` from an `invoke` to its landing pad. Where `is_uncaught` holds, no
    /// clause of the pad matches, and the exception leaves the function.
    fn unwind_to_pad(&mut self, exception: Vec<Lane>, is_uncaught: Term) {
        if is_uncaught != FALSE {
            let conditional = self.memory.begin_conditional(is_uncaught);
            self.unwind(exception.clone(), false);
            self.memory.end_conditional(conditional);
        }
        let is_caught = self.memory.terms.not(is_uncaught);
        let condition = self
            .memory
            .terms
            .all(&[self.memory.values.reached, is_caught]);
        let mut state = self.memory.path().clone();
        state.exception = exception;
        self.state.unwind_edge = Some(UnwindEdge { condition, state });
    }

    /// The value of a `landingpad`: the exception that arrived on the unwind edge.
    pub fn landing_pad(&self) -> Value {
        Value::without_reads(self.memory.path().exception.iter().copied())
    }

    fn result(
        &mut self,
        id: ValueId,
        call: &Call,
        outputs: &Outputs,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let poisons = self.fast_math_argument_poison(call, operands)?;
        let ty = &self.memory.values.function.values[id].ty;
        let mut result = Value::default();
        if let Some(argument) =
            returned::result_of_call(self.memory.terms, call.linked(), operands, ty)
        {
            result = argument.clone();
        } else {
            for (index, lane_ty) in (0..).zip(ty.scalars()) {
                let (mut bits, poison) = output(outputs, CalleePart::Lane(index))
                    .zip(output(outputs, CalleePart::Poison(index)))
                    .expect("each lane has outputs");
                if let Some(space) = lane_ty.space() {
                    bits = self.memory.pointer_from_callee(bits, space);
                }
                result.lanes.push(Lane { bits, poison });
            }
        }
        for lane in &mut result.lanes {
            lane.poison = self
                .memory
                .terms
                .any(&[&poisons[..], &[lane.poison]].concat());
        }
        self.memory
            .values
            .apply_fast_math_flags(self.memory.terms, id, call.flags, result)
    }

    /// The conditions under which `nnan` or `ninf` on the call makes its result poison, because an
    /// argument is a NaN or an infinity.
    fn fast_math_argument_poison(
        &mut self,
        call: &Call,
        operands: &[Value],
    ) -> Result<Vec<Term>, Failure> {
        let Memory { terms, values, .. } = &mut self.memory;
        let mut poisons = Vec::new();
        if call.flags.iter().next().is_none() {
            return Ok(poisons);
        }
        let flags = call
            .flags
            .iter()
            .filter(|flag| matches!(flag, Flag::Nnan | Flag::Ninf))
            .collect();
        for (&id, value) in call.arguments().iter().zip(operands) {
            if !values.function.values[id].ty.takes_fast_math() {
                continue;
            }
            let fixed = values.choices.fix_reads(terms, value);
            let unpoisoned =
                Value::without_reads(fixed.lanes.iter().map(|lane| Lane::defined(lane.bits)));
            let checked = values.apply_fast_math_flags(terms, id, flags, unpoisoned)?;
            poisons.extend(checked.lanes.iter().map(|lane| lane.poison));
        }
        Ok(poisons)
    }
}
