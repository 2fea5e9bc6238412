//! Dispatches on an instruction's opcode, and lowers terminators and the instructions that neither
//! call nor touch memory.

use super::{Lowering, read_flags};
use crate::frontend::llvm::constructs::api_name;
use crate::frontend::llvm::ffi::{self, Opcode, TypeKind};
use crate::frontend::llvm::{Unsupported, types};
use crate::ir::{
    BlockId, Compute, Definition, Flags, Form, MemoryInstruction, MemoryOp, Op, Scalar, Terminator,
    Type, ValueId, VectorInstruction, VectorOp,
};

impl<'m> Lowering<'m, '_> {
    pub fn instruction(&mut self, instruction: ffi::Value<'m>) -> Result<Definition, Unsupported> {
        let opcode = instruction.opcode();
        if let Some(definition) = self.memory_operation(instruction, opcode)? {
            return Ok(definition);
        }
        let operands = instruction.operands();
        match opcode {
            Opcode::LLVMCall | Opcode::LLVMInvoke => self.call(instruction),
            Opcode::LLVMLandingPad => self.landing_pad(instruction),
            Opcode::LLVMFreeze => Ok(Definition::Freeze(self.operand(operands[0])?)),
            Opcode::LLVMPHI => self.phi(instruction),
            Opcode::LLVMExtractValue => Ok(Definition::Extract {
                aggregate: self.operand(operands[0])?,
                path: instruction.indices(),
            }),
            Opcode::LLVMInsertValue => Ok(Definition::Insert {
                aggregate: self.operand(operands[0])?,
                element: self.operand(operands[1])?,
                path: instruction.indices(),
            }),
            Opcode::LLVMExtractElement => self.vector(instruction, VectorOp::ExtractElement),
            Opcode::LLVMInsertElement => self.vector(instruction, VectorOp::InsertElement),
            Opcode::LLVMShuffleVector => self.vector(instruction, VectorOp::Shuffle),
            _ => self.named_operation(instruction),
        }
    }

    /// Lowers an instruction that is an [`Op`], such as `add`, `icmp` or `zext`.
    fn named_operation(&mut self, instruction: ffi::Value<'m>) -> Result<Definition, Unsupported> {
        let name = operation_name(instruction);
        let op = Op::named(&name).ok_or(Unsupported::Instruction(name))?;
        let operands = self.operands(&instruction.operands())?;
        let from = &self.function.values[operands[0]].ty;
        let to = self.type_of(instruction);
        let flags = read_flags(instruction, op.flags_for(to));
        if op.form() == Form::Compare && from.space().is_some() {
            let op = MemoryOp::Compare(op, flags);
            return Ok(Definition::Memory(MemoryInstruction::new(op, operands)));
        }
        let changes_shape =
            from.lane_count() != to.lane_count() || from.is_vector() != to.is_vector();
        if op == Op::BitCast && changes_shape {
            let op = VectorOp::Reshape;
            return Ok(Definition::Vector(VectorInstruction {
                op,
                operands,
                site: None,
            }));
        }
        Ok(Definition::Compute(Compute::new(op, flags, operands)))
    }

    fn phi(&mut self, phi: ffi::Value<'m>) -> Result<Definition, Unsupported> {
        if self.function.blocks.is_empty() {
            return Err(Unsupported::Other("a `phi` in its entry block"));
        }
        let values = self.operands(&phi.operands())?;
        let blocks = (0..values.len()).map(|index| self.block_ids[&phi.incoming_block(index)]);
        let flags = read_flags(phi, Flags::FAST.iter());
        Ok(Definition::Phi(blocks.zip(values).collect(), flags))
    }

    pub fn vector(
        &mut self,
        instruction: ffi::Value<'m>,
        op: VectorOp,
    ) -> Result<Definition, Unsupported> {
        let mut operands = self.operands(&instruction.operands())?;
        // LLVM keeps a shuffle's mask apart from its operands. In `ir` it is the third operand.
        if op == VectorOp::Shuffle {
            let ty = self
                .reader
                .layout
                .lower(instruction.ty())?
                .with_element(Type::Int(32));
            let lane =
                |index: Option<u32>| index.map_or(Scalar::Poison, |index| u64::from(index).into());
            let mask = Definition::Constant(instruction.mask().into_iter().map(lane).collect());
            operands.push(self.function.add_value(String::new(), ty, mask));
        }
        Ok(Definition::Vector(VectorInstruction {
            op,
            operands,
            site: None,
        }))
    }

    fn landing_pad(&mut self, pad: ffi::Value<'m>) -> Result<Definition, Unsupported> {
        self.exception(pad)?;
        let mut clauses = Vec::new();
        for clause in pad.operands() {
            let kind = match clause.ty().kind() {
                TypeKind::LLVMArrayTypeKind => "filter",
                _ => "catch",
            };
            clauses.push((kind, self.operand(clause)?));
        }
        let is_cleanup = pad.is_cleanup();
        Ok(Definition::Landing {
            is_cleanup,
            clauses,
        })
    }

    /// The id of a value that is thrown or caught, if rungs models its type.
    fn exception(&mut self, value: ffi::Value<'m>) -> Result<ValueId, Unsupported> {
        let id = self.operand(value)?;
        match self.function.values[id].ty.scalars()[..] {
            [Type::Pointer(space), Type::Int(32)] if space.number == 0 => Ok(id),
            _ => Err(Unsupported::Other(
                "an exception that is not a `{ ptr, i32 }`",
            )),
        }
    }

    pub fn terminator(&mut self, last: ffi::Value<'m>) -> Result<Terminator, Unsupported> {
        let successors: Vec<BlockId> = last
            .successors()
            .iter()
            .map(|block| self.block_ids[block])
            .collect();
        let first_operand = last.operands().first().copied();
        Ok(match (last.opcode(), first_operand) {
            (Opcode::LLVMRet, None) => Terminator::Return(None),
            (Opcode::LLVMRet, Some(value)) => Terminator::Return(Some(self.operand(value)?)),
            (Opcode::LLVMUnreachable, _) => Terminator::Unreachable,
            (Opcode::LLVMInvoke, _) => Terminator::Invoke {
                normal: successors[0],
                unwind: successors[1],
            },
            (Opcode::LLVMResume, Some(value)) => Terminator::Resume(self.exception(value)?),
            (Opcode::LLVMBr, _) if successors.len() == 1 => Terminator::Jump(successors[0]),
            (Opcode::LLVMBr, Some(condition)) => Terminator::Branch {
                condition: self.operand(condition)?,
                then: successors[0],
                otherwise: successors[1],
            },
            (Opcode::LLVMSwitch, Some(value)) => {
                let value = self.operand(value)?;
                let cases = last
                    .case_values()
                    .into_iter()
                    .zip(&successors[1..])
                    .map(|(case, block)| Ok((types::integer(case)?, *block)));
                Terminator::Switch {
                    value,
                    default: successors[0],
                    cases: cases.collect::<Result<_, _>>()?,
                }
            }
            (opcode, _) => return Err(Unsupported::Instruction(api_name(opcode))),
        })
    }
}

/// The name by which [`Op::named`] knows an instruction, such as `add` or `icmp.slt`.
fn operation_name(instruction: ffi::Value<'_>) -> String {
    match instruction.opcode() {
        Opcode::LLVMICmp => {
            let predicate = api_name(instruction.predicate());
            format!("icmp.{}", predicate.trim_start_matches("int"))
        }
        Opcode::LLVMFCmp => {
            // The C API has `LLVMRealOEQ`, but `LLVMRealPredicateTrue`.
            let predicate = api_name(instruction.float_predicate());
            let predicate = predicate.trim_start_matches("real");
            format!("fcmp.{}", predicate.trim_start_matches("predicate"))
        }
        opcode => api_name(opcode),
    }
}
