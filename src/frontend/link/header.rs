//! What the target's header claims, and the source's does not.

use super::attributes;
use crate::ir::analysis::Effects;
use crate::ir::{
    ApproximationKind, CallAttributes, Direction, FnAttributes, Function, Usage, quoted,
};

/// No rung gives these a meaning.
const UNMODELLED: FnAttributes = FnAttributes::SPECULATABLE
    .union(FnAttributes::NODIVERGENCESOURCE)
    .union(FnAttributes::NOCREATEUNDEFORPOISON);

pub fn new_claims(source: &Function, target: &Function) -> Option<CallAttributes> {
    let [old, new] = [source, target].map(|function| attributes::stated(function, None));
    let claims = CallAttributes {
        fn_attributes: new.fn_attributes - old.fn_attributes - FnAttributes::RESTRICTIONS,
        usages: new
            .usages
            .iter()
            .zip(&old.usages)
            .map(|(new, old)| *new - *old)
            .collect(),
        initializes: new
            .initializes
            .into_iter()
            .filter(|range| !old.initializes.contains(range))
            .collect(),
        returns: new.returns.filter(|_| new.returns != old.returns),
        is_fresh: new.is_fresh && !old.is_fresh,
        aliasing: None,
    };
    attributes::text(target, &claims).map(|_| claims)
}

/// What follows from the attributes that both functions have, given what the body is shown to keep.
fn implied(shared: FnAttributes, proved: FnAttributes) -> FnAttributes {
    let mut implied = FnAttributes::empty();
    if (shared | proved).contains(FnAttributes::WRITES_NOTHING) {
        implied |= FnAttributes::NOFREE;
        implied.set(
            FnAttributes::WILLRETURN,
            shared.contains(FnAttributes::MUSTPROGRESS),
        );
    }
    implied.set(
        FnAttributes::MUSTPROGRESS,
        shared.contains(FnAttributes::WILLRETURN),
    );
    implied
}

/// Takes from the target each new attribute that it is shown to keep, which changes nothing that it does.
pub fn drop_proved(source: &Function, target: &mut Function) {
    let Some(new) = new_claims(source, target) else {
        return;
    };
    let effects = Effects::of(target);
    let left = attributes::unproved(target, &effects, &new);
    target.fn_attributes -= new.fn_attributes
        - (left.fn_attributes
            - implied(
                source.fn_attributes & target.fn_attributes,
                effects.fn_attributes,
            ));
    for (at, parameter) in target.parameters.iter_mut().enumerate() {
        let pointer = &mut parameter.attributes.pointer;
        let is_proved =
            |claim| new.initializes.contains(&claim) && !left.initializes.contains(&claim);
        // To read through a `readnone` pointer is undefined, and through a `writeonly` one only gives poison.
        let reads_anyway =
            pointer.usage.contains(Usage::NO_READ) && !effects.usages[at].contains(Usage::NO_READ);
        pointer.usage -= new.usages[at]
            - left.usages[at]
            - if reads_anyway {
                Usage::NO_WRITE
            } else {
                Usage::empty()
            };
        pointer
            .initializes
            .retain(|range| !is_proved((at, range.clone())));
        parameter.attributes.returned &= new.returns != Some(at) || left.returns.is_some();
    }
    if new.is_fresh && !left.is_fresh {
        target.result_attributes.pointer.usage -= Usage::NOALIAS;
    }
}

/// Leaves each new attribute of the target to the rungs, or says that they cannot judge it.
pub fn mark_unproved(source: &Function, target: &mut Function) {
    let Some(mut new) = new_claims(source, target) else {
        return;
    };
    if new.fn_attributes.intersects(UNMODELLED) {
        let place = format!(
            "only @{} is `{}`",
            quoted(&target.name),
            (new.fn_attributes & UNMODELLED).text().trim()
        );
        target.approximate(ApproximationKind::Attribute, Direction::BlocksProof, place);
    }
    // The rungs see for themselves what is read, written and stored.
    new.fn_attributes -= FnAttributes::MEMORY - FnAttributes::WRITES_NO_HIDDEN;
    new.usages
        .iter_mut()
        .for_each(|usage| *usage &= Usage::NOFREE);
    let effects = Effects::of(target);
    attributes::mark_breaches(target, &effects, &new);
}
