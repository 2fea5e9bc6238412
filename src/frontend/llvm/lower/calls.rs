//! Lowers `call` and `invoke`. A modelled intrinsic becomes an operation, and anything else a
//! [`Call`].

use super::intrinsics::{self, Intrinsic};
use super::{Lowering, read_flags, read_ranges};
use crate::frontend::llvm::attributes::FunctionLevel;
use crate::frontend::llvm::ffi::{self, FUNCTION_INDEX, Opcode, TypeKind, ValueKind};
use crate::frontend::llvm::{Unsupported, listing};
use crate::ir::{
    Aliasing, Bundle, Call, CallForm, CallSite, Compute, Definition, Flags, FnAttributes,
    MemoryInstruction, MemoryOp, Op, Original, OriginalKind, Type, ValueId, VectorInstruction,
};

impl<'m> Lowering<'m, '_> {
    pub fn call(&mut self, call: ffi::Value<'m>) -> Result<Definition, Unsupported> {
        let callee = call.callee();
        if callee.kind() != ValueKind::LLVMFunctionValueKind || !callee.is_intrinsic() {
            return self.opaque_call(call);
        }
        let name = String::from_utf8_lossy(callee.name()).into_owned();
        let arguments = call.arguments();
        let predicate = arguments.iter().find(|argument| is_metadata(argument));
        let is_volatile = |intrinsic: &Intrinsic| {
            matches!(intrinsic, Intrinsic::Memory(op) if intrinsics::is_bulk_write(op))
                && arguments[3].low_word() == 1
        };
        match Intrinsic::recognise(&name, predicate.map(|metadata| metadata.node_string())) {
            Some(intrinsic) if !is_volatile(&intrinsic) => {
                self.intrinsic_call(call, &name, intrinsic)
            }
            _ if intrinsics::is_opaque(&name) => self.opaque_call(call),
            _ => Err(Unsupported::Call(name)),
        }
    }

    /// LLVM resets the attributes of an intrinsic's declaration, so only those of the call matter.
    fn intrinsic_call(
        &mut self,
        call: ffi::Value<'m>,
        name: &str,
        mut intrinsic: Intrinsic,
    ) -> Result<Definition, Unsupported> {
        let unsupported = |what: &str| Unsupported::AtCall(what.into(), name.into());
        if call.opcode() == Opcode::LLVMInvoke {
            return Err(Unsupported::Other("an `invoke` of an intrinsic"));
        }
        if call.call_convention() != 0 || call.callee().convention() != 0 {
            return Err(Unsupported::Other("a calling convention on an intrinsic"));
        }
        let level = FunctionLevel::read(call.call_attributes(FUNCTION_INDEX))?;
        // With its line number, an inert attribute that moves to another call is a difference.
        for attribute in &level.inert {
            self.function
                .inert
                .push(format!("{} {attribute}", self.line));
        }
        if let Intrinsic::Memory(MemoryOp::Marker) = intrinsic {
            return Ok(self.marker(call, &level));
        }
        if let Some(attribute) = intrinsic.unsupported_attribute(&level) {
            return Err(unsupported(attribute));
        }

        let mut arguments = call.arguments();
        let probability = match intrinsic {
            Intrinsic::Scalar(Op::ExpectWithProbability, _) => arguments.pop(),
            _ => None,
        };
        let (mut operands, mut site) = self.operands_and_site(call, &arguments)?;
        site.probability = probability.map(ffi::Value::text);
        site.fn_attributes = level.fn_attributes & FnAttributes::NORETURN;
        if !call.bundles().is_empty() {
            let Intrinsic::Scalar(Op::Assume, _) = intrinsic else {
                return Err(Unsupported::Other("an operand bundle"));
            };
            intrinsic = Intrinsic::Memory(self.assume_bundles(call, &mut operands, &mut site)?);
        }
        if let Intrinsic::Memory(op) = &intrinsic {
            self.check_memory_intrinsic(op, &operands, &level, &site)?;
            if intrinsics::is_bulk_write(op)
                || matches!(op, MemoryOp::MaskedLoad | MemoryOp::MaskedStore)
            {
                site.is_tail = call.is_tail();
                site.fn_attributes |= level.fn_attributes & FnAttributes::MEMORY;
                site.aliasing = self.aliasing(call);
            }
        }
        // `llvm.memcpy.inline` is lowered like `llvm.memcpy`, but must print as it was written.
        if name.contains(".inline.") {
            let original = Original {
                text: listing::without_attribute_groups(self.bare_line(call)),
                kind: OriginalKind::Intrinsic { name: name.into() },
            };
            self.function
                .originals
                .insert(self.value_ids[&call], original);
        }
        for attributes in site.arguments.iter().chain([&site.result]) {
            let (abi, pointee_abi) = attributes.abi_key();
            if let Some(attribute) = abi.first().copied().or(pointee_abi) {
                return Err(unsupported(attribute));
            }
        }

        let flags = read_flags(call, Flags::FAST.iter());
        let site = Some(site.into());
        Ok(match intrinsic {
            Intrinsic::Scalar(op, mode) => Definition::Compute(Compute {
                op,
                mode,
                flags,
                rounding: Default::default(),
                operands,
                site,
            }),
            Intrinsic::Vector(_) if flags != Flags::NONE => {
                return Err(unsupported(flags.text().trim_start()));
            }
            Intrinsic::Vector(op) => Definition::Vector(VectorInstruction { op, operands, site }),
            Intrinsic::Trap => Definition::Trap,
            Intrinsic::Memory(op) => Definition::Memory(MemoryInstruction { op, operands, site }),
        })
    }

    /// Lowers `llvm.donothing` or `llvm.experimental.noalias.scope.decl`.
    fn marker(&mut self, call: ffi::Value<'m>, level: &FunctionLevel) -> Definition {
        let aliasing = Aliasing {
            scopes: self.scopes(call.arguments().first().copied()),
            ..Aliasing::default()
        };
        let site = CallSite {
            aliasing: aliasing.shared(),
            fn_attributes: level.fn_attributes & FnAttributes::NORETURN,
            ..CallSite::default()
        };
        Definition::Memory(MemoryInstruction {
            op: MemoryOp::Marker,
            operands: Vec::new(),
            site: Some(site.into()),
        })
    }

    fn check_memory_intrinsic(
        &self,
        op: &MemoryOp,
        operands: &[ValueId],
        level: &FunctionLevel,
        site: &CallSite,
    ) -> Result<(), Unsupported> {
        // The operand that has the accessed type: the pass-through value, or the stored one.
        let data = match op {
            MemoryOp::MaskedLoad => operands.last(),
            MemoryOp::MaskedStore => operands.first(),
            _ => None,
        };
        if let Some(ty) = data.map(|id| &self.function.values[*id].ty)
            && ty.is_vector()
            && !ty.element().width().is_multiple_of(8)
            && ty.space().is_none()
        {
            return Err(Unsupported::Other(
                "a masked access to lanes that are not whole bytes",
            ));
        }
        if intrinsics::may_break_attribute(op, level.fn_attributes, site) {
            return Err(Unsupported::Other(
                "a call of an intrinsic with an attribute that may not be true of it",
            ));
        }
        Ok(())
    }

    /// Lowers the operand bundles of an `llvm.assume`, and appends their operands to its condition.
    fn assume_bundles(
        &mut self,
        call: ffi::Value<'m>,
        operands: &mut Vec<ValueId>,
        site: &mut CallSite,
    ) -> Result<MemoryOp, Unsupported> {
        // LLVM's operands are the condition, those of the bundles, and the callee.
        let llvm_operands = call.operands();
        operands.extend(self.operands(&llvm_operands[1..llvm_operands.len() - 1])?);
        site.arguments.resize(operands.len(), Default::default());
        let mut types = operands[1..].iter().map(|id| &self.function.values[*id].ty);
        let bundle = |(tag, count): (String, usize)| {
            let types: Vec<&Type> = types.by_ref().take(count).collect();
            match Bundle::NAMED.iter().find(|(_, name)| *name == tag) {
                Some(&(kind, _)) if is_supported_bundle(kind, &types) => Ok((kind, count)),
                _ => Err(Unsupported::Bundle(tag)),
            }
        };
        let bundles = call.bundles().into_iter().map(bundle);
        Ok(MemoryOp::Assume(bundles.collect::<Result<_, _>>()?))
    }

    /// Lowers a call whose callee may do whatever its attributes allow.
    fn opaque_call(&mut self, call: ffi::Value<'m>) -> Result<Definition, Unsupported> {
        if let Some((tag, _)) = call.bundles().pop() {
            return Err(Unsupported::Bundle(tag));
        }
        let level = FunctionLevel::read(call.call_attributes(FUNCTION_INDEX))?;
        let (mut operands, mut site) = self.operands_and_site(call, &call.arguments())?;
        site.is_tail = call.is_tail();
        site.aliasing = self.aliasing(call);
        site.allocator = level.allocator_with(&site.arguments);
        // Other metadata is lost here, and so fails the comparison with LLVM's listing.
        for (position, argument) in call
            .arguments()
            .iter()
            .enumerate()
            .filter(|(_, it)| is_metadata(it))
        {
            site.metadata.push((
                position,
                String::from_utf8_lossy(argument.node_string()).into(),
            ));
        }
        for callee in call
            .metadata("callees")
            .into_iter()
            .flat_map(ffi::Value::node_operands)
        {
            let index = self.global_index(callee)?;
            site.callees.push(self.function.globals[index].name.clone());
        }

        let callee = call.callee();
        let ty = call.called_type();
        // LLVM prints the whole function type for a variadic callee, and else only the result's.
        let written = self.type_text(if ty.is_variadic() { ty } else { call.ty() });
        let form = if callee.kind() == ValueKind::LLVMInlineAsmValueKind {
            let typed = callee.text();
            let (_, text) = typed.split_once(' ').unwrap_or_default();
            CallForm::Assembly {
                written,
                text: text.into(),
            }
        } else {
            if callee.kind() == ValueKind::LLVMFunctionValueKind
                && self.reader.global(callee)?.global.declaration.is_none()
            {
                // Read the declaration again, to report why it is unsupported.
                self.reader.declaration(callee)?;
            }
            operands.push(self.operand(callee)?);
            CallForm::Function {
                written,
                signature: self.reader.layout.structural_text(ty),
                fixed: ty.is_variadic().then(|| ty.parts().len() - 1),
                convention: call.call_convention(),
            }
        };
        let mut fn_attributes = level.fn_attributes;
        if !callee.name().starts_with(b"llvm.") && self.departs_from_library(call, &level) {
            fn_attributes |= FnAttributes::NOBUILTIN;
        }
        Ok(Definition::Call(Call {
            form,
            operands,
            site: site.into(),
            fn_attributes,
            flags: read_flags(call, Flags::FAST.iter()),
            callee: None,
        }))
    }

    /// Whether a call may not behave as rungs models the library function of that name.
    fn departs_from_library(&self, call: ffi::Value<'m>, level: &FunctionLevel) -> bool {
        // The module sets the size of `wchar_t`, and rungs models only 4 bytes.
        if call.callee().name() == b"wcslen"
            && self.reader.layout.module.flag("wchar_size") != Some(4)
        {
            return true;
        }
        // Under `strictfp`, a libm function may run in another floating-point environment.
        let mut inert = level.inert.iter().chain(&self.function.inert);
        self.type_of(call).format().is_some()
            && inert.any(|attribute| attribute.starts_with("strictfp"))
    }

    /// Lowers those of `arguments` that are not metadata, their attributes, and the result's.
    fn operands_and_site(
        &mut self,
        call: ffi::Value<'m>,
        arguments: &[ffi::Value<'m>],
    ) -> Result<(Vec<ValueId>, CallSite), Unsupported> {
        let mut values = Vec::new();
        let mut attributes = vec![(call.call_attributes(0), call.ty())];
        for (index, argument) in (1..).zip(arguments) {
            if !is_metadata(argument) {
                values.push(*argument);
                attributes.push((call.call_attributes(index), argument.ty()));
            }
        }
        let mut attributes = self.value_attributes(attributes)?;
        let operands = self.operands(&values)?;
        let site = CallSite {
            result: attributes.remove(0),
            arguments: attributes,
            ranges: read_ranges(call)?,
            ..CallSite::default()
        };
        Ok((operands, site))
    }
}

/// Whether rungs models a bundle of `llvm.assume` that has operands of these types.
fn is_supported_bundle(kind: Bundle, types: &[&Type]) -> bool {
    use {Bundle::*, Type::*};
    matches!(
        (kind, types),
        (Ignore | Cold, _)
            | (NoUndef, [_])
            | (NonNull, [Pointer(_)])
            | (Align | Dereferenceable, [Pointer(_), Int(..=64)])
            | (Align, [Pointer(_), Int(..=64), Int(..=64)])
    )
}

fn is_metadata(argument: &ffi::Value<'_>) -> bool {
    argument.ty().kind() == TypeKind::LLVMMetadataTypeKind
}
