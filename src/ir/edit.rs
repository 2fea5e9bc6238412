//! Changes to a function that keep its tables in step. Whether the result is valid IR is for LLVM to say.

use super::{
    BlockId, BlockOrder, Call, Compute, Definition, Flag, Flags, Function, Mode, Op, Scalar, Type,
    ValueId,
};
use std::collections::BTreeMap;

impl Function {
    pub fn add_constant(&mut self, ty: &Type, scalar: Scalar) -> ValueId {
        self.add_value(
            String::new(),
            ty.clone(),
            Definition::Constant(vec![scalar; ty.lane_count()]),
        )
    }

    /// Puts an instruction at `place` in a block, under a name that is new.
    pub fn insert(
        &mut self,
        block: BlockId,
        place: usize,
        ty: Type,
        definition: Definition,
    ) -> ValueId {
        let name = if ty == Type::Void {
            String::new()
        } else {
            self.new_name("v", self.values.len())
        };
        let id = self.add_value(name, ty, definition);
        self.blocks[block].body.insert(place, id);
        id
    }

    pub fn insert_before(&mut self, next: ValueId, ty: Type, definition: Definition) -> ValueId {
        let place = |(at, block): (BlockId, &super::Block)| {
            Some((at, block.body.iter().position(|id| *id == next)?))
        };
        let (block, place) = self
            .blocks
            .iter_enumerated()
            .find_map(place)
            .expect("an instruction is in a block");
        self.insert(block, place, ty, definition)
    }

    /// `stem` with the least number, from `first` on, that no value or block has.
    pub fn new_name(&self, stem: &str, first: usize) -> String {
        let is_new = |name: &String| !self.names.contains(name) && !self.labels.contains(name);
        (first..)
            .map(|number| format!("{stem}{number}"))
            .find(is_new)
            .unwrap_or_default()
    }

    pub fn append(&mut self, block: BlockId, ty: Type, op: Op, operands: &[ValueId]) -> ValueId {
        let definition = Definition::Compute(Compute::new(op, Flags::NONE, operands.to_vec()));
        self.insert(block, self.blocks[block].body.len(), ty, definition)
    }

    /// Changes the operands of instructions and terminators alike.
    pub fn replace_uses(&mut self, old: ValueId, new: ValueId) {
        let in_values = self
            .values
            .iter_mut()
            .flat_map(|value| value.definition.operands_mut());
        let operands = in_values.chain(
            self.blocks
                .iter_mut()
                .filter_map(|block| block.terminator.operand_mut()),
        );
        operands
            .filter(|operand| **operand == old)
            .for_each(|operand| *operand = new);
    }

    pub fn remove(&mut self, id: ValueId) {
        self.blocks
            .iter_mut()
            .for_each(|block| block.body.retain(|own| *own != id));
    }

    /// Removes every instruction that has a result, and whose result is not used, but for calls.
    pub fn remove_unused(&mut self) {
        loop {
            let uses = self.use_counts();
            let dead: Vec<ValueId> = self
                .instructions()
                .filter(|id| {
                    uses[*id] == 0
                        && self.values[*id].ty != Type::Void
                        && !matches!(
                            self.values[*id].definition,
                            Definition::Call(_) | Definition::Landing { .. }
                        )
                })
                .collect();
            if dead.is_empty() {
                return;
            }
            dead.into_iter().for_each(|id| self.remove(id));
        }
    }

    /// Drops the values that nothing mentions, and numbers the rest in the order in which the reader would.
    pub fn renumber(&mut self) {
        let mut kept: indexmap::IndexSet<ValueId> = self
            .parameters
            .iter()
            .map(|parameter| parameter.value)
            .collect();
        kept.extend(self.instructions());
        for block in &self.blocks {
            let in_body = block
                .body
                .iter()
                .flat_map(|id| self.values[*id].definition.operands());
            kept.extend(in_body.chain(block.terminator.operand()));
        }
        kept.extend(self.preamble.iter().flat_map(|id| {
            self.values[*id]
                .definition
                .operands()
                .into_iter()
                .chain([*id])
        }));
        kept.extend(self.personality);
        self.values = kept.iter().map(|id| self.values[*id].clone()).collect();
        self.names = kept.iter().map(|id| self.names[*id].clone()).collect();
        fn renumber_keys<T>(table: &mut BTreeMap<ValueId, T>, kept: &indexmap::IndexSet<ValueId>) {
            *table = std::mem::take(table)
                .into_iter()
                .filter_map(|(id, entry)| Some((ValueId::new(kept.get_index_of(&id)?), entry)))
                .collect();
        }
        renumber_keys(&mut self.originals, &kept);
        renumber_keys(&mut self.lines, &kept);
        renumber_keys(&mut self.columns, &kept);
        let mut ids: Vec<&mut ValueId> = self
            .values
            .iter_mut()
            .flat_map(|value| value.definition.operands_mut())
            .collect();
        for block in &mut self.blocks {
            ids.extend(block.body.iter_mut().chain(block.terminator.operand_mut()));
        }
        ids.extend(
            self.parameters
                .iter_mut()
                .map(|parameter| &mut parameter.value),
        );
        ids.extend(self.preamble.iter_mut().chain(&mut self.personality));
        ids.into_iter().for_each(|id| {
            *id = kept
                .get_index_of(id)
                .map(ValueId::new)
                .expect("each value that is mentioned is kept")
        });
    }

    /// After terminators have changed: drops the blocks that nothing reaches, and the phi arms of lost edges.
    pub fn prune_blocks(&mut self) {
        let mut kept = BlockOrder::of(self).blocks;
        kept.sort_unstable();
        let renumbered =
            |block: BlockId| BlockId::new(kept.binary_search(&block).unwrap_or_default());
        for block in &kept {
            let edges = |from: &BlockId| {
                self.blocks[*from]
                    .terminator
                    .successors()
                    .into_iter()
                    .filter(|to| to == block)
                    .map(|_| *from)
                    .collect::<Vec<BlockId>>()
            };
            let predecessors: Vec<BlockId> = kept.iter().flat_map(edges).collect();
            for id in &self.blocks[*block].body {
                if let Definition::Phi(arms, _) = &mut self.values[*id].definition {
                    let arm = |from: &BlockId| {
                        arms.iter()
                            .find(|(own, _)| own == from)
                            .map(|(_, value)| (renumbered(*from), *value))
                    };
                    *arms = predecessors.iter().filter_map(arm).collect();
                }
            }
        }
        self.labels = kept
            .iter()
            .map(|block| self.labels[*block].clone())
            .collect();
        self.blocks = kept
            .iter()
            .map(|block| self.blocks[*block].clone())
            .collect();
        self.blocks
            .iter_mut()
            .flat_map(|block| block.terminator.successors_mut())
            .for_each(|to| *to = renumbered(*to));
    }
}

impl Definition {
    pub fn toggle(&mut self, flag: Flag) {
        if let Definition::Compute(Compute { flags, .. })
        | Definition::Call(Call { flags, .. })
        | Definition::Phi(_, flags) = self
        {
            *flags = flags.toggled(flag);
        }
    }
}

impl Compute {
    /// The operands but for one that LLVM requires to be a literal.
    pub fn free_operands(&self) -> &[ValueId] {
        // What follows the first operand in another mode is a vector, a mask or a length, each of its own type.
        let count: usize = if self.mode == Mode::Lanes {
            self.operands.len() - usize::from(self.op.form().ends_with_literal())
        } else {
            1
        };
        &self.operands[..count]
    }
}
