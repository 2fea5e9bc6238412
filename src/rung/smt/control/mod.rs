//! Control flow: encodes basic blocks in an order in which every edge goes forward, and merges the
//! paths that meet at a block.
//!
//! [`Walker`] encodes one block, and sends each instruction to the part of the encoder that handles
//! it. `unroll` decides which block comes next, and follows each loop for a bounded number of
//! iterations.

mod instructions;
mod terminators;
mod unroll;

pub use unroll::unroll;

use super::attributes::termination::{Ending, forbids};
use super::calls::{Calls, EffectState};
use super::failure::Failure;
use super::memory::PathState;
use super::values::{Value, Values};
use crate::ir::{BlockId, Definition, Function, Terminator, ValueId};
use crate::solver::terms::{FALSE, TRUE, Term, Terms};
use index_vec::{IndexVec, index_vec};
use std::collections::BTreeMap;

/// What is known so far of how the function ends, and of which blocks it reaches.
pub struct ControlFlow {
    /// The path conditions under which the function calls `llvm.trap`.
    pub traps: Vec<Term>,
    /// The path conditions under which the encoding stops following a run inside a loop: at the
    /// unroll bound.
    pub cut: Vec<Term>,
    /// The returned value, merged over the `ret` instructions encoded so far.
    pub result: Option<Value>,
    /// For each block, the path condition of each time that it was encoded.
    pub visits: IndexVec<BlockId, Vec<Term>>,
}

impl ControlFlow {
    pub fn new(function: &Function) -> ControlFlow {
        ControlFlow {
            traps: Vec::new(),
            cut: Vec::new(),
            result: None,
            visits: index_vec![Vec::new(); function.blocks.len()],
        }
    }
}

/// The state with which execution enters a basic block, along one edge or merged over several.
#[derive(Clone)]
struct Arrival {
    condition: Term,
    /// The values of the block's phis, and of any other values that must be carried along because a
    /// loop may overwrite them.
    values: Vec<(ValueId, Value)>,
    state: PathState,
}

/// Encodes basic blocks. It borrows all parts of the encoder.
pub struct Walker<'w, 'a> {
    pub terms: &'w mut Terms,
    pub values: &'w mut Values<'a>,
    /// Memory and calls, or `None` when a pair with no pointers and no calls is unrolled.
    pub effects: Option<&'w mut EffectState<'a>>,
    pub flow: &'w mut ControlFlow,
}

