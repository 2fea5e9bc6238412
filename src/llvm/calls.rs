//! A call of an intrinsic, from LLVM's form to `ir`.

use super::ffi::{self, FUNCTION_INDEX, TypeKind, ValueKind};
use super::lower::{self, Lowering};
use super::{Unsupported, attributes, types};
use crate::ir::{CallSite, Compute, Definition, Flags, Mode, Op, Range, ValueId, VectorInstruction, VectorOp};

enum Intrinsic {
    Scalar(Op, Mode),
    Vector(VectorOp),
    Trap,
}

/// `llvm.scmp` for `llvm.scmp.v4i2.v4i8`.
fn without_type_suffixes(mut name: &str) -> &str {
    let is_type = |word: &str| {
        let element: &str = word.trim_start_matches("nx").trim_start_matches('v').trim_start_matches(char::is_numeric);
        ["i", "f", "bf"].iter().any(|kind| element.strip_prefix(kind).is_some_and(|width| width.parse::<u32>().is_ok()))
    };
    while let Some((stem, _)) = name.rsplit_once('.').filter(|(_, word)| is_type(word)) {
        name = stem;
    }
    name
}

/// `predicate` is the metadata that a predicated comparison takes.
fn recognise(name: &str, predicate: Option<&[u8]>) -> Option<Intrinsic> {
    let name: &str = without_type_suffixes(name);
    let is_it = |(op, mode): &(Op, Mode)| {
        op.predicate().map(|(_, own)| own.as_bytes()) == predicate && mode.intrinsic(*op).is_some_and(|own| own == name)
    };
    let scalar = Mode::ALL.into_iter().flat_map(|mode| Op::ALL.iter().map(move |op| (*op, mode))).find(is_it);
    scalar
        .map(|(op, mode)| Intrinsic::Scalar(op, mode))
        .or_else(|| VectorOp::named(name).map(Intrinsic::Vector))
        .or((name == "llvm.trap").then_some(Intrinsic::Trap))
}

impl<'m> Lowering<'m, '_> {
    /// LLVM resets the attributes of an intrinsic's declaration, so only those of the call matter.
    pub fn call(&mut self, call: ffi::Value<'m>, arguments: &[ffi::Value<'m>]) -> Result<Definition, Unsupported> {
        let callee: ffi::Value<'m> = call.callee();
        match callee.kind() {
            ValueKind::LLVMFunctionValueKind => {}
            ValueKind::LLVMInlineAsmValueKind => return Err(Unsupported::Other("inline assembly")),
            _ => return Err(Unsupported::Other("an indirect call")),
        }
        let name: String = String::from_utf8_lossy(callee.name()).into_owned();
        let refused = |what: &str| Unsupported::AtCall(what.into(), name.clone());
        let predicate: Option<&[u8]> = arguments.iter().find(|own| is_metadata(own)).map(|own| own.node_string());
        let Some(intrinsic) = callee.is_intrinsic().then(|| recognise(&name, predicate)).flatten() else {
            return Err(Unsupported::Call(name));
        };
        if call.bundle_count() > 0 {
            return Err(Unsupported::Other("an operand bundle"));
        }
        if call.call_convention() != 0 || callee.convention() != 0 {
            return Err(Unsupported::Other("a calling convention on an intrinsic"));
        }
        let overall = attributes::overall(call.call_attributes(FUNCTION_INDEX))?;
        self.function.inert.extend(overall.inert.iter().map(|attribute| format!("{} {attribute}", self.line)));
        let (traps, is_float) =
            (matches!(intrinsic, Intrinsic::Trap), matches!(intrinsic, Intrinsic::Scalar(op, _) if op.is_float()));
        let refusals: [(bool, &str); 8] = [
            (traps && overall.promises.willreturn, "willreturn"),
            (traps && overall.promises.mustprogress, "mustprogress"),
            (traps && overall.forbids_trap, "memory"),
            (!traps && overall.promises.noreturn, "noreturn"),
            (!overall.set_aside.is_empty(), overall.set_aside.first().map_or("", String::as_str)),
            (overall.vscale_range.is_some(), "vscale_range"),
            (is_float && overall.denormals.or(overall.single_denormals).is_some(), "denormal-fp-math"),
            (is_float && overall.against_floats.is_some(), overall.against_floats.as_deref().unwrap_or_default()),
        ];
        if let Some((_, attribute)) = refusals.iter().find(|(applies, _)| *applies) {
            return Err(refused(attribute));
        }
        let has_probability: bool = matches!(intrinsic, Intrinsic::Scalar(Op::ExpectWithProbability, _));
        let (operands, site) = self.site(call, arguments, has_probability)?;
        if let Some(abi) = site.arguments.iter().chain([&site.result]).find_map(|each| each.abi.first()) {
            return Err(refused(abi));
        }
        let (flags, site): (Flags, _) = (lower::flags(call, Flags::FAST.iter()), Some(site.into()));
        Ok(match intrinsic {
            Intrinsic::Scalar(op, mode) => Definition::Compute(Compute { op, mode, flags, operands, site }),
            Intrinsic::Vector(_) if flags != Flags::NONE => return Err(refused(flags.text().trim_start())),
            Intrinsic::Vector(op) => Definition::Vector(VectorInstruction { op, operands, site }),
            Intrinsic::Trap => Definition::Trap,
        })
    }

    fn site(
        &mut self,
        call: ffi::Value<'m>,
        arguments: &[ffi::Value<'m>],
        has_probability: bool,
    ) -> Result<(Vec<ValueId>, CallSite), Unsupported> {
        let (arguments, probability) = arguments.split_at(arguments.len() - usize::from(has_probability));
        let mut site = CallSite {
            result: self.attributes(call.call_attributes(0), call.ty())?,
            probability: probability.first().map(|own| own.text()),
            ..CallSite::default()
        };
        let mut operands: Vec<ValueId> = Vec::new();
        for (at, argument) in arguments.iter().enumerate().filter(|(_, own)| !is_metadata(own)) {
            site.arguments.push(self.attributes(call.call_attributes(at as u32 + 1), argument.ty())?);
            operands.extend(self.operands(&[*argument])?);
        }
        for bounds in call.metadata("range").map_or(Vec::new(), ffi::Value::node_operands).chunks_exact(2) {
            site.ranges.push(Range { start: types::integer(bounds[0])?, end: types::integer(bounds[1])? });
        }
        Ok((operands, site))
    }
}

fn is_metadata(argument: &ffi::Value<'_>) -> bool {
    argument.ty().kind() == TypeKind::LLVMMetadataTypeKind
}
