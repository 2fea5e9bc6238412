//! Lowers the instructions that access memory, or that make or convert pointers.

use super::{Lowering, read_ranges};
use crate::frontend::llvm::Unsupported;
use crate::frontend::llvm::ffi::{self, Opcode, TypeKind};
use crate::frontend::llvm::types::Layout;
use crate::ir::{
    Access, AccessKind, AccessOpcode, AccessQualifiers, Builtin, Call, CallForm, CallSite,
    Definition, Flags, FnAttributes, MemoryInstruction, MemoryOp, OffsetFlags, Ordering,
};

impl<'m> Lowering<'m, '_> {
    /// Lowers an instruction or a constant expression. Returns `None` if its opcode is not one of
    /// those that this file handles.
    pub fn memory_operation(
        &mut self,
        value: ffi::Value<'m>,
        opcode: Opcode,
    ) -> Result<Option<Definition>, Unsupported> {
        if let Some(kind) = observable_kind(value, opcode) {
            return self.observable_access(value, kind).map(Some);
        }
        let mut site = None;
        let op = match opcode {
            Opcode::LLVMLoad => {
                site = Some(load_site(value)?);
                MemoryOp::Load(self.access(value, value.ty())?)
            }
            Opcode::LLVMStore => MemoryOp::Store(self.access(value, value.operands()[0].ty())?),
            Opcode::LLVMAlloca => MemoryOp::Alloca {
                element: self.type_text(value.allocated_type()).into(),
                size: self.reader.layout.stride(value.allocated_type())?,
                align: alignment(value),
            },
            Opcode::LLVMGetElementPtr => MemoryOp::Gep {
                element: self.type_text(value.indexed_type()).into(),
                flags: OffsetFlags::from_bits_truncate(value.offset_flags() as u8),
                strides: self.reader.layout.gep_strides(value)?,
                in_range: None,
            },
            Opcode::LLVMPtrToInt => MemoryOp::ToInteger,
            Opcode::LLVMPtrToAddr => MemoryOp::ToAddress,
            Opcode::LLVMIntToPtr => MemoryOp::FromInteger,
            Opcode::LLVMVAArg => return self.target_instruction(value, Builtin::VaArg).map(Some),
            Opcode::LLVMAddrSpaceCast => {
                return self
                    .target_instruction(value, Builtin::AddrSpaceCast)
                    .map(Some);
            }
            _ => return Ok(None),
        };
        let operands = self.operands(&value.operands())?;
        Ok(Some(Definition::Memory(MemoryInstruction {
            op,
            operands,
            site,
        })))
    }

    fn target_instruction(
        &mut self,
        value: ffi::Value<'m>,
        opcode: Builtin,
    ) -> Result<Definition, Unsupported> {
        let mut call = Call::bare(CallForm::Builtin(opcode), self.operands(&value.operands())?);
        call.site.arguments[0].noundef = opcode == Builtin::VaArg;
        Ok(Definition::Call(call))
    }

    /// Describes a plain load or store of a value of the type `ty`.
    fn access(
        &mut self,
        instruction: ffi::Value<'m>,
        ty: ffi::Type<'m>,
    ) -> Result<Access, Unsupported> {
        let layout = &self.reader.layout;
        // An aggregate gets the offset of each member, followed by its whole size.
        let mut offsets = Vec::new();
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

    /// Lowers a volatile or atomic instruction as a call, since it is an observable event.
    ///
    /// The text around its operands identifies the callee, so any change to its ordering or its
    /// `syncscope` makes it another event. Its alignment, which a pass may raise, is left out of
    /// that text and becomes an `align` attribute of the pointer.
    fn observable_access(
        &mut self,
        instruction: ffi::Value<'m>,
        kind: AccessKind,
    ) -> Result<Definition, Unsupported> {
        let operands = self.operands(&instruction.operands())?;
        if kind == AccessKind::VolatileStore
            && !self.function.values[operands[0]].ty.element().is_scalar()
        {
            return Err(Unsupported::Other("a volatile store of an aggregate"));
        }
        let mut rest = self.bare_line(instruction);
        let mut words = Vec::new();
        for &id in &operands {
            let ty = &self.function.values[id].ty;
            let (before, after) = rest
                .split_once(&format!("{ty} {}", self.function.operand_text(id)))
                .ok_or_else(|| Unsupported::Unread(rest.into()))?;
            words.push(format!("{before}{ty} "));
            rest = after;
        }
        let mut site = CallSite::bare(operands.len());
        let pointer_index = usize::from(instruction.opcode() == Opcode::LLVMStore);
        // A `fence` has no pointer.
        if let Some(attributes) = site.arguments.get_mut(pointer_index) {
            let align = alignment(instruction);
            attributes.noundef = true;
            attributes.pointer.align = align;
            rest = rest
                .strip_suffix(&format!(", align {align}"))
                .ok_or_else(|| Unsupported::Unread(rest.into()))?;
        }
        words.push(rest.into());
        site.aliasing = self.aliasing(instruction);
        Ok(Definition::Call(Call {
            form: CallForm::Access {
                opcode: access_opcode(instruction.opcode()),
                qualifiers: access_qualifiers(&words, kind),
                words,
                kind,
            },
            operands,
            site,
            fn_attributes: FnAttributes::empty(),
            flags: Flags::NONE,
            callee: None,
        }))
    }
}

