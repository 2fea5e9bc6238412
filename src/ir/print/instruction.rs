//! Prints instructions, calls and terminators.

use super::{convention_text, joined};
use crate::ir::{
    Attributes, BlockId, Builtin, Call, CallForm, CallSite, Compute, Definition, Flags, Form,
    Function, Mode, Op, OriginalKind, Scalar, Terminator, Type, ValueId, VectorInstruction,
    VectorOp, quoted,
};
use dashu_int::UBig;
use std::fmt;

impl fmt::Display for Op {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// A type as it is spelled in the name of an intrinsic: `v4i32`.
fn suffix(ty: &Type) -> String {
    match ty {
        Type::Float(format) => format.suffix().into(),
        Type::Pointer(space) => format!("p{}", space.number),
        Type::Vector {
            length,
            vscale,
            element,
        } => {
            format!(
                "{}v{length}{}",
                if vscale.is_some() { "nx" } else { "" },
                suffix(element)
            )
        }
        _ => ty.to_string(),
    }
}

/// The name of an overloaded intrinsic, with a suffix for each type.
pub(super) fn mangled(name: String, types: &[&Type]) -> String {
    types
        .iter()
        .fold(name, |name, ty| format!("{name}.{}", suffix(ty)))
}

/// A call of the intrinsic `callee`.
pub(super) fn intrinsic_text(
    flags: Flags,
    ty: &Type,
    site: &CallSite,
    callee: &str,
    arguments: Vec<String>,
) -> String {
    let tail = if site.is_tail { "tail " } else { "" };
    format!(
        "{tail}call{} {}{ty} @{callee}({})",
        flags.text(),
        site.result.text(ty),
        joined(arguments)
    )
}

impl Function {
    /// Names an instruction in a message. A part of the meaning of a call is named by that call.
    pub fn place_of(&self, id: ValueId) -> String {
        let id = self.expanded_from.get(&id).copied().unwrap_or(id);
        if let Some(instruction) = self
            .machine
            .as_ref()
            .and_then(|code| code.instruction_of(id))
        {
            return format!("the code has `{instruction}`");
        }
        format!(
            "@{} has `{}`",
            quoted(&self.name),
            self.instruction_text(id)
        )
    }

    /// An instruction without its metadata. For one that stands in for the user's, it gives the
    /// user's text.
    pub fn instruction_text(&self, id: ValueId) -> String {
        if let Some(original) = self.originals.get(&id) {
            return original.text.clone();
        }
        let ty = &self.values[id].ty;
        let indices = |path: &[u32]| joined(path.iter().map(u32::to_string));
        let text = match &self.values[id].definition {
            Definition::Argument | Definition::Constant(_) => return self.typed(id),
            Definition::Compute(compute) => self.compute_text(ty, compute),
            Definition::Vector(instruction) => self.vector_text(ty, instruction),
            Definition::Memory(instruction) => self.memory_text(ty, instruction),
            Definition::Call(call) => self.call_text(id, call),
            Definition::Landing {
                is_cleanup,
                clauses,
            } => {
                let clauses: String = clauses
                    .iter()
                    .map(|(kind, id)| format!(" {kind} {}", self.typed(*id)))
                    .collect();
                format!(
                    "landingpad {ty}{}{clauses}",
                    if *is_cleanup { " cleanup" } else { "" }
                )
            }
            Definition::Freeze(value) => format!("freeze {}", self.typed(*value)),
            Definition::Phi(incoming, flags) => {
                let arms = incoming
                    .iter()
                    .map(|(from, value)| (self.operand_text(*value), &self.labels[*from]));
                let arms = joined(arms.map(|(value, label)| format!("[ {value}, %{label} ]")));
                format!("phi{} {ty} {arms}", flags.text())
            }
            Definition::Extract { aggregate, path } => {
                format!("extractvalue {}, {}", self.typed(*aggregate), indices(path))
            }
            Definition::Insert {
                aggregate,
                element,
                path,
            } => {
                format!(
                    "insertvalue {}, {}, {}",
                    self.typed(*aggregate),
                    self.typed(*element),
                    indices(path)
                )
            }
            Definition::Trap => "call void @llvm.trap()".into(),
        };
        if *ty == Type::Void {
            text
        } else {
            format!("%{} = {text}", self.names[id])
        }
    }

