//! Says which features of the IR a function uses: floats, memory, scalable vectors and so on.

use super::Function;
use crate::ir::{Aliasing, Definition, Format, MemoryOp, Op, Type, ValueId, VectorOp};
use std::collections::BTreeSet;

impl Function {
    fn types(&self) -> impl Iterator<Item = &Type> {
        self.values
            .iter()
            .map(|value| &value.ty)
            .chain([&self.result])
    }

    pub fn has_floats(&self) -> bool {
        self.types().any(Type::has_float)
    }

    pub fn has_ptrtoint(&self) -> bool {
        self.memory_instructions()
            .any(|(_, instruction)| instruction.op == MemoryOp::ToInteger)
    }

    /// Whether a check needs the memory and call model: the function has a pointer, a memory
    /// instruction, a call or a `returned` parameter.
    pub fn has_memory_or_calls(&self) -> bool {
        use Definition::{Call, Memory};
        self.result.has_pointer()
            || self
                .parameters
                .iter()
                .any(|parameter| parameter.attributes.returned)
            || self.values.iter().any(|value| {
                matches!(value.definition, Call(_) | Memory(_)) || value.ty.has_pointer()
            })
    }

    /// The accesses and calls that have alias metadata.
    pub fn aliasing(&self) -> impl Iterator<Item = (ValueId, &Aliasing)> {
        self.instructions()
            .filter(|id| self.values[*id].definition.accesses_memory())
            .map(|id| (id, self.values[id].definition.aliasing()))
            .filter(|(_, aliasing)| *aliasing != Aliasing::NONE)
    }

    /// The accesses in a group that some loop lists in `llvm.loop.parallel_accesses`.
    pub fn parallel_accesses(&self) -> impl Iterator<Item = ValueId> {
        let is_listed = |group: &u32| {
            self.blocks
                .iter()
                .any(|block| block.parallel_groups.contains(group))
        };
        self.aliasing()
            .filter(move |(_, aliasing)| aliasing.groups.iter().any(is_listed))
            .map(|(id, _)| id)
    }

    /// Whether the denormal modes differ, and either function has floats.
    pub fn differs_in_denormals_from(&self, second: &Function) -> bool {
        let modes =
            |function: &Function| Format::ALL.map(|format| function.platform.denormals(format));
        modes(self) != modes(second) && (self.has_floats() || second.has_floats())
    }

    /// Whether the data layouts differ in the widths of pointers that both functions use, or in a
    /// byte order that matters. Any other difference shows in the sizes and offsets that were read.
    pub fn differs_in_layout_from(&self, second: &Function) -> bool {
        let [spaces, second_spaces] = [self, second].map(|function| {
            let parts = function.types().flat_map(Type::first_class_parts);
            parts.filter_map(Type::space).collect::<BTreeSet<_>>()
        });
        let widths_differ = spaces.iter().any(|space| {
            second_spaces
                .iter()
                .any(|namesake| namesake.number == space.number && namesake != space)
        });
        widths_differ
            || self.platform.big_endian != second.platform.big_endian
                && (self.has_memory_or_calls() || second.has_memory_or_calls())
    }

    /// Whether a parameter, the result, or an argument or result of a call holds a float or a
    /// vector of at least `least_bits` bits.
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

    pub fn has_vector_op(&self, wanted: VectorOp) -> bool {
        self.values.iter().any(
            |value| matches!(&value.definition, Definition::Vector(vector) if vector.op == wanted),
        )
    }

    /// The operation of each scalar instruction and intrinsic.
    pub fn operations(&self) -> impl Iterator<Item = Op> {
        self.computes().map(|(_, compute)| compute.op)
    }

    pub fn uses_vscale(&self) -> bool {
        self.types().any(Type::is_scalable) || self.has_vector_op(VectorOp::VScale)
    }

    /// The greatest number of lanes in one value.
    pub fn widest_value(&self) -> usize {
        self.types().map(Type::lane_count).max().unwrap_or(0)
    }

    /// The greatest number of lanes in one scalable value.
    pub fn scalable_lanes(&self) -> usize {
        self.types()
            .filter(|ty| ty.is_scalable())
            .map(Type::lane_count)
            .max()
            .unwrap_or(0)
    }
}
