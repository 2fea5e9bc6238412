//! Sends each instruction to the part of the encoder that handles it, and applies the attributes of
//! parameters and call sites.

use super::Walker;
use crate::ir::{Attributes, Definition, Flags, Type, ValueId};
use crate::rung::smt::attributes::{self, noundef};
use crate::rung::smt::calls::Calls;
use crate::rung::smt::failure::Failure;
use crate::rung::smt::values::Value;
use smallvec::SmallVec;

impl<'a> Walker<'_, 'a> {
    /// The parts of the encoder for memory and calls, for an instruction that needs them. If the
    /// caller has asked for an encoding without them, the function cannot be encoded.
    pub(super) fn required_calls(&mut self) -> Result<Calls<'_, 'a>, Failure> {
        self.calls().ok_or(Failure::Approximation)
    }

    /// Applies attributes such as `noundef`, `range` and `nonnull` to a value.
    pub(super) fn apply_attributes(
        &mut self,
        value: Value,
        ty: &Type,
        attributes: &Attributes,
    ) -> Result<Value, Failure> {
        match self.calls() {
            Some(mut calls) => attributes::apply(&mut calls.memory, value, ty, attributes),
            None => {
                attributes::apply_without_memory(self.terms, self.values, value, ty, attributes)
            }
        }
    }

    /// Encodes the parameters, and the constant expressions that are computed before the entry
    /// block.
    pub fn enter_function(&mut self) -> Result<(), Failure> {
        let function = self.values.function;
        for (index, (parameter, lanes)) in function.parameter_lanes().enumerate() {
            let argument = self.values.choices.argument(self.terms, lanes);
            let value = match self.calls() {
                Some(mut calls) => {
                    calls
                        .checks
                        .receive_argument(&mut calls.memory, index, argument)?
                }
                None => self.apply_attributes(
                    argument,
                    &function.values[parameter.value].ty,
                    &parameter.attributes,
                )?,
            };
            self.values.table[parameter.value] = Some(value);
        }
        for &id in &function.preamble {
            self.values.table[id] = Some(self.instruction(id)?);
        }
        Ok(())
    }

    /// Applies its fast-math flags to a phi, whose value was set when the block was entered.
    pub(super) fn phi(&mut self, id: ValueId, flags: Flags) -> Result<(), Failure> {
        let value = self.values.get(self.terms, id);
        let value = self
            .values
            .apply_fast_math_flags(self.terms, id, flags, value)?;
        self.values.assign(self.terms, id, value);
        Ok(())
    }

    /// Encodes an instruction and records its result.
    pub(super) fn define(&mut self, id: ValueId) -> Result<(), Failure> {
        let value = self.instruction(id)?;
        self.values.assign(self.terms, id, value);
        Ok(())
    }

    /// Encodes an instruction other than a phi or a trap, and returns its result.
    pub(super) fn instruction(&mut self, id: ValueId) -> Result<Value, Failure> {
        let function = self.values.function;
        self.values.current = Some(id);
        match &function.values[id].definition {
            Definition::Compute(compute) => {
                self.with_site_attributes(id, &compute.operands, |this, operands| {
                    this.values.compute(this.terms, id, compute, operands)
                })
            }
            Definition::Vector(vector) => {
                self.with_site_attributes(id, &vector.operands, |this, operands| {
                    this.values.vector(this.terms, id, vector, operands)
                })
            }
            Definition::Memory(instruction) => {
                self.with_site_attributes(id, &instruction.operands, |this, operands| {
                    let mut calls = this.required_calls()?;
                    calls
                        .memory
                        .instruction(calls.checks, id, instruction, operands)
                })
            }
            Definition::Call(call) => {
                let result = self.with_site_attributes(id, &call.operands, |this, operands| {
                    this.required_calls()?.call(id, call, operands)
                })?;
                // The call site's attributes may have made the result poison, so a `noundef` on the
                // callee's declaration must be checked again.
                let declared = if call.site.result.noundef {
                    None
                } else {
                    function
                        .called(call)
                        .map(|(_, declaration)| &declaration.result)
                };
                self.apply_attributes(
                    result,
                    &function.values[id].ty,
                    &Attributes::definedness(declared),
                )
            }
            Definition::Landing { .. } => Ok(self.required_calls()?.landing_pad()),
            Definition::Freeze(operand) => {
                let operand = self.values.get(self.terms, *operand);
                Ok(self.values.choices.freeze(self.terms, id, &operand))
            }
            Definition::Extract { aggregate, path } => {
                let whole = self.values.get(self.terms, *aggregate);
                let lanes = &whole.lanes[function.values[*aggregate].ty.lanes_at(path)];
                Ok(self.values.choices.subvalue(self.terms, &whole, lanes))
            }
            Definition::Insert {
                aggregate,
                element,
                path,
            } => {
                let mut whole = self.values.get(self.terms, *aggregate);
                let element = self.values.get(self.terms, *element);
                let element =
                    self.values
                        .choices
                        .renumbered_after(self.terms, &element, &whole.reads)?;
                whole.lanes[function.values[id].ty.lanes_at(path)].copy_from_slice(&element.lanes);
                whole.reads = element.reads;
                Ok(whole)
            }
            Definition::Argument
            | Definition::Constant(_)
            | Definition::Phi(..)
            | Definition::Trap => {
                unreachable!("the walk over blocks handles these")
            }
        }
    }

    /// Calls `encode` on the values of `operands`. If the instruction has a call site, as an
    /// intrinsic does, applies its attributes to the operands before and to the result after.
    fn with_site_attributes(
        &mut self,
        id: ValueId,
        operands: &[ValueId],
        encode: impl FnOnce(&mut Self, &[Value]) -> Result<Value, Failure>,
    ) -> Result<Value, Failure> {
        let function = self.values.function;
        let mut values: SmallVec<[Value; 3]> = operands
            .iter()
            .map(|operand| self.values.get(self.terms, *operand))
            .collect();
        let Some(site) = function.values[id].definition.site() else {
            return encode(self, &values);
        };
        for ((value, operand), attributes) in values.iter_mut().zip(operands).zip(&site.arguments) {
            *value =
                self.apply_attributes(value.clone(), &function.values[*operand].ty, attributes)?;
        }
        let mut result = encode(self, &values)?;
        if !site.ranges.is_empty() {
            noundef::poison_outside_ranges(self.terms, &mut result, &site.ranges);
        }
        self.apply_attributes(result, &function.values[id].ty, &site.result)
    }
}
