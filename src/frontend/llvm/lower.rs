//! One function, from LLVM's form to `ir`.

use super::ffi::{self, FUNCTION_INDEX, Opcode};
use super::globals::Reader;
use super::{MAX_INSTRUCTIONS, Unsupported, attributes, constructs, types};
use crate::ir::{
    self, Block, BlockId, Compute, Definition, Flag, Flags, Function, Op, Parameter, Platform,
};
use crate::ir::{Scalar, Terminator, Type, ValueId, VectorInstruction, VectorOp};
use rustc_hash::FxHashMap;

/// `index` is the function's place among the module's definitions.
pub fn function<'m>(
    original: ffi::Value<'m>,
    reader: &Reader<'m>,
    index: usize,
    platform: Platform,
) -> Result<Function, Unsupported> {
    let mut lowering = Lowering {
        reader,
        globals: FxHashMap::default(),
        nodes: Default::default(),
        index,
        line: 0,
        ids: FxHashMap::default(),
        block_ids: FxHashMap::default(),
        function: Function {
            platform,
            ..Function::default()
        },
    };
    let blocks: Vec<(ffi::Value<'_>, Vec<ffi::Value<'_>>)> = original
        .blocks()
        .into_iter()
        .map(|block| (block, block.instructions()))
        .collect();
    let length: usize = blocks
        .iter()
        .map(|(_, instructions)| instructions.len())
        .sum();
    if length > MAX_INSTRUCTIONS {
        return Err(Unsupported::TooLong(length));
    }
    lowering.declare(original, &blocks)?;
    let overall = lowering.header(original)?;
    for (_, instructions) in &blocks {
        lowering.block(instructions)?;
    }
    lowering.function.personality = original
        .personality()
        .map(|own| lowering.operand(own))
        .transpose()?;
    let mut function = lowering.function;
    if function.has_memory_or_calls() && !reader.layout.text.is_empty() {
        function
            .context
            .insert(format!("target datalayout = \"{}\"\n", reader.layout.text));
    }
    function.unmodelled_attributes = if function.has_floats() {
        overall.unmodelled_attributes.clone()
    } else {
        Vec::new()
    };
    if overall.forbids_trap()
        && function
            .values
            .iter()
            .any(|value| value.definition == Definition::Trap)
    {
        return Err(Unsupported::Other(
            "`llvm.trap` under a `memory` attribute that forbids its effect",
        ));
    }
    if function.has_untagged_pointer() {
        return Err(Unsupported::Other(
            "a promise about a pointer in an aggregate argument, or past the 63rd argument",
        ));
    }
    let has_arithmetic = || function.operations().any(Op::is_arithmetic);
    if let Some(attribute) = overall.against_floats.filter(|_| has_arithmetic()) {
        return Err(Unsupported::Attribute(attribute));
    }
    if function.platform.may_flush() && function.operations().any(|op| op == Op::FMulAdd) {
        return Err(Unsupported::Other(
            "`llvm.fmuladd` under a denormal mode that flushes",
        ));
    }
    reader.listing.check(index, &function)?;
    Ok(function)
}

pub struct Lowering<'m, 'l> {
    pub reader: &'l Reader<'m>,
    index: usize,
    /// The line of the function's listing that is being lowered. The header is line 0.
    pub line: usize,
    ids: FxHashMap<ffi::Value<'m>, ValueId>,
    block_ids: FxHashMap<ffi::Value<'m>, BlockId>,
    pub globals: FxHashMap<ffi::Value<'m>, usize>,
    pub nodes: super::aliasing::Nodes<'m>,
    pub function: Function,
}

