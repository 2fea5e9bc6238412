//! An owned, plain form of a function. It holds what was read and gives none of it a meaning.

mod edit;
mod environment;
mod floats;
mod flow;
mod instruction_text;
mod op;
mod pair;
mod print;
mod types;
mod vectors;

pub use environment::Environment;
pub use floats::{Denormals, Flushing, Format};
pub use flow::BlockOrder;
pub use op::{Flag, Flags, Form, Op};
pub use pair::{Module, Pair};
pub use print::{joined_in_runs, quoted, signed_text};
pub use types::{Scalar, Type};
pub use vectors::{Mode, VectorInstruction, VectorOp};

use dashu_int::UBig;

/// The most lanes in one vector or aggregate.
pub const MAX_LANES: usize = 4096;

/// An index into [`Function::values`].
pub type ValueId = usize;
/// An index into [`Function::blocks`]. Block 0 is the entry.
pub type BlockId = usize;

#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Without the `@`, and unquoted.
    pub name: String,
    pub convention: u32,
    pub parameters: Vec<Parameter>,
    pub result: Type,
    pub result_attributes: Attributes,
    pub promises: Promises,
    pub environment: Environment,
    /// Arguments, constants and instructions alike.
    pub values: Vec<Value>,
    pub blocks: Vec<Block>,
    /// The name of each value as LLVM prints it, without the `%`. Empty for constants and `void`.
    pub names: Vec<String>,
    pub labels: Vec<String>,
    /// Attributes that have no meaning for refinement. They only count against being identical.
    pub inert: Vec<String>,
    /// Attributes that may give its floats a freedom that rungs does not model, as they are written.
    pub set_aside: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub value: ValueId,
    pub attributes: Attributes,
}

/// The attributes of one argument or result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    pub noundef: bool,
    pub range: Option<Range>,
    /// The classes of float that are ruled out, in the bits of `llvm.is.fpclass`.
    pub nofpclass: u16,
    /// `signext` and its kin, which the two functions must agree on.
    pub abi: Vec<&'static str>,
}

/// From `start` up to but not including `end`, wrapping around. Empty when they are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub start: UBig,
    pub end: UBig,
}

/// The function attributes that make some behaviour undefined.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Promises {
    pub noreturn: bool,
    pub willreturn: bool,
    pub mustprogress: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub ty: Type,
    pub definition: Definition,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    Argument,
    /// One scalar for each lane of the type.
    Constant(Vec<Scalar>),
    Compute(Compute),
    Vector(VectorInstruction),
    Freeze(ValueId),
    Phi(Vec<(BlockId, ValueId)>, Flags),
    Extract {
        aggregate: ValueId,
        path: Vec<u32>,
    },
    Insert {
        aggregate: ValueId,
        element: ValueId,
        path: Vec<u32>,
    },
    Trap,
}

/// An instruction or intrinsic that applies a scalar operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Compute {
    pub op: Op,
    pub mode: Mode,
    pub flags: Flags,
    pub operands: Vec<ValueId>,
    /// Present on intrinsics only.
    pub site: Option<Box<CallSite>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallSite {
    /// One for each operand.
    pub arguments: Vec<Attributes>,
    pub result: Attributes,
    /// `!range` metadata: the result lies in one of these. Empty when there is none.
    pub ranges: Vec<Range>,
    /// The last operand of `llvm.expect.with.probability`, as printed.
    pub probability: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// Phis come first.
    pub body: Vec<ValueId>,
    pub terminator: Terminator,
    /// The terminator carries `llvm.loop.mustprogress`.
    pub must_progress: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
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
    #[default]
    Unreachable,
}

impl Function {
    pub fn add_value(&mut self, name: String, ty: Type, definition: Definition) -> ValueId {
        self.values.push(Value { ty, definition });
        self.names.push(name);
        self.values.len() - 1
    }

    pub fn width(&self, value: ValueId) -> u32 {
        self.values[value].ty.width()
    }

    /// The width of each lane of each argument, in order.
    pub fn input_lanes(&self) -> Vec<u32> {
        self.parameters.iter().flat_map(|parameter| self.values[parameter.value].ty.lanes()).collect()
    }

    /// Each parameter with the positions of its lanes among [`Self::input_lanes`].
    pub fn parameter_lanes(&self) -> impl Iterator<Item = (&Parameter, std::ops::Range<usize>)> {
        self.parameters.iter().scan(0, |next: &mut usize, parameter| {
            let start: usize = *next;
            *next += self.values[parameter.value].ty.lane_count();
            Some((parameter, start..*next))
        })
    }

    pub fn input_scalars(&self) -> Vec<&Type> {
        self.parameters.iter().flat_map(|parameter| self.values[parameter.value].ty.scalars()).collect()
    }

    pub fn computes(&self) -> impl Iterator<Item = (ValueId, &Compute)> {
        self.instructions().filter_map(|id| match &self.values[id].definition {
            Definition::Compute(compute) => Some((id, compute)),
            _ => None,
        })
    }

    pub fn instructions(&self) -> impl Iterator<Item = ValueId> {
        self.blocks.iter().flat_map(|block| block.body.iter().copied())
    }

    /// Terminators included.
    pub fn instruction_count(&self) -> usize {
        self.blocks.iter().map(|block| block.body.len() + 1).sum()
    }

    /// Every scalar that stands in a constant or a `switch`, with its type.
    pub fn constants(&self) -> Vec<(&Type, Scalar)> {
        let mut found: Vec<(&Type, Scalar)> = Vec::new();
        for value in &self.values {
            if let Definition::Constant(lanes) = &value.definition {
                found.extend(value.ty.scalars().into_iter().zip(lanes.iter().cloned()));
            }
        }
        for block in &self.blocks {
            if let Terminator::Switch { value, cases, .. } = &block.terminator {
                found.extend(cases.iter().map(|(case, _)| (&self.values[*value].ty, Scalar::Int(case.clone()))));
            }
        }
        found
    }

