//! Guesses which loop of the target was made from which loop of the source, by comparing features
//! that passes seldom change.

use super::alignment::{alignments, is_rotated};
use super::loop_view::{LoopPair, LoopView, signed_literal};
use crate::ir::{
    BlockId, Definition, Form, Loop, LoopId, Loops, MemoryOp, Op, Pair, Side, Terminator, ValueId,
};
use crate::proof::induction::has_events;
use crate::rung::smt::plan::{Plan, RelationalInvariant};
use index_vec::IndexVec;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::cmp::Reverse;
use std::hash::BuildHasher;

/// A loop with no partner in the other function is fully unrolled if its trip count is a constant
/// no greater than this.
const MAX_UNROLLED_TRIP_COUNT: u32 = 64;
/// A loop that has no invariant and no small constant trip count is unrolled this many times. The
/// proof must then show that it has ended.
const DEFAULT_UNROLLING: u32 = 8;

/// A set of hashed features of a loop, such as "calls `@f`" or "has 2 stores". Two loops are
/// similar if their sets overlap. A feature with weight `w` is inserted as `w` different hashes.
#[derive(Default)]
struct Features(FxHashSet<u64>);

impl Features {
    fn of(view: LoopView<'_>) -> Features {
        let mut features = Features::default();
        for id in view.instructions() {
            features.add_instruction(view, id);
        }
        for increment in view
            .header_phis()
            .filter_map(|phi| view.constant_increment(phi))
        {
            features.add("step", increment, 2);
        }
        if let Some(count) = view.trip_count() {
            features.add("trips", count, 2);
        }
        features.add("stores", view.stores().count(), 2);
        let is_inside = |nested: &&Loop| view.contains(nested.header);
        features.add("loops", view.loops.all.iter().filter(is_inside).count(), 3);
        features.add_position(view);
        features
    }

    fn add(&mut self, kind: &str, detail: impl ToString, weight: u8) {
        let detail = detail.to_string();
        for copy in 0..weight {
            self.0.insert(FxBuildHasher.hash_one((kind, &detail, copy)));
        }
    }

    fn add_instruction(&mut self, view: LoopView<'_>, id: ValueId) {
        let definition = view.definition(id);
        match (definition, definition.memory_op()) {
            (Definition::Call(call), _) => self.add("call", &call.linked().name, 3),
            // Passes freely add and remove casts, comparisons, selects and index arithmetic.
            (Definition::Compute(compute), _)
                if !matches!(compute.op.form(), Form::Cast | Form::Compare | Form::Select)
                    && !matches!(compute.op, Op::Add | Op::Sub | Op::Mul | Op::Shl) =>
            {
                self.add("op", compute.op.name(), 1);
            }
            (_, Some(MemoryOp::Load(_))) => self.add("load", view.ty(id).width(), 1),
            (_, Some(MemoryOp::Store(_))) => {
                self.add("store", view.function.width(definition.operands()[0]), 2);
            }
            (_, Some(op @ (MemoryOp::Copy | MemoryOp::Fill | MemoryOp::Free(_)))) => {
                self.add("memory", format!("{op:?}"), 2);
            }
            (_, Some(MemoryOp::Gep { .. })) => return,
            _ => {}
        }
        for operand in definition.operands() {
            if let Some(number) = signed_literal(view.function, operand)
                && number.abs() > 1
            {
                self.add("number", number.abs(), 1);
            }
        }
    }

    /// Adds features that tell where the loop is in its function: the `switch` cases that lead to
    /// it, and how many calls and how many sibling loops come before it.
    fn add_position(&mut self, view: LoopView<'_>) {
        let mut calls = 0;
        let mut below = view.header();
        for above in view.loops.dominators(below) {
            let block = &view.function.blocks[above];
            if let Terminator::Switch { cases, .. } = &block.terminator {
                for (value, _) in cases.iter().filter(|(_, to)| *to == below) {
                    self.add("case", value, 6);
                }
            }
            let is_call = |id: &&ValueId| matches!(view.definition(**id), Definition::Call(_));
            calls += block.body.iter().filter(is_call).count();
            below = above;
        }
        self.add("calls before", calls, 2);
        let earlier_loops = view.loops.all.indices().take(view.id.index());
        let preceding_siblings = earlier_loops
            .filter(|id| view.loops.all[*id].parent == view.info().parent)
            .filter(|id| leads_to(LoopView { id: *id, ..view }, view.id));
        self.add("loops before", preceding_siblings.count(), 3);
    }

