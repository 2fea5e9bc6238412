//! Records how the instructions that rungs adds or replaces relate to those that the user wrote, so
//! that a counterexample can be told in the user's terms. No verdict depends on these records.

use crate::ir::{BlockId, ValueId};
use std::collections::BTreeSet;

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

/// What inlining has added only to join a callee's body to its caller.
#[derive(Clone, Debug, Default)]
pub struct InliningGlue {
    /// The entry block of each inlined body, and the block with what followed its call.
    pub jump_targets: BTreeSet<BlockId>,
    /// The phi that collects the returned values of each inlined body.
    pub result_phis: BTreeSet<ValueId>,
}
