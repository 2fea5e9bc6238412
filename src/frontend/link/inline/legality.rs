//! Says whether a body can replace a call without a change in meaning.

use super::fn_attributes_for;
use crate::frontend::link::byval;
use crate::ir::{BlockOrder, Flags, FnAttributes, Function, Loops, ValueId};

pub fn can_inline(caller: &Function, id: ValueId, body: &Function) -> bool {
    let call = caller.call_at(id);
    let fn_attributes = fn_attributes_for(caller, call, body);
    let personalities =
        [caller, body].map(|function| function.personality.map(|id| function.operand_text(id)));
    let personalities_differ =
        matches!(personalities, [Some(outer), Some(inner)] if outer != inner);
    let float_modes_differ = !body.unmodelled_attributes.is_empty()
        && body.unmodelled_attributes != caller.unmodelled_attributes;
    let has_dynamic_alloca = body
        .blocks
        .iter()
        .skip(1)
        .flat_map(|block| &block.body)
        .any(|id| body.values[*id].definition.is_alloca());
    !(body.is_variadic
        || body.platform != caller.platform
        || call.flags != Flags::NONE
        || personalities_differ
        || float_modes_differ
        || !byval::can_copy_parameters(body)
        || has_dynamic_alloca
        || changes_endless_loops(caller, fn_attributes, body)
        || caller.unwinds_to(id).is_some() && has_variable_alloca(body)
        || loses_exception(fn_attributes, body))
}

/// Whether an endless loop of the body would be undefined before inlining and defined after it, or
/// the reverse. `fn_attributes` are those of the call.
fn changes_endless_loops(caller: &Function, fn_attributes: FnAttributes, body: &Function) -> bool {
    if !BlockOrder::of(body).has_cycle() || caller.fn_attributes.contains(FnAttributes::WILLRETURN)
    {
        return false;
    }
    // `willreturn` becomes `llvm.loop.mustprogress`, which still allows a loop to make calls for
    // ever.
    if fn_attributes.contains(FnAttributes::WILLRETURN) && body.calls().next().is_some() {
        return true;
    }
    let caller_must_progress = caller.fn_attributes.contains(FnAttributes::MUSTPROGRESS)
        || caller.blocks.iter().any(|block| block.must_progress);
    let all_must_progress = |loops: Loops| {
        loops
            .all
            .indices()
            .all(|loop_id| loops.must_progress(body, loop_id, true))
    };
    caller_must_progress
        && !fn_attributes.contains(FnAttributes::MUSTPROGRESS)
        && !Loops::of(body).is_some_and(all_must_progress)
}

/// Inlining cannot end the lifetime of such an object where the body unwinds to a landing pad.
fn has_variable_alloca(body: &Function) -> bool {
    body.instructions().any(|id| {
        let definition = &body.values[id].definition;
        definition.is_alloca() && body.literal(definition.operands()[0]).is_none()
    })
}

/// Whether an exception that skips a landing pad of the body would no longer violate the call's
/// `nounwind`.
fn loses_exception(fn_attributes: FnAttributes, body: &Function) -> bool {
    fn_attributes.contains(FnAttributes::NOUNWIND)
        && body.calls().any(|(inner, _)| body.may_skip_pad(inner))
}
