//! Values, instructions, basic blocks and terminators.

use super::{
    Aliasing, BlockId, Call, CallSite, Flag, Flags, Form, MemoryInstruction, MemoryOp, Mode, Op,
    Rounding, Scalar, Type, ValueId, VectorInstruction,
};
use dashu_int::UBig;

/// An argument, a constant or an instruction. An instruction with no result has type `void`.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Value {
    pub ty: Type,
    pub definition: Definition,
}

/// How a value is computed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    Argument,
    /// One scalar for each lane of the type.
    Constant(Vec<Scalar>),
    Compute(Compute),
    Vector(VectorInstruction),
    Memory(MemoryInstruction),
    Call(Call),
    /// `landingpad`. Each clause is the word `catch` or `filter`, with its operand.
    Landing {
        is_cleanup: bool,
        clauses: Vec<(&'static str, ValueId)>,
    },
    Freeze(ValueId),
    Phi(Vec<(BlockId, ValueId)>, Flags),
    /// `extractvalue`.
    Extract {
        aggregate: ValueId,
        path: Vec<u32>,
    },
    /// `insertvalue`.
    Insert {
        aggregate: ValueId,
        element: ValueId,
        path: Vec<u32>,
    },
    /// `llvm.trap`.
    Trap,
}

/// An instruction or intrinsic that applies a scalar operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Compute {
    pub op: Op,
    pub mode: Mode,
    pub flags: Flags,
    pub rounding: Rounding,
    pub operands: Vec<ValueId>,
    /// Present on intrinsics only.
    pub site: Option<Box<CallSite>>,
}

/// A basic block.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Block {
    /// The instructions but for the terminator. Phis come first.
    pub body: Vec<ValueId>,
    pub terminator: Terminator,
    /// The terminator carries `llvm.loop.mustprogress`.
    pub must_progress: bool,
    /// The access groups in the terminator's `llvm.loop.parallel_accesses`.
    pub parallel_groups: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub enum Terminator {
    Return(Option<ValueId>),
    Jump(BlockId),
    Branch {
        condition: ValueId,
        then: BlockId,
        otherwise: BlockId,
    },
    Switch {
        value: ValueId,
        default: BlockId,
        cases: Vec<(UBig, BlockId)>,
    },
    /// The edges of an `invoke`. The call itself is the last instruction of the block's body.
    Invoke {
        normal: BlockId,
        unwind: BlockId,
    },
    Resume(ValueId),
    #[default]
    Unreachable,
}

impl Definition {
    /// The attributes of a call or an intrinsic, or those that stand for the metadata of a load.
    pub fn site(&self) -> Option<&CallSite> {
        match self {
            Definition::Compute(Compute { site, .. })
            | Definition::Vector(VectorInstruction { site, .. })
            | Definition::Memory(MemoryInstruction { site, .. }) => site.as_deref(),
            Definition::Call(call) => Some(&call.site),
            _ => None,
        }
    }

    pub fn site_mut(&mut self) -> Option<&mut CallSite> {
        match self {
            Definition::Compute(Compute { site, .. })
            | Definition::Vector(VectorInstruction { site, .. })
            | Definition::Memory(MemoryInstruction { site, .. }) => site.as_deref_mut(),
            Definition::Call(call) => Some(&mut call.site),
            _ => None,
        }
    }

    pub fn memory_op(&self) -> Option<&MemoryOp> {
        if let Definition::Memory(instruction) = self {
            Some(&instruction.op)
        } else {
            None
        }
    }

    pub fn is_alloca(&self) -> bool {
        matches!(self.memory_op(), Some(MemoryOp::Alloca { .. }))
    }

    pub fn flags(&self) -> Flags {
        match self {
            Definition::Compute(Compute { flags, .. })
            | Definition::Call(Call { flags, .. })
            | Definition::Phi(_, flags) => *flags,
            _ => Flags::NONE,
        }
    }

    /// Flips a flag. Does nothing unless this is a `Compute`, a call or a phi.
    pub fn toggle(&mut self, flag: Flag) {
        if let Definition::Compute(Compute { flags, .. })
        | Definition::Call(Call { flags, .. })
        | Definition::Phi(_, flags) = self
        {
            *flags = flags.toggled(flag);
        }
    }

    pub fn operands(&self) -> Vec<ValueId> {
        match self {
            Definition::Argument | Definition::Constant(_) | Definition::Trap => Vec::new(),
            Definition::Compute(Compute { operands, .. })
            | Definition::Vector(VectorInstruction { operands, .. })
            | Definition::Memory(MemoryInstruction { operands, .. })
            | Definition::Call(Call { operands, .. }) => operands.clone(),
            Definition::Landing { clauses, .. } => {
                clauses.iter().map(|(_, value)| *value).collect()
            }
            Definition::Freeze(value)
            | Definition::Extract {
                aggregate: value, ..
            } => vec![*value],
            Definition::Phi(incoming, _) => incoming.iter().map(|(_, value)| *value).collect(),
            Definition::Insert {
                aggregate, element, ..
            } => vec![*aggregate, *element],
        }
    }