    /// How many times each value is an operand.
    pub fn use_counts(&self) -> Vec<usize> {
        let mut counts: Vec<usize> = vec![0; self.values.len()];
        let in_bodies = self.instructions().flat_map(|id| self.values[id].definition.operands());
        for operand in in_bodies.chain(self.blocks.iter().filter_map(|block| block.terminator.operand())) {
            counts[operand] += 1;
        }
        counts
    }

    /// The same up to names.
    pub fn is_identical_to(&self, other: &Function) -> bool {
        let Function { name: _, names: _, labels: _, convention, parameters, result, .. } = self;
        let Function { result_attributes, promises, environment, values, blocks, inert, set_aside, .. } = self;
        (convention, parameters, result) == (&other.convention, &other.parameters, &other.result)
            && (result_attributes, promises, inert) == (&other.result_attributes, &other.promises, &other.inert)
            && (environment, set_aside, values, blocks)
                == (&other.environment, &other.set_aside, &other.values, &other.blocks)
    }
}

impl Definition {
    pub fn site(&self) -> Option<&CallSite> {
        match self {
            Definition::Compute(Compute { site, .. }) | Definition::Vector(VectorInstruction { site, .. }) => {
                site.as_deref()
            }
            _ => None,
        }
    }

    pub fn site_mut(&mut self) -> Option<&mut CallSite> {
        match self {
            Definition::Compute(Compute { site, .. }) | Definition::Vector(VectorInstruction { site, .. }) => {
                site.as_deref_mut()
            }
            _ => None,
        }
    }

    pub fn flags(&self) -> Flags {
        match self {
            Definition::Compute(Compute { flags, .. }) | Definition::Phi(_, flags) => *flags,
            _ => Flags::NONE,
        }
    }

    pub fn operands(&self) -> Vec<ValueId> {
        match self {
            Definition::Argument | Definition::Constant(_) | Definition::Trap => Vec::new(),
            Definition::Compute(Compute { operands, .. }) | Definition::Vector(VectorInstruction { operands, .. }) => {
                operands.clone()
            }
            Definition::Freeze(value) | Definition::Extract { aggregate: value, .. } => vec![*value],
            Definition::Phi(incoming, _) => incoming.iter().map(|(_, value)| *value).collect(),
            Definition::Insert { aggregate, element, .. } => vec![*aggregate, *element],
        }
    }

    pub fn operands_mut(&mut self) -> Vec<&mut ValueId> {
        match self {
            Definition::Argument | Definition::Constant(_) | Definition::Trap => Vec::new(),
            Definition::Compute(Compute { operands, .. }) | Definition::Vector(VectorInstruction { operands, .. }) => {
                operands.iter_mut().collect()
            }
            Definition::Freeze(value) | Definition::Extract { aggregate: value, .. } => vec![value],
            Definition::Phi(incoming, _) => incoming.iter_mut().map(|(_, value)| value).collect(),
            Definition::Insert { aggregate, element, .. } => vec![aggregate, element],
        }
    }
}

impl CallSite {
    /// With no attribute.
    pub fn bare(operands: usize) -> Box<CallSite> {
        Box::new(CallSite { arguments: vec![Attributes::default(); operands], ..CallSite::default() })
    }
}

impl Compute {
    pub fn new(op: Op, flags: Flags, operands: Vec<ValueId>) -> Compute {
        Compute {
            op,
            mode: Mode::Lanes,
            flags,
            site: op.is_intrinsic().then(|| CallSite::bare(operands.len())),
            operands,
        }
    }

    /// Whether its flags allow a rewrite that can change what it gives.
    pub fn is_loose(&self) -> bool {
        self.flags.licences() != Flags::NONE && self.op.is_arithmetic() && self.op.form() != Form::FloatCompare
    }
}

impl Attributes {
    /// Whether a value passes through unchanged and unchecked.
    pub fn promise_nothing(&self) -> bool {
        !self.noundef && self.range.is_none() && self.nofpclass == 0
    }
}

impl Terminator {
    pub fn operand(&self) -> Option<ValueId> {
        match self {
            Terminator::Return(value) => *value,
            Terminator::Branch { condition: value, .. } | Terminator::Switch { value, .. } => Some(*value),
            Terminator::Jump(_) | Terminator::Unreachable => None,
        }
    }

    pub fn operand_mut(&mut self) -> Option<&mut ValueId> {
        match self {
            Terminator::Return(value) => value.as_mut(),
            Terminator::Branch { condition: value, .. } | Terminator::Switch { value, .. } => Some(value),
            Terminator::Jump(_) | Terminator::Unreachable => None,
        }
    }

    pub fn successors_mut(&mut self) -> Vec<&mut BlockId> {
        match self {
            Terminator::Return(_) | Terminator::Unreachable => Vec::new(),
            Terminator::Jump(to) => vec![to],
            Terminator::Branch { then, otherwise, .. } => vec![then, otherwise],
            Terminator::Switch { default, cases, .. } => cases.iter_mut().map(|(_, to)| to).chain([default]).collect(),
        }
    }

    pub fn successors(&self) -> Vec<BlockId> {
        match self {
            Terminator::Return(_) | Terminator::Unreachable => Vec::new(),
            Terminator::Jump(to) => vec![*to],
            Terminator::Branch { then, otherwise, .. } => vec![*then, *otherwise],
            Terminator::Switch { default, cases, .. } => cases.iter().map(|(_, to)| *to).chain([*default]).collect(),
        }
    }
}
