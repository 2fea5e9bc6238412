//! Which values can affect a run.

use crate::ir::{Definition, Function, Mode, Terminator, ValueId};
use crate::rung::model::scalar::may_be_undefined;
use index_vec::{IndexVec, index_vec};

/// Marks the values that affect neither the path of a run, nor its effects, nor its result.
pub fn dead_values(function: &Function) -> IndexVec<ValueId, bool> {
    find_dead(function, true)
}

/// The values that may affect the path or the effects of a run. What only feeds `ret` is left out.
pub fn control_values(function: &Function) -> Vec<ValueId> {
    let is_dead = find_dead(function, false);
    is_dead.indices().filter(|id| !is_dead[*id]).collect()
}

/// Whether an instruction may have an effect or end the run, even if nothing uses its result.
fn is_root(definition: &Definition) -> bool {
    let has_noundef = definition.site().is_some_and(|site| {
        site.result.noundef || site.arguments.iter().any(|argument| argument.noundef)
    });
    match definition {
        Definition::Trap
        | Definition::Memory(_)
        | Definition::Call(_)
        | Definition::Landing { .. } => true,
        Definition::Compute(compute) => {
            has_noundef || may_be_undefined(compute.op) || compute.mode != Mode::Lanes
        }
        _ => has_noundef,
    }
}

fn find_dead(function: &Function, is_result_live: bool) -> IndexVec<ValueId, bool> {
    let mut live: Vec<ValueId> = function
        .instructions()
        .filter(|id| is_root(&function.values[*id].definition))
        .collect();
    for block in &function.blocks {
        if is_result_live || !matches!(block.terminator, Terminator::Return(_)) {
            live.extend(block.terminator.operand());
        }
    }
    let mut is_dead = index_vec![true; function.values.len()];
    while let Some(id) = live.pop() {
        if is_dead[id] {
            is_dead[id] = false;
            live.extend(function.values[id].definition.operands());
        }
    }
    is_dead
}
