//! One change to a pair: what it does, and how it is reported.

use super::annotation::{self, Annotation};
use crate::ir::{self, BlockId, Definition, Function, Pair, ValueId};
use crate::tools::infer::answer::{Action, Change, Sides};

/// An annotation in one function, or in both.
#[derive(Clone, Copy)]
pub enum Placed {
    Source(Annotation),
    Target(Annotation),
    /// In the source and in the target, which number their instructions differently.
    Both(Annotation, Annotation),
}

#[derive(Clone, Copy)]
pub enum Edit {
    Drop(Placed),
    Add(Placed),
    /// Freezes a value of the target, for all its uses.
    Freeze(ValueId),
}

/// Inserts a `freeze` of `id` after its definition and any phis that follow, or at the entry for an
/// argument, and makes all its users use that.
fn freeze(function: &mut Function, id: ValueId) {
    let is_phi =
        |value: &ValueId| matches!(function.values[*value].definition, Definition::Phi(..));
    let after = |(block_id, block): (BlockId, &ir::Block)| {
        let next = block.body.iter().position(|value| *value == id)? + 1;
        let phis = block.body[next..]
            .iter()
            .copied()
            .take_while(is_phi)
            .count();
        Some((block_id, next + phis))
    };
    let (block, place) = function
        .blocks
        .iter_enumerated()
        .find_map(after)
        .unwrap_or_default();
    // The definition is a placeholder, so that `replace_uses` leaves the operand of `freeze` alone.
    let frozen = function.insert(
        block,
        place,
        function.values[id].ty.clone(),
        Definition::Trap,
    );
    function.replace_uses(id, frozen);
    function.values[frozen].definition = Definition::Freeze(id);
    function.names[frozen] = function.new_name("frozen", 1);
}

impl Edit {
    pub fn apply(self, [src, tgt]: &mut [Function; 2]) {
        let (placed, is_on) = match self {
            Edit::Drop(placed) => (placed, false),
            Edit::Add(placed) => (placed, true),
            Edit::Freeze(id) => return freeze(tgt, id),
        };
        if let Placed::Source(annotation) | Placed::Both(annotation, _) = placed {
            annotation.set(src, is_on);
        }
        if let Placed::Target(annotation) | Placed::Both(_, annotation) = placed {
            annotation.set(tgt, is_on);
        }
    }

    pub fn described(self, pair: &Pair) -> Change {
        let (action, placed) = match self {
            Edit::Drop(placed) => (Action::Drop, placed),
            Edit::Add(placed) => (Action::Add, placed),
            Edit::Freeze(id) => {
                return Change {
                    action: Action::Freeze,
                    side: Sides::Target,
                    what: None,
                    on: annotation::value_name(&pair.target, id),
                };
            }
        };
        let (side, (what, on)) = match placed {
            Placed::Source(annotation) => (Sides::Source, annotation.describe(&pair.source)),
            Placed::Target(annotation) => (Sides::Target, annotation.describe(&pair.target)),
            Placed::Both(annotation, _) => (Sides::Both, annotation.describe(&pair.source)),
        };
        Change {
            action,
            side,
            what: Some(what.into()),
            on,
        }
    }
}
