//! `inrange` and `!invariant.group`, which state facts about vtables that no rung uses. The target
//! may have them only as the source does.

use crate::ir::{ApproximationKind, Cell, Direction, Function, Global, MemoryOp, Side, ValueId};
use std::ops::Range;
use std::sync::Arc;

pub fn has_claims(function: &Function) -> bool {
    first_invariant_group(function).is_some() || ranges(function).next().is_some()
}

pub fn first_invariant_group(function: &Function) -> Option<ValueId> {
    function
        .aliasing()
        .find(|(_, aliasing)| aliasing.has_invariant_group)
        .map(|(id, _)| id)
}

/// A constant with `inrange`.
struct Restricted<'f> {
    id: ValueId,
    global: Option<&'f str>,
    /// As offsets in the global: the pointer, and the bytes that it may access.
    offset: i64,
    bytes: Range<i64>,
}

fn ranges(function: &Function) -> impl Iterator<Item = Restricted<'_>> {
    function.preamble.iter().filter_map(|&id| {
        let Some(MemoryOp::Gep {
            in_range: Some(range),
            ..
        }) = function.values[id].definition.memory_op()
        else {
            return None;
        };
        let (base, offset) = function.base_and_offset(id);
        let offset = offset as i64;
        let global = function.global_at(base).map(|global| &*global.name);
        Some(Restricted {
            id,
            global,
            offset,
            bytes: range.start.wrapping_add(offset)..range.end.wrapping_add(offset),
        })
    })
}

/// Whether a constant is only ever the value of a store, as the address of a vtable is in a
/// constructor.
fn is_only_stored(function: &Function, constant: ValueId) -> bool {
    let stores = function
        .memory_instructions()
        .filter(|(_, it)| matches!(it.op, MemoryOp::Store(_)) && it.operands[0] == constant);
    stores.count() == function.use_counts()[constant]
}

/// Whether each pointer that the source makes into this part of the global is restricted at least
/// as much.
fn is_implied(source: &Function, target: &Function, claim: &Restricted<'_>) -> bool {
    let restricted = Vec::from_iter(ranges(source).filter(|it| it.global == claim.global));
    let is_global = |id: &ValueId| {
        source
            .global_at(*id)
            .is_some_and(|global| Some(&*global.name) == claim.global)
    };
    let users = source
        .preamble
        .iter()
        .copied()
        .chain(source.instructions())
        .filter(|id| restricted.iter().all(|it| it.id != *id));
    let mut operands = users
        .flat_map(|id| source.values[id].definition.operands())
        .chain(source.returned_values());
    // A pointer that the target computes with may stand for any of the source. One that it only
    // stores stands for its equal.
    let is_stored = is_only_stored(target, claim.id);
    let near = Vec::from_iter(
        restricted
            .iter()
            .filter(|it| !is_stored || it.offset == claim.offset),
    );
    let is_held = |global: &Arc<Global>| {
        global.contents.iter().flatten().any(
            |cell| matches!(cell, Cell::Address { global, .. } if Some(&**global) == claim.global),
        )
    };
    claim.global.is_some()
        && !operands.any(|id| is_global(&id))
        && (is_stored || !source.globals.iter().any(is_held))
        && !near.is_empty()
        && near
            .iter()
            .all(|it| claim.bytes.start <= it.bytes.start && it.bytes.end <= claim.bytes.end)
}

pub fn mark_unproved(functions: &mut [Function; 2]) {
    if functions[Side::Source].is_identical_to(&functions[Side::Target]) {
        return;
    }
    for side in Side::BOTH {
        let function = &mut functions[side];
        if let Some(id) = first_invariant_group(function) {
            function.approximate(
                ApproximationKind::InvariantGroup,
                super::direction_of(side),
                function.place_of(id),
            );
        }
    }
    let [source, target] = functions;
    let unproved = ranges(target)
        .find(|claim| !is_implied(source, target, claim))
        .map(|claim| claim.id);
    if let Some(id) = unproved {
        let place = format!("only the target has `{}`", target.operand_text(id));
        target.approximate(ApproximationKind::InRange, Direction::BlocksProof, place);
    }
}
