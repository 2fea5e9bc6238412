//! Works out which assumptions, from the closed list in [`Assumption`], a proof of a pair makes.

use super::options::Options;
use super::verdict::Assumption;
use crate::ir::{Call, FactOrigin, Function, MemoryOp, Op, Pair, Type, ValueId};
use crate::rung::evidence::Undef;
use std::collections::BTreeSet;

/// The assumptions behind the facts that were added to `source` when its pair was formed.
pub fn given_to(source: &Function) -> BTreeSet<Assumption> {
    let assumption = |origin: &FactOrigin| match origin {
        FactOrigin::LibraryTable => Assumption::LibraryTable,
        FactOrigin::FrontEnd => Assumption::FrontEnd,
    };
    source.fact_origins.iter().map(assumption).collect()
}

/// What the encoder and the model assume of a linked pair.
pub fn of_rungs(pair: &Pair, options: &Options) -> BTreeSet<Assumption> {
    let mut assumptions = given_to(&pair.source);
    assumptions.extend(about_environment(pair));
    if pair.is_machine_code() {
        assumptions.remove(&Assumption::NoUndefFromOutside);
        assumptions.insert(Assumption::Abi);
    } else {
        assumptions.extend(about_arguments(&pair.source, options));
    }
    let has_extra_nans = |function: &Function| {
        function.platform.has_extra_nans && function.operations().any(Op::is_arithmetic)
    };
    if pair
        .functions()
        .into_iter()
        .flat_map(Function::operations)
        .any(Op::is_uninterpreted)
    {
        assumptions.insert(Assumption::LibraryTable);
    }
    if pair.functions().into_iter().any(has_extra_nans) {
        assumptions.insert(Assumption::PlainNanPayloads);
    }
    assumptions
}

fn about_arguments(source: &Function, options: &Options) -> Vec<Assumption> {
    let mut assumptions = Vec::new();
    let mut parameters = source.parameters.iter();
    if parameters.all(|parameter| parameter.attributes.noundef) {
        return assumptions;
    }
    match options.undef {
        Undef::None => assumptions.push(Assumption::NoUndefArgument),

        Undef::Whole => assumptions.push(Assumption::NoPartlyUndefArgument),
    }
    if !options.poison {
        assumptions.push(Assumption::NoPoisonArgument);
    }
    assumptions
}

fn about_environment(pair: &Pair) -> Vec<Assumption> {
    let source = &*pair.source;
    let has_memory_op = |is_wanted: fn(&MemoryOp) -> bool| {
        pair.functions()
            .into_iter()
            .flat_map(Function::memory_instructions)
            .any(|(_, instruction)| is_wanted(&instruction.op))
    };
    let has_call = |is_wanted: fn(&Function, ValueId, &Call) -> bool| {
        pair.functions().into_iter().any(|function| {
            function
                .calls()
                .any(|(id, call)| is_wanted(function, id, call))
        })
    };
    let reads_memory = has_memory_op(|op| {
        matches!(
            op,
            MemoryOp::Load(_) | MemoryOp::MaskedLoad | MemoryOp::Copy | MemoryOp::Move
        )
    });
    let makes_calls = has_call(|_, _, _| true);

    let mut assumptions = Vec::new();
    if reads_memory || has_call(|function, id, _| function.values[id].ty != Type::Void) {
        assumptions.push(Assumption::NoUndefFromOutside);
    }
    let mut metadata = source.aliasing();
    if metadata.any(|(_, aliasing)| aliasing.has_types() || aliasing.has_scopes()) {
        assumptions.push(Assumption::SourceAliasMetadata);
    }
    let mut parameters = source.parameters.iter();
    if makes_calls && parameters.any(|parameter| parameter.is_noalias()) {
        assumptions.push(Assumption::SourceNoalias);
    }
    if has_call(|_, _, call| call.linked().is_read_only()) {
        assumptions.push(Assumption::DeterministicCallees);
    }
    if source.has_ptrtoint() && (makes_calls || has_memory_op(|op| *op == MemoryOp::ToAddress)) {
        assumptions.push(Assumption::NoGuessedAddresses);
    }
    assumptions
}
