//! Writes an instruction on pointers, or a call, as LLVM would.

use super::instruction_text::{call_text, mangled};
use super::print::joined;
use super::{
    Attributes, Bundle, Call, CallForm, CallSite, Flags, Function, MemoryInstruction, MemoryOp,
    OffsetFlags, Type, ValueId,
};

/// The calling convention followed by a space, or nothing for C's.
pub fn convention_text(convention: u32) -> String {
    let name = match convention {
        0 => return String::new(),
        8 => "fastcc",
        9 => "coldcc",
        14 => "preserve_mostcc",
        15 => "preserve_allcc",
        16 => "swiftcc",
        18 => "tailcc",
        64 => "x86_stdcallcc",
        65 => "x86_fastcallcc",
        66 => "arm_apcscc",
        67 => "arm_aapcscc",
        68 => "arm_aapcs_vfpcc",
        70 => "x86_thiscallcc",
        78 => "x86_64_sysvcc",
        79 => "win64cc",
        other => return format!("cc{other} "),
    };
    format!("{name} ")
}

impl OffsetFlags {
    /// Each after a space.
    fn text(self) -> String {
        let signed = match self {
            _ if self.contains(OffsetFlags::INBOUNDS) => " inbounds",
            _ if self.contains(OffsetFlags::NUSW) => " nusw",
            _ => "",
        };
        format!(
            "{signed}{}",
            if self.contains(OffsetFlags::NUW) {
                " nuw"
            } else {
                ""
            }
        )
    }
}

impl Function {
    pub(super) fn memory_text(&self, ty: &Type, own: &MemoryInstruction) -> String {
        let (operands, type_of) = (&own.operands, |at: usize| &self.values[own.operands[at]].ty);
        let typed = || joined(operands.iter().map(|id| self.typed(*id)));
        let by_lane = |pointer: usize, many: &'static str, one: &'static str| {
            if type_of(pointer).is_vector() {
                many
            } else {
                one
            }
        };
        let (name, types) = match &own.op {
            MemoryOp::Global(at) => return format!("@{}", self.globals[*at].name),
            MemoryOp::Members => return ty.bracketed(typed()),
            MemoryOp::Alloca { element, align, .. } => {
                let count = if typed() == "i32 1" {
                    String::new()
                } else {
                    format!(", {}", typed())
                };
                let space: String = ty
                    .to_string()
                    .replacen("ptr", ",", 1)
                    .trim_end_matches(',')
                    .into();
                return format!("alloca {element}{count}, align {align}{space}");
            }
            MemoryOp::Load(access) => {
                return format!("load {ty}, {}, align {}", typed(), access.align);
            }
            MemoryOp::Store(access) => return format!("store {}, align {}", typed(), access.align),
            MemoryOp::Offset { element, flags, .. } => {
                return format!("getelementptr{} {element}, {}", flags.text(), typed());
            }
            MemoryOp::Compare(op, flags) => {
                let (predicate, first) = (
                    op.predicate().unwrap_or_default().1,
                    self.typed(operands[0]),
                );
                return format!(
                    "icmp{} {predicate} {first}, {}",
                    flags.text(),
                    self.operand_text(operands[1])
                );
            }
            MemoryOp::ToInteger => return format!("ptrtoint {} to {ty}", typed()),
            MemoryOp::ToAddress => return format!("ptrtoaddr {} to {ty}", typed()),
            MemoryOp::FromInteger => return format!("inttoptr {} to {ty}", typed()),
            MemoryOp::Same => ("pass", Vec::new()),
            MemoryOp::TailCall { .. } => ("tail", Vec::new()),
            MemoryOp::Mask => ("llvm.ptrmask", vec![ty, type_of(1)]),
            MemoryOp::ThreadLocal => ("llvm.threadlocal.address", vec![ty]),
            MemoryOp::LifetimeStart => ("llvm.lifetime.start", vec![type_of(0)]),
            MemoryOp::LifetimeEnd => ("llvm.lifetime.end", vec![type_of(0)]),
            MemoryOp::Copy => ("llvm.memcpy", (0..3).map(type_of).collect()),
            MemoryOp::Move => ("llvm.memmove", (0..3).map(type_of).collect()),
            MemoryOp::Fill => ("llvm.memset", vec![type_of(0), type_of(2)]),
            MemoryOp::MaskedLoad => (
                by_lane(0, "llvm.masked.gather", "llvm.masked.load"),
                vec![ty, type_of(0)],
            ),
            MemoryOp::MaskedStore => (
                by_lane(1, "llvm.masked.scatter", "llvm.masked.store"),
                vec![type_of(0), type_of(1)],
            ),
            MemoryOp::Assume(bundles) => {
                let mut rest = &operands[1..];
                let bundle = |(kind, count): &(Bundle, usize)| {
                    let name = Bundle::NAMED
                        .iter()
                        .find(|(own, _)| own == kind)
                        .map_or("", |(_, name)| name);
                    format!(
                        "\"{name}\"({})",
                        joined(
                            rest.split_off(..*count)
                                .into_iter()
                                .flatten()
                                .map(|id| self.typed(*id))
                        )
                    )
                };
                let bundles = joined(bundles.iter().map(bundle));
                return format!(
                    "call void @llvm.assume({}) [ {bundles} ]",
                    self.typed(operands[0])
                );
            }
            MemoryOp::Allocate { .. } => ("allocate", Vec::new()),
            MemoryOp::Free(_) => ("free", Vec::new()),
            MemoryOp::Marker => match own.site.as_ref().and_then(|site| site.aliasing.as_ref()) {
                Some(aliasing) => {
                    let scopes = super::aliasing::scope_list_text(&aliasing.scopes);
                    return format!(
                        "call void @llvm.experimental.noalias.scope.decl(metadata {scopes})"
                    );
                }
                None => ("llvm.donothing", Vec::new()),
            },
            MemoryOp::Violation(_) => ("violation", Vec::new()),
        };
        let site = own
            .site
            .clone()
            .unwrap_or_else(|| CallSite::bare(operands.len()));
        call_text(
            Flags::NONE,
            ty,
            &site,
            &mangled(name.into(), &types),
            self.arguments(operands, &site),
        )
    }

