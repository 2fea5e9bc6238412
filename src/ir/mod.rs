//! An owned, plain form of a function. It holds what was read and gives none of it a meaning.

mod aliasing;
pub mod analysis;
mod approximation;
mod attributes;
mod digest;
mod edit;
mod floats;
mod flow;
mod globals;
mod indices;
mod instruction_text;
mod loops;
mod memory;
mod memory_text;
mod objects;
mod op;
mod pair;
mod platform;
mod print;
mod promote;
mod resize;
mod symbols;
mod types;
mod vectors;

pub use aliasing::{Aliasing, Field, Scope, TypeNode, TypeTag, group_text};
pub use approximation::{Approximation, ApproximationKind, Direction};
pub use attributes::{Attributes, FnAttributes, Pointee, PointerAttributes, Range, Usage};
pub use floats::{Denormals, Flushing, Format};
pub use flow::BlockOrder;
pub use globals::{
    AccessKind, Body, Call, CallAttributes, CallForm, Callee, Cell, Declaration, Global,
};
pub use indices::{BlockId, LoopId, Side, ValueId};
pub use loops::{Loop, Loops};
pub use memory::{
    Access, Bundle, Family, MemoryInstruction, MemoryOp, OBJECT_BITS, OffsetFlags, PROVENANCE_BITS,
    Piece, Pointer, Space, Stride, TAG_BITS,
};
pub use memory_text::convention_text;
pub use objects::{ERRNO_OBJECT, FIRST_LOCAL, FIRST_PRIVATE, Local, Objects};
pub use op::{Flag, Flags, Form, Op};
pub use pair::{Module, Pair};
pub use platform::Platform;
pub use print::{joined_in_runs, quoted, signed_text};
pub use symbols::{Contents, Linkage, Structor, Symbol, SymbolKind, Symbols, Uses};
pub use types::{Scalar, Type};
pub use vectors::{Mode, VectorInstruction, VectorOp};

use dashu_int::UBig;
use index_vec::{IndexVec, index_vec};
use std::{collections::BTreeSet, sync::Arc};

