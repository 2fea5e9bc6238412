//! What an instruction does, without its types, its predicate or the name of a user's callee.

use super::actions;
use crate::frontend::pattern::pattern;
use crate::ir::{AccessKind, CallForm, Definition, Function, MemoryOp, ValueId};
use std::fmt;

pattern!(
    /// The types at the end of an intrinsic's name.
    OVERLOADS,
    r"(\.((nx)?v\d+)?(i|b?f|p)\d+)+$"
);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Instruction(String),
    Intrinsic(String),
    /// With `load` or `store`.
    Volatile(&'static str),
}

impl Operation {
    pub fn of(function: &Function, id: ValueId) -> Operation {
        if let Some(name) = function.intrinsic_name(id) {
            return Operation::Intrinsic(OVERLOADS.replace(&name, "").into());
        }
        let opcode = match &function.values[id].definition {
            Definition::Call(call) => match call.form {
                CallForm::Access {
                    kind: AccessKind::VolatileLoad | AccessKind::VolatileStore,
                    opcode,
                    ..
                } => {
                    return Operation::Volatile(opcode.name());
                }
                CallForm::Access { opcode, .. } => Some(opcode.name()),
                _ => Some("call"),
            },
            Definition::Compute(compute) => compute.op.predicate().map(|(opcode, _)| opcode),
            other if matches!(other.memory_op(), Some(MemoryOp::Compare(..))) => Some("icmp"),
            _ => None,
        };
        Operation::Instruction(
            opcode.map_or_else(|| actions::operation_of(function, id), String::from),
        )
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Operation::Instruction(name) | Operation::Intrinsic(name) => out.write_str(name),
            Operation::Volatile(opcode) => write!(out, "{opcode} volatile"),
        }
    }
}
