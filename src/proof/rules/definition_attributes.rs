//! Refutes function attributes of the target that no comparison of two runs can refute.

use super::CheckSubproblem;
use crate::ir::{
    Attributes, Block, BlockId, FnAttributes, Function, Pair, Scalar, Terminator, Type,
};
use crate::proof::options::Options;
use crate::proof::verdict::Report;
use crate::rung::evidence::{Counterexample, Kind, Rung, Step};
use crate::runtime::budget::Budget;
use index_vec::index_vec;

/// Refutes a change of `"use-soft-float"`, which passes floats in different registers.
pub fn refute_float_abi(pair: &Pair) -> Option<Counterexample> {
    let [src_is_soft, tgt_is_soft] = pair
        .functions()
        .map(|function| function.string_attribute("use-soft-float") == Some("true"));
    let passes_floats = pair
        .functions()
        .iter()
        .any(|function| function.passes_in_vector_registers(0));
    if src_is_soft == tgt_is_soft || !passes_floats {
        return None;
    }
    let text = |is_soft: bool| format!("\"use-soft-float\"=\"{is_soft}\"");
    Some(Counterexample::of_symbol(
        text(src_is_soft),
        text(tgt_is_soft),
    ))
}

/// A function with the signature of `function` whose body is `ret poison`. It is defined on every
/// input, and any function that is also defined and has no effects refines it.
fn returning_poison(function: &Function) -> Function {
    let mut stub = Function {
        blocks: index_vec![Block::default()],
        labels: index_vec!["entry".into()],
        fn_attributes: FnAttributes::empty(),
        ..function.clone()
    };
    let parameters = stub.parameters.iter_mut();
    let of_parameters = parameters.map(|parameter| &mut parameter.attributes);
    for attributes in of_parameters.chain([&mut stub.result_attributes]) {
        *attributes = Attributes {
            abi: attributes.abi.clone(),
            ..Attributes::default()
        };
    }
    let has_result = function.result != Type::Void;
    let result = has_result.then(|| stub.add_constant(&function.result, Scalar::Poison));
    stub.blocks[BlockId::ENTRY].terminator = Terminator::Return(result);
    stub
}

/// Refutes a target that is newly `speculatable` and yet is undefined on some input. What the
/// source does on that input is irrelevant, since a pass may add calls that the source never made.
pub fn refute_speculatable(
    pair: &Pair,
    options: &Options,
    budget: Budget,
    check: CheckSubproblem<'_>,
) -> Option<Report> {
    let added = pair.target.fn_attributes - pair.source.fn_attributes;
    if !added.contains(FnAttributes::SPECULATABLE) {
        return None;
    }
    let target = Function {
        fn_attributes: pair.target.fn_attributes - FnAttributes::SPECULATABLE,
        ..(*pair.target).clone()
    };
    let pair = Pair {
        source: returning_poison(&target).into(),
        target: target.into(),
        ..pair.clone()
    };
    // clang and Alive2 are given the user's text, which does not contain this source.
    let mut options = options.clone();
    options
        .rungs
        .retain(|rung| matches!(rung, Rung::Model | Rung::Smt));
    let mut report = check(pair, &options, budget);

    let counterexample = report.counterexample.as_mut()?;
    counterexample.kind = Kind::Ub;
    counterexample.source_run = vec![Step {
        instruction: "(a call that a pass adds)".into(),
        value: String::new(),
        cause: None,
        choice: None,
    }];
    let meaning = "speculatable: any call is defined, and has no effect";
    let last_step = counterexample.target_run.last_mut()?;
    last_step.cause = Some(match &last_step.cause {
        Some(cause) => format!("{meaning}, but {cause}"),
        None => meaning.into(),
    });
    Some(report)
}
