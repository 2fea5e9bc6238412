//! Inserts, removes and renumbers instructions and blocks.

use crate::ir::{
    BlockId, BlockOrder, Compute, Definition, Flags, Function, Op, Scalar, Terminator, Type,
    ValueId,
};
use indexmap::IndexSet;
use std::collections::BTreeMap;

impl Function {
    /// Adds a constant with `scalar` in every lane.
    pub fn add_constant(&mut self, ty: &Type, scalar: Scalar) -> ValueId {
        self.add_value(
            String::new(),
            ty.clone(),
            Definition::Constant(vec![scalar; ty.lane_count()]),
        )
    }

    /// Inserts an instruction at position `place` of a block, under a fresh name.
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
        let (block, place) = self.locate(next).expect("an instruction is in a block");
        self.insert(block, place, ty, definition)
    }

    /// A name that no value or block has: `stem` followed by the least number from `first` on.
    pub fn new_name(&self, stem: &str, first: usize) -> String {
        let is_new = |name: &String| !self.names.contains(name) && !self.labels.contains(name);
        (first..)
            .map(|number| format!("{stem}{number}"))
            .find(is_new)
            .unwrap_or_default()
    }

    /// Adds an operation without flags at the end of a block.
    pub fn append(&mut self, block: BlockId, ty: Type, op: Op, operands: &[ValueId]) -> ValueId {
        let definition = Definition::Compute(Compute::new(op, Flags::NONE, operands.to_vec()));
        self.insert(block, self.blocks[block].body.len(), ty, definition)
    }

    /// Moves the terminator of a block, and its instructions from position `place` on, to a new
    /// block, which it returns. The old block jumps there.
    pub fn split_block(&mut self, block: BlockId, place: usize) -> BlockId {
        let after = self.blocks.next_idx();
        let mut rest = std::mem::take(&mut self.blocks[block]);
        self.blocks[block].body = rest.body.drain(..place).collect();
        self.blocks[block].terminator = Terminator::Jump(after);
        let successors = rest.terminator.successors();
        self.blocks.push(rest);
        let glue = &mut self.inlining_glue;
        glue.written_blocks.insert(after, block);
        if glue.added_terminators.contains(&block) {
            glue.added_terminators.insert(after);
        }
        self.labels.push(format!(
            "{}.rest",
            self.labels[block].trim_end_matches(".rest")
        ));
        for next in successors {
            for id in &self.blocks[next].body {
                if let Definition::Phi(arms, _) = &mut self.values[*id].definition {
                    for (from, _) in arms.iter_mut().filter(|(from, _)| *from == block) {
                        *from = after;
                    }
                }
            }
        }
        after
    }

    /// Every operand of every value, and then of every terminator.
    pub(super) fn operands_mut(&mut self) -> impl Iterator<Item = &mut ValueId> {
        let of_values = self
            .values
            .iter_mut()
            .flat_map(|value| value.definition.operands_mut());
        let of_terminators = self
            .blocks
            .iter_mut()
            .filter_map(|block| block.terminator.operand_mut());
        of_values.chain(of_terminators)
    }

    pub fn replace_uses(&mut self, old: ValueId, new: ValueId) {
        for operand in self.operands_mut() {
            if *operand == old {
                *operand = new;
            }
        }
    }

    /// Takes an instruction out of its block. Its value stays until [`Self::renumber`].
    pub fn remove(&mut self, id: ValueId) {
        for block in &mut self.blocks {
            block.body.retain(|member| *member != id);
        }
    }

    /// Removes each instruction whose result is unused, but for calls and landing pads.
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
            for id in dead {
                self.remove(id);
            }
        }
    }

    /// Drops the values that nothing refers to, and numbers the rest as the reader would.
    pub fn renumber(&mut self) {
        let kept = self.values_in_reading_order();
        self.values = kept.iter().map(|id| self.values[*id].clone()).collect();
        self.names = kept.iter().map(|id| self.names[*id].clone()).collect();
        renumber_keys(&mut self.originals, &kept);
        self.inlining_glue = Default::default();
        self.expanded_from = std::mem::take(&mut self.expanded_from)
            .into_iter()
            .filter_map(|(part, whole)| {
                let [part, whole] = [part, whole].map(|id| kept.get_index_of(&id));
                // A call without a result is gone once its body stands in its place.
                Some((ValueId::new(part?), ValueId::new(whole.or(part)?)))
            })
            .collect();
        renumber_keys(&mut self.lines, &kept);
        renumber_keys(&mut self.columns, &kept);
        let renumber = |id: &mut ValueId| {
            let position = kept
                .get_index_of(id)
                .expect("each value that is mentioned is kept");
            *id = ValueId::new(position);
        };
        for operand in self.operands_mut() {
            renumber(operand);
        }
        let instructions = self.blocks.iter_mut().flat_map(|block| &mut block.body);
        let parameters = self
            .parameters
            .iter_mut()
            .map(|parameter| &mut parameter.value);
        for id in instructions
            .chain(parameters)
            .chain(&mut self.preamble)
            .chain(&mut self.personality)
        {
            renumber(id);
        }
    }

    fn values_in_reading_order(&self) -> IndexSet<ValueId> {
        let mut values: IndexSet<ValueId> = self
            .parameters
            .iter()
            .map(|parameter| parameter.value)
            .collect();
        values.extend(self.instructions());
        for block in &self.blocks {
            for id in &block.body {
                values.extend(self.values[*id].definition.operands());
            }
            values.extend(block.terminator.operand());
        }
        for id in &self.preamble {
            values.extend(self.values[*id].definition.operands());
            values.insert(*id);
        }
        values.extend(self.personality);
        values
    }

    /// Drops unreachable blocks, and the arms of phis whose edges are gone. Call it after changing
    /// terminators.
    pub fn prune_blocks(&mut self) {
        let mut kept = BlockOrder::of(self).blocks;
        kept.sort_unstable();
        self.inlining_glue = Default::default();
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
                            .find(|(arm_block, _)| arm_block == from)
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
        for block in &mut self.blocks {
            for to in block.terminator.successors_mut() {
                *to = renumbered(*to);
            }
        }
    }
}

/// Replaces each key by its position in `kept`, and drops the entries that have none.
fn renumber_keys<T>(table: &mut BTreeMap<ValueId, T>, kept: &IndexSet<ValueId>) {
    *table = std::mem::take(table)
        .into_iter()
        .filter_map(|(id, entry)| Some((ValueId::new(kept.get_index_of(&id)?), entry)))
        .collect();
}
