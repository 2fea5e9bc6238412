//! A function definition, and the basic queries on it.

mod calls;
mod features;
mod identity;
mod lanes;
mod originals;

pub use lanes::LaneSource;
pub use originals::{Original, OriginalKind};

use super::{
    Approximation, ApproximationKind, Attributes, Block, BlockId, Cell, Compute, Definition,
    Direction, FnAttributes, Global, MemoryInstruction, MemoryOp, Platform, Scalar, Stride,
    Terminator, Type, Usage, Value, ValueId,
};
use index_vec::{IndexVec, index_vec};
use originals::InliningGlue;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// A function definition, with all that a check needs to know of the module around it.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Without the `@`, and unquoted.
    pub name: String,
    /// The calling convention, as LLVM numbers it.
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
    /// The constant expressions, each after its operands. They are evaluated on entry.
    pub preamble: Vec<ValueId>,
    /// The globals that it refers to, directly or through the initialiser of a constant.
    pub globals: Vec<Arc<Global>>,
    /// The name of each value as LLVM prints it, without the `%`. Empty for constants and `void`.
    pub names: IndexVec<ValueId, String>,
    pub labels: IndexVec<BlockId, String>,
    /// Attributes that do not affect refinement. A difference in them only keeps two functions from
    /// being identical.
    pub inert: Vec<String>,
    /// Attributes such as `"no-nans-fp-math"`, as written, which relax floating-point semantics in
    /// a manner that rungs does not model.
    pub unmodelled_attributes: Vec<String>,
    /// `allockind`, `allocsize` and the like. Passes rely on them, but rungs gives them no meaning.
    pub allocator: BTreeSet<String>,
    /// What pairing and linking could not represent exactly.
    pub approximations: BTreeSet<Approximation>,
    /// The origins of the facts that pairing has added to the function.
    pub fact_origins: BTreeSet<FactOrigin>,
    /// The lines that a module needs in order to hold the printed function: the data layout, and
    /// the types and metadata that are kept only as text.
    pub context: BTreeSet<String>,
    pub personality: Option<ValueId>,
    /// For an instruction that rungs put in the place of one of the user's, the user's instruction.
    pub originals: BTreeMap<ValueId, Original>,
    pub inlining_glue: InliningGlue,
    /// For an instruction that linking added, the user's instruction that it is a part of.
    pub expanded_from: BTreeMap<ValueId, ValueId>,
    /// No other module can call it.
    pub is_local: bool,
    /// The same run also gives a verdict on each callee that both modules define.
    pub callees_have_results: bool,
    /// The source location of each instruction, such as `zlib.c:12`, from debug information.
    pub lines: BTreeMap<ValueId, String>,
    /// The source location of each block's terminator.
    pub terminator_lines: BTreeMap<BlockId, String>,
    /// The source column of each instruction.
    pub columns: BTreeMap<ValueId, u32>,
    /// The code that it was lifted from, if it was.
    pub machine: Option<Arc<super::machine::MachineCode>>,
}

/// Where a fact that is assumed of a function comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FactOrigin {
    /// LLVM's table of library functions.
    LibraryTable,
    /// The IR that the front end gave to the optimiser.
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

impl Function {
    /// Adds a value without putting it in a block.
    pub fn add_value(&mut self, name: String, ty: Type, definition: Definition) -> ValueId {
        self.values.push(Value { ty, definition });
        self.names.push(name)
    }

    pub fn is_machine_code(&self) -> bool {
        self.machine.is_some()
    }