impl<'a> Walker<'_, 'a> {
    /// Encodes `block`, and returns an arrival for each successor that may be reached. `carried`
    /// lists the values, besides its phis, that must be carried to a successor.
    fn encode_block(
        &mut self,
        block: BlockId,
        arrival: Arrival,
        carried: &dyn Fn(BlockId) -> Vec<ValueId>,
    ) -> Result<Vec<(BlockId, Arrival)>, Failure> {
        let function = self.values.function;
        self.enter(arrival);
        self.flow.visits[block].push(self.values.reached);
        self.charge()?;
        for &id in &function.blocks[block].body {
            match function.values[id].definition {
                Definition::Phi(_, flags) => self.phi(id, flags)?,
                Definition::Trap => {
                    self.trap();
                    return Ok(Vec::new());
                }
                _ => {
                    self.define(id)?;

                    self.charge()?;
                }
            }
        }
        self.leave(block, carried)
    }

    /// The parts of the encoder for memory and calls, if the pair has any.
    fn calls(&mut self) -> Option<Calls<'_, 'a>> {
        Some(self.effects.as_mut()?.borrow(self.terms, self.values))
    }

    fn charge(&mut self) -> Result<(), Failure> {
        Ok(self.values.charge(self.terms)?)
    }

    fn path_state(&mut self) -> PathState {
        self.calls()
            .map(|calls| calls.memory.path().clone())
            .unwrap_or_default()
    }

    fn arrival_at_entry(&mut self) -> Arrival {
        Arrival {
            condition: TRUE,
            values: Vec::new(),
            state: self.path_state(),
        }
    }

    /// Makes `arrival` the current path condition, memory and values.
    fn enter(&mut self, arrival: Arrival) {
        if let Some(mut calls) = self.calls() {
            *calls.memory.path_mut() = arrival.state;
        }
        self.values.enter_path(self.terms, arrival.condition);
        for (id, value) in arrival.values {
            self.values.table[id] = Some(value);
        }
    }

    /// Encodes `llvm.trap`, which ends the run without returning.
    fn trap(&mut self) {
        if forbids(self.values.function.fn_attributes, Ending::Diverges) {
            self.values.undefined_if(self.terms, TRUE);
        } else {
            self.flow.traps.push(self.values.reached);
        }
        if let Some(mut calls) = self.calls() {
            calls.exit_without_returning();
        }
    }

    /// Encodes the terminator of `block`, and returns an arrival for each successor that may be
    /// reached.
    fn leave(
        &mut self,
        block: BlockId,
        carried: &dyn Fn(BlockId) -> Vec<ValueId>,
    ) -> Result<Vec<(BlockId, Arrival)>, Failure> {
        let function = self.values.function;
        let mut edges = Vec::new();
        for (next, is_taken) in self.terminator(block)? {
            edges.push((next, self.terms.all(&[self.values.reached, is_taken]), None));
        }
        if let Some(edge) = self.calls().and_then(|mut calls| calls.take_unwind_edge())
            && let Terminator::Invoke { unwind, .. } = function.blocks[block].terminator
        {
            edges.push((unwind, edge.condition, Some(edge.state)));
        }
        let mut arrivals = Vec::new();
        for (next, condition, state) in edges {
            if condition == FALSE {
                continue;
            }
            let unchanged = carried(next).into_iter().map(|id| (id, id));
            let values = function
                .phis(block, next)
                .chain(unchanged)
                .map(|(id, incoming)| (id, self.values.get(self.terms, incoming)))
                .collect();
            let state = state.unwrap_or_else(|| self.path_state());
            arrivals.push((
                next,
                Arrival {
                    condition,
                    values,
                    state,
                },
            ));
        }
        Ok(arrivals)
    }

    /// Takes the path conditions of two mutually exclusive edges into a block. Returns a selector
    /// that is true on the first edge and false on the second, and the path condition of the block.
    ///
    /// With memory, conjuncts that the two have in common are left out of the selector, so that a
    /// `phi` becomes the same term as the equivalent `select`.
    fn join_conditions(&mut self, first: Term, second: Term) -> (Term, Term) {
        if self.effects.is_none() {
            return (first, self.terms.any(&[first, second]));
        }
        let [mut first, mut second] =
            [first, second].map(|condition| self.terms.conjuncts(condition, true));
        first.sort_unstable();
        second.sort_unstable();
        let (mut common, first): (Vec<Term>, Vec<Term>) = first
            .into_iter()
            .partition(|conjunct| second.binary_search(conjunct).is_ok());
        second.retain(|conjunct| common.binary_search(conjunct).is_err());
        let [first, second] = [first, second].map(|conjuncts| self.terms.all(&conjuncts));
        common.push(self.terms.any(&[first, second]));
        (first, self.terms.all(&common))
    }

    /// Adds `arrival` to the blocks that are waiting to be encoded, and merges it with any earlier
    /// arrival at the same `position`.
    fn enqueue<Position: Ord>(
        &mut self,
        waiting: &mut BTreeMap<Position, Arrival>,
        position: Position,
        mut arrival: Arrival,
    ) {
        if let Some(earlier) = waiting.remove(&position) {
            let (is_earlier, either) = self.join_conditions(earlier.condition, arrival.condition);
            for ((_, value), (_, earlier_value)) in arrival.values.iter_mut().zip(&earlier.values) {
                *value = Value::either(self.terms, is_earlier, earlier_value, value);
            }
            if let Some(mut calls) = self.calls() {
                calls
                    .memory
                    .merge(&mut arrival.state, is_earlier, &earlier.state);
            }
            arrival.condition = either;
        }
        waiting.insert(position, arrival);
    }
}