    /// The name of the intrinsic that an instruction calls, with its type suffixes and without the
    /// `@`: `llvm.smax.i32`. `None` if the instruction is not printed as a call of an intrinsic.
    pub fn intrinsic_name(&self, id: ValueId) -> Option<String> {
        if let Some(original) = self.originals.get(&id)
            && let OriginalKind::Intrinsic { name } = &original.kind
        {
            return Some(name.clone());
        }
        let ty = &self.values[id].ty;
        match &self.values[id].definition {
            Definition::Compute(compute) if compute.site.is_some() => {
                Some(self.scalar_intrinsic_name(ty, compute))
            }
            Definition::Vector(vector) if vector.site.is_some() => {
                Some(self.vector_intrinsic_name(ty, vector.op, &vector.operands))
            }
            Definition::Memory(instruction) => self.memory_intrinsic_name(ty, instruction),
            Definition::Trap => Some("llvm.trap".into()),
            _ => None,
        }
    }

    /// An operand with its type and attributes: `ptr nonnull %p`.
    pub(super) fn attributed(&self, id: ValueId, attributes: &Attributes) -> String {
        let ty = &self.values[id].ty;
        format!("{ty} {}{}", attributes.text(ty), self.operand_text(id))
    }

    pub(super) fn arguments(&self, operands: &[ValueId], site: &CallSite) -> Vec<String> {
        let arguments = operands
            .iter()
            .zip(&site.arguments)
            .map(|(id, attributes)| self.attributed(*id, attributes));
        let mut arguments: Vec<String> = arguments.chain(site.probability.clone()).collect();
        for (position, text) in &site.metadata {
            arguments.insert(
                *position,
                format!("metadata !\"{}\"", quoted(text).trim_matches('"')),
            );
        }
        arguments
    }

    fn compute_text(&self, ty: &Type, compute: &Compute) -> String {
        let Compute { op, operands, .. } = compute;
        let flags = compute.flags.text();
        let first = self.typed(operands[0]);
        if let Some(site) = &compute.site {
            let mut arguments = self.arguments(operands, site);
            if let Some((_, predicate)) = op.predicate() {
                arguments.insert(2, format!("metadata !\"{predicate}\""));
            }
            return intrinsic_text(
                compute.flags,
                ty,
                site,
                &self.scalar_intrinsic_name(ty, compute),
                arguments,
            );
        }
        match (op.form(), op.predicate()) {
            (form, _) if form.is_cast() => format!("{op}{flags} {first} to {ty}"),
            (Form::Select | Form::FloatUnary, _) => {
                format!(
                    "{op}{flags} {}",
                    joined(operands.iter().map(|id| self.typed(*id)))
                )
            }
            (_, Some((opcode, predicate))) => {
                format!(
                    "{opcode}{flags} {predicate} {first}, {}",
                    self.operand_text(operands[1])
                )
            }
            (_, None) => format!("{op}{flags} {first}, {}", self.operand_text(operands[1])),
        }
    }

    fn scalar_intrinsic_name(
        &self,
        ty: &Type,
        Compute {
            op, mode, operands, ..
        }: &Compute,
    ) -> String {
        let operand = |at: usize| &self.values[operands[at.min(operands.len() - 1)]].ty;
        let types = match op.form() {
            _ if mode.reduces() => vec![operand(1)],
            Form::CallVoid => Vec::new(),
            Form::Select => vec![ty],
            Form::CallWithExponent => vec![ty, operand(1)],
            Form::CallForExponent => ty.members(),
            form if form.is_cast() || matches!(form, Form::CallThreeWay | Form::CallToInteger) => {
                vec![ty, operand(0)]
            }
            _ => vec![operand(0)],
        };
        mangled(
            Mode::intrinsic(*mode, *op).unwrap_or_else(|| Op::name(*op).into()),
            &types,
        )
    }

    fn vector_text(
        &self,
        ty: &Type,
        VectorInstruction { op, operands, site }: &VectorInstruction,
    ) -> String {
        let operand = |at: usize| &self.values[operands[at]].ty;
        let Some(site) = site else {
            let cast = if *op == VectorOp::Reshape {
                format!(" to {ty}")
            } else {
                String::new()
            };
            // LLVM writes a mask lane by lane, even where all are the same.
            let typed = |(at, id): (usize, &ValueId)| match &self.values[*id].definition {
                Definition::Constant(lanes)
                    if (*op, at) == (VectorOp::Shuffle, 2)
                        && self.operand_text(*id).starts_with("splat") =>
                {
                    let lane = format!("i32 {}", Type::Int(32).constant_text(&lanes[..1]));
                    format!("{} <{}>", operand(at), joined(vec![lane; lanes.len()]))
                }
                _ => self.typed(*id),
            };
            return format!(
                "{} {}{cast}",
                op.name(),
                joined(operands.iter().enumerate().map(typed))
            );
        };
        intrinsic_text(
            Flags::NONE,
            ty,
            site,
            &self.vector_intrinsic_name(ty, *op, operands),
            self.arguments(operands, site),
        )
    }