/// Returns `None` unless an instruction is volatile or atomic, or a `fence`.
fn observable_kind(value: ffi::Value<'_>, opcode: Opcode) -> Option<AccessKind> {
    match opcode {
        Opcode::LLVMFence | Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => {
            Some(AccessKind::Synchronising)
        }
        Opcode::LLVMLoad | Opcode::LLVMStore if value.is_atomic() => {
            Some(AccessKind::Synchronising)
        }
        Opcode::LLVMLoad if value.is_volatile() => Some(AccessKind::VolatileLoad),
        Opcode::LLVMStore if value.is_volatile() => Some(AccessKind::VolatileStore),
        _ => None,
    }
}

/// `opcode` is one for which [`observable_kind`] gives a kind.
fn access_opcode(opcode: Opcode) -> AccessOpcode {
    match opcode {
        Opcode::LLVMLoad => AccessOpcode::Load,
        Opcode::LLVMStore => AccessOpcode::Store,
        Opcode::LLVMAtomicRMW => AccessOpcode::AtomicRmw,
        Opcode::LLVMAtomicCmpXchg => AccessOpcode::CmpXchg,
        Opcode::LLVMFence => AccessOpcode::Fence,
        _ => unreachable!("no other instruction is an observable access"),
    }
}

/// Reads the keywords in LLVM's text around the operands of an access.
fn access_qualifiers(words: &[String], kind: AccessKind) -> AccessQualifiers {
    let keywords = || words.iter().flat_map(|text| text.split([' ', ',']));
    let has_word = |wanted: &str| keywords().any(|word| word == wanted);
    let named = |word: &str| Ordering::NAMED.into_iter().find(|(_, name)| *name == word);
    let mut orderings = keywords().filter_map(named).map(|(ordering, _)| ordering);
    AccessQualifiers {
        is_volatile: kind != AccessKind::Synchronising || has_word("volatile"),
        ordering: orderings.next().unwrap_or_default(),
        failure_ordering: orderings.next().unwrap_or_default(),
        is_weak: has_word("weak"),
        update: AccessQualifiers::UPDATES
            .into_iter()
            .find(|name| has_word(name)),
        has_scope: words.iter().any(|text| text.contains("syncscope")),
    }
}

/// Reads `!nonnull`, `!range` and the like on a load. `ir` keeps them as it keeps the attributes of
/// a call's result.
fn load_site(load: ffi::Value<'_>) -> Result<Box<CallSite>, Unsupported> {
    let number = |kind: &str| {
        let operand = load
            .metadata(kind)
            .and_then(|node| node.node_operands().pop());
        operand.map_or(0, ffi::Value::low_word)
    };
    let mut site = CallSite::bare(1);
    site.ranges = read_ranges(load)?;
    site.result.noundef = load.metadata("noundef").is_some();
    let pointer = &mut site.result.pointer;
    pointer.nonnull = load.metadata("nonnull").is_some();
    pointer.align = number("align");
    pointer.dereferenceable = number("dereferenceable");
    pointer.dereferenceable_or_null = number("dereferenceable_or_null");
    Ok(site)
}

/// Appends the offset of each scalar and vector in a value of the type `ty` that lies at `start`.
fn collect_offsets(
    layout: &Layout<'_>,
    ty: ffi::Type<'_>,
    start: u64,
    offsets: &mut Vec<u64>,
) -> Result<(), Unsupported> {
    match ty.kind() {
        TypeKind::LLVMStructTypeKind | TypeKind::LLVMArrayTypeKind => {
            for (member, offset) in layout.members(ty)? {
                collect_offsets(layout, member, start + offset, offsets)?;
            }
        }
        _ => offsets.push(start),
    }
    Ok(())
}

/// The C API returns 32 bits, so it gives the greatest alignment, 2^32, as 0.
fn alignment(instruction: ffi::Value<'_>) -> u64 {
    match instruction.align() {
        0 => 1 << 32,
        align => align,
    }
}