    /// The Jaccard index of the two sets of features, in thousandths.
    fn similarity(&self, other: &Features) -> usize {
        1000 * self.0.intersection(&other.0).count() / self.0.union(&other.0).count()
    }
}

/// Whether control can get from the loop `from` to the header of `to` without taking a back edge.
fn leads_to(from: LoopView<'_>, to: LoopId) -> bool {
    let position = &from.loops.order.position;
    let mut reached: FxHashSet<BlockId> = FxHashSet::default();
    let mut pending = vec![from.header()];
    while let Some(block) = pending.pop() {
        for next in from.function.blocks[block].terminator.successors() {
            if position[next] > position[block] && reached.insert(next) {
                pending.push(next);
            }
        }
    }
    reached.contains(&from.loops.all[to].header)
}

fn small_trip_count(view: LoopView<'_>) -> Option<u32> {
    view.trip_count()
        .filter(|count| *count <= MAX_UNROLLED_TRIP_COUNT)
}

/// Which target loop a source loop is paired with, if several are equally similar to it.
#[derive(Clone, Copy, PartialEq)]
pub enum TieBreak {
    /// The first of the equally similar target loops.
    InOrder,
    /// The last of the equally similar target loops, which suits a pass that has swapped two loops.
    Reversed,
}

/// The loops of both functions with their features, from which to guess which loops correspond.
pub struct Pairing<'a> {
    pair: &'a Pair,
    loops: &'a [Loops; 2],
    features: [IndexVec<LoopId, Features>; 2],
}

