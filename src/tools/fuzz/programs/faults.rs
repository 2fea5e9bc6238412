//! Plants one fault in an optimised function, of the kinds that a loop or memory pass could make.
//!
//! A fault need not make the target wrong, nor leave it valid IR.

use crate::ir::{
    Definition, Function, MemoryOp, Scalar, Scope, Terminator, Type, ValueId, VectorOp,
};
use crate::tools::mutate::{self, Mutation};
use dashu_int::UBig;
use fastrand::Rng;

/// `None` if the kind of fault that is drawn has no place in the function.
pub fn plant(function: &Function, rng: &mut Rng) -> Option<Function> {
    let all = Vec::from_iter(function.instructions());
    let those = |is_wanted: fn(&Definition) -> bool| {
        let mut wanted = all.clone();
        wanted.retain(|id| is_wanted(&function.values[*id].definition));
        wanted
    };
    let mutations = match rng.u8(..24) {
        0..=3 => return change_constant(function, rng.choice(all)?, rng),
        4 | 5 => return change_constant(function, rng.choice(those(moves_lanes))?, rng),
        6 | 7 => return change_constant(function, rng.choice(run_time_tests(function))?, rng),
        8 => return bypass(function, rng.choice(run_time_tests(function))?, rng),
        9..=11 => return bypass(function, rng.choice(all)?, rng),
        12 => return change_arm(function, rng.choice(those(is_phi))?, rng),
        13 | 14 => return force_branch(function, rng),
        15 | 16 => return delay(function, rng.choice(those(is_write))?),
        17 => return add_scope(function, rng.choice(those(is_write))?, rng),
        18 => those(is_write).into_iter().map(Mutation::Remove).collect(),
        19 | 20 => mutate::lesions(function),
        21 => mutate::rearrangements(function),
        _ => {
            let mut mutations = mutate::memory_mutations(function);
            if rng.bool() {
                mutations.retain(|mutation| matches!(mutation, Mutation::Claim(_)));
            }
            mutations
        }
    };
    Some(rng.choice(mutations)?.apply(function))
}

fn is_phi(definition: &Definition) -> bool {
    matches!(definition, Definition::Phi(..))
}

fn moves_lanes(definition: &Definition) -> bool {
    matches!(definition, Definition::Vector(_))
}

fn is_write(definition: &Definition) -> bool {
    use MemoryOp::*;
    matches!(
        definition.memory_op(),
        Some(Store(_) | MaskedStore | Copy | Move | Fill)
    )
}

/// The instructions that test for overlap or for wrapping, by the names that LLVM gives their
/// blocks.
fn run_time_tests(function: &Function) -> Vec<ValueId> {
    let blocks = function.blocks.iter().zip(&function.labels);
    blocks
        .filter(|(_, label)| label.contains("check"))
        .flat_map(|(block, _)| block.body.iter().copied())
        .collect()
}

/// Changes an integer constant among the operands of `id`, in one lane or in all.
fn change_constant(function: &Function, id: ValueId, rng: &mut Rng) -> Option<Function> {
    let definition = &function.values[id].definition;
    let constants = definition.operands().into_iter().enumerate();
    let constants = constants.filter_map(|(at, operand)| {
        let value = &function.values[operand];
        match (&value.definition, value.ty.element()) {
            (Definition::Constant(lanes), Type::Int(width)) => {
                Some((at, value.ty.clone(), *width, lanes.clone()))
            }
            _ => None,
        }
    });
    let (at, ty, width, mut lanes) = rng.choice(Vec::from_iter(constants))?;
    let is_shuffle =
        matches!(definition, Definition::Vector(vector) if vector.op == VectorOp::Shuffle);
    let changed = if is_shuffle || rng.bool() {
        let lane = rng.usize(..lanes.len());
        lane..lane + 1
    } else {
        0..lanes.len()
    };
    let modulus = UBig::ONE << width as usize;
    let change = rng.u8(..8);
    for lane in &mut lanes[changed] {
        let old = lane.int()?;
        let new = match change {
            0..=2 => old + 1u8,
            3 | 4 => old + &modulus - 1u8,
            // One element short, if the constant counts bytes.
            5 => old + &modulus * 4u8 - 4u8,
            6 => old >> 1,
            _ => old << 1,
        } % &modulus;
        if new == *old {
            return None;
        }
        *lane = Scalar::Int(new);
    }
    let mut mutant = function.clone();
    let new = mutant.add_value(String::new(), ty, Definition::Constant(lanes));
    Some(Mutation::Operand(id, at, new).apply(&mutant))
}

/// Replaces an instruction by one of its operands. That loses a part of a test, a partial sum, a
/// reversal, an offset or a `freeze`.
fn bypass(function: &Function, id: ValueId, rng: &mut Rng) -> Option<Function> {
    let value = &function.values[id];
    let mut operands = value.definition.operands();
    operands.retain(|operand| function.values[*operand].ty == value.ty);
    let mut mutant = function.clone();
    mutant.replace_uses(id, rng.choice(operands)?);
    Some(mutant)
}

/// Makes an arm of a phi take another arm's value, or an operand of its own value. A remainder loop
/// then starts over, or an exit value is that of the iteration before.
fn change_arm(function: &Function, phi: ValueId, rng: &mut Rng) -> Option<Function> {
    let mut values = function.values[phi].definition.operands();
    let at = rng.usize(..values.len());
    let old = &function.values[values[at]];
    values.extend(old.definition.operands());
    values.retain(|value| function.values[*value] != *old && function.values[*value].ty == old.ty);
    Some(Mutation::Operand(phi, at, rng.choice(values)?).apply(function))
}

/// Removes one edge of a conditional branch: a guard, a remainder loop or an early exit.
fn force_branch(function: &Function, rng: &mut Rng) -> Option<Function> {
    let mut blocks = Vec::from_iter(function.blocks.indices());
    blocks.retain(|block| function.blocks[*block].terminator.successors().len() > 1);
    let mut mutant = function.clone();
    let terminator = &mut mutant.blocks[rng.choice(blocks)?].terminator;
    *terminator = Terminator::Jump(rng.choice(terminator.successors())?);
    mutant.prune_blocks();
    Some(mutant)
}

/// Moves a write past the next access or call in its block.
fn delay(function: &Function, write: ValueId) -> Option<Function> {
    let (block, at) = function.locate(write)?;
    let mut mutant = function.clone();
    let rest = &mut mutant.blocks[block].body[at..];
    let is_access = |id: &ValueId| function.values[*id].definition.accesses_memory();
    let distance = 1 + rest[1..].iter().position(is_access)?;
    rest[..=distance].rotate_left(1);
    Some(mutant)
}

/// Claims that a write overlaps no execution of another access.
fn add_scope(function: &Function, write: ValueId, rng: &mut Rng) -> Option<Function> {
    let mut accesses = Vec::from_iter(function.memory_instructions().map(|(id, _)| id));
    accesses.retain(|id| *id != write && function.values[*id].definition.accesses_memory());
    let access = rng.choice(accesses)?;
    let scope = Scope { domain: 1, key: 1 };
    let mut mutant = function.clone();
    for id in [write, access] {
        let definition = &mut mutant.values[id].definition;
        let mut aliasing = definition.aliasing().clone();
        if id == write {
            aliasing.scopes.push(scope);
        } else {
            aliasing.noalias.push(scope);
        }
        definition.set_aliasing(aliasing);
    }
    Some(mutant)
}
