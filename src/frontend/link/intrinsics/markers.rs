//! The intrinsics that only tell passes something, and that LLVM may drop or look through.

use super::Intrinsic;
use crate::frontend::link::{originals, vtables};
use crate::ir::{ApproximationKind, Direction, Function, MemoryOp, Op, Side, ValueId};

pub fn resolve(functions: &mut [Function; 2]) {
    let is_invariant = |it: &Intrinsic| matches!(&*it.name, "invariant.start" | "invariant.end");
    let target = &functions[Side::Target];
    let is_dropped = !target
        .calls()
        .filter_map(|(id, _)| Intrinsic::at(target, id))
        .any(|it| is_invariant(&it));
    let has_groups = functions
        .iter()
        .any(|it| vtables::first_invariant_group(it).is_some());
    // If the target has no `invariant.start` or `invariant.end`, the source's are dropped.
    // Otherwise they stay as calls that must match.
    let source = &mut functions[Side::Source];
    for Intrinsic { id, .. } in Intrinsic::all(source)
        .into_iter()
        .filter(is_invariant)
        .rev()
    {
        if is_dropped && source.use_counts()[id] == 0 {
            source.approximate(
                ApproximationKind::InvariantLoad,
                Direction::BlocksRefutation,
                source.place_of(id),
            );
            source.remove(id);
        }
    }
    if !has_groups {
        functions.iter_mut().for_each(look_through_barriers);
    }
    // Those of the target may be undefined, so they stay, and must match those of the source.
    if unread_list_writers(&functions[Side::Target]).is_empty() {
        remove_unread_argument_lists(&mut functions[Side::Source]);
    }
}

fn is_barrier(intrinsic: &Intrinsic) -> bool {
    matches!(
        &*intrinsic.name,
        "launder.invariant.group" | "strip.invariant.group"
    ) && !intrinsic.has_value_attributes()
}

/// `launder` and `strip` return their operand, but for `!invariant.group`. That cannot matter to an
/// access without it, to a test for null, or to another barrier. It can to whoever else gets the
/// pointer.
fn look_through_barriers(function: &mut Function) {
    let barriers = Vec::from_iter(Intrinsic::all(function).into_iter().filter(is_barrier));
    for Intrinsic { id, .. } in &barriers {
        let pointer = function.call_at(*id).operands[0];
        let has_valid_null = function.values[pointer]
            .ty
            .space()
            .is_none_or(|it| function.platform.has_valid_null(it));
        if function.literal(pointer) == Some(0) && !has_valid_null {
            function.replace_uses(*id, pointer);
        }
        for user in function.instructions().collect::<Vec<_>>() {
            let definition = &function.values[user].definition;
            let at = match definition.memory_op() {
                Some(MemoryOp::Load(_)) => 0,
                Some(MemoryOp::Store(_)) => 1,
                Some(MemoryOp::Compare(Op::Eq | Op::Ne, _))
                    if function.literal(definition.operands()[1]) == Some(0) =>
                {
                    0
                }
                _ if barriers.iter().any(|it| it.id == user) => 0,
                _ => continue,
            };
            let operand = function.values[user]
                .definition
                .operands_mut()
                .swap_remove(at);
            if *operand == *id {
                *operand = pointer;
            }
        }
    }
    for Intrinsic { id, .. } in barriers.iter().rev() {
        if function.use_counts()[*id] == 0 {
            function.remove(*id);
        }
    }
}

fn remove_unread_argument_lists(function: &mut Function) {
    while let Some(writer) = unread_list_writers(function).pop() {
        originals::replace(function, writer, None);
    }
}

/// Each `va_start`, `va_copy` and `va_end` of a list in an `alloca` that nothing reads.
fn unread_list_writers(function: &Function) -> Vec<ValueId> {
    let mut writers = Intrinsic::all(function);
    writers.retain(|it| {
        matches!(&*it.name, "va_start" | "va_copy" | "va_end") && !it.has_value_attributes()
    });
    let uses = function.use_counts();
    let is_unread = |list: ValueId| {
        let markers = function.memory_instructions().filter(|(_, it)| {
            matches!(it.op, MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd)
                && it.operands[0] == list
        });
        let writes = writers.iter().filter(|it| it.call.operands[0] == list);
        function.values[list].definition.is_alloca()
            && uses[list] == markers.count() + writes.count()
    };
    writers
        .iter()
        .filter(|it| is_unread(it.call.operands[0]))
        .map(|it| it.id)
        .collect()
}
