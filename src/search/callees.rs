//! Decides when the bodies of callees that both functions call are followed.

use super::Linked;
use crate::frontend::link::{self, Follow};
use crate::ir::{Attributes, Call, CallAttributes, Function, MemoryOp, Pair, ValueId};
use crate::proof::verdict::{Limit, Report, Verdict};
use crate::runtime::budget::Budget;

/// Whether the target says of itself or of a call what the source does not. Only a callee's body may show that true.
fn claims_more(pair: &Pair) -> bool {
    let (source, target) = (&*pair.source, &*pair.target);
    fn stated<'f>(
        function: &'f Function,
        (id, call): (ValueId, &Call),
    ) -> (CallAttributes, Vec<Vec<&'f Attributes>>) {
        let places = (0..call.arguments().len()).map(Some).chain([None]);
        (
            function.claims(id, call),
            places.map(|at| function.attributes_at(id, at)).collect(),
        )
    }
    let known: Vec<_> = source.calls().map(|call| stated(source, call)).collect();
    source.declaration() != target.declaration()
        || !target
            .calls()
            .all(|call| known.contains(&stated(target, call)))
}

/// Whether an analysis has found an instruction that breaks an attribute, whatever the callees do.
fn has_sure_breach(function: &Function) -> bool {
    function
        .memory_instructions()
        .any(|(_, instruction)| matches!(instruction.op, MemoryOp::Violation(_)))
}

/// First treats the callees that both functions call as opaque, which is quicker and is enough for most proofs. Inlines
/// them if that leaves a doubt.
pub fn check(pair: &Pair, budget: &Budget, climb: impl Fn(&Linked, Budget) -> Report) -> Report {
    let linked = Linked::of(pair);
    if !link::has_more_to_follow(&linked.pair) {
        return climb(&linked, budget.clone());
    }
    let first = climb(&linked, budget.slice(budget.left() / 2));
    let is_in_doubt = match first.verdict {
        Verdict::Unknown => !first.vacuous,
        // In a build, the counterexample may have a callee do what its body does not.
        Verdict::Refuted => pair.source.callees_have_results,
        _ => false,
    };
    if !is_in_doubt {
        return first;
    }
    let followed = Linked::new(pair, Follow::Shared);
    if first.verdict == Verdict::Unknown {
        return climb(&followed, budget.clone());
    }
    let second = climb(&followed, budget.slice(budget.left() / 2));
    if second.verdict.holds().is_some()
        || matches!(second.verdict, Verdict::Bounded | Verdict::Conflict)
    {
        second
    } else if claims_more(&link::prepared(pair)) && !has_sure_breach(&followed.pair.target) {
        first.undecided(
            Limit::Claim,
            "the target claims what may be true of a callee's body, which rungs could not follow"
                .into(),
        )
    } else {
        first
    }
}
