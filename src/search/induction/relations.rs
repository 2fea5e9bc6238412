//! Guesses the relations of a loop invariant from the code alone.
//!
//! A *relation* says what a value that is carried around a loop holds at the start of each step,
//! such as "its start value plus `4 * n`" or "whatever is in memory at `%p`".

use super::loop_view::{LoopPair, LoopView, MemoryAccess, has_whole_bytes};
use crate::ir::analysis::{Purity, is_pure};
use crate::ir::{Access, BlockId, Definition, MemoryOp, Op, Side, Type, ValueId};
use crate::rung::smt::plan::{
    Carried, Place, Promotion, Relation, RelationalInvariant, Sum, Sweep,
};
use indexmap::IndexSet;

/// Resets `invariant` to the relations that the code suggests, with no facts. A source value that
/// may equal a target value is left unconstrained here, and is matched later by running the loops.
pub fn set_initial_relations(loop_pair: LoopPair<'_>, invariant: &mut RelationalInvariant) {
    invariant.carried[Side::Source] = source_relations(loop_pair, invariant.alignment.start);
    invariant.facts = Vec::new();
    match loop_pair.target {
        Some(target) => {
            invariant.carried[Side::Target] = target_relations(target);
            invariant.promoted = promotions(loop_pair.source, target);
            invariant.sweep = None;
        }
        None => {
            invariant.carried[Side::Target] = Vec::new();
            invariant.promoted = Vec::new();
            invariant.sweep = sweep(loop_pair.source);
        }
    }
    invariant.count_bits = step_count_width(loop_pair, invariant);
}

/// Lists the source values that the loop invariant must describe, each with a first relation. The
/// invariant is stated at the block `start`, which need not be the header. So these are the phis of
/// `start`, and every value of the loop's blocks that strictly dominate `start`.
fn source_relations(loop_pair: LoopPair<'_>, start: BlockId) -> Vec<Carried> {
    let source = loop_pair.source;
    let mut dominators: Vec<BlockId> = source.loops.dominators(start).collect();
    dominators.retain(|block| source.contains(*block));
    let relation_for = |id: ValueId| {
        if is_pure(source.function, id, Purity::FloatFree) {
            Relation::Recomputed
        } else if loop_pair.target.is_some() {
            Relation::Free
        } else {
            affine(source, id, 1).unwrap_or_else(|| fallback(source, id))
        }
    };
    dominators
        .into_iter()
        .rev()
        .flat_map(|block| source.function.blocks[block].body.iter().copied())
        .chain(source.phis_of(start))
        .filter(|id| *source.ty(*id) != Type::Void)
        .map(|id| Carried {
            id,
            rule: relation_for(id),
            is_never_new_poison: false,
        })
        .collect()
}

/// For each phi of the target loop's header, a guess at what it holds in any step: the contents of
/// a memory location, a linear function of the step count, a function of other phis, or else the
/// [`fallback`].
fn target_relations(target: LoopView<'_>) -> Vec<Carried> {
    let mut phis = Vec::new();
    for id in target.header_phis() {
        let relation = if let Some(place) = mirrored_place(target, id) {
            Relation::Loaded(place)
        } else if target.constant_increment(id).is_some()
            && let Some(relation) = affine(target, id, 1)
        {
            relation
        } else {
            fallback(target, id)
        };
        let is_never_new_poison = !matches!(relation, Relation::Loaded(_));
        phis.push(Carried {
            id,
            rule: relation,
            is_never_new_poison,
        });
    }
    // The encoder evaluates relations in order, so each must come after those of the phis that it
    // mentions. A `Pipelined` phi, which is computed from phis still in `phis`, therefore moves to
    // the end, in front of those that were moved before it.
    let mut derived = Vec::new();
    for index in (0..phis.len()).rev() {
        let id = phis[index].id;
        let rest = Vec::from_iter(phis.iter().map(|phi| phi.id).filter(|phi| *phi != id));
        if matches!(phis[index].rule, Relation::Free | Relation::SameProvenance)
            && is_precomputed(target, id, &rest)
        {
            phis.remove(index);
            derived.push(Carried {
                id,
                rule: Relation::Pipelined,
                is_never_new_poison: false,
            });
        }
    }
    phis.extend(derived.into_iter().rev());
    phis
}

