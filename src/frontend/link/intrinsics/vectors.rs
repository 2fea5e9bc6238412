//! The vector intrinsics that amount to moves of lanes and to masked accesses. Each is named as in
//! the LangRef.

use super::Intrinsic;
use crate::frontend::link::builder::Builder;
use crate::ir::{Access, Function, MemoryOp, Op, Type, ValueId, VectorOp};

pub fn body(caller: &Function, intrinsic: &Intrinsic) -> Option<Function> {
    let ty = caller.values[intrinsic.id].ty.clone();
    let name = intrinsic.name.trim_start_matches("experimental.");
    let site = &intrinsic.call.site;
    // Without `align`, a `vp` access has an alignment from the data layout.
    let has_alignment = site.arguments.iter().any(|it| it.pointer.align > 0);
    intrinsic.body(caller, |b, parameters| {
        Some(Some(match (name, parameters) {
            ("masked.expandload", &[pointer, mask, passthrough]) => {
                let pointers = packed_pointers(b, pointer, mask, &ty)?;
                b.memory(MemoryOp::MaskedLoad, &[pointers, mask, passthrough], ty)
            }
            ("masked.compressstore", &[vector, pointer, mask]) => {
                let pointers = packed_pointers(b, pointer, mask, &b.ty(vector))?;
                return Some(store(b, vector, pointers, mask));
            }
            ("vp.load" | "vp.gather", &[pointer, mask, length]) if has_alignment => {
                lane_size(&ty)?;
                let (mask, passthrough) = (enabled_lanes(b, mask, length), b.poison(&ty));
                b.memory(MemoryOp::MaskedLoad, &[pointer, mask, passthrough], ty)
            }
            ("vp.store" | "vp.scatter", &[vector, pointer, mask, length]) if has_alignment => {
                lane_size(&b.ty(vector))?;
                let mask = enabled_lanes(b, mask, length);
                return Some(store(b, vector, pointer, mask));
            }
            ("vp.reverse", &[vector, mask, length]) => reversed(b, vector, mask, length),
            ("vector.compress", &[vector, mask, passthrough]) => {
                compressed(b, vector, mask, passthrough)
            }
            ("vector.extract.last.active", &[vector, mask, passthrough]) => {
                let lanes = b.lanes(mask).into_iter().zip(b.lanes(vector));
                lanes.fold(passthrough, |last, (is_active, lane)| {
                    b.select(is_active, lane, last)
                })
            }
            ("cttz.elts", &[vector, _]) => {
                let zero_is_poison = caller.literal(intrinsic.call.operands[1])? == 1;
                trailing_zero_lanes(b, vector, zero_is_poison, &ty)?
            }
            ("vector.match", &[vector, needles, mask]) => matching_lanes(b, vector, needles, mask),
            ("vector.partial.reduce.add", &[accumulator, vector]) => {
                partial_sums(b, accumulator, vector)
            }
            (_, &[pointers, step, mask]) => {
                let op = match name.strip_prefix("vector.histogram.")? {
                    "add" => Op::Add,
                    update => Op::named(&format!("llvm.{update}"))?,
                };
                lane_size(&b.ty(step))?;
                update_buckets(b, op, pointers, step, mask);
                return Some(None);
            }
            _ => return None,
        }))
    })
}

/// The bytes of a lane, if lanes lie in memory as the elements of an array do.
fn lane_size(vector: &Type) -> Option<u64> {
    let size = Access::default().size_of(vector.element());
    (size.is_power_of_two() && (vector.space().is_some() || u64::from(vector.width()) == 8 * size))
        .then_some(size)
}

fn store(
    b: &mut Builder<'_>,
    vector: ValueId,
    pointers: ValueId,
    mask: ValueId,
) -> Option<ValueId> {
    b.memory(MemoryOp::MaskedStore, &[vector, pointers, mask], Type::Void);
    None
}

/// For each lane, how many lanes before it are enabled.
fn ranks(b: &mut Builder<'_>, mask: &[ValueId]) -> Vec<ValueId> {
    let mut ranks = vec![b.constant(&Type::Int(16), 0)];
    for (at, is_enabled) in mask[..mask.len() - 1].iter().enumerate() {
        let step = b.resized(*is_enabled, Op::ZExt, 16);
        ranks.push(b.op(Op::Add, &[ranks[at], step]));
    }
    ranks
}

/// Consecutive elements from `pointer` on, one for each enabled lane.
fn packed_pointers(
    b: &mut Builder<'_>,
    pointer: ValueId,
    mask: ValueId,
    vector: &Type,
) -> Option<ValueId> {
    let size = lane_size(vector)?;
    let mask = b.lanes(mask);
    let ranks = ranks(b, &mask);
    let indices = b.of_lanes(&vector.with_element(Type::Int(16)), &ranks);
    Some(b.element_pointer(pointer, indices, size))
}

