//! The pointers that cannot be null at a step, since the source would have been undefined before it.

use super::attributes;
use crate::ir::{BlockId, Function, Loops, MemoryOp, OffsetFlags, Type, ValueId};
use rustc_hash::FxHashMap;

/// For each pointer, the blocks that need it not to be null, with the first place in each that does.
pub struct Needs(FxHashMap<ValueId, FxHashMap<BlockId, usize>>);

/// An `inbounds` offset is null or poison if its base is null, and is not null otherwise.
fn base(function: &Function, id: ValueId) -> ValueId {
    let step = |id: &ValueId| match function.values[*id].definition.memory_op()? {
        MemoryOp::Offset { flags, .. } if flags.contains(OffsetFlags::INBOUNDS) => {
            Some(function.values[*id].definition.operands()[0])
        }
        _ => None,
    };
    // In a block that is never reached, an offset may be its own base.
    std::iter::successors(Some(id), step).take(function.values.len()).last().unwrap_or(id)
}

fn is_never_valid_as_null(function: &Function, id: ValueId) -> bool {
    matches!(function.values[id].ty, Type::Pointer(space) if !function.environment.has_valid_null(space))
}

impl Needs {
    pub fn of(source: &Function) -> Needs {
        let mut needs: FxHashMap<ValueId, FxHashMap<BlockId, usize>> = FxHashMap::default();
        for (block, own) in source.blocks.iter().enumerate() {
            for (place, id) in own.body.iter().enumerate() {
                let (value, has_bytes) = (&source.values[*id], |id: ValueId| source.values[id].ty.lane_count() > 0);
                let operands: Vec<ValueId> = value.definition.operands();
                let is_needed = |at: usize| match value.definition.memory_op() {
                    Some(MemoryOp::Load(_)) => has_bytes(*id),
                    Some(MemoryOp::Store(_)) => at == 1 && has_bytes(operands[0]),
                    _ => attributes(source, *id, Some(at)).iter().any(|own| own.noundef && own.pointer.nonnull),
                };
                for at in
                    (0..operands.len()).filter(|at| is_never_valid_as_null(source, operands[*at]) && is_needed(*at))
                {
                    needs.entry(base(source, operands[at])).or_default().entry(block).or_insert(place);
                }
            }
        }
        Needs(needs)
    }

    /// Whether `pointer` is poison or not null whenever `step` of `block` is reached.
    pub fn rule_out_null(
        &self,
        source: &Function,
        flow: &Loops,
        pointer: ValueId,
        (block, step): (BlockId, ValueId),
    ) -> bool {
        let is_before = |place: &usize| !source.blocks[block].body[..=*place].contains(&step);
        is_never_valid_as_null(source, pointer)
            && self.0.get(&base(source, pointer)).is_some_and(|blocks| {
                blocks.get(&block).is_some_and(is_before) || flow.dominators(block).any(|own| blocks.contains_key(&own))
            })
    }
}