    fn vector_intrinsic_name(&self, ty: &Type, op: VectorOp, operands: &[ValueId]) -> String {
        let operand = |at: usize| &self.values[operands[at]].ty;
        let types = match op {
            VectorOp::ExtractPart | VectorOp::ActiveLanes => vec![ty, operand(0)],
            VectorOp::InsertPart => vec![ty, operand(1)],
            VectorOp::Deinterleave(_) => vec![operand(0)],
            _ => vec![ty],
        };
        mangled(op.name(), &types)
    }

    /// Leaves out the call's function attributes.
    fn call_text(&self, id: ValueId, call: &Call) -> String {
        let (written, convention, callee) = match &call.form {
            CallForm::Function {
                written,
                convention,
                ..
            } => {
                let callee = self.operand_text(call.operands[call.operands.len() - 1]);
                (written, *convention, callee)
            }
            CallForm::Assembly { written, text } => (written, 0, text.clone()),
            CallForm::Access { words, .. } => return self.access_text(call, words),
            CallForm::Builtin(opcode @ (Builtin::VaArg | Builtin::AddrSpaceCast)) => {
                let separator = if *opcode == Builtin::VaArg {
                    ","
                } else {
                    " to"
                };
                let operand = self.typed(call.operands[0]);
                return format!(
                    "{} {operand}{separator} {}",
                    opcode.name(),
                    self.values[id].ty
                );
            }
            CallForm::Builtin(builtin) => (
                &self.values[id].ty.to_string(),
                0,
                format!("@{}", builtin.name()),
            ),
        };
        let tail = if call.site.is_tail { "tail " } else { "" };
        let opcode = if self.unwinds_to(id).is_some() {
            "invoke"
        } else {
            "call"
        };
        format!(
            "{tail}{opcode}{} {}{}{written} {callee}({})",
            call.flags.text(),
            convention_text(convention),
            call.site.result.text(&self.values[id].ty),
            joined(self.arguments(call.arguments(), &call.site))
        )
    }

    /// An atomic or volatile access, or a fence: its `words`, with its operands between them.
    fn access_text(&self, access: &Call, words: &[String]) -> String {
        let align = access
            .site
            .arguments
            .iter()
            .map(|argument| argument.pointer.align.max(1))
            .max();
        let align = align.map_or(String::new(), |align| format!(", align {align}"));
        let operands = access
            .operands
            .iter()
            .map(|id| self.operand_text(*id))
            .chain([align]);
        words
            .iter()
            .zip(operands)
            .map(|(word, operand)| format!("{word}{operand}"))
            .collect()
    }

    /// A terminator on one line, without its metadata.
    pub fn terminator_text(&self, block: BlockId) -> String {
        let label = |to: &BlockId| format!("label %{}", self.labels[*to]);
        match &self.blocks[block].terminator {
            Terminator::Return(None) => "ret void".into(),
            Terminator::Return(Some(value)) => format!("ret {}", self.typed(*value)),
            Terminator::Jump(to) => format!("br {}", label(to)),
            Terminator::Branch {
                condition,
                then,
                otherwise,
            } => {
                format!(
                    "br {}, {}, {}",
                    self.typed(*condition),
                    label(then),
                    label(otherwise)
                )
            }
            Terminator::Switch {
                value,
                default,
                cases,
            } => {
                let ty = &self.values[*value].ty;
                let case = |(bits, to): &(UBig, BlockId)| {
                    format!(
                        "{ty} {}, {} ",
                        ty.constant_text(&[Scalar::Int(bits.clone())]),
                        label(to)
                    )
                };
                let cases: String = cases.iter().map(case).collect();
                format!(
                    "switch {}, {} [ {cases}]",
                    self.typed(*value),
                    label(default)
                )
            }
            Terminator::Invoke { normal, unwind } => {
                format!("to {} unwind {}", label(normal), label(unwind))
            }
            Terminator::Resume(value) => format!("resume {}", self.typed(*value)),
            Terminator::Unreachable => "unreachable".into(),
        }
    }
}
