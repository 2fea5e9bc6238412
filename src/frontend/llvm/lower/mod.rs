//! Lowers one function from LLVM's in-memory form to `ir`.
//!
//! This file has the state, [`Lowering`], and goes through the header and the blocks. Each
//! submodule adds the methods for one kind of value.

mod aliasing;
mod calls;
mod constants;
mod instructions;
mod intrinsics;
mod memory;

pub use intrinsics::without_type_suffixes;

use super::attributes::{self, FunctionLevel, ValueAttributes};
use super::ffi::{self, FUNCTION_INDEX, Opcode};
use super::globals::Reader;
use super::{MAX_INSTRUCTIONS, Unsupported, listing, text, types};
use crate::ir::{
    self, Block, BlockId, Definition, Flag, Flags, Function, Op, Parameter, Platform, Range, Type,
    ValueId,
};
use rustc_hash::FxHashMap;

/// Lowers a function, and checks that the result prints back as LLVM prints the original. `index`
/// is the function's position among the module's definitions.
pub fn function<'m>(
    original: ffi::Value<'m>,
    reader: &Reader<'m>,
    index: usize,
    platform: Platform,
) -> Result<Function, Unsupported> {
    let blocks: Vec<_> = original.blocks().into_iter().map(LlvmBlock::of).collect();
    let length = blocks.iter().map(|block| block.instructions.len()).sum();
    if length > MAX_INSTRUCTIONS {
        return Err(Unsupported::TooLong(length));
    }
    let mut lowering = Lowering {
        reader,
        index,
        line: 0,
        value_ids: FxHashMap::default(),
        block_ids: FxHashMap::default(),
        global_indices: FxHashMap::default(),
        metadata: Default::default(),
        function: Function {
            platform,
            ..Function::default()
        },
    };
    lowering.declare_values(original, &blocks)?;
    let level = lowering.header(original)?;
    for block in &blocks {
        lowering.block(block)?;
    }
    if let Some(personality) = original.personality() {
        lowering.function.personality = Some(lowering.operand(personality)?);
    }
    let mut function = lowering.function;
    let layout = &reader.layout.text;
    if function.has_memory_or_calls() && !layout.is_empty() {
        function
            .context
            .insert(format!("target datalayout = \"{layout}\"\n"));
    }
    if function.has_floats() {
        function.unmodelled_attributes = level.unmodelled_attributes.clone();
    }
    check_attributes_against_body(&function, level)?;
    reader.listing.check(index, &function)?;
    Ok(function)
}

/// Refuses the combinations of an attribute and a body that rungs does not model.
fn check_attributes_against_body(
    function: &Function,
    level: FunctionLevel,
) -> Result<(), Unsupported> {
    let is_trap = |value: &ir::Value| value.definition == Definition::Trap;
    if level.forbids_trap() && function.values.iter().any(is_trap) {
        return Err(Unsupported::Other(
            "`llvm.trap` under a `memory` attribute that forbids its effect",
        ));
    }
    if function.has_untagged_pointer() {
        return Err(Unsupported::Other(
            "an attribute about a pointer in an aggregate argument, or past the 63rd argument",
        ));
    }
    if let Some(attribute) = level.unsupported_with_floats
        && function.operations().any(Op::is_arithmetic)
    {
        return Err(Unsupported::Attribute(attribute));
    }
    if function.platform.may_flush() && function.operations().any(|op| op == Op::FMulAdd) {
        return Err(Unsupported::Other(
            "`llvm.fmuladd` under a denormal mode that flushes",
        ));
    }
    Ok(())
}

/// A basic block of the original function.
struct LlvmBlock<'m> {
    value: ffi::Value<'m>,
    instructions: Vec<ffi::Value<'m>>,
}

impl<'m> LlvmBlock<'m> {
    fn of(value: ffi::Value<'m>) -> LlvmBlock<'m> {
        let instructions = value.instructions();
        LlvmBlock {
            value,
            instructions,
        }
    }

    fn terminator(&self) -> ffi::Value<'m> {
        self.instructions[self.instructions.len() - 1]
    }

    /// The instructions that become values. An `invoke` is the last of them, and the terminator.
    fn body(&self) -> &[ffi::Value<'m>] {
        match self.terminator().opcode() {
            Opcode::LLVMInvoke => &self.instructions,
            _ => &self.instructions[..self.instructions.len() - 1],
        }
    }
}

