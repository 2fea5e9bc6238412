//! Refutes what a target's header claims of every call, which no comparison of two runs can.

use super::Options;
use crate::frontend::input::Case;
use crate::ir::{
    Attributes, Block, BlockId, FnAttributes, Function, Pair, Scalar, Terminator, Type,
};
use crate::proof::verdict::Report;
use crate::rung::evidence::{Counterexample, Kind, Rung, Step};
use crate::runtime::budget::Budget;
use index_vec::index_vec;

/// `"use-soft-float"` passes floats in other registers.
pub fn other_float_abi(pair: &Pair) -> Option<Counterexample> {
    let [old, new] = pair
        .functions()
        .map(|function| function.string_attribute("use-soft-float") == Some("true"));
    let passes_floats = pair
        .functions()
        .iter()
        .any(|function| function.passes_in_vector_registers(0));
    let [source, target] = [old, new].map(|is_soft| format!("\"use-soft-float\"=\"{is_soft}\""));
    (old != new && passes_floats).then(|| Counterexample::of_symbol(source, target))
}

/// The refutation of a target that is newly `speculatable` and is undefined on some input, whatever the source does there.
pub fn false_speculatable(pair: &Pair, options: &Options, budget: Budget) -> Option<Report> {
    if !(pair.target.fn_attributes - pair.source.fn_attributes).contains(FnAttributes::SPECULATABLE)
    {
        return None;
    }
    let target = Function {
        fn_attributes: pair.target.fn_attributes - FnAttributes::SPECULATABLE,
        ..(*pair.target).clone()
    };
    // It is defined on every input, and any result refines it.
    let (blocks, labels) = (index_vec![Block::default()], index_vec!["entry".into()]);
    let mut total = Function {
        blocks,
        labels,
        fn_attributes: FnAttributes::empty(),
        ..target.clone()
    };
    for attributes in total
        .parameters
        .iter_mut()
        .map(|parameter| &mut parameter.attributes)
        .chain([&mut total.result_attributes])
    {
        *attributes = Attributes {
            abi: attributes.abi.clone(),
            ..Attributes::default()
        };
    }
    let result =
        (target.result != Type::Void).then(|| total.add_constant(&target.result, Scalar::Poison));
    total.blocks[BlockId::ENTRY].terminator = Terminator::Return(result);
    let pair = Pair {
        source: total.into(),
        target: target.into(),
        ..pair.clone()
    };
    // The other rungs are given the user's text, which has no such source.
    let rungs = options
        .rungs
        .iter()
        .copied()
        .filter(|rung| matches!(rung, Rung::Model | Rung::Smt))
        .collect();
    let mut report = super::check_within(
        &Case::of_pair(pair),
        &Options {
            rungs,
            ..options.clone()
        },
        budget,
    );
    let found = report.counterexample.as_mut()?;
    let promise = "speculatable: any call is defined, and has no effect";
    found.source_run = vec![Step {
        instruction: "(a call that a pass adds)".into(),
        value: String::new(),
        cause: None,
        choice: None,
    }];
    let last = found.target_run.last_mut()?;
    last.cause = Some(
        last.cause
            .as_ref()
            .map_or(promise.into(), |cause| format!("{promise}, but {cause}")),
    );
    found.kind = Kind::Ub;
    Some(report)
}
