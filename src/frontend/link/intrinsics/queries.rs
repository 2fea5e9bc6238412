//! The intrinsics whose result depends on what LLVM can find out about their operands.
//!
//! A run chooses only among the results that LLVM may give, and not among all that the LangRef
//! allows, since a choice that made it undefined would allow anything.

use super::Intrinsic;
use crate::frontend::link::builder::Builder;
use crate::frontend::link::{direction_of, originals};
use crate::ir::{
    Access, ApproximationKind, Builtin, Definition, Direction, Function, MemoryOp, Op, Side, Type,
    ValueId,
};

/// `llvm.objectsize`: the bytes from the pointer to the end of its object. If rungs knows them, it
/// takes the call to be folded to that number.
pub fn object_size(function: &mut Function, intrinsic: &Intrinsic) {
    let Intrinsic { id, call, .. } = intrinsic;
    let [is_minimum, null_is_unknown] =
        [1, 2].map(|at| function.literal(call.operands[at]) == Some(1));
    let (pointer, ty) = (call.operands[0], function.values[*id].ty.clone());
    let is_null = function.literal(pointer) == Some(0)
        && function.values[pointer]
            .ty
            .space()
            .is_some_and(|it| !function.platform.has_valid_null(it));
    let uses = function.use_counts()[*id];
    let mut b = Builder::after(function, *id);
    let unknown = b.constant(&ty, if is_minimum { 0 } else { u128::MAX });
    let known = match (is_null, null_is_unknown) {
        _ if intrinsic.has_value_attributes() || uses == 0 => return,
        (true, true) => Some(unknown),
        (true, false) => Some(b.constant(&ty, 0)),
        _ => remaining_bytes(&mut b, pointer, ty.width()),
    };
    // Where rungs does not know the object, the call stands for what a later pass finds.
    let answer = b.poison(&ty);
    let result = match known {
        Some(size) => size,
        None => {
            let gives_up = b.any(&Type::Int(1));
            b.select(gives_up, unknown, answer)
        }
    };
    function.replace_uses(*id, result);
    function.replace_uses(answer, *id);
    if known.is_some() {
        function.remove(*id);
    }
}

/// The bytes from a pointer to the end of the `alloca`, the allocation or the global that it is a
/// constant offset from.
fn remaining_bytes(b: &mut Builder<'_>, pointer: ValueId, width: u32) -> Option<ValueId> {
    let (base, offset) = b.function.base_and_offset(pointer);
    let wide = Type::Int(u64::BITS);
    let operands = b.function.values[base].definition.operands();
    let literal = |at: usize| b.function.literal(operands[at]);
    let size = match *b.function.values[base].definition.memory_op()? {
        MemoryOp::Global(at) => Some(&b.function.globals[at]).filter(|it| it.is_sized)?.size,
        MemoryOp::Alloca { size, .. } => literal(0)?.checked_mul(size)?,
        MemoryOp::Allocate { .. } => literal(0)?.checked_mul(literal(1)?)?,
        _ => return None,
    };
    let remaining = b.constant(&wide, size.saturating_sub(offset).into());
    (u128::from(size) >> width == 0).then(|| b.resized(remaining, Op::ZExt, width))
}

/// Whether a value is computed from plain constants alone.
fn is_foldable(function: &Function, id: ValueId, depth: u32) -> bool {
    match &function.values[id].definition {
        Definition::Constant(_) => true,
        Definition::Argument | Definition::Call(_) => false,
        definition
            if definition
                .memory_op()
                .is_some_and(|op| *op != MemoryOp::Identity) =>
        {
            false
        }
        definition => {
            depth > 0
                && definition
                    .operands()
                    .iter()
                    .all(|it| is_foldable(function, *it, depth - 1))
        }
    }
}

/// `llvm.is.constant`. Any pass may answer `false`, and inlining may later make it `true`.
pub fn is_constant(function: &mut Function, intrinsic: &Intrinsic, side: Side) {
    let Intrinsic { id, call, .. } = intrinsic;
    let operand = call.operands[0];
    let definition = function.values[operand].definition.clone();
    let is_foldable = is_foldable(function, operand, 6);
    if intrinsic.has_value_attributes() {
        return;
    } else if side == Side::Source
        && !is_foldable
        && (definition != Definition::Argument || function.blocks.len() > 1)
    {
        function.approximate(
            ApproximationKind::IsConstant,
            Direction::BlocksRefutation,
            function.place_of(*id),
        );
    }
    let mut b = Builder::before(function, *id);
    let truth = Type::Int(1);
    let result = match definition {
        Definition::Constant(_) => b.constant(&truth, 1),
        _ if is_foldable => b.any(&truth),
        _ => {
            let (may_be, looks) = (
                b.builtin(Builtin::IsConstant, &[operand], truth.clone()),
                b.any(&truth),
            );
            let may_be = b.freeze(may_be);
            b.op(Op::And, &[may_be, looks])
        }
    };
    originals::replace(function, *id, Some(result));
}

/// `llvm.load.relative`, which is folded to the entry if the table is a constant.
pub fn load_relative(function: &mut Function, intrinsic: &Intrinsic) {
    let Intrinsic { id, call, .. } = intrinsic;
    let [table, offset] = [call.operands[0], call.operands[1]];
    let entries = function
        .global_at(table)
        .map(|it| it.relative_entries.clone())
        .unwrap_or_default();
    let Some(space) = function.values[table].ty.space() else {
        return;
    };
    if call.site.aliasing.is_some() || !call.site.arguments.iter().all(|it| it.constrains_nothing())
    {
        return;
    }
    let mut b = Builder::before(function, *id);
    let (index, pointer) = (Type::Int(space.bits), Type::Pointer(space));
    let place = b.element_pointer(table, offset, 1);
    let distance = b.load(place, Type::Int(32), Access::aligned(1));
    let (distance, start) = (
        b.resized(distance, Op::SExt, space.bits),
        b.memory(MemoryOp::ToInteger, &[table], index.clone()),
    );
    let address = b.op(Op::Add, &[start, distance]);
    let mut result = b.memory(MemoryOp::FromInteger, &[address], pointer);
    for (entry, at) in entries.iter().zip(0..) {
        let Some(global) = b.function.position_of_global(&entry.global) else {
            continue;
        };
        let (base, bytes) = (b.global(global), b.constant(&index, entry.offset.into()));
        let (is_chosen, pointee) = (
            b.with_constant(Op::Eq, offset, 4 * at),
            b.element_pointer(base, bytes, 1),
        );
        result = b.select(is_chosen, pointee, result);
    }
    originals::replace(function, *id, Some(result));
}

/// The rungs take two tables of one name for the same, so a call that stays would hide a change of
/// an entry.
pub fn mark_unread_tables(function: &mut Function, side: Side) {
    let has_entries = |id: &ValueId| {
        function
            .global_at(*id)
            .is_some_and(|it| !it.relative_entries.is_empty())
    };
    let unread = function
        .calls()
        .find(|(_, call)| call.operands.iter().any(has_entries));
    if let Some((id, _)) = unread {
        function.approximate(
            ApproximationKind::RelativeTable,
            direction_of(side),
            function.place_of(id),
        );
    }
}
