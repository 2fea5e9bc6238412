//! Lowers constant operands: numbers, globals and constant expressions.

use super::Lowering;
use crate::frontend::llvm::ffi::{self, Opcode, ValueKind};
use crate::frontend::llvm::{MAX_GLOBALS, Unsupported, constructs, text};
use crate::ir::{
    Compute, Definition, Flags, MemoryInstruction, MemoryOp, Op, Type, ValueId, VectorOp,
};
use std::collections::hash_map::Entry;

impl<'m> Lowering<'m, '_> {
    /// Adds a constant to the function. One that is not made of plain numbers, such as `@g` or a
    /// constant expression, is computed in the function's preamble and has its text as its name.
    pub fn constant(&mut self, constant: ffi::Value<'m>) -> Result<ValueId, Unsupported> {
        let ty = self.reader.layout.lower(constant.ty())?;
        if let Ok(lanes) = self.reader.layout.constant(constant) {
            let definition = Definition::Constant(lanes);
            return Ok(self.function.add_value(String::new(), ty, definition));
        }
        let text = text::typed_constant(constant);
        let name = text.strip_prefix(&format!("{ty} "));
        let unsupported = || Unsupported::Constant(text.clone());
        let definition = match constant.kind() {
            ValueKind::LLVMConstantStructValueKind
            | ValueKind::LLVMConstantArrayValueKind
            | ValueKind::LLVMConstantVectorValueKind => {
                let members = self.operands(&constant.members())?;
                Definition::Memory(MemoryInstruction::new(MemoryOp::Members, members))
            }
            ValueKind::LLVMFunctionValueKind | ValueKind::LLVMGlobalVariableValueKind => {
                let op = MemoryOp::Global(self.global_index(constant)?);
                Definition::Memory(MemoryInstruction::new(op, Vec::new()))
            }
            ValueKind::LLVMConstantExprValueKind if !ty.is_scalable() => {
                let definition = self.expression(constant, &ty, name.unwrap_or_default())?;
                definition.ok_or_else(unsupported)?
            }
            ValueKind::LLVMGlobalAliasValueKind | ValueKind::LLVMGlobalIFuncValueKind => {
                return Err(Unsupported::Other(
                    "an ifunc, or an alias that the linker may replace",
                ));
            }
            _ => return Err(unsupported()),
        };
        let name = name.ok_or_else(unsupported)?.to_string();
        let id = self.function.add_value(name, ty, definition);
        self.function.preamble.push(id);
        Ok(id)
    }

    /// Lowers a constant expression, or returns `None` if its operation is unsupported. `text` is
    /// the expression without its type, such as `add nuw (...)`.
    fn expression(
        &mut self,
        expression: ffi::Value<'m>,
        ty: &Type,
        text: &str,
    ) -> Result<Option<Definition>, Unsupported> {
        let opcode = expression.constant_opcode();
        if let Some(mut definition) = self.memory_operation(expression, opcode)? {
            let before_operands = text.split(" (").next().unwrap_or_default();
            if let Definition::Memory(MemoryInstruction {
                op: MemoryOp::Gep { in_range, .. },
                ..
            }) = &mut definition
                && let Some((_, bounds)) = before_operands.split_once(" inrange(")
            {
                *in_range =
                    Some(parse_bounds(bounds).ok_or_else(|| Unsupported::Constant(text.into()))?);
            }
            return Ok(Some(definition));
        }
        if opcode == Opcode::LLVMExtractElement {
            return self.vector(expression, VectorOp::ExtractElement).map(Some);
        }
        let Some(op) = Op::named(&constructs::api_name(opcode)) else {
            return Ok(None);
        };
        let operands = expression.operands();
        if op == Op::BitCast && (!ty.is_scalar() || operands[0].ty().vector().is_some()) {
            return self.vector(expression, VectorOp::Reshape).map(Some);
        }
        // The getters for flags accept only instructions, so the flags are read from the text.
        let words = text.split(" (").next().unwrap_or_default();
        let flags: Flags = op
            .flags()
            .iter()
            .copied()
            .filter(|flag| words.split(' ').any(|word| word == flag.name()))
            .collect();
        let compute = Compute::new(op, flags, self.operands(&operands)?);
        Ok(Some(Definition::Compute(compute)))
    }

    /// The index of a global among the function's globals. A new one is added, together with all
    /// the globals that its initialiser points to, directly or not.
    pub fn global_index(&mut self, global: ffi::Value<'m>) -> Result<usize, Unsupported> {
        let mut worklist = vec![global];
        while let Some(next) = worklist.pop() {
            if let Entry::Vacant(index) = self.global_indices.entry(next) {
                let lowered = self.reader.global(next)?;
                index.insert(self.function.globals.len());
                self.function.globals.push(lowered.global.clone());
                self.function
                    .context
                    .extend(lowered.struct_definitions.iter().cloned());
                worklist.extend(&lowered.mentions);
            }
        }
        if self.global_indices.len() > MAX_GLOBALS {
            return Err(Unsupported::TooManyGlobals);
        }
        Ok(self.global_indices[&global])
    }
}

/// Reads `-16, 24)`, the rest of an `inrange`.
fn parse_bounds(text: &str) -> Option<std::ops::Range<i64>> {
    let (start, end) = text.strip_suffix(')')?.split_once(", ")?;
    Some(start.parse().ok()?..end.parse().ok()?)
}