    /// `opcode` is `call` or `invoke`. The call's own attributes are left out.
    pub(super) fn event_text(&self, opcode: &str, ty: &Type, call: &Call) -> String {
        let (written, convention, callee) = match &call.form {
            CallForm::Function {
                written,
                convention,
                ..
            } => (
                written,
                *convention,
                self.operand_text(call.operands[call.operands.len() - 1]),
            ),
            CallForm::Assembly { written, text } => (written, 0, text.clone()),
            CallForm::Access { words, .. } => {
                let align = call
                    .site
                    .arguments
                    .iter()
                    .map(|own| own.pointer.align.max(1))
                    .max();
                let last = align
                    .map(|own| format!(", align {own}"))
                    .unwrap_or_default();
                let operands = call
                    .operands
                    .iter()
                    .map(|id| self.operand_text(*id))
                    .chain([last]);
                return words
                    .iter()
                    .zip(operands)
                    .map(|(word, operand)| format!("{word}{operand}"))
                    .collect();
            }
        };
        format!(
            "{}{opcode}{} {}{}{written} {callee}({})",
            if call.site.is_tail { "tail " } else { "" },
            call.flags.text(),
            convention_text(convention),
            call.site.result.text(ty),
            joined(self.arguments(call.arguments(), &call.site))
        )
    }

    /// The metadata of a load that `ir` holds as attributes: each kind with its node.
    pub(super) fn load_metadata(&self, id: ValueId) -> Vec<(&'static str, String)> {
        let definition = &self.values[id].definition;
        let (Some(MemoryOp::Load(_)), Some(site)) = (definition.memory_op(), definition.site())
        else {
            return Vec::new();
        };
        let Attributes {
            noundef, pointer, ..
        } = &site.result;
        let flags = [("noundef", *noundef), ("nonnull", pointer.nonnull)]
            .into_iter()
            .filter(|(_, is_set)| *is_set);
        let numbers = [
            ("align", pointer.align),
            ("dereferenceable", pointer.dereferenceable),
            ("dereferenceable_or_null", pointer.dereferenceable_or_null),
        ];
        let numbers = numbers.into_iter().filter(|(_, number)| *number != 0);
        flags
            .map(|(kind, _)| (kind, "!{}".into()))
            .chain(numbers.map(|(kind, own)| (kind, format!("!{{i64 {own}}}"))))
            .collect()
    }
}
