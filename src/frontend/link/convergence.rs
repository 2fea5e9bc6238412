//! Whether the same threads make each `convergent` call together, given that each thread makes the same calls.

use crate::ir::{ApproximationKind, BlockId, Call, Direction, Function, ValueId};

/// The calls of the callee that `like` calls.
fn calls_like(function: &Function, like: &Call) -> Vec<ValueId> {
    function
        .calls()
        .filter(|(_, call)| call.linked().number == like.linked().number)
        .map(|(id, _)| id)
        .collect()
}

/// A lone call outside any cycle joins all the threads that make it, and so does each in the entry block.
fn joins_all_threads(function: &Function, like: &Call) -> bool {
    let calls = calls_like(function, like);
    matches!(calls[..], [only] if !function.may_repeat(only))
        || calls
            .iter()
            .all(|id| function.blocks[BlockId::ENTRY].body.contains(id))
}

pub fn mark_unproved([source, target]: &mut [Function; 2]) {
    let is_unproved = |(_, call): &(ValueId, &Call)| {
        !joins_all_threads(source, call) || !joins_all_threads(target, call)
    };
    let place = source
        .convergent_calls()
        .find(is_unproved)
        .map(|(id, _)| source.place_of(id));
    if let Some(place) = place.filter(|_| !source.is_identical_to(target)) {
        target.approximate(
            ApproximationKind::Convergence,
            Direction::BlocksProof,
            place,
        );
    }
}
