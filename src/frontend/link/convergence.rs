//! Checks that the same threads make each `convergent` call together in the source and in the
//! target.
//!
//! The rungs show that each single thread makes the same calls, but not which threads meet at them.

use crate::ir::{ApproximationKind, BlockId, Call, Direction, Function, ValueId};

/// The calls in `function` that have the same callee as `like`.
fn calls_like(function: &Function, like: &Call) -> Vec<ValueId> {
    function
        .calls()
        .filter(|(_, call)| call.linked().number == like.linked().number)
        .map(|(id, _)| id)
        .collect()
}

/// Whether all the threads that call the callee of `like` do so together. That is so if there is a
/// single call outside any cycle, or if all the calls are in the entry block.
fn joins_all_threads(function: &Function, like: &Call) -> bool {
    let calls = calls_like(function, like);
    matches!(calls[..], [only] if !function.may_repeat(only))
        || calls
            .iter()
            .all(|id| function.blocks[BlockId::ENTRY].body.contains(id))
}

/// Blocks the proof if the threads at a `convergent` call of the source may differ in the target.
pub fn mark_unproved(source: &Function, target: &mut Function) {
    let unproved = source
        .convergent_calls()
        .find(|(_, call)| !joins_all_threads(source, call) || !joins_all_threads(target, call));
    if let Some((id, _)) = unproved
        && !source.is_identical_to(target)
    {
        let place = source.place_of(id);
        target.approximate(
            ApproximationKind::Convergence,
            Direction::BlocksProof,
            place,
        );
    }
}
