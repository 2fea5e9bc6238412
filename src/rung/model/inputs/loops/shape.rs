//! What the text of a pair says about its loops: how far the target's advance in one iteration, and
//! which values decide how long the source's run.

use crate::ir::{Definition, Function, Loops, MemoryOp, Op, Stride, Type, ValueId};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

/// No vectoriser or unroller merges more iterations than this.
const WIDEST_STEP: u64 = 512;

/// If `id` adds a constant to another value: that value, and the constant.
fn increment(function: &Function, id: ValueId) -> Option<(ValueId, i64)> {
    match &function.values[id].definition {
        Definition::Compute(compute) => {
            let &[base, amount] = &compute.operands[..] else {
                return None;
            };
            match compute.op {
                Op::Add | Op::Or => Some((base, function.signed_literal(amount)?)),
                Op::Sub => Some((base, function.signed_literal(amount)?.checked_neg()?)),
                _ => None,
            }
        }
        Definition::Memory(gep) => {
            let MemoryOp::Gep { strides, .. } = &gep.op else {
                return None;
            };
            let &[Stride::Element(size)] = &strides[..] else {
                return None;
            };
            let index = function.signed_literal(gep.operands[1])?;
            Some((gep.operands[0], index.checked_mul(size as i64)?))
        }
        _ => None,
    }
}

/// How far `next` is from `phi`, if it is computed from it by adding constants.
fn advance(function: &Function, phi: ValueId, mut next: ValueId) -> Option<u64> {
    let mut total = 0i64;
    while next != phi {
        let (base, amount) = increment(function, next)?;
        total = total.checked_add(amount)?;
        next = base;
    }
    Some(total.unsigned_abs())
}

/// For each induction variable, whether it is a pointer and how far it advances in one iteration.
fn advances(function: &Function, loops: &Loops) -> BTreeSet<(bool, u64)> {
    let mut found = BTreeSet::new();
    for natural in &loops.all {
        for latch in &natural.latches {
            for (phi, next) in function.phis(*latch, natural.header) {
                let is_pointer = function.values[phi].ty.space().is_some();
                let amount = advance(function, phi, next).filter(|amount| *amount > 0);
                found.extend(amount.map(|amount| (is_pointer, amount)));
            }
        }
    }
    found
}

/// How many iterations of the source one iteration of some loop of the target may stand for, in
/// increasing order. There is always at least one number.
pub fn steps(functions: [&Function; 2], loops: [&Loops; 2]) -> Vec<u64> {
    let [source, target] = functions;
    let in_source = advances(source, loops[0]);
    let mut steps = BTreeSet::from([1, target.widest_value().max(1) as u64]);
    for (is_pointer, amount) in advances(target, loops[1]) {
        // A counter that the source has too, such as one that adds 100, merges nothing.
        if in_source.contains(&(is_pointer, amount)) {
            continue;
        }
        let unit = in_source.iter().find(|(kind, _)| *kind == is_pointer);
        match unit {
            Some((_, unit)) if is_pointer => steps.insert(amount / unit),
            _ => steps.insert(amount),
        };
    }
    steps.retain(|step| (1..=WIDEST_STEP).contains(step));
    steps.into_iter().collect()
}

/// The small constants that the target compares with, and the source
/// does not. One may be the least trip count for which it enters a vector loop.
pub fn thresholds(functions: [&Function; 2]) -> Vec<u64> {
    let [in_source, in_target] = functions.map(|function| {
        let comparisons = function
            .computes()
            .filter(|(id, _)| function.values[*id].ty == Type::Int(1));
        let operands = comparisons.flat_map(|(_, compute)| &compute.operands);
        BTreeSet::from_iter(operands.filter_map(|id| function.literal(*id)))
    });
    let added = in_target.difference(&in_source).copied();
    added
        .filter(|constant| (2..=WIDEST_STEP).contains(constant))
        .collect()
}

/// Whether `id` is an argument, or a load from an address that no loop changes.
pub fn is_invariant_input(function: &Function, loops: &Loops, id: ValueId) -> bool {
    let definition = &function.values[id].definition;
    match definition.memory_op() {
        Some(MemoryOp::Load(_)) => {
            let home = loops.home[definition.operands()[0]];
            home.is_none_or(|block| loops.innermost[block].is_none())
        }
        _ => *definition == Definition::Argument,
    }
}

/// The arguments and loads that the conditions for leaving a loop are computed from.
pub fn exit_inputs(function: &Function, loops: &Loops) -> FxHashSet<ValueId> {
    let mut waiting = Vec::new();
    for natural in &loops.all {
        for block in &natural.blocks {
            let terminator = &function.blocks[*block].terminator;
            let mut successors = terminator.successors().into_iter();
            if successors.any(|next| !natural.blocks.contains(&next)) {
                waiting.extend(terminator.operand());
            }
        }
    }
    let mut found = FxHashSet::default();
    while let Some(id) = waiting.pop() {
        let definition = &function.values[id].definition;
        if found.insert(id) && !definition.accesses_memory() {
            waiting.extend(definition.operands());
        }
    }
    found.retain(|id| is_invariant_input(function, loops, *id));
    found
}

/// The greatest alignment that the function requires of any pointer.
pub fn alignment(function: &Function) -> u64 {
    let of_accesses = function
        .memory_instructions()
        .filter_map(|(_, instruction)| match &instruction.op {
            MemoryOp::Load(access) | MemoryOp::Store(access) => Some(access.align),
            _ => None,
        });
    let of_parameters = function
        .header_attributes()
        .map(|attributes| attributes.pointer.align);
    of_accesses.chain(of_parameters).fold(1, u64::max)
}
