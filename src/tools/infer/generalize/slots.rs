//! The constants of a function that a symbol could stand for.

use crate::ir::{Definition, Function, Op, Terminator, Type, ValueId, signed_text};
use crate::tools::infer::answer::{Sides, Symbol};
use crate::tools::infer::formula::ones;
use crate::tools::infer::simplified::splat_of;
use indexmap::IndexMap;

/// Uses of an integer constant, or of a splat of it, that one symbol would replace together.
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

/// A slot for each use of an integer constant or of a splat, except the -1 of a `not` and the 0 of
/// a negation. `also_passed` says which constant arguments of calls count.
pub fn of(function: &Function, also_passed: impl Fn(ValueId) -> bool) -> Vec<Slot> {
    let literal = |id: ValueId| u64::try_from(splat_of(function, id)?.int()?).ok();
    let operands = |id: ValueId| match &function.values[id].definition {
        Definition::Compute(compute) => {
            let is_spelling = |at: usize, bits: u64| match compute.op {
                Op::Xor => function.width(id) <= 64 && bits == ones(function.width(id)),
                op => (op, at, bits) == (Op::Sub, 0, 0),
            };
            let free = compute.free_operands().iter().copied().zip(0..);
            free.filter(|(operand, at)| {
                !literal(*operand).is_some_and(|bits| is_spelling(*at, bits))
            })
            .map(|(operand, _)| operand)
            .collect()
        }
        phi @ Definition::Phi(..) => phi.operands(),
        Definition::Call(call) => {
            let arguments = call.arguments().iter().copied();
            arguments.filter(|id| also_passed(*id)).collect()
        }
        _ => Vec::new(),
    };
    let results = function.blocks.iter().filter_map(|block| {
        if let Terminator::Return(id) = block.terminator {
            id
        } else {
            None
        }
    });
    let slot = |id: ValueId| match *function.values[id].ty.element() {
        Type::Int(width @ 2..=64) => Some(Slot {
            width,
            bits: literal(id)?,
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
