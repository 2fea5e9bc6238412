//! Ranks the candidate relations for each value that the source carries around a loop, mainly by
//! how often it equals a phi of the target when both loops are evaluated on random inputs.

use super::loop_view::{LoopPair, LoopView};
use super::relations::{affine, fallback};
use super::traces::{TraceKey, Traces};
use crate::ir::{BlockId, Flag, Side, Type, ValueId};
use crate::rung::smt::plan::{Carried, Cast, Relation, RelationalInvariant};
use crate::solver::terms::{Operator, fold};
use dashu_int::UBig;
use rustc_hash::FxHashSet;
use std::cmp::Reverse;

/// Two values that are equal in at least this percentage of the evaluated steps are almost
/// certainly the same.
pub const ALMOST_ALWAYS: usize = 90;
/// Two values that are equal in at least this percentage of the evaluated steps are probably the
/// same.
const MOSTLY: usize = 50;
/// At most this many relations of the form "equals this target phi" are tried for one source value.
const MAX_EQUALITIES: usize = 3;

/// The candidate relations of a loop invariant for one loop-carried value of the source.
pub struct Ranking {
    /// The highest percentage of evaluated steps in which the value equals some phi of the target.
    /// `choose_source_relations` lets the values with the highest score pick their phi first.
    pub best_score: usize,
    /// What the invariant might say about the value, the likeliest first. The last relation is
    /// trivial, and so always holds.
    pub relations: Vec<Relation>,
}

/// A relation that equates a source value with a target phi.
struct Equality {
    /// The percentage of the evaluated steps in which the two were equal.
    score: usize,
    relation: Relation,
}

/// Ranks the candidate relations for each loop-carried source value of `invariant`, in the order of
/// those values. `index` is the position of `invariant` in the plan, by which `traces` is keyed.
pub fn rank_relations(
    loop_pair: LoopPair<'_>,
    index: usize,
    invariant: &RelationalInvariant,
    traces: &Traces,
) -> Vec<Ranking> {
    let live = live_values(loop_pair.source, invariant);
    let rank = |carried: &Carried| {
        let equalities = equalities(loop_pair, index, invariant, carried.id, traces);
        let scores = equalities.iter().map(|equality| equality.score);
        let best_score = scores.max().unwrap_or(0);
        let is_live = live.contains(&carried.id);
        let relations = if carried.rule == Relation::Recomputed {
            relations_for_pure_value(equalities, is_live)
        } else {
            let stride = invariant.alignment.stride;
            relations_for_state(loop_pair.source, carried.id, stride, equalities, is_live)
        };
        Ranking {
            best_score,
            relations,
        }
    };
    invariant.carried[Side::Source].iter().map(rank).collect()
}

/// A pure instruction can always be recomputed from its operands. Equating it with a target phi is
/// tried first only if the instruction is still used and the two are almost always equal.
fn relations_for_pure_value(equalities: Vec<Equality>, is_live: bool) -> Vec<Relation> {
    let best = equalities
        .into_iter()
        .min_by_key(|equality| Reverse(equality.score));
    match best {
        Some(best) if is_live && best.score >= ALMOST_ALWAYS => {
            vec![best.relation, Relation::Recomputed]
        }
        _ => vec![Relation::Recomputed],
    }
}

/// Orders the relations for a source value that cannot be recomputed, such as a phi or a load:
/// likely equalities, then a closed form in the step count, then unlikely equalities, then no
/// constraint.
fn relations_for_state(
    source: LoopView<'_>,
    id: ValueId,
    stride: u32,
    mut equalities: Vec<Equality>,
    is_live: bool,
) -> Vec<Relation> {
    let is_header_phi = source.is_header_phi(id);
    let closed_form = affine(source, id, stride);
    // An induction variable is well described by `start + n * increment`. So "equals a target phi"
    // is tried for it only if the two agreed in almost every evaluated step.
    let min_score = if closed_form.is_some() {
        ALMOST_ALWAYS
    } else if is_header_phi {
        1
    } else {
        30
    };
    equalities.retain(|equality| (is_header_phi || is_live) && equality.score >= min_score);
    equalities.sort_by_key(|equality| Reverse(equality.score));
    equalities.truncate(MAX_EQUALITIES);
    let likely = equalities.partition_point(|equality| equality.score >= MOSTLY);
    let mut relations: Vec<Relation> = equalities
        .into_iter()
        .map(|equality| equality.relation)
        .collect();
    if let Some(relation) = closed_form {
        relations.insert(likely, relation);
    }
    relations.extend([fallback(source, id), Relation::Free]);
    relations
}

