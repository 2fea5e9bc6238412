//! Proposes rewrites for the fast-math rule. A value of the source that the target does not compute
//! is tried against each value of the target that is computed from its operands.

use crate::ir::{BlockOrder, Compute, Definition, Function, Op, ValueId};
use crate::proof::fast_math::{Rewrite, Rewriter};
use crate::runtime::budget::Budget;
use index_vec::{IndexVec, index_vec};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;

/// The most values that a proposal may copy, or that are looked at below a root.
const MAX_VALUES: usize = 256;

type Keys = IndexVec<ValueId, u64>;

/// Whether the rule can look into a value.
fn is_expression(definition: &Definition) -> bool {
    match definition {
        Definition::Compute(compute) => {
            compute.op.is_float() || matches!(compute.op, Op::SExt | Op::ZExt)
        }
        _ => matches!(definition, Definition::Vector(_)),
    }
}

fn compute_at(function: &Function, id: ValueId) -> Option<&Compute> {
    match &function.values[id].definition {
        Definition::Compute(compute) => Some(compute),
        _ => None,
    }
}

fn in_order(function: &Function) -> Vec<ValueId> {
    let blocks = BlockOrder::of(function).blocks.into_iter();
    blocks
        .flat_map(|block| function.blocks[block].body.clone())
        .collect()
}

/// A number for each value, which is likely to be the same for values of both functions that are
/// equal. An expression has it by its operands, and any other value by its place among those of its
/// kind.
fn keys_of(function: &Function) -> Keys {
    let mut keys = index_vec![0; function.values.len()];
    for (id, value) in function.values.iter_enumerated() {
        keys[id] = FxBuildHasher.hash_one(value);
    }
    for (at, parameter) in function.parameters.iter().enumerate() {
        keys[parameter.value] = FxBuildHasher.hash_one(at);
    }
    let mut counts = FxHashMap::<u64, usize>::default();
    for id in in_order(function) {
        let value = &function.values[id];
        let mut operands =
            Vec::from_iter(value.definition.operands().into_iter().map(|it| keys[it]));
        keys[id] = match &value.definition {
            Definition::Compute(compute) if is_expression(&value.definition) => {
                if matches!(compute.op, Op::FAdd | Op::FMul) {
                    operands.sort_unstable();
                }
                FxBuildHasher.hash_one((compute.op, &value.ty, operands))
            }
            Definition::Vector(vector) => FxBuildHasher.hash_one((vector.op, &value.ty, operands)),
            definition => {
                let kind = FxBuildHasher.hash_one((
                    std::mem::discriminant(definition),
                    definition.memory_op().map(std::mem::discriminant),
                    &value.ty,
                ));
                let count = counts.entry(kind).or_default();
                *count += 1;
                FxBuildHasher.hash_one((kind, *count))
            }
        };
    }
    keys
}

/// The values that `root` is computed from by expressions, by their keys.
fn operands_below(function: &Function, keys: &Keys, root: ValueId) -> FxHashMap<u64, ValueId> {
    let (mut waiting, mut found) = (vec![root], FxHashMap::default());
    while let Some(id) = waiting.pop().filter(|_| found.len() < MAX_VALUES) {
        let definition = &function.values[id].definition;
        for operand in definition
            .operands()
            .into_iter()
            .filter(|_| is_expression(definition))
        {
            if !matches!(function.values[operand].definition, Definition::Constant(_))
                && found.insert(keys[operand], operand).is_none()
            {
                waiting.push(operand);
            }
        }
    }
    found
}

/// The leaves for a copy of `root` that stops at each value for which `stop` gives one of the
/// source.
fn leaves_of(
    target: &Function,
    root: ValueId,
    stop: impl Fn(ValueId) -> Option<ValueId>,
) -> Option<FxHashMap<ValueId, ValueId>> {
    let (mut waiting, mut seen, mut leaves) =
        (vec![root], FxHashSet::default(), FxHashMap::default());
    while let Some(id) = waiting.pop() {
        match (&target.values[id].definition, stop(id)) {
            (Definition::Constant(_), _) => {}
            (_, Some(leaf)) => _ = leaves.insert(id, leaf),
            (definition, None) if is_expression(definition) && seen.len() < MAX_VALUES => waiting
                .extend(
                    definition
                        .operands()
                        .into_iter()
                        .filter(|it| seen.insert(*it)),
                ),
            _ => return None,
        }
    }
    Some(leaves)
}

pub fn rewrite(rewriter: &mut Rewriter<'_>, budget: &Budget) {
    let target = rewriter.target;
    let target_keys = keys_of(target);
    let in_target = FxHashSet::from_iter(target_keys.iter().copied());
    let uses = target.use_counts();
    let mut keys = keys_of(rewriter.source());
    for root in in_order(rewriter.source()) {
        let source = rewriter.source();
        let value = &source.values[root];
        if !is_expression(&value.definition)
            || value.ty.format().is_none()
            || in_target.contains(&keys[root])
        {
            continue;
        }
        let below = operands_below(source, &keys, root);
        let has_flag = |id: &ValueId| compute_at(source, *id).is_some_and(Compute::allows_rewrites);
        let is_one_of = |id: &ValueId, ops: &[Op]| {
            compute_at(source, *id).is_some_and(|it| ops.contains(&it.op))
        };
        if !below.values().chain([&root]).any(has_flag) {
            continue;
        }
        let can_open = |id: &ValueId| {
            has_flag(id) || is_one_of(id, &[Op::FNeg, Op::FAbs, Op::FPExt, Op::SExt, Op::ZExt])
        };
        let is_conversion = |id: &ValueId| is_one_of(id, &[Op::SIToFP, Op::UIToFP]);
        let mut proposals = Vec::new();
        for replacement in target
            .values
            .indices()
            .rev()
            .filter(|id| uses[*id] > 0 && target.values[*id].ty == value.ty)
        {
            if budget.spend(1).is_err() {
                return;
            }
            // The fewer operations a rewrite spans, the fewer need the flag. But an identity may
            // need to see more.
            let shared = |id: ValueId| below.get(&target_keys[id]).copied();
            let mut cuts = vec![
                leaves_of(target, replacement, shared),
                leaves_of(target, replacement, |id| {
                    shared(id).filter(|it| !can_open(it))
                }),
                leaves_of(target, replacement, |id| {
                    shared(id).filter(|it| !can_open(it) && !is_conversion(it))
                }),
            ];
            cuts.dedup();
            proposals.extend(cuts.into_iter().flatten().map(|leaves| Rewrite {
                root,
                replacement,
                leaves,
            }));
        }
        if proposals.iter().any(|it| rewriter.apply(it)) {
            keys = keys_of(rewriter.source());
        }
    }
}
