//! Drops the target's claims that an analysis proves, and marks those that no rung can judge.

use super::{header, library};
use crate::ir::analysis::has_independent_iterations;
use crate::ir::{
    ApproximationKind, Call, Definition, Direction, Flag, FnAttributes, Function, Pair, ValueId,
    quoted,
};
use std::collections::BTreeSet;
use std::sync::Arc;

/// Gives each operation the fast-math flags that the function's attributes stand for.
fn spell_out_float_attributes(function: &mut Function) {
    let flags_of = |attribute: &String| match attribute.split('"').nth(1).unwrap_or_default() {
        "no-nans-fp-math" => &[Flag::Nnan][..],
        "no-infs-fp-math" => &[Flag::Ninf],
        "no-signed-zeros-fp-math" => &[Flag::Nsz],
        "less-precise-fpmad" => &[Flag::Contract],
        "approx-func-fp-math" => &[Flag::Afn],
        _ => &[
            Flag::Reassoc,
            Flag::Nsz,
            Flag::Arcp,
            Flag::Contract,
            Flag::Afn,
        ],
    };
    let flags: Vec<Flag> = function
        .unmodelled_attributes
        .iter()
        .flat_map(flags_of)
        .copied()
        .collect();
    for value in &mut function.values {
        if let Definition::Compute(compute) = &mut value.definition {
            let added = compute
                .op
                .flags_for(&value.ty)
                .filter(|flag| flags.contains(flag));
            compute.flags = compute.flags.iter().chain(added).collect();
        }
    }
}

/// All that the calls of one callee, and its declaration, say of it as an allocator.
fn allocator_attributes(function: &Function) -> BTreeSet<(Option<&str>, &str)> {
    let mut found = BTreeSet::new();
    for (_, call) in function.calls() {
        let callee = function.called(call);
        let stated = call.site.allocator.iter().chain(
            callee
                .into_iter()
                .flat_map(|(_, declared)| &declared.allocator),
        );
        found.extend(
            stated.map(|attribute| (callee.map(|(global, _)| &*global.name), &**attribute)),
        );
    }
    found
}

/// What the target claims that neither an analysis nor a rung can judge.
fn unjudged(pair: &Pair) -> Vec<(ApproximationKind, String)> {
    let (source, target, name) = (&*pair.source, &*pair.target, quoted(&pair.target.name));
    let mut found = Vec::new();
    for attribute in target.allocator.difference(&source.allocator) {
        found.push((
            ApproximationKind::AllocatorAttribute,
            format!("only @{name} has `{attribute}`"),
        ));
    }
    let declares = |callee: Option<&str>, attribute: &str| {
        let global = target
            .globals
            .iter()
            .find(|global| Some(&*global.name) == callee);
        pair.is_of_one_module()
            && global
                .and_then(|global| global.declaration.as_ref())
                .is_some_and(|declared| declared.allocator.contains(attribute))
    };
    for (callee, attribute) in
        allocator_attributes(target).difference(&allocator_attributes(source))
    {
        if !declares(*callee, attribute) {
            found.push((
                ApproximationKind::AllocatorAttribute,
                format!("only @{name} makes a call with `{attribute}`"),
            ));
        }
    }
    let dropped = (source.fn_attributes - target.fn_attributes) & FnAttributes::RESTRICTIONS;
    if dropped.contains(FnAttributes::CONVERGENT) && target.convergent_calls().next().is_some() {
        found.push((
            ApproximationKind::Convergence,
            format!("@{name} is no longer `convergent`"),
        ));
    }
    let is_library = |(_, call): &(ValueId, &Call)| {
        library::builtin_name(target, call).is_some_and(library::is_folded)
    };
    if let (true, Some((id, _))) = (
        dropped.contains(FnAttributes::NOBUILTIN),
        target.calls().find(is_library),
    ) {
        found.push((
            ApproximationKind::Attribute,
            format!("{}, and is no longer `nobuiltin`", target.place_of(id)),
        ));
    }
    found
}

/// The pair as every method takes it: the target has no attribute left that an analysis can prove.
pub fn prepared(pair: &Pair) -> Pair {
    let mut prepared = pair.clone();
    if header::new_claims(&pair.source, &pair.target).is_some() {
        header::drop_proved(&pair.source, Arc::make_mut(&mut prepared.target));
    }
    for function in [&mut prepared.source, &mut prepared.target] {
        if function.parallel_accesses().next().is_some() && has_independent_iterations(function) {
            Arc::make_mut(function)
                .blocks
                .iter_mut()
                .for_each(|block| block.parallel_groups.clear());
        }
    }
    for (kind, place) in unjudged(pair) {
        Arc::make_mut(&mut prepared.target).approximate(kind, Direction::BlocksProof, place);
    }
    // These also speak of arguments and results, which no flag does.
    let added = pair
        .target
        .unmodelled_attributes
        .iter()
        .find(|attribute| !pair.source.unmodelled_attributes.contains(attribute));
    if let Some(attribute) = added {
        let place = format!("only @{} has {attribute}", quoted(&pair.target.name));
        Arc::make_mut(&mut prepared.target).approximate(
            ApproximationKind::FloatAttribute,
            Direction::BlocksProof,
            place,
        );
    }
    if let Some(attribute) = pair.source.unmodelled_attributes.first() {
        let place = format!("@{} has {attribute}", quoted(&pair.source.name));
        Arc::make_mut(&mut prepared.source).approximate(
            ApproximationKind::FloatAttribute,
            Direction::BlocksRefutation,
            place,
        );
    }
    for function in [&mut prepared.source, &mut prepared.target]
        .into_iter()
        .filter(|function| !function.unmodelled_attributes.is_empty())
    {
        spell_out_float_attributes(Arc::make_mut(function));
    }
    prepared
}