impl<'a> Pairing<'a> {
    pub fn new(pair: &'a Pair, loops: &'a [Loops; 2]) -> Pairing<'a> {
        let features = Side::BOTH.map(|side| {
            let ids = loops[side].all.indices();
            ids.map(|id| Features::of(LoopView::new(pair, loops, side, id)))
                .collect()
        });
        Pairing {
            pair,
            loops,
            features,
        }
    }

    fn view(&self, side: Side, id: LoopId) -> LoopView<'a> {
        LoopView::new(self.pair, self.loops, side, id)
    }

    /// A plan in which the loops are paired and aligned, and whose invariants are still empty.
    pub fn plan(&self, tie_break: TieBreak) -> Plan<'a> {
        let unrolled = Side::BOTH.map(|side| {
            let unrolling = |id: LoopId| match small_trip_count(self.view(side, id)) {
                // The trip count is only an estimate, so allow two more iterations.
                Some(count) => count + 2,
                None => DEFAULT_UNROLLING,
            };
            self.loops[side].all.indices().map(unrolling).collect()
        });
        let mut plan = Plan {
            loops: self.loops,
            invariants: Vec::new(),
            unrolled,
        };
        self.pair_children(&mut plan, None, tie_break);
        plan
    }

    /// The loops of `side` that are nested directly in the loop of the `parent` invariant, or the
    /// outermost loops if there is no parent.
    fn children(&self, side: Side, parent: Option<&RelationalInvariant>) -> Vec<LoopId> {
        let parent_loop = parent.and_then(|invariant| invariant.loop_of(side));
        if parent.is_some() && parent_loop.is_none() {
            return Vec::new();
        }
        let all = &self.loops[side].all;
        all.indices()
            .filter(|id| all[*id].parent == parent_loop)
            .collect()
    }

    /// Greedily pairs source loops with target loops, the most similar first. Each target loop is
    /// used once. A source loop may get several, such as a vector loop and its scalar remainder.
    fn most_similar(
        &self,
        src_loops: &[LoopId],
        tgt_loops: &[LoopId],
        tie_break: TieBreak,
    ) -> Vec<(LoopId, LoopId)> {
        let mut candidates = Vec::new();
        for &src in src_loops {
            candidates.extend(tgt_loops.iter().map(|tgt| (src, *tgt)));
        }
        if tie_break == TieBreak::Reversed && src_loops.len() > 1 {
            candidates.sort_by_key(|(src, tgt)| (*src, Reverse(*tgt)));
        }
        let [src_features, tgt_features] = &self.features;
        candidates.sort_by_cached_key(|(src, tgt)| {
            Reverse(src_features[*src].similarity(&tgt_features[*tgt]))
        });
        let mut pairs: Vec<(LoopId, LoopId)> = Vec::new();
        for may_reuse_source in [false, true] {
            for &(src, tgt) in &candidates {
                let conflicts = |(paired_src, paired_tgt): &(LoopId, LoopId)| {
                    *paired_tgt == tgt || !may_reuse_source && *paired_src == src
                };
                if !pairs.iter().any(conflicts) {
                    pairs.push((src, tgt));
                }
            }
        }
        pairs.sort_unstable();
        pairs
    }

    /// Adds to `plan` an invariant for each pair of loops that is nested directly in the loops of
    /// the invariant at index `parent`, or in no loop. Then does the same for their inner loops.
    fn pair_children(&self, plan: &mut Plan<'a>, parent: Option<usize>, tie_break: TieBreak) {
        let parent_invariant = parent.map(|index| &plan.invariants[index]);
        let [src_loops, tgt_loops] = Side::BOTH.map(|side| self.children(side, parent_invariant));
        let pairs = self.most_similar(&src_loops, &tgt_loops, tie_break);
        for src_loop in src_loops {
            let source = self.view(Side::Source, src_loop);
            let partners: Vec<LoopId> = pairs
                .iter()
                .filter(|(src, _)| *src == src_loop)
                .map(|(_, tgt)| *tgt)
                .collect();
            let mut targets =
                Vec::from_iter(partners.iter().map(|id| Some(self.view(Side::Target, *id))));
            // A source loop that the target lacks gets an invariant without a partner. But if it is
            // short, or has an event, it gets none and is unrolled.
            if partners.is_empty()
                && small_trip_count(source).is_none()
                && !has_events(source.function, source.loops, src_loop)
            {
                targets.push(None);
            }
            for target in targets {
                let invariant =
                    empty_invariant(plan, LoopPair { source, target }, &partners, parent);
                plan.invariants.push(invariant);
                self.pair_children(plan, Some(plan.invariants.len() - 1), tie_break);
            }
        }
    }
}

/// An invariant for `loop_pair` that has its likeliest alignment, and no relations or facts yet.
/// `partners` lists every target loop that the source loop is paired with.
fn empty_invariant(
    plan: &Plan<'_>,
    loop_pair: LoopPair<'_>,
    partners: &[LoopId],
    parent: Option<usize>,
) -> RelationalInvariant {
    let LoopPair { source, target } = loop_pair;
    let has_remainder =
        target.is_some_and(|target| partners.iter().any(|partner| leads_to(target, *partner)));
    let mut alignment = alignments(loop_pair, has_remainder)[0];
    // All invariants of one source loop start their steps at the same block. A remainder loop
    // continues where the loop before it stopped, so it has no peeled iterations.
    let is_sibling =
        |earlier: &&RelationalInvariant| (earlier.source, earlier.parent) == (source.id, parent);
    if let Some(first) = plan.invariants.iter().find(is_sibling) {
        alignment.start = first.alignment.start;
        if first.has_remainder {
            alignment.peeled = 0;
        }
    }
    RelationalInvariant {
        source: source.id,
        target: target.map(|target| target.id),
        parent,
        alignment,
        has_remainder,
        is_tested_first: target.is_some_and(|target| !is_rotated(target)),
        ..RelationalInvariant::default()
    }
}
