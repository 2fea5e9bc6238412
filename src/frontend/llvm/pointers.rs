//! The instructions and the constants that make pointers or go through them, from LLVM's form to `ir`.

use super::ffi::{self, Opcode, TypeKind, ValueKind};
use super::lower::Lowering;
use super::types::{self, Layout};
use super::{MAX_GLOBALS, Unsupported, constructs, globals};
use crate::ir::{
    Access, AccessKind, Call, CallForm, CallSite, Compute, Definition, Flags, MemoryInstruction,
    MemoryOp,
};
use crate::ir::{FnAttributes, OffsetFlags, Op, Stride, ValueId};

/// What each index of a `getelementptr` adds.
pub fn strides(layout: &Layout<'_>, gep: ffi::Value<'_>) -> Result<Vec<Stride>, Unsupported> {
    let (mut ty, mut strides) = (gep.indexed_type(), Vec::new());
    for (at, index) in gep.operands()[1..].iter().enumerate() {
        if at > 0 && ty.kind() == TypeKind::LLVMStructTypeKind {
            let field = layout.constant(*index)?[0]
                .int()
                .and_then(|own| own.try_into().ok())
                .unwrap_or(0);
            strides.push(Stride::Field(
                layout
                    .module
                    .field_offset(ty, field)
                    .ok_or_else(|| Unsupported::Unsized(ty.text()))?,
            ));
            ty = ty.parts()[field];
            continue;
        }
        let is_lane = at > 0 && ty.vector().is_some();
        ty = if at == 0 { ty } else { ty.parts()[0] };
        strides.push(Stride::Element(layout.stride(ty)?));
        if is_lane
            && layout.lower(ty).is_ok_and(|own| {
                own.space().is_none()
                    && Ok(u64::from(own.width())) != layout.stride(ty).map(|size| 8 * size)
            })
        {
            return Err(Unsupported::Other(
                "a `getelementptr` into a vector whose lanes are not laid out as in an array",
            ));
        }
    }
    Ok(strides)
}

/// Where each scalar and vector in a type starts.
fn collect_offsets(
    layout: &Layout<'_>,
    ty: ffi::Type<'_>,
    start: u64,
    offsets: &mut Vec<u64>,
) -> Result<(), Unsupported> {
    if !matches!(
        ty.kind(),
        TypeKind::LLVMStructTypeKind | TypeKind::LLVMArrayTypeKind
    ) {
        offsets.push(start);
        return Ok(());
    }
    layout
        .members(ty)?
        .into_iter()
        .try_for_each(|(member, offset)| collect_offsets(layout, member, start + offset, offsets))
}

