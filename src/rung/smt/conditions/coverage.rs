//! Asks whether the runs within the unroll bound include an iteration of a loop.
//!
//! A vector body that stands for eight iterations of the source is encoded at any bound. But below
//! a bound of eight, the source is cut on every input that enters it, and so nothing is checked.

use super::{Comparison, Problem};
use crate::ir::{BlockId, BlockOrder, Side};
use crate::solver::terms::{TRUE, Terms};
use rustc_hash::FxHashMap;

impl<'a> Comparison<'a> {
    /// The header of each loop of both functions.
    pub fn loop_headers(&self) -> Vec<(Side, BlockId)> {
        let mut headers = Vec::new();
        for side in Side::BOTH {
            let order = BlockOrder::of(self.functions[side]);
            let heads = order.blocks.iter().filter(|block| order.is_head[**block]);
            headers.extend(heads.map(|header| (side, *header)));
        }
        headers
    }

    /// Asks for an input on which one function reaches a latch of the loop at `header`, the source
    /// is defined, and neither function exceeds the bound.
    pub fn iteration_of(&self, terms: &mut Terms, side: Side, header: BlockId) -> Problem<'a> {
        let function = self.functions[side];
        let order = BlockOrder::of(function);
        let visits = &[&self.source, &self.target][side].visits;
        let mut at_latch = Vec::new();
        for from in &order.predecessors(function)[header] {
            if order.position[*from] >= order.position[header] {
                at_latch.extend(&visits[*from]);
            }
        }
        let iterates = terms.any(&at_latch);
        let is_unchecked = terms.any(&[self.source.undefined, self.source.cut, self.target.cut]);
        let is_checked = terms.not(is_unchecked);
        let goal = terms.all(&[iterates, is_checked]);
        let facts = match self.source.environment() {
            Some(environment) => environment.layout_constraints(terms, goal),
            None => TRUE,
        };
        // Any choices will do, so those of both functions are free variables.
        Problem {
            purpose: "coverage",
            goal: terms.conjunction(&[facts, goal]),
            inputs: self.inputs,
            source: Vec::new(),
            target: Vec::new(),
            aliases: FxHashMap::default(),
            is_approximate: false,
            roots: Default::default(),
            aims: Vec::new(),
            suggestions: Vec::new(),
        }
    }
}
