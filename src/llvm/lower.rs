//! One function, from LLVM's form to `ir`.

use super::ffi::{self, FUNCTION_INDEX, Opcode};
use super::listing::Listing;
use super::{MAX_INSTRUCTIONS, Unsupported, attributes, constructs, types};
use crate::ir::{self, Block, BlockId, Compute, Definition, Environment, Flag, Flags, Function, Op, Parameter};
use crate::ir::{Scalar, Terminator, Type, ValueId, VectorInstruction, VectorOp};
use rustc_hash::FxHashMap;

/// `index` is the function's place among the module's definitions.
pub fn function(
    original: ffi::Value<'_>,
    listing: &Listing<'_>,
    index: usize,
    environment: Environment,
) -> Result<Function, Unsupported> {
    let mut lowering = Lowering {
        listing,
        index,
        line: 0,
        ids: FxHashMap::default(),
        function: Function { environment, ..Function::default() },
    };
    let blocks: Vec<(ffi::Value<'_>, Vec<ffi::Value<'_>>)> =
        original.blocks().into_iter().map(|block| (block, block.instructions())).collect();
    let length: usize = blocks.iter().map(|(_, instructions)| instructions.len()).sum();
    if length > MAX_INSTRUCTIONS {
        return Err(Unsupported::TooLong(length));
    }
    lowering.declare(original, &blocks)?;
    let overall: attributes::Overall = lowering.header(original)?;
    for (_, instructions) in &blocks {
        lowering.block(instructions)?;
    }
    let mut function: Function = lowering.function;
    function.set_aside = if function.has_floats() { overall.set_aside } else { Vec::new() };
    if overall.forbids_trap && function.values.iter().any(|value| value.definition == Definition::Trap) {
        return Err(Unsupported::Other("`llvm.trap` under a `memory` attribute that forbids its effect"));
    }
    let has_arithmetic = || function.operations().any(Op::is_arithmetic);
    if let Some(attribute) = overall.against_floats.filter(|_| has_arithmetic()) {
        return Err(Unsupported::Attribute(attribute));
    }
    if function.environment.may_flush() && function.operations().any(|op| op == Op::FMulAdd) {
        return Err(Unsupported::Other("`llvm.fmuladd` under a denormal mode that flushes"));
    }
    listing.check(index, &function)?;
    Ok(function)
}

pub struct Lowering<'m, 'l> {
    listing: &'l Listing<'l>,
    index: usize,
    /// The line of the function's listing that is being lowered. The header is line 0.
    pub line: usize,
    /// Values and blocks alike.
    ids: FxHashMap<ffi::Value<'m>, usize>,
    pub function: Function,
}

