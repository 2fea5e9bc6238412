//! A call, from LLVM's form to `ir`.

use super::ffi::{self, FUNCTION_INDEX, TypeKind, ValueKind};
use super::lower::{self, Lowering};
use super::{Unsupported, attributes, types};
use crate::ir::{
    Aliasing, Attributes, Bundle, Call, CallForm, FnAttributes, MemoryInstruction, MemoryOp, Type,
    Usage,
};
use crate::ir::{
    CallSite, Compute, Definition, Flags, Mode, Op, Range, ValueId, VectorInstruction, VectorOp,
};

enum Intrinsic {
    Scalar(Op, Mode),
    Vector(VectorOp),
    Trap,
    Memory(MemoryOp),
}

/// `llvm.scmp` for `llvm.scmp.v4i2.v4i8`.
fn without_type_suffixes(mut name: &str) -> &str {
    let is_type = |word: &str| {
        let element = word
            .trim_start_matches("nx")
            .trim_start_matches('v')
            .trim_start_matches(char::is_numeric);
        ["i", "f", "bf", "p"].iter().any(|kind| {
            element
                .strip_prefix(kind)
                .is_some_and(|width| width.parse::<u32>().is_ok())
        })
    };
    while let Some((stem, _)) = name.rsplit_once('.').filter(|(_, word)| is_type(word)) {
        name = stem;
    }
    name
}

/// `predicate` is the metadata that a predicated comparison takes.
fn recognise(name: &str, predicate: Option<&[u8]>) -> Option<Intrinsic> {
    let name = without_type_suffixes(name);
    let is_it = |(op, mode): &(Op, Mode)| {
        op.predicate().map(|(_, own)| own.as_bytes()) == predicate
            && mode.intrinsic(*op).is_some_and(|own| own == name)
    };
    let scalar = Mode::ALL
        .into_iter()
        .flat_map(|mode| Op::ALL.iter().map(move |op| (*op, mode)))
        .find(is_it);
    scalar
        .map(|(op, mode)| Intrinsic::Scalar(op, mode))
        .or_else(|| VectorOp::named(name).map(Intrinsic::Vector))
        .or((name == "llvm.trap").then_some(Intrinsic::Trap))
        .or_else(|| on_memory(name).map(Intrinsic::Memory))
}

fn on_memory(name: &str) -> Option<MemoryOp> {
    Some(match name.strip_prefix("llvm.")? {
        "ptrmask" => MemoryOp::Mask,
        "threadlocal.address" => MemoryOp::ThreadLocal,
        "lifetime.start" => MemoryOp::LifetimeStart,
        "lifetime.end" => MemoryOp::LifetimeEnd,
        "memcpy" | "memcpy.inline" => MemoryOp::Copy,
        "memmove" => MemoryOp::Move,
        "memset" | "memset.inline" => MemoryOp::Fill,
        "masked.load" | "masked.gather" => MemoryOp::MaskedLoad,
        "masked.store" | "masked.scatter" => MemoryOp::MaskedStore,
        "donothing" | "experimental.noalias.scope.decl" => MemoryOp::Marker,
        _ => return None,
    })
}

/// Whether an intrinsic that rungs does not model acts only as its attributes allow an unknown function to.
fn is_like_a_call(name: &str) -> bool {
    const NAMES: &str = "va_start va_end va_copy prefetch sideeffect fake.use debugtrap ubsantrap readcyclecounter memcpy \
        memmove memset eh.typeid.for annotation";
    let name = without_type_suffixes(name).trim_start_matches("llvm.");
    NAMES.split_ascii_whitespace().any(|own| own == name) || name.starts_with("x86.")
}

/// Whether a call promises what is not true of its intrinsic, and linking cannot say so by a violation.
fn is_belied(op: &MemoryOp, fn_attributes: FnAttributes, site: &CallSite) -> bool {
    let (written, read) = match op {
        MemoryOp::Copy | MemoryOp::Move => (Some(0), Some(1)),
        MemoryOp::Fill | MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd => (Some(0), None),
        MemoryOp::MaskedLoad => (None, Some(0)),
        MemoryOp::MaskedStore => (Some(1), None),
        _ => (None, None),
    };
    let usage = |at: usize| site.arguments[at].pointer.usage;
    // A copy or a fill that may not write is undefined as soon as it has a byte.
    let is_transfer = matches!(op, MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill);
    if is_transfer
        && (fn_attributes.contains(FnAttributes::WRITES_NO_ARGUMENT)
            || usage(0).contains(Usage::NO_WRITE))
    {
        return false;
    }
    let belies = |(at, own): (usize, Usage)| match op {
        // These give back the pointer, and do nothing else with it.
        MemoryOp::Mask | MemoryOp::ThreadLocal => {
            own.intersects(
                Usage::RETURNS_NO_ADDRESS | Usage::RETURNS_NO_PROVENANCE | Usage::DEAD_ON_RETURN,
            ) || !site.arguments[at].pointer.initializes.is_empty()
        }
        _ => {
            Some(at) == written && own.contains(Usage::NO_WRITE)
                || Some(at) == read && own.contains(Usage::NO_READ)
                || own.contains(Usage::NOALIAS) && *op == MemoryOp::Move
                || own.intersects(Usage::DEAD_ON_RETURN)
                || !site.arguments[at].pointer.initializes.is_empty()
        }
    };
    fn_attributes.contains(FnAttributes::WRITES_NO_ARGUMENT) && written.is_some()
        || fn_attributes.contains(FnAttributes::READS_NO_ARGUMENT) && read.is_some()
        || site.result.pointer.usage != Usage::empty()
        || (0..site.arguments.len())
            .map(|at| (at, usage(at)))
            .any(belies)
}

