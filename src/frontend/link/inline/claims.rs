//! Checks the attributes of a call and of its callee against the body that is about to replace the
//! call.

use crate::frontend::link::{attributes, violations};
use crate::ir::analysis::Effects;
use crate::ir::{
    ApproximationKind, CallAttributes, Direction, FnAttributes, Function, Usage, ValueId, quoted,
};

/// Whether the call has an unproved attribute, such as `noalias`, that also constrains how the
/// caller uses an argument. Such an attribute cannot be checked on the body alone.
pub fn constrains_caller(caller: &Function, id: ValueId, body: &Function) -> bool {
    let constrains = |claims: &CallAttributes| {
        claims
            .usages
            .iter()
            .any(|usage| usage.intersects(Usage::BINDING_CALLER))
    };
    let claims = CallAttributes::written(body, Some(caller.call_at(id)));
    constrains(&claims) && constrains(&attributes::unproved(body, &Effects::of(body), &claims))
}

/// A copy of `body` in which each certain violation of the attributes is marked. An attribute that
/// is neither proved nor checked leaves an approximation in `direction`.
pub fn with_checks(
    caller: &Function,
    id: ValueId,
    body: &Function,
    direction: Direction,
) -> Function {
    let effects = Effects::of(body);
    let claims = CallAttributes::written(body, Some(caller.call_at(id)));
    let mut unproved = attributes::unproved(body, &effects, &claims);
    // `splice` preserves these.
    unproved.fn_attributes -= FnAttributes::CHECKED_AT_CALL | FnAttributes::BUILTIN;
    // The source does not rely on a call being speculatable.
    if direction == Direction::BlocksRefutation {
        unproved.fn_attributes -= FnAttributes::SPECULATABLE;
    }
    let mut checked = body.clone();
    violations::mark_certain(&mut checked, &effects, &unproved);
    if let Some(parameter) = unproved.returns
        && violations::check_returned_by_body(&mut checked, parameter)
    {
        unproved.returns = None;
    }

    let mut lost = Vec::from_iter(attributes::describe(body, &unproved));
    // A `dereferenceable` parameter must not be freed while the callee runs.
    let has_dereferenceable = body.parameters.iter().any(|parameter| {
        parameter
            .attributes
            .pointer
            .is_dereferenceable_unless_null()
    });
    if has_dereferenceable && !effects.fn_attributes.contains(FnAttributes::NOFREE) {
        lost.push("`dereferenceable`".into());
    }
    if !effects.keeps_tail_markers {
        lost.push("`tail` on a call".into());
    }
    for text in lost {
        let place = format!("@{} has {text}", quoted(&body.name));
        checked.approximate(ApproximationKind::CalleeAttribute, direction, place);
    }
    checked
}
