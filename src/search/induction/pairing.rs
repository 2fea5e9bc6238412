//! Guesses which loop of the target stands for which of the source, and how their iterations line up.

use super::shapes::{Shape, signed_literal};
use crate::ir::{
    BlockId, Definition, Form, Function, LoopId, Loops, MemoryOp, Op, Side, Terminator,
};
use crate::rung::smt::encode::plan::{LoopAlignment, Plan, RelationalInvariant};
use index_vec::IndexVec;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::BuildHasher;

/// A loop without a partner is followed to its end if constants say that it ends this soon.
const LONGEST_FOLLOWED: u32 = 64;
/// How far one is followed that can have no summary, where constants say nothing.
const USUALLY_FOLLOWED: u32 = 8;
const MOST_PEELED: u32 = 3;
const LONGEST_STRIDE: u32 = 16;
const MOST_STARTS: usize = 4;

/// What passes seldom change about a loop and the way to it.
fn traits(shape: Shape<'_>) -> FxHashSet<u64> {
    let (function, mut found) = (shape.function, FxHashSet::default());
    let mut note = |what: &str, detail: String, weight: u8| {
        found.extend((0..weight).map(|copy| FxBuildHasher.hash_one((what, &detail, copy))))
    };
    for id in shape.instructions() {
        let (definition, ty) = (shape.definition(id), &function.values[id].ty);
        match (definition, definition.memory_op()) {
            (Definition::Call(call), _) => note("call", call.linked().name.clone(), 3),
            (Definition::Compute(own), _)
                if !matches!(own.op.form(), Form::Cast | Form::Compare | Form::Select) =>
            {
                note(
                    "op",
                    own.op.name().into(),
                    u8::from(!matches!(own.op, Op::Add | Op::Sub | Op::Mul | Op::Shl)),
                )
            }
            (_, Some(MemoryOp::Load(_))) => note("load", ty.width().to_string(), 1),
            (_, Some(MemoryOp::Store(_))) => note(
                "store",
                function.width(definition.operands()[0]).to_string(),
                2,
            ),
            (_, Some(op @ (MemoryOp::Copy | MemoryOp::Fill | MemoryOp::Free(_)))) => {
                note("memory", format!("{op:?}"), 2)
            }
            _ => {}
        }
        if !matches!(definition.memory_op(), Some(MemoryOp::Offset { .. })) {
            let numbers = definition
                .operands()
                .into_iter()
                .filter_map(|own| signed_literal(function, own));
            numbers
                .filter(|own| own.abs() > 1)
                .for_each(|own| note("number", own.abs().to_string(), 1));
        }
    }
    shape
        .phis()
        .filter_map(|phi| shape.constant_step(phi))
        .for_each(|step| note("step", step.to_string(), 2));
    shape
        .trip_count()
        .into_iter()
        .for_each(|count| note("trips", count.to_string(), 2));
    let stores = shape.accesses(true).count();
    note("stores", stores.to_string(), 2);
    let is_inside = |own: &&crate::ir::Loop| shape.own().blocks.contains(&own.header);
    note(
        "loops",
        shape.loops.all.iter().filter(is_inside).count().to_string(),
        3,
    );
    let way: Vec<BlockId> = [shape.own().header]
        .into_iter()
        .chain(shape.loops.dominators(shape.own().header))
        .collect();
    for pair in way.windows(2) {
        if let Terminator::Switch { cases, .. } = &function.blocks[pair[1]].terminator {
            cases
                .iter()
                .filter(|(_, to)| *to == pair[0])
                .for_each(|(case, _)| note("case", case.to_string(), 6));
        }
    }
    let before = way[1..]
        .iter()
        .flat_map(|block| &function.blocks[*block].body);
    let calls = before.filter(|id| matches!(shape.definition(**id), Definition::Call(_)));
    note("calls before", calls.count().to_string(), 2);
    let siblings = shape
        .loops
        .all
        .indices()
        .take(shape.id.index())
        .filter(|own| shape.loops.all[*own].parent == shape.own().parent);
    note(
        "loops before",
        siblings
            .filter(|own| leads_to(Shape { id: *own, ..shape }, shape.id))
            .count()
            .to_string(),
        3,
    );
    found
}

/// Whether control can go from one loop to another without a back edge.
fn leads_to(from: Shape<'_>, to: LoopId) -> bool {
    let (position, mut seen) = (&from.loops.order.position, FxHashSet::<BlockId>::default());
    let mut waiting = vec![from.own().header];
    while let Some(block) = waiting.pop() {
        let nexts = from.function.blocks[block]
            .terminator
            .successors()
            .into_iter();
        waiting
            .extend(nexts.filter(|next| position[*next] > position[block] && seen.insert(*next)));
    }
    seen.contains(&from.loops.all[to].header)
}

