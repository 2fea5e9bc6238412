//! A lifted function: blocks of instructions, each with its effects on memory and its calls.

use super::state::State;
use crate::frontend::machine::graph::{Graph, Node};
use crate::frontend::machine::object::Place;
use crate::frontend::machine::semantics::{Instruction, Position, Transfer};
use crate::ir::machine::{Prototype, Register};
use crate::ir::{Op, Reason};
use std::ops::Range;

/// Why a function cannot be lifted. Each is said of it as in "f has ...".
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unlifted {
    /// A noun phrase, and the instruction with its place.
    #[error("{0} `{1}`")]
    At(String, String),
    #[error("{0}")]
    Whole(String),
    #[error("a call of {0}, whose signature is not known")]
    NoSignature(String),
}

#[derive(Default)]
pub struct Body {
    pub graph: Graph,
    /// In reverse postorder. The first has no predecessor, and no instruction.
    pub blocks: Vec<Block>,
    pub objects: Vec<StackObject>,
    /// For each scalar of the arguments.
    pub inputs: Vec<Node>,
    /// A call could have had one of several prototypes.
    pub has_guessed_call: bool,
    /// It stores below the stack pointer.
    pub uses_red_zone: bool,
}

/// A part of the frame that is memory, since its address is taken. The rest becomes SSA values.
#[derive(Clone, Debug, PartialEq)]
pub struct StackObject {
    pub offset: i64,
    pub size: u64,
    /// The name of the source's `alloca` that it stands for.
    pub name: Option<String>,
    /// If it is a `byval` argument, the lane of the pointer to it.
    pub argument: Option<usize>,
}

#[derive(Default)]
pub struct Block {
    pub label: String,
    pub is_reached: bool,
    pub predecessors: Vec<usize>,
    pub phis: Vec<(Node, Position)>,
    pub steps: Vec<Step>,
    pub exit: Exit,
    pub state_at_exit: State,
}

/// One instruction, or else the entry to the function.
#[derive(Default)]
pub struct Step {
    pub instruction: Option<Instruction>,
    /// The place that its operand names.
    pub named: Option<Place>,
    /// The numbers of the nodes that it was the first to make.
    pub made: Range<u32>,
    pub effects: Vec<Effect>,
    pub result: Option<(Register, Node)>,
}

pub enum Effect {
    /// `whole` says which load this is a piece of: its block, its step, and its count within that.
    Load {
        address: Node,
        result: Node,
        align: u64,
        whole: LoadKey,
        low: u32,
        /// A `switch` stands for it, and holds just where it is in bounds.
        is_table_entry: bool,
    },
    Store {
        address: Node,
        value: Node,
        align: u64,
    },
    Transfer(Transfer, [Node; 3]),
    Call(Box<Call>),
    /// A function of the C library or of the compiler's runtime that is this operation.
    Operation {
        op: Op,
        operands: Vec<Node>,
        result: Node,
    },
    Check {
        holds: Node,
        reason: Reason,
        kind: CheckKind,
    },
    /// The stack pointer passes the object with this number.
    Lifetime {
        object: usize,
        starts: bool,
    },
}

pub type LoadKey = (usize, usize, usize);

#[derive(Clone, Copy, PartialEq)]
pub enum CheckKind {
    /// The processor faults otherwise.
    Fault,
    /// The ABI has a narrow integer extended.
    Extension,
    /// Any other rule of the ABI.
    Convention,
}

pub struct Call {
    pub callee: Result<String, Node>,
    pub prototype: Prototype,
    /// For each scalar of the arguments its value or, for `byval`, the pieces of the bytes.
    pub arguments: Vec<Vec<Node>>,
    pub results: Vec<Node>,
    /// The offset of the stack pointer before it.
    pub stack_pointer: i64,
}

#[derive(Default)]
pub enum Exit {
    Jump(usize),
    Branch {
        condition: Node,
        then: usize,
        otherwise: usize,
    },
    /// The index must be one of the cases.
    Switch {
        index: Node,
        cases: Vec<(u128, usize)>,
    },
    Return(Vec<Node>),
    Trap,
    #[default]
    Unreachable,
}

impl StackObject {
    pub fn offsets(&self) -> Range<i64> {
        self.offset..self.offset + self.size as i64
    }
}

impl Effect {
    pub fn operands(&self) -> Vec<Node> {
        match self {
            Effect::Load {
                is_table_entry: true,
                ..
            } => Vec::new(),
            Effect::Load { address, .. } => vec![*address],
            Effect::Store { address, value, .. } => vec![*address, *value],
            Effect::Transfer(_, operands) => operands.to_vec(),
            Effect::Call(call) => call
                .arguments
                .iter()
                .flatten()
                .chain(call.callee.as_ref().err())
                .copied()
                .collect(),
            Effect::Operation { operands, .. } => operands.clone(),
            Effect::Check { holds, .. } => vec![*holds],
            Effect::Lifetime { .. } => Vec::new(),
        }
    }
}

impl Exit {
    pub fn operands(&self) -> Vec<Node> {
        match self {
            Exit::Branch {
                condition: only, ..
            }
            | Exit::Switch { index: only, .. } => vec![*only],
            Exit::Return(lanes) => lanes.clone(),
            _ => Vec::new(),
        }
    }

    /// A block is listed once for each edge to it.
    pub fn successors(&self) -> Vec<usize> {
        match self {
            Exit::Jump(to) => vec![*to],
            Exit::Branch {
                then, otherwise, ..
            } => vec![*then, *otherwise],
            Exit::Switch { cases, .. } => cases.iter().map(|(_, to)| *to).collect(),
            _ => Vec::new(),
        }
    }
}

impl Block {
    pub fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.steps.iter().flat_map(|step| &step.effects)
    }
}
