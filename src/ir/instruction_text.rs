//! Writes one instruction as LLVM would.

use super::print::joined;
use super::{
    CallSite, Compute, Definition, Flags, Form, Function, Mode, Op, Type, ValueId,
    VectorInstruction, VectorOp,
};

/// A type as it stands in the name of an intrinsic.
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
        other => other.to_string(),
    }
}

pub(super) fn mangled(name: String, types: &[&Type]) -> String {
    types
        .iter()
        .fold(name, |name, ty| format!("{name}.{}", suffix(ty)))
}

impl Function {
    /// Without metadata.
    pub fn instruction_text(&self, id: ValueId) -> String {
        if let Some(original) = self.originals.get(&id) {
            return original.clone();
        }
        let ty = &self.values[id].ty;
        let indices = |path: &[u32]| joined(path.iter().map(u32::to_string));
        let text = match &self.values[id].definition {
            Definition::Argument | Definition::Constant(_) => return self.typed(id),
            Definition::Compute(compute) => self.compute_text(ty, compute),
            Definition::Vector(instruction) => self.vector_text(ty, instruction),
            Definition::Memory(instruction) => self.memory_text(ty, instruction),
            Definition::Call(call) => self.event_text(
                if self.unwinds_to(id).is_some() {
                    "invoke"
                } else {
                    "call"
                },
                ty,
                call,
            ),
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

    pub(super) fn arguments(&self, operands: &[ValueId], site: &CallSite) -> Vec<String> {
        let arguments = operands
            .iter()
            .zip(&site.arguments)
            .map(|(id, own)| self.attributed(*id, own));
        arguments.chain(site.probability.clone()).collect()
    }

    fn compute_text(&self, ty: &Type, compute: &Compute) -> String {
        let Compute { op, operands, .. } = compute;
        let (flags, first) = (compute.flags.text(), self.typed(operands[0]));
        if let Some(site) = &compute.site {
            let mut arguments = self.arguments(operands, site);
            if let Some((_, predicate)) = op.predicate() {
                arguments.insert(2, format!("metadata !\"{predicate}\""));
            }
            return call_text(
                compute.flags,
                ty,
                site,
                &self.callee(ty, compute),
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

    fn callee(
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
        let types = match op {
            VectorOp::ExtractPart | VectorOp::ActiveLanes => vec![ty, operand(0)],
            VectorOp::InsertPart => vec![ty, operand(1)],
            VectorOp::Deinterleave(_) => vec![operand(0)],
            _ => vec![ty],
        };
        call_text(
            Flags::NONE,
            ty,
            site,
            &mangled(op.name(), &types),
            self.arguments(operands, site),
        )
    }
}

pub(super) fn call_text(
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
