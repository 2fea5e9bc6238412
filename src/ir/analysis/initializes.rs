//! Proves `initializes`: a body writes the bytes before it reads them, and before it returns.

use super::{BlockOrder, origins::Origins};
use crate::ir::{
    BlockId, Call, CallForm, Definition, FnAttributes, Function, MemoryOp, Stride, Terminator,
    Type, Usage, ValueId,
};
use index_vec::{IndexVec, index_vec};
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

/// The distance in bytes from `base` to `pointer`, if only constant offsets lie between them.
fn offset(function: &Function, base: ValueId, mut pointer: ValueId) -> Option<i64> {
    let mut total = 0i64;
    while pointer != base {
        let definition = &function.values[pointer].definition;
        let (MemoryOp::Gep { strides, .. }, Type::Pointer(_)) =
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
    /// Whether a pointer may be based on the parameter.
    fn is_based(&self, pointer: ValueId) -> bool {
        self.origins[pointer].may_be(Origins::parameter(self.parameter))
    }

    /// The bytes that an access covers, relative to the parameter, if they are known.
    fn bytes(&self, pointer: ValueId, size: Option<u64>) -> Option<Range<i64>> {
        let start = offset(
            self.function,
            self.function.parameters[self.parameter].value,
            pointer,
        )?;
        Some(start..start.checked_add_unsigned(size?)?)
    }

    fn may_read_pending(&self, pointer: ValueId, size: Option<u64>, pending: &Pending) -> bool {
        let is_pending = |bytes: Range<i64>| pending.iter().any(|range| overlap(range, &bytes));
        self.is_based(pointer) && self.bytes(pointer, size).is_none_or(is_pending)
    }

    fn write(&self, pointer: ValueId, size: Option<u64>, pending: &mut Pending) {
        if let Some(bytes) = self.bytes(pointer, size) {
            remove(pending, &bytes);
        }
    }

    /// Removes what an instruction writes from `pending`. Returns false if it may read a pending
    /// byte, or let other code do so.
    fn step(&self, id: ValueId, pending: &mut Pending) -> bool {
        use MemoryOp::*;
        let function = self.function;
        let definition = &function.values[id].definition;
        let operands = definition.operands();
        match (definition, definition.memory_op()) {
            (_, Some(Load(access))) => {
                let size = access.size_of(&function.values[id].ty);
                !self.may_read_pending(operands[0], Some(size), pending)
            }
            (_, Some(Store(access))) => {
                let size = access.size_of(&function.values[operands[0]].ty);
                self.write(operands[1], Some(size), pending);
                pending.is_empty() || !self.is_based(operands[0])
            }
            (_, Some(op @ (Copy | Move | Fill))) => {
                let length = function.literal(operands[2]);
                if *op != Fill && self.may_read_pending(operands[1], length, pending) {
                    return false;
                }
                self.write(operands[0], length, pending);
                true
            }
            (Definition::Call(call), _) if !matches!(call.form, CallForm::Access { .. }) => {
                self.call(id, call, pending).is_some()
            }
            (Definition::Call(_), _)
            | (_, Some(ToInteger | MaskedLoad | MaskedStore | Free(_) | Allocate { .. })) => {
                !operands.iter().any(|operand| self.is_based(*operand))
            }
            _ => true,
        }
    }

    /// [`Self::step`] for a call, with `None` for false.
    fn call(&self, id: ValueId, call: &Call, pending: &mut Pending) -> Option<()> {
        let attributes = self.function.call_attributes(id, call);
        let based: Vec<usize> = (0..call.operands.len())
            .filter(|at| self.is_based(call.operands[*at]))
            .collect();
        for &at in &based {
            let usage = attributes.usages.get(at)?;
            // A second argument could read what this one has yet to write.
            if based.len() == 1 {
                for range in attributes.initialised_through(at) {
                    let start = self.bytes(call.operands[at], Some(0))?.start;
                    let written = start.checked_add(range.start)?..start.checked_add(range.end)?;
                    remove(pending, &written);
                }
            }
            let cannot_read = usage.contains(Usage::NO_READ | Usage::KEEPS_NO_PROVENANCE);
            // The first write must not be volatile or atomic.
            let is_plain = usage.contains(Usage::NO_WRITE)
                || attributes.fn_attributes.contains(FnAttributes::NOSYNC);
            if !(pending.is_empty() || cannot_read && is_plain) {
                return None;
            }
        }
        // A call that unwinds need not have written anything.
        if !based.is_empty() && self.function.unwinds_to(id).is_some() {
            return None;
        }
        Some(())
    }
}

/// Whether `function` initialises these ranges of the memory that a parameter points to.
pub fn initializes(function: &Function, parameter: usize, ranges: &[Range<i64>]) -> bool {
    let walk = Walk {
        function,
        origins: Origins::of(function),
        parameter,
    };
    let order = BlockOrder::of(function);
    let mut on_entry = index_vec![Vec::new(); function.blocks.len()];
    on_entry[BlockId::ENTRY] = ranges.into();
    for at in &order.blocks {
        let block = &function.blocks[*at];
        let mut pending = on_entry[*at].clone();
        for id in &block.body {
            if !pending.is_empty() && !walk.step(*id, &mut pending) {
                return false;
            }
        }
        if matches!(block.terminator, Terminator::Return(_)) && !pending.is_empty() {
            return false;
        }
        for next in block.terminator.successors() {
            let mut new = pending.clone();
            for known in &on_entry[next] {
                remove(&mut new, known);
            }
            // Only in an irreducible cycle can a backward edge bring a new pending byte.
            if order.position[next] <= order.position[*at] && !new.is_empty() {
                return false;
            }
            on_entry[next].extend(new);
        }
    }
    true
}