pub struct Pairing<'a> {
    functions: [&'a Function; 2],
    loops: &'a [Loops; 2],
    traits: [IndexVec<LoopId, FxHashSet<u64>>; 2],
    /// Whether the loops that are likest are kept apart, which gives another guess.
    is_contrary: bool,
}

impl<'a> Pairing<'a> {
    pub fn new(
        functions: [&'a Function; 2],
        loops: &'a [Loops; 2],
        is_contrary: bool,
    ) -> Pairing<'a> {
        let of = |side: Side| {
            loops[side]
                .all
                .indices()
                .map(|id| {
                    traits(Shape {
                        function: functions[side],
                        loops: &loops[side],
                        id,
                    })
                })
                .collect()
        };
        Pairing {
            functions,
            loops,
            traits: [of(Side::Source), of(Side::Target)],
            is_contrary,
        }
    }

    fn shape(&self, side: Side, id: LoopId) -> Shape<'a> {
        Shape {
            function: self.functions[side],
            loops: &self.loops[side],
            id,
        }
    }

    /// With no rules and no facts yet.
    pub fn plan(&self) -> Plan<'a> {
        let followed = |side: Side| {
            let count = |id: LoopId| {
                self.shape(side, id)
                    .trip_count()
                    .filter(|own| *own <= LONGEST_FOLLOWED)
            };
            self.loops[side]
                .all
                .indices()
                .map(|id| count(id).map_or(USUALLY_FOLLOWED, |own| own + 2))
                .collect()
        };
        let mut plan = Plan {
            loops: self.loops,
            invariants: Vec::new(),
            unrolled: [followed(Side::Source), followed(Side::Target)],
        };
        self.pair_within(&mut plan, [Some(None); 2], None);
        plan
    }

    /// Pairs the loops that lie directly within one of each side, or in no loop. The target may have no such place.
    fn pair_within(
        &self,
        plan: &mut Plan<'a>,
        around: [Option<Option<LoopId>>; 2],
        parent: Option<usize>,
    ) {
        let [sources, targets]: [Vec<LoopId>; 2] = [Side::Source, Side::Target].map(|side| {
            self.loops[side]
                .all
                .indices()
                .filter(|own| Some(self.loops[side].all[*own].parent) == around[side])
                .collect()
        });
        let likeness = |(own, other): &(LoopId, LoopId)| {
            let (own, other) = (
                &self.traits[Side::Source][*own],
                &self.traits[Side::Target][*other],
            );
            std::cmp::Reverse(1000 * own.intersection(other).count() / own.union(other).count())
        };
        let mut all: Vec<(LoopId, LoopId)> = sources
            .iter()
            .flat_map(|own| targets.iter().map(|other| (*own, *other)))
            .collect();
        all.sort_by_cached_key(likeness);
        if self.is_contrary && sources.len() > 1 {
            all.sort_by_cached_key(|(own, other)| {
                (likeness(&(*own, *other)), *own, std::cmp::Reverse(*other))
            });
        }
        let mut pairs: Vec<(LoopId, LoopId)> = Vec::new();
        for may_share in [false, true] {
            for (own, other) in &all {
                if pairs
                    .iter()
                    .all(|taken| taken.1 != *other && (may_share || taken.0 != *own))
                {
                    pairs.push((*own, *other));
                }
            }
        }
        pairs.sort_unstable();
        for source in sources {
            let (shape, partners) = (
                self.shape(Side::Source, source),
                pairs.iter().filter(|own| own.0 == source).map(|own| own.1),
            );
            let is_short = shape
                .trip_count()
                .is_some_and(|own| own <= LONGEST_FOLLOWED);
            let is_alone = partners.clone().next().is_none() && !is_short && !shape.has_events();
            for target in partners.clone().map(Some).chain(is_alone.then_some(None)) {
                let is_followed = target.is_some_and(|own| {
                    partners
                        .clone()
                        .any(|other| leads_to(self.shape(Side::Target, own), other))
                });
                let alignment = alignments(
                    shape,
                    target.map(|own| self.shape(Side::Target, own)),
                    is_followed,
                )[0];
                let first = plan
                    .invariants
                    .iter()
                    .find(|own| (own.source, own.parent) == (source, parent));
                let is_remainder = first.is_some_and(|own| own.is_followed);
                let alignment = LoopAlignment {
                    start: first.map_or(alignment.start, |own| own.alignment.start),
                    peeled: if is_remainder { 0 } else { alignment.peeled },
                    ..alignment
                };
                let is_tested_first =
                    target.is_some_and(|own| !is_tested_last(self.shape(Side::Target, own)));
                plan.invariants.push(RelationalInvariant {
                    source,
                    target,
                    parent,
                    alignment,
                    is_followed,
                    is_tested_first,
                    ..RelationalInvariant::default()
                });
                self.pair_within(
                    plan,
                    [Some(Some(source)), target.map(Some)],
                    Some(plan.invariants.len() - 1),
                );
            }
        }
    }
}

