//! The constants of a function that a symbol could stand for.

use crate::ir::{Definition, Function, Op, Terminator, Type, ValueId, signed_text};
use crate::tools::infer::answer::{Side, Symbol};
use crate::tools::infer::formula::ones;
use indexmap::IndexMap;

#[derive(Clone)]
pub struct Slot {
    pub width: u32,
    pub bits: u64,
    /// Constants that are each one operand.
    pub uses: Vec<ValueId>,
}

impl Slot {
    /// 0, 1 and -1 are often what a rewrite is about.
    pub fn is_idiom(&self) -> bool {
        self.bits <= 1 || self.bits == ones(self.width)
    }

    pub fn symbol(&self, side: Side, expression: String) -> Symbol {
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

/// One for each use, but for those that only spell `not` and `neg`.
pub fn of(function: &Function) -> Vec<Slot> {
    let operands = |id: ValueId| match &function.values[id].definition {
        Definition::Compute(own) => {
            let is_spelling = |at: usize, bits: u64| match own.op {
                Op::Xor => function.width(id) <= 64 && bits == ones(function.width(id)),
                op => (op, at, bits) == (Op::Sub, 0, 0),
            };
            let free = own.free_operands().iter().copied().zip(0..);
            free.filter(|(own, at)| {
                !function
                    .literal(*own)
                    .is_some_and(|bits| is_spelling(*at, bits))
            })
            .map(|(own, _)| own)
            .collect()
        }
        own @ Definition::Phi(..) => own.operands(),
        _ => Vec::new(),
    };
    let results = function.blocks.iter().filter_map(|own| {
        if let Terminator::Return(id) = own.terminator {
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

pub fn by_value(slots: Vec<Slot>) -> Vec<Slot> {
    let mut all: IndexMap<(u32, u64), Vec<ValueId>> = IndexMap::new();
    slots.into_iter().for_each(|own| {
        all.entry((own.width, own.bits))
            .or_default()
            .extend(own.uses)
    });
    all.into_iter()
        .map(|((width, bits), uses)| Slot { width, bits, uses })
        .collect()
}
