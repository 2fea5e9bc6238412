//! What a call claims of a callee whose body takes its place. The claims are held against that body.

use super::attributes;
use super::inline::call_at;
use crate::ir::analysis::Effects;
use crate::ir::{
    ApproximationKind, CallAttributes, Direction, FnAttributes, Function, Parameter, Usage,
    ValueId, quoted,
};

fn claims(caller: &Function, id: ValueId, body: &Function) -> CallAttributes {
    let call = call_at(caller, id);
    attributes::stated(body, Some((call.fn_attributes, &call.site)))
}

/// Whether the call claims something of its caller's own use of an argument, which the body alone cannot show.
pub fn has_caller_side_attribute(caller: &Function, id: ValueId, body: &Function) -> bool {
    let binds = |claims: &CallAttributes| {
        claims.usages.iter().any(|usage| {
            usage.intersects(Usage::NOALIAS | Usage::DEAD_ON_RETURN | Usage::DEAD_ON_UNWIND)
        })
    };
    let claims = claims(caller, id, body);
    binds(&claims) && binds(&attributes::unproved(body, &Effects::of(body), &claims))
}

/// The body with each sure breach of those claims marked. Any other that is not proved leaves an approximation.
pub fn held_to_claims(
    caller: &Function,
    id: ValueId,
    body: &Function,
    direction: Direction,
) -> Function {
    let (effects, mut held) = (Effects::of(body), body.clone());
    let mut left = attributes::unproved(body, &effects, &claims(caller, id, body));
    // Inlining keeps these, and to be speculated is nothing that the source relies on.
    left.fn_attributes -= FnAttributes::CHECKED_AT_CALL | FnAttributes::BUILTIN;
    if direction == Direction::BlocksRefutation {
        left.fn_attributes -= FnAttributes::SPECULATABLE;
    }
    attributes::mark_breaches(&mut held, &effects, &left);
    left.returns = left
        .returns
        .filter(|at| !attributes::check_returned(&mut held, *at));
    let may_not_be_freed = |parameter: &Parameter| {
        parameter
            .attributes
            .pointer
            .is_dereferenceable_unless_null()
    };
    let others = [
        (
            body.parameters.iter().any(may_not_be_freed)
                && !effects.fn_attributes.contains(FnAttributes::NOFREE),
            "`dereferenceable`",
        ),
        (!effects.keeps_tail_markers, "`tail` on a call"),
    ];
    let others = others
        .into_iter()
        .filter(|(is_unproved, _)| *is_unproved)
        .map(|(_, text)| text.into());
    for text in attributes::text(body, &left).into_iter().chain(others) {
        held.approximate(
            ApproximationKind::CalleeAttribute,
            direction,
            format!("@{} has {text}", quoted(&body.name)),
        );
    }
    held
}