impl<'m> Lowering<'m, '_> {
    fn access(
        &mut self,
        instruction: ffi::Value<'m>,
        ty: ffi::Type<'m>,
    ) -> Result<Access, Unsupported> {
        let (layout, mut offsets) = (&self.reader.layout, Vec::new());
        if !layout.lower(ty)?.element().is_scalar() {
            collect_offsets(layout, ty, 0, &mut offsets)?;
            offsets.push(layout.stride(ty)?);
        }
        Ok(Access {
            align: alignment(instruction),
            offsets: offsets.into(),
            aliasing: self.aliasing(instruction),
        })
    }

    fn load(&mut self, load: ffi::Value<'m>) -> Result<(MemoryOp, Box<CallSite>), Unsupported> {
        let mut site = CallSite::bare(1);
        let number = |kind: &str| {
            load.metadata(kind)
                .and_then(|node| node.node_operands().pop())
                .map_or(0, ffi::Value::low_word)
        };
        let (result, pointer) = (load.metadata("noundef").is_some(), &mut site.result.pointer);
        (pointer.nonnull, pointer.align) = (load.metadata("nonnull").is_some(), number("align"));
        (pointer.dereferenceable, pointer.dereferenceable_or_null) =
            (number("dereferenceable"), number("dereferenceable_or_null"));
        (site.result.noundef, site.ranges) = (result, super::calls::ranges(load)?);
        Ok((MemoryOp::Load(self.access(load, load.ty())?), site))
    }

    /// For an instruction or a constant expression. `None` if its opcode has nothing to do with pointers.
    pub fn on_pointers(
        &mut self,
        value: ffi::Value<'m>,
        opcode: Opcode,
    ) -> Result<Option<Definition>, Unsupported> {
        let mut site = None;
        let op = match opcode {
            Opcode::LLVMFence | Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => {
                return self.event(value, AccessKind::Synchronising);
            }
            Opcode::LLVMLoad | Opcode::LLVMStore if value.is_atomic() => {
                return self.event(value, AccessKind::Synchronising);
            }
            Opcode::LLVMLoad if value.is_volatile() => {
                return self.event(value, AccessKind::VolatileLoad);
            }
            Opcode::LLVMStore if value.is_volatile() => {
                return self.event(value, AccessKind::VolatileStore);
            }
            Opcode::LLVMLoad => self.load(value).map(|(op, own)| (site = Some(own), op).1)?,
            Opcode::LLVMStore => MemoryOp::Store(self.access(value, value.operands()[0].ty())?),
            Opcode::LLVMAlloca => {
                let ty = value.allocated_type();
                MemoryOp::Alloca {
                    element: self.mention(ty).into(),
                    size: self.reader.layout.stride(ty)?,
                    align: alignment(value),
                }
            }
            Opcode::LLVMGetElementPtr => MemoryOp::Offset {
                element: self.mention(value.indexed_type()).into(),
                flags: OffsetFlags::from_bits_truncate(value.offset_flags() as u8),
                strides: strides(&self.reader.layout, value)?,
            },
            Opcode::LLVMPtrToInt => MemoryOp::ToInteger,
            Opcode::LLVMPtrToAddr => MemoryOp::ToAddress,
            Opcode::LLVMIntToPtr => MemoryOp::FromInteger,
            _ => return Ok(None),
        };
        Ok(Some(Definition::Memory(MemoryInstruction {
            op,
            operands: self.operands(&value.operands())?,
            site,
        })))
    }

    /// The text of a type that `ir` holds only as text.
    pub fn mention(&mut self, ty: ffi::Type<'m>) -> String {
        types::define_structs(ty, &mut self.function.context);
        types::written(ty)
    }

    /// Its own line says what it is, so that any change to its ordering or its scope makes it another. Its
    /// alignment is a promise about the pointer, which a pass may raise.
    fn event(
        &mut self,
        instruction: ffi::Value<'m>,
        kind: AccessKind,
    ) -> Result<Option<Definition>, Unsupported> {
        let operands = self.operands(&instruction.operands())?;
        if kind == AccessKind::VolatileStore
            && !self.function.values[operands[0]].ty.element().is_scalar()
        {
            return Err(Unsupported::Other("a volatile store of an aggregate"));
        }
        let (mut rest, mut words) = (self.bare_line(instruction), Vec::new());
        let mut site = CallSite::bare(operands.len());
        for id in &operands {
            let (ty, text) = (
                format!("{} ", self.function.values[*id].ty),
                self.function.operand_text(*id),
            );
            let (before, after) = rest
                .split_once(&format!("{ty}{text}"))
                .ok_or_else(|| Unsupported::Unread(rest.into()))?;
            (rest, _) = (after, words.push(format!("{before}{ty}")));
        }
        let address = usize::from(instruction.opcode() == Opcode::LLVMStore);
        if let Some(own) = site.arguments.get_mut(address) {
            (own.noundef, own.pointer.align) = (true, alignment(instruction));
            let suffix = format!(", align {}", own.pointer.align);
            rest = rest
                .strip_suffix(&suffix)
                .ok_or_else(|| Unsupported::Unread(rest.into()))?;
        }
        words.push(rest.into());
        site.aliasing = self.aliasing(instruction);
        let (form, fn_attributes, flags) = (
            CallForm::Access { words, kind },
            FnAttributes::empty(),
            Flags::NONE,
        );
        Ok(Some(Definition::Call(Call {
            form,
            operands,
            site,
            fn_attributes,
            flags,
            callee: None,
        })))
    }

    /// The place of a global among the function's, which then has those that it mentions too.
    fn global(&mut self, global: ffi::Value<'m>) -> Result<usize, Unsupported> {
        let mut waiting = vec![global];
        while let Some(next) = waiting.pop() {
            if let std::collections::hash_map::Entry::Vacant(place) = self.globals.entry(next) {
                let entry = self.reader.global(next)?;
                place.insert(self.function.globals.len());
                self.function.globals.push(entry.global.clone());
                self.function.context.extend(entry.context.iter().cloned());
                waiting.extend(&entry.mentions);
            }
        }
        (self.globals.len() <= MAX_GLOBALS)
            .then(|| self.globals[&global])
            .ok_or(Unsupported::TooManyGlobals)
    }

    /// A constant that is no list of numbers. It joins the preamble, under its own text as a name.
    pub fn expression(&mut self, constant: ffi::Value<'m>) -> Result<ValueId, Unsupported> {
        let (ty, text) = (
            self.reader.layout.lower(constant.ty())?,
            globals::typed_text(constant),
        );
        let unsupported = || Unsupported::Constant(text.clone());
        let definition = match constant.kind() {
            ValueKind::LLVMConstantStructValueKind
            | ValueKind::LLVMConstantArrayValueKind
            | ValueKind::LLVMConstantVectorValueKind => Definition::Memory(MemoryInstruction::new(
                MemoryOp::Members,
                self.operands(&constant.members())?,
            )),
            ValueKind::LLVMFunctionValueKind | ValueKind::LLVMGlobalVariableValueKind => {
                Definition::Memory(MemoryInstruction::new(
                    MemoryOp::Global(self.global(constant)?),
                    Vec::new(),
                ))
            }
            ValueKind::LLVMConstantExprValueKind
                if !text.contains(" inrange(") && !ty.is_scalable() =>
            {
                let opcode = constant.constant_opcode();
                let words = text
                    .strip_prefix(&format!("{ty} "))
                    .and_then(|own| own.split(" (").next())
                    .unwrap_or_default();
                match (
                    self.on_pointers(constant, opcode)?,
                    Op::named(&constructs::api_name(opcode)),
                ) {
                    (Some(definition), _) => definition,
                    (_, Some(op))
                        if op != Op::BitCast
                            || ty.is_scalar() && constant.operands()[0].ty().vector().is_none() =>
                    {
                        let flags: Flags = op
                            .flags()
                            .iter()
                            .copied()
                            .filter(|flag| words.split(' ').any(|own| own == flag.name()))
                            .collect();
                        Definition::Compute(Compute::new(
                            op,
                            flags,
                            self.operands(&constant.operands())?,
                        ))
                    }
                    _ => return Err(unsupported()),
                }
            }
            ValueKind::LLVMGlobalAliasValueKind | ValueKind::LLVMGlobalIFuncValueKind => {
                return Err(Unsupported::Other("an alias or an ifunc"));
            }
            _ => return Err(unsupported()),
        };
        let name: String = text
            .strip_prefix(&format!("{ty} "))
            .ok_or_else(unsupported)?
            .into();
        let id = self.function.add_value(name, ty, definition);
        self.function.preamble.push(id);
        Ok(id)
    }
}

/// The C API gives the greatest alignment as 0.
fn alignment(instruction: ffi::Value<'_>) -> u64 {
    if instruction.align() == 0 {
        1 << 32
    } else {
        instruction.align()
    }
}