/// Scores the source's value `id` against each phi of the target, under each cast that could turn
/// the phi into a value of its type.
fn equalities(
    loop_pair: LoopPair<'_>,
    index: usize,
    invariant: &RelationalInvariant,
    id: ValueId,
    traces: &Traces,
) -> Vec<Equality> {
    let trace_of = |side: Side, value: ValueId| {
        traces.get(&TraceKey {
            invariant: index,
            side,
            value,
        })
    };
    let mut equalities = Vec::new();
    let (Some(target), Some(src_trace)) = (loop_pair.target, trace_of(Side::Source, id)) else {
        return equalities;
    };
    for phi in invariant.carried[Side::Target].iter().map(|phi| phi.id) {
        let Some(tgt_trace) = trace_of(Side::Target, phi) else {
            continue;
        };
        for (cast, operator) in casts(loop_pair.source, id, target.ty(phi)) {
            let are_equal = |(src, tgt): &(&Vec<UBig>, &Vec<UBig>)| match loop_pair.source.ty(id) {
                Type::Int(width) => {
                    let tgt_width = target.function.width(phi);
                    src[0] == fold::apply(operator, *width, tgt_width, &[&tgt[0]])
                }
                _ => src == tgt,
            };
            let equal_steps = src_trace.iter().zip(tgt_trace).filter(are_equal).count();
            equalities.push(Equality {
                score: 100 * equal_steps / src_trace.len(),
                relation: Relation::EqualsTarget(phi, cast),
            });
        }
    }
    equalities
}

/// The casts from `tgt_ty` to the type of the source's value `id`, each with the operator that
/// evaluates it.
fn casts(source: LoopView<'_>, id: ValueId, tgt_ty: &Type) -> Vec<(Cast, Operator)> {
    match (source.ty(id), tgt_ty) {
        (src_ty, _) if src_ty == tgt_ty => vec![(Cast::Plain, Operator::ZeroExtend)],
        (Type::Int(src_width), Type::Int(tgt_width)) if src_width > tgt_width => vec![
            (Cast::Plain, Operator::ZeroExtend),
            (Cast::SignExtended, Operator::SignExtend),
        ],
        (Type::Int(_), Type::Int(_)) => {
            // A counter that is incremented with `nsw` or `nuw` becomes poison where the widened
            // one no longer fits, so it equals `trunc nsw` or `trunc nuw` of the wide counter.
            let has_flag = |flag: Flag| {
                let mut next_values = source.next_values(id).into_iter();
                next_values.any(|next| source.definition(next).flags().has(flag))
            };
            let mut casts = vec![(Cast::Plain, Operator::Extract(0))];
            let is_signed = has_flag(Flag::Nsw);
            if is_signed || has_flag(Flag::Nuw) {
                casts.insert(0, (Cast::Narrowed { is_signed }, Operator::Extract(0)));
            }
            casts
        }
        _ => Vec::new(),
    }
}

/// The source values that may be used at or after the block where a step starts: the operands of
/// phis and of later instructions, and of any such operand that the invariant recomputes.
fn live_values(source: LoopView<'_>, invariant: &RelationalInvariant) -> FxHashSet<ValueId> {
    let function = source.function;
    let earlier: FxHashSet<BlockId> = source.loops.dominators(invariant.alignment.start).collect();
    let mut pending = Vec::new();
    for block in &source.loops.order.blocks {
        if !earlier.contains(block) {
            pending.extend(function.blocks[*block].terminator.operand());
        }
    }
    for id in function.instructions() {
        let is_later = source.loops.home[id].is_some_and(|block| !earlier.contains(&block));
        if is_later || source.is_phi(id) {
            pending.extend(source.definition(id).operands());
        }
    }
    let mut live = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if live.insert(id) && invariant.rule(Side::Source, id) == Some(&Relation::Recomputed) {
            pending.extend(source.definition(id).operands());
        }
    }
    live
}
