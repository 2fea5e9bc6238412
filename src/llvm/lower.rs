//! One function, from LLVM's form to `ir`.

use super::ffi::{self, FUNCTION_INDEX, Opcode, ValueKind};
use super::listing::Listing;
use super::{MAX_INSTRUCTIONS, Unsupported, attributes, constructs, types};
use crate::ir::{self, Block, BlockId, CallSite, Compute, Definition, Flag, Function, Op, Parameter, Terminator};
use crate::ir::{Type, ValueId};
use rustc_hash::FxHashMap;

/// `index` is the function's place among the module's definitions.
pub fn function(original: ffi::Value<'_>, listing: &Listing<'_>, index: usize) -> Result<Function, Unsupported> {
    let mut lowering = Lowering { listing, index, line: 0, ids: FxHashMap::default(), function: Function::default() };
    let blocks: Vec<(ffi::Value<'_>, Vec<ffi::Value<'_>>)> =
        original.blocks().into_iter().map(|block| (block, block.instructions())).collect();
    let length: usize = blocks.iter().map(|(_, instructions)| instructions.len()).sum();
    if length > MAX_INSTRUCTIONS {
        return Err(Unsupported::TooLong(length));
    }
    lowering.declare(original, &blocks)?;
    let forbids_trap: bool = lowering.header(original)?;
    for (_, instructions) in &blocks {
        lowering.block(instructions)?;
    }
    let function: Function = lowering.function;
    if forbids_trap && function.values.iter().any(|value| value.definition == Definition::Trap) {
        return Err(Unsupported::Other("`llvm.trap` under a `memory` attribute that forbids its effect"));
    }
    listing.check(index, &function)?;
    Ok(function)
}

struct Lowering<'m, 'l> {
    listing: &'l Listing<'l>,
    index: usize,
    /// The line of the function's listing that is being lowered. The header is line 0.
    line: usize,
    /// Values and blocks alike.
    ids: FxHashMap<ffi::Value<'m>, usize>,
    function: Function,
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

    /// Returns whether the function's `memory` attribute forbids a trap.
    fn header(&mut self, original: ffi::Value<'m>) -> Result<bool, Unsupported> {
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
        (self.function.promises, self.function.inert) = (overall.promises, overall.inert);
        Ok(overall.forbids_trap)
    }

    fn attributes(&self, own: Vec<ffi::Attribute<'m>>, ty: ffi::Type<'m>) -> Result<ir::Attributes, Unsupported> {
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

    fn operands(&mut self, values: &[ffi::Value<'m>]) -> Result<Vec<ValueId>, Unsupported> {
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
                return Ok(Definition::Phi(blocks.zip(values).collect()));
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
            other => constructs::api_name(other),
        };
        let op: Op = Op::named(&name).ok_or(Unsupported::Instruction(name))?;
        let flags = op.flags().iter().copied().filter(|flag| match flag {
            Flag::Nuw => instruction.has_nuw(),
            Flag::Nsw => instruction.has_nsw(),
            Flag::Exact => instruction.has_exact(),
            Flag::Disjoint => instruction.has_disjoint(),
            Flag::Nneg => instruction.has_nneg(),
            Flag::SameSign => instruction.has_samesign(),
        });
        Ok(Definition::Compute(Compute::new(op, flags.collect(), self.operands(&operands)?)))
    }

    /// LLVM resets the attributes of an intrinsic's declaration, so only those of the call matter.
    fn call(&mut self, call: ffi::Value<'m>, mut arguments: &[ffi::Value<'m>]) -> Result<Definition, Unsupported> {
        let callee: ffi::Value<'m> = call.callee();
        match callee.kind() {
            ValueKind::LLVMFunctionValueKind => {}
            ValueKind::LLVMInlineAsmValueKind => return Err(Unsupported::Other("inline assembly")),
            _ => return Err(Unsupported::Other("an indirect call")),
        }
        let name: String = String::from_utf8_lossy(callee.name()).into_owned();
        let refused = |what: &str| Unsupported::AtCall(what.into(), name.clone());
        let op: Option<Op> = Op::named(without_type_suffixes(&name)).filter(|op| op.is_intrinsic());
        if !callee.is_intrinsic() || op.is_none() && name != "llvm.trap" {
            return Err(Unsupported::Call(name));
        }
        if call.bundle_count() > 0 {
            return Err(Unsupported::Other("an operand bundle"));
        }
        if call.call_convention() != 0 || callee.convention() != 0 {
            return Err(Unsupported::Other("a calling convention on an intrinsic"));
        }
        let overall = attributes::overall(call.call_attributes(FUNCTION_INDEX))?;
        self.function.inert.extend(overall.inert.iter().map(|attribute| format!("{} {attribute}", self.line)));
        let Some(op) = op else {
            return match overall {
                _ if overall.promises.willreturn => Err(refused("willreturn")),
                _ if overall.promises.mustprogress => Err(refused("mustprogress")),
                _ if overall.forbids_trap => Err(refused("memory")),
                _ => Ok(Definition::Trap),
            };
        };
        if overall.promises.noreturn {
            return Err(refused("noreturn"));
        }
        let mut site = CallSite { result: self.attributes(call.call_attributes(0), call.ty())?, ..CallSite::default() };
        if op == Op::ExpectWithProbability {
            site.probability = Some(arguments[2].text());
            arguments = &arguments[..2];
        }
        for (at, argument) in arguments.iter().enumerate() {
            site.arguments.push(self.attributes(call.call_attributes(at as u32 + 1), argument.ty())?);
        }
        if let Some(abi) = site.arguments.iter().chain([&site.result]).find_map(|each| each.abi.first()) {
            return Err(refused(abi));
        }
        for bounds in call.metadata("range").map_or(Vec::new(), ffi::Value::node_operands).chunks_exact(2) {
            site.ranges.push(ir::Range { start: types::integer(bounds[0])?, end: types::integer(bounds[1])? });
        }
        let operands: Vec<ValueId> = self.operands(arguments)?;
        Ok(Definition::Compute(Compute { op, flags: ir::Flags::NONE, operands, site: Some(site.into()) }))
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

/// `llvm.scmp` for `llvm.scmp.i2.i8`.
fn without_type_suffixes(mut name: &str) -> &str {
    while let Some((stem, _)) = name.rsplit_once(".i").filter(|(_, width)| width.parse::<u32>().is_ok()) {
        name = stem;
    }
    name
}