/// The mask of a `vp` intrinsic, without the lanes from `length` on. A length that is too great is
/// undefined.
fn enabled_lanes(b: &mut Builder<'_>, mask: ValueId, length: ValueId) -> ValueId {
    let ty = b.ty(mask);
    let fits = b.with_constant(Op::Ule, length, ty.lane_count() as u128);
    b.op(Op::Assume, &[fits]);
    let off = b.constant(&Type::Int(1), 0);
    let mut lanes = b.lanes(mask);
    for (lane, at) in lanes.iter_mut().zip(0..) {
        let is_within = b.with_constant(Op::Ugt, length, at);
        *lane = b.select(is_within, *lane, off);
    }
    b.of_lanes(&ty, &lanes)
}

fn reversed(b: &mut Builder<'_>, vector: ValueId, mask: ValueId, length: ValueId) -> ValueId {
    let ty = b.ty(vector);
    let mask = enabled_lanes(b, mask, length);
    let mut lanes = Vec::new();
    for distance in 1..=ty.lane_count() {
        let index = b.with_constant(Op::Sub, length, distance as u128);
        lanes.push(b.vector_op(
            VectorOp::ExtractElement,
            &[vector, index],
            ty.element().clone(),
        ));
    }
    let (reversed, poison) = (b.of_lanes(&ty, &lanes), b.poison(&ty));
    b.select(mask, reversed, poison)
}

fn compressed(
    b: &mut Builder<'_>,
    vector: ValueId,
    mask: ValueId,
    passthrough: ValueId,
) -> ValueId {
    let mask = b.read_once(mask);
    let (mask, lanes, mut result) = (b.lanes(mask), b.lanes(vector), b.lanes(passthrough));
    for (from, rank) in ranks(b, &mask).into_iter().enumerate() {
        for (to, lane) in result.iter_mut().enumerate().take(from + 1) {
            let is_next = b.with_constant(Op::Eq, rank, to as u128);
            let moves = b.op(Op::And, &[is_next, mask[from]]);
            *lane = b.select(moves, lanes[from], *lane);
        }
    }
    b.of_lanes(&b.ty(vector), &result)
}

/// `None` if the number of lanes does not fit the result.
fn trailing_zero_lanes(
    b: &mut Builder<'_>,
    vector: ValueId,
    zero_is_poison: bool,
    ty: &Type,
) -> Option<ValueId> {
    let lanes = b.lanes(vector);
    if lanes.len().ilog2() >= ty.width() {
        return None;
    }
    let mut count = if zero_is_poison {
        b.poison(ty)
    } else {
        b.constant(ty, lanes.len() as u128)
    };
    for (at, lane) in lanes.into_iter().enumerate().rev() {
        let (is_set, position) = (b.with_constant(Op::Ne, lane, 0), b.constant(ty, at as u128));
        count = b.select(is_set, position, count);
    }
    Some(count)
}

fn matching_lanes(
    b: &mut Builder<'_>,
    vector: ValueId,
    needles: ValueId,
    mask: ValueId,
) -> ValueId {
    let vector = b.read_once(vector);
    let (mut lanes, needles) = (b.lanes(vector), b.lanes(needles));
    for lane in &mut lanes {
        let equalities =
            Vec::from_iter(needles.iter().map(|needle| b.op(Op::Eq, &[*lane, *needle])));
        *lane = b.fold(Op::Or, &equalities);
    }
    let (found, none) = (b.of_lanes(&b.ty(mask), &lanes), b.like(mask, 0));
    b.select(mask, found, none)
}

/// Only the sum of all the lanes of the result is specified.
fn partial_sums(b: &mut Builder<'_>, accumulator: ValueId, vector: ValueId) -> ValueId {
    let ty = b.ty(accumulator);
    let summands = [b.lanes(accumulator), b.lanes(vector)].concat();
    let total = b.fold(Op::Add, &summands);
    let (mut rest, mut lanes) = (total, Vec::new());
    for _ in 1..ty.lane_count() {
        let share = b.any(ty.element());
        rest = b.op(Op::Sub, &[rest, share]);
        lanes.push(b.poisoned_by(share, total));
    }
    lanes.push(rest);
    b.of_lanes(&ty, &lanes)
}

/// One lane after another, since several may point to the same bucket.
fn update_buckets(b: &mut Builder<'_>, op: Op, pointers: ValueId, step: ValueId, mask: ValueId) {
    let alone = |b: &mut Builder<'_>, scalar: ValueId| {
        b.of_lanes(&Type::vector(1, b.ty(scalar)), &[scalar])
    };
    let step = alone(b, step);
    for (pointer, is_enabled) in b.lanes(pointers).into_iter().zip(b.lanes(mask)) {
        let (pointer, is_enabled) = (alone(b, pointer), alone(b, is_enabled));
        let old = b.memory(
            MemoryOp::MaskedLoad,
            &[pointer, is_enabled, step],
            b.ty(step),
        );
        let new = b.op(op, &[old, step]);
        store(b, new, pointer, is_enabled);
    }
}