/// Whether a block ends the loop on some edge, at once or by a constant that the next block tests.
fn decides(shape: Shape<'_>, block: BlockId) -> bool {
    let is_told = |next: BlockId| {
        let test = shape.function.blocks[next].terminator.operand();
        let arms = shape.function.phis(block, next);
        shape.exits(next) && { arms }
            .any(|(phi, arm)| Some(phi) == test && shape.function.literal(arm).is_some())
    };
    shape.exits(block)
        || shape.function.blocks[block]
            .terminator
            .successors()
            .into_iter()
            .any(is_told)
}

fn is_tested_last(shape: Shape<'_>) -> bool {
    let before = |block: &BlockId| match shape.loops.predecessors[*block][..] {
        [only] if shape.function.blocks[*block].body.is_empty() && !shape.exits(*block) => {
            Some(only)
        }
        _ => None,
    };
    shape.own().latches.iter().any(|latch| {
        std::iter::successors(Some(*latch), before)
            .take(8)
            .any(|own| shape.exits(own))
    })
}

/// The ways in which the iterations may line up, the likeliest first.
pub fn alignments(
    source: Shape<'_>,
    target: Option<Shape<'_>>,
    is_followed: bool,
) -> Vec<LoopAlignment> {
    let header = source.own().header;
    let Some(target) = target else {
        return vec![LoopAlignment {
            start: header,
            peeled: 0,
            stride: 1,
        }];
    };
    let is_own = |block: &BlockId| source.loops.innermost[*block] == Some(source.id);
    let tests = source
        .loops
        .order
        .blocks
        .iter()
        .copied()
        .filter(is_own)
        .filter(|own| decides(source, *own));
    let stays = |block: BlockId| {
        let nexts = source.function.blocks[block]
            .terminator
            .successors()
            .into_iter()
            .filter(is_own);
        nexts
            .filter(|next| *next != header)
            .min_by_key(|next| source.loops.order.position[*next])
    };
    let mut starts: Vec<BlockId> = tests.filter_map(stays).take(MOST_STARTS).collect();
    let is_rotated = is_tested_last(target) && !is_tested_last(source);
    starts.insert(usize::from(is_rotated).min(starts.len()), header);

    let counters = |shape: Shape<'_>| -> Vec<(i128, Option<i128>)> {
        let counter = |phi| {
            Some((
                shape.constant_step(phi).filter(|own| *own != 0)?,
                shape.constant_start(phi),
            ))
        };
        shape.phis().filter_map(counter).collect()
    };
    let (own, others) = (counters(source), counters(target));
    let both = || {
        own.iter()
            .flat_map(|own| others.iter().map(move |other| (own, other)))
    };
    let ratio = |((own, _), (other, _)): (&(i128, _), &(i128, _))| {
        u32::try_from(other.abs() / own.abs())
            .ok()
            .filter(|_| other % own == 0)
    };
    let mut strides: Vec<u32> = both()
        .filter_map(ratio)
        .chain([1])
        .filter(|own| *own <= LONGEST_STRIDE)
        .collect();
    let [size, other_size] = [source, target].map(|shape| {
        let is_work = |id: &_| !matches!(shape.definition(*id), Definition::Phi(..));
        shape.instructions().filter(is_work).count() as u32
    });
    let has_same_step = both().any(|(own, other)| own.0 == other.0);
    strides.extend((2..=4).filter(|own| {
        both().next().is_none() && other_size + 2 >= size.saturating_sub(1).max(1) * own
    }));
    strides.sort_by_key(|own| {
        (*own == 1) != (has_same_step && !is_followed || both().next().is_none())
    });
    type Counter = (i128, Option<i128>);
    let candidate = |(own, other): (&Counter, &Counter)| {
        u32::try_from((other.1? - own.1?) / own.0)
            .ok()
            .filter(|_| own.0 == other.0)
    };
    let peeled: Vec<u32> = both()
        .filter_map(candidate)
        .min()
        .into_iter()
        .chain(0..=MOST_PEELED)
        .filter(|own| *own <= LONGEST_STRIDE)
        .collect();
    let mut ranked = Vec::new();
    for (start, a) in starts.iter().zip(0..) {
        for (stride, b) in strides
            .iter()
            .collect::<indexmap::IndexSet<_>>()
            .into_iter()
            .zip(0..)
        {
            for (peeled, c) in peeled
                .iter()
                .collect::<indexmap::IndexSet<_>>()
                .into_iter()
                .zip(0..)
            {
                ranked.push((
                    2 * a + 4 * b + if *peeled == 0 { c } else { 6 * c },
                    LoopAlignment {
                        start: *start,
                        peeled: *peeled,
                        stride: *stride,
                    },
                ));
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, alignment)| alignment).collect()
}