/// The state of lowering one function.
struct Lowering<'m, 'r> {
    reader: &'r Reader<'m>,
    /// The function's position among the module's definitions.
    index: usize,
    /// The line of the function's listing that is being lowered. The header is line 0.
    line: usize,
    value_ids: FxHashMap<ffi::Value<'m>, ValueId>,
    block_ids: FxHashMap<ffi::Value<'m>, BlockId>,
    /// Positions in [`Function::globals`].
    global_indices: FxHashMap<ffi::Value<'m>, usize>,
    metadata: aliasing::SeenNodes<'m>,
    /// The result so far.
    function: Function,
}

impl<'m, 'r> Lowering<'m, 'r> {
    /// Gives every argument, block and instruction its id and name in advance, since a use may come
    /// before its definition. Each instruction has a placeholder until [`Self::block`] lowers it.
    fn declare_values(
        &mut self,
        original: ffi::Value<'m>,
        blocks: &[LlvmBlock<'m>],
    ) -> Result<(), Unsupported> {
        // Unnamed values and blocks are numbered in one sequence, as LLVM prints them.
        let mut numbers = 0usize..;
        let mut name_of = |value: ffi::Value<'_>| match value.name() {
            [] => numbers.next().unwrap_or_default().to_string(),
            name => ir::quoted(name),
        };
        for parameter in original.parameters() {
            let ty = self.reader.layout.lower(parameter.ty())?;
            let id = self
                .function
                .add_value(name_of(parameter), ty, Definition::Argument);
            self.value_ids.insert(parameter, id);
        }
        for block in blocks {
            let id = self.function.labels.push(name_of(block.value));
            self.block_ids.insert(block.value, id);
            for &instruction in block.body() {
                let ty = self.reader.layout.lower(instruction.ty())?;
                let name = match ty {
                    Type::Void => String::new(),
                    _ => name_of(instruction),
                };
                let id = self.function.add_value(name, ty, Definition::Argument);
                self.value_ids.insert(instruction, id);
            }
        }
        Ok(())
    }

    /// Lowers the `define` line, and returns its function attributes.
    fn header(&mut self, original: ffi::Value<'m>) -> Result<FunctionLevel, Unsupported> {
        if original.name().is_empty() {
            return Err(Unsupported::Other("a number in place of a name"));
        }
        let name = str::from_utf8(original.name())
            .map_err(|_| Unsupported::Other("a name that is not UTF-8"))?;
        let result = self.reader.layout.lower(original.result_type())?;
        let mut attributes = self.value_attributes(attributes::of_header(original))?;
        let level = FunctionLevel::read(original.attributes(FUNCTION_INDEX))?;

        let function = &mut self.function;
        function.name = name.into();
        function.is_variadic = original.is_variadic();
        function.is_local = original.is_local();
        function.convention = original.convention();
        function.result = result;
        function.result_attributes = attributes.remove(0);
        function.allocator = level.allocator_with(&attributes);
        for (parameter, attributes) in original.parameters().into_iter().zip(attributes) {
            let value = self.value_ids[&parameter];
            function.parameters.push(Parameter { value, attributes });
        }
        function.fn_attributes = level.fn_attributes;
        function.inert = level.inert.clone();
        function.platform.vscale_range = level.vscale_range;
        function.platform.is_null_valid = level.is_null_valid;
        function.platform.denormals = level.denormals.unwrap_or_default();
        function.platform.single_denormals = level.single_denormals;
        Ok(level)
    }

