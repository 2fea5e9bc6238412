//! Records how the instructions that rungs adds or replaces relate to those that the user wrote, so
//! that a counterexample can be told in the user's terms. No verdict depends on these records.

use super::Function;
use crate::ir::{BlockId, Definition, ValueId};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

/// The user's instruction that an instruction stands for.
#[derive(Clone, Debug, Hash)]
pub struct Original {
    /// What is printed for it.
    pub text: String,
    pub kind: OriginalKind,
}

#[derive(Clone, Debug, Hash)]
pub enum OriginalKind {
    /// An intrinsic that is lowered like another one, such as `llvm.memcpy.inline`. The name has
    /// its type suffixes and no `@`.
    Intrinsic { name: String },
    /// A direct call that linking has inlined, or has replaced as a library call. Both are values
    /// of the function that holds this record.
    Call {
        callee: ValueId,
        arguments: Vec<ValueId>,
    },
    /// An instruction at which linking checks an attribute. `id` is a value of the function with
    /// this name, and stays so when that function is inlined.
    CheckedInstruction { function: String, id: ValueId },
    /// Like [`Self::CheckedInstruction`], for the `ret` of a block.
    CheckedReturn { function: String, block: BlockId },
}

/// What linking has added or changed, and a run does not show: mostly what joins a callee's body to
/// its caller.
#[derive(Clone, Debug, Default)]
pub struct InliningGlue {
    /// The entry block of each inlined body, and the block with what followed its call.
    pub jump_targets: BTreeSet<BlockId>,
    /// The phi that collects the returned values of each inlined body.
    pub result_phis: BTreeSet<ValueId>,
    /// Added instructions that are no part of one of the user's.
    pub helpers: BTreeSet<ValueId>,
    /// The blocks whose terminators are none of the user's.
    pub added_terminators: BTreeSet<BlockId>,
    /// For a block that was split off another, or that stands in for it, that other block.
    pub written_blocks: BTreeMap<BlockId, BlockId>,
    /// For an instruction that was changed in place, its earlier definition.
    pub written_definitions: BTreeMap<ValueId, Definition>,
    /// What to call the object of an added `alloca`.
    pub object_names: BTreeMap<ValueId, String>,
}

impl Function {
    /// The user's instruction that `id` is, or is a part of.
    pub fn written_instruction(&self, id: ValueId) -> ValueId {
        self.expanded_from.get(&id).copied().unwrap_or(id)
    }

    /// The block that `block` is a part of, or stands in for.
    pub fn written_block(&self, mut block: BlockId) -> BlockId {
        while let Some(earlier) = self.inlining_glue.written_blocks.get(&block) {
            block = *earlier;
        }
        block
    }

    /// What a reader knows the object that `id` allocates by, such as `%a`.
    pub fn object_name(&self, id: ValueId) -> String {
        match self.inlining_glue.object_names.get(&id) {
            Some(name) => name.clone(),
            None => self.operand_text(self.written_instruction(id)),
        }
    }

    /// The function for printing single instructions: each has the operands and the labels that the
    /// user wrote. It cannot be run.
    pub fn as_written(&self) -> Cow<'_, Function> {
        let glue = &self.inlining_glue;
        if self.expanded_from.is_empty()
            && glue.written_blocks.is_empty()
            && glue.written_definitions.is_empty()
        {
            return Cow::Borrowed(self);
        }
        let mut shown = self.clone();
        for id in self.instructions() {
            shown.names[id].clone_from(&self.names[self.written_instruction(id)]);
            if let Some(definition) = glue.written_definitions.get(&id) {
                shown.values[id].definition = definition.clone();
            }
        }
        for block in self.blocks.indices() {
            shown.labels[block].clone_from(&self.labels[self.written_block(block)]);
        }
        Cow::Owned(shown)
    }
}