/// The most lanes in one vector or aggregate.
pub const MAX_LANES: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Without the `@`, and unquoted.
    pub name: String,
    pub convention: u32,
    pub parameters: Vec<Parameter>,
    pub is_variadic: bool,
    pub result: Type,
    pub result_attributes: Attributes,
    pub fn_attributes: FnAttributes,
    pub platform: Platform,
    /// Arguments, constants and instructions alike.
    pub values: IndexVec<ValueId, Value>,
    pub blocks: IndexVec<BlockId, Block>,
    /// The constant expressions, each after its operands. They are computed on entry.
    pub preamble: Vec<ValueId>,
    /// Those that it mentions, and those that the constants among them do.
    pub globals: Vec<Arc<Global>>,
    /// The name of each value as LLVM prints it, without the `%`. Empty for constants and `void`.
    pub names: IndexVec<ValueId, String>,
    pub labels: IndexVec<BlockId, String>,
    /// Attributes that have no meaning for refinement. They only count against being identical.
    pub inert: Vec<String>,
    /// Attributes that may give its floats a freedom that rungs does not model, as they are written.
    pub unmodelled_attributes: Vec<String>,
    /// `allockind`, `allocsize` and their kin, which tell passes more than rungs reads.
    pub allocator: BTreeSet<String>,
    /// What pairing and linking could not carry over exactly.
    pub approximations: BTreeSet<Approximation>,
    /// Where the facts come from that pairing has added to it.
    pub given: BTreeSet<Given>,
    /// The lines that a module needs in order to hold it: its layout, and the types and metadata that only text mentions.
    pub context: BTreeSet<String>,
    pub personality: Option<ValueId>,
    /// For an instruction that stands for another, the text of that one.
    pub originals: std::collections::BTreeMap<ValueId, String>,
    /// For a value from the body of a library function, the user's call that brought it.
    pub library_calls: std::collections::BTreeMap<ValueId, ValueId>,
    /// No other module can call it.
    pub is_local: bool,
    /// Each callee that both modules define has a result of its own in the same run.
    pub callees_have_results: bool,
    /// From the debug information, such as `zlib.c:12`: for instructions, and for the terminators of blocks.
    pub lines: std::collections::BTreeMap<ValueId, String>,
    pub last_lines: std::collections::BTreeMap<BlockId, String>,
    /// Where on its line each instruction comes from.
    pub columns: std::collections::BTreeMap<ValueId, u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Given {
    LibraryTable,
    FrontEnd,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Parameter {
    pub value: ValueId,
    pub attributes: Attributes,
}

impl Parameter {
    pub fn is_noalias(&self) -> bool {
        self.attributes.pointer.usage.contains(Usage::NOALIAS)
    }
}

#[derive(Clone, Debug, PartialEq, Hash)]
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
    Memory(MemoryInstruction),
    Call(Call),
    /// `landingpad`, with a clause for each operand: `catch` or `filter`.
    Landing {
        is_cleanup: bool,
        clauses: Vec<(&'static str, ValueId)>,
    },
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
    /// `tail` or `musttail`, on a call that can reach memory.
    pub is_tail: bool,
    pub aliasing: Option<Arc<Aliasing>>,
    /// The function attributes on a call of an intrinsic that may be false of it.
    pub fn_attributes: FnAttributes,
    /// `allockind`, `allocsize` and their kin.
    pub allocator: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Block {
    /// Phis come first.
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
    /// Of the call that ends the block's body.
    Invoke {
        normal: BlockId,
        unwind: BlockId,
    },
    Resume(ValueId),
    #[default]
    Unreachable,
}

impl Function {
    pub fn add_value(&mut self, name: String, ty: Type, definition: Definition) -> ValueId {
        self.values.push(Value { ty, definition });
        self.names.push(name)
    }

    pub fn width(&self, value: ValueId) -> u32 {
        self.values[value].ty.width()
    }

    /// The width of each lane of each argument, in order.
    pub fn input_lanes(&self) -> Vec<u32> {
        self.parameters
            .iter()
            .flat_map(|parameter| self.values[parameter.value].ty.lanes())
            .collect()
    }

    /// Each parameter with the positions of its lanes among [`Self::input_lanes`].
    pub fn parameter_lanes(&self) -> impl Iterator<Item = (&Parameter, std::ops::Range<usize>)> {
        self.parameters
            .iter()
            .scan(0, |next: &mut usize, parameter| {
                let start = *next;
                *next += self.values[parameter.value].ty.lane_count();
                Some((parameter, start..*next))
            })
    }

    pub fn input_scalars(&self) -> Vec<&Type> {
        self.parameters
            .iter()
            .flat_map(|parameter| self.values[parameter.value].ty.scalars())
            .collect()
    }

    /// The number that a scalar constant is.
    pub fn literal(&self, id: ValueId) -> Option<u64> {
        let Definition::Constant(lanes) = &self.values[id].definition else {
            return None;
        };
        lanes
            .first()
            .filter(|_| lanes.len() == 1)?
            .int()?
            .try_into()
            .ok()
    }

    /// The same, read as signed.
    pub fn signed_literal(&self, id: ValueId) -> Option<i64> {
        let (bits, spare) = (self.literal(id)?, u64::BITS.checked_sub(self.width(id))?);
        Some((bits << spare) as i64 >> spare)
    }

    pub fn computes(&self) -> impl Iterator<Item = (ValueId, &Compute)> {
        self.instructions()
            .filter_map(|id| match &self.values[id].definition {
                Definition::Compute(compute) => Some((id, compute)),
                _ => None,
            })
    }

    pub fn instructions(&self) -> impl Iterator<Item = ValueId> {
        self.blocks
            .iter()
            .flat_map(|block| block.body.iter().copied())
    }

    /// Terminators included.
    pub fn instruction_count(&self) -> usize {
        self.blocks.iter().map(|block| block.body.len() + 1).sum()
    }

    /// Every scalar that stands in a constant or a `switch`, with its type.
    pub fn constants(&self) -> Vec<(&Type, Scalar)> {
        let mut found = Vec::new();
        for value in &self.values {
            if let Definition::Constant(lanes) = &value.definition {
                found.extend(value.ty.scalars().into_iter().zip(lanes.iter().cloned()));
            }
        }
        for block in &self.blocks {
            if let Terminator::Switch { value, cases, .. } = &block.terminator {
                found.extend(
                    cases
                        .iter()
                        .map(|(case, _)| (&self.values[*value].ty, Scalar::Int(case.clone()))),
                );
            }
        }
        found
    }

    /// How many times each value is an operand.
    pub fn use_counts(&self) -> IndexVec<ValueId, usize> {
        let mut counts = index_vec![0; self.values.len()];
        let in_bodies = self
            .preamble
            .iter()
            .copied()
            .chain(self.instructions())
            .flat_map(|id| self.values[id].definition.operands());
        for operand in in_bodies.chain(
            self.blocks
                .iter()
                .filter_map(|block| block.terminator.operand()),
        ) {
            counts[operand] += 1;
        }
        counts
    }

    /// `optnone`: its front end has left out what only passes would read, such as `!tbaa` and lifetime markers.
    pub fn is_unoptimised(&self) -> bool {
        self.inert
            .iter()
            .any(|attribute| attribute.starts_with("optnone"))
    }

    /// The value of an attribute such as `"target-cpu"`.
    pub fn string_attribute(&self, key: &str) -> Option<&str> {
        self.inert
            .iter()
            .find_map(|attribute| attribute.strip_prefix(key)?.strip_prefix('='))
    }

    /// Whether it takes, returns or passes on a float or a vector of at least so many bits.
    pub fn passes_in_vector_registers(&self, least_bits: u32) -> bool {
        let is_wide = |part: &Type| {
            (part.format().is_some() || part.element() != part)
                && part.lanes().into_iter().sum::<u32>() >= least_bits
        };
        let in_calls = self
            .calls()
            .flat_map(|(id, call)| call.arguments().iter().copied().chain([id]));
        let passed = self
            .parameters
            .iter()
            .map(|parameter| parameter.value)
            .chain(in_calls);
        passed
            .map(|id| &self.values[id].ty)
            .chain([&self.result])
            .any(|ty| ty.has_part(&is_wide))
    }

    /// The same up to names.
    pub fn is_identical_to(&self, other: &Function) -> bool {
        self.is_written_like(other) && self.globals == other.globals
    }

    /// The same, though its module may say something else of a global that it mentions.
    pub fn is_written_like(&self, other: &Function) -> bool {
        let Function {
            name: _,
            names: _,
            labels: _,
            convention,
            parameters,
            result,
            ..
        } = self;
        let Function {
            result_attributes,
            fn_attributes,
            platform,
            values,
            blocks,
            inert,
            unmodelled_attributes,
            ..
        } = self;
        (convention, parameters, result) == (&other.convention, &other.parameters, &other.result)
            && (result_attributes, fn_attributes, inert)
                == (&other.result_attributes, &other.fn_attributes, &other.inert)
            && (platform, unmodelled_attributes, values, blocks)
                == (
                    &other.platform,
                    &other.unmodelled_attributes,
                    &other.values,
                    &other.blocks,
                )
            && (&self.allocator, self.personality) == (&other.allocator, other.personality)
            && self
                .globals
                .iter()
                .map(|global| &global.name)
                .eq(other.globals.iter().map(|global| &global.name))
    }
}

impl Definition {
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
        if let Definition::Memory(own) = self {
            Some(&own.op)
        } else {
            None
        }
    }

    pub fn flags(&self) -> Flags {
        match self {
            Definition::Compute(Compute { flags, .. })
            | Definition::Call(Call { flags, .. })
            | Definition::Phi(_, flags) => *flags,
            _ => Flags::NONE,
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
}

impl CallSite {
    /// With no attribute.
    pub fn bare(operands: usize) -> Box<CallSite> {
        Box::new(CallSite {
            arguments: vec![Attributes::default(); operands],
            ..CallSite::default()
        })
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
    pub fn allows_rewrites(&self) -> bool {
        self.flags.rewrite_flags() != Flags::NONE
            && self.op.is_arithmetic()
            && self.op.form() != Form::FloatCompare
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