    pub fn operands_mut(&mut self) -> Vec<&mut ValueId> {
        match self {
            Definition::Argument | Definition::Constant(_) | Definition::Trap => Vec::new(),
            Definition::Compute(Compute { operands, .. })
            | Definition::Vector(VectorInstruction { operands, .. })
            | Definition::Memory(MemoryInstruction { operands, .. })
            | Definition::Call(Call { operands, .. }) => operands.iter_mut().collect(),
            Definition::Landing { clauses, .. } => {
                clauses.iter_mut().map(|(_, value)| value).collect()
            }
            Definition::Freeze(value)
            | Definition::Extract {
                aggregate: value, ..
            } => vec![value],
            Definition::Phi(incoming, _) => incoming.iter_mut().map(|(_, value)| value).collect(),
            Definition::Insert {
                aggregate, element, ..
            } => vec![aggregate, element],
        }
    }

    pub fn aliasing(&self) -> &Aliasing {
        let aliasing = match self.memory_op() {
            Some(MemoryOp::Load(access) | MemoryOp::Store(access)) => access.aliasing.as_deref(),
            _ => self.site().and_then(|site| site.aliasing.as_deref()),
        };
        aliasing.unwrap_or(Aliasing::NONE)
    }

    /// Does nothing to an instruction that cannot carry alias metadata.
    pub fn set_aliasing(&mut self, aliasing: Aliasing) {
        if let Definition::Memory(MemoryInstruction {
            op: MemoryOp::Load(access) | MemoryOp::Store(access),
            ..
        }) = self
        {
            access.aliasing = aliasing.shared();
        } else if let Some(site) = self.site_mut() {
            site.aliasing = aliasing.shared();
        }
    }

    /// Whether it is a call, or an instruction that reads or writes the contents of memory.
    pub fn accesses_memory(&self) -> bool {
        use MemoryOp::*;
        matches!(self, Definition::Call(_))
            || matches!(
                self.memory_op(),
                Some(Load(_) | Store(_) | Copy | Move | Fill | MaskedLoad | MaskedStore)
            )
    }
}

impl Compute {
    pub fn new(op: Op, flags: Flags, operands: Vec<ValueId>) -> Compute {
        Compute {
            op,
            mode: Mode::Lanes,
            flags,
            rounding: Rounding::default(),
            site: op.is_intrinsic().then(|| CallSite::bare(operands.len())),
            operands,
        }
    }

    /// Whether a flag such as `reassoc` or `contract` allows a rewrite that can change the result.
    pub fn allows_rewrites(&self) -> bool {
        self.flags.rewrite_flags() != Flags::NONE
            && self.op.is_arithmetic()
            && self.op.form() != Form::FloatCompare
    }

    /// The operands that may be replaced by other values, which leaves out an `immarg`.
    pub fn free_operands(&self) -> &[ValueId] {
        // In the other modes, later operands are vectors, masks or lengths of differing types.
        let count = if self.mode == Mode::Lanes {
            self.operands.len() - usize::from(self.op.form().ends_with_literal())
        } else {
            1
        };
        &self.operands[..count]
    }
}

impl Terminator {
    pub fn operand(&self) -> Option<ValueId> {
        match self {
            Terminator::Return(value) => *value,
            Terminator::Branch {
                condition: value, ..
            }
            | Terminator::Switch { value, .. }
            | Terminator::Resume(value) => Some(*value),
            Terminator::Jump(_) | Terminator::Invoke { .. } | Terminator::Unreachable => None,
        }
    }

    pub fn operand_mut(&mut self) -> Option<&mut ValueId> {
        match self {
            Terminator::Return(value) => value.as_mut(),
            Terminator::Branch {
                condition: value, ..
            }
            | Terminator::Switch { value, .. }
            | Terminator::Resume(value) => Some(value),
            Terminator::Jump(_) | Terminator::Invoke { .. } | Terminator::Unreachable => None,
        }
    }

    pub fn successors_mut(&mut self) -> Vec<&mut BlockId> {
        match self {
            Terminator::Return(_) | Terminator::Resume(_) | Terminator::Unreachable => Vec::new(),
            Terminator::Invoke { normal, unwind } => vec![normal, unwind],
            Terminator::Jump(to) => vec![to],
            Terminator::Branch {
                then, otherwise, ..
            } => vec![then, otherwise],
            Terminator::Switch { default, cases, .. } => cases
                .iter_mut()
                .map(|(_, to)| to)
                .chain([default])
                .collect(),
        }
    }

    pub fn successors(&self) -> Vec<BlockId> {
        match self {
            Terminator::Return(_) | Terminator::Resume(_) | Terminator::Unreachable => Vec::new(),
            Terminator::Invoke { normal, unwind } => vec![*normal, *unwind],
            Terminator::Jump(to) => vec![*to],
            Terminator::Branch {
                then, otherwise, ..
            } => vec![*then, *otherwise],
            Terminator::Switch { default, cases, .. } => {
                cases.iter().map(|(_, to)| *to).chain([*default]).collect()
            }
        }
    }
}
