//! Encodes a function for a proof by induction: each loop is replaced by one arbitrary step, and
//! what that assumes becomes verification conditions.
//!
//! A [`Plan`] gives each loop of the source a relational invariant, and usually a partner loop in
//! the target. A *step* is one iteration of the target's loop together with the matching iterations
//! of the source's. For each invariant the encoder
//!
//! 1. requires it to hold when the loop is entered (the base case),
//! 2. replaces the loop-carried values and memory by arbitrary ones that satisfy it, and
//! 3. encodes one step, and requires the invariant again on the back edge. Paths that leave the
//!    loop go on to the rest of the function.
//!
//! Execution passes from 1 to 2 only if the loop's *gate* is true. The gate is a variable which
//! implies that both functions have reached the loop and that the invariant holds of the arbitrary
//! state. So a violation before a loop can always be shown with the gate false, and no assumption
//! about the loop can hide it. For this to be sound, the path condition that leads to a gate must
//! not depend on that gate, in either function.
//!
//! At the start of a step, the target's state may be assumed less defined than it really is, and
//! the source's more defined. That lets the two functions share their terms. It is sound because
//! either change can only make refinement harder to show.

mod arithmetic;
mod bindings;
mod facts;
mod lookahead;
mod memory;
pub mod plan;
mod relations;
mod results;
mod steps;
mod sweeps;
mod traversal;

pub use results::{InvariantPart, LoopResults, LoopState, LoopStates, Obligation, Stage, Subject};

use super::{ControlFlow, Traversal, Walker};
use crate::ir::{Function, Loops, Side, ValueId};
use crate::rung::smt::calls::{Calls, EffectState};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::memory::{Memory, PathState};
use crate::rung::smt::unknowns::Unknowns;
use crate::rung::smt::values::{Value, Values};
use crate::solver::terms::{Term, Terms};
use plan::Plan;

/// The traversal that encodes one function under a plan. Unlike unrolling, it always has memory.
pub struct Induction<'i, 'a> {
    pub terms: &'i mut Terms,
    pub values: &'i mut Values<'a>,
    pub effects: &'i mut EffectState<'a>,
    pub flow: &'i mut ControlFlow,
    pub plan: &'a Plan<'a>,
    pub unknowns: &'a Unknowns,
    /// While the source is encoded, the results for the target, which was encoded first.
    pub target: Option<&'a LoopResults>,
    /// Whether terms of the source may be replaced by equal terms of the target. If so,
    /// `assume_in_step` keeps each invariant's facts for proving those equalities.
    pub reuses_target_terms: bool,
    pub results: &'i mut LoopResults,
}

impl<'a> Traversal<'a> for Induction<'_, 'a> {
    fn walker(&mut self) -> Walker<'_, 'a> {
        Walker {
            terms: self.terms,
            values: self.values,
            effects: Some(self.effects),
            flow: self.flow,
        }
    }

    fn after_instruction(&mut self, id: ValueId) -> Result<(), Failure> {
        self.extend_sweep(id)
    }
}

impl<'a> Induction<'_, 'a> {
    fn side(&self) -> Side {
        self.values.side
    }

    fn is_source(&self) -> bool {
        self.side() == Side::Source
    }

    fn function_of(&self, side: Side) -> &'a Function {
        self.effects.memory.options().pair.functions()[side]
    }

    /// The loops of the function that is being encoded.
    fn loops(&self) -> &'a Loops {
        &self.plan.loops[self.side()]
    }

    fn calls(&mut self) -> Calls<'_, 'a> {
        self.effects.borrow(self.terms, self.values)
    }

    fn memory(&mut self) -> Memory<'_, 'a> {
        self.calls().memory
    }

    fn path_state(&mut self) -> PathState {
        self.memory().path().clone()
    }

    fn value(&mut self, id: ValueId) -> Value {
        self.values.get(self.terms, id)
    }

    /// `value` with each read of undef replaced by its representative value.
    fn representative(&mut self, value: &Value) -> Value {
        self.values.choices.representative(self.terms, value)
    }

    /// While the source is encoded, how the target passed through the loop with the invariant at
    /// `index`, if it reached that loop.
    fn target_states(&self, index: usize) -> Option<&'a LoopStates> {
        self.target?.states_by_invariant.get(&index)
    }

    /// A variable that belongs to the invariant at `index`. Both functions, and all encodings of
    /// the pair, get the same variable for the same name.
    fn loop_variable(&mut self, index: usize, name: &str, width: u32) -> Term {
        self.unknowns
            .get(self.terms, format!("loop{index}.{name}"), width)
    }

    /// Adds an obligation: the proof must show that `conditions` cannot all hold.
    fn must_refute(&mut self, subject: Subject, conditions: &[Term]) {
        self.must_refute_with_witness(subject, conditions, None);
    }

    fn must_refute_with_witness(
        &mut self,
        subject: Subject,
        conditions: &[Term],
        witness_hint: Option<Term>,
    ) {
        let violation = self.terms.all(conditions);
        self.results.obligations.push(Obligation {
            subject,
            violation,
            witness_hint,
        });
    }

    /// Runs `work`, and then restores the path condition, the memory and the log of accesses.
    /// Conditions for undefined behaviour that `work` records are kept.
    fn speculatively<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let memory_checkpoint = self.memory().checkpoint();
        let checks_checkpoint = self.effects.checks.checkpoint();
        let result = work(self);
        self.memory().roll_back(memory_checkpoint);
        self.effects.checks.roll_back(checks_checkpoint);
        result
    }
}
