//! Which of the closed list of assumptions a proof of a pair makes.

use super::verdict::Assumption;
use crate::ir::{Call, Function, Given, MemoryOp, Op, Pair, Type, ValueId};
use crate::rung::evidence::Undef;
use crate::search::symbolic::Smt;
use std::collections::BTreeSet;

/// For the facts that pairing has added to a source.
pub fn given_to(source: &Function) -> BTreeSet<Assumption> {
    let assumption = |given: &Given| match given {
        Given::LibraryTable => Assumption::LibraryTable,
        Given::FrontEnd => Assumption::FrontEnd,
    };
    source.given.iter().map(assumption).collect()
}

fn about_arguments(smt: &Smt<'_>) -> Vec<Assumption> {
    if smt
        .pair
        .source
        .parameters
        .iter()
        .all(|parameter| parameter.attributes.noundef)
    {
        return Vec::new();
    }
    let undef = match smt.undef {
        Undef::None => Some(Assumption::NoUndefArgument),
        Undef::Whole => (!smt.may_be_partly_undef).then_some(Assumption::NoPartlyUndefArgument),
    };
    undef
        .into_iter()
        .chain((!smt.poison).then_some(Assumption::NoPoisonArgument))
        .collect()
}

fn about_world(pair: &Pair) -> Vec<Assumption> {
    let source = &*pair.source;
    let has = |is_wanted: fn(&MemoryOp) -> bool| {
        pair.functions()
            .into_iter()
            .flat_map(Function::memory_instructions)
            .any(|(_, found)| is_wanted(&found.op))
    };
    let calls = |is_wanted: fn(&Function, ValueId, &Call) -> bool| {
        pair.functions().into_iter().any(|function| {
            function
                .calls()
                .any(|(id, call)| is_wanted(function, id, call))
        })
    };
    let reads = has(|op| {
        matches!(
            op,
            MemoryOp::Load(_) | MemoryOp::MaskedLoad | MemoryOp::Copy | MemoryOp::Move
        )
    });
    let makes_calls = calls(|_, _, _| true);
    let all = [
        (
            Assumption::NoUndefFromOutside,
            reads || calls(|function, id, _| function.values[id].ty != Type::Void),
        ),
        (
            Assumption::SourceAliasMetadata,
            source
                .aliasing()
                .any(|(_, found)| found.has_types() || found.has_scopes()),
        ),
        (
            Assumption::SourceNoalias,
            makes_calls
                && source
                    .parameters
                    .iter()
                    .any(|parameter| parameter.is_noalias()),
        ),
        (
            Assumption::DeterministicCallees,
            calls(|_, _, call| call.linked().is_read_only()),
        ),
        (
            Assumption::NoGuessedAddresses,
            source.has_ptrtoint() && (makes_calls || has(|op| *op == MemoryOp::ToAddress)),
        ),
    ];
    all.into_iter()
        .filter(|(_, is_made)| *is_made)
        .map(|(assumption, _)| assumption)
        .collect()
}

/// What the encoder and the model take for granted of a linked pair.
pub fn of_rungs(smt: &Smt<'_>) -> BTreeSet<Assumption> {
    let has_extra_nans = |function: &Function| {
        function.platform.has_extra_nans && function.operations().any(Op::is_arithmetic)
    };
    let mut all = given_to(&smt.pair.source);
    all.extend(about_arguments(smt));
    all.extend(about_world(smt.pair));
    all.extend(
        smt.pair
            .functions()
            .into_iter()
            .any(has_extra_nans)
            .then_some(Assumption::PlainNanPayloads),
    );
    all
}