/// The width in bits for `n`, the invariant's count of steps so far: that of the widest induction
/// variable. One more bit is added for a variable that grows by `n * (n - 1) / 2`, since the
/// division loses a bit.
pub fn step_count_width(loop_pair: LoopPair<'_>, invariant: &RelationalInvariant) -> u32 {
    let mut width = 1;
    for (side, view) in loop_pair.views() {
        for carried in &invariant.carried[side] {
            if let Relation::Affine(increment) = &carried.rule {
                let mut addends = increment.iter().filter_map(|(_, id)| *id);
                let is_quadratic = addends.any(|id| !view.is_loop_invariant(id));
                width = width.max(view.numeric_width(carried.id) + u32::from(is_quadratic));
            }
        }
    }
    width
}

/// If `phi` is an induction variable, returns the relation `phi = start + n * stride * increment`,
/// where `n` counts steps of `stride` iterations each. The increment of `phi` must be
/// loop-invariant. If `stride` is 1, it may also be a phi with a constant increment.
pub fn affine(view: LoopView<'_>, phi: ValueId, stride: u32) -> Option<Relation> {
    if !view.is_header_phi(phi) {
        return None;
    }
    let is_supported = |id: ValueId| {
        view.is_loop_invariant(id) || stride == 1 && view.constant_increment(id).is_some()
    };
    let mut per_step = Sum::new();
    for (coefficient, id) in view.increment(phi)? {
        if !id.is_none_or(is_supported) {
            return None;
        }
        per_step.push((coefficient.checked_mul(stride.into())?, id));
    }
    Some(Relation::Affine(per_step))
}

/// The weakest useful relation for `id`. If it is a pointer phi that is only advanced by
/// `getelementptr`, it stays in the object that it started in. Otherwise nothing is claimed.
pub fn fallback(view: LoopView<'_>, id: ValueId) -> Relation {
    if !matches!(view.ty(id), Type::Pointer(_)) || !view.is_header_phi(id) {
        return Relation::Free;
    }
    let mut bases: IndexSet<ValueId> = view.next_values(id).into_iter().collect();
    let mut next = 0;
    while let Some(&base) = bases.get_index(next) {
        next += 1;
        match view.definition(base) {
            _ if base == id => {}
            Definition::Phi(arms, _) if view.defines(base) => {
                bases.extend(arms.iter().map(|(_, value)| *value));
            }
            Definition::Memory(gep) if matches!(gep.op, MemoryOp::Gep { .. }) => {
                bases.insert(gep.operands[0]);
            }
            Definition::Compute(select) if select.op == Op::Select => {
                bases.extend(&select.operands[1..]);
            }
            _ => return Relation::Free,
        }
    }
    Relation::SameProvenance
}

/// A loop-invariant location whose contents `phi` mirrors, because every new value of the phi is
/// loaded from that location or stored to it. GVN's load PRE creates such phis.
fn mirrored_place(view: LoopView<'_>, phi: ValueId) -> Option<Place> {
    if !has_whole_bytes(view.ty(phi)) {
        return None;
    }
    let places_of = |value: ValueId| {
        let stores = view.stores().filter(move |store| store.value == value);
        stores
            .chain(view.as_load(value))
            .filter_map(move |access| view.invariant_place(access))
    };
    let holds_every_next_value = |place: &Place| {
        let mut values: IndexSet<ValueId> = view.next_values(phi).into_iter().collect();
        let mut next = 0;
        while let Some(&value) = values.get_index(next) {
            next += 1;
            if value == phi || places_of(value).any(|found| found.pointer == place.pointer) {
                continue;
            }
            if !view.is_phi(value) {
                return false;
            }
            values.extend(view.loops.live_operands(view.function, value));
        }
        true
    };
    let next_values = view.through_phis(view.next_values(phi));
    next_values
        .into_iter()
        .flat_map(places_of)
        .find(holds_every_next_value)
}

/// Whether `phi` holds something that the previous iteration computed or loaded in advance, from
/// the next values of `other_phis`. For example, `%x = phi [%first, %entry], [%x.next, %latch]`,
/// where `%x.next` is loaded from `a[%i.next]`, always holds `a[%i]`.
fn is_precomputed(view: LoopView<'_>, phi: ValueId, other_phis: &[ValueId]) -> bool {
    let [next] = view.next_values(phi)[..] else {
        return false;
    };
    let mut computed = next;
    if let Some(load) = view.as_load(next)
        && has_whole_bytes(view.ty(phi))
    {
        let starts = view.through_phis(view.start_values(phi));
        if !starts.iter().any(|start| view.as_load(*start).is_some()) {
            return false;
        }
        computed = load.pointer;
    }
    let is_next_value = |id: ValueId| other_phis.iter().any(|phi| view.next_values(*phi) == [id]);
    !view.is_loop_invariant(computed) && view.is_computed_from(computed, &is_next_value)
}

