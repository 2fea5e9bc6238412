//! Sends each instruction to the module that runs it, and runs terminators.

use super::{Ending, Halt, Interpreter, Value};
use crate::ir::{
    AddressSpace, Attributes, BlockId, Definition, MemoryInstruction, MemoryOp, Pointer, Reason,
    Terminator, ValueId,
};
use crate::rung::model::value::{Lane, Set};
use dashu_int::UBig;
use smallvec::SmallVec;

impl Interpreter<'_> {
    pub(super) fn instruction(&mut self, id: ValueId) -> Result<Value, Halt> {
        let function = self.function;
        let ty = &function.values[id].ty;
        self.current = id;
        match &function.values[id].definition {
            Definition::Compute(compute) => {
                self.with_site_attributes(id, &compute.operands, |this, operands| {
                    this.compute(id, compute, operands)
                })
            }
            Definition::Vector(vector) => {
                self.with_site_attributes(id, &vector.operands, |this, operands| {
                    this.vector(id, vector, operands)
                })
            }
            Definition::Memory(memory) => {
                self.with_site_attributes(id, &memory.operands, |this, operands| {
                    this.memory_instruction(id, memory, operands)
                })
            }
            Definition::Call(call) => {
                let result = self.with_site_attributes(id, &call.operands, |this, operands| {
                    this.unknown_call(id, call, operands)
                })?;
                // A `noundef` on the declaration also covers poison from the call's attributes.
                let declared = match function.called(call) {
                    Some((_, declaration)) if !call.site.result.noundef => {
                        Some(&declaration.result)
                    }
                    _ => None,
                };
                self.apply_attributes(result, ty, &Attributes::definedness(declared))
            }
            Definition::Landing { .. } => {
                let exception = self.history.exception.take();
                Ok(Value::complete(
                    exception.expect("only an exception reaches a landing pad"),
                ))
            }
            Definition::Freeze(operand) => Ok(self.freeze(id, self.values[*operand].clone())),
            Definition::Extract { aggregate, path } => {
                let lanes = function.values[*aggregate].ty.lanes_at(path);
                Ok(self.values[*aggregate].lanes_at(lanes))
            }
            Definition::Insert {
                aggregate,
                element,
                path,
            } => {
                let aggregate = self.values[*aggregate].clone();
                let element = self.values[*element].clone();
                self.insert_lanes(&aggregate, ty.lanes_at(path), &element)
            }
            Definition::Trap => Err(self.trap()),
            Definition::Argument | Definition::Constant(_) | Definition::Phi(..) => {
                unreachable!("set before it is reached")
            }
        }
    }

    /// Reads the operands and calls `run` on them. If the instruction is a call or has metadata,
    /// the attributes of that site apply to the operands before, and to the result after.
    fn with_site_attributes(
        &mut self,
        id: ValueId,
        operands: &[ValueId],
        run: impl FnOnce(&mut Self, &[Value]) -> Result<Value, Halt>,
    ) -> Result<Value, Halt> {
        let function = self.function;
        let mut values: SmallVec<[Value; 3]> = operands
            .iter()
            .map(|operand| self.values[*operand].clone())
            .collect();
        let Some(site) = function.values[id].definition.site() else {
            return run(self, &values);
        };
        for ((value, operand), attributes) in values.iter_mut().zip(operands).zip(&site.arguments) {
            *value =
                self.apply_attributes(value.clone(), &function.values[*operand].ty, attributes)?;
        }
        let result = run(self, &values)?;
        let result = self.apply_ranges(result, &site.ranges);
        self.apply_attributes(result, &function.values[id].ty, &site.result)
    }

    fn memory_instruction(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let ids = &instruction.operands;
        match &instruction.op {
            MemoryOp::Global(index) => return Ok(self.global_address(*index)),
            MemoryOp::Members => {
                return self.combine(&Vec::from_iter(operands), |_, members| {
                    Ok(members.iter().flatten().cloned().collect())
                });
            }
            MemoryOp::Identity | MemoryOp::ThreadLocal => return Ok(operands[0].clone()),
            MemoryOp::Gep { .. }
            | MemoryOp::Compare(..)
            | MemoryOp::ToInteger
            | MemoryOp::ToAddress
            | MemoryOp::FromInteger
            | MemoryOp::Mask => return self.pointer_instruction(id, instruction, operands),
            MemoryOp::Alloca { size, align, .. } => {
                return self.alloca(id, &operands[0], *size, *align);
            }
            MemoryOp::Allocate { family, is_zeroed } => {
                return self.allocate(id, *family, *is_zeroed, operands);
            }
            MemoryOp::Load(access) => {
                return self.load_instruction(id, instruction, access, &operands[0]);
            }
            MemoryOp::MaskedLoad | MemoryOp::MaskedStore => {
                return self.masked_access(id, instruction, operands);
            }
            MemoryOp::Store(access) => {
                let to = self.defined_pointer(ids[1], &operands[1])?;
                let ty = &self.function.values[ids[0]].ty;
                self.check_access(to, self.space_of(ids[1]), access.size_of(ty), access, true)?;
                self.approximate_if_volatile_load_covers(to, Some(&operands[0]));
                self.store_unchecked(to, ids[0], &operands[0], ty, access)?;
            }
            MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill => {
                self.copy_or_fill(instruction, operands)?
            }
            MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd => {
                // A marker on poison does nothing.
                if !operands[0].set.is_poison() {
                    let pointer = self.defined_pointer(ids[0], &operands[0])?;
                    let is_alive = instruction.op == MemoryOp::LifetimeStart;
                    self.heap_mut().set_lifetime(pointer.object, is_alive);
                }
            }
            MemoryOp::Free(family) => self.free(self.space_of(ids[0]), *family, operands)?,
            MemoryOp::Assume(bundles) => self.assume_bundles(bundles, ids, operands)?,
            MemoryOp::Violation(cause) => self.violation_marker(*cause, ids, operands)?,
            MemoryOp::Marker | MemoryOp::TailCall { .. } => {}
        }
        Ok(Value::void())
    }

    /// Gives the next block, or ends the run.
    pub(super) fn terminator(&mut self, block: BlockId) -> Result<BlockId, Halt> {
        let function = self.function;
        match &function.blocks[block].terminator {
            Terminator::Jump(to) | Terminator::Invoke { normal: to, .. } => Ok(*to),
            Terminator::Branch {
                condition,
                then,
                otherwise,
            } => {
                let is_taken = self.branch_on(*condition)? == Some(UBig::ONE);
                Ok(if is_taken { *then } else { *otherwise })
            }
            Terminator::Switch {
                value,
                default,
                cases,
            } => {
                let bits = self.branch_on(*value)?;
                let case = cases.iter().find(|(case, _)| Some(case) == bits.as_ref());
                Ok(case.map_or(*default, |(_, to)| *to))
            }
            Terminator::Unreachable => Err(self.undefined(Reason::Rule("unreachable"))),
            Terminator::Resume(id) => {
                self.is_complete &= self.values[*id].is_complete;
                Err(self.unwind(self.values[*id].set.clone()))
            }
            Terminator::Return(id) => {
                let result = id.map_or(Value::void(), |id| self.values[id].clone());
                let result = self.check_return(result)?;
                Err(Halt::Ended(Ending::Returns(result.set)))
            }
        }
    }

    fn branch_on(&mut self, id: ValueId) -> Result<Lane, Halt> {
        let value = self.values[id].clone();
        self.require_defined(
            &value,
            Reason::Rule("branch-on-poison"),
            Reason::Rule("branch-on-undef"),
        )?;
        Ok(value.set.first_lane())
    }

    /// Ends the run by unwinding to the caller.
    pub(super) fn unwind(&mut self, exception: Set) -> Halt {
        if let Err(halt) = self.check_unwind() {
            return halt;
        }
        for member in exception.members() {
            if let Some(bits) = &member[0] {
                let pointer = Pointer::of(bits, AddressSpace::DEFAULT);
                self.history.effects.returned.insert(pointer.object);
            }
        }
        Halt::Ended(Ending::Unwinds(exception))
    }
}
