//! The promises that are lost when a body takes the place of its call, and whose they are to keep.

use super::inline::{call_at, is_alloca};
use crate::ir::{Call, CallSite, Claims, Declaration, Function, Parameter, Promises, Type, Usage, ValueId};

/// Whether the call promises something that its body, once in its place, is not held to.
pub fn drops_promises(function: &Function, id: ValueId, body: &Function) -> bool {
    let claims: Claims = function.claims(id, call_at(function, id));
    let may_not_be_freed = |own: &Parameter| own.attributes.pointer.is_dereferenceable_unless_null();
    let about_memory: bool = !(claims.promises - Promises::CHECKED_AT_CALL).is_empty()
        || claims.usages.iter().any(|own| *own != Usage::empty())
        || claims.is_fresh
        || body.parameters.iter().any(may_not_be_freed) && body.calls().next().is_some()
        || !claims.initializes.is_empty()
        || body.instructions().any(|own| is_alloca(body, own)) && body.calls().any(|(_, own)| own.site.is_tail);
    body.touches_world() && about_memory || claims.returns.is_some()
}

/// Whether one of those promises is for the caller to keep, so that no assumption about the callee covers it: one
/// that only this call makes, or one about the caller's own use of an argument.
pub fn binds_caller(function: &Function, id: ValueId, body: &Function) -> bool {
    let call: &Call = call_at(function, id);
    let (claims, declared): (Claims, Option<&Declaration>) =
        (function.claims(id, call), function.called(call).map(|(_, own)| own));
    // Inlining keeps what a call says of its ending, and other promises follow from that.
    let ending: Promises = call.promises & Promises::CHECKED_AT_CALL;
    let of_callee: Claims =
        Claims::of(declared, ending, &CallSite::bare(call.site.arguments.len()), body.result == Type::Void);
    let mut binding: Usage = Usage::NOALIAS | Usage::DEAD_ON_RETURN;
    binding.set(Usage::DEAD_ON_UNWIND, !claims.promises.contains(Promises::NOUNWIND));
    let mut usages = body.parameters.iter().map(|own| &own.attributes.pointer.usage).chain(&claims.usages);
    !of_callee.include(&claims) || usages.any(|own| own.intersects(binding))
}
