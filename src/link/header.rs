//! What the target's header claims, and the source's does not.

use super::{attributes, library};
use crate::ir::analysis::{Effects, has_independent_iterations};
use crate::ir::{Call, Claims, Definition, Direction, Flag, Function, Inexact, Pair, Promises, Usage, ValueId, quoted};
use std::collections::BTreeSet;
use std::sync::Arc;

/// No rung gives these a meaning.
const UNMODELLED: Promises =
    Promises::SPECULATABLE.union(Promises::NODIVERGENCESOURCE).union(Promises::NOCREATEUNDEFORPOISON);

fn new_claims(source: &Function, target: &Function) -> Option<Claims> {
    let [old, new] = [source, target].map(|function| attributes::stated(function, None));
    let claims = Claims {
        promises: new.promises - old.promises - Promises::RESTRICTIONS,
        usages: new.usages.iter().zip(&old.usages).map(|(new, old)| *new - *old).collect(),
        initializes: new.initializes.into_iter().filter(|range| !old.initializes.contains(range)).collect(),
        returns: new.returns.filter(|_| new.returns != old.returns),
        is_fresh: new.is_fresh && !old.is_fresh,
        aliasing: None,
    };
    attributes::text(target, &claims).map(|_| claims)
}

/// What follows from the attributes that both functions have, given what the body is shown to keep.
fn implied(shared: Promises, proved: Promises) -> Promises {
    let mut implied = Promises::empty();
    if (shared | proved).contains(Promises::WRITES_NOTHING) {
        implied |= Promises::NOFREE;
        implied.set(Promises::WILLRETURN, shared.contains(Promises::MUSTPROGRESS));
    }
    implied.set(Promises::MUSTPROGRESS, shared.contains(Promises::WILLRETURN));
    implied
}

/// Takes from the target each new attribute that it is shown to keep, which changes nothing that it does.
pub fn drop_proved(source: &Function, target: &mut Function) {
    let Some(new) = new_claims(source, target) else { return };
    let effects = Effects::of(target);
    let left = attributes::unproved(target, &effects, &new);
    target.promises -= new.promises - (left.promises - implied(source.promises & target.promises, effects.promises));
    for (at, parameter) in target.parameters.iter_mut().enumerate() {
        let pointer = &mut parameter.attributes.pointer;
        let is_proved = |claim| new.initializes.contains(&claim) && !left.initializes.contains(&claim);
        // To read through a `readnone` pointer is undefined, and through a `writeonly` one only gives poison.
        let reads_anyway = pointer.usage.contains(Usage::NO_READ) && !effects.usages[at].contains(Usage::NO_READ);
        pointer.usage -= new.usages[at] - left.usages[at] - if reads_anyway { Usage::NO_WRITE } else { Usage::empty() };
        pointer.initializes.retain(|range| !is_proved((at, range.clone())));
        parameter.attributes.returned &= new.returns != Some(at) || left.returns.is_some();
    }
    if new.is_fresh && !left.is_fresh {
        target.result_attributes.pointer.usage -= Usage::NOALIAS;
    }
}

/// Leaves each new attribute of the target to the rungs, or says that they cannot judge it.
pub fn mark_unproved(source: &Function, target: &mut Function) {
    let Some(mut new) = new_claims(source, target) else { return };
    if new.promises.intersects(UNMODELLED) {
        let place = format!("only @{} is `{}`", quoted(&target.name), (new.promises & UNMODELLED).text().trim());
        target.approximate(Inexact::Attribute, Direction::BlocksProof, place);
    }
    // The rungs see for themselves what is read, written and stored.
    new.promises -= Promises::MEMORY - Promises::WRITES_NO_HIDDEN;
    new.usages.iter_mut().for_each(|usage| *usage &= Usage::NOFREE);
    let effects = Effects::of(target);
    attributes::mark_breaches(target, &effects, &new);
}

/// Gives each operation the fast-math flags that the function's attributes stand for.
fn spell_out_float_attributes(function: &mut Function) {
    let flags_of = |attribute: &String| match attribute.split('"').nth(1).unwrap_or_default() {
        "no-nans-fp-math" => &[Flag::Nnan][..],
        "no-infs-fp-math" => &[Flag::Ninf],
        "no-signed-zeros-fp-math" => &[Flag::Nsz],
        "less-precise-fpmad" => &[Flag::Contract],
        "approx-func-fp-math" => &[Flag::Afn],
        _ => &[Flag::Reassoc, Flag::Nsz, Flag::Arcp, Flag::Contract, Flag::Afn],
    };
    let flags: Vec<Flag> = function.set_aside.iter().flat_map(flags_of).copied().collect();
    for value in &mut function.values {
        if let Definition::Compute(compute) = &mut value.definition {
            let added = compute.op.flags_for(&value.ty).filter(|flag| flags.contains(flag));
            compute.flags = compute.flags.iter().chain(added).collect();
        }
    }
}

