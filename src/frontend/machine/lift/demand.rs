//! Finds the values that a body's effects depend on, and the bits of each phi and load that are used.

use super::body::{Body, Effect, LoadKey};
use super::round::Plan;
use super::state::FIRST_SLOT;
use crate::frontend::machine::graph::{Kind, Node};
use crate::frontend::machine::semantics::{Position, position_of};
use crate::ir::machine::Register;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Demand {
    pub live: FxHashSet<Node>,
    /// For a phi or a result, the lowest bit and the width of each part of it that is used.
    parts: FxHashMap<Node, BTreeSet<(u32, u32)>>,
    /// For each phi, its block and its position.
    phis: FxHashMap<Node, (usize, Position)>,
    /// The value of each live phi from each predecessor.
    pub arms: FxHashMap<Node, Vec<Node>>,
}

impl Demand {
    /// With `by_parts`, the use of a slice of a phi demands only that slice of its arms.
    pub fn of(body: &mut Body, by_parts: bool) -> Demand {
        let mut demand = Demand::default();
        let mut waiting = Vec::new();
        for (at, block) in body.blocks.iter().enumerate() {
            demand.phis.extend(
                block
                    .phis
                    .iter()
                    .map(|(phi, position)| (*phi, (at, *position))),
            );
            waiting.extend(
                block
                    .effects()
                    .flat_map(Effect::operands)
                    .chain(block.exit.operands()),
            );
        }
        while let Some(node) = waiting.pop() {
            if !demand.live.insert(node) {
                continue;
            }
            let graph = &mut body.graph;
            let (operands, width) = (graph.operands(node), graph.width(node));
            let (whole, low) = match graph.kind(node) {
                Kind::Slice(low)
                    if by_parts
                        && matches!(graph.kind(operands[0]), Kind::Phi(_) | Kind::Result(_)) =>
                {
                    (operands[0], low)
                }
                Kind::Phi(_) | Kind::Result(_) => (node, 0),
                _ => {
                    waiting.extend(operands);
                    continue;
                }
            };
            demand.parts.entry(whole).or_default().insert((low, width));
            if let Some(&(block, position)) = demand.phis.get(&whole) {
                let predecessors = body.blocks[block].predecessors.clone().into_iter();
                let arms = predecessors.map(|it| {
                    body.blocks[it]
                        .state_at_exit
                        .read(graph, position + Position::from(low), width)
                });
                let arms = demand.arms.entry(node).or_insert(arms.collect());
                waiting.extend(&*arms);
            }
        }
        demand
    }

    /// The ends of the used parts of `node`. Unless it holds lanes, only those that no part lies across.
    fn cuts(&self, node: Node, has_lanes: bool) -> impl Iterator<Item = u32> {
        let parts = self.parts.get(&node).into_iter().flatten();
        let is_clean = move |cut: &u32| {
            has_lanes
                || !self.parts[&node]
                    .iter()
                    .any(|(low, width)| (low + 1..low + width).contains(cut))
        };
        parts
            .flat_map(|(low, width)| [*low, low + width])
            .filter(is_clean)
            .filter(|cut| cut % 8 == 0)
    }

    /// Cuts the phis and loads into the parts that are used, and into the lanes that their arms have.
    pub fn plan_cuts(&self, body: &mut Body, plan: &mut Plan) {
        let graph = &mut body.graph;
        let zero_extended = self.zero_extended_phis(graph);
        let mut cuts: FxHashMap<Node, BTreeSet<u32>> = FxHashMap::default();
        for (&phi, &(_, position)) in self
            .phis
            .iter()
            .filter(|(phi, _)| self.parts.contains_key(phi))
        {
            let has_lanes = graph.width(phi) > 64
                || (position_of(Register::Vector(0))..FIRST_SLOT).contains(&position);
            let own = cuts.entry(phi).or_default();
            own.extend(
                self.cuts(phi, has_lanes)
                    .chain(zero_extended.contains(&phi).then_some(32)),
            );
            for &(low, width) in self.parts[&phi]
                .iter()
                .filter(|(_, width)| has_lanes && *width > 32)
            {
                let part = graph.slice(phi, low, width);
                for arm in self.arms.get(&part).into_iter().flatten().filter(|it| {
                    graph
                        .pieces(**it)
                        .last()
                        .is_some_and(|top| graph.value(*top).is_none() || width > 64)
                }) {
                    own.extend(
                        graph
                            .boundaries(*arm)
                            .into_iter()
                            .filter(|it| it % 8 == 0)
                            .map(|it| low + it),
                    );
                }
            }
        }
        for (phi, own) in cuts {
            let (block, position) = self.phis[&phi];
            plan.phi_cuts
                .entry(block)
                .or_default()
                .extend(own.into_iter().map(|it| position + Position::from(it)));
        }
        let mut sizes: FxHashMap<LoadKey, u32> = FxHashMap::default();
        let loads = Vec::from_iter(body.blocks.iter().flat_map(|it| it.effects()).filter_map(
            |effect| match effect {
                Effect::Load {
                    result, whole, low, ..
                } => Some((*result, *whole, *low)),
                _ => None,
            },
        ));
        for (result, whole, _) in &loads {
            *sizes.entry(*whole).or_default() += graph.width(*result);
        }
        for (result, whole, low) in loads {
            plan.load_cuts
                .entry(whole)
                .or_default()
                .extend(self.cuts(result, sizes[&whole] > 64).map(|it| low + it));
        }
    }

    /// The phis of 64 bits whose upper half is 0 on every edge.
    fn zero_extended_phis(
        &self,
        graph: &mut crate::frontend::machine::graph::Graph,
    ) -> FxHashSet<Node> {
        let is_used_whole = |phi: &&Node| graph.width(**phi) == 64 && self.arms.contains_key(phi);
        let mut found: FxHashSet<Node> = self.phis.keys().filter(is_used_whole).copied().collect();
        loop {
            let before = found.clone();
            found.retain(|phi| {
                self.arms[phi].iter().all(|arm| {
                    let upper = graph.slice(*arm, 32, 32);
                    before.contains(arm) || graph.value(upper) == Some(0)
                })
            });
            if found.len() == before.len() {
                return found;
            }
        }
    }
}
