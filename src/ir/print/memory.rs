//! Prints the instructions on pointers and memory.
//!
//! The operations that LLVM lacks, such as [`MemoryOp::Violation`], print as calls of invented
//! functions.

use super::instruction::{intrinsic_text, mangled};
use super::{joined, metadata::scope_list_text};
use crate::ir::{
    Aliasing, Bundle, CallSite, Flags, Function, MemoryInstruction, MemoryOp, Type, ValueId,
};

impl Function {
    pub(super) fn memory_text(&self, ty: &Type, instruction: &MemoryInstruction) -> String {
        let operands = &instruction.operands;
        let typed = || joined(operands.iter().map(|id| self.typed(*id)));
        let name = || {
            self.memory_intrinsic_name(ty, instruction)
                .expect("an operation without an opcode is printed as a call")
        };
        match &instruction.op {
            MemoryOp::Global(at) => format!("@{}", self.globals[*at].name),
            MemoryOp::Members => ty.bracketed(typed()),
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
                format!("alloca {element}{count}, align {align}{space}")
            }
            MemoryOp::Load(access) => {
                format!("load {ty}, {}, align {}", typed(), access.align)
            }
            MemoryOp::Store(access) => format!("store {}, align {}", typed(), access.align),
            MemoryOp::Gep { element, flags, .. } => {
                format!("getelementptr{} {element}, {}", flags.text(), typed())
            }
            MemoryOp::Compare(op, flags) => {
                let (_, predicate) = op.predicate().unwrap_or_default();
                let first = self.typed(operands[0]);
                format!(
                    "icmp{} {predicate} {first}, {}",
                    flags.text(),
                    self.operand_text(operands[1])
                )
            }
            MemoryOp::ToInteger => format!("ptrtoint {} to {ty}", typed()),
            MemoryOp::ToAddress => format!("ptrtoaddr {} to {ty}", typed()),
            MemoryOp::FromInteger => format!("inttoptr {} to {ty}", typed()),
            MemoryOp::Assume(bundles) => self.assume_text(operands, bundles),
            MemoryOp::Marker if let Some(aliasing) = declared_scopes(instruction) => {
                format!(
                    "call void @{}(metadata {})",
                    name(),
                    scope_list_text(&aliasing.scopes)
                )
            }
            _ => {
                let site = instruction
                    .site
                    .clone()
                    .unwrap_or_else(|| CallSite::bare(operands.len()));
                intrinsic_text(
                    Flags::NONE,
                    ty,
                    &site,
                    &name(),
                    self.arguments(operands, &site),
                )
            }
        }
    }

    /// `None` for an operation that is an instruction or a constant in LLVM.
    pub(super) fn memory_intrinsic_name(
        &self,
        ty: &Type,
        instruction: &MemoryInstruction,
    ) -> Option<String> {
        let operands = &instruction.operands;
        let type_of = |at: usize| &self.values[operands[at]].ty;
        let by_lane = |pointer: usize, many: &'static str, one: &'static str| {
            if type_of(pointer).is_vector() {
                many
            } else {
                one
            }
        };
        let (name, types) = match &instruction.op {
            MemoryOp::Global(_)
            | MemoryOp::Members
            | MemoryOp::Alloca { .. }
            | MemoryOp::Load(_)
            | MemoryOp::Store(_)
            | MemoryOp::Gep { .. }
            | MemoryOp::Compare(..)
            | MemoryOp::ToInteger
            | MemoryOp::ToAddress
            | MemoryOp::FromInteger => return None,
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
            MemoryOp::Assume(_) => ("llvm.assume", Vec::new()),
            MemoryOp::Allocate { .. } => ("allocate", Vec::new()),
            MemoryOp::Free(_) => ("free", Vec::new()),
            MemoryOp::Marker if declared_scopes(instruction).is_some() => {
                ("llvm.experimental.noalias.scope.decl", Vec::new())
            }
            MemoryOp::Marker => ("llvm.donothing", Vec::new()),
            MemoryOp::Violation(_) => ("violation", Vec::new()),
        };
        Some(mangled(name.into(), &types))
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

/// The scopes of a [`MemoryOp::Marker`] that is a `llvm.experimental.noalias.scope.decl`.
fn declared_scopes(marker: &MemoryInstruction) -> Option<&Aliasing> {
    marker.site.as_ref()?.aliasing.as_deref()
}