    fn block(&mut self, block: &LlvmBlock<'m>) -> Result<(), Unsupported> {
        let mut body = Vec::with_capacity(block.body().len());
        for &instruction in block.body() {
            let id = self.value_ids[&instruction];
            self.line += 1;
            self.function.values[id].definition = self.instruction(instruction)?;
            if let Some(line) = instruction.source_line() {
                self.function.lines.insert(id, line);
                self.function
                    .columns
                    .insert(id, instruction.source_column());
            }
            body.push(id);
        }
        let last = block.terminator();
        if last.opcode() != Opcode::LLVMInvoke {
            self.line += 1;
        }
        if let Some(line) = last.source_line() {
            self.function
                .terminator_lines
                .insert(self.function.blocks.next_idx(), line);
        }

        let mut must_progress = false;
        let mut parallel_groups = Vec::new();
        let properties = last
            .metadata("llvm.loop")
            .into_iter()
            .flat_map(ffi::Value::node_operands);
        for property in properties.map(ffi::Value::node_operands) {
            let [name, operands @ ..] = &property[..] else {
                continue;
            };
            match name.node_string() {
                b"llvm.loop.mustprogress" => must_progress = true,
                b"llvm.loop.parallel_accesses" => {
                    for group in operands {
                        parallel_groups.extend(self.access_groups(*group));
                    }
                }
                _ => {}
            }
        }
        let terminator = self.terminator(last)?;
        self.function.blocks.push(Block {
            body,
            terminator,
            must_progress,
            parallel_groups,
        });
        Ok(())
    }

    /// The id of an operand. A constant is lowered at its first use.
    fn operand(&mut self, value: ffi::Value<'m>) -> Result<ValueId, Unsupported> {
        if let Some(id) = self.value_ids.get(&value) {
            return Ok(*id);
        }
        let id = self.constant(value)?;
        self.value_ids.insert(value, id);
        Ok(id)
    }

    fn operands(&mut self, values: &[ffi::Value<'m>]) -> Result<Vec<ValueId>, Unsupported> {
        values.iter().map(|value| self.operand(*value)).collect()
    }

    /// The lowered type of an argument or an instruction.
    fn type_of(&self, value: ffi::Value<'m>) -> &Type {
        &self.function.values[self.value_ids[&value]].ty
    }

    /// Reads the attributes of the result and the parameters or arguments on the current line.
    fn value_attributes(
        &mut self,
        values: Vec<ValueAttributes<'m>>,
    ) -> Result<Vec<ir::Attributes>, Unsupported> {
        for (attributes, _) in &values {
            for pointee in attributes.iter().filter_map(|attribute| attribute.ty()) {
                text::define_structs(pointee, &mut self.function.context);
            }
        }
        attributes::read_values(values, &self.reader.layout, || self.current_line())
    }

    /// The text of a type that `ir` keeps only as text. Records the structs that it names, so that
    /// the function can be printed with their definitions.
    fn type_text(&mut self, ty: ffi::Type<'m>) -> String {
        text::define_structs(ty, &mut self.function.context);
        text::type_name(ty)
    }

    fn current_line(&self) -> &'r str {
        self.reader.listing.line(self.index, self.line)
    }

    /// The current line, which is that of `instruction`, without its `%name = ` and its metadata.
    fn bare_line(&self, instruction: ffi::Value<'m>) -> &'r str {
        let (line, _) = listing::split_metadata(self.current_line());
        let name = &self.function.names[self.value_ids[&instruction]];
        line.strip_prefix(&format!("%{name} = ")).unwrap_or(line)
    }
}

/// Reads the flags of an instruction. `possible` must hold only flags that its opcode can have.
fn read_flags(instruction: ffi::Value<'_>, possible: impl Iterator<Item = Flag>) -> Flags {
    let is_set = |flag: &Flag| match flag {
        Flag::Nuw => instruction.has_nuw(),
        Flag::Nsw => instruction.has_nsw(),
        Flag::Exact => instruction.has_exact(),
        Flag::Disjoint => instruction.has_disjoint(),
        Flag::Nneg => instruction.has_nneg(),
        Flag::SameSign => instruction.has_samesign(),
        // The C API numbers the fast-math flags in the order of `Flag`, which is the printed order.
        fast => instruction.fast_math_bits() >> (*fast as u32 - Flag::Reassoc as u32) & 1 == 1,
    };
    possible.filter(is_set).collect()
}

/// Reads the `!range` metadata of a load or a call.
fn read_ranges(instruction: ffi::Value<'_>) -> Result<Vec<Range>, Unsupported> {
    let node = instruction.metadata("range");
    let bounds = node.map_or(Vec::new(), ffi::Value::node_operands);
    let range = |bounds: &[ffi::Value<'_>]| {
        Ok(Range {
            start: types::integer(bounds[0])?,
            end: types::integer(bounds[1])?,
        })
    };
    bounds.chunks_exact(2).map(range).collect()
}
