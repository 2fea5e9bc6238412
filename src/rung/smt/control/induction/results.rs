//! What encoding a function for a proof by induction produces: verification conditions, and the
//! states at each loop.

use crate::ir::{ApproximationKind, LoopId, Side, ValueId};
use crate::rung::smt::memory::{Escapable, PathState};
use crate::rung::smt::values::{Origin, Value};
use crate::solver::facts::Context;
use crate::solver::terms::Term;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

pub type ValueMap = BTreeMap<ValueId, Value>;

/// Where a loop invariant is checked: on entry to the loop, or at the end of an arbitrary step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Base,
    Step,
}

/// The part of a loop invariant that a verification condition checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InvariantPart {
    /// The two functions reach the start of a step on the same inputs, and after the same calls.
    Lockstep,
    /// The target's memory refines the source's.
    Memory,
    /// This loop-carried value is what its relation says.
    Relation(Side, ValueId),
    /// The loop does not make this value of the target poison.
    NotPoison(ValueId),
    /// This loop-carried value of the target does not depend on undef.
    NotUndef(ValueId),
    /// The fact at this index in the invariant holds.
    Fact(usize),
    /// The loop terminates.
    Ends,
}

/// What a verification condition is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A part of the invariant with this index in the plan.
    RelationalInvariant(usize, Stage, InvariantPart),
    /// This loop needs no more iterations than the plan unrolls or assigns to steps.
    Ends(Side, LoopId),
    /// An attribute or metadata of the target is justified. The value is the instruction that has
    /// it, if any.
    Claim(ApproximationKind, Option<ValueId>),
    /// The target's result, calls, memory and undefined behaviour refine the source's.
    Behaviour,
}

/// A verification condition.
#[derive(Clone, Copy, Debug)]
pub struct Obligation {
    pub subject: Subject,
    /// The condition under which it is violated. A proof shows that this is unsatisfiable.
    pub violation: Term,
    /// If it compares two values, the bits that the source's value has to match. They are a hint
    /// for choosing the source's reads of undef.
    pub witness_hint: Option<Term>,
}

/// The state of one function at the start of a step of a loop.
#[derive(Clone)]
pub struct LoopState {
    /// The path condition.
    pub when: Term,
    /// The loop-carried values as the function really computes them. It is empty at the start of
    /// the arbitrary step, where they are only assumed.
    pub real: ValueMap,
    /// `real` with each read of undef replaced by its representative value. Relations and facts use
    /// these where they need one definite value, such as the start of an induction variable.
    pub(super) representatives: ValueMap,
    /// The loop-carried values as the relations of the invariant give them.
    pub assumed: ValueMap,
    /// Like `assumed`, but before the values are narrowed to the widths that `Fact::Fits` states.
    /// That fact is evaluated on these, since it is trivially true of the narrowed ones.
    pub(super) unnarrowed: ValueMap,
    /// The number of steps before this point.
    pub count: Term,
    /// At the end of a step, the count at its start, which is `count - 1`. `total_increment` writes
    /// a quadratic induction variable, such as `sum += i`, in terms of it, so that the solver can
    /// relate the values before and after the step.
    pub(super) previous_count: Option<Term>,
    pub(super) state: PathState,
}

/// The three states at which one function meets a loop's invariant.
#[derive(Clone)]
pub struct LoopStates {
    /// The variable that guards the arbitrary step. It implies that both functions reach the loop
    /// and that the invariant holds at `head`.
    pub gate: Term,
    /// The state on entry to the loop.
    pub entry: LoopState,
    /// The arbitrary state at the start of a step.
    pub head: LoopState,
    /// The state at the end of that step, if the loop may continue.
    pub back_edge: Option<LoopState>,
    /// The loop-invariant values that the invariant refers to, with each read of undef replaced by
    /// its representative value.
    pub(super) unchanging: ValueMap,
    /// How many pointers had been stored in private objects on entry to the loop. `begin_step`
    /// treats those as escaped, and `end_step` uses this count to do the same for the ones that the
    /// step stores.
    pub(super) privately_stored: usize,
}

/// The results of encoding one function for a proof by induction.
#[derive(Clone, Default)]
pub struct LoopResults {
    /// The states at each loop that the function reaches, by the index of its invariant.
    pub states_by_invariant: BTreeMap<usize, LoopStates>,
    pub obligations: Vec<Obligation>,
    /// The conditions under which the encoding of the source stops at a loop that the target lacks,
    /// because the gate is false or the step has ended. The real run goes on from there, so it must
    /// not be compared with the target's.
    pub pauses: Vec<Term>,
    /// What escapes during a step although the invariant with that index does not list it. If there
    /// is any, this encoding is invalid and must be repeated with a revised plan.
    pub escapes: Vec<(usize, Escapable)>,
    /// The conditions of the function's `br` instructions, and the atomic formulas within them.
    /// `matched_branch_condition` replaces a condition of the source by an equal one of the target,
    /// so that the two functions share their path conditions.
    pub branch_conditions: BTreeSet<Term>,
    /// The facts that the proof may assume. For the source they include its loop invariants and
    /// that it has no undefined behaviour.
    pub context: Context,
    /// Formulas that are true on all inputs, and that the solver would not find for itself, such as
    /// that a widened `mul nsw` extends the narrow product. Every obligation may assume them.
    pub lemmas: Vec<Term>,
    /// Whether some value that the function stores may depend on undef. At the start of a step,
    /// `assume_memory` gives the source the target's memory only if this is false for the target.
    pub stores_undef: bool,
    /// The variable for each read of undef, by its origin and its number. A read of the source
    /// first tries to copy the target's with the same key.
    pub reads: BTreeMap<(Origin, u32), Term>,
    /// For the variable of each fixed choice, the indices of the invariants in whose steps it is
    /// made, outermost first. A choice made before a loop must not depend on one made inside it, so
    /// `fixed_choice_witnesses` lets the source copy a choice of the target only from within all of
    /// that choice's steps.
    pub steps_at_choice: FxHashMap<Term, Vec<usize>>,
}
