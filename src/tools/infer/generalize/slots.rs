//! The constants of a function that a symbol could stand for.

use crate::ir::{Definition, Function, Op, Terminator, Type, ValueId, signed_text};
use crate::tools::infer::answer::{Sides, Symbol};
use crate::tools::infer::formula::ones;
use indexmap::IndexMap;

/// Uses of an integer constant that one symbol would replace together.
#[derive(Clone)]
pub struct Slot {
    pub width: u32,
    pub bits: u64,
    /// The constants to replace, each of which is a single operand.
    pub uses: Vec<ValueId>,
}

impl Slot {
    /// Whether it is 0, 1 or -1. A rewrite often depends on exactly that value.
    pub fn is_idiom(&self) -> bool {
        self.bits <= 1 || self.bits == ones(self.width)
    }

    pub fn symbol(&self, side: Sides, expression: String) -> Symbol {
        Symbol {
            side,
            constant: format!(
                "i{} {}",
                self.width,
                signed_text(self.width, &self.bits.into())
            ),
            expression,
        }
    }
}

/// A slot for each use of a scalar integer constant, except the -1 of a `not` and the 0 of a
/// negation.
pub fn of(function: &Function) -> Vec<Slot> {
    let operands = |id: ValueId| match &function.values[id].definition {
        Definition::Compute(compute) => {
            let is_spelling = |at: usize, bits: u64| match compute.op {
                Op::Xor => function.width(id) <= 64 && bits == ones(function.width(id)),
                op => (op, at, bits) == (Op::Sub, 0, 0),
            };
            let free = compute.free_operands().iter().copied().zip(0..);
            free.filter(|(operand, at)| {
                !function
                    .literal(*operand)
                    .is_some_and(|bits| is_spelling(*at, bits))
            })
            .map(|(operand, _)| operand)
            .collect()
        }
        phi @ Definition::Phi(..) => phi.operands(),
        _ => Vec::new(),
    };
    let results = function.blocks.iter().filter_map(|block| {
        if let Terminator::Return(id) = block.terminator {
            id
        } else {
            None
        }
    });
    let slot = |id: ValueId| match function.values[id].ty {
        Type::Int(width @ 2..=64) => Some(Slot {
            width,
            bits: function.literal(id)?,
            uses: vec![id],
        }),
        _ => None,
    };
    function
        .instructions()
        .flat_map(operands)
        .chain(results)
        .filter_map(slot)
        .collect()
}

/// Merges the slots that have the same type and value.
pub fn by_value(slots: Vec<Slot>) -> Vec<Slot> {
    let mut all: IndexMap<(u32, u64), Vec<ValueId>> = IndexMap::new();
    for slot in slots {
        all.entry((slot.width, slot.bits))
            .or_default()
            .extend(slot.uses);
    }
    all.into_iter()
        .map(|((width, bits), uses)| Slot { width, bits, uses })
        .collect()
}
