//! Decides when the callees that both functions call are inlined, and which verdict then stands.

use crate::frontend::link::{self, Follow};
use crate::ir::{
    Attributes, Call, CallAttributes, Definition, Function, MemoryOp, Pair, Side, ValueId,
};
use crate::proof::linked::Linked;
use crate::proof::shares::Shares;
use crate::proof::verdict::{Limit, Report, Verdict};
use crate::rung::evidence::{Counterexample, Kind, Step};
use crate::runtime::budget::Budget;

/// The attributes of a call, and those of each of its arguments and of its result.
fn call_attributes<'f>(
    function: &'f Function,
    (id, call): (ValueId, &Call),
) -> (CallAttributes, Vec<Vec<&'f Attributes>>) {
    let positions = (0..call.arguments().len()).map(Some).chain([None]);
    let by_position = positions.map(|position| function.attributes_at(id, position));
    (function.call_attributes(id, call), by_position.collect())
}

/// Whether the target's header, or one of its calls, has attributes that the source's does not. It
/// may take a callee's body to show that they are true.
fn has_new_attributes(pair: &Pair) -> bool {
    let [source, target] = pair.functions();
    let known = Vec::from_iter(source.calls().map(|call| call_attributes(source, call)));
    let is_known = |call| known.contains(&call_attributes(target, call));
    source.declaration() != target.declaration() || !target.calls().all(is_known)
}

/// Whether a counterexample for the linked `pair` is surely due to no new attribute: the target
/// breaks none, and both functions have each call that either run makes, with the same attributes.
fn is_free_of_new_attributes(found: &Counterexample, pair: &Pair) -> bool {
    let has_counterpart = |side: Side, id: ValueId| {
        let [function, opposite] = [side, side.opposite()].map(|side| pair.functions()[side]);
        let Definition::Call(call) = &function.values[id].definition else {
            return true;
        };
        let attributes = call_attributes(function, (id, call));
        opposite.calls().any(|candidate| {
            candidate.1.linked().number == call.linked().number
                && call_attributes(opposite, candidate) == attributes
        })
    };
    let is_clear = |side: Side, step: &Step| match step.instruction.value {
        Some(id) => has_counterpart(side, id),
        // A line that stands for omitted steps may hide a call.
        None => step.instruction.block.is_some(),
    };
    matches!(found.kind, Kind::Value | Kind::Memory | Kind::Call)
        && found.target_run.iter().all(|step| step.cause.is_none())
        && found.source_run.iter().all(|it| is_clear(Side::Source, it))
        && found.target_run.iter().all(|it| is_clear(Side::Target, it))
}

/// Whether an analysis has found an instruction that violates an attribute, whatever callees do.
fn has_certain_violation(function: &Function) -> bool {
    function
        .memory_instructions()
        .any(|(_, instruction)| matches!(instruction.op, MemoryOp::Violation(_)))
}

/// First treats the callees that both functions call as opaque, which is quicker and is enough for
/// most proofs. Inlines them if that is inconclusive.
pub fn check(
    pair: &Pair,
    shares: &Shares,
    budget: &Budget,
    validate: impl Fn(&Linked, Budget) -> Report,
) -> Report {
    let opaque = Linked::of(pair);
    if pair.is_machine_code() || !link::has_more_to_inline(&opaque.pair) {
        return validate(&opaque, budget.clone());
    }
    let first = validate(&opaque, budget.share(shares.opaque_callees));
    let is_inconclusive = match first.verdict {
        Verdict::Unknown => !first.vacuous,
        // In a whole build, the counterexample may need a callee to do what its body does not.
        Verdict::Refuted => pair.source.callees_have_results,
        _ => false,
    };
    if !is_inconclusive {
        return first;
    }
    tracing::debug!(verdict = %first.verdict, "checking again with shared callees inlined");
    let inlined = Linked::new(pair, Follow::Shared);
    if first.verdict == Verdict::Unknown {
        return validate(&inlined, budget.clone());
    }
    let second = validate(&inlined, budget.share(shares.inlined_callees));
    if second.verdict.holds().is_some()
        || matches!(second.verdict, Verdict::Bounded | Verdict::Conflict)
    {
        return second;
    }
    let stands = |found| is_free_of_new_attributes(found, &opaque.pair);
    if has_new_attributes(&link::prepared(pair))
        && !has_certain_violation(&inlined.pair.target)
        && !first.counterexample.as_ref().is_some_and(stands)
    {
        let reason =
            "the target claims what may be true of a callee's body, which rungs could not follow";
        return first.undecided(Limit::Claim, reason.into());
    }
    first
}
