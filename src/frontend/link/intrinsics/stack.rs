//! `llvm.stackrestore` ends the lifetime of each `alloca` that has run since its `llvm.stacksave`.

use super::Intrinsic;
use crate::frontend::link::builder::Builder;
use crate::frontend::link::direction_of;
use crate::ir::{ApproximationKind, Function, MemoryOp, Side, Type, ValueId};
use rustc_hash::FxHashSet;

/// The instructions that can run after `start`, before any of `stops`. It includes those.
fn reachable(function: &Function, start: ValueId, stops: &[ValueId]) -> FxHashSet<ValueId> {
    let (block, place) = function
        .locate(start)
        .expect("an instruction is in a block");
    let (mut waiting, mut entered, mut found) = (
        vec![(block, place + 1)],
        FxHashSet::default(),
        FxHashSet::default(),
    );
    while let Some((block, place)) = waiting.pop() {
        let block = &function.blocks[block];
        let is_stopped = block.body[place..].iter().any(|id| {
            found.insert(*id);
            stops.contains(id)
        });
        if !is_stopped {
            let successors = block.terminator.successors().into_iter();
            waiting.extend(
                successors
                    .filter(|next| entered.insert(*next))
                    .map(|next| (next, 0)),
            );
        }
    }
    found
}

/// Whether every path from `save` to `to` passes `through`.
fn is_between(function: &Function, save: ValueId, through: ValueId, to: ValueId) -> bool {
    !reachable(function, save, &[through, save]).contains(&to)
}

/// For each restore, the `alloca`s that it frees. `None` unless it frees exactly one instance of
/// each of them.
fn freed_objects(
    function: &Function,
    restores: &[(ValueId, ValueId)],
) -> Option<Vec<Vec<ValueId>>> {
    let mut freed = vec![Vec::new(); restores.len()];
    for alloca in function
        .instructions()
        .filter(|id| function.values[*id].definition.is_alloca())
    {
        // The restores whose save may come before the `alloca`, with no other run of that save up
        // to the restore.
        let may_free = |&(restore, save): &(ValueId, ValueId)| {
            reachable(function, alloca, &[save]).contains(&restore)
                && reachable(function, save, &[]).contains(&alloca)
        };
        let freeing = Vec::from_iter(restores.iter().filter(|it| may_free(it)));
        let stops = Vec::from_iter(freeing.iter().map(|(restore, _)| *restore));
        let while_alive = reachable(function, alloca, &stops);
        for (at, &(restore, save)) in restores.iter().enumerate() {
            if stops.contains(&restore) && while_alive.contains(&restore) {
                // A marker would bring the object back to life.
                let restarts = |id: &ValueId| {
                    let definition = &function.values[*id].definition;
                    definition.memory_op() == Some(&MemoryOp::LifetimeStart)
                        && definition.operands()[0] == alloca
                };
                if reachable(function, restore, &[alloca]).iter().any(restarts)
                    || while_alive.contains(&alloca)
                    || while_alive.contains(&save)
                    || !is_between(function, save, alloca, restore)
                {
                    return None;
                }
                freed[at].push(alloca);
            }
        }
    }
    Some(freed)
}

pub fn resolve(function: &mut Function, side: Side) {
    let all = Vec::from_iter(
        function
            .calls()
            .filter_map(|(id, _)| Intrinsic::at(function, id))
            .filter(|it| it.name.starts_with("stack")),
    );
    let named = |name: &'static str| all.iter().filter(move |it| it.name == name);
    let restores = Vec::from_iter(named("stackrestore").map(|it| (it.id, it.call.operands[0])));
    let is_plain = all.iter().all(|it| {
        !it.has_value_attributes()
            && !it.adds_attributes(function)
            && function.unwinds_to(it.id).is_none()
    });
    let are_paired = named("stackrestore")
        .all(|it| named("stacksave").any(|save| save.id == it.call.operands[0]));
    let Some(freed) = (is_plain && are_paired && !all.is_empty())
        .then(|| freed_objects(function, &restores))
        .flatten()
    else {
        if let Some((restore, _)) = restores.first() {
            function.approximate(
                ApproximationKind::StackRestore,
                direction_of(side),
                function.place_of(*restore),
            );
        }
        return;
    };
    for ((restore, _), allocas) in restores.iter().zip(freed) {
        for alloca in allocas {
            Builder::before(function, *restore).memory(
                MemoryOp::LifetimeEnd,
                &[alloca],
                Type::Void,
            );
        }
        function.remove(*restore);
    }
    for save in named("stacksave") {
        if function.use_counts()[save.id] == 0 {
            function.remove(save.id);
        }
    }
}
