//! Whether a body keeps `initializes`: it writes the bytes before it reads them, and before it returns.

use super::origins::Origins;
use crate::ir::{
    BlockOrder, CallForm, Definition, FnAttributes, Function, MemoryOp, Stride, Terminator, Type,
    Usage, ValueId,
};
use index_vec::IndexVec;
use index_vec::index_vec;
use std::ops::Range;

/// The ranges of bytes that may still be unwritten.
type Pending = Vec<Range<i64>>;

fn overlap(first: &Range<i64>, second: &Range<i64>) -> bool {
    first.start.max(second.start) < first.end.min(second.end)
}

fn remove(pending: &mut Pending, written: &Range<i64>) {
    let rest = |range: &Range<i64>| {
        [
            range.start..range.end.min(written.start),
            range.start.max(written.end)..range.end,
        ]
    };
    if !written.is_empty() {
        *pending = pending
            .iter()
            .flat_map(rest)
            .filter(|range| !range.is_empty())
            .collect();
    }
}

/// How far a pointer lies from `base`, if constants alone say so.
fn offset(function: &Function, base: ValueId, mut pointer: ValueId) -> Option<i64> {
    let mut total = 0i64;
    while pointer != base {
        let definition = &function.values[pointer].definition;
        let (MemoryOp::Offset { strides, .. }, Type::Pointer(_)) =
            (definition.memory_op()?, &function.values[pointer].ty)
        else {
            return None;
        };
        let operands = definition.operands();
        for (stride, index) in strides.iter().zip(&operands[1..]) {
            let step = match *stride {
                Stride::Field(place) => place.try_into().ok()?,
                Stride::Element(size) => function
                    .signed_literal(*index)?
                    .checked_mul(size.try_into().ok()?)?,
            };
            total = total.checked_add(step)?;
        }
        pointer = operands[0];
    }
    Some(total)
}

struct Walk<'f> {
    function: &'f Function,
    origins: IndexVec<ValueId, Origins>,
    parameter: usize,
}

impl Walk<'_> {
    fn is_based(&self, pointer: ValueId) -> bool {
        self.origins[pointer].may_be(Origins::parameter(self.parameter))
    }

    fn bytes(&self, pointer: ValueId, size: Option<u64>) -> Option<Range<i64>> {
        let start = offset(
            self.function,
            self.function.parameters[self.parameter].value,
            pointer,
        )?;
        Some(start..start.checked_add_unsigned(size?)?)
    }

    /// `None` if the instruction may read a pending byte, or let something else do so.
    fn step(&self, id: ValueId, pending: &mut Pending) -> Option<()> {
        let function = self.function;
        let definition = &function.values[id].definition;
        let operands = definition.operands();
        let read = |pointer: ValueId, size: Option<u64>, pending: &Pending| {
            let misses = |bytes: Range<i64>| !pending.iter().any(|range| overlap(range, &bytes));
            (!self.is_based(pointer) || self.bytes(pointer, size).is_some_and(misses)).then_some(())
        };
        let write = |pointer: ValueId, size: Option<u64>, pending: &mut Pending| {
            self.bytes(pointer, size)
                .inspect(|bytes| remove(pending, bytes));
        };
        match (definition, definition.memory_op()) {
            (_, Some(MemoryOp::Load(access))) => read(
                operands[0],
                Some(access.pieces(&function.values[id].ty).1),
                pending,
            )?,
            (_, Some(MemoryOp::Store(access))) => {
                write(
                    operands[1],
                    Some(access.pieces(&function.values[operands[0]].ty).1),
                    pending,
                );
                (pending.is_empty() || !self.is_based(operands[0])).then_some(())?;
            }
            (_, Some(op @ (MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill))) => {
                let length = function.literal(operands[2]);
                if *op != MemoryOp::Fill {
                    read(operands[1], length, pending)?;
                }
                write(operands[0], length, pending);
            }
            (Definition::Call(call), _) if !matches!(call.form, CallForm::Access { .. }) => {
                let claims = function.claims(id, call);
                let based: Vec<usize> = (0..operands.len())
                    .filter(|at| self.is_based(operands[*at]))
                    .collect();
                for at in &based {
                    let usage = claims.usages.get(*at)?;
                    // Another argument could read what this one has yet to write.
                    for range in claims.initialised_through(*at).filter(|_| based.len() == 1) {
                        let start = self.bytes(operands[*at], Some(0))?.start;
                        remove(
                            pending,
                            &(start.checked_add(range.start)?..start.checked_add(range.end)?),
                        );
                    }
                    let cannot_read = usage.contains(Usage::NO_READ | Usage::KEEPS_NO_PROVENANCE);
                    // The first write may not be volatile or atomic.
                    let is_plain = usage.contains(Usage::NO_WRITE)
                        || claims.fn_attributes.contains(FnAttributes::NOSYNC);
                    (pending.is_empty() || cannot_read && is_plain).then_some(())?;
                }
                // A call that unwinds need not have written anything.
                (based.is_empty() || function.unwinds_to(id).is_none()).then_some(())?;
            }
            (Definition::Call(_), _)
            | (
                _,
                Some(
                    MemoryOp::ToInteger
                    | MemoryOp::MaskedLoad
                    | MemoryOp::MaskedStore
                    | MemoryOp::Free(_),
                ),
            )
            | (_, Some(MemoryOp::Allocate { .. })) => operands
                .iter()
                .all(|id| !self.is_based(*id))
                .then_some(())?,
            _ => {}
        }
        Some(())
    }
}

/// Whether `function` initialises these ranges of what a parameter points to.
pub fn initializes(function: &Function, parameter: usize, ranges: &[Range<i64>]) -> bool {
    let (walk, order) = (
        Walk {
            function,
            origins: Origins::of(function),
            parameter,
        },
        BlockOrder::of(function),
    );
    let mut on_entry = index_vec![Vec::new(); function.blocks.len()];
    on_entry[0] = ranges.into();
    for at in &order.blocks {
        let (block, mut pending) = (&function.blocks[*at], on_entry[*at].clone());
        for id in &block.body {
            if !pending.is_empty() && walk.step(*id, &mut pending).is_none() {
                return false;
            }
        }
        if matches!(block.terminator, Terminator::Return(_)) && !pending.is_empty() {
            return false;
        }
        for next in block.terminator.successors() {
            let mut new = pending.clone();
            on_entry[next]
                .iter()
                .for_each(|known| remove(&mut new, known));
            // Only a cycle with two entries can bring its head a byte that was not pending there.
            if order.position[next] <= order.position[*at] && !new.is_empty() {
                return false;
            }
            on_entry[next].extend(new);
        }
    }
    true
}
