//! Says when an induction must also prove that a loop of the source terminates.

use crate::ir::{Definition, FnAttributes, Function, LoopId, Loops, Pair};
use crate::rung::smt::plan::{Fact, RelationalInvariant};

/// Whether a loop has a call that is not read-only.
pub fn has_events(function: &Function, loops: &Loops, id: LoopId) -> bool {
    loops.instructions(function, id).any(|instruction| {
        match &function.values[instruction].definition {
            Definition::Call(call) => !call.linked().is_read_only(),
            _ => false,
        }
    })
}

/// Whether the target would return, or be undefined, on an input on which the source's loop runs
/// for ever without undefined behaviour.
pub fn needs_termination_proof(
    pair: &Pair,
    [src_loops, tgt_loops]: &[Loops; 2],
    invariant: &RelationalInvariant,
) -> bool {
    let [source, target] = pair.functions();
    let src_must_progress = src_loops.must_progress(source, invariant.source, true);
    let Some(tgt_loop) = invariant.target else {
        return !src_must_progress;
    };
    let adds_mustprogress = tgt_loops.must_progress(target, tgt_loop, false) && !src_must_progress;
    // A `mustprogress` loop may run for ever if it has side effects, but not under `willreturn`.
    let added = target.fn_attributes - source.fn_attributes;
    adds_mustprogress
        || added.contains(FnAttributes::WILLRETURN)
            && has_events(source, src_loops, invariant.source)
}

/// Whether the loop needs a ranking function, and `invariant` has none. If it has one, an
/// obligation checks that each step decreases it.
pub fn lacks_termination_proof(
    pair: &Pair,
    loops: &[Loops; 2],
    invariant: &RelationalInvariant,
) -> bool {
    let is_ranking_function = |fact: &Fact| matches!(fact, Fact::Decreases(..));
    needs_termination_proof(pair, loops, invariant)
        && !invariant.facts.iter().any(is_ranking_function)
}