impl<'m, 'l> Lowering<'m, 'l> {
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
            let id = self.function.add_value(
                name(parameter),
                self.reader.layout.lower(parameter.ty())?,
                Definition::Argument,
            );
            self.ids.insert(parameter, id);
        }
        for (block, instructions) in blocks {
            self.block_ids
                .insert(*block, self.function.labels.next_idx());
            self.function.labels.push(name(*block));
            for instruction in body(instructions) {
                let ty = self.reader.layout.lower(instruction.ty())?;
                let name = if ty == Type::Void {
                    String::new()
                } else {
                    name(*instruction)
                };
                self.ids.insert(
                    *instruction,
                    self.function.add_value(name, ty, Definition::Argument),
                );
            }
        }
        Ok(())
    }

    fn header(&mut self, original: ffi::Value<'m>) -> Result<attributes::Overall, Unsupported> {
        self.function.is_variadic = original.is_variadic();
        if original.name().is_empty() {
            return Err(Unsupported::Other("a number in place of a name"));
        }
        let name = str::from_utf8(original.name())
            .map_err(|_| Unsupported::Other("a name that is not UTF-8"))?;
        self.function.name = name.into();
        (self.function.convention, self.function.is_local) =
            (original.convention(), original.is_local());
        self.function.result = self.reader.layout.lower(original.result_type())?;
        let types = original.held_type().parts().into_iter().enumerate();
        let mut attributes = self.attributes(
            types
                .map(|(at, ty)| (original.attributes(at as u32), ty))
                .collect(),
        )?;
        self.function.result_attributes = attributes.remove(0);
        let overall = attributes::overall(original.attributes(FUNCTION_INDEX))?;
        self.function.allocator = overall.allocator_with(&attributes);
        for (parameter, attributes) in original.parameters().into_iter().zip(attributes) {
            self.function.parameters.push(Parameter {
                value: self.ids[&parameter],
                attributes,
            });
        }
        (self.function.fn_attributes, self.function.inert) =
            (overall.fn_attributes, overall.inert.clone());
        let platform = &mut self.function.platform;
        (platform.vscale_range, platform.is_null_valid) =
            (overall.vscale_range, overall.is_null_valid);
        (platform.denormals, platform.single_denormals) = (
            overall.denormals.unwrap_or_default(),
            overall.single_denormals,
        );
        Ok(overall)
    }

    /// Those of a result and of its arguments, which stand on the current line.
    pub fn attributes(
        &mut self,
        values: Vec<(Vec<ffi::Attribute<'m>>, ffi::Type<'m>)>,
    ) -> Result<Vec<ir::Attributes>, Unsupported> {
        values
            .iter()
            .flat_map(|(own, _)| own)
            .filter_map(|own| own.ty())
            .for_each(|ty| _ = self.mention(ty));
        attributes::of_values(values, &self.reader.layout, || {
            self.reader.listing.line(self.index, self.line)
        })
    }

    /// The current line, without the name of its result and without its metadata.
    pub fn bare_line(&self, instruction: ffi::Value<'m>) -> &'l str {
        let line =
            super::listing::without_metadata(self.reader.listing.line(self.index, self.line)).0;
        line.strip_prefix(&format!(
            "%{} = ",
            self.function.names[self.ids[&instruction]]
        ))
        .unwrap_or(line)
    }

    pub fn id(&self, instruction: ffi::Value<'m>) -> ValueId {
        self.ids[&instruction]
    }

    fn block(&mut self, instructions: &[ffi::Value<'m>]) -> Result<(), Unsupported> {
        let (last, body) = (instructions[instructions.len() - 1], body(instructions));
        for instruction in body {
            self.line += 1;
            self.function.values[self.ids[instruction]].definition =
                self.instruction(*instruction)?;
            if let Some(line) = instruction.source_line() {
                self.function.lines.insert(self.ids[instruction], line);
                self.function
                    .columns
                    .insert(self.ids[instruction], instruction.source_column());
            }
        }
        self.function.last_lines.extend(
            last.source_line()
                .map(|line| (self.function.blocks.next_idx(), line)),
        );
        self.line += instructions.len() - body.len();
        let properties = last
            .metadata("llvm.loop")
            .into_iter()
            .flat_map(ffi::Value::node_operands);
        let (mut must_progress, mut parallel_groups) = (false, Vec::new());
        for property in properties.map(ffi::Value::node_operands) {
            match property
                .split_first()
                .map(|(name, rest)| (name.node_string(), rest))
            {
                Some((b"llvm.loop.mustprogress", _)) => must_progress = true,
                Some((b"llvm.loop.parallel_accesses", groups)) => {
                    parallel_groups.extend(groups.iter().flat_map(|group| self.groups(*group)));
                }
                _ => {}
            }
        }
        let block = Block {
            body: body.iter().map(|each| self.ids[each]).collect(),
            terminator: self.terminator(last)?,
            must_progress,
            parallel_groups,
        };
        self.function.blocks.push(block);
        Ok(())
    }

    pub fn operand(&mut self, value: ffi::Value<'m>) -> Result<ValueId, Unsupported> {
        if let Some(id) = self.ids.get(&value) {
            return Ok(*id);
        }
        let ty = self.reader.layout.lower(value.ty())?;
        let id = match self.reader.layout.constant(value) {
            Ok(lanes) => self
                .function
                .add_value(String::new(), ty, Definition::Constant(lanes)),
            Err(_) => self.expression(value)?,
        };
        self.ids.insert(value, id);
        Ok(id)
    }

    pub fn operands(&mut self, values: &[ffi::Value<'m>]) -> Result<Vec<ValueId>, Unsupported> {
        values.iter().map(|value| self.operand(*value)).collect()
    }

    fn instruction(&mut self, instruction: ffi::Value<'m>) -> Result<Definition, Unsupported> {
        let operands = instruction.operands();
        if let Some(definition) = self.on_pointers(instruction, instruction.opcode())? {
            return Ok(definition);
        }
        let name = match instruction.opcode() {
            Opcode::LLVMCall | Opcode::LLVMInvoke => return self.call(instruction),
            Opcode::LLVMLandingPad => return self.landing(instruction),
            Opcode::LLVMFreeze => return Ok(Definition::Freeze(self.operand(operands[0])?)),
            Opcode::LLVMPHI if self.function.blocks.is_empty() => {
                return Err(Unsupported::Other("a `phi` in its entry block"));
            }
            Opcode::LLVMPHI => {
                let values = self.operands(&operands)?;
                let blocks =
                    (0..values.len()).map(|at| self.block_ids[&instruction.incoming_block(at)]);
                return Ok(Definition::Phi(
                    blocks.zip(values).collect(),
                    flags(instruction, Flags::FAST.iter()),
                ));
            }
            Opcode::LLVMExtractValue => {
                return Ok(Definition::Extract {
                    aggregate: self.operand(operands[0])?,
                    path: instruction.indices(),
                });
            }
            Opcode::LLVMInsertValue => {
                let (aggregate, element) = (self.operand(operands[0])?, self.operand(operands[1])?);
                return Ok(Definition::Insert {
                    aggregate,
                    element,
                    path: instruction.indices(),
                });
            }
            Opcode::LLVMICmp => {
                format!(
                    "icmp.{}",
                    constructs::api_name(instruction.predicate()).trim_start_matches("int")
                )
            }
            Opcode::LLVMFCmp => {
                let predicate = constructs::api_name(instruction.float_predicate());
                format!(
                    "fcmp.{}",
                    predicate
                        .trim_start_matches("real")
                        .trim_start_matches("predicate")
                )
            }
            Opcode::LLVMExtractElement => {
                return self.vector(instruction, VectorOp::ExtractElement);
            }
            Opcode::LLVMInsertElement => return self.vector(instruction, VectorOp::InsertElement),
            Opcode::LLVMShuffleVector => return self.vector(instruction, VectorOp::Shuffle),
            other => constructs::api_name(other),
        };
        let op = Op::named(&name).ok_or(Unsupported::Instruction(name))?;
        let operands = self.operands(&operands)?;
        let (from, to) = (
            &self.function.values[operands[0]].ty,
            &self.function.values[self.ids[&instruction]].ty,
        );
        Ok(
            if op.form() == ir::Form::Compare && from.space().is_some() {
                Definition::Memory(ir::MemoryInstruction::new(
                    ir::MemoryOp::Compare(op, flags(instruction, op.flags_for(to))),
                    operands,
                ))
            } else if op == Op::BitCast
                && (from.lane_count() != to.lane_count() || from.is_vector() != to.is_vector())
            {
                Definition::Vector(VectorInstruction {
                    op: VectorOp::Reshape,
                    operands,
                    site: None,
                })
            } else {
                Definition::Compute(Compute::new(
                    op,
                    flags(instruction, op.flags_for(to)),
                    operands,
                ))
            },
        )
    }

    fn vector(
        &mut self,
        instruction: ffi::Value<'m>,
        op: VectorOp,
    ) -> Result<Definition, Unsupported> {
        let mut operands = self.operands(&instruction.operands())?;
        if op == VectorOp::Shuffle {
            let ty = self
                .reader
                .layout
                .lower(instruction.ty())?
                .with_element(Type::Int(32));
            let mask = instruction
                .mask()
                .into_iter()
                .map(|at| at.map_or(Scalar::Poison, |at| u64::from(at).into()));
            operands.push(self.function.add_value(
                String::new(),
                ty,
                Definition::Constant(mask.collect()),
            ));
        }
        Ok(Definition::Vector(VectorInstruction {
            op,
            operands,
            site: None,
        }))
    }

    fn terminator(&mut self, last: ffi::Value<'m>) -> Result<Terminator, Unsupported> {
        let to: Vec<BlockId> = last
            .successors()
            .iter()
            .map(|block| self.block_ids[block])
            .collect();
        let first = last.operands().first().copied();
        Ok(match (last.opcode(), first) {
            (Opcode::LLVMRet, _) => {
                Terminator::Return(first.map(|value| self.operand(value)).transpose()?)
            }
            (Opcode::LLVMUnreachable, _) => Terminator::Unreachable,
            (Opcode::LLVMInvoke, _) => Terminator::Invoke {
                normal: to[0],
                unwind: to[1],
            },
            (Opcode::LLVMResume, Some(value)) => Terminator::Resume(self.exception(value)?),
            (Opcode::LLVMBr, _) if to.len() == 1 => Terminator::Jump(to[0]),
            (Opcode::LLVMBr, Some(condition)) => Terminator::Branch {
                condition: self.operand(condition)?,
                then: to[0],
                otherwise: to[1],
            },
            (Opcode::LLVMSwitch, Some(value)) => {
                let value = self.operand(value)?;
                let cases = last
                    .case_values()
                    .into_iter()
                    .zip(&to[1..])
                    .map(|(case, to)| Ok((types::integer(case)?, *to)));
                Terminator::Switch {
                    value,
                    default: to[0],
                    cases: cases.collect::<Result<_, _>>()?,
                }
            }
            (other, _) => return Err(Unsupported::Instruction(constructs::api_name(other))),
        })
    }
}

/// An `invoke` is both the last value of its block and its terminator.
fn body<'i, 'm>(instructions: &'i [ffi::Value<'m>]) -> &'i [ffi::Value<'m>] {
    let is_invoke = instructions[instructions.len() - 1].opcode() == Opcode::LLVMInvoke;
    &instructions[..instructions.len() - usize::from(!is_invoke)]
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