/// Guesses which locations LICM has promoted to registers: the source's loop stores to a
/// loop-invariant pointer, and the target stores a value of its loop only outside that loop.
fn promotions(source: LoopView<'_>, target: LoopView<'_>) -> Vec<Promotion> {
    let invariant_stores = |view: LoopView<'_>| -> Vec<MemoryAccess> {
        let stores = view.stores();
        stores
            .filter(|store| view.is_loop_invariant(store.pointer))
            .collect()
    };
    let src_stores = invariant_stores(source);
    let mut promotions: Vec<Promotion> = Vec::new();
    if src_stores.len() <= invariant_stores(target).len() {
        return promotions;
    }
    let outside_loop = target
        .function
        .instructions()
        .filter(|id| !target.defines(*id));
    for store in outside_loop.filter_map(|id| target.as_store(id)) {
        let ty = target.ty(store.value);
        let origins = target.through_phis(vec![store.value]);
        let is_taken = promotions
            .iter()
            .any(|known| known.place.pointer == store.pointer)
            || target
                .stores()
                .any(|inside| inside.pointer == store.pointer);
        let is_sunk_store = has_whole_bytes(ty)
            && origins.iter().any(|origin| target.defines(*origin))
            && src_stores
                .iter()
                .any(|src_store| source.ty(src_store.value) == ty);
        if is_taken || !is_sunk_store {
            continue;
        }
        let Some(place) = target.invariant_place(store) else {
            continue;
        };
        let register = target.header_phis().find(|phi| {
            let next_values = target.next_values(*phi);
            origins.contains(phi) || next_values.iter().any(|next| origins.contains(next))
        });
        let is_loaded = register.is_some_and(|phi| {
            let starts = target.through_phis(target.start_values(phi));
            starts.iter().any(|start| target.as_load(*start).is_some())
        });
        promotions.push(Promotion {
            place,
            value: register.unwrap_or(store.value),
            is_carried: register.is_some(),
            is_loaded,
        });
    }
    promotions
}

/// Recognises a loop that acts as a `memset` or a `memcpy`. Its only write to memory is one store
/// per iteration, to consecutive elements, of a loop-invariant value or of consecutive loads.
fn sweep(view: LoopView<'_>) -> Option<Sweep> {
    let may_write = |id: &ValueId| {
        let op = view.definition(*id).memory_op();
        op.is_some_and(|op| {
            !matches!(op, MemoryOp::Load(_)) && !is_pure(view.function, *id, Purity::FloatFree)
        })
    };
    let [only_write] = Vec::from_iter(view.instructions().filter(may_write))[..] else {
        return None;
    };
    let store = view.as_store(only_write)?;
    let ty = view.ty(store.value);
    let (_, element_size) = Access::default().pieces(ty);
    let is_consecutive = |access: MemoryAccess| {
        view.ty(access.pointer) == view.ty(store.pointer)
            && bytes_per_iteration(view, access) == Some(element_size.into())
    };
    if !has_whole_bytes(ty) || !is_consecutive(store) {
        return None;
    }
    let load = if view.is_loop_invariant(store.value) {
        None
    } else if is_consecutive(view.as_load(store.value)?) {
        Some(store.value)
    } else {
        return None;
    };
    Some(Sweep {
        store: store.instruction,
        load,
    })
}

/// By how many bytes the pointer of `access` advances from one iteration to the next. `None` unless
/// that is a constant and the access runs exactly once in every iteration.
fn bytes_per_iteration(view: LoopView<'_>, access: MemoryAccess) -> Option<i128> {
    if !view
        .loops
        .runs_once_per_iteration(view.id, access.instruction)
        || !view.is_computed_from(access.pointer, &|id| view.is_header_phi(id))
    {
        return None;
    }
    let mut total = 0;
    for (coefficient, id) in view.linear(access.pointer)? {
        if let Some(phi) = id.filter(|id| !view.is_loop_invariant(*id)) {
            let bytes = view.constant_increment(phi)?.checked_mul(coefficient)?;
            total += i128::from(i64::try_from(bytes).ok()?);
        }
    }
    Some(total)
}