    /// Records that the check is not exact at `place`.
    pub fn approximate(&mut self, kind: ApproximationKind, direction: Direction, place: String) {
        self.approximations.insert(Approximation {
            kind,
            direction,
            place,
        });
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

    /// The type of each lane of each argument, in order.
    pub fn input_scalars(&self) -> Vec<&Type> {
        self.parameters
            .iter()
            .flat_map(|parameter| self.values[parameter.value].ty.scalars())
            .collect()
    }

    /// The attributes of each parameter, and then those of the result.
    pub fn header_attributes(&self) -> impl Iterator<Item = &Attributes> {
        self.parameters
            .iter()
            .map(|parameter| &parameter.attributes)
            .chain([&self.result_attributes])
    }

    /// The bits of a constant that has one lane, if they fit in a `u64`.
    pub fn literal(&self, id: ValueId) -> Option<u64> {
        let Definition::Constant(lanes) = &self.values[id].definition else {
            return None;
        };
        let [lane] = &lanes[..] else {
            return None;
        };
        lane.int()?.try_into().ok()
    }

    /// Like [`Self::literal`], but sign-extended.
    pub fn signed_literal(&self, id: ValueId) -> Option<i64> {
        let bits = self.literal(id)?;
        let spare = u64::BITS.checked_sub(self.width(id))?;
        Some((bits << spare) as i64 >> spare)
    }

    /// The global whose address is the value `id`.
    pub fn global_at(&self, id: ValueId) -> Option<&Arc<Global>> {
        match self.values[id].definition.memory_op()? {
            MemoryOp::Global(at) => Some(&self.globals[*at]),
            _ => None,
        }
    }

    pub fn position_of_global(&self, name: &str) -> Option<usize> {
        self.globals.iter().position(|global| global.name == name)
    }

    /// The pointer that `id` is computed from by constant offsets alone, and their sum.
    pub fn base_and_offset(&self, mut id: ValueId) -> (ValueId, u64) {
        let mut total: u64 = 0;
        // Unreachable code may hold a cycle.
        for _ in 0..self.values.len() {
            let (operands, strides) = match &self.values[id].definition {
                Definition::Memory(MemoryInstruction {
                    op: MemoryOp::Identity,
                    operands,
                    ..
                }) => (operands, &[][..]),
                Definition::Memory(MemoryInstruction {
                    op: MemoryOp::Gep { strides, .. },
                    operands,
                    ..
                }) => (operands, &strides[..]),
                Definition::Phi(arms, _) if arms.len() == 1 => {
                    id = arms[0].1;
                    continue;
                }
                _ => break,
            };
            let add = |sum: u64, (stride, index): (&Stride, &ValueId)| match *stride {
                Stride::Field(offset) => Some(sum.wrapping_add(offset)),
                Stride::Element(size) => {
                    Some(sum.wrapping_add(size.wrapping_mul(self.signed_literal(*index)? as u64)))
                }
            };
            let Some(sum) = strides.iter().zip(&operands[1..]).try_fold(total, add) else {
                break;
            };
            (id, total) = (operands[0], sum);
        }
        (id, total)
    }

    /// The bytes of a constant global from the pointer `id` on.
    pub fn constant_bytes(&self, id: ValueId) -> Option<&[Cell]> {
        let (base, offset) = self.base_and_offset(id);
        self.global_at(base)?
            .contents
            .as_ref()?
            .get(usize::try_from(offset).ok()?..)
    }

    /// The instructions of all blocks, without terminators.
    pub fn instructions(&self) -> impl Iterator<Item = ValueId> {
        self.blocks
            .iter()
            .flat_map(|block| block.body.iter().copied())
    }

    /// The number of instructions, including terminators.
    pub fn instruction_count(&self) -> usize {
        self.blocks.iter().map(|block| block.body.len() + 1).sum()
    }

    pub fn computes(&self) -> impl Iterator<Item = (ValueId, &Compute)> {
        self.instructions()
            .filter_map(|id| match &self.values[id].definition {
                Definition::Compute(compute) => Some((id, compute)),
                _ => None,
            })
    }

    /// The instructions and constant expressions on pointers and memory.
    pub fn memory_instructions(&self) -> impl Iterator<Item = (ValueId, &MemoryInstruction)> {
        self.preamble
            .iter()
            .copied()
            .chain(self.instructions())
            .filter_map(|id| match &self.values[id].definition {
                Definition::Memory(instruction) => Some((id, instruction)),
                _ => None,
            })
    }

    /// The block that holds an instruction, and its position there.
    pub fn locate(&self, id: ValueId) -> Option<(BlockId, usize)> {
        self.blocks.iter_enumerated().find_map(|(block_id, block)| {
            Some((
                block_id,
                block.body.iter().position(|member| *member == id)?,
            ))
        })
    }

    /// Each phi of block `to`, with its incoming value from block `from`.
    pub fn phis(&self, from: BlockId, to: BlockId) -> impl Iterator<Item = (ValueId, ValueId)> {
        self.blocks[to].body.iter().map_while(move |id| {
            let Definition::Phi(arms, _) = &self.values[*id].definition else {
                return None;
            };
            let (_, incoming) = arms.iter().find(|(block, _)| *block == from)?;
            Some((*id, *incoming))
        })
    }

    /// The operand of each `ret`.
    pub fn returned_values(&self) -> impl Iterator<Item = ValueId> {
        self.blocks
            .iter()
            .filter_map(|block| match block.terminator {
                Terminator::Return(value) => value,
                _ => None,
            })
    }

    /// Every scalar in a constant or in a case of a `switch`, with its type.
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

    /// Whether it is `optnone`. Its front end has then left out what only passes would read, such
    /// as `!tbaa` and lifetime markers.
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
}