impl<'m> Lowering<'m, '_> {
    /// Gives every argument, block and instruction its number and name, as a use may come before its definition.
    fn declare(
        &mut self,
        original: ffi::Value<'m>,
        blocks: &[(ffi::Value<'m>, Vec<ffi::Value<'m>>)],
    ) -> Result<(), Unsupported> {
        let mut slots = 0usize..;
        let mut name = |value: ffi::Value<'_>| match value.name() {
            [] => slots.next().unwrap_or_default().to_string(),
            own => ir::quoted(own),
        };
        for parameter in original.parameters() {
            let id: ValueId =
                self.function.add_value(name(parameter), types::lower(parameter.ty())?, Definition::Argument);
            self.ids.insert(parameter, id);
        }
        for (block, instructions) in blocks {
            self.ids.insert(*block, self.function.labels.len());
            self.function.labels.push(name(*block));
            for instruction in &instructions[..instructions.len() - 1] {
                let ty: Type = types::lower(instruction.ty())?;
                let name: String = if ty == Type::Void { String::new() } else { name(*instruction) };
                self.ids.insert(*instruction, self.function.add_value(name, ty, Definition::Argument));
            }
        }
        Ok(())
    }

    fn header(&mut self, original: ffi::Value<'m>) -> Result<attributes::Overall, Unsupported> {
        if original.is_variadic() {
            return Err(Unsupported::Other("a variable argument list"));
        }
        if original.name().is_empty() {
            return Err(Unsupported::Other("a number in place of a name"));
        }
        self.function.name = String::from_utf8_lossy(original.name()).into_owned();
        self.function.convention = original.convention();
        self.function.result = types::lower(original.result_type())?;
        self.function.result_attributes = self.attributes(original.attributes(0), original.result_type())?;
        for (at, parameter) in original.parameters().into_iter().enumerate() {
            let attributes = self.attributes(original.attributes(at as u32 + 1), parameter.ty())?;
            self.function.parameters.push(Parameter { value: self.ids[&parameter], attributes });
        }
        let overall = attributes::overall(original.attributes(FUNCTION_INDEX))?;
        (self.function.promises, self.function.inert) = (overall.promises, overall.inert.clone());
        let environment: &mut Environment = &mut self.function.environment;
        environment.vscale_range = overall.vscale_range;
        (environment.denormals, environment.single_denormals) =
            (overall.denormals.unwrap_or_default(), overall.single_denormals);
        Ok(overall)
    }

    pub fn attributes(&self, own: Vec<ffi::Attribute<'m>>, ty: ffi::Type<'m>) -> Result<ir::Attributes, Unsupported> {
        attributes::of_value(own, ty, || self.listing.line(self.index, self.line))
    }

    fn block(&mut self, instructions: &[ffi::Value<'m>]) -> Result<(), Unsupported> {
        let (last, body) = (instructions[instructions.len() - 1], &instructions[..instructions.len() - 1]);
        for instruction in body {
            self.line += 1;
            self.function.values[self.ids[instruction]].definition = self.instruction(*instruction)?;
        }
        self.line += 1;
        let properties = last.metadata("llvm.loop").into_iter().flat_map(ffi::Value::node_operands);
        let must_progress: bool = properties
            .filter_map(|property| property.node_operands().first().copied())
            .any(|name| name.node_string() == b"llvm.loop.mustprogress");
        let block = Block {
            body: body.iter().map(|each| self.ids[each]).collect(),
            terminator: self.terminator(last)?,
            must_progress,
        };
        self.function.blocks.push(block);
        Ok(())
    }

    fn operand(&mut self, value: ffi::Value<'m>) -> Result<ValueId, Unsupported> {
        if let Some(id) = self.ids.get(&value) {
            return Ok(*id);
        }
        let id: ValueId = self.function.add_value(
            String::new(),
            types::lower(value.ty())?,
            Definition::Constant(types::constant(value)?),
        );
        self.ids.insert(value, id);
        Ok(id)
    }

    pub fn operands(&mut self, values: &[ffi::Value<'m>]) -> Result<Vec<ValueId>, Unsupported> {
        values.iter().map(|value| self.operand(*value)).collect()
    }

    fn instruction(&mut self, instruction: ffi::Value<'m>) -> Result<Definition, Unsupported> {
        let operands: Vec<ffi::Value<'m>> = instruction.operands();
        let name: String = match instruction.opcode() {
            Opcode::LLVMCall => return self.call(instruction, &operands[..operands.len() - 1]),
            Opcode::LLVMFreeze => return Ok(Definition::Freeze(self.operand(operands[0])?)),
            Opcode::LLVMPHI if self.function.blocks.is_empty() => {
                return Err(Unsupported::Other("a `phi` in its entry block"));
            }
            Opcode::LLVMPHI => {
                let values: Vec<ValueId> = self.operands(&operands)?;
                let blocks = (0..values.len()).map(|at| self.ids[&instruction.incoming_block(at)]);
                return Ok(Definition::Phi(blocks.zip(values).collect(), flags(instruction, Flags::FAST.iter())));
            }
            Opcode::LLVMExtractValue => {
                return Ok(Definition::Extract { aggregate: self.operand(operands[0])?, path: instruction.indices() });
            }
            Opcode::LLVMInsertValue => {
                let (aggregate, element) = (self.operand(operands[0])?, self.operand(operands[1])?);
                return Ok(Definition::Insert { aggregate, element, path: instruction.indices() });
            }
            Opcode::LLVMICmp => {
                format!("icmp.{}", constructs::api_name(instruction.predicate()).trim_start_matches("int"))
            }
            Opcode::LLVMFCmp => {
                let predicate: String = constructs::api_name(instruction.float_predicate());
                format!("fcmp.{}", predicate.trim_start_matches("real").trim_start_matches("predicate"))
            }
            Opcode::LLVMExtractElement => return self.vector(instruction, VectorOp::ExtractElement),
            Opcode::LLVMInsertElement => return self.vector(instruction, VectorOp::InsertElement),
            Opcode::LLVMShuffleVector => return self.vector(instruction, VectorOp::Shuffle),
            other => constructs::api_name(other),
        };
        let op: Op = Op::named(&name).ok_or(Unsupported::Instruction(name))?;
        let operands: Vec<ValueId> = self.operands(&operands)?;
        let (from, to) = (&self.function.values[operands[0]].ty, &self.function.values[self.ids[&instruction]].ty);
        Ok(if op == Op::BitCast && (from.lane_count() != to.lane_count() || from.is_vector() != to.is_vector()) {
            Definition::Vector(VectorInstruction { op: VectorOp::Reshape, operands, site: None })
        } else {
            Definition::Compute(Compute::new(op, flags(instruction, op.flags_for(to)), operands))
        })
    }

    fn vector(&mut self, instruction: ffi::Value<'m>, op: VectorOp) -> Result<Definition, Unsupported> {
        let mut operands: Vec<ValueId> = self.operands(&instruction.operands())?;
        if op == VectorOp::Shuffle {
            let ty: Type = types::lower(instruction.ty())?.with_element(Type::Int(32));
            let mask = instruction.mask().into_iter().map(|at| at.map_or(Scalar::Poison, |at| u64::from(at).into()));
            operands.push(self.function.add_value(String::new(), ty, Definition::Constant(mask.collect())));
        }
        Ok(Definition::Vector(VectorInstruction { op, operands, site: None }))
    }

    fn terminator(&mut self, last: ffi::Value<'m>) -> Result<Terminator, Unsupported> {
        let to: Vec<BlockId> = last.successors().iter().map(|block| self.ids[block]).collect();
        let first: Option<ffi::Value<'m>> = last.operands().first().copied();
        Ok(match (last.opcode(), first) {
            (Opcode::LLVMRet, _) => Terminator::Return(first.map(|value| self.operand(value)).transpose()?),
            (Opcode::LLVMUnreachable, _) => Terminator::Unreachable,
            (Opcode::LLVMBr, _) if to.len() == 1 => Terminator::Jump(to[0]),
            (Opcode::LLVMBr, Some(condition)) => {
                Terminator::Branch { condition: self.operand(condition)?, then: to[0], otherwise: to[1] }
            }
            (Opcode::LLVMSwitch, Some(value)) => {
                let value: ValueId = self.operand(value)?;
                let cases =
                    last.case_values().into_iter().zip(&to[1..]).map(|(case, to)| Ok((types::integer(case)?, *to)));
                Terminator::Switch { value, default: to[0], cases: cases.collect::<Result<_, _>>()? }
            }
            (other, _) => return Err(Unsupported::Instruction(constructs::api_name(other))),
        })
    }
}

/// The flags on an instruction or a call, of those that are `possible` on it.
pub fn flags(instruction: ffi::Value<'_>, possible: impl Iterator<Item = Flag>) -> Flags {
    let is_set = |flag: &Flag| match flag {
        Flag::Nuw => instruction.has_nuw(),
        Flag::Nsw => instruction.has_nsw(),
        Flag::Exact => instruction.has_exact(),
        Flag::Disjoint => instruction.has_disjoint(),
        Flag::Nneg => instruction.has_nneg(),
        Flag::SameSign => instruction.has_samesign(),
        // The C API numbers these in the order in which they are printed.
        fast => instruction.fast_math_bits() >> (*fast as u32 - Flag::Reassoc as u32) & 1 == 1,
    };
    possible.filter(is_set).collect()
}
