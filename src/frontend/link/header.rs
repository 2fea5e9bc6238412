//! Settles the attributes that the target's header has and the source's lacks.

use super::{attributes, violations};
use crate::ir::analysis::Effects;
use crate::ir::{
    ApproximationKind, CallAttributes, Direction, FnAttributes, Function, Usage, quoted,
};

/// The attributes that no rung models, so that only an analysis can prove them.
const UNMODELLED: FnAttributes = FnAttributes::SPECULATABLE
    .union(FnAttributes::NODIVERGENCESOURCE)
    .union(FnAttributes::NOCREATEUNDEFORPOISON);

/// The attributes that only the target's header has, or `None` if there are none.
pub fn claims(source: &Function, target: &Function) -> Option<CallAttributes> {
    let [src, tgt] = [source, target].map(|function| CallAttributes::written(function, None));
    Some(tgt.beyond(&src)).filter(|claims| !claims.is_empty())
}

/// Removes from the target each claim that an analysis proves. An attribute that is never violated
/// has no effect, so this does not change the target's behaviour.
pub fn drop_proved(source: &Function, target: &mut Function) {
    let Some(claims) = claims(source, target) else {
        return;
    };
    let effects = Effects::of(target);
    let mut unproved = attributes::unproved(target, &effects, &claims);
    let shared = source.fn_attributes & target.fn_attributes;
    unproved.fn_attributes -= shared.consequences(effects.fn_attributes);
    let proved = claims.beyond(&unproved);
    target.fn_attributes -= proved.fn_attributes;
    for (at, parameter) in target.parameters.iter_mut().enumerate() {
        let pointer = &mut parameter.attributes.pointer;
        let mut dropped = proved.usages[at];
        // A read through a `readnone` pointer is undefined, but one through a `writeonly` pointer
        // only gives poison. So `readnone` must stay whole if the body may read.
        if pointer.usage.contains(Usage::NO_READ) && !effects.usages[at].contains(Usage::NO_READ) {
            dropped -= Usage::NO_WRITE;
        }
        pointer.usage -= dropped;
        pointer
            .initializes
            .retain(|range| !proved.initializes.contains(&(at, range.clone())));
        if proved.returns == Some(at) {
            parameter.attributes.returned = false;
        }
    }
    if proved.is_fresh {
        target.result_attributes.pointer.usage -= Usage::NOALIAS;
    }
}

/// Prepares the remaining claims for the rungs. One that no rung models blocks the proof, and a
/// certain violation that the rungs would not see becomes an instruction.
pub fn mark_unproved(source: &Function, target: &mut Function) {
    let Some(mut added) = claims(source, target) else {
        return;
    };
    if added.fn_attributes.intersects(UNMODELLED) {
        let place = format!(
            "only @{} is `{}`",
            quoted(&target.name),
            (added.fn_attributes & UNMODELLED).text().trim()
        );
        target.approximate(ApproximationKind::Attribute, Direction::BlocksProof, place);
    }
    // The rungs let a load or a store reach `errno` if it may reach other memory, since any unknown
    // pointer may point there. So they cannot check a claim about `errno` alone.
    for (errno, rest) in [
        (FnAttributes::READS_NO_ERRNO, FnAttributes::READS_NO_OTHER),
        (FnAttributes::WRITES_NO_ERRNO, FnAttributes::WRITES_NO_OTHER),
    ] {
        if added.fn_attributes.contains(errno) && !target.fn_attributes.contains(rest) {
            let place = format!("only @{} restricts `errnomem`", quoted(&target.name));
            target.approximate(ApproximationKind::Attribute, Direction::BlocksProof, place);
        }
    }
    // The rungs themselves check reads, writes and captures of accessible memory.
    added.fn_attributes -= FnAttributes::MEMORY - FnAttributes::WRITES_NO_INACCESSIBLE;
    for usage in &mut added.usages {
        *usage &= Usage::NOFREE;
    }
    let effects = Effects::of(target);
    violations::mark_certain(target, &effects, &added);
}
