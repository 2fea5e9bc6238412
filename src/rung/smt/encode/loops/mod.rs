//! Encodes a function with one arbitrary step in the place of each loop, and gathers what that leaves to prove.
//!
//! Control that comes to a loop stops there, unless the loop's *gate* holds. That is an unknown, which implies that both
//! functions have come there and that the invariant holds of the step's state. So a failure on the way to a loop can
//! always be shown with its gate shut, and nothing that is assumed of the loop can excuse it. For that, neither
//! function's way to a gate may turn on it.
//!
//! At the start of a step, the target's state may be taken to be less defined than it is, and the source's more. That is
//! how the two come to share their terms.

mod ahead;
mod facts;
pub mod plan;
mod route;
mod rules;
mod steps;
mod sweeps;
mod turns;

use super::memory::{Outside, Secret, State};
use super::values::{Origin, Value};
use crate::ir::Side;
use crate::ir::ValueId;
use crate::solver::decide::Context;
use crate::solver::terms::{Term, Terms};
use plan::Plan;
use rustc_hash::FxHashMap;
use std::{cell::RefCell, collections::BTreeMap};

pub use ahead::is_pure;

type Values = BTreeMap<ValueId, Value>;

/// What a function is encoded with for an induction.
#[derive(Clone, Copy)]
pub struct Inducting<'a> {
    pub plan: &'a Plan<'a>,
    pub unknowns: &'a Unknowns,
    pub earlier: Option<&'a Outside>,
    /// Whether the source's terms are traded for equal ones of the target, which takes time and saves more.
    pub has_twins: bool,
}

/// Unknowns that each encoding of a pair shares with the last, so that what was proved of that one need not be again.
#[derive(Default)]
pub struct Unknowns {
    named: RefCell<FxHashMap<(String, u32), Term>>,
    /// With no fact, and with what has been worked out about terms.
    pub context: Context,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Base,
    Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// The two come to the loop on the same inputs, after the same calls.
    Together,
    Memory,
    Rule(Side, ValueId),
    /// That a value of the target is clean, and that it does not depend on undef.
    Clean(ValueId),
    Steady(ValueId),
    Fact(usize),
    Ends,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    RelationalInvariant(usize, Stage, Claim),
    /// A loop of this side ends within the iterations that are followed.
    Ends(Side, crate::ir::LoopId),
    /// Something that an instruction of the target claims.
    Claim(crate::ir::ApproximationKind, Option<ValueId>),
    /// The rest of refinement.
    Behaviour,
}

#[derive(Clone, Copy, Debug)]
pub struct Obligation {
    pub subject: Subject,
    /// The condition that it is broken.
    pub way: Term,
    /// The target's bits, if it is about a value that the source may have to choose.
    pub wanted: Option<Term>,
}

/// Control at the start of a step.
#[derive(Clone)]
pub struct Visit {
    pub when: Term,
    pub real: Values,
    /// The same, with each read of undef giving one value.
    start: Values,
    /// The carried values as their rules give them.
    pub taken: Values,
    /// The same before a fact has said that they are narrower.
    whole: Values,
    pub count: Term,
    /// One less, at the end of a step.
    before: Option<Term>,
    world: State,
}

/// The first arrival at a loop, the arbitrary one, and the one after that.
#[derive(Clone)]
pub struct Passage {
    pub gate: Term,
    pub entry: Visit,
    pub head: Visit,
    pub again: Option<Visit>,
    /// The values that come before the loop and that its summary mentions, none of which reads undef.
    fixed: Values,
    stashed: usize,
}

/// What the encoder has gathered of one function's loops.
#[derive(Clone, Default)]
pub struct Gathered {
    pub passages: BTreeMap<usize, Passage>,
    pub obligations: Vec<Obligation>,
    /// The conditions under which the source stops at a loop that it alone has. Such a run is not its last word.
    pub pauses: Vec<Term>,
    /// What has escaped in a step and is not in its summary. The encoding is then void.
    pub escapes: Vec<(usize, Secret)>,
    /// The conditions of the branches.
    pub tests: std::collections::BTreeSet<Term>,
    /// For the source, all that holds wherever it is defined.
    pub context: Context,
    /// What is true of its terms, and that a diagram cannot see.
    pub lemmas: Vec<Term>,
    pub stores_undef: bool,
    pub reads: BTreeMap<(Origin, u32), Term>,
    /// For each fixed choice, the summaries around it.
    pub surrounding: FxHashMap<Term, Vec<usize>>,
}

pub(super) struct Induction<'a> {
    pub setting: Inducting<'a>,
    pub side: Side,
    pub own: Gathered,
    /// What is assumed under each gate.
    pub facts: Vec<(Term, Term)>,
    /// For the source.
    pub target: Option<&'a Gathered>,
}

impl Unknowns {
    pub fn get(&self, terms: &mut Terms, name: String, width: u32) -> Term {
        *self
            .named
            .borrow_mut()
            .entry((name.clone(), width))
            .or_insert_with(|| terms.variable(name, width))
    }
}

impl<'a> super::Encoder<'a> {
    fn induction(&mut self) -> &mut Induction<'a> {
        self.induction
            .as_mut()
            .expect("only an induction summarises loops")
    }

    fn plan(&mut self) -> (&'a Plan<'a>, Side) {
        (self.induction().setting.plan, self.induction().side)
    }

    fn unknown(&mut self, invariant: usize, what: &str, width: u32) -> Term {
        self.induction()
            .setting
            .unknowns
            .get(self.terms, format!("loop{invariant}.{what}"), width)
    }

    fn owe(&mut self, subject: Subject, conditions: &[Term], wanted: Option<Term>) {
        let way = self.terms.all(conditions);
        self.induction().own.obligations.push(Obligation {
            subject,
            way,
            wanted,
        });
    }
}
