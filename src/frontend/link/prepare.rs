//! Drops the target's claims that an analysis proves, and records an approximation for those that
//! no rung can check.

use super::{header, library};
use crate::ir::analysis::has_independent_iterations;
use crate::ir::{
    ApproximationKind, Call, Definition, Direction, Flag, FnAttributes, Function, Pair, ValueId,
    quoted,
};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The pair as every proof method takes it. Calls are not yet resolved.
pub fn prepared(pair: &Pair) -> Pair {
    let mut prepared = pair.clone();
    if header::claims(&pair.source, &pair.target).is_some() {
        header::drop_proved(&pair.source, Arc::make_mut(&mut prepared.target));
    }
    for function in [&mut prepared.source, &mut prepared.target] {
        if function.parallel_accesses().next().is_some() && has_independent_iterations(function) {
            for block in &mut Arc::make_mut(function).blocks {
                block.parallel_groups.clear();
            }
        }
    }
    let mut block_proof = |kind: ApproximationKind, place: String| {
        Arc::make_mut(&mut prepared.target).approximate(kind, Direction::BlocksProof, place);
    };
    let is_changed = !pair.source.is_identical_to(&pair.target);
    for place in added_allocator_attributes(pair)
        .into_iter()
        .filter(|_| is_changed)
    {
        block_proof(ApproximationKind::AllocatorAttribute, place);
    }
    for (kind, place) in dropped_restrictions(pair) {
        block_proof(kind, place);
    }

    // An attribute such as `"no-nans-fp-math"` also covers arguments and results, which fast-math
    // flags do not. So the flags that stand for it are not exact.
    let relaxations = &pair.source.unmodelled_attributes;
    let added = pair
        .target
        .unmodelled_attributes
        .iter()
        .find(|attribute| !relaxations.contains(attribute));
    if let Some(attribute) = added {
        let place = format!("only @{} has {attribute}", quoted(&pair.target.name));
        block_proof(ApproximationKind::FloatAttribute, place);
    }
    if let Some(attribute) = relaxations.first() {
        let place = format!("@{} has {attribute}", quoted(&pair.source.name));
        Arc::make_mut(&mut prepared.source).approximate(
            ApproximationKind::FloatAttribute,
            Direction::BlocksRefutation,
            place,
        );
    }
    for function in [&mut prepared.source, &mut prepared.target] {
        if !function.unmodelled_attributes.is_empty() {
            add_fast_math_flags(Arc::make_mut(function));
        }
    }
    prepared
}

/// Gives each operation the fast-math flags that the function's attributes stand for.
fn add_fast_math_flags(function: &mut Function) {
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

/// For each call, the name of its callee if it is direct, and the allocator attributes on the call or on
/// the callee's declaration.
fn allocator_attributes(
    function: &Function,
) -> impl Iterator<Item = (Option<&str>, BTreeSet<&str>)> {
    function.calls().map(|(_, call)| {
        let callee = function.called(call);
        let declared = callee
            .into_iter()
            .flat_map(|(_, declared)| &declared.allocator);
        let stated = call.site.allocator.iter().chain(declared);
        (
            callee.map(|(global, _)| &*global.name),
            stated.map(|attribute| &**attribute).collect(),
        )
    })
}

/// Describes each allocator attribute that only the target has, on its header or on a call.
fn added_allocator_attributes(pair: &Pair) -> Vec<String> {
    let [source, target] = pair.functions();
    let name = quoted(&target.name);
    let mut places = Vec::new();
    for attribute in target.allocator.difference(&source.allocator) {
        places.push(format!("only @{name} has `{attribute}`"));
    }
    // Within one module, the source has the same declaration, though it may not call it.
    let is_declared = |callee: Option<&str>, attribute: &str| {
        let global = target
            .globals
            .iter()
            .find(|global| Some(&*global.name) == callee);
        pair.is_of_one_module()
            && global
                .and_then(|global| global.declaration.as_ref())
                .is_some_and(|declared| declared.allocator.contains(attribute))
    };
    // A call of the target may stand for any call of that callee, also one in a function that it has inlined.
    let mut on_every_call: BTreeMap<Option<&str>, BTreeSet<&str>> = BTreeMap::new();
    let reached = pair.source_module.with_callees(source).into_iter();
    for (callee, stated) in reached.flat_map(allocator_attributes) {
        let common = on_every_call
            .entry(callee)
            .or_insert_with(|| stated.clone());
        common.retain(|attribute| stated.contains(attribute));
    }
    for (callee, stated) in allocator_attributes(target).collect::<BTreeSet<_>>() {
        let is_known = |attribute: &&str| {
            on_every_call
                .get(&callee)
                .is_some_and(|it| it.contains(attribute))
                || is_declared(callee, attribute)
        };
        for attribute in stated.into_iter().filter(|it| !is_known(it)) {
            places.push(format!("only @{name} makes a call with `{attribute}`"));
        }
    }
    places
}

/// Describes a `convergent` or a `nobuiltin` that the target has dropped, if it has a call to which
/// that matters.
fn dropped_restrictions(pair: &Pair) -> Vec<(ApproximationKind, String)> {
    let [source, target] = pair.functions();
    let dropped = source
        .fn_attributes
        .restrictions_dropped_by(target.fn_attributes);
    let mut found = Vec::new();
    if dropped.contains(FnAttributes::CONVERGENT) && target.convergent_calls().next().is_some() {
        let place = format!("@{} is no longer `convergent`", quoted(&target.name));
        found.push((ApproximationKind::Convergence, place));
    }
    let is_library = |(_, call): &(ValueId, &Call)| {
        library::builtin_name(target, call).is_some_and(library::is_folded)
    };
    if dropped.contains(FnAttributes::NOBUILTIN)
        && let Some((id, _)) = target.calls().find(is_library)
    {
        let place = format!("{}, and is no longer `nobuiltin`", target.place_of(id));
        found.push((ApproximationKind::Attribute, place));
    }
    found
}