/// All that the calls of one callee, and its declaration, say of it as an allocator.
fn allocator_attributes(function: &Function) -> BTreeSet<(Option<&str>, &str)> {
    let mut found = BTreeSet::new();
    for (_, call) in function.calls() {
        let callee = function.called(call);
        let stated = call.site.allocator.iter().chain(callee.into_iter().flat_map(|(_, declared)| &declared.allocator));
        found.extend(stated.map(|attribute| (callee.map(|(global, _)| &*global.name), &**attribute)));
    }
    found
}

/// What the target claims that neither an analysis nor a rung can judge.
fn unjudged(pair: &Pair) -> Vec<(Inexact, String)> {
    let (source, target, name) = (&*pair.source, &*pair.target, quoted(&pair.target.name));
    let mut found = Vec::new();
    for attribute in target.allocator.difference(&source.allocator) {
        found.push((Inexact::AllocatorAttribute, format!("only @{name} has `{attribute}`")));
    }
    let declares = |callee: Option<&str>, attribute: &str| {
        let global = target.globals.iter().find(|global| Some(&*global.name) == callee);
        pair.is_of_one_module()
            && global
                .and_then(|global| global.declaration.as_ref())
                .is_some_and(|declared| declared.allocator.contains(attribute))
    };
    for (callee, attribute) in allocator_attributes(target).difference(&allocator_attributes(source)) {
        if !declares(*callee, attribute) {
            found.push((Inexact::AllocatorAttribute, format!("only @{name} makes a call with `{attribute}`")));
        }
    }
    let dropped = (source.promises - target.promises) & Promises::RESTRICTIONS;
    if dropped.contains(Promises::CONVERGENT) && target.convergent_calls().next().is_some() {
        found.push((Inexact::Convergence, format!("@{name} is no longer `convergent`")));
    }
    let is_library = |(_, call): &(ValueId, &Call)| library::builtin_name(target, call).is_some_and(library::is_folded);
    if let (true, Some((id, _))) = (dropped.contains(Promises::NOBUILTIN), target.calls().find(is_library)) {
        found.push((Inexact::Attribute, format!("{}, and is no longer `nobuiltin`", target.place_of(id))));
    }
    found
}

/// The pair as every method takes it: the target has no attribute left that an analysis can prove.
pub fn prepared(pair: &Pair) -> Pair {
    let mut prepared = pair.clone();
    if new_claims(&pair.source, &pair.target).is_some() {
        drop_proved(&pair.source, Arc::make_mut(&mut prepared.target));
    }
    if pair.target.parallel_accesses().next().is_some()
        && !pair.source.is_identical_to(&pair.target)
        && has_independent_iterations(&pair.target)
    {
        Arc::make_mut(&mut prepared.target).blocks.iter_mut().for_each(|block| block.parallel_groups.clear());
    }
    for (kind, place) in unjudged(pair) {
        Arc::make_mut(&mut prepared.target).approximate(kind, Direction::BlocksProof, place);
    }
    // These also speak of arguments and results, which no flag does.
    let added = pair.target.set_aside.iter().find(|attribute| !pair.source.set_aside.contains(attribute));
    if let Some(attribute) = added {
        let place = format!("only @{} has {attribute}", quoted(&pair.target.name));
        Arc::make_mut(&mut prepared.target).approximate(Inexact::FloatAttribute, Direction::BlocksProof, place);
    }
    if let Some(attribute) = pair.source.set_aside.first() {
        let place = format!("@{} has {attribute}", quoted(&pair.source.name));
        Arc::make_mut(&mut prepared.source).approximate(Inexact::FloatAttribute, Direction::BlocksRefutation, place);
    }
    for function in
        [&mut prepared.source, &mut prepared.target].into_iter().filter(|function| !function.set_aside.is_empty())
    {
        spell_out_float_attributes(Arc::make_mut(function));
    }
    prepared
}
