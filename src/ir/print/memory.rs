//! Prints the instructions on pointers and memory.
//!
//! The operations that LLVM lacks, such as [`MemoryOp::Violation`], print as calls of invented
//! functions.

use super::instruction::{intrinsic_text, mangled};
use super::{joined, metadata::scope_list_text};
use crate::ir::{Bundle, CallSite, Flags, Function, MemoryInstruction, MemoryOp, Type, ValueId};

impl Function {
    pub(super) fn memory_text(&self, ty: &Type, instruction: &MemoryInstruction) -> String {
        let operands = &instruction.operands;
        let type_of = |at: usize| &self.values[operands[at]].ty;
        let typed = || joined(operands.iter().map(|id| self.typed(*id)));
        let by_lane = |pointer: usize, many: &'static str, one: &'static str| {
            if type_of(pointer).is_vector() {
                many
            } else {
                one
            }
        };
        let (name, types) = match &instruction.op {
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
            MemoryOp::Gep { element, flags, .. } => {
                return format!("getelementptr{} {element}, {}", flags.text(), typed());
            }
            MemoryOp::Compare(op, flags) => {
                let (_, predicate) = op.predicate().unwrap_or_default();
                let first = self.typed(operands[0]);
                return format!(
                    "icmp{} {predicate} {first}, {}",
                    flags.text(),
                    self.operand_text(operands[1])
                );
            }
            MemoryOp::ToInteger => return format!("ptrtoint {} to {ty}", typed()),
            MemoryOp::ToAddress => return format!("ptrtoaddr {} to {ty}", typed()),
            MemoryOp::FromInteger => return format!("inttoptr {} to {ty}", typed()),
            MemoryOp::Identity => ("pass", Vec::new()),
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
            MemoryOp::Assume(bundles) => return self.assume_text(operands, bundles),
            MemoryOp::Allocate { .. } => ("allocate", Vec::new()),
            MemoryOp::Free(_) => ("free", Vec::new()),
            MemoryOp::Marker => match instruction
                .site
                .as_ref()
                .and_then(|site| site.aliasing.as_ref())
            {
                Some(aliasing) => {
                    let scopes = scope_list_text(&aliasing.scopes);
                    return format!(
                        "call void @llvm.experimental.noalias.scope.decl(metadata {scopes})"
                    );
                }
                None => ("llvm.donothing", Vec::new()),
            },
            MemoryOp::Violation(_) => ("violation", Vec::new()),
        };
        let site = instruction
            .site
            .clone()
            .unwrap_or_else(|| CallSite::bare(operands.len()));
        intrinsic_text(
            Flags::NONE,
            ty,
            &site,
            &mangled(name.into(), &types),
            self.arguments(operands, &site),
        )
    }

    fn assume_text(&self, operands: &[ValueId], bundles: &[(Bundle, usize)]) -> String {
        let mut rest = &operands[1..];
        let bundle_text = |(bundle, count): &(Bundle, usize)| {
            let name = Bundle::NAMED
                .iter()
                .find(|(named, _)| named == bundle)
                .map_or("", |(_, name)| name);
            let operands = rest.split_off(..*count).into_iter().flatten();
            format!("\"{name}\"({})", joined(operands.map(|id| self.typed(*id))))
        };
        let bundles = joined(bundles.iter().map(bundle_text));
        let condition = self.typed(operands[0]);
        format!("call void @llvm.assume({condition}) [ {bundles} ]")
    }
}