pub fn ranges(instruction: ffi::Value<'_>) -> Result<Vec<Range>, Unsupported> {
    let bounds = instruction
        .metadata("range")
        .map_or(Vec::new(), ffi::Value::node_operands);
    bounds
        .chunks_exact(2)
        .map(|own| {
            Ok(Range {
                start: types::integer(own[0])?,
                end: types::integer(own[1])?,
            })
        })
        .collect()
}

impl<'m> Lowering<'m, '_> {
    /// LLVM resets the attributes of an intrinsic's declaration, so only those of the call matter.
    pub fn call(&mut self, call: ffi::Value<'m>) -> Result<Definition, Unsupported> {
        let (callee, arguments) = (call.callee(), &call.operands()[..call.argument_count()]);
        if callee.kind() != ValueKind::LLVMFunctionValueKind || !callee.is_intrinsic() {
            return self.unknown_call(call, arguments);
        }
        let name = String::from_utf8_lossy(callee.name()).into_owned();
        let refused = |what: &str| Unsupported::AtCall(what.into(), name.clone());
        let predicate = arguments
            .iter()
            .find(|own| is_metadata(own))
            .map(|own| own.node_string());
        let is_volatile = |own: &Intrinsic| {
            matches!(
                own,
                Intrinsic::Memory(MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill)
            ) && arguments[3].low_word() == 1
        };
        let Some(intrinsic) = recognise(&name, predicate).filter(|own| !is_volatile(own)) else {
            return if is_like_a_call(&name) {
                self.unknown_call(call, arguments)
            } else {
                Err(Unsupported::Call(name))
            };
        };
        if call.opcode() == ffi::Opcode::LLVMInvoke {
            return Err(Unsupported::Other("an `invoke` of an intrinsic"));
        }
        if call.call_convention() != 0 || callee.convention() != 0 {
            return Err(Unsupported::Other("a calling convention on an intrinsic"));
        }
        let overall = attributes::overall(call.call_attributes(FUNCTION_INDEX))?;
        self.function.inert.extend(
            overall
                .inert
                .iter()
                .map(|attribute| format!("{} {attribute}", self.line)),
        );
        if let Intrinsic::Memory(MemoryOp::Marker) = intrinsic {
            let aliasing = Aliasing {
                scopes: self.scopes(arguments.first().copied()),
                ..Aliasing::default()
            }
            .shared();
            let site = CallSite {
                aliasing,
                fn_attributes: overall.fn_attributes & FnAttributes::NORETURN,
                ..CallSite::default()
            };
            let marker = MemoryInstruction {
                op: MemoryOp::Marker,
                operands: Vec::new(),
                site: Some(site.into()),
            };
            return Ok(Definition::Memory(marker));
        }
        let (traps, is_float) = (
            matches!(intrinsic, Intrinsic::Trap),
            matches!(intrinsic, Intrinsic::Scalar(op, _) if op.is_float()),
        );
        let refusals = [
            (
                traps && overall.fn_attributes.contains(FnAttributes::WILLRETURN),
                "willreturn",
            ),
            (
                traps && overall.fn_attributes.contains(FnAttributes::MUSTPROGRESS),
                "mustprogress",
            ),
            (traps && overall.forbids_trap(), "memory"),
            (
                !overall.allocator_with(&[]).is_empty(),
                "an attribute of allocators",
            ),
            (
                !overall.unmodelled_attributes.is_empty(),
                overall
                    .unmodelled_attributes
                    .first()
                    .map_or("", String::as_str),
            ),
            (overall.vscale_range.is_some(), "vscale_range"),
            (
                is_float && overall.denormals.or(overall.single_denormals).is_some(),
                "denormal-fp-math",
            ),
            (
                is_float && overall.against_floats.is_some(),
                overall.against_floats.as_deref().unwrap_or_default(),
            ),
        ];
        if let Some((_, attribute)) = refusals.iter().find(|(applies, _)| *applies) {
            return Err(refused(attribute));
        }
        let has_probability = matches!(intrinsic, Intrinsic::Scalar(Op::ExpectWithProbability, _));
        let (mut operands, mut site) = self.site(call, arguments, has_probability)?;
        let intrinsic = match intrinsic {
            _ if call.bundles().is_empty() => intrinsic,
            Intrinsic::Scalar(Op::Assume, _) => {
                Intrinsic::Memory(self.assumption(call, &mut operands, &mut site)?)
            }
            _ => return Err(Unsupported::Other("an operand bundle")),
        };
        if let Intrinsic::Memory(op) = &intrinsic {
            site.is_tail = call.is_tail()
                && matches!(
                    op,
                    MemoryOp::Copy
                        | MemoryOp::Move
                        | MemoryOp::Fill
                        | MemoryOp::MaskedLoad
                        | MemoryOp::MaskedStore
                );
            let is_packed = |id: &ValueId| {
                self.function.values[*id].ty.is_vector()
                    && !self.function.values[*id]
                        .ty
                        .element()
                        .width()
                        .is_multiple_of(8)
                    && self.function.values[*id].ty.space().is_none()
            };
            let data = match op {
                MemoryOp::MaskedLoad => operands.last(),
                MemoryOp::MaskedStore => operands.first(),
                _ => None,
            };
            if data.is_some_and(is_packed) {
                return Err(Unsupported::Other(
                    "a masked access to lanes that are not whole bytes",
                ));
            }
            if is_belied(op, overall.fn_attributes, &site) {
                return Err(Unsupported::Other(
                    "a call of an intrinsic with an attribute that may not be true of it",
                ));
            }
        }
        site.fn_attributes = overall.fn_attributes & FnAttributes::NORETURN;
        if let Intrinsic::Memory(
            MemoryOp::Copy
            | MemoryOp::Move
            | MemoryOp::Fill
            | MemoryOp::MaskedLoad
            | MemoryOp::MaskedStore,
        ) = intrinsic
        {
            site.fn_attributes |= overall.fn_attributes & FnAttributes::MEMORY;
            site.aliasing = self.aliasing(call);
        }
        if name.contains(".inline.") {
            let line = super::listing::without_groups(self.bare_line(call));
            self.function.originals.insert(self.id(call), line);
        }
        for (words, slot) in site
            .arguments
            .iter()
            .chain([&site.result])
            .map(Attributes::passing)
        {
            if let Some(abi) = words.first().copied().or(slot) {
                return Err(refused(abi));
            }
        }
        let (flags, site) = (lower::flags(call, Flags::FAST.iter()), Some(site.into()));
        Ok(match intrinsic {
            Intrinsic::Scalar(op, mode) => Definition::Compute(Compute {
                op,
                mode,
                flags,
                operands,
                site,
            }),
            Intrinsic::Vector(_) if flags != Flags::NONE => {
                return Err(refused(flags.text().trim_start()));
            }
            Intrinsic::Vector(op) => Definition::Vector(VectorInstruction { op, operands, site }),
            Intrinsic::Trap => Definition::Trap,
            Intrinsic::Memory(op) => Definition::Memory(MemoryInstruction { op, operands, site }),
        })
    }

    fn site(
        &mut self,
        call: ffi::Value<'m>,
        arguments: &[ffi::Value<'m>],
        has_probability: bool,
    ) -> Result<(Vec<ValueId>, CallSite), Unsupported> {
        let (arguments, probability) =
            arguments.split_at(arguments.len() - usize::from(has_probability));
        let places = arguments
            .iter()
            .zip(1..)
            .filter(|(own, _)| !is_metadata(own));
        let values = places
            .clone()
            .map(|(own, at)| (call.call_attributes(at), own.ty()));
        let mut attributes = self.attributes(
            [(call.call_attributes(0), call.ty())]
                .into_iter()
                .chain(values)
                .collect(),
        )?;
        let operands =
            self.operands(&places.map(|(own, _)| *own).collect::<Vec<ffi::Value<'m>>>())?;
        let (result, probability) = (
            attributes.remove(0),
            probability.first().map(|own| own.text()),
        );
        Ok((
            operands,
            CallSite {
                result,
                arguments: attributes,
                ranges: ranges(call)?,
                probability,
                ..CallSite::default()
            },
        ))
    }

    fn assumption(
        &mut self,
        call: ffi::Value<'m>,
        operands: &mut Vec<ValueId>,
        site: &mut CallSite,
    ) -> Result<MemoryOp, Unsupported> {
        let all = call.operands();
        operands.extend(self.operands(&all[1..all.len() - 1])?);
        site.arguments.resize(operands.len(), Default::default());
        let mut rest = &operands[1..];
        let bundle = |(tag, count): (String, usize)| {
            let types: Vec<&Type> = rest
                .split_off(..count)
                .into_iter()
                .flatten()
                .map(|id| &self.function.values[*id].ty)
                .collect();
            let kind = Bundle::NAMED
                .iter()
                .find(|(_, name)| *name == tag)
                .map(|(kind, _)| *kind)
                .filter(|kind| {
                    use {Bundle::*, Type::*};
                    matches!(
                        (kind, &types[..]),
                        (Ignore | Cold, _)
                            | (NoUndef, [_])
                            | (NonNull, [Pointer(_)])
                            | (Align | Dereferenceable, [Pointer(_), Int(..=64)])
                            | (Align, [Pointer(_), Int(..=64), Int(..=64)])
                    )
                });
            kind.map(|kind| (kind, count))
                .ok_or(Unsupported::Bundle(tag))
        };
        call.bundles()
            .into_iter()
            .map(bundle)
            .collect::<Result<_, _>>()
            .map(MemoryOp::Assume)
    }

    /// A call whose callee may do whatever its attributes allow.
    fn unknown_call(
        &mut self,
        call: ffi::Value<'m>,
        arguments: &[ffi::Value<'m>],
    ) -> Result<Definition, Unsupported> {
        if let Some((tag, _)) = call.bundles().pop() {
            return Err(Unsupported::Bundle(tag));
        }
        let (callee, ty, overall) = (
            call.callee(),
            call.called_type(),
            attributes::overall(call.call_attributes(FUNCTION_INDEX))?,
        );
        let (mut operands, mut site) = self.site(call, arguments, false)?;
        (site.is_tail, site.aliasing) = (call.is_tail(), self.aliasing(call));
        site.allocator = overall.allocator_with(&site.arguments);
        let written = self.mention(if ty.takes_more() { ty } else { call.ty() });
        let form = if callee.kind() == ValueKind::LLVMInlineAsmValueKind {
            CallForm::Assembly {
                written,
                text: callee
                    .text()
                    .split_once(' ')
                    .map_or("", |(_, text)| text)
                    .into(),
            }
        } else {
            if callee.kind() == ValueKind::LLVMFunctionValueKind
                && self.reader.global(callee)?.global.declaration.is_none()
            {
                self.reader.declaration(callee)?;
            }
            operands.push(self.operand(callee)?);
            CallForm::Function {
                written,
                signature: self.reader.layout.structural_text(ty),
                convention: call.call_convention(),
            }
        };
        let flags = lower::flags(call, Flags::FAST.iter());
        let mut fn_attributes = overall.fn_attributes;
        // What `wcslen` counts is the module's to say.
        if callee.name() == b"wcslen" && self.reader.layout.module.flag("wchar_size") != Some(4) {
            fn_attributes |= FnAttributes::NOBUILTIN;
        }
        // In another floating-point environment, a function of libm is no intrinsic.
        let is_strict = |own: &String| own.starts_with("strictfp");
        if self.function.values[self.id(call)].ty.format().is_some()
            && overall
                .inert
                .iter()
                .chain(&self.function.inert)
                .any(is_strict)
        {
            fn_attributes |= FnAttributes::NOBUILTIN;
        }
        Ok(Definition::Call(Call {
            form,
            operands,
            site: site.into(),
            fn_attributes,
            flags,
            callee: None,
        }))
    }

    /// A value that is thrown or caught.
    pub fn exception(&mut self, value: ffi::Value<'m>) -> Result<ValueId, Unsupported> {
        let id = self.operand(value)?;
        match self.function.values[id].ty.scalars()[..] {
            [Type::Pointer(space), Type::Int(32)] if space.number == 0 => Ok(id),
            _ => Err(Unsupported::Other(
                "an exception that is not a `{ ptr, i32 }`",
            )),
        }
    }

    pub fn landing(&mut self, pad: ffi::Value<'m>) -> Result<Definition, Unsupported> {
        self.exception(pad)?;
        let kind = |own: &ffi::Value<'m>| {
            if own.ty().kind() == TypeKind::LLVMArrayTypeKind {
                "filter"
            } else {
                "catch"
            }
        };
        let clauses = pad
            .operands()
            .iter()
            .map(kind)
            .zip(self.operands(&pad.operands())?)
            .collect();
        Ok(Definition::Landing {
            is_cleanup: pad.is_cleanup(),
            clauses,
        })
    }
}

fn is_metadata(argument: &ffi::Value<'_>) -> bool {
    argument.ty().kind() == TypeKind::LLVMMetadataTypeKind
}
